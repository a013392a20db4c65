"""Numbers what is published, and remembers enough to end what a dead stage left open."""

import itertools
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from streamrec.protocol.events import (
    Appeared,
    CameraChanged,
    Entered,
    Exited,
    GalleryChanged,
    Heartbeat,
    Household,
    Identified,
    Judged,
    Left,
    Presence,
    Published,
    Report,
    Scene,
    Score,
    TrackEvent,
    Verdict,
    Visiting,
    Visitor,
)
from streamrec.protocol.history import Change, Roster
from streamrec.protocol.monitoring import Ending

RECENT_VISITS, RECENT_S = 20, 86400.0  # of each camera, for its diagnosis
SETTLED_S = 3.0  # before a visit that goes on counts in it, since people come closer
_UNCONNECTED = "it has not connected yet"

P = TypeVar("P", bound=Published)
T = TypeVar("T", bound=TrackEvent)


@dataclass(slots=True)
class _OpenTrack:
    presence: Presence
    first_seen: float
    last_seen: float
    person: int | None = None


@dataclass(slots=True)
class _OpenVisit:
    visitor: Visitor
    number: int
    first_seen: float
    last_seen: float
    verdict: str = ""  # as the history has it, which keeps a name while the body is in doubt
    flaws: dict[str, str] = field(default_factory=dict)  # by track

    def ending(self) -> Ending:
        """One good view of the face is enough."""
        flaws = Counter(self.flaws.values())
        flaw = "" if "" in flaws else max(flaws, key=flaws.__getitem__, default="")
        return Ending(self.verdict, flaw, self.last_seen)


