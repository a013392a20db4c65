"""Decodes what the reader has taken, and drops what has grown too old.

A feed can also sleep: `hold` keeps its packets undecoded, and the next `take` starts on them.
It works by the monotonic time of the clock that it is given, and tells others the Unix time.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from queue import Empty
from typing import Protocol

from streamrec.errors import Fault, StreamrecError
from streamrec.protocol.events import CameraChanged
from streamrec.stages.recogniser import Frame
from streamrec.video.reader import (
    MAX_QUEUED_PACKETS,
    Arrival,
    EndOfStream,
    HeldPackets,
    Reader,
    StreamClock,
)


@dataclass(frozen=True, slots=True)
class Lateness:
    """How late a packet is decides what is done with it."""

    late_s: float = 0.15  # only a frame every `sparse_s` is analysed
    sparse_s: float = 0.3
    stale_s: float = 0.4  # none is, and decoding skips ahead if a key frame is waiting
    hopeless_s: float = 5.0  # decoding stops until a key frame comes
    lull_s: float = 2.0  # of dropped frames, in which someone could leave and come back
    catch_up_s: float = 8.0  # after a sleep, no packet counts as late for this long
    redo_s: float = 2.0  # nor after rough frames had to be decoded again
    lagging_s: float = 0.25  # if the reader itself is this late, decoding pauses for `pause_s`
    pause_s: float = 0.1


LATENESS = Lateness()
MAX_BATCH_PACKETS = 50

SILENT_S = 1.0  # beyond its usual gaps, after which a stream is not sending
SLOW_S = 0.6  # between frames
HUNG_S = 12.0  # of silence: a stream times out before, but a device never does


class Clock(Protocol):
    """The module `time`, or a simulation of it."""

    def monotonic(self) -> float: ...

    def time(self) -> float: ...

    def sleep(self, seconds: float, /) -> None: ...


@dataclass(frozen=True, slots=True)
class Lull:
    """Nothing was analysed up to this frame's time, so no face can be said to have stayed."""

    frame: Frame


FeedItem = Frame | Lull | CameraChanged


