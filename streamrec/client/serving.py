"""For the daemon's own workers that subscribe to it and pass events on."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from streamrec.client.local import media
from streamrec.client.subscriber import Item, Subscriber
from streamrec.config import Config
from streamrec.errors import StreamrecError

RECEIVE_TIMEOUT_S = 0.5  # short, so that a worker can still close in the time it has to stop
DRAIN_S = 0.1  # for a stopping daemon's final events to arrive
SNAPSHOT_TIMEOUT_S = 1.5


def until_stopped(
    events: Subscriber, is_busy: Callable[[], bool] = lambda: False
) -> Iterator[tuple[Item | None, bool]]:
    """Each item, or None after a wait, with whether SIGTERM has come. There is no wait if busy."""
    # An exception from the handler would lose the event in hand, often the last `left`.
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    while not stopping.is_set():
        yield events.receive(0 if is_busy() else RECEIVE_TIMEOUT_S), stopping.is_set()
    deadline = time.monotonic() + DRAIN_S
    while item := events.receive(max(deadline - time.monotonic(), 0)):
        yield item, True


def snapshot(config: Config, track: str) -> bytes:
    """A JPEG of the track's scene, or nothing. A daemon that is stopping does not answer."""
    with suppress(StreamrecError):
        return media(config, track, SNAPSHOT_TIMEOUT_S).snapshot
    return b""
