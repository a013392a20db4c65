"""Turns tracklets into tracks, each with an ARMA model of a sliding window of observations.

An observation that is unlike its track's model is an outlier, and stays out of the window. If two
outliers in a row plainly show another face, or outliers keep coming, the tracklet has passed to
someone else, and a new track starts from them.

In pixels a turned head is as unlike its model as a stranger is, but it turns little from one view
to the next. So there an observation is held to the one before it instead.
"""

import itertools
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from streamrec.dynamics import Arma, fit
from streamrec.protocol.events import Box, CameraChanged
from streamrec.protocol.messages import Crops, Models, Track, TrackletCrop, View
from streamrec.stages.recogniser import Method, Observation, Observer

MAX_STEP_S = 0.6  # observations further apart are not one step of the model
OBSERVATIONS_PER_STATE = 4
MIN_WEIGHT = 1e-3  # of a worthless view: a fit divides by the sum of the weights

FIRST_OBSERVATIONS = 2  # of a track, which are made without waiting
DOUBTFUL_OBSERVATIONS = 8  # after which a doubtful face, which may be a pattern, counts as settled
SETTLED_EVIDENCE = 5.0  # from here on, a track is observed only every `Method.interval_s`
WAIT_PER_FACE_S = 0.15  # added for each other face in view, and more as the evidence grows
CHECK_WAIT_PER_FACE_S, MAX_CHECK_WAIT_S = 0.15, 0.55  # the same, after a break
SPLIT_AFTER_S = 1.0  # outliers that last this long split a track; a hand or a shadow passes sooner
POOR_QUALITY_SHARE = 0.4  # of a window's mean quality; a worse view is no proof of another face
UNBROKEN_SHARE = 0.7  # of `same_face`, which is enough for pixels while the tracklet has no break


@dataclass(frozen=True, slots=True)
class Sample:
    time: float
    observation: Observation
    quality: float  # of its view

    @property
    def weight(self) -> float:
        """How much it counts in a model."""
        return max(self.quality * self.observation.strength, MIN_WEIGHT)


def fit_clips(clips: Iterable[list[Sample]], order: int, inertia: float = 0) -> Arma:
    """One model of all the clips, with no transition across two of them or a long gap."""
    runs: list[list[Sample]] = []
    for clip in clips:
        runs.append(clip[:1])
        for before, sample in pairwise(clip):
            if not 0 < sample.time - before.time <= MAX_STEP_S:
                runs.append([])
            runs[-1].append(sample)
    observations = [np.array([sample.observation.vector for sample in run]) for run in runs]
    weights = [np.array([sample.weight for sample in run]) for run in runs]
    return fit(observations, order, weights, inertia=inertia)


