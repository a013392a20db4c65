"""Joins a running cluster, and makes the private addresses that its nodes can reach."""

import logging
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

import ray
from ray.exceptions import AuthenticationError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from streamrec.adapters.bus import Address, Keys
from streamrec.adapters.processes import ONE_THREAD
from streamrec.errors import StreamrecError


@contextmanager
def joined(address: str) -> Iterator[None]:
    """Whatever is started inside ends with the block, or with this process.

    Inside it `sys.stdout` leads to stderr, so keep the real one to print results.
    """
    _knock(address)
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(
            address,
            logging_level=logging.ERROR,
            log_to_driver=False,
            runtime_env={"env_vars": ONE_THREAD},
        )
    except AuthenticationError:
        raise StreamrecError(
            f"Ray at {address} and this machine do not share a token. "
            "Copy the head's ~/.ray/auth_token here, and use the same RAY_AUTH_MODE."
        ) from None
    except (ConnectionError, RuntimeError, RayError) as error:
        raise StreamrecError(
            f"cannot join Ray at {address}: {str(error).splitlines()[0]} "
            "This machine must be one of its nodes: see `ray start`."
        ) from None
    signal.signal(signal.SIGTERM, on_sigterm)  # Ray has put in its own
    try:
        # Ray prints news of a lost node on stdout, and has no setting for that.
        with redirect_stdout(sys.stderr):
            yield
    finally:
        ray.shutdown()


def _knock(address: str) -> None:
    """Ray would keep trying for many minutes."""
    host, _, port = address.rpartition(":")
    try:
        if host:
            socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except OSError as error:
        raise StreamrecError(
            f"cannot reach Ray at {address}: {error.strerror or error}. Start it with `ray start`."
        ) from None


def this_node() -> str:
    return str(ray.get_runtime_context().get_node_id())


def pinned(node: str) -> dict[str, object]:
    """The options of a task or actor that runs on this node, however full it is."""
    return {"num_cpus": 0, "scheduling_strategy": NodeAffinitySchedulingStrategy(node, soft=False)}


class Port:
    """A port at this node's address in the cluster, kept free for whoever listens on it next."""

    def __init__(self, keys: Keys) -> None:
        host = ray.util.get_node_ip_address()
        self._holder = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        # While this socket does not listen, ZeroMQ can bind beside it, and nothing gets the
        # number by chance.
        self._holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._holder.bind((host, 0))
        shown = f"[{host}]" if ":" in host else host
        self.address = Address(f"tcp://{shown}:{self._holder.getsockname()[1]}", keys)
