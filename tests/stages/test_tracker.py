"""The tracker, with made-up detections and times."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from streamrec.stages.geometry import Rect
from streamrec.stages.recogniser import Detection
from streamrec.stages.tracker import FACE_RULES, MAX_FACES, Tracker, face_distance


def face(x, y=100, side=50, score=0.95):
    return Detection(Rect(x, y, side, side), np.zeros((5, 2), np.float32), score)


def tracked(frames):
    """A tracker that has looked for every tracklet in each of these frames, at ten a second."""
    tracker = Tracker(face_distance, FACE_RULES, first_id=1)
    for number, faces in enumerate(frames):
        tracker.update(number / 10, faces, list(tracker.tracklets))
    return tracker


def places(tracker):
    return {tracklet.id: tracklet.box.x for tracklet in tracker.tracklets}


def test_a_sure_face_is_confirmed_at_once_and_a_weak_one_must_persist():
    weak = [face(0, score=0.8)]
    assert tracked([[face(0)]]).tracklets[0].confirmed
    assert not tracked([weak]).tracklets[0].confirmed
    assert tracked([weak] * 5).tracklets[0].confirmed


def test_a_doubtful_face_is_expected_back_only_briefly():
    dim = [face(0, score=0.6)]
    assert places(tracked([dim, [], [], dim])) == {1: 0}
    assert tracked([dim, [], [], [], []]).tracklets == []


@pytest.mark.parametrize(("moving", "ids"), [(True, {1}), (False, {2})])
def test_a_doubtful_face_lasts_only_while_something_moves_near_it(moving, ids):
    tracker = Tracker(face_distance, FACE_RULES, first_id=1)
    for time in np.arange(0, 3, 0.1):
        for tracklet in tracker.tracklets if moving else ():
            tracklet.moved = time
        tracker.update(time, [face(0, score=0.6)], list(tracker.tracklets))
    assert set(places(tracker)) == ids


def test_a_face_too_weak_to_start_a_tracklet_keeps_one_alive():
    faint = [[face(0, score=FACE_RULES.start_score - 0.05)]] * 30
    assert tracked(faint).tracklets == []
    (tracklet,) = tracked([[face(0)], *faint]).tracklets
    assert (tracklet.id, tracklet.lost, tracklet.breaks) == (1, False, 0)


def test_a_steady_walk_is_one_tracklet_that_predicts_its_next_box():
    (tracklet,) = tracked([[face(10 * step)] for step in range(10)]).tracklets
    assert (tracklet.id, tracklet.breaks) == (1, 0)
    assert tracklet.speed == pytest.approx(2)
    assert tracklet.expected(1.0).x == pytest.approx(100)


def test_two_faces_that_pass_each_other_keep_their_tracklets():
    frames = [[face(15 * step), face(300 - 15 * step, y=110)] for step in range(21)]
    shuffled = [faces[:: (-1) ** number] for number, faces in enumerate(frames)]
    assert places(tracked(shuffled)) == {1: 300, 2: 0}


def test_a_lost_face_is_taken_back_with_a_break_unless_it_stays_away():
    missed = round(10 * FACE_RULES.keep_lost_s)
    (back,) = tracked([[face(0)], *[[]] * (missed - 1), [face(0)]]).tracklets
    assert (back.id, back.breaks) == (1, 1)
    assert places(tracked([[face(0)], *[[]] * (missed + 1), [face(0)]])) == {2: 0}


def test_a_tracklet_that_was_not_looked_for_is_not_lost():
    tracker = tracked([[face(0)]])
    tracker.update(10 * FACE_RULES.keep_lost_s, [], sought=[])
    assert [tracklet.lost for tracklet in tracker.tracklets] == [False]


@pytest.mark.parametrize("other", [face(400), face(0, side=200)], ids=["far", "large"])
def test_a_face_in_another_place_or_of_another_size_starts_its_own_tracklet(other):
    tracker = tracked([[face(0)], [other]])
    assert [(t.id, t.lost) for t in tracker.tracklets] == [(1, True), (2, False)]


def test_a_steady_face_that_suddenly_looks_different_is_a_break():
    one, another = np.random.default_rng(0).integers(0, 256, (2, 36, 32), np.uint8)
    (tracklet,) = tracked([[face(0)]]).tracklets
    breaks = []
    for thumbnail in (one, one, one, another, another):
        tracklet.check_appearance(thumbnail)
        breaks.append(tracklet.breaks)
    assert breaks == [0, 0, 0, 1, 1]


def test_a_restless_face_breaks_only_when_it_looks_nothing_like_before():
    patterns = np.random.default_rng(0).integers(0, 40, (20, 36, 32), np.uint8)
    (tracklet,) = tracked([[face(0)]]).tracklets
    breaks = []
    # Sums of five patterns, of which each shares 3, 2, 3, 0 and 0 with the one before.
    for first in (0, 2, 5, 7, 12, 0):
        tracklet.check_appearance(patterns[first : first + 5].sum(axis=0, dtype=np.uint8))
        breaks.append(tracklet.breaks)
    assert breaks == [0, 0, 0, 0, 1, 1]


def test_the_number_of_tracklets_is_bounded():
    assert len(tracked([[face(100 * n) for n in range(2 * MAX_FACES)]]).tracklets) == MAX_FACES


def test_with_another_distance_and_lifetime_it_follows_other_things():
    def by_colour(tracklet, coat, time):
        return 0 if coat.colour == tracklet.detection.colour else 2

    def coat(colour, x):
        return SimpleNamespace(colour=colour, box=Rect(x, 0, 50, 150), score=0.9)

    tracker = Tracker(by_colour, replace(FACE_RULES, keep_lost_s=10), first_id=1)
    tracker.update(0, [coat("red", 0), coat("blue", 500)], [])
    tracker.update(9, [], tracker.tracklets)
    tracker.update(9.5, [coat("blue", 0), coat("red", 500)], tracker.tracklets)
    assert places(tracker) == {1: 500, 2: 0}
