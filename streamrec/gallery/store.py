"""People, their clips and views, and the models last fitted to them.

Damage stops here. A view that fails the checks of `integrity.py` is left out. A cached fit that
fails its checksum counts as missing.
"""

import difflib
import json
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from streamrec.config.values import clean_name
from streamrec.errors import StreamrecError
from streamrec.gallery.database import Database
from streamrec.gallery.integrity import StoredView, crc, read_row, read_view
from streamrec.gallery.names import name_key, new_name
from streamrec.protocol.history import Member, Roster

Revisions = dict[int, tuple[str, int]]  # by person: a name, and a number that changes with them


class NameTaken(StreamrecError):
    def __init__(self, name: str) -> None:
        super().__init__(f'"{name}" is enrolled already')
        self.name = name


@dataclass(frozen=True, slots=True)
class Clip:
    """The views from one video or photo."""

    views: tuple[StoredView, ...]
    negative: bool  # they show someone who is not this person
    finder: str  # the recogniser that placed the landmarks
    added: float  # Unix time


def positives(clips: Sequence[Clip]) -> list[Clip]:
    """Those that show the person, and not a look-alike."""
    return [clip for clip in clips if not clip.negative]


@dataclass(frozen=True, slots=True)
class Person:
    name: str
    clips: int
    views: int
    negatives: int


