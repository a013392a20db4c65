"""Says whether a face or a body has moved by itself, and not merely with its surroundings.

A picture on a wall changes by the sensor's noise and by the light, and neither looks like a shift.
So the same region of the frame is compared over time, in nine cells, and each cell's change is
explained as far as it can be by a small shift. This needs no colour and no network.

A camera that shakes or refocuses does shift those cells, and so does a cobweb. But each of these
disturbs the cells around the subject too. Then only a coarser test counts: the subject must have
gone another way than its surroundings, or have turned while they are as they were.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from streamrec.protocol.events import Box
from streamrec.stages.geometry import Rect
from streamrec.stages.recogniser import Picture

Texture = NDArray[np.float32]
Cells = NDArray[np.bool_]

CELLS, CELL_PX = 3, 12  # along each side of the subject
SIDE_PX = CELLS * CELL_PX
SHIFTED_SHARE = 0.2  # of a cell's change that a shift must explain; of noise it explains a tenth
SHIFTED_PX = 0.06  # and the least such shift, which is 1/600 of the subject
SHIFTED_CELLS = 5
IN_PLACE_CORRELATION = 0.6  # a cell that has not shifted and correlates this well is in place
# A head that turns moves its box, and its median cell correlates badly. So does a picture that is
# being covered, but that leaves some cell exactly as it was.
TURNED_CORRELATION, EXACT_CORRELATION = 0.5, 0.85

AROUND_CELLS = 6  # the surroundings reach so far above and beside it; below a face is its own body
OWN_CELLS = 2  # the nearest of those hold its hair or its arms
MIN_CONTRAST = 0.012  # of a cell that shows more than noise, in log brightness
DISTURBED_SHARE, DISTURBED_CELLS = 0.4, 8  # of such cells, if the surroundings are unsteady
REACH_PX = 12  # how far a shaken picture is sought
APART_PX = 0.7  # between the subject's shift and that of unsteady surroundings, if it is its own
CHANGED_RATIO = 0.7  # or so much of their correlation is left to it, at most


class Reference:
    """What a region of the frame and its surroundings looked like."""

    def __init__(self, picture: Picture, region: Box) -> None:
        self.region = region
        self._subject, self._scene = _subject(picture, region), _scene(picture, region)

    def correlation(self, picture: Picture) -> float:
        """Of the region's detail, then and now."""
        return self.correlations(picture)[0]

    def correlations(self, picture: Picture) -> tuple[float, float]:
        """That, and what it would be if all had changed as much as its worst third has."""
        both = self._subject, _subject(picture, self.region)
        then, now = (each / (np.linalg.norm(each) + np.float32(1e-3)) for each in both)
        changes = ((then - now) ** 2).reshape(CELLS, -1).sum(axis=1)  # top, middle and bottom
        return float(np.vdot(then, now)), float(1 - changes.max() * CELLS / 2)

    def is_amid_calm(self, picture: Picture) -> bool:
        """Whether its surroundings are as they were."""
        around = _surroundings(self.region, picture.size)
        return _is_steady(self._scene, _scene(picture, self.region), around)

    def has_moved(self, picture: Picture, box_moved: bool = False) -> bool:
        """`box_moved` says that a detector now finds the subject a little way off."""
        if not _has_changed(self._subject, _subject(picture, self.region), box_moved):
            return False
        before, after = self._scene, _scene(picture, self.region)
        around = _surroundings(self.region, picture.size)
        if _is_steady(before, after, around):
            return True
        own, theirs = _find(before, after, _SUBJECT), _find(before, after, around)
        if own.correlation < CHANGED_RATIO * theirs.correlation:
            return box_moved and theirs.correlation > IN_PLACE_CORRELATION
        return own.correlation > IN_PLACE_CORRELATION and abs(own.shift - theirs.shift) > APART_PX


def _has_changed(before: Texture, after: Texture, box_moved: bool) -> bool:
    """Whether most cells have shifted a little, or so far that none is left in place.

    Whatever passes in front of a picture shifts no cell, and leaves some as they were.
    """
    shifted, correlations = _compare(_cells(before), _cells(after))
    turned = box_moved and np.median(correlations) < TURNED_CORRELATION
    in_place = ~shifted & (correlations > (EXACT_CORRELATION if turned else IN_PLACE_CORRELATION))
    return bool(shifted.sum() >= SHIFTED_CELLS or not in_place.any())


def _is_steady(before: Texture, after: Texture, around: Cells) -> bool:
    first, second = _cells(before), _cells(after)
    contrast = np.maximum(first.std(axis=(1, 2)), second.std(axis=(1, 2)))
    telling = around.ravel() & (contrast > MIN_CONTRAST)
    if telling.sum() < DISTURBED_CELLS:
        return True
    shifted, correlations = _compare(first[telling], second[telling])
    disturbed = shifted | (correlations < EXACT_CORRELATION)
    return bool(disturbed.sum() < DISTURBED_CELLS or disturbed.mean() < DISTURBED_SHARE)


