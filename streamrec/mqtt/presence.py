"""Turns events into the retained states of people and cameras. Who has left is held for a while."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from streamrec.client.subscriber import Connection, Item
from streamrec.mqtt.topics import OFFLINE, ONLINE, Retained, Topics, payload
from streamrec.protocol.events import Appeared, CameraChanged, Heartbeat, Left, Verdict

FIRST_LOOK_S = 3.0  # for a camera that comes up to name those who are there already


@dataclass(frozen=True, slots=True)
class _Sighting:
    camera: str
    name: str | None = None
    stranger: bool = False


class Occupancy:
    """`set_people`, `handle` and `expire` return whether `states` may have changed."""

    def __init__(self, topics: Topics, hold: float, stranger_hold: float | None = None) -> None:
        self.cameras: dict[str, bool] = {}  # whether each is up
        self._topics, self._hold = topics, hold
        self._stranger_hold = hold if stranger_hold is None else stranger_hold
        self._online = self._watching = False
        self._up_since = math.inf  # since when some camera has been up
        self.enrolled: frozenset[str] = frozenset()
        self._absent: Retained = {topics.people: payload(people=[])}
        self._tracks: dict[str, _Sighting] = {}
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
        return True

    def handle(self, item: Item, now: float) -> bool:
        match item:
            case Heartbeat():
                return self._correct(item)
            case Appeared():
                self._tracks[item.track] = _Sighting(item.camera)
            case Verdict():
                self._tracks[item.track] = _Sighting(item.camera, item.name, item.name is None)
            # What comes before the first heartbeat ends a visit of a daemon that was killed.
            case Left() if item.spoof or not self._online:
                self._tracks.pop(item.track, None)
            case Left():
                last = self._tracks.pop(item.track, _Sighting(item.camera))
                self._held[_Sighting(item.camera, item.name)] = now + self._hold
                if last.stranger and item.name is None:
                    self._held[_Sighting(item.camera, stranger=True)] = now + self._stranger_hold
            case CameraChanged():
                self.cameras = self.cameras | {item.camera: item.up}
            case Connection(up=False):
                self.go_offline()
        return True

    def expire(self, now: float) -> bool:
        over = [sighting for sighting, until in self._held.items() if until <= now]
        for sighting in over:
            del self._held[sighting]
        self._up_since = min(self._up_since, now) if any(self.cameras.values()) else math.inf
        watched, self._watching = self._watching, now - self._up_since >= FIRST_LOOK_S
        return bool(over) or watched != self._watching

    def go_offline(self) -> None:
        """The daemon is gone, so nobody is known to be anywhere."""
        self._online = self._watching = False
        self._tracks, self._held = {}, {}
        self.cameras = dict.fromkeys(self.cameras, False)

    def states(self) -> Retained:
        """In the order of publishing: nothing stale may be seen while a flag is online."""
        seen = {*self._tracks.values(), *self._held}
        names = self.enrolled.intersection(sighting.name for sighting in seen)
        people = dict(self._person(n, {s.camera for s in seen if s.name == n}) for n in names)
        cameras = dict(self._camera(c, [s for s in seen if s.camera == c]) for c in self.cameras)
        flags = {self._topics.status: self._online, self._topics.watching: self._watching}
        first = {topic: OFFLINE for topic, is_on in flags.items() if not is_on}
        last = {topic: ONLINE for topic, is_on in reversed(flags.items()) if is_on}
        return first | self._absent | people | cameras | last

    def _correct(self, beat: Heartbeat) -> bool:
        """A track whose end was missed is not held, for its name may have been withdrawn too."""
        before = self._online, self._tracks, self.cameras
        self._tracks = {f.track: _Sighting(f.camera, f.name, f.unknown) for f in beat.present}
        self._online, self.cameras = True, beat.cameras
        return before != (self._online, self._tracks, self.cameras)

    def _person(self, name: str, cameras: Collection[str]) -> tuple[str, str]:
        state = payload(name=name, present=bool(cameras), cameras=sorted(cameras))
        return self._topics.person(name), state

    def _camera(self, camera: str, seen: list[_Sighting]) -> tuple[str, str]:
        return self._topics.camera(camera), payload(
            camera=camera,
            up=self.cameras[camera],
            occupied=bool(seen),
            stranger=any(sighting.stranger for sighting in seen),
            people=sorted(self.enrolled.intersection(sighting.name for sighting in seen)),
        )
