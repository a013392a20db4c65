"""What the gallery's file and the history's share: migrations, transactions, errors and erasure.

A file's format is the number of migrations that it has had. A new file gets them all, one after
another, so it is the same as an old one that was brought up to date.
"""

import os
import re
import secrets
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, ClassVar

from streamrec.errors import StreamrecError

# Deleted rows are zeroed, and none is ever copied to the system's temporary folder.
_SETTINGS = "PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY"


class Damaged(StreamrecError):
    """The file is damaged, or is something else. Unlike a lock or a full disk, that lasts."""


def exists(path: Path) -> bool:
    """An empty file does not count, although SQLite would take it for a database."""
    try:
        return path.stat().st_size > 0
    except FileNotFoundError:
        return False


def is_corruption(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_CORRUPT")


class Database:
    """With no path, or with no file there and no leave to `create` one, it is kept in memory."""

    KIND: ClassVar[str]  # what messages call such a file
    REMEDY: ClassVar[str]  # for a damaged one
    APPLICATION: ClassVar[int]
    LAYOUT: ClassVar[str] = ""  # the pragmas that a new file needs before its first table
    MIGRATIONS: ClassVar[tuple[str, ...]]  # each statement starts at the start of a line

    def __init__(
        self, path: Path | None, create: bool = False, timeout_s: float = 10, borrowed: bool = False
    ) -> None:
        """A `borrowed` file, such as a backup, is only read, and keeps its format."""
        if path and create and not exists(path):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
            if path.is_file():
                path.chmod(0o600)  # an empty file may have been there, open to all
        self.path = path if path and (create or exists(path)) else None
        self._label, self._timeout_s = path or f"the {self.KIND}", timeout_s
        with self._explained(), ExitStack() as on_failure:
            self.sql = self._connect(self.path)
            on_failure.callback(self.close)
            if self._format() < len(self.MIGRATIONS):
                self._migrate(create, borrowed)
            elif borrowed:
                self.rows("PRAGMA query_only = ON")
            on_failure.pop_all()

    def close(self) -> None:
        self.sql.close()

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        """All or nothing. One inside another is part of it."""
        if self.sql.in_transaction:
            yield self.sql
            return
        with self._explained(), self.sql:
            self.sql.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield self.sql

    def rows(self, query: str, *values: object) -> list[Any]:
        with self._explained():
            return self.sql.execute(query, values).fetchall()

    def column(self, query: str, *values: object) -> list[Any]:
        return [row[0] for row in self.rows(query, *values)]

    def value(self, query: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        return next(iter(self.column(query, *values)), None)

    def insert(self, query: str, *values: object) -> int:
        """Returns the new row's id. RETURNING would need SQLite 3.35, which Debian 11 lacks."""
        with self._explained():
            return self.sql.execute(query, values).lastrowid or 0

    def state(self, key: str) -> Any:
        return self.value("SELECT value FROM state WHERE key = ?", key)

    def set_state(self, key: str, value: object) -> None:
        self.rows("REPLACE INTO state VALUES (?, ?)", key, value)

    def is_sound(self) -> bool:
        """Whether the pages and indexes hold together. It says nothing of what is in a row."""
        try:
            return self.column("PRAGMA integrity_check(1)") == ["ok"]
        except Damaged:
            return False

    def empty_log(self) -> bool:
        """A write-ahead log keeps erased rows until then. False if a reader was in the way."""
        return not self.value("PRAGMA wal_checkpoint(TRUNCATE)")

    def request_scrub(self) -> None:
        """Call it in each transaction that erases a face or a name."""
        self.set_state("scrub", secrets.token_hex(8))

    def scrub(self, beat: Callable[[], None] | None = None) -> None:
        """Rebuild the file if that was requested: rows that SQLite once moved leave stray copies.

        It takes free space of twice the file's size.
        """
        if not self.path or not (request := self.state("scrub")):
            return
        self.empty_log()  # this much needs no free space
        # The draft may be too large for memory, so it goes beside the file.
        folder = str(self.path.absolute().parent).replace("'", "''")
        with self._explained(), closing(self._connect(self.path)) as sql:
            sql.set_progress_handler(beat, 100_000)
            sql.executescript(f"PRAGMA temp_store = FILE; PRAGMA temp_store_directory = '{folder}'")
            try:
                sql.execute("VACUUM")
            finally:
                sql.execute("PRAGMA temp_store_directory = ''")  # it is the whole process's
        if not self.empty_log():
            raise StreamrecError(f"{self.path}: another program keeps it open")
        self.rows("DELETE FROM state WHERE key = 'scrub' AND value = ?", request)

    def try_scrub(self) -> list[str]:
        """Returns a note if it has to wait. The erasure itself stands, so this is no failure."""
        try:
            self.scrub()
        except StreamrecError as error:
            return [
                f"{error}. The rows are zeroed, but the file is not yet cleared of stray copies. "
                "Free some space. A running daemon then finishes it, as does any later erasure."
            ]
        return []

    def _connect(self, path: Path | None) -> sqlite3.Connection:
        # With mode=rw, SQLite does not make the file anew if it has just been deleted.
        address = f"{path.absolute().as_uri()}?mode=rw" if path else ":memory:"
        sql = sqlite3.connect(address, timeout=self._timeout_s, isolation_level=None, uri=True)
        sql.text_factory = lambda text: text.decode(errors="replace")
        sql.executescript(_SETTINGS)
        return sql

    def _format(self) -> int:
        """0 for a file that has no tables yet."""
        if not self.value("PRAGMA schema_version"):
            return 0
        if self.value("PRAGMA application_id") != self.APPLICATION:
            raise Damaged(f"{self._label}: not a streamrec {self.KIND}")
        if (found := int(self.value("PRAGMA user_version"))) > len(self.MIGRATIONS):
            raise StreamrecError(f"{self.path}: {self.KIND} format {found} needs a newer streamrec")
        return found

    def _migrate(self, create: bool, borrowed: bool) -> None:
        if self.path and (
            borrowed
            or not (create or self._format())
            or not (os.access(self.path, os.W_OK) and os.access(self.path.parent, os.W_OK))
        ):
            with closing(self.sql) as file:  # so a copy in memory is migrated, and only read
                self.sql = self._connect(None)
                file.backup(self.sql)
            self.path, borrowed = None, True
        if not self._format():
            self.sql.executescript(self.LAYOUT)
        with self.transaction(write=True) as sql:
            for migration in self.MIGRATIONS[self._format() :]:  # another program may have begun
                for statement in re.split(r";\n(?=\S)", migration):
                    sql.execute(statement)
            sql.execute(f"PRAGMA application_id = {self.APPLICATION}")
            sql.execute(f"PRAGMA user_version = {len(self.MIGRATIONS)}")
        self.rows(f"PRAGMA query_only = {borrowed}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorname", "") == "SQLITE_NOTADB":
                problem = f"not a streamrec {self.KIND}, or a damaged one"
                raise Damaged(f"{self._label}: {problem}. {self.REMEDY}") from None
            if is_corruption(error):
                raise Damaged(f"{self._label}: is damaged. {self.REMEDY}") from None
            raise StreamrecError(f"{self._label}: {error}") from None
