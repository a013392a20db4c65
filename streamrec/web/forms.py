"""What a request carries: checked fields, and uploads, which never reach a disk."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

from aiohttp import BodyPartReader, web
from aiohttp.http import HttpProcessingError
from pydantic import BaseModel, ValidationError

from streamrec.adapters.processes import memory_file
from streamrec.config import Config
from streamrec.config.values import Name, Section
from streamrec.enrolment.request import EnrolRequest, FromJson
from streamrec.web.guard import Refusal

MAX_UPLOAD_BYTES = 256 * 2**20  # in one request
MAX_FILES = 100
MAX_FIELDS = 16
STALL_S = 30.0  # for which an upload may stand still

S = TypeVar("S", bound=BaseModel)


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

    @property
    def path(self) -> Path:
        return Path(f"/proc/self/fd/{self.descriptor}")


@dataclass(frozen=True, slots=True)
class EnrolJob:
    """What is done in a process of its own."""

    config: Config
    form: EnrolRequest | ManyRequest | MergeRequest
    uploads: Sequence[Upload] = ()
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
    request: web.Request, files: ExitStack, max_bytes: int = MAX_UPLOAD_BYTES
) -> tuple[dict[str, str], list[Upload]]:
    """The fields, and the uploads, which last as long as `files`. Any other body is one upload."""

    async def receive(name: str, read: Callable[[], Awaitable[bytes]]) -> Upload:
        upload = Upload(name[:200], memory_file("upload"))
        files.callback(os.close, upload.descriptor)
        while chunk := await asyncio.wait_for(read(), STALL_S):
            _check_size(request.content.total_bytes, max_bytes)
            os.write(upload.descriptor, chunk)
        return upload

    _check_size(request.content_length or 0, max_bytes)
    fields: dict[str, str] = {}
    uploads: list[Upload] = []
    try:
        if request.content_type != "multipart/form-data":
            return fields, [await receive("the body", request.content.readany)]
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
                uploads.append(await receive(part.filename, partial(part.read_chunk, 2**18)))
            else:
                raise Refusal(413, f"send at most {MAX_FILES} files at a time", "too_large")
    except (ValueError, LookupError, RuntimeError, AssertionError, HttpProcessingError):
        raise Refusal(400, "the body is not a well-formed multipart form") from None
    except TimeoutError:
        raise Refusal(408, f"the upload stood still for {STALL_S:g} s") from None
    return fields, uploads


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        problem = f"the limit is {limit >> 20} MiB at a time. Send fewer files, or a smaller one."
        raise Refusal(413, problem, "too_large")
