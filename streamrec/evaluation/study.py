"""The slow part of an evaluation: enrolling the gallery, and watching each probe once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

from streamrec import recognisers
from streamrec.adapters.processes import Map
from streamrec.adapters.terminal import Progress, unreported
from streamrec.config import Camera, Config
from streamrec.dynamics import Arma
from streamrec.errors import StreamrecError
from streamrec.evaluation.plan import Labelled, Plan
from streamrec.pipeline import Pipeline, shared_pipeline
from streamrec.pipeline.enrolment import Enrolment
from streamrec.pipeline.footage import ObserveOnce, watch
from streamrec.protocol.events import CameraChanged
from streamrec.protocol.messages import Crops, Models
from streamrec.stages.recogniser import Frame, Method
from streamrec.video import Stream, frames_of
from streamrec.video.files import is_photo

CAMERA = "probe"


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


def visits_in(pipeline: Pipeline, clip: Labelled, seconds: float | None = None) -> list[ProbeVisit]:
    """The whole clip as one visit, or each piece of so many seconds as one."""
    camera = Camera(source=str(clip.path))
    if seconds is None or is_photo(camera.source):
        return [_estimated(pipeline, clip, 0.0, watch(pipeline, CAMERA, camera))]
    return [
        _estimated(pipeline, clip, start, captured(pipeline, frames, camera))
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


def captured(pipeline: Pipeline, frames: Iterable[Frame], camera: Camera) -> Iterator[Crops]:
    """What a capture that has seen nothing before sends of these frames."""
    capture = pipeline.capture(CAMERA, camera)
    return (crops for frame in frames for crops in capture.handle(frame))


def _estimated(
    pipeline: Pipeline, clip: Labelled, start: float, messages: Iterable[Crops | CameraChanged]
) -> ProbeVisit:
    once = ObserveOnce(pipeline.recogniser.observer) if is_photo(str(clip.path)) else None
    estimator = pipeline.estimator(observer=once)
    sent = (models for message in messages for models in estimator.handle(message))
    return ProbeVisit(clip, start, tuple(models for models in sent if isinstance(models, Models)))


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
    enrolment = Enrolment(shared_pipeline(config))
    for clip in clips:
        try:
            enrolment.add_camera(Camera(source=str(clip.path)))
        except StreamrecError as error:
            enrolment.skipped.append(error)
    model = enrolment.model()
    return model, [f"not enrolled: {reason}" for reason in enrolment.skipped]


def watch_probe(
    config: Config, seconds: float | None, clip: Labelled
) -> tuple[list[ProbeVisit], list[str]]:
    pipeline = shared_pipeline(config)
    try:
        return visits_in(pipeline, clip, seconds), []
    except StreamrecError as error:
        return [], [f"not probed: {clip.path}: {str(error).removeprefix(f'{clip.path}: ')}"]
