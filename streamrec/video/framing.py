"""Finds where a sub-stream's picture shows the main stream's, and presents it as that.

A sub-stream of another shape is as a rule squeezed, but it may have black bars, or show only the
middle. And a wrong address may give another camera's picture altogether.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from streamrec.protocol.events import Box
from streamrec.protocol.messages import Image
from streamrec.stages.freezing import cells_of
from streamrec.stages.geometry import Rect
from streamrec.stages.recogniser import Picture

FLAT_LEVELS = 2.0  # fainter detail is noise, so two blank pictures are alike
MAX_DETAIL_LEVELS = 12.0  # stronger counts no more, or a caption could outweigh the scene
SAME_SCENE = 0.6  # of likeness
FRAMING_MARGIN = 0.05  # by which another framing must beat the usual one
COMPARE_S = 0.5  # between comparisons of the streams, until they agree
LASTING_DIFFERENCE_S = 10.0

WHOLE = Rect(0, 0, 1, 1)


class OtherScene(Exception):
    """The text says how the sub-stream differs."""


@dataclass(frozen=True, slots=True)
class Reframed:
    """A `part` of a picture, in shares of its sides, that poses as a picture of this size."""

    picture: Picture
    part: Rect
    size: tuple[int, int]

    def grey(self) -> NDArray[np.uint8]:
        grey = self.picture.grey()
        x, y, width, height = _pixels(self.part, grey.shape[1], grey.shape[0])
        return grey[y : y + height, x : x + width]

    def cut(self, region: Box, size: tuple[int, int]) -> Image:
        across, down = self.part.width / self.size[0], self.part.height / self.size[1]
        x, y, width, height = region
        shares = Rect(
            self.part.x + x * across, self.part.y + y * down, width * across, height * down
        )
        return self.picture.cut(_pixels(shares, *self.picture.size), size)


class StreamComparison:
    """Whether a camera's two streams showed the same when they were last compared."""

    def __init__(self) -> None:
        self.agrees = False
        self.part = WHOLE  # of the sub-stream that showed the main one when they last agreed
        self._difference = ""
        self._compared, self._different_since = -math.inf, math.inf

    @property
    def lasting_difference(self) -> str | None:
        """How the sub-stream differs, if it has done so for a while."""
        is_lasting = self._compared - self._different_since > LASTING_DIFFERENCE_S
        return self._difference if is_lasting else None

    def is_due(self, now: float) -> bool:
        return not self.agrees and now - self._compared >= COMPARE_S

    def compare(self, main: Picture, sub: Picture, now: float) -> None:
        self._compared = now
        try:
            self.part = main_part(main, sub)
        except OtherScene as error:
            self.agrees, self._difference = False, str(error)
            self._different_since = min(self._different_since, now)
        else:
            self.agrees, self._different_since = True, math.inf


def main_part(main: Picture, sub: Picture) -> Rect:
    """The part of `sub` that shows all of `main`. Raises OtherScene if none does."""
    wider = (main.size[0] / main.size[1]) / (sub.size[0] / sub.size[1])
    between_bars, middle = _centred(wider, 1), _centred(1, wider)
    whole_main, whole_sub = _sketch(main, WHOLE), _sketch(sub, WHOLE)
    squeezed = _likeness(whole_main, whole_sub)
    barred = _likeness(whole_main, _sketch(sub, between_bars)) - FRAMING_MARGIN
    cropped = _likeness(_sketch(main, middle), whole_sub) - FRAMING_MARGIN
    if max(squeezed, barred, cropped) < SAME_SCENE:
        raise OtherScene("does not show the same scene as the main stream")
    if cropped > max(squeezed, barred):
        raise OtherScene("shows only the middle of the picture. Give both streams the same shape")
    return between_bars if barred > squeezed else WHOLE


def _centred(width: float, height: float) -> Rect:
    """The largest part with these proportions."""
    width, height = width / max(width, height), height / max(width, height)
    return Rect((1 - width) / 2, (1 - height) / 2, width, height)


def _pixels(part: Rect, across: int, down: int) -> Box:
    x, y, width, height = part
    return round(x * across), round(y * down), round(width * across), round(height * down)


def _sketch(picture: Picture, part: Rect) -> NDArray[np.float32]:
    """Its middling detail, which depends on neither exposure nor resolution."""
    small = cells_of(Reframed(picture, part, picture.size)).astype(np.float32)
    detail = cv2.GaussianBlur(small, (0, 0), 0.8) - cv2.GaussianBlur(small, (0, 0), 3)
    return np.asarray(np.clip(detail, -MAX_DETAIL_LEVELS, MAX_DETAIL_LEVELS), np.float32)


def _likeness(one: NDArray[np.float32], other: NDArray[np.float32]) -> float:
    """1 for equal sketches, and about 0 for unrelated ones."""
    flat = FLAT_LEVELS**2
    return float((2 * np.mean(one * other) + flat) / (np.mean(one**2) + np.mean(other**2) + flat))
