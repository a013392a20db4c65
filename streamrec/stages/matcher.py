"""Compares each track's model with the enrolled people, and says who is in view.

On one camera a name belongs to one face at a time. Faces that have been seen together are two
people, so the name passes between them only to a plainly better match, and a plainly worse one does
not inherit it when its holder is hidden or gone. A face that was never seen beside the holder may
be the same person, found again, and takes over the name of a holder that is lost.
"""

import itertools
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from streamrec.protocol.codec import ProtocolError
from streamrec.protocol.events import (
    Appeared,
    CameraChanged,
    Candidate,
    Identified,
    Left,
    Presence,
    Report,
    Scene,
    Score,
    Unknown,
    Verdict,
)
from streamrec.protocol.messages import Models, Track
from streamrec.stages import decision
from streamrec.stages.method import Method
from streamrec.stages.people import Enrolled, Match, People

# A face that is followed is looked at twice a second or more, so this outlasts one missed look.
LOST_AFTER_S = 0.6
OTHER_EMBEDDER = "its estimator has another recogniser or embedder than the matcher"

V = TypeVar("V", bound=Verdict)


@dataclass(slots=True, eq=False)
class _Visit:
    """A track, and what has been said of it."""

    id: str
    camera: str
    track: Track
    compared: tuple[int, int] | None = None  # the versions of its model and of the gallery
    matches: list[Match] = field(default_factory=list)
    limit: float = 0.0
    named: Match | None = None
    unknown: bool = False
    waiting: bool = False  # it has earned a name that another face has the better claim to
    last_seen: float = 0.0
    # For each person who was named on another face beside this one, that face's distance.
    seen_beside: dict[int, float] = field(default_factory=dict)

    @property
    def name(self) -> str | None:
        return self.named.name if self.named else None

    def about(self, time: float) -> dict[str, Any]:
        return {"time": time, "camera": self.camera, "track": self.id, "box": self.track.box}


