"""Gathers the pictures and the model of each visit, a little at each stage.

Capture adds a snapshot of the scene to a frame's crops when a face or a body is new or looks
clearly better. The estimator passes it on, with the views that it found worth observing. Beside the
matcher, the best of all this is collected for each face track and each body. A visit's `Media` are
those of its best collection, so they never mix two faces. Each snapshot is told who is where in it,
so that anyone can be erased from it later.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from streamrec.protocol.codec import encode
from streamrec.protocol.events import (
    Box,
    Exited,
    Judged,
    Left,
    Presence,
    Report,
    Scene,
    Score,
    Verdict,
    Visitor,
)
from streamrec.protocol.history import Media, PackedView, Point, Snapshot
from streamrec.protocol.messages import Crops, Image, Models, Track, View, VisitModel
from streamrec.stages.recogniser import Picture
from streamrec.stages.views import Sighting, varied

SNAPSHOT_PX = 960  # along its longer side, at most
SNAPSHOT_GAP_S = 1.0  # between two of one camera, at least
REFRESH_S = 5.0  # and at most, since the last may have been dropped, or the matcher be new
CLEARLY_BETTER = 1.3  # times the quality that a face had in its last snapshot
RECENT_S = 0.5  # for which a view says how well its face shows
CUT_OFF_WORTH, EDGE_PX = 0.25, 8  # of a body at the frame's edge, beside one that is whole
VIEWS = 8  # kept of a visit
MIN_UPDATE_S, MAX_UPDATE_S = 1.0, 5.0  # between the media of a young visit, and of a long one
MAX_POINTS = 60  # of a visit's scores
SCENE_QUALITY, FACE_QUALITY = 75, 93  # JPEG's scale

_Subject = tuple[str, int]  # "face" or "body", and the id of its tracklet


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
        self._shown: dict[_Subject, float] = {}  # the best quality of each in a snapshot
        self._taken = -math.inf

    def add_to(self, crops: Crops, picture: Picture) -> Crops:
        listed = {("face", f.id) for f in crops.faces} | {("body", b.id) for b in crops.bodies}
        self._shown = {each: quality for each, quality in self._shown.items() if each in listed}
        now = {("face", f.id): f.view.quality if f.view else 0 for f in crops.faces if f.seen}
        people = (body for body in crops.bodies if body.seen and body.is_person)
        now |= {("body", b.id): _worth(b.box, picture.size) for b in people}
        better = {n: q for n, q in now.items() if q > CLEARLY_BETTER * self._shown.get(n, -1)}
        waited = abs(crops.time - self._taken) if self._shown else math.inf
        if not now or waited < (SNAPSHOT_GAP_S if better else REFRESH_S):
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


@dataclass(slots=True, eq=False)
class _Collection:
    """Of a face track, or else of a visit's body."""

    visit: str
    box: Box  # where it was last seen
    seen_at: float
    snapshot: Snapshot | None
    track: str
    snapshot_quality: float = -1.0
    best: Track | None = None  # as it was when its model had the most evidence
    is_judged: bool = False
    is_named: bool = False
    flaw: str = ""
    sightings: list[Sighting] = field(default_factory=list)
    was_checked: bool = False
    lapsed: set[float] = field(default_factory=set)  # times of sightings, as in `Media`
    points: list[Point] = field(default_factory=list)
    has_news: bool = True

    @property
    def rank(self) -> tuple[bool, bool, float]:
        return self.is_named, self.is_judged, self.best.evidence if self.best else -1

    def add(self, track: Track, view: View | None, time: float) -> None:
        self.has_news |= bool(view) or track.flaw != self.flaw
        self.flaw = track.flaw
        if not self.best or track.evidence > self.best.evidence:
            self.best, self.has_news = track, True
        self.was_checked |= track.checked
        if view:
            self.sightings.append(Sighting(time, view))
        if view and self.was_checked and not track.checked:
            self.lapsed.add(time)
        if len(self.sightings) > 2 * VIEWS:
            self.sightings = varied(self.sightings, VIEWS)
            self.lapsed &= {sighting.time for sighting in self.sightings}

    def offer(self, snapshot: Snapshot) -> None:
        recent = (s.view.quality for s in self.sightings[-1:] if snapshot.time - s.time < RECENT_S)
        quality = next(recent, 0) if self.best else _worth(self.box, snapshot.size)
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

    def media(self, embedder: str) -> Media:
        best, sightings = self.best, self.sightings
        views = tuple(map(pack, varied(sightings, VIEWS) if sightings[VIEWS:] else sightings))
        model = (
            encode(VisitModel(embedder, best.model, best.evidence)) if best and best.model else b""
        )
        scores, lapsed = tuple(self.points), tuple(sorted(self.lapsed))
        return Media(self.visit, views, self.snapshot, model, scores, self.flaw, self.track, lapsed)


@dataclass(slots=True)
class _Album:
    """What a visit has, besides the collections of its open face tracks."""

    camera: str
    began: float
    due_at: float = 0.0
    body: _Collection | None = None
    ended: _Collection | None = None  # the best of its tracks that have left
    sent: _Collection | None = None


