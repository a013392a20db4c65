"""What capture knows of the verdicts, which is only who needs no closer look.

The matcher answers each frame with the faces and bodies whose verdicts stand. Everyone is *settled*
when the answer covers all who are in view, and for a second nobody has come, been lost or left
their *place*. An answer counts only while it is fresh, and never if it is about a frame from before
a face's last break. So without answers, capture works as if nobody were known.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from streamrec.protocol.messages import Settled
from streamrec.stages.bodies import BodyTracklet
from streamrec.stages.figure import travel
from streamrec.stages.geometry import Rect
from streamrec.stages.timing import TIMING
from streamrec.stages.tracker import FaceTracklet


@dataclass(frozen=True, slots=True)
class PlaceLimits:
    """In the widths of a face or of a body."""

    # How far each may go. The tracker finds it again after twice that, however the streams lag.
    face_travel: float = 0.75
    body_travel: float = 0.4
    body_margin: float = 0.2  # around its box, for its arms
    # Around a face that has no body, where that must be.
    beside_face: float = 1.5
    above_face: float = 0.7
    below_face: float = 5.0


PLACES = PlaceLimits()


class Settling:
    def __init__(self) -> None:
        self.faces: Sequence[FaceTracklet] = ()
        self.bodies: Sequence[BodyTracklet] = ()
        self.answer = Settled("", -math.inf)
        self._places: dict[FaceTracklet | BodyTracklet, Rect] = {}
        self.is_whole = False  # whether the last frame showed them all in their places
        self.were_settled = False  # at some time since they took those places
        self.needs_views = False  # whether the check for pictures does, whatever the answer
        self._breaks = 0
        self._time = self._broken = self._moved = 0.0

    def see(
        self, time: float, faces: Sequence[FaceTracklet], bodies: Sequence[BodyTracklet]
    ) -> None:
        """Those who are in view at this time."""
        breaks = sum(face.breaks for face in faces)
        if breaks != self._breaks:
            self._broken = time
        self._time, self.faces, self.bodies, self._breaks = time, faces, bodies, breaks
        everyone: list[FaceTracklet | BodyTracklet] = [*faces, *bodies]
        stayed = {t: self._places[t] for t in everyone if not t.lost and self.holds(t, t.box)}
        self._places = {t: stayed.get(t, t.box) for t in everyone}
        self.is_whole = bool(stayed) and len(stayed) == len(everyone)
        if not self.is_whole:
            self._moved = time
        self.were_settled = self.is_settled or (self.were_settled and self.is_whole)

    @property
    def is_settled(self) -> bool:
        answer = self.answer
        return (
            not self.needs_views
            and self._time - self._moved >= TIMING.settle_s
            and max(self._broken, self._time - TIMING.answer_life_s) <= answer.time <= self._time
            and all(face.id in answer.faces for face in self.faces)
            and all(body.id in answer.bodies for body in self.bodies)
        )

    def holds(self, tracklet: FaceTracklet | BodyTracklet, box: Rect) -> bool:
        """Whether this box is in the tracklet's place."""
        place = self._places.get(tracklet)
        widths = PLACES.face_travel if tracklet in self.faces else PLACES.body_travel
        return place is not None and travel(place, box) <= widths * place.width

    @property
    def areas(self) -> list[Rect]:
        """In which motion is no news. A passing doubt about a verdict leaves them as they are."""
        if not self.were_settled:
            return []
        bodies = [body.box for body in self.bodies]
        bare = (face.box for face in self.faces if not any(map(face.box.coincides, bodies)))
        margins = (PLACES.body_margin * body.width for body in bodies)
        return [*(b.grown(m, m) for b, m in zip(bodies, margins, strict=True)), *map(_bust, bare)]


def _bust(face: Rect) -> Rect:
    head = face.grown(PLACES.beside_face * face.width, PLACES.above_face * face.width)
    return head.union(head.moved(1j * PLACES.below_face * face.width))
