"""The API for what the cameras see: status, visits, and the two streams."""

import asyncio
import base64
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiohttp import web

from streamrec.client import AsyncSubscriber, local
from streamrec.client.subscriber import EVENT_TYPES
from streamrec.config import Config
from streamrec.config.values import clean_name
from streamrec.protocol import topics
from streamrec.protocol.codec import Message, as_dict
from streamrec.web.faces import portrait
from streamrec.web.guard import Refusal
from streamrec.web.recent import LiveFeed, RecentActivity
from streamrec.web.visits import MAX_ENDED

MAX_STREAMS = 32
KEEP_ALIVE_S = 10.0  # between comments on a quiet stream, which a proxy would else end
STALL_S = 10.0  # for which a client may leave its stream unread

Send = Callable[[Iterable[Message]], Awaitable[None]]


class Watching:
    def __init__(self, config: Config, recent: RecentActivity) -> None:
        self._config, self._recent = config, recent
        self._streams = asyncio.Semaphore(MAX_STREAMS)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/status", self._status),
            web.get("/api/visits", self._visits),
            web.get("/api/face", self._face),
            web.get("/api/events", self._events, allow_head=False),
            web.get("/api/live", self._live, allow_head=False),
        ]

    async def _status(self, _: web.Request) -> web.Response:
        return web.json_response(as_dict(await asyncio.to_thread(local.status, self._config)))

    async def _visits(self, request: web.Request) -> web.Response:
        limit = request.query.get("limit", str(MAX_ENDED))
        if not limit.isdecimal() or len(limit) > 9:
            raise Refusal(400, "limit: expected a number of visits")
        await self._recent.catch_up()
        visits, faces = self._recent.visits.recent(int(limit)), self._recent.faces
        return web.json_response([v | {"crops": len(faces.of(v["track"]))} for v in visits])

    async def _face(self, request: web.Request) -> web.Response:
        await self._recent.catch_up()
        if not (sightings := self._recent.faces.of(request.query.get("track", ""))):
            raise Refusal(404, "no picture of this track is in memory")
        return portrait(max(sightings, key=lambda sighting: sighting.view.quality).view)

    async def _events(self, request: web.Request) -> web.StreamResponse:
        response, types = web.StreamResponse(), request.query.getall("type", EVENT_TYPES)
        with AsyncSubscriber(local.events_address(self._config), types) as events:
            async with self._stream(request, response) as send:
                while True:
                    item = await events.receive(KEEP_ALIVE_S)
                    await send([item] if item else [])
        return response

    async def _live(self, request: web.Request) -> web.StreamResponse:
        """Every camera shares the one stream, since a browser allows six to a host."""
        response, cameras = (
            web.StreamResponse(),
            {*map(clean_name, request.query.getall("camera", []))},
        )
        with (
            LiveFeed(self._config, [*map(topics.preview, cameras)]) as feed,
            self._recent.looking(),
        ):
            async with self._stream(request, response) as send:
                while True:
                    newest = {(m.type, m.camera): m for m in await feed.take()}
                    await send(m for m in newest.values() if m.camera in cameras)
        return response

    @asynccontextmanager
    async def _stream(
        self, request: web.Request, response: web.StreamResponse
    ) -> AsyncIterator[Send]:
        """Server-sent events, until the client leaves or stalls."""
        if self._streams.locked():
            raise Refusal(429, f"at most {MAX_STREAMS} streams can be open at once")
        written = time.monotonic()

        async def send(messages: Iterable[Message]) -> None:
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
        if request.transport:
            request.transport.abort()


def _event(message: Message) -> str:
    return f"event: {message.type}\ndata: {json.dumps(as_dict(message), default=_base64)}\n\n"


def _base64(data: Any) -> str:
    return base64.b64encode(data).decode()
