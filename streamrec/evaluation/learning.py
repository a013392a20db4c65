"""`evaluate --learn`: plays the probes in order, to a gallery that learns and to one that does not.

The gallery is in memory. The probes are labelled as people, so each face that is named counts as
shown to be alive, even in grey footage or a photo.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import groupby

from streamrec import recognisers
from streamrec.adapters.terminal import Progress
from streamrec.config import Config
from streamrec.errors import StreamrecError
from streamrec.evaluation.plan import Plan
from streamrec.evaluation.study import CAMERA, ProbeVisit, clips_to_enrol, watch_probe
from streamrec.evaluation.trials import OpenSet, Trial, tally
from streamrec.gallery import Clip, Gallery
from streamrec.gallery.fit import Fitter
from streamrec.gallery.learner import Learner, require_measured
from streamrec.gallery.watcher import everyone_in, fitted
from streamrec.pipeline import shared_factory
from streamrec.protocol.events import CameraChanged, Identified, Report
from streamrec.protocol.history import Media
from streamrec.stages.decision import Enrolled
from streamrec.stages.learning import Lessons
from streamrec.stages.matcher import Matcher
from streamrec.stages.media import MediaCollector

VISIT_GAP_S = 3600.0  # that is taken to pass between two probes


@dataclass(frozen=True, slots=True)
class LearningResult:
    without: OpenSet
    learning: OpenSet
    learnt: int  # visits that taught something
    learnt_wrongly: int  # those of them that showed someone else

    def __str__(self) -> str:
        rows = [("", "without learning", "with learning")]
        for key in "named", "misnamed", "unnamed", "strangers_named":
            shares = (str(getattr(each, key)) for each in (self.without, self.learning))
            rows.append((key.replace("_", " "), next(shares), next(shares)))
        table = "\n".join(f"{label:17}{before:20}{after}" for label, before, after in rows)
        return f"{table}\nVisits learnt from: {self.learnt}, of someone else: {self.learnt_wrongly}"


class Household:
    """A matcher and its gallery, through one visit after another."""

    def __init__(self, fitter: Fitter, people: Mapping[str, Sequence[Clip]], learns: bool) -> None:
        self.gallery, self._fitter = Gallery(None, create=True), fitter
        self.taught: list[tuple[str, str]] = []  # who came, and who learnt from it
        self._learner = Learner(fitter.recogniser) if learns else None
        self._matcher, self._now = Matcher(fitter.method, "trial"), 0.0
        for name, clips in people.items():
            self.gallery.add(name, clips)
        for entry in everyone_in(self.gallery, fitter):
            self._matcher.handle(entry)

    def close(self) -> None:
        self.gallery.close()

    def receive(self, visit: ProbeVisit, may_teach: bool = True) -> Trial:
        gallery, said = self.gallery, [*self._play(visit)]
        self._now += VISIT_GAP_S
        alive = (replace(s, checked=True) if isinstance(s, Identified) else s for s in said)
        for lesson in Lessons().of(alive) if may_teach else ():
            if self._learner and self._learner.learn(gallery, self._fitter, lesson, self._now):
                name, models = (
                    gallery.name(lesson.person),
                    fitted(gallery, self._fitter, lesson.person),
                )
                self._matcher.handle(Enrolled(lesson.person, name, models))
                self.taught.append((visit.clip.person, name))
        reports = tuple(each for each in said if not isinstance(each, Media))
        return Trial(visit, gallery.find(visit.clip.person) is None, reports)

    def _play(self, visit: ProbeVisit) -> Iterator[Report | Media]:
        collector = MediaCollector(self._fitter.method.embedder)
        for frame in visit.frames:
            yield from collector.add_to(self._matcher.handle(frame), frame)
        time = visit.frames[-1].time if visit.frames else 0
        end = CameraChanged(time=time, camera=CAMERA, up=False, reason="end of the visit")
        yield from collector.add_to(self._matcher.handle(end), None)


def evaluate(
    config: Config, plan: Plan, seconds: float | None, progress: Progress
) -> tuple[LearningResult, list[str]]:
    """Also returns why, for each clip that could not be used."""
    recognisers.require(config)
    require_measured(config)
    people: dict[str, list[Clip]] = {}
    problems = []
    for name, own in groupby(sorted(plan.gallery, key=lambda c: c.person), lambda c: c.person):
        _, clips, faults = clips_to_enrol(config, [*own])
        people |= {name: clips} if clips else {}
        problems += faults
    enrolled = {clip.path.resolve() for clip in plan.gallery}
    probes = [clip for clip in plan.probes if clip.path.resolve() not in enrolled]
    if not (people and probes):
        why = problems[0] if problems else "every probe is enrolled itself"
        raise StreamrecError(f"there is nothing to measure; {why}")
    fitter, nameable = Fitter(shared_factory(config).recogniser), plan.nameable
    trials: tuple[list[Trial], list[Trial]] = [], []
    with (
        closing(Household(fitter, people, learns=False)) as fixed,
        closing(Household(fitter, people, learns=True)) as learning,
    ):
        for done, clip in enumerate(probes, 1):
            visits, faults = watch_probe(config, seconds, clip, with_views=True)
            problems += faults
            # As in any evaluation, a stranger with no face tests nothing.
            for visit in (v for v in visits if v.model or clip in nameable):
                bare = replace(visit, frames=())  # or every view would stay in memory
                for household, own_trials in zip((fixed, learning), trials, strict=True):
                    reports = household.receive(visit).reports
                    own_trials.append(Trial(bare, clip not in nameable, reports))
            progress(done, len(probes))
    wrongly = sum(came != learnt for came, learnt in learning.taught)
    result = LearningResult(tally(trials[0]), tally(trials[1]), len(learning.taught), wrongly)
    return result, problems
