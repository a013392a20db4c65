"""A thread that takes packets as they arrive, so that a busy decoder cannot hide its delay.

Waking for a packet costs more than reading it. So while nobody needs them at once, it takes them in
*batches*: it naps, reads what has gathered in the socket, and naps again once it has had to wait.
"""

import math
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from queue import SimpleQueue

from streamrec.config import Camera
from streamrec.errors import Fault, StreamrecError
from streamrec.video import Decoder, Stream
from streamrec.video.logins import HeldBack
from streamrec.video.source import READ_TIMEOUT_S
from streamrec.video.stream import Packet

MAX_CLOCK_DRIFT = 0.005  # how much slower than ours a camera's clock may run
MAX_BEHIND_S, MAX_AHEAD_S = 2.0, 5.0  # beyond these, a file's timestamps have jumped

FIRST_RETRY_S, LONGEST_RETRY_S = 0.5, 4.0
STEADY_S = 10.0  # of video, after which the next failure counts as the first
MAX_QUEUED_PACKETS = 500
AVERAGED_GAPS, MAX_PACKET_GAP_S = 8, 2.0  # between packets; a longer one is an outage

NAP_S = 0.165  # with the wait for the next packet, a batch spans a fifth of a second
# A read that took so long, of a packet that is so little late, has emptied the socket.
WAITED_S, PROMPT_S = 0.001, 0.1

MAX_HELD_S, MAX_HELD_BYTES = 10.0, 16_000_000  # older packets are decoded, to make room
KEYLESS_S = 60.0  # with no key frame for this long, holding packets only delays their decoding

# A connection is blind while its packets give no picture.
BROKEN_S = 1.0  # then one that has given pictures is opened again: its codec may have changed
KEY_NOTICE_S = 5.0  # then one that needs a key frame counts as down, and waits
REFRESH_NOTICE_S = 15.0  # the same with intra refresh, which may take two whole sweeps
REOPEN_WITHOUT_KEY_S = 120.0  # then it is opened again, which does a healthy camera no harm


class StreamClock:
    """A stream time plus `offset` is when that packet would have arrived with no delay."""

    def __init__(self) -> None:
        self.offset = math.inf
        self.lag = 0.0  # of the newest packet
        self._arrival = 0.0

    def observe(self, stream_time: float, arrival: float) -> None:
        seen = arrival - stream_time
        self.offset = min(seen, self.offset + MAX_CLOCK_DRIFT * (arrival - self._arrival))
        self.lag, self._arrival = seen - self.offset, arrival

    def settle(self) -> None:
        """Accept the lag: the source is that late, or its timestamps have jumped back."""
        self.offset, self.lag = self.offset + self.lag, 0.0


class Pace:
    """Says when each packet of a recording is due."""

    def __init__(self) -> None:
        self._offset = math.inf

    def wait(self, stream_time: float, now: float) -> float:
        if not -MAX_BEHIND_S < stream_time + self._offset - now < MAX_AHEAD_S:
            self._offset = now - stream_time
        return max(stream_time + self._offset - now, 0)


@dataclass(slots=True)
class Connection:
    """One opening of the camera. Set `fault` to have it closed, and opened again."""

    stream: Stream
    decoder: Decoder
    clock: StreamClock = field(default_factory=StreamClock)
    fault: Fault | None = None
    gave_picture: bool = False
    blind_since: float | None = None  # monotonic; when its packets ceased to give pictures

    def check_pictures(self, now: float) -> Fault | None:
        """Call it after each packet. Gives the fault of one that is blind but stays open."""
        stream, synced = self.stream, self.decoder.synced
        if synced and not stream.is_failing:
            self.blind_since = None
            return None
        self.blind_since = self.blind_since or now
        blind_s, remedy = now - self.blind_since, "Set it to send one every few seconds."
        awaiting = Fault("no_key_frame", stream.name, "waiting for a key frame", remedy)
        if synced and self.gave_picture and blind_s > BROKEN_S:
            self.fault = Fault("no_video", stream.name, "its video can no longer be decoded")
        elif blind_s > REOPEN_WITHOUT_KEY_S:
            self.fault = awaiting
        elif blind_s > (REFRESH_NOTICE_S if stream.may_refresh else KEY_NOTICE_S):
            return awaiting
        return None


@dataclass(frozen=True, slots=True)
class Arrival:
    packet: Packet
    time: float  # monotonic
    stamp: float  # in the stream's time, and in the order of decoding
    connection: Connection
    after_timeout: bool = False  # it may be far older than `time` says


class HeldPackets:
    """Those of a sleeping stream, from which it can be decoded at any moment."""

    def __init__(self) -> None:
        self.arrivals: deque[Arrival] = deque()
        self.bytes = 0
        self._keys: deque[Arrival] = deque()
        self._latest_key = math.inf  # or the first packet, while there is none

    def add(self, arrival: Arrival) -> None:
        self._latest_key = min(self._latest_key, arrival.time)
        self.arrivals.append(arrival)
        self.bytes += arrival.packet.size
        if arrival.packet.is_keyframe:
            self._keys.append(arrival)
            self._latest_key = arrival.time

    def take(self) -> Arrival:
        oldest = self.arrivals.popleft()
        self.bytes -= oldest.packet.size
        if self._keys and self._keys[0] is oldest:
            self._keys.popleft()
        return oldest

    def skip_to_key(self, cleared: float) -> bool:
        """Drop all before the last key frame that came by this time. True if there were any."""
        key = next((key for key in reversed(self._keys) if key.time <= cleared), None)
        count = len(self.arrivals)
        while key and self.arrivals[0] is not key:
            self.take()
        return len(self.arrivals) < count

    def is_overfull(self, cleared: float) -> bool:
        if not self.arrivals:
            return False
        is_keyless = cleared - self._latest_key > KEYLESS_S
        age = cleared - self.arrivals[0].time
        return self.bytes > MAX_HELD_BYTES or age > (0 if is_keyless else MAX_HELD_S)


