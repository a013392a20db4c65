"""Joins detections into tracklets: chains of boxes, each of which follows one object.

A tracklet predicts its next box from its velocity, and detections are assigned greedily, the best
fit first. A tracklet can pass to another person when two cross, so it counts its `breaks`: the
moments at which that may have happened. The estimator then checks who it is, and cuts the tracklet
into one track for each person.

A tracklet is *doubtful* until its detections have scored well enough to confirm it. It may be a dim
face or a mere pattern, so its views are used, but nobody is told of it unless they earn a name.

The tracker is given its distance and its rules. Those for faces are at the end, and those for
bodies in `bodies.py`.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from streamrec.stages.geometry import Rect
from streamrec.stages.recogniser import Detection

BREAK_DEVIATION = 0.35  # a greater shift or growth is a break
# So it is when views that correlated this well suddenly correlate this much less.
STEADY_CORRELATION, CORRELATION_DROP = 0.7, 0.18
UNLIKE_CORRELATION = 0.25  # a drop that ends under this is a break even if they were not steady


class Detected(Protocol):
    @property
    def box(self) -> Rect: ...

    @property
    def score(self) -> float: ...


D = TypeVar("D", bound=Detected)


@dataclass(slots=True, eq=False)
class Tracklet(Generic[D]):
    id: int
    rules: "TrackingRules"
    detection: D
    started: float
    seen: float  # the time of `detection`
    moved: float  # when something last moved near it
    velocity: complex | None = None  # pixels a second
    confidence: float = 0  # confirmed from 1
    lost: bool = False
    absence_s: float = 0  # for which it had been lost before `detection`
    breaks: int = 0
    thumbnail: NDArray[np.uint8] | None = None
    correlation: float = 0  # of that thumbnail with the one before
    best_quality: float = 0  # of its views
    flaw: str = ""  # of that view

    @property
    def box(self) -> Rect:
        return self.detection.box

    @property
    def confirmed(self) -> bool:
        return self.confidence >= 1

    @property
    def speed(self) -> float:
        """In its own lengths a second."""
        return abs(self.velocity or 0) / self.box.side

    def expected(self, time: float) -> Rect:
        seconds = min(time - self.seen, self.rules.max_prediction_s)
        return self.box.moved((self.velocity or 0) * seconds)

    def deviation(self, box: Rect, time: float) -> tuple[float, float]:
        """The box's shift from the expected one, in lengths, and the logarithm of its growth."""
        expected = self.expected(time)
        shift = abs(box.centre - expected.centre) / max(expected.side, box.side)
        return shift, abs(math.log(box.side / expected.side))

    def extend(self, detection: D, time: float) -> None:
        if time > self.seen:
            self.breaks += self.lost or max(self.deviation(detection.box, time)) > BREAK_DEVIATION
            step = (detection.box.centre - self.box.centre) / (time - self.seen)
            before = step if self.velocity is None else self.velocity
            self.velocity = before + self.rules.velocity_gain * (step - before)
        self.confidence += self.rules.confidence(detection.score)
        self.absence_s = time - self.seen if self.lost else 0
        self.detection, self.seen, self.lost = detection, time, False

    def rest(self, time: float) -> None:
        """It is known to be where it was, without a detection."""
        self.seen, self.velocity = time, 0

    def check_appearance(self, thumbnail: NDArray[np.uint8]) -> None:
        """Count a break if it suddenly looks different, with its box in place."""
        if self.thumbnail is not None:
            correlation = cv2.matchTemplate(thumbnail, self.thumbnail, cv2.TM_CCOEFF_NORMED).item()
            if self.correlation >= STEADY_CORRELATION or correlation < UNLIKE_CORRELATION:
                self.breaks += self.correlation >= correlation + CORRELATION_DROP
            self.correlation = correlation
        self.thumbnail = thumbnail


