"""People, their clips and views, the models last fitted to them, and the log of who came and went.

Damage stops here. A view that fails the checks of `integrity.py` is left out. A cached fit that
fails its checksum counts as missing.

A clip with a `visit` was learnt. Only the methods that say so give or count such clips.
"""

import difflib
import json
import os
import secrets
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Self

from streamrec.adapters.database import exists
from streamrec.config.values import clean_name
from streamrec.errors import StreamrecError
from streamrec.gallery.database import GalleryFile, missing
from streamrec.gallery.integrity import StoredView, crc, read_row, read_view
from streamrec.gallery.names import name_key, new_name
from streamrec.protocol.history import RANDOM_IDS, Change, Roster

Revisions = dict[int, tuple[str, int]]  # by person: a name, and a number that changes with them
Who = int | str  # a person's id, or their name

MAX_DISOWNED = 1000  # visits that are remembered; only one that has just ended could still teach
NOT_ENROLLED = "this person is not enrolled any more"


class NameTaken(StreamrecError):
    """Someone else is enrolled under that name."""


@dataclass(frozen=True, slots=True)
class Origin:
    """The visit that a clip was learnt from."""

    visit_key: str
    camera: str


@dataclass(frozen=True, slots=True)
class Clip:
    """The views from one video or photo."""

    views: tuple[StoredView, ...]
    negative: bool  # they show someone who is not this person
    finder: str  # the recogniser that placed the landmarks
    added: float  # Unix time
    origin: Origin | None = None  # unless a user enrolled it


def positives(clips: Sequence[Clip]) -> list[Clip]:
    """Those that show the person, and not a look-alike."""
    return [clip for clip in clips if not clip.negative]


@dataclass(frozen=True, slots=True)
class Person:
    name: str
    clips: int
    views: int
    negatives: int
    learnt: int = 0  # views, besides those


