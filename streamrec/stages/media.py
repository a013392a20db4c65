"""Gathers the pictures and the model of each visit, a little at each stage.

Capture adds a snapshot of the scene to a frame's crops when a face is new or looks clearly better.
The estimator passes it on, with the views that it found worth observing. Beside the matcher, where
tracks get their public ids, the best of all this is kept as each track's `Media`, and each snapshot
is told who is where in it, so that anyone can be erased from it later.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from streamrec.protocol.codec import encode
from streamrec.protocol.events import Box, Left, Report, Scene, Score, Verdict
from streamrec.protocol.history import Media, PackedView, Point, Snapshot
from streamrec.protocol.messages import Crops, Image, Models, Track, View, VisitModel
from streamrec.stages.recogniser import Picture
from streamrec.stages.views import Sighting, varied

SNAPSHOT_PX = 960  # along its longer side, at most
SNAPSHOT_GAP_S = 1.0  # between two of one camera, at least
CLEARLY_BETTER = 1.3  # times the quality that a face had in its last snapshot
VIEWS = 8  # kept of a visit
MIN_UPDATE_S, MAX_UPDATE_S = 1.0, 5.0  # between the media of a young visit, and of a long one
MAX_POINTS = 60  # of a visit's scores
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
        return replace(crops, snapshot=scene_jpeg(picture, SNAPSHOT_PX), size=picture.size)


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
        return replace(models, views=observed, snapshot=crops.snapshot, size=crops.size)


@dataclass(slots=True)
class _Collection:
    camera: str
    began: float
    best: Track  # as it was when its model had the most evidence
    last: Track  # as it was last seen
    snapshot: Snapshot | None
    snapshot_quality: float = -1.0
    seen_at: float = 0.0
    due_at: float = 0.0
    sightings: list[Sighting] = field(default_factory=list)
    points: list[Point] = field(default_factory=list)
    has_news: bool = True

    def add(self, track: Track, view: View | None, time: float) -> None:
        self.has_news |= bool(view) or track.flaw != self.last.flaw
        self.last, self.seen_at = track, time
        if track.evidence > self.best.evidence:
            self.best, self.has_news = track, True
        if view:
            self.sightings.append(Sighting(time, view))
        if len(self.sightings) > 2 * VIEWS:
            self.sightings = varied(self.sightings, VIEWS)

    def offer(self, snapshot: Snapshot) -> None:
        quality = self.sightings[-1].view.quality if self.sightings else 0
        if quality > self.snapshot_quality:
            self.snapshot, self.snapshot_quality, self.has_news = snapshot, quality, True

    def plot(self, score: Score) -> None:
        points, closest = self.points, score.candidates[0]
        points.append(Point(score.time, closest.distance, score.threshold, closest.name))
        self.has_news = True
        if len(points) > MAX_POINTS:
            # Drop the point with the closest neighbours, so the plot still spans the visit.
            del points[
                min(range(1, MAX_POINTS), key=lambda n: points[n + 1].time - points[n - 1].time)
            ]


class MediaCollector:
    """The matcher's part."""

    def __init__(self, embedder: str) -> None:
        self._embedder = embedder
        self._tracks: dict[str, _Collection] = {}
        # Each busy camera's latest snapshot, with the boxes of the tracklets that it shows.
        self._latest: dict[str, tuple[Snapshot, dict[int, Box]]] = {}

    def add_to(self, reports: Sequence[Report], frame: Models | None) -> Iterator[Report | Media]:
        """The reports that the matcher made of the frame, with media where they are due.

        A track's media come after its `appeared`, and before its verdicts and its `left`.
        """
        scenes = (report for report in reports if isinstance(report, Scene))
        due = [track for scene in scenes if frame for track in self._add(frame, scene)]
        for report in reports:
            if isinstance(report, Score) and report.track in self._tracks:
                self._tracks[report.track].plot(report)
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
        tracks, views = {track.tracklet: track for track in frame.tracks}, dict(frame.views)
        for face, tracklet in zip(scene.faces, scene.tracklets, strict=True):
            track = tracks[tracklet]
            if not (collection := self._tracks.get(face.track)):
                first = self._first_snapshot(frame.camera, face.track, tracklet)
                collection = _Collection(frame.camera, frame.time, track, track, first)
                self._tracks[face.track] = collection
            collection.add(track, views.get(tracklet), frame.time)
            if frame.time >= collection.due_at:
                pause = max((frame.time - collection.began) / 2, MIN_UPDATE_S)
                collection.due_at = frame.time + min(pause, MAX_UPDATE_S)
                yield face.track
        if frame.snapshot:
            snapshot = self._snapshot(frame)
            self._latest[frame.camera] = snapshot, {n: t.box for n, t in tracks.items() if t.seen}
            for face in scene.faces:
                self._tracks[face.track].offer(snapshot)
        elif not frame.tracks:
            self._latest.pop(frame.camera, None)

    def _snapshot(self, frame: Models) -> Snapshot:
        faces = tuple(
            (track, each.last.box, frame.time - each.seen_at)
            for track, each in self._tracks.items()
            if each.camera == frame.camera
        )
        return Snapshot(frame.snapshot, frame.time, frame.size, faces)

    def _first_snapshot(self, camera: str, track: str, tracklet: int) -> Snapshot | None:
        """As a rule it was taken for this very face, a moment before that had a track."""
        snapshot, boxes = self._latest.get(camera, (None, {}))
        if snapshot and tracklet in boxes:
            return replace(snapshot, faces=(*snapshot.faces, (track, boxes[tracklet], 0.0)))
        return snapshot

    def _media(self, track: str, collection: _Collection) -> Media:
        best, sightings = collection.best, collection.sightings
        views = tuple(map(pack, varied(sightings, VIEWS) if sightings[VIEWS:] else sightings))
        model = encode(VisitModel(self._embedder, best.model, best.evidence)) if best.model else b""
        points = tuple(collection.points)
        return Media(track, views, collection.snapshot, model, points, collection.last.flaw)
