"""Notices that one of a camera's two streams has frozen, as a stuck encoder does.

No stream shows that by itself: a still scene may repeat exactly, and a frozen picture may keep its
clock and its noise. So each stream is the other's witness. When a patch of one changes plainly, the
same cells of the other must change at least a little, within the time by which either may lag.
Until they do, the other is *doubted*. If they never do it is *frozen*, until it changes plainly.

A sleeping main stream shows no pictures, but as a rule a visitor makes its packets larger.
"""

import math
from collections import deque

import cv2
import numpy as np
from numpy.typing import NDArray

from streamrec.stages.geometry import shrink
from streamrec.stages.recogniser import Frame, Picture
from streamrec.stages.waking import MAX_LOOKBACK_S

MAX_LAG_S = MAX_LOOKBACK_S  # of either stream behind the other
CELLS = 64, 48  # each averages enough pixels to look the same at any resolution
PLAIN_LEVELS, SLIGHT_LEVELS = 18, 6
SAMPLE_S, IDLE_SAMPLE_S = 0.15, 0.35  # between samples, with a witness and without
BASELINE_S = 2.0  # between the samples that change is measured from
MAX_GAP_S = 0.7  # between samples; in a longer one a stream may have shown anything
MIN_SAMPLES = 3  # that must show a change, since a flash may be in one stream's frames only

SURGE_FACTOR, SURGE_BYTES = 1.5, 150  # by which a packet must exceed those of calm seconds
CALM_SECONDS = 10
SURGE_MEMORY_S = 120.0  # for so long the like of one counts no more, as it may recur harmlessly

_PATCH = np.ones((3, 3), np.uint8)  # larger than the strokes of a clock's digits


def cells_of(picture: Picture) -> NDArray[np.uint8]:
    return np.asarray(cv2.resize(shrink(picture.grey(), (2 * CELLS[0], 2 * CELLS[1])), CELLS))


def _has_patch(cells: NDArray[np.bool_]) -> bool:
    return bool(cv2.erode(cells.view(np.uint8), _PATCH, borderValue=(0,)).any())


class Changes:
    """Where and when one stream has changed."""

    def __init__(self) -> None:
        self.is_frozen = False
        self.active_at = -math.inf  # when it last changed plainly
        self._time = self._resumed = -math.inf  # of the last sample, and the first after a gap
        self._reference: NDArray[np.uint8]  # each cell as it was at `_changed_at`
        self._changed_at = np.full(CELLS[::-1], -math.inf)
        self._baseline: NDArray[np.uint8] | None = None
        self._baseline_time = -math.inf
        # The plain changes that the witness has not shown: their cells, and their samples' times.
        self._unseen = np.zeros(CELLS[::-1], bool)
        self._unseen_times: list[float] = []

    @property
    def has_doubts(self) -> bool:
        """Whether it has shown a change that its witness has yet to show."""
        return bool(self._unseen_times)

    def see(self, frame: Frame, witness: "Changes | None") -> bool:
        """True if the witness has missed a change for good. Give None while that one sleeps."""
        time = frame.time
        if time - self._time < (SAMPLE_S if witness else IDLE_SAMPLE_S):
            return False
        if time - self._time > MAX_GAP_S:
            self._resumed = time
        self._time = time
        cells = np.asarray(cv2.blur(cells_of(frame.picture), (3, 3)), np.uint8)
        if self._baseline is None:
            self._baseline, self._reference, self._baseline_time = cells, cells.copy(), time
            self._changed_at[:] = time  # for all we know
        slight = cv2.absdiff(cells, self._reference) > SLIGHT_LEVELS
        self._reference[slight], self._changed_at[slight] = cells[slight], time
        plain = cv2.absdiff(cells, self._baseline) > PLAIN_LEVELS
        if is_active := _has_patch(plain):
            self.active_at, self.is_frozen = time, False
        is_missed = False
        if witness and (is_active or self.has_doubts):
            is_missed = self._is_missed_by(witness, plain)
        if not self.has_doubts and (is_missed or time - self._baseline_time >= BASELINE_S):
            self._baseline, self._baseline_time = cells, time
        return is_missed

    def _is_missed_by(self, witness: "Changes", plain: NDArray[np.bool_]) -> bool:
        still = witness._changed_at < self._baseline_time - MAX_LAG_S
        times, self._unseen = self._unseen_times, (self._unseen | plain) & still
        if _has_patch(plain & still):
            times.append(self._time)
        is_open = bool(times) and _has_patch(self._unseen)
        if is_open and witness._time < times[0] + MAX_LAG_S:
            return False
        self._unseen[:], self._unseen_times = False, []
        return is_open and len(times) >= MIN_SAMPLES and witness._resumed <= times[0]


class SurgeDetector:
    """Give it the sizes of the main stream's predicted packets, but only from calm seconds."""

    def __init__(self) -> None:
        self._peaks: deque[int] = deque(maxlen=CALM_SECONDS)
        self._peak, self._second = 0, math.inf  # of the second that is under way, and its start
        self._surge, self._surge_time = 0, -math.inf

    def is_surge(self, time: float, size: int) -> bool:
        usual = max(self._peaks, default=math.inf)
        if time - self._surge_time < SURGE_MEMORY_S:
            usual = max(usual, self._surge)
        if is_surge := size > SURGE_FACTOR * usual + SURGE_BYTES:
            self._surge, self._surge_time = size, time
        self._peak, self._second = max(self._peak, size), min(self._second, time)
        if time - self._second >= 1:
            self._peaks.append(self._peak)
            self._peak, self._second = 0, time
        return is_surge
