"""Finds and follows the bodies in one camera's frames.

A *look* runs the detector once, on the part of the frame that moves. A body outside that part is
where it was. Detections are assigned to tracklets by place and by appearance. A body that suddenly
looks different is someone else, and gets a tracklet of its own.
"""

import itertools
import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Protocol

from streamrec.config.areas import DoorwayLine
from streamrec.protocol.events import Box
from streamrec.protocol.messages import Body, TrackletCrop
from streamrec.stages.doorway import Crossings
from streamrec.stages.figure import FIGURES, Figure, Fixture
from streamrec.stages.geometry import Rect
from streamrec.stages.linking import FaceLinker, head_of
from streamrec.stages.motion import WatchedArea
from streamrec.stages.recogniser import Frame, Picture
from streamrec.stages.spells import SPELLS, Appearance, Spells
from streamrec.stages.tracker import Tracker, TrackingRules, Tracklet


@dataclass(frozen=True, slots=True)
class BodyDetection:
    box: Rect
    score: float
    appearance: Appearance | None = None  # it is costly, so only where it is needed
    is_comparable: bool = False  # neither another body nor a change of light alters its looks


class BodyFinder(Protocol):
    def find(self, picture: Picture, region: Box, scale: float) -> list[BodyDetection]:
        """The bodies in the region, which may be shrunk to about this share of its size."""

    def appearance(self, picture: Picture, box: Rect) -> Appearance: ...

    def warm_up(self) -> None:
        """Load now what would be loaded at its first use."""


BodyTracklet = Tracklet[BodyDetection]

BODY_RULES = TrackingRules(
    max_tracklets=64,
    start_score=0.55,
    weak_score=0.4,
    confirm_score=0.7,
    keep_lost_s=3.0,
    keep_glimpse_s=0.5,
    keep_still_s=2.0,
    max_prediction_s=1.0,
    velocity_gain=0.3,
)


@dataclass(frozen=True, slots=True)
class BodyLimits:
    """tools/bodies.py measures what these achieve. A length is a body's longer side."""

    # Where to look, and how closely.
    frame_px: int = 416  # to which the frame's longer side is shrunk, unless someone is small
    min_scale: float = 0.3  # at which a body is found whose face is just large enough to name
    small_px: int = 64  # to which the smallest body is shrunk, at most
    min_region: float = 0.4  # of the frame's longer side, so that a moving arm shows its owner
    margin_lengths: float = 0.25
    repeat_overlap: float = 0.7  # of the tops of two detections that are one
    part_share: float = 0.75  # a detection so far within a better one may be a part of it

    # How well a detection fits a tracklet.
    reach_lengths: float = 0.5
    first_reach_lengths: float = 0.75  # while it has no velocity
    reach_lengths_per_s: float = 0.5  # for which it was unseen
    max_log_growth: float = 0.7
    near_overlap: float = 0.3  # at which it is within reach, whatever its shape
    sure_overlap: float = 0.5  # with one tracklet alone, at which it needs no appearance
    refresh_s: float = 0.55  # between appearances, even then
    unlike: float = 0.35  # the cosine between appearances at which nothing speaks for a match
    found_again: float = 0.45  # the one that a lost tracklet needs
    appearance_weight: float = 0.5
    handicap: float = 0.15  # of a tracklet that is lost, and of one that is doubtful

    # When it may have passed to someone else.
    crossing_share: float = 0.15  # of the smaller of two boxes
    absence_s: float = 0.8
    other_bearer: float = 0.65  # under this cosine, a face's new body is not its old one again

    # Three sure detections. A second box on someone gets fewer, and would cross a doorway too.
    doorway_confidence: float = 3.0


BODIES = BodyLimits()


