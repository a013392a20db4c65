"""What is asked of an enrolment, and the refusals that the user can answer."""

import json
from typing import Annotated

from pydantic import BeforeValidator, NonNegativeInt

from streamrec.config.values import Name, Section
from streamrec.errors import StreamrecError

# The fields of a multipart form are text.
FromJson = BeforeValidator(lambda given: json.loads(given) if isinstance(given, str) else given)


class EnrolRequest(Section):
    name: Name | None = None
    person: int | None = None  # in place of `name`: someone who must be enrolled already
    track: str | None = None  # this and the next two stand in place of files
    visit: int | None = None
    stranger: int | None = None
    negative: bool = False  # the face is a look-alike's
    force: bool = False  # a face and a name that seem not to match may go together
    face: int | None = None  # the Nth from the left, where there are several
    faces: Annotated[tuple[NonNegativeInt | None, ...], FromJson] = ()  # by file; 0 skips it
    wrong: Name | None = None  # the name that the face is given, and should not be
    move: Annotated[list[int], FromJson] | None = None  # the clips of `wrong` that show the face

    def check(self, files: int) -> None:
        """Raises unless the fields go together, and with so many files."""
        if (self.name and self.person) or not (self.name or self.person or self.wrong):
            raise StreamrecError('give a "name", or the id of a "person"')
        if self.wrong and self.negative:
            raise StreamrecError("a look-alike has no name of its own to give instead of another")
        if sum(map(bool, (self.track, self.visit, self.stranger, files))) != 1:
            raise StreamrecError("give one thing to enrol: a track, a visit, a stranger, or files")
        for key in ("person", "visit", "stranger", "face"):
            if (number := getattr(self, key)) is not None and not 0 < number < 2**63:
                raise StreamrecError(f"{key}s are counted from 1, and there is no {key} {number}")
        if len(self.faces) > files:
            raise StreamrecError("faces: there are more than files")


class NeedsForce(StreamrecError):
    """The face and the name do not seem to go together."""


class KnownFace(NeedsForce):
    """The face is enrolled, under the name `known`."""

    def __init__(self, message: str, known: str) -> None:
        super().__init__(message)
        self.known = known


class MixedFolders(NeedsForce):
    """Different folders show different people."""
