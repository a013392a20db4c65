"""Finds the enrolled people closest to a track, and decides whether it has earned a name."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from streamrec.dynamics import Arma, Index, Metric
from streamrec.protocol.messages import Track
from streamrec.stages.recogniser import Method

MIN_OBSERVATIONS = 2  # one lucky frame names nobody
UNKNOWN_EVIDENCE = 2.0  # the evidence needed to call a face unknown
VERDICT_VIEWS = 16  # the views whose evidence counts towards that, even if the window is shorter

MAX_COHORT_COSINE = 0.4  # so that one relative, or someone enrolled twice, is no whole cohort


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


@dataclass(frozen=True, slots=True)
class Streak:
    """How many of a track's models in a row have been within the limit of the same person."""

    person: int | None = None
    length: int = 0
    observations: int = 0  # of the last model, which counts once however often it is compared

    def after(self, track: Track, best: Match | None, limit: float) -> "Streak":
        if best is None or best.distance > limit:
            return Streak()
        before = self if self.person == best.person else Streak()
        is_new = track.observations != before.observations
        return Streak(best.person, before.length + is_new, track.observations)


class People:
    def __init__(self, metric: Metric, entries: Iterable[Enrolled] = ()) -> None:
        self._metric = metric
        self._index = Index[int](metric)
        self._entries: dict[int, Enrolled] = {}
        self._directions: NDArray[np.float32] | None = None  # gathered anew after a change
        for entry in entries:
            self.update(entry)

    def __len__(self) -> int:
        return len(self._entries)

    def update(self, entry: Enrolled) -> None:
        self._directions = None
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

    def cohort(self, probe: Arma, best: Match) -> float:
        """The root mean square of the cosines from the probe and its match to everyone else.

        It is high when they share a camera, a light or a family, and then so is a stranger's best.
        """
        if self._directions is None:
            mains = [entry.models[0].observation[:, 0] for entry in self._entries.values()]
            self._directions = np.array(mains, np.float32)
        pair = np.array([probe.observation[:, 0], best.model.observation[:, 0]], np.float32)
        everyone, match = (
            np.minimum(np.square(directions @ pair.T), MAX_COHORT_COSINE**2).sum()
            for directions in (self._directions, pair[1])
        )
        return math.sqrt(max(everyone - match, 0) / (2 * max(len(self) - 1, 1)))


def earns_name(
    method: Method, track: Track, matches: Sequence[Match], limit: float, streak: int
) -> bool:
    """Whether the best match is close enough, and well ahead of the runner-up.

    Each view is another chance for a stranger, so a match must be closer until it has lasted.
    """
    if track.observations < MIN_OBSERVATIONS or not matches:
        return False
    best, *others = matches
    clear = not others or others[0].distance - best.distance >= method.rule.margin * limit
    if method.false_name_rate and streak < method.rule.lasting_streak:
        limit = math.acos(min(math.cos(limit) + method.rule.brief_cosine, 1))
    return best.distance <= limit and clear and not best.vetoed


def keeps_name(method: Method, person: int, matches: Sequence[Match], limit: float) -> bool:
    if not matches or matches[0].person != person:
        return False
    return matches[0].distance <= limit * (1 + method.rule.slack) and not matches[0].vetoed


def is_stranger(method: Method, track: Track, matches: Sequence[Match], limit: float) -> bool:
    """Whether a track with no name has been seen well enough to say that it will get none."""
    reach = max(method.threshold, limit) * (1 + method.rule.slack)
    far = not matches or matches[0].vetoed or matches[0].distance > reach
    # The views that have left a short window are taken to have been as good as those in it.
    evidence = track.evidence * max(min(track.observations, VERDICT_VIEWS) / method.window, 1)
    return evidence >= (UNKNOWN_EVIDENCE if far else 3 * UNKNOWN_EVIDENCE)


def may_be(method: Method, people: People, face: Arma) -> Match | None:
    """Whom a face with no name is near enough to be worth a user's look."""
    near = (m for m in people.closest(face, count=1) if m.distance <= method.threshold)
    return next((match for match in near if not match.vetoed), None)


def outranks(method: Method, distance: float, other: float, limit: float) -> bool:
    """Whether one face is plainly closer to a person than another face is."""
    return other - distance >= method.rule.slack * limit
