"""What subscribers receive. docs/protocol.md describes every field."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self, TypeVar

Box = tuple[int, int, int, int]  # left, top, width and height, in pixels of the upright frame
Direction = Literal["in", "out"]
VisitVerdict = Literal["identified", "unknown", "unsure", "faceless", "spoof"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Published:
    """Anything on the events endpoint. `run` and `seq` are stamped as it goes out."""

    type: ClassVar[str]
    run: str = ""
    seq: int = 0
    cursor: int | None = None  # of an event, with the history on
    previous_cursor: int | None = None  # no event of any type lies between the two
    time: float


@dataclass(frozen=True, slots=True, kw_only=True)
class CameraChanged(Published):
    """A camera came up or went down."""

    type = "camera"
    camera: str
    up: bool
    reason: str
    paused: bool = False  # it is not up because a user wants that


@dataclass(frozen=True, slots=True, kw_only=True)
class VisitEvent(Published):
    """About one person's stay before one camera."""

    camera: str
    visit_key: str  # known from the start, whereas the history gives the number
    visit: int | None = None
    box: Box  # the body's, or the face's if no body is seen
    verdict: VisitVerdict
    name: str | None = None
    person: int | None = None
    stranger: int | None = None  # with the history on


@dataclass(frozen=True, slots=True, kw_only=True)
class Entered(VisitEvent):
    """A visit began."""

    type = "entered"


@dataclass(frozen=True, slots=True, kw_only=True)
class Judged(VisitEvent):
    """Its verdict or its name changed. From `identified` to `unsure`, the body is in doubt."""

    type = "judged"


@dataclass(frozen=True, slots=True, kw_only=True)
class Exited(VisitEvent):
    """A visit ended."""

    type = "exited"
    direction: Direction | None = None
    first_seen: float | None = None
    last_seen: float | None = None
    duplicate_of: str | None = None  # the key of a visit that goes on, if this was its person too


@dataclass(frozen=True, slots=True, kw_only=True)
class TrackEvent(Published):
    """About one face."""

    camera: str
    track: str
    box: Box
    visit: int | None = None
    visit_key: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Appeared(TrackEvent):
    """A face came into view."""

    type = "appeared"
    tracklet: int | None = None  # the id that its crops have


@dataclass(frozen=True, slots=True)
class Candidate:
    name: str
    distance: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Verdict(TrackEvent):
    """How a track compares with the closest person. An empty gallery gives no distance."""

    name: str | None
    previous: str | None
    distance: float | None
    threshold: float
    angles: tuple[float, ...]
    distances: dict[str, float]
    runner_up: Candidate | None
    confidence: float | None = None  # the chance that the verdict is right, where that is known
    checked: bool = False  # the face was shown to be alive, and not given the benefit of the doubt


@dataclass(frozen=True, slots=True, kw_only=True)
class Identified(Verdict):
    """A track got its name, or a corrected one."""

    type = "identified"
    name: str
    distance: float
    person: int | None = None  # survives a rename


@dataclass(frozen=True, slots=True, kw_only=True)
class Unknown(Verdict):
    """A track that was seen well is nobody enrolled, or its name was withdrawn."""

    type = "unknown"
    stranger: int | None = None  # with the history on


@dataclass(frozen=True, slots=True, kw_only=True)
class Spoof(TrackEvent):
    """The face is a picture. It gets no name and is no stranger, and its `left` comes next."""

    type = "spoof"


@dataclass(frozen=True, slots=True, kw_only=True)
class Left(TrackEvent):
    """A track ended."""

    type = "left"
    name: str | None
    person: int | None = None
    first_seen: float | None = None
    last_seen: float | None = None
    spoof: bool = False  # it was a picture, so nobody was there
    flaw: str = ""  # what spoiled even its best view
    stranger: int | None = None  # with the history on


@dataclass(frozen=True, slots=True, kw_only=True)
class GalleryChanged(Published):
    """Someone was enrolled, renamed or forgotten."""

    type = "gallery"
    change: str  # one of those three words
    person: int
    name: str | None  # None for someone forgotten
    heir: int | None = None  # if they were forgotten because they were merged into this person


@dataclass(frozen=True, slots=True, kw_only=True)
class Score(TrackEvent):
    """The outcome of one refit. The candidates are the closest people, and may all be wrong."""

    type = "score"
    candidates: tuple[Candidate, ...]
    threshold: float
    evidence: float
    angles: tuple[float, ...] = ()  # to the first candidate


@dataclass(frozen=True, slots=True)
class Presence:
    """A face in view."""

    camera: str
    track: str
    box: Box
    name: str | None
    unknown: bool  # False with no name means "not sure yet"
    flaw: str = ""  # what spoils even its best view
    visit_key: str = ""


E = TypeVar("E", bound=VisitEvent)
_OF_A_VISITOR = "camera", "visit_key", "box", "verdict", "name", "person"


@dataclass(frozen=True, slots=True)
class Visitor:
    """Someone in view, as the last event of their visit has them."""

    camera: str
    visit_key: str
    box: Box
    verdict: VisitVerdict
    name: str | None = None
    person: int | None = None
    body: int | None = None  # the id that the box has in the crops, if it is a body's

    @classmethod
    def of(cls, event: VisitEvent) -> Self:
        return cls(**{key: getattr(event, key) for key in _OF_A_VISITOR})

    def event(self, kind: type[E], time: float, **more: Any) -> E:
        return kind(time=time, **{key: getattr(self, key) for key in _OF_A_VISITOR}, **more)


@dataclass(frozen=True, slots=True, kw_only=True)
class Scene(Published):
    """The faces and the visitors seen in one analysed frame."""

    type = "scene"
    camera: str
    faces: tuple[Presence, ...]
    frame: int = 0  # the number that its crops have
    tracklets: tuple[int, ...] = ()  # the id of each face in those crops
    visitors: tuple[Visitor, ...] = ()
    size: tuple[int, int] = (0, 0)  # of the upright frame


@dataclass(frozen=True, slots=True)
class Whereabouts:
    """Whether an enrolled person is at home. None means that it is not known."""

    person: int
    name: str
    home: bool | None = None
    since: float | None = None


@dataclass(frozen=True, slots=True)
class Household:
    """Who is at home, and how the switches stand."""

    people: tuple[Whereabouts, ...] = ()  # of anyone else, nothing was ever known
    anyone_home: bool | None = None
    armed: bool = True  # notifications are sent
    paused: tuple[str, ...] = ()  # cameras


@dataclass(frozen=True, slots=True, kw_only=True)
class Heartbeat(Published):
    """A sign of life, from which a subscriber learns what it has missed and who is in view."""

    type = "heartbeat"
    latest: dict[str, int]  # the last `seq` of each type
    present: tuple[Presence, ...]
    cameras: dict[str, bool]  # whether each is up
    visitors: tuple[Visitor, ...] = ()
    household: Household | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Backlog(Published):
    """A page of the events after a cursor, for a subscriber that asked for it."""

    type = "backlog"
    after: int
    through: int  # the cursor to go on from
    events: tuple[bytes, ...] = ()  # each is a message of its own
    more: bool = False  # if not, every later event is still to be sent live
    gap: bool = False  # the history may lack some of the events after that cursor


Event = Appeared | Identified | Unknown | Left | CameraChanged
Visiting = Entered | Judged | Exited
Stored = Event | Spoof | Visiting | GalleryChanged  # what gets a cursor, and a place in the history
Report = Event | Spoof | Visiting | Score | Scene  # all that the matcher says
