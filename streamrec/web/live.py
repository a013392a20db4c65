"""The API for what the cameras see: the status and the two streams."""

import asyncio
import base64
import json
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from aiohttp import web

from streamrec.client import AsyncSubscriber, Subscriber, local
from streamrec.client.subscriber import EVENT_TYPES
from streamrec.config import Config
from streamrec.config.values import clean_name
from streamrec.history.filters import parse_number
from streamrec.protocol import topics
from streamrec.protocol.codec import as_dict
from streamrec.web.forms import read_query
from streamrec.web.guard import Refusal, is_read_only

MAX_STREAMS = 32
POLL_S = 0.04  # between looks, so that a crowd's messages are handled together
KEEP_ALIVE_S = 1.0  # between comments on a quiet stream, by which a client knows that it is alive
STALL_S = 10.0  # for which a client may leave its stream unread
TCP_NOTSENT_LOWAT = 25  # from linux/tcp.h, since Conda's Pythons lack it
MAX_UNSENT_BYTES = 2**14  # in the kernel, which would otherwise queue many seconds of pictures

Send = Callable[[Iterable[dict[str, Any]]], Awaitable[None]]


class LiveRoutes:
    def __init__(self, config: Config, token: str) -> None:
        self._config, self._token = config, token
        self._streams = asyncio.Semaphore(MAX_STREAMS)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/status", self._status),
            web.get("/api/about", self._about),
            web.get("/api/events", self._events, allow_head=False),
            web.get("/api/live", self._live, allow_head=False),
        ]

    async def _status(self, _: web.Request) -> web.Response:
        return web.json_response(as_dict(await asyncio.to_thread(local.status, self._config)))

    async def _about(self, request: web.Request) -> web.Response:
        history = self._config.history
        kept = history and history.model_dump(include={"keep", "pictures", "strangers"})
        read_only = is_read_only(request, self._token)
        return web.json_response({"read_only": read_only, "history": kept, "time": time.time()})

    async def _events(self, request: web.Request) -> web.StreamResponse:
        response, types = web.StreamResponse(), request.query.getall("type", EVENT_TYPES)
        # A client that reconnects repeats its first URL, so the header knows better.
        asked = read_query(request, "type", "after").get("after")
        cursor = request.headers.get("Last-Event-ID") or asked
        after = None if cursor is None else parse_number(cursor)
        with AsyncSubscriber(local.events_address(self._config), types, after=after) as events:
            async with self._stream(request, response) as send:
                while True:
                    item = await events.receive(KEEP_ALIVE_S)
                    await send([as_dict(item)] if item else [])
        return response

    async def _live(self, request: web.Request) -> web.StreamResponse:
        """Every camera shares the one stream, since a browser allows six to a host."""
        pause_ms = parse_number(read_query(request, "camera", "pause").get("pause", "0"))
        cameras = {*map(clean_name, request.query.getall("camera", []))}
        response, due = web.StreamResponse(), dict.fromkeys(cameras, 0.0)
        with (
            Subscriber(local.events_address(self._config), ["scene", "spoof"]) as events,
            local.Tap(self._config, [*map(topics.preview, cameras)]) as tap,
        ):
            async with self._stream(request, response) as send:
                while True:
                    await asyncio.sleep(POLL_S)
                    heard = (
                        m for each in (tap, events) for m in iter(partial(each.receive, 0), None)
                    )
                    newest = {(m.type, m.camera): m for m in heard if hasattr(m, "camera")}
                    for camera in cameras:
                        if time.monotonic() < due[camera]:
                            newest.pop(("preview", camera), None)
                        elif ("preview", camera) in newest:
                            due[camera] = time.monotonic() + pause_ms / 1000
                    sent = {"sent": time.time()}
                    await send(as_dict(m) | sent for m in newest.values() if m.camera in cameras)
        return response

    @asynccontextmanager
    async def _stream(
        self, request: web.Request, response: web.StreamResponse
    ) -> AsyncIterator[Send]:
        """Server-sent events, until the client leaves or stalls."""
        if self._streams.locked():
            raise Refusal(429, f"at most {MAX_STREAMS} streams can be open at once")
        written = time.monotonic()
        if line := request.transport:
            option = socket.IPPROTO_TCP, TCP_NOTSENT_LOWAT, MAX_UNSENT_BYTES
            line.get_extra_info("socket").setsockopt(*option)

        async def send(messages: Iterable[dict[str, Any]]) -> None:
            nonlocal written
            text = "".join(map(_event, messages))
            if text or time.monotonic() - written >= KEEP_ALIVE_S:
                async with asyncio.timeout(STALL_S):
                    await response.write((text or ":\n\n").encode())
                written = time.monotonic()

        response.headers.update({"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"})
        async with self._streams:
            with suppress(ConnectionError, TimeoutError):
                await response.prepare(request)
                yield send
        if line:
            line.abort()


def _event(fields: dict[str, Any]) -> str:
    cursor = f"id: {fields['cursor']}\n" if "cursor" in fields else ""
    return f"event: {fields['type']}\n{cursor}data: {json.dumps(fields, default=_base64)}\n\n"


def _base64(data: Any) -> str:
    return base64.b64encode(data).decode()
