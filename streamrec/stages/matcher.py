"""Compares each track's model with the enrolled people, and says who is in view.

On one camera, only one track holds a name at a time. When a second track earns the same name:

- If the two were seen together, they are two people. The name moves only to a plainly better
  match. A plainly worse one does not get it, even after the holder has gone.
- If they never were, and the holder is lost, the second may be the same person found again. It
  takes the name, and the holder's track ends.

A track gets no verdict until capture has found it live. One that is a picture ends there and then.
`visits.py` then joins the tracks and the bodies into visits.
"""

import itertools
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from streamrec.dynamics import Comparison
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
    Spoof,
    Unknown,
    Verdict,
)
from streamrec.protocol.messages import Models, Settled, Track
from streamrec.stages import decision
from streamrec.stages.decision import Enrolled, Match, People, Streak
from streamrec.stages.recogniser import Method
from streamrec.stages.rule import judge
from streamrec.stages.visits import LOST_AFTER_S, Visits

OTHER_EMBEDDER = "its estimator has another recogniser or embedder than the matcher"

V = TypeVar("V", bound=Verdict)


@dataclass(slots=True, eq=False)
class _TrackState:
    """A track, and what has been said of it."""

    id: str
    camera: str
    track: Track
    compared: tuple[int, int] | None = None  # the versions of its model and of the gallery
    matches: list[Match] = field(default_factory=list)
    limit: float = 0.0
    streak: Streak = field(default_factory=Streak)
    confidence: float | None = None  # that it is the first of the matches
    named: Match | None = None
    unknown: bool = False
    waiting: bool = False  # to be found live, or for a name that another face holds
    live: bool = False  # once it has been, for a track keeps to one face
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
        self._gallery_version = 0
        self._loading = False
        self._numbers = itertools.count(1)
        self._cameras: dict[str, dict[int, _TrackState]] = {}
        self._visit_numbers = itertools.count(1)
        self._visits: dict[str, Visits] = {}

    def set_loading(self, loading: bool) -> None:
        """While part of the gallery is missing, having no match does not make a face unknown."""
        self._gallery_version += loading != self._loading
        self._loading = loading

    def handle(self, message: Models | CameraChanged | Enrolled) -> list[Report]:
        match message:
            case Models():
                visits = self._visits_of(message.camera)
                return visits.update(message, self._match_frame(message))
            case CameraChanged(up=True):
                return [message]
            case CameraChanged(camera=camera, time=time):
                ends = [_left(state, time) for state in self._cameras.pop(camera, {}).values()]
                return [*self._visits_of(camera).update(Models(camera, time, ()), ends), message]
            case Enrolled():
                self._people.update(message)
                self._gallery_version += 1
                for visits in self._visits.values():
                    visits.follow(message)
                return []

    def settled(self, camera: str) -> Settled:
        return self._visits_of(camera).settled()

    def _visits_of(self, camera: str) -> Visits:
        if camera not in self._visits:
            keys = (f"{self._prefix}-{camera}-v{number}" for number in self._visit_numbers)
            self._visits[camera] = Visits(camera, self._method, keys)
        return self._visits[camera]

    def _match_frame(self, frame: Models) -> list[Report]:
        comparable = all(self._people.comparable(t.model) for t in frame.tracks if t.model)
        if not comparable or (frame.tracks and frame.embedder != self._method.embedder):
            raise ProtocolError(OTHER_EMBEDDER)
        states = self._cameras.setdefault(frame.camera, {})
        live = {track.id for track in frame.tracks}
        reports: list[Report] = [
            _left(states.pop(t), frame.time) for t in [*states] if t not in live
        ]
        for track in frame.tracks:
            if track.id in states:
                states[track.id].track = track
            elif self._appears(track, states):
                public = f"{self._prefix}-{frame.camera}-{next(self._numbers)}"
                states[track.id] = _TrackState(public, frame.camera, track)
                reports.append(
                    Appeared(**states[track.id].about(frame.time), tracklet=track.tracklet)
                )
        for state in [*states.values()]:
            state.live |= state.track.liveness == "live"
            if state.track.liveness == "picture":
                reports += _spoof(states.pop(state.track.id), frame.time)
        scored = [state for state in states.values() if self._compare(state)]
        reports += [self._score(state, frame.time) for state in scored if state.matches]
        undecided = [state for state in states.values() if state.waiting or state in scored]
        for state in sorted(undecided, key=lambda state: [m.distance for m in state.matches]):
            if state.track.id in states:
                reports += self._decide(state, states, frame)
        seen = [state for state in states.values() if state.track.seen]
        _note_seen_together(seen, frame.time)
        return [*reports, _scene(frame, seen)]

    def _appears(self, track: Track, states: dict[int, _TrackState]) -> bool:
        if not track.seen or track.liveness == "picture":
            return False
        return track.confirmed or (track.liveness == "live" and self._confirms(track, states))

    def _confirms(self, track: Track, states: dict[int, _TrackState]) -> bool:
        """A doubtful face is real if it earns a name, unless it is that person's reflection."""
        state = _TrackState("", "", track)
        self._compare(state)
        in_view = {s.named.person for s in states.values() if s.named and s.track.seen}
        earned = decision.earns_name(self._method, track, state.matches, state.limit, streak=1)
        return earned and state.matches[0].person not in in_view

    def _compare(self, state: _TrackState) -> bool:
        """Find the closest people again if the model or the gallery has changed. True if so."""
        track = state.track
        if track.model is None or state.compared == (track.observations, self._gallery_version):
            return False
        state.compared = track.observations, self._gallery_version
        state.matches = self._people.closest(track.model)
        best = next(iter(state.matches), None)
        state.limit, state.confidence = judge(self._method, track, best, self._people)
        state.streak = state.streak.after(track, best, state.limit)
        return True

    def _decide(
        self, state: _TrackState, states: dict[int, _TrackState], frame: Models
    ) -> list[Report]:
        method, track, matches, time = self._method, state.track, state.matches, frame.time
        state.waiting = not state.live
        if state.waiting:
            return []
        if state.named and decision.keeps_name(method, state.named.person, matches, state.limit):
            renamed = matches[0].name != state.name
            return [self._announce(Identified, state, matches[0], time)] if renamed else []
        if decision.earns_name(method, track, matches, state.limit, state.streak.length):
            claim = self._claim(state, states, time)
            state.waiting = not claim
            if claim or not state.named:  # someone's reflection is no stranger
                return claim
        stranger = not self._loading and decision.is_stranger(method, track, matches, state.limit)
        is_news = state.named or (stranger and not state.unknown)
        if is_news and not self._is_excused(state, frame):
            return [self._announce(Unknown, state, None, time)]
        return []

    def _is_excused(self, state: _TrackState, frame: Models) -> bool:
        """A poor view excuses a long distance, but not a veto or someone else who is closer."""
        best = next(iter(state.matches), None)
        if not best or best.vetoed or (state.named and state.named.person != best.person):
            return False
        return self._visits[frame.camera].is_poorer_view(frame, state.track)

    def _claim(
        self, state: _TrackState, states: dict[int, _TrackState], time: float
    ) -> list[Report]:
        """Name the track, unless another face has the better claim to the name."""
        best = state.matches[0]
        outranks = partial(decision.outranks, self._method, limit=state.limit)
        beside = state.seen_beside.get(best.person)
        if beside is not None and outranks(beside, best.distance):
            return []
        holder = next(
            (v for v in states.values() if v.named and v.named.person == best.person), None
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
            ceded = [_left(states.pop(holder.track.id), time)]
        return [*ceded, self._announce(Identified, state, best, time)]

    def _announce(self, kind: type[V], state: _TrackState, named: Match | None, time: float) -> V:
        previous, state.named, state.unknown = state.name, named, named is None
        matches, closest, chance = state.matches, self._closest(state), state.confidence
        person: dict[str, Any] = {"person": named.person} if named else {}
        return kind(
            **state.about(time),
            **person,
            name=state.name,
            previous=previous,
            distance=matches[0].distance if matches else None,
            threshold=state.limit,
            angles=closest.angles if closest else (),
            distances=closest.distances if closest else {},
            runner_up=_candidate(matches[1]) if matches[1:] else None,
            confidence=chance if named or chance is None else 1 - chance,
            checked=state.track.checked,
        )

    def _score(self, state: _TrackState, time: float) -> Score:
        closest = self._closest(state)
        return Score(
            **state.about(time),
            candidates=tuple(map(_candidate, state.matches)),
            threshold=state.limit,
            evidence=state.track.evidence,
            angles=closest.angles if closest else (),
        )

    def _closest(self, state: _TrackState) -> Comparison | None:
        model, matches = state.track.model, state.matches
        return self._method.metric.compare(model, matches[0].model) if model and matches else None


def _note_seen_together(seen: list[_TrackState], time: float) -> None:
    named = {state.named.person: state.matches[0].distance for state in seen if state.named}
    for state in seen:
        state.last_seen = time
        state.seen_beside |= named
        if state.named:
            del state.seen_beside[state.named.person]


def _candidate(match: Match) -> Candidate:
    return Candidate(match.name, match.distance)


def _left(state: _TrackState, time: float) -> Left:
    return Left(**state.about(time), name=state.name)


def _spoof(state: _TrackState, time: float) -> list[Report]:
    return [Spoof(**state.about(time)), replace(_left(state, time), spoof=True)]


def _scene(frame: Models, seen: list[_TrackState]) -> Scene:
    return Scene(
        time=frame.time,
        camera=frame.camera,
        faces=tuple(map(_presence, seen)),
        frame=frame.frame,
        tracklets=tuple(state.track.tracklet for state in seen),
        size=frame.size,
    )


def _presence(state: _TrackState) -> Presence:
    track = state.track
    return Presence(state.camera, state.id, track.box, state.name, state.unknown, track.flaw)
