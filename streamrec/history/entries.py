"""Turns the journal's entries into rows: the only place where events are reduced to visits."""

import json
from collections.abc import Collection
from dataclasses import replace

from streamrec.config.schema import History as Settings
from streamrec.history import people, snapshots
from streamrec.history.store import History
from streamrec.history.strangers import Strangers
from streamrec.protocol.codec import encode
from streamrec.protocol.events import (
    Heartbeat,
    Identified,
    Left,
    Published,
    Spoof,
    TrackEvent,
    Unknown,
    Verdict,
)
from streamrec.protocol.history import Media, Roster, Running

_BEGIN_VISIT = "INSERT INTO visits (track, camera, start, end, open) VALUES (?1, ?2, ?3, ?3, 1)"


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
                self._close_all_but(entry.visits)
            case Heartbeat():
                self._prolong(entry, now)
            case _:
                self._keep_event(entry, now)

    def _follow(self, roster: Roster) -> None:
        if roster.since(self.roster.mark):
            # A command may have erased someone a moment before their name last came by.
            for person, name in {*self.roster.members} - {*roster.members}:
                people.row_of(self.file, person, name)
        people.follow(self.history, roster)
        self.file.set_state("announced", roster.mark or self.file.state("announced") or 0)

    def _close_all_but(self, tracks: Collection[str]) -> None:
        """The others ended while nothing was written."""
        query = (
            "SELECT track FROM visits WHERE open UNION SELECT track FROM erased WHERE end IS NULL"
        )
        for track in {*self.file.column(query)} - {*tracks}:
            self.file.rows("UPDATE visits SET open = 0 WHERE track = ?", track)
            self.file.rows("DELETE FROM erased WHERE track = ?", track)

    def _prolong(self, beat: Heartbeat, now: float) -> None:
        """Someone who was in view before this history was begun gets their visit now."""
        file = self.file
        known = "SELECT 1 FROM visits WHERE track = ?1 UNION SELECT 1 FROM erased WHERE track = ?1"
        for face in (face for face in beat.present if not file.value(known, face.track)):
            visit = file.insert(_BEGIN_VISIT, face.track, face.camera, beat.time)
            if person := next((p for p, name in self.roster.members if name == face.name), None):
                people.judge(
                    file, visit, Identified.type, people.row_of(file, person, face.name or "")
                )
            elif face.unknown:
                people.judge(file, visit, Unknown.type)
        file.rows("UPDATE visits SET end = max(end, ?), stamp = ? WHERE open", beat.time, now)

    def _keep_event(self, event: Published, now: float) -> None:
        file, visit = self.file, None
        file.set_state("cursor", event.cursor)
        file.rows("INSERT OR IGNORE INTO state VALUES ('begun after', ?)", event.previous_cursor)
        if isinstance(event, TrackEvent):
            if places := file.value("SELECT places FROM erased WHERE track = ?", event.track):
                if isinstance(event, Left):
                    places = json.dumps([*json.loads(places), people.place_of(event)])
                    query = "UPDATE erased SET end = ?, places = ?, stamp = ? WHERE track = ?"
                    file.rows(query, event.time, places, now, event.track)
                return
            event = self._update_visit(event, now)
            visit = event.visit
        row = event.cursor, now, visit, encode(event)
        file.rows("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?)", *row)

    def _update_visit(self, event: TrackEvent, now: float) -> TrackEvent:
        """Returns the event with its visit, and its stranger if it has one."""
        file = self.file
        number = self._begin_visit(event)
        file.rows(
            "UPDATE visits SET end = max(end, ?), stamp = ? WHERE id = ?", event.time, now, number
        )
        if isinstance(event, Verdict):
            file.rows("UPDATE visits SET distance = ? WHERE id = ?", event.distance, number)
        visit = self.history.visit(number)
        match event:
            case Identified() | Unknown() | Spoof() if visit.corrected and visit.name:
                pass  # a name that a user gave stands
            case Identified(person=int(person)):
                people.judge(file, number, event.type, people.row_of(file, person, event.name))
                file.rows("UPDATE visits SET corrected = 0 WHERE id = ?", number)
            case Unknown():
                people.judge(file, number, event.type)
                event = replace(event, stranger=self._group(number))
            case Spoof():
                people.judge(file, number, event.type)
            case Left():
                query = "UPDATE visits SET open = 0, end = max(start, ?), flaw = ? WHERE id = ?"
                file.rows(query, event.last_seen or event.time, event.flaw, number)
                event = replace(event, stranger=visit.stranger)
        return replace(event, visit=number)

    def _begin_visit(self, event: TrackEvent) -> int:
        """As a rule at `appeared`, but the history may have been begun after that."""
        if known := self.history.visit_of(event.track):
            return known.id
        start = getattr(event, "first_seen", None) or event.time
        visit = self.file.insert(_BEGIN_VISIT, event.track, event.camera, start)
        if isinstance(event, Left) and event.person and event.name and not event.spoof:
            who = people.row_of(self.file, event.person, event.name)
            people.judge(self.file, visit, Identified.type, who)
        return visit

    def _keep_media(self, media: Media) -> None:
        file, settings = self.file, self._settings
        if not (visit := self.history.visit_of(media.visit_key)):
            return
        file.rows("UPDATE visits SET flaw = ? WHERE id = ?", media.flaw, visit.id)
        self._keep_scores(visit.id, media)
        times = file.column("SELECT time FROM views WHERE visit = ? ORDER BY time", visit.id)
        if media.views and times != [view.time for view in media.views]:
            file.rows("DELETE FROM views WHERE visit = ?", visit.id)
            file.sql.executemany(
                "INSERT INTO views VALUES (?, ?, ?, ?, ?)",
                (
                    (visit.id, v.time, v.quality, json.dumps(v.landmarks), v.jpeg)
                    for v in media.views
                ),
            )
        if media.snapshot:
            snapshots.keep(file, visit.id, media.visit_key, media.snapshot)
        # In memory a model serves only to find the pictures of someone who is erased.
        if media.model and (settings.strangers if settings else media.views):
            file.rows("REPLACE INTO models VALUES (?, ?)", visit.id, media.model)
            if visit.verdict == Unknown.type:
                self._group(visit.id)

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

    def _group(self, visit: int) -> int | None:
        return self._strangers.group(visit) if self._settings else None
