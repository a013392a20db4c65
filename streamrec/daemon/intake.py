"""The input of an estimator or the matcher: checked, never far behind, and never left hanging.

`Intake` is the logic, and takes the time as an argument. `serve` gives it a socket and a clock.
"""

import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import zmq

from streamrec.adapters.bus import waiting
from streamrec.daemon.worker import Worker
from streamrec.protocol.codec import ProtocolError, decode
from streamrec.protocol.events import CameraChanged
from streamrec.protocol.messages import Crops, Models

STALE_S = 0.2  # in the backlog, after which a frame is dropped
TRANSIT_S = 0.35  # what a frame may take to get here; more counts as time in the backlog
SILENCE_S = 4.0  # capture speaks every second, and twice a second while it has tracks
MAX_FAILURES = 3  # frames of a camera that may fail in a row, before it counts as down

F = TypeVar("F", Crops, Models)


def _has_anyone(message: Crops | Models | CameraChanged) -> bool:
    match message:
        case Crops(faces=listed) | Models(tracks=listed):
            return bool(listed or message.bodies)
    return False


def _may_drop(message: Crops | Models | CameraChanged) -> bool:
    """An empty one ends tracks, and costs next to nothing. A snapshot is not taken twice."""
    return _has_anyone(message) and not getattr(message, "snapshot", None)


def _takes_computing(message: Crops | Models | CameraChanged) -> bool:
    match message:
        case Crops(faces=faces):
            return any(face.view for face in faces)
        case Models(tracks=tracks):
            return any(track.model for track in tracks)
    return False


class FrameQueue(Generic[F]):
    """Ages are by our own clock, since another host's may be wrong."""

    def __init__(self) -> None:
        self._queue: deque[tuple[float, F | CameraChanged]] = deque()

    def __bool__(self) -> bool:
        return bool(self._queue)

    def add(self, messages: list[F | CameraChanged], now: float) -> None:
        self._queue.extend((now, message) for message in messages)

    def drop_stale(self, now: float) -> int:
        """Returns how many. The newest stays, since a late frame is better than none at all."""
        queue, before = self._queue, len(self._queue)
        while len(queue) > 1 and now - queue[0][0] > STALE_S and _may_drop(queue[0][1]):
            queue.popleft()
        return before - len(queue)

    def take(self) -> F | CameraChanged:
        return self._queue.popleft()[1]


@dataclass(frozen=True, slots=True)
class _LastMessage:
    heard: float  # by our clock
    time: float  # by the camera's


class Silence(Generic[F]):
    """Says what a silent sender cannot: that its tracks have ended, or that its camera is down."""

    def __init__(self, kind: type[F]) -> None:
        self._kind: type[F] = kind
        self._cameras: dict[str, _LastMessage] = {}
        self._tracks: dict[str, _LastMessage] = {}

    def handle(self, message: F | CameraChanged, now: float) -> list[F | CameraChanged]:
        """The message, after word that its camera is up if only a frame shows that."""
        known = isinstance(message, CameraChanged) or message.camera in self._cameras
        if not known and not _has_anyone(message):  # the stage before may have made it up
            return [message]
        word = self._cameras[message.camera] = _LastMessage(now, message.time)
        match message:
            case CameraChanged(up=False):
                del self._cameras[message.camera]
                self._tracks.pop(message.camera, None)
            case Crops() | Models() if not _has_anyone(message):
                self._tracks.pop(message.camera, None)
            case Crops() | Models():
                self._tracks[message.camera] = word
        if known:
            return [message]
        up = CameraChanged(time=message.time, camera=message.camera, up=True, reason="connected")
        return [up, message]

    def overdue(self, now: float) -> list[F | CameraChanged]:
        reason = "nothing is heard from its capture or estimator"
        return [self._kind(camera, at, ()) for camera, at in _expire(self._tracks, now)] + [
            CameraChanged(time=at, camera=camera, up=False, reason=reason)
            for camera, at in _expire(self._cameras, now)
        ]


