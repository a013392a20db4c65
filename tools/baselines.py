"""Other ways to name a face, on streamrec's own networks.

`FrameVotes` is the simple loop: it embeds the clearest face five times a second, and compares each
embedding with every enrolled one. `remodelled` keeps all of streamrec but the model.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from streamrec.config import Camera
from streamrec.dynamics import Arma, fit
from streamrec.evaluation.plan import Labelled
from streamrec.evaluation.study import ProbeVisit, Study, captured, pieces
from streamrec.evaluation.trials import OpenSet, compare_all, same_person, share
from streamrec.pipeline import StageFactory
from streamrec.protocol.messages import Crops, Models, View
from streamrec.stages.estimator import Estimator, Sample, Window, fit_clips
from streamrec.stages.recogniser import Detection, Finder, Frame, Observation, Observer
from streamrec.stages.views import take_view
from streamrec.video.files import is_photo
from streamrec.video.photos import read_photo

SMALLEST = 16  # pixels
LOOP_INTERVAL_S = 0.2
WHOLE_S = 86400.0  # a piece longer than any clip

Modeller = Callable[[list[Sample], int], Arma]  # from samples, and the order that we would use


def mean_embedding(samples: list[Sample], order: int) -> Arma:
    """Between two such models, the weighted angle is the plain angle between the means."""
    mean = sum(sample.weight * sample.observation.vector for sample in samples)
    return fit([np.array([mean / np.linalg.norm(mean)])], 1)


def shuffled(samples: list[Sample], order: int) -> Arma:
    moved = (samples[place] for place in np.random.default_rng(0).permutation(len(samples)))
    return fit_clips(
        [[replace(m, time=s.time) for m, s in zip(moved, samples, strict=True)]], order
    )


@dataclass(frozen=True, slots=True)
class Watched:
    """A visit, with the samples that each track's model was fitted to, in each frame."""

    visit: ProbeVisit
    windows: list[list[list[Sample]]]


def watch(pipeline: StageFactory, clip: Labelled, seconds: float) -> Iterator[Watched]:
    camera = Camera(source=str(clip.path))
    for start, frames in pieces(camera, seconds):
        models, windows = _estimate(pipeline, captured(pipeline, frames, camera))
        yield Watched(ProbeVisit(clip, start, tuple(models)), windows)


def clearest(finder: Finder, frame: Frame) -> Detection | None:
    """By a scan of the whole frame, looked at again at the face's own scale."""
    picture = frame.picture
    found = finder.scan(picture, (0, 0, *picture.size), SMALLEST)
    placed = (face for rough in found for face in finder.follow(picture, None, rough.box))
    return max(placed, key=lambda face: face.score, default=None)


class _Witness:
    """An observer that notes what the estimator asks of it."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self.seen: dict[int, Observation] = {}

    def observe(self, view: View) -> Observation:
        self.seen[id(view)] = self._observer.observe(view)
        return self.seen[id(view)]


def _estimate(
    pipeline: StageFactory, messages: Iterable[Crops]
) -> tuple[list[Models], list[list[list[Sample]]]]:
    """The estimator's messages, and the samples behind every model in them."""
    witness = _Witness(pipeline.recogniser.observer)
    estimator = Estimator(witness, pipeline.recogniser.method)
    observed: dict[int, list[Sample]] = defaultdict(list)
    windows: dict[int, Window] = defaultdict(lambda: Window(pipeline.recogniser.method))
    sent, behind = [], []
    for crops in messages:
        witness.seen.clear()
        (models,) = estimator.handle(crops)
        assert isinstance(models, Models)
        for face, track in zip(crops.faces, models.tracks, strict=True):
            if face.view and (observation := witness.seen.get(id(face.view))) is not None:
                observed[face.id].append(Sample(crops.time, observation, face.view.quality))
            window = windows[track.id]
            if new := track.observations - window.observations:
                window.add(*observed[face.id][-new:])
                assert window.model and track.model
                assert np.allclose(window.model.energy, track.model.energy), "other samples"
        sent.append(models)
        behind.append([list(windows[track.id].samples) for track in models.tracks])
    return sent, behind


