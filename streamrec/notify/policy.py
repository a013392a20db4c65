"""Decides which events are worth a notification, and words it. It has no socket and no clock.

A verdict is held until it has stood for `SETTLE_S`, or its track has ended. So someone who is
first seen badly and then named raises no alarm. What is sent starts a cool-down for its subject:
the person, the stranger's number, or, for a stranger who has none, the camera.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from streamrec.client.subscriber import Item
from streamrec.config.network import Notify
from streamrec.protocol.events import (
    CameraChanged,
    Heartbeat,
    Identified,
    Left,
    Spoof,
    Unknown,
)

SETTLE_S = 2.0
OUTAGE_S = 30.0  # a camera that is down for less has only restarted

_Sighting = Identified | Unknown | Spoof
_Subject = tuple[str, int | str]


@dataclass(frozen=True, slots=True)
class Notification:
    title: str
    body: str
    track: str | None = None  # whose snapshot goes with it


@dataclass(slots=True)
class _Outage:
    since: float
    is_told: bool = False


class Policy:
    def __init__(self, settings: Notify, has_history: bool = True) -> None:
        self._settings, self._has_history = settings, has_history
        self._held: dict[str, tuple[_Sighting, float]] = {}  # by track, with when it is due
        self._cooling: dict[_Subject, float] = {}  # until when
        self._told: dict[str, float] = {}  # strangers' tracks, with the end of their cool-down
        self._outages: dict[str, _Outage] = {}
        self._reasons: dict[str, str] = {}  # why each camera last went down

    def handle(self, item: Item | None, now: float) -> list[Notification]:
        """What is to be sent now. Call it with None too, as time passes."""
        self._cooling = {subject: end for subject, end in self._cooling.items() if end > now}
        self._told = {track: end for track, end in self._told.items() if end > now}
        match item:
            case Identified() | Unknown() | Spoof():
                self._held[item.track] = item, now + SETTLE_S
            case Left() if item.track in self._held:
                self._held[item.track] = self._held[item.track][0], now
            case CameraChanged(up=False):
                self._reasons[item.camera] = item.reason
        notifications = [*self._settled(now)]
        if isinstance(item, Left) and item.stranger and item.track in self._told:
            # The whole visit may show them to be another stranger than it seemed at first.
            self._cooling["stranger", item.stranger] = self._told[item.track]
        if isinstance(item, Heartbeat):
            notifications += self._camera_news(item, now)
        return notifications

    def _wants(self, kind: str, camera: str) -> bool:
        settings = self._settings
        return kind in settings.events and camera in (settings.cameras or [camera])

    def _take_turn(self, subject: _Subject, now: float) -> bool:
        """Whether the subject may be told of. If so, its cool-down starts."""
        if self._cooling.get(subject, -math.inf) > now:
            return False
        self._cooling[subject] = now + self._settings.cooldown
        return True

    def _settled(self, now: float) -> Iterator[Notification]:
        for event in [event for event, due in self._held.values() if due <= now]:
            del self._held[event.track]
            names = self._settings.names
            is_other = isinstance(event, Identified) and names and event.name not in names
            subject, who = _subject_of(event)
            if is_other or not self._wants(event.type, event.camera):
                continue
            if self._take_turn(subject, now):
                if isinstance(event, Unknown):
                    self._told[event.track] = self._cooling[subject]
                visit = (
                    f" This is visit {event.visit}." if event.visit and self._has_history else ""
                )
                body = f"{who} was seen at {event.camera} at {_clock(event.time)}.{visit}"
                yield Notification(f"{who} at {event.camera}", body, event.track)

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
                if is_due and self._take_turn(("camera", camera), now):
                    outage.is_told = True
                    since = _clock(beat.time - (now - outage.since))
                    reason = self._reasons.get(camera, "it has not come up")
                    yield Notification(f"Camera {camera} is down", f"Since {since}: {reason}")


def _subject_of(event: _Sighting) -> tuple[_Subject, str]:
    """Whose cool-down it falls under, and what they are called."""
    match event:
        case Identified():
            return ("person", event.person or event.name), event.name
        case Unknown(stranger=int(number)):
            return ("stranger", number), f"Stranger {number}"
        case Unknown():
            return ("strangers", event.camera), "A stranger"
    return ("spoof", event.camera), "A picture of a face"


def _clock(unix_time: float) -> str:
    return f"{datetime.fromtimestamp(unix_time):%H:%M:%S}"
