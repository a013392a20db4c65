"""Finds and follows the faces in one camera's frames, with as few detections as it can.

A known face is *followed*: the finder looks only where the tracker expects it. New faces are found
by a *scan* of the regions where something has moved, and by a rare scan of the whole frame.
"""

import itertools
import math
from typing import NamedTuple

from streamrec.config import Camera
from streamrec.protocol.events import Box
from streamrec.protocol.messages import Crops, TrackletCrop, View
from streamrec.stages.geometry import Rect
from streamrec.stages.liveness import LivenessCheck
from streamrec.stages.motion import MotionDetector, WatchedArea
from streamrec.stages.recogniser import Detection, Finder, Frame, Picture, strongest
from streamrec.stages.tracker import FACE_RULES, Tracker, Tracklet, face_distance
from streamrec.stages.views import USEFUL, take_view

# Frames come about 0.1 s apart, so an interval just under a multiple of that allows for jitter.
YOUNG_S = 1.0  # a new tracklet is followed in every frame for this long
FOLLOW_MOVING_S = 0.17  # after that, this often while something moves near it
FOLLOW_CROWD_S, CROWD_FACES = 0.27, 4  # or this often among so many, whose views share the effort
FOLLOW_STILL_S = 0.47  # or this often while nothing does
SCAN_SMALL_S, SCAN_LARGE_S = 0.17, 0.47  # between scans of a small and of a large moving region
# Motion that shows no face is scanned less often: faint motion at once, and plain after a while.
SCAN_FAINT_S, SCAN_FACELESS_S, FACELESS_AFTER_S = 0.67, 0.37, 3.0
ARRIVAL_S = 1.0  # after an idle spell, even a large region is scanned often for this long
FULL_SCAN_S = 10.0  # between scans of everything, for a still face that was missed or lost
LONG_LOST_S = 0.65  # in a crowd, a face that has been lost for longer is left to the scans
IDLE_AFTER_S = 1.0  # with no face and no plain motion for this long, the camera is idle
MAX_GAP_S = 5.0  # a longer gap between frames ends all tracklets

