"""Runs capture over a video, a photo or a stretch of a camera, as fast as it can."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from streamrec.adapters.terminal import Progress, unreported
from streamrec.config import Camera
from streamrec.errors import StreamrecError
from streamrec.pipeline.stills import find_faces
from streamrec.protocol.events import CameraChanged
from streamrec.protocol.messages import Crops, TrackletCrop
from streamrec.stages.motion import WatchedArea
from streamrec.stages.recogniser import Detection, Finder, Picture
from streamrec.stages.tracker import MAX_FACES
from streamrec.stages.views import USEFUL, take_view
from streamrec.video import Stream, frames_of
from streamrec.video.photos import is_photo, read_photo
from streamrec.video.pictures import StillPicture

if TYPE_CHECKING:
    from streamrec.pipeline import Pipeline

PHOTO_TIMES_S = 0.0, 0.1, 0.2, 0.3, 0.4  # a photo is shown as half a second of video


def watch(
    pipeline: "Pipeline",
    name: str,
    camera: Camera,
    progress: Progress = unreported,
    live_seconds: float = math.inf,
) -> Iterator[Crops | CameraChanged]:
    """What a capture process would send. A source that is no file is left after `live_seconds`."""
    if is_photo(camera.source):
        yield from watch_picture(pipeline, name, camera, read_photo(Path(camera.source)))
        return
    capture = pipeline.capture(name, camera)
    with Stream(camera) as stream:
        limit = math.inf if stream.is_file else live_seconds
        total = limit if math.isfinite(limit) else stream.duration
        start = last = None
        for frame in frames_of(stream, lambda: capture.idle, limit):
            if start is None:
                start = frame.time
                yield _opened(name, start)
            progress(frame.time - start, total)
            yield from capture.handle(frame)
            last = frame.time
        if last is None:
            raise StreamrecError(f"{name}: no frame of it can be decoded")
        yield _ended(name, last)
        stream.report_damage()


def watch_picture(
    pipeline: "Pipeline", name: str, camera: Camera, still: StillPicture
) -> Iterator[Crops | CameraChanged]:
    yield _opened(name, 0.0)
    yield from looks_at(pipeline, name, camera, still)[0]
    yield _ended(name, PHOTO_TIMES_S[-1])


def looks_at(
    pipeline: "Pipeline", name: str, camera: Camera, still: StillPicture
) -> tuple[list[Crops], tuple[int, int]]:
    """Several looks at each face of a photo, and its size when it is upright."""
    finder = pipeline.recogniser.finder
    looks: list[Crops] = []
    picture, found, _ = find_faces(still, finder, camera.min_face)
    watched = WatchedArea(camera, picture.size)
    faces = [face for face in found if watched.holds(face.box)][:MAX_FACES]
    for time in PHOTO_TIMES_S if faces else ():
        faces = [look_again(face, picture, finder) for face in faces] if looks else faces
        looks.append(Crops(name, time, tuple(crop_of(n, picture, f) for n, f in enumerate(faces))))
    return looks, picture.size


def look_again(face: Detection, picture: Picture, finder: Finder) -> Detection:
    """Each look places the landmarks a little differently, and their errors average out."""
    looks = finder.follow(picture, face, face.box)
    return next((look for look in looks if look.box.doubles(face.box)), face)


def crop_of(number: int, picture: Picture, face: Detection) -> TrackletCrop:
    view, _ = take_view(picture, face)
    box = face.box.within(picture.size)
    return TrackletCrop(number, box, True, 0, view if view.quality >= USEFUL else None)


def _opened(name: str, time: float) -> CameraChanged:
    return CameraChanged(time=time, camera=name, up=True, reason="opened")


def _ended(name: str, time: float) -> CameraChanged:
    return CameraChanged(time=time, camera=name, up=False, reason="end of the video")
