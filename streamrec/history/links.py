"""Which of Frigate's events shows which visit.

A link is `due` while the event's label may differ from the visit's name; the file's triggers see to
that. When a visit is erased, its link stays without it until the label is cleared. When a visit
expires, its link goes too, and the label stays.
"""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from streamrec.history.store import History, Visit
from streamrec.protocol.events import Identified

CAMERAS = "frigate cameras"  # in the state: until when it holds, and the address of each camera
BEFORE_S, AFTER_S, OPEN_S = 5, 5, 30  # around a visit, and from the start of one that goes on

_UNLINK = "UPDATE links SET visit = NULL, clip = NULL WHERE event = ?"


@dataclass(frozen=True, slots=True)
class Match:
    """What the boxes say of one event."""

    event: str
    visit_key: str | None = None
    named: bool = False  # they agreed while the visit surely had its name
    refuted: Collection[str] = ()  # the keys of visits that it cannot be said to show
    clip: str | None = None


@dataclass(frozen=True, slots=True)
class Due:
    """The label that an event should have."""

    event: str
    changes: int
    person: int | None = None
    name: str | None = None
    confidence: float | None = None


def update(history: History, matches: Iterable[Match]) -> None:
    """A link stays until it is refuted, or a better one is found."""
    file = history.file
    query = """SELECT key, named, named OR corrected FROM links JOIN visits ON visit = id
        WHERE event = ?"""
    for match in matches:
        key, was_named, gives_name = next(iter(file.rows(query, match.event)), (None, False, False))
        if key in match.refuted:
            file.rows(_UNLINK if gives_name else "DELETE FROM links WHERE event = ?", match.event)
            key, was_named, gives_name = None, False, False
        is_news = (key, was_named) != (match.visit_key, match.named)
        if match.visit_key and is_news and (match.named or not gives_name):
            file.rows(
                """INSERT INTO links SELECT ?1, id, ?2, ?3, ?2 OR corrected FROM visits
                WHERE key = ?4 ON CONFLICT (event) DO UPDATE
                SET visit = excluded.visit, named = ?2, clip = ?3, due = due + excluded.due""",
                *(match.event, match.named, match.clip, match.visit_key),
            )


def due(history: History, limit: int) -> list[Due]:
    query = "SELECT event, due, visit, named FROM links INDEXED BY due_links WHERE due LIMIT ?"
    found = []
    with history.file.transaction():
        for event, changes, number, named in history.file.rows(query, limit):
            visit = number and history.visit(number)
            if visit and visit.person and (named or visit.corrected):
                found.append(Due(event, changes, visit.person, visit.name, _sure(history, visit)))
            else:
                found.append(Due(event, changes))
    return found


def settle(history: History, done: Iterable[Due]) -> None:
    """A link that has changed again meanwhile stays due."""
    with history.file.transaction(write=True) as sql:
        rows = ((each.event, each.changes) for each in done)
        sql.executemany("UPDATE links SET due = 0 WHERE event = ? AND due = ?", rows)
        sql.execute("DELETE FROM links WHERE visit IS NULL AND NOT due")


def note(history: History, key: str, value: str | int) -> None:
    history.file.set_state(key, value)


def clip(history: History, visit: Visit) -> str | None:
    """The address of its event's clip, or else of what Frigate recorded at that time."""
    query = "SELECT clip FROM links WHERE visit = ? AND clip NOT NULL ORDER BY named DESC, event"
    if own := history.file.value(query, visit.id):
        return str(own)
    until, cameras = json.loads(history.state(CAMERAS) or "[0, {}]")
    if visit.camera not in cameras or visit.start > until:
        return None
    address, ahead_s = cameras[visit.camera]
    start, end = visit.start - BEFORE_S, visit.end + AFTER_S if visit.end else visit.start + OPEN_S
    return f"{address}/start/{start + ahead_s:.0f}/end/{end + ahead_s:.0f}/clip.mp4"


def _sure(history: History, visit: Visit) -> float | None:
    verdicts = (event for event in history.events(visit.id)[::-1] if isinstance(event, Identified))
    return 1.0 if visit.corrected else next((event.confidence for event in verdicts), None)
