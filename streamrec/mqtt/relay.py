"""Passes the daemon's events on to the broker, each once and in order.

A file holds the cursor of the last event that the broker took, and the next bridge goes on from it.
Unless the user has a history and wants it resumed, what an outage has made stale is only counted,
and told in a gap.
"""

import time
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path

from streamrec.adapters.endpoints import Endpoints
from streamrec.client import Gap, Subscriber
from streamrec.client.local import events_address
from streamrec.client.subscriber import EVENT_TYPES, VISIT_TYPES, Connection, Item
from streamrec.config import Config
from streamrec.history import History
from streamrec.history.access import ask_briefly
from streamrec.mqtt.broker import MAX_OUTAGE_S, Broker
from streamrec.mqtt.topics import Topics, payload
from streamrec.protocol.codec import as_dict
from streamrec.protocol.events import Published

TYPES = (*EVENT_TYPES, *VISIT_TYPES)
TURN_S = 0.2  # for which a backlog is sent, before the states get their turn
LAG_S = 0.05  # by which one subscriber may hear an event later than another


class Relay:
    """It has a subscriber of its own, so that the states never wait for a backlog.

    An event that was sent but not acknowledged must be sent again, and may then arrive twice. So
    events go one at a time, and each only when the broker has just shown that it is answering.
    """

    def __init__(self, config: Config, topics: Topics) -> None:
        assert config.mqtt
        self.is_behind = False  # whether there is more to send at once
        self._topics, self._resumes = topics, bool(config.history and config.mqtt.resume)
        in_memory = Endpoints(config).folder / "history"
        self._bookmark = Path(f"{config.history_path if config.history else in_memory}-mqtt")
        try:
            self._cursor, is_first = int(self._bookmark.read_text()), False
        except (OSError, ValueError):
            self._cursor, is_first = _stale_cursor(), True  # a first start sends nothing old
        if is_first or not config.history:  # then it is no loss that the history is younger
            begun = ask_briefly(config, History.state, "begun after")
            last = ask_briefly(config, History.state, "cursor") or 0  # a later one would be a gap
            self._cursor = min(self._cursor, last) if begun and begun <= self._cursor else 0
            self._mark(self._cursor)
        self._events = Subscriber(events_address(config), TYPES, after=self._cursor)
        self._next: Item | None = None
        self._stale = Counter[str]()

    def step(self, heard: Item | None, broker: Broker) -> None:
        """What the bridge has `heard` only tells us to expect it."""
        is_due = isinstance(heard, Published) and (heard.cursor or 0) > self._cursor
        wait = LAG_S if is_due or self.is_behind else 0
        self.is_behind, deadline = False, time.monotonic() + TURN_S
        while item := self._next or self._events.receive(wait):
            self._next, wait = None, 0
            cursor = getattr(item, "cursor", None) or self._cursor
            if isinstance(item, Published) and not self._resumes and cursor < _stale_cursor():
                self._stale[item.type] += 1
                self._cursor = cursor
            elif not isinstance(item, Connection):
                self.is_behind = time.monotonic() > deadline
                if self.is_behind or not broker.is_answering():
                    self._next = item
                    return
                self._tell_of_stale(broker)
                self._cursor = cursor
                self._publish(item, broker)
        if self._stale and broker.is_answering():
            self._tell_of_stale(broker)

    def close(self) -> None:
        self._events.close()

    def _tell_of_stale(self, broker: Broker) -> None:
        while self._stale:
            self._publish(Gap(*self._stale.popitem()), broker)

    def _publish(self, item: Published | Gap, broker: Broker) -> None:
        taken = partial(self._mark, self._cursor)
        topic = self._topics.event(item.type, item.of if isinstance(item, Gap) else item.type)
        broker.publish(topic, payload(**as_dict(item)), False, taken)
        broker.wait_for_answers()

    def _mark(self, cursor: int) -> None:
        """In place, so that neither a full disk nor `kill -9` leaves the file empty."""
        with suppress(OSError):  # the history reports a disk that fails
            self._bookmark.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._bookmark.touch(0o600)
            with self._bookmark.open("r+") as file:
                file.write(f"{cursor:<19}\n")


def _stale_cursor() -> int:
    """A cursor is the time of its event, in microseconds."""
    return round(1e6 * (time.time() - MAX_OUTAGE_S))
