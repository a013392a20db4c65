"""ZeroMQ sockets, set up so that a slow or vanished peer holds nobody up."""

import contextlib
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import zmq

from streamrec.errors import StreamrecError
from streamrec.protocol.codec import MAX_BYTES, Message, encode

if TYPE_CHECKING:
    from zmq.auth.thread import ThreadAuthenticator

Socket = zmq.Socket[bytes]

# ZeroMQ never reconnects to a peer that has refused its key, though the key may since be listed.
REDIAL_S = 5.0  # seconds without success, after which the owner of a socket makes a new one

_OPTIONS = {
    zmq.LINGER: 0,
    # Left alone, TCP takes minutes to give up on a peer, and as long to notice it is back.
    zmq.TCP_KEEPALIVE: 1,
    zmq.TCP_KEEPALIVE_IDLE: 2,
    zmq.TCP_KEEPALIVE_INTVL: 1,
    zmq.TCP_MAXRT: 4000,
    zmq.CONNECT_TIMEOUT: 2000,
}


@dataclass(frozen=True, slots=True)
class Keys:
    """CURVE keys, in Z85."""

    public: bytes
    secret: bytes = field(repr=False)
    server: bytes  # whom to expect, when connecting
    clients: frozenset[bytes] = frozenset()  # whom to admit, when binding

    def callback(self, _domain: str, client: bytes) -> bool:
        """Named for pyzmq's authenticator."""
        return client in self.clients


@dataclass(frozen=True, slots=True)
class Address:
    endpoint: str
    keys: Keys | None = None

    @property
    def path(self) -> Path | None:
        scheme, _, rest = self.endpoint.partition("://")
        return Path(rest) if scheme == "ipc" else None

    @property
    def hint(self) -> str:
        """For when nobody answers here. ZeroMQ does not say that a key was refused."""
        return f"Is it running{', and has each host the key of the other' * bool(self.keys)}?"


class Closing(ABC):
    """Closes itself at the end of a `with` block."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Bus(Closing):
    """The sockets of one owner. Options are named as in pyzmq: `sndhwm=8`."""

    def __init__(self) -> None:
        self._context: zmq.Context[Socket] = zmq.Context()
        self._guard: ThreadAuthenticator | None = None

    def bind(self, kind: int, address: Address, **options: int) -> Socket:
        """Listen. An ipc socket is closed to other users; hold a lock, or it can be taken over."""
        if address.path and address.path.exists() and not address.path.is_socket():
            raise StreamrecError(f"{address.path}: exists and is not a socket. Name another path.")
        # ZeroMQ hangs up on a sender past this size; below it the codec refuses, and we count.
        socket = self._socket(kind, address, {"maxmsgsize": 2 * MAX_BYTES, **options})
        if address.keys:
            self._authenticator().configure_curve_callback(address.endpoint, address.keys)
            socket.curve_server = socket.zap_enforce_domain = True
            socket.zap_domain = address.endpoint.encode()
        umask = os.umask(0o177)
        try:
            socket.bind(address.endpoint)
        except zmq.ZMQError as error:
            problem = os.strerror(error.errno or 0)
            raise StreamrecError(f"cannot listen on {address.endpoint}: {problem}") from None
        finally:
            os.umask(umask)
        return socket

    def connect(
        self, kind: int, address: Address, topics: Iterable[bytes] = (), /, **options: int
    ) -> Socket:
        """Connect now or whenever the peer is there, and again if it goes away."""
        socket = self._socket(kind, address, options)
        for topic in topics:  # beforehand, so that the publisher hears of them all at once
            socket.subscribe(topic)
        if address.keys:
            socket.curve_serverkey = address.keys.server
        try:
            socket.connect(address.endpoint.replace("tcp://*:", "tcp://127.0.0.1:"))
        except zmq.ZMQError as error:
            raise StreamrecError(f"cannot use {address.endpoint}: {error.strerror}") from None
        return socket

    def close(self) -> None:
        if self._guard:
            self._guard.stop()
        self._context.destroy()

    def _socket(self, kind: int, address: Address, options: dict[str, Any]) -> Socket:
        socket = self._context.socket(kind)
        for option, value in _OPTIONS.items():
            socket.set(option, value)
        for name, value in options.items():
            setattr(socket, name, value)
        socket.ipv6 = address.endpoint.startswith("tcp://[")
        if address.keys:
            socket.curve_publickey, socket.curve_secretkey = (
                address.keys.public,
                address.keys.secret,
            )
        return socket

    def _authenticator(self) -> "ThreadAuthenticator":
        from zmq.auth.thread import ThreadAuthenticator  # slow to import, and seldom needed

        if not self._guard:
            self._guard = ThreadAuthenticator(self._context)
            self._guard.start()
        return self._guard


class Broadcast:
    """An XPUB socket that spends nothing on a topic that nobody wants."""

    def __init__(self, socket: Socket) -> None:
        self.socket = socket
        self._prefixes: set[bytes] = set()

    def listen(self) -> list[bytes]:
        """Take note of who came and went; returns the new subscriptions."""
        new = []
        for notice, *_ in waiting(self.socket):
            if notice.startswith(b"\1"):
                self._prefixes.add(notice[1:])
                new.append(notice[1:])
            elif notice.startswith(b"\0"):
                self._prefixes.discard(notice[1:])
        return new

    def wants(self, topic: bytes) -> bool:
        """As of the last `listen`."""
        return any(topic.startswith(prefix) for prefix in self._prefixes)

    def send(self, topic: bytes, message: Message) -> None:
        if self.wants(topic):
            self.socket.send_multipart([topic, encode(message)])


def waiting(socket: Socket, most: int = 1000) -> list[list[bytes]]:
    """The messages that have already arrived."""
    messages: list[list[bytes]] = []
    while len(messages) < most and socket.get(zmq.EVENTS) & _READABLE:  # type: ignore[operator]
        messages.append(socket.recv_multipart())
    return messages


def offer(socket: Socket, data: bytes) -> bool:
    """Send, unless that would mean waiting."""
    with contextlib.suppress(zmq.Again):
        socket.send(data, zmq.NOBLOCK)
        return True
    return False


_READABLE = int(zmq.POLLIN)  # arithmetic on the enum itself is slow
