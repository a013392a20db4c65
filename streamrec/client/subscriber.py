"""The blocking and the asyncio subscriber."""

import math
import time
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self, get_args

import zmq

from streamrec.adapters import credentials
from streamrec.adapters.bus import REDIAL_S, Address, Bus, Closing, waiting
from streamrec.errors import StreamrecError
from streamrec.protocol.codec import ProtocolError, decode
from streamrec.protocol.events import Backlog, Heartbeat, Published, Report, Stored, Visiting
from streamrec.protocol.topics import EVENTS, TOPICS, backlog

EVENT_TYPES = tuple(kind for kind, topic in TOPICS.items() if topic.startswith(EVENTS))
VISIT_TYPES = tuple(kind.type for kind in get_args(Visiting))
STORED_TYPES = tuple(kind.type for kind in get_args(Stored))  # those that have a cursor
TYPES = (*STORED_TYPES, "score", "scene", "heartbeat")
ASK_AGAIN_S = 2.0  # for a backlog, since the question or the answer may be lost
SILENCE_S = 4.0  # without a heartbeat, after which the daemon is taken to be gone

_RECEIVED = Report | Stored | Heartbeat | Backlog


@dataclass(frozen=True, slots=True)
class Gap:
    """Messages of one type were lost. A heartbeat tells who is in view now.

    `Gap("history", 0)` says that the history lacks an unknown number of events after the cursor.
    """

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


def require_types(types: Collection[str]) -> None:
    if unknown := set(types) - set(TYPES):
        raise StreamrecError(f'no type "{min(unknown)}". The types are: {", ".join(TYPES)}.')


class Sequence:
    """Works out from sequence numbers what a subscriber has missed."""

    def __init__(self, types: Collection[str]) -> None:
        self._types, self._up = types, False
        self._run: str | None = None
        self._seen: dict[str, int] = {}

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


class Resumption:
    """Gives each event after a cursor once and in order, from the history and then live.

    Whenever it may have missed something, it ignores live messages and wants the backlog instead.
    Pages come on the same socket, so the last one holds every event that was ignored.
    """

    def __init__(self, types: Collection[str], after: int) -> None:
        self.cursor, self.is_behind = after, False  # until the daemon is first heard
        self._types = types
        self._sequence = Sequence({*STORED_TYPES, *types})
        self._told_gap = False

    def heard(self, message: Published) -> list[Item]:
        if isinstance(message, Backlog):
            return self._page(message) if self.is_behind and message.after == self.cursor else []
        items: list[Item] = []
        for item in self._sequence.heard(message):
            if isinstance(item, Connection):
                self.is_behind = True
                items.append(item)
            elif self._shows_loss(item):
                self.is_behind = True
            elif not self.is_behind:
                items += [item] if isinstance(item, Gap) else self._fresh(item)
        return items

    def silence(self) -> list[Item]:
        return self._sequence.silence()

    def _shows_loss(self, item: Gap | Published) -> bool:
        """A `seq` shows a lost event only at the next of its type, too late to keep the order."""
        if isinstance(item, Gap):
            return item.of in STORED_TYPES
        return (item.previous_cursor or 0) > self.cursor

    def _page(self, page: Backlog) -> list[Item]:
        items: list[Item] = [Gap("history", 0)] if page.gap and not self._told_gap else []
        for data in page.events:
            with suppress(ProtocolError):  # of a type that a later daemon has
                items += self._fresh(decode(data, Stored))
        self.cursor, self.is_behind = page.through, page.more
        self._told_gap = page.more and (page.gap or self._told_gap)
        return items

    def _fresh(self, message: Published) -> list[Item]:
        if message.cursor and message.cursor <= self.cursor:
            return []
        self.cursor = message.cursor or self.cursor
        return [message] if message.type in self._types else []


class _Subscription(Closing):
    def __init__(
        self,
        endpoint: str | Address,
        types: Collection[str] = EVENT_TYPES,
        *,
        after: int | None = None,
        secret_key: str | Path | None = None,
        server_key: str | Path | None = None,
    ) -> None:
        """The daemon need not be running yet. The keys are files made by `streamrec keys`.

        With `after`, the `cursor` of an event or 0, the events since then come first.
        """
        if after is not None and not (type(after) is int and 0 <= after < 10**18):
            raise StreamrecError(f"after: expected the cursor of an event, or 0, not {after!r:.40}")
        require_types(types)
        if isinstance(endpoint, str):
            server = Path(server_key) if server_key else None
            endpoint = Address(
                endpoint, credentials.load_keys(Path(secret_key), server) if secret_key else None
            )
        self.malformed = 0  # messages that were dropped as unreadable
        self._bus = Bus()
        self._address, self._types = endpoint, (*types, *(() if after is None else STORED_TYPES))
        self._sequence = (
            Sequence(tuple(types)) if after is None else Resumption(tuple(types), after)
        )
        self._items: deque[Item] = deque()
        self._dial()

    def close(self) -> None:
        self._bus.close()

    def _dial(self) -> None:
        topics = [TOPICS[kind] for kind in dict.fromkeys([*self._types, "heartbeat"])]
        self._socket = self._bus.connect(zmq.SUB, self._address, topics)
        self._heard = self._asked_at = time.monotonic()
        self._asked: bytes | None = None  # the topic of the page that we wait for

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
                self._items += self._sequence.heard(decode(frames[-1], _RECEIVED))
            except ProtocolError:
                self.malformed += 1
        quiet = time.monotonic() - self._heard
        if quiet > SILENCE_S:
            self._items += self._sequence.silence()
        if quiet > REDIAL_S and self._address.keys:
            self._socket.close()
            self._dial()
        if isinstance(self._sequence, Resumption) and quiet <= SILENCE_S:
            self._ask(self._sequence)

    def _ask(self, resumption: Resumption) -> None:
        topic = backlog(resumption.cursor) if resumption.is_behind else None
        if topic != self._asked or time.monotonic() - self._asked_at > ASK_AGAIN_S:
            if self._asked:
                self._socket.unsubscribe(self._asked)
            if topic:
                self._socket.subscribe(topic)
            self._asked, self._asked_at = topic, time.monotonic()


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
