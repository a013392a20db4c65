"""The crops of recent tracks, from which a face can be shown or enrolled."""

from dataclasses import dataclass

import cv2
from aiohttp import web

from streamrec.protocol.events import Box, Scene
from streamrec.protocol.messages import Crops, View
from streamrec.stages.enrolment import MAX_VIEWS, Sighting, varied

KEEP = 180.0  # seconds
PAIRING = 3.0  # seconds for which a crop waits for its scene, or a scene for its crop
MAX_TRACKS = 24

_Place = tuple[str, float, Box]  # camera, frame and box


@dataclass(frozen=True, slots=True)
class _Half:
    heard: float
    part: View | str


class Faces:
    """A crop does not say whose it is: the scene of the same frame does, and either may be first.

    A scene leaves out a face that may have passed to someone else, so its crop is not kept.
    Times are by our own clock, since a camera's host may be wrong.
    """

    def __init__(self) -> None:
        self._halves: dict[_Place, _Half] = {}
        self._tracks: dict[str, list[Sighting]] = {}

    def hear(self, message: Crops | Scene, now: float) -> None:
        parts: list[tuple[Box, View | str]]
        if isinstance(message, Crops):
            parts = [(face.box, face.view) for face in message.faces if face.view]
        else:
            parts = [(face.box, face.track) for face in message.faces]
        for box, part in parts:
            place = message.camera, message.time, box
            first = self._halves.pop(place, None)
            match part, first and first.part:
                case (View() as view, str() as track) | (str() as track, View() as view):
                    self._keep(track, Sighting(now, view))
                case _:
                    self._halves[place] = _Half(now, part)

    def of(self, track: str) -> list[Sighting]:
        """Oldest first."""
        return self._tracks.get(track, [])

    def drop(self, track: str) -> None:
        self._tracks.pop(track, None)

    def expire(self, now: float) -> None:
        self._halves = {at: half for at, half in self._halves.items() if now - half.heard < PAIRING}
        self._tracks = {
            track: fresh
            for track, sightings in self._tracks.items()
            if (fresh := [sighting for sighting in sightings if now - sighting.time < KEEP])
        }

    def clear(self) -> None:
        self._halves, self._tracks = {}, {}

    def _keep(self, track: str, sighting: Sighting) -> None:
        sightings = [*self._tracks.pop(track, []), sighting]
        self._tracks[track] = varied(sightings) if len(sightings) > 2 * MAX_VIEWS else sightings
        if len(self._tracks) > MAX_TRACKS:
            self.drop(next(iter(self._tracks)))  # the one that was seen longest ago


def jpeg(view: View) -> bytes:
    return cv2.imencode(".jpg", view.crop, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()


def portrait(view: View) -> web.Response:
    return web.Response(body=jpeg(view), content_type="image/jpeg")
