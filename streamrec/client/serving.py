"""For the daemon's own workers that subscribe to it and pass events on."""

import signal
import threading
import time
from collections.abc import Callable, Iterator

from streamrec.client.subscriber import Item, Subscriber

RECEIVE_TIMEOUT_S = 0.5  # short, so that a worker can still close in the time it has to stop
DRAIN_S = 0.1  # for a stopping daemon's final events to arrive


def until_stopped(
    events: Subscriber, is_busy: Callable[[], bool] = lambda: False
) -> Iterator[Item | None]:
    """Each item, or None after a wait, until SIGTERM. There is no wait if busy."""
    # An exception from the handler would lose the event in hand, often the last `left`.
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    while not stopping.is_set():
        yield events.receive(0 if is_busy() else RECEIVE_TIMEOUT_S)
    deadline = time.monotonic() + DRAIN_S
    while item := events.receive(max(deadline - time.monotonic(), 0)):
        yield item
