"""What the daemon tells its owner about itself, on private endpoints."""

from dataclasses import dataclass
from typing import ClassVar

from streamrec.protocol.events import Presence

BEAT_S = 1.0  # between a worker's reports of its health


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


@dataclass(frozen=True, slots=True)
class Preview:
    """A small picture of what a camera sees."""

    type: ClassVar[str] = "preview"
    camera: str
    time: float
    size: tuple[int, int]  # of the whole upright frame, to which boxes refer
    jpeg: bytes
