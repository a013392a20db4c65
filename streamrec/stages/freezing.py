"""Notices that one of a camera's two streams has frozen, as a stuck encoder does.

No stream shows that by itself: a still scene may repeat exactly, and a frozen picture may keep its
clock and its noise. So each stream is the other's witness. When a patch of one changes plainly, the
same cells of the other must change at least a little, within the time by which either may lag.
Until they do, there is a *doubt*. If they never do, the verdict depends on what was missed:

- *Life*, which is several different pictures, or a change of much of the picture. The witness is
  frozen, until it shows life itself.
- A single change, or blinking. That may be a caption in one stream only, so there is no verdict.
  But a sub-stream that missed it is not relied on until it shows something new.

The main stream is also frozen if it has a face that does not move and is not in the sub-stream.

A sleeping main stream shows only a key frame now and then. More are checked when the
sub-stream loses its grain. And as a rule a visitor makes its packets larger.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import median
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from streamrec.stages.geometry import Rect, shrink
from streamrec.stages.motion import Grey
from streamrec.stages.recogniser import Frame, Picture
from streamrec.stages.stuck_face import StuckFace
from streamrec.stages.timing import TIMING

Mask = NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class FreezeLimits:
    plain_levels: int = 18
    slight_levels: int = 6
    faint_levels: int = 3  # more than an encoder makes of one picture
    sample_s: float = 0.15  # between samples
    idle_sample_s: float = 0.35  # the same, with no witness
    baseline_s: float = 2.0  # between the samples that change is measured from
    max_gap_s: float = 0.7  # between samples; in a longer one a stream may have shown anything
    life_samples: int = 3  # that must each show something new
    known_pictures: int = 4  # that are remembered, so that a blinking patch is nothing new
    known_s: float = 10.0  # since one was last shown
    wide_share: float = 0.25  # of the picture, which no caption covers

    # Grain is the share of cells that differ at all from one sample to the next.
    grain_samples: int = 8  # of which the stillest are taken, since key frames add to it
    remembered_grains: int = 80  # some four minutes
    recent_grains: int = 4
    still_ratio: float = 4.0  # a stream is too still if one of those is so far below the usual

    surge_factor: float = 1.5  # by which a packet must exceed those of the last `calm_s`
    surge_bytes: int = 150  # and by this much more
    calm_s: int = 10
    surge_memory_s: float = 120.0  # for so long the like of one wakes nothing, as it may recur


LIMITS = FreezeLimits()
CELLS = 64, 48  # each averages enough pixels to look the same at any resolution

_PATCH = np.ones((3, 3), np.uint8)  # larger than the strokes of a clock's digits


def cells_of(picture: Picture) -> Grey:
    return np.asarray(cv2.resize(shrink(picture.grey(), (2 * CELLS[0], 2 * CELLS[1])), CELLS))


def _patches(cells: Mask) -> Mask:
    """The cells that lie in the middle of one."""
    return np.asarray(cv2.erode(cells.view(np.uint8), _PATCH, borderValue=(0,)), bool)


def _differ(one: Grey, other: Grey, where: Mask) -> bool:
    return bool(cv2.absdiff(one, other)[where].max() > LIMITS.faint_levels)


def _distinct(pictures: list[Grey], where: Mask) -> list[Grey]:
    kept: list[Grey] = []
    for picture in pictures:
        if all(_differ(picture, other, where) for other in kept):
            kept.append(picture)
    return kept


@dataclass(slots=True)
class _Doubt:
    """Plain changes in one stream that its witness has yet to show."""

    began: float
    cells: Mask
    samples: list[tuple[Grey, Mask]] = field(default_factory=list)  # each with its plain patches

    @property
    def is_proof(self) -> bool:
        """Even a wide change must have lasted, since a flash may be in one stream's frames only."""
        patches = _patches(self.cells)
        shown = [cells for cells, plain in self.samples if (plain & patches).any()]
        if self.cells.mean() < LIMITS.wide_share:
            shown = _distinct(shown, patches)
        return len(shown) >= LIMITS.life_samples


