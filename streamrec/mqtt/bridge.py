"""The `mqtt` process: a subscriber on one side, and a broker on the other."""

import socket
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from streamrec.client import Heartbeat, Subscriber
from streamrec.client.local import events_address
from streamrec.client.serving import snapshot, until_stopped
from streamrec.client.subscriber import EVENT_TYPES, Item
from streamrec.config import Config
from streamrec.errors import StreamrecError
from streamrec.gallery import RevisionCache
from streamrec.history import Filter, History
from streamrec.mqtt.broker import Broker, Owner
from streamrec.mqtt.last_seen import LastSeen, Seen
from streamrec.mqtt.presence import Occupancy
from streamrec.mqtt.relay import relay_for
from streamrec.mqtt.topics import Topics, announcements, digest, verdict_payload
from streamrec.protocol.events import Verdict


def serve(config: Config, beat: Callable[[], object]) -> None:
    with (
        Subscriber(events_address(config), (*EVENT_TYPES, "heartbeat")) as events,
        closing(Bridge(config)) as bridge,
    ):
        for item, is_stopping in until_stopped(events, lambda: bridge.is_behind):
            beat()
            bridge.step(item, is_stopping)


class Bridge:
    def __init__(self, config: Config) -> None:
        assert config.mqtt
        self._config, self._settings = config, config.mqtt
        self._topics = topics = Topics(config.mqtt.prefix, config.mqtt.discovery_prefix)
        self._occupancy = Occupancy(topics, config.mqtt.hold, config.mqtt.stranger_hold)
        self._last_seen = LastSeen(topics)
        self._revisions = RevisionCache(config.gallery)
        self._people: object = None
        self._follow_gallery()
        for seen in _last_visits(config, self._occupancy.enrolled):
            self._last_seen.add(seen)
        owner = Owner(socket.gethostname(), _daemon_id(config), sorted(config.cameras))
        with ExitStack() as on_failure:
            # Before the broker, so that an outage at the very first start has a cursor too.
            self._relay = on_failure.enter_context(closing(relay_for(config, topics)))
            self._broker = Broker(
                config.mqtt, topics, owner, self._occupancy.enrolled, self._recall
            )
            on_failure.pop_all()
        self._informed, self._changed = False, True

    @property
    def is_behind(self) -> bool:
        return self._relay.is_behind

    def step(self, item: Item | None, is_stopping: bool = False) -> None:
        self._relay.step(item, self._broker)
        now = time.monotonic()
        self._changed |= self._follow_gallery()
        if item:
            self._changed |= self._occupancy.handle(item, now) | self._last_seen.handle(item)
        self._changed |= self._occupancy.expire(now)
        # Before the first heartbeat, we would call everyone absent only to take it back.
        self._informed |= isinstance(item, Heartbeat)
        # The picture goes first, so that it is there for an automation that the rest sets off.
        if isinstance(item, Verdict) and self._settings.snapshots and not is_stopping:
            self._publish_snapshot(item)
        if self._informed and self._changed:
            self._publish_states()
        if isinstance(item, Verdict):
            self._broker.publish(self._topics.verdict(item.camera), verdict_payload(item))
        if self._informed:
            self._broker.poll(now)

    def close(self) -> None:
        self._relay.close()
        self._occupancy.go_offline()
        self._publish_states()
        self._broker.close()

    def _follow_gallery(self) -> bool:
        """Whether it has changed. One that cannot be read for now leaves everyone as before."""
        try:
            people = self._revisions.current()
        except StreamrecError:
            if self._people is None:
                raise
            return False
        if people is self._people:
            return False
        self._people, names = people, {person: name for person, (name, _) in people.items()}
        self._last_seen.set_people(names)
        return self._occupancy.set_people(frozenset(names.values()))

    def _recall(self, retained: bytes) -> None:
        self._last_seen.recall(retained)
        self._changed = True

    def _publish_snapshot(self, verdict: Verdict) -> None:
        """Not retained, so that no broker keeps a face."""
        if jpeg := snapshot(self._config, verdict.track):
            self._broker.publish(self._topics.snapshot(verdict.camera), jpeg)

    def _publish_states(self) -> None:
        self._changed, states = False, self._last_seen.states() | self._occupancy.states()
        if self._settings.discovery:
            people, cameras = self._occupancy.enrolled, frozenset(self._occupancy.cameras)
            states = announcements(self._topics, people, cameras, self._settings.snapshots) | states
        self._broker.retain(states)


def _daemon_id(config: Config) -> str:
    """Two machines may have one host name, as a Raspberry Pi's is by default."""
    machine = Path("/etc/machine-id")
    return digest(f"{machine.read_text() if machine.exists() else ''}{config.events}")


def _last_visits(config: Config, names: Iterable[str]) -> Iterator[Seen]:
    if not config.history:
        return
    with suppress(StreamrecError, OSError), History(config.history_path) as history:
        for name in names:
            for visit in history.visits(Filter(name=(name,), limit=1)):
                yield Seen(name, visit.camera, visit.end or visit.start)
