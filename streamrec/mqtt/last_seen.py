"""Where and when each person was last seen: their latest visit, as the history has it now.

A sighting from before what the history keeps is remembered here, and by the broker.
"""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

from streamrec.client.subscriber import Item
from streamrec.history import Filter, History
from streamrec.mqtt.topics import Retained, Topics, payload
from streamrec.protocol.events import Exited, Heartbeat, VisitEvent
from streamrec.protocol.history import Roster

REFRESH_S = 60  # between updates of the time of someone who stays in view


@dataclass(frozen=True, slots=True)
class Seen:
    name: str
    camera: str
    time: float


class LastSeen:
    """`ask` takes a function of the history and its arguments, and gives None if it fails."""

    def __init__(self, topics: Topics, ask: Callable[..., Any]) -> None:
        self._topics, self._ask = topics, ask
        self._roster, self._revision = Roster(), object()
        self._kept_since = math.inf
        self._visits: dict[str, Seen] = {}  # by name
        self._earlier: dict[str, Seen] = {}
        self._in_view: dict[str, str] = {}  # the name of each visit that has one, by its key
        self._due: set[str] = set()  # those who are to be looked up
        self._states: Retained | None = None  # kept, since there may be thousands

    def set_people(self, roster: Roster) -> None:
        """A sighting follows a rename. Anyone who is not enrolled is forgotten."""
        names, renamed = dict(roster.members), {name: name for _, name in roster.members}
        if roster.since(self._roster.mark) is not None:
            renamed = {
                old: names[person] for person, old in self._roster.members if person in names
            }
        self._visits, self._earlier = (
            {renamed[n]: replace(seen, name=renamed[n]) for n, seen in each.items() if n in renamed}
            for each in (self._visits, self._earlier)
        )
        self._roster, self._states, self._revision = roster, None, object()

    def recall(self, retained: bytes) -> None:
        """Of what an earlier run left on the broker."""
        with suppress(ValueError):
            match json.loads(retained):
                case {"name": str(name), "camera": str(camera), "time": float(time)}:
                    if math.isfinite(time):
                        self._remember(Seen(name, camera, time))

    def handle(self, item: Item) -> bool:
        """Returns whether `states` may have changed."""
        match item:
            case VisitEvent():
                self._due |= {*filter(None, [self._in_view.pop(item.visit_key, None), item.name])}
                if item.name and not isinstance(item, Exited):
                    self._in_view[item.visit_key] = item.name
            case Heartbeat():
                before = {*self._in_view.values()}
                self._in_view = {v.visit_key: v.name for v in item.visitors if v.name}
                names = {*self._in_view.values()}
                self._due |= before ^ names
                known = (self._visits[name] for name in names & self._visits.keys())
                self._due |= {seen.name for seen in known if item.time - seen.time >= REFRESH_S}
                if (revision := self._ask(History.state, "revision")) not in (self._revision, None):
                    self._revision = revision
                    self._due |= {name for _, name in self._roster.members}
            case _:
                return False
        due = (
            {p: name for p, name in self._roster.members if name in self._due} if self._due else {}
        )
        if due and (answer := self._ask(latest_visits, due, item.time)):
            self._kept_since, found = answer
            for seen in filter(None, [self._visits.pop(name, None) for name in self._due]):
                self._remember(seen)
            self._visits |= found
            self._due, self._states = set(), None
        return self._states is None

    def states(self) -> Retained:
        if self._states is None:
            earlier = {
                n: seen for n, seen in self._earlier.items() if seen.time <= self._kept_since
            }
            known, names = earlier | self._visits, {name for _, name in self._roster.members}
            self._states = {
                self._topics.seen(name): payload(**asdict(seen))
                for name, seen in known.items()
                if name in names
            }
        return self._states

    def _remember(self, seen: Seen) -> None:
        """A later one is not lost by expiry, so if the history lacks it, it was erased."""
        known = self._earlier.get(seen.name)
        if seen.time <= self._kept_since and (not known or seen.time >= known.time):
            self._earlier[seen.name], self._states = seen, None


def latest_visits(
    history: History, people: dict[int, str], now: float
) -> tuple[float, dict[str, Seen]]:
    """The last to be recorded, since a visit's date may be wrong."""
    query = "SELECT max(id) FROM visits WHERE who = (SELECT id FROM people WHERE person = ?)"
    latest = map(history.visit, filter(None, (history.file.value(query, p) for p in people)))
    with history.file.transaction():
        return history.state("kept since"), {
            name: Seen(name, visit.camera, visit.end or now)
            for visit in [*latest, *history.in_view(Filter())]
            if (name := people.get(visit.person or 0))
        }
