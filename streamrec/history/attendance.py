"""The attendance sheet: each person's ins, outs and hours on each local day.

A visit with a direction is a *passage*, and an in with the out after it is a *stay*, which is split
at midnight. A passage with no partner flags its day, and a day with a flag has no hours.
"""

import csv
import io
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from datetime import date, datetime, timedelta
from typing import NamedTuple

from streamrec.adapters.terminal import inert
from streamrec.history.times import day_at, midnight

SAME_PASSAGE_S = 120.0  # between two cameras that see someone go the same way
# More is taken for a missed out and then a missed in. It is over a shift, and under a day.
MAX_STAY_S = 16 * 3600.0
DECIMALS = 4  # of hours. With two, the sum of a week could be over a minute out.


@dataclass(slots=True)
class Attendance:
    """One person on one local day."""

    day: str  # as in 2027-01-31
    name: str
    person: int | None
    first_seen: float | None = None  # None if they were inside, but not seen
    last_seen: float | None = None
    visits: int = 0
    ins: list[float] = field(default_factory=list)
    outs: list[float] = field(default_factory=list)
    hours: float | None = None
    flags: list[str] = field(default_factory=list)


class Seen(NamedTuple):
    """What the sheet needs of a visit."""

    start: float
    end: float | None  # None while it goes on
    direction: str | None


@dataclass(frozen=True, slots=True)
class Period:
    since: float
    until: float
    now: float
    expired: float  # what ended before this is erased
    has_passages: Callable[[date], bool]  # anyone's, so that there was a doorway

    def holds(self, moment: float) -> bool:
        return self.since <= moment < self.until

    def split(self, start: float, end: float) -> Iterator[tuple[date, float, float]]:
        """The part of it on each day."""
        if start >= self.until or end < self.since:
            return
        start, end = max(start, self.since), min(end, self.until)
        while (tomorrow := _end_of(day := day_at(start))) < end:
            yield day, start, tomorrow
            start = tomorrow
        yield day, start, end


class Timesheet:
    """One person's rows."""

    def __init__(self, name: str, person: int | None, period: Period) -> None:
        self._name, self._person, self._period = name, person, period
        self._rows: dict[date, Attendance] = {}
        self._flags: dict[date, set[str]] = defaultdict(set)  # also of days outside the period

    def fill(self, seen: Sequence[Seen]) -> Iterator[Attendance]:
        """`seen` is in order, and reaches past each end of the period for any stay that does."""
        period, stays = self._period, [*_stays(seen)]
        for visit in seen:
            self._add_visit(visit)
        for came, went in stays:
            self._add_stay(came, went, is_last=(came, went) == stays[-1])
        in_view = {day_at(visit.start) for visit in seen if visit.end is None}  # no direction yet
        for day, row in self._rows.items():
            flags = self._flags[day]
            if max(midnight(day), period.since) < period.expired:
                flags.add("partly expired")
            elif row.hours is None and not (flags or day in in_view) and period.has_passages(day):
                flags.add("no in or out")
            row.flags = sorted(flags)
            row.hours = None if flags or row.hours is None else round(row.hours, DECIMALS)
            yield row

    def _row(self, day: date) -> Attendance:
        if day not in self._rows:
            self._rows[day] = Attendance(str(day), self._name, self._person)
        return self._rows[day]

    def _add_visit(self, visit: Seen) -> None:
        last = visit.end or max(self._period.now, visit.start)
        for day, start, end in self._period.split(visit.start, last):
            row = self._row(day)
            row.first_seen = row.first_seen or start
            row.last_seen = max(row.last_seen or 0, min(end, _end_of(day) - 0.001))
            row.visits += 1

    def _add_stay(self, came: float | None, went: float | None, is_last: bool) -> None:
        period = self._period
        if came and period.holds(came):
            self._row(day_at(came)).ins.append(came)
        if went and period.holds(went):
            row = self._row(day_at(went))
            row.outs.append(went)
            row.hours = row.hours or 0.0  # even if they left on the stroke of midnight
        if came and went:
            for day, start, end in period.split(came, went):
                row = self._row(day)
                row.hours = (row.hours or 0) + (end - start) / 3600
        elif came and is_last and period.now - came <= MAX_STAY_S:
            for day, *_ in period.split(came, max(period.now, came)):
                self._row(day)
                self._flags[day].add("still in")
        elif came:
            self._flags[day_at(came)].add("missing out")
        elif went:
            self._flags[day_at(went)].add("missing in")


def _stays(seen: Iterable[Seen]) -> Iterator[tuple[float | None, float | None]]:
    """Each in with its out. Either may be missing."""
    came = None
    for moment, direction in _passages(seen):
        if came and (direction == "in" or moment - came > MAX_STAY_S):
            yield came, None
            came = None
        if direction == "out":
            yield came, moment
        came = moment if direction == "in" else None
    if came:
        yield came, None


def _passages(seen: Iterable[Seen]) -> list[tuple[float, str]]:
    """Someone may stay in view inside, so an in is a visit's start, and an out is its end."""
    every = (
        (v.start if v.direction == "in" else v.end or v.start, v.direction)
        for v in seen
        if v.direction
    )
    passages: list[tuple[float, str]] = []
    last = 0.0, ""
    for passage in sorted(every):
        moment, direction = passage
        if direction != last[1] or moment - last[0] > SAME_PASSAGE_S:
            passages.append(passage)
        elif direction == "out":
            passages[-1] = passage
        last = passage
    return passages


def _end_of(day: date) -> float:
    return midnight(day + timedelta(1))


def as_text(row: Attendance, decimals: int = 2) -> dict[str, str]:
    """For a table or a spreadsheet, with local times."""

    def local(moment: float | None) -> str:
        return datetime.fromtimestamp(moment).isoformat(" ", "seconds") if moment else ""

    return {
        "day": row.day,
        "name": row.name,
        "person": str(row.person or ""),
        "first_seen": local(row.first_seen),
        "last_seen": local(row.last_seen),
        "visits": str(row.visits),
        "ins": " ".join(local(moment)[11:16] for moment in row.ins),
        "outs": " ".join(local(moment)[11:16] for moment in row.outs),
        "hours": "" if row.hours is None else f"{row.hours:.{decimals}f}",
        "flags": ", ".join(row.flags),
    }


def as_csv(sheet: Iterable[Attendance]) -> str:
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(column.name for column in fields(Attendance))
    writer.writerows(map(inert, as_text(row, DECIMALS).values()) for row in sheet)
    return text.getvalue()
