"""Keeps a broker's retained messages equal to those that are wanted, through its restarts.

On every connection we first ask who owns the prefix, and then for all that is retained under it.
Whatever is no longer wanted is cleared, so we need no memory of earlier runs. Two daemons on one
prefix would clear each other's topics for ever, so the one that comes second gives up.
"""

import json
import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from enum import Enum, auto
from queue import Empty, SimpleQueue

from paho.mqtt.client import MQTTMessage, MQTTMessageInfo

from streamrec.config.network import Mqtt
from streamrec.config.values import clean_name
from streamrec.errors import StreamrecError
from streamrec.mqtt.login import ANSWER_TIMEOUT_S, connect
from streamrec.mqtt.topics import ONLINE, Retained, Topics, digest, payload

# After this we end, which drops the waiting messages before they are stale and shows in
# `streamrec status`. The daemon then starts us again.
MAX_OUTAGE_S = 30.0
CLOSE_TIMEOUT_S = 1.0  # for the last messages to get through
ROUND_TRIP_S = 2.0  # a broker that takes longer is not answering
MAX_COMMANDS = 1000  # that wait for their turn; beyond that the oldest are dropped
MAX_COMMAND_BYTES = 100

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Owner:
    """The daemon that uses a prefix."""

    host: str
    daemon: str  # tells it from the other daemons on its host
    cameras: list[str]


class _Link(Enum):
    CONNECTED = auto()
    SUBSCRIBED = auto()
    LOST = auto()


