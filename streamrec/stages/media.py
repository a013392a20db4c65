"""Gathers the pictures and the model of each visit, a little at each stage.

Capture adds a snapshot of the scene to a frame's crops when a face is new or looks clearly better.
The estimator passes it on, with the views that it found worth observing. Beside the matcher, where
tracks get their public ids, the best of all this is kept as each track's `Media`.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from streamrec.protocol.codec import encode
from streamrec.protocol.events import Left, Report, Scene, Verdict
from streamrec.protocol.history import Media, PackedView
from streamrec.protocol.messages import Crops, Image, Models, Track, View, VisitModel
from streamrec.stages.recogniser import Picture
from streamrec.stages.views import Sighting, varied

SNAPSHOT_PX = 960  # along its longer side, at most
SNAPSHOT_GAP_S = 1.0  # between two of one camera, at least
CLEARLY_BETTER = 1.3  # times the quality that a face had in its last snapshot
VIEWS = 8  # kept of a visit
UPDATE_S = 5.0  # between media of a long visit
SCENE_QUALITY, FACE_QUALITY = 75, 93  # JPEG's scale


def jpeg(image: Image, quality: int) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def scene_jpeg(picture: Picture, longest_px: int) -> bytes:
    width, height = picture.size
    scale = min(longest_px / max(width, height), 1)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    return jpeg(picture.cut((0, 0, width, height), size), SCENE_QUALITY)


def pack(sighting: Sighting) -> PackedView:
    view = sighting.view
    landmarks = tuple((x, y) for x, y in view.landmarks.tolist())
    return PackedView(sighting.time, view.quality, landmarks, jpeg(view.crop, FACE_QUALITY))


def unpack(views: Sequence[PackedView]) -> list[Sighting]:
    """A view that is damaged is left out."""
    crops = (cv2.imdecode(np.frombuffer(view.jpeg, np.uint8), cv2.IMREAD_COLOR) for view in views)
    return [
        Sighting(view.time, View(np.asarray(crop), np.array(view.landmarks, "f4"), view.quality))
        for view, crop in zip(views, crops, strict=True)
        if crop is not None
    ]


class Snapshots:
    """Capture's part, for one camera."""

    def __init__(self) -> None:
        self._shown: dict[int, float] = {}  # by tracklet, its best quality in a snapshot
        self._taken = -math.inf

    def add_to(self, crops: Crops, picture: Picture) -> Crops:
        self._shown = {f.id: self._shown[f.id] for f in crops.faces if f.id in self._shown}
        now = {face.id: face.view.quality if face.view else 0 for face in crops.faces if face.seen}
        better = {n: q for n, q in now.items() if q > CLEARLY_BETTER * self._shown.get(n, -1)}
        if not better or (self._shown and abs(crops.time - self._taken) < SNAPSHOT_GAP_S):
            return crops
        self._shown |= better
        self._taken = crops.time
        return replace(crops, snapshot=scene_jpeg(picture, SNAPSHOT_PX))


class ObservedViews:
    """The estimator's part. A view that it took into a track's model shows that track's person."""

    def __init__(self) -> None:
        self._observations: dict[str, dict[int, int]] = {}  # by camera and track

    def add_to(self, models: Models, crops: Crops) -> Models:
        before = self._observations.get(crops.camera, {})
        self._observations[crops.camera] = {t.id: t.observations for t in models.tracks}
        views = {face.id: face.view for face in crops.faces}
        fresh = (t for t in models.tracks if t.seen and t.observations > before.get(t.id, 0))
        observed = tuple((t.tracklet, view) for t in fresh if (view := views.get(t.tracklet)))
        return replace(models, views=observed, snapshot=crops.snapshot)


@dataclass(slots=True)
class _Collection:
    best: Track  # as it was when its model had the most evidence
    told_at: float
    snapshot: tuple[bytes, float]  # with its time
    snapshot_quality: float = -1.0
    sightings: list[Sighting] = field(default_factory=list)
    has_news: bool = True

    def add(self, track: Track, view: View | None, frame: Models) -> None:
        if track.evidence > self.best.evidence:
            self.best, self.has_news = track, True
        if view:
            self.sightings.append(Sighting(frame.time, view))
            self.has_news = True
        if len(self.sightings) > 2 * VIEWS:
            self.sightings = varied(self.sightings, VIEWS)
        quality = self.sightings[-1].view.quality if self.sightings else 0
        if frame.snapshot and quality > self.snapshot_quality:
            self.snapshot, self.snapshot_quality = (frame.snapshot, frame.time), quality
            self.has_news = True


class MediaCollector:
    """The matcher's part."""

    def __init__(self, embedder: str) -> None:
        self._embedder = embedder
        self._tracks: dict[str, _Collection] = {}
        self._snapshots: dict[str, tuple[bytes, float]] = {}  # each busy camera's latest

    def add_to(self, reports: Sequence[Report], frame: Models | None) -> Iterator[Report | Media]:
        """The reports that the matcher made of the frame, with media where they are due.

        A track's media come after its `appeared`, and before its verdicts and its `left`.
        """
        scenes = (report for report in reports if isinstance(report, Scene))
        due = [track for scene in scenes if frame for track in self._add(frame, scene)]
        for report in reports:
            if isinstance(report, Verdict | Left):
                yield from self._news(report.track)
            if isinstance(report, Left):
                self._tracks.pop(report.track, None)
            yield report
        for track in due:
            yield from self._news(track)

    def _news(self, track: str) -> Iterator[Media]:
        if (collection := self._tracks.get(track)) and collection.has_news:
            collection.has_news = False
            yield self._media(track, collection)

    def _add(self, frame: Models, scene: Scene) -> Iterator[str]:
        """Gives the tracks that are due for an update."""
        if frame.snapshot or not frame.tracks:
            self._snapshots[frame.camera] = frame.snapshot, frame.time
        tracks, views = {track.tracklet: track for track in frame.tracks}, dict(frame.views)
        for face, tracklet in zip(scene.faces, scene.tracklets, strict=True):
            if face.track not in self._tracks:
                snapshot = self._snapshots.get(frame.camera, (b"", 0.0))
                self._tracks[face.track] = _Collection(tracks[tracklet], frame.time, snapshot)
            collection = self._tracks[face.track]
            collection.add(tracks[tracklet], views.get(tracklet), frame)
            if frame.time - collection.told_at >= UPDATE_S:
                collection.told_at = frame.time
                yield face.track

    def _media(self, track: str, collection: _Collection) -> Media:
        best, sightings = collection.best, collection.sightings
        views = tuple(map(pack, varied(sightings, VIEWS) if sightings[VIEWS:] else sightings))
        model = best.model and VisitModel(self._embedder, best.model, best.evidence)
        return Media(track, views, *collection.snapshot, encode(model) if model else b"")
