"""Whose the visits are: follows the gallery's log, takes a user's word, and erases.

A visit points to a row of `people`, which has the person's id in the gallery and their name. So a
rename is one change. Events stay as they were sent, except that an erased person is taken out.
"""

import secrets
from collections.abc import Collection, Iterator
from dataclasses import replace

import msgpack

from streamrec.history import snapshots
from streamrec.history.database import HistoryFile
from streamrec.history.expiry import Expiry
from streamrec.history.store import History
from streamrec.protocol.codec import decode, encode
from streamrec.protocol.events import Exited, GalleryChanged, Left, Stored, Verdict, VisitEvent
from streamrec.protocol.history import RANDOM_IDS, Roster

_Naming = Verdict | Left | VisitEvent | GalleryChanged

# One who is still in view has no end yet, and their row must not expire.
_BEGIN_ERASED = """REPLACE INTO erased (key, camera, start, end, places, stamp)
    SELECT ?, camera, ifnull(?, start), iif(open, NULL, end), '[]', iif(open, NULL, ?)
    FROM visits WHERE id = ?"""


def row_of(file: HistoryFile, person: int, name: str) -> int:
    """The person's row in `people`, which is made if they have none."""
    row: int | None = file.value("SELECT id FROM people WHERE person = ?", person)
    return row or file.insert("INSERT INTO people (person, name) VALUES (?, ?)", person, name)


def follow(history: History, roster: Roster) -> None:
    """Take on what the gallery's log says. Whom it does not speak of keeps their visits."""
    file, names = history.file, dict(roster.members)
    if not roster.log:
        return
    with file.transaction(write=True):
        mark = file.state("followed")
        if roster.since(mark) is None:
            _unlink_strange_ids(file, names, {change.person for change in roster.log})
        known = dict(file.rows("SELECT person, name FROM people WHERE person NOT NULL"))
        for person, name in names.items() - known.items():
            query = """UPDATE people SET former_names = former_names || name || char(10), name = ?1
                WHERE id = ?2 AND name != ?1"""
            file.rows(query, name, row_of(file, person, name))
        for change in roster.log:  # in order, since an heir may be merged or forgotten in turn
            if change.person not in names and change.heir:
                _merge(file, change.person, change.heir)
            elif change.person not in names and change.change == "forgotten":
                erase_person(history, change.person)
            elif change.heir and change.person not in known:
                _unmerge(file, change.person)
        if mark != roster.mark:
            file.set_state("followed", roster.mark)
            _revise(file)


def name_visits(history: History, visits: Collection[int], person: int | None, name: str) -> None:
    """A user says whose they are, or with no person, that they are nobody's who is enrolled."""
    with history.file.transaction(write=True) as sql:
        who = person and row_of(history.file, person, name)
        for visit in visits:
            judge(history.file, visit, "identified" if who else "unknown", who)
        sql.executemany("UPDATE visits SET corrected = 1 WHERE id = ?", zip(visits))
        _revise(history.file)


def judge(file: HistoryFile, visit: int, verdict: str, who: int | None = None) -> None:
    """Give a visit any verdict. Only an unknown one can be a stranger's."""
    file.rows("UPDATE visits SET verdict = ?, who = ? WHERE id = ?", verdict, who, visit)
    if verdict != "unknown":
        file.rows("UPDATE visits SET stranger = NULL WHERE id = ? AND stranger", visit)


def erase_person(history: History, person: int | None, name: str | None = None) -> int:
    """By id, or by name for those who have left the gallery. Returns the number of visits."""
    file, theirs = history.file, "FROM people WHERE person = ? OR name = ?"
    with file.transaction(write=True):
        if not (known := file.column(f"SELECT former_names || name {theirs}", person, name)):
            return 0
        query = f"SELECT id FROM visits WHERE who IN (SELECT id {theirs})"
        count = erase_visits(history, file.column(query, person, name))
        file.rows(f"DELETE {theirs}", person, name)
        names = {*"\n".join(known).split("\n")} - {"", *history.names()}
        file.request_scrub()
        _revise(file)
        return count + erase_visits(history, _erase_names(file, names))


