"""Fits the decision rule, and checks it on other people: python -m tools.fit_rule DATA

The base and the weight of a face's size are those that leave the fewest enrolled visits unnamed,
while in every set, the hardest included, strangers are named less often than the default rate
allows. A stranger who comes near the limit counts as partly named, so the fit leaves slack, and
most where a set is small. Each set is tried with its whole gallery, and with galleries of 5 people
and of 1. The tail of the strangers' cosines then gives the step to other rates, and a logistic
regression turns the lead over the needed cosine into a confidence.

The weights that describe the gallery are kept as `Rule` has them. They are what holds off a close
look-alike, and the data have one pair of those: a fit that lacks the pair lowers them.

All are fitted to everyone, for `Rule` in streamrec/stages/recogniser.py. They are also fitted to
every second person, and a real matcher tries them on the rest, both ways round, for the docs.
"""

import argparse
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from streamrec.evaluation.study import ProbeVisit, Study
from streamrec.evaluation.trials import OpenSet, Trial, run, tally
from streamrec.stages import decision
from streamrec.stages.decision import Enrolled, People, Streak
from streamrec.stages.recogniser import Rule, Terms
from streamrec.stages.rule import DEFAULT_FALSE_NAME_RATE, terms
from tools.accuracy_data import LISTS, Data, add_arguments, households
from tools.tables import Table, show

FITTED = ("size",)  # the terms whose weights are fitted
SLACK = 0.012  # of cosine: a stranger who is this much further from the limit counts 1/e as much
SAME_PHOTO_COSINE = 0.9  # a stranger who is closer than this has the wrong label
# A visit counts as partly named within about this of the needed cosine, so the search has a slope.
BLUR = 0.015
FEW_MISSES = 0.005  # added to each set's share, so that one with none does not rule the fit
SIDE_WEIGHT = 0.15  # of the misses in any but the main sets
MAIN = *LISTS, "poses, 24 px"
LOOK_ALIKES = "poses, one sitting, clear"
HOUSEHOLD_SIZES = 5, 1
RATES = 0.01, 0.001, 0.0001
MANY_STRANGERS = 1000  # a set with fewer cannot show a tail
CONFIDENCE_BINS = 0, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999, 1

RULE = Rule()

Floats = NDArray[np.float64]
Sets = dict[str, list[Study]]  # each with one study for each of its galleries


@dataclass(frozen=True)
class Comparisons:
    """Each refit of each visit in one set, with the person that it was closest to."""

    weight: float  # of its misses
    visitors: NDArray[np.str_]  # for each visit: who it is,
    stranger: NDArray[np.bool_]  # and whether they were missing from the gallery
    visit: NDArray[np.intp]  # for each refit: its visit,
    cosine: Floats
    terms: Floats  # a 1, and then the terms
    right: NDArray[np.bool_]  # whether the closest person is the visitor
    alone: NDArray[np.bool_]  # whether the runner-up trails far enough for a name
    lasting: NDArray[np.bool_]  # whether that person has been the closest for a whole streak
    ready: NDArray[np.bool_]  # whether the track has enough views for a verdict

    def leads(self, weights: Floats, right: bool) -> Floats:
        """For each visit, the most by which a right, or a wrong, match passed the needed cosine."""
        chosen = self.alone & (self.right == right)
        now = self.cosine - self.terms @ weights
        least = np.min([np.roll(now, back) for back in range(RULE.lasting_streak)], axis=0)
        passed = np.maximum(now - RULE.brief_cosine, np.where(self.lasting, least, -1))
        leads = np.full(len(self.visitors), -1.0)
        np.maximum.at(leads, self.visit[chosen], passed[chosen])
        return leads

    def bar(self, weights: Floats, rate: float) -> float:
        """The lead that no more than this share of the strangers pass."""
        leads = np.sort(self.leads(weights, right=False)[self.stranger])
        return float(leads[-1 - int(rate * len(leads))])

    def only(self, kept: NDArray[np.bool_]) -> "Comparisons":
        """Of some of the visits."""
        rows = kept[self.visit]
        parts = self.cosine, self.terms, self.right, self.alone, self.lasting, self.ready
        refits = (part[rows] for part in parts)
        visit = (kept.cumsum() - 1)[self.visit[rows]]
        return Comparisons(self.weight, self.visitors[kept], self.stranger[kept], visit, *refits)


