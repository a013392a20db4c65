"""The events endpoint: numbers what goes out, beats, and leaves no track open."""

import grp
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import zmq

from streamrec.adapters.bus import Broadcast, Bus, Socket
from streamrec.adapters.endpoints import Endpoints
from streamrec.config import Config
from streamrec.errors import StreamrecError
from streamrec.protocol.events import Backlog, Heartbeat, Published, Report
from streamrec.protocol.topics import EVENTS, TOPICS, backlog, backlog_cursor
from streamrec.publishing.journal import Journal
from streamrec.publishing.ledger import Ledger

HEARTBEAT_S = 1.0
QUEUE_MESSAGES = 1000  # kept for a subscriber that does not read


class Publisher:
    def __init__(self, socket: Socket, ledger: Ledger) -> None:
        self.socket, self.ledger = socket, ledger
        self._broadcast = Broadcast(socket)
        self.journal = Journal(self._send_now)
        self._next_beat = 0.0

    def publish(self, report: Report) -> list[Published]:
        """Stamp and send; returns what went out."""
        return self.send(self.ledger.publish(report))

    def end_tracks(self, now: float) -> list[Published]:
        return self.send(self.ledger.end_tracks(now))

    def send(self, messages: list[Published]) -> list[Published]:
        """For what the ledger has stamped already."""
        for message in messages:
            self.journal.publish(message, time.time())
        return messages

    def serve_subscribers(self, now: float) -> None:
        """Admit subscribers and send a heartbeat if one is due. Call it twice a second or more."""
        subscriptions = self._broadcast.listen()
        greeting = any(TOPICS["heartbeat"].startswith(new) for new in subscriptions)
        if greeting or time.monotonic() >= self._next_beat:
            self.beat(now)
        for after in map(backlog_cursor, subscriptions):
            if after is not None:
                self.journal.request(after, now, self.ledger.run)

    def beat(self, now: float) -> Heartbeat:
        self._next_beat = time.monotonic() + 0.9 * HEARTBEAT_S
        heartbeat = self.ledger.heartbeat(now)
        self.send([heartbeat])
        return heartbeat

    def wait_for_subscriber(self, now: float) -> None:
        """Until someone has subscribed to an event."""
        topics = [topic for topic in TOPICS.values() if topic.startswith(EVENTS)]
        while not any(map(self._broadcast.wants, topics)):
            self.socket.poll(int(HEARTBEAT_S * 1000))
            self.serve_subscribers(now)
        while self.socket.poll(50):  # its other subscriptions follow one by one
            self.serve_subscribers(now)

    def _send_now(self, message: Published) -> None:
        topic = backlog(message.after) if isinstance(message, Backlog) else TOPICS[message.type]
        self._broadcast.send(topic, message)


@contextmanager
def publishing(config: Config, ledger: Ledger, queue: int = QUEUE_MESSAGES) -> Iterator[Publisher]:
    """Take the config's events endpoint, or refuse if it is in use. A queue of 0 has no limit."""
    endpoints = Endpoints(config)
    address = endpoints.events()
    with endpoints.claim("matcher"), Bus() as bus:
        if address.path:
            address.path.parent.mkdir(0o711, parents=True, exist_ok=True)
        # Subscribers send nothing but subscriptions and the handshake.
        options = {"sndhwm": queue, "maxmsgsize": 4096, "xpub_verbose": 1, "linger": 1000}
        socket = bus.bind(zmq.XPUB, address, **options)
        try:
            if address.path and config.events_group:
                _open_to(config.events_group, address.path)
            yield Publisher(socket, ledger)
        finally:
            if address.path:
                address.path.unlink(missing_ok=True)


def group_id(group: str) -> int:
    try:
        return int(group) if group.isdecimal() else grp.getgrnam(group).gr_gid
    except KeyError:
        raise StreamrecError(f'events_group: there is no group called "{group}"') from None


def _open_to(group: str, socket: Path) -> None:
    try:
        os.chown(socket, -1, group_id(group))
    except PermissionError:
        raise StreamrecError(f'events_group: add the daemon\'s user to "{group}" first') from None
    socket.chmod(0o660)
