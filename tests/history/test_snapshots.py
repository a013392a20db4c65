"""Whoever is erased is painted over in other people's snapshots, and nobody else's face is."""

import cv2
import numpy as np
import pytest

from harness.history import Rig
from streamrec.history import ask, people
from streamrec.history.snapshots import GREY
from streamrec.protocol.events import Appeared, Left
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
            rig.tell(Appeared(time=rig.now, camera="door", track=track, box=box))
        yield rig


def take(rig, owner, shown=BOXES):
    faces = tuple((track, BOXES[track], 0.0) for track in shown)
    rig.tell(Media(owner, snapshot=Snapshot(WHITE, rig.now, SIZE, faces)))


def erase(rig, track):
    visits = [rig.writer.history.visit_of(track).id]
    if rig.config.history:  # as another process would
        ask(rig.config, people.erase_visits, visits)
    else:
        people.erase_visits(rig.writer.history, visits)


def painted(rig, owner):
    """Whose faces are, in the middle."""
    jpeg = rig.writer.settle().picture("snapshot", owner)
    image = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE).astype(int)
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
    rig.tell(Left(time=rig.now, camera="door", track="ada", box=BOXES["ada"], name=None))
    rig.wait(seconds)
    take(rig, "bo", shown=["bo", "cy"])
    erase(rig, "ada")
    assert painted(rig, "bo") == expected
