"""The API for enrolment. The work is done by `enroller`, in a process that ends with it.

So the networks' memory is freed afterwards, and a decoder that crashes cannot take the page down.
"""

import asyncio
import json
import pickle
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE
from typing import Any

from aiohttp import web

from streamrec.adapters.endpoints import Endpoints
from streamrec.config import Config
from streamrec.stages.enrolment import Sighting, varied
from streamrec.web.forms import EnrolJob, EnrolRequest, checked, read_form, read_json
from streamrec.web.guard import Refusal
from streamrec.web.recent import RecentActivity

MIN_WATCH_S = 3.0  # for which a face in view is watched, at least, before it is enrolled
TIMEOUT_S = 600.0  # that one enrolment may take


class Enrolling:
    def __init__(self, config: Config, recent: RecentActivity) -> None:
        self._config, self._recent = config, recent
        self._turn = asyncio.Lock()  # one at a time, to bound the memory

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/api/people", self._enrol)]

    async def _enrol(self, request: web.Request) -> web.Response:
        async with self._turn:
            with ExitStack() as files:
                if request.content_type == "multipart/form-data":
                    fields, uploads = await read_form(request, files)
                else:
                    fields, uploads = await read_json(request), []
                form = checked(EnrolRequest, fields)
                if bool(form.track) == bool(uploads):
                    raise Refusal(400, 'give either the "track" of a visit, or files')
                sightings = await self._collect_views(form.track) if form.track else []
                private = Endpoints(self._config).folder
                links = Path(files.enter_context(tempfile.TemporaryDirectory(dir=private)))
                answer = await _run_enroller(
                    EnrolJob(self._config, form, sightings, uploads, links)
                )
        return web.json_response(answer, status=422 if "error" in answer else 201)

    async def _collect_views(self, track: str) -> list[Sighting]:
        recent = self._recent
        await recent.catch_up()
        since = min([time.monotonic(), *(sighting.time for sighting in recent.faces.of(track))])
        with recent.looking():
            while recent.visits.is_open(track) and time.monotonic() - since < MIN_WATCH_S:
                await asyncio.sleep(0.2)
                await recent.catch_up()
        if not (sightings := recent.faces.of(track)):
            raise Refusal(404, "no clear picture of this face is in memory. Face the camera again.")
        return varied(sightings)


async def _run_enroller(job: EnrolJob) -> Any:
    command = sys.executable, "-P", "-m", "streamrec.web.enroller"
    descriptors = [upload.descriptor for upload in job.uploads]
    # In a session of its own, it is spared the terminal's Ctrl-C, and ends when we say so.
    child = await asyncio.create_subprocess_exec(
        *command, stdin=PIPE, stdout=PIPE, pass_fds=descriptors, start_new_session=True
    )
    assert child.stdin and child.stdout
    try:
        child.stdin.write(pickle.dumps(job))
        answer = await asyncio.wait_for(child.stdout.read(), TIMEOUT_S)
    except TimeoutError:
        raise Refusal(
            422, f"this took over {TIMEOUT_S:g} s. Send a shorter clip.", "refused"
        ) from None
    finally:
        child.stdin.close()
        await child.wait()
    if not answer:
        raise Refusal(500, "the enrolment crashed. The daemon's log may say why.")
    return json.loads(answer)
