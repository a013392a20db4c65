"""The part of a frame that is watched, and where it has changed since the last search for faces."""

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import ArrayLike, NDArray

from streamrec.config import Camera
from streamrec.config.schema import Area
from streamrec.protocol.events import Box
from streamrec.stages.geometry import Rect, shrink

GRID = 256
MIN_FACE = 14  # pixels wide; nothing smaller can be told from noise

CELLS = 160  # along the longer side; each averages many pixels, and so hides sensor noise
CONTRAST = 10  # grey levels by which a cell must change; less in a dark scene
MARGIN = 8  # cells around a change, so that a face of which only the mouth moved is whole
WIDE = 800  # pixels; in a narrower region a search finds any face that can be named
MOST_PLACES = 4  # with more, all the change counts as one


class WatchedArea:
    """A camera's zones less its masks, for frames of one size."""

    def __init__(self, camera: Camera, size: tuple[int, int]) -> None:
        self.size = size
        self.smallest = camera.min_face or MIN_FACE
        self.grid = np.full((GRID, GRID), 0 if camera.zones else 255, np.uint8)
        self._paint(camera.zones, 255)
        self._paint(camera.masks, 0)

    def holds(self, face: Rect) -> bool:
        """Whether the face is large enough, and its centre is watched."""
        column = min(max(int(face.centre.real * GRID / self.size[0]), 0), GRID - 1)
        row = min(max(int(face.centre.imag * GRID / self.size[1]), 0), GRID - 1)
        return face.width >= self.smallest and bool(self.grid[row, column])

    def _paint(self, areas: tuple[Area, ...], value: int) -> None:
        for area in areas:
            corners = np.round(np.array(area) * (GRID - 1)).astype(np.int32)
            cv2.fillPoly(self.grid, [corners], (value,))


class Motion:
    def __init__(self, watched: WatchedArea) -> None:
        self._cell = max(max(watched.size) / CELLS, 1)
        self._size = tuple(max(round(side / self._cell), 1) for side in watched.size)
        self._watched = cv2.resize(watched.grid, self._size)
        self._now: NDArray[np.uint8]
        self._before: NDArray[np.uint8] | None = None
        self._contrast = float(CONTRAST)

    def see(self, grey: NDArray[np.uint8]) -> list[Rect]:
        """Rectangles around all that has changed in the watched area."""
        self._now = shrink(grey, self._size)  # type: ignore[arg-type]
        if self._before is None:
            return self.everywhere()
        _, changed = cv2.threshold(
            cv2.absdiff(self._now, self._before), self._contrast, 255, cv2.THRESH_BINARY
        )
        return self._around(cv2.bitwise_and(changed, self._watched))

    def everywhere(self) -> list[Rect]:
        return self._around(self._watched)

    def settle(self) -> None:
        """Measure change from the frame last seen."""
        self._before = self._now
        self._contrast = min(CONTRAST, 3 + cv2.mean(self._now)[0] / 10)

    def _around(self, cells: MatLike) -> list[Rect]:
        """Changes that lie far apart stay apart, since a wide region is searched coarsely."""
        whole = cv2.boundingRect(cells)
        if not whole[2]:
            return []
        if max(whole[2:]) * self._cell > WIDE and len(places := _places(cells)) <= MOST_PLACES:
            return [self._padded(*place) for place in places]
        return [self._padded(*whole)]

    def _padded(self, x: int, y: int, width: int, height: int) -> Rect:
        padded = x - MARGIN, y - MARGIN, width + 2 * MARGIN, height + 2 * MARGIN
        return Rect(*(side * self._cell for side in padded))


def _places(cells: MatLike) -> list[Box]:
    return [
        (left, top, right - left, bottom - top)
        for left, right in _runs(cells.any(axis=0))
        for top, bottom in _runs(cells[:, left:right].any(axis=1))
    ]


def _runs(marked: ArrayLike) -> list[tuple[int, int]]:
    """The starts and ends of stretches, whose margins do not meet."""
    at = np.flatnonzero(marked)
    runs = np.split(at, np.flatnonzero(np.diff(at) > 2 * MARGIN) + 1)
    return [(int(run[0]), int(run[-1]) + 1) for run in runs]