class Gallery:
    def __init__(
        self,
        path: Path | None,
        create: bool = False,
        missing_ok: bool = False,
        borrowed: bool = False,
    ) -> None:
        """With `missing_ok`, a gallery that does not exist reads as empty, and is not made.

        With no `path`, it is in memory.
        """
        if path and not (create or missing_ok or exists(path)):
            raise missing(path)
        self.file = GalleryFile(path, create, borrowed=borrowed)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.file.close()

    def transaction(self) -> AbstractContextManager[object]:
        """Make several changes, or none."""
        return self.file.transaction(write=True)

    def reading(self) -> AbstractContextManager[object]:
        """Read several things as they are at one moment."""
        return self.file.transaction()

    def is_sound(self) -> bool:
        return self.file.is_sound()

    def people(self) -> list[Person]:
        rows = self.file.rows(
            """SELECT name,
                count(DISTINCT clip) FILTER (WHERE NOT negative AND visit IS NULL),
                count(clip) FILTER (WHERE NOT negative AND visit IS NULL),
                count(DISTINCT clip) FILTER (WHERE negative),
                count(visit)
            FROM people JOIN clips ON person = people.id JOIN views ON clip = clips.id
            GROUP BY name ORDER BY name COLLATE NOCASE"""
        )
        return [Person(*row) for row in rows]

    def revisions(self) -> Revisions:
        """In the order of enrolment."""
        query = """SELECT id, CAST(name AS TEXT), revision FROM people
            ORDER BY (SELECT min(id) FROM clips WHERE person = people.id)"""
        return {row[0]: row[1:] for row in self.file.rows(query)}

    def names(self) -> dict[int, str]:
        """By id, in the order of enrolment."""
        return {person: name for person, (name, _) in self.revisions().items()}

    def name(self, person: int) -> str:
        query = "SELECT CAST(name AS TEXT) FROM people WHERE id = ?"
        if (name := self.file.value(query, person)) is None:
            raise StreamrecError(NOT_ENROLLED)
        return str(name)

    def revision(self, person: int | None) -> int | None:
        return self.file.value("SELECT revision FROM people WHERE id = ?", person)  # type: ignore[no-any-return]

    def roster(self) -> Roster:
        with self.reading():
            members = tuple(self.names().items())
            log = self.file.rows(
                """SELECT CAST(mark AS INT), CAST(change AS TEXT), CAST(person AS INT),
                CAST(heir AS INT) FROM changes ORDER BY id"""
            )
        return Roster(members, tuple(Change(*row) for row in log if None not in row[:3]))

    def enrolment_times(self) -> set[float]:
        """When each clip was added. A gallery shares some of these with its own backups."""
        return set(self.file.column("SELECT added FROM clips JOIN people ON person = people.id"))

    def find(self, who: Who) -> int | None:
        key, value = ("name", clean_name(who)) if isinstance(who, str) else ("id", who)
        return self.file.value(f"SELECT id FROM people WHERE {key} = ?", value)  # type: ignore[no-any-return]

    def namesakes(self, name: str) -> list[str]:
        """The enrolled names that a reader would take for this one."""
        key = name_key(name)
        return [known for known in self.names().values() if name_key(known) == key]

    def spelling(self, name: str) -> str | None:
        """The enrolled name that is meant, since "ada" is Ada."""
        return clean_name(name) if self.find(name) else min(self.namesakes(name), default=None)

    def person(self, who: Who) -> int:
        if (person := self.find(who)) is not None:
            return person
        if isinstance(who, int):
            raise StreamrecError(NOT_ENROLLED)
        close = self.namesakes(who) or difflib.get_close_matches(who, self.names().values())
        hint = f' Did you mean "{close[0]}"?' if close else ""
        raise StreamrecError(f'nobody called "{who}" is enrolled.{hint}')

    def clips(self, person: int | None) -> list[Clip]:
        """With their intact views. A clip that has none is left out."""
        return self.read(person)[0]

    def learnt(self, person: int | None) -> list[Clip]:
        return self.read(person, learnt=True)[0]

    def read(self, person: int | None, learnt: bool = False) -> tuple[list[Clip], list[int]]:
        """The same clips, and the numbers of the damaged views."""
        clips, damaged = [], []
        with self.file.transaction() as sql:
            query = """SELECT id, negative, finder, added, visit, camera FROM clips
                WHERE person = ? AND (visit NOT NULL) = ? ORDER BY id"""
            for clip, negative, finder, added, *visit in self.file.rows(query, person, learnt):
                origin = Origin(*visit) if learnt else None
                rows = sql.execute("SELECT id FROM views WHERE clip = ?", [clip]).fetchall()
                views = {view: read_view(sql, view) for (view,) in rows}
                damaged += [number for number, view in views.items() if view is None]
                if intact := sorted(filter(None, views.values()), key=lambda view: view.time):
                    clips.append(Clip(tuple(intact), bool(negative), finder, added, origin))
        return clips, damaged

    def unseen(self, who: Who, clips: Sequence[Clip]) -> list[Clip]:
        """The clips, less the views that the person has already or that come twice."""
        stored, fresh = self.clips(self.find(who)), []
        known = {(clip.negative, view.png) for clip in stored for view in clip.views}
        for clip in clips:
            if views := tuple(v for v in clip.views if (clip.negative, v.png) not in known):
                known |= {(clip.negative, view.png) for view in views}
                fresh.append(replace(clip, views=views))
        return fresh

    def add(self, name: str, clips: Sequence[Clip], number: int | None = None) -> int:
        """Store the clips that the person does not have yet, and return the person.

        Their damaged views go, so that adding a source again repairs it. A new person gets
        `number` if that is given.
        """
        with self.transaction():
            if (person := self.find(name)) is None:
                person = number or secrets.choice(RANDOM_IDS)
                self.file.rows(
                    "INSERT INTO people (id, name) VALUES (?, ?)", person, clean_name(name)
                )
                self._log("enrolled", person)
            self.remove_views(person, self.read(person)[1])
            for clip in self.unseen(name, clips):
                self._insert(person, clip)
            return person

    def is_free(self, number: int) -> bool:
        """Whether someone from another gallery can keep their id here."""
        query = "SELECT change FROM changes WHERE person = ? ORDER BY id DESC LIMIT 1"
        return number in RANDOM_IDS and self.file.value(query, number) in (
            None,
            "removed",
            "merged",
        )

    def put_back(self, who: Who, removed: Clip) -> None:
        """Undo `remove_view`."""
        with self.file.transaction(write=True) as sql:
            person = self.person(who)
            query = "SELECT max(id) FROM clips WHERE person = ? AND negative = ? AND added = ?"
            (rest,) = sql.execute(query, (person, removed.negative, removed.added)).fetchone()
            for clip in self.unseen(person, [removed]):
                self._insert(person, clip, rest)

    def _insert(self, person: int, clip: Clip, into: int | None = None) -> None:
        with self.file.transaction(write=True) as sql:
            query = """INSERT INTO clips (person, negative, finder, added, visit, camera)
                VALUES (?, ?, ?, ?, ?, ?)"""
            origin = astuple(clip.origin) if clip.origin else (None, None)
            row = person, clip.negative, clip.finder, clip.added, *origin
            new = into or sql.execute(query, row).lastrowid
            sql.executemany(
                "INSERT INTO views (clip, time, quality, landmarks, png) VALUES (?, ?, ?, ?, ?)",
                [(new, v.time, v.quality, json.dumps(v.landmarks), v.png) for v in clip.views],
            )
            self._revise(person)
            if clip.negative:  # what was learnt may show this look-alike
                self.unlearn(person)

    def set_learnt(self, person: int, clips: Sequence[Clip]) -> None:
        """Make these the person's learnt clips: one for each visit, and none that is disowned."""
        wanted = {clip.origin.visit_key: clip for clip in clips if clip.origin}
        with self.transaction():
            query = "SELECT visit FROM clips WHERE person = ? AND visit NOT NULL"
            stored = set(self.file.column(query, person))
            for visit in stored - wanted.keys():
                self.file.rows("DELETE FROM clips WHERE person = ? AND visit = ?", person, visit)
                self._revise(person)
            for visit, clip in wanted.items():
                if visit not in stored and not self.is_disowned(visit):
                    self._insert(person, clip)

    def unlearn(self, person: int | None = None, visit: str | None = None) -> int:
        """Erase what was learnt: of one person, from one visit, or all. Returns how many views."""
        which = "clips WHERE person = ifnull(?, person) AND visit = ifnull(?, visit)"
        with self.transaction():
            query = f"SELECT count(*) FROM views WHERE clip IN (SELECT id FROM {which})"
            count: int = self.file.value(query, person, visit)
            for each in self.file.column(f"SELECT DISTINCT person FROM {which}", person, visit):
                self._revise(each)
                self.file.request_scrub()
            self.file.rows(f"DELETE FROM {which}", person, visit)
        return count

    def disown(self, visits: Iterable[str]) -> None:
        """Take back what these visits taught. One that still goes on will teach nothing."""
        with self.transaction():
            for visit in visits:
                self.unlearn(visit=visit)
                last = self.file.insert("REPLACE INTO disowned (visit) VALUES (?)", visit)
                self.file.rows("DELETE FROM disowned WHERE id <= ?", last - MAX_DISOWNED)

    def is_disowned(self, visit: str) -> bool:
        return bool(self.file.value("SELECT 1 FROM disowned WHERE visit = ?", visit))

    def remove_view(self, who: Who, view: int) -> Clip:
        """Returns its clip, with that view alone."""
        with self.file.transaction(write=True):
            person = self.person(who)
            name, clips = self.name(person), self.clips(person)
            found = [replace(c, views=(v,)) for c in clips for v in c.views if v.id == view]
            if not found:
                raise StreamrecError(f"{name} has no view {view}")
            if all(v.id == view for clip in positives(clips) for v in clip.views):
                raise StreamrecError(f"this is the last view of {name}. Forget them instead.")
            self.remove_views(person, [view])
            return found[0]

    def remove_clips(self, person: int, clips: Iterable[Clip]) -> None:
        self.remove_views(person, [view.id for clip in clips for view in clip.views])

    def remove_views(self, person: int, views: Sequence[int]) -> None:
        if not views:
            return
        with self.file.transaction(write=True) as sql:
            sql.executemany("DELETE FROM views WHERE id = ?", [[view] for view in views])
            sql.execute(
                """DELETE FROM clips WHERE person = ?
                AND NOT EXISTS (SELECT 1 FROM views WHERE clip = clips.id)""",
                [person],
            )
            self.unlearn(person)  # it was judged by views that are gone
            self._revise(person)
            self.file.request_scrub()

    def _revise(self, person: int) -> None:
        self.file.rows("UPDATE people SET revision = random() WHERE id = ?", person)
        self.file.rows("DELETE FROM fits WHERE person = ?", person)

    def _log(self, change: str, person: int, heir: int | None = None) -> None:
        query = "INSERT INTO changes (change, person, heir) VALUES (?, ?, ?)"
        self.file.rows(query, change, person, heir)

    def rename(self, who: Who, new: str) -> None:
        with self.file.transaction(write=True) as sql:
            person, new = self.person(who), new_name(new)
            for other in self.namesakes(new):
                if self.find(other) != person:
                    raise NameTaken(f'"{other}" is enrolled already')
            query = "UPDATE people SET name = ?, revision = random() WHERE id = ?"
            sql.execute(query, (new, person))
            self._log("renamed", person)

    def merge(self, name: str, into: str) -> None:
        """Give the clips of one entry to another, and remove it."""
        with self.file.transaction(write=True) as sql:
            person, heir = self.person(name), self.person(into)
            if person == heir:
                raise StreamrecError(f'"{name}" cannot be merged with themselves')
            self.add(into, self.clips(person))
            # What was learnt may show a look-alike that only the other entry had.
            if not any(clip.negative for clip in self.unseen(person, self.clips(heir))):
                self.set_learnt(heir, [*self.learnt(heir), *self.learnt(person)])
            sql.execute("UPDATE OR IGNORE exports SET person = ? WHERE person = ?", (heir, person))
            sql.execute("DELETE FROM people WHERE id = ?", [person])
            self._log("merged", person, heir)

    def forget(self, who: Who, change: str = "forgotten") -> None:
        """Zero the person's rows. Someone who is only "removed" keeps their visits."""
        with self.transaction():
            self._log(change, person := self.person(who))
            self.file.rows("DELETE FROM people WHERE id = ?", person)
            self.file.request_scrub()

    def note_export(self, file: Path, people: Iterable[int]) -> None:
        """The file holds just these people now."""
        path = os.fsencode(file.absolute())
        with self.file.transaction(write=True) as sql:
            sql.execute("DELETE FROM exports WHERE file = ?", [path])
            query = "INSERT INTO exports SELECT id, ? FROM people WHERE id = ?"
            sql.executemany(query, ((path, person) for person in people))

    def exports(self, person: int) -> list[Path]:
        files = self.file.column("SELECT file FROM exports WHERE person = ?", person)
        return [Path(os.fsdecode(file)) for file in files]

    def fit(self, person: int, signature: str) -> bytes | None:
        with self.file.transaction() as sql:
            query = "SELECT CAST(models AS BLOB) FROM fits WHERE person = ? AND signature = ?"
            row = read_row(sql, query, person, f"{signature}+crc")
        stored: bytes = (row and row[0]) or b""
        return stored[:-4] if crc(stored[:-4]) == stored[-4:] else None

    def keep_fit(self, person: int, revision: int | None, signature: str, models: bytes) -> None:
        """Unless the person has changed, or been forgotten, since that revision."""
        with self.file.transaction(write=True) as sql:
            sql.execute(
                "REPLACE INTO fits SELECT id, ?, ? FROM people WHERE id = ? AND revision = ?",
                (f"{signature}+crc", models + crc(models), person, revision),
            )
