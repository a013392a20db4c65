"""Finds and follows the faces in one camera's frames, looking no more than it must."""

import math
from typing import NamedTuple

from streamrec.config import Camera
from streamrec.protocol.events import Box
from streamrec.protocol.messages import Crops, TrackletCrop, View
from streamrec.stages.geometry import Rect
from streamrec.stages.motion import Motion, WatchedArea
from streamrec.stages.recogniser import Detection, Finder, Frame, Picture, strongest
from streamrec.stages.tracker import Tracker, Tracklet
from streamrec.stages.views import USEFUL, take_view

# In seconds. Frames come a tenth of a second apart or more, give or take.
YOUNG = 1.0  # a track is followed in every frame for this long,
MOVING, RESTING = 0.17, 0.47  # and then this often, as something stirs near it or not
SCAN_SOON, SCAN_LATE = 0.17, 0.47  # between scans of a small and of a large change
SWEEP = 10.0  # between scans of everything, for a still face that was missed or lost
CALM = 1.0  # without face or motion, before the camera counts as idle
JUMP = 5.0  # a longer gap between frames ends all tracks

FAST = 2.0  # face lengths a second, from which a face is followed in every frame
SMALL = 32  # pixels; such a face needs more views, so its track stays young twice as long
FACES_ACROSS = 37  # a scan finds faces down to this fraction of its region's side


class _Search(NamedTuple):
    region: Box
    smallest: float  # the width of the faces that it must find
    effort: float  # 1 for the largest usual one


class Capture:
    def __init__(self, name: str, camera: Camera, finder: Finder, first_id: int = 0) -> None:
        self._name, self._camera, self._finder = name, camera, finder
        self._tracker = Tracker(first_id)
        self._watched = WatchedArea(camera, (0, 0))
        self._time = self._analysed = self._stirred = self._sought = self._swept = 0.0
        self._scanned = -math.inf
        self._listed = False  # whether the last message listed a face

    @property
    def idle(self) -> bool:
        return not self._tracker.tracklets and self._time - self._stirred >= CALM

    def handle(self, frame: Frame) -> list[Crops]:
        time, picture = frame.time, frame.picture
        gap = time - self._time
        if picture.size != self._watched.size or gap < 0 or (gap > JUMP and not self.idle):
            self._start_over(frame)
        self._time = time
        changes = self._motion.see(picture.grey())
        if changes:
            self._stirred = time
        sought = self._due(time, changes)
        found = [face for tracklet in sought for face in self._follow(picture, tracklet, time)]
        found = strongest(found + self._scan(frame, changes, found))
        if not sought and not found and (self._tracker.tracklets or not self._listed):
            return []
        self._tracker.update(time, [f for f in found if self._watched.holds(f.box)], sought)
        self._analysed = time
        faces = tuple(self._describe(t, frame) for t in self._tracker.tracklets if t.confirmed)
        news, self._listed = faces or self._listed, bool(faces)
        return [Crops(self._name, time, faces)] if news else []

    def _start_over(self, frame: Frame) -> None:
        self._watched = WatchedArea(self._camera, frame.picture.size)
        self._motion = Motion(self._watched)
        self._tracker.tracklets.clear()
        self._stirred = self._sought = self._swept = frame.time
        self._scanned = -math.inf

    def _due(self, time: float, changes: list[Rect]) -> list[Tracklet]:
        """The tracks to look for now. The older ones go together, to make fewer messages."""
        tracklets = self._tracker.tracklets
        resting = not any(t.lost or c.common(t.face.box).area for c in changes for t in tracklets)
        if time - self._sought >= (RESTING if resting else MOVING):
            self._sought = time
            return list(tracklets)
        return [t for t in tracklets if not t.lost and _needs_every_frame(t, time)]

    def _follow(self, picture: Picture, tracklet: Tracklet, time: float) -> list[Detection]:
        last = tracklet.face if tracklet.seen == self._analysed else None
        return list(self._finder.follow(picture, last, tracklet.expected(time)))

    def _scan(self, frame: Frame, changes: list[Rect], known: list[Detection]) -> list[Detection]:
        """Search what has changed, if it is time to, for faces other than the known ones."""
        time, picture = frame.time, frame.picture
        if sweep := time - self._swept >= SWEEP:
            changes = self._motion.everywhere()
        if not changes:
            return []
        searches = [self._search(change.within(picture.size)) for change in changes]
        effort = min(sum(search.effort for search in searches), 1)
        if sweep:
            self._swept = time
        elif time - self._scanned >= max(SCAN_SOON, SCAN_LATE * effort):
            self._scanned = time
            self._motion.settle()
        else:
            return []
        fresh = [
            face.box
            for region, smallest, _ in searches
            for face in self._finder.scan(picture, region, smallest)
            if self._watched.holds(face.box) and not any(face.box.doubles(k.box) for k in known)
        ]
        # A scan sees a face at any scale; a second look at the right one places it better.
        return [face for box in fresh for face in self._finder.follow(picture, None, box)]

    def _search(self, region: Box) -> _Search:
        side = max(math.sqrt(region[2] * region[3]), 0.75 * max(region[2:]))  # a strip too
        smallest = self._camera.min_face or max(self._watched.smallest, side / FACES_ACROSS)
        return _Search(region, smallest, (side / smallest / FACES_ACROSS) ** 2)

    def _describe(self, tracklet: Tracklet, frame: Frame) -> TrackletCrop:
        view = _useful_view(tracklet, frame.picture) if tracklet.seen == frame.time else None
        box = tracklet.face.box.within(frame.picture.size)
        return TrackletCrop(tracklet.id, box, not tracklet.lost, tracklet.breaks, view)


def _needs_every_frame(tracklet: Tracklet, time: float) -> bool:
    youth = YOUNG * (2 if tracklet.face.box.width < SMALL else 1)
    return time - tracklet.started < youth or tracklet.speed > FAST


def _useful_view(tracklet: Tracklet, picture: Picture) -> View | None:
    view, thumbnail = take_view(picture, tracklet.face)
    if view.quality < USEFUL:
        return None
    tracklet.show(thumbnail)
    return view
