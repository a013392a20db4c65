"""Turns packets into as few frames as recognition needs, and an empty scene's more cheaply still.

An empty scene is decoded *roughly*. The filter that smooths the edges of blocks is left out, and so
is the *tail* of each group of pictures: the last frames before a key frame, which none needs.
That is enough to see motion. As soon as there is any, or if the key frame shows that there was some
in the tail, the group is decoded again in full, so that faces are cut from exact pictures.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator

import av

from streamrec.stages.motion import differ_plainly
from streamrec.stages.recogniser import Frame
from streamrec.video.refresh import Refresh
from streamrec.video.stream import Packet, Stream

MAX_FPS = 10  # that are analysed
KEY_WAIT_S = 10.0  # that a camera may take to send its first key frame

MAX_ROUGH_PACKETS = 300  # from one key frame to the next; errors build up between them
TAIL_S = 0.501  # nobody comes and goes again in less
# It turns rough only after so long a calm, or frequent motion would have everything decoded twice.
CALM_S, CALM_AFTER_REDO_S = 0.5, 4.0


def _slot(seconds: float) -> int:
    return math.floor(seconds * MAX_FPS + 0.02)  # timestamps are rounded, often to the millisecond


class Decoder:
    """Gives one frame for each tenth of a second, or every frame, timed from the stream's start."""

    def __init__(self, stream: Stream, every_frame: bool = False) -> None:
        self._stream, self._every_frame = stream, every_frame
        self._intra_only = stream.codec.codec.intra_only
        self._claimed: deque[int] = deque(maxlen=8)  # slots for which a frame is on its way
        self._waiting: list[tuple[Packet | None, bool]] = []  # and whether each is spare
        self._rough: list[tuple[Packet | None, bool]] = []  # all since the key frame, if rough
        self._tail: list[Packet] = []
        self._since_key: float = math.inf  # packets
        self._key_time = self._next_key_time = self._exact_until = -math.inf
        self._given: Frame | None = None
        self._refresh = Refresh(stream)

    @property
    def synced(self) -> bool:
        """False while it waits for a whole picture to start from."""
        return self._refresh.complete

    def decode(self, packet: Packet, idle: bool) -> list[Frame]:
        """`idle` says that the last frames showed no face and no plain motion."""
        if not self._refresh.admits(packet):
            return []
        stream, now = self._stream, self._stream.seconds(packet.pts or 0)
        self._since_key += 1
        if not idle:
            self._exact_until = max(self._exact_until, now + CALM_S)
        is_calm = idle and self._since_key <= MAX_ROUGH_PACKETS and not stream.is_failing
        if packet.is_keyframe:
            return self._start_group(packet, now, is_calm and packet.pts is not None)
        if stream.is_rough and not is_calm:
            self._redo_group(now)
        if self._is_in_tail(now):
            self._tail.append(packet)
            return []
        return self._tail_frames() + self._frames(packet)

    def flush(self) -> list[Frame]:
        """What the decoder still holds when the stream ends."""
        return self._tail_frames() + self._frames(None)

    def resync(self) -> None:
        """Wait for a key frame, because packets were dropped."""
        self._waiting, self._rough, self._tail = [], [], []
        if self._stream.is_rough:
            self._stream.restart_decoder(rough=False)
        self._stream.codec.flush_buffers()  # or frames that refer to dropped ones come out grey
        self._refresh = Refresh(self._stream)

    def release(self) -> None:
        """The same, and the memory of the decoder's pictures is given back."""
        self._given = None
        if self._stream.can_be_rough:
            self._stream.restart_decoder(rough=False)
        self.resync()

    def _start_group(self, key: Packet, now: float, is_calm: bool) -> list[Frame]:
        stream, frames = self._stream, []
        self._since_key, self._key_time, self._next_key_time = 0, now, 2 * now - self._key_time
        if self._tail:
            pictures = list(self._pictures([(key, False)])) if is_calm else []
            if len(pictures) == 1 and not self._differs(pictures[0], now):
                self._waiting, self._rough, self._tail = [], [(key, False)], []
                self._claimed.append(_slot(now))
                return [frame] if (frame := self._timed(pictures[0])) else []
            self._redo_group(now)
            frames = self._tail_frames()
        rough = is_calm and stream.can_be_rough and now >= self._exact_until
        if rough != stream.is_rough:
            frames += self.flush()
            stream.restart_decoder(rough)
        self._rough.clear()
        return frames + self._frames(key)

    def _is_in_tail(self, now: float) -> bool:
        """Only a stream whose frames come out at once lets its key frame be looked at first."""
        is_possible = self._stream.is_rough and not self._stream.codec.has_b_frames
        if not is_possible or self._every_frame or not self._given:
            return False
        return now < self._next_key_time < self._given.time + TAIL_S

    def _tail_frames(self) -> list[Frame]:
        tail, self._tail = self._tail, []
        return [frame for packet in tail for frame in self._frames(packet)]

    def _differs(self, picture: av.VideoFrame, now: float) -> bool:
        frame = Frame(now, self._stream.picture_of(picture))
        return not self._given or differ_plainly(self._given, frame, self._stream.camera)

    def _redo_group(self, now: float) -> None:
        self._stream.restart_decoder(rough=False)
        deque(self._pictures(self._rough), maxlen=0)  # these have been given already
        self._rough.clear()
        self._exact_until = now + CALM_AFTER_REDO_S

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
        if self._given and _slot(seconds) == _slot(self._given.time) and not self._every_frame:
            return None
        self._given = Frame(round(seconds, 6), self._stream.picture_of(picture))
        return self._given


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
