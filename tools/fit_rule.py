"""Fits the decision rule, and checks it on other people: python -m tools.fit_rule DATA

The weights are those that leave the fewest enrolled visits unnamed, while in every set, the hardest
included, strangers are named less often than the default rate allows. Each set is tried with its
whole gallery, and with galleries of 5 people and of 1. No weight may be negative. The tail of the
strangers' cosines then gives the step to other rates, and a logistic regression turns the lead over
the needed cosine into a confidence.

All are fitted to everyone, for `Rule` in streamrec/stages/recogniser.py. They are also fitted to
every second person and checked on the rest, both ways round, for docs/accuracy.md.
"""

import argparse
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from streamrec.evaluation.study import ProbeVisit, Study
from streamrec.evaluation.trials import Share, share
from streamrec.stages import decision
from streamrec.stages.decision import Enrolled, People
from streamrec.stages.recogniser import Rule, Terms
from streamrec.stages.rule import DEFAULT_FALSE_NAME_RATE, terms
from tools.accuracy_data import LISTS, Data, add_arguments, households
from tools.tables import Table, show

HEADROOM = 0.005  # of cosine: the rate must hold with every stranger this much closer
# A visit counts as partly named within about this of the needed cosine, so the search has a slope.
BLUR = 0.015
FEW_MISSES = 0.005  # added to each set's share, so that one with none does not rule the fit
SIDE_WEIGHT = 0.15  # of the misses in any but the main sets
MAIN = *LISTS, "poses, 24 px"
HOUSEHOLD_SIZES = 5, 1
RATES = 0.01, 0.001, 0.0001
MANY_STRANGERS = 1000  # a set with fewer cannot show a tail
CONFIDENCE_BINS = 0, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999, 1

Floats = NDArray[np.float64]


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

    def leads(self, weights: Floats, right: bool) -> Floats:
        """For each visit, the most by which a right, or a wrong, match passed the needed cosine."""
        chosen = self.alone & (self.right == right)
        leads = np.full(len(self.visitors), -1.0)
        np.maximum.at(leads, self.visit[chosen], (self.cosine - self.terms @ weights)[chosen])
        return leads

    def bar(self, weights: Floats, rate: float) -> float:
        """The lead that no more than this share of the strangers pass."""
        leads = np.sort(self.leads(weights, right=False)[self.stranger])
        return float(leads[-1 - int(rate * len(leads))])

    def only(self, kept: NDArray[np.bool_]) -> "Comparisons":
        """Of some of the visits."""
        rows = kept[self.visit]
        refits = (part[rows] for part in (self.cosine, self.terms, self.right, self.alone))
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
    tracks = {(t.id, t.observations): t for frame in visit.frames for t in frame.tracks}
    for track in tracks.values():
        if track.model and track.observations >= decision.MIN_OBSERVATIONS:
            matches = people.closest(track.model)
            best = matches[0]
            known = terms(study.method, track, best, people)
            alone = decision.earns_name(study.method, track, matches, limit=best.distance)
            yield math.cos(best.distance), (1, *known), best.name == visit.clip.person, alone


def fit_weights(sets: Sequence[Comparisons]) -> Floats:
    """The base, and then the weight of each term."""

    def missed(weights: Floats) -> float:
        """The logarithm of the geometric mean, so that halving any set's misses counts alike."""
        known = [s for s in sets if not s.stranger.all()]
        shares = [expit(-s.leads(weights, right=True)[~s.stranger] / BLUR).mean() for s in known]
        logarithms = np.log(FEW_MISSES + np.array(shares))
        return float(np.average(logarithms, weights=[s.weight for s in known]))

    def room(weights: Floats) -> Floats:
        return np.array([-s.bar(weights, DEFAULT_FALSE_NAME_RATE) - HEADROOM for s in sets])

    count = len(Terms._fields)
    found = minimize(
        missed,
        [0.3, *[0.1] * count],
        method="SLSQP",
        bounds=[(None, None), *[(0, None)] * count],
        constraints={"type": "ineq", "fun": room},
        options={"maxiter": 200, "ftol": 1e-6},
    )
    if room(found.x).min() < -HEADROOM:
        raise SystemExit(f"no weights were found that keep the strangers out: {found.message}")
    return np.asarray(found.x)


def fit_rate_step(sets: Sequence[Comparisons], weights: Floats) -> float:
    """How much closer than one stranger in 100 one in 1,000 comes."""
    large = (s for s in sets if s.stranger.sum() >= MANY_STRANGERS)
    return float(np.median([s.bar(weights, 0.001) - s.bar(weights, 0.01) for s in large]))


