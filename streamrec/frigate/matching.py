"""Says which of one camera's events shows which visit. It has no socket, clock or file.

An event's path has the person's feet, with a new point whenever they have moved by about a
twentieth of the picture. Each of our sightings is compared with where every event was then. It
speaks *for* an event if the two are close and neither has a rival, and *against* one that is far.

The two programs stamp a frame at different times, so this is tried with several shifts of time.
All the shifts that explain the scene well must give an event to the same visit.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamrec.frigate.events import Event
from streamrec.history.links import Match
from streamrec.protocol.events import Scene
from streamrec.stages.geometry import Rect

Floats = NDArray[np.float64]

SIGHTING_GAP_S = 0.15  # closer ones tell nothing new
SHIFTS_S = np.linspace(-2, 2, 17)
LINGER_S = 5.0  # for which Frigate by default keeps an event open after it has lost the person
BODY_FACES = 9.0  # from the top of a face's box down to the feet


@dataclass(frozen=True, slots=True)
class Rule:
    """A misfit of 1 is at the edge of the reach. tools/frigate.py measures the outcome."""

    slack: float = 0.03  # of the picture, added to each reach, since the path is coarse
    reach_across: float = 0.3  # of a body's width
    reach_down: float = 0.2  # of its height
    lead: float = 0.5  # in misfit, over any rival
    far: float = 2.0
    least: int = 3  # sightings that count as evidence
    odds: float = 3.0  # of those for a pair to those against it
    plausible: float = 0.75  # a shift's fit, from 0 for the worst to 1 for the best


RULE = Rule()


class Sighting(NamedTuple):
    time: float
    visit_key: str
    box: Rect  # in shares of the upright picture
    is_body: bool  # if not, it is a face
    who: int | None  # the person, 0 for a stranger, or None while that is not sure


def sightings(scene: Scene) -> Iterator[Sighting]:
    across, down = scene.size
    for visitor in scene.visitors if across else ():
        x, y, width, height = visitor.box
        box = Rect(x / across, y / down, width / across, height / down)
        who = 0 if visitor.verdict == "unknown" else visitor.person
        yield Sighting(scene.time, visitor.visit_key, box, visitor.body is not None, who)


def upright(event: Event, degrees: int) -> Event:
    """As if Frigate's picture were turned clockwise too."""
    if not (degrees and (box := event.box)):
        return event
    path = []
    for time, x, y in event.path:
        moved = _turned(box._replace(x=x - box.width / 2, y=y - box.height), degrees)
        path.append((time, moved.centre.real, moved.y + moved.height))
    return replace(event, box=_turned(box, degrees), path=tuple(path))


def _turned(box: Rect, degrees: int) -> Rect:
    for _ in range(degrees // 90):
        box = Rect(1 - box.y - box.height, box.x, box.height, box.width)
    return box


def match(
    events: Sequence[Event], seen: Sequence[Sighting], now: float, ahead_s: float = 0.0
) -> list[Match]:
    """`seen` is in the order of time. Frigate's clock is about `ahead_s` ahead of ours."""
    if not (seen and (events := [event for event in events if event.box and event.path])):
        return []
    table = _Sightings(seen)
    trials = [
        np.stack([table.misfits(event, ahead_s + shift, now + ahead_s) for event in events])
        for shift in SHIFTS_S
    ]
    fits = np.array([np.maximum(1 - misfits.min(axis=0), 0).sum() for misfits in trials])
    is_plausible = fits >= fits.min() + RULE.plausible * np.ptp(fits)
    opinions = [
        [*map(table.judge, events, *table.evidence(misfits))]
        for misfits, counts in zip(trials, is_plausible, strict=True)
        if counts
    ]
    return [_agreed(each) for each in zip(*opinions, strict=True)]


def _agreed(opinions: Sequence[Match]) -> Match:
    first, refuted = opinions[0], set.intersection(*({*each.refuted} for each in opinions))
    if all(each.visit_key == first.visit_key for each in opinions):
        return replace(first, refuted=refuted)
    return Match(first.event, refuted=refuted)


class _Sightings:
    """As arrays. Once a visit has a verdict, only sightings with that verdict speak of it."""

    def __init__(self, seen: Sequence[Sighting]) -> None:
        verdicts = {each.visit_key: each.who for each in seen if each.who is not None}
        numbers = {key: n for n, key in enumerate(dict.fromkeys(each.visit_key for each in seen))}
        self._keys, self._who = [*numbers], [verdicts.get(key) for key in numbers]
        self._visit = np.array([numbers[each.visit_key] for each in seen])
        self._counts = np.array([each.who == verdicts.get(each.visit_key) for each in seen])
        self._is_body = np.array([each.is_body for each in seen])
        self._boxes = np.array([each.box for each in seen]).T
        self._times = np.array([each.time for each in seen])
        _, self._starts, self._frame = np.unique(self._times, True, True)

    def misfits(self, event: Event, shift: float, now: float) -> Floats:
        """Of each sighting. It is infinite while the event's person may not have been there."""
        assert event.box
        times, (when, *feet) = self._times + shift, np.array(event.path).T
        last = max(when[-1] + 0.5, (event.end or now) - LINGER_S)
        during = slice(*np.searchsorted(times, [when[0], last]))
        across, down = (np.interp(times[during], when, axis) for axis in feet)
        (x, y, width, height), is_body = self._boxes[:, during], self._is_body[during]
        aside = abs(x + width / 2 - across)
        aside /= RULE.slack + np.where(is_body, RULE.reach_across, 1) * width
        tall = np.where(is_body, height, BODY_FACES * height)
        below = abs(np.minimum(y + tall, 1) - down)
        # A counter may hide the legs under a face. The snapshot then tells how much is in sight.
        below = np.where(is_body, below, np.minimum(below, abs(y + event.box.height - down)))
        below /= RULE.slack + RULE.reach_down * np.minimum(tall, 1 - y)
        misfits = np.full(len(times), np.inf)
        misfits[during] = np.hypot(aside, below)
        return misfits

    def evidence(self, misfits: Floats) -> tuple[Floats, Floats]:
        """How many sightings are for, and how many against: by event, and then by visit."""
        best = np.minimum.reduceat(misfits, self._starts, axis=1)[:, self._frame]
        in_frame = misfits < best + RULE.lead
        rivals = np.add.reduceat(in_frame, self._starts, axis=1, dtype=int)[:, self._frame]
        among_events = misfits < misfits.min(axis=0) + RULE.lead
        is_alone = in_frame & (rivals == 1) & among_events & (among_events.sum(axis=0) == 1)
        is_far = (misfits > RULE.far) & np.isfinite(misfits)
        return self._by_visit(is_alone & (misfits < 1)), self._by_visit(is_far)

    def judge(self, event: Event, pros: Floats, cons: Floats) -> Match:
        supported = np.flatnonzero(pros >= RULE.least)
        refuted = np.flatnonzero((cons >= RULE.least) & (RULE.odds * cons > pros))
        if len({self._who[visit] for visit in supported} - {None}) > 1:
            # Frigate's track has passed from one person to another.
            return Match(event.id, refuted={self._keys[v] for v in (*supported, *refuted)})
        found = Match(event.id, refuted={self._keys[visit] for visit in refuted})
        if not (fitting := np.setdiff1d(supported, refuted).tolist()):
            return found
        best = max(fitting, key=lambda visit: (bool(self._who[visit]), pros[visit]))
        return replace(found, visit_key=self._keys[best], named=bool(self._who[best]))

    def _by_visit(self, votes: NDArray[Any]) -> Floats:
        return np.array([np.bincount(self._visit, row & self._counts) for row in votes])
