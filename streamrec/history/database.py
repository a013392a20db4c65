"""The history's file: its tables, its format version, its transactions, and real erasure.

It has a write-ahead log, so that no reader holds up the daemon, and a commit outlives the process
without waiting for the disk. Deleted rows are zeroed, but the log keeps them until it is emptied.
"""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from streamrec.errors import StreamrecError

FORMAT = 1
APPLICATION = int.from_bytes(b"SRHI")

# A stranger's model is made of their visits, so it goes when one of those does.
_STRANGER_CHANGED = """BEGIN
    UPDATE strangers SET model = NULL WHERE id = old.stranger;
    DELETE FROM strangers WHERE id = old.stranger
        AND NOT EXISTS (SELECT 1 FROM visits WHERE stranger = old.stranger);
END"""

_TABLES = f"""
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE state (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE events (
    cursor INTEGER PRIMARY KEY,
    time REAL NOT NULL,
    visit INTEGER,
    body BLOB NOT NULL);
CREATE TABLE members (person INTEGER PRIMARY KEY, name TEXT NOT NULL, since REAL NOT NULL);
CREATE TABLE people (
    id INTEGER PRIMARY KEY,
    person INTEGER UNIQUE,
    name TEXT NOT NULL,
    former_names TEXT NOT NULL DEFAULT '');
CREATE TABLE strangers (id INTEGER PRIMARY KEY AUTOINCREMENT, model BLOB);
CREATE TABLE merged_strangers (
    id INTEGER PRIMARY KEY,
    stranger INTEGER NOT NULL REFERENCES strangers ON DELETE CASCADE);
CREATE TABLE visits (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    track TEXT NOT NULL UNIQUE,
    camera TEXT NOT NULL,
    start REAL NOT NULL,
    end REAL NOT NULL,
    open INTEGER NOT NULL DEFAULT 0,
    verdict TEXT NOT NULL DEFAULT 'unsure',
    who INTEGER REFERENCES people,
    stranger INTEGER,
    distance REAL);
CREATE TABLE erased_tracks (track TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE models (
    visit INTEGER PRIMARY KEY REFERENCES visits ON DELETE CASCADE,
    model BLOB NOT NULL);
CREATE TABLE snapshots (
    visit INTEGER PRIMARY KEY REFERENCES visits ON DELETE CASCADE,
    time REAL NOT NULL,
    jpeg BLOB NOT NULL);
CREATE TABLE views (
    visit INTEGER NOT NULL REFERENCES visits ON DELETE CASCADE,
    time REAL NOT NULL,
    quality REAL NOT NULL,
    landmarks TEXT NOT NULL,
    jpeg BLOB NOT NULL);
CREATE INDEX events_by_visit ON events (visit);
CREATE INDEX people_by_name ON people (name);
CREATE INDEX strangers_to_refit ON strangers (id) WHERE model IS NULL;
CREATE INDEX merged_by_stranger ON merged_strangers (stranger);
CREATE INDEX visits_by_start ON visits (start);
CREATE INDEX visits_by_length ON visits (end - start);
CREATE INDEX visits_by_camera ON visits (camera, start);
CREATE INDEX visits_by_verdict ON visits (verdict, start);
CREATE INDEX visits_by_who ON visits (who, start) WHERE who IS NOT NULL;
CREATE INDEX visits_by_stranger ON visits (stranger, start) WHERE stranger IS NOT NULL;
CREATE INDEX open_visits ON visits (start) WHERE open;
CREATE INDEX snapshots_by_time ON snapshots (time);
CREATE INDEX views_by_visit ON views (visit, quality);
CREATE TRIGGER visit_erased AFTER DELETE ON visits WHEN old.stranger {_STRANGER_CHANGED};
CREATE TRIGGER visit_regrouped AFTER UPDATE OF stranger ON visits
    WHEN old.stranger {_STRANGER_CHANGED};
PRAGMA application_id = {APPLICATION};
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Database:
    """Only the daemon creates the file. To anyone else, one that is not there reads as empty."""

    def __init__(self, path: Path, create: bool = False, timeout_s: float = 30) -> None:
        self.path = path
        if create:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists() or (path.is_file() and not path.stat().st_size):
                path.touch(mode=0o600)
                path.chmod(0o600)  # an empty file may have been there, open to all
        with self._explained():
            self._connect(f"{path.absolute().as_uri()}?mode=rw" if path.exists() else "", timeout_s)
            try:
                if not self.value("PRAGMA schema_version"):
                    if not create:
                        self.close()
                        self._connect("", timeout_s)
                    self.sql.executescript(_TABLES)
                self._check_format()
            except BaseException:
                self.close()
                raise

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

    def state(self, key: str) -> Any:
        return self.value("SELECT value FROM state WHERE key = ?", key)

    def set_state(self, key: str, value: object) -> None:
        self.rows("REPLACE INTO state VALUES (?, ?)", key, value)

    def empty_log(self) -> bool:
        """False if a reader was in the way."""
        return not self.value("PRAGMA wal_checkpoint(TRUNCATE)")

    def shrink(self, pages: int) -> None:
        """Give free pages back to the disk."""
        with self._explained():
            self.sql.executescript(f"PRAGMA incremental_vacuum({pages})")

    def scrub(self, beat: Callable[[], None] | None = None) -> None:
        """Rebuild the file if someone was erased: rows that were once moved leave stray copies."""
        if not (request := self.state("scrub")):
            return
        self.empty_log()  # this much needs no free space
        self.sql.set_progress_handler(beat, 100_000)
        try:
            self.rows("VACUUM")
        finally:
            self.sql.set_progress_handler(None, 0)
        if not self.empty_log():
            raise StreamrecError(f"{self.path}: another program keeps it open")
        self.rows("DELETE FROM state WHERE key = 'scrub' AND value = ?", request)

    def _connect(self, address: str, timeout_s: float) -> None:
        self.sql = sqlite3.connect(
            address or ":memory:", timeout=timeout_s, isolation_level=None, uri=True
        )

    def _check_format(self) -> None:
        if self.value("PRAGMA application_id") != APPLICATION:
            raise StreamrecError(f"{self.path}: not a streamrec history")
        if (found := self.value("PRAGMA user_version")) > FORMAT:
            raise StreamrecError(f"{self.path}: history format {found} needs a newer streamrec")
        for setting in "secure_delete = ON", "foreign_keys = ON", "synchronous = NORMAL":
            self.rows(f"PRAGMA {setting}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            problem = str(error)
            if getattr(error, "sqlite_errorname", "").startswith(
                ("SQLITE_CORRUPT", "SQLITE_NOTADB")
            ):
                problem = "is damaged, or is no history. Move it away, and a new one is begun."
            raise StreamrecError(f"{self.path}: {problem}") from None