def compare(studies: Iterable[Study], weight: float) -> Comparisons:
    visits: list[tuple[str, bool]] = []
    rows = []
    for study in studies:
        for visit, stranger, people in _trials(study):
            rows += [(len(visits), *refit) for refit in _refits(study, visit, people)]
            visits.append((visit.clip.person, stranger))
    columns = *zip(*visits, strict=True), *zip(*rows, strict=True)
    return Comparisons(weight, *map(np.array, columns))


def _trials(study: Study) -> Iterator[tuple[ProbeVisit, bool, People]]:
    """Every visit as a stranger, and also as its person if they are enrolled."""
    entries = {n: Enrolled(i, n, (model,)) for i, (n, model) in enumerate(study.people.items())}
    people = People(study.method.metric, entries.values())
    for name, own in groupby(study.visits, lambda visit: visit.clip.person):
        visits = list(own)
        for stranger in (True, False):
            if name in entries:
                people.update(Enrolled(entries[name].person) if stranger else entries[name])
            for visit in visits if people else ():
                if visit.model if stranger else study.knows(visit):
                    yield visit, stranger, people


def _refits(study: Study, visit: ProbeVisit, people: People) -> Iterator[tuple[object, ...]]:
    """Track by track, each in the order of time."""
    method = study.method
    # The matcher judges a model in the first frame that has it, at the face's size there.
    tracks = {(t.id, t.observations): t for frame in visit.frames[::-1] for t in frame.tracks}
    streaks: dict[int, Streak] = {}
    for _, track in sorted(tracks.items()):
        if track.model:
            matches = people.closest(track.model)
            best = matches[0]
            cosine, right = math.cos(best.distance), best.name == visit.clip.person
            streak = streaks[track.id] = streaks.get(track.id, Streak()).after(track, best, math.pi)
            alone = decision.earns_name(method, track, matches, best.distance, RULE.lasting_streak)
            alone &= right or cosine < SAME_PHOTO_COSINE
            known = terms(method, track, best, people)
            lasting = streak.length >= RULE.lasting_streak
            ready = track.observations >= decision.MIN_OBSERVATIONS
            yield cosine, (1, *known), right, alone, lasting, ready


def fit_weights(sets: Sequence[Comparisons], fitted: Collection[str]) -> Floats:
    """The base, and then the weight of each term. None is negative."""

    def missed(weights: Floats) -> float:
        """The logarithm of the geometric mean, so that halving any set's misses counts alike."""
        known = [s for s in sets if not s.stranger.all()]
        shares = [expit(-s.leads(weights, right=True)[~s.stranger] / BLUR).mean() for s in known]
        logarithms = np.log(FEW_MISSES + np.array(shares))
        return float(np.average(logarithms, weights=[s.weight for s in known]))

    def room(weights: Floats) -> Floats:
        """About how much cosine each set has to spare."""
        shares = [expit(s.leads(weights, right=False)[s.stranger] / SLACK).mean() for s in sets]
        return SLACK * np.log(DEFAULT_FALSE_NAME_RATE / np.array(shares))

    bounds = [(0, None) if name in fitted else (w, w) for name, w in RULE.weights._asdict().items()]
    found = minimize(
        lambda weights: missed(weights) / 10,  # on the scale of a cosine, or the search overshoots
        [0.2, *RULE.weights],
        method="SLSQP",
        bounds=[(0, 1), *bounds],
        constraints={"type": "ineq", "fun": room},
        options={"maxiter": 200, "ftol": 1e-6},
    )
    if not found.success:
        raise SystemExit(f"no weights were found that keep the strangers out: {found.message}")
    return np.asarray(found.x)


def fit_rate_step(sets: Sequence[Comparisons], weights: Floats) -> float:
    """How much closer than one stranger in 100 one in 1,000 comes."""
    large = (s for s in sets if s.stranger.sum() >= MANY_STRANGERS)
    return float(np.median([s.bar(weights, 0.001) - s.bar(weights, 0.01) for s in large]))


def outcomes(sets: Sequence[Comparisons], weights: Floats) -> tuple[Floats, ...]:
    """Of each refit that is ready: its lead, whether it was right, and how much it counts.

    Each set counts alike, and in each the strangers count as much as the enrolled.
    """
    columns = []
    for s in (s for s in sets if s.right.any()):
        stranger = s.stranger[s.visit[s.ready]]
        counts = 1 / np.bincount(stranger)[stranger.astype(int)]
        columns.append([(s.cosine - s.terms @ weights)[s.ready], s.right[s.ready], counts])
    return tuple(np.concatenate(columns, axis=1))