STILL_SCORE = 0.72  # a full scan takes no weaker face, or patterns would keep the camera busy
FAST_FACES_PER_S = 2.0  # a face that moves more of its own lengths is followed in every frame
SMALL_FACE_PX = 32  # a narrower face needs more views, so its tracklet stays young twice as long
FACES_ACROSS = 37  # a scan finds faces down to this fraction of its region's side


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
    ) -> None:
        self._name, self._camera, self._finder = name, camera, finder
        self._liveness = liveness
        self._tracker = Tracker(face_distance, FACE_RULES, first_id)
        self._frames = itertools.count(first_id + 1)
        self._watched = WatchedArea(camera, (0, 0))
        self._time = self._last_analysis = self._last_motion = 0.0
        self._last_follow = self._last_full_scan = self._faceless_since = 0.0
        self._last_scan = self._last_idle = -math.inf
        self._listed = False  # whether the last message listed a face

    @property
    def idle(self) -> bool:
        return not self._tracker.tracklets and self._time - self._last_motion >= IDLE_AFTER_S

    @property
    def sees_motion(self) -> bool:
        """Whether the last frame showed plain motion."""
        return self._last_motion == self._time

    @property
    def sees_face(self) -> bool:
        """A doubtful one counts only if it scores well and is new, as it may be swaying leaves."""
        return any(
            t.confirmed or (t.detection.score >= STILL_SCORE and self._time - t.started < YOUNG_S)
            for t in self._tracker.tracklets
            if not t.lost
        )

    @property
    def awaits_face(self) -> bool:
        """Whether it needs more frames to end its tracklets."""
        return bool(self._tracker.tracklets) or self._listed

    def handle(self, frame: Frame) -> list[Crops]:
        time, picture = frame.time, frame.picture
        gap = time - self._time
        if picture.size != self._watched.size or gap < 0 or (gap > MAX_GAP_S and not self.idle):
            self._reset(frame)
        self._time = time
        changes = self._motion.detect(picture.grey(), gap if self.idle else 0)
        if self.idle:
            self._last_idle = time
        if self.idle or self._tracker.tracklets:
            self._faceless_since = time
        if changes and self._motion.is_plain:
            self._last_motion = time
        sought = self._due(time, changes)
        found = [face for tracklet in sought for face in self._follow(picture, tracklet, time)]
        found = strongest(found + self._scan(frame, changes, found))
        if not sought and not found and (self._tracker.tracklets or not self._listed):
            return []
        return self._update(frame, [f for f in found if self._watched.holds(f.box)], sought)

    def handle_lull(self, frame: Frame) -> list[Crops]:
        """Time passes, and nothing is looked at: the tracklets are lost, and so come to an end."""
        self._time = frame.time
        return self._update(frame, [], self._tracker.tracklets)

    def _update(
        self, frame: Frame, found: list[Detection], sought: list[Tracklet[Detection]]
    ) -> list[Crops]:
        time = self._last_analysis = frame.time
        self._tracker.update(time, found, sought)
        faces = tuple(self._describe(t, frame) for t in self._tracker.tracklets)
        if self._liveness:
            faces = self._liveness.judge(frame, faces)
        had_faces, self._listed = self._listed, bool(faces)
        return [Crops(self._name, time, faces, next(self._frames))] if faces or had_faces else []

    def _reset(self, frame: Frame) -> None:
        self._watched = WatchedArea(self._camera, frame.picture.size)
        self._motion = MotionDetector(self._watched)
        self._tracker.tracklets.clear()
        self._last_motion = self._last_follow = self._last_full_scan = frame.time
        self._faceless_since = frame.time
        self._last_scan = self._last_idle = -math.inf

    def _due(self, time: float, changes: list[Rect]) -> list[Tracklet[Detection]]:
        """The tracklets to look for now. The older ones go together, to make fewer messages."""
        tracklets = self._tracker.tracklets
        for tracklet in tracklets:
            if any(change.intersection(tracklet.box).area for change in changes):
                tracklet.moved = time
        still = not any(t.moved == time or (t.lost and changes) for t in tracklets)
        crowded = sum(not t.lost for t in tracklets) >= CROWD_FACES
        interval = FOLLOW_STILL_S if still else FOLLOW_CROWD_S if crowded else FOLLOW_MOVING_S
        if time - self._last_follow >= interval:
            self._last_follow = time
            return [t for t in tracklets if not (crowded and _is_long_lost(t, time))]
        return [t for t in tracklets if _needs_every_frame(t, time)]

    def _follow(
        self, picture: Picture, tracklet: Tracklet[Detection], time: float
    ) -> list[Detection]:
        last = tracklet.detection if tracklet.seen == self._last_analysis else None
        return list(self._finder.follow(picture, last, tracklet.expected(time)))

    def _scan_interval(self, effort: float) -> float:
        if self.idle:
            return SCAN_FAINT_S
        if not self._tracker.tracklets and self._time - self._last_idle < ARRIVAL_S:
            return SCAN_SMALL_S
        is_faceless = self._time - self._faceless_since > FACELESS_AFTER_S
        return max(SCAN_FACELESS_S if is_faceless else SCAN_SMALL_S, SCAN_LARGE_S * effort)

    def _scan(self, frame: Frame, changes: list[Rect], known: list[Detection]) -> list[Detection]:
        """Search what has changed, if it is time to, for faces other than the known ones."""
        time, picture = frame.time, frame.picture
        if full_scan := time - self._last_full_scan >= FULL_SCAN_S:
            changes = self._motion.everywhere()
        if not changes:
            return []
        searches = [self._search(change.within(picture.size)) for change in changes]
        effort = min(sum(search.effort for search in searches), 1)
        if full_scan:
            self._last_full_scan = time
        elif time - self._last_scan >= self._scan_interval(effort):
            self._last_scan = time
            self._motion.update_reference()
        else:
            return []
        fresh = [
            face.box
            for region, smallest, _ in searches
            for face in self._finder.scan(picture, region, smallest)
            if self._watched.holds(face.box) and not any(face.box.coincides(k.box) for k in known)
        ]
        # A scan sees a face at any scale; a second look at the right one places it better.
        placed = (face for box in fresh for face in self._finder.follow(picture, None, box))
        return [face for face in placed if face.score >= STILL_SCORE or not full_scan]

    def _search(self, region: Box) -> _Search:
        # For a long strip, the length counts and not the area.
        side = max(math.sqrt(region[2] * region[3]), 0.75 * max(region[2:]))
        smallest = self._camera.min_face or max(self._watched.smallest, side / FACES_ACROSS)
        return _Search(region, smallest, (side / smallest / FACES_ACROSS) ** 2)

    def _describe(self, tracklet: Tracklet[Detection], frame: Frame) -> TrackletCrop:
        view = _useful_view(tracklet, frame.picture) if tracklet.seen == frame.time else None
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


def _needs_every_frame(tracklet: Tracklet[Detection], time: float) -> bool:
    if tracklet.lost:  # a dim face comes and goes from one frame to the next
        return not tracklet.confirmed and time - tracklet.seen <= FACE_RULES.keep_glimpse_s
    youth = YOUNG_S * (2 if tracklet.box.width < SMALL_FACE_PX else 1)
    return time - tracklet.started < youth or tracklet.speed > FAST_FACES_PER_S


def _is_long_lost(tracklet: Tracklet[Detection], time: float) -> bool:
    return tracklet.lost and time - tracklet.seen > LONG_LOST_S


def _useful_view(tracklet: Tracklet[Detection], picture: Picture) -> View | None:
    view, thumbnail = take_view(picture, tracklet.detection)
    if view.quality >= tracklet.best_quality:
        tracklet.best_quality, tracklet.flaw = view.quality, view.flaw
    if view.quality < USEFUL:
        return None
    tracklet.check_appearance(thumbnail)
    return view
