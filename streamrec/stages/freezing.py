"""Notices that one of a camera's two streams has frozen, as a stuck encoder does.

No stream shows that by itself: a still scene may repeat exactly, and a frozen picture may keep its
clock and its noise. So each stream is the other's witness. When a patch of one changes plainly, the
same cells of the other must change at least a little, within the time by which either may lag.
Until they do, the other is *doubted*. If they never do it is *frozen*, until it changes plainly.

A sleeping main stream shows no pictures, but as a rule a visitor makes its packets larger.
"""

import math
from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from streamrec.stages.geometry import shrink
from streamrec.stages.recogniser import Frame, Picture
from streamrec.stages.timing import TIMING


@dataclass(frozen=True, slots=True)
class FreezeLimits:
    plain_levels: int = 18
    slight_levels: int = 6
    sample_s: float = 0.15  # between samples
    idle_sample_s: float = 0.35  # the same, with no witness
    baseline_s: float = 2.0  # between the samples that change is measured from
    max_gap_s: float = 0.7  # between samples; in a longer one a stream may have shown anything
    min_samples: int = 3  # that must show a change, since a flash may be in one stream only

    surge_factor: float = 1.5  # by which a packet must exceed those of the last `calm_s`
    surge_bytes: int = 150  # and by this much more
    calm_s: int = 10
    surge_memory_s: float = 120.0  # for so long the like of one is no surge, as it may recur


LIMITS = FreezeLimits()
CELLS = 64, 48  # each averages enough pixels to look the same at any resolution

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
        if time - self._time < (LIMITS.sample_s if witness else LIMITS.idle_sample_s):
            return False
        if time - self._time > LIMITS.max_gap_s:
            self._resumed = time
        self._time = time
        cells = np.asarray(cv2.blur(cells_of(frame.picture), (3, 3)), np.uint8)
        if self._baseline is None:
            self._baseline, self._reference, self._baseline_time = cells, cells.copy(), time
            self._changed_at[:] = time  # for all we know
        slight = cv2.absdiff(cells, self._reference) > LIMITS.slight_levels
        self._reference[slight], self._changed_at[slight] = cells[slight], time
        plain = cv2.absdiff(cells, self._baseline) > LIMITS.plain_levels
        if is_active := _has_patch(plain):
            self.active_at, self.is_frozen = time, False
        is_missed = False
        if witness and (is_active or self.has_doubts):
            is_missed = self._is_missed_by(witness, plain)
        if not self.has_doubts and (is_missed or time - self._baseline_time >= LIMITS.baseline_s):
            self._baseline, self._baseline_time = cells, time
        return is_missed

    def _is_missed_by(self, witness: "Changes", plain: NDArray[np.bool_]) -> bool:
        still = witness._changed_at < self._baseline_time - TIMING.max_lag_s
        times, self._unseen = self._unseen_times, (self._unseen | plain) & still
        if _has_patch(plain & still):
            times.append(self._time)
        is_open = bool(times) and _has_patch(self._unseen)
        if is_open and witness._time < times[0] + TIMING.max_lag_s:
            return False
        self._unseen[:], self._unseen_times = False, []
        return is_open and len(times) >= LIMITS.min_samples and witness._resumed <= times[0]


class SurgeDetector:
    """Give it the sizes of the main stream's predicted packets, but only from calm seconds."""

    def __init__(self) -> None:
        self._peaks: deque[int] = deque(maxlen=LIMITS.calm_s)
        self._peak, self._second = 0, math.inf  # of the second that is under way, and its start
        self._surge, self._surge_time = 0, -math.inf

    def is_surge(self, time: float, size: int) -> bool:
        usual = max(self._peaks, default=math.inf)
        if time - self._surge_time < LIMITS.surge_memory_s:
            usual = max(usual, self._surge)
        if is_surge := size > LIMITS.surge_factor * usual + LIMITS.surge_bytes:
            self._surge, self._surge_time = size, time
        self._peak, self._second = max(self._peak, size), min(self._second, time)
        if time - self._second >= 1:
            self._peaks.append(self._peak)
            self._peak, self._second = 0, time
        return is_surge
