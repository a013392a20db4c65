"""The recent visits and faces that the page shows, kept up to date at little cost."""

import asyncio
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

from streamrec.client import Subscriber
from streamrec.client.local import Tap, events_address, media
from streamrec.config import Config
from streamrec.errors import StreamrecError
from streamrec.gallery import Gallery, RevisionCache
from streamrec.protocol.events import Left, Published, Verdict
from streamrec.protocol.topics import TOPICS
from streamrec.stages.media import unpack
from streamrec.stages.views import Sighting
from streamrec.web.faces import Faces
from streamrec.web.visits import Visits

IDLE_POLL_S = 5.0  # for which events are left in their queue: waking costs more than reading
LINGER_S = 60.0  # for which crops outlast the last viewer, who may only have switched tabs

_TYPES = "appeared", "identified", "unknown", "left", "score", "heartbeat"

POLL_S = 0.04  # between looks, so that a crowd's messages are handled together


class RecentActivity:
    def __init__(self, config: Config) -> None:
        self.visits, self.faces = Visits(), Faces()
        self._config = config
        self._events = Subscriber(events_address(config), _TYPES)
        self._revisions = RevisionCache(config.gallery)
        self._people: object = None
        self._turn = asyncio.Lock()
        self._viewers, self._viewed = 0, 0.0
        self._wanted = asyncio.Event()

    def close(self) -> None:
        self._events.close()

    async def keep_visits(self) -> None:
        while True:
            await self.catch_up()
            await asyncio.sleep(IDLE_POLL_S)

    async def keep_faces(self) -> None:
        while await self._wanted.wait():
            with LiveFeed(self._config, [TOPICS["crops"]]) as feed:
                while self._viewers:
                    for message in await feed.take():
                        self.faces.handle(message, time.monotonic())
                    self.faces.expire(time.monotonic())
            self._wanted.clear()

    @contextmanager
    def looking(self) -> Iterator[None]:
        """Crops are taken in only inside this."""
        self._viewers += 1
        self._wanted.set()
        try:
            yield
        finally:
            self._viewers, self._viewed = self._viewers - 1, time.monotonic()

    async def catch_up(self) -> None:
        """Call this before reading `visits` or `faces`."""
        async with self._turn:
            with suppress(StreamrecError, OSError):  # the matcher reports an unreadable gallery
                await self._follow_gallery()
            pictured = set()
            while item := self._events.receive(0):
                self.visits.handle(item)
                if isinstance(item, Verdict | Left):
                    pictured.add(item.track)
            for track in pictured:
                await self.fetch_media(track)
        self.faces.expire(time.monotonic())
        if not self._viewers and time.monotonic() - self._viewed > LINGER_S:
            self.faces.clear()

    async def fetch_media(self, track: str) -> None:
        """The supervisor has a track's pictures only until a minute after it has left."""
        history = self._config.history
        if not (history and history.pictures):
            with suppress(StreamrecError):  # the daemon is stopping
                self.visits.keep(await asyncio.to_thread(media, self._config, track))

    def sightings(self, track: str) -> list[Sighting]:
        """The crops that were taken in while someone looked, or else the few that are kept."""
        return self.faces.of(track) or unpack(self.visits.media(track).views)

    async def _follow_gallery(self) -> None:
        inode = self._revisions.inode
        if (people := await asyncio.to_thread(self._revisions.current)) is not self._people:
            names = {person: name for person, (name, _) in people.items()}
            merged = await asyncio.to_thread(self._merged)
            for track in self.visits.follow(names, inode == self._revisions.inode, merged):
                self.faces.drop(track)
            self._people = people

    def _merged(self) -> dict[int, int]:
        with Gallery(self._config.gallery, missing_ok=True) as gallery:
            return gallery.merged()


class LiveFeed:
    """Scenes, any other given types of event, and the given topics of the tap."""

    def __init__(self, config: Config, topics: Collection[bytes], *types: str) -> None:
        self._scenes = Subscriber(events_address(config), ["scene", *types])
        self._tap = Tap(config, topics)

    async def take(self) -> list[Any]:
        """What has come since the last call, after a short wait."""
        await asyncio.sleep(POLL_S)
        items = iter(lambda: self._scenes.receive(0), None)
        scenes = [item for item in items if isinstance(item, Published)]
        return [*iter(lambda: self._tap.receive(0), None), *scenes]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._scenes.close()
        self._tap.close()
