"""Decodes what the reader has taken, and drops what has grown too old."""

import time
from collections.abc import Iterator
from queue import Empty

from streamrec.config import Camera
from streamrec.errors import StreamrecError
from streamrec.protocol.events import CameraChanged
from streamrec.stages.recogniser import Frame
from streamrec.video.reader import FILE_ENDED, Arrival, Clock, Connection, Ending, Outage, Reader

# How late a packet is decides what is done with it.
LATE_S = 0.15  # only a frame every SPARSE_S is analysed
STALE_S = 0.4  # none is, and decoding skips ahead if a key frame is waiting
HOPELESS_S = 5.0  # decoding stops until a key frame comes
SPARSE_S = 0.3

LAGGING_S, PAUSE_S = 0.25, 0.1  # if the reader lags this much, decoding pauses this long

HUNG_S = 12.0  # of silence: a stream times out before, but a device never does

# A connection is blind while its packets give no picture, other than by the packet gate's choice.
BROKEN_S = 1.0  # then one that has given pictures is opened again: its codec may have changed
KEY_NOTICE_S = 5.0  # then one that needs a key frame counts as down, and waits
KEY_WAIT_S = 120.0  # then it is opened again, which does a healthy camera no harm

AWAITS_KEY_FRAME = "waiting for a key frame. Set the camera to send one every few seconds"
SAMPLE_WAIT_S = 10.0


class Feed:
    """`received` and `dropped` count frames; the owner may reset them."""

    def __init__(self, name: str, camera: Camera) -> None:
        self.state: CameraChanged | None = None
        self.received = self.dropped = 0
        self._name = name
        self._reader = Reader(camera)
        self._clock = Clock()
        self.codec = ""
        self._open = False
        self._last_item = self._last_frame = self._time = 0.0
        self._reader.start()

    def take(self, idle: bool, timeout: float) -> Iterator[Frame | CameraChanged]:
        """What the next packet brings, in Unix time. Finish with each item before the next."""
        try:
            item = self._reader.queue.get(timeout=timeout)
        except Empty:
            if self._open and time.monotonic() - self._last_item > HUNG_S:
                raise StreamrecError("the camera stopped sending") from None
            return
        self._last_item = time.monotonic()
        match item:
            case Arrival():
                self._open, due = True, self._due(item)
                yield from self._fresh(self._decode(item, due, idle and self._up), due)
                yield from self._watch_for_blindness(item.connection, item.time)
            case Ending():
                self._open = False
                yield from self._fresh(item.decoder.flush(), self._last_item)
                item.seen.set()
            case Outage():
                yield from self._set_state(False, item.reason, time.time())
            case Exception():
                raise item

    def close(self) -> None:
        """The camera is let go at its next packet. Take nothing after this."""
        self._reader.stopping.set()

    @property
    def _up(self) -> bool:
        return bool(self.state and self.state.up)

    def _set_state(self, up: bool, reason: str, at: float) -> Iterator[CameraChanged]:
        if not self.state or (self.state.up, self.state.reason) != (up, reason):
            self.state = CameraChanged(time=at, camera=self._name, up=up, reason=reason)
            yield self.state

    def _due(self, arrival: Arrival) -> float:
        """When the packet would have been read, had nothing held it up."""
        clock = self._clock = arrival.connection.clock
        if clock.lag > LAGGING_S:
            # On a busy machine our work can hold the reader up, and the delay would grow unseen
            # in the socket. Let it run free; any lag that is left then is the source's own.
            time.sleep(PAUSE_S)
            clock.settle()
        return min(arrival.time, arrival.stamp + clock.offset)

    def _decode(self, arrival: Arrival, due: float, idle: bool) -> Iterator[Frame]:
        self.received += 1
        connection = arrival.connection
        now, key_waits = time.monotonic(), self._reader.latest_key > arrival.time
        if now - arrival.time > HOPELESS_S or (now - due > STALE_S and key_waits):
            self.dropped += 1
            connection.decoder.resync()
            connection.blind_since = None  # the fault is ours
            return
        for frame in connection.decoder.decode(arrival.packet, idle):
            connection.gave_picture, self.codec = True, connection.stream.video.codec_context.name
            yield frame

    def _watch_for_blindness(self, connection: Connection, now: float) -> Iterator[CameraChanged]:
        stream, synced = connection.stream, connection.decoder.synced
        if synced and not stream.is_failing:
            connection.blind_since = None
            return
        connection.blind_since = connection.blind_since or now
        blind, awaiting = now - connection.blind_since, f"{stream.name}: {AWAITS_KEY_FRAME}"
        if synced and connection.gave_picture and blind > BROKEN_S:
            connection.fault = f"{stream.name}: its video can no longer be decoded"
        elif blind > KEY_WAIT_S:
            connection.fault = awaiting
        elif blind > KEY_NOTICE_S:
            yield from self._set_state(False, awaiting, time.time())

    def _fresh(self, frames: Iterator[Frame], due: float) -> Iterator[Frame | CameraChanged]:
        for frame in frames:
            now = time.monotonic()
            if now - due > (LATE_S if now - self._last_frame < SPARSE_S else STALE_S):
                self.dropped += 1
                continue
            self._last_frame = now
            # After a jump the offset may be wrong, so keep between the last frame's time and now.
            self._time = min(max(frame.time + self._clock.offset, self._time + 0.001), now)
            unix = round(self._time + time.time() - now, 4)
            yield from self._set_state(True, "connected", unix)
            yield Frame(unix, frame.picture)

    def sample(self, seconds: float) -> Iterator[Frame]:
        """The first seconds of video, and then it closes. Raises what would put the camera down."""
        deadline, first = time.monotonic() + SAMPLE_WAIT_S + seconds, None
        try:
            while time.monotonic() < deadline:
                for item in self.take(idle=False, timeout=0.1):
                    if isinstance(item, Frame):
                        first = first or item.time
                        yield item
                        if item.time - first >= seconds:
                            return
                    elif first and item.reason == FILE_ENDED:
                        return
                    elif not item.up and not item.reason.endswith(AWAITS_KEY_FRAME):
                        raise StreamrecError(item.reason)
        finally:
            self.close()
        if not self._up:
            raise StreamrecError(self.state.reason if self.state else "it sends no picture")
        if time.monotonic() - self._last_frame > seconds:
            raise StreamrecError("the camera stopped sending")
