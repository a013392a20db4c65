"""Where and when each person was last seen. It has no socket and no clock."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace

from streamrec.client.subscriber import Item
from streamrec.mqtt.topics import Retained, Topics, payload
from streamrec.protocol.events import Heartbeat, Left, Verdict

REFRESH_S = 60  # between updates of the time of someone who stays in view


@dataclass(frozen=True, slots=True)
class Seen:
    name: str
    camera: str
    time: float


class LastSeen:
    """A track counts for good only once it has ended, since its name may yet be withdrawn."""

    def __init__(self, topics: Topics) -> None:
        self._topics = topics
        self._people: Mapping[int, str] = {}
        self._names: set[str] = set()
        self._ended: dict[str, Seen] = {}  # by name
        self._ended_states: Retained = {}  # the same, since there may be thousands
        self._in_view: dict[str, Seen] = {}  # by track

    def set_people(self, people: Mapping[int, str]) -> None:
        """By their numbers, which a rename keeps. Anyone else is forgotten."""
        renamed = {name: people.get(person) for person, name in self._people.items()}
        before, self._ended, self._ended_states = self._ended, {}, {}
        self._people, self._names = people, set(people.values())
        for seen in before.values():
            self.add(replace(seen, name=renamed[seen.name] or ""))

    def add(self, seen: Seen) -> None:
        """Of a visit that is over. The latest counts."""
        known = self._ended.get(seen.name)
        if seen.name in self._names and (not known or seen.time >= known.time):
            self._ended[seen.name] = seen
            self._ended_states.update([self._state(seen)])

    def recall(self, retained: bytes) -> None:
        """Of what an earlier run left on the broker."""
        with suppress(ValueError):
            match json.loads(retained):
                case {"name": str(name), "camera": str(camera), "time": float(time)}:
                    if math.isfinite(time):
                        self.add(Seen(name, camera, time))

    def handle(self, item: Item) -> bool:
        """Returns whether `states` may have changed."""
        before = self._in_view
        match item:
            case Verdict() | Left():
                self._in_view = {t: seen for t, seen in before.items() if t != item.track}
                if item.name and isinstance(item, Left):
                    self.add(Seen(item.name, item.camera, item.last_seen or item.time))
                elif item.name:
                    self._in_view[item.track] = Seen(item.name, item.camera, item.time)
                return True
            case Heartbeat():
                self._in_view = {}
                for face in item.present:
                    seen = before.get(face.track)
                    if not seen or seen.name != face.name or item.time - seen.time >= REFRESH_S:
                        seen = Seen(face.name or "", face.camera, item.time)
                    if face.name:
                        self._in_view[face.track] = seen
        return self._in_view != before

    def states(self) -> Retained:
        now = sorted(self._in_view.values(), key=lambda seen: seen.time)
        return self._ended_states | dict(self._state(s) for s in now if s.name in self._names)

    def _state(self, seen: Seen) -> tuple[str, str]:
        return self._topics.seen(seen.name), payload(**asdict(seen))
