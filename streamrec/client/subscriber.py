"""The blocking and the asyncio subscriber."""

import math
import time
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import zmq

from streamrec.adapters import credentials
from streamrec.adapters.bus import REDIAL, Address, Bus, waiting
from streamrec.errors import StreamrecError
from streamrec.protocol.codec import ProtocolError, decode
from streamrec.protocol.events import Heartbeat, Published, Report
from streamrec.protocol.topics import EVENTS, TOPICS

EVENT_TYPES = tuple(kind for kind, topic in TOPICS.items() if topic.startswith(EVENTS))
TYPES = (*EVENT_TYPES, "score", "scene", "heartbeat")
SILENCE_S = 4.0  # without a heartbeat, after which the daemon is taken to be gone


@dataclass(frozen=True, slots=True)
class Gap:
    """Messages of one type were lost. A heartbeat tells who is in view now."""

    type: ClassVar[str] = "gap"
    of: str
    missed: int


@dataclass(frozen=True, slots=True)
class Connection:
    """The daemon was heard, or fell silent. In a new `run`, no earlier track is open."""

    type: ClassVar[str] = "connection"
    up: bool
    run: str


Item = Published | Gap | Connection


class Sequence:
    """Works out from sequence numbers what a subscriber has missed."""

    def __init__(
        self, types: Collection[str], run: str | None = None, seen: Mapping[str, int] | None = None
    ) -> None:
        """To carry on from an earlier subscriber, give its run and its last `seq` of each type."""
        self._types, self._run = types, run
        self._up = False
        self._seen = dict(seen or {})

    def heard(self, message: Published) -> list[Item]:
        """The message, if it is wanted, after any news that it brings."""
        items: list[Item] = []
        if not self._up or message.run != self._run:
            items.append(Connection(True, message.run))
        if self._run not in (None, message.run):
            # What came before we first joined is not missed, but the start of a later run is.
            self._seen = dict.fromkeys(self._types, 0)
        self._run, self._up = message.run, True
        if isinstance(message, Heartbeat):
            for kind in self._types:
                items += self._gap(kind, message.latest.get(kind, 0))
        if message.type in self._types:
            items += [*self._gap(message.type, message.seq - 1), message]
            self._seen[message.type] = message.seq
        return items

    def silence(self) -> list[Item]:
        was_up, self._up = self._up, False
        return [Connection(False, self._run or "")] if was_up else []

    def _gap(self, kind: str, sent: int) -> list[Gap]:
        missed = sent - self._seen.get(kind, sent)
        self._seen[kind] = sent
        return [Gap(kind, missed)] if missed > 0 else []


class _Subscription:
    def __init__(
        self,
        endpoint: str | Address,
        types: Collection[str] = EVENT_TYPES,
        *,
        secret_key: str | Path | None = None,
        server_key: str | Path | None = None,
    ) -> None:
        """The daemon need not be running yet. The keys are files made by `streamrec keys`."""
        if unknown := set(types) - set(TYPES):
            raise StreamrecError(f'no type "{min(unknown)}". The types are: {", ".join(TYPES)}.')
        if isinstance(endpoint, str):
            server = Path(server_key) if server_key else None
            endpoint = Address(
                endpoint, credentials.load_keys(Path(secret_key), server) if secret_key else None
            )
        self.malformed = 0  # messages that were dropped as unreadable
        self._bus = Bus()
        self._address, self._types = endpoint, tuple(types)
        self._sequence = Sequence(self._types)
        self._items: deque[Item] = deque()
        self._dial()

    def close(self) -> None:
        self._bus.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _dial(self) -> None:
        topics = [TOPICS[kind] for kind in dict.fromkeys([*self._types, "heartbeat"])]
        self._socket = self._bus.connect(zmq.SUB, self._address, topics)
        self._heard = time.monotonic()

    def _waits(self, timeout: float | None) -> Iterator[int]:
        """Milliseconds to wait on the socket, again and again, until an item or the timeout."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while not self._items:
            self._collect()
            left = deadline - time.monotonic()
            if self._items or left <= 0:
                return
            yield math.ceil(1000 * min(left, SILENCE_S / 2))

    def _collect(self) -> None:
        for frames in waiting(self._socket, most=100):
            self._heard = time.monotonic()
            try:
                self._items += self._sequence.heard(decode(frames[-1], Report | Heartbeat))
            except ProtocolError:
                self.malformed += 1
        quiet = time.monotonic() - self._heard
        if quiet > SILENCE_S:
            self._items += self._sequence.silence()
        if quiet > REDIAL and self._address.keys:
            self._socket.close()
            self._dial()


class Subscriber(_Subscription):
    """Iterate over it for events, with a `Gap` or a `Connection` where one is due."""

    def receive(self, timeout: float | None = None) -> Item | None:
        """The next item, or None after `timeout` seconds."""
        for wait in self._waits(timeout):
            self._socket.poll(wait)
        return self._items.popleft() if self._items else None

    def __iter__(self) -> Iterator[Item]:
        while item := self.receive():
            yield item


class AsyncSubscriber(_Subscription):
    """The same for asyncio: `async for item in subscriber`."""

    async def receive(self, timeout: float | None = None) -> Item | None:
        import zmq.asyncio  # slow to import, so blocking users are spared it

        for wait in self._waits(timeout):
            poller = zmq.asyncio.Poller()
            poller.register(self._socket, zmq.POLLIN)
            await poller.poll(wait)
        return self._items.popleft() if self._items else None

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Item:
        item = await self.receive()
        assert item
        return item

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()
