"""Runs the stages over a video, a photo or a stretch of a camera, as fast as it can."""

import math
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from streamrec.adapters.terminal import Progress, unreported
from streamrec.config import Camera
from streamrec.errors import StreamrecError
from streamrec.pipeline import StageFactory
from streamrec.pipeline.stills import find_faces
from streamrec.protocol.events import CameraChanged, Report
from streamrec.protocol.messages import Crops, Models, TrackletCrop, View
from streamrec.publishing.ledger import Ledger
from streamrec.stages.estimator import Estimator
from streamrec.stages.geometry import similarity
from streamrec.stages.matcher import Matcher
from streamrec.stages.motion import WatchedArea
from streamrec.stages.recogniser import Detection, Finder, Observation, Observer, Picture
from streamrec.stages.tracker import MAX_FACES
from streamrec.stages.views import USEFUL, take_view
from streamrec.video import Stream, frames_of
from streamrec.video.files import is_photo
from streamrec.video.photos import read_photo
from streamrec.video.pictures import StillPicture

PHOTO_TIMES_S = 0.0, 0.1, 0.2, 0.3, 0.4  # a photo is shown as half a second of video
MAX_LOOKS, SAME_TILT_DEGREES = 5, 3.0
SURE_SCORE = 0.91  # a look that misses a strong tilt tends to score less


def watch(
    factory: StageFactory,
    name: str,
    camera: Camera,
    progress: Progress = unreported,
    live_seconds: float = math.inf,
) -> Iterator[Crops | CameraChanged]:
    """What a capture process would send. A source that is no file is left after `live_seconds`."""
    if is_photo(camera.source):
        finder = factory.recogniser.finder
        picture, faces = _watched_faces(finder, camera, read_photo(Path(camera.source)))
        yield _opened(name, 0.0)
        yield from still_frames(name, picture, faces, finder)
        yield _ended(name, PHOTO_TIMES_S[-1])
        return
    capture = factory.capture(name, camera)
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


def recognise(
    messages: Iterable[Crops | CameraChanged],
    estimator: Estimator,
    matcher: Matcher,
    ledger: Ledger,
    dropped: Container[tuple[str, int]] = (),
    overhear: Callable[[Crops | CameraChanged, Models | CameraChanged, list[Report]], object]
    | None = None,
) -> Iterator[Report]:
    """What a daemon would publish. The matcher does not get the frames that are `dropped`."""
    for message in messages:
        for models in estimator.handle(message):
            if isinstance(models, CameraChanged) or (models.camera, models.frame) not in dropped:
                reports = matcher.handle(models)
                if overhear:
                    overhear(message, models, reports)
                for report in reports:
                    yield from cast(list[Report], ledger.publish(report))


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


def looks_at(finder: Finder, camera: Camera, still: StillPicture) -> Iterator[list[TrackletCrop]]:
    """For each face of a photo, several looks at it."""
    picture, faces = _watched_faces(finder, camera, still)
    for face in faces:
        yield [_crop_of(0, picture, look) for look in _looks(face, picture, finder)]


def _watched_faces(
    finder: Finder, camera: Camera, still: StillPicture
) -> tuple[Picture, list[Detection]]:
    picture, found, _ = find_faces(still, finder, camera.min_face)
    watched = WatchedArea(camera, picture.size)
    return picture, [face for face in found if watched.holds(face.box)][:MAX_FACES]


def _steadied(face: Detection, picture: Picture, finder: Finder) -> Detection:
    """With the mean landmarks of its two best looks. A look costs far less than an embedding.

    A look can miss that a head is tilted, so they go on until two in a row agree on that.
    Two can miss it alike, so they must also be sure of the face.
    """
    looks: list[Detection] = []
    for look in _looks(face, picture, finder):
        looks.append(look)
        sure = [each for each in looks[-2:] if each.score >= SURE_SCORE]
        if len(sure) == 2 and _tilt_between(*sure) <= SAME_TILT_DEGREES:
            break
    best = sorted(looks, key=lambda look: -look.score)[:2]
    return replace(face, landmarks=np.mean([look.landmarks for look in best], axis=0))


def _tilt_between(one: Detection, other: Detection) -> float:
    turn = similarity(one.landmarks)[0] * similarity(other.landmarks)[0].conjugate()
    return abs(float(np.angle(turn, deg=True)))


def _looks(face: Detection, picture: Picture, finder: Finder) -> Iterator[Detection]:
    """Each look places the landmarks a little differently, and their errors average out."""
    yield face
    for _ in range(MAX_LOOKS - 1):
        found = finder.follow(picture, face, face.box)
        yield (face := next((look for look in found if look.box.coincides(face.box)), face))


def _crop_of(number: int, picture: Picture, face: Detection) -> TrackletCrop:
    view, _ = take_view(picture, face)
    box = face.box.within(picture.size)
    return TrackletCrop(number, box, True, 0, view if view.quality >= USEFUL else None)


def _opened(name: str, time: float) -> CameraChanged:
    return CameraChanged(time=time, camera=name, up=True, reason="opened")


def _ended(name: str, time: float) -> CameraChanged:
    return CameraChanged(time=time, camera=name, up=False, reason="end of the video")
