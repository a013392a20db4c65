"""The commands that change a `Household`, and the file that keeps it. Both are private."""

from dataclasses import dataclass, field
from typing import ClassVar

from streamrec.protocol.events import Household


@dataclass(frozen=True, slots=True)
class SetHome:
    person: int
    name: str  # the daemon may not have heard of them yet
    home: bool


@dataclass(frozen=True, slots=True)
class Correction:
    """These visits are this person's, or with no person, nobody's who is enrolled."""

    visit_keys: tuple[str, ...]
    person: int | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Command:
    """What it leaves out stays as it is, so an empty one only asks."""

    type: ClassVar[str] = "home-command"
    whereabouts: SetHome | None = None
    armed: bool | None = None
    paused: dict[str, bool] = field(default_factory=dict)  # by camera
    correction: Correction | None = None
    file: bytes = b""  # whose household is meant, since the daemon may have another gallery


@dataclass(frozen=True, slots=True)
class Answer:
    type: ClassVar[str] = "home-answer"
    household: Household
    error: str = ""


@dataclass(frozen=True, slots=True)
class Standing:
    """Whether a person is at home, and what that rests on."""

    person: int
    home: bool | None
    since: float
    as_of: float  # the time of the latest evidence
    visit_key: str = ""  # of that evidence
    told: float | None = None  # when a user said so


@dataclass(frozen=True, slots=True)
class Saved:
    type: ClassVar[str] = "home"
    standings: tuple[Standing, ...] = ()
    watched: dict[str, float] = field(default_factory=dict)  # until when, by direction
    armed: bool = True
    paused: tuple[str, ...] = ()
