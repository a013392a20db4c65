"""Which event shows which visit, on made-up walks of eight seconds."""

import numpy as np
import pytest

from harness.frigate import event_of
from streamrec.frigate.events import MARKS, Event, label_for
from streamrec.frigate.matching import Sighting, match, upright
from streamrec.stages.geometry import Rect

TIMES = np.arange(0, 8, 0.2)


def walk(start, end, y=0.3):
    return [(t, Rect(start + (end - start) * t / 8, y, 0.1, 0.6)) for t in TIMES]


def face(track):
    return [(t, Rect(box.x + 0.035, box.y + 0.01, 0.03, 0.07)) for t, box in track]


def events(ahead_s=0, **tracks):
    later = {name: [(t + ahead_s, box) for t, box in track] for name, track in tracks.items()}
    return [Event.read(event_of(name, track)) for name, track in later.items()]


def seen(is_body=True, **tracks):
    return sorted(
        Sighting(t, key, box, is_body, who)
        for who, (key, track) in enumerate(tracks.items(), 1)
        for t, box in track
    )


def pairs(events, seen, ahead_s=0):
    return {m.event: m.visit_key for m in match(events, seen, 20, ahead_s) if m.named}


RIGHT, LEFT = walk(0, 0.9), walk(0.9, 0)


@pytest.mark.parametrize("ahead_s", [-1.8, 0, 1.8])
def test_two_who_cross_are_told_apart_though_the_clocks_differ(ahead_s):
    found = pairs(events(ahead_s, a=RIGHT, b=LEFT), seen(ada=RIGHT, bob=LEFT))
    assert found == {"a": "ada", "b": "bob"}


def test_one_who_follows_another_is_not_taken_for_them():
    behind = [(t + 1.4, box) for t, box in RIGHT]
    found = pairs(events(1.4, a=RIGHT, b=behind), seen(ada=RIGHT, bob=behind))
    assert found == {"a": "ada", "b": "bob"}
    assert not pairs(events(b=behind), seen(ada=RIGHT, bob=behind))  # it could be either


def test_a_face_is_matched_to_the_body_under_it():
    above = [(t, Rect(0.5, 0.02, 0.04, 0.15)) for t in TIMES]
    theirs = events(a=walk(0.1, 0.1), b=walk(0.47, 0.47), far=above)
    ours = seen(False, ada=face(walk(0.1, 0.1)), bob=face(walk(0.47, 0.47)))
    assert pairs(theirs, ours) == {"a": "ada", "b": "bob"}


def test_nothing_is_said_of_two_in_one_place_or_of_someone_elsewhere():
    here, beside = walk(0.4, 0.4), walk(0.41, 0.41)
    assert not pairs(events(a=here, b=beside), seen(ada=here))
    assert not pairs(events(a=here), seen(ada=here, bob=beside))
    assert not pairs(events(a=here), seen(ada=walk(0.7, 0.7)))
    assert not pairs(events(60, a=here), seen(ada=here))


def test_an_event_that_passes_from_one_person_to_another_is_neither_s():
    (found,) = match(events(a=RIGHT[:20] + LEFT[20:]), seen(ada=RIGHT, bob=LEFT), 20)
    assert (found.visit_key, found.refuted) == (None, {"ada", "bob"})


def test_an_event_that_lingers_does_not_get_the_name_of_the_next_to_come():
    next_one = [(t + 11, box) for t, box in walk(0.9, 0.9)]
    assert not pairs(events(a=RIGHT), seen(bob=next_one))


def test_a_name_is_not_given_by_where_the_body_was_before_it_had_one():
    before = [s._replace(who=None) for s in seen(ada=walk(0.1, 0.1))]
    after = seen(ada=[(t + 8, box) for t, box in walk(0.7, 0.7)])
    assert not pairs(events(a=walk(0.1, 0.1)), before + after)


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_frigate_s_picture_is_turned_as_ours_is(degrees):
    def as_filmed(box):
        mask = np.zeros((200, 200))
        x, y, width, height = (round(200 * side) for side in box)
        mask[y : y + height, x : x + width] = 1
        down, across = np.nonzero(np.rot90(mask, degrees // 90))
        return Rect(*np.array([across.min(), down.min(), np.ptp(across), np.ptp(down)]) / 200)

    a, b = walk(0, 0.3), walk(0.85, 0.6)
    filmed = events(a=[(t, as_filmed(r)) for t, r in a], b=[(t, as_filmed(r)) for t, r in b])
    turned = [upright(event, degrees) for event in filmed]
    assert pairs(turned, seen(ada=a, bob=b)) == {"a": "ada", "b": "bob"}


@pytest.mark.parametrize("confidence", [None, 1e-9, 0.9731, 1.0])
def test_a_label_carries_its_person_until_someone_changes_it(confidence):
    person = 2**53 - 111
    label, score = label_for("a", person, "É" * 200, confidence).values()
    assert len(label) == 100 and 0 < score <= 1
    assert score == pytest.approx(confidence or 0.5, abs=2e-4)
    assert Event("a", 0, label=label, score=score).mark == person % MARKS
    assert Event("a", 0, label="Bob", score=score).mark != person % MARKS
    assert Event("a", 0, label=label, score=round(score, 2)).mark != person % MARKS