class MediaCollector:
    """The matcher's part."""

    def __init__(self, embedder: str) -> None:
        self._embedder = embedder
        self._tracks: dict[str, _Collection] = {}
        self._visits: dict[str, _Album] = {}
        # Each busy camera's latest snapshot, with the boxes of the tracklets that it shows.
        self._latest: dict[str, tuple[Snapshot, dict[_Subject, Box]]] = {}

    def add_to(self, reports: Sequence[Report], frame: Models | None) -> Iterator[Report | Media]:
        """The reports that the matcher made of the frame, with media where they are due.

        A visit's media come after its `entered`, and before its verdicts and its `exited`.
        """
        scenes = (report for report in reports if isinstance(report, Scene))
        due = [visit for scene in scenes if frame for visit in self._add(frame, scene)]
        for report in reports:
            match report:
                case Score() if track := self._tracks.get(report.track):
                    track.plot(report)
                case Verdict() if track := self._tracks.get(report.track):
                    track.visit, track.is_judged = report.visit_key, True
                    track.is_named = report.name is not None
                case Left() if track := self._tracks.pop(report.track, None):
                    if album := self._visits.get(track.visit):
                        album.ended = _best([track, album.ended])
            if isinstance(report, Verdict | Left | Judged | Exited):
                yield from self._news(report.visit_key)
            if isinstance(report, Exited):
                self._visits.pop(report.visit_key, None)
            yield report
        for visit in due:
            yield from self._news(visit)

    def _news(self, visit: str) -> Iterator[Media]:
        if album := self._visits.get(visit):
            tracks = (track for track in self._tracks.values() if track.visit == visit)
            best = _best([*tracks, album.ended, album.body])
            if best and (best.has_news or best is not album.sent):
                best.has_news, album.sent = False, best
                yield best.media(self._embedder)

    def _add(self, frame: Models, scene: Scene) -> Iterator[str]:
        """Gives the visits that are due for an update."""
        time, seen = frame.time, []
        tracks, views = {track.tracklet: track for track in frame.tracks}, dict(frame.views)
        for face, tracklet in zip(scene.faces, scene.tracklets, strict=True):
            track = self._tracks.get(face.track) or self._begin(face, ("face", tracklet), time)
            track.visit, track.box, track.seen_at = face.visit_key, face.box, time
            track.add(tracks[tracklet], views.get(tracklet), time)
            self._tracks[face.track] = track
            seen.append(track)
        for visitor in scene.visitors:
            album = self._visits.setdefault(visitor.visit_key, _Album(frame.camera, time))
            # The box of a mere glimpse, which has no track, must do for a body's.
            if visitor.body is not None or not any(t.visit == visitor.visit_key for t in seen):
                subject = None if visitor.body is None else ("body", visitor.body)
                album.body = album.body or self._begin(visitor, subject, time)
                album.body.box, album.body.seen_at = visitor.box, time
                seen.append(album.body)
            if time >= album.due_at:
                album.due_at = time + min(max((time - album.began) / 2, MIN_UPDATE_S), MAX_UPDATE_S)
                yield visitor.visit_key
        if frame.snapshot:
            snapshot = self._snapshot(frame)
            boxes = {("face", n): track.box for n, track in tracks.items() if track.seen}
            boxes |= {("body", body.id): body.box for body in frame.bodies if body.seen}
            self._latest[frame.camera] = snapshot, boxes
            for collection in seen:
                collection.offer(snapshot)
        elif not frame.tracks and not frame.bodies:
            self._latest.pop(frame.camera, None)

    def _snapshot(self, frame: Models) -> Snapshot:
        albums = {key: album for key, album in self._visits.items() if album.camera == frame.camera}
        faces, bodies = (
            tuple((c.visit, c.box, frame.time - c.seen_at) for c in kind if c and c.visit in albums)
            for kind in (self._tracks.values(), [album.body for album in albums.values()])
        )
        return Snapshot(frame.snapshot, frame.time, frame.size, faces, bodies)

    def _begin(self, who: Presence | Visitor, subject: _Subject | None, time: float) -> _Collection:
        """As a rule the latest snapshot was taken for this very subject, a moment ago."""
        snapshot, boxes = self._latest.get(who.camera, (None, {}))
        if snapshot:
            box = subject and boxes.get(subject)
            place = who.visit_key, box or who.box, 0.0 if box else time - snapshot.time
            if isinstance(who, Presence):
                snapshot = replace(snapshot, faces=(*snapshot.faces, place))
            else:
                snapshot = replace(snapshot, bodies=(*snapshot.bodies, place))
        return _Collection(who.visit_key, who.box, time, snapshot, getattr(who, "track", ""))


def _best(collections: Sequence[_Collection | None]) -> _Collection | None:
    return max(filter(None, collections), key=lambda each: each.rank, default=None)


def _worth(body: Box, size: tuple[int, int]) -> float:
    """Of a snapshot, to this body's visit. Its feet do not matter."""
    x, y, width, height = body
    is_whole = min(x, y, size[0] - x - width) > EDGE_PX
    return width * height * (1 if is_whole else CUT_OFF_WORTH)
