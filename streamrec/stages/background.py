"""Tells the motion in a sub-stream that is worth waking the main stream for from the usual.

The sub-stream is watched for change, not for faces, which may be too small to show in it. Each
block of cells has a *tolerance*, learnt from what it does in most seconds. So leaves and a clock
come to be ignored, while someone who merely passes teaches it nothing. Rain is ignored by looking
at a few frames in a row, since a streak is in only one of them.

A scene is *restless* where the tolerance is so high that a visitor could go unnoticed. In front of
leaves they still show in colour, and in larger cells, within which the swaying averages out.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from cv2.typing import MatLike

from streamrec.stages.geometry import Rect, shrink
from streamrec.stages.motion import MOTION, Grey, MotionDetector, WatchedArea, contrast_in
from streamrec.stages.recogniser import Frame


@dataclass(frozen=True, slots=True)
class BackgroundLimits:
    contrast_levels: int = 12  # the least tolerance; less in a dark scene
    drift_contrasts: float = 0.25  # by which the light may change a cell from one look to the next

    # A key frame renews every detail of a coarsely coded picture, so more is tolerated after one.
    key_frame_levels: int = 20
    key_frame_looks: int = 2
    key_gap_s: float = 0.9  # key frames that come more often leave no time for detail to be lost

    pair_s: float = 0.11  # two frames that are further apart are not looked at together
    rain_levels: int = 8
    rain_share: float = 0.01  # if so many cells differ between those two, a third is looked at

    # A block's greatest change in each second is remembered. It is usual if enough seconds of both
    # spans reached it: so someone who waits is not taken for a tree, and calm is soon noticed.
    block_cells: int = 4
    memory_s: int = 60
    recent_memory_s: int = 20
    usual_share: float = 0.4
    min_usual_s: int = 3
    headroom: float = 2.0  # the tolerance is so many usual changes, and half a contrast

    # A faint change is tolerated as soon as it has recurred.
    faint_contrasts: int = 2
    min_faint_s: int = 2
    faint_headroom: float = 1.6
    gust_cells: int = 3  # where more than a faint change is tolerated, fewer are a gust of wind

    restless_levels: int = 30
    restless_share: float = 0.04  # of the picture that must tolerate so much
    coarse_cells: tuple[int, ...] = 40, 80, 80  # along the longer side, for Y, Cr and Cb


LIMITS = BackgroundLimits()

_PAIR, _PATCH, _NEARBY = (np.ones(cells, np.uint8) for cells in ((1, 2), (3, 3), (5, 5)))


class BackgroundFilter:
    """Give it a look every fifth of a second or so."""

    def __init__(self, watched: WatchedArea) -> None:
        self.size, self._watched = watched.size, watched
        self.restless: Rect | None = None  # around the parts in which it could miss someone
        self._fine = _Layer(watched, MOTION.cells)
        self._coarse: list[_Layer] = []  # from the first time that it is restless
        self._second, self._had_face = -math.inf, False
        self._lenient_looks = 0

    def see_key_frame(self, gap_s: float) -> None:
        """The latest came so long after the one that it was last told of."""
        if gap_s > LIMITS.key_gap_s:
            self._lenient_looks = LIMITS.key_frame_looks

    def look(self, frames: Sequence[Frame], face_in_view: bool, known: Sequence[Rect] = ()) -> bool:
        """Whether something unusual moves outside the `known` areas, by the latest three frames."""
        time, greys = frames[-1].time, self._greys(frames)
        floor = LIMITS.key_frame_levels if self._lenient_looks else 0
        self._lenient_looks = max(self._lenient_looks - 1, 0)
        moves = self._fine.moves(greys, floor, known)
        if self._coarse:
            image = frames[-1].picture.cut((0, 0, *self.size), self._fine.size)
            planes = cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2YCrCb))
            for layer, plane in zip(self._coarse, planes, strict=True):
                moves |= layer.moves([shrink(np.asarray(plane), layer.size)], floor, known)
        self._had_face |= face_in_view
        if time - self._second >= 1:
            self._second = time
            self._end_second(round(contrast_in(greys[0], LIMITS.contrast_levels)))
        return moves

    def has_changed(self, areas: Sequence[Rect], but: Sequence[Rect]) -> bool:
        """Whether the last look found a change in these known areas, outside those others."""
        return self._fine.has_changed(areas, but)

    def _greys(self, frames: Sequence[Frame]) -> list[Grey]:
        """The newest first."""
        greys: list[Grey] = []
        for frame in reversed(frames):
            is_near = frames[-1].time - frame.time <= LIMITS.pair_s * len(greys)
            if not is_near or (len(greys) == 2 and not _flickers(*greys)):
                break
            greys.append(shrink(frame.picture.grey(), self._fine.size))
        return greys

    def _end_second(self, contrast: int) -> None:
        # Nothing is learnt while a face is in view, or a visitor would come to be ignored.
        for layer in self._fine, *self._coarse:
            layer.end_second(contrast, teaches=not self._had_face)
        self._had_face, self.restless = False, None
        restless = (self._fine.tolerance > LIMITS.restless_levels).view(np.uint8)
        if restless.mean() > LIMITS.restless_share:
            cell_px = self.size[0] / self._fine.size[0]
            self.restless = Rect(*(side * cell_px for side in cv2.boundingRect(restless)))
            self._coarse = self._coarse or [_Layer(self._watched, n) for n in LIMITS.coarse_cells]


class _Layer:
    """The motion in one measure of the picture, such as its brightness, and its tolerance."""

    def __init__(self, watched: WatchedArea, cells: int) -> None:
        self._motion = MotionDetector(watched, cells, multiple=LIMITS.block_cells)
        self.size, self._contrast = self._motion.size, LIMITS.contrast_levels
        self._peak = np.zeros(self.size[::-1], np.uint8)  # the greatest change in this second
        self._peaks: deque[MatLike] = deque(maxlen=LIMITS.memory_s)
        self._change: MatLike = np.zeros_like(self._peak)  # in the last look
        self._specks = self._change
        self._changed = np.zeros_like(self._peak, bool)  # in the last look that had known areas
        self.tolerance: MatLike = np.full_like(self._peak, self._contrast)

    def moves(self, frames: Sequence[Grey], floor: int, known: Sequence[Rect]) -> bool:
        change = self._motion.measure(frames, round(LIMITS.drift_contrasts * self._contrast))
        # Only a change that has lasted is accepted, so that a slow movement adds up.
        self._motion.accept((cv2.min(change, self._change) > self._contrast).view(np.uint8))
        # A patch counts at once. Two cells side by side count if the last look had them nearby.
        specks = cv2.max(cv2.erode(change, _PAIR), cv2.erode(change, _PAIR.T))
        lasting = cv2.min(specks, cv2.dilate(self._specks, _NEARBY))
        counted = cv2.max(cv2.erode(change, _PATCH), lasting)
        self._change, self._specks = change, specks
        if known:
            self._changed = counted > max(self._contrast, floor)
            counted[self._motion.cells_in(known)] = 0
        np.maximum(self._peak, counted, out=self._peak)
        exceeded = self.tolerance[counted > np.maximum(self.tolerance, floor)]
        is_in_calm_part = any(exceeded <= LIMITS.faint_contrasts * LIMITS.contrast_levels)
        return is_in_calm_part or len(exceeded) >= LIMITS.gust_cells

    def has_changed(self, areas: Sequence[Rect], but: Sequence[Rect]) -> bool:
        cells_in = self._motion.cells_in
        return bool(
            self._changed.any() and (self._changed & cells_in(areas) & ~cells_in(but)).any()
        )

    def end_second(self, contrast: int, teaches: bool) -> None:
        if teaches:
            # Each block takes in its neighbours: a leaf or a digit may reach the next one too.
            block = LIMITS.block_cells
            widened = cv2.dilate(self._peak, np.ones((3 * block, 3 * block), np.uint8))
            self._peaks.append(widened[block // 2 :: block, block // 2 :: block].copy())
        self._peak[:], self._contrast = 0, contrast
        by_block = _tolerance(np.array(self._peaks, np.uint8), contrast)
        self.tolerance = cv2.resize(by_block, self.size, interpolation=cv2.INTER_NEAREST)


def _tolerance(peaks: Grey, contrast: int) -> Grey:
    usual = np.minimum(_usual(peaks), _usual(peaks[-LIMITS.recent_memory_s :]))
    max_faint = LIMITS.faint_contrasts * contrast
    faint = _ranked(np.where(peaks <= max_faint, peaks, 0), LIMITS.min_faint_s)
    tolerance = np.maximum(
        LIMITS.headroom * usual + contrast / 2, np.minimum(LIMITS.faint_headroom * faint, max_faint)
    )
    return np.asarray(np.clip(tolerance, contrast, 255), np.uint8)


def _usual(peaks: Grey) -> Grey:
    return _ranked(peaks, max(round(LIMITS.usual_share * len(peaks)), LIMITS.min_usual_s))


def _ranked(peaks: Grey, rank: int) -> Grey:
    """For each block, the change that so many seconds reached."""
    if len(peaks) < rank:
        return np.zeros((1, 1), np.uint8)
    return np.asarray(np.sort(peaks, axis=0, kind="stable")[-rank])


def _flickers(one: Grey, other: Grey) -> bool:
    return bool(np.mean(cv2.absdiff(one, other) > LIMITS.rain_levels) > LIMITS.rain_share)
