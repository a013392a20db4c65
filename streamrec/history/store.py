"""Reads the history. `History` is for one thread, and takes about a millisecond to open."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any, Self

from streamrec.config import Config
from streamrec.errors import StreamrecError
from streamrec.history.database import Database
from streamrec.history.filters import Filter
from streamrec.history.journal import TOUCH_S
from streamrec.history.times import midnight
from streamrec.protocol.history import Member, PackedView

PAGE_VISITS = 2000  # read in one transaction, since a long one would put off erasure
HOUR_S = 3600
SILENT_S = 3 * TOUCH_S  # an open visit that nothing was heard of for this long has lost its daemon
OFF = 'the history is off. Put "history: 7d" in the config to keep visits for a week.'

_SELECT = """SELECT visits.id, camera, start, iif(open AND end > ?, NULL, end), name, stranger,
    person, verdict, distance, track,
    EXISTS (SELECT 1 FROM views WHERE visit = visits.id),
    EXISTS (SELECT 1 FROM snapshots WHERE visit = visits.id)
FROM visits LEFT JOIN people ON who = people.id"""

_CONDITIONS = {
    "name": "who IN (SELECT id FROM people WHERE name IN ({}))",
    "person": "who IN (SELECT id FROM people WHERE person IN ({}))",
    "stranger": "stranger IN ({})",
    "camera": "camera IN ({})",
    "verdict": "verdict IN ({})",
    "track": "track IN ({})",
}


@dataclass(frozen=True, slots=True)
class Visit:
    """One track, from when its face was first seen to when it was last seen."""

    id: int
    camera: str
    start: float
    end: float | None  # None while it goes on
    name: str | None  # as the person is called now
    stranger: int | None
    person: int | None
    verdict: str  # one of `filters.VERDICTS`
    distance: float | None  # at the last verdict
    track: str
    has_face: bool
    has_snapshot: bool


@dataclass(frozen=True, slots=True)
class Stranger:
    """A face that nobody enrolled has, with its visits within the times that were asked for."""

    stranger: int
    visits: int
    first_seen: float
    last_seen: float
    best_visit: int | None  # the one with the best picture of the face


@dataclass(frozen=True, slots=True)
class Attendance:
    """One person on one local day."""

    day: str  # as in 2027-01-31
    name: str
    person: int | None
    first_seen: float
    last_seen: float
    visits: int


class History:
    def __init__(self, path: Path, clock: Callable[[], float] = time.time) -> None:
        self.file, self._clock = Database(path), clock

    @classmethod
    def of(cls, config: Config) -> Self:
        """Raises if the history is off, unless its file is still there."""
        if not config.history and not config.history_path.exists():
            raise StreamrecError(OFF)
        return cls(config.history_path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.file.close()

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

    def hourly(self, wanted: Filter) -> dict[tuple[int, str], int]:
        """How many visits began in each hour after `since`, counted from 0, with each verdict."""
        where, values = self._where(wanted)
        query = f"""SELECT max(CAST((start - ?) / {HOUR_S} AS INTEGER), 0), verdict, count(*)
            FROM visits WHERE {where} GROUP BY 1, 2"""
        rows = self.file.rows(query, wanted.since, *values)
        return {(hour, verdict): count for hour, verdict, count in rows}

    def attendance(self, wanted: Filter) -> list[Attendance]:
        """The `limit` counts rows: with only some of its visits, a row's times would be wrong."""
        _refuse_paging(wanted)
        sheet = attendance(self.visits(replace(wanted, limit=None)), wanted, self._clock())
        return sheet if wanted.limit is None else sheet[max(len(sheet) - wanted.limit, 0) :]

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

    def face(self, visit: int) -> bytes | None:
        """A JPEG of the best view."""
        query = "SELECT jpeg FROM views WHERE visit = ? ORDER BY quality DESC LIMIT 1"
        return self.file.value(query, visit)  # type: ignore[no-any-return]

    def snapshot(self, visit: int) -> bytes | None:
        """A JPEG of the scene."""
        return self.file.value("SELECT jpeg FROM snapshots WHERE visit = ?", visit)  # type: ignore[no-any-return]

    def views(self, visit: int) -> list[PackedView]:
        query = "SELECT time, quality, landmarks, jpeg FROM views WHERE visit = ? ORDER BY time"
        return [
            PackedView(time, quality, tuple(map(tuple, json.loads(landmarks))), jpeg)
            for time, quality, landmarks, jpeg in self.file.rows(query, visit)
        ]

    def last_cursor(self) -> int:
        return int(self.file.state("cursor") or 0)

    def members(self) -> list[Member] | None:
        return members(self.file)

    def names(self) -> list[str]:
        """Of those who are enrolled, or who came while they were."""
        return self.file.column("SELECT name FROM people UNION SELECT name FROM members")

    def _select(self, clauses: str, *values: object) -> list[Visit]:
        rows = self.file.rows(f"{_SELECT} {clauses}", self._clock() - SILENT_S, *values)
        return [*map(_visit, rows)]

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
            conditions.append("start >= ? AND (end >= ? OR open AND end > ?)")
            earliest = min(wanted.since - longest, ongoing or wanted.since)
            values += [earliest, wanted.since, self._clock() - SILENT_S]
        return " AND ".join(conditions), values


_RAREST_FIRST = "track", "stranger", "person", "name", "camera", "verdict"


class NotRemembered(StreamrecError):
    """There is no such visit or stranger, or there is none any more."""


def members(file: Database) -> list[Member] | None:
    """Who was enrolled when a daemon last looked. None if none ever has."""
    rows = file.rows("SELECT person, name, since FROM members")
    return [Member(*row) for row in rows] if file.state("has members") else None


def attendance(visits: Iterable[Visit], wanted: Filter, now: float) -> list[Attendance]:
    """Each person's first and last sighting of each day. A visit past midnight counts twice."""
    sheet: dict[tuple[date, str], Attendance] = {}
    for visit in visits:
        start = max(visit.start, wanted.since or 0)
        end = max(min(visit.end or now, wanted.until or now), start)
        day = datetime.fromtimestamp(start).date()
        while visit.name and midnight(day) <= start <= end:
            tomorrow = midnight(day + timedelta(1))
            last = min(end, tomorrow - 0.001)
            row = sheet.get((day, visit.name)) or Attendance(
                str(day), visit.name, visit.person, start, last, 0
            )
            first, last = min(row.first_seen, start), max(row.last_seen, last)
            sheet[day, visit.name] = replace(
                row, first_seen=first, last_seen=last, visits=row.visits + 1
            )
            if end <= tomorrow:
                break
            day, start = day + timedelta(1), tomorrow
    return [sheet[key] for key in sorted(sheet)]


def _refuse_paging(wanted: Filter) -> None:
    if wanted.before is not None:
        raise StreamrecError("before: is only for a list of visits")


def _visit(row: Any) -> Visit:
    return Visit(*row[:-2], bool(row[-2]), bool(row[-1]))  # type: ignore[call-arg]