class Matcher:
    def __init__(self, method: Method, prefix: str) -> None:
        self._method, self._prefix = method, prefix
        self._people = People(method.metric)
        self._changes = 0
        self._loading = False
        self._numbers = itertools.count(1)
        self._cameras: dict[str, dict[int, _Visit]] = {}

    def set_loading(self, loading: bool) -> None:
        """While part of the gallery is missing, having no match does not make a face unknown."""
        self._changes += loading != self._loading
        self._loading = loading

    def handle(self, message: Models | CameraChanged | Enrolled) -> list[Report]:
        match message:
            case Models():
                return self._watch(message)
            case CameraChanged():
                ended = {} if message.up else self._cameras.pop(message.camera, {})
                return [*(_left(visit, message.time) for visit in ended.values()), message]
            case Enrolled():
                self._people.update(message)
                self._changes += 1
                return []

    def _watch(self, frame: Models) -> list[Report]:
        comparable = all(self._people.comparable(t.model) for t in frame.tracks if t.model)
        if not comparable or (frame.tracks and frame.embedder != self._method.embedder):
            raise ProtocolError(OTHER_EMBEDDER)
        visits = self._cameras.setdefault(frame.camera, {})
        live = {track.id for track in frame.tracks}
        reports: list[Report] = [
            _left(visits.pop(t), frame.time) for t in [*visits] if t not in live
        ]
        for track in frame.tracks:
            if track.id in visits:
                visits[track.id].track = track
            elif track.seen:
                public = f"{self._prefix}-{frame.camera}-{next(self._numbers)}"
                visits[track.id] = _Visit(public, frame.camera, track)
                reports.append(Appeared(**visits[track.id].about(frame.time)))
        scored = [visit for visit in visits.values() if self._compare(visit)]
        reports += [_score(visit, frame.time) for visit in scored if visit.matches]
        undecided = [visit for visit in visits.values() if visit.waiting or visit in scored]
        for visit in sorted(undecided, key=lambda visit: [m.distance for m in visit.matches]):
            if visit.track.id in visits:
                reports += self._decide(visit, visits, frame.time)
        seen = [visit for visit in visits.values() if visit.track.seen]
        _note_company(seen, frame.time)
        faces = tuple(map(_presence, seen))
        return [*reports, Scene(time=frame.time, camera=frame.camera, faces=faces)]

    def _compare(self, visit: _Visit) -> bool:
        """Find who is closest, and say so, unless nothing has changed."""
        track = visit.track
        if track.model is None or visit.compared == (track.observations, self._changes):
            return False
        visit.compared = track.observations, self._changes
        visit.matches = self._people.closest(track.model)
        variety = visit.matches[0].variety if visit.matches else 0
        visit.limit = decision.limit(self._method, track, len(self._people), variety)
        return True

    def _decide(self, visit: _Visit, visits: dict[int, _Visit], time: float) -> list[Report]:
        method, track, matches = self._method, visit.track, visit.matches
        visit.waiting = False
        if visit.named and decision.keeps_name(method, visit.named.person, matches, visit.limit):
            renamed = matches[0].name != visit.name
            return [self._announce(Identified, visit, matches[0], time)] if renamed else []
        if decision.earns_name(method, track, matches, visit.limit):
            claim = self._claim(visit, visits, time)
            visit.waiting = not claim
            if claim or not visit.named:  # someone's reflection is no stranger
                return claim
        stranger = not self._loading and decision.is_stranger(method, track, matches)
        if visit.named or (stranger and not visit.unknown):
            return [self._announce(Unknown, visit, None, time)]
        return []

    def _claim(self, visit: _Visit, visits: dict[int, _Visit], time: float) -> list[Report]:
        """Name the visit, unless another face has the better claim to the name."""
        best = visit.matches[0]
        outranks = partial(decision.outranks, self._method, limit=visit.limit)
        beside = visit.seen_beside.get(best.person)
        if beside is not None and outranks(beside, best.distance):
            return []
        holder = next(
            (v for v in visits.values() if v.named and v.named.person == best.person), None
        )
        ceded: list[Report] = []
        if holder and (holder.track.seen or beside is not None):
            if not outranks(best.distance, holder.matches[0].distance):
                return []
            ceded = [self._announce(Unknown, holder, None, time)]
        elif holder:
            lost = time - holder.last_seen >= LOST_AFTER_S
            if not lost and outranks(holder.matches[0].distance, best.distance):
                return []
            ceded = [_left(visits.pop(holder.track.id), time)]
        return [*ceded, self._announce(Identified, visit, best, time)]

    def _announce(self, kind: type[V], visit: _Visit, named: Match | None, time: float) -> V:
        previous, visit.named, visit.unknown = visit.name, named, named is None
        model, matches = visit.track.model, visit.matches
        closest = (
            self._method.metric.compare(model, matches[0].model) if model and matches else None
        )
        return kind(
            **visit.about(time),
            name=visit.name,
            previous=previous,
            distance=matches[0].distance if matches else None,
            threshold=visit.limit,
            angles=closest.angles if closest else (),
            distances=closest.distances if closest else {},
            runner_up=_candidate(matches[1]) if matches[1:] else None,
        )


def _note_company(seen: list[_Visit], time: float) -> None:
    named = {visit.named.person: visit.matches[0].distance for visit in seen if visit.named}
    for visit in seen:
        visit.last_seen = time
        visit.seen_beside |= named
        if visit.named:
            del visit.seen_beside[visit.named.person]


def _candidate(match: Match) -> Candidate:
    return Candidate(match.name, match.distance)


def _left(visit: _Visit, time: float) -> Left:
    return Left(**visit.about(time), name=visit.name)


def _score(visit: _Visit, time: float) -> Score:
    return Score(
        **visit.about(time),
        candidates=tuple(map(_candidate, visit.matches)),
        threshold=visit.limit,
        evidence=visit.track.evidence,
    )


def _presence(visit: _Visit) -> Presence:
    return Presence(visit.camera, visit.id, visit.track.box, visit.name, visit.unknown)
