"""The scheduler, with made-up times and no pictures."""

import numpy as np
import pytest

from streamrec.stages.geometry import Rect
from streamrec.stages.recogniser import Detection
from streamrec.stages.schedule import TRANSITIONS, Activity, Main, Scheduler
from streamrec.stages.tracker import FACE_RULES, Tracklet

BOX = Rect(0, 0, 50, 50)


def tenths(start, end):
    return [number / 10 for number in range(round(10 * start), round(10 * end))]


def face(started, confidence=1, score=0.9):
    detection = Detection(BOX, np.zeros((5, 2), np.float32), score)
    return Tracklet(1, FACE_RULES, detection, started, started, started, confidence=confidence)


def play(scheduler, start, end, moves=False, tracklets=()):
    """Yields each frame's time, at the point where capture asks what is due."""
    for time in tenths(start, end):
        scheduler.advance(time)
        if moves:
            scheduler.see_plain_motion()
        yield time
        scheduler.see_tracklets(tracklets)


def activities(scheduler, *spells):
    """When each state was entered."""
    entered = [(0, scheduler.activity)]
    for time in (time for spell in spells for time in play(scheduler, *spell)):
        if scheduler.activity is not entered[-1][1]:
            entered.append((time, scheduler.activity))
    return entered[1:]


def awake(scheduler, start, end, motion=(), faces=()):
    """The times at which the main stream is decoded, if it keeps up with the looks."""
    times = []
    for time in tenths(start, end):
        scheduler.look(time)
        if time in motion:
            scheduler.see_sub_motion()
        scheduler.update_main(time, is_sub_reliable=True, has_doubts=False)
        if not scheduler.is_asleep:
            times.append(time)
            scheduler.advance(time)
            scheduler.see_tracklets([face(time)] if time in faces else [])
            scheduler.see_main_frame(time)
    return times


@pytest.mark.parametrize("machine", [Activity, Main])
def test_every_state_is_entered_and_left_within_its_own_machine(machine):
    assert {after for state in machine for after in TRANSITIONS[state].values()} == {*machine}
    assert all(TRANSITIONS[state] for state in machine)


def test_motion_that_shows_no_face_passes_through_every_state_but_tracking():
    assert activities(Scheduler(), (0, 2), (2, 6.1, True), (6.1, 9)) == [
        (1, Activity.IDLE),
        (2, Activity.ARRIVAL),
        (3, Activity.MOVING),
        (5.1, Activity.FRUITLESS),
        (7, Activity.IDLE),
    ]


def test_a_still_face_keeps_the_scene_from_going_idle():
    spells = (0, 20, False, [face(0)]), (20, 22)
    assert activities(Scheduler(), *spells) == [(0.1, Activity.TRACKING), (20.1, Activity.IDLE)]


def test_a_glimpse_does_not_cut_an_arrival_short():
    spells = (0, 2), (2, 2.3, True, [face(2, confidence=0)]), (2.3, 4, True)
    assert activities(Scheduler(), *spells)[-2:] == [(2.4, Activity.ARRIVAL), (3, Activity.MOVING)]


@pytest.mark.parametrize(("effort", "gaps"), [(0.1, [0.2, 0.2, 0.4]), (5, [0.2, 0.5, 0.5])])
def test_scans_are_frequent_at_an_arrival_and_then_go_by_their_cost(effort, gaps):
    scheduler = Scheduler()
    list(play(scheduler, 0, 2))
    scans = [time for time in play(scheduler, 2, 8, moves=True) if scheduler.claim_scan(effort)]
    in_spells = ([t for t in scans if start <= t < start + 1] for start in (2, 3, 6))
    assert [times[1] - times[0] for times in in_spells] == pytest.approx(gaps)


def test_a_still_face_is_followed_in_every_frame_only_while_it_is_young():
    scheduler = Scheduler()
    frames = play(scheduler, 0, 3, tracklets=[face(0)])
    assert [t for t in frames if scheduler.claim_follows([])] == [*tenths(0.1, 1.1), 1.5, 2, 2.5]


