"""The supervisor's line to the history's worker."""

from dataclasses import replace
from pathlib import Path

import zmq

from streamrec.adapters.bus import Bus, offer
from streamrec.adapters.endpoints import Endpoints
from streamrec.config import Config
from streamrec.daemon.resuming import LossFlag, resume_journal
from streamrec.history.database import in_use, is_locked
from streamrec.protocol.codec import Message, encode
from streamrec.protocol.events import Backlog
from streamrec.protocol.history import Media, Roster, Written
from streamrec.protocol.monitoring import WorkerStatus
from streamrec.publishing.journal import Journal
from streamrec.publishing.ledger import Ledger

BEHIND = "events are going out before they are written"


class HistoryLink:
    def __init__(self, journal: Journal, ledger: Ledger, bus: Bus, ends: Endpoints) -> None:
        self.journal, self._ledger = journal, ledger
        self._line = bus.connect(zmq.PUSH, ends.private("history"), sndhwm=16, immediate=1)
        self._flag = LossFlag(ends.folder / "unwritten")
        self._place: tuple[Path, bool] | None = None  # and whether a file is written there
        self._roster: Roster | None = None

    def require_free(self, config: Config) -> None:
        path = config.history_path
        if config.history and (path, True) != self._place and is_locked(path):
            raise in_use(path)

    def adopt(self, config: Config, unix_time: float) -> None:
        """Move the history into a file, into memory, or to another file."""
        path = config.history_path
        if not config.history and ((self._place and self._place[1]) or path.exists()):
            self._flag.set(True)  # in case that history is taken up again
        if (path, bool(config.history)) != self._place:
            self._place = path, bool(config.history)
            self.journal.turn_off()
            resume_journal(
                path if config.history else None,
                self.journal,
                self._ledger,
                self._flag,
                lambda message: offer(self._line, encode(message)),
                unix_time,
            )

    def greet(self) -> None:
        """A new worker may have a new history, which knows nobody."""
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
