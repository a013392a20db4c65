"""The history's file: its tables in each format, and the lock of the daemon that writes it.

It has a write-ahead log, so that no reader holds up the daemon, and a commit outlives the process
without waiting for the disk.
"""

import fcntl
import os
from contextlib import suppress
from pathlib import Path
from typing import IO

from streamrec.adapters.database import Database
from streamrec.errors import StreamrecError

# A stranger's model is made of their visits, so it goes when one of those does.
_STRANGER_CHANGED = """BEGIN
    UPDATE strangers SET model = NULL WHERE id = old.stranger;
    DELETE FROM strangers WHERE id = old.stranger
        AND NOT EXISTS (SELECT 1 FROM visits WHERE stranger = old.stranger);
    END"""

_FORMAT_1 = f"""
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
"""

# In format 1 a visit was one face track, whose id now serves as the visit's key too. It expired by
# the wall clock, so the history's own clock starts from its last event.
_FORMAT_2 = """
CREATE TABLE tracks (
    track TEXT PRIMARY KEY,
    visit INTEGER NOT NULL REFERENCES visits ON DELETE CASCADE,
    start REAL NOT NULL,
    open INTEGER NOT NULL DEFAULT 1,
    verdict TEXT NOT NULL DEFAULT 'unsure') WITHOUT ROWID;
INSERT INTO tracks SELECT track, id, start, open, verdict FROM visits;
CREATE INDEX tracks_by_visit ON tracks (visit, start);
ALTER TABLE visits RENAME COLUMN track TO key;
ALTER TABLE visits ADD COLUMN direction TEXT;
ALTER TABLE visits ADD COLUMN stamp REAL NOT NULL DEFAULT 0;
ALTER TABLE visits ADD COLUMN flaw TEXT NOT NULL DEFAULT '';
ALTER TABLE visits ADD COLUMN corrected INTEGER NOT NULL DEFAULT 0;
ALTER TABLE visits ADD COLUMN snapshot_box TEXT;
ALTER TABLE snapshots ADD COLUMN layout TEXT;
CREATE TABLE scores (
    visit INTEGER NOT NULL REFERENCES visits ON DELETE CASCADE,
    time REAL NOT NULL,
    distance REAL NOT NULL,
    threshold REAL NOT NULL,
    who INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
    PRIMARY KEY (visit, time)) WITHOUT ROWID;
CREATE TABLE erased (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    camera TEXT NOT NULL,
    start REAL NOT NULL,
    end REAL,
    places TEXT NOT NULL,
    stamp REAL);
CREATE TABLE links (
    event TEXT PRIMARY KEY,
    visit INTEGER REFERENCES visits ON DELETE CASCADE,
    named INTEGER NOT NULL,
    clip TEXT,
    due INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX links_by_visit ON links (visit);
CREATE INDEX due_links ON links (event) WHERE due;
CREATE TRIGGER link_moved AFTER UPDATE OF visit ON links WHEN old.visit IS NOT new.visit
    BEGIN UPDATE links SET due = due + 1 WHERE event = new.event; END;
CREATE TRIGGER visit_named AFTER UPDATE OF who, corrected ON visits
    WHEN old.who IS NOT new.who OR old.corrected != new.corrected
    BEGIN UPDATE links SET due = due + 1 WHERE visit = new.id AND (named OR new.corrected); END;
CREATE TEMP TABLE last AS SELECT min(now, ifnull((SELECT max(time) FROM events), now)) AS time
    FROM (SELECT (julianday() - 2440587.5) * 86400 AS now);
UPDATE visits SET stamp = min(end, (SELECT time FROM last));
UPDATE events SET time = (SELECT time FROM last) WHERE time > (SELECT time FROM last);
INSERT INTO state SELECT 'clock', printf('["", 0, %f, %f]', time, time) FROM last;
INSERT INTO state SELECT 'kept since', ifnull((SELECT min(start) FROM visits), time) FROM last;
DROP TABLE last;
CREATE INDEX visits_by_stamp ON visits (stamp);
DROP TABLE members;
DROP TABLE erased_tracks;
DELETE FROM state WHERE key = 'has members';
"""

# These hide the file's tables of the same names, for one connection.
_PICTURES_IN_MEMORY = """
CREATE TEMP TABLE snapshots (visit INTEGER PRIMARY KEY, time, jpeg, layout);
CREATE TEMP TABLE views (visit INTEGER, time, quality, landmarks, jpeg);
CREATE INDEX temp.views_by_visit ON views (visit, quality);
"""


class HistoryFile(Database):
    KIND, REMEDY = "history", "Move it away, and a new one is begun."
    APPLICATION = int.from_bytes(b"SRHI")
    LAYOUT = "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL"
    MIGRATIONS = _FORMAT_1, _FORMAT_2

    def keep_pictures_in_memory(self) -> None:
        self.sql.executescript(_PICTURES_IN_MEMORY)

    def shrink(self, pages: int) -> None:
        """Give free pages back to the disk."""
        with self._explained():
            self.sql.executescript(f"PRAGMA incremental_vacuum({pages})")


def in_use(path: Path) -> StreamrecError:
    return StreamrecError(
        f'{path}: another daemon keeps this history. Give this one its own "history.path".'
    )


def lock(path: Path) -> IO[bytes]:
    """For as long as the result is open, this process is the history's only daemon."""
    file = os.fdopen(os.open(_lock_of(path), os.O_RDWR | os.O_CREAT, 0o600), "rb")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise in_use(path) from None
    return file


def is_locked(path: Path) -> bool:
    with suppress(FileNotFoundError, PermissionError), _lock_of(path).open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _lock_of(path: Path) -> Path:
    return Path(f"{path.resolve()}-lock")
