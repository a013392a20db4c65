"""The supervisor's line to the history's worker."""

from dataclasses import replace
from pathlib import Path

import zmq

from streamrec.adapters.bus import Bus, Socket, offer
from streamrec.adapters.endpoints import Endpoints
from streamrec.config import Config
from streamrec.history.journal import Journal
from streamrec.history.losses import LossFlag, resume_journal
from streamrec.protocol.codec import Message, encode
from streamrec.protocol.events import Backlog
from streamrec.protocol.history import Media, Roster, Written
from streamrec.protocol.monitoring import WorkerStatus
from streamrec.stages.ledger import Ledger

BEHIND = "events are going out before they are written"


class HistoryLink:
    def __init__(self, journal: Journal, ledger: Ledger, bus: Bus, ends: Endpoints) -> None:
        self.journal, self._ledger = journal, ledger
        self._bus, self._worker = bus, ends.private("history")
        self._flag = LossFlag(ends.folder / "unwritten")
        self._line: Socket | None = None
        self._path: Path | None = None
        self._roster: Roster | None = None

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
            resume_journal(
                path,
                self.journal,
                self._ledger,
                self._flag,
                lambda message: offer(line, encode(message)),
                unix_time,
            )
            if self._roster:
                self.journal.keep(self._roster)

    def handle(self, message: Message) -> None:
        """From the matcher, or from the history's worker."""
        match message:
            case Media():
                self.journal.keep(message)
            case Roster():
                self._roster = message
                self.journal.keep(message)
            case Written():
                self.journal.written(message)
            case Backlog():
                self.journal.answer(message)

    def with_backlog(self, status: WorkerStatus) -> WorkerStatus:
        """A worker that waits for the disk cannot say so itself."""
        if status.role != "history" or not self.journal.behind:
            return status
        cause = self.journal.error or status.error or "the disk is slow"
        return replace(status, state="waiting", error=f"{cause}; {BEHIND}")
