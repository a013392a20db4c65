"""Reads the history. `History` is for one thread, and takes about a millisecond to open."""

import json
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from datetime import date, timedelta
from functools import cache
from typing import Any

from streamrec.errors import StreamrecError
from streamrec.history.attendance import MAX_STAY_S, Attendance, Period, Seen, Timesheet
from streamrec.history.database import HistoryFile
from streamrec.history.filters import Filter
from streamrec.history.times import LATEST_S, midnight
from streamrec.protocol.codec import decode
from streamrec.protocol.events import Stored, TrackEvent, VisitEvent
from streamrec.protocol.history import PackedView, Point

PAGE_VISITS = 2000  # read in one transaction, since a long one would put off erasure
HOUR_S = 3600
_MARGIN_S = 25 * HOUR_S + MAX_STAY_S  # for the rest of a day, and a stay that reaches into it

_SELECT = """SELECT visits.id, camera, start, iif(open AND ?, NULL, end), name, stranger,
    person, verdict, distance,
    ifnull((SELECT track FROM tracks WHERE visit = visits.id ORDER BY start), key),
    EXISTS (SELECT 1 FROM views WHERE visit = visits.id),
    EXISTS (SELECT 1 FROM snapshots WHERE visit = visits.id),
    corrected, flaw, direction, key
FROM visits LEFT JOIN people ON who = people.id"""

# The visits that have any of these values as their key, or as a face track.
_BY_TRACK = """SELECT id FROM (SELECT id, key FROM visits UNION ALL SELECT visit, track FROM tracks)
    WHERE key IN ({})"""
_OF_TRACK = _BY_TRACK.format("?")

_CONDITIONS = {
    "name": "who IN (SELECT id FROM people WHERE name IN ({}))",
    "person": "who IN (SELECT id FROM people WHERE person IN ({}))",
    "stranger": "stranger IN ({})",
    "camera": "camera IN ({})",
    "verdict": "verdict IN ({})",
    "track": f"visits.id IN ({_BY_TRACK})",
}


@dataclass(frozen=True, slots=True)
class Visit:
    """One person's stay before one camera."""

    id: int
    camera: str
    start: float
    end: float | None  # None while it goes on
    name: str | None  # as the person is called now
    stranger: int | None
    person: int | None
    verdict: str  # one of `filters.VERDICTS`
    distance: float | None  # at the last verdict
    track: str  # its first face track, or its key if it has none
    has_face: bool
    has_snapshot: bool
    corrected: bool  # a user gave it its name, or took the name away
    flaw: str  # what spoiled even its best view
    direction: str | None
    visit_key: str


@dataclass(frozen=True, slots=True)
class Stranger:
    """A face that nobody enrolled has, with its visits within the times that were asked for."""

    stranger: int
    visits: int
    first_seen: float
    last_seen: float
    best_visit: int | None  # the one with the best picture of the face


