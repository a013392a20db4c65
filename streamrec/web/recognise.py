"""`POST /api/recognise`: who is in a snapshot.

The work is done by `identifier`, in a process that starts with the first request and stays, so that
later ones find the networks loaded. A decoder that crashes on a picture takes only that with it.
"""

import asyncio
import json
import pickle
import sys
from asyncio.subprocess import Process
from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import PIPE
from typing import Any

from aiohttp import web

from streamrec.config import Config
from streamrec.web.forms import STALL_S, read_form
from streamrec.web.guard import Refusal

MAX_PICTURE_BYTES = 32 * 2**20
MAX_REQUESTS = 16  # at a time, since each holds its picture in memory
TIMEOUT_S = 120.0  # for one picture, and for loading the networks before the first
MAX_ANSWER_BYTES = 2**24


class Recognising:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._child: Process | None = None
        self._turn = asyncio.Lock()
        self._places = asyncio.Semaphore(MAX_REQUESTS)

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/api/recognise", self._recognise)]

    async def stop(self, _: web.Application | None = None) -> None:
        child, self._child = self._child, None
        if child:
            with suppress(ProcessLookupError):
                child.kill()
            await child.wait()

    async def _recognise(self, request: web.Request) -> web.Response:
        if self._places.locked():
            raise Refusal(429, f"{MAX_REQUESTS} pictures are waiting already. Try again shortly.")
        async with self._places:
            picture = await _read_picture(request)
            await self._turn.acquire()
            # If the caller hangs up, its answer must still be read, or the next one would get it.
            asking = asyncio.create_task(self._ask(picture))
            asking.add_done_callback(lambda _: self._turn.release())
            answer = await asyncio.shield(asking)
        return web.json_response(answer, status=422 if "error" in answer else 200)

    async def _ask(self, picture: bytes) -> Any:
        child = await self._running_child()
        assert child.stdin and child.stdout
        child.stdin.write(pickle.dumps(picture))
        with suppress(TimeoutError):
            if line := await asyncio.wait_for(child.stdout.readline(), TIMEOUT_S):
                return json.loads(line)
        await self.stop()
        raise Refusal(500, "recognising crashed or took too long. The daemon's log may say why.")

    async def _running_child(self) -> Process:
        if self._child is None or self._child.returncode is not None:
            command = sys.executable, "-P", "-m", "streamrec.web.identifier"
            # In a session of its own, it is spared the terminal's Ctrl-C.
            self._child = await asyncio.create_subprocess_exec(
                *command, stdin=PIPE, stdout=PIPE, limit=MAX_ANSWER_BYTES, start_new_session=True
            )
            assert self._child.stdin
            self._child.stdin.write(pickle.dumps(self._config))
        return self._child


async def _read_picture(request: web.Request) -> bytes:
    """The body itself, or the one file of a form."""
    _check_size(request.content_length or 0)
    picture = bytearray()
    if request.content_type == "multipart/form-data":
        with ExitStack() as files:
            _, uploads = await read_form(request, files, _check_size)
            if len(uploads) == 1:
                picture += Path(f"/proc/self/fd/{uploads[0].descriptor}").read_bytes()
    else:
        try:
            while chunk := await asyncio.wait_for(request.content.readany(), STALL_S):
                picture += chunk
                _check_size(len(picture))
        except TimeoutError:
            raise Refusal(408, f"the upload stood still for {STALL_S:g} s") from None
    if not picture:
        raise Refusal(400, "send one picture: as the body, or as the only file of a form")
    return bytes(picture)


def _check_size(size: int) -> None:
    if size > MAX_PICTURE_BYTES:
        raise Refusal(413, f"the limit is {MAX_PICTURE_BYTES >> 20} MiB", "too_large")