def remodelled(
    study: Study, gallery: dict[str, list[Sample]], watched: Sequence[Watched], model: Modeller
) -> Study:
    """The same tracks, evidence and decision rule, with other models."""
    people = {name: model(own, study.method.gallery_order) for name, own in gallery.items()}
    visits = []
    for each in watched:
        frames = []
        for frame, windows in zip(each.visit.frames, each.windows, strict=True):
            tracks = (
                replace(track, model=track.model and model(window, track.model.order))
                for track, window in zip(frame.tracks, windows, strict=True)
            )
            frames.append(replace(frame, tracks=tuple(tracks)))
        visits.append(replace(each.visit, frames=tuple(frames)))
    return replace(study, people=people, visits=tuple(visits))


def d_prime(study: Study) -> float:
    """How far others' distances lie from a person's own, in standard deviations."""
    distances, same = compare_all(study)[study.method.metric.distance], same_person(study)
    own, others = (distances[part & np.isfinite(distances)] for part in (same, ~same))
    return float((others.mean() - own.mean()) / np.sqrt((others.var() + own.var()) / 2))


class FrameVotes:
    """Each frame votes for the owner of the closest enrolled frame, if it is close enough."""

    def __init__(
        self,
        pipeline: StageFactory,
        gallery: Iterable[Labelled],
        study: Study,
        seconds: float | None,
    ) -> None:
        enrolled = defaultdict(list)
        for clip in gallery:
            for face in _looped(pipeline, clip, WHOLE_S)[0]:
                enrolled[clip.person].append(face)
        views = [np.array(own) for own in enrolled.values()]
        self._nameable = sum(map(study.knows, study.visits))
        self._visits = []
        for visit in study.visits:
            if is_photo(str(visit.clip.path)):  # its tracks are single embeddings, but for the sign
                tracks = (track for frame in visit.frames[:1] for track in frame.tracks)
                faces = [track.model.observation[:, 0] for track in tracks if track.model]
            else:
                faces = _looped(pipeline, visit.clip, seconds or WHOLE_S)[visit.start]
            if faces:
                cosines = np.column_stack([np.abs(faces @ own.T).max(axis=1) for own in views])
                own = np.array([name == visit.clip.person for name in enrolled])
                self._visits.append((study.knows(visit), own, cosines))

    def tally(self, votes: int, cosine: float) -> OpenSet:
        right = wrong = strangers = 0
        for nameable, own, cosines in self._visits:
            if nameable:
                named = _elected(cosines, votes, cosine)
                wrong += bool(named[~own].any())
                right += bool(named.any() and not named[~own].any())
            strangers += bool(_elected(cosines[:, ~own], votes, cosine).any())
        total = self._nameable
        named_rightly, misnamed, unnamed = (
            share(count, total) for count in (right, wrong, total - right - wrong)
        )
        false = share(strangers, len(self._visits))
        return OpenSet(named_rightly, misnamed, unnamed, false, None, None)


@cache
def _looped(
    pipeline: StageFactory, clip: Labelled, seconds: float
) -> dict[float, list[NDArray[np.float64]]]:
    """The embeddings that the simple loop makes of each piece of a clip, by the piece's start."""
    if is_photo(str(clip.path)):
        return {0: list(_embedded(pipeline, [Frame(0, read_photo(clip.path))]))}
    cut = pieces(Camera(source=str(clip.path)), seconds)
    return {start: list(_embedded(pipeline, frames)) for start, frames in cut}


def _embedded(pipeline: StageFactory, frames: Iterable[Frame]) -> Iterator[NDArray[np.float64]]:
    for _, due in groupby(frames, lambda frame: frame.time // LOOP_INTERVAL_S):
        frame = next(due)
        if face := clearest(pipeline.recogniser.finder, frame):
            yield pipeline.recogniser.observer.observe(take_view(frame.picture, face)[0]).vector


def _elected(cosines: NDArray[np.float64], votes: int, cosine: float) -> NDArray[np.bool_]:
    cast = cosines.argmax(axis=1)[cosines.max(axis=1) >= cosine]
    return np.bincount(cast, minlength=cosines.shape[1]) >= votes
