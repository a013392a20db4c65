"""Says where a body's head is, and which face is on which body.

A body's box begins at the top of the head. So a face must be just below that, which keeps the face
of someone who looks over a shoulder off the body in front.
"""

import math
from collections.abc import Sequence

from streamrec.protocol.messages import TrackletCrop
from streamrec.stages.geometry import Rect
from streamrec.stages.tracker import D, Tracklet

HEADS_DOWN, HEADS_ACROSS = 6, 2.5  # a body, in generous heads; it may be cut off below
HAIR_FACES = 0.25  # above a face's box
REACH_FACES, REACH_WIDTHS = 0.9, 0.55  # of a face from its place: up or down, and aside
MIN_FACES_ACROSS, MAX_FACES_DOWN = 0.9, 14  # a body
LOYALTY = 2  # a pair that was linked may fit this many times worse


class FaceLinker:
    def __init__(self) -> None:
        self.linked: dict[int, int] = {}  # by body, the last face that it bore

    def link(
        self, faces: Sequence[TrackletCrop], bodies: Sequence[Tracklet[D]], time: float
    ) -> dict[int, TrackletCrop]:
        """As `choose`, but it is remembered."""
        links = self.choose(faces, bodies, time)
        taken = {face.id for face in links.values()}
        present = {body.id for body in bodies}
        kept = {b: f for b, f in self.linked.items() if b in present and f not in taken}
        self.linked = kept | {body: face.id for body, face in links.items()}
        return links

    def choose(
        self, faces: Sequence[TrackletCrop], bodies: Sequence[Tracklet[D]], time: float
    ) -> dict[int, TrackletCrop]:
        """By body, the face that is seen on it. Those in sight go first, the best fits first."""
        pairs, seen = [], [(face.id, Rect(*face.box)) for face in faces if face.seen]
        for body in bodies:
            expected, last = body.expected(time), self.linked.get(body.id)
            for face_id, box in seen:
                misfit = _misfit(box, expected) / (LOYALTY if face_id == last else 1)
                if misfit < 1 and (face_id == last or not body.lost):
                    pairs.append((body.lost, misfit, body.id, face_id))
        free, links = {face.id: face for face in faces}, {}
        for *_, body_id, face_id in sorted(pairs):
            if body_id not in links and face_id in free:
                links[body_id] = free.pop(face_id)
        return links


def head_of(body: Rect) -> Rect:
    side = max(body.height / HEADS_DOWN, body.width / HEADS_ACROSS)
    return Rect(body.centre.real - side / 2, body.y, side, side)


def _misfit(face: Rect, body: Rect) -> float:
    """From 0 for a face where the body's head should be, to 1 for one that cannot be its."""
    if body.width < MIN_FACES_ACROSS * face.width or body.height > MAX_FACES_DOWN * face.height:
        return math.inf
    aside = (face.centre.real - body.centre.real) / body.width
    below = (face.y - body.y) / face.height - HAIR_FACES
    return math.hypot(aside / REACH_WIDTHS, below / REACH_FACES)
