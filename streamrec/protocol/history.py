"""What the matcher, the supervisor and the history's worker tell each other, on private sockets.

Pictures and models travel as bytes, so the supervisor passes them on without decoding them.
"""

from dataclasses import dataclass
from typing import ClassVar

from streamrec.protocol.events import Box

# A person's id is drawn from these, so no two people in any galleries have the same, and JavaScript
# can hold it. Gallery format 1 counted from 1, and those people keep their ids.
RANDOM_IDS = range(2**32, 2**53)
PAGE_EVENTS = 500  # of a backlog


@dataclass(frozen=True, slots=True)
class PackedView:
    """A view of a face, compressed."""

    time: float
    quality: float
    landmarks: tuple[tuple[float, float], ...]
    jpeg: bytes


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A picture of the whole scene, which knows who is where in it."""

    jpeg: bytes
    time: float
    size: tuple[int, int]  # of the frame
    # Of each that went on then: its visit's key, its box, and the seconds since it was seen there.
    faces: tuple[tuple[str, Box, float], ...] = ()
    bodies: tuple[tuple[str, Box, float], ...] = ()


@dataclass(frozen=True, slots=True)
class Point:
    """How a track compared with the closest person at one moment."""

    time: float
    distance: float
    threshold: float
    closest: str


@dataclass(frozen=True, slots=True)
class Media:
    """The best that has been seen of a visit so far. It comes before its verdicts and its end."""

    type: ClassVar[str] = "media"
    visit_key: str
    views: tuple[PackedView, ...] = ()  # to enrol from, and so all of one face track
    snapshot: Snapshot | None = None
    model: bytes = b""  # an encoded `VisitModel`
    scores: tuple[Point, ...] = ()
    flaw: str = ""
    track: str = ""  # that the views and the model are of
    lapsed: tuple[float, ...] = ()  # the times of views in which it was no longer `checked`


@dataclass(frozen=True, slots=True)
class Change:
    """An entry of a gallery's log."""

    mark: int  # random, so it also tells this log from every other
    change: str  # enrolled, renamed, merged, forgotten, or removed by a restore
    person: int
    heir: int | None = None  # into whom they were merged


@dataclass(frozen=True, slots=True)
class Roster:
    """Who is in the gallery, and its log. The matcher sends it at its start, and after a change."""

    type: ClassVar[str] = "roster"
    members: tuple[tuple[int, str], ...] = ()  # each one's id and name
    log: tuple[Change, ...] = ()  # empty if there is no gallery

    @property
    def mark(self) -> int:
        """By which a follower remembers how far it has come."""
        return self.log[-1].mark if self.log else 0

    def since(self, mark: int | None) -> tuple[Change, ...] | None:
        """The changes after a mark. None if that is of another gallery, which this has replaced."""
        marks = [0, *(change.mark for change in self.log)]
        return self.log[marks.index(mark) :] if mark in marks else None


@dataclass(frozen=True, slots=True)
class Running:
    """The first and the last entry of a run."""

    type: ClassVar[str] = "running"
    boot: str  # the id of the host's boot, or nothing once every event has been given
    visits: tuple[str, ...] = ()  # the keys of those that go on
    cursor: int = 0  # which the run's first event follows, and subscribers are told until then


@dataclass(frozen=True, slots=True)
class Batch:
    """Encoded entries, such as events and media, to be written. It may come more than once."""

    type: ClassVar[str] = "batch"
    run: str
    entries: tuple[tuple[int, bytes], ...]  # each with its number within the run
    lost: int = 0  # events up to this cursor may never have been written


@dataclass(frozen=True, slots=True)
class Written:
    """The answer to a batch."""

    type: ClassVar[str] = "written"
    through: int  # the number of its last entry
    events: tuple[bytes, ...] = ()  # as they were stored, with their visit and stranger
    error: str = ""  # if nothing was written, why not


@dataclass(frozen=True, slots=True)
class BacklogRequest:
    type: ClassVar[str] = "backlog-request"
    after: int
