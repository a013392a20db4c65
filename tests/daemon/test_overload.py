"""Old frames are dropped, and timestamps are tamed."""

import itertools
from collections import deque
from dataclasses import replace

import numpy as np
import pytest

from harness.studio import carl, estimated, fitter, matched, pipeline, story
from streamrec.config import Camera
from streamrec.stages.recogniser import Frame
from streamrec.video import Decoder, Stream
from streamrec.video.feed import LATENESS, Feed
from streamrec.video.reader import Arrival, Connection, Pace, StreamClock


class ScriptedReader:
    """A camera that sends the clip on time, by a clock that moves only when someone waits."""

    def __init__(self, stream):
        self.now, self.queue = 1000.0, self
        connection = Connection(stream, Decoder(stream))
        self._arrivals = deque(
            Arrival(packet, self.now + number / 25, number / 25, connection)
            for number, packet in enumerate(stream.packets())
        )
        connection.clock.observe(0, self.now)

    def __bool__(self):
        return bool(self._arrivals)

    @property
    def latest_key(self):
        keys = [a.time for a in self._arrivals if a.packet.is_keyframe and a.time <= self.now]
        return max(keys, default=0)

    def monotonic(self):
        return self.now

    time = monotonic

    def start(self):
        pass

    def get(self, timeout):
        self.now = max(self.now, self._arrivals[0].time)
        return self._arrivals.popleft()


@pytest.fixture
def scripted(clip):
    """A feed of the clip, and the reader that keeps its clock."""
    camera = Camera(source=str(clip))
    with Stream(camera) as stream:
        reader = ScriptedReader(stream)
        yield Feed("door", reader, clock=reader), reader


def frames(feed, reader):
    while reader:
        yield from (item for item in feed.take(idle=False, timeout=1) if isinstance(item, Frame))


@pytest.mark.parametrize(("analysis_s", "analysed", "dropped"), [(0.03, 20, 0), (0.35, 7, 20)])
def test_a_slow_analysis_gets_only_fresh_frames_and_the_rest_are_counted(
    scripted, analysis_s, analysed, dropped
):
    (feed, reader), ages = scripted, []
    for frame in frames(feed, reader):
        ages.append(reader.now - frame.time)
        reader.now += analysis_s
    assert max(ages) <= 0.4
    assert (feed.received, len(ages), feed.dropped) == (50, analysed, dropped)


def test_a_short_file_played_at_its_own_pace_gets_its_name(scripted):
    capture = pipeline().capture("door", Camera(source="-"))
    crops = [message for frame in frames(*scripted) for message in capture.handle(frame)]
    reports = matched(estimated(crops), [carl()], fitter().method)
    assert story(reports) == ["appeared 1", "identified 1 Carl"]


@pytest.mark.parametrize("jump", [0, 3600, -3600])
@pytest.mark.parametrize("speed", [0.999, 1, 1.001])
def test_the_clock_sees_through_jitter_drift_and_jumps(jump, speed):
    clock, random = StreamClock(), np.random.default_rng(0)
    for sent in np.arange(0, 600, 0.1):
        stamp = 77 + speed * sent + jump * (sent > 300)
        clock.observe(stamp, sent + random.uniform(0, 0.09))
        if clock.lag > LATENESS.lagging_s:
            assert jump < 0
            clock.settle()
        assert -0.001 < stamp + clock.offset - sent < 0.09


def test_a_file_keeps_its_pace_but_does_not_sit_out_a_jump():
    pace, stamps = Pace(), [5, 5.1, 5.2, 900, 900.1, 3, 3.1]
    times = itertools.accumulate(stamps, lambda now, stamp: now + pace.wait(stamp, now), initial=0)
    assert [*times][1:] == pytest.approx([0, 0.1, 0.2, 0.2, 0.3, 0.3, 0.4])


def test_packets_that_waited_in_the_socket_do_not_pass_for_new(scripted):
    """The reader is 5 s behind, and catches up by a second during each pause."""
    feed, reader = scripted
    clock, taken = reader._arrivals[0].connection.clock, reader.now
    reader._arrivals = deque(replace(a, time=taken + 5) for a in reader._arrivals)
    clock.observe(0, taken + 5)

    def pause(seconds):
        reader.now += seconds
        clock.observe(reader.now - taken - max(clock.lag - 1, 0), reader.now)

    reader.sleep = pause
    assert [frame.time for frame in frames(feed, reader) if frame.time > taken + 2] == []
