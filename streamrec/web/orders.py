"""What an enrolment is to do."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import PositiveInt

from streamrec.config import Config
from streamrec.config.values import Name, Section
from streamrec.stages.enrolment import Sighting


class EnrolRequest(Section):
    """The fields of the request."""

    name: Name
    track: str | None = None
    negative: bool = False
    force: bool = False
    face: PositiveInt | None = None


@dataclass(frozen=True, slots=True)
class Upload:
    name: str  # the sender's word for it, good for messages only
    descriptor: int  # of a file in memory


@dataclass(frozen=True, slots=True)
class EnrolJob:
    config: Config
    asked: EnrolRequest
    sightings: list[Sighting]  # of the track
    uploads: list[Upload]
    links: Path  # an empty folder, in which to give the uploads a path
