"""A thread that takes packets as they arrive, so that a busy decoder cannot hide its delay."""

import math
import threading
import time
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import cast

from av.container import InputContainer

from streamrec.adapters.live.clock import Clock, Pace
from streamrec.adapters.video import Decoder, Stream
from streamrec.adapters.video.source import LoginRefused
from streamrec.adapters.video.stream import Packet
from streamrec.config import Camera
from streamrec.errors import StreamrecError

FIRST_RETRY, LONGEST_RETRY = 0.5, 4.0
LOGIN_RETRY = 30.0  # cameras lock an account that keeps failing
STEADY = 10.0  # seconds of video after which the next failure counts as the first
MOST_WAITING = 500  # packets


@dataclass(frozen=True, slots=True)
class Arrival:
    packet: Packet
    time: float  # monotonic
    stamp: float  # in the stream's time, and in the order of decoding
    decoder: Decoder
    clock: Clock


@dataclass(frozen=True, slots=True)
class Ending:
    """The stream stays open until `seen` is set, since its decoder may still be at work."""

    decoder: Decoder
    seen: threading.Event = field(default_factory=threading.Event)


@dataclass(frozen=True, slots=True)
class Outage:
    reason: str


class Reader(threading.Thread):
    def __init__(self, camera: Camera) -> None:
        super().__init__(daemon=True)
        self.queue: SimpleQueue[Arrival | Ending | Outage | Exception] = SimpleQueue()
        self.latest_key = -math.inf  # when the newest key frame arrived
        self._camera = camera
        self._packets = 0

    def run(self) -> None:
        try:
            self._keep_open()
        except Exception as error:
            self.queue.put(error)

    def _keep_open(self) -> None:
        retry = FIRST_RETRY
        while True:
            started, before = time.monotonic(), self._packets
            try:
                self._play()
                self.queue.put(Outage("the file ended"))
                return
            except StreamrecError as error:
                self.queue.put(Outage(str(error)))
                if self._packets > before and time.monotonic() - started > STEADY:
                    retry = FIRST_RETRY
                time.sleep(LOGIN_RETRY if isinstance(error, LoginRefused) else retry)
                retry = min(2 * retry, LONGEST_RETRY)

    def _play(self) -> None:
        """Returns only at the end of a file that does not loop."""
        while True:
            before = self._packets
            with Stream(self._camera) as stream:
                recorded = _is_recording(stream)
                # HLS is live, but comes seconds at a time.
                pace = Pace() if recorded or stream.video.container.format.name == "hls" else None
                ending = Ending(Decoder(stream))
                try:
                    self._read(stream, ending.decoder, pace)
                finally:
                    self.queue.put(ending)
                    ending.seen.wait()
            if self._packets == before:
                raise StreamrecError(f"{stream.name}: sends no video")
            if not recorded:
                raise StreamrecError(f"{stream.name}: the stream ended")
            if not self._camera.loop:
                return

    def _read(self, stream: Stream, decoder: Decoder, pace: Pace | None) -> None:
        clock, period = Clock(), stream.period
        stamp = -period
        for packet in stream.packets():
            stamp = _stamp(stream, packet, following=stamp + period)
            if pace and (wait := pace.wait(stamp, time.monotonic())):
                time.sleep(wait)
            while self.queue.qsize() > MOST_WAITING:
                time.sleep(period)
            now = time.monotonic()
            clock.observe(stamp, now)
            if packet.is_keyframe:
                self.latest_key = now
            self._packets += 1
            self.queue.put(Arrival(packet, now, stamp, decoder, clock))
        if pace:
            time.sleep(min(period, 1))  # the last frame lasts as long as any other


def _is_recording(stream: Stream) -> bool:
    """A file may come over HTTP too, and far faster than it should be played."""
    length = cast(InputContainer, stream.video.container).duration
    return stream.is_file or (stream.name.startswith("http") and bool(length))


def _stamp(stream: Stream, packet: Packet, following: float) -> float:
    if packet.dts is not None:
        return stream.seconds(packet.dts)
    return following if packet.pts is None else min(stream.seconds(packet.pts), following)