def _expire(words: dict[str, _LastMessage], now: float) -> list[tuple[str, float]]:
    late = {camera: word for camera, word in words.items() if now - word.heard > SILENCE_S}
    for camera in late:
        del words[camera]
    return [(camera, word.time + now - word.heard) for camera, word in late.items()]


class Intake(Generic[F]):
    """Feeds `handle`, and adds what comes in and what is lost to `counts`."""

    def __init__(
        self,
        kind: type[F],
        handle: Callable[[F | CameraChanged], None],
        counts: Counter[str],
        complain: Callable[[str], None],
    ) -> None:
        self.backlog: FrameQueue[F] = FrameQueue()
        self._silence: Silence[F] = Silence(kind)
        self._handle: Callable[[F | CameraChanged], None] = handle
        self._expected: Any = kind | CameraChanged
        self._counts, self._complain = counts, complain
        self._failures: Counter[str] = Counter()  # in a row, by camera

    def receive(self, data: bytes, now: float, senders_time: float | None = None) -> None:
        """`senders_time` is the Unix time, if every sender is known to share our clock."""
        try:
            message = decode(data, self._expected)
        except ProtocolError as error:
            self._counts["malformed"] += 1
            self._complain(str(error))
            return
        self._counts["frames"] += message.type != "camera"
        sent = message.time + (0 if isinstance(message, CameraChanged) else message.held)
        late = max(senders_time - sent - TRANSIT_S, 0) if senders_time else 0
        self.backlog.add(self._silence.handle(message, now), now - late)

    def check_silence(self, now: float) -> None:
        self.backlog.add(self._silence.overdue(now), now)

    def step(self, now: float) -> F | None:
        """Handle the next message that is fresh enough, and return it if it is a frame."""
        self._counts["dropped"] += self.backlog.drop_stale(now)
        if not self.backlog:
            return None
        message = self.backlog.take()
        if not isinstance(message, CameraChanged):
            self._handle_frame(message)
            return message
        if not message.up:
            del self._failures[message.camera]
        if self._failures[message.camera] < MAX_FAILURES:
            self._handle(message)
        return None

    def _handle_frame(self, frame: F) -> None:
        try:
            self._handle(frame)
        except ProtocolError as error:  # well formed, yet of no use: from another recogniser, say
            self._fail(frame, "malformed", f"unusable {frame.type}: {error}")
        except (ArithmeticError, ValueError) as error:  # NumPy's LinAlgError is a ValueError
            self._fail(frame, "failed", f"numerical failure: {error!s:.200}")
        else:
            if _takes_computing(frame) and self._failures.pop(frame.camera, 0) >= MAX_FAILURES:
                self._announce(frame, True, "connected")

    def _fail(self, frame: F, count: str, problem: str) -> None:
        self._counts[count] += 1
        self._complain(problem)
        self._failures[frame.camera] += 1
        if self._failures[frame.camera] == MAX_FAILURES:
            self._announce(frame, False, problem)

    def _announce(self, frame: F, up: bool, reason: str) -> None:
        self._handle(CameraChanged(time=frame.time, camera=frame.camera, up=up, reason=reason))


def serve(
    worker: Worker,
    kind: type[F],
    handle: Callable[[F | CameraChanged], None],
    before_each: Callable[[], None] = lambda: None,
) -> None:
    """Feed a stage for ever. `before_each` is also called once a second while nothing comes."""
    assert worker.job.inlet
    inlet = worker.bus.bind(zmq.PULL, worker.job.inlet, rcvhwm=100)
    intake = Intake(kind, handle, worker.counts, worker.complain)
    one_clock = not (worker.job.config.hosts.several or worker.job.config.ray)
    worker.beat()
    while True:
        if not intake.backlog:
            inlet.poll(int(1000 * worker.until_beat()) + 1)
        before_each()
        now = time.monotonic()
        for data, *_ in waiting(inlet):
            intake.receive(data, now, time.time() if one_clock else None)
        if worker.beat():
            intake.check_silence(now)
        if frame := intake.step(now):
            worker.finished(frame.time + frame.held)
