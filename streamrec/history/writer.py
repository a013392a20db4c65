"""The daemon's side of the history: writes batches, gives out backlogs, and keeps to the bounds."""

import json
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from streamrec.config.schema import History as Settings
from streamrec.errors import StreamrecError
from streamrec.history import people
from streamrec.history.database import Database
from streamrec.history.journal import PAGE_EVENTS
from streamrec.history.store import members
from streamrec.history.strangers import Strangers
from streamrec.protocol.codec import decode, encode
from streamrec.protocol.events import (
    Backlog,
    Heartbeat,
    Identified,
    Left,
    Published,
    Spoof,
    Stored,
    TrackEvent,
    Unknown,
    Verdict,
)
from streamrec.protocol.history import Batch, Media, Roster, Running, Written
from streamrec.stages.recogniser import Method

LOCK_TIMEOUT_S = 1.0  # a command that holds the file for longer makes the journal fall behind
PRUNE_VISITS, PRUNE_EVENTS = 100, 1000  # in one step, so that no event waits long for it
VISIT_BYTES = 200_000  # of one with large pictures
LOG_SHARE = 0.1  # of `max_size`, left for the write-ahead log

_ENTRIES = Stored | Media | Roster | Running | Heartbeat


class Writer:
    def __init__(self, path: Path, settings: Settings, method: Method) -> None:
        self.file, self._settings = Database(path, True, LOCK_TIMEOUT_S), settings
        self.strangers = Strangers(self.file, method)
        self._inode = path.stat().st_ino
        self._page_bytes = self.file.value("PRAGMA page_size")
        self._members = members(self.file)  # with the names that a `forget` takes out of the file
        self.roster: Roster | None = None
        self._log_holds_erased = True
        log_bytes = min(round(LOG_SHARE * settings.max_size / 2), 4 * 2**20)
        self.file.rows(f"PRAGMA wal_autocheckpoint = {log_bytes // self._page_bytes}")
        self.file.rows(f"PRAGMA journal_size_limit = {log_bytes}")

    @property
    def is_deleted(self) -> bool:
        return not self.file.path.exists() or self.file.path.stat().st_ino != self._inode

    def write(self, batch: Batch, beat: Callable[[], object] = lambda: None) -> Written:
        """All of it or none. What was written before is passed over, but answered all the same."""
        before = self._members
        try:
            self.strangers.sync(beat)
            return self._write(batch)
        except StreamrecError:
            self._members = before
            self.strangers.rolled_back()
            raise

    def _write(self, batch: Batch) -> Written:
        file, cursors = self.file, []
        with file.transaction(write=True):
            if file.state("run") != batch.run:
                self._begin_run(batch.run)
            done = file.state("entry")
            for number, data in batch.entries:
                entry = decode(data, _ENTRIES)
                cursors.append(getattr(entry, "cursor", None))
                if number > done:
                    self._apply(entry)
            through = batch.entries[-1][0]
            file.set_state("entry", max(done, through))
            if batch.lost:
                self._note_gap(batch.lost)
            query = "SELECT body FROM events WHERE cursor = ?"
            bodies = [body for c in filter(None, cursors) for body in file.column(query, c)]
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

    def prune(self, now: float, beat: Callable[[], object] = lambda: None) -> bool:
        """Erase some of what is too old, or too much. Returns whether there may be more to do."""
        if self._erase_until(now - self._settings.keep) or self._make_room():
            self._log_holds_erased = True
            return True
        if self.strangers.refit_some():
            return True
        if self._log_holds_erased:
            self.strangers.load(beat)
            self._log_holds_erased = not self.file.empty_log()
        return False

    def follow(self, roster: Roster) -> None:
        file, before = self.file, self._members or []
        names = {member.person: member.name for member in before}
        with file.transaction(write=True) as sql:
            for change, member in roster.changes(before):
                if change == "enrolled":
                    people.enrolled(file, member.person, member.name)
                elif change == "renamed":
                    people.rename(file, member.person, names[member.person], member.name)
                elif heir := dict(roster.heirs).get(member.person):
                    name = next(m.name for m in roster.members if m.person == heir)
                    people.merge(file, member.person, heir, name)
                else:
                    people.erase_person(file, member.person, member.name)
                    self._log_holds_erased = True
            self.roster, self._members = roster, roster.known_after(before)
            sql.execute("DELETE FROM members")
            rows = ((m.person, m.name, m.since) for m in self._members)
            sql.executemany("INSERT INTO members VALUES (?, ?, ?)", rows)
            file.set_state("has members", True)

    def _begin_run(self, run: str) -> None:
        """A daemon that was killed left its visits open."""
        ungrouped = "SELECT id FROM visits WHERE open AND stranger IS NULL"
        self.file.rows(f"DELETE FROM models WHERE visit IN ({ungrouped})")
        self.file.rows("UPDATE visits SET open = 0 WHERE open")
        self.file.rows("DELETE FROM erased_tracks")
        self.file.set_state("run", run)
        self.file.set_state("entry", 0)

    def _apply(self, entry: Published | Media | Roster | Running) -> None:
        match entry:
            case Roster():
                self.follow(entry)
            case Media():
                self._keep_media(entry)
            case Running():
                self.file.set_state("boot", entry.boot)
            case Heartbeat():
                self.file.rows("UPDATE visits SET end = max(end, ?) WHERE open", entry.time)
            case _:
                self._keep_event(entry)

    def _keep_event(self, event: Published) -> None:
        file, visit = self.file, None
        file.set_state("cursor", event.cursor)
        file.rows("INSERT OR IGNORE INTO state VALUES ('begun after', ?)", event.previous_cursor)
        if isinstance(event, TrackEvent):
            if file.value("SELECT 1 FROM erased_tracks WHERE track = ?", event.track):
                return
            event = self._update_visit(event)
            visit = event.visit
        # A camera's host whose clock is ahead must not put off the expiry.
        row = event.cursor, min(event.time, (event.cursor or 0) / 1e6), visit, encode(event)
        file.rows("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?)", *row)

    def _update_visit(self, event: TrackEvent) -> TrackEvent:
        """Returns the event with its visit, and its stranger if it has one."""
        file = self.file
        visit = self._visit_of(event.track) or self._begin_visit(event)
        file.rows("UPDATE visits SET end = max(end, ?) WHERE id = ?", event.time, visit)
        if isinstance(event, Verdict):
            file.rows("UPDATE visits SET distance = ? WHERE id = ?", event.distance, visit)
        match event:
            case Identified(person=int(person)):
                people.judge(file, visit, event.type, people.row_of(file, person, event.name))
            case Unknown():
                people.judge(file, visit, event.type)
                event = replace(event, stranger=self.strangers.group(visit))
            case Spoof():
                people.judge(file, visit, event.type)
            case Left():
                query = """UPDATE visits SET open = 0, end = max(start, ?) WHERE id = ?
                    RETURNING stranger"""
                stranger = file.value(query, event.last_seen or event.time, visit)
                if not stranger:
                    file.rows("DELETE FROM models WHERE visit = ?", visit)
                event = replace(event, stranger=stranger)
        return replace(event, visit=visit)

    def _visit_of(self, track: str) -> int | None:
        return self.file.value("SELECT id FROM visits WHERE track = ?", track)  # type: ignore[no-any-return]

    def _begin_visit(self, event: TrackEvent) -> int:
        """As a rule at `appeared`, but the history may have been begun after that."""
        start = getattr(event, "first_seen", None) or event.time
        query = """INSERT INTO visits (track, camera, start, end, open) VALUES (?, ?, ?, ?, 1)
            RETURNING id"""
        visit = int(self.file.value(query, event.track, event.camera, start, start))
        if isinstance(event, Left) and event.person and event.name and not event.spoof:
            who = people.row_of(self.file, event.person, event.name)
            people.judge(self.file, visit, Identified.type, who)
        return visit

    def _keep_media(self, media: Media) -> None:
        file = self.file
        if not (visit := self._visit_of(media.track)):
            return
        if media.views and self._settings.pictures:
            file.rows("DELETE FROM views WHERE visit = ?", visit)
            rows = (
                (visit, v.time, v.quality, json.dumps(v.landmarks), v.jpeg) for v in media.views
            )
            file.sql.executemany("INSERT INTO views VALUES (?, ?, ?, ?, ?)", rows)
        taken = file.value("SELECT time FROM snapshots WHERE visit = ?", visit)
        if media.snapshot and self._settings.pictures and taken != media.snapshot_time:
            row = visit, media.snapshot_time, media.snapshot
            file.rows("REPLACE INTO snapshots VALUES (?, ?, ?)", *row)
        if media.model and self._settings.strangers:
            file.rows("REPLACE INTO models VALUES (?, ?)", visit, media.model)
            if file.value("SELECT verdict FROM visits WHERE id = ?", visit) == Unknown.type:
                self.strangers.group(visit)

    def _erase_until(self, moment: float) -> bool:
        file = self.file
        visits = file.column(
            """SELECT id FROM visits WHERE start <= ? AND end <= ? AND NOT open
            ORDER BY start LIMIT ?""",
            moment,
            moment,
            PRUNE_VISITS,
        )
        oldest = "SELECT cursor, time FROM events ORDER BY cursor LIMIT ?"
        cursors = file.column(
            f"SELECT cursor FROM ({oldest}) WHERE time <= ?", PRUNE_EVENTS, moment
        )
        if not visits and not cursors:
            return False
        with file.transaction(write=True) as sql:
            sql.executemany("DELETE FROM visits WHERE id = ?", ([visit] for visit in visits))
            sql.executemany("DELETE FROM events WHERE cursor = ?", ([c] for c in cursors))
            self._note_gap(max(cursors, default=0))
        return True

    def _make_room(self) -> bool:
        file, room = self.file, (1 - LOG_SHARE) * self._settings.max_size
        pages, free = file.value("PRAGMA page_count"), file.value("PRAGMA freelist_count")
        if pages * self._page_bytes <= room:
            return False
        if free:
            file.shrink(min(free, 2000))
            return True
        count = min(math.ceil((pages * self._page_bytes - room) / VISIT_BYTES), PRUNE_VISITS)
        ends = file.column("SELECT end FROM visits WHERE NOT open ORDER BY start LIMIT ?", count)
        times = file.column("SELECT time FROM events ORDER BY cursor LIMIT ?", 10 * count)
        moments = [max(oldest) for oldest in (ends, times) if oldest]
        return bool(moments) and self._erase_until(min(moments))

    def _note_gap(self, cursor: int) -> None:
        """Events up to this cursor may be missing. The file keeps the latest as "horizon"."""
        self.file.set_state("horizon", max(self.file.state("horizon") or 0, cursor))
