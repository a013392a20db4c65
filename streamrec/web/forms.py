"""What a request carries: checked fields, and uploads, which never reach a disk."""

import asyncio
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from aiohttp import BodyPartReader, web
from aiohttp.http import HttpProcessingError
from pydantic import ValidationError

from streamrec.adapters.processes import memory_file
from streamrec.config import Config
from streamrec.config.values import Name, Section
from streamrec.enrolment.request import EnrolRequest, FromJson
from streamrec.stages.views import Sighting
from streamrec.web.guard import Refusal

MAX_UPLOAD_BYTES = 256 * 2**20  # in one request
MAX_FILES = 100
MAX_FIELDS = 16
STALL_S = 30.0  # for which an upload may stand still
NO_PICTURE = "no clear picture of this face is kept. Face the camera again."
NOT_ENROLLED = "this person is not enrolled any more"

S = TypeVar("S", bound=Section)


class ManyRequest(Section):
    names: Annotated[list[str], FromJson]  # by file
    force: bool = False


class MergeRequest(Section):
    into: Name
    force: bool = False


@dataclass(frozen=True, slots=True)
class Upload:
    name: str  # as the sender gave it, so use it only in messages
    descriptor: int  # of a file in memory


@dataclass(frozen=True, slots=True)
class EnrolJob:
    """What is done in a process of its own."""

    config: Config
    form: EnrolRequest | ManyRequest | MergeRequest
    uploads: Sequence[Upload] = ()
    sightings: Sequence[Sighting] = ()  # of the track
    person: int = 0  # who is merged


def checked(kind: type[S], fields: Any) -> S:
    try:
        return kind.model_validate(fields)
    except RecursionError:
        raise Refusal(400, "a list is nested too deeply") from None
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ")
        raise Refusal(400, ": ".join([*map(str, first["loc"]), problem])) from None


def read_query(request: web.Request, *keys: str) -> dict[str, str]:
    """A misspelt key is refused, since ignoring it would give a wrong answer."""
    if unknown := request.query.keys() - set(keys):
        raise Refusal(400, f'unknown parameter "{min(unknown):.40}". They are: {", ".join(keys)}.')
    return dict(request.query)


async def read_json(request: web.Request) -> Any:
    try:
        return await request.json()
    except (ValueError, LookupError, RecursionError):
        raise Refusal(400, "the body is not JSON") from None


async def read_form(
    request: web.Request, files: ExitStack, check_size: Callable[[int], None] | None = None
) -> tuple[dict[str, str], list[Upload]]:
    """The fields, and the uploads, which last as long as `files`."""
    check_size = check_size or _check_size
    check_size(request.content_length or 0)
    fields: dict[str, str] = {}
    uploads: list[Upload] = []
    try:
        parts = await request.multipart()
        while part := await asyncio.wait_for(parts.next(), STALL_S):
            if (
                not isinstance(part, BodyPartReader)
                or len(fields) > MAX_FIELDS
                or part.name in fields
            ):
                raise ValueError
            if part.filename is None:
                fields[part.name or ""] = await asyncio.wait_for(part.text(), STALL_S)
            elif len(uploads) < MAX_FILES:
                uploads.append(await _receive(request, part, files, check_size))
            else:
                raise Refusal(413, f"send at most {MAX_FILES} files at a time", "too_large")
    except (ValueError, LookupError, RuntimeError, AssertionError, HttpProcessingError):
        raise Refusal(400, "the body is not a well-formed multipart form") from None
    except TimeoutError:
        raise Refusal(408, f"the upload stood still for {STALL_S:g} s") from None
    return fields, uploads


async def _receive(
    request: web.Request, part: BodyPartReader, files: ExitStack, check_size: Callable[[int], None]
) -> Upload:
    upload = Upload(str(part.filename)[:200], memory_file("upload"))
    files.callback(os.close, upload.descriptor)
    while chunk := await asyncio.wait_for(part.read_chunk(2**18), STALL_S):
        check_size(request.content.total_bytes)
        os.write(upload.descriptor, chunk)
    return upload


def _check_size(size: int) -> None:
    if size > MAX_UPLOAD_BYTES:
        advice = "Send fewer files, or a shorter clip."
        raise Refusal(
            413, f"the limit is {MAX_UPLOAD_BYTES >> 20} MiB at a time. {advice}", "too_large"
        )
