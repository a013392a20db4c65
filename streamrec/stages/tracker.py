"""Joins detections into tracks."""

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
SURE = 0.88  # a detection that is a face beyond doubt
LIKELY = 0.72  # one that starts a track, to be confirmed by the next ones
DOUBT = 0.65  # one that keeps a track alive, and no more
MEMORY = 1.5  # seconds for which a lost face is expected back
REACH, MAX_REACH = 0.5, 1.5  # how far from where it is expected a face may be, in its lengths
SWERVE = 4.0  # and how much further for each second unseen
GROWTH = 0.55  # and by how much its size may differ, as a logarithm
STEADY, CHANGE = 0.7, 0.18  # the correlation between one view and the next, and a fall in it


@dataclass(slots=True)
class Tracklet:
    """One face's way through the frames."""

    id: int
    face: Detection
    started: float
    seen: float  # when `face` was
    velocity: complex | None = None  # pixels a second
    belief: float = 0  # confirmed from 1
    lost: bool = False
    breaks: int = 0
    thumbnail: NDArray[np.uint8] | None = None
    steadiness: float = 0  # how well that one correlated with the one before

    @property
    def confirmed(self) -> bool:
        return self.belief >= 1

    @property
    def speed(self) -> float:
        """In face lengths a second."""
        return abs(self.velocity or 0) / self.face.box.side

    def expected(self, time: float) -> Rect:
        return self.face.box.moved((self.velocity or 0) * min(time - self.seen, 0.4))

    def cost(self, face: Detection, time: float) -> float:
        """How unlike this track's next position the face is. Over 1 is out of the question."""
        shift, growth = self._surprise(face, time)
        elapsed = time - self.seen
        reach = MAX_REACH if self.velocity is None else min(REACH + SWERVE * elapsed, MAX_REACH)
        cost = math.hypot(shift / reach, growth / (GROWTH * (1 + elapsed / MEMORY)))
        cost += 0.2 * self.lost
        # A half-hidden face gives a box that upsets both the size and the velocity.
        return min(cost, 0.99) if face.box.doubles(self.face.box) and growth < 1 else cost

    def _surprise(self, face: Detection, time: float) -> tuple[float, float]:
        """How far the face is from where it was expected, and how different in size."""
        expected = self.expected(time)
        shift = abs(face.box.centre - expected.centre) / max(expected.side, face.box.side)
        return shift, abs(math.log(face.box.side / expected.side))

    def extend(self, face: Detection, time: float) -> None:
        if time > self.seen:
            self.breaks += self.lost or max(self._surprise(face, time)) > 0.35
            step = (face.box.centre - self.face.box.centre) / (time - self.seen)
            self.velocity = step if self.velocity is None else (self.velocity + step) / 2
        # A sure face counts at once. Reflections and glimpses score lower, and must persist.
        self.belief += (
            1 if face.score >= SURE else 0.4 * max(face.score - DOUBT, 0) / (SURE - DOUBT)
        )
        self.face, self.seen, self.lost = face, time, False

    def show(self, thumbnail: NDArray[np.uint8]) -> None:
        """Note a steady face that suddenly looks different, though its box has not moved."""
        if self.thumbnail is not None:
            likeness = cv2.matchTemplate(thumbnail, self.thumbnail, cv2.TM_CCOEFF_NORMED).item()
            self.breaks += self.steadiness >= max(STEADY, likeness + CHANGE)
            self.steadiness = likeness
        self.thumbnail = thumbnail


class Tracker:
    def __init__(self, first_id: int) -> None:
        self.tracklets: list[Tracklet] = []
        self._ids = itertools.count(first_id)

    def update(self, time: float, faces: Sequence[Detection], sought: Sequence[Tracklet]) -> None:
        """Take the faces found in a frame, in which the `sought` tracks were looked for."""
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
            if face.score >= LIKELY and len(self.tracklets) < MAX_FACES:
                self.tracklets.append(Tracklet(next(self._ids), face, time, time))
                self.tracklets[-1].extend(face, time)


def _alive(tracklet: Tracklet, time: float) -> bool:
    if tracklet.confirmed:
        return not tracklet.lost or time - tracklet.seen <= MEMORY
    return not tracklet.lost and time - tracklet.started < 2
