"""The API for enrolment. The work is done by `enroller`, in a process that ends with it.

So the networks' memory is freed afterwards.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from dataclasses import replace
from typing import Any, cast

from aiohttp import web

from streamrec.config import Config
from streamrec.enrolment.request import EnrolRequest
from streamrec.history import History, ask
from streamrec.web.forms import (
    EnrolJob,
    ManyRequest,
    MergeRequest,
    checked,
    read_form,
    read_json,
)
from streamrec.web.guard import Refusal
from streamrec.web.people import PERSON
from streamrec.web.subprocesses import JobProcess

MIN_WATCH_S = 3.0  # for which a face in view is watched, at least, before it is enrolled
TIMEOUT_S = 600.0  # that one enrolment may take


class EnrolRoutes:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._turn = asyncio.Lock()  # one at a time, to bound the memory

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/api/people", self._enrol),
            web.post("/api/people/many", self._enrol_many),
            web.post(f"{PERSON}/merge", self._merge),
        ]

    async def _enrol(self, request: web.Request) -> web.Response:
        async with self._job(request, EnrolRequest) as job:
            form = cast(EnrolRequest, job.form)
            form.check(len(job.uploads))
            visit = (
                await asyncio.to_thread(ask, self._config, History.visit_of, form.track)
                if form.track
                else None
            )
            if visit and visit.end is None:
                await asyncio.sleep(min(visit.start + MIN_WATCH_S - time.time(), MIN_WATCH_S))
            return _response(await _run_enroller(job), 201)

    async def enrol_file(self, request: web.Request, name: str) -> Any:
        """The answer to enrolling the one file of the request's form, whose fields are ignored."""
        async with self._job(request, EnrolRequest, {"name": name}) as job:
            if len(job.uploads) != 1:
                raise Refusal(400, "send one picture, as the only file of a form")
            return await _run_enroller(job)

    async def _enrol_many(self, request: web.Request) -> web.Response:
        async with self._job(request, ManyRequest) as job:
            if not 0 < len(job.uploads) == len(cast(ManyRequest, job.form).names):
                raise Refusal(400, 'give files, and in "names" one name for each')
            return _response(await _run_enroller(job), 200)

    async def _merge(self, request: web.Request) -> web.Response:
        async with self._job(request, MergeRequest) as job:
            person = int(request.match_info["person"])
            return _response(await _run_enroller(replace(job, person=person)), 200)

    @asynccontextmanager
    async def _job(
        self,
        request: web.Request,
        kind: type[EnrolRequest | ManyRequest | MergeRequest],
        instead: dict[str, str] | None = None,
    ) -> AsyncIterator[EnrolJob]:
        async with self._turn:
            with ExitStack() as files:
                if request.content_type == "multipart/form-data":
                    fields, uploads = await read_form(request, files)
                else:
                    fields, uploads = await read_json(request), []
                yield EnrolJob(self._config, checked(kind, instead or fields), uploads)


def _response(answer: dict[str, Any], success: int) -> web.Response:
    failure = 404 if answer.get("code") == "not_found" else 422
    return web.json_response(answer, status=failure if "error" in answer else success)


async def _run_enroller(job: EnrolJob) -> Any:
    enroller = JobProcess("streamrec.web.enroller", [upload.descriptor for upload in job.uploads])
    try:
        if answer := await enroller.ask(job, TIMEOUT_S):
            return answer
        raise Refusal(500, "the enrolment crashed. The daemon's log may say why.")
    except TimeoutError:
        problem = f"this took over {TIMEOUT_S:g} s. Send a shorter clip."
        raise Refusal(422, problem, "refused") from None
    finally:
        await enroller.stop()
