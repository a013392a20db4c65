"""Works out who is at home from visits and from what users say. No socket, clock or file.

Evidence comes late, out of order, and is sometimes taken back. So the latest visits and settings
stay in memory, and each person's `Standing` is found anew by going through them in the order in
which they happened. Older ones are folded into the standings from which that starts.

| evidence                      | what follows                                        |
|-------------------------------|-----------------------------------------------------|
| named on an indoors camera    | home, whatever else happens while they are seen     |
| named, and went in or out     | home, or away                                       |
| unnamed, and went in or out   | whoever was away, or at home, is not known          |
| a stranger went in            | nothing                                             |
| a stranger went out           | as for the unnamed: it may be a resident, ill seen  |
| a way in or out is unwatched  | after `UNWATCHED_S`, the same as for the unnamed    |

Guests are not counted. To take an unnamed leaver for the guest who came earlier would be a guess,
and a wrong "home" silences the alerts of an empty house.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from streamrec.config import Camera, Config
from streamrec.protocol.events import (
    Direction,
    Exited,
    Published,
    Scene,
    Verdict,
    VisitEvent,
    Visitor,
)
from streamrec.protocol.history import Roster
from streamrec.protocol.home import Correction, Standing

UNWATCHED_S = 300.0  # long enough for a reboot
OVERLAP_S = 3.0  # for which an indoors camera may still see someone whom the door's has lost
RECENT = 100  # visits, and as many settings, that can still be put in order or corrected
_UNNAMED = 0  # in place of a person's id


@dataclass(slots=True)
class _Visit:
    key: str
    camera: str
    indoors: bool
    one_way: bool  # everyone whom its camera sees goes the same way
    start: float
    end: float
    person: int | None = None  # kept while the body is in doubt
    track: str = ""  # the face that gave its last verdict
    named_until: float = 0.0
    verdict: str = "faceless"
    direction: Direction | None = None
    is_open: bool = True
    is_corrected: bool = False

    def overlaps(self, other: "_Visit") -> bool:
        is_beside = other is not self and other.camera == self.camera
        return is_beside and other.start <= self.end and self.start <= other.end


class Inference:
    def __init__(self, standings: Iterable[Standing], watched: Mapping[str, float]) -> None:
        self.watched = dict(watched)  # by direction: when its cameras were last all up
        self._folded = {standing.person: standing for standing in standings}
        self._visits: dict[str, _Visit] = {}
        self._settings: list[Standing] = []  # by users, or for want of a camera
        self._standings: dict[int, Standing] | None = None  # None if they must be found anew
        self._now = max((standing.as_of for standing in self._folded.values()), default=0.0)
        self._cameras: dict[str, Camera] = {}
        self._doorways: dict[Direction, list[str]] = {}

    def configure(self, config: Config) -> None:
        self._cameras, self._doorways = config.cameras, {"in": [], "out": []}
        for name, camera in config.cameras.items():
            is_line = camera.doorway and not isinstance(camera.doorway, str)
            for direction, cameras in self._doorways.items():
                if camera.doorway == direction or (is_line and config.follows_bodies(camera)):
                    cameras.append(name)

    def standings(self) -> dict[int, Standing]:
        """By person. The very same object until there is new evidence."""
        if self._standings is None:
            self._standings = self._after(self._visits.values(), self._settings)
            ended = [visit for visit in self._visits.values() if not visit.is_open]
            if max(len(ended), len(self._settings)) > 2 * RECENT:
                ends = sorted(visit.end for visit in ended), sorted(s.since for s in self._settings)
                self._fold(max(times[-RECENT - 1] for times in ends if len(times) > RECENT))
        return self._standings

    def hear(self, event: Published, now: float) -> None:
        time = min(event.time, now)  # a camera's host may have a clock that is ahead
        match event:
            case VisitEvent():
                self._hear_visit(event, time)
            case Scene():
                for visitor in event.visitors:
                    if visit := self._visits.get(visitor.visit_key):
                        self._see(visit, visitor, time)
            case Verdict():
                self._hear_verdict(event)

    def set_home(self, person: int, home: bool, now: float) -> None:
        self._settings.append(Standing(person, home, now, now, told=now))
        self._standings = None

    def correct(self, correction: Correction) -> None:
        keys, person = set(correction.visit_keys), correction.person
        for visit in filter(None, map(self._visits.get, keys)):
            visit.person, visit.verdict = person, "identified" if person else "unknown"
            visit.named_until, visit.is_corrected = visit.end, True
        for was in self._folded.values():  # how they stood before that visit is not kept
            if was.visit_key in keys and was.person != person:
                self._folded[was.person] = Standing(was.person, None, was.as_of, was.as_of)
        self._standings = None

    def follow(self, roster: Roster) -> None:
        """What is known of someone goes to their heir, or else is erased with them."""
        heirs = {person: person for person, _ in roster.members}
        for change in reversed(roster.log):  # an heir may have been merged in turn
            if change.heir in heirs:
                heirs.setdefault(change.person, heirs[change.heir])

        def inherited(standings: Iterable[Standing]) -> list[Standing]:
            return [replace(s, person=heirs[s.person]) for s in standings if s.person in heirs]

        oldest_first = sorted(self._folded.values(), key=lambda standing: standing.as_of)
        self._folded = {standing.person: standing for standing in inherited(oldest_first)}
        self._settings, self._standings = inherited(self._settings), None
        for visit in [*self._visits.values()]:
            if visit.person in heirs:
                visit.person = heirs[visit.person]
            elif visit.person:
                del self._visits[visit.key]

    def advance(self, now: float, up: Collection[str]) -> None:
        """Call it as time passes, with the cameras that are up."""
        if now < self._now - OVERLAP_S:
            self._turn_back(now)
        self._now = now
        for standing in self.standings().values():
            watched = self.watched.get("out" if standing.home else "in", 0.0)
            sure = max(standing.as_of, watched)
            # Whoever sets it while no camera can tell, as a phone does, will also set it back.
            is_told = standing.told is not None and standing.told >= watched
            if standing.home is not None and not is_told and now - sure > UNWATCHED_S:
                self._settings.append(Standing(standing.person, None, sure, sure))
                self._standings = None
        for direction, cameras in self._doorways.items():
            if cameras and all(camera in up for camera in cameras):
                self.watched[direction] = now

    def _hear_visit(self, event: VisitEvent, time: float) -> None:
        key, camera = event.visit_key, self._cameras.get(event.camera)
        indoors, doorway = (camera.indoors, camera.doorway) if camera else (False, None)
        if not (key in self._visits or indoors or doorway or getattr(event, "direction", None)):
            return
        new = _Visit(key, event.camera, indoors, isinstance(doorway, str), time, time)
        visit, self._standings = self._visits.setdefault(key, new), None
        if isinstance(event, Exited):
            time = min(event.last_seen or time, time)
            visit.start = min(visit.start, time)
            visit.direction, visit.is_open = event.direction, False
            if event.duplicate_of:
                del self._visits[key]
        self._see(visit, Visitor.of(event), time)

    def _see(self, visit: _Visit, visitor: Visitor, time: float) -> None:
        visit.end = time
        if not visit.is_corrected:
            visit.verdict = visitor.verdict
            visit.person = visit.person if visitor.verdict == "unsure" else visitor.person
        if visit.verdict == "identified" and visit.indoors:
            visit.named_until, self._standings = time, None

    def _hear_verdict(self, verdict: Verdict) -> None:
        """A face that moves to another visit leaves its own `unsure`, but not merely in doubt."""
        for visit in self._visits.values():
            if visit.key == verdict.visit_key:
                visit.track = verdict.track
            elif visit.track == verdict.track and not visit.is_corrected:
                visit.person = None

    def _evidence(self, visit: _Visit) -> Iterator[Standing]:
        if visit.person and visit.indoors:
            until = max(visit.named_until - (0 if visit.is_open else OVERLAP_S), visit.start)
            yield Standing(visit.person, True, visit.start, until, visit.key)
        is_stranger = visit.verdict == "unknown" and (visit.is_corrected or visit.direction == "in")
        if visit.direction and not is_stranger:
            person = visit.person if visit.person and self._is_sure(visit) else _UNNAMED
            yield Standing(person, visit.direction == "in", visit.end, visit.end, visit.key)

    def _is_sure(self, visit: _Visit) -> bool:
        """A body that is in doubt will do, if all whom it may be mixed up with went its way."""
        if visit.verdict == "identified" or visit.one_way:
            return True
        others = {other.direction for other in self._visits.values() if visit.overlaps(other)}
        return others == {visit.direction}

    def _after(self, visits: Iterable[_Visit], settings: list[Standing]) -> dict[int, Standing]:
        standings = dict(self._folded)
        evidence = [*(each for visit in visits for each in self._evidence(visit)), *settings]
        for new in sorted(evidence, key=lambda each: each.since):
            if new.person != _UNNAMED:
                standings[new.person] = _updated(standings.get(new.person), new)
                continue
            other = not new.home
            for old in [s for s in standings.values() if s.home is other and s.as_of <= new.since]:
                standings[old.person] = Standing(old.person, None, new.since, new.since)
        return standings

    def _fold(self, until: float) -> None:
        visits = [v for v in self._visits.values() if not v.is_open and v.end <= until]
        self._folded = self._after(visits, [s for s in self._settings if s.since <= until])
        self._settings = [s for s in self._settings if s.since > until]
        for visit in visits:
            del self._visits[visit.key]

    def _turn_back(self, now: float) -> None:
        """The clock was set back. All that is known must still come before what happens next."""
        self._folded = {
            person: replace(s, since=min(s.since, now), as_of=min(s.as_of, now))
            for person, s in self.standings().items()
        }
        self._visits, self._settings, self._standings = {}, [], None


def _updated(old: Standing | None, new: Standing) -> Standing:
    if not old:
        return new
    latest = old if old.as_of > new.as_of else new
    if old.home == new.home:
        return replace(latest, since=old.since, told=new.told or old.told)
    return old if latest is old else replace(new, since=max(new.since, old.as_of))
