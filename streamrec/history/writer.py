"""The daemon's side of the history: writes batches, gives out backlogs, and keeps to the bounds."""

import math
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from streamrec.config.schema import History as Settings
from streamrec.history import people, snapshots
from streamrec.history.database import HistoryFile, lock
from streamrec.history.entries import EntryWriter
from streamrec.history.expiry import Clocks, Expiry, note_gap, read_clocks
from streamrec.history.store import History
from streamrec.history.strangers import Strangers
from streamrec.protocol.codec import decode
from streamrec.protocol.events import (
    Backlog,
    Heartbeat,
    Stored,
)
from streamrec.protocol.history import PAGE_EVENTS, Batch, Media, Roster, Running, Written
from streamrec.stages.recogniser import Method

LOCK_TIMEOUT_S = 1.0  # a command that holds the file for longer makes the journal fall behind
LOG_SHARE = 0.1  # of `max_size`, left for the write-ahead log
RECENT_VISITS = 200  # that have their scores, and whatever else is kept only in memory
MEMORY_BYTES = 64 * 10**6

_ENTRIES = Stored | Media | Roster | Running | Heartbeat


class Writer:
    """With no `settings` the history is off, and all of it is kept in memory."""

    def __init__(
        self,
        path: Path,
        settings: Settings | None,
        method: Method,
        clocks: Callable[[], Clocks] = read_clocks,
    ) -> None:
        self._settings = settings
        with ExitStack() as self._resources:
            file = HistoryFile(path if settings else None, True, LOCK_TIMEOUT_S)
            self.file = self._resources.enter_context(closing(file))
            if settings:
                self._resources.enter_context(lock(path))
                self._set_up_file(settings)
                room = (1 - LOG_SHARE) * settings.max_size
                self._expiry = Expiry(file, settings.keep, room, clocks=clocks)
            else:
                # A page that outlives this memory must not erase another visit by an old number.
                first = round(1000 * clocks().date)
                file.rows("INSERT INTO sqlite_sequence VALUES ('visits', ?)", first)
                self._expiry = Expiry(file, math.inf, MEMORY_BYTES, RECENT_VISITS, clocks)
            self._resources = self._resources.pop_all()
        self.history, self._strangers = History(file, is_live=True), Strangers(file, method)
        self.entries = EntryWriter(self.history, self._strangers, settings)
        self._inodes = self._find_inodes()
        self._revision: object = False  # of the past, as far as what is in memory agrees with it
        self._blanked = 0  # the last row of `erased` that the snapshots in memory are cleared of
        self._has_expired = True

    def close(self) -> None:
        self._resources.close()

    @property
    def is_gone(self) -> bool:
        """Whether the file was deleted, emptied or replaced. SQLite would write on regardless."""
        return self._find_inodes() != self._inodes

    def write(self, batch: Batch, beat: Callable[[], object] = lambda: None) -> Written:
        """All of it or none. What was written before is passed over, but answered all the same."""
        file, cursors, roster = self.file, [], self.entries.roster
        self.settle(beat)
        with self._strangers.transaction():
            done = file.state("entry") if file.state("run") == batch.run else 0
            for number, data in batch.entries:
                entry = decode(data, _ENTRIES)
                cursors.append(getattr(entry, "cursor", None))
                roster = entry if isinstance(entry, Roster) else roster
                if number > done:
                    self.entries.apply(entry, self._expiry.now())
            through = batch.entries[-1][0]
            file.set_state("run", batch.run)
            file.set_state("entry", max(done, through))
            if batch.lost:
                note_gap(file, batch.lost)
            query = "SELECT body FROM events WHERE cursor = ?"
            bodies = [body for c in filter(None, cursors) for body in file.column(query, c)]
        self.entries.roster = roster
        return Written(through, tuple(bodies))

    def backlog(self, after: int, now: float) -> Backlog:
        file = self.file
        with file.transaction():
            query = "SELECT cursor, body FROM events WHERE cursor > ? ORDER BY cursor LIMIT ?"
            rows = file.rows(query, after, PAGE_EVENTS)
            # A cursor from before the first event may be one of a history that was deleted.
            foreign = 0 < after < (file.state("begun after") or math.inf)
            gap = foreign or after < (file.state("horizon") or 0)
        return Backlog(
            time=now,
            after=after,
            through=rows[-1][0] if rows else after,
            events=tuple(body for _, body in rows),
            more=len(rows) == PAGE_EVENTS,
            gap=gap,
        )

    def prune(self, beat: Callable[[], object] = lambda: None) -> bool:
        """Erase some of what is too old, or too much. Returns whether there may be more to do."""
        if self._expiry.step():
            self._has_expired, self._revision = True, False
            return True
        if self._strangers.refit_some():
            return True
        self.settle(beat)
        recent = f"""SELECT id FROM visits INDEXED BY open_visits WHERE open
            UNION SELECT * FROM (SELECT id FROM visits ORDER BY id DESC LIMIT {RECENT_VISITS})"""
        for table in "scores", *self._memory_tables():
            if self.file.value(f"SELECT 1 FROM {table} WHERE visit NOT IN ({recent})"):
                self.file.rows(f"DELETE FROM {table} WHERE visit NOT IN ({recent})")
        self._has_expired = self._has_expired and not self.file.empty_log()
        return False

    def settle(self, beat: Callable[[], object] = lambda: None) -> History:
        """Bring what is in memory in line with whatever has been erased or corrected."""
        if (revision := self.file.state("revision")) != self._revision:
            self._strangers.load(beat)
            for table in self._memory_tables():
                self.file.rows(f"DELETE FROM {table} WHERE visit NOT IN (SELECT id FROM visits)")
            if self._memory_tables():
                latest = people.last_erased(self.file)
                snapshots.blank_erased(self.file, "temp", self._blanked)
                self._blanked = latest
            self._revision = revision
        return self.history

    def _set_up_file(self, settings: Settings) -> None:
        file, log_bytes = self.file, min(round(LOG_SHARE * settings.max_size / 2), 4 * 2**20)
        file.rows("PRAGMA synchronous = NORMAL")
        file.rows(f"PRAGMA wal_autocheckpoint = {log_bytes // file.value('PRAGMA page_size')}")
        file.rows(f"PRAGMA journal_size_limit = {log_bytes}")
        if file.state("keep") != settings.keep:
            file.set_state("keep", settings.keep)
        if not settings.pictures:
            file.keep_pictures_in_memory()

    def _memory_tables(self) -> tuple[str, ...]:
        """Those of the pictures, if a file has the rest."""
        in_file = not self._settings or self._settings.pictures
        return () if in_file else ("temp.views", "temp.snapshots")

    def _find_inodes(self) -> tuple[int, ...]:
        with suppress(FileNotFoundError):
            if (path := self.file.path) and path.stat().st_size:
                return path.stat().st_ino, Path(f"{path.resolve()}-wal").stat().st_ino
        return ()
