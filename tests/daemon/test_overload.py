"""Old frames are dropped, and timestamps are tamed."""

import itertools
import time

import numpy as np
import pytest

from streamrec.adapters.live import Feed
from streamrec.adapters.live.clock import Clock, Pace
from streamrec.adapters.live.feed import LAGGING_S
from streamrec.config import Camera
from streamrec.stages.recogniser import Frame


def test_a_slow_analysis_gets_only_fresh_frames_and_the_rest_are_counted(clip):
    feed, ages = Feed("door", Camera(source=str(clip))), []
    while not feed.state or feed.state.up:
        for item in feed.take(idle=False, timeout=1):
            if isinstance(item, Frame):
                ages.append(time.time() - item.time)
                time.sleep(0.35)  # the overload: twenty frames would take seven seconds
    assert len(ages) >= 2
    assert max(ages) < 1
    assert feed.received == 50
    assert feed.dropped >= 10


@pytest.mark.parametrize("jump", [0, 3600, -3600])
@pytest.mark.parametrize("speed", [0.999, 1, 1.001])
def test_the_clock_sees_through_jitter_drift_and_jumps(jump, speed):
    clock, random = Clock(), np.random.default_rng(0)
    for sent in np.arange(0, 600, 0.1):
        stamp = 77 + speed * sent + jump * (sent > 300)
        clock.observe(stamp, sent + random.uniform(0, 0.09))
        if clock.lag > LAGGING_S:
            assert jump < 0
            clock.settle()
        assert -0.001 < stamp + clock.offset - sent < 0.09


def test_a_file_keeps_its_pace_but_does_not_sit_out_a_jump():
    pace, stamps = Pace(), [5, 5.1, 5.2, 900, 900.1, 3, 3.1]
    times = itertools.accumulate(stamps, lambda now, stamp: now + pace.wait(stamp, now), initial=0)
    assert [*times][1:] == pytest.approx([0, 0.1, 0.2, 0.2, 0.3, 0.3, 0.4])