@dataclass(frozen=True, slots=True)
class EndOfStream:
    """The stream stays open until `seen` is set, since its decoder may still be at work."""

    decoder: Decoder
    seen: threading.Event = field(default_factory=threading.Event)


class Reader(threading.Thread):
    def __init__(self, camera: Camera, every_frame: bool = False) -> None:
        super().__init__(daemon=True)
        self.queue: SimpleQueue[Arrival | EndOfStream | Fault | Exception] = SimpleQueue()
        self.latest = self.latest_key = -math.inf  # when the newest packet and key frame arrived
        self.usual_gap = 0.0  # seconds between packets
        self.stopping = threading.Event()
        self.naps = False  # whether the last packet was followed by one
        self.batch_ended = threading.Event()
        self._hurried = threading.Event()
        self._hurried.set()
        self._camera, self._every_frame = camera, every_frame
        self._packets = 0

    def allow_naps(self, allowed: bool) -> None:
        if allowed:
            self._hurried.clear()
        elif not self._hurried.is_set():
            self._hurried.set()

    def run(self) -> None:
        try:
            self._keep_open()
        except Exception as error:
            self.queue.put(error)

    def _keep_open(self) -> None:
        retry, was_refused = FIRST_RETRY_S, False
        while not self.stopping.is_set():
            started, before = time.monotonic(), self._packets
            try:
                self._play()
                self.queue.put(Fault("file_ended", "", "the file ended"))
                return
            except StreamrecError as error:
                if not (was_refused and isinstance(error, HeldBack)):  # which would be no news
                    self.queue.put(error.fault)
                was_refused = error.fault.code == "login"
                if self._packets > before and time.monotonic() - started > STEADY_S:
                    retry = FIRST_RETRY_S
                self.stopping.wait(retry)
                retry = min(2 * retry, LONGEST_RETRY_S)

    def _play(self) -> None:
        """Returns only at the end of a file that does not loop."""
        while True:
            before = self._packets
            with Stream(self._camera) as stream:
                recorded = stream.is_recording
                # HLS is live, but comes seconds at a time.
                pace = Pace() if recorded or stream.video.container.format.name == "hls" else None
                connection = Connection(stream, Decoder(stream, self._every_frame))
                ending = EndOfStream(connection.decoder)
                try:
                    self._read(connection, pace)
                finally:
                    self.queue.put(ending)
                    while not (ending.seen.wait(0.1) or self.stopping.is_set()):
                        pass
            if self._packets == before:
                raise stream.error("no_video", "sends no video")
            if not recorded:
                raise stream.error("unreachable", "the stream ended")
            if not self._camera.loop:
                return

    def _read(self, connection: Connection, pace: Pace | None) -> None:
        stream, period = connection.stream, connection.stream.period
        stamp, asked = -period, time.monotonic()
        for packet in stream.packets():
            if connection.fault or self.stopping.is_set():
                raise StreamrecError(connection.fault or "closed")
            stamp = _stamp(stream, packet, following=stamp + period)
            if pace and (wait := pace.wait(stamp, time.monotonic())):
                time.sleep(wait)
            while self.queue.qsize() > MAX_QUEUED_PACKETS and not self.stopping.is_set():
                time.sleep(period)
            self._deliver(packet, time.monotonic(), stamp, connection)
            is_drained = self.latest - asked > WAITED_S and connection.clock.lag < PROMPT_S
            self.naps = is_drained and stream.can_wait and not self._hurried.is_set()
            if self.naps:
                self.batch_ended.set()
                self._hurried.wait(NAP_S)
            asked = time.monotonic()
        if pace:
            time.sleep(min(period, 1))  # the last frame lasts as long as any other

    def _deliver(self, packet: Packet, now: float, stamp: float, connection: Connection) -> None:
        connection.clock.observe(stamp, now)
        # FFmpeg holds a packet back until the next one begins, or until the read times out.
        after_timeout = now - self.latest >= READ_TIMEOUT_S and connection.gave_picture
        if self._packets:
            gap = min(now - self.latest, MAX_PACKET_GAP_S)
            self.usual_gap += (gap - self.usual_gap) / min(self._packets + 1, AVERAGED_GAPS)
        self.latest = now
        if packet.is_keyframe:
            self.latest_key = now
        self._packets += 1
        self.queue.put(Arrival(packet, now, stamp, connection, after_timeout))


def _stamp(stream: Stream, packet: Packet, following: float) -> float:
    if packet.dts is not None:
        return stream.seconds(packet.dts)
    return following if packet.pts is None else min(stream.seconds(packet.pts), following)
