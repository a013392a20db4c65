"""What every worker has: a way in, a way out, a tap, and a line to its supervisor."""

import math
import pkgutil
import socket
import sys
import time
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import zmq

from streamrec.adapters.bus import REDIAL_S, Broadcast, Bus, Socket, offer
from streamrec.daemon.roles import Job
from streamrec.errors import Fault, StreamrecError, require_extra
from streamrec.protocol.codec import Message, encode
from streamrec.protocol.monitoring import BEAT_S, BLOCKED, Health

TOKEN_BYTES = 8  # before each message to the supervisor, to say whose it is
BLOCKED_S = 2.0  # for which the next stage may take nothing, before we count as waiting for it


@dataclass(frozen=True, slots=True)
class Launch:
    """What one process is started with."""

    job: Job
    token: bytes
    prefix: str  # of the track ids that a matcher gives out


def work(launch: Launch) -> None:
    """The whole of a worker's process, wherever that was launched."""
    role, config = launch.job.role, launch.job.config
    where = f"on {socket.gethostname()}: " if config.ray else ""
    with Bus() as bus:
        worker = Worker(launch, bus)
        try:
            if role.extra:
                require_extra(role.extra)
            arguments = (worker,) if role.takes_worker else (config, worker.beat)
            pkgutil.resolve_name(role.entry)(*arguments)
        except StreamrecError as error:
            worker.tell(Health(state="restarting", error=f"{where}{error}"))
            sys.exit(1)
        except Exception as error:  # its text is not fit for `status`, as it might hold a password
            crash = f"{where}{launch.job.label} crashed with {type(error).__name__}"
            worker.tell(Health(state="restarting", error=crash))
            raise


class Worker:
    def __init__(self, launch: Launch, bus: Bus) -> None:
        self.launch, self.job, self.bus = launch, launch.job, bus
        self.state = "running"  # what `beat` reports, unless it is told otherwise
        self.counts: Counter[str] = Counter()  # frames, dropped, malformed, failed
        self.error = ""
        self.camera_up = False
        self.fault: Fault | None = None
        self._inbox = bus.connect(zmq.PUSH, self.job.inbox, linger=500)
        self._reported: object = None
        self._beaten = time.monotonic()
        self._delay = 0.0

    @cached_property
    def tap(self) -> Broadcast:
        return Broadcast(self.bus.connect(zmq.XPUB, self.job.tap, sndhwm=200, linger=200))

    def tell(self, message: Message) -> None:
        """Waits rather than lose anything."""
        self._inbox.send(self.launch.token + encode(message))

    def until_beat(self) -> float:
        return max(self._beaten + BEAT_S - time.monotonic(), 0)

    def beat(self, state: str = "", error: str = "") -> bool:
        """Report, if that is due. Only the loop that does the work may call this."""
        self.error = error or self.error
        state = state or self.state
        if (news := (state, self.camera_up, self.fault)) == self._reported and self.until_beat():
            return False
        now = time.monotonic()
        health = Health(state=state, error=self.error, camera_up=self.camera_up, fault=self.fault)
        figures: dict[str, Any] = {"seconds": now - self._beaten, **self.counts}
        self.tell(replace(health, delay=self._delay, **figures))
        self.counts.clear()
        self._reported, self._beaten, self._delay, self.error = news, now, 0.0, ""
        return True

    def complain(self, error: str) -> None:
        self.error = error

    def finished(self, frame_time: float) -> None:
        self._delay = max(self._delay, time.time() - frame_time)


class Outlet:
    """The way to the next stage. Making one waits for that, so that no first frame is lost."""

    def __init__(self, worker: Worker, queue: int) -> None:
        self._worker, self._queue = worker, queue
        self._blocked_since = math.inf
        self._dial()
        while not self._socket.poll(round(1000 * BEAT_S), zmq.POLLOUT):
            worker.beat("waiting")
            self._redial()

    def send(self, message: Message) -> None:
        if offer(self._socket, encode(message)):
            self._worked, self._blocked_since = time.monotonic(), math.inf
            self._worker.state = "running"
            return
        self._blocked_since = min(self._blocked_since, time.monotonic())
        if time.monotonic() - self._blocked_since > BLOCKED_S:
            self._worker.state = "waiting"
        self._worker.counts["dropped"] += message.type != "camera"
        self._worker.error = BLOCKED
        self._redial()

    def _dial(self) -> None:
        address = self._worker.job.outlet
        assert address
        # Whatever queues up is old by the time it is read, so keep little, and none for nobody.
        options = {"immediate": 1, "sndhwm": self._queue, "sndbuf": 2**18, "linger": 200}
        self._socket: Socket = self._worker.bus.connect(zmq.PUSH, address, **options)
        self._worked = time.monotonic()

    def _redial(self) -> None:
        if time.monotonic() - self._worked > REDIAL_S:
            self._socket.close(linger=0)
            self._dial()
