"""Recent visits, with their pictures and the scores that explain their verdicts.

People are held by their number in the gallery, so that a visit takes on a new name by itself.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from streamrec.client.subscriber import Item
from streamrec.history import Filter
from streamrec.protocol.events import (
    Appeared,
    Heartbeat,
    Identified,
    Left,
    Presence,
    Score,
    Unknown,
)
from streamrec.protocol.history import Media

MAX_ENDED = 200
MAX_POINTS = 60

Description = dict[str, Any]  # of a visit, as the API gives it


@dataclass(frozen=True, slots=True)
class _Point:
    time: float
    distance: float
    threshold: float
    closest: int


@dataclass(slots=True)
class _Visit:
    track: str
    camera: str
    start: float
    id: int | None = None  # in the history
    end: float | None = None
    person: int | None = None
    stranger: int | None = None
    distance: float | None = None
    unknown: bool = False
    spoof: bool = False
    corrected: bool = False  # by a user, whose word stands unless the matcher names someone
    flaw: str = ""
    media: Media | None = None
    points: list[_Point] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        if self.person is not None:
            return "identified"
        return "spoof" if self.spoof else "unknown" if self.unknown else "unsure"

    def plot(self, point: _Point) -> None:
        points = self.points
        points.append(point)
        if len(points) > MAX_POINTS:
            # Drop the point with the closest neighbours, so the plot still spans the visit.
            del points[
                min(range(1, MAX_POINTS), key=lambda n: points[n + 1].time - points[n - 1].time)
            ]


class Visits:
    def __init__(self) -> None:
        self._open: dict[str, _Visit] = {}
        self._ended: dict[str, _Visit] = {}  # the last to end is last
        self._names: dict[int, str] = {}
        self._numbers: dict[str, int] = {}

    def is_open(self, track: str) -> bool:
        return track in self._open

    def name_of(self, track: str) -> str | None:
        visit = self._find(track)
        return self._names.get(visit.person or 0) if visit else None

    def id_of(self, track: str) -> int | None:
        return visit.id if (visit := self._find(track)) else None

    def media(self, track: str) -> Media:
        visit = self._find(track)
        return visit.media if visit and visit.media else Media(track)

    def keep(self, media: Media) -> None:
        if (media.views or media.snapshot) and (visit := self._find(media.track)):
            visit.media = media

    def handle(self, item: Item) -> None:
        match item:
            case Appeared(track=track):
                self._open.setdefault(track, _Visit(track, item.camera, item.time, item.visit))
            case Identified() if visit := self._open.get(item.track):
                person = self._numbers.get(item.name)
                visit.corrected &= person == visit.person
                visit.person, visit.unknown, visit.stranger = person, False, None
                visit.distance = item.distance
            case Unknown() if (visit := self._open.get(item.track)) and not visit.corrected:
                visit.person, visit.unknown, visit.stranger = None, True, item.stranger
                visit.distance = item.distance
            case Score(candidates=(best, *_)) if visit := self._open.get(item.track):
                if (person := self._numbers.get(best.name)) is not None:
                    visit.plot(_Point(item.time, best.distance, item.threshold, person))
            case Left() if visit := self._open.get(item.track):
                visit.id, visit.flaw = item.visit, item.flaw
                if item.spoof:
                    visit.spoof, visit.person, visit.unknown, visit.stranger = (
                        True,
                        None,
                        False,
                        None,
                    )
                self._close(item.track, item.last_seen or item.time)
            case Heartbeat():
                self._agree(item.present, item.time)

    def correct(self, track: str, person: int | None) -> None:
        """A user says whose visit it is, or that it is nobody's who is enrolled."""
        if visit := self._find(track):
            visit.person, visit.unknown, visit.stranger = person, person is None, None
            visit.corrected = True

    def follow(
        self, names: dict[int, str], same_file: bool = True, merged: Mapping[int, int] | None = None
    ) -> list[str]:
        """Take on the gallery's people. Returns the tracks of those who are no longer in it.

        `merged` gives the heir of each entry that turned out to be someone else's second.
        """
        # In a file that has replaced the gallery, a number may be someone else's.
        kept = {
            n for n, name in self._names.items() if n in names and (same_file or name == names[n])
        }
        heirs = {n: heir for n, heir in (merged or {}).items() if same_file and heir in names}
        for visit in self._all():
            visit.person = heirs.get(visit.person or 0, visit.person)
        tracks = self._erase(self._names.keys() - kept)
        # For a moment the matcher still uses the names of before.
        before = {name: heirs.get(n, n) for n, name in self._names.items() if n in {*kept, *heirs}}
        self._numbers = before | {name: n for n, name in names.items()}
        self._names = names
        return tracks

    def recent(self, wanted: Filter) -> list[Description]:
        """Everyone in view, then the last visits to end, as far as they pass the filter."""
        present, ended = (
            [found for visit in visits if _passes(found := self._describe(visit), wanted)]
            for visits in (self._open.values(), reversed(self._ended.values()))
        )
        return [*present, *ended[: wanted.limit]]

    def describe(self, track: str) -> Description | None:
        return self._describe(visit) if (visit := self._find(track)) else None

    def _find(self, track: str) -> _Visit | None:
        return self._open.get(track) or self._ended.get(track)

    def _all(self) -> list[_Visit]:
        return [*self._open.values(), *self._ended.values()]

    def _agree(self, present: tuple[Presence, ...], time: float) -> None:
        """Make up for events that were missed."""
        for track in self._open.keys() - {face.track for face in present}:
            self._close(track, time)
        for face in present:
            visit = self._open.setdefault(face.track, _Visit(face.track, face.camera, time))
            visit.flaw = face.flaw
            if not visit.corrected:
                visit.person, visit.unknown = self._numbers.get(face.name or ""), face.unknown

    def _close(self, track: str, time: float) -> None:
        visit = self._ended[track] = self._open.pop(track)
        visit.end = max(time, visit.start)
        if len(self._ended) > MAX_ENDED:
            del self._ended[next(iter(self._ended))]

    def _erase(self, people: Collection[int]) -> list[str]:
        theirs = [visit for visit in self._all() if visit.person in people]
        for visit in theirs:
            self._ended.pop(visit.track, None)
            visit.person, visit.media, visit.corrected = None, None, False
        for visit in self._all():
            visit.points = [point for point in visit.points if point.closest not in people]
            if visit.media and any(_may_show(visit, gone) for gone in theirs):
                visit.media = Media(visit.track, visit.media.views)
        return [visit.track for visit in theirs]

    def _describe(self, visit: _Visit) -> Description:
        media = self.media(visit.track)
        scores = [
            {
                "time": round(point.time, 2),
                "distance": round(point.distance, 3),
                "threshold": round(point.threshold, 3),
                "closest": self._names[point.closest],
            }
            for point in visit.points
        ]
        return {key: getattr(visit, key) for key in _DESCRIBED} | {
            "name": self.name_of(visit.track),
            "has_face": bool(media.views),
            "has_snapshot": bool(media.snapshot),
            "crops": len(media.views),
            "scores": scores,
        }


_DESCRIBED = (
    *("id", "track", "camera", "start", "end", "person", "stranger", "distance"),
    *("verdict", "unknown", "corrected", "flaw"),
)


def _passes(visit: Description, wanted: Filter) -> bool:
    keys = "name", "person", "stranger", "camera", "verdict", "track"
    return (
        all(visit[key] in allowed for key in keys if (allowed := getattr(wanted, key)))
        and (wanted.since is None or visit["end"] is None or visit["end"] >= wanted.since)
        and (wanted.until is None or visit["start"] < wanted.until)
    )


def _may_show(visit: _Visit, other: _Visit) -> bool:
    """Whether the visit's snapshot was taken while the other was in view."""
    taken = visit.media.snapshot_time if visit.media else 0
    return visit.camera == other.camera and other.start <= taken <= (other.end or taken)
