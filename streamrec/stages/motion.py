"""The part of a frame that is watched, and what moves in it.

A frame is shrunk to cells, each of which averages many pixels and so hides sensor noise. A cell has
moved if it differs by more than the *contrast* from its *reference*, which is how it looked
before. The reference drifts a little towards each new frame, so that slow changes of light do not
add up. Capture reads the changes as regions to scan, and `background.py` learns which are usual.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import ArrayLike, NDArray

from streamrec.config import Camera
from streamrec.config.areas import GRID_CELLS, watched_grid
from streamrec.protocol.events import Box
from streamrec.stages.geometry import Rect, shrink
from streamrec.stages.recogniser import Frame

Grey = NDArray[np.uint8]


@dataclass(frozen=True, slots=True)
class MotionLimits:
    cells: int = 160  # along the longer side
    contrast_levels: int = 10  # less in a dark scene
    # Leaves and reflections change a few cells a little, or one or two strongly.
    # More than that is *plain* motion.
    strong_contrasts: int = 3
    plain_strong_cells: int = 4
    plain_share: float = 0.02
    drift_contrasts_per_s: float = 2.0  # as clouds and a camera's exposure may cause
    max_drift_s: float = 0.4
    margin_cells: int = 8  # around a change, to take in the whole face when only the mouth moved
    wide_px: int = 800  # in a narrower region a scan finds any face that can be named
    max_regions: int = 4  # with more, all the change counts as one


MOTION = MotionLimits()
MIN_FACE_PX = 14  # a narrower face cannot be told from noise

_SQUARE = np.ones((2, 2), np.uint8)


class WatchedArea:
    """A camera's zones less its masks, for frames of one size."""

    def __init__(self, camera: Camera, size: tuple[int, int]) -> None:
        self.size = size
        self.min_face = camera.min_face or 0
        self.smallest = camera.min_face or MIN_FACE_PX
        self.grid = watched_grid(camera.zones, camera.masks)

    def holds(self, face: Rect) -> bool:
        """Whether the face is large enough, and its centre is watched."""
        return face.width >= self.smallest and self.covers(face.centre)

    def covers(self, point: complex) -> bool:
        column = min(max(int(point.real * GRID_CELLS / self.size[0]), 0), GRID_CELLS - 1)
        row = min(max(int(point.imag * GRID_CELLS / self.size[1]), 0), GRID_CELLS - 1)
        return bool(self.grid[row, column])


