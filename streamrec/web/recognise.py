"""`POST /api/recognise`: who is in a snapshot.

The work is done by `identifier`, in a process that starts with the first request and stays, so that
later ones find the networks loaded.
"""

import asyncio
from contextlib import ExitStack, suppress
from typing import Any

from aiohttp import web

from streamrec.config import Config
from streamrec.web.forms import read_form
from streamrec.web.guard import Refusal
from streamrec.web.subprocesses import JobProcess

MAX_PICTURE_BYTES = 32 * 2**20
MAX_REQUESTS = 16  # at a time, since each holds its picture in memory
TIMEOUT_S = 120.0  # for one picture, and for loading the networks before the first


class RecogniseRoutes:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._identifier = JobProcess("streamrec.web.identifier")
        self.stop = self._identifier.stop
        self._turn = asyncio.Lock()
        self._places = asyncio.Semaphore(MAX_REQUESTS)

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/api/recognise", self._recognise)]

    async def _recognise(self, request: web.Request) -> web.Response:
        answer = await self.identify(request)
        return web.json_response(answer, status=422 if "error" in answer else 200)

    async def identify(self, request: web.Request) -> Any:
        """The `faces` of the request's picture, or an `error` and its `code`."""
        if self._places.locked():
            raise Refusal(429, f"{MAX_REQUESTS} pictures are waiting already. Try again shortly.")
        async with self._places:
            picture = await _read_picture(request)
            await self._turn.acquire()
            # If the caller hangs up, its answer must still be read, or the next one would get it.
            asking = asyncio.create_task(self._ask(picture))
            asking.add_done_callback(lambda _: self._turn.release())
            return await asyncio.shield(asking)

    async def _ask(self, picture: bytes) -> Any:
        with suppress(TimeoutError):
            if answer := await self._identifier.ask((self._config, picture), TIMEOUT_S):
                return answer
        await self.stop()
        raise Refusal(500, "recognising crashed or took too long. The daemon's log may say why.")


async def _read_picture(request: web.Request) -> bytes:
    """The body itself, or the one file of a form."""
    with ExitStack() as files:
        _, uploads = await read_form(request, files, MAX_PICTURE_BYTES)
        if len(uploads) == 1 and (picture := uploads[0].path.read_bytes()):
            return picture
    raise Refusal(400, "send one picture: as the body, or as the only file of a form")