class Gallery:
    def __init__(self, path: Path, create: bool = False, missing_ok: bool = False) -> None:
        """With `missing_ok`, a gallery that does not exist reads as empty, and is not made."""
        self._file = Database(path, create, missing_ok)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()

    def transaction(self) -> AbstractContextManager[object]:
        """Make several changes, or none."""
        return self._file.transaction(write=True)

    def reading(self) -> AbstractContextManager[object]:
        """Read several things as they are at one moment."""
        return self._file.transaction()

    def is_sound(self) -> bool:
        return self._file.is_sound()

    def people(self) -> list[Person]:
        with self._file.transaction() as sql:
            rows = sql.execute(
                """SELECT name,
                    count(DISTINCT clip) FILTER (WHERE NOT negative),
                    count(clip) FILTER (WHERE NOT negative),
                    count(DISTINCT clip) FILTER (WHERE negative)
                FROM people JOIN clips ON person = people.id JOIN views ON clip = clips.id
                GROUP BY name ORDER BY name COLLATE NOCASE"""
            )
            return [Person(*row) for row in rows]

    def revisions(self) -> Revisions:
        with self._file.transaction() as sql:
            return {row[0]: row[1:] for row in sql.execute("SELECT id, name, revision FROM people")}

    def revision(self, person: int) -> int:
        with self._file.transaction() as sql:
            row = sql.execute("SELECT revision FROM people WHERE id = ?", [person]).fetchone()
            return int(row[0])

    def roster(self) -> Roster:
        with self._file.transaction() as sql:
            rows = sql.execute(
                """SELECT id, CAST(name AS TEXT),
                    (SELECT total(added) FROM (
                        SELECT added FROM clips WHERE person = people.id ORDER BY id LIMIT 1))
                FROM people"""
            )
            last = sql.execute("SELECT total(seq) FROM sqlite_sequence WHERE name = 'people'")
            members = tuple(Member(*row) for row in rows)
            return Roster(members, int(last.fetchone()[0]), tuple(self.merged().items()))

    def enrolment_times(self) -> set[float]:
        """When each clip was added. A gallery shares some of these with its own backups."""
        with self._file.transaction() as sql:
            return {added for (added,) in sql.execute("SELECT added FROM clips")}

    def find(self, name: str) -> int | None:
        with self._file.transaction() as sql:
            row = sql.execute("SELECT id FROM people WHERE name = ?", [clean_name(name)]).fetchone()
            return int(row[0]) if row else None

    def namesakes(self, name: str) -> list[str]:
        """The enrolled names that a reader would take for this one."""
        key = name_key(name)
        return [known for known, _ in self.revisions().values() if name_key(known) == key]

    def person(self, name: str) -> int:
        if (person := self.find(name)) is None:
            names = [name for name, _ in self.revisions().values()]
            close = self.namesakes(name) or difflib.get_close_matches(name, names)
            hint = f' Did you mean "{close[0]}"?' if close else ""
            raise StreamrecError(f'nobody called "{name}" is enrolled.{hint}')
        return person

    def clips(self, person: int) -> list[Clip]:
        """With their intact views. A clip that has none is left out."""
        return self.read(person)[0]

    def read(self, person: int) -> tuple[list[Clip], list[int]]:
        """The same clips, and the numbers of the damaged views."""
        clips, damaged = [], []
        with self._file.transaction() as sql:
            query = "SELECT id, negative, finder, added FROM clips WHERE person = ? ORDER BY id"
            for clip, negative, finder, added in sql.execute(query, [person]).fetchall():
                rows = sql.execute("SELECT id FROM views WHERE clip = ?", [clip]).fetchall()
                views = {view: read_view(sql, view) for (view,) in rows}
                damaged += [number for number, view in views.items() if view is None]
                if intact := sorted(filter(None, views.values()), key=lambda view: view.time):
                    clips.append(Clip(tuple(intact), bool(negative), finder, added))
        return clips, damaged

    def unseen(self, name: str, clips: Sequence[Clip]) -> list[Clip]:
        """The clips, less the views that the person has already or that come twice."""
        person, fresh = self.find(name), []
        stored = [] if person is None else self.clips(person)
        known = {(clip.negative, view.png) for clip in stored for view in clip.views}
        for clip in clips:
            if views := tuple(v for v in clip.views if (clip.negative, v.png) not in known):
                known |= {(clip.negative, view.png) for view in views}
                fresh.append(replace(clip, views=views))
        return fresh

    def add(self, name: str, clips: Sequence[Clip], number: int | None = None) -> int:
        """Store the clips that the person does not have yet, and return the person.

        Their damaged views go, so that adding a source again repairs it. A new person gets
        `number` if nobody has it.
        """
        with self._file.transaction(write=True) as sql:
            if self.find(name) is None:
                taken = sql.execute("SELECT 1 FROM people WHERE id = ?", [number]).fetchall()
                row = None if taken else number, clean_name(name)
                sql.execute("INSERT INTO people (id, name) VALUES (?, ?)", row)
            person = self.person(name)
            self.remove_views(person, self.read(person)[1])
            for clip in self.unseen(name, clips):
                self._insert(person, clip)
            return person

    def put_back(self, name: str, removed: Clip) -> None:
        """Undo `remove_view`."""
        with self._file.transaction(write=True) as sql:
            person = self.person(name)
            query = "SELECT max(id) FROM clips WHERE person = ? AND negative = ? AND added = ?"
            (rest,) = sql.execute(query, (person, removed.negative, removed.added)).fetchone()
            for clip in self.unseen(name, [removed]):
                self._insert(person, clip, rest)

    def _insert(self, person: int, clip: Clip, into: int | None = None) -> None:
        with self._file.transaction(write=True) as sql:
            query = "INSERT INTO clips (person, negative, finder, added) VALUES (?, ?, ?, ?)"
            row = person, clip.negative, clip.finder, clip.added
            new = into or sql.execute(query, row).lastrowid
            sql.executemany(
                "INSERT INTO views (clip, time, quality, landmarks, png) VALUES (?, ?, ?, ?, ?)",
                [(new, v.time, v.quality, json.dumps(v.landmarks), v.png) for v in clip.views],
            )
            self._revise(person)

    def remove_view(self, name: str, view: int) -> Clip:
        """Returns its clip, with that view alone."""
        with self._file.transaction(write=True):
            person = self.person(name)
            clips = self.clips(person)
            found = [replace(c, views=(v,)) for c in clips for v in c.views if v.id == view]
            if not found:
                raise StreamrecError(f"{name} has no view {view}")
            if all(v.id == view for clip in positives(clips) for v in clip.views):
                raise StreamrecError(f"this is the last view of {name}. Forget them instead.")
            self.remove_views(person, [view])
            return found[0]

    def remove_views(self, person: int, views: Sequence[int]) -> None:
        if not views:
            return
        with self._file.transaction(write=True) as sql:
            sql.executemany("DELETE FROM views WHERE id = ?", [[view] for view in views])
            sql.execute(
                """DELETE FROM clips WHERE person = ?
                AND NOT EXISTS (SELECT 1 FROM views WHERE clip = clips.id)""",
                [person],
            )
            self._revise(person)

    def _revise(self, person: int) -> None:
        with self._file.transaction(write=True) as sql:
            sql.execute("UPDATE people SET revision = random() WHERE id = ?", [person])
            sql.execute("DELETE FROM fits WHERE person = ?", [person])

    def rename(self, name: str, new: str) -> str:
        """Returns the new name as it was stored."""
        with self._file.transaction(write=True) as sql:
            person, new = self.person(name), new_name(new)
            for other in self.namesakes(new):
                if self.find(other) != person:
                    raise NameTaken(other)
            query = "UPDATE people SET name = ?, revision = random() WHERE id = ?"
            sql.execute(query, (new, person))
            return new

    def merge(self, name: str, into: str) -> None:
        """Give the clips of one entry to another, and remove it."""
        with self._file.transaction(write=True) as sql:
            person, heir = self.person(name), self.person(into)
            if person == heir:
                raise StreamrecError(f'"{name}" cannot be merged with themselves')
            self.add(into, self.clips(person))
            sql.execute(
                """CREATE TABLE IF NOT EXISTS merges (
                    person INTEGER PRIMARY KEY,
                    heir INTEGER NOT NULL REFERENCES people ON DELETE CASCADE)"""
            )
            sql.execute("UPDATE merges SET heir = ? WHERE heir = ?", (heir, person))
            sql.execute("REPLACE INTO merges VALUES (?, ?)", (person, heir))
            sql.execute("DELETE FROM people WHERE id = ?", [person])

    def merged(self) -> dict[int, int]:
        """For each number that a merge has retired, the number that the person has now."""
        with self._file.transaction() as sql:
            query = "SELECT person, heir FROM merges WHERE person NOT IN (SELECT id FROM people)"
            return dict(sql.execute(query)) if self._has_table("merges") else {}

    def forget(self, name: str) -> None:
        """Zero the person's rows, and note in the file that it needs a `scrub`."""
        with self._file.transaction(write=True) as sql:
            sql.execute("DELETE FROM people WHERE id = ?", [self.person(name)])
            self.request_scrub()

    def request_scrub(self) -> None:
        with self._file.transaction(write=True) as sql:
            sql.execute("CREATE TABLE IF NOT EXISTS needs_scrub (unused)")

    def needs_scrub(self) -> bool:
        return self._has_table("needs_scrub")

    def _has_table(self, name: str) -> bool:
        with self._file.transaction() as sql:
            query = "SELECT 1 FROM sqlite_master WHERE name = ?"
            return bool(sql.execute(query, [name]).fetchall())

    def scrub(self) -> None:
        """Clear out stray copies of removed rows. It takes free space of twice the file's size."""
        if self.needs_scrub():
            with self._file.exclusive():  # or a removal could come between the two steps
                self._file.vacuum()
                with self._file.transaction(write=True) as sql:
                    sql.execute("DROP TABLE IF EXISTS needs_scrub")

    def fit(self, person: int, signature: str) -> bytes | None:
        with self._file.transaction() as sql:
            query = "SELECT CAST(models AS BLOB) FROM fits WHERE person = ? AND signature = ?"
            row = read_row(sql, query, person, f"{signature}+crc")
        stored: bytes = (row and row[0]) or b""
        return stored[:-4] if crc(stored[:-4]) == stored[-4:] else None

    def keep_fit(self, person: int, revision: int, signature: str, models: bytes) -> None:
        """Unless the person has changed, or been forgotten, since that revision."""
        with self._file.transaction(write=True) as sql:
            sql.execute(
                "REPLACE INTO fits SELECT id, ?, ? FROM people WHERE id = ? AND revision = ?",
                (f"{signature}+crc", models + crc(models), person, revision),
            )