class Ledger:
    def __init__(self, run: str) -> None:
        self.run = run
        self.mark: int | None = None  # up to which the gallery's log has been announced
        self.household: Household | None = None  # as a daemon last announced it
        self._latest: Counter[str] = Counter()
        self._open: dict[str, _OpenTrack] = {}
        self._visits: dict[str, _OpenVisit] = {}
        self._numbers = itertools.count(1)  # of visits, unless a history gives its own
        self._ended: dict[str, deque[Ending]] = defaultdict(lambda: deque(maxlen=RECENT_VISITS))
        self._cameras: dict[str, bool] = {}
        self._reasons: dict[str, str] = {}  # why each camera last came up or went down
        self._configured: dict[str, bool] = {}  # heartbeats list these, even if never heard of
        self._removed: set[str] = set()

    @property
    def paused(self) -> tuple[str, ...]:
        return self.household.paused if self.household else ()

    def configure(self, cameras: Collection[str]) -> None:
        self._removed = (self._removed | set(self._configured)) - set(cameras)
        self._configured = dict.fromkeys(cameras, False)

    def publish(self, report: Report) -> list[Published]:
        news: Report | None = report
        match report:
            case _ if report.camera in self.paused:  # it was on its way
                news = None
            case CameraChanged():
                self._reasons[report.camera] = report.reason
                news = None if self._cameras.get(report.camera) == report.up else report
                self._cameras[report.camera] = report.up
            case Entered() | Judged() | Exited():
                news = self._note_visit(report)
            case TrackEvent():
                news = self._note_track(report)
            case Scene():
                self._note_scene(report)
        return [self._stamp(news)] if news else []

    def announce(self, household: Household, time: float) -> list[Published]:
        """A heartbeat, after the ends of whatever a camera that is now paused had in view."""
        before, now = set(self.paused), set(household.paused)
        stamped = self.end_tracks(time, now - before)
        for camera in sorted(before ^ now):
            is_paused = camera in now
            reason = self._reasons[camera] = "it is paused" if is_paused else _UNCONNECTED
            self._cameras[camera] = False
            change = CameraChanged(time=time, camera=camera, up=False, reason=reason)
            stamped.append(self._stamp(replace(change, paused=is_paused)))
        self.household = household
        return [*stamped, self.heartbeat(time)]

    def _note_scene(self, scene: Scene) -> None:
        for face in scene.faces:
            if seen := self._open.get(face.track):
                seen.presence, seen.last_seen = face, scene.time
            if visit := self._visits.get(face.visit_key):
                visit.flaws[face.track] = face.flaw
        for visitor in scene.visitors:
            if visit := self._visits.get(visitor.visit_key):
                visit.visitor, visit.last_seen = visitor, scene.time

    def _note_visit(self, event: Visiting) -> Visiting | None:
        """None if it is from a matcher whose visits have been ended for it."""
        key, visitor = event.visit_key, Visitor.of(event)
        if isinstance(event, Entered):
            number = event.visit or next(self._numbers)  # a recorded event has one
            self._visits[key] = _OpenVisit(visitor, number, event.time, event.time)
        if not (visit := self._visits.get(key)):
            return None
        visit.visitor = visitor
        if (visit.verdict, event.verdict) != ("identified", "unsure"):
            visit.verdict = event.verdict
        if isinstance(event, Exited):
            del self._visits[key]
            if not event.duplicate_of:
                self._ended[event.camera].append(visit.ending())
            event = replace(event, first_seen=visit.first_seen, last_seen=visit.last_seen)
        return replace(event, visit=visit.number)

    def _note_track(self, event: T) -> T | None:
        """Likewise."""
        if visit := self._visits.get(event.visit_key):
            event = replace(event, visit=visit.number)
        if isinstance(event, Appeared):
            face = Presence(event.camera, event.track, event.box, None, False, "", event.visit_key)
            self._open[event.track] = _OpenTrack(face, event.time, event.time)
        if not (was := self._open.get(event.track)):
            return event if isinstance(event, Score) else None
        if isinstance(event, Verdict):
            name = event.name
            was.presence = replace(was.presence, box=event.box, name=name, unknown=name is None)
            was.person = event.person if isinstance(event, Identified) else None
        if isinstance(event, Left):
            del self._open[event.track]
            seen: dict[str, Any] = {"first_seen": was.first_seen, "last_seen": was.last_seen}
            return replace(event, person=was.person, flaw=was.presence.flaw, **seen)
        return event

    def follow(self, roster: Roster, time: float) -> list[Published]:
        """An event for each change to the gallery. The first roster only says how things stand."""
        before, self.mark = self.mark, roster.mark or self.mark or 0
        names, changes = dict(roster.members), () if before is None else roster.since(before)
        if changes is None:
            changes = tuple(Change(0, "enrolled", person) for person in names)
        events: list[Published] = []
        for each in changes:
            word = each.change if each.change in ("enrolled", "renamed") else "forgotten"
            name = names.get(each.person)
            if (name is None) == (word == "forgotten"):  # else a later change has undone it
                about = {"person": each.person, "name": name, "heir": each.heir}
                events.append(self._stamp(GalleryChanged(time=time, change=word, **about)))  # type: ignore[arg-type]
        return events

    def take_over(self, ended: Iterable[tuple[str, Ending]], ends: Iterable[P]) -> list[P]:
        """From an earlier run: each camera's last visits, and the ends of those that were open."""
        for camera, ending in ended:
            self._ended[camera].append(ending)
        return [*map(self._stamp, ends)]

    def outage(self, cameras: Collection[str] | None, reason: str, time: float) -> list[Published]:
        """Nobody watches these cameras now (with None: any), so their tracks end."""
        stamped = self.end_tracks(time, cameras)
        for camera in self._configured | self._cameras if cameras is None else cameras:
            stamped += self.publish(
                CameraChanged(time=time, camera=camera, up=False, reason=reason)
            )
        return stamped

    def end_tracks(self, time: float, cameras: Collection[str] | None = None) -> list[Published]:
        """A `left` for each open track and an `exited` for each visit, of some cameras or all."""
        ends: list[Left | Exited] = [
            Left(
                time=time,
                camera=face.camera,
                track=face.track,
                box=face.box,
                name=face.name,
                visit_key=face.visit_key,
            )
            for face in self._present()
        ]
        ends += (visitor.event(Exited, time) for visitor in self._visitors())
        chosen = (end for end in ends if cameras is None or end.camera in cameras)
        return [stamped for end in chosen for stamped in self.publish(end)]

    def heartbeat(self, time: float) -> Heartbeat:
        latest, present = dict(self._latest), self._present()
        heard = {name: up for name, up in self._cameras.items() if up or name not in self._removed}
        cameras = self._configured | heard
        beat = Heartbeat(time=time, latest=latest, present=present, cameras=cameras)
        return self._stamp(replace(beat, visitors=self._visitors(), household=self.household))

    def endings(self, camera: str, time: float) -> list[Ending]:
        """Of the camera's recent visits, and of those that have gone on for a while."""
        visits = (visit for visit in self._visits.values() if visit.visitor.camera == camera)
        lasting = (v.ending() for v in visits if v.last_seen - v.first_seen >= SETTLED_S)
        return [
            *(ending for ending in self._ended[camera] if time - ending.time < RECENT_S),
            *lasting,
        ]

    def cameras_up(self) -> list[str]:
        return [camera for camera, up in self._cameras.items() if up]

    def visits(self) -> tuple[str, ...]:
        return tuple(self._visits)

    def reason(self, camera: str) -> str:
        """Why it is down."""
        return self._reasons.get(camera, _UNCONNECTED)

    def _present(self) -> tuple[Presence, ...]:
        return tuple(track.presence for track in self._open.values())

    def _visitors(self) -> tuple[Visitor, ...]:
        return tuple(visit.visitor for visit in self._visits.values())

    def _stamp(self, message: P) -> P:
        self._latest[message.type] += 1
        return replace(message, run=self.run, seq=self._latest[message.type])
