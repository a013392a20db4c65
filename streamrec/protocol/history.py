"""What the matcher, the supervisor and the history's worker tell each other, on private sockets.

Pictures and models travel as bytes, so the supervisor passes them on without decoding them.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True, slots=True)
class PackedView:
    """A view of a face, compressed."""

    time: float
    quality: float
    landmarks: tuple[tuple[float, float], ...]
    jpeg: bytes


@dataclass(frozen=True, slots=True)
class Media:
    """The best that has been seen of a track so far. It comes before each verdict and `left`."""

    type: ClassVar[str] = "media"
    track: str
    views: tuple[PackedView, ...] = ()  # to enrol from
    snapshot: bytes = b""  # a JPEG of the whole scene
    snapshot_time: float = 0.0
    model: bytes = b""  # an encoded `VisitModel`

    @property
    def face(self) -> bytes:
        """A JPEG of the best view, or nothing."""
        return max(self.views, key=lambda view: view.quality).jpeg if self.views else b""


@dataclass(frozen=True, slots=True)
class Member:
    """An enrolled person. A gallery that is begun anew gives their number to someone else."""

    person: int
    name: str
    since: float  # when their oldest clip was added

    def is_still(self, later: "Member") -> bool:
        return self.person == later.person and (
            self.name == later.name or self.since == later.since
        )


@dataclass(frozen=True, slots=True)
class Roster:
    """Who is in the gallery. The matcher sends it when it starts, and after every change."""

    type: ClassVar[str] = "roster"
    members: tuple[Member, ...] = ()
    last_person: int = 0  # the highest number that this gallery has ever given out
    heirs: tuple[tuple[int, int], ...] = ()  # numbers that a merge retired, each with the one kept

    def changes(self, before: Iterable[Member]) -> Iterator[tuple[str, Member]]:
        """Who was enrolled, renamed or forgotten. A gallery that is missing forgets nobody."""
        earlier = {member.person: member for member in before}
        for member in self.members:
            was = earlier.pop(member.person, None)
            if not was or not was.is_still(member):
                yield "enrolled", member
            elif was.name != member.name:
                yield "renamed", member
        names = {member.name for member in self.members}
        for was in earlier.values():
            if was.person <= self.last_person and was.name not in names:
                yield "forgotten", was

    def known_after(self, before: Iterable[Member]) -> list[Member]:
        """Its members, and those of before whom a restored backup may yet bring back."""
        names = {member.name for member in self.members}
        absent = [m for m in before if m.person > self.last_person and m.name not in names]
        return [*self.members, *absent]


@dataclass(frozen=True, slots=True)
class Running:
    """The first and the last entry of a run."""

    type: ClassVar[str] = "running"
    boot: str  # the id of the host's boot, or nothing once every event has been given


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
