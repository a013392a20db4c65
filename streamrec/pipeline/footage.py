"""Runs capture over a video, a photo or a stretch of a camera, as fast as it can."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from streamrec.adapters.terminal import Progress, unreported
from streamrec.config import Camera
from streamrec.errors import StreamrecError
from streamrec.pipeline.stills import find_faces
from streamrec.protocol.events import CameraChanged
from streamrec.protocol.messages import Crops, TrackletCrop, View
from streamrec.stages.geometry import similarity
from streamrec.stages.motion import WatchedArea
from streamrec.stages.recogniser import Detection, Finder, Observation, Observer, Picture
from streamrec.stages.tracker import MAX_FACES
from streamrec.stages.views import USEFUL, take_view
from streamrec.video import Stream, frames_of
from streamrec.video.files import is_photo
from streamrec.video.photos import read_photo
from streamrec.video.pictures import StillPicture

if TYPE_CHECKING:
    from streamrec.pipeline import Pipeline

PHOTO_TIMES_S = 0.0, 0.1, 0.2, 0.3, 0.4  # a photo is shown as half a second of video
MAX_LOOKS, SAME_TILT_DEGREES = 5, 3.0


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
    finder = pipeline.recogniser.finder
    yield from still_frames(name, *_watched_faces(finder, camera, still), finder)
    yield _ended(name, PHOTO_TIMES_S[-1])


def still_frames(
    name: str, picture: Picture, faces: Sequence[Detection], finder: Finder
) -> list[Crops]:
    """A photo as video. Every frame has the same views, so `ObserveOnce` embeds each face once."""
    crops = tuple(_crop_of(n, picture, _steadied(f, picture, finder)) for n, f in enumerate(faces))
    return [Crops(name, time, crops) for time in PHOTO_TIMES_S if crops]


class ObserveOnce:
    """For the frames of one photo."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._observed: dict[int, Observation] = {}  # by the view's identity

    def observe(self, view: View) -> Observation:
        if id(view) not in self._observed:
            self._observed[id(view)] = self._observer.observe(view)
        return self._observed[id(view)]


def looks_at(
    pipeline: "Pipeline", name: str, camera: Camera, still: StillPicture
) -> tuple[list[Crops], tuple[int, int]]:
    """Several looks at each face of a photo, and its size when it is upright."""
    finder = pipeline.recogniser.finder
    looks: list[Crops] = []
    picture, faces = _watched_faces(finder, camera, still)
    for time in PHOTO_TIMES_S if faces else ():
        faces = [_look_again(face, picture, finder) for face in faces] if looks else faces
        looks.append(Crops(name, time, tuple(_crop_of(n, picture, f) for n, f in enumerate(faces))))
    return looks, picture.size


def _watched_faces(
    finder: Finder, camera: Camera, still: StillPicture
) -> tuple[Picture, list[Detection]]:
    picture, found, _ = find_faces(still, finder, camera.min_face)
    watched = WatchedArea(camera, picture.size)
    return picture, [face for face in found if watched.holds(face.box)][:MAX_FACES]


def _steadied(face: Detection, picture: Picture, finder: Finder) -> Detection:
    """With the mean landmarks of its two best looks. A look costs far less than an embedding.

    A look can miss that a head is tilted, so they go on until two in a row agree on that.
    """
    looks = [face, _look_again(face, picture, finder)]
    while len(looks) < MAX_LOOKS and _tilt_between(*looks[-2:]) > SAME_TILT_DEGREES:
        looks.append(_look_again(looks[-1], picture, finder))
    best = sorted(looks, key=lambda look: -look.score)[:2]
    return replace(face, landmarks=np.mean([look.landmarks for look in best], axis=0))


def _tilt_between(one: Detection, other: Detection) -> float:
    turn = similarity(one.landmarks)[0] * similarity(other.landmarks)[0].conjugate()
    return abs(float(np.angle(turn, deg=True)))


def _look_again(face: Detection, picture: Picture, finder: Finder) -> Detection:
    """Each look places the landmarks a little differently, and their errors average out."""
    looks = finder.follow(picture, face, face.box)
    return next((look for look in looks if look.box.coincides(face.box)), face)


def _crop_of(number: int, picture: Picture, face: Detection) -> TrackletCrop:
    view, _ = take_view(picture, face)
    box = face.box.within(picture.size)
    return TrackletCrop(number, box, True, 0, view if view.quality >= USEFUL else None)


def _opened(name: str, time: float) -> CameraChanged:
    return CameraChanged(time=time, camera=name, up=True, reason="opened")


def _ended(name: str, time: float) -> CameraChanged:
    return CameraChanged(time=time, camera=name, up=False, reason="end of the video")