def outcomes(sets: Sequence[Comparisons], weights: Floats) -> tuple[Floats, ...]:
    """Of every refit: its lead, whether it was right, and how much it counts.

    Each set counts alike, and in each the strangers count as much as the enrolled.
    """
    columns = []
    for s in (s for s in sets if s.right.any()):
        stranger = s.stranger[s.visit]
        counts = 1 / np.bincount(stranger)[stranger.astype(int)]
        columns.append([s.cosine - s.terms @ weights, s.right, counts])
    return tuple(np.concatenate(columns, axis=1))


def fit_log_odds(sets: Sequence[Comparisons], weights: Floats) -> Floats:
    lead, right, counts = outcomes(sets, weights)
    sign = 2 * right - 1
    return np.asarray(
        minimize(lambda w: -counts @ log_expit(sign * (w[0] + w[1] * lead)), [0, 1]).x
    )


def halves(sets: dict[str, Comparisons]) -> list[dict[str, Comparisons]]:
    """The visits of every second person, and those of the rest, to the same galleries."""
    first = sorted({name for s in sets.values() for name in s.visitors})[::2]
    return [
        {name: s.only(np.isin(s.visitors, first) == side) for name, s in sets.items()}
        for side in (True, False)
    ]


def held_out(parts: Sequence[dict[str, Comparisons]], fits: Sequence[Floats]) -> Table:
    """Each half of the people, under the weights that were fitted to the other half."""
    yield "set", "named", "strangers named"
    for name in parts[0]:
        named, false = [], []
        for part, weights in zip(parts, fits[::-1], strict=True):
            s = part[name]
            named += list(s.leads(weights, right=True)[~s.stranger] >= 0)
            false += list(s.leads(weights, right=False)[s.stranger] >= 0)
        yield name, _share(named), _share(false)


def other_rates(parts: Sequence[dict[str, Comparisons]], fits: Sequence[Floats]) -> Table:
    """The main sets together, each half of the people under the rule of the other half."""
    yield "`false_name_rate`", "named", "strangers named"
    for rate in RATES:
        named, false = [], []
        for fitted, checked, weights in zip(parts, parts[::-1], fits, strict=True):
            step = fit_rate_step([*fitted.values()], weights)
            needed = step * math.log10(DEFAULT_FALSE_NAME_RATE / rate)
            for s in (checked[name] for name in MAIN):
                named += list(s.leads(weights, right=True)[~s.stranger] >= needed)
                false += list(s.leads(weights, right=False)[s.stranger] >= needed)
        yield f"{rate:g}", _share(named), _share(false)


def _share(passed: Sequence[np.bool_]) -> Share:
    return share(int(sum(passed)), len(passed))


def calibration(parts: Sequence[dict[str, Comparisons]], fits: Sequence[Floats]) -> Table:
    """How often the closest person is right, on the half of the people that was not fitted to."""
    yield "confidence", "comparisons", "mean confidence", "right"
    columns = []
    for fitted, checked, weights in zip(parts, parts[::-1], fits, strict=True):
        at_limit, slope = fit_log_odds([*fitted.values()], weights)
        lead, *rest = outcomes([*checked.values()], weights)
        columns.append([expit(at_limit + slope * lead), *rest])
    confidence, right, counts = np.concatenate(columns, axis=1)
    for low, high in pairwise(CONFIDENCE_BINS):
        if (inside := (low < confidence) & (confidence <= high)).any():
            means = (np.average(x[inside], weights=counts[inside]) for x in (confidence, right))
            yield f"{low} to {high}", inside.sum(), *means


def fitted_rule(sets: Sequence[Comparisons]) -> Rule:
    weights = fit_weights(sets).round(3)
    at_limit, slope = fit_log_odds(sets, weights).round(1).tolist()
    base, *rest = weights.tolist()
    step = round(fit_rate_step(sets, weights), 3)
    return Rule(base, Terms(*rest), step, (at_limit, slope))


def gather(data: Data) -> Iterator[tuple[str, Comparisons]]:
    for name, study in data.all_sets():
        yield name, compare([study], 1 if name in MAIN else SIDE_WEIGHT)
        for size in HOUSEHOLD_SIZES if len(study.people) <= 100 else ():
            yield f"{name}, {size} enrolled", compare(households(study, size), SIDE_WEIGHT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    sets = dict(gather(Data.of(parser.parse_args())))
    print(fitted_rule([*sets.values()]))
    parts = halves(sets)
    fits = [fit_weights([*part.values()]) for part in parts]
    for table in (held_out, other_rates, calibration):
        show(table.__name__, table.__doc__, table(parts, fits), ".4f")


if __name__ == "__main__":
    main()
