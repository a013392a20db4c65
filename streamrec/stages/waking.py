"""Decides from a camera's sub-stream when its main stream is worth decoding.

The sub-stream is watched for change, not for faces, which may be too small to show in it. Each
cell of the picture has a tolerance, learnt from what it does in most seconds. So leaves and a
clock come to be ignored, while someone who merely passes teaches it nothing. Rain is ignored by
looking at a few frames in a row, since a streak is in only one of them. In front of leaves a
visitor still shows in colour, and in larger cells, within which the swaying averages out.
A key frame renews every detail of a coarsely coded picture, so just after one more is tolerated.
"""

import math
from collections import deque
from collections.abc import Sequence
from functools import reduce

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

from streamrec.stages.geometry import Rect, shrink
from streamrec.stages.motion import MOTION_CELLS, WatchedArea, towards
from streamrec.stages.recogniser import Frame

Grey = NDArray[np.uint8]

STIR_LEVELS = 12  # grey levels by which a cell must change; less in a dark scene
DRIFT_SHARE = 0.25  # of those, by which the light may change it from one look to the next
KEY_FRAME_LEVELS, KEY_FRAME_LOOKS = 20, 2  # and for so many looks after a key frame
PAIR_S = 0.11  # two frames that are further apart are not looked at together
RAIN_LEVELS, RAIN_SHARE = 8, 0.01  # if so many cells differ between those two, a third is looked at
COARSE_CELLS = 40, 80, 80  # along the longer side, for Y, Cr and Cb
BLOCK_CELLS = 4  # along each side of the blocks for which a tolerance is learnt
# A block's greatest change in each second is remembered. It is usual if enough seconds of both
# spans reached it: so someone who waits is not taken for a tree, and calm is soon noticed.
MEMORY_S, RECENT_MEMORY_S = 60, 20
USUAL_SHARE, MIN_USUAL_S = 0.4, 3
HEADROOM = 2.0  # the tolerance is so many usual changes, and half the least stir
# A faint change, of at most so many times the least stir, is tolerated once it has recurred.
FAINT_STIRS, MIN_FAINT_S, FAINT_HEADROOM = 2, 2, 1.6
GUST_CELLS = 3  # where more than that is tolerated, fewer stirring cells are a gust of wind
# With such a tolerance over such a share of the picture, a visitor could go unnoticed.
RESTLESS_LEVELS, RESTLESS_SHARE = 30, 0.04

_PAIR, _PATCH, _NEARBY = (np.ones(cells, np.uint8) for cells in ((1, 2), (3, 3), (5, 5)))


