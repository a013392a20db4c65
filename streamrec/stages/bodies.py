"""Finds and follows the bodies in one camera's frames.

A *look* runs the detector once, on the part of the frame that moves. A body outside that part is
where it was. Detections are assigned to tracklets by place and by appearance.

A body is a *person* once it has moved, or has borne a live face, and only for as long as it goes on
doing either now and then. So a coat or a poster is nobody, and someone on a television leaves.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Protocol

from streamrec.config.areas import DoorwayLine
from streamrec.protocol.events import Box
from streamrec.protocol.messages import Body, TrackletCrop
from streamrec.stages.doorway import Crossings
from streamrec.stages.geometry import Rect
from streamrec.stages.linking import FaceLinker, head_of
from streamrec.stages.liveness import MIN_COLOUR, colour
from streamrec.stages.motion import WatchedArea
from streamrec.stages.own_motion import Reference
from streamrec.stages.recogniser import Frame, Picture
from streamrec.stages.spells import SPELLS, Appearance, Spells, blend
from streamrec.stages.tracker import Tracker, TrackingRules, Tracklet


@dataclass(frozen=True, slots=True)
class BodyDetection:
    box: Rect
    score: float
    appearance: Appearance | None = None  # it is costly, so only where it is needed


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
    in_place_correlation: float = 0.85  # with its own pixels, at which a body needs no look

    # How well a detection fits a tracklet.
    reach_lengths: float = 0.5
    reach_lengths_per_s: float = 0.5  # for which it was unseen
    max_log_growth: float = 0.7
    unlike: float = 0.35  # the cosine between appearances at which nothing speaks for a match
    left_share: float = 0.5  # of where a lost body is expected, that lies outside the frame
    appearance_weight: float = 0.5
    sure_overlap: float = 0.5  # with one tracklet alone, at which a detection needs no appearance
    refresh_s: float = 0.55  # between appearances, even then
    part_share: float = 0.75  # a detection so far within a better one may be a part of it

    # When it may have passed to someone else.
    crossing_share: float = 0.15  # of the smaller of two boxes
    absence_s: float = 0.8
    telling_aspect: float = 1.3  # a squatter box shows too little to know anyone by
    recut_log_growth: float = 0.15

    # When it is a person.
    moves: int = 2
    travel_widths: float = 0.25
    max_still_s: float = 120.0
    max_in_place_s: float = 600.0


BODIES = BodyLimits()


class _Person:
    """What is known of a tracklet besides its place."""

    def __init__(self, spells: Spells, appearance: Appearance, box: Rect, time: float) -> None:
        self.spells, self.appearance = spells, appearance
        self.appearance_time, self.appearance_box = time, box  # of the latest that went into it
        self._moves = 0
        self._anchor, self._travelled, self._stirred = box, time, time
        self._reference: Reference | None = None

    def is_one(self, time: float) -> bool:
        is_lively = time - self._stirred < BODIES.max_still_s
        is_fixed = time - self._travelled > BODIES.max_in_place_s
        return self._moves >= BODIES.moves and is_lively and not is_fixed

    def see_live_face(self, time: float) -> None:
        self._moves, self._travelled, self._stirred = BODIES.moves, time, time

    def is_in_place(self, picture: Picture) -> bool:
        """Whether its pixels show that it is just where it was."""
        if not self._reference:
            return False
        return self._reference.correlation(picture) > BODIES.in_place_correlation

    def _has_stirred(self, picture: Picture) -> bool:
        return self._reference is not None and self._reference.has_moved(picture)

    def see(self, frame: Frame, box: Rect, is_clear: bool) -> None:
        """Whatever passes in front of it changes its box at one side, and its pixels."""
        steps = int(_travel(self._anchor, box) / (BODIES.travel_widths * box.width))
        if steps:
            self._anchor, self._travelled = box, frame.time
        if not is_clear:
            self._reference = None
        if moves := steps or self._has_stirred(frame.picture):
            self._moves, self._stirred, self._reference = self._moves + moves, frame.time, None
        if is_clear and not self._reference:
            trunk = box.grown(-0.2 * box.width, -0.1 * box.height).within(frame.picture.size)
            self._reference = Reference(frame.picture, trunk)


class BodyTracker:
    def __init__(
        self, finder: BodyFinder, first_id: int, doorway: DoorwayLine | None = None
    ) -> None:
        self._finder, self._doorway = finder, doorway
        self._tracker = Tracker(self._distance, BODY_RULES, first_id)
        self._spell_ids = itertools.count(first_id)
        self._people: dict[int, _Person] = {}
        self._crossings: dict[int, Crossings] = {}
        self._frame = Rect(0, 0, 0, 0)
        self._linker = FaceLinker()

    @property
    def tracklets(self) -> list[BodyTracklet]:
        return self._tracker.tracklets

    def is_person(self, tracklet: BodyTracklet, time: float) -> bool:
        return tracklet.confirmed and self._people[tracklet.id].is_one(time)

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
        found = [body for body in found if _is_watched(body.box, watched)]
        for tracklet in still:  # even in a pose that the detector misses
            if not any(tracklet.box.coincides(body.box) for body in found):
                tracklet.rest(time)
        self._update(frame, [self._described(body, found, frame) for body in found], sought)

    def lose_all(self, frame: Frame) -> None:
        self._update(frame, [], self.tracklets)

    def heads(self, time: float) -> list[Rect]:
        """Where the faces would be of the bodies that were seen at this time."""
        return [head_of(tracklet.box) for tracklet in self.tracklets if tracklet.seen == time]

    def describe(self, frame: Frame, faces: Sequence[TrackletCrop]) -> tuple[Body, ...]:
        """The people, and any other body that bears a face."""
        bodies, time = [], frame.time
        links = self._linker.link(faces, self.tracklets, time)
        for tracklet in self.tracklets:
            person, face = self._people[tracklet.id], links.get(tracklet.id)
            if face and face.confirmed and face.liveness == "live":
                person.see_live_face(time)
                tracklet.confidence += 1
            if (is_person := self.is_person(tracklet, time)) or face:
                box, spells = tracklet.box.within(frame.picture.size), person.spells.ids
                body = Body(tracklet.id, box, not tracklet.lost, is_person, spells)
                count = self._crossings[tracklet.id].count if self._doorway else 0
                bodies.append(replace(body, face=face.id if face else None, crossings=count))
        return tuple(bodies)

    def _is_in_place(self, tracklet: BodyTracklet, picture: Picture) -> bool:
        return not tracklet.lost and self._people[tracklet.id].is_in_place(picture)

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
            person = self._people[near[0].id]
            is_fresh = time - person.appearance_time < BODIES.refresh_s
            if is_fresh and not (near[0].lost or person.spells.is_unsettled):
                return body
        score = body.score
        if any(o.score > score and _share(o.box, box) > BODIES.part_share for o in found):
            score = min(score, BODY_RULES.weak_score) if score < BODY_RULES.confirm_score else score
        if not near and score < BODY_RULES.start_score:
            return replace(body, score=score)
        appearance = self._finder.appearance(frame.picture, box)
        return BodyDetection(box, score, appearance)

    def _distance(self, tracklet: BodyTracklet, body: BodyDetection, time: float) -> float:
        shift, growth = tracklet.deviation(body.box, time)
        unseen_s = time - tracklet.seen if tracklet.lost else 0
        reach = BODIES.reach_lengths + BODIES.reach_lengths_per_s * unseen_s
        reach *= 1 if tracklet.velocity is not None else 1.5
        place = math.hypot(shift / reach, growth / BODIES.max_log_growth)
        overlap = tracklet.expected(time).overlap(body.box)
        if body.appearance is None:
            return min(place, 1) * (1 - overlap) if overlap > BODIES.sure_overlap else math.inf
        if place > 1 and overlap < 0.3:
            return math.inf
        cosine = float(body.appearance @ self._people[tracklet.id].appearance)
        if tracklet.lost and cosine < (
            SPELLS.same if self._has_left(tracklet, time) else BODIES.unlike
        ):
            return math.inf
        unlike = (1 - cosine) / (1 - BODIES.unlike)
        weight = BODIES.appearance_weight
        penalty = 0.15 * tracklet.lost + 0.15 * (not tracklet.confirmed)
        return weight * unlike + (1 - weight) * (min(place, 1) + 1 - overlap) / 2 + penalty

    def _has_left(self, tracklet: BodyTracklet, time: float) -> bool:
        """Whether it was walking out of the frame. Whoever comes in there may be someone else."""
        box = tracklet.expected(time)
        return box.intersection(self._frame).area < (1 - BODIES.left_share) * box.area

    def _update(
        self, frame: Frame, found: Sequence[BodyDetection], sought: Sequence[BodyTracklet]
    ) -> None:
        time, tracker = frame.time, self._tracker
        self._frame = Rect(0, 0, *frame.picture.size)
        tracker.update(time, found, sought)
        for tracklet in tracker.tracklets:
            if tracklet.id not in self._people:
                appearance, spells = tracklet.detection.appearance, Spells(self._spell_ids)
                if appearance is None:
                    appearance = self._finder.appearance(frame.picture, tracklet.box)
                self._people[tracklet.id] = _Person(spells, appearance, tracklet.box, time)
        for tracklet in tracker.tracklets:
            if any(tracklet.detection is body for body in found):
                self._see(tracklet, frame)
        tracker.tracklets = [
            t
            for t in tracker.tracklets
            if self.is_person(t, time) or time - t.moved < BODY_RULES.keep_still_s
        ]
        self._people = {t.id: self._people[t.id] for t in tracker.tracklets}
        if self._doorway:
            self._crossings = {
                t.id: self._crossings.get(t.id)
                or Crossings(self._doorway, frame.picture.size, t.box)
                for t in tracker.tracklets
            }
            for tracklet in tracker.tracklets:
                self._crossings[tracklet.id].see(tracklet.box)

    def _see(self, tracklet: BodyTracklet, frame: Frame) -> None:
        time, box, person = frame.time, tracklet.box, self._people[tracklet.id]
        rivals = [other for other in self.tracklets if self._is_crossed(tracklet, other, time)]
        if rivals or tracklet.absence_s > BODIES.absence_s:
            person.spells.interrupt((r.id, self._people[r.id].appearance) for r in rivals)
        for rival in rivals:  # which may be hidden, and so not be seen itself
            self._people[rival.id].spells.interrupt([(tracklet.id, person.appearance)])
        if (appearance := tracklet.detection.appearance) is not None:
            if not rivals:
                is_recut = _is_recut(person.appearance_box, box, frame.picture.size)
                is_tall = box.height > BODIES.telling_aspect * box.width
                is_telling = is_tall and colour(frame.picture, box) >= MIN_COLOUR
                person.spells.see(appearance, is_telling, is_recut)
            person.appearance = blend(person.appearance, appearance, 0.1 if rivals else 0.3)
            person.appearance_time, person.appearance_box = time, box
        person.see(frame, box, is_clear=not rivals)

    def _is_crossed(self, tracklet: BodyTracklet, other: BodyTracklet, time: float) -> bool:
        if other is tracklet or _share(other.expected(time), tracklet.box) < BODIES.crossing_share:
            return False
        # The detector sometimes finds a part of someone besides the whole.
        likeness = self._people[tracklet.id].appearance @ self._people[other.id].appearance
        return (other.confirmed and tracklet.confirmed) or bool(likeness < SPELLS.same)


def _is_watched(body: Rect, watched: WatchedArea) -> bool:
    """A zone may be drawn around where faces are, or around a path."""
    head = head_of(body)
    return head.side >= watched.min_face and any(map(watched.covers, (body.centre, head.centre)))


def _is_recut(old: Rect, new: Rect, size: tuple[int, int]) -> bool:
    """Whether the frame's edge cuts off more or less of the body than it did."""
    inner = Rect(0, 0, *size).grown(-0.02 * size[0], -0.02 * size[1])
    is_at_edge = inner.union(old).union(new).area > inner.area
    growth = max(abs(math.log(was / now)) for was, now in zip(old[2:], new[2:], strict=True))
    return is_at_edge and growth > BODIES.recut_log_growth


def _share(one: Rect, other: Rect) -> float:
    """Of the smaller, that both cover."""
    return one.intersection(other).area / min(one.area, other.area)


def _travel(old: Rect, new: Rect) -> float:
    """In pixels, as far as two opposite edges agree."""
    steps = (
        (new[axis] - old[axis], new[axis] + new[axis + 2] - old[axis] - old[axis + 2])
        for axis in (0, 1)
    )
    return max(min(abs(near), abs(far)) for near, far in steps)
