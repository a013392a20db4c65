"""Keeps a sliding window per track, refits its model, and splits a track that changes face."""

import itertools
from dataclasses import dataclass, field

from streamrec.protocol.events import Box, CameraChanged
from streamrec.protocol.messages import Crops, Face, Models, Track, View
from streamrec.stages.method import Method
from streamrec.stages.quality import clarity
from streamrec.stages.recogniser import Observer
from streamrec.stages.window import Sample, Window

EAGER = 2  # observations that are made as soon as there are views
SETTLED = 5.0  # the evidence from which a track is observed only at the method's patience
QUEUE = 0.15  # seconds more for each other face in view, so that a crowd shares the effort
DOUBT = 1.0  # seconds after which any strays split a track; a hand or a shadow passes sooner
POOR = 0.4  # of a window's mean quality; a worse view is no proof of another face


@dataclass(slots=True)
class _Subject:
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
        self._cameras: dict[str, dict[int, _Subject]] = {}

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

    def _update(self, subject: _Subject | None, face: Face, time: float, crowd: int) -> _Subject:
        subject = subject or self._subject(face)
        if face.view and self._wants(subject, face, face.view, time, crowd):
            observation = self._observer.observe(face.view)
            sample = Sample(time, observation, face.view.quality, clarity(face.view))
            subject = self._absorb(subject, face, sample)
        if _is_certain(subject, face):
            subject.box = face.box
        return subject

    def _subject(self, face: Face) -> _Subject:
        return _Subject(next(self._ids), Window(self._method), face.box, face.breaks)

    def _wants(self, subject: _Subject, face: Face, view: View, time: float, crowd: int) -> bool:
        """Observing is the dearest step, so a view must promise something new."""
        window = subject.window
        if len(window.samples) < EAGER or not _is_certain(subject, face):
            return True
        mean = window.evidence / len(window.samples)
        gain = min((view.quality + 1e-9) / (mean + 1e-9), 3)  # either may be 0
        wait = self._method.patience * min(window.evidence / SETTLED, 1) ** 4
        wait = (wait + QUEUE * (crowd - 1)) / gain**2
        return time - window.samples[-1].time >= min(wait, 2 * self._method.patience)

    def _absorb(self, subject: _Subject, face: Face, sample: Sample) -> _Subject:
        """Add the observation to the subject, or start a new one from the strays."""
        window = subject.window
        sureness = min(sample.quality, window.evidence / 2, 1)
        alike = self._method.same_face * (0.75 + 0.25 * sureness)
        if window.likeness(sample) >= alike:
            window.add(sample)
            subject.strays, subject.breaks = [], face.breaks
            return subject
        if sample.quality < POOR * window.evidence / len(window.samples):
            subject.strays, subject.doubted = [sample], sample.time
            return subject
        if not subject.strays:
            subject.doubted = sample.time
        agreed = subject.strays and subject.strays[-1].observation @ sample.observation >= alike
        strays = subject.strays = [*subject.strays, sample] if agreed else [sample]
        plainly_other = self._method.rule.plainly_other * alike
        plain = all(window.likeness(stray) < plainly_other for stray in strays)
        if (agreed and plain) or sample.time - subject.doubted >= DOUBT:
            subject = self._subject(face)
            subject.window.add(*strays)
        return subject


def _is_certain(subject: _Subject, face: Face) -> bool:
    """Whether the face is still the subject's, as far as anything shows."""
    return subject.window.model is None or (subject.breaks == face.breaks and not subject.strays)


def _report(subject: _Subject, face: Face) -> Track:
    window, seen = subject.window, face.seen and _is_certain(subject, face)
    return Track(
        subject.id,
        subject.box,
        seen,
        window.model,
        window.observations,
        window.evidence,
        window.clarity,
    )
