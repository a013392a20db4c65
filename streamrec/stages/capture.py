"""Finds and follows the faces in one camera's frames, with as few detections as it can.

A known face is *followed*: the finder looks only where the tracker expects it. New faces are found
by a *scan* of the regions where something has moved, and by a rare *sweep* of the whole frame.
Bodies are looked for where something moves, and faces at their heads. The scheduler says when each
is due. While the main stream sleeps among settled people, it is only told that they stay.
"""

import itertools
import math
from typing import NamedTuple

from streamrec.config import Camera
from streamrec.protocol.events import Box
from streamrec.protocol.messages import Crops, TrackletCrop, View
from streamrec.stages.bodies import BodyTracker
from streamrec.stages.geometry import Rect
from streamrec.stages.liveness import LivenessCheck
from streamrec.stages.motion import MotionDetector, WatchedArea
from streamrec.stages.recogniser import Detection, Finder, Frame, Picture, strongest
from streamrec.stages.schedule import CREDIBLE_SCORE, Activity, Scheduler
from streamrec.stages.staying import Stay
from streamrec.stages.tracker import FACE_RULES, FaceTracklet, Tracker, face_distance
from streamrec.stages.views import USEFUL, take_view

MAX_GAP_S = 5.0  # a longer gap between frames ends all tracklets
FACES_ACROSS = 37  # a scan finds faces down to this fraction of its region's side
HEAD_FACES = 2  # the side of the square in which a body's face is sought


class _Search(NamedTuple):
    region: Box
    smallest: float  # the width of the faces that it must find
    effort: float  # its cost, where 1 is that of a usual scan of the whole frame


