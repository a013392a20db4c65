"""The gallery's file: its tables, its format version and its transactions."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from streamrec.errors import StreamrecError

FORMAT = 1
APPLICATION = int.from_bytes(b"SREC")
RESTORE = "`streamrec restore FILE` brings back a backup."

_TABLES = (
    """CREATE TABLE people (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT NOT NULL UNIQUE,
        revision INTEGER NOT NULL DEFAULT (random()))""",
    """CREATE TABLE clips (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
        negative INTEGER NOT NULL,
        finder TEXT NOT NULL,
        added REAL NOT NULL)""",
    """CREATE TABLE views (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        clip INTEGER NOT NULL REFERENCES clips ON DELETE CASCADE,
        time REAL NOT NULL,
        quality REAL NOT NULL,
        landmarks TEXT NOT NULL,
        png BLOB NOT NULL)""",
    """CREATE TABLE fits (
        person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
        signature TEXT NOT NULL,
        models BLOB NOT NULL,
        PRIMARY KEY (person, signature))""",
    "CREATE INDEX clips_by_person ON clips (person)",
    "CREATE INDEX views_by_clip ON views (clip)",
    f"PRAGMA application_id = {APPLICATION}",
    f"PRAGMA user_version = {FORMAT}",
)


class DamagedGallery(StreamrecError):
    """The file is damaged, or is something else. Unlike a lock or a full disk, that lasts."""


def exists(path: Path) -> bool:
    """An empty file is no gallery, although SQLite would take it for one."""
    try:
        return path.stat().st_size > 0
    except FileNotFoundError:
        return False


class Database:
    def __init__(self, path: Path, create: bool, missing_ok: bool) -> None:
        self.path, on_disk = path, create or exists(path)
        if not on_disk and not missing_ok:
            raise _missing(path)
        if create and not exists(path):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
            if path.is_file():
                path.chmod(0o600)  # an empty file may have been there, open to all
        # With mode=rw, SQLite does not make the file anew if it has just been deleted.
        address = f"{path.absolute().as_uri()}?mode=rw" if on_disk else ":memory:"
        with self._explained():
            self._connection = sqlite3.connect(address, timeout=10, isolation_level=None, uri=True)
        try:
            self._set_up(create or not on_disk)
        except StreamrecError:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        """All or nothing. One inside another is part of it."""
        if self._connection.in_transaction:
            yield self._connection
            return
        with self._explained(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield self._connection

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Keep everyone else out, from one transaction to the next."""
        with self.transaction(write=True) as sql:
            sql.execute("PRAGMA locking_mode = EXCLUSIVE")
        try:
            yield
        finally:
            with self._explained():
                self._connection.execute("PRAGMA locking_mode = NORMAL")
            self.pragma("schema_version")  # the lock and the journal go at the next read

    def vacuum(self) -> None:
        """Rebuild the file, since rows that SQLite once moved leave copies in pages' gaps."""
        with self._explained():
            self._connection.execute("VACUUM")

    def is_sound(self) -> bool:
        """Whether the pages and indexes hold together. It says nothing of what is in a row."""
        with self._explained():
            try:
                return self._connection.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]
            except sqlite3.DatabaseError as error:
                if is_corruption(error):
                    return False
                raise

    def _set_up(self, create: bool) -> None:
        with self._explained():
            # Deleted rows are zeroed. The default rollback journal is gone after each commit,
            # whereas a write-ahead log would keep a forgotten face.
            self._connection.executescript("PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON")
        self._connection.text_factory = lambda text: text.decode(errors="replace")
        if create and self._is_blank():
            with self.transaction(write=True) as sql:
                for statement in _TABLES if self._is_blank() else ():
                    sql.execute(statement)
        if self.pragma("application_id") != APPLICATION:
            raise DamagedGallery(f"{self.path}: not a streamrec gallery")
        if (found := self.pragma("user_version")) > FORMAT:
            raise StreamrecError(f"{self.path}: gallery format {found} needs a newer streamrec")

    def _is_blank(self) -> bool:
        return self.pragma("schema_version") == 0

    def pragma(self, name: str) -> int:
        with self._explained():
            return int(self._connection.execute(f"PRAGMA {name}").fetchone()[0])

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorname", "") == "SQLITE_NOTADB":
                raise DamagedGallery(f"{self.path}: not a streamrec gallery") from None
            if is_corruption(error):
                raise DamagedGallery(f"{self.path}: is damaged. {RESTORE}") from None
            raise StreamrecError(f"{self.path}: {error}") from None


def is_corruption(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_CORRUPT")


def _missing(path: Path) -> StreamrecError:
    if path.exists():
        return StreamrecError(f"{path}: is empty, not a streamrec gallery")
    return StreamrecError(
        f"{path}: there is no gallery yet. `streamrec enroll` makes one. {RESTORE}"
    )


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives the path of a draft, which takes the place of `path` if the block ends well.

    The draft is in plain sight under a fixed name. If a kill leaves it, the next one removes it.
    """
    target = path.resolve()
    draft = target.with_name(f"{target.name}.partial")
    with ExitStack() as stack:
        folder = os.open(target.parent, os.O_RDONLY)
        stack.callback(os.close, folder)
        fcntl.flock(folder, fcntl.LOCK_EX)  # or two exports would share the draft
        for leftover in draft, _journal(draft):
            leftover.unlink(missing_ok=True)
            stack.callback(leftover.unlink, missing_ok=True)
        try:
            yield draft
        except StreamrecError as error:
            raise StreamrecError(str(error).replace(str(draft), str(path))) from None
        # SQLite would roll the old file's unfinished transaction back onto the new one.
        _journal(target).unlink(missing_ok=True)
        draft.replace(target)
        os.fsync(folder)


def _journal(path: Path) -> Path:
    return path.with_name(f"{path.name}-journal")
