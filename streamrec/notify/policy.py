"""Decides which visits are worth a notification, and words it. It has no socket and no clock.

A visit has one piece of news waiting at a time. At first that is "Someone", due after `SOMEONE_S`.
A verdict takes its place, and is due once it has stood for `SETTLE_S`, so that someone who is first
seen badly and then named raises no alarm. When the visit ends, its news is due at once.

Each kind of news has one turn in a visit, whether it is sent or a cool-down holds it back. What is
sent starts a cool-down for its subject: the person, the stranger's number, or else the camera.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from streamrec.client.subscriber import Item
from streamrec.config.notify import Rule
from streamrec.protocol.events import (
    CameraChanged,
    Exited,
    Heartbeat,
    Judged,
    Spoof,
    VisitEvent,
)

SETTLE_S = 2.0
SOMEONE_S = 10.0  # time to walk up from 10 m away, and for the face to be judged
OUTAGE_S = 30.0  # a camera that is down for less has only restarted

_NAMELESS = {"unknown": "A stranger", "someone": "Someone", "spoof": "A picture of a face"}

_Subject = tuple[str, int | str]
_Turn = tuple[str, int | str | None]  # a kind of news, and the person if it names one


@dataclass(frozen=True, slots=True)
class Notification:
    title: str
    body: str
    visit_key: str | None = None  # whose snapshot goes with it


@dataclass(frozen=True, slots=True)
class _News:
    kind: str  # as in the config's `events`
    event: VisitEvent | Spoof
    due: float

    @property
    def turn(self) -> _Turn:
        """Another person's name is a correction, and so has a turn of its own."""
        event = self.event
        return self.kind, None if isinstance(event, Spoof) else event.person or event.name


@dataclass(slots=True)
class _Visit:
    first: VisitEvent
    began: float
    verdict: str = ""
    waiting: _News | None = None
    turns: set[_Turn] = field(default_factory=set)  # that it has had
    nameless_until: float | None = None  # the cool-down's end, once "Someone" or a stranger is sent


@dataclass(slots=True)
class _Outage:
    since: float
    is_told: bool = False


