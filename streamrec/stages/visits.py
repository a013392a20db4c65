"""Joins one camera's face tracks and bodies into visits: one for each person's stay.

A visit owns a body or none, and any number of face tracks. It begins with a face that no visit's
body bears, or with a body that is a person's, and it ends when it has neither. A doubtful face is
told of to nobody, but begins a visit as a *glimpse* if darkness or a body speaks for it.

Only a face gives a verdict. The track that last gave one is the visit's *witness*. Once that face
is away, the body carries its name, but only during the *spells* in which it bore that face. Capture
begins a new spell whenever the body may have passed to someone else.

Faces outrank bodies. If a face is seen on another visit's body, the two visits exchange bodies. If
it proves to be someone other than the witness, it moves with its body to that person's open visit,
or to a new one.

A visit is *settled* once its verdict has stood for a while, and nothing casts doubt on it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from streamrec.protocol.events import (
    Appeared,
    Box,
    Direction,
    Entered,
    Exited,
    Identified,
    Judged,
    Left,
    Report,
    Scene,
    Spoof,
    TrackEvent,
    Verdict,
    Visitor,
    VisitVerdict,
)
from streamrec.protocol.messages import Body, Models, Settled, Track
from streamrec.stages.decision import MIN_OBSERVATIONS, Enrolled
from streamrec.stages.recogniser import Method

# A face that is followed is looked at twice a second or more, so this outlasts one missed look.
LOST_AFTER_S = 0.6
POORER = 0.9  # of the witness's clarity
CLEAR = 0.5  # below this clarity, a change of light can make anyone look like a stranger
# A picture that has passed the first tests shows itself in this time. A stranger gets longer, since
# a few more views may still name them.
SETTLED_NAME_S, SETTLED_STRANGER_S = 5.0, 10.0


@dataclass(slots=True)
class _Witness:
    track: str
    person: int | None
    name: str | None
    clearest: Track  # as it was then
    seen: float
    since: float  # when the visit got this verdict, from the gallery as it is now
    spells: set[int] = field(default_factory=set)

    def was_on(self, body: Body) -> bool:
        return not self.spells.isdisjoint(body.spells)


@dataclass(slots=True, eq=False)
class _Visit:
    told: Visitor
    body: int | None = None
    glimpse: int | None = None  # its tracklet
    witness: _Witness | None = None
    fallback: VisitVerdict = "faceless"  # its verdict while it has no witness
    crossings: int = 0  # that its bodies made while they were its own
    borrowed: int = 0  # and those that go with its body, if that proves to be another's
    duplicate_of: str | None = None  # if it ends now, since its face or body has just gone there


@dataclass(slots=True)
class _Face:
    tracklet: int
    visit: _Visit
    appeared: float


class Visits:
    def __init__(self, camera: str, method: Method, keys: Iterator[str]) -> None:
        self._camera, self._method, self._keys = camera, method, keys
        self._visits: list[_Visit] = []
        self._faces: dict[str, _Face] = {}  # by track
        self._frame = Models(camera, -math.inf, ())
        self._reports: list[Report] = []  # of that frame
        self._direction: Direction | None = None  # of every visit, if the camera has one
        self._counted: dict[int, int] = {}  # by body, the crossings that some visit has had

    def follow(self, change: Enrolled) -> None:
        """A name that only a body carries must follow the gallery too."""
        for visit in self._visits:
            if visit.witness:
                visit.witness.since = self._frame.time
            if visit.witness and visit.witness.person == change.person:
                visit.witness.name = change.name
                visit.witness = visit.witness if change.models else None

    def settled(self) -> Settled:
        """As of the last frame."""
        visits = [visit for visit in self._visits if self._is_settled(visit)]
        faces = tuple(face.tracklet for face in self._faces.values() if face.visit in visits)
        bodies = tuple(visit.body for visit in visits if visit.body is not None)
        return Settled(self._camera, self._frame.time, faces, bodies)

    def _is_settled(self, visit: _Visit) -> bool:
        time, witness, body = self._frame.time, visit.witness, self._body(visit)
        if not witness or not (witness.name or witness.clearest.clarity >= CLEAR):
            return False
        wait_s = SETTLED_NAME_S if witness.name else SETTLED_STRANGER_S
        if time - witness.since < wait_s:
            return False
        faces = {track: face for track, face in self._faces.items() if face.visit is visit}
        if not all(self._track_of(face).seen for face in faces.values()):
            return False
        if [*faces] == [witness.track]:
            return self._track_of(faces[witness.track]).liveness == "live"
        # A face in profile may never get a verdict of its own.
        has_waited = all(time - face.appeared >= wait_s for face in faces.values())
        return bool(has_waited and body and body.seen and witness.was_on(body))

    def is_poorer_view(self, frame: Models, track: Track) -> bool:
        """Whether it is of someone who is named already, and has not been out of sight since."""
        faces = (face for face in self._faces.values() if face.tracklet == track.tracklet)
        body = _body_bearing(frame, track.tracklet)
        visit = self._owner(body) or next((face.visit for face in faces), None)
        if not (visit and (witness := visit.witness) and witness.name):
            return False
        # Views that were good enough to give a name are good enough to take it back.
        least = 0 if track.id == witness.clearest.id else CLEAR
        is_poorer = track.clarity < max(POORER * witness.clearest.clarity, least)
        return is_poorer and self._is_same_stay(witness, body or self._body(visit), track)

    def update(self, frame: Models, reports: Sequence[Report]) -> list[Report]:
        """The matcher's reports of the frame, each with its visit, amid the visits' own events."""
        self._frame, self._reports = frame, []
        self._direction = frame.direction if frame.tracks or frame.bodies else self._direction
        for report in reports:
            if isinstance(report, TrackEvent):
                key = self._take(report).told.visit_key
                self._reports.append(replace(report, visit_key=key))
        scene = next((report for report in reports if isinstance(report, Scene)), None)
        seen = {face.track: face for face in scene.faces} if scene else {}
        for track in seen:
            self._see_face(track)
        for glimpse in filter(self._is_new_glimpse, frame.tracks):
            body = _body_bearing(frame, glimpse.tracklet)
            self._begin((body or glimpse).box, body, "unsure").glimpse = glimpse.tracklet
        for body in frame.bodies:
            if body.is_person and body.seen and not self._owner(body):
                self._begin(body.box, body, "faceless")
        self._count_crossings()
        faces = {self._faces[track].visit: self._track_of(self._faces[track]) for track in seen}
        visitors = [
            visit.told for visit in [*self._visits] if self._settle(visit, faces.get(visit))
        ]
        if scene:
            keyed = (
                replace(face, visit_key=self._faces[track].visit.told.visit_key)
                for track, face in seen.items()
            )
            self._reports.append(replace(scene, faces=tuple(keyed), visitors=tuple(visitors)))
        return self._reports

    def _count_crossings(self) -> None:
        """In a crowd a new face may seem to be on a passer-by, whose walk is not its own."""
        counted, self._counted = self._counted, {}
        for body in self._frame.bodies:
            self._counted[body.id] = counted.get(body.id, 0)
            if visit := self._owner(body):
                visit.borrowed = body.crossings - self._counted[body.id]
                if not body.seen or (visit.witness and visit.witness.spells):
                    visit.crossings, visit.borrowed = visit.crossings + visit.borrowed, 0
                    self._counted[body.id] = body.crossings

    def _is_new_glimpse(self, track: Track) -> bool:
        """A cat's face is as doubtful as a dim one, so something must explain the doubt."""
        if track.confirmed or track.liveness != "live" or track.observations < MIN_OBSERVATIONS:
            return False
        body = _body_bearing(self._frame, track.tracklet)
        is_known = any(face.tracklet == track.tracklet for face in self._faces.values())
        is_new = not (is_known or self._owner(body) or self._glimpsed(track.tracklet))
        return track.seen and is_new and (body is not None or track.flaw == "dark")

    def _take(self, event: TrackEvent) -> _Visit:
        """The visit that a face's event belongs to."""
        if isinstance(event, Appeared):
            assert event.tracklet is not None  # only an old recording's own events lack it
            body = _body_bearing(self._frame, event.tracklet)
            visit = self._owner(body) or self._glimpsed(event.tracklet)
            if visit and self._shows_face(visit):  # two faces at once are two people
                visit, body = None, None
            visit = visit or self._begin((body or event).box, body, "unsure")
            visit.fallback, visit.glimpse = "unsure", None
            self._faces[event.track] = _Face(event.tracklet, visit, event.time)
        face = self._faces[event.track]
        match event:
            case Verdict():
                self._take_verdict(event, face)
            case Spoof():
                face.visit.fallback = "spoof"
                if face.visit.witness and face.visit.witness.track == event.track:
                    face.visit.witness = None
            case Left():
                del self._faces[event.track]
        return face.visit

    def _take_verdict(self, verdict: Verdict, face: _Face) -> None:
        track, body = self._track_of(face), _body_bearing(self._frame, face.tracklet)
        person = verdict.person if isinstance(verdict, Identified) else None
        new = _Witness(verdict.track, person, verdict.name, track, verdict.time, verdict.time)
        old = face.visit.witness
        is_other = old and old.track != new.track and not self._is_one_person(old, new, body)
        own = (v for v in self._visits if person and v.witness and v.witness.person == person)
        home = next(own, None)
        if is_other and not home:
            home = self._begin((body or verdict).box, None, "unsure")
        if home and home is not face.visit:
            former, face.visit = face.visit, home
            if former.witness and former.witness.track == new.track:
                former.witness = None
            former.duplicate_of = None if former.witness else home.told.visit_key
            self._give(body, home)
        if (old := face.visit.witness) and old.person == person:
            new.spells, new.since = old.spells, old.since
        face.visit.witness = new

    def _is_one_person(self, old: _Witness, new: _Witness, body: Body | None) -> bool:
        if old.person is not None:
            return old.person == new.person
        is_alike = _likeness(old.clearest, new.clearest) >= self._method.same_face
        return is_alike or self._is_same_stay(old, body, new.clearest)

    def _is_same_stay(self, witness: _Witness, body: Body | None, track: Track) -> bool:
        """Whether the body is surely the witness's, and the face on it is not plainly another."""
        plainly_other = self._method.rule.plainly_other * self._method.same_face
        is_clear = min(track.clarity, witness.clearest.clarity) >= CLEAR
        is_other = is_clear and _likeness(witness.clearest, track) < plainly_other
        return body is not None and witness.was_on(body) and not is_other

    def _see_face(self, track: str) -> None:
        face = self._faces[track]
        visit, body = face.visit, _body_bearing(self._frame, face.tracklet)
        # In a crossing, a face may seem to be on either body.
        if body and visit.body != body.id and (body.spells or not self._owner(body)):
            self._give(body, visit)
        if (witness := visit.witness) and witness.track == track:
            witness.seen, now = self._frame.time, self._track_of(face)
            if now.clarity >= witness.clearest.clarity:
                witness.clearest = now
            witness.spells.update(body.spells if body else ())

    def _give(self, body: Body | None, visit: _Visit) -> None:
        """Its former owner gets the visit's own body instead, if that is in sight."""
        own, former = self._body(visit), self._owner(body)
        if former and former is not visit:
            former.body, former.borrowed = own.id if own and own.seen else None, 0
            former.duplicate_of = None if former.witness else visit.told.visit_key
        visit.body, visit.borrowed = body.id if body else None, 0

    def _begin(self, box: Box, body: Body | None, verdict: VisitVerdict) -> _Visit:
        visitor = Visitor(self._camera, next(self._keys), box, verdict)
        self._visits.append(_Visit(visitor, body.id if body else None, fallback=verdict))
        self._reports.append(visitor.event(Entered, self._frame.time))
        return self._visits[-1]

    def _settle(self, visit: _Visit, face: Track | None) -> bool:
        """Tell of its end, or of a change in its verdict. Returns whether it is seen."""
        body, told, time = self._body(visit), visit.told, self._frame.time
        glimpse = next((t for t in self._frame.tracks if t.tracklet == visit.glimpse), None)
        face = face or (glimpse if glimpse and glimpse.seen else None)
        has_face = glimpse or any(each.visit is visit for each in self._faces.values())
        if body and visit.witness and visit.witness.was_on(body):
            visit.witness.spells.update(body.spells)  # since it lists only its latest
        verdict, name, person = self._verdict(visit, body)
        now = replace(told, verdict=verdict, name=name, person=person)
        if not has_face and not (body and body.is_person):
            self._end(visit, now)
            return False
        shown = body if body and body.seen else None
        if name and shown and visit.witness and not visit.witness.was_on(shown):
            shown = None  # the name is sure by its face, but the body is in doubt
        box = shown.box if shown else face.box if face else None
        visit.told = replace(now, box=box or told.box, body=shown.id if shown else None)
        visit.duplicate_of = None
        if now != told:
            self._reports.append(visit.told.event(Judged, time))
        return box is not None

    def _end(self, visit: _Visit, last: Visitor) -> None:
        self._visits.remove(visit)
        crossings = visit.crossings + visit.borrowed
        direction = "in" if crossings > 0 else "out" if crossings else self._direction
        for heir in (v for v in self._visits if v.told.visit_key == visit.duplicate_of):
            heir.crossings += crossings
        # A visit that outlasted its picture had a body, so somebody carried that.
        is_picture = last.verdict == "spoof" and visit.told.verdict != "spoof"
        is_nobody = visit.duplicate_of or is_picture
        more = {"direction": None if is_nobody else direction, "duplicate_of": visit.duplicate_of}
        self._reports.append(last.event(Exited, self._frame.time, **more))

    def _verdict(
        self, visit: _Visit, body: Body | None
    ) -> tuple[VisitVerdict, str | None, int | None]:
        if not (witness := visit.witness):
            return visit.fallback, None, None
        if witness.name is None:
            return "unknown", None, None
        if self._frame.time - witness.seen < LOST_AFTER_S:
            is_sure = True
        elif body and body.seen:
            is_sure = witness.was_on(body)
        else:  # nothing new is known
            is_sure = visit.told.name is not None
        return ("identified", witness.name, witness.person) if is_sure else ("unsure", None, None)

    def _shows_face(self, visit: _Visit) -> bool:
        seen = {track.tracklet for track in self._frame.tracks if track.seen}
        return any(face.visit is visit and face.tracklet in seen for face in self._faces.values())

    def _glimpsed(self, tracklet: int) -> _Visit | None:
        return next((visit for visit in self._visits if visit.glimpse == tracklet), None)

    def _owner(self, body: Body | None) -> _Visit | None:
        return next((visit for visit in self._visits if body and visit.body == body.id), None)

    def _body(self, visit: _Visit) -> Body | None:
        return next((body for body in self._frame.bodies if body.id == visit.body), None)

    def _track_of(self, face: _Face) -> Track:
        return next(track for track in self._frame.tracks if track.tracklet == face.tracklet)


def _body_bearing(frame: Models, tracklet: int) -> Body | None:
    return next((body for body in frame.bodies if body.face == tracklet), None)


def _likeness(one: Track, other: Track) -> float:
    """The cosine between the main directions of their models."""
    if not (one.model and other.model):
        return 0
    return abs(float(one.model.observation[:, 0] @ other.model.observation[:, 0]))