class MotionDetector:
    def __init__(self, watched: WatchedArea, cells: int = MOTION.cells, multiple: int = 1) -> None:
        """It has so many `cells` along the longer side, and a `multiple` along each."""
        self.is_plain = True  # of the latest change
        self._cell_px = max(max(watched.size) / cells, 1)
        across, down = (max(round(side / self._cell_px / multiple), 1) for side in watched.size)
        self.size = across * multiple, down * multiple
        self._watched = np.where(cv2.resize(watched.grid, self.size), 255, 0).astype(np.uint8)
        # Each is a pair: the least and the greatest level of each cell, in a few frames in a row.
        self._latest: Sequence[MatLike] = ()
        self._reference: Sequence[MatLike] = ()
        self._contrast = float(MOTION.contrast_levels)

    def measure(self, frames: Sequence[Grey], drift_levels: int) -> MatLike:
        """By how much each watched cell differs from its reference in all of these frames."""
        low, high = self._latest = reduce(np.minimum, frames), reduce(np.maximum, frames)
        was_low, was_high = self._reference = [
            _towards(before, now, drift_levels)
            for before, now in zip(self._reference or self._latest, self._latest, strict=True)
        ]
        change = cv2.max(cv2.subtract(low, was_high), cv2.subtract(was_low, high))
        return cv2.bitwise_and(change, self._watched)

    def accept(self, cells: MatLike) -> None:
        """From now on, measure the change of these cells against the latest frames."""
        _copy(self._latest, self._reference, cells)

    def update_reference(self) -> None:
        """The same for all cells."""
        self._reference = self._latest
        self._contrast = contrast_in(self._latest[0], MOTION.contrast_levels)

    def cells_in(self, areas: Sequence[Rect]) -> NDArray[np.bool_]:
        """Those that these parts of the frame touch."""
        cells = np.zeros(self.size[::-1], bool)
        for area in areas:
            x, y, width, height = (side / self._cell_px for side in area)
            cells[_span(y, height), _span(x, width)] = True
        return cells

    def detect(self, grey: Grey, drift_s: float = 0) -> list[Rect]:
        """Rectangles around all that has changed in the watched area.

        What the light may have done in `drift_s` seconds does not count, nor then do faint specks.
        """
        before = self._reference
        drift = self._contrast * MOTION.drift_contrasts_per_s * min(drift_s, MOTION.max_drift_s)
        change = self.measure([shrink(grey, self.size)], round(drift))
        if not before:
            return self.everywhere()
        _, changed = cv2.threshold(change, self._contrast, 255, cv2.THRESH_BINARY)
        _copy(before, self._reference, changed)  # or a faint change would fade before its scan
        strong = np.count_nonzero(change > MOTION.strong_contrasts * self._contrast)
        is_wide = np.count_nonzero(changed) > MOTION.plain_share * changed.size
        self.is_plain = bool(strong >= MOTION.plain_strong_cells or is_wide)
        is_noise = drift_s and not (strong or is_wide or cv2.erode(changed, _SQUARE).any())
        return [] if is_noise else self._around(changed)

    def everywhere(self) -> list[Rect]:
        return self._around(self._watched)

    def _around(self, cells: MatLike) -> list[Rect]:
        """Changes that lie far apart stay apart, since a wide region is searched coarsely."""
        whole = cv2.boundingRect(cells)
        if not whole[2]:
            return []
        is_wide = max(whole[2:]) * self._cell_px > MOTION.wide_px
        if is_wide and len(regions := _regions(cells)) <= MOTION.max_regions:
            return [self._padded(*region) for region in regions]
        return [self._padded(*whole)]

    def _padded(self, x: int, y: int, width: int, height: int) -> Rect:
        margin = MOTION.margin_cells
        padded = x - margin, y - margin, width + 2 * margin, height + 2 * margin
        return Rect(*(side * self._cell_px for side in padded))


def differ_plainly(before: Frame, after: Frame, camera: Camera) -> bool:
    motion = MotionDetector(WatchedArea(camera, after.picture.size))
    motion.detect(before.picture.grey())
    motion.update_reference()
    motion.detect(after.picture.grey(), drift_s=after.time - before.time)
    return motion.is_plain


def contrast_in(grey: MatLike, most_levels: int) -> float:
    """The change that counts as motion, which is less in a dark scene."""
    return min(most_levels, 3 + cv2.mean(grey)[0] / 10)


def _span(start: float, length: float) -> slice:
    return slice(max(math.floor(start), 0), max(math.ceil(start + length), 0))


def _towards(start: MatLike, goal: MatLike, levels: int) -> MatLike:
    """Each cell, moved by at most so many levels."""
    step = np.full_like(start, levels)
    return cv2.min(cv2.max(goal, cv2.subtract(start, step)), cv2.add(start, step))


def _copy(sources: Sequence[MatLike], targets: Sequence[MatLike], cells: MatLike) -> None:
    for source, target in zip(sources, targets, strict=True):
        cv2.copyTo(source, cells, target)


def _regions(cells: MatLike) -> list[Box]:
    return [
        (left, top, right - left, bottom - top)
        for left, right in _runs(cells.any(axis=0))
        for top, bottom in _runs(cells[:, left:right].any(axis=1))
    ]


def _runs(marked: ArrayLike) -> list[tuple[int, int]]:
    """The start and end of each run of marked cells. Runs whose margins would meet are joined."""
    at = np.flatnonzero(marked)
    runs = np.split(at, np.flatnonzero(np.diff(at) > 2 * MOTION.margin_cells) + 1)
    return [(int(run[0]), int(run[-1]) + 1) for run in runs]
