"""Finds the enrolled people closest to a track, and decides whether it has earned a name."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from streamrec.dynamics import Arma, Index, Metric
from streamrec.protocol.messages import Track
from streamrec.stages.recogniser import Method

MIN_OBSERVATIONS = 2  # one lucky frame names nobody
UNKNOWN_EVIDENCE = 2.0  # the evidence needed to call a face unknown
VERDICT_VIEWS = 16  # the views whose evidence counts towards that, even if the window is shorter
HOUSEHOLD_PEOPLE = 20  # a larger gallery gets a stricter threshold


@dataclass(frozen=True, slots=True)
class Enrolled:
    """A person was enrolled or changed; or, with no models, forgotten."""

    person: int
    name: str = ""
    models: tuple[Arma, ...] = ()  # their own, then one for each face that is "not them"


@dataclass(frozen=True, slots=True)
class Match:
    person: int
    name: str
    model: Arma
    distance: float
    vetoed: bool  # one of the person's negative examples is closer than they are

    @property
    def variety(self) -> float:
        """The share of their enrolled views that lies off the main direction: 0 for one photo."""
        energy = self.model.energy**2
        explained = 1 - self.model.observation_noise * self.model.features
        return float(1 - explained * energy[0] / max(energy.sum(), 1e-30))


class People:
    def __init__(self, metric: Metric, entries: Iterable[Enrolled] = ()) -> None:
        self._metric = metric
        self._index = Index[int](metric)
        self._entries: dict[int, Enrolled] = {}
        for entry in entries:
            self.update(entry)

    def __len__(self) -> int:
        return len(self._entries)

    def update(self, entry: Enrolled) -> None:
        if entry.models:
            self._entries[entry.person] = entry
            self._index.add(entry.person, entry.models[0])
        elif self._entries.pop(entry.person, None):
            self._index.remove(entry.person)

    def comparable(self, probe: Arma) -> bool:
        """Whether the probe has as many features as the enrolled models."""
        anyone = next(iter(self._entries.values()), None)
        return not anyone or anyone.models[0].features == probe.features

    def closest(self, probe: Arma, count: int = 2) -> list[Match]:
        matches = []
        for person, distance in self._index.nearest(probe, count):
            entry = self._entries[person]
            own, *negatives = entry.models
            vetoed = any(self._metric.compare(probe, n).distance < distance for n in negatives)
            matches.append(Match(person, entry.name, own, distance, vetoed))
        return matches


def limit(method: Method, track: Track, enrolled: int, variety: float) -> float:
    """The threshold for this track, in a gallery of this size, to a person of this variety."""
    views = min(track.observations, method.window)
    # More views make a chance match less likely, but very poor ones add little.
    support = track.evidence + min(views / 2, 1.5 * track.evidence)
    rule = method.rule
    caution = rule.caution * math.exp(-support / 1.8)
    clearness = max(2 * track.clarity - 1, 0)
    headroom = float(np.interp(variety, rule.variety, rule.headroom)) * clearness
    crowding = rule.crowding * math.log10(max(enrolled / HOUSEHOLD_PEOPLE, 1))
    return method.threshold * (1 - caution - headroom - crowding)


def earns_name(method: Method, track: Track, matches: Sequence[Match], limit: float) -> bool:
    """Whether the best match is close enough, and well ahead of the runner-up."""
    if track.observations < MIN_OBSERVATIONS or not matches:
        return False
    best, *others = matches
    clear = not others or others[0].distance - best.distance >= method.rule.margin * limit
    return best.distance <= limit and clear and not best.vetoed


def keeps_name(method: Method, person: int, matches: Sequence[Match], limit: float) -> bool:
    if not matches or matches[0].person != person:
        return False
    return matches[0].distance <= limit * (1 + method.rule.slack) and not matches[0].vetoed


def is_stranger(method: Method, track: Track, matches: Sequence[Match]) -> bool:
    """Whether a track with no name has been seen well enough to say that it will get none."""
    reach = method.threshold * (1 + method.rule.slack)
    far = not matches or matches[0].vetoed or matches[0].distance > reach
    # The views that have left a short window are taken to have been as good as those in it.
    evidence = track.evidence * max(min(track.observations, VERDICT_VIEWS) / method.window, 1)
    return evidence >= (UNKNOWN_EVIDENCE if far else 3 * UNKNOWN_EVIDENCE)


def outranks(method: Method, distance: float, other: float, limit: float) -> bool:
    """Whether one face is plainly closer to a person than another face is."""
    return other - distance >= method.rule.slack * limit
