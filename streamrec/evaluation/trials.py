"""Plays probes to a real matcher, with and without their person enrolled, and tallies them.

`compare_all` and `ranked_first` are the closed-set test: every visit against every person, under
every distance, with no threshold.
"""

import csv
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from statistics import median
from typing import get_args

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from streamrec.adapters.terminal import inert
from streamrec.dynamics import Distance
from streamrec.evaluation.study import CAMERA, ProbeVisit, Study
from streamrec.protocol.events import Appeared, CameraChanged, Identified, Report, Score
from streamrec.stages.decision import Enrolled
from streamrec.stages.matcher import Matcher

TAIL = 0.025  # on each side of a 95% interval

DISTANCES: tuple[str, ...] = get_args(Distance)

# For each distance, (visits, people). Infinite where a visit has no face or would meet itself.
Scores = dict[str, NDArray[np.float64]]


@dataclass(frozen=True, slots=True)
class Share:
    """`low` and `high` are Clopper and Pearson's exact interval, which holds at 0 too."""

    count: int
    total: int
    share: float | None
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.count}/{self.total}" + ("" if self.share is None else f" ({self.share:.1%})")

    @property
    def interval(self) -> str:
        return f"{self.low:.1%} to {self.high:.1%}"


def share(count: int, total: int) -> Share:
    low = float(betaincinv(count, total - count + 1, TAIL)) if count else 0.0
    high = float(betaincinv(count + 1, total - count, 1 - TAIL)) if count < total else 1.0
    return Share(count, total, count / total if total else None, low, high)


def needed(rate: float) -> int:
    """How many trials, all without a fault, bring the interval under this rate."""
    return math.ceil(math.log(TAIL) / math.log1p(-rate))


@dataclass(frozen=True, slots=True)
class Trial:
    """What a matcher said of one visit."""

    visit: ProbeVisit
    stranger: bool  # their person was not in the gallery
    reports: tuple[Report, ...]

    @property
    def names(self) -> list[Identified]:
        return [report for report in self.reports if isinstance(report, Identified)]

    @property
    def scores(self) -> list[Score]:
        return [report for report in self.reports if isinstance(report, Score)]

    @property
    def wrong(self) -> bool:
        """A subscriber has acted on a wrong name before it is corrected, so any one counts."""
        return any(event.name != self.visit.clip.person for event in self.names)

    @property
    def right(self) -> bool:
        return bool(self.names) and not self.wrong

    @property
    def wait(self) -> float:
        """Seconds from the first `appeared` to the first name."""
        appeared = next(report for report in self.reports if isinstance(report, Appeared))
        return self.names[0].time - appeared.time


@dataclass(frozen=True, slots=True)
class OpenSet:
    named: Share  # of the visits of enrolled people: rightly,
    misnamed: Share  # wrongly,
    unnamed: Share  # and not at all
    strangers_named: Share
    median_wait: float | None  # seconds, over the visits named rightly
    longest_wait: float | None


def run(study: Study, threshold: float | None = None) -> list[Trial]:
    """A visit with no face, or with nobody to be taken for, is no test of refusing strangers."""
    method = study.method
    if threshold is not None:
        method = replace(method, threshold=threshold, false_name_rate=None)
    matcher = Matcher(method, "trial")
    entries = {
        name: Enrolled(number, name, (model,))
        for number, (name, model) in enumerate(study.people.items())
    }
    for entry in entries.values():
        matcher.handle(entry)
    trials = [Trial(v, False, _played(matcher, v)) for v in study.visits if study.knows(v)]
    faces = (visit for visit in study.visits if visit.model)
    for person, visits in groupby(faces, lambda visit: visit.clip.person):
        own = entries.get(person)
        if own:
            matcher.handle(Enrolled(own.person))
        if len(entries) > bool(own):
            trials += [Trial(visit, True, _played(matcher, visit)) for visit in visits]
        if own:
            matcher.handle(own)
    return trials


def _played(matcher: Matcher, visit: ProbeVisit) -> tuple[Report, ...]:
    reports = tuple(report for frame in visit.frames for report in matcher.handle(frame))
    # This makes the matcher forget the visit, which is cheaper than filling a new matcher.
    matcher.handle(CameraChanged(time=0, camera=CAMERA, up=False, reason="end of the visit"))
    return reports


def tally(trials: Sequence[Trial]) -> OpenSet:
    known = [trial for trial in trials if not trial.stranger]
    strangers = [trial for trial in trials if trial.stranger]
    waits = [round(trial.wait, 3) for trial in known if trial.right]
    return OpenSet(
        named=share(len(waits), len(known)),
        misnamed=share(sum(trial.wrong for trial in known), len(known)),
        unnamed=share(sum(not trial.names for trial in known), len(known)),
        strangers_named=share(sum(trial.wrong for trial in strangers), len(strangers)),
        median_wait=median(waits) if waits else None,
        longest_wait=max(waits, default=None),
    )


def compare_all(study: Study) -> Scores:
    metric = replace(study.method.metric, distance="weighted")  # which gives the others too
    scores = {name: np.full((len(study.visits), len(study.people)), np.inf) for name in DISTANCES}
    for row, visit in enumerate(study.visits):
        probe = visit.model
        for column, (person, model) in enumerate(study.people.items()):
            if probe and (person != visit.clip.person or study.knows(visit)):
                found = metric.compare(probe, model)
                for name, distance in (found.distances | {"weighted": found.distance}).items():
                    scores[name][row, column] = distance
    return scores


def same_person(study: Study) -> NDArray[np.bool_]:
    """(visits, people)"""
    same = [[visit.clip.person == person for person in study.people] for visit in study.visits]
    return np.array(same, bool).reshape(len(study.visits), len(study.people))


def ranked_first(study: Study, scores: Scores) -> dict[str, Share]:
    """How often the right person is the closest. A tie, or a visit with no face, is a miss."""
    same, total = same_person(study), sum(map(study.knows, study.visits))
    shares = {}
    for name, distances in scores.items():
        own = np.where(same, distances, np.inf).min(axis=1, initial=np.inf)
        others = np.where(same, np.inf, distances).min(axis=1, initial=np.inf)
        shares[name] = share(int(np.count_nonzero(own < others)), total)
    return shares


def export(results: Sequence[tuple[Study, Scores]], path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        table = csv.writer(file)
        table.writerow(["recogniser", "clip", "start", "person", "enrolled", *DISTANCES])
        for study, scores in results:
            people = list(study.people)
            for row, column in np.argwhere(np.isfinite(scores["weighted"])):
                visit = study.visits[row]
                about = study.recogniser, inert(str(visit.clip.path)), visit.start
                names = inert(visit.clip.person), inert(people[column])
                distances = (f"{scores[name][row, column]:.6f}" for name in DISTANCES)
                table.writerow([*about, *names, *distances])


def margin(trials: Iterable[Trial]) -> float:
    """How close any stranger came to the threshold that applied at that moment."""
    scores = (score for trial in trials if trial.stranger for score in trial.scores)
    return min((s.candidates[0].distance - s.threshold for s in scores), default=math.inf)
