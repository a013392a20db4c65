"""Finds faces with a Haar cascade, follows their noses with KLT, and places each by its pose."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import cv2.data
import numpy as np

from streamrec.protocol.events import Box
from streamrec.recognisers.patch import MIDDLE, WINDOW_PX, Patch, Place, midline, turn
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

KLT_POINTS = 0.1 * WINDOW_PX * np.array([x + 1j * y for x in (-1, 0, 1) for y in (-1, 0, 1)])
MAX_ROUND_TRIP_PX = 1.5  # by which a point, followed there and back, may miss its start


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
