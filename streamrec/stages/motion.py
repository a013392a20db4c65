"""The part of a frame that is watched, and where it has changed since the last search for faces."""

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import ArrayLike, NDArray

from streamrec.config import Camera
from streamrec.config.areas import GRID_CELLS, watched_grid
from streamrec.protocol.events import Box
from streamrec.stages.geometry import Rect, shrink
from streamrec.stages.recogniser import Frame

MIN_FACE_PX = 14  # a narrower face cannot be told from noise

MOTION_CELLS = 160  # along the longer side; each averages many pixels, and so hides sensor noise
CONTRAST_LEVELS = 10  # grey levels by which a cell must change; less in a dark scene
# Leaves and reflections change a few cells a little, or one or two strongly.
# More than that is *plain* motion.
STRONG_CONTRASTS, PLAIN_STRONG_CELLS, PLAIN_SHARE = 3, 4, 0.02
# Clouds and a camera's exposure change a cell slowly, by at most so many such contrasts.
DRIFT_CONTRASTS_PER_S, MAX_DRIFT_S = 2.0, 0.4
MARGIN_CELLS = 8  # around a change, to take in the whole face when only the mouth moved
WIDE_PX = 800  # in a narrower region a search finds any face that can be named
MAX_REGIONS = 4  # with more, all the change counts as one

_SQUARE = np.ones((2, 2), np.uint8)


class WatchedArea:
    """A camera's zones less its masks, for frames of one size."""

    def __init__(self, camera: Camera, size: tuple[int, int]) -> None:
        self.size = size
        self.smallest = camera.min_face or MIN_FACE_PX
        self.grid = watched_grid(camera.zones, camera.masks)

    def holds(self, face: Rect) -> bool:
        """Whether the face is large enough, and its centre is watched."""
        column = min(max(int(face.centre.real * GRID_CELLS / self.size[0]), 0), GRID_CELLS - 1)
        row = min(max(int(face.centre.imag * GRID_CELLS / self.size[1]), 0), GRID_CELLS - 1)
        return face.width >= self.smallest and bool(self.grid[row, column])


class MotionDetector:
    def __init__(self, watched: WatchedArea) -> None:
        self.is_plain = True  # of the latest change
        self._cell, self._size = _cells(watched.size)
        self._watched = np.where(cv2.resize(watched.grid, self._size), 255, 0).astype(np.uint8)
        self._latest: NDArray[np.uint8]
        self._reference: NDArray[np.uint8] | None = None
        self._contrast = float(CONTRAST_LEVELS)

    def detect(self, grey: NDArray[np.uint8], drift_s: float = 0) -> list[Rect]:
        """Rectangles around all that has changed in the watched area.

        What the light may have done in `drift_s` seconds does not count, nor then do faint specks.
        """
        self._latest = shrink(grey, self._size)
        if self._reference is None:
            return self.everywhere()
        levels = round(self._contrast * DRIFT_CONTRASTS_PER_S * min(drift_s, MAX_DRIFT_S))
        drifted = towards(self._reference, self._latest, levels)
        change = cv2.bitwise_and(cv2.absdiff(self._latest, drifted), self._watched)
        _, changed = cv2.threshold(change, self._contrast, 255, cv2.THRESH_BINARY)
        self._reference = np.where(changed, self._reference, drifted)
        strong = np.count_nonzero(change > STRONG_CONTRASTS * self._contrast)
        is_wide = np.count_nonzero(changed) > PLAIN_SHARE * changed.size
        self.is_plain = bool(strong >= PLAIN_STRONG_CELLS or is_wide)
        is_noise = drift_s and not (strong or is_wide or cv2.erode(changed, _SQUARE).any())
        return [] if is_noise else self._around(changed)

    def everywhere(self) -> list[Rect]:
        return self._around(self._watched)

    def update_reference(self) -> None:
        """From now on, measure change against the latest frame."""
        self._reference = self._latest
        self._contrast = min(CONTRAST_LEVELS, 3 + cv2.mean(self._latest)[0] / 10)

    def _around(self, cells: MatLike) -> list[Rect]:
        """Changes that lie far apart stay apart, since a wide region is searched coarsely."""
        whole = cv2.boundingRect(cells)
        if not whole[2]:
            return []
        if max(whole[2:]) * self._cell > WIDE_PX and len(regions := _regions(cells)) <= MAX_REGIONS:
            return [self._padded(*region) for region in regions]
        return [self._padded(*whole)]

    def _padded(self, x: int, y: int, width: int, height: int) -> Rect:
        padded = (
            x - MARGIN_CELLS,
            y - MARGIN_CELLS,
            width + 2 * MARGIN_CELLS,
            height + 2 * MARGIN_CELLS,
        )
        return Rect(*(side * self._cell for side in padded))


def differ_plainly(before: Frame, after: Frame, camera: Camera) -> bool:
    motion = MotionDetector(WatchedArea(camera, after.picture.size))
    motion.detect(before.picture.grey())
    motion.update_reference()
    motion.detect(after.picture.grey(), drift_s=after.time - before.time)
    return motion.is_plain


def towards(start: NDArray[np.uint8], goal: NDArray[np.uint8], levels: int) -> NDArray[np.uint8]:
    """Each cell, moved by at most so many levels."""
    step = np.full_like(start, levels)
    return np.asarray(cv2.min(cv2.max(goal, cv2.subtract(start, step)), cv2.add(start, step)))


def _cells(size: tuple[int, int]) -> tuple[float, tuple[int, int]]:
    """The side of a cell in pixels, and the frame's size in cells."""
    cell = max(max(size) / MOTION_CELLS, 1)
    return cell, (max(round(size[0] / cell), 1), max(round(size[1] / cell), 1))


def _regions(cells: MatLike) -> list[Box]:
    return [
        (left, top, right - left, bottom - top)
        for left, right in _runs(cells.any(axis=0))
        for top, bottom in _runs(cells[:, left:right].any(axis=1))
    ]


def _runs(marked: ArrayLike) -> list[tuple[int, int]]:
    """The start and end of each run of marked cells. Runs whose margins would meet are joined."""
    at = np.flatnonzero(marked)
    runs = np.split(at, np.flatnonzero(np.diff(at) > 2 * MARGIN_CELLS) + 1)
    return [(int(run[0]), int(run[-1]) + 1) for run in runs]
