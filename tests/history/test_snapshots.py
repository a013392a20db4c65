"""Whoever is erased is painted over in other people's snapshots, and nobody else's face is."""

import cv2
import numpy as np
import pytest

from harness.history import Rig, key_of
from streamrec.history import ask, people
from streamrec.history.expiry import ERASED_S
from streamrec.history.snapshots import GREY
from streamrec.protocol.history import Media, Snapshot

WHITE = cv2.imencode(".jpg", np.full((300, 600, 3), 255, np.uint8))[1].tobytes()
SIZE = 1200, 600  # of the frame
BOXES = {"ada": (200, 100, 60, 80), "bo": (270, 120, 60, 80), "cy": (1000, 100, 60, 80)}


@pytest.fixture(
    params=[{}, {"pictures": False}, {"is_on": False}], ids=["on", "no pictures", "off"]
)
def rig(tmp_path, request):
    with Rig(tmp_path, **request.param) as rig:
        for track, box in BOXES.items():
            rig.appear(track=track, box=box)
        yield rig


def take(rig, owner, shown=BOXES):
    faces = tuple((key_of(track), BOXES[track], 0.0) for track in shown)
    rig.tell(Media(key_of(owner), snapshot=Snapshot(WHITE, rig.now, SIZE, faces)))


def erase(rig, track):
    visits = [rig.writer.history.visit_of(track).id]
    if rig.config.history:  # as another process would
        ask(rig.config, people.erase_visits, visits)
    else:
        people.erase_visits(rig.writer.history, visits)


def shades(rig, owner):
    jpeg = rig.writer.settle().picture("snapshot", owner)
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE).astype(int)


def painted(rig, owner):
    """Whose faces are, in the middle."""
    image = shades(rig, owner)
    middles = {t: image[(y + h // 2) // 2, (x + w // 2) // 2] for t, (x, y, w, h) in BOXES.items()}
    return {track for track, shade in middles.items() if abs(shade - GREY) < 10}


def test_each_erasure_takes_one_face_and_costs_nobody_their_snapshot(rig):
    take(rig, "bo")
    take(rig, "cy")
    erase(rig, "ada")
    assert painted(rig, "bo") == painted(rig, "cy") == {"ada"}
    erase(rig, "bo")
    assert painted(rig, "cy") == {"ada", "bo"}
    (visit,) = rig.visits()
    assert rig.writer.history.details(visit.id)["snapshot_box"] == [0.8333, 0.1667, 0.05, 0.1333]


def test_someone_who_is_still_in_view_does_not_bring_an_erased_face_back(rig):
    take(rig, "bo")
    erase(rig, "ada")
    take(rig, "bo")  # the same again
    take(rig, "cy")  # the same, for the first time
    assert painted(rig, "bo") == painted(rig, "cy") == {"ada"}
    rig.wait(600)
    take(rig, "bo")
    take(rig, "ada")
    rig.judge("ada")
    assert painted(rig, "bo") == {"ada"}
    assert [visit.track for visit in rig.visits()] == ["bo", "cy"]


@pytest.mark.parametrize(("seconds", "expected"), [(0.2, {"ada"}), (10, set())])
def test_a_face_may_be_in_a_snapshot_just_after_its_visit(rig, seconds, expected):
    rig.leave("ada")
    rig.wait(seconds)
    take(rig, "bo", shown=["bo", "cy"])
    erase(rig, "ada")
    assert painted(rig, "bo") == expected


BODY = 600, 100, 120, 300
BESIDE, BELOW = (750, 250), (660, 500)  # that body, but where a guess from its face would reach


def take_body(rig, key, face=None):
    """For Cy, with someone in the middle of the picture."""
    faces = ((key, face, 0.0),) if face else ()
    rig.tell(
        Media(key_of("cy"), snapshot=Snapshot(WHITE, rig.now, SIZE, faces, ((key, BODY, 0.0),)))
    )


def greys(rig, *points):
    """At the body's head and feet, and at the points."""
    image = shades(rig, "cy")
    return [abs(image[y // 2, x // 2] - GREY) < 10 for x, y in [(660, 110), (610, 390), *points]]


@pytest.mark.parametrize("face", [None, (620, 100, 80, 90)], ids=["faceless", "with a face"])
@pytest.mark.parametrize("is_late", [False, True])
def test_a_body_is_painted_and_little_else(rig, face, is_late):
    key = rig.enter(box=BODY)
    if face:
        rig.appear(visit=key, box=face)
    if is_late:
        erase(rig, key)
    take_body(rig, key, face)
    if not is_late:
        assert not any(greys(rig))
        erase(rig, key)
    assert greys(rig, BESIDE, BELOW) == [True, True, False, False]


def test_a_body_may_be_in_a_snapshot_just_before_its_visit(rig):
    take(rig, "cy")
    rig.wait(0.5)
    erase(rig, rig.enter(box=BODY))
    assert greys(rig, BESIDE) == [True, True, True]
    assert painted(rig, "cy") == set()


def test_a_duplicate_is_painted_when_the_visit_that_went_on_is_erased(rig):
    key = rig.enter(box=BODY)
    take_body(rig, key)
    rig.wait(20)
    rig.exit(key, duplicate_of=key_of("ada"))
    assert not any(greys(rig))
    erase(rig, "ada")
    assert all(greys(rig))


@pytest.mark.parametrize("is_late", [False, True])
def test_a_face_is_painted_with_the_visit_that_it_has_moved_to(rig, is_late):
    rig.wait(10)
    take(rig, "cy")
    rig.wait(10)
    key = rig.enter(box=BODY)
    if is_late:
        erase(rig, key)
    rig.judge("ada", visit=key)
    if not is_late:
        erase(rig, key)
    assert painted(rig, "cy") == {"ada"}


def test_an_old_snapshot_that_a_long_visit_brings_back_is_painted_again(rig):
    old = Snapshot(WHITE, rig.now, SIZE, tuple((key_of(t), box, 0.0) for t, box in BOXES.items()))
    rig.leave("ada")
    erase(rig, "ada")
    rig.wait(2 * ERASED_S)
    rig.prune()
    rig.tell(Media(key_of("cy"), snapshot=old))
    assert painted(rig, "cy") == {"ada"}
