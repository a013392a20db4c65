"""Erases what is too old or too much, by a clock that no wrong date can mislead.

Each visit and event is stamped by the history's own clock. Within one boot, that counts the seconds
since the boot, so setting the date does not move it. Across a reboot only the date tells how long
the machine was off, and that is believed unless it is absurd.
"""

import json
import math
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from streamrec.history.database import HistoryFile
from streamrec.history.snapshots import NEAR_S

MAX_OFF_S = 180 * 86400.0  # a longer time between two boots is taken for a wrong date
SAVE_S = 3600.0  # between notes of the clocks, unless the date is set by more than `SET_S`
SET_S = 60.0
STEP_VISITS, STEP_EVENTS = 100, 1000  # in one step, so that no event waits long for it
VISIT_BYTES = 200_000  # of one with large pictures
ERASED_S = 3600.0  # for which late pictures are still cleared of someone who was erased

# A visit that goes on may yet bring a snapshot from any time since it began.
_NO_LONGER_NEEDED = f"""SELECT id FROM erased WHERE stamp <= ? AND (? OR NOT EXISTS (
    SELECT 1 FROM visits INDEXED BY open_visits
    WHERE open AND camera = erased.camera AND start <= erased.end + {NEAR_S}))"""


class Clocks(NamedTuple):
    """The machine's, at one moment."""

    boot: str
    uptime: float
    date: float


@cache
def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def read_clocks() -> Clocks:
    return Clocks(boot_id(), time.clock_gettime(time.CLOCK_BOOTTIME), time.time())


class Expiry:
    def __init__(
        self,
        file: HistoryFile,
        keep_s: float,
        max_bytes: float = math.inf,
        max_visits: int | None = None,
        clocks: Callable[[], Clocks] = read_clocks,
    ) -> None:
        self._file, self._clocks = file, clocks
        self._keep_s, self._max_bytes, self._max_visits = keep_s, max_bytes, max_visits

    def now(self) -> float:
        """By the history's own clock."""
        *noted, stamp = json.loads(self._file.state("clock"))
        then, now = Clocks(*noted), self._clocks()
        passed = by_date = now.date - then.date
        if now.boot == then.boot:
            passed = max(now.uptime - then.uptime, 0)
        elif not 0 <= passed <= MAX_OFF_S:
            passed = 0
        if now.boot != then.boot or passed > SAVE_S or abs(by_date - passed) > SET_S:
            self._file.set_state("clock", json.dumps([*now, stamp + passed]))
        return float(stamp + passed)

    def step(self) -> bool:
        """Erase some of it. Returns whether there may be more."""
        return self._erase_until(self.now() - self._keep_s) or self._make_room()

    def finish(self) -> None:
        """Erase all of it. This is for a file with no daemon, so an open visit expires too."""
        moment, erased = self.now() - self._keep_s, False
        while self._erase_until(moment, even_open=True):
            erased = True
        if erased:
            self._file.empty_log()

    def _erase_until(self, moment: float, even_open: bool = False) -> bool:
        file = self._file
        query = "SELECT id, end FROM visits WHERE stamp <= ? AND open <= ? ORDER BY stamp LIMIT ?"
        visits = dict(file.rows(query, moment, even_open, STEP_VISITS))
        oldest = "SELECT cursor, time FROM events ORDER BY cursor LIMIT ?"
        cursors = file.column(f"SELECT cursor FROM ({oldest}) WHERE time <= ?", STEP_EVENTS, moment)
        over = max(moment, self.now() - ERASED_S)
        erased = file.column(_NO_LONGER_NEEDED, over, even_open)
        if not (visits or cursors or erased):
            return False
        with file.transaction(write=True) as sql:
            sql.executemany("DELETE FROM visits WHERE id = ?", zip(visits))
            sql.executemany("DELETE FROM events WHERE cursor = ?", zip(cursors))
            sql.executemany("DELETE FROM erased WHERE id = ?", zip(erased))
            note_gap(file, max(cursors, default=0))
            ends = (end for end in visits.values() if end <= self._clocks().date)
            file.set_state("kept since", max([file.state("kept since"), *ends]))
        return True

    def _make_room(self) -> bool:
        file, ended = self._file, "SELECT stamp FROM visits WHERE NOT open ORDER BY stamp"
        if self._max_visits and (last := file.value(f"{ended} DESC LIMIT ?, 1", self._max_visits)):
            return self._erase_until(last)
        size = file.value("PRAGMA page_count") * file.value("PRAGMA page_size")
        if size <= self._max_bytes:
            return False
        if free := file.value("PRAGMA freelist_count"):
            file.shrink(min(free, 2000))
            return True
        count = min(math.ceil((size - self._max_bytes) / VISIT_BYTES), STEP_VISITS)
        visits = file.column(f"{ended} LIMIT ?", count)
        events = file.column("SELECT time FROM events ORDER BY cursor LIMIT ?", 10 * count)
        moments = [max(oldest) for oldest in (visits, events) if oldest]
        return bool(moments) and self._erase_until(min(moments))


def note_gap(file: HistoryFile, cursor: int) -> None:
    """Events up to this cursor may be missing."""
    file.set_state("horizon", max(file.state("horizon") or 0, cursor))
