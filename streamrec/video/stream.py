"""The packets and frames of a camera or a file."""

import logging
import math
import mmap
import time
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, Self, TypeAlias

import av
from av.container import InputContainer

from streamrec.config import Camera
from streamrec.errors import StreamrecError
from streamrec.protocol.messages import Image
from streamrec.video.pictures import VideoPicture, display_matrix
from streamrec.video.refresh import Refresh, is_predicted
from streamrec.video.source import Source

MAX_PIXELS = 8192 * 4352
USUAL_FPS, MAX_STATED_FPS = 25, 500  # a stream that states none gives its clock's rate
# Timestamps that step further than these come from a new clock.
STEP_BACK_S, LEAP_S = 0.5, 10.0
MAX_FRAMELESS_PACKETS = 30  # more than a decoder keeps back, or is told to skip
MAX_ERRORS = 8

_UNTIMED = {"mjpeg", "mpjpeg", "h264", "hevc"}  # FFmpeg makes up 25 frames a second for these
_WITH_LOOP_FILTER = {"h264", "hevc"}
_TEXT = {"tty", "bin", "xbin", "adf", "idf"}  # FFmpeg would draw these files as ANSI art

Packet: TypeAlias = "av.Packet[Any]"

MAX_RETRIES = 10_000  # in a row; each passes over up to 64 kB of damage
SLACK_S = 1.0  # by which a whole file may fall short of its stated length
MAX_PACKETS_LOST_AT_CUT = 3
INDEX_SHARE = 0.1  # of a file's bytes, that may follow its last packet

_MP4_FRAGMENT = b"moof\0\0\0\x10mfhd"

log = logging.getLogger(__name__)


