"""The crops of recent tracks, from which a face can be shown or enrolled."""

import base64

import cv2
from aiohttp import web

from streamrec.protocol.events import Scene
from streamrec.protocol.messages import Crops, View
from streamrec.stages.views import MAX_VIEWS, Sighting, varied

KEEP_S = 180.0
PAIRING_S = 3.0  # for which a crop waits for its scene, or a scene for its crop
MAX_TRACKS = 24


class Faces:
    """A crop belongs to a tracklet. The scene of its frame says which track that is.

    A scene leaves out a face that may have passed to someone else, so its crop is not kept.
    Times are by our own clock, since a camera's host may be wrong.
    """

    def __init__(self) -> None:
        self._unpaired: dict[tuple[str, int], tuple[float, Crops | Scene]] = {}
        self._tracks: dict[str, list[Sighting]] = {}

    def handle(self, message: Crops | Scene, now: float) -> None:
        frame = message.camera, message.frame
        match message, self._unpaired.pop(frame, (now, None))[1]:
            case (Crops() as crops, Scene() as scene) | (Scene() as scene, Crops() as crops):
                views = {face.id: face.view for face in crops.faces}
                for face, tracklet in zip(scene.faces, scene.tracklets, strict=True):
                    if view := views.get(tracklet):
                        self._keep(face.track, Sighting(now, view))
            case _:
                self._unpaired[frame] = now, message

    def of(self, track: str) -> list[Sighting]:
        """Oldest first."""
        return self._tracks.get(track, [])

    def drop(self, track: str) -> None:
        self._tracks.pop(track, None)

    def expire(self, now: float) -> None:
        self._unpaired = {at: one for at, one in self._unpaired.items() if now - one[0] < PAIRING_S}
        self._tracks = {
            track: fresh
            for track, sightings in self._tracks.items()
            if (fresh := [sighting for sighting in sightings if now - sighting.time < KEEP_S])
        }

    def clear(self) -> None:
        self._unpaired, self._tracks = {}, {}

    def _keep(self, track: str, sighting: Sighting) -> None:
        sightings = [*self._tracks.pop(track, []), sighting]
        self._tracks[track] = varied(sightings) if len(sightings) > 2 * MAX_VIEWS else sightings
        if len(self._tracks) > MAX_TRACKS:
            self.drop(next(iter(self._tracks)))  # the one that was seen longest ago


def jpeg(view: View) -> bytes:
    return cv2.imencode(".jpg", view.crop, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()


def jpeg_text(view: View) -> str:
    return base64.b64encode(jpeg(view)).decode()


def portrait(view: View) -> web.Response:
    return web.Response(body=jpeg(view), content_type="image/jpeg")
