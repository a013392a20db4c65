"""What the daemon tells its owner about itself, on private endpoints."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple

from streamrec.errors import Code, Fault
from streamrec.protocol.events import Household, Presence, Visitor

BEAT_S = 1.0  # between a worker's reports of its health
BLOCKED = "the next stage is not taking frames"  # as at any reload, so it shows only while it lasts
RELOAD_QUERY = b"reload"  # in place of an empty status query, it also asks for a reload
SAVED_QUERY = b"saved"  # for one after a save on the page, which retries no refused login

Grade = Literal["ok", "warning", "fault"]
Polygon = tuple[tuple[float, float], ...]  # its corners, in shares of the frame's width and height


@dataclass(frozen=True, slots=True, kw_only=True)
class Health:
    """From a worker to its supervisor, once a second. Counts are since the last one."""

    type: ClassVar[str] = "health"
    state: str
    error: str = ""
    seconds: float = 0.0
    frames: int = 0
    dropped: int = 0
    malformed: int = 0
    failed: int = 0  # frames on which the computation failed
    delay: float = 0.0
    camera_up: bool = False  # as a capture itself sees it
    fault: Fault | None = None  # why not, once that is known


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkerStatus:
    """One process. Counts are since the daemon started."""

    role: str  # capture, estimator, matcher, or an extra such as web
    name: str = ""  # a capture's camera, or an estimator's number
    pid: int | None = None
    state: str = "starting"  # or waiting (for the next stage), running, restarting
    rate: float = 0.0  # frames a second that came in
    delay: float = 0.0  # seconds from a frame's arrival to the end of this stage: the recent worst
    frames: int = 0
    dropped: int = 0
    malformed: int = 0
    failed: int = 0  # frames on which the computation failed
    restarts: int = 0
    error: str = ""  # the last one, which may be over

    @property
    def label(self) -> str:
        return f"{self.role} {self.name}".strip()


class Ending(NamedTuple):
    """How a visit ended, or how it stands while it lasts."""

    verdict: str  # identified, unknown, unsure or spoof
    flaw: str  # of its best view
    time: float = 0.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Diagnosis:
    """How well a camera serves: why it is down, or how its recent visits went."""

    grade: Grade
    code: Code | None = None  # of the fault, if it is down
    finding: str
    remedy: str = ""
    endings: dict[str, int] = field(default_factory=dict)  # visits, by verdict
    flaws: dict[str, int] = field(default_factory=dict)  # visits with no name, by their flaw
    last_spoof: float | None = None

    def __str__(self) -> str:
        return f"{self.finding}. {self.remedy}" if self.remedy else self.finding


@dataclass(frozen=True, slots=True)
class Areas:
    """Those of a camera's config."""

    zones: tuple[Polygon, ...]
    masks: tuple[Polygon, ...]


@dataclass(frozen=True, slots=True)
class Reload:
    """How the latest one stands. The config of the start has the number 0."""

    number: int
    state: Literal["pending", "taken", "refused"]
    cause: str = ""  # of a refusal


@dataclass(frozen=True, slots=True, kw_only=True)
class Status:
    """The answer to a status query."""

    type: ClassVar[str] = "status"
    run: str
    uptime: float
    events: str  # the endpoint
    cameras: dict[str, bool]  # whether each is up
    present: tuple[Presence, ...]
    workers: tuple[WorkerStatus, ...]
    diagnoses: dict[str, Diagnosis] = field(default_factory=dict)  # by camera
    areas: dict[str, Areas] = field(default_factory=dict)  # of the cameras that are captured here
    reload: Reload | None = None  # a daemon before 0.3.0 does not say
    visitors: tuple[Visitor, ...] = ()
    household: Household | None = None

    @property
    def paused(self) -> tuple[str, ...]:
        return self.household.paused if self.household else ()


@dataclass(frozen=True, slots=True)
class Preview:
    """A small picture of what a camera sees."""

    type: ClassVar[str] = "preview"
    camera: str
    time: float
    size: tuple[int, int]  # of the whole upright frame, to which boxes refer
    jpeg: bytes
