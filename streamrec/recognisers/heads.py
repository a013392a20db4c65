"""The classic finder: a Haar cascade finds faces, and KLT follows their noses.

Both work on a `Patch`, a small upright picture of the face. The symmetry and the balance of its
edges give the head's pose, and the pose places the box and the landmarks.
"""

import cmath
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import cv2
import cv2.data
import numpy as np
from numpy.typing import NDArray

from streamrec.protocol.events import Box
from streamrec.stages.geometry import TEMPLATE, Rect
from streamrec.stages.recogniser import Detection, Picture, strongest

# In windows of the cascade: the medians of where YuNet puts the same faces.
WIDTH, HEIGHT = 0.81, 1.04  # of the box
NOSE = 0.085j
FEATURES = (TEMPLATE - TEMPLATE[2]) @ [1, 1j] / 104  # from the nose
SWING = 0.4  # how far the nose moves sideways for each unit of `turn`

TILTS_RAD = (0, -0.35, 0.35)  # the cascade alone misses a head that leans by more than 0.25
FEW_VOTES, MANY_VOTES = 6, 30
FEW_VOTES_SCORE, MANY_VOTES_SCORE = 0.7, 0.92
SCORE_DECAY = 0.06  # for each step of KLT that the cascade does not confirm
MIN_SCORE = 0.6

CASCADE_FILE = "haarcascade_frontalface_alt2.xml"
CASCADE_WINDOW_PX = 20  # across the window that it was trained on
MIN_WINDOW_PX = 34  # in the frame; a smaller face has too few pixels to tell people apart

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


KLT_POINTS = 0.1 * WINDOW_PX * np.array([x + 1j * y for x in (-1, 0, 1) for y in (-1, 0, 1)])
MAX_ROUND_TRIP_PX = 1.5  # by which a point, followed there and back, may miss its start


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


@dataclass(frozen=True, slots=True)
class Head(Detection):
    """A detection that carries what KLT needs next time, so that the finder remembers nothing."""

    nose: complex
    patch: Patch


class HeadFinder:
    def __init__(self) -> None:
        self._cascade = Cascade()

    def scan(self, picture: Picture, region: Box, smallest: float) -> list[Detection]:
        places = self._cascade.search(picture, region, smallest / WIDTH)
        return strongest([head for place in places if (head := self._confirm(picture, place))])

    def follow(self, picture: Picture, last: Detection | None, at: Rect) -> list[Detection]:
        place = Place(at.centre, at.side / HEIGHT)
        if isinstance(last, Head):
            head = self._follow_nose(picture, last, at)
        else:
            tries = (self._confirm(picture, place.rolled(tilt)) for tilt in TILTS_RAD)
            head = next(filter(None, tries), None)
            # The cascade places a face best when it is looked at upright and centred.
            head = head and (self._confirm(picture, head.patch.place) or head)
        return [head] if head else []

    def _follow_nose(self, picture: Picture, last: Head, at: Rect) -> Head | None:
        centre, across = last.patch.place
        ahead = Place(centre + at.centre - last.box.centre, across)
        nose = track_nose(last.patch, last.nose, Patch.cut(picture, ahead))
        if nose is None:
            return self._confirm(picture, ahead)
        seen = self._confirm(picture, Place(nose - across * NOSE, across))
        if seen or last.score - SCORE_DECAY < MIN_SCORE:
            return seen
        return _head(picture, nose, across, last.score - SCORE_DECAY)

    def _confirm(self, picture: Picture, near: Place) -> Head | None:
        votes, place = self._cascade.vote(Patch.cut(picture, near))
        if votes < FEW_VOTES:
            return None
        place = midline(Patch.cut(picture, place))
        score = float(
            np.interp(votes, (FEW_VOTES, MANY_VOTES), (FEW_VOTES_SCORE, MANY_VOTES_SCORE))
        )
        return _head(picture, place.at(NOSE), place.across, score)


def _head(picture: Picture, nose: complex, across: complex, score: float) -> Head:
    """The face about a nose: the further the head is turned, the more of it lies to one side."""
    patch = Patch.cut(picture, Place(nose - across * NOSE, across))
    behind = across * SWING * turn(patch)
    points = nose - behind + across * FEATURES
    points[2] = nose
    centre, width, height = patch.place.centre - behind, abs(across) * WIDTH, abs(across) * HEIGHT
    box = Rect(centre.real - width / 2, centre.imag - height / 2, width, height)
    landmarks = np.column_stack([points.real, points.imag]).astype(np.float32)
    return Head(box, landmarks, score, nose, patch)


class Cascade:
    def __init__(self) -> None:
        self._classifier = cv2.CascadeClassifier(str(Path(cv2.data.haarcascades, CASCADE_FILE)))

    def search(self, picture: Picture, region: Box, smallest: float) -> list[Place]:
        """Whatever may be a face, in windows at least `smallest` pixels wide."""
        x, y, width, height = region
        step = max(smallest, MIN_WINDOW_PX) / CASCADE_WINDOW_PX
        size = max(round(width / step), 1), max(round(height / step), 1)
        grey = cv2.cvtColor(picture.cut(region, size), cv2.COLOR_BGR2GRAY)
        found = np.array(self._classifier.detectMultiScale(grey, 1.2, 1)).tolist()
        return [
            Place(complex(x, y) + step * complex(left + side / 2, top + side / 2), step * side)
            for left, top, side, _ in found
        ]

    def vote(self, patch: Patch) -> tuple[int, Place]:
        """How many windows on the patch hold a face, and their mean place, which is more exact."""
        least, most = round(0.75 * WINDOW_PX), round(1.35 * WINDOW_PX)
        found = self._classifier.detectMultiScale(
            patch.pixels, 1.1, 0, minSize=(least, least), maxSize=(most, most)
        )
        if not len(found):
            return 0, patch.place
        left, top, side, _ = np.mean(found, axis=0).tolist()
        centre = patch.locate(complex(left + (side - 1) / 2, top + (side - 1) / 2))
        return len(found), Place(centre, patch.place.across * side / WINDOW_PX)


def track_nose(before: Patch, nose: complex, after: Patch) -> complex | None:
    """Where in the frame the nose has gone, unless most of the points about it are lost."""
    pixel = MIDDLE + WINDOW_PX * (nose - before.place.centre) / before.place.across
    start = (pixel + KLT_POINTS).astype(np.complex64).view(np.float32).reshape(-1, 2)
    there, found, _ = cv2.calcOpticalFlowPyrLK(
        before.pixels, after.pixels, start, start.copy(), winSize=(15, 15), maxLevel=2
    )
    back, returned, _ = cv2.calcOpticalFlowPyrLK(
        after.pixels, before.pixels, there, there.copy(), winSize=(15, 15), maxLevel=2
    )
    kept = np.logical_and(found, returned).ravel()
    kept &= np.linalg.norm(back - start, axis=1) < MAX_ROUND_TRIP_PX
    if 2 * kept.sum() < len(start):
        return None
    return after.locate(pixel + complex(*np.median((there - start)[kept], axis=0)))
