"""What the supervisor remembers: the pictures of the visits of the moment, and the history."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import zmq

from streamrec.adapters.bus import Bus, Socket, offer
from streamrec.adapters.endpoints import Endpoints
from streamrec.config import Config
from streamrec.history.journal import Journal
from streamrec.history.losses import LossFlag, take_up
from streamrec.protocol.codec import Message, encode
from streamrec.protocol.events import Backlog, GalleryChanged, Identified, Left, Published
from streamrec.protocol.history import Media, Roster, Written
from streamrec.protocol.monitoring import WorkerStatus
from streamrec.stages.ledger import Ledger

KEEP_S = 60.0  # after a track has left, for a worker that is slow to ask for its pictures
MAX_TRACKS = 200
BEHIND = "events are going out before they are written"


@dataclass(slots=True)
class _Recent:
    media: Media
    person: int | None = None
    expires: float = math.inf


class Memory:
    def __init__(self, journal: Journal, ledger: Ledger, bus: Bus, ends: Endpoints) -> None:
        self.journal, self._ledger = journal, ledger
        self._bus, self._worker = bus, ends.private("history")
        self._flag = LossFlag(ends.folder / "unwritten")
        self._line: Socket | None = None
        self._path: Path | None = None
        self._roster: Roster | None = None
        self._recent: dict[str, _Recent] = {}

    def adopt(self, config: Config, unix_time: float) -> None:
        """Turn the history on or off, or move it."""
        path = config.history_path if config.history else None
        if not path and (self._path or config.history_path.exists()):
            self._flag.set(True)  # in case that history is taken up again
        if path == self._path:
            return
        self._path = path
        self.journal.turn_off()
        if self._line:
            self._line.close()
            self._line = None
        if path:
            line = self._line = self._bus.connect(zmq.PUSH, self._worker, sndhwm=16)
            take_up(
                path,
                self.journal,
                self._ledger,
                self._flag,
                lambda message: offer(line, encode(message)),
                unix_time,
            )
            if self._roster:
                self.journal.keep(self._roster)

    def hear(self, message: Message) -> None:
        """From the matcher, or from the history's worker."""
        match message:
            case Media():
                self.journal.keep(message)
                if message.views or message.snapshot:
                    self._recent.setdefault(message.track, _Recent(message)).media = message
            case Roster():
                self._roster = message
                self.journal.keep(message)
            case Written():
                self.journal.written(message)
            case Backlog():
                self.journal.answer(message)

    def note(self, published: Iterable[Published], now: float) -> None:
        for event in published:
            match event:
                case Identified() if recent := self._recent.get(event.track):
                    recent.person = event.person
                case Left() if recent := self._recent.get(event.track):
                    recent.expires = now + KEEP_S
                case GalleryChanged(change="forgotten", person=person):
                    self._recent = {t: r for t, r in self._recent.items() if r.person != person}

    def expire(self, now: float) -> None:
        fresh = [(track, recent) for track, recent in self._recent.items() if recent.expires > now]
        self._recent = dict(fresh[-MAX_TRACKS:])

    def media(self, track: str) -> Media:
        recent = self._recent.get(track)
        return replace(recent.media, model=b"") if recent else Media(track)

    def amend(self, status: WorkerStatus) -> WorkerStatus:
        """A worker that waits for the disk cannot say so itself."""
        if status.role != "history" or not self.journal.behind:
            return status
        cause = self.journal.error or status.error or "the disk is slow"
        return replace(status, state="waiting", error=f"{cause}; {BEHIND}")
