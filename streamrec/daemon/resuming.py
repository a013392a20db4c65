"""Goes on from where the last daemon stopped: its cursor, its visits, and the events that it lost.

A loss cannot be written in the history, whose disk is what failed. So an empty file stands
beside the daemon's sockets for as long as an event that went out is unwritten. A reboot takes that
file, and a power cut takes the last commits too. So the history also holds the id of the boot,
until a daemon that stops has written everything.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, cast

from streamrec.errors import StreamrecError
from streamrec.history.database import HistoryFile
from streamrec.history.expiry import boot_id
from streamrec.history.filters import Filter
from streamrec.history.snapshots import subject
from streamrec.history.store import History, Visit
from streamrec.protocol.codec import Message
from streamrec.protocol.events import Exited, Left, VisitVerdict
from streamrec.protocol.history import Running
from streamrec.protocol.monitoring import Ending
from streamrec.publishing.journal import Journal
from streamrec.publishing.ledger import RECENT_S, Ledger

RECALLED_VISITS = 2000  # of all cameras together, for their diagnoses
NO_BOX = 0, 0, 1, 1  # for someone of whom the history has no event


class LossFlag:
    def __init__(self, file: Path, boot: str | None = None) -> None:
        self._file, self.is_up = file, file.exists()
        self.boot = boot or boot_id()

    def set(self, up: bool) -> None:
        if up != self.is_up:
            with suppress(OSError):  # no disk may hold up an event
                if up:
                    self._file.touch(0o600)
                else:
                    self._file.unlink(missing_ok=True)
                self.is_up = up


def resume_journal(
    path: Path | None,
    journal: Journal,
    ledger: Ledger,
    flag: LossFlag,
    offer: Callable[[Message], bool],
    unix_time: float,
) -> None:
    """Turn the journal on, for the history in this file, or with no path in memory."""
    cursor, lost, ends = round(unix_time * 1e6), bool(path) and flag.is_up, []
    if path:
        # The worker reports a file that fails.
        with suppress(StreamrecError, OSError), closing(HistoryFile(path)) as file:
            cursor = max(cursor, (file.state("cursor") or 0) + 1)
            lost |= (file.state("boot") or flag.boot) != flag.boot
            if ledger.mark is None:
                ledger.mark = file.state("announced")
                ends = _take_over(History(file, is_live=False), ledger, unix_time)
    journal.turn_on(ledger.run, offer, flag.set if path else lambda _: None, cursor, lost)
    for end in ends:
        journal.publish(end, unix_time)
    journal.keep(Running(flag.boot, ledger.visits(), journal.cursor))


def _take_over(history: History, ledger: Ledger, unix_time: float) -> list[Left | Exited]:
    """Returns the ends of the tracks and visits that a daemon which was killed has left open."""
    unended = map(history.visit, history.file.column("SELECT id FROM visits WHERE open"))
    ours = ledger.visits()
    recent = history.listed(Filter(since=unix_time - RECENT_S, limit=RECALLED_VISITS))
    endings = [(v.camera, Ending(v.verdict, v.flaw, v.end or v.start)) for v in reversed(recent)]
    ends = [end for v in unended if v.visit_key not in ours for end in _ends(history, v)]
    return ledger.take_over(endings, ends)


def _ends(history: History, visit: Visit) -> Iterator[Left | Exited]:
    key, end = visit.visit_key, visit.end or visit.start
    boxes = {subject(event): event.box for event in history.events(visit.id)}
    about: dict[str, Any] = {"time": end, "camera": visit.camera, "visit_key": key}
    query = "SELECT track, start, verdict FROM tracks WHERE visit = ? AND open"
    for track, start, verdict in history.file.rows(query, visit.id):
        is_named = verdict == "identified"
        yield Left(
            **about,
            track=track,
            box=boxes.get(track, NO_BOX),
            name=visit.name if is_named else None,
            person=visit.person if is_named else None,
            first_seen=start,
            last_seen=end,
            spoof=visit.verdict == "spoof",
            flaw=visit.flaw,
        )
    yield Exited(
        **about,
        box=boxes.get(key, NO_BOX),
        verdict=cast(VisitVerdict, visit.verdict),
        name=visit.name,
        person=visit.person,
        first_seen=visit.start,
        last_seen=end,
    )
