"""Changes whose the visits are, and erases people and strangers.

A visit points to a row of `people`, which has the person's number in the gallery and their name.
So a rename is one change, and a number that another gallery gives to someone else names nobody.
Events stay as they were sent, except that an erased person is taken out of them.
"""

import secrets
from collections.abc import Collection
from dataclasses import replace

import msgpack

from streamrec.errors import StreamrecError
from streamrec.history.database import Database
from streamrec.protocol.codec import decode, encode
from streamrec.protocol.events import GalleryChanged, Stored, Verdict


def row_of(file: Database, person: int, name: str) -> int:
    """The person's row in `people`, which is made if they have none."""
    if row := file.value("SELECT id FROM people WHERE person = ?", person):
        return int(row)
    return int(
        file.value("INSERT INTO people (person, name) VALUES (?, ?) RETURNING id", person, name)
    )


def enrolled(file: Database, person: int, name: str) -> None:
    """The number goes with this name now, whoever had either before."""
    names = "char(10) || former_names || name || char(10)"
    query = f"UPDATE people SET person = NULL WHERE person = ? AND NOT instr({names}, ?)"
    file.rows(query, person, f"\n{name}\n")
    file.rows("UPDATE OR IGNORE people SET person = ? WHERE name = ?", person, name)


def rename(file: Database, person: int, old: str, new: str) -> None:
    with file.transaction(write=True):
        if _is_someone_else(file, person, old):
            return
        query = "UPDATE people SET name = ?, former_names = former_names || ? WHERE id = ?"
        file.rows(query, new, f"{old}\n", row_of(file, person, old))


def name_visits(file: Database, visits: Collection[int], person: int, name: str) -> None:
    with file.transaction(write=True):
        enrolled(file, person, name)
        who = row_of(file, person, name)
        for visit in visits:
            judge(file, visit, "identified", who)


def correct(file: Database, track: str, person: int | None, name: str | None) -> None:
    """Give one visit the name that a user says it should have had, or none."""
    with file.transaction(write=True):
        for visit in file.column("SELECT id FROM visits WHERE track = ?", track):
            if person and name:
                name_visits(file, [visit], person, name)
            else:
                judge(file, visit, "unknown")


def merge(file: Database, person: int, heir: int, name: str) -> None:
    """The person turned out to be the heir, who is called `name` and gets their visits."""
    with file.transaction(write=True):
        query = "SELECT id, former_names || name || char(10) FROM people WHERE person = ?"
        for row, names in file.rows(query, person):
            kept = row_of(file, heir, name)
            file.rows("UPDATE visits SET who = ? WHERE who = ?", kept, row)
            file.rows(
                "UPDATE people SET former_names = former_names || ? WHERE id = ?", names, kept
            )
            file.rows("DELETE FROM people WHERE id = ?", row)


def judge(file: Database, visit: int, verdict: str, who: int | None = None) -> None:
    """Give a visit any verdict. Only an unknown one can be a stranger's."""
    file.rows("UPDATE visits SET verdict = ?, who = ? WHERE id = ?", verdict, who, visit)
    if verdict != "unknown":
        file.rows("UPDATE visits SET stranger = NULL WHERE id = ? AND stranger", visit)
        # While it is open the name may be withdrawn, and then the model finds its stranger.
        over = "SELECT id FROM visits WHERE id = ? AND NOT open"
        file.rows(f"DELETE FROM models WHERE visit IN ({over})", visit)


def erase_person(file: Database, person: int | None, name: str) -> int:
    """Their visits, and their names wherever events hold them. Returns the number of visits."""
    with file.transaction(write=True):
        person = None if _is_someone_else(file, person, name) else person
        theirs = "FROM people WHERE person = ? OR name = ?"
        known = file.column(f"SELECT former_names || name {theirs}", person, name)
        announced = file.column("SELECT name FROM members WHERE person = ?", person)
        others = file.column(
            "SELECT name FROM members WHERE person IS NOT ? AND name != ?", person, name
        )
        names = {name, *announced, *"\n".join(known).split("\n")} - {"", *others}
        visits = file.column(
            f"SELECT id FROM visits WHERE who IN (SELECT id {theirs})", person, name
        )
        count = erase_visits(file, visits) + _erase_names(file, names)
        file.rows(f"DELETE {theirs}", person, name)
        # The number stays, so that a daemon which is not running yet can tell subscribers.
        file.rows(
            "UPDATE members SET name = '', since = 0 WHERE person = ? OR name = ?", person, name
        )
        if known or any(announced):
            _request_scrub(file)
    return count


def erase_stranger(file: Database, stranger: int) -> int:
    with file.transaction(write=True):
        return erase_visits(file, file.column("SELECT id FROM visits WHERE stranger = ?", stranger))


def erase_visits(file: Database, visits: Collection[int]) -> int:
    """With their events, and with other visits' snapshots that they may be in."""
    with file.transaction(write=True) as sql:
        for statement in (
            """DELETE FROM snapshots WHERE visit IN (
                SELECT visit FROM visits AS erased CROSS JOIN snapshots CROSS JOIN visits AS other
                WHERE erased.id = ?
                    AND time BETWEEN erased.start AND iif(erased.open, 9e99, erased.end)
                    AND other.id = visit AND other.camera = erased.camera)""",
            "INSERT OR IGNORE INTO erased_tracks SELECT track FROM visits WHERE id = ? AND open",
            "DELETE FROM events WHERE visit = ?",
            "DELETE FROM visits WHERE id = ?",
        ):
            sql.executemany(statement, ([visit] for visit in visits))
        if visits:
            _request_scrub(file)
    return len(visits)


def scrub(file: Database) -> list[str]:
    """Finish an erasure. Returns a note if that has to wait; the erasure itself stands."""
    try:
        file.scrub()
    except StreamrecError as error:
        return [
            f"{error}. The history may hold stray copies until a running daemon can clear them."
        ]
    return []


def _is_someone_else(file: Database, person: int | None, name: str) -> bool:
    """Whether the number is someone else's here, as when a command was given another gallery."""
    query = """SELECT former_names || name FROM people WHERE person = ?1
        UNION SELECT name FROM members WHERE person = ?1"""
    names = {*"\n".join(file.column(query, person)).split("\n")} - {""}
    return bool(name and names) and name not in names


def _erase_names(file: Database, names: Collection[str]) -> int:
    """Returns the number of visits that went, since they had one of the names and got no other."""
    withdrawn: set[int] = set()
    for name in names:
        query = "SELECT cursor, body FROM events WHERE instr(body, ?)"
        for cursor, body in file.rows(query, msgpack.packb(name)):
            event = decode(body, Stored)
            if getattr(event, "name", None) == name:
                file.rows("DELETE FROM events WHERE cursor = ?", cursor)
                if not isinstance(event, GalleryChanged):
                    query = "SELECT id FROM visits WHERE id = ? AND who IS NULL"
                    withdrawn.update(file.column(query, event.visit))
            elif isinstance(event, Verdict):
                second = event.runner_up
                event = replace(
                    event,
                    previous=None if event.previous == name else event.previous,
                    runner_up=None if second and second.name == name else second,
                )
                file.rows("UPDATE events SET body = ? WHERE cursor = ?", encode(event), cursor)
            _request_scrub(file)
    return erase_visits(file, withdrawn)


def _request_scrub(file: Database) -> None:
    file.set_state("scrub", secrets.token_hex(8))
