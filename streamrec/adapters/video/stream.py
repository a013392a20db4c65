"""The packets and frames of a camera or a file."""

import time
from collections.abc import Iterator
from itertools import chain
from typing import Any, Self, TypeAlias

import av

from streamrec.adapters.pictures import VideoPicture
from streamrec.adapters.video.source import Source
from streamrec.config import Camera
from streamrec.errors import StreamrecError
from streamrec.protocol.messages import Image

MAX_PIXELS = 8192 * 4352

_UNTIMED = {"mjpeg", "mpjpeg", "h264", "hevc"}  # FFmpeg makes up 25 frames a second for these
_TEXT = {"tty", "bin", "xbin", "adf", "idf"}  # FFmpeg would draw these files as ANSI art

Packet: TypeAlias = "av.Packet[Any]"


class Stream:
    """An open source of video. Its errors never hold the password."""

    def __init__(self, camera: Camera) -> None:
        self._source = Source(camera)
        self.name, self.is_file = self._source.name, self._source.is_file
        self._container = self._source.open()
        best = self._container.streams.best("video")
        if not isinstance(best, av.VideoStream) or self._container.format.name in _TEXT:
            self.close()
            raise StreamrecError(f"{self.name}: holds no video")
        self.video = best
        codec = best.codec_context
        if not codec or codec.width * codec.height > MAX_PIXELS:
            self.close()
            raise StreamrecError(f"{self.name}: unknown codec, or frames larger than 8K")
        # Threads would add delay and CPU, and each camera has a process of its own.
        codec.thread_count = 1
        # Recorders may halve a frame's width. The slight stretch of television does no harm.
        aspect = float(best.sample_aspect_ratio or 1)
        self.stretch = 1.0 if 0.85 < aspect < 1.15 else min(max(aspect, 0.25), 4)
        self._untimed = self._container.format.name in _UNTIMED
        stated = self._untimed and codec.framerate
        self.period = 1 / float(stated or best.guessed_rate or 25)
        self._start, self._tick = best.start_time or 0, float(best.time_base or 1)

    @property
    def duration(self) -> float | None:
        """In seconds, if known."""
        length = self._container.duration
        return length / av.time_base if self.is_file and length else None

    def seconds(self, timestamp: int) -> float:
        """From the start of the stream."""
        return (timestamp - self._start) * self._tick

    def packets(self) -> Iterator[Packet]:
        """Until the source ends. A file that was cut short ends at the cut."""
        try:
            for packet in self._container.demux(self.video):
                if self._untimed and not self.is_file:
                    packet.pts = packet.dts = round(time.monotonic() / self._tick)
                if packet.size:
                    yield packet
        except av.FFmpegError as error:
            if not (self.is_file and isinstance(error, av.InvalidDataError | av.EOFError)):
                raise self._source.explain(error) from None

    def images(self) -> Iterator[tuple[float, Image]]:
        """Every frame that can be decoded, whole and upright, with its time."""
        shown = -self.period
        for packet in chain(self.packets(), [None]):
            for frame in self.decode(packet):
                shown, picture = self.time_of(frame, shown), VideoPicture(frame, self.stretch)
                yield shown, picture.cut((0, 0, *picture.size), picture.size)

    def decode(self, packet: "Packet | None") -> list[av.VideoFrame]:
        try:
            return self.video.codec_context.decode(packet)
        except av.FFmpegError:
            return []  # a damaged packet; the next key frame mends the picture

    def time_of(self, frame: av.VideoFrame, previous: float) -> float:
        return previous + self.period if frame.pts is None else self.seconds(frame.pts)

    def close(self) -> None:
        self._container.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
