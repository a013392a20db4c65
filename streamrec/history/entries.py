"""Turns the journal's entries into rows: the only place where events are reduced to visits.

A visit's row follows its own events. A face's verdict is its visit's too, and is taken on at once,
so that whoever hears of it finds it in the history.
"""

import json
from collections.abc import Collection
from dataclasses import replace

from streamrec.config.schema import History as Settings
from streamrec.history import people, snapshots
from streamrec.history.store import History
from streamrec.history.strangers import Strangers
from streamrec.protocol.codec import encode
from streamrec.protocol.events import (
    Exited,
    Heartbeat,
    Identified,
    Left,
    Published,
    TrackEvent,
    Unknown,
    Verdict,
    VisitEvent,
    Visitor,
)
from streamrec.protocol.history import Media, Roster, Running

_BEGIN_VISIT = "INSERT INTO visits (key, camera, start, end, open) VALUES (?1, ?2, ?3, ?3, 1)"
_BEGIN_TRACK = "INSERT OR IGNORE INTO tracks (track, visit, start, verdict) VALUES (?, ?, ?, ?)"


class EntryWriter:
    def __init__(self, history: History, strangers: Strangers, settings: Settings | None) -> None:
        self.history, self.file = history, history.file
        self.roster = Roster()  # the last that was committed
        self._strangers, self._settings = strangers, settings

    def apply(self, entry: Published | Media | Roster | Running, now: float) -> None:
        """`now` is by the history's own clock."""
        file = self.file
        match entry:
            case Roster():
                self._follow(entry)
            case Media():
                self._keep_media(entry)
            case Running():
                file.set_state("boot", entry.boot)
                self._begin(entry.cursor)
                self._close_all_but(entry.visits)
            case Heartbeat():
                self._prolong(entry, now)
            case _:
                self._keep_event(entry, now)

    def _begin(self, cursor: int | None) -> None:
        if cursor:
            self.file.rows("INSERT OR IGNORE INTO state VALUES ('begun after', ?)", cursor)

    def _follow(self, roster: Roster) -> None:
        if roster.since(self.roster.mark):
            # A command may have erased someone a moment before their name last came by.
            for person, name in {*self.roster.members} - {*roster.members}:
                people.row_of(self.file, person, name)
        people.follow(self.history, roster)
        self.file.set_state("announced", roster.mark or self.file.state("announced") or 0)

    def _close_all_but(self, keys: Collection[str]) -> None:
        """The others ended while nothing was written."""
        query = "SELECT key FROM visits WHERE open UNION SELECT key FROM erased WHERE end IS NULL"
        for key in {*self.file.column(query)} - {*keys}:
            self.file.rows("UPDATE visits SET open = 0 WHERE key = ?", key)
            self.file.rows("DELETE FROM erased WHERE key = ?", key)

    def _prolong(self, beat: Heartbeat, now: float) -> None:
        """Someone who was in view before this history was begun gets their visit now."""
        file = self.file
        for visitor in beat.visitors:
            if not (self._number(key := visitor.visit_key) or self._is_erased(key)):
                self._judge(file.insert(_BEGIN_VISIT, key, visitor.camera, beat.time), visitor)
        for face in beat.present:
            if (visit := self._number(face.visit_key)) and not self._is_erased(face.track):
                verdict = "identified" if face.name else "unknown" if face.unknown else "unsure"
                file.rows(_BEGIN_TRACK, face.track, visit, beat.time, verdict)
        file.rows("UPDATE visits SET end = max(end, ?), stamp = ? WHERE open", beat.time, now)

    def _keep_event(self, event: Published, now: float) -> None:
        file, visit = self.file, None
        file.set_state("cursor", event.cursor)
        self._begin(event.previous_cursor)
        if isinstance(event, TrackEvent | VisitEvent):
            if self._is_erased(event.visit_key) or self._is_erased(snapshots.subject(event)):
                self._pass_over(event, now)
                return
            start = getattr(event, "first_seen", None) or event.time
            key = event.visit_key  # as a rule it has entered, but the history may be newer
            visit = self._number(key) or file.insert(_BEGIN_VISIT, key, event.camera, start)
            query = "UPDATE visits SET end = max(end, ?), stamp = ? WHERE id = ?"
            file.rows(query, event.time, now, visit)
            if isinstance(event, TrackEvent):
                event = self._update_track(replace(event, visit=visit), visit, start)
            else:
                event = self._update_visit(replace(event, visit=visit), visit)
        row = event.cursor, now, visit, encode(event)
        file.rows("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?)", *row)
        if visit and isinstance(event, Exited) and event.duplicate_of:
            self._drop_duplicate(visit, event.duplicate_of)

    def _pass_over(self, event: TrackEvent | VisitEvent, now: float) -> None:
        """It is of someone who is erased. So is all of a face that has now proved to be theirs."""
        if isinstance(event, TrackEvent) and (former := self.history.visit_of(event.track)):
            # For a moment the track is a visit of its own, to be erased like any.
            visit = self.file.insert(_BEGIN_VISIT, event.track, event.camera, former.start)
            self._move_track(event.track, former.id, visit)
            people.erase_visits(self.history, [visit])
        snapshots.note_erased(self.file, event, now)

    def _update_visit(self, event: VisitEvent, visit: int) -> VisitEvent:
        self._judge(visit, event)
        if isinstance(event, Exited):
            query = "UPDATE visits SET open = 0, end = max(start, ?), direction = ? WHERE id = ?"
            self.file.rows(query, event.last_seen or event.time, event.direction, visit)
        return replace(event, stranger=self._stranger(visit))

    def _update_track(self, event: TrackEvent, visit: int, start: float) -> TrackEvent:
        file, track = self.file, event.track
        file.rows(_BEGIN_TRACK, track, visit, start, "unsure")
        ((former, verdict),) = file.rows("SELECT visit, verdict FROM tracks WHERE track = ?", track)
        if former != visit:
            self._move_track(track, former, visit)
        if isinstance(event, Identified | Unknown):
            file.rows("UPDATE tracks SET verdict = ? WHERE track = ?", event.type, track)
            file.rows("UPDATE visits SET distance = ? WHERE id = ?", event.distance, visit)
            self._judge(visit, event)
        if isinstance(event, Unknown):
            return replace(event, stranger=self._stranger(visit))
        if isinstance(event, Left):
            file.rows("UPDATE tracks SET open = 0 WHERE track = ?", track)
            if file.value("SELECT count(*) FROM tracks WHERE visit = ?", visit) == 1:
                file.rows("UPDATE visits SET flaw = ? WHERE id = ?", event.flaw, visit)
            if verdict == Unknown.type and not event.spoof:
                return replace(event, stranger=self._stranger(visit))
        return event

    def _judge(self, number: int, said: VisitEvent | Visitor | Identified | Unknown) -> None:
        file, visit = self.file, self.history.visit(number)
        verdict = said.type if isinstance(said, Verdict) else said.verdict
        # A name that a user gave stands. So does one whose face was seen, if the body is in doubt.
        if visit.name and (visit.corrected or verdict == "unsure"):
            return
        if said.name and (person := getattr(said, "person", None)):
            people.judge(file, number, verdict, people.row_of(file, person, said.name))
            file.rows("UPDATE visits SET corrected = 0 WHERE id = ?", number)
        elif not (visit.corrected and verdict == "unsure"):
            people.judge(file, number, verdict)
            if verdict == Unknown.type and (isinstance(said, Unknown) or not visit.stranger):
                self._group(number)

    def _move_track(self, track: str, former: int, visit: int) -> None:
        """It takes its events along, and its verdict unless another face gave one too."""
        file = self.file
        file.rows("UPDATE tracks SET visit = ? WHERE track = ?", visit, track)
        for event in self.history.events(former):
            if snapshots.subject(event) == track:
                file.rows("UPDATE events SET visit = ? WHERE cursor = ?", visit, event.cursor)
        judged = file.value("SELECT 1 FROM tracks WHERE visit = ? AND verdict != 'unsure'", former)
        if not (judged or self.history.visit(former).corrected):
            people.judge(file, former, "unsure")
            file.rows("UPDATE visits SET distance = NULL WHERE id = ?", former)

    def _drop_duplicate(self, visit: int, heir_key: str) -> None:
        """Its events and tracks go to the person's own visit, to be erased with that."""
        if self._is_erased(heir_key):
            people.erase_visits(self.history, [visit])
        elif heir := self._number(heir_key):
            for table in "events", "tracks", "links":
                self.file.rows(f"UPDATE {table} SET visit = ? WHERE visit = ?", heir, visit)
        for table in "views", "snapshots":  # which do not go by themselves if they are in memory
            self.file.rows(f"DELETE FROM {table} WHERE visit = ?", visit)
        self.file.rows("DELETE FROM visits WHERE id = ?", visit)

    def _keep_media(self, media: Media) -> None:
        """They replace what the visit had, which may have been of a face that is another's now."""
        file, settings = self.file, self._settings
        if not (visit := self.history.visit_of(media.visit_key)) or self._is_erased(media.track):
            return
        file.rows("UPDATE visits SET flaw = ? WHERE id = ?", media.flaw, visit.id)
        self._keep_scores(visit.id, media)
        query = "SELECT time, quality FROM views WHERE visit = ? ORDER BY time"
        if file.rows(query, visit.id) != [(view.time, view.quality) for view in media.views]:
            file.rows("DELETE FROM views WHERE visit = ?", visit.id)
            file.sql.executemany(
                "INSERT INTO views VALUES (?, ?, ?, ?, ?)",
                (
                    (visit.id, v.time, v.quality, json.dumps(v.landmarks), v.jpeg)
                    for v in media.views
                ),
            )
        snapshots.keep(file, visit.id, media.visit_key, media.snapshot)
        # In memory a model serves only to find the pictures of someone who is erased.
        if media.model and (settings.strangers if settings else media.views):
            file.rows("REPLACE INTO models VALUES (?, ?)", visit.id, media.model)
            if visit.verdict == Unknown.type:
                self._group(visit.id)
        elif not media.model:
            file.rows("DELETE FROM models WHERE visit = ?", visit.id)

    def _keep_scores(self, visit: int, media: Media) -> None:
        """A point that is stored stays with its person, whatever they are called by now."""
        sql, wanted = self.file.sql, {point.time for point in media.scores}
        stored = set(self.file.column("SELECT time FROM scores WHERE visit = ?", visit))
        dropped = ((visit, time) for time in stored - wanted)
        sql.executemany("DELETE FROM scores WHERE visit = ? AND time = ?", dropped)
        sql.executemany(
            "INSERT OR IGNORE INTO scores SELECT ?, ?, ?, ?, id FROM people WHERE name = ?",
            ((visit, p.time, p.distance, p.threshold, p.closest) for p in media.scores),
        )

    def _group(self, visit: int) -> None:
        if self._settings:
            self._strangers.group(visit)

    def _stranger(self, visit: int) -> int | None:
        return self.history.visit(visit).stranger

    def _number(self, key: str) -> int | None:
        return self.file.value("SELECT id FROM visits WHERE key = ?", key)  # type: ignore[no-any-return]

    def _is_erased(self, key: str) -> bool:
        return bool(self.file.value("SELECT 1 FROM erased WHERE key = ?", key))