def erase_visits(history: History, visits: Collection[int]) -> int:
    """With their events and pictures. They are blanked in other visits' snapshots."""
    file, count = history.file, 0
    with file.transaction(write=True):
        before, now = last_erased(file), Expiry(file, 0).now()
        for visit in visits:
            _note_erased(history, visit, now)
            file.rows("DELETE FROM events WHERE visit = ?", visit)
            file.rows("UPDATE links SET visit = NULL, clip = NULL WHERE visit = ?", visit)
            count += file.sql.execute("DELETE FROM visits WHERE id = ?", [visit]).rowcount
        if count:
            snapshots.blank_erased(file, "main", before)
            file.request_scrub()
            _revise(file)
    return count


def scrub(history: History) -> list[str]:
    return history.file.try_scrub()


def last_erased(file: HistoryFile) -> int:
    return int(file.value("SELECT max(id) FROM erased") or 0)


def _note_erased(history: History, visit: int, now: float) -> None:
    file = history.file
    if not (own := file.value("SELECT key FROM visits WHERE id = ?", visit)):
        return
    file.rows(_BEGIN_ERASED, own, None, now, visit)
    begun = {own}
    for event in history.events(visit):
        if (key := snapshots.subject(event)) not in begun:
            begun.add(key)
            file.rows(_BEGIN_ERASED, key, event.time, now, visit)
        snapshots.note_erased(file, event, now)


def _revise(file: HistoryFile) -> None:
    """By this the daemon's workers notice that the past has changed."""
    file.set_state("revision", secrets.token_hex(8))


def _unlink_strange_ids(file: HistoryFile, names: dict[int, str], used: Collection[int]) -> None:
    """Galleries of format 1 all counted from 1, so there only a name shows that an id is theirs."""
    query = "SELECT id, person, former_names || name FROM people WHERE person < ?"
    for row, person, own in file.rows(query, RANDOM_IDS.start):
        if person in used and names.get(person) not in own.split("\n"):
            file.rows("UPDATE people SET person = NULL WHERE id = ?", row)


def _merge(file: HistoryFile, person: int, heir: int) -> None:
    query = "SELECT id, name, former_names || name || char(10) FROM people WHERE person = ?"
    for row, name, names in file.rows(query, person):
        kept = row_of(file, heir, name)
        for table in "visits", "scores":
            file.rows(f"UPDATE {table} SET who = ? WHERE who = ?", kept, row)
        file.rows("UPDATE people SET former_names = former_names || ? WHERE id = ?", names, kept)
        file.rows("DELETE FROM people WHERE id = ?", row)


def _unmerge(file: HistoryFile, person: int) -> None:
    """A restore has brought them back. The events still tell which visits were theirs."""
    for _, visit, event in _events_with(file, person):
        if isinstance(event, Left | Exited) and event.person == person:
            query = "UPDATE visits SET who = ? WHERE id = ? AND who AND NOT corrected"
            file.rows(query, row_of(file, person, ""), visit)


def _erase_names(file: HistoryFile, names: Collection[str]) -> set[int]:
    """Returns the visits that had one of the names, and then lost it without a user's word."""
    others, withdrawn = set(file.column("SELECT person FROM people WHERE person")), set[int]()
    for name in names:
        for cursor, visit, event in _events_with(file, name):
            is_theirs = event.name == name and getattr(event, "person", None) not in others
            if is_theirs:
                query = "SELECT id FROM visits WHERE id = ? AND who IS NULL AND NOT corrected"
                withdrawn.update(file.column(query, visit))
            if is_theirs and isinstance(event, Left | Exited):  # a visit that stays must still end
                event = replace(event, name=None, person=None)
            elif is_theirs:
                file.rows("DELETE FROM events WHERE cursor = ?", cursor)
            elif isinstance(event, Verdict):
                second = event.runner_up
                event = replace(
                    event,
                    previous=None if event.previous == name else event.previous,
                    runner_up=None if second and second.name == name else second,
                )
            file.rows("UPDATE events SET body = ? WHERE cursor = ?", encode(event), cursor)
    return withdrawn


def _events_with(file: HistoryFile, value: str | int) -> Iterator[tuple[int, int | None, _Naming]]:
    """Those that may name someone and hold the value anywhere, with their cursors and visits."""
    query = "SELECT cursor, visit, body FROM events WHERE instr(body, ?)"
    for cursor, visit, body in file.rows(query, msgpack.packb(value)):
        if isinstance(event := decode(body, Stored), _Naming):
            yield cursor, visit, event