class BodyTracker:
    def __init__(
        self, finder: BodyFinder, first_id: int, doorway: DoorwayLine | None = None
    ) -> None:
        self._finder, self._doorway = finder, doorway
        self._tracker = Tracker(self._distance, BODY_RULES, first_id)
        self._spell_ids = itertools.count(first_id)
        self._figures: dict[int, Figure] = {}
        self._fixtures: deque[Fixture] = deque(maxlen=FIGURES.remembered_fixtures)
        self._linker = FaceLinker()

    @property
    def tracklets(self) -> list[BodyTracklet]:
        return self._tracker.tracklets

    def is_person(self, tracklet: BodyTracklet, time: float) -> bool:
        return tracklet.confirmed and self._figures[tracklet.id].is_person(time)

    def people(self, time: float) -> list[BodyTracklet]:
        return [tracklet for tracklet in self.tracklets if self.is_person(tracklet, time)]

    def look(self, frame: Frame, places: Sequence[Rect], watched: WatchedArea) -> None:
        """`places` are where something has moved, or a body is expected."""
        time, found = frame.time, []
        sought: list[BodyTracklet] = []
        for tracklet in self.tracklets:
            if any(place.intersection(tracklet.box).area for place in places):
                tracklet.moved = time
        still = [t for t in self.tracklets if self._is_in_place(t, frame.picture)]
        places = [*places, *(t.expected(time) for t in self.tracklets if t not in still)]
        if places:
            region, sought = self._region(places, frame)
            scale = BODIES.frame_px / max(frame.picture.size)
            scale = max([scale, BODIES.min_scale, *(BODIES.small_px / t.box.side for t in sought)])
            found = self._finder.find(frame.picture, region, scale)
        found = whole_bodies(found, watched)
        for tracklet in still:  # even in a pose that the detector misses
            if not any(tracklet.box.coincides(body.box) for body in found):
                tracklet.rest(time)
        self._update(frame, [self._described(body, found, frame) for body in found], sought)

    def stay(self, people: Sequence[BodyTracklet], time: float) -> None:
        """They are known to be in their places, and to look as they did."""
        for tracklet in people:
            tracklet.rest(time)
            self._figures[tracklet.id].spells.skip_looks()

    def lose_all(self, frame: Frame) -> None:
        self._update(frame, [], self.tracklets)

    def heads(self, time: float) -> list[Rect]:
        """Where the faces would be of the bodies that were seen at this time."""
        return [head_of(tracklet.box) for tracklet in self.tracklets if tracklet.seen == time]

    def inherited(self, faces: Sequence[TrackletCrop], time: float) -> set[int]:
        """The faces' tracklets that have passed from a body that is gone to an unlike newcomer."""
        former = {face: body for body, face in self._linker.linked.items()}
        gone = {tracklet.id: tracklet for tracklet in self.tracklets if tracklet.lost}
        orphans = any(former.get(face.id) in gone for face in faces if face.seen)
        links = self._linker.choose(faces, self.tracklets, time) if orphans else {}
        return {
            face.id
            for new in self.tracklets
            if (face := links.get(new.id)) and (old := gone.get(former.get(face.id, -1)))
            if self._replaces(new, old)
        }

    def describe(self, frame: Frame, faces: Sequence[TrackletCrop]) -> tuple[Body, ...]:
        """The people, and any other body that bears a face."""
        bodies, time = [], frame.time
        links = self._linker.link(faces, self.tracklets, time)
        for tracklet in self.tracklets:
            figure, face = self._figures[tracklet.id], links.get(tracklet.id)
            if face and face.confirmed and face.liveness == "live":
                figure.see_live_face(time)
                tracklet.confidence += 1
            if (is_person := self.is_person(tracklet, time)) or face:
                box = tracklet.box.within(frame.picture.size)
                body = Body(tracklet.id, box, not tracklet.lost, is_person, figure.spells.ids)
                is_solid = tracklet.confidence >= BODIES.doorway_confidence
                count = figure.crossings.count if figure.crossings and is_solid else 0
                bodies.append(replace(body, face=face.id if face else None, crossings=count))
        return tuple(bodies)

    def _is_in_place(self, tracklet: BodyTracklet, picture: Picture) -> bool:
        return not tracklet.lost and self._figures[tracklet.id].is_still_there(picture)

    def _region(self, places: list[Rect], frame: Frame) -> tuple[Box, list[BodyTracklet]]:
        """One that cuts through no known body, and the tracklets that are in it."""
        region, size = reduce(Rect.union, places), frame.picture.size
        lacks = (max(BODIES.min_region * max(size) - side, 0) / 2 for side in region[2:])
        region, outside, inside = region.grown(*lacks), [*self.tracklets], []
        while met := [t for t in outside if region.intersection(t.box).area]:
            for tracklet in met:
                path = tracklet.box.union(tracklet.expected(frame.time))
                margin = BODIES.margin_lengths * tracklet.box.side
                region = region.union(path.grown(margin, margin))
                outside.remove(tracklet)
            inside += met
        return region.within(size), inside

    def _described(
        self, body: BodyDetection, found: Sequence[BodyDetection], frame: Frame
    ) -> BodyDetection:
        """With its appearance, unless its place alone says whose it is."""
        box, time = body.box, frame.time
        near = [t for t in self.tracklets if _share(t.expected(time), box) > BODIES.crossing_share]
        if len(near) == 1 and near[0].expected(time).overlap(box) > BODIES.sure_overlap:
            figure = self._figures[near[0].id]
            is_fresh = time - figure.appearance_time < BODIES.refresh_s
            if is_fresh and figure.spells.ids and not near[0].lost:
                return body
        score, others = body.score, [other for other in found if other is not body]
        if any(o.score > score and _share(o.box, box) > BODIES.part_share for o in others):
            score = min(score, BODY_RULES.weak_score) if score < BODY_RULES.confirm_score else score
        if not near and score < BODY_RULES.start_score:
            return replace(body, score=score)
        likely = (other.box for other in others if other.score >= BODY_RULES.start_score)
        is_alone = not near[1:] and all(_share(o, box) < BODIES.crossing_share for o in likely)
        is_comparable = is_alone and not any(
            self._figures[t.id].is_relit(frame.picture) for t in near
        )
        return BodyDetection(box, score, self._finder.appearance(frame.picture, box), is_comparable)

    def _distance(self, tracklet: BodyTracklet, body: BodyDetection, time: float) -> float:
        shift, growth = tracklet.deviation(body.box, time)
        reach = BODIES.first_reach_lengths if tracklet.velocity is None else BODIES.reach_lengths
        reach += BODIES.reach_lengths_per_s * (time - tracklet.seen) * tracklet.lost
        place = math.hypot(shift / reach, growth / BODIES.max_log_growth)
        overlap = (expected := tracklet.expected(time)).overlap(body.box)
        if body.appearance is None:
            return min(place, 1) * (1 - overlap) if overlap > BODIES.sure_overlap else math.inf
        if place > 1 and overlap < BODIES.near_overlap:
            return math.inf
        figure = self._figures[tracklet.id]
        cosine, is_recut = float(body.appearance @ figure.appearance), figure.is_recut(body.box)
        if tracklet.lost:  # whoever comes in where someone went out may well be another
            least = SPELLS.same if figure.has_left(expected) else BODIES.found_again
        else:  # what hides it or cuts it off may alter its looks, but not its place
            is_rest = (
                is_recut
                and expected.intersection(body.box).area > BODIES.part_share * body.box.area
            )
            least = -1 if is_rest or overlap > BODIES.sure_overlap else BODIES.unlike
        is_other = body.is_comparable and figure.spells.breaks_at(body.appearance, is_recut)
        if is_other or cosine < least:
            return math.inf
        looks, weight = (1 - cosine) / (1 - BODIES.unlike), BODIES.appearance_weight
        handicap = BODIES.handicap * (tracklet.lost + (not tracklet.confirmed))
        return weight * looks + (1 - weight) * (min(place, 1) + 1 - overlap) / 2 + handicap

    def _update(
        self, frame: Frame, found: Sequence[BodyDetection], sought: Sequence[BodyTracklet]
    ) -> None:
        time, tracker = frame.time, self._tracker
        tracker.update(time, found, sought)
        for number in self._figures.keys() - {tracklet.id for tracklet in tracker.tracklets}:
            self._figures[number].retire(frame.picture)
        self._figures = {
            t.id: self._figures.get(t.id) or self._new_figure(t, frame) for t in tracker.tracklets
        }
        for tracklet in tracker.tracklets:
            if any(tracklet.detection is body for body in found):
                self._see(tracklet, frame)
        for tracklet in [t for t in tracker.tracklets if not self.is_person(t, time)]:
            if time - tracklet.moved >= BODY_RULES.keep_still_s:
                tracker.tracklets.remove(tracklet)
                self._figures.pop(tracklet.id).retire(frame.picture)

    def _new_figure(self, tracklet: BodyTracklet, frame: Frame) -> Figure:
        box, appearance = tracklet.box, tracklet.detection.appearance
        if appearance is None:
            appearance = self._finder.appearance(frame.picture, box)
        crossings = Crossings(self._doorway, frame.picture.size, box) if self._doorway else None
        return Figure(frame, box, appearance, Spells(self._spell_ids), crossings, self._fixtures)

    def _see(self, tracklet: BodyTracklet, frame: Frame) -> None:
        figure = self._figures[tracklet.id]
        crossed = [t for t in self.tracklets if self._is_crossed(tracklet, t, frame.time)]
        rivals = {other.id: self._figures[other.id] for other in crossed}
        if rivals or tracklet.absence_s > BODIES.absence_s:
            figure.spells.interrupt((number, rival.appearance) for number, rival in rivals.items())
        for rival in rivals.values():  # which may be hidden, and so not be seen itself
            rival.spells.interrupt([(tracklet.id, figure.appearance)])
        is_uncovered = all(other.lost for other in crossed)
        figure.see(frame, tracklet.box, tracklet.detection.appearance, not crossed, is_uncovered)

    def _is_crossed(self, tracklet: BodyTracklet, other: BodyTracklet, time: float) -> bool:
        if other is tracklet or _share(other.expected(time), tracklet.box) < BODIES.crossing_share:
            return False
        # The detector sometimes finds a part of someone besides the whole.
        is_two = other.confirmed and tracklet.confirmed
        return is_two or self._likeness(tracklet, other) < SPELLS.same

    def _replaces(self, new: BodyTracklet, old: BodyTracklet) -> bool:
        """Someone who walks out under the camera looks different from one look to the next."""
        gap_s = new.started - old.seen
        is_leaving = gap_s < BODIES.refresh_s and self._figures[old.id].is_recut(new.box)
        return gap_s > 0 and not is_leaving and self._likeness(old, new) < BODIES.other_bearer

    def _likeness(self, one: BodyTracklet, other: BodyTracklet) -> float:
        return float(self._figures[one.id].appearance @ self._figures[other.id].appearance)


def whole_bodies(found: Sequence[BodyDetection], watched: WatchedArea) -> list[BodyDetection]:
    """Those that are watched, each once."""
    return [b for b in found if _is_watched(b.box, watched) and not _is_repeat(b, found)]


def _is_watched(body: Rect, watched: WatchedArea) -> bool:
    """A zone may be drawn around where faces are, or around a path."""
    head = head_of(body)
    return head.side >= watched.min_face and any(map(watched.covers, (body.centre, head.centre)))


def _is_repeat(body: BodyDetection, found: Sequence[BodyDetection]) -> bool:
    """The detector often finds both the whole of someone and their upper half."""

    def top_of(box: Rect) -> Rect:
        return Rect(box.x, box.y, box.width, min(box.width, box.height))

    better = (other for other in found if other.score > body.score)
    return any(top_of(o.box).overlap(top_of(body.box)) > BODIES.repeat_overlap for o in better)


def _share(one: Rect, other: Rect) -> float:
    """Of the smaller, that both cover."""
    return one.intersection(other).area / min(one.area, other.area)
