"""A `map` whose calls are Ray tasks, for `replay` and `evaluate`."""

import itertools
import logging
import os
import pickle
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import ray
import zmq
from ray.exceptions import RayError, RayTaskError

from streamrec.adapters import keys
from streamrec.adapters.bus import Address, Bus, Socket
from streamrec.adapters.processes import Map
from streamrec.errors import StreamrecError
from streamrec.fleet.cluster import Port, joined, pinned

AHEAD = 4  # calls for each CPU that may be under way, or done and waiting for their turn
PATIENCE = 60_000  # milliseconds that a task waits for the desk, before Ray starts it again
QUEUED = 30.0  # seconds that a task may wait for a core, before we say so

log = logging.getLogger(__name__)


@contextmanager
def ray_workers(address: str, files: Sequence[Path]) -> Iterator[Map]:
    """Refuses unless every node has the files, since a missing one would change the result."""
    with joined(address), Bus() as bus:
        nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        if not nodes:
            raise StreamrecError(f"Ray at {address} has no CPU to offer. Add a node.")
        _require(files, nodes)
        port = Port(keys.fresh())
        desk = Desk(bus.bind(zmq.REP, port.address, maxmsgsize=-1), port.address)
        try:
            yield desk.map
        finally:
            desk.close()


class Desk:
    """Hands out calls and takes in results. They hold faces, and Ray would send them in clear."""

    def __init__(self, socket: Socket, address: Address) -> None:
        self._socket, self._address = socket, address
        self._calls: dict[bytes, object] = {}
        self._results: dict[bytes, bytes] = {}
        self._begun: set[bytes] = set()
        self._tickets = (b"%d" % number for number in itertools.count())
        self._closed = threading.Event()
        self._clerk = threading.Thread(target=self._serve)
        self._clerk.start()

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        task = ray.remote(num_cpus=1, retry_exceptions=[zmq.Again])(_call)
        most = AHEAD * ray.cluster_resources()["CPU"]
        pending: deque[tuple[bytes, Any]] = deque()
        for item, ticket in zip(items, self._tickets, strict=False):
            self._calls[ticket] = function, item
            pending.append((ticket, task.remote(self._address, ticket, Path.cwd())))
            if len(pending) >= most:
                yield self._collect(*pending.popleft())
        yield from itertools.starmap(self._collect, pending)

    def close(self) -> None:
        self._closed.set()
        self._clerk.join()

    def _collect(self, ticket: bytes, task: Any) -> Any:
        if not ray.wait([task], timeout=QUEUED)[0] and ticket not in self._begun:
            log.warning("waiting for a Ray node with a whole core free. See `ray status`.")
        _outcome(task)
        del self._calls[ticket]
        return pickle.loads(self._results.pop(ticket))

    def _serve(self) -> None:
        while not self._closed.is_set():
            if self._socket.poll(100):
                ticket, *result = self._socket.recv_multipart()
                self._begun.add(ticket)
                if result:
                    self._results[ticket] = result[0]
                self._socket.send(b"" if result else pickle.dumps(self._calls.get(ticket)))


def _call(desk: Address, ticket: bytes, folder: Path) -> None:
    _enter(folder)
    with Bus() as bus:
        line = bus.connect(zmq.REQ, desk, rcvtimeo=PATIENCE)
        line.send(ticket)
        function, item = pickle.loads(line.recv())
        line.send_multipart([ticket, pickle.dumps(function(item))])
        line.recv()


def _require(files: Sequence[Path], nodes: list[dict[str, Any]]) -> None:
    here, task = _sizes(files, Path.cwd()), ray.remote(_sizes)
    asked = [task.options(**pinned(node["NodeID"])).remote(files, Path.cwd()) for node in nodes]
    for node, answer in zip(nodes, asked, strict=True):
        for file, ours, theirs in zip(files, here, _outcome(answer), strict=True):
            if ours != theirs:
                raise StreamrecError(
                    f"{file}: is missing or differs on the Ray node {node['NodeManagerAddress']}. "
                    "Every node needs the files at the same path."
                )


def _sizes(files: Sequence[Path], folder: Path) -> list[int | None]:
    _enter(folder)
    return [file.stat().st_size if os.access(file, os.R_OK) else None for file in files]


def _enter(folder: Path) -> None:
    with suppress(OSError):  # only a relative path needs it
        os.chdir(folder)


def _outcome(task: Any) -> Any:
    try:
        return ray.get(task)
    except RayError as error:
        cause = error.cause if isinstance(error, RayTaskError) else error
        problem = cause if isinstance(cause, StreamrecError) else f"{cause!r:.300}"
        raise StreamrecError(f"on a Ray node: {problem}") from None
