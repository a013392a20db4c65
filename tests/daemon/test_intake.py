"""What an estimator or the matcher does with late, bad and missing input, by a fake clock."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import msgpack
import numpy as np
import pytest

from streamrec.client.subscriber import EVENT_TYPES
from streamrec.daemon.intake import SILENCE_S, FrameQueue, Intake, Silence
from streamrec.daemon.matcher import LiveMatcher, follow
from streamrec.dynamics import fit
from streamrec.gallery.watcher import GalleryUpdate
from streamrec.protocol.codec import MAX_BYTES, encode
from streamrec.protocol.events import CameraChanged
from streamrec.protocol.messages import Crops, Models, Track, TrackletCrop
from streamrec.recognisers.neural import METHOD
from streamrec.stages.decision import Enrolled
from streamrec.stages.matcher import Matcher

FACES = (TrackletCrop(1, (0, 0, 9, 9), True, 0, None),)
ADA = Enrolled(1, "Ada", (fit([np.eye(8)[:1]], 1),))
HER_TRACK = Track(1, (0, 0, 50, 60), True, ADA.models[0], 8, 8.0, 1.0)
FRAME = Models("door", 0, (HER_TRACK,), METHOD.embedder)


def _state(at, up=True):
    return CameraChanged(time=at, camera="door", up=up, reason="")


class Rig:
    """A real matcher that knows Ada, behind an intake. It raises `fault` on each frame, if set."""

    def __init__(self):
        self.counts, self.errors, self.reports, self.fault = Counter(), [], [], None
        self.matcher = LiveMatcher(Matcher(METHOD, "run"), Path("people.db"))
        self.matcher.update(GalleryUpdate((ADA,)))
        self.intake = Intake(Models, self._handle, self.counts, self.errors.append)

    def _handle(self, message):
        if self.fault and isinstance(message, Models):
            raise self.fault
        self.reports += self.matcher.handle(message)

    def feed(self, *messages):
        """What was said in answer."""
        self.reports.clear()
        for message in messages:
            self.intake.receive(message if isinstance(message, bytes) else encode(message), now=0)
        while self.intake.backlog:
            self.intake.step(now=0)
        said = [report for report in self.reports if report.type in EVENT_TYPES]
        return [("down", "up")[r.up] if r.type == "camera" else r.type for r in said]


def test_a_capture_that_stops_has_the_last_word_on_its_camera():
    rig, stopped = Rig(), replace(_state(1, up=False), reason="stopped")
    assert rig.feed(FRAME, stopped) == ["up", "appeared", "identified", "left", "down"]
    assert rig.reports[-1] == stopped
    rig.intake.check_silence(now=10 * SILENCE_S)
    assert rig.feed() == []


def test_each_bad_message_is_counted_once_and_ends_no_track():
    rig = Rig()
    assert rig.feed(FRAME) == ["up", "appeared", "identified"]
    future = msgpack.packb({**msgpack.unpackb(encode(FRAME)), "v": 2})
    narrow = replace(FRAME, tracks=(replace(HER_TRACK, model=fit([np.eye(5)[:1]], 1)),))
    assert rig.feed(b"", b"\xc1", future, bytes(MAX_BYTES + 1), narrow, FRAME) == []
    assert +rig.counts == {"malformed": 5, "frames": 3}


@pytest.mark.parametrize("fault", [np.linalg.LinAlgError("SVD"), ZeroDivisionError("SVD")])
def test_a_numerical_failure_is_no_malformed_message_and_blinds_a_camera_only_if_it_lasts(fault):
    rig = Rig()
    rig.feed(FRAME)
    rig.fault = fault
    assert rig.feed(FRAME, FRAME) == []
    assert rig.feed(FRAME, _state(1), FRAME) == ["left", "down"]
    assert +rig.counts == {"failed": 4, "frames": 5}
    assert set(rig.errors) == {"numerical failure: SVD"}


def test_a_camera_is_down_while_another_embedder_makes_its_models():
    rig, foreign = Rig(), replace(FRAME, embedder="another")
    assert rig.feed(foreign, foreign, foreign) == ["up", "down"]
    assert "embedder" in rig.reports[-1].reason
    assert rig.feed(Models("door", 1, ()), _state(1), foreign) == []
    assert rig.feed(FRAME, _state(2)) == ["appeared", "identified", "up", "up"]


def test_during_a_refit_those_who_are_ready_are_named_but_no_camera_is_called_up():
    rig = Rig()
    stranger = replace(HER_TRACK, id=2, model=fit([np.eye(8)[1:2]], 1))
    both = replace(FRAME, tracks=(HER_TRACK, stranger))
    rig.matcher.update(GalleryUpdate(loading=999))
    assert rig.feed(both, _state(1)) == ["down", "appeared", "appeared", "identified", "down"]
    rig.matcher.update(GalleryUpdate(loading=0))
    assert rig.feed(_state(2), both) == ["up", "unknown"]


def test_a_refit_runs_without_a_pause_and_tells_of_problems_only_when_it_ends_or_sticks():
    updates = [GalleryUpdate(loading=n, problem="damaged") for n in (9, 5, 5, 0, 0)]
    told = []
    for update, _ in zip(follow(iter(updates).__next__, told.append), range(4), strict=False):
        told.append(update.problem)
    assert told == ["", "", "damaged", 0.5, "damaged", 0.5]


@pytest.mark.parametrize(("senders_time", "dropped"), [(100.5, 0), (100.6, 2), (None, 0)])
def test_frames_that_were_long_on_their_way_are_dropped_only_by_a_shared_clock(
    senders_time, dropped
):
    rig = Rig()
    for _ in range(3):
        rig.intake.receive(encode(replace(FRAME, time=100)), 0, senders_time)
    rig.feed()
    assert rig.counts["dropped"] == dropped


def test_a_backlog_drops_old_frames_but_nothing_that_ends_a_track():
    backlog, endings = FrameQueue(), [Crops("desk", 0, ()), _state(1, up=False)]
    for ending in endings:
        backlog.add([Crops("door", 0, FACES), Crops("desk", 0, FACES), ending], now=0)
    assert [(backlog.drop_stale(now=5), backlog.take()) for _ in endings] == [
        (2, e) for e in endings
    ]
    assert not backlog


def test_a_backlog_drops_nothing_that_has_just_arrived_however_old_it_claims_to_be():
    backlog = FrameQueue()
    backlog.add([Crops("door", 0, FACES)] * 3, now=1e9)
    assert backlog.drop_stale(now=1e9) == 0


def test_a_silent_camera_goes_down_once_and_by_its_own_clock():
    silence = Silence(Crops)
    silence.handle(Crops("door", 1000, FACES), now=0)
    assert silence.overdue(SILENCE_S - 1) == []
    ended, down = silence.overdue(10)
    assert ended == Crops("door", 1010, ())
    assert (down.up, down.time) == (False, 1010)
    assert silence.overdue(20) == []
    assert silence.handle(ended, now=21) == [ended]
    back, frame = silence.handle(Crops("door", 1030, FACES), now=30)
    assert (back.up, back.time) == (True, frame.time)


def test_tracks_end_even_if_the_message_that_ended_them_was_lost():
    silence = Silence(Crops)
    silence.handle(Crops("door", 0, FACES), now=0)
    silence.handle(_state(9), now=9)
    assert silence.overdue(10) == [Crops("door", 10, ())]
