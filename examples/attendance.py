"""Keeps an attendance sheet: when each person was first and last seen on each day.

Usage: python attendance.py ENDPOINT SHEET.csv

The daemon needs `history` in its config. Stop this whenever you like: it goes on where it was.
"""

import csv
import sqlite3
import sys
from datetime import datetime
from pathlib import Path

from streamrec.client import Exited, GalleryChanged, Gap, Identified, Left, Subscriber, Unknown

endpoint, sheet = sys.argv[1], Path(sys.argv[2])
db = sqlite3.connect(sheet.with_suffix(".db"))
db.executescript("""
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS people (person INTEGER PRIMARY KEY, name TEXT);
    CREATE TABLE IF NOT EXISTS seen (person INTEGER, track TEXT, time TEXT);
    CREATE INDEX IF NOT EXISTS seen_by_track ON seen (track);
    CREATE TABLE IF NOT EXISTS place AS SELECT 0 AS cursor;
""")


def set_times(key, event, *moments):
    """Of a face's track or of a visit. The latest event counts, since a name may be corrected."""
    db.execute("DELETE FROM seen WHERE track = ?", (key,))
    for moment in moments:
        local = datetime.fromtimestamp(moment).isoformat(" ", "seconds")
        db.execute("REPLACE INTO people VALUES (?, ?)", (event.person, event.name))
        db.execute("INSERT INTO seen VALUES (?, ?, ?)", (event.person, key, local))


def apply(event):
    match event:
        case Identified():  # if the daemon is killed now, no `left` will come
            set_times(event.track, event, event.time)
        case Left(person=int(), spoof=False):
            set_times(event.track, event, event.first_seen, event.last_seen)
        case Exited(person=int()):  # which covers the time when their back was turned
            set_times(event.visit_key, event, event.first_seen, event.last_seen)
        case Unknown() | Left():
            set_times(event.track, event)
        case GalleryChanged(change="enrolled" | "renamed"):
            db.execute("REPLACE INTO people VALUES (?, ?)", (event.person, event.name))
        case GalleryChanged(person=person, heir=int(heir)):  # two entries were one person
            db.execute("UPDATE seen SET person = ? WHERE person = ?", (heir, person))
            db.execute("UPDATE OR IGNORE people SET person = ? WHERE person = ?", (heir, person))
            db.execute("DELETE FROM people WHERE person = ?", (person,))
        case GalleryChanged(change="forgotten"):
            db.execute("DELETE FROM seen WHERE person = ?", (event.person,))
            db.execute("DELETE FROM people WHERE person = ?", (event.person,))


def write_sheet():
    rows = db.execute(
        """SELECT date(time), iif(name GLOB '[-+=@]*', char(39) || name, name),
            min(time(time)), max(time(time))
        FROM seen JOIN people USING (person) GROUP BY date(time), name"""
    )  # the apostrophe keeps a spreadsheet from taking a name for a formula
    draft = sheet.with_suffix(".draft")
    with draft.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("day", "name", "first seen", "last seen"), *rows])
    draft.replace(sheet)


write_sheet()
(cursor,) = db.execute("SELECT cursor FROM place").fetchone()
types = "identified", "unknown", "left", "exited", "gallery"
with Subscriber(endpoint, types, after=cursor) as events:
    for event in events:
        if isinstance(event, Gap):
            print("The history lacks some events, so the sheet may too.", file=sys.stderr)
        elif isinstance(event, Identified | Unknown | Left | Exited | GalleryChanged):
            with db:  # the change and its cursor are stored together, or not at all
                apply(event)
                db.execute("UPDATE place SET cursor = ?", (event.cursor or cursor,))
            write_sheet()
