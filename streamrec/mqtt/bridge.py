"""The `mqtt` process: a subscriber on one side, and a broker on the other."""

import json
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from streamrec.adapters.endpoints import Endpoints
from streamrec.client import Gap, Heartbeat, Subscriber
from streamrec.client.local import events_address
from streamrec.client.subscriber import EVENT_TYPES, Item, Sequence
from streamrec.config import Config
from streamrec.errors import StreamrecError
from streamrec.gallery import RevisionCache
from streamrec.mqtt.broker import Broker, Owner
from streamrec.mqtt.presence import Occupancy
from streamrec.mqtt.topics import Topics, announcements, digest, payload
from streamrec.protocol.codec import as_dict
from streamrec.protocol.events import Published

RECEIVE_TIMEOUT_S = 0.5  # short, so that the bridge can still close in the time it has to stop
DRAIN_S = 0.1  # for a stopping daemon's final events to arrive


def serve(config: Config, beat: Callable[[], object]) -> None:
    with (
        Subscriber(events_address(config), (*EVENT_TYPES, "heartbeat")) as events,
        closing(Bridge(config)) as bridge,
    ):
        # An exception from the handler would lose the event in hand, often the last `left`.
        stopping = threading.Event()
        signal.signal(signal.SIGTERM, lambda *_: stopping.set())
        while not stopping.is_set():
            beat()
            bridge.step(events.receive(RECEIVE_TIMEOUT_S))
        deadline = time.monotonic() + DRAIN_S
        while item := events.receive(max(deadline - time.monotonic(), 0)):
            bridge.step(item)


class Receipts:
    """How many events of each type the broker has taken in this run of the daemon.

    They are kept in a file, so that a bridge that takes over can tell what was lost in between.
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


class Bridge:
    def __init__(self, config: Config) -> None:
        assert config.mqtt
        self._discovery = config.mqtt.discovery
        self._topics = Topics(config.mqtt.prefix, config.mqtt.discovery_prefix)
        self._occupancy = Occupancy(self._topics, config.mqtt.hold)
        self._names = Names(config.gallery)
        self._occupancy.set_people(self._names.current())
        self._receipts = Receipts(Endpoints(config).folder / "mqtt.receipts")
        self._sequence = Sequence(EVENT_TYPES, self._receipts.run, self._receipts.counts)
        owner = Owner(socket.gethostname(), _daemon_id(config), sorted(config.cameras))
        self._broker = Broker(config.mqtt, self._topics, owner, self._occupancy.enrolled)
        self._informed = False

    def step(self, item: Item | None) -> None:
        now = time.monotonic()
        if isinstance(item, Published):
            self._forward(item)
        changed = self._occupancy.set_people(self._names.current())
        changed |= bool(item and self._occupancy.handle(item, now))
        changed |= self._occupancy.expire(now)
        # Before the first heartbeat, we would call everyone absent only to take it back.
        self._informed |= isinstance(item, Heartbeat)
        if self._informed:
            if changed:
                self._publish_states()
            self._broker.poll(now)

    def close(self) -> None:
        self._occupancy.go_offline()
        self._publish_states()
        self._broker.close()

    def _forward(self, message: Published) -> None:
        """The event, after a gap for whatever has not reached the broker."""
        for item in self._sequence.heard(message):
            kind, count = (item.of, item.missed) if isinstance(item, Gap) else (item.type, 1)
            if kind in EVENT_TYPES:
                self._broker.publish(
                    self._topics.event(item.type),
                    payload(**as_dict(item)),
                    on_delivered=partial(self._receipts.add, message.run, kind, count),
                )

    def _publish_states(self) -> None:
        states = self._occupancy.states()
        if self._discovery:
            people, cameras = self._occupancy.enrolled, frozenset(self._occupancy.cameras)
            states = announcements(self._topics, people, cameras) | states
        self._broker.retain(states)


def _daemon_id(config: Config) -> str:
    """Two machines may have one host name, as a Raspberry Pi's is by default."""
    machine = Path("/etc/machine-id")
    return digest(f"{machine.read_text() if machine.exists() else ''}{config.events}")


class Names:
    def __init__(self, gallery: Path) -> None:
        self._revisions = RevisionCache(gallery)
        self._people: object = None
        self._names: frozenset[str] = frozenset()

    def current(self) -> frozenset[str]:
        """A gallery that cannot be read for now leaves its people as they were."""
        try:
            people = self._revisions.current()
        except StreamrecError:
            if self._people is None:
                raise
            return self._names
        if people is not self._people:
            self._people, self._names = people, frozenset(name for name, _ in people.values())
        return self._names