class Stream:
    """An open source of video. Its errors never hold the password."""

    def __init__(self, camera: Camera) -> None:
        self.camera, self._source = camera, Source(camera)
        self.name, self.is_file = self._source.name, self._source.is_file
        self.error = self._source.error
        self._container = self._source.open()
        self.is_recording = self._source.is_recording(self._container)
        self.can_wait = self._source.can_wait
        best = self._container.streams.best("video")
        if not isinstance(best, av.VideoStream) or self._container.format.name in _TEXT:
            self.close()
            raise self.error("no_video", "holds no video")
        self.video = best
        codec = best.codec_context
        if not codec or codec.width * codec.height > MAX_PIXELS:
            self.close()
            raise self.error("unsupported", "unknown codec, or frames larger than 8K")
        # Threads would add delay and CPU, and each camera has a process of its own.
        codec.thread_count = 1
        self.codec, self.is_rough = codec, False
        # Whether it may renew its picture a strip at a time. Only H.264 always says so.
        self.may_refresh = codec.name == "hevc"
        self.can_be_rough = codec.name in _WITH_LOOP_FILTER and not camera.hardware_decoder
        if self.can_be_rough and not self.is_recording:
            self.restart_decoder(rough=False)
        # Recorders may halve a frame's width. The slight stretch of television does no harm.
        aspect = float(best.sample_aspect_ratio or 1)
        self._stretch = 1.0 if 0.85 < aspect < 1.15 else min(max(aspect, 0.25), 4)
        self._untimed = self._container.format.name in _UNTIMED or self._source.sends_pictures
        stated = self._untimed and codec.framerate
        rate = float(stated or best.guessed_rate or USUAL_FPS)
        self.period = 1 / (rate if rate <= MAX_STATED_FPS else USUAL_FPS)
        self._start, self._tick = best.start_time or 0, float(best.time_base or 1)
        self._file = FileReader(self._container, Path(camera.source)) if self.is_file else None
        self._shift = 0  # ticks that join the source's present clock to its first
        self._last_dts: int | None = None
        self._last_time: float | None = None  # of a frame
        self._pts_in_order = True
        self._frameless = 0  # packets in a row
        self._errors = 0  # less the frames, since packets of a wrong codec give one now and then

    @property
    def is_failing(self) -> bool:
        """Whether the latest packets have, by and large, given no frames."""
        return self._frameless > MAX_FRAMELESS_PACKETS or self._errors > MAX_ERRORS

    @property
    def duration(self) -> float | None:
        """In seconds, if known."""
        length = self._container.duration
        return length / av.time_base if self.is_file and length else None

    def seconds(self, timestamp: int) -> float:
        """From the start of the stream."""
        return (timestamp - self._start) * self._tick

    def packets(self) -> Iterator[Packet]:
        """Until the source ends, on one clock. A file that was cut short ends at the cut."""
        is_h264, extradata = self.codec.name == "h264", self.codec.extradata or b""
        try:
            for packet in self._file.packets() if self._file else self._source.demux(self.video):
                if packet.size and packet.stream_index == self.video.index:
                    self._restamp(packet)
                    if packet.is_keyframe and is_h264:
                        packet.is_keyframe = not is_predicted(bytes(packet), extradata)
                        self.may_refresh |= not packet.is_keyframe
                    yield packet
        except av.FFmpegError as error:
            raise self._source.explain(error) from None

    def images(self) -> Iterator[tuple[float, Image]]:
        """Every frame that can be decoded, whole and upright, with its time."""
        whole = filter(Refresh(self).admits, self.packets())
        for packet in chain(whole, [None]):
            for frame in self.decode(packet):
                picture = self.picture_of(frame)
                yield self.time_of(frame), picture.cut((0, 0, *picture.size), picture.size)

    def decode(self, packet: "Packet | None") -> list[av.VideoFrame]:
        try:
            frames = self.codec.decode(packet)
        except av.FFmpegError:
            frames = None  # a damaged packet; the next key frame mends the picture
        if self._file and packet is not None:
            self._file.count(decoded=frames is not None)
        self._frameless = 0 if frames else self._frameless + 1
        if frames is None:
            self._errors = min(self._errors + 1, 2 * MAX_ERRORS)
        for frame in frames or ():
            self._errors = 0 if frame.key_frame else max(self._errors - 1, 0)
            if frame.key_frame and display_matrix(frame) is not None:
                self.can_be_rough = False
        return frames or []

    def restart_decoder(self, rough: bool) -> None:
        """Go on from a key frame. Only a new decoder can be told to skip its loop filter."""
        self.is_rough = rough
        if self.is_recording and not rough:
            self.codec = self.video.codec_context  # which alone knows the file's tags
            self.codec.flush_buffers()
        else:
            self.codec = self.new_decoder()  # and the old one's frames are freed
            self.codec.options = {"skip_loop_filter": "all"} if rough else {}

    def new_decoder(self) -> av.VideoCodecContext:
        old, new = self.codec, self.codec.codec.create("video")
        new.extradata, new.thread_count, new.reorder_depth = old.extradata, 1, old.reorder_depth
        new.color_range, new.colorspace = old.color_range, old.colorspace
        return new

    def picture_of(self, frame: av.VideoFrame) -> VideoPicture:
        return VideoPicture(frame, self._stretch, self.camera.rotate)

    def time_of(self, frame: av.VideoFrame) -> float:
        """Ask once for each frame, in order. Each is later than the one before."""
        last = self._last_time
        # AVI has no presentation times, so FFmpeg's come out shuffled along with the B-frames.
        if frame.pts is not None and last is not None and self.seconds(frame.pts) < last:
            self._pts_in_order = False
        stamp = frame.pts if self._pts_in_order else frame.dts
        if stamp is None:
            self._last_time = 0.0 if last is None else last + self.period
        elif last is None or self.seconds(stamp) > last:
            self._last_time = self.seconds(stamp)
        else:
            self._last_time = last + self.period / 2  # so that the stamps catch up
        return self._last_time

    def report_damage(self) -> None:
        """At the end of a file: raise if that came early, and warn of lesser loss."""
        if self._file and self._last_time is not None:
            self._file.report(self._last_time)

    def _restamp(self, packet: Packet) -> None:
        if self._untimed and not self.is_file:
            packet.pts = packet.dts = round(time.monotonic() / self._tick)
            return
        if (dts := packet.dts) is not None:
            if packet.pts is not None and abs(packet.pts - dts) * self._tick > self._leap_s:
                packet.pts = dts
            if self._last_dts is not None and self._is_new_clock(dts, self._last_dts):
                self._shift += self._last_dts - dts + round(self.period / self._tick)
            self._last_dts, packet.dts = dts, dts + self._shift
        if packet.pts is not None:
            packet.pts += self._shift

    @property
    def _leap_s(self) -> float:
        return max(LEAP_S, 20 * self.period)  # a time lapse has long steps

    def _is_new_clock(self, dts: int, last: int) -> bool:
        step = (dts - last) * self._tick
        if step <= self._leap_s or not self.is_file:  # a camera's gap is time that really passed
            return step < -max(STEP_BACK_S, 4 * self.period)
        # MPEG's streams are joined end to end. In other files a gap is a pause in the recording.
        joinable = av.format.Flags.ts_discont in av.format.Flags(self._container.format.flags)
        return joinable or self.seconds(dts) > (self.duration or math.inf) + LEAP_S

    def close(self) -> None:
        self._container.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class FileReader:
    """Reads a video file past its damage where FFmpeg can, and tells what was lost.

    FFmpeg reports the same plain end for a whole file, for one that was cut short, and for one in
    which it lost its way. They are told apart by how far it came, in time and in bytes.
    """

    def __init__(self, container: InputContainer, path: Path) -> None:
        self._container, self._path = container, path
        self._reached_s, self._reached_byte = 0.0, 0
        self._gave_up = False
        self._lost = self._lost_in_a_row = 0

    def packets(self) -> Iterator["av.Packet[Any]"]:
        """Of all its streams, since the sound may outlast the picture."""
        retries = 0
        while retries < MAX_RETRIES:
            try:
                for packet in self._container.demux():
                    if packet.size:
                        retries = 0
                        self._note(packet)
                        yield packet
                return
            except (av.EOFError, IndexError):  # PyAV trips over a stream that damage has made up
                return
            except av.FFmpegError:
                retries += 1
        self._gave_up = True

    def count(self, decoded: bool) -> None:
        """Note whether a packet could be decoded."""
        self._lost += not decoded
        self._lost_in_a_row = 0 if decoded else self._lost_in_a_row + 1

    def report(self, seconds: float) -> None:
        """Given the last frame's time, raise if more follows, and warn of lesser loss."""
        stated = (self._container.duration or 0) / av.time_base
        short = 0 < self._reached_s < stated - SLACK_S
        unread = self._reached_byte < (1 - INDEX_SHARE) * (self._container.size or 0)
        undecodable = self._lost_in_a_row > MAX_PACKETS_LOST_AT_CUT
        if self._gave_up or undecodable or (short and unread) or self._has_unread_fragment():
            raise StreamrecError(
                f"{self._path}: damaged after {seconds:.1f} s, and the rest cannot be read"
            )
        if short:
            log.warning("%s: cut short at %.1f s of %.1f s", self._path, seconds, stated)
        elif self._lost:
            log.warning("%s: damaged frames were skipped", self._path)

    def _note(self, packet: "av.Packet[Any]") -> None:
        self._reached_byte = max(self._reached_byte, (packet.pos or 0) + packet.size)
        if packet.pts is not None and packet.time_base:
            end = (packet.pts + (packet.duration or 0)) * float(packet.time_base)
            self._reached_s = max(self._reached_s, end)

    def _has_unread_fragment(self) -> bool:
        """A fragmented MP4 states no length but that of the fragments that FFmpeg has found."""
        if "mp4" not in self._container.format.name or not self._path.is_file():
            return False
        with (
            self._path.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            # A header that follows at once is where the recording was cut.
            return data.find(_MP4_FRAGMENT, self._reached_byte + len(_MP4_FRAGMENT)) >= 0
