"""Rectangles in a frame, and scaling and aligning the face in one."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from streamrec.protocol.events import Box
from streamrec.protocol.messages import Image, Points

# Where ArcFace-style networks expect the five landmarks, in a crop of 112 by 112.
TEMPLATE_PX = 112
TEMPLATE = np.column_stack(
    [[38.2946, 73.5318, 56.0252, 41.5493, 70.7299], [51.6963, 51.5014, 71.7366, 92.3655, 92.2041]]
)
_TARGET = TEMPLATE @ [1, 1j]


class Rect(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    @property
    def centre(self) -> complex:
        return complex(self.x + self.width / 2, self.y + self.height / 2)

    @property
    def side(self) -> float:
        return max(self.width, self.height)

    @property
    def area(self) -> float:
        return self.width * self.height

    def moved(self, by: complex) -> "Rect":
        return Rect(self.x + by.real, self.y + by.imag, self.width, self.height)

    def square(self, factor: float) -> Box:
        """A square of whole pixels about the centre, `factor` times the longer side."""
        half, centre = max(round(self.side * factor / 2), 1), self.centre
        return round(centre.real) - half, round(centre.imag) - half, 2 * half, 2 * half

    def intersection(self, other: "Rect") -> "Rect":
        """The part that both cover, which may be empty."""
        x, y = max(self.x, other.x), max(self.y, other.y)
        right = min(self.x + self.width, other.x + other.width)
        bottom = min(self.y + self.height, other.y + other.height)
        return Rect(x, y, max(right - x, 0), max(bottom - y, 0))

    def union(self, other: "Rect") -> "Rect":
        """The smallest that covers both."""
        x, y = min(self.x, other.x), min(self.y, other.y)
        right = max(self.x + self.width, other.x + other.width)
        bottom = max(self.y + self.height, other.y + other.height)
        return Rect(x, y, right - x, bottom - y)

    def grown(self, across: float, down: float) -> "Rect":
        """By so many pixels on each side."""
        return Rect(self.x - across, self.y - down, self.width + 2 * across, self.height + 2 * down)

    def overlap(self, other: "Rect") -> float:
        """Intersection over union."""
        shared = self.intersection(other).area
        return shared / (self.area + other.area - shared) if shared else 0.0

    def within(self, size: tuple[int, int]) -> Box:
        """Whole pixels, cut to a frame of this size."""
        x, y, width, height = self.intersection(Rect(0, 0, *size))
        return int(x), int(y), max(int(width), 1), max(int(height), 1)

    def coincides(self, other: "Rect") -> bool:
        """Whether the two overlap so much that they must show the same face."""
        return self.intersection(other).area > 0.55 * min(self.area, other.area)


def shrink(image: NDArray[np.uint8], size: tuple[int, int]) -> NDArray[np.uint8]:
    """Resize, averaging up to 16 pixels into one: OpenCV's exact averaging is five times slower."""
    if image.shape[0] > 2 * size[1]:
        image = np.asarray(cv2.resize(image, (2 * size[0], 2 * size[1])))
    return np.asarray(cv2.resize(image, size))


def similarity(landmarks: Points) -> tuple[complex, complex]:
    """The a and b for which a·z + b best takes the landmarks, as complex z, to the template."""
    points = landmarks @ np.array([1, 1j])
    centre = points.sum() / 5
    spread = points - centre
    turn = complex(np.vdot(spread, _TARGET) / (np.vdot(spread, spread).real + 1e-9))
    return turn, complex(_TARGET.sum() / 5 - turn * centre)


def align(crop: Image, landmarks: Points, side: int = TEMPLATE_PX) -> Image:
    """The face turned and scaled onto the template."""
    turn, shift = (value * side / TEMPLATE_PX for value in similarity(landmarks))
    matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
    return np.asarray(cv2.warpAffine(crop, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE))