class Window:
    def __init__(self, method: Method) -> None:
        self.samples: deque[Sample] = deque(maxlen=method.window)
        self.model: Arma | None = None
        self.observations = 0
        self.evidence = self.clarity = 0.0
        self._method = method

    def add(self, *samples: Sample) -> None:
        self.samples.extend(samples)
        self.observations += len(samples)
        self.evidence = sum(sample.quality for sample in self.samples)
        weights = [sample.weight for sample in self.samples]
        self.clarity = sum(weight**2 for weight in weights) / sum(weights)
        order = self._method.order
        if self._method.metric.distance == "weighted":
            order = min(max(len(self.samples) // OBSERVATIONS_PER_STATE, 1), order)
        self.model = fit_clips([list(self.samples)], order, self._method.inertia)

    @property
    def comparable(self) -> bool:
        """The paper's distances grow with each state, so they wait until a model can have all."""
        method = self._method
        return method.metric.distance == "weighted" or self.observations >= method.order

    def likeness(self, sample: Sample) -> float:
        """The cosine between an observation and the model's subspace, or the last observation."""
        if self.model is None:
            return 1.0
        if not self._method.knows_turned_heads:
            return float(sample.observation.vector @ self.samples[-1].observation.vector)
        return float(np.linalg.norm(sample.observation.vector @ self.model.observation))


@dataclass(slots=True)
class _TrackState:
    """One person's part of a tracklet."""

    id: int
    window: Window
    box: Box
    breaks: int  # as of the last view that was certainly this person
    outliers: list[Sample] = field(default_factory=list)  # the latest, if unlike the model
    outliers_since: float = 0.0  # when the first of them came


class Estimator:
    def __init__(self, observer: Observer, method: Method, first_id: int = 0) -> None:
        self._observer, self._method = observer, method
        self._ids = itertools.count(first_id)
        self._cameras: dict[str, dict[int, _TrackState]] = {}

    def handle(self, message: Crops | CameraChanged) -> list[Models | CameraChanged]:
        match message:
            case Crops(camera, time, faces):
                before = self._cameras.pop(camera, {})
                crowd = sum(face.seen for face in faces)
                now = {f.id: self._update(before.get(f.id), f, time, crowd) for f in faces}
                if now:
                    self._cameras[camera] = now
                tracks = tuple(_report(now[face.id], face) for face in faces)
                embedder, size = self._method.embedder, message.size
                models = Models(camera, time, tracks, embedder, message.frame, size=size)
                return [replace(models, bodies=message.bodies, direction=message.direction)]
            case CameraChanged():
                if not message.up:
                    self._cameras.pop(message.camera, None)
                return [message]

    def _update(
        self, state: _TrackState | None, face: TrackletCrop, time: float, crowd: int
    ) -> _TrackState:
        state = state or self._new_track(face)
        if face.view and self._should_observe(state, face, face.view, time, crowd):
            observation = self._observer.observe(face.view)
            sample = Sample(time, observation, face.view.quality)
            state = self._add_or_split(state, face, sample)
        if _is_certain(state, face):
            state.box = face.box
        return state

    def _new_track(self, face: TrackletCrop) -> _TrackState:
        return _TrackState(next(self._ids), Window(self._method), face.box, face.breaks)

    def _should_observe(
        self, state: _TrackState, face: TrackletCrop, view: View, time: float, crowd: int
    ) -> bool:
        """Observing is the costliest step, so a view must promise something new."""
        window = state.window
        if len(window.samples) < FIRST_OBSERVATIONS or state.outliers:
            return True
        waited = time - window.samples[-1].time
        if not _is_certain(state, face):  # it counts as unseen meanwhile, so waiting is safe
            return waited >= min(CHECK_WAIT_PER_FACE_S * (crowd - 1), MAX_CHECK_WAIT_S)
        if not face.confirmed and window.observations >= DOUBTFUL_OBSERVATIONS:
            return waited >= self._method.interval_s
        mean = window.evidence / len(window.samples)
        gain = min((view.quality + 1e-9) / (mean + 1e-9), 3)  # either may be 0
        wait = self._method.interval_s * min(window.evidence / SETTLED_EVIDENCE, 1) ** 4
        wait += WAIT_PER_FACE_S * (crowd - 1) * max(window.evidence, 1) ** 2
        wait /= gain**2
        return waited >= min(wait, 2 * self._method.interval_s)

    def _add_or_split(self, state: _TrackState, face: TrackletCrop, sample: Sample) -> _TrackState:
        """Add the observation to the track, or start a new one from the outliers."""
        window = state.window
        # Poor views are unlike even their own person, whether they come first or later.
        trust = min(sample.weight, window.clarity, window.evidence / 2)
        alike = self._method.same_face * (0.55 + 0.45 * trust)
        unbroken = not self._method.knows_turned_heads and state.breaks == face.breaks
        if window.likeness(sample) >= alike * (UNBROKEN_SHARE if unbroken else 1):
            window.add(sample)
            state.outliers, state.breaks = [], face.breaks
            return state
        if sample.quality < POOR_QUALITY_SHARE * window.evidence / len(window.samples):
            state.outliers, state.outliers_since = [sample], sample.time
            return state
        if not state.outliers:
            state.outliers_since = sample.time
        vector = sample.observation.vector
        agreed = state.outliers and state.outliers[-1].observation.vector @ vector >= alike
        outliers = state.outliers = [*state.outliers, sample] if agreed else [sample]
        plainly_other = self._method.rule.plainly_other * alike
        plain = all(window.likeness(outlier) < plainly_other for outlier in outliers)
        if (agreed and plain) or sample.time - state.outliers_since >= SPLIT_AFTER_S:
            state = self._new_track(face)
            state.window.add(*outliers)
        return state


def _is_certain(state: _TrackState, face: TrackletCrop) -> bool:
    """Whether the face is still this track's person, as far as anything shows."""
    return state.window.model is None or (state.breaks == face.breaks and not state.outliers)


def _report(state: _TrackState, face: TrackletCrop) -> Track:
    window, seen = state.window, face.seen and _is_certain(state, face)
    return Track(
        state.id,
        state.box,
        seen,
        window.model if window.comparable else None,
        window.observations,
        window.evidence,
        window.clarity,
        face.id,
        confirmed=face.confirmed,
        liveness=face.liveness,
        flaw=face.flaw,
        checked=face.checked,
    )
