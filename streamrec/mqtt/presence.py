"""Turns visits into the retained states of people and cameras.

Who has left is held for a while. So is the name of a body that is in doubt, from when the doubt
began, unless the visit gets a verdict meanwhile.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass

from streamrec.client.subscriber import Connection, Item
from streamrec.mqtt.topics import OFFLINE, ONLINE, Retained, Topics, payload
from streamrec.protocol.events import CameraChanged, Exited, Heartbeat, VisitEvent, Visitor

FIRST_LOOK_S = 3.0  # for a camera that comes up to name those who are there already


@dataclass(frozen=True, slots=True)
class _Sighting:
    camera: str
    name: str | None = None
    stranger: bool = False


def _sighting(visitor: Visitor) -> _Sighting:
    return _Sighting(visitor.camera, visitor.name, visitor.verdict == "unknown")


class Occupancy:
    """`set_people`, `handle` and `expire` return whether `states` may have changed."""

    def __init__(self, topics: Topics, hold: float, stranger_hold: float | None = None) -> None:
        self.cameras: dict[str, bool] = {}  # whether each is up
        self._paused: set[str] = set()
        self._topics, self._hold = topics, hold
        self._stranger_hold = hold if stranger_hold is None else stranger_hold
        self._online = self._watching = False
        self._up_since = math.inf  # since when some camera has been up
        self.enrolled: frozenset[str] = frozenset()
        self._absent: Retained = {topics.people: payload(people=[])}
        self._visits: dict[str, Visitor] = {}  # by key
        self._doubts: dict[str, tuple[_Sighting, float]] = {}  # by key: who it was, and until when
        self._held: dict[_Sighting, float] = {}  # until when

    def set_people(self, names: frozenset[str]) -> bool:
        """These are all the people now. Any other name is kept out of every state."""
        if names is self.enrolled:
            return False
        self.enrolled = names
        self._absent = {self._topics.people: payload(people=sorted(names))}
        self._absent |= dict(self._person(name, ()) for name in sorted(names))
        self._held = {
            _Sighting(s.camera, s.name if s.name in names else None, s.stranger): until
            for s, until in sorted(self._held.items(), key=lambda held: held[1])
        }
        self._doubts = {key: doubt for key, doubt in self._doubts.items() if doubt[0].name in names}
        return True

    def handle(self, item: Item, now: float) -> bool:
        match item:
            case Heartbeat():
                return self._correct(item, now)
            case Exited():
                self._end(item, now)
            case VisitEvent():
                self._see(Visitor.of(item), now)
            case CameraChanged():
                self.cameras = self.cameras | {item.camera: item.up}
                (self._paused.add if item.paused else self._paused.discard)(item.camera)
            case Connection(up=False):
                self.go_offline()
            case _:
                return False
        return True

    def expire(self, now: float) -> bool:
        over = [sighting for sighting, until in self._held.items() if until <= now]
        for sighting in over:
            del self._held[sighting]
        lapsed = [key for key, (_, until) in self._doubts.items() if until <= now]
        for key in lapsed:
            del self._doubts[key]
        self._up_since = min(self._up_since, now) if any(self.cameras.values()) else math.inf
        watched, self._watching = self._watching, now - self._up_since >= FIRST_LOOK_S
        return bool(over or lapsed) or watched != self._watching

    def go_offline(self) -> None:
        """The daemon is gone, so nobody is known to be anywhere."""
        self._online = self._watching = False
        self._visits, self._doubts, self._held = {}, {}, {}
        self.cameras = dict.fromkeys(self.cameras, False)

    def states(self) -> Retained:
        """In the order of publishing: nothing stale may be seen while a flag is online."""
        seen = {*self._in_view(), *self._held, *(who for who, _ in self._doubts.values())}
        names = self.enrolled.intersection(sighting.name for sighting in seen)
        people = dict(self._person(n, {s.camera for s in seen if s.name == n}) for n in names)
        cameras = dict(self._camera(c, [s for s in seen if s.camera == c]) for c in self.cameras)
        flags = {self._topics.status: self._online, self._topics.watching: self._watching}
        first = {topic: OFFLINE for topic, is_on in flags.items() if not is_on}
        last = {topic: ONLINE for topic, is_on in reversed(flags.items()) if is_on}
        return first | self._absent | people | cameras | last

    def _see(self, visitor: Visitor, now: float) -> None:
        key = visitor.visit_key
        before, self._visits[key] = self._visits.get(key), visitor
        if visitor.verdict != "unsure":
            self._doubts.pop(key, None)
        elif before and before.name in self.enrolled:
            self._doubts[key] = _sighting(before), now + self._hold

    def _end(self, event: Exited, now: float) -> None:
        before, visitor = self._visits.get(event.visit_key), Visitor.of(event)
        # A visit that outlasted its picture had a body, so somebody held that up.
        is_picture = event.verdict == "spoof" and not (before and before.verdict == "spoof")
        self._see(visitor, now)
        del self._visits[event.visit_key]
        # What comes before the first heartbeat ends a visit of a daemon that was killed.
        if event.duplicate_of or is_picture or not self._online:
            self._doubts.pop(event.visit_key, None)
            return
        self._held[_Sighting(event.camera, event.name)] = now + self._hold
        if event.verdict == "unknown":
            self._held[_sighting(visitor)] = now + self._stranger_hold

    def _correct(self, beat: Heartbeat, now: float) -> bool:
        """A visit whose end was missed is not held, for its name may have been withdrawn too."""
        before = self._online, self._in_view(), dict(self._doubts), self.cameras, self._paused
        for visitor in beat.visitors:
            self._see(visitor, now)
        self._visits = {visitor.visit_key: visitor for visitor in beat.visitors}
        self._online, self.cameras = True, beat.cameras
        self._paused = set(beat.household.paused if beat.household else ())
        return before != (self._online, self._in_view(), self._doubts, self.cameras, self._paused)

    def _in_view(self) -> set[_Sighting]:
        return {*map(_sighting, self._visits.values())}

    def _person(self, name: str, cameras: Collection[str]) -> tuple[str, str]:
        state = payload(name=name, present=bool(cameras), cameras=sorted(cameras))
        return self._topics.person(name), state

    def _camera(self, camera: str, seen: list[_Sighting]) -> tuple[str, str]:
        paused = camera in self._paused
        return self._topics.camera(camera), payload(
            camera=camera,
            up=self.cameras[camera],
            paused=paused,
            occupied=None if paused else bool(seen),
            stranger=None if paused else any(sighting.stranger for sighting in seen),
            people=sorted(self.enrolled.intersection(sighting.name for sighting in seen)),
        )
