"""Passes the daemon's events on to the broker, in one of two ways.

Without a history, what an outage loses is counted and told in a gap. With one, nothing is lost: a
file holds the cursor of the last event that the broker took, and the next bridge goes on from it.
"""

import json
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from streamrec.adapters.endpoints import Endpoints
from streamrec.client import Gap, Subscriber
from streamrec.client.local import events_address
from streamrec.client.subscriber import EVENT_TYPES, Connection, Item, Sequence
from streamrec.config import Config
from streamrec.errors import StreamrecError
from streamrec.history import History
from streamrec.mqtt.broker import Broker
from streamrec.mqtt.topics import Topics, payload
from streamrec.protocol.codec import as_dict
from streamrec.protocol.events import Published

TURN_S = 0.2  # for which a backlog is sent, before the states get their turn
LAG_S = 0.05  # by which one subscriber may hear an event later than another


def relay_for(config: Config, topics: Topics) -> "LiveRelay | HistoryRelay":
    assert config.mqtt
    bookmark = config.history_path.with_name(f"{config.history_path.name}-mqtt")
    receipts = Receipts(Endpoints(config).folder / "mqtt.receipts")
    if config.history and config.mqtt.resume:
        return HistoryRelay(config, topics, bookmark, receipts)
    with suppress(OSError):  # or the events that we send now would one day be sent again
        bookmark.unlink()
    return LiveRelay(topics, receipts)


class Receipts:
    """A file with the last `seq` of each type that the broker has taken in this run of the daemon.

    So a bridge that takes over can tell what was lost in between, whichever relay it has.
    """

    def __init__(self, file: Path) -> None:
        self._file = file
        self.run, self.counts = "", dict.fromkeys(EVENT_TYPES, 0)
        with suppress(OSError, ValueError):
            self.run, self.counts = json.loads(file.read_bytes())

    def add(self, run: str, kind: str, count: int) -> None:
        if run != self.run:
            self.run, self.counts = run, dict.fromkeys(EVENT_TYPES, 0)
        self.counts[kind] += count
        with suppress(OSError):  # without the file, the next gap is only too large
            self._file.write_text(json.dumps([self.run, self.counts]))

    def skipped_before(self, event: Published) -> int:
        return event.seq - 1 - (self.counts[event.type] if event.run == self.run else 0)


class LiveRelay:
    is_behind = False

    def __init__(self, topics: Topics, receipts: Receipts) -> None:
        self._topics, self._receipts = topics, receipts
        self._sequence = Sequence(EVENT_TYPES, receipts.run, receipts.counts)

    def step(self, heard: Item | None, broker: Broker) -> None:
        """Sends the event, after a gap for whatever has not reached the broker."""
        if not isinstance(heard, Published):
            return
        for item in self._sequence.heard(heard):
            kind, count = (item.of, item.missed) if isinstance(item, Gap) else (item.type, 1)
            if kind in EVENT_TYPES:
                broker.publish(
                    self._topics.event(item.type),
                    payload(**as_dict(item)),
                    on_delivered=partial(self._receipts.add, heard.run, kind, count),
                )

    def close(self) -> None:
        pass


class HistoryRelay:
    """It has a subscriber of its own, so that the states never wait for the history.

    An event that was sent but not acknowledged must be sent again, and may then arrive twice. So
    events go one at a time, and each only when the broker has just shown that it is answering.
    """

    def __init__(self, config: Config, topics: Topics, bookmark: Path, receipts: Receipts) -> None:
        self.is_behind = False  # whether there is more to send at once
        self._topics, self._bookmark, self._receipts = topics, bookmark, receipts
        self._unchecked: set[str] = set()  # the types that a change of relay may have lost some of
        try:
            self._cursor = int(bookmark.read_text())
        except (OSError, ValueError):
            self._cursor = _last_cursor(config)  # a first start sends nothing old
            self._mark(self._cursor)
            self._unchecked = set(EVENT_TYPES)
        self._events = Subscriber(events_address(config), after=self._cursor)
        self._next: Item | None = None

    def step(self, heard: Item | None, broker: Broker) -> None:
        """What the bridge has `heard` only tells us to expect it."""
        is_due = isinstance(heard, Published) and (heard.cursor or 0) > self._cursor
        wait = LAG_S if is_due or self.is_behind else 0
        self.is_behind, deadline = False, time.monotonic() + TURN_S
        while item := self._next or self._events.receive(wait):
            if isinstance(item, Connection):
                continue
            self._next, wait = item, 0
            self.is_behind = time.monotonic() > deadline
            if self.is_behind or not broker.is_answering():
                return
            if isinstance(item, Published):
                self._cursor = item.cursor or self._cursor
                self._tell_of_loss(item, broker)
            self._next, taken = None, partial(self._taken, item, self._cursor)
            broker.publish(self._topics.event(item.type), payload(**as_dict(item)), False, taken)
            broker.wait_for_answers()

    def close(self) -> None:
        self._events.close()

    def _tell_of_loss(self, event: Published, broker: Broker) -> None:
        """When a reload turns the history on, some events come before this relay has a cursor."""
        gap = Gap(event.type, self._receipts.skipped_before(event))
        if event.type in self._unchecked and event.run == self._receipts.run and gap.missed > 0:
            broker.publish(self._topics.event(gap.type), payload(**as_dict(gap)))
        self._unchecked.discard(event.type)

    def _taken(self, item: Published | Gap, cursor: int) -> None:
        self._mark(cursor)
        if isinstance(item, Published):
            self._receipts.add(item.run, item.type, self._receipts.skipped_before(item) + 1)

    def _mark(self, cursor: int) -> None:
        """In place, so that neither a full disk nor `kill -9` leaves the file empty."""
        with suppress(OSError):  # the history reports a disk that fails
            self._bookmark.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._bookmark.touch(0o600)
            with self._bookmark.open("r+") as file:
                file.write(f"{cursor:<19}\n")


def _last_cursor(config: Config) -> int:
    with suppress(StreamrecError, OSError), History(config.history_path) as history:
        return history.last_cursor()
    return 0