class History:
    def __init__(self, file: HistoryFile, is_live: bool) -> None:
        """Unless it `is_live`, no daemon writes it, and a visit that was left open has ended."""
        self.file, self._is_live = file, is_live

    def listed(self, wanted: Filter) -> list[Visit]:
        return [*self.visits(wanted)]

    def visits(self, wanted: Filter) -> Iterator[Visit]:
        """Newest first."""
        where, values = self._where(wanted)
        left, last = wanted.limit, wanted.before and self.visit(wanted.before)
        while left != 0:
            count = min(left or PAGE_VISITS, PAGE_VISITS)
            onward = "AND start <= ? AND (start < ? OR visits.id < ?)" if last else ""
            place = (last.start, last.start, last.id) if last else ()
            # SQLite bounds its search by the first of two conditions on a column.
            query = f"WHERE 1 {onward} AND {where} ORDER BY start DESC, visits.id DESC"
            page = self._select(f"{query} LIMIT ?", *place, *values, count)
            yield from page
            if len(page) < count:
                return
            left, last = left and left - count, page[-1]

    def visit(self, number: int) -> Visit:
        if not (found := self._select("WHERE visits.id = ?", number)):
            raise NotRemembered(f"there is no visit {number}. `streamrec visits` lists them.")
        return found[0]

    def visit_of(self, track: str | None) -> Visit | None:
        """By one of its face tracks, or by its key."""
        return next(iter(self._select(f"WHERE visits.id IN ({_OF_TRACK})", track)), None)

    def keys(self, visits: Iterable[int]) -> list[str]:
        query = "SELECT key FROM visits WHERE id = ?"
        return [key for visit in visits for key in self.file.column(query, visit)]

    def in_view(self, wanted: Filter) -> list[Visit]:
        """Oldest first."""
        where, values = self._where(wanted)
        still_open = "SELECT id FROM visits INDEXED BY open_visits WHERE open"
        found = self._select(f"WHERE visits.id IN ({still_open}) AND {where}", *values)
        return sorted((v for v in found if v.end is None), key=lambda v: (v.start, v.id))

    def details(self, visit: int) -> dict[str, Any]:
        """What the page shows besides."""
        query = """SELECT round(time, 2), round(distance, 3), round(threshold, 3), name
            FROM scores JOIN people ON who = id WHERE visit = ? ORDER BY time"""
        box = self.file.value("SELECT snapshot_box FROM visits WHERE id = ?", visit)
        return {
            "scores": [asdict(Point(*row)) for row in self.file.rows(query, visit)],
            "crops": self.file.value("SELECT count(*) FROM views WHERE visit = ?", visit),
            "snapshot_box": box and json.loads(box),
        }

    def hourly(self, wanted: Filter) -> dict[tuple[int, str], int]:
        """How many visits began in each hour after `since`, counted from 0, with each verdict."""
        where, values = self._where(wanted)
        query = f"""SELECT max(CAST((start - ?) / {HOUR_S} AS INTEGER), 0), verdict, count(*)
            FROM visits WHERE {where} GROUP BY 1, 2"""
        rows = self.file.rows(query, wanted.since, *values)
        return {(hour, verdict): count for hour, verdict, count in rows}

    def attendance(self, wanted: Filter, now: float | None = None) -> list[Attendance]:
        """By day and name. The `limit` counts rows, since a row needs all of its visits."""
        _refuse_paging(wanted)
        since, until = wanted.since or 0, LATEST_S if wanted.until is None else wanted.until
        around = replace(wanted, since=since - _MARGIN_S, until=until + _MARGIN_S)
        where, values = self._where(around)
        query = f"""SELECT who, start, iif(open AND ?, NULL, end), direction FROM visits
            WHERE +who NOT NULL AND {where} ORDER BY start"""
        seen = defaultdict(list)
        with self.file.transaction():
            for who, *visit in self.file.rows(query, self._is_live, *values):
                seen[who].append(Seen(*visit))
            people = self.file.rows("SELECT id, name, person FROM people")
        expired = self.state("kept since") if self.state("horizon") else 0
        period = Period(since, until, now or time.time(), expired, cache(self._has_passages))
        sheet = [
            row
            for who, name, person in people
            for row in Timesheet(name, person, period).fill(seen[who])
        ]
        sheet.sort(key=lambda row: (row.day, row.name, row.person or 0))
        return sheet if wanted.limit is None else sheet[max(len(sheet) - wanted.limit, 0) :]

    def _has_passages(self, day: date) -> bool:
        query = "SELECT 1 FROM visits WHERE start >= ? AND start < ? AND direction NOT NULL LIMIT 1"
        return bool(self.file.value(query, midnight(day), midnight(day + timedelta(1))))

    def stranger(self, number: int) -> int:
        """The number that they have now: two strangers who turn out to be one keep the lower."""
        current = self._merged(number)
        if not self.file.value("SELECT 1 FROM strangers WHERE id = ?", current):
            raise NotRemembered(f"there is no stranger {number}. `streamrec strangers` lists them.")
        return current

    def strangers(self, wanted: Filter) -> list[Stranger]:
        """Those with a visit that passes the filter, the one who came last first."""
        _refuse_paging(wanted)
        where, values = self._where(wanted)
        theirs = f"FROM visits INDEXED BY visits_by_stranger WHERE stranger = s.id AND {where}"
        last = f"SELECT id, (SELECT max(start) {theirs}) AS last FROM strangers AS s"
        order = f"SELECT id FROM ({last}) WHERE last NOT NULL ORDER BY last DESC LIMIT ?"
        summary = f"SELECT count(*), min(start), max(end) {theirs.replace('s.id', '?')}"
        found, limit = [], -1 if wanted.limit is None else wanted.limit
        with self.file.transaction():
            for number in self.file.column(order, *values, limit):
                ((count, first_seen, last_seen),) = self.file.rows(summary, number, *values)
                best = next(iter(self.best_visits(number, 1)), None)
                found.append(Stranger(number, count, first_seen, last_seen, best))
        return found

    def best_visits(self, stranger: int, count: int) -> list[int]:
        """Of the stranger's last hundred visits, those with the best pictures of the face."""
        return self.file.column(
            """SELECT visit FROM views WHERE visit IN (
                SELECT id FROM visits WHERE stranger = ? ORDER BY start DESC LIMIT 100)
            GROUP BY visit ORDER BY max(quality) DESC LIMIT ?""",
            stranger,
            count,
        )

    def picture(self, kind: str, track: str) -> bytes | None:
        """A JPEG of a visit's best "face", or its "snapshot" of the scene. See `visit_of`."""
        table, order = ("views", "quality") if kind == "face" else ("snapshots", "time")
        query = f"SELECT jpeg FROM {table} WHERE visit IN ({_OF_TRACK}) ORDER BY {order} DESC"
        return self.file.value(query, track)  # type: ignore[no-any-return]

    def snapshot(self, key: str) -> tuple[bytes, list[float] | None] | None:
        """A visit's JPEG of the scene, and where its person is in that, in shares of its sides."""
        query = "SELECT jpeg, snapshot_box FROM visits JOIN snapshots ON visit = id WHERE key = ?"
        return next(
            ((jpeg, box and json.loads(box)) for jpeg, box in self.file.rows(query, key)), None
        )

    def views(self, visit: int) -> list[PackedView]:
        query = "SELECT time, quality, landmarks, jpeg FROM views WHERE visit = ? ORDER BY time"
        return [
            PackedView(time, quality, tuple(map(tuple, json.loads(landmarks))), jpeg)
            for time, quality, landmarks, jpeg in self.file.rows(query, visit)
        ]

    def faces(self, wanted: Filter, views: int) -> list[tuple[Visit, bytes, list[PackedView]]]:
        """Each visit with its model, if it has one, and so many of its best views."""
        return [
            (
                visit,
                self.file.value("SELECT model FROM models WHERE visit = ?", visit.id),
                sorted(self.views(visit.id), key=lambda view: -view.quality)[:views],
            )
            for visit in self.visits(wanted)
        ]

    def events(self, visit: int) -> list[TrackEvent | VisitEvent]:
        """Those of its tracks and of its duplicates too, in order."""
        query = "SELECT body FROM events WHERE visit = ? ORDER BY cursor"
        return [decode(body, Stored) for body in self.file.column(query, visit)]

    def state(self, key: str) -> Any:
        return self.file.state(key)

    def names(self) -> list[str]:
        """Of those who are enrolled, or who came while they were."""
        return self.file.column("SELECT name FROM people")

    def _select(self, clauses: str, *values: object) -> list[Visit]:
        rows = self.file.rows(f"{_SELECT} {clauses}", self._is_live, *values)
        return [Visit(*row[:-6], *map(bool, row[-6:-3]), *row[-3:]) for row in rows]

    def _merged(self, stranger: int) -> int:
        query = "SELECT stranger FROM merged_strangers WHERE id = ?"
        return self.file.value(query, stranger) or stranger

    def _where(self, wanted: Filter) -> tuple[str, list[object]]:
        wanted = replace(wanted, stranger=tuple(map(self._merged, wanted.stranger)))
        conditions: list[str] = ["1"]
        values: list[object] = []
        # Only the rarest filter may use its index. A plus sign keeps SQLite from the others'.
        keys = [key for key in _RAREST_FIRST if getattr(wanted, key)]
        for key in keys:
            allowed = getattr(wanted, key)
            condition = _CONDITIONS[key].format(", ".join("?" * len(allowed)))
            conditions.append(condition if key == keys[0] else f"+{condition}")
            values += allowed
        if wanted.until is not None:
            conditions.append("start < ?")
            values.append(wanted.until)
        if wanted.since is not None:
            longest = self.file.value("SELECT max(end - start) FROM visits") or 0
            ongoing = self.file.value(
                "SELECT min(start) FROM visits INDEXED BY open_visits WHERE open"
            )
            conditions.append("start >= ? AND (end >= ? OR open AND ?)")
            earliest = min(wanted.since - longest, ongoing or wanted.since)
            values += [earliest, wanted.since, self._is_live]
        return " AND ".join(conditions), values


_RAREST_FIRST = "track", "stranger", "person", "name", "camera", "verdict"


class NotRemembered(StreamrecError):
    """There is no such visit or stranger, or there is none any more."""


def _refuse_paging(wanted: Filter) -> None:
    if wanted.before is not None:
        raise StreamrecError("before: is only for a list of visits")