class _Layer:
    """One measure of the picture, such as its brightness, in cells that each learn a tolerance."""

    def __init__(self, watched: WatchedArea, cells: int) -> None:
        step = BLOCK_CELLS * max(watched.size) / cells
        self._blocks = tuple(max(round(side / step), 1) for side in watched.size)
        self.size = self._blocks[0] * BLOCK_CELLS, self._blocks[1] * BLOCK_CELLS
        self._watched = cv2.resize(watched.grid, self.size, interpolation=cv2.INTER_NEAREST)
        self._range: tuple[Grey, Grey] | None = None  # of each cell, when it last changed
        self._peak = np.zeros_like(self._watched)  # the greatest change in this second
        self._peaks: deque[MatLike] = deque(maxlen=MEMORY_S)
        self._change: MatLike = np.zeros_like(self._peak)  # in the last look
        self._specks = self._change
        self._least = STIR_LEVELS
        self.tolerance: MatLike = np.full_like(self._peak, STIR_LEVELS)

    def stirs(self, frames: Sequence[Grey], floor: int) -> bool:
        low, high = reduce(np.minimum, frames), reduce(np.maximum, frames)
        was_low, was_high = self._range or (low, high)
        drift = round(DRIFT_SHARE * self._least)
        was_low, was_high = towards(was_low, low, drift), towards(was_high, high, drift)
        self._range = was_low, was_high
        change = cv2.max(cv2.subtract(low, was_high), cv2.subtract(was_low, high))
        change = cv2.bitwise_and(change, self._watched)
        # The other cells keep their range, so that a slow movement adds up.
        settled = cv2.min(change, self._change) > self._least
        np.copyto(was_low, low, where=settled)
        np.copyto(was_high, high, where=settled)
        # A patch counts at once. Two cells side by side count if the last look had them nearby.
        specks = cv2.max(cv2.erode(change, _PAIR), cv2.erode(change, _PAIR.T))
        lasting = cv2.min(specks, cv2.dilate(self._specks, _NEARBY))
        stir = cv2.max(cv2.erode(change, _PATCH), lasting)
        self._change, self._specks = change, specks
        np.maximum(self._peak, stir, out=self._peak)
        tolerances = self.tolerance[stir > np.maximum(self.tolerance, floor)]
        return len(tolerances) >= GUST_CELLS or any(tolerances <= FAINT_STIRS * STIR_LEVELS)

    def end_second(self, least: int, teaches: bool) -> None:
        if teaches:
            # Each block takes in its neighbours: a leaf or a digit may stir the next one too.
            widened = cv2.dilate(self._peak, np.ones((3 * BLOCK_CELLS,) * 2, np.uint8))
            middle = slice(BLOCK_CELLS // 2, None, BLOCK_CELLS)
            self._peaks.append(widened[middle, middle].copy())
        self._peak[:], self._least = 0, least
        peaks = np.array(self._peaks, np.uint8)
        usual = np.minimum(_usual(peaks), _usual(peaks[-RECENT_MEMORY_S:]))
        faint = _ranked(np.where(peaks <= FAINT_STIRS * least, peaks, 0), MIN_FAINT_S)
        faint_tolerance = np.minimum(FAINT_HEADROOM * faint, FAINT_STIRS * least)
        tolerance = np.clip(np.maximum(HEADROOM * usual + least / 2, faint_tolerance), least, 255)
        self.tolerance = cv2.resize(
            tolerance.astype(np.uint8), self.size, interpolation=cv2.INTER_NEAREST
        )


def _usual(peaks: Grey) -> Grey:
    return _ranked(peaks, max(round(USUAL_SHARE * len(peaks)), MIN_USUAL_S))


def _ranked(peaks: Grey, rank: int) -> Grey:
    """For each block, the change that so many seconds reached."""
    if len(peaks) < rank:
        return np.zeros((1, 1), np.uint8)
    return np.asarray(np.sort(peaks, axis=0, kind="stable")[-rank])


class StirDetector:
    """Give it a look every fifth of a second or so."""

    def __init__(self, watched: WatchedArea) -> None:
        self.size, self._watched = watched.size, watched
        self.restless: Rect | None = None  # around the parts in which it could miss someone
        self._fine = _Layer(watched, MOTION_CELLS)
        self._coarse: list[_Layer] = []  # Y, Cr and Cb, from the first time that it is restless
        self._second, self._had_face = -math.inf, False
        self._lenient_looks = 0

    def expect_key_frame(self) -> None:
        self._lenient_looks = KEY_FRAME_LOOKS

    def look(self, frames: Sequence[Frame], face_in_view: bool) -> bool:
        """Whether something stirs, given the latest three frames."""
        time, greys = frames[-1].time, self._greys(frames)
        floor = KEY_FRAME_LEVELS if self._lenient_looks else 0
        self._lenient_looks = max(self._lenient_looks - 1, 0)
        stirs = self._fine.stirs(greys, floor)
        if self._coarse:
            image = frames[-1].picture.cut((0, 0, *self.size), self._fine.size)
            planes = cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2YCrCb))
            for layer, plane in zip(self._coarse, planes, strict=True):
                stirs |= layer.stirs([shrink(np.asarray(plane), layer.size)], floor)
        self._had_face |= face_in_view
        if time - self._second >= 1:
            self._second = time
            self._end_second(brightness=cv2.mean(greys[0])[0])
        return stirs

    def _greys(self, frames: Sequence[Frame]) -> list[Grey]:
        """The newest first."""
        greys: list[Grey] = []
        for frame in reversed(frames):
            is_near = frames[-1].time - frame.time <= PAIR_S * len(greys)
            if not is_near or (len(greys) == 2 and not _flickers(*greys)):
                break
            greys.append(shrink(frame.picture.grey(), self._fine.size))
        return greys

    def _end_second(self, brightness: float) -> None:
        for layer in self._fine, *self._coarse:
            layer.end_second(round(min(STIR_LEVELS, 3 + brightness / 10)), not self._had_face)
        self._had_face, self.restless = False, None
        restless = (self._fine.tolerance > RESTLESS_LEVELS).view(np.uint8)
        if restless.mean() > RESTLESS_SHARE:
            cell = self.size[0] / self._fine.size[0]
            self.restless = Rect(*(side * cell for side in cv2.boundingRect(restless)))
            self._coarse = self._coarse or [_Layer(self._watched, n) for n in COARSE_CELLS]


def _flickers(one: Grey, other: Grey) -> bool:
    return bool(np.count_nonzero(cv2.absdiff(one, other) > RAIN_LEVELS) > RAIN_SHARE * one.size)