class _Match(NamedTuple):
    shift: complex
    correlation: float


def _find(before: Texture, after: Texture, cells: Cells) -> _Match:
    """Where these cells have gone, if they went together."""
    mask = cells.repeat(CELL_PX, 0).repeat(CELL_PX, 1).astype(np.float32)
    sought, padded = before * mask, np.pad(after, REACH_PX)
    energy = cv2.matchTemplate(padded**2, mask, cv2.TM_CCORR).clip(0) * (sought**2).sum()
    fits = cv2.matchTemplate(padded, sought, cv2.TM_CCORR) / np.sqrt(energy + 1e-6)
    _, best, _, (x, y) = cv2.minMaxLoc(fits[1:-1, 1:-1])
    across, down = _vertex(*fits[y + 1, x : x + 3]), _vertex(*fits[y : y + 3, x + 1])
    return _Match(complex(x + 1 + across - REACH_PX, y + 1 + down - REACH_PX), best)


def _vertex(left: float, middle: float, right: float) -> float:
    """Of the parabola through three values, from the middle one."""
    return float(np.clip((right - left) / (2 * abs(2 * middle - left - right) + 1e-9), -1, 1))


def _compare(first: Texture, second: Texture) -> tuple[Cells, Texture]:
    """For each pair of cells, whether it has shifted, and its correlation."""
    first, second = (
        cells / (np.linalg.norm(cells, axis=(1, 2), keepdims=True) + 1e-6)
        for cells in (first, second)
    )
    down, across = np.gradient((first + second) / 2, axis=(1, 2))
    # One step of Lucas and Kanade's method: the shift for which slopes · shift best fits change.
    slopes = np.stack([down, across], axis=-1).reshape(len(first), -1, 2)
    change = (second - first).reshape(len(first), -1, 1)
    pull = slopes.mT @ change
    shift = np.linalg.solve(slopes.mT @ slopes + 1e-6 * np.eye(2), pull)
    explained, total, length = (
        product.sum(axis=(1, 2)) for product in (shift * pull, change**2, shift**2)
    )
    shifted = (explained > SHIFTED_SHARE * total) & (length > SHIFTED_PX**2)
    return shifted, (first * second).sum(axis=(1, 2))


def _cells(texture: Texture) -> Texture:
    grid = texture.reshape(-1, CELL_PX, texture.shape[1] // CELL_PX, CELL_PX).swapaxes(1, 2)
    return grid.reshape(-1, CELL_PX, CELL_PX)


# A scene's columns and rows of cells, counted from the subject's corner.
_COLUMNS = np.arange(-AROUND_CELLS, CELLS + AROUND_CELLS)
_ROWS = np.arange(-AROUND_CELLS, CELLS + 1)
_SUBJECT = np.outer((_ROWS >= 0) & (_ROWS < CELLS), (_COLUMNS >= 0) & (_COLUMNS < CELLS))


def _surroundings(region: Box, size: tuple[int, int]) -> Cells:
    """Those of a scene's cells that are clear of the subject, and of the frame's edge."""
    x, y, width, height = region
    lefts, tops = x + _COLUMNS * width / CELLS, y + _ROWS * height / CELLS
    across = (lefts > width / CELLS / 2) & (lefts < size[0] - 1.5 * width / CELLS)
    down = (tops > height / CELLS / 2) & (tops < size[1] - 1.5 * height / CELLS) & (_ROWS < CELLS)
    own = np.outer(_ROWS >= -OWN_CELLS, (_COLUMNS >= -OWN_CELLS) & (_COLUMNS < CELLS + OWN_CELLS))
    return np.asarray(np.outer(down, across) & ~own)


def _subject(picture: Picture, region: Box) -> Texture:
    grey = cv2.cvtColor(picture.cut(region, (2 * SIDE_PX, 2 * SIDE_PX)), cv2.COLOR_BGR2GRAY)
    return _detail(cv2.resize(grey, (SIDE_PX, SIDE_PX)))


def _scene(picture: Picture, region: Box) -> Texture:
    """The subject amid its surroundings, at the same scale."""
    subject = Rect(*region)
    width, height = subject.width / CELLS, subject.height / CELLS
    x, y = subject.x - AROUND_CELLS * width, subject.y - AROUND_CELLS * height
    scene = round(x), round(y), round(len(_COLUMNS) * width), round(len(_ROWS) * height)
    image = picture.cut(scene, (len(_COLUMNS) * CELL_PX, len(_ROWS) * CELL_PX))
    return _detail(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))


def _detail(grey: cv2.typing.MatLike) -> Texture:
    """Without the light that falls on it, or the finest noise."""
    light = np.log(grey + np.float32(16))
    return np.asarray(cv2.GaussianBlur(light, (5, 5), 0.8) - cv2.GaussianBlur(light, (13, 13), 2.5))
