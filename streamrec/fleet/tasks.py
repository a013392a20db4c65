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

from streamrec.adapters import credentials
from streamrec.adapters.bus import Address, Bus, Socket
from streamrec.adapters.processes import Map
from streamrec.errors import StreamrecError
from streamrec.fleet.cluster import Port, joined, pinned

CALLS_PER_CPU = 4  # that may be under way, or done and waiting for their turn
SERVER_TIMEOUT_MS = 60_000  # after which Ray starts a task again
QUEUED_NOTICE_S = 30.0  # that a task may wait for a core, before we say so

log = logging.getLogger(__name__)


@contextmanager
def ray_workers(address: str, files: Sequence[Path]) -> Iterator[Map]:
    """Refuses unless every node has the files, since a missing one would change the result."""
    with joined(address), Bus() as bus:
        nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        if not nodes:
            raise StreamrecError(f"Ray at {address} has no CPU to offer. Add a node.")
        _require(files, nodes)
        port = Port(credentials.fresh_keys())
        server = CallServer(bus.bind(zmq.REP, port.address, maxmsgsize=-1), port.address)
        try:
            yield server.map
        finally:
            server.close()


class CallServer:
    """Hands out calls and takes in results. They hold faces, and Ray would send them in clear."""

    def __init__(self, socket: Socket, address: Address) -> None:
        self._socket, self._address = socket, address
        self._calls: dict[bytes, object] = {}
        self._results: dict[bytes, bytes] = {}
        self._begun: set[bytes] = set()
        self._call_ids = (b"%d" % number for number in itertools.count())
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        task = ray.remote(num_cpus=1, retry_exceptions=[zmq.Again])(_call)
        most = CALLS_PER_CPU * ray.cluster_resources()["CPU"]
        pending: deque[tuple[bytes, Any]] = deque()
        for item, call_id in zip(items, self._call_ids, strict=False):
            self._calls[call_id] = function, item
            pending.append((call_id, task.remote(self._address, call_id, Path.cwd())))
            if len(pending) >= most:
                yield self._collect(*pending.popleft())
        yield from itertools.starmap(self._collect, pending)

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    def _collect(self, call_id: bytes, task: Any) -> Any:
        if not ray.wait([task], timeout=QUEUED_NOTICE_S)[0] and call_id not in self._begun:
            log.warning("waiting for a Ray node with a whole core free. See `ray status`.")
        _outcome(task)
        del self._calls[call_id]
        return pickle.loads(self._results.pop(call_id))

    def _serve(self) -> None:
        while not self._closed.is_set():
            if self._socket.poll(100):
                call_id, *result = self._socket.recv_multipart()
                self._begun.add(call_id)
                if result:
                    self._results[call_id] = result[0]
                self._socket.send(b"" if result else pickle.dumps(self._calls.get(call_id)))


def _call(server: Address, call_id: bytes, folder: Path) -> None:
    _enter(folder)
    with Bus() as bus:
        socket = bus.connect(zmq.REQ, server, rcvtimeo=SERVER_TIMEOUT_MS)
        socket.send(call_id)
        function, item = pickle.loads(socket.recv())
        socket.send_multipart([call_id, pickle.dumps(function(item))])
        socket.recv()


def _require(files: Sequence[Path], nodes: list[dict[str, Any]]) -> None:
    here, task = _sizes(files, Path.cwd()), ray.remote(_sizes)
    answers = [task.options(**pinned(node["NodeID"])).remote(files, Path.cwd()) for node in nodes]
    for node, answer in zip(nodes, answers, strict=True):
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
