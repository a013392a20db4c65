"""Joins detections into tracklets: chains of boxes, each of which follows one face.

A tracklet predicts its next box from its velocity, and detections are assigned greedily, the best
fit first. A tracklet can pass to another person when two cross, so it counts its `breaks`: the
moments at which that may have happened. The estimator then checks who it is, and cuts the tracklet
into one track for each person.

A tracklet is *doubtful* until its detections have scored well enough to confirm it. It may be a dim
face or a mere pattern, so its views are used, but nobody is told of it unless they earn a name.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from streamrec.stages.geometry import Rect
from streamrec.stages.recogniser import Detection

MAX_FACES = 64

CONFIRM_SCORE = 0.88  # one such detection confirms a tracklet
START_SCORE = 0.55  # one such starts a doubtful tracklet
WEAK_SCORE = 0.65  # a weaker one keeps a tracklet alive, but does not help to confirm it
DOUBTFUL_STILL_S = 2.0  # a doubtful tracklet is dropped when nothing has moved near it for so long
KEEP_LOST_S = 1.5  # a lost face is expected back for this long
KEEP_GLIMPSE_S = 0.35  # and a doubtful one for as long as it was seen, but at least for this long
MAX_PREDICTION_S = 0.4  # a lost face is taken to move on for this long

# How far a face may be from where it is expected, in its own lengths.
REACH_FACES, MAX_REACH_FACES = 0.5, 1.5
REACH_FACES_PER_S = 4.0  # the reach grows while the face is unseen
MAX_LOG_GROWTH = 0.55  # the logarithm of the factor by which its size may differ

# It is a break when views that correlated this well suddenly correlate this much less.
STEADY_CORRELATION, CORRELATION_DROP = 0.7, 0.18


@dataclass(slots=True)
class Tracklet:
    id: int
    face: Detection
    started: float
    seen: float  # when `face` was detected
    moved: float  # when something last moved near it
    velocity: complex | None = None  # pixels a second
    confidence: float = 0  # confirmed from 1
    lost: bool = False
    breaks: int = 0
    thumbnail: NDArray[np.uint8] | None = None
    correlation: float = 0  # of that thumbnail with the one before
    best_quality: float = 0  # of its views
    flaw: str = ""  # of that view

    @property
    def confirmed(self) -> bool:
        return self.confidence >= 1

    @property
    def speed(self) -> float:
        """In face lengths a second."""
        return abs(self.velocity or 0) / self.face.box.side

    def expected(self, time: float) -> Rect:
        return self.face.box.moved((self.velocity or 0) * min(time - self.seen, MAX_PREDICTION_S))

    def cost(self, face: Detection, time: float) -> float:
        """How badly the face fits this tracklet's next box. Over 1, it cannot be assigned."""
        shift, growth = self._deviation(face, time)
        elapsed = time - self.seen
        reach = (
            MAX_REACH_FACES
            if self.velocity is None
            else min(REACH_FACES + REACH_FACES_PER_S * elapsed, MAX_REACH_FACES)
        )
        cost = math.hypot(shift / reach, growth / (MAX_LOG_GROWTH * (1 + elapsed / KEEP_LOST_S)))
        cost += 0.2 * self.lost
        # A half-hidden face gives a box that upsets both the size and the velocity.
        return min(cost, 0.99) if face.box.coincides(self.face.box) and growth < 1 else cost

    def _deviation(self, face: Detection, time: float) -> tuple[float, float]:
        """How far the face is from where it was expected, and how different in size."""
        expected = self.expected(time)
        shift = abs(face.box.centre - expected.centre) / max(expected.side, face.box.side)
        return shift, abs(math.log(face.box.side / expected.side))

    def extend(self, face: Detection, time: float) -> None:
        if time > self.seen:
            self.breaks += self.lost or max(self._deviation(face, time)) > 0.35
            step = (face.box.centre - self.face.box.centre) / (time - self.seen)
            self.velocity = step if self.velocity is None else (self.velocity + step) / 2
        # A sure face counts at once. Reflections and glimpses score lower, and must persist.
        self.confidence += (
            1
            if face.score >= CONFIRM_SCORE
            else 0.4 * max(face.score - WEAK_SCORE, 0) / (CONFIRM_SCORE - WEAK_SCORE)
        )
        self.face, self.seen, self.lost = face, time, False

    def check_appearance(self, thumbnail: NDArray[np.uint8]) -> None:
        """Count a break if a steady face suddenly looks different, though its box is in place."""
        if self.thumbnail is not None:
            correlation = cv2.matchTemplate(thumbnail, self.thumbnail, cv2.TM_CCOEFF_NORMED).item()
            self.breaks += self.correlation >= max(
                STEADY_CORRELATION, correlation + CORRELATION_DROP
            )
            self.correlation = correlation
        self.thumbnail = thumbnail


class Tracker:
    def __init__(self, first_id: int) -> None:
        self.tracklets: list[Tracklet] = []
        self._ids = itertools.count(first_id)

    def update(self, time: float, faces: Sequence[Detection], sought: Sequence[Tracklet]) -> None:
        """Assign a frame's faces. A tracklet that was `sought` and gets none is lost."""
        pairs = sorted(
            (cost, t, f)
            for t, tracklet in enumerate(self.tracklets)
            for f, face in enumerate(faces)
            if (cost := tracklet.cost(face, time)) <= 1
        )
        free_tracklets, free_faces = set(range(len(self.tracklets))), set(range(len(faces)))
        for _, t, f in pairs:
            if t in free_tracklets and f in free_faces:
                free_tracklets.remove(t)
                free_faces.remove(f)
                self.tracklets[t].extend(faces[f], time)
        for tracklet in sought:
            tracklet.lost = tracklet.seen < time
        self.tracklets = [tracklet for tracklet in self.tracklets if _alive(tracklet, time)]
        for face in (faces[f] for f in sorted(free_faces)):
            if face.score >= START_SCORE and len(self.tracklets) < MAX_FACES:
                self.tracklets.append(Tracklet(next(self._ids), face, time, time, time))
                self.tracklets[-1].extend(face, time)


def _alive(tracklet: Tracklet, time: float) -> bool:
    lost_s = time - tracklet.seen if tracklet.lost else 0
    if tracklet.confirmed:
        return lost_s <= KEEP_LOST_S
    keep_s = min(max(tracklet.seen - tracklet.started, KEEP_GLIMPSE_S), KEEP_LOST_S)
    return lost_s <= keep_s and time - tracklet.moved < DOUBTFUL_STILL_S