@dataclass(frozen=True, slots=True)
class TrackingRules:
    """When a tracklet starts, when it is confirmed, and how long it lives."""

    max_tracklets: int
    start_score: float  # one such detection starts a doubtful tracklet
    weak_score: float  # a weaker one keeps a tracklet alive, but does not help to confirm it
    confirm_score: float  # one such confirms it
    keep_lost_s: float  # a lost tracklet is expected back for this long
    keep_glimpse_s: float  # a doubtful one for as long as it was seen, but at least for this long
    keep_still_s: float  # a doubtful one ends when nothing has moved near it for this long
    max_prediction_s: float  # what is lost is taken to move on for this long
    velocity_gain: float  # the share of the latest step in a velocity

    def confidence(self, score: float) -> float:
        """A sure detection counts at once. Reflections and glimpses must persist."""
        if score >= self.confirm_score:
            return 1
        return 0.4 * max(score - self.weak_score, 0) / (self.confirm_score - self.weak_score)

    def keeps(self, tracklet: Tracklet[D], time: float) -> bool:
        lost_s = time - tracklet.seen if tracklet.lost else 0
        if tracklet.confirmed:
            return lost_s <= self.keep_lost_s
        keep_s = min(max(tracklet.seen - tracklet.started, self.keep_glimpse_s), self.keep_lost_s)
        return lost_s <= keep_s and time - tracklet.moved < self.keep_still_s


class Tracker(Generic[D]):
    """`distance` says how badly a detection fits a tracklet at a time. Over 1, it cannot be its."""

    def __init__(
        self,
        distance: Callable[[Tracklet[D], D, float], float],
        rules: TrackingRules,
        first_id: int,
    ) -> None:
        self.tracklets: list[Tracklet[D]] = []
        self._distance, self._rules, self._ids = distance, rules, itertools.count(first_id)

    def update(self, time: float, found: Sequence[D], sought: Sequence[Tracklet[D]]) -> None:
        """Assign a frame's detections. A tracklet that was `sought` and gets none is lost."""
        rules = self._rules
        pairs = sorted(
            (distance, t, d)
            for t, tracklet in enumerate(self.tracklets)
            for d, detection in enumerate(found)
            if (distance := self._distance(tracklet, detection, time)) <= 1
        )
        free_tracklets, unassigned = dict(enumerate(self.tracklets)), dict(enumerate(found))
        for _, t, d in pairs:
            if t in free_tracklets and d in unassigned:
                free_tracklets.pop(t).extend(unassigned.pop(d), time)
        for tracklet in sought:
            tracklet.lost = tracklet.seen < time
        self.tracklets = [tracklet for tracklet in self.tracklets if rules.keeps(tracklet, time)]
        for detection in unassigned.values():
            if detection.score >= rules.start_score and len(self.tracklets) < rules.max_tracklets:
                new = Tracklet(next(self._ids), rules, detection, time, time, time)
                new.confidence = rules.confidence(detection.score)
                self.tracklets.append(new)


FaceTracklet = Tracklet[Detection]

MAX_FACES = 64
FACE_RULES = TrackingRules(
    max_tracklets=MAX_FACES,
    start_score=0.55,
    weak_score=0.65,
    confirm_score=0.88,
    keep_lost_s=1.5,
    keep_glimpse_s=0.35,
    keep_still_s=2.0,
    max_prediction_s=0.4,
    velocity_gain=0.5,
)
# How far a face may be from where it is expected, in its own lengths. It grows while it is unseen.
REACH_FACES, MAX_REACH_FACES, REACH_FACES_PER_S = 0.5, 1.5, 4.0
MAX_LOG_GROWTH = 0.55


def face_distance(tracklet: FaceTracklet, face: Detection, time: float) -> float:
    shift, growth = tracklet.deviation(face.box, time)
    unseen_s, reach = time - tracklet.seen, MAX_REACH_FACES
    if tracklet.velocity is not None:
        reach = min(REACH_FACES + REACH_FACES_PER_S * unseen_s, reach)
    max_growth = MAX_LOG_GROWTH * (1 + unseen_s / FACE_RULES.keep_lost_s)
    distance = math.hypot(shift / reach, growth / max_growth) + 0.2 * tracklet.lost
    # A half-hidden face gives a box that upsets both the size and the velocity.
    return min(distance, 0.99) if face.box.coincides(tracklet.box) and growth < 1 else distance