def test_motion_in_the_sub_stream_wakes_the_main_stream_for_a_while():
    assert awake(Scheduler(), 0, 10, motion=[3]) == tenths(3, 5.6)


def test_a_face_keeps_it_awake_and_shows_how_little_margin_is_needed():
    scheduler = Scheduler()
    assert scheduler.cleared == -np.inf
    assert awake(scheduler, 0, 20.1, motion=[3], faces=tenths(3, 10.1)) == tenths(3, 10.5)
    assert scheduler.cleared == pytest.approx(20 - 0.8)


def test_a_face_from_before_the_motion_shows_that_the_sub_stream_is_late():
    scheduler = Scheduler()
    scheduler.look(10)
    scheduler.see_sub_motion()
    scheduler.see_tracklets([face(8.1)])
    scheduler.see_main_frame(8.1)
    assert scheduler.cleared == pytest.approx(8.1 - 0.8)


@pytest.mark.parametrize(
    ("is_reliable", "has_doubts", "state"),
    [(True, False, Main.ASLEEP), (True, True, Main.AWAKE), (False, False, Main.ALONE)],
)
def test_it_sleeps_only_beside_a_sub_stream_that_is_above_doubt(is_reliable, has_doubts, state):
    scheduler = Scheduler()
    list(play(scheduler, 0, 2))
    awake(scheduler, 2, 3)
    scheduler.update_main(3, is_reliable, has_doubts)
    assert (scheduler.main, scheduler.allows_rough) == (state, state is Main.ALONE)


@pytest.mark.parametrize(("is_restless", "searched"), [(False, 2), (True, 30)])
def test_some_key_frames_are_compared_and_fewer_are_searched(is_restless, searched):
    scheduler, decoded = Scheduler(), []
    for time in range(0, 60, 2):
        scheduler.look(time)
        if scheduler.wants_key_frame(is_restless):
            decoded.append(scheduler.claim_key_frame(is_restless, is_suspect=False))
    assert sum(decoded) == searched
    assert len(decoded) >= 12


def body_looks(scheduler, start, end, moves, people=0):
    times = []
    for time in tenths(start, end):
        scheduler.advance(time)
        if moves:
            scheduler.see_plain_motion()
        times += [time] * scheduler.claim_body_look(people, moves, has_new_face=False)
        scheduler.see_tracklets((), [face(0)] * people)
    return times


def test_bodies_are_not_sought_in_a_still_scene_and_seldom_in_motion_that_shows_nobody():
    scheduler = Scheduler()
    assert body_looks(scheduler, 0, 10, moves=False) == []
    assert body_looks(scheduler, 10, 11, moves=True) == [10.0, 10.2, 10.4, 10.6, 10.8]
    body_looks(scheduler, 11, 20, moves=True)
    assert len(body_looks(scheduler, 20, 28, moves=True)) == 10
    body_looks(scheduler, 28, 31, moves=False)
    assert body_looks(scheduler, 31, 32, moves=True) == [31.0, 31.8]


def test_a_body_with_no_face_keeps_the_main_stream_awake():
    scheduler = Scheduler()
    for time, people in enumerate([1, 1, 1, 0]):
        body_looks(scheduler, 5 * time, 5 * time + 5, moves=False, people=people)
        scheduler.update_main(scheduler.time, is_sub_reliable=True, has_doubts=False)
        assert scheduler.is_asleep == (not people)


def test_a_body_that_has_gone_does_not_keep_it_awake_until_its_visit_ends():
    scheduler, body, times = Scheduler(), face(0), []
    body.lost = True
    for time in tenths(0, 3):
        scheduler.advance(time)
        scheduler.see_tracklets((), [body])
        scheduler.update_main(time, is_sub_reliable=True, has_doubts=False)
        times += [time] * (not scheduler.is_asleep)
    assert times == tenths(0, 0.7)
