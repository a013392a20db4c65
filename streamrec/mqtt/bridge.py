"""The `mqtt` process: a subscriber on one side, and a broker on the other."""

import socket
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from streamrec.client import Heartbeat, Subscriber
from streamrec.client.local import events_address
from streamrec.client.serving import until_stopped
from streamrec.client.subscriber import Item
from streamrec.config import Config
from streamrec.errors import StreamrecError
from streamrec.gallery import Gallery, RevisionCache
from streamrec.history import History
from streamrec.history.access import ask_briefly
from streamrec.mqtt import household
from streamrec.mqtt.broker import Broker, Owner
from streamrec.mqtt.last_seen import LastSeen
from streamrec.mqtt.presence import Occupancy
from streamrec.mqtt.relay import TYPES, Relay
from streamrec.mqtt.topics import Topics, announcements, digest, verdict_payload
from streamrec.protocol.events import Household, Verdict


def serve(config: Config, beat: Callable[[], object]) -> None:
    with (
        Subscriber(events_address(config), (*TYPES, "heartbeat")) as events,
        closing(Bridge(config)) as bridge,
    ):
        for item in until_stopped(events, lambda: bridge.is_behind):
            beat()
            bridge.step(item)


class Bridge:
    def __init__(self, config: Config) -> None:
        assert config.mqtt
        self._config, self._settings = config, config.mqtt
        self._topics = topics = Topics(config.mqtt.prefix, config.mqtt.discovery_prefix)
        self._occupancy = Occupancy(topics, config.mqtt.hold, config.mqtt.stranger_hold)
        self._last_seen = LastSeen(topics, partial(ask_briefly, config))
        self._revisions = RevisionCache(config.gallery)
        self._people: object = None
        self._household = Household()
        self._follow_gallery()
        owner = Owner(socket.gethostname(), _daemon_id(config), sorted(config.cameras))
        with ExitStack() as on_failure:
            # Before the broker, so that an outage at the very first start has a cursor too.
            self._relay = on_failure.enter_context(closing(Relay(config, topics)))
            self._broker = Broker(
                config.mqtt, topics, owner, self._occupancy.enrolled, self._recall
            )
            on_failure.pop_all()
        self._informed, self._changed = False, True

    @property
    def is_behind(self) -> bool:
        return self._relay.is_behind or bool(self._informed and self._broker.commands)

    def step(self, item: Item | None) -> None:
        self._relay.step(item, self._broker)
        now = time.monotonic()
        self._changed |= self._follow_gallery()
        if item:
            self._changed |= self._occupancy.handle(item, now) | self._last_seen.handle(item)
        self._changed |= self._occupancy.expire(now)
        if isinstance(item, Heartbeat) and item.household and item.household != self._household:
            self._household, self._changed = item.household, True
        # Before the first heartbeat, we would call everyone absent only to take it back.
        self._informed |= isinstance(item, Heartbeat)
        # The picture goes first, so that it is there for an automation that the rest sets off.
        if isinstance(item, Verdict) and self._settings.snapshots:
            self._publish_snapshot(item)
        if self._informed and self._changed:
            self._publish_states()
        if isinstance(item, Verdict):
            self._broker.publish(self._topics.verdict(item.camera), verdict_payload(item))
        if self._informed:
            self._broker.poll(now)
            if self._broker.commands:  # one at a time, so that a flood holds nothing else up
                household.obey(self._config, *self._broker.commands.popleft())

    def close(self) -> None:
        self._relay.close()
        self._occupancy.go_offline()
        self._publish_states()
        self._broker.close()

    def _follow_gallery(self) -> bool:
        """Whether it has changed. One that cannot be read for now leaves everyone as before."""
        try:
            if (people := self._revisions.current()) is self._people:
                return False
            with Gallery(self._config.gallery, missing_ok=True) as gallery:
                roster = gallery.roster()
        except StreamrecError:
            if self._people is None:
                raise
            return False
        self._people = people
        self._last_seen.set_people(roster)
        return self._occupancy.set_people(frozenset(name for _, name in roster.members))

    def _recall(self, retained: bytes) -> None:
        self._last_seen.recall(retained)
        self._changed = True

    def _publish_snapshot(self, verdict: Verdict) -> None:
        """Not retained, so that no broker keeps a face."""
        if jpeg := ask_briefly(self._config, History.picture, "snapshot", verdict.visit_key):
            self._broker.publish(self._topics.snapshot(verdict.camera), jpeg)

    def _publish_states(self) -> None:
        self._changed, settings, people = False, self._settings, self._occupancy.enrolled
        # Until the daemon is heard, the switch would be a guess.
        at_home = household.states(self._topics, self._household, people) if self._informed else {}
        states = self._last_seen.states() | at_home | self._occupancy.states()
        if settings.discovery:
            cameras = frozenset(self._occupancy.cameras)
            wanted = settings.snapshots, settings.commands
            states = announcements(self._topics, people, cameras, *wanted) | states
        self._broker.retain(states)


def _daemon_id(config: Config) -> str:
    """Two machines may have one host name, as a Raspberry Pi's is by default."""
    machine = Path("/etc/machine-id")
    return digest(f"{machine.read_text() if machine.exists() else ''}{config.events}")
