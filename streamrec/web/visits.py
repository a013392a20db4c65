"""Recent visits, with the scores that explain their verdicts.

People are held by their number in the gallery, so that a visit takes on a new name by itself.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from streamrec.client.subscriber import Item
from streamrec.protocol.events import Appeared, Heartbeat, Left, Presence, Score, Verdict

MAX_ENDED = 200
MAX_POINTS = 60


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
    end: float | None = None
    person: int | None = None
    unknown: bool = False
    points: list[_Point] = field(default_factory=list)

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
        self._ended: list[_Visit] = []
        self._names: dict[int, str] = {}
        self._numbers: dict[str, int] = {}

    def is_open(self, track: str) -> bool:
        return track in self._open

    def hear(self, item: Item) -> None:
        match item:
            case Appeared():
                self._open.setdefault(item.track, _Visit(item.track, item.camera, item.time))
            case Verdict() if visit := self._open.get(item.track):
                visit.person, visit.unknown = self._numbers.get(item.name or ""), item.name is None
            case Score(candidates=(best, *_)) if visit := self._open.get(item.track):
                if (person := self._numbers.get(best.name)) is not None:
                    visit.plot(_Point(item.time, best.distance, item.threshold, person))
            case Left() if item.track in self._open:
                self._close(item.track, item.time)
            case Heartbeat():
                self._agree(item.present, item.time)

    def follow(self, names: dict[int, str], same_file: bool = True) -> list[str]:
        """Take on the gallery's people. Returns the tracks of those who are no longer in it."""
        # In a file that has replaced the gallery, a number may be someone else's.
        kept = {
            n for n, name in self._names.items() if n in names and (same_file or name == names[n])
        }
        tracks = self._erase(self._names.keys() - kept)
        # For a moment the matcher still uses the names of before.
        self._numbers = {self._names[n]: n for n in kept} | {name: n for n, name in names.items()}
        self._names = names
        return tracks

    def recent(self, most: int) -> list[dict[str, Any]]:
        """Everyone in view, then the last visits to end."""
        return [self._describe(v) for v in [*self._open.values(), *self._ended[::-1][:most]]]

    def _agree(self, present: tuple[Presence, ...], time: float) -> None:
        """Make up for events that were missed."""
        for track in self._open.keys() - {face.track for face in present}:
            self._close(track, time)
        for face in present:
            visit = self._open.setdefault(face.track, _Visit(face.track, face.camera, time))
            visit.person, visit.unknown = self._numbers.get(face.name or ""), face.unknown

    def _close(self, track: str, time: float) -> None:
        visit = self._open.pop(track)
        visit.end = max(time, visit.start)
        self._ended = [*self._ended[1 - MAX_ENDED :], visit]

    def _erase(self, people: Collection[int]) -> list[str]:
        visits = [*self._open.values(), *self._ended]
        theirs = [visit.track for visit in visits if visit.person in people]
        self._ended = [visit for visit in self._ended if visit.person not in people]
        for visit in visits:
            visit.person = None if visit.person in people else visit.person
            visit.points = [point for point in visit.points if point.closest not in people]
        return theirs

    def _describe(self, visit: _Visit) -> dict[str, Any]:
        scores = [
            {
                "time": round(point.time, 2),
                "distance": round(point.distance, 3),
                "threshold": round(point.threshold, 3),
                "closest": self._names[point.closest],
            }
            for point in visit.points
        ]
        return {
            "track": visit.track,
            "camera": visit.camera,
            "start": visit.start,
            "end": visit.end,
            "name": None if visit.person is None else self._names[visit.person],
            "unknown": visit.unknown,
            "scores": scores,
        }