class _Changes:
    """Where and when one stream has changed."""

    def __init__(self) -> None:
        self.time = self.resumed = -math.inf  # of the last sample, and the first after a gap
        self.changed_at = np.full(CELLS[::-1], -math.inf)  # when each cell last did, if slightly
        self.news = deque([-math.inf] * LIMITS.life_samples, LIMITS.life_samples)  # their times
        self.doubt: _Doubt | None = None
        self.is_too_still = False
        self._differences: list[float] = []
        self._grains: deque[float] = deque(maxlen=LIMITS.remembered_grains)
        self.cells = np.zeros(CELLS[::-1], np.uint8)  # of the last sample
        self._reference: Grey  # each cell as it was at `changed_at`
        self._baseline: Grey
        self._baseline_time = -math.inf
        self._known: list[tuple[float, Grey]] = []  # with when each was last shown

    @property
    def shows_life(self) -> bool:
        return self.news[-1] == self.time and self.time - self.news[0] < TIMING.max_lag_s

    def see(self, frame: Frame, witness: "_Changes | None") -> _Doubt | None:
        """Gives a doubt once it is too late for the witness to clear it."""
        if frame.time - self.time < (LIMITS.sample_s if witness else LIMITS.idle_sample_s):
            return None
        cells = self._sample(frame)
        plain = cv2.absdiff(cells, self._baseline) > LIMITS.plain_levels
        if (patches := _patches(plain)).any() and self._is_new(self.cells, patches):
            self.news.append(self.time)
        missed = self._update_doubt(plain, witness) if witness else None
        if not self.doubt and (missed or self.time - self._baseline_time >= LIMITS.baseline_s):
            self._baseline, self._baseline_time = cells, self.time
        return missed

    def _sample(self, frame: Frame) -> Grey:
        """The cells, blurred so that fine detail such as a clock's counts for little."""
        before, self.cells = self.cells, cells_of(frame.picture)
        self._note_grain(np.count_nonzero(before != self.cells) / before.size)
        cells = np.asarray(cv2.blur(self.cells, (3, 3)), np.uint8)
        if self.time == -math.inf:
            self._baseline, self._reference, self._baseline_time = cells, cells.copy(), frame.time
            self.changed_at[:] = frame.time  # for all we know
        if frame.time - self.time > LIMITS.max_gap_s:
            self.resumed = frame.time
        self.time = frame.time
        slight = cv2.absdiff(cells, self._reference) > LIMITS.slight_levels
        self._reference[slight], self.changed_at[slight] = cells[slight], frame.time
        return cells

    def _note_grain(self, difference: float) -> None:
        self._differences.append(difference)
        if len(self._differences) == LIMITS.grain_samples:
            grain, self._differences = sorted(self._differences)[1], []
            self._grains.append(grain)
            lately = min(list(self._grains)[-LIMITS.recent_grains :])
            self.is_too_still = LIMITS.still_ratio * lately < median(self._grains)

    def _is_new(self, cells: Grey, patches: Mask) -> bool:
        """Whether these patches differ from all that it has shown of late."""
        known = [(at, old) for at, old in self._known if self.time - at < LIMITS.known_s]
        unlike = [(at, old) for at, old in known if _differ(cells, old, patches)]
        self._known = [*unlike, (self.time, cells)][-LIMITS.known_pictures :]
        return len(unlike) == len(known)

    def _update_doubt(self, plain: Mask, witness: "_Changes") -> _Doubt | None:
        still = witness.changed_at < self._baseline_time - TIMING.max_lag_s
        is_new = self.news[-1] == self.time
        if (is_new or self.doubt) and (unseen := _patches(plain & still)).any():
            self.doubt = self.doubt or _Doubt(self.time, plain)
            self.doubt.samples.append((self.cells, unseen))
        if not (doubt := self.doubt):
            return None
        doubt.cells = (doubt.cells | plain) & still
        is_cleared = not _patches(doubt.cells).any()
        if not is_cleared and witness.time < doubt.began + TIMING.max_lag_s:
            return None
        self.doubt = None
        return None if is_cleared or witness.resumed > doubt.began else doubt


class FreezeCheck:
    """Give it the frames of both streams, in the main stream's pixels."""

    def __init__(self) -> None:
        self.frozen: Literal["main", "sub", None] = None
        self._main, self._sub, self._stuck_face = _Changes(), _Changes(), StuckFace()
        self._sub_missed_at, self._main_is_overdue = -math.inf, False

    @property
    def has_doubts(self) -> bool:
        return bool(self._main.doubt or self._sub.doubt) or self._sub_missed_at > self._sub.news[-1]

    @property
    def active_at(self) -> float:
        """When either stream last showed something new."""
        return max(self._main.news[-1], self._sub.news[-1])

    @property
    def main_has_news(self) -> bool:
        """Whether its latest frame shows something that the sub-stream has not."""
        main, sub = self._main, self._sub
        return bool(main.doubt) or main.news[-1] == main.time > sub.news[-1] + TIMING.max_lag_s

    @property
    def main_seems_frozen(self) -> bool:
        """This comes before the verdict, by when a visit would be over."""
        return self.frozen == "main" or self._main_is_overdue

    @property
    def sub_is_too_still(self) -> bool:
        return self._sub.is_too_still

    @property
    def has_stuck_face(self) -> bool:
        return self._stuck_face.is_suspect

    def see_main(self, frame: Frame, face: Rect | None, sub: Picture | None) -> None:
        """`face` is any that is being tracked. `sub` is the latest, if that stream is sending."""
        missed = self._main.see(frame, self._sub if sub else None)
        is_moving = self._main.news[-1] == frame.time
        self._stuck_face.see(frame, face, None if self.frozen or is_moving else sub)
        if self.frozen == "main" and self._main.shows_life:
            self.frozen = None
        if missed and missed.is_proof:
            self.frozen = "sub"
        elif missed:
            self._sub_missed_at = frame.time
        elif self._stuck_face.seconds > TIMING.max_lag_s:
            self.frozen = "main"

    def see_sub(self, frame: Frame, has_witness: bool, is_same_scene: Callable[[], bool]) -> None:
        """A sub-stream that has gone black has changed too, but shows the same scene no more."""
        missed = self._sub.see(frame, self._main if has_witness else None)
        if self.frozen == "sub" and self._sub.shows_life:
            self.frozen = None
        if missed and is_same_scene() and missed.is_proof:
            self.frozen = "main"
        doubt = self._sub.doubt
        is_late = doubt and has_witness and self._main.time > doubt.began + TIMING.max_linger_s
        self._main_is_overdue = bool(doubt and is_late and doubt.is_proof and is_same_scene())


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
