"""Turns packets into as few frames as recognition needs.

An empty scene is decoded *roughly*, without the filter that smooths the edges of blocks, which
saves a quarter. That is enough to see motion. As soon as there is any, the packets since the key
frame are decoded again in full, so that faces are cut from exact pictures.

A stream that was joined in the middle gives no frames until it shows a whole picture (`Refresh`).
As a rule that is at its next key frame. But some cameras send none, and refresh a strip of each
frame instead. So when none comes, the packets are decoded all the same, and by a second decoder
too, which starts later. Both make up what they have missed, in grey or differently. Once their
pictures agree and are not grey, nothing in them is made up.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator

import av
import numpy as np
from av.codec.context import Flags2

from streamrec.stages.recogniser import Frame
from streamrec.video.stream import Packet, Stream

MAX_FPS = 10  # that are analysed
MAX_ROUGH_PACKETS = 300  # from one key frame to the next; errors build up between them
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
        self._stream, self._codec = stream, stream.codec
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
        self._second = self._second or self._stream.new_decoder()
        self._second.flags2 |= Flags2.show_all
        try:
            second = self._second.decode(packet)
        except av.FFmpegError:
            return False
        due = self._waited % COMPARE_EVERY_PACKETS == 0
        return bool(due and first and second) and _agree(first[-1], second[-1])


def _agree(first: av.VideoFrame, second: av.VideoFrame) -> bool:
    one, other = _luma(first), _luma(second)
    grey, different = one == GREY_LEVEL, np.abs(one - other) > SAME_LEVELS
    return bool(grey.mean() < MAX_GREY_SHARE and different.mean() < MAX_DIFFERENT_SHARE)


def _luma(frame: av.VideoFrame) -> np.ndarray:
    small = frame.reformat(160, 120, "yuv420p", interpolation="POINT")
    return small.to_ndarray()[: small.height].astype(int)


class Decoder:
    """Gives one frame for each tenth of a second, or every frame, timed from the stream's start."""

    def __init__(self, stream: Stream, every_frame: bool = False) -> None:
        self._stream, self._every_frame = stream, every_frame
        self._intra_only = stream.codec.codec.intra_only
        self._claimed: deque[int] = deque(maxlen=8)  # slots for which a frame is on its way
        self._waiting: list[tuple[Packet | None, bool]] = []  # and whether each is spare
        self._rough: list[tuple[Packet | None, bool]] = []  # all since the key frame, if rough
        self._idle_packets: float = -math.inf  # since the key frame, if it was idle for all
        self._given: int | None = None
        self._refresh = Refresh(stream)

    @property
    def synced(self) -> bool:
        """False while it waits for a whole picture to start from."""
        return self._refresh.complete

    def decode(self, packet: Packet, idle: bool) -> list[Frame]:
        """`idle` says that the last frames showed no face and no motion."""
        if not self._refresh.admits(packet):
            return []
        stream, frames = self._stream, []
        self._idle_packets = self._idle_packets + 1 if idle else -math.inf
        is_calm = 0 < self._idle_packets <= MAX_ROUGH_PACKETS
        if packet.is_keyframe:
            if (rough := is_calm and stream.can_be_rough) != stream.is_rough:
                frames = self.flush()
                stream.restart_decoder(rough)
            self._idle_packets = 0
            self._rough.clear()
        elif stream.is_rough and (not is_calm or stream.is_failing):
            stream.restart_decoder(rough=False)
            deque(self._pictures(self._rough), maxlen=0)  # these have been given already
            self._rough.clear()
        return frames + self._frames(packet)

    def flush(self) -> list[Frame]:
        """What the decoder still holds when the stream ends."""
        return self._frames(None)

    def resync(self) -> None:
        """Wait for a key frame, because packets were dropped."""
        self._waiting.clear()
        self._rough.clear()
        if self._stream.is_rough:
            self._stream.restart_decoder(rough=False)
        self._stream.codec.flush_buffers()  # or frames that refer to dropped ones come out grey
        self._refresh = Refresh(self._stream)

    def _frames(self, packet: "Packet | None") -> list[Frame]:
        spare = packet is not None and self._is_spare(packet)
        if spare and self._intra_only:
            return []
        self._waiting.append((packet, spare))
        # Woken for each packet, with cold caches, a decoder takes half as long again. So spare
        # ones wait for the next that matters, unless they may be what lets a frame out.
        if spare and not self._stream.codec.has_b_frames and len(self._waiting) < MAX_FPS:
            return []
        due, self._waiting = self._waiting, []
        if self._stream.is_rough:
            self._rough += due
        return [frame for picture in self._pictures(due) if (frame := self._timed(picture))]

    def _pictures(self, packets: Iterable[tuple["Packet | None", bool]]) -> Iterator[av.VideoFrame]:
        for packet, spare in packets:
            self._stream.codec.skip_frame = "NONREF" if spare else "DEFAULT"
            yield from self._stream.decode(packet)

    def _is_spare(self, packet: Packet) -> bool:
        """Whether its tenth of a second has a frame already."""
        if packet.pts is None or (self._every_frame and not self._intra_only):
            return False
        slot = _slot(self._stream.seconds(packet.pts))
        spare = slot in self._claimed
        self._claimed.append(slot)
        return spare

    def _timed(self, picture: av.VideoFrame) -> Frame | None:
        seconds = self._stream.time_of(picture)
        if _slot(seconds) == self._given and not self._every_frame:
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
