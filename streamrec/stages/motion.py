"""The part of a frame that is watched, and where it has changed since the last search for faces."""

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import ArrayLike, NDArray

from streamrec.config import Camera
from streamrec.config.schema import Area
from streamrec.protocol.events import Box
from streamrec.stages.geometry import Rect, shrink

GRID_CELLS = 256  # along each side of the map of zones and masks
MIN_FACE = 14  # a narrower face cannot be told from noise

MOTION_CELLS = 160  # along the longer side; each averages many pixels, and so hides sensor noise
CONTRAST_LEVELS = 10  # grey levels by which a cell must change; less in a dark scene
MARGIN_CELLS = 8  # around a change, to take in the whole face when only the mouth moved
WIDE_PX = 800  # in a narrower region a search finds any face that can be named
MAX_REGIONS = 4  # with more, all the change counts as one


class WatchedArea:
    """A camera's zones less its masks, for frames of one size."""

    def __init__(self, camera: Camera, size: tuple[int, int]) -> None:
        self.size = size
        self.smallest = camera.min_face or MIN_FACE
        self.grid = np.full((GRID_CELLS, GRID_CELLS), 0 if camera.zones else 255, np.uint8)
        self._paint(camera.zones, 255)
        self._paint(camera.masks, 0)

    def holds(self, face: Rect) -> bool:
        """Whether the face is large enough, and its centre is watched."""
        column = min(max(int(face.centre.real * GRID_CELLS / self.size[0]), 0), GRID_CELLS - 1)
        row = min(max(int(face.centre.imag * GRID_CELLS / self.size[1]), 0), GRID_CELLS - 1)
        return face.width >= self.smallest and bool(self.grid[row, column])

    def _paint(self, areas: tuple[Area, ...], value: int) -> None:
        for area in areas:
            corners = np.round(np.array(area) * (GRID_CELLS - 1)).astype(np.int32)
            cv2.fillPoly(self.grid, [corners], (value,))


class MotionDetector:
    def __init__(self, watched: WatchedArea) -> None:
        self._cell = max(max(watched.size) / MOTION_CELLS, 1)
        self._size = tuple(max(round(side / self._cell), 1) for side in watched.size)
        self._watched = cv2.resize(watched.grid, self._size)
        self._latest: NDArray[np.uint8]
        self._reference: NDArray[np.uint8] | None = None
        self._contrast = float(CONTRAST_LEVELS)

    def detect(self, grey: NDArray[np.uint8]) -> list[Rect]:
        """Rectangles around all that has changed in the watched area."""
        self._latest = shrink(grey, self._size)  # type: ignore[arg-type]
        if self._reference is None:
            return self.everywhere()
        _, changed = cv2.threshold(
            cv2.absdiff(self._latest, self._reference), self._contrast, 255, cv2.THRESH_BINARY
        )
        return self._around(cv2.bitwise_and(changed, self._watched))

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
