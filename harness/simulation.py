"""Plays files as a live camera's two streams, on a simulated clock, so that nothing waits.

Only the threads that read the network are replaced. All from their queues on is the real thing.
"""

import math
from collections import deque
from dataclasses import dataclass, field
from queue import Empty

from streamrec.config import Camera
from streamrec.protocol.events import CameraChanged
from streamrec.stages.recogniser import Frame
from streamrec.video import Decoder, Stream
from streamrec.video.address import sub_camera
from streamrec.video.feed import Feed, Lull
from streamrec.video.reader import Connection, Reader
from streamrec.video.substream import Stayed, StreamProblem, TwoFeeds

START_S = 1000.0


@dataclass(frozen=True)
class Broadcast:
    file: object
    delay_s: float = 0.0
    silent: tuple[float, float] = 0.0, 0.0  # from when and until when its packets are lost
    ends_s: float = math.inf  # then it goes down


class _Time:
    """The feeds' clock. `work` gives the seconds that computing has taken so far."""

    def __init__(self, work):
        self._work, self._slept = work, START_S - work()
        self.readers = []

    def monotonic(self):
        return self._slept + self._work()

    time = monotonic

    def sleep(self, seconds):
        self._slept += seconds
        for reader in self.readers:
            reader.qsize()


class _Reader(Reader):
    """It is its own queue, which fills as the time passes."""

    def __init__(self, camera, every_frame, broadcast, clock):
        super().__init__(camera)
        self.queue, self._arrived, self._time = self, deque(), clock
        self.stream = stream = _Counted(camera)
        self._connection = Connection(stream, Decoder(stream, every_frame))
        stamped = ((stream.seconds(packet.dts), packet) for packet in stream.packets())
        self._ends = START_S + broadcast.ends_s
        self._coming = deque(
            (START_S + broadcast.delay_s + stamp, stamp, packet)
            for stamp, packet in stamped
            if not broadcast.silent[0] <= stamp < broadcast.silent[1]
        )

    def start(self):
        self._time.readers.append(self)

    def put(self, item):
        self._arrived.append(item)

    def qsize(self):
        while self._coming and self._coming[0][0] <= self._time.monotonic():
            now, stamp, packet = self._coming.popleft()
            if now < self._ends:
                self._deliver(packet, now, stamp, self._connection)
            else:
                self.put(self.stream.error("unreachable", "the stream ended").fault)
        return len(self._arrived)

    def get(self, timeout=0):
        if not self.qsize():
            due = self._coming[0][0] if self._coming else math.inf
            self._time.sleep(min(due - self._time.monotonic() + 1e-6, timeout))
        if not self._arrived:
            raise Empty
        return self._arrived.popleft()


class _Counted(Stream):
    decoded = 0

    def decode(self, packet):
        self.decoded += packet is not None
        return super().decode(packet)


@dataclass
class Watched:
    """Times count from `START_S`."""

    crops: list = field(default_factory=list)
    sent: list = field(default_factory=list)  # when each of them was ready
    states: list = field(default_factory=list)  # of the camera
    notices: list = field(default_factory=list)
    frames: list = field(default_factory=list)  # the times of those that were analysed
    decoded: int = 0  # packets of the main stream

    def note(self, item, capture, now):
        crops = []
        match item:
            case Frame():
                self.frames.append(item.time)
                crops = capture.handle(item)
            case Lull(frame):
                crops = capture.handle_lull(frame)
            case Stayed(stay, picture):
                crops = capture.handle_stay(stay, picture)
            case CameraChanged():
                self.states.append(item)
            case StreamProblem(problem):
                self.notices.append(problem)
        self.crops += crops
        self.sent += [now] * len(crops)
        return crops


def watch(
    pipeline, main, sub, seconds, work=lambda: 0.0, stall=(0.0, 0.0), answer=None, **settings
):
    """What capture makes of two broadcasts, or of one if `sub` is None.

    It does nothing from the first time of `stall` until the second, while packets still arrive.
    `answer` plays the later stages: given crops, it returns who is settled, or None.
    """
    clock, watched = _Time(work), Watched()
    camera = Camera(source=str(main.file), substream=sub and str(sub.file), **settings)
    capture = pipeline.capture("door", camera)
    source = Feed("door", _Reader(camera, False, main, clock), clock)
    if sub:
        small = Feed("door", _Reader(sub_camera(camera, camera.substream), True, sub, clock), clock)
        networks = pipeline.sub_stream_networks(camera)
        source = TwoFeeds(source, small, clock, camera, networks, capture.scheduler)
    while clock.monotonic() < START_S + seconds:
        if stall[0] <= (now := clock.monotonic() - START_S) < stall[1]:
            clock.sleep(stall[1] - now + 1e-6)
        for item in source.take(capture.idle, timeout=1):
            for crops in watched.note(item, capture, clock.monotonic()):
                if answer and (settled := answer(crops)):
                    capture.scheduler.settling.answer = settled
    watched.decoded = clock.readers[0].stream.decoded
    for each in clock.readers:
        each.stream.close()
    return watched
