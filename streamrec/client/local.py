"""For programs that have the daemon's config. `status`, `reload` and `Tap` need its user."""

import os
import socket
import time
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any, cast

import zmq

from streamrec.adapters.bus import Address, Bus, Closing
from streamrec.adapters.endpoints import Endpoints
from streamrec.config import Config
from streamrec.errors import StreamrecError
from streamrec.protocol.codec import decode
from streamrec.protocol.monitoring import RELOAD_QUERY, Preview, Reload, Status

RELOAD_TIMEOUT_S = 540.0  # a large gallery takes minutes to refit; systemd waits for ten
BUSY_TIMEOUT_S, POLL_S = 30.0, 0.1  # a daemon answers nothing while it stops its old workers


def events_address(config: Config) -> Address:
    """What to give a `Subscriber`: the endpoint, with the config's keys."""
    address = Endpoints(config).events()
    # ZeroMQ would retry for ever in silence.
    if address.path and address.path.exists() and not os.access(address.path, os.W_OK):
        raise StreamrecError(
            f'{address.path}: not allowed to subscribe. Join the config\'s "events_group".'
        )
    return address


def status(config: Config, timeout: float = 3.0) -> Status:
    """Of every role that runs on this machine. Raises if none does."""
    answers = [decode(ask(address, timeout), Status) for address in _running(config)]
    return replace(
        cast(Status, answers[-1]),  # the matcher's, if it is here
        cameras={name: up for answer in answers for name, up in answer.cameras.items()},
        workers=tuple(worker for answer in answers for worker in answer.workers),
        # A capture's supervisor has a diagnosis only if it knows better.
        diagnoses={name: d for answer in answers[::-1] for name, d in answer.diagnoses.items()},
        areas={name: areas for answer in answers for name, areas in answer.areas.items()},
        reload=_worst(answer.reload for answer in answers if answer.reload),
    )


def reload(
    config: Config, timeout: float = RELOAD_TIMEOUT_S, query: bytes = RELOAD_QUERY
) -> Reload:
    """Has every role on this machine read its config again, and waits for the outcome.

    That is still "pending" if `timeout` passes first.
    """
    deadline = time.monotonic() + timeout
    asked = {a: decode(ask(a, BUSY_TIMEOUT_S, query), Status) for a in _running(config)}
    return cast(Reload, _worst([_outcome(*each, deadline) for each in asked.items()]))


def _outcome(address: Address, before: Status, deadline: float) -> Reload:
    """Any reload that began after `before` has read the file as it was then, or a later one."""
    if not before.reload:
        raise StreamrecError("the daemon is of an earlier version. Restart it.")
    while time.monotonic() < deadline:
        time.sleep(POLL_S)
        now = is_listening(address) and decode(ask(address, BUSY_TIMEOUT_S), Status)
        if not now or now.run != before.run:
            raise StreamrecError("the daemon stopped before it had reloaded. See its log.")
        if now.reload.number > before.reload.number and now.reload.state != "pending":
            return cast(Reload, now.reload)
    return Reload(before.reload.number + 1, "pending")


def _worst(reloads: Iterable[Reload]) -> Reload | None:
    return max(reloads, key=lambda r: ("taken", "pending", "refused").index(r.state), default=None)


def supervisors(config: Config) -> list[Address]:
    """Of the roles that run on this machine."""
    return _listening(config, "status")


def _running(config: Config) -> list[Address]:
    if not (addresses := supervisors(config)):
        raise StreamrecError(f"no daemon is running here on {config.events}. See `streamrec run`.")
    return addresses


class Tap(Closing):
    """What the estimators consume and produce, and previews. Nothing is sent until it is asked for.

    The topics are `TOPICS["crops"]`, `TOPICS["models"]`, `TOPICS["camera"]` and `preview(camera)`.
    For asyncio, poll `socket` with `zmq.asyncio.Poller`, then call `receive(0)`.
    """

    def __init__(self, config: Config, topics: Collection[bytes] = ()) -> None:
        first, *others = _listening(config, "tap") or [Endpoints(config).private("matcher.tap")]
        self._bus = Bus()
        self.socket = self._bus.connect(zmq.SUB, first, topics)
        for address in others:
            self.socket.connect(address.endpoint)

    def receive(self, timeout: float | None = None) -> Any:
        """The next Crops, Models, CameraChanged or Preview; None after `timeout` seconds."""
        from streamrec.protocol.events import CameraChanged
        from streamrec.protocol.messages import Crops, Models, Settled  # `status` needs no NumPy

        if not self.socket.poll(None if timeout is None else round(1000 * timeout)):
            return None
        kinds = Crops | Models | CameraChanged | Preview | Settled
        return decode(self.socket.recv_multipart()[-1], kinds)

    def close(self) -> None:
        self._bus.close()


def _listening(config: Config, kind: str) -> list[Address]:
    endpoints = Endpoints(config)
    try:
        paths = sorted(path for path in endpoints.folder.iterdir() if path.suffix == f".{kind}")
    except FileNotFoundError:
        return []
    except PermissionError:
        raise StreamrecError(f"{endpoints.folder}: only the daemon's user may ask this") from None
    return [*filter(is_listening, (endpoints.private(path.name) for path in paths))]


def is_listening(address: Address) -> bool:
    """A daemon that was killed leaves its sockets behind."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        return probe.connect_ex(str(address.path)) == 0


def ask(address: Address, timeout: float, query: bytes = b"") -> bytes:
    with Bus() as bus:
        line = bus.connect(zmq.REQ, address)
        line.send(query)
        if not line.poll(round(1000 * timeout)):
            raise StreamrecError(f"the daemon did not answer within {timeout:g} s")
        return line.recv()
