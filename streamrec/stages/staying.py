"""Follows settled people in the sub-stream, to confirm that they stay and that nobody joins them.

It can only confirm. Whatever else it finds is a doubt, which wakes the main stream. So no track
begins or ends by the sub-stream's poorer pictures, and none of them goes into a model.

A network runs only where something has changed since it last did. A change in a face has that face
followed, and compared with the main stream's last picture of it. One elsewhere in a person's area
may be someone else, so faces and bodies are sought there.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import cv2

from streamrec.protocol.messages import View
from streamrec.stages.bodies import BODIES, BODY_RULES, BodyFinder, BodyTracklet, whole_bodies
from streamrec.stages.geometry import Rect
from streamrec.stages.motion import Grey, WatchedArea
from streamrec.stages.recogniser import Detection, Finder, Frame, Observation, Picture
from streamrec.stages.schedule import CREDIBLE_SCORE, Job
from streamrec.stages.settling import Settling
from streamrec.stages.spells import SPELLS, Appearance
from streamrec.stages.timing import TIMING
from streamrec.stages.tracker import FaceTracklet
from streamrec.stages.views import take_view

# Widths in the sub-stream's own pixels.
FOLLOWED_FACE_PX = 16  # its body must vouch for a narrower face, until the next key frame
SOUGHT_FACE_PX = 12
HEAD_MARGIN_FACES = 0.4  # around a face, within which a change is that of its own head
# A face that correlates less with all its latest thumbnails is embedded. Those of two people who
# were filmed alike reach 0.91.
SAME_THUMBNAIL, REMEMBERED_THUMBNAILS = 0.94, 16

# Whether anything has changed in the first areas, outside the second.
HasChanged = Callable[[Sequence[Rect], Sequence[Rect]], bool]


@dataclass(frozen=True, slots=True)
class Stay:
    """Everyone was still in their place at this time."""

    time: float
    faces: dict[int, Detection]  # by tracklet


@dataclass(frozen=True, slots=True)
class Networks:
    finder: Finder
    observe: Callable[[View], Observation]
    same_face: float  # the cosine between two observations of one person, at least
    body_finder: BodyFinder | None


class _Check:
    """It is done at first, and then after each change, but not too often."""

    def __init__(self, interval_s: float, max_interval_s: float = math.inf) -> None:
        self._interval_s, self._max_interval_s = interval_s, max_interval_s
        self._job, self._is_wanted = Job(), False

    def claim(self, time: float, has_changed: bool) -> bool:
        self._is_wanted |= has_changed
        interval_s = self._interval_s if self._is_wanted else self._max_interval_s
        if is_due := self._job.claim(time, interval_s):
            self._is_wanted = False
        return is_due


class _Face:
    """It is ahead of its tracklet, by the time for which the main stream is held."""

    def __init__(self, detection: Detection) -> None:
        self.detection = detection
        self.check = _Check(TIMING.stay_faces_s, TIMING.stay_still_s)
        self.thumbnails: deque[Grey] = deque(maxlen=REMEMBERED_THUMBNAILS)  # known to be its own

    def has_shown(self, thumbnail: Grey) -> bool:
        fits = (cv2.matchTemplate(thumbnail, t, cv2.TM_CCOEFF_NORMED) for t in self.thumbnails)
        return any(fit.item() > SAME_THUMBNAIL for fit in fits)


class StayCheck:
    """For one sleep of the main stream, whose last picture it is given."""

    def __init__(
        self, settling: Settling, networks: Networks, watched: WatchedArea, main: Picture
    ) -> None:
        self._settling, self._networks, self._watched = settling, networks, watched
        self._faces = {face: _Face(face.detection) for face in settling.faces}
        self._scan, self._body_look = _Check(TIMING.stay_faces_s), _Check(TIMING.stay_bodies_s)
        self.see_main(main)

    def see_main(self, picture: Picture) -> None:
        """Capture has just analysed it, so everyone must go on looking as they do there."""
        body_finder = self._networks.body_finder
        self._embeddings = {
            face: cache(partial(self._embedding_at, picture, face.box)) for face in self._faces
        }
        self._looks: dict[BodyTracklet, Callable[[], Appearance]] = {
            body: cache(partial(body_finder.appearance, picture, body.box))
            for body in self._settling.bodies
            if body_finder
        }

    def look(self, frame: Frame, has_changed: HasChanged) -> Stay | None:
        """Nothing, if there is a doubt. The frame poses as one of the main stream."""
        time, picture, areas = frame.time, frame.picture, self._settling.areas
        pixel = picture.size[0] / picture.grey().shape[1]
        heads = []
        for tracklet, face in self._faces.items():
            box = face.detection.box
            if tracklet.box.width >= FOLLOWED_FACE_PX * pixel:
                heads.append(box.grown(*[HEAD_MARGIN_FACES * box.width] * 2))
                is_due = face.check.claim(time, has_changed(heads[-1:], ()))
                if is_due and not self._face_stays(tracklet, picture):
                    return None
            elif not any(box.coincides(body.box) for body in self._looks):
                return None
        is_stirred = has_changed(areas, heads)
        if self._scan.claim(time, is_stirred) and self._has_new_face(picture, areas, pixel):
            return None
        if self._body_look.claim(time, is_stirred) and not self._bodies_stay(picture, heads):
            return None
        return Stay(time, {tracklet.id: face.detection for tracklet, face in self._faces.items()})

    def _face_stays(self, tracklet: FaceTracklet, picture: Picture) -> bool:
        """Whether it is in its place, and the same person's."""
        face, networks = self._faces[tracklet], self._networks
        found = networks.finder.follow(picture, face.detection, face.detection.box)
        own = next((each for each in found if self._settling.holds(tracklet, each.box)), None)
        if not own or any(self._is_new(each) for each in found if each is not own):
            return False
        face.detection = own
        view, thumbnail = take_view(picture, own)
        if face.has_shown(thumbnail):
            return True
        face.thumbnails.appendleft(thumbnail)
        known = self._embeddings[tracklet]()
        return bool(known and known.vector @ networks.observe(view).vector >= networks.same_face)

    def _embedding_at(self, picture: Picture, box: Rect) -> Observation | None:
        found = self._networks.finder.follow(picture, None, box)
        return self._networks.observe(take_view(picture, found[0])[0]) if found else None

    def _has_new_face(self, picture: Picture, areas: Sequence[Rect], pixel: float) -> bool:
        smallest = max(SOUGHT_FACE_PX * pixel, self._watched.smallest)
        return any(
            self._is_new(face) and face.box.coincides(area)
            for area in areas
            for face in self._networks.finder.scan(picture, area.within(picture.size), smallest)
        )

    def _is_new(self, face: Detection) -> bool:
        is_known = any(face.box.coincides(known.detection.box) for known in self._faces.values())
        return face.score >= CREDIBLE_SCORE and self._watched.holds(face.box) and not is_known

    def _bodies_stay(self, picture: Picture, heads: Sequence[Rect]) -> bool:
        """A face that is followed vouches for a body in a pose that the detector misses."""
        if not (finder := self._networks.body_finder):
            return True
        settling, found = self._settling, []
        for area in settling.areas:
            region = area.grown(*[BODIES.margin_lengths * area.width] * 2).within(picture.size)
            bodies = finder.find(picture, region, 2 * BODIES.small_px / area.side)
            found += [b for b in whole_bodies(bodies, self._watched) if b.box.coincides(area)]
        for body, looks in self._looks.items():
            own = [each for each in found if settling.holds(body, each.box)]
            if not ((has_face := any(map(body.box.coincides, heads))) or own):
                return False
            box = max((each.box for each in own), key=body.box.overlap, default=body.box)
            least = BODIES.other_bearer if has_face else SPELLS.same
            if finder.appearance(picture, box) @ looks() < least:
                return False
        others = (b for b in found if not any(settling.holds(t, b.box) for t in self._looks))
        return all(other.score < BODY_RULES.start_score for other in others)