class Broker:
    """The client's thread only queues what happens, and the caller's thread acts on it."""

    def __init__(
        self,
        settings: Mqtt,
        topics: Topics,
        owner: Owner,
        people: frozenset[str],
        recall: Callable[[bytes], None] = lambda _: None,
    ) -> None:
        """`recall` is given each retained message on where someone was last seen."""
        self.commands: deque[tuple[str, bytes]] = deque(maxlen=MAX_COMMANDS)  # subject, payload
        self._takes_commands = settings.commands
        self._topics, self._address = topics, settings.address
        self._owner, self._people, self._recall = owner, people, recall
        self._queue: SimpleQueue[_Link | MQTTMessage | int] = SimpleQueue()  # an int is an ack
        self._wanted: Retained | None = None
        self._sent: Retained = {}
        self._found: dict[str, bytes] = {}  # what was retained when we connected
        self._link = _Link.LOST
        self._unacknowledged: dict[int, Callable[[], None] | None] = {}
        self._end_mark: int | None = None  # the id of the answer that ends what was retained
        self._probe: int | None = None  # the id of the last question of `is_answering`
        self._worked = time.monotonic()  # when the broker was last seen to work
        self._last: MQTTMessageInfo | None = None
        client_id = f"streamrec-{digest(repr((topics.prefix, owner.host, owner.daemon)))[:12]}"
        self._client = client = connect(settings, client_id, topics.status)
        client.on_connect = lambda *_: self._queue.put(_Link.CONNECTED)
        client.on_disconnect = lambda *_: self._queue.put(_Link.LOST)
        client.on_publish = lambda _client, _data, mid, *_: self._queue.put(mid)
        client.on_message = lambda _client, _data, message: self._queue.put(message)
        client.on_unsubscribe = lambda _client, _data, mid, *_: self._queue.put(mid)
        self._queue.put(_Link.CONNECTED)
        try:
            while self._link != _Link.SUBSCRIBED:
                self._handle(self._queue.get(timeout=ANSWER_TIMEOUT_S), self._worked)
        except Empty:
            client.disconnect()
            raise StreamrecError(f"{self._address} does not answer a subscription") from None

    def publish(
        self,
        topic: str,
        payload: str | bytes,
        retain: bool = False,
        on_delivered: Callable[[], None] | None = None,
    ) -> None:
        """While the broker is away, paho queues it."""
        self._last = self._client.publish(topic, payload, qos=1, retain=retain)
        self._unacknowledged[self._last.mid] = on_delivered

    def retain(self, wanted: Retained) -> None:
        """Publish what has changed, and clear what is no longer wanted."""
        self._wanted = wanted = {self._topics.owner: payload(**asdict(self._owner))} | wanted
        if self._link != _Link.SUBSCRIBED:
            return
        for topic in [topic for topic in self._sent if topic not in wanted]:
            self.publish(topic, "", retain=True)
            del self._sent[topic]
        for topic, text in wanted.items():
            if self._sent.get(topic) != text:
                self.publish(topic, text, retain=True)
                self._sent[topic] = text

    def is_answering(self) -> bool:
        """Whether it has taken all that was sent, and answers a question now."""
        if self._link == _Link.SUBSCRIBED and self.wait_for_answers():
            _, self._probe = self._client.unsubscribe(self._topics.status)  # changes nothing
            if self._probe:
                self._unacknowledged[self._probe] = None
                return self.wait_for_answers()
        return False

    def wait_for_answers(self) -> bool:
        """Briefly. Returns whether they have all come."""
        deadline = time.monotonic() + ROUND_TRIP_S
        with suppress(Empty):
            while self._unacknowledged and self._link == _Link.SUBSCRIBED:
                item = self._queue.get(timeout=max(deadline - time.monotonic(), 0))
                self._handle(item, time.monotonic())
        return not self._unacknowledged and self._link == _Link.SUBSCRIBED

    def poll(self, now: float) -> None:
        """Call it every second or so, from the first `retain` on."""
        while not self._queue.empty():
            self._handle(self._queue.get(), now)
        # A broker that hangs is away too, a minute before paho would notice.
        if self._link == _Link.SUBSCRIBED and not self._unacknowledged:
            self._worked = now
        if now - self._worked > MAX_OUTAGE_S:
            raise StreamrecError(f"{self._address} has been away for {MAX_OUTAGE_S:g} s")

    def close(self) -> None:
        """Leaves without a goodbye if the last message is stuck, so that the will is published."""
        with suppress(RuntimeError):  # how paho says that there is no connection
            if self._last and self._link == _Link.SUBSCRIBED:
                self._last.wait_for_publish(CLOSE_TIMEOUT_S)
                if self._last.is_published():
                    self._disconnect()
        while not self._queue.empty():
            if isinstance(item := self._queue.get(), int) and item in self._unacknowledged:
                self._handle(item, self._worked)

    def _disconnect(self) -> None:
        self._link = _Link.LOST
        self._client.disconnect()
        self._client.loop_stop()

    def _handle(self, item: _Link | MQTTMessage | int, now: float) -> None:
        match item:
            case int() if item == self._end_mark and self._link == _Link.CONNECTED:
                self._link, self._worked = _Link.SUBSCRIBED, now
                self._take_prefix()
                log.info("mqtt: connected to %s", self._address)
            case int():
                self._worked = now
                if on_delivered := self._unacknowledged.pop(item, None):
                    on_delivered()
            case MQTTMessage():
                self._read(item)
            case _Link.CONNECTED:
                self._link, self._found = item, {}
                self._subscribe()
            case _Link.LOST if self._link != item:
                self._link = item
                self._unacknowledged.pop(self._probe or 0, None)  # paho will not ask again
                self._probe = None
                log.warning("mqtt: lost %s", self._address)

    def _subscribe(self) -> None:
        topics = self._topics
        first = topics.owner, topics.status, topics.people  # of thousands, a broker may drop some
        filters = [(topic, 0) for topic in (*first, *topics.owned, topics.birth)]
        self._client.subscribe(filters + [(topics.command("#"), 1)] * self._takes_commands)
        # The answer to this comes after the retained messages, and so marks their end.
        _, self._end_mark = self._client.unsubscribe(topics.status)

    def _read(self, message: MQTTMessage) -> None:
        if message.retain and message.topic.startswith(self._topics.seen("")):
            self._recall(bytes(message.payload))
        if message.topic == self._topics.birth:
            if not message.retain and message.payload == ONLINE.encode():
                self._publish_again()
        elif message.retain and self._link == _Link.CONNECTED:
            self._found[message.topic] = bytes(message.payload)
        elif message.retain and message.topic not in self._sent:  # it came late
            self._sent[message.topic] = ""
            self._publish_changes()
        elif message.topic.startswith(commands := self._topics.command("")):
            # A retained one is old, and is cleared like any stray. That comes back here, empty.
            if (text := bytes(message.payload[:MAX_COMMAND_BYTES])) and not message.retain:
                self.commands.append((message.topic.removeprefix(commands), text))
        elif message.topic == self._topics.owner and (other := self._other(message.payload)):
            # We both started at the same moment. Both see this, and agree on who stays.
            if (other.host, other.daemon) < (self._owner.host, self._owner.daemon):
                raise self._give_way(other)
            self._publish_again()

    def _take_prefix(self) -> None:
        """A daemon may take over an offline owner's prefix, as after a move to a new machine."""
        people = _names(self._found.get(self._topics.people, b""))
        if other := self._other(self._found.get(self._topics.owner, b"")):
            online = self._found.get(self._topics.status) == ONLINE.encode()
            if online or people - self._people or set(other.cameras) - set(self._owner.cameras):
                raise self._give_way(other)
        listed = [topic for name in people for topic in self._topics.of_person(name)]
        listed += map(self._topics.seen, people - self._people)
        self._sent |= dict.fromkeys([*self._found, *listed], "")
        self._publish_again()

    def _other(self, text: bytes | bytearray) -> Owner | None:
        with suppress(ValueError, TypeError):
            found = Owner(**json.loads(text))
            if (found.host, found.daemon) != (self._owner.host, self._owner.daemon):
                return found
        return None

    def _give_way(self, other: Owner) -> StreamrecError:
        self._disconnect()
        return StreamrecError(
            f'another streamrec, on {other.host}, uses the prefix "{self._topics.prefix}" on'
            f' {self._address}. Give this one its own "mqtt.prefix". If the other is gone for'
            f" good, clear the retained topic {self._topics.owner}."
        )

    def _publish_again(self) -> None:
        self._sent = dict.fromkeys(self._sent, "")
        self._publish_changes()

    def _publish_changes(self) -> None:
        if self._wanted is not None:
            self.retain(self._wanted)


def _names(listing: bytes) -> set[str]:
    with suppress(ValueError, LookupError, TypeError, StreamrecError):  # it is not ours
        return set(map(clean_name, json.loads(listing)["people"]))
    return set()
