"""The small upright picture of a face that `classic` works on, and the pose that its edges show."""

import cmath
from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from streamrec.stages.geometry import Rect
from streamrec.stages.recogniser import Picture

Grey = NDArray[np.uint8]

PATCH_PX = 96  # across a patch
WINDOW_PX = 56  # across the cascade's window on it
MIDDLE = (PATCH_PX - 1) / 2 * (1 + 1j)

EDGE_MAP_PX = 40  # across the edge map, which spans one window
ROWS = slice(8, 36)  # from the brows to the mouth
MIRROR_MARGIN_PX = 12  # left off each side of the mirror image: they hold hair and background
ROLLS_RAD = np.radians(np.arange(-18, 19, 6))
# A mirror image moves twice as far as the mirror.
SHIFTS = np.arange(-MIRROR_MARGIN_PX, MIRROR_MARGIN_PX + 1) / 2 / EDGE_MAP_PX
PENALTY = ROLLS_RAD[:, None] ** 2 + 8 * SHIFTS**2  # for moving from where the cascade saw the face
BALANCE_NOISE = 0.15  # light and hair tip the balance of edges this far with the head straight


class Place(NamedTuple):
    """The cascade's square window round a face. Points are complex numbers, x + iy."""

    centre: complex
    across: complex  # from its left edge to its right, and so both its size and its roll

    def at(self, point: complex) -> complex:
        """Where a point lies that is given from the window's centre, in window widths."""
        return self.centre + self.across * point

    def rolled(self, radians: float) -> "Place":
        return Place(self.centre, self.across * cmath.exp(1j * radians))


@dataclass(frozen=True, slots=True)
class Patch:
    place: Place
    pixels: Grey

    @classmethod
    def cut(cls, picture: Picture, place: Place) -> Self:
        width = abs(place.across)
        window = Rect(place.centre.real - width / 2, place.centre.imag - width / 2, width, width)
        spare = round(1.3 * PATCH_PX)  # fills the corners of a rolled patch
        x, y, span, _ = region = window.square(spare / WINDOW_PX)
        grey = cv2.cvtColor(picture.cut(region, (spare, spare)), cv2.COLOR_BGR2GRAY)
        centre = (place.centre - complex(x, y)) * spare / span - (0.5 + 0.5j)
        step = place.across / WINDOW_PX * spare / span
        return cls(place, resample(np.asarray(grey), centre, step, PATCH_PX))

    def locate(self, pixel: complex) -> complex:
        """Where in the frame one of the patch's pixels is."""
        return self.place.at((pixel - MIDDLE) / WINDOW_PX)


def resample(image: Grey, centre: complex, step: complex, side: int) -> Grey:
    """A square about `centre`, each of whose pixels is `step` on from its left neighbour."""
    corner = centre - step * (side - 1) / 2 * (1 + 1j)
    matrix = np.array([[step.real, -step.imag, corner.real], [step.imag, step.real, corner.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(
        cv2.warpAffine(image, matrix, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    )


def midline(patch: Patch) -> Place:
    """Shift and roll the window onto the face's axis of symmetry."""
    fits = np.array([_mirror_fits(_edges(patch.pixels, roll)) for roll in ROLLS_RAD]) - PENALTY
    row, column = np.unravel_index(fits.argmax(), fits.shape)
    upright = patch.place.rolled(_peak(ROLLS_RAD, fits[:, column]))
    return Place(upright.at(_peak(SHIFTS, fits[row])), upright.across)


def turn(patch: Patch) -> float:
    """For a patch centred over the nose: from −1 if the head faces left, to 1 if it faces right.

    A turned head keeps its eyes, mouth and ear behind the nose, and has little in front of it.
    """
    columns = np.linalg.norm(_edges(patch.pixels, 0), axis=2).sum(axis=0)
    left, right = columns.reshape(2, -1).sum(axis=1).tolist()
    balance: float = (left - right) / (left + right + 1e-6)
    return balance - min(max(balance, -BALANCE_NOISE), BALANCE_NOISE)


def _edges(pixels: Grey, roll: float) -> NDArray[np.float32]:
    """Gradients across and down, levelled so that one hard edge does not outvote the rest."""
    soft = np.asarray(cv2.GaussianBlur(pixels, (0, 0), 1), np.uint8)
    face = resample(soft, MIDDLE, WINDOW_PX / EDGE_MAP_PX * np.exp(1j * roll), EDGE_MAP_PX)
    across, down = cv2.Sobel(face, cv2.CV_32F, 1, 0), cv2.Sobel(face, cv2.CV_32F, 0, 1)
    strength = cv2.magnitude(across, down)
    return np.asarray(np.dstack([across, down]) / (strength + strength.mean() + 1)[..., None])


def _mirror_fits(edges: NDArray[np.float32]) -> NDArray[np.float32]:
    # Only the level edges: the upright ones are mostly shadows, which fall to one side.
    level = edges[ROWS, :, 1]
    mirrored = level[:, ::-1][:, MIRROR_MARGIN_PX:-MIRROR_MARGIN_PX]
    return np.asarray(cv2.matchTemplate(level, mirrored, cv2.TM_CCORR_NORMED)[0])


def _peak(steps: NDArray[np.float64], values: NDArray[np.float64]) -> float:
    """Where the values are highest, between the steps, by a parabola through the nearest three."""
    best = int(values.argmax())
    if best in (0, len(values) - 1):
        return float(steps[best])
    before, top, after = values[best - 1 : best + 2]
    return float(
        steps[best] + (steps[1] - steps[0]) * (after - before) / (2 * top - before - after) / 2
    )