class Policy:
    def __init__(self, settings: Rule, has_history: bool = True) -> None:
        self._settings, self._has_history = settings, has_history
        self._visits: dict[str, _Visit] = {}  # by key
        self._cooling: dict[_Subject, float] = {}  # until when
        self._outages: dict[str, _Outage] = {}
        self._reasons: dict[str, str] = {}  # why each camera last went down

    def handle(self, item: Item | None, now: float) -> list[Notification]:
        """What is to be sent now. Call it with None too, as time passes."""
        self._cooling = {subject: end for subject, end in self._cooling.items() if end > now}
        sent: list[Notification] = []
        match item:
            case Exited():
                sent += self._end(item, now)
            case VisitEvent():
                self._judge(item, now)
            case Spoof() if visit := self._visits.get(item.visit_key):
                sent += self._tell(visit, _News("spoof", item, now), now)
            case CameraChanged(up=False):
                self._reasons[item.camera] = item.reason
            case Heartbeat():
                sent += [*self._correct(item, now), *self._camera_news(item, now)]
        for visit in self._visits.values():
            if (news := visit.waiting) and news.due <= now:
                visit.waiting = None
                sent += self._tell(visit, news, now)
        return sent

    def _judge(self, event: VisitEvent, now: float) -> None:
        visit = self._visits.setdefault(event.visit_key, _Visit(event, now))
        visit.verdict, waiting = event.verdict, visit.waiting
        if event.verdict in ("identified", "unknown"):
            news = _News(event.verdict, event, now + SETTLE_S)
            visit.waiting = waiting if waiting and waiting.turn == news.turn else news
        elif waiting and waiting.kind == "identified" and event.verdict == "unsure":
            pass  # the body is in doubt, but the person did come
        elif event.verdict == "spoof" or all(kind == "spoof" for kind, _ in visit.turns):
            visit.waiting = _News("someone", visit.first, visit.began + SOMEONE_S)
        elif waiting and waiting.kind != "someone":
            visit.waiting = None

    def _end(self, event: Exited, now: float) -> Iterator[Notification]:
        if not (visit := self._visits.get(event.visit_key)):
            return
        # A visit that outlasted its picture had a body, so somebody held that up.
        is_picture = event.verdict == "spoof" and visit.verdict != "spoof"
        self._judge(event, now)
        del self._visits[event.visit_key]
        if visit.waiting and not (event.duplicate_of or is_picture):
            yield from self._tell(visit, visit.waiting, now)
        if event.stranger and visit.nameless_until:
            # Only the whole visit shows which stranger it was that has been told of.
            subject = "stranger", event.stranger
            self._cooling[subject] = max(visit.nameless_until, self._cooling.get(subject, now))

    def _correct(self, beat: Heartbeat, now: float) -> Iterator[Notification]:
        """Make up for missed events. A verdict from before we listened is no news."""
        visitors = {visitor.visit_key: visitor for visitor in beat.visitors}
        for visit in [self._visits.pop(key) for key in self._visits.keys() - visitors]:
            if visit.waiting:
                yield from self._tell(visit, visit.waiting, now)
        for key, visitor in visitors.items():
            if not (known := self._visits.get(key)):
                self._adopt(visitor.event(Judged, beat.time), now)
            elif known.verdict != visitor.verdict:
                self._judge(visitor.event(Judged, beat.time, visit=known.first.visit), now)

    def _adopt(self, event: Judged, now: float) -> None:
        """One that is `unsure` may be someone named who is in doubt, so it is no "Someone"."""
        self._judge(event, now)
        visit = self._visits[event.visit_key]
        if visit.waiting and event.verdict != "faceless":
            visit.turns.add(visit.waiting.turn)

    def _wants(self, kind: str, camera: str) -> bool:
        settings = self._settings
        return kind in settings.events and camera in (settings.cameras or [camera])

    def _start_cooldown(self, subject: _Subject, now: float) -> bool:
        """Whether the subject may be told of. If so, its cool-down starts."""
        if self._cooling.get(subject, -math.inf) > now:
            return False
        self._cooling[subject] = now + self._settings.cooldown
        return True

    def _tell(self, visit: _Visit, news: _News, now: float) -> Iterator[Notification]:
        event, names, (subject, who) = news.event, self._settings.names, _subject_of(news)
        is_nameless = news.kind in ("someone", "unknown")
        is_repeat = news.turn in visit.turns or (is_nameless and visit.nameless_until is not None)
        visit.turns.add(news.turn)
        is_other = news.kind == "identified" and names and who not in names
        if is_repeat or is_other or not self._wants(news.kind, event.camera):
            return
        if self._start_cooldown(subject, now):
            if is_nameless:
                visit.nameless_until = self._cooling[subject]
            number = f" This is visit {event.visit}." if event.visit and self._has_history else ""
            body = f"{who} was seen at {event.camera} at {_clock(event.time)}.{number}"
            yield Notification(f"{who} at {event.camera}", body, event.visit_key)

    def _camera_news(self, beat: Heartbeat, now: float) -> Iterator[Notification]:
        before, self._outages = self._outages, {}
        for camera, up in beat.cameras.items():
            outage = before.get(camera) or _Outage(now)
            if up and outage.is_told:
                body = f"It has worked again since {_clock(beat.time)}."
                yield Notification(f"Camera {camera} is back", body)
            elif not up and self._wants("camera", camera):
                self._outages[camera] = outage
                is_due = not outage.is_told and now - outage.since >= OUTAGE_S
                if is_due and self._start_cooldown(("camera", camera), now):
                    outage.is_told = True
                    since = _clock(beat.time - (now - outage.since))
                    reason = self._reasons.get(camera, "it has not come up")
                    yield Notification(f"Camera {camera} is down", f"Since {since}: {reason}")


def _subject_of(news: _News) -> tuple[_Subject, str]:
    """Whose cool-down it falls under, and what they are called."""
    match news.kind, news.event:
        case "identified", VisitEvent(name=str(name), person=person):
            return ("person", person or name), name
        case "unknown", VisitEvent(stranger=int(number)):
            return ("stranger", number), f"Stranger {number}"
    return (news.kind, news.event.camera), _NAMELESS[news.kind]


def _clock(unix_time: float) -> str:
    return f"{datetime.fromtimestamp(unix_time):%H:%M:%S}"
