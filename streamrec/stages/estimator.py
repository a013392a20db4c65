"""Keeps a sliding window per track, refits its model, and splits a track that changes face."""

import itertools
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from streamrec.dynamics import Arma, fit
from streamrec.protocol.events import Box, CameraChanged
from streamrec.protocol.messages import Crops, Models, Track, TrackletCrop, View
from streamrec.stages.recogniser import Method, Observation, Observer
from streamrec.stages.views import clarity

MAX_STEP = 0.6  # seconds; observations further apart are not one step of the model
OBSERVATIONS_PER_STATE = 4
MIN_WEIGHT = 1e-3  # of a view of quality 0: a fit divides by the sum of the weights

EAGER = 2  # observations that are made as soon as there are views
SETTLED = 5.0  # the evidence from which a track is observed only at the method's patience
QUEUE = 0.15  # seconds more for each other face in view, so that a crowd shares the effort
DOUBT = 1.0  # seconds after which any strays split a track; a hand or a shadow passes sooner
POOR = 0.4  # of a window's mean quality; a worse view is no proof of another face


@dataclass(frozen=True, slots=True)
class Sample:
    time: float
    observation: Observation
    quality: float
    clarity: float = 1.0


def fit_clips(clips: Iterable[list[Sample]], order: int) -> Arma:
    """One model of all the clips, with no transition across two of them or a long gap."""
    runs: list[list[Sample]] = []
    for clip in clips:
        runs.append(clip[:1])
        for before, sample in pairwise(clip):
            if not 0 < sample.time - before.time <= MAX_STEP:
                runs.append([])
            runs[-1].append(sample)
    observations = [np.array([sample.observation for sample in run]) for run in runs]
    weights = [np.maximum([sample.quality for sample in run], MIN_WEIGHT) for run in runs]
    return fit(observations, order, weights)


class Window:
    def __init__(self, method: Method) -> None:
        self.samples: deque[Sample] = deque(maxlen=method.window)
        self.model: Arma | None = None
        self.observations = 0
        self.evidence = self.clarity = 0.0
        self._order = method.order

    def add(self, *samples: Sample) -> None:
        self.samples.extend(samples)
        self.observations += len(samples)
        self.evidence = sum(sample.quality for sample in self.samples)
        self.clarity = max(sample.clarity for sample in self.samples)
        order = min(max(len(self.samples) // OBSERVATIONS_PER_STATE, 1), self._order)
        self.model = fit_clips([list(self.samples)], order)

    def likeness(self, sample: Sample) -> float:
        """The cosine between an observation and the subspace of the model."""
        if self.model is None:
            return 1.0
        return float(np.linalg.norm(sample.observation @ self.model.observation))


@dataclass(slots=True)
class _TrackState:
    """One person on one of capture's tracks."""

    id: int
    window: Window
    box: Box
    breaks: int  # as of the last view that was certainly this person
    strays: list[Sample] = field(default_factory=list)  # the last observations, if unlike them
    doubted: float = 0.0  # when the first of those came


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
                return [Models(camera, time, tracks, self._method.embedder)]
            case CameraChanged():
                if not message.up:
                    self._cameras.pop(message.camera, None)
                return [message]

    def _update(
        self, state: _TrackState | None, face: TrackletCrop, time: float, crowd: int
    ) -> _TrackState:
        state = state or self._new_track(face)
        if face.view and self._wants(state, face, face.view, time, crowd):
            observation = self._observer.observe(face.view)
            sample = Sample(time, observation, face.view.quality, clarity(face.view))
            state = self._absorb(state, face, sample)
        if _is_certain(state, face):
            state.box = face.box
        return state

    def _new_track(self, face: TrackletCrop) -> _TrackState:
        return _TrackState(next(self._ids), Window(self._method), face.box, face.breaks)

    def _wants(
        self, state: _TrackState, face: TrackletCrop, view: View, time: float, crowd: int
    ) -> bool:
        """Observing is the dearest step, so a view must promise something new."""
        window = state.window
        if len(window.samples) < EAGER or not _is_certain(state, face):
            return True
        mean = window.evidence / len(window.samples)
        gain = min((view.quality + 1e-9) / (mean + 1e-9), 3)  # either may be 0
        wait = self._method.patience * min(window.evidence / SETTLED, 1) ** 4
        wait = (wait + QUEUE * (crowd - 1)) / gain**2
        return time - window.samples[-1].time >= min(wait, 2 * self._method.patience)

    def _absorb(self, state: _TrackState, face: TrackletCrop, sample: Sample) -> _TrackState:
        """Add the observation to the track, or start a new one from the strays."""
        window = state.window
        sureness = min(sample.quality, window.evidence / 2, 1)
        alike = self._method.same_face * (0.75 + 0.25 * sureness)
        if window.likeness(sample) >= alike:
            window.add(sample)
            state.strays, state.breaks = [], face.breaks
            return state
        if sample.quality < POOR * window.evidence / len(window.samples):
            state.strays, state.doubted = [sample], sample.time
            return state
        if not state.strays:
            state.doubted = sample.time
        agreed = state.strays and state.strays[-1].observation @ sample.observation >= alike
        strays = state.strays = [*state.strays, sample] if agreed else [sample]
        plainly_other = self._method.rule.plainly_other * alike
        plain = all(window.likeness(stray) < plainly_other for stray in strays)
        if (agreed and plain) or sample.time - state.doubted >= DOUBT:
            state = self._new_track(face)
            state.window.add(*strays)
        return state


def _is_certain(state: _TrackState, face: TrackletCrop) -> bool:
    """Whether the face is still this track's person, as far as anything shows."""
    return state.window.model is None or (state.breaks == face.breaks and not state.strays)


def _report(state: _TrackState, face: TrackletCrop) -> Track:
    window, seen = state.window, face.seen and _is_certain(state, face)
    return Track(
        state.id,
        state.box,
        seen,
        window.model,
        window.observations,
        window.evidence,
        window.clarity,
    )
