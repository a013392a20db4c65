"""Keeps snapshots, and blanks in them whoever has been erased.

A snapshot knows where each visit's body and faces were. Where it does not know of an erased person,
because they had just been lost or were yet to be found, their events tell where they were closest
in time. The longer before or after that was, the more is blanked, but never another visitor's face.

An erased visit leaves its camera, times and places in `erased` for a while. So a snapshot that
comes later, from someone who is still in view, is blanked before it is stored. Each of its face
tracks and duplicates has a row too, since snapshots may know those by another visit's key.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from streamrec.history.database import HistoryFile
from streamrec.protocol.events import Box, Exited, Left, TrackEvent, VisitEvent
from streamrec.protocol.history import Snapshot

NEAR_S = 3.0  # before someone is found and after they are lost, for which they may be in view
SPEED_WIDTHS_PER_S = 2.0  # of their box
MAX_REACH = 0.1  # of the frame's width, by which they are taken to have moved at most
GREY, QUALITY = 128, 85


class Reach(NamedTuple):
    """Past a box, in its own widths and heights."""

    aside: float
    up: float
    down: float


PERSON_PAST_FACE = Reach(0.8, 0.5, 7.0)
PERSON_PAST_BODY = Reach(0.1, 0.05, 0.05)
HEAD_PAST_FACE = Reach(0.2, 0.2, 0.2)


class Place(NamedTuple):
    """Where an event had someone."""

    time: float
    box: Box
    is_body: bool
    visit_key: str


class _Sighting(NamedTuple):
    seconds: float  # before or after a snapshot
    is_body: bool
    box: Box


class Erased(NamedTuple):
    key: str  # of a visit, or the id of a face track
    places: list[Place]

    @classmethod
    def read(cls, key: str, places: str) -> "Erased":
        return cls(key, [Place(*place) for place in json.loads(places)])

    def key_at(self, time: float) -> str:
        """By which a snapshot knows them. A track changes its visit only with an event."""
        until_then = [place for place in self.places if place.time <= time] or self.places[:1]
        return until_then[-1].visit_key if until_then else self.key


def subject(event: TrackEvent | VisitEvent) -> str:
    """The key of its row in `erased`."""
    return event.track if isinstance(event, TrackEvent) else event.visit_key


def note_erased(file: HistoryFile, event: TrackEvent | VisitEvent, now: float) -> None:
    """Add an event to its row of `erased`, if it has one."""
    key, time = subject(event), getattr(event, "last_seen", None) or event.time
    place = Place(time, event.box, isinstance(event, VisitEvent), event.visit_key)
    query = "UPDATE erased SET places = json_insert(places, '$[#]', json(?)) WHERE key = ?"
    file.rows(query, json.dumps(place), key)
    if isinstance(event, Left | Exited):
        file.rows("UPDATE erased SET end = ?, stamp = ? WHERE key = ?", event.time, now, key)


def keep(file: HistoryFile, visit: int, key: str, snapshot: Snapshot | None) -> None:
    """In place of the one that the visit has."""
    box = None
    if snapshot:
        layout = json.dumps([snapshot.size, snapshot.faces, snapshot.bodies])
        stored = file.rows("SELECT time, layout FROM snapshots WHERE visit = ?", visit)
        if stored == [(snapshot.time, layout)]:
            return
        query = """SELECT key, places FROM erased
            WHERE start <= ?1 + ?2 AND ifnull(end, ?1) >= ?1 - ?2
            AND camera = (SELECT camera FROM visits WHERE id = ?3)"""
        erased = file.rows(query, snapshot.time, NEAR_S, visit)
        snapshot = blanked(snapshot, [Erased.read(*row) for row in erased])
    if snapshot:
        row = visit, snapshot.time, snapshot.jpeg, layout
        file.rows("REPLACE INTO snapshots VALUES (?, ?, ?, ?)", *row)
        if own := _sightings(snapshot, key):
            sides = [max(side, 1) for side in snapshot.size * 2]
            shares = (px / side for px, side in zip(min(own).box, sides, strict=True))
            box = json.dumps([round(share, 4) for share in shares])
    else:
        file.rows("DELETE FROM snapshots WHERE visit = ?", visit)
    file.rows("UPDATE visits SET snapshot_box = ? WHERE id = ?", box, visit)


def blank_erased(file: HistoryFile, schema: str, after: int) -> None:
    """In the snapshots that are stored, for the rows of `erased` after this one."""
    shown: dict[int, list[Erased]] = {}
    for visit, key, places in file.rows(
        f"""SELECT visit, erased.key, places
        FROM erased CROSS JOIN {schema}.snapshots CROSS JOIN visits
        WHERE erased.id > ?1 AND time BETWEEN erased.start - ?2 AND ifnull(erased.end + ?2, 9e99)
            AND visits.id = visit AND visits.camera = erased.camera""",
        after,
        NEAR_S,
    ):
        shown.setdefault(visit, []).append(Erased.read(key, places))
    for visit, erased in shown.items():
        query = f"SELECT jpeg, time, layout FROM {schema}.snapshots WHERE visit = ?"
        ((jpeg, time, layout),) = file.rows(query, visit)
        # Format 1 did not know who is where.
        if layout and (clean := blanked(Snapshot(jpeg, time, *json.loads(layout)), erased)):
            file.rows(f"UPDATE {schema}.snapshots SET jpeg = ? WHERE visit = ?", clean.jpeg, visit)
        else:
            file.rows(f"DELETE FROM {schema}.snapshots WHERE visit = ?", visit)


def blanked(snapshot: Snapshot, erased: Sequence[Erased]) -> Snapshot | None:
    """None if it cannot be made safe."""
    if not erased:
        return snapshot
    import cv2  # slow to import, and seldom needed
    import numpy as np

    image = cv2.imdecode(np.frombuffer(snapshot.jpeg, np.uint8), cv2.IMREAD_COLOR)
    areas = [[*_areas(snapshot, each)] for each in erased]
    if image is None or not all(snapshot.size) or not all(areas):
        return None
    mask, scale = np.zeros(image.shape[:2], bool), image.shape[1] / snapshot.size[0]

    def paint(box: Box, reach: Reach, hidden: bool) -> None:
        (x, y, width, height), (aside, up, down) = (scale * px for px in box), reach
        edges = y - up * height, y + (1 + down) * height, x - aside * width, x + (1 + aside) * width
        top, bottom, left, right = (max(round(edge), 0) for edge in edges)
        mask[top:bottom, left:right] = hidden

    for box, reach in chain(*areas):
        paint(box, reach, True)
    keys = {each.key_at(snapshot.time) for each in erased}
    seen = [(key in keys, box) for key, box, age in snapshot.faces if not age]
    for hidden, box in sorted(seen):  # where two faces overlap, the erased one wins
        paint(box, HEAD_PAST_FACE, hidden)
    image[mask] = GREY
    jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])[1].tobytes()
    return replace(snapshot, jpeg=jpeg)


def _areas(snapshot: Snapshot, erased: Erased) -> Iterator[tuple[Box, Reach]]:
    """Where they may be. Only without their body's box is it guessed from a face."""
    noted = _sightings(snapshot, erased.key_at(snapshot.time))
    told = [_Sighting(abs(p.time - snapshot.time), p.is_body, p.box) for p in erased.places]
    seen = [each for each in noted if not each.seconds]
    bodies = [each.box for each in seen if each.is_body]
    for seconds, is_body, box in seen or sorted(noted + told)[:1]:
        if is_body or not any(_holds(body, box) for body in bodies):
            width, height = (max(side, 1) for side in box[2:])
            moved = min(SPEED_WIDTHS_PER_S * seconds, MAX_REACH * snapshot.size[0] / width)
            aside, up, down = PERSON_PAST_BODY if is_body else PERSON_PAST_FACE
            rise = moved * width / height if is_body else moved
            yield box, Reach(aside + moved, up + rise, down + rise)


def _sightings(snapshot: Snapshot, key: str) -> list[_Sighting]:
    return [
        _Sighting(age, is_body, box)
        for is_body, noted in ((False, snapshot.faces), (True, snapshot.bodies))
        for each, box, age in noted
        if each == key
    ]


def _holds(body: Box, face: Box) -> bool:
    return all(0 <= face[n] + face[n + 2] / 2 - body[n] <= body[n + 2] for n in (0, 1))