def fit_log_odds(sets: Sequence[Comparisons], weights: Floats) -> Floats:
    lead, right, counts = outcomes(sets, weights)
    sign = 2 * right - 1
    return np.asarray(
        minimize(lambda w: -counts @ log_expit(sign * (w[0] + w[1] * lead)), [0, 1]).x
    )


def fitted_rule(sets: Sequence[Comparisons], fitted: Collection[str] = FITTED) -> Rule:
    weights = fit_weights(sets, fitted).round(3)
    at_limit, slope = fit_log_odds(sets, weights).round(1).tolist()
    base, *rest = weights.tolist()
    step = round(fit_rate_step(sets, weights), 3)
    return Rule(base, Terms(*rest), step, (at_limit, slope))


@dataclass(frozen=True)
class Half:
    """Every second person. Only their visits are left out of a fit: the galleries stay whole."""

    people: frozenset[str]
    own: list[Comparisons]
    others: list[Comparisons]
    rule: Rule  # fitted to the others

    def trials(self, study: Study, rate: float) -> list[Trial]:
        method = replace(study.method, rule=self.rule, false_name_rate=rate)
        visits = tuple(visit for visit in study.visits if visit.clip.person in self.people)
        return run(replace(study, method=method, visits=visits))


def split(sets: Sequence[Comparisons]) -> Iterator[Half]:
    everyone = sorted({name for s in sets for name in s.visitors})
    for people in everyone[::2], everyone[1::2]:
        own = [s.only(np.isin(s.visitors, people)) for s in sets]
        others = [s.only(~np.isin(s.visitors, people)) for s in sets]
        yield Half(frozenset(people), own, others, fitted_rule(others))


def check(
    studies: Iterable[Study], halves: Sequence[Half], rate: float = DEFAULT_FALSE_NAME_RATE
) -> OpenSet:
    return tally([t for study in studies for half in halves for t in half.trials(study, rate)])


def held_out(sets: Sets, halves: Sequence[Half]) -> Table:
    """Each half of the people, under the rule that was fitted to the other half."""
    yield "set", "named", "misnamed", "strangers named"
    for name, studies in sets.items():
        result = check(studies, halves)
        yield name, result.named, result.misnamed, result.strangers_named


def all_fitted(sets: Sets, halves: Sequence[Half]) -> Table:
    """The same, if the weights that describe the gallery are fitted too."""
    freed = [replace(half, rule=fitted_rule(half.others, Terms._fields)) for half in halves]
    return held_out({name: sets[name] for name in (*MAIN, LOOK_ALIKES)}, freed)


def other_rates(sets: Sets, halves: Sequence[Half]) -> Table:
    """The main sets together, each half of the people under the rule of the other half."""
    yield "`false_name_rate`", "named", "strangers named"
    for rate in RATES:
        result = check((study for name in MAIN for study in sets[name]), halves, rate)
        yield f"{rate:g}", result.named, result.strangers_named


def calibration(_: Sets, halves: Sequence[Half]) -> Table:
    """How often the closest person is right, on the half of the people that was not fitted to."""
    yield "confidence", "comparisons", "mean confidence", "right"
    columns = []
    for half in halves:
        at_limit, slope = half.rule.log_odds
        lead, *rest = outcomes(half.own, np.array([half.rule.base, *half.rule.weights]))
        columns.append([expit(at_limit + slope * lead), *rest])
    confidence, right, counts = np.concatenate(columns, axis=1)
    for low, high in pairwise(CONFIDENCE_BINS):
        if (inside := (low < confidence) & (confidence <= high)).any():
            means = (np.average(x[inside], weights=counts[inside]) for x in (confidence, right))
            yield f"{low} to {high}", inside.sum(), *means


def gather(data: Data) -> Iterator[tuple[str, list[Study]]]:
    for name, study in data.all_sets():
        yield name, [study]
        for size in HOUSEHOLD_SIZES if len(study.people) <= 100 else ():
            yield f"{name}, {size} enrolled", [*households(study, size)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    sets = dict(gather(Data.of(parser.parse_args())))
    compared = [compare(own, 1 if name in MAIN else SIDE_WEIGHT) for name, own in sets.items()]
    print(fitted_rule(compared))
    halves = [*split(compared)]
    for table in (held_out, all_fitted, other_rates, calibration):
        show(table.__name__, table.__doc__, table(sets, halves), ".4f")


if __name__ == "__main__":
    main()
