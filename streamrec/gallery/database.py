"""The gallery's file: its tables in each format, and how another file takes its place."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from streamrec.adapters.database import Database
from streamrec.errors import StreamrecError

RESTORE = "`streamrec restore FILE` brings back a backup."

_FORMAT_1 = """
CREATE TABLE people (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL DEFAULT (random()));
CREATE TABLE clips (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
    negative INTEGER NOT NULL,
    finder TEXT NOT NULL,
    added REAL NOT NULL);
CREATE TABLE views (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    clip INTEGER NOT NULL REFERENCES clips ON DELETE CASCADE,
    time REAL NOT NULL,
    quality REAL NOT NULL,
    landmarks TEXT NOT NULL,
    png BLOB NOT NULL);
CREATE TABLE fits (
    person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
    signature TEXT NOT NULL,
    models BLOB NOT NULL,
    PRIMARY KEY (person, signature));
CREATE INDEX clips_by_person ON clips (person);
CREATE INDEX views_by_clip ON views (clip);
"""

# Format 1 made `merges` and `needs_scrub` only when it needed them.
_FORMAT_2 = """
CREATE TABLE changes (
    id INTEGER PRIMARY KEY,
    mark INTEGER NOT NULL DEFAULT (random()),
    change TEXT NOT NULL,
    person INTEGER NOT NULL,
    heir INTEGER);
CREATE INDEX changes_by_person ON changes (person);
CREATE TABLE exports (
    person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
    file BLOB NOT NULL,
    PRIMARY KEY (person, file));
ALTER TABLE clips ADD COLUMN visit TEXT;
ALTER TABLE clips ADD COLUMN camera TEXT;
CREATE TABLE disowned (id INTEGER PRIMARY KEY, visit TEXT NOT NULL UNIQUE);
CREATE TABLE state (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
INSERT INTO state SELECT 'scrub', 1 FROM sqlite_master WHERE name = 'needs_scrub';
INSERT INTO changes (change, person) SELECT 'enrolled', id FROM people;
CREATE TABLE IF NOT EXISTS merges (person, heir);
INSERT INTO changes (change, person, heir)
    SELECT 'merged', person, heir FROM merges WHERE person NOT IN (SELECT id FROM people);
DROP TABLE merges;
DROP TABLE IF EXISTS needs_scrub;
"""


class GalleryFile(Database):
    """Its rollback journal is gone after each commit, whereas a write-ahead log would stay."""

    KIND, REMEDY = "gallery", RESTORE
    APPLICATION = int.from_bytes(b"SREC")
    MIGRATIONS = _FORMAT_1, _FORMAT_2


def missing(path: Path) -> StreamrecError:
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