class Feed:
    """`received` and `dropped` count frames; the owner may reset them."""

    def __init__(self, name: str, reader: Reader, clock: Clock) -> None:
        self.state: CameraChanged | None = None
        self.fault: Fault | None = None  # why it is down
        self.received = self.dropped = 0
        self.reached = self.key_reached = 0.0  # Unix times of the last packet and key frame played
        # The Unix time and the size of each recent packet that is no key frame.
        self.sizes: deque[tuple[float, int]] = deque(maxlen=MAX_QUEUED_PACKETS)
        self.codec = ""
        self._name, self._reader, self._clock = name, reader, clock
        self._held = HeldPackets()
        self._excused_until = -math.inf
        self._stream_clock = StreamClock()
        self._open = self._has_dropped = False
        self._last_item = self._last_frame = self._time = 0.0
        self._reader.start()

    def take(self, idle: bool, timeout: float) -> Iterator[FeedItem]:
        """What the next packet brings, in Unix time. Finish with each item before the next."""
        if self._held.arrivals:
            yield from self._play(self._held.take(), idle)
            return
        try:
            item = self._reader.queue.get(timeout=timeout)
        except Empty:
            if self._open and self._clock.monotonic() - self._last_item > HUNG_S:
                raise StreamrecError("the camera stopped sending") from None
            return
        yield from self._handle(item, idle)

    def drain(self, idle: bool, patient: bool) -> Iterator[Frame]:
        """The frames of what has arrived. If `patient`, none is dropped for being late."""
        if patient:
            self._excuse(LATENESS.catch_up_s)
        for _ in range(min(self._reader.queue.qsize(), MAX_BATCH_PACKETS)):
            yield from _frames(self._handle(self._reader.queue.get(), idle))

    def hold(self, cleared: float, wants_key: bool) -> Frame | None:
        """Keep what has arrived. Frames up to the Unix time `cleared` will not be needed.

        With `wants_key`, the next key frame to pass that time is returned all the same.
        """
        held, now = self._held, self._clock.monotonic()
        cleared -= self._unix(now) - now
        self._excuse(LATENESS.catch_up_s)
        for _ in range(self._reader.queue.qsize()):
            if isinstance(item := self._reader.queue.get(), Arrival):
                self._last_item = now
                self._count(item)
                held.add(item)
                continue
            held = self._held = HeldPackets()  # their connection has ended
            list(self._handle(item, idle=False))
        if skipped := held.skip_to_key(cleared):
            held.arrivals[0].connection.decoder.release()
        frames: list[Frame] = []
        # A frame may come out only after the next few have gone in.
        while held.is_overfull(cleared) or (skipped and wants_key and held.arrivals and not frames):
            frames = list(_frames(self._play(held.take(), idle=False))) or frames
        return frames[-1] if frames and wants_key else None

    def allow_batches(self, allowed: bool) -> None:
        """Whether packets may be read a fifth of a second late, which costs less."""
        self._reader.allow_naps(allowed)

    def await_batch(self, usual_s: float) -> None:
        """Sleep for so long, or until the reader has a batch, so that the two delays never add."""
        if self._reader.naps:
            self._reader.batch_ended.wait(1.5 * usual_s)
        else:
            self._clock.sleep(usual_s)
        self._reader.batch_ended.clear()

    def close(self) -> None:
        """The camera is let go at its next packet. Take nothing after this."""
        self._reader.stopping.set()

    @property
    def is_up(self) -> bool:
        return bool(self.state and self.state.up)

    @property
    def is_sending(self) -> bool:
        silence = self._clock.monotonic() - self._reader.latest
        return self.is_up and silence < SILENT_S + 2 * self._reader.usual_gap

    @property
    def is_catching_up(self) -> bool:
        """Whether its frames are late because it chose to put off decoding."""
        return self._clock.monotonic() < self._excused_until

    @property
    def is_slow(self) -> bool:
        """Whether someone could come and go between two of its frames."""
        return self._reader.usual_gap > SLOW_S

    def _handle(
        self, item: Arrival | EndOfStream | Fault | Exception, idle: bool
    ) -> Iterator[FeedItem]:
        self._last_item = self._clock.monotonic()
        match item:
            case Arrival():
                self._count(item)
                yield from self._play(item, idle)
            case EndOfStream():
                self._open = False
                yield from self._fresh(item.decoder.flush(), self._last_item, self._last_item)
                item.seen.set()
            case Fault():
                yield from self._set_state(item, self._clock.time())
            case Exception():
                raise item

    def _count(self, arrival: Arrival) -> None:
        self.received += 1
        if not arrival.packet.is_keyframe:
            self.sizes.append((self._unix(arrival.time), arrival.packet.size))

    def _play(self, arrival: Arrival, idle: bool) -> Iterator[FeedItem]:
        self._open, due = True, self._due(arrival)
        self.reached = self._unix(due)
        if arrival.packet.is_keyframe:
            self.key_reached = self.reached
        frames = self._decode(arrival, max(due, self._excused_until), idle and self.is_up)
        if arrival.after_timeout and not self.is_slow:
            self.dropped += len(frames)  # or a stalled camera would seem to be live again
        else:
            yield from self._fresh(frames, max(due, self._excused_until), arrival.time)
        if fault := arrival.connection.check_pictures(arrival.time):
            yield from self._set_state(fault, self._clock.time())

    def _unix(self, monotonic: float) -> float:
        return monotonic + (self._clock.time() - self._clock.monotonic())

    def _set_state(self, fault: Fault | None, at: float) -> Iterator[CameraChanged]:
        if not self.state or fault != self.fault:
            self.fault, reason = fault, str(fault or "connected")
            self.state = CameraChanged(time=at, camera=self._name, up=not fault, reason=reason)
            yield self.state

    def _due(self, arrival: Arrival) -> float:
        """When the packet would have been read, had nothing held it up."""
        clock = self._stream_clock = arrival.connection.clock
        if clock.lag > LATENESS.lagging_s:
            # On a busy machine our work can hold the reader up, and the delay would grow unseen
            # in the socket. Let it run free; any lag that is left then is the source's own,
            # unless it is falling: then the reader is still working through old packets.
            before = clock.lag
            self._clock.sleep(LATENESS.pause_s)
            if not LATENESS.lagging_s < clock.lag < before - LATENESS.pause_s:
                clock.settle()
        return min(arrival.time, arrival.stamp + clock.offset)

    def _decode(self, arrival: Arrival, due: float, idle: bool) -> list[Frame]:
        connection = arrival.connection
        now, key_waits = self._clock.monotonic(), self._reader.latest_key > arrival.time
        is_hopeless = now - max(arrival.time, self._excused_until) > LATENESS.hopeless_s
        if is_hopeless or (now - due > LATENESS.stale_s and key_waits):
            self._drop()
            connection.decoder.resync()
            connection.blind_since = None  # the fault is ours
            return []
        was_rough = connection.stream.is_rough
        if frames := connection.decoder.decode(arrival.packet, idle):
            connection.gave_picture, self.codec = True, connection.stream.codec.name
        if was_rough and not connection.stream.is_rough:
            self._excuse(LATENESS.redo_s)
        return frames

    def _excuse(self, seconds: float) -> None:
        """For so long no packet counts as late, since the delay was our own choice."""
        self._excused_until = max(self._excused_until, self._clock.monotonic() + seconds)

    def _drop(self) -> None:
        self.dropped += 1
        self._has_dropped = True

    def _fresh(self, frames: Iterable[Frame], due: float, arrived: float) -> Iterator[FeedItem]:
        for frame in frames:
            now = self._clock.monotonic()
            is_dense = now - self._last_frame < LATENESS.sparse_s
            if now - due > (LATENESS.late_s if is_dense else LATENESS.stale_s):
                self._drop()
                continue
            self._last_frame = now
            # After a jump the offset may be wrong, but no frame is later than its packet.
            taken = min(frame.time + self._stream_clock.offset, arrived)
            is_after_lull = self._has_dropped and 0 < self._time < taken - LATENESS.lull_s
            self._has_dropped = False
            self._time = min(max(taken, self._time + 0.001), now)
            unix = round(self._unix(self._time), 4)
            yield from self._set_state(None, unix)
            if is_after_lull:
                yield Lull(Frame(round(unix - 0.001, 4), frame.picture))
            yield Frame(unix, frame.picture)


def _frames(items: Iterator[FeedItem]) -> Iterator[Frame]:
    return (item for item in items if isinstance(item, Frame))
