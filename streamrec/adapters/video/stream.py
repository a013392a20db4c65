"""Opens a camera or a file, and reads its packets."""

import os
import time
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, Self, TypeAlias, cast

import av
from av.codec.hwaccel import HWAccel
from av.container import InputContainer

from streamrec.adapters.pictures import VideoPicture
from streamrec.adapters.video.address import shown, spellings
from streamrec.config import Camera
from streamrec.errors import StreamrecError
from streamrec.protocol.messages import Image

OPEN_TIMEOUT, READ_TIMEOUT = 8.0, 3.0
MAX_PIXELS = 8192 * 4352

_NETWORK = {
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
    # Probing for the frame rate costs seconds, and we go by timestamps anyway.
    "fpsprobesize": "0",
    "analyzeduration": "500000",
}
_UNTIMED = {"mjpeg", "mpjpeg", "h264", "hevc"}  # FFmpeg makes up 25 frames a second for these
_TEXT = {"tty", "bin", "xbin", "adf", "idf"}  # FFmpeg would draw these files as ANSI art
# PyAV 18, the last for Python 3.11, refuses a title that is not UTF-8 unless it is told otherwise.
_ANY_METADATA: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}

Packet: TypeAlias = "av.Packet[Any]"


class LoginRefused(StreamrecError):
    pass


class Stream:
    """An open source of video. Its errors never hold the password."""

    def __init__(self, camera: Camera) -> None:
        self.name = shown(camera.source)
        self._is_device = "://" not in camera.source and Path(camera.source).is_char_device()
        self.is_file = "://" not in camera.source and not self._is_device
        self._container = self._log_in(camera)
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
                raise self._explain(error) from None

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

    def _log_in(self, camera: Camera) -> InputContainer:
        first, *others = spellings(camera)
        try:
            return self._open(first, camera.hardware_decoder)
        except LoginRefused:
            if not others:
                raise
            return self._open(others[0], camera.hardware_decoder)

    def _open(self, source: str, hardware: str | None) -> InputContainer:
        try:
            hwaccel = HWAccel(hardware, allow_software_fallback=False) if hardware else None
            opened = av.open(source, hwaccel=hwaccel, **_ANY_METADATA, **self._options())
            return cast(InputContainer, opened)
        except (av.FFmpegError, RuntimeError, ValueError) as error:
            if not hardware:
                raise self._explain(error) from None
            cause = getattr(error, "strerror", error)
        self._open(source, None).close()  # this raises if the source is at fault
        raise StreamrecError(f"{self.name}: hardware_decoder {hardware} fails here: {cause}")

    def _options(self) -> dict[str, Any]:
        if self.is_file or self._is_device:
            return {"format": "v4l2" if self._is_device else None}
        # FFmpeg would send even a camera on the local network through a proxy.
        os.environ.pop("http_proxy", None)
        return {"options": _NETWORK, "timeout": (OPEN_TIMEOUT, READ_TIMEOUT)}

    def _explain(self, error: Exception) -> StreamrecError:
        # Only `strerror` is safe to show: the rest of the exception quotes the URL.
        match error:
            case av.HTTPUnauthorizedError() | av.HTTPForbiddenError():
                return LoginRefused(f"{self.name}: the camera refused the user name or password")
            case av.HTTPNotFoundError():
                return StreamrecError(f"{self.name}: the camera has no stream at this path")
            case av.ExitError():
                return StreamrecError(f"{self.name}: the camera does not answer")
            case av.InvalidDataError() | av.EOFError():
                return StreamrecError(f"{self.name}: not a video, or a damaged one")
        return StreamrecError(f"{self.name}: {getattr(error, 'strerror', 'cannot be opened')}")
