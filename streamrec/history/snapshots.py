"""Keeps snapshots, and blanks in them whoever has been erased.

A snapshot knows where each track's face was. Where it does not know of an erased person, because
they had just been lost or were yet to be found, their events tell where they were closest in time.
The longer before or after that was, the more is blanked, but never another visitor's face.

An erased visit leaves its camera, times and places in `erased` for a while. So a snapshot that
comes later, from someone who is still in view, is blanked before it is stored.
"""

import json
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from streamrec.history.database import HistoryFile
from streamrec.protocol.events import Box
from streamrec.protocol.history import Snapshot

NEAR_S = 3.0  # before a face is found and after it is lost, for which its person may be in view
SPEED_FACES_PER_S = 2.0
MAX_REACH = 0.1  # of the frame's width, by which they are taken to have moved at most
BODY_FACES = 0.8, 0.5, 7.0  # by which a person reaches past their face's box: aside, up and down
OTHER_FACES = 0.2  # around another visitor's face, which is spared
GREY, QUALITY = 128, 85


class Erased(NamedTuple):
    track: str
    places: list[tuple[float, Box]]  # each with its time


def keep(file: HistoryFile, visit: int, track: str, snapshot: Snapshot) -> None:
    if file.value("SELECT time FROM snapshots WHERE visit = ?", visit) == snapshot.time:
        return
    query = """SELECT track, places FROM erased
        WHERE start <= ?1 + ?2 AND ifnull(end, ?1) >= ?1 - ?2
        AND camera = (SELECT camera FROM visits WHERE id = ?3)"""
    erased = [Erased(t, json.loads(p)) for t, p in file.rows(query, snapshot.time, NEAR_S, visit)]
    if clean := blanked(snapshot, erased):
        layout = json.dumps([clean.size, clean.faces])
        file.rows(
            "REPLACE INTO snapshots VALUES (?, ?, ?, ?)", visit, clean.time, clean.jpeg, layout
        )
        sides = [max(side, 1) for side in clean.size * 2]
        own = (box for each, box, _ in clean.faces if each == track)
        shares = [round(px / side, 4) for px, side in zip(next(own, ()), sides, strict=False)]
        box = json.dumps(shares) if shares else None
        file.rows("UPDATE visits SET snapshot_box = ? WHERE id = ?", box, visit)


def blank_erased(file: HistoryFile, schema: str, after: int) -> None:
    """In the snapshots that are stored, for the rows of `erased` after this one."""
    shown: dict[int, list[Erased]] = {}
    for visit, track, places in file.rows(
        f"""SELECT visit, erased.track, places
        FROM erased CROSS JOIN {schema}.snapshots CROSS JOIN visits
        WHERE erased.id > ?1 AND time BETWEEN erased.start - ?2 AND ifnull(erased.end + ?2, 9e99)
            AND visits.id = visit AND visits.camera = erased.camera""",
        after,
        NEAR_S,
    ):
        shown.setdefault(visit, []).append(Erased(track, json.loads(places)))
    for visit, erased in shown.items():
        query = f"SELECT jpeg, time, layout FROM {schema}.snapshots WHERE visit = ?"
        ((jpeg, time, layout),) = file.rows(query, visit)
        # Format 1 did not know who is where.
        if layout and (clean := blanked(Snapshot(jpeg, time, *json.loads(layout)), erased)):
            file.rows(f"UPDATE {schema}.snapshots SET jpeg = ? WHERE visit = ?", clean.jpeg, visit)
        else:
            file.rows(f"DELETE FROM {schema}.snapshots WHERE visit = ?", visit)


def blanked(snapshot: Snapshot, erased: Iterable[Erased]) -> Snapshot | None:
    """None if it cannot be made safe."""
    if not (places := {each.track: each.places for each in erased}):
        return snapshot
    import cv2  # slow to import, and seldom needed
    import numpy as np

    image = cv2.imdecode(np.frombuffer(snapshot.jpeg, np.uint8), cv2.IMREAD_COLOR)
    if image is None or not all(snapshot.size) or not all(places.values()):
        return None
    mask, scale = np.zeros(image.shape[:2], bool), image.shape[1] / snapshot.size[0]

    def paint(box: Box, aside: float, up: float, down: float, hidden: bool) -> None:
        x, y, width, height = (scale * px for px in box)
        edges = y - up * height, y + (1 + down) * height, x - aside * width, x + (1 + aside) * width
        top, bottom, left, right = (max(round(edge), 0) for edge in edges)
        mask[top:bottom, left:right] = hidden

    for track, known in places.items():
        noted = [(age, box) for each, box, age in snapshot.faces if each == track]
        seconds, box = min(noted or [(abs(time - snapshot.time), box) for time, box in known])
        moved = min(SPEED_FACES_PER_S * seconds, MAX_REACH * snapshot.size[0] / box[2])
        aside, up, down = (reach + moved for reach in BODY_FACES)
        paint(box, aside, up, down, True)
    seen = [(track in places, box) for track, box, age in snapshot.faces if not age]
    for hidden, box in sorted(seen):  # where two faces overlap, the erased one wins
        paint(box, OTHER_FACES, OTHER_FACES, OTHER_FACES, hidden)
    image[mask] = GREY
    jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])[1].tobytes()
    return replace(snapshot, jpeg=jpeg)
