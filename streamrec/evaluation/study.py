"""The slow part of an evaluation: enrolling the gallery, and watching each probe once."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import groupby

from streamrec import recognisers
from streamrec.adapters.processes import Map
from streamrec.adapters.terminal import Progress, unreported
from streamrec.config import Camera, Config
from streamrec.dynamics import Arma
from streamrec.enrolment.choosing import clips_of
from streamrec.enrolment.plan import find_outliers
from streamrec.enrolment.request import NeedsForce
from streamrec.enrolment.sources import Sources
from streamrec.errors import StreamrecError
from streamrec.evaluation.plan import Labelled, Plan
from streamrec.gallery import Clip
from streamrec.gallery.fit import Fitter
from streamrec.pipeline import StageFactory, shared_factory
from streamrec.pipeline.footage import ObserveOnce, watch
from streamrec.protocol.events import CameraChanged
from streamrec.protocol.messages import Crops, Models
from streamrec.stages.media import ObservedViews
from streamrec.stages.recogniser import Frame, Method
from streamrec.video import Stream, frames_of
from streamrec.video.files import is_photo

CAMERA = "probe"
LABELLED_DOMINANCE = 2.0  # where `enroll` would ask, the answer is a face of twice the area


@dataclass(frozen=True, slots=True)
class ProbeVisit:
    """A probe, or a piece of one."""

    clip: Labelled
    start: float  # seconds into the clip
    frames: tuple[Models, ...]

    @property
    def model(self) -> Arma | None:
        """The one that rests on the most evidence. None if no face was seen well enough."""
        tracks = [track for frame in self.frames for track in frame.tracks if track.model]
        return max(reversed(tracks), key=lambda track: track.evidence).model if tracks else None


def visits_in(
    factory: StageFactory, clip: Labelled, seconds: float | None = None, with_views: bool = False
) -> list[ProbeVisit]:
    """The whole clip as one visit, or each piece of so many seconds as one."""
    camera = Camera(source=str(clip.path))
    if seconds is None or is_photo(camera.source):
        return [_estimated(factory, clip, 0.0, watch(factory, CAMERA, camera), with_views)]
    return [
        _estimated(factory, clip, start, captured(factory, frames, camera), with_views)
        for start, frames in pieces(camera, seconds)
    ]


def pieces(camera: Camera, seconds: float) -> Iterator[tuple[float, Iterator[Frame]]]:
    """The start and frames of each piece of a video. A last one under half as long is left out."""
    with Stream(camera) as stream:
        length, number = stream.duration or float("inf"), None
        for number, frames in groupby(
            frames_of(stream), lambda f: max(int(f.time / seconds + 1e-6), 0)
        ):
            if number == 0 or length - number * seconds >= seconds / 2:
                yield round(number * seconds, 6), frames
    if number is None:
        raise StreamrecError(f"{camera.source}: no frame of it can be decoded")


def captured(factory: StageFactory, frames: Iterable[Frame], camera: Camera) -> Iterator[Crops]:
    """What a capture that has seen nothing before sends of these frames."""
    capture = factory.capture(CAMERA, camera)
    return (crops for frame in frames for crops in capture.handle(frame))


def _estimated(
    factory: StageFactory,
    clip: Labelled,
    start: float,
    messages: Iterable[Crops | CameraChanged],
    with_views: bool = False,
) -> ProbeVisit:
    once = ObserveOnce(factory.recogniser.observer) if is_photo(str(clip.path)) else None
    estimator = factory.estimator(observer=once)
    views, frames = ObservedViews(), []
    for message in messages:
        for models in estimator.handle(message):
            if isinstance(models, Models) and isinstance(message, Crops):
                frames.append(views.add_to(models, message) if with_views else models)
    return ProbeVisit(clip, start, tuple(frames))


@dataclass(frozen=True, slots=True)
class Study:
    """All that is needed to try other thresholds and galleries without the footage."""

    recogniser: str
    method: Method
    people: dict[str, Arma]
    visits: tuple[ProbeVisit, ...]
    nameable: frozenset[Labelled]
    skipped: tuple[str, ...]  # why, for each clip that could not be used

    def knows(self, visit: ProbeVisit) -> bool:
        """Whether the visit should be named. If enrolling its person failed, it is a miss."""
        return visit.clip in self.nameable


def gather(
    config: Config,
    plan: Plan,
    seconds: float | None = None,
    progress: Progress = unreported,
    spread: Map = map,
) -> Study:
    """Each function and argument that `spread` gets can be pickled, and so can each result."""
    grouped: dict[str, list[Labelled]] = {}
    for clip in plan.gallery:
        grouped.setdefault(clip.person, []).append(clip)
    people, visits, skipped = {}, [], []
    done, total = 0, len(plan.gallery) + len(plan.probes)
    enrolments = spread(partial(enrol_person, config), grouped.values())
    for (person, clips), (model, problems) in zip(grouped.items(), enrolments, strict=True):
        if model:
            people[person] = model
        skipped += problems
        progress(done := done + len(clips), total)
    for found, problems in spread(partial(watch_probe, config, seconds), plan.probes):
        visits += found
        skipped += problems
        progress(done := done + 1, total)
    method = recognisers.method(config)
    return Study(config.recogniser, method, people, tuple(visits), plan.nameable, tuple(skipped))


def enrol_person(config: Config, clips: Sequence[Labelled]) -> tuple[Arma | None, list[str]]:
    """The model that `enroll` would store for these clips, and what was wrong with any."""
    fitter, found, problems = clips_to_enrol(config, clips)
    return fitter.fit(found).models[0] if found else None, problems


def clips_to_enrol(
    config: Config, clips: Sequence[Labelled]
) -> tuple[Fitter, list[Clip], list[str]]:
    sources, found = Sources(shared_factory(config)), []
    for clip in clips:
        sources.try_file(clip.path, clip.person)
    try:
        sources.choose(dominance=LABELLED_DOMINANCE)
        with suppress(NeedsForce):  # whoever measures has labelled the clips
            sources.skip_outliers(find_outliers(sources.fitter, "", sources.found, [], []))
        found = clips_of(sources.found)
    except StreamrecError as error:
        sources.skipped.append(error)
    problems = [f"not enrolled: {reason}" for reason in dict.fromkeys(sources.skipped)]
    return sources.fitter, found, problems


def watch_probe(
    config: Config, seconds: float | None, clip: Labelled, with_views: bool = False
) -> tuple[list[ProbeVisit], list[str]]:
    factory = shared_factory(config)
    try:
        return visits_in(factory, clip, seconds, with_views), []
    except StreamrecError as error:
        return [], [f"not probed: {clip.path}: {str(error).removeprefix(f'{clip.path}: ')}"]
