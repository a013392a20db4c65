"""Turns packets into as few frames as recognition needs.

A stream that was joined in the middle gives no frames until it shows a whole picture (`Refresh`).
As a rule that is at its next key frame. But some cameras send none, and refresh a strip of each
frame instead. So when none comes, the packets are decoded all the same, and by a second decoder
too, which starts later. Both make up what they have missed, in grey or differently. Once their
pictures agree and are not grey, nothing in them is made up.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence

import av
import numpy as np
from av.codec.context import Flags2

from streamrec.stages.recogniser import Frame
from streamrec.video.gate import PacketGate
from streamrec.video.stream import Packet, Stream

MAX_FPS = 10  # that are analysed
# A visitor shows in the packet sizes within this time, so older held frames need no analysis.
RECENT_S = 1.0
KEY_WAIT_S = 10.0  # that a camera may take to send its first key frame

FIRST_START_PACKETS, SECOND_START_PACKETS = 50, 75
COMPARE_EVERY_PACKETS = 5
GREY_LEVEL, MAX_GREY_SHARE = 128, 0.1
SAME_LEVELS, MAX_DIFFERENT_SHARE = 16, 0.01  # not every encoder's refresh is exact


def _slot(seconds: float) -> int:
    return math.floor(seconds * MAX_FPS + 0.02)  # timestamps are rounded, often to the millisecond


class Refresh:
    def __init__(self, stream: Stream) -> None:
        self.complete = False
        self._stream, self._codec = stream, stream.video.codec_context
        self._waited = 0
        self._second: av.VideoCodecContext | None = None

    def admits(self, packet: Packet) -> bool:
        """Whether the packet is for the caller to decode."""
        if self.complete:
            return True
        if packet.is_keyframe:
            if self._waited >= FIRST_START_PACKETS:
                self._codec.flags2 &= ~Flags2.show_all
                self._codec.flush_buffers()
            self.complete = True
        else:
            self._waited += 1
            self.complete = self._waited >= FIRST_START_PACKETS and self._is_whole_after(packet)
        if self.complete:
            self._second = None
        return packet.is_keyframe

    def _is_whole_after(self, packet: Packet) -> bool:
        self._codec.flags2 |= Flags2.show_all
        self._codec.skip_frame = "DEFAULT"
        first = self._stream.decode(packet)
        if self._waited < SECOND_START_PACKETS:
            return False
        self._second = self._second or self._another_decoder()
        try:
            second = self._second.decode(packet)
        except av.FFmpegError:
            return False
        due = self._waited % COMPARE_EVERY_PACKETS == 0
        return bool(due and first and second) and _agree(first[-1], second[-1])

    def _another_decoder(self) -> av.VideoCodecContext:
        codec = self._codec.codec.create("video")
        codec.extradata, codec.thread_count = self._codec.extradata, 1
        codec.flags2 |= Flags2.show_all
        return codec


def _agree(first: av.VideoFrame, second: av.VideoFrame) -> bool:
    one, other = _luma(first), _luma(second)
    grey, different = one == GREY_LEVEL, np.abs(one - other) > SAME_LEVELS
    return bool(grey.mean() < MAX_GREY_SHARE and different.mean() < MAX_DIFFERENT_SHARE)


def _luma(frame: av.VideoFrame) -> np.ndarray:
    small = frame.reformat(160, 120, "yuv420p", interpolation="POINT")
    return small.to_ndarray()[: small.height].astype(int)


class Decoder:
    """Gives one frame for each tenth of a second, timed from the start of the stream."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._codec = stream.video.codec_context
        self._intra_only = self._codec.codec.intra_only
        self._gate: PacketGate[Packet] = PacketGate(self._codec.width * self._codec.height)
        self._key_due = False  # frames may come out later than their packets go in
        self._claimed: deque[int] = deque(maxlen=8)  # slots for which a frame is on its way
        self._waiting: deque[tuple[Packet | None, bool]] = deque()  # and whether each is spare
        self._given: int | None = None
        self._refresh = Refresh(stream)

    @property
    def synced(self) -> bool:
        """False while it waits for a whole picture to start from."""
        return self._refresh.complete

    def decode(self, packet: Packet, idle: bool) -> Iterator[Frame]:
        """`idle` says that the last frames showed no face and no motion. Take all the frames."""
        if not self._refresh.admits(packet):
            return
        idle &= not self._key_due and packet.pts is not None  # or time is told by counting frames
        if packet.is_keyframe and idle and self._gate.held:
            self._waiting.clear()
            self._codec.flush_buffers()  # or frames that refer to dropped ones come out grey
        self._key_due |= packet.is_keyframe
        due = self._gate.admit(packet, self._time_of(packet), packet.size, packet.is_keyframe, idle)
        yield from self._catch_up(due)

    def flush(self) -> Iterator[Frame]:
        """What the decoder still holds when the stream ends."""
        yield from self._catch_up(self._gate.held)
        yield from self._frames(None)

    def resync(self) -> None:
        """Wait for a key frame, because packets were dropped."""
        self._refresh = Refresh(self._stream)
        self._gate.held.clear()
        self._waiting.clear()

    def _catch_up(self, packets: Sequence[Packet]) -> Iterator[Frame]:
        """Packets were held because nothing happened in them, so only the last frames matter."""
        for packet in packets:
            frames = self._frames(packet)
            if self._time_of(packets[-1]) - self._time_of(packet) <= RECENT_S:
                yield from frames

    def _time_of(self, packet: Packet) -> float:
        """In the order of decoding. A packet with no timestamp is never held."""
        return self._stream.seconds((packet.pts or 0) if packet.dts is None else packet.dts)

    def _frames(self, packet: "Packet | None") -> list[Frame]:
        spare = packet is not None and self._is_spare(packet)
        if spare and self._intra_only:
            return []
        self._waiting.append((packet, spare))
        # Woken for each packet, with cold caches, a decoder takes half as long again. So spare
        # ones wait for the next that matters, unless they may be what lets a frame out.
        if spare and not self._codec.has_b_frames and len(self._waiting) < MAX_FPS:
            return []
        pictures = []
        while self._waiting:
            packet, spare = self._waiting.popleft()
            self._codec.skip_frame = "NONREF" if spare else "DEFAULT"
            pictures += self._stream.decode(packet)
        return [frame for picture in pictures if (frame := self._timed(picture))]

    def _is_spare(self, packet: Packet) -> bool:
        """Whether its tenth of a second has a frame already."""
        if packet.pts is None:
            return False
        slot = _slot(self._stream.seconds(packet.pts))
        spare = slot in self._claimed
        self._claimed.append(slot)
        return spare

    def _timed(self, picture: av.VideoFrame) -> Frame | None:
        self._key_due &= not picture.key_frame
        seconds = self._stream.time_of(picture)
        if _slot(seconds) == self._given:
            return None
        self._given = _slot(seconds)
        return Frame(round(seconds, 6), self._stream.picture_of(picture))


def frames_of(
    stream: Stream, idle: Callable[[], bool] = lambda: False, seconds: float = math.inf
) -> Iterator[Frame]:
    """As fast as they are asked for, until the stream ends or so many seconds of it are seen."""
    start = None
    for frame in _decoded(stream, idle, deadline=time.monotonic() + KEY_WAIT_S + seconds):
        start = frame.time if start is None else start
        if frame.time - start > seconds:
            return
        yield frame


def _decoded(stream: Stream, idle: Callable[[], bool], deadline: float) -> Iterator[Frame]:
    decoder = Decoder(stream)
    for packet in stream.packets():
        yield from decoder.decode(packet, idle())
        if time.monotonic() > deadline:
            break
    yield from decoder.flush()
