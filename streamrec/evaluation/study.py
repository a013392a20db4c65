"""The slow part of an evaluation: enrolling the gallery and watching the probes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from streamrec import recognisers
from streamrec.adapters.gallery import Clip
from streamrec.config import Camera, Config
from streamrec.dynamics import Arma
from streamrec.enrolling.enrolment import coherent, main_face_views
from streamrec.enrolling.fitting import Fitter, fitter_for
from streamrec.errors import StreamrecError
from streamrec.evaluation.plan import Labelled, Plan
from streamrec.evaluation.visits import Visit, visits_in
from streamrec.pipeline.footage import Map, Progress, unreported
from streamrec.stages.method import Method


@dataclass(frozen=True, slots=True)
class Study:
    """All that is needed to try other thresholds and galleries without the footage."""

    recogniser: str
    method: Method
    people: dict[str, Arma]
    visits: tuple[Visit, ...]
    nameable: frozenset[Labelled]
    skipped: tuple[str, ...]  # why, for each clip that could not be used

    def knows(self, visit: Visit) -> bool:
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
    fitter, found, problems = fitter_for(config), [], []
    for clip in clips:
        try:
            found.append((str(clip.path), views_of(fitter, clip)))
        except StreamrecError as error:
            problems.append(f"not enrolled: {error}")
    kept, misfits = coherent(fitter, found)
    problems += [f"not enrolled: {misfit}" for misfit in misfits]
    return fitter.fit(kept).models[0] if kept else None, problems


def watch_probe(
    config: Config, seconds: float | None, clip: Labelled
) -> tuple[list[Visit], list[str]]:
    fitter = fitter_for(config)
    try:
        return visits_in(fitter, clip, seconds), []
    except StreamrecError as error:
        return [], [f"not probed: {clip.path}: {str(error).removeprefix(f'{clip.path}: ')}"]


def views_of(fitter: Fitter, clip: Labelled) -> Clip:
    return fitter.clip(main_face_views(fitter, Camera(source=str(clip.path))))