class Capture:
    def __init__(
        self,
        name: str,
        camera: Camera,
        finder: Finder,
        first_id: int = 0,
        liveness: LivenessCheck | None = None,
        bodies: BodyTracker | None = None,
    ) -> None:
        self._name, self._camera, self._finder = name, camera, finder
        self._liveness, self._bodies = liveness, bodies
        self._tracker = Tracker(face_distance, FACE_RULES, first_id)
        self._frames = itertools.count(first_id + 1)
        self._watched = WatchedArea(camera, (0, 0))
        self._last_analysis = 0.0
        self._listed = False  # whether the last message listed anyone
        self.scheduler = Scheduler()

    @property
    def idle(self) -> bool:
        return self.scheduler.activity is Activity.IDLE

    def handle(self, frame: Frame) -> list[Crops]:
        time, picture, scheduler = frame.time, frame.picture, self.scheduler
        gap = time - scheduler.time
        if picture.size != self._watched.size or gap < 0 or (gap > MAX_GAP_S and not self.idle):
            self._reset(frame)
        scheduler.advance(time)
        motion = self._motion.detect(picture.grey(), gap if self.idle else 0)
        if motion and self._motion.is_plain:
            scheduler.see_plain_motion()
        for tracklet in self._tracker.tracklets:
            if any(region.intersection(tracklet.box).area for region in motion):
                tracklet.moved = time
        sought = scheduler.claim_follows(motion)
        found = [face for tracklet in sought for face in self._follow(picture, tracklet, time)]
        new = self._find_new(picture, motion, found)
        has_looked = self._look_for_bodies(frame, motion, new)
        found = strongest(found + new + self._find_at_heads(frame, found + new))
        if not (sought or found or has_looked) and (self._has_tracklets or not self._listed):
            return []
        return self._update(frame, [f for f in found if self._watched.holds(f.box)], sought)

    def handle_lull(self, frame: Frame) -> list[Crops]:
        """Time passes, and nothing is looked at: the tracklets are lost, and so come to an end."""
        self.scheduler.advance(frame.time)
        if self._bodies:
            self._bodies.lose_all(frame)
        return self._update(frame, [], self._tracker.tracklets)

    def handle_stay(self, stay: Stay, picture: Picture) -> list[Crops]:
        """Nothing is looked at, so a doubtful face that nobody follows comes to an end."""
        time, settling = stay.time, self.scheduler.settling
        self.scheduler.advance(time)
        self._last_analysis = time
        for face in settling.faces:
            face.detection = stay.faces.get(face.id, face.detection)
            face.thumbnail, face.correlation = None, 0  # the next view is too late to compare
            face.rest(time)
        if self._bodies:
            self._bodies.stay(settling.bodies, time)
        if not self.scheduler.claim_stay_message():
            return []
        return self._update(Frame(time, picture), [], self._tracker.tracklets)

    def _update(
        self, frame: Frame, found: list[Detection], sought: list[FaceTracklet]
    ) -> list[Crops]:
        time = frame.time
        if sought or found:
            self._last_analysis = time
        self._tracker.update(time, found, sought)
        faces = tuple(self._describe(t, frame, found) for t in self._tracker.tracklets)
        if self._bodies and (inherited := self._bodies.inherited(faces, time)):
            self._tracker.tracklets = [t for t in self._tracker.tracklets if t.id not in inherited]
            faces = tuple(face for face in faces if face.id not in inherited)
        if self._liveness:
            faces = self._liveness.judge(frame, faces)
            self.scheduler.settling.needs_views = self._liveness.needs_views(time)
        bodies = self._bodies.describe(frame, faces) if self._bodies else ()
        people = self._bodies.people(time) if self._bodies else ()
        self.scheduler.see_tracklets(self._tracker.tracklets, people)
        had_anyone, self._listed = self._listed, bool(faces or bodies)
        if not (had_anyone or self._listed):
            return []
        way = doorway if isinstance(doorway := self._camera.doorway, str) else None
        number, size = next(self._frames), frame.picture.size
        return [Crops(self._name, time, faces, number, size=size, bodies=bodies, direction=way)]

    @property
    def _has_tracklets(self) -> bool:
        return bool(self._tracker.tracklets or (self._bodies and self._bodies.tracklets))

    def _reset(self, frame: Frame) -> None:
        self._watched = WatchedArea(self._camera, frame.picture.size)
        self._motion = MotionDetector(self._watched)
        self._tracker.tracklets.clear()
        if self._bodies:
            self._bodies.tracklets.clear()
        self.scheduler.restart_scene(frame.time)

    def _follow(self, picture: Picture, tracklet: FaceTracklet, time: float) -> list[Detection]:
        last = tracklet.detection if tracklet.seen == self._last_analysis else None
        return list(self._finder.follow(picture, last, tracklet.expected(time)))

    def _find_new(
        self, picture: Picture, motion: list[Rect], known: list[Detection]
    ) -> list[Detection]:
        """Faces other than the known ones, if a sweep or a scan is due."""
        is_sweep = self.scheduler.claim_sweep()
        regions = self._motion.everywhere() if is_sweep else motion
        searches = [self._search(region.within(picture.size)) for region in regions]
        if is_sweep:
            return [f for f in self._scan(picture, searches, known) if f.score >= CREDIBLE_SCORE]
        if searches and self.scheduler.claim_scan(sum(search.effort for search in searches)):
            self._motion.update_reference()
            return self._scan(picture, searches, known)
        return []

    def _look_for_bodies(self, frame: Frame, motion: list[Rect], new: list[Detection]) -> bool:
        """Whether a look was due."""
        if not self._bodies:
            return False
        fresh = [f.box for f in new if f.score >= CREDIBLE_SCORE and self._is_new(f.box)]
        tracked = len(self._bodies.tracklets)
        if not self.scheduler.claim_body_look(tracked, bool(motion), bool(fresh)):
            return False
        below = [f.grown(2 * f.side, 4 * f.side).moved(3j * f.side) for f in fresh]
        self._bodies.look(frame, motion + below, self._watched)
        return True

    def _find_at_heads(self, frame: Frame, known: list[Detection]) -> list[Detection]:
        """A scan of much motion is too coarse for a small face."""
        heads = self._bodies.heads(frame.time) if self._bodies else []
        return [
            face
            for head in heads
            if head.side >= HEAD_FACES * self._watched.smallest and self._is_new(head)
            if not any(head.coincides(face.box) for face in known)
            for face in self._finder.follow(frame.picture, None, head)
            if face.score >= CREDIBLE_SCORE
        ]

    def _is_new(self, box: Rect) -> bool:
        return not any(box.coincides(t.box) for t in self._tracker.tracklets if not t.lost)

    def _scan(
        self, picture: Picture, searches: list[_Search], known: list[Detection]
    ) -> list[Detection]:
        fresh = [
            face.box
            for region, smallest, _ in searches
            for face in self._finder.scan(picture, region, smallest)
            if self._watched.holds(face.box) and not any(face.box.coincides(k.box) for k in known)
        ]
        # A scan sees a face at any scale; a second look at the right one places it better.
        return [face for box in fresh for face in self._finder.follow(picture, None, box)]

    def _search(self, region: Box) -> _Search:
        # For a long strip, the length counts and not the area.
        side = max(math.sqrt(region[2] * region[3]), 0.75 * max(region[2:]))
        smallest = self._camera.min_face or max(self._watched.smallest, side / FACES_ACROSS)
        return _Search(region, smallest, (side / smallest / FACES_ACROSS) ** 2)

    def _describe(
        self, tracklet: FaceTracklet, frame: Frame, found: list[Detection]
    ) -> TrackletCrop:
        is_found = any(tracklet.detection is face for face in found)
        view = _useful_view(tracklet, frame.picture) if is_found else None
        box = tracklet.box.within(frame.picture.size)
        return TrackletCrop(
            tracklet.id,
            box,
            not tracklet.lost,
            tracklet.breaks,
            view,
            confirmed=tracklet.confirmed,
            flaw=tracklet.flaw,
        )


def _useful_view(tracklet: FaceTracklet, picture: Picture) -> View | None:
    view, thumbnail = take_view(picture, tracklet.detection)
    if view.quality >= tracklet.best_quality:
        tracklet.best_quality, tracklet.flaw = view.quality, view.flaw
    if view.quality < USEFUL:
        return None
    tracklet.check_appearance(thumbnail)
    return view
