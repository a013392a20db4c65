"""Opens a camera or a file with FFmpeg, and says why when it cannot.

Each kind of source has a list of ways to open it, the best first. The next is tried when the
source answers but does not support this one.
"""

import errno
import os
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any, cast
from urllib.parse import urlsplit

import av
from av.codec.hwaccel import HWAccel
from av.container import InputContainer

from streamrec.config import Camera
from streamrec.config.schema import lacks_scheme
from streamrec.errors import Code, Fault, StreamrecError
from streamrec.video import tls
from streamrec.video.address import shown, spellings
from streamrec.video.logins import MAYBE_REFUSED, Login, refusal_fault, worth_trying

OPEN_TIMEOUT_S, READ_TIMEOUT_S = 8.0, 3.0
SNAPSHOT_FPS = 4.0
MAX_SNAPSHOT_PICTURES = 2  # a JPEG may carry a preview after its end

_SILENT, _NO_VIDEO = "the camera does not answer", "not a video, or a damaged one"
_WITH_LOGIN = "rtsp", "rtsps", "http", "https"
_ALWAYS = {"merge_pmt_versions": "1"}  # follow MPEG-TS when its sender renumbers the streams
_NETWORK = _ALWAYS | {
    "allowed_media_types": "video",
    # Probing for the frame rate costs seconds, and we go by timestamps anyway.
    "fpsprobesize": "0",
    "analyzeduration": "500000",
    # Or FFmpeg would reach even a camera on the local network through the environment's proxy.
    "http_proxy": "none",
}
_UDP = {"buffer_size": str(4 << 20)}  # a key frame comes in one burst
# mpjpeg fails on any flaw in a boundary or a part's header, and image2 goes by the URL's suffix.
# Without them such a camera is read as plain mjpeg, which looks only for the pictures.
_HTTP = {
    "format_whitelist": ",".join(av.formats_available - {"mpjpeg", "image2"}),
    "formatprobesize": "65536",
}
# PyAV 18, the last for Python 3.11, refuses a title that is not UTF-8 unless it is told otherwise.
ANY_METADATA: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}
# Which options apply depends on what the source turns out to be, and on where it redirects.
warnings.filterwarnings("ignore", "The demuxer did not use these options")

_unproxied: set[str] = set()  # hosts


@dataclass(frozen=True, slots=True)
class _OpenMethod:
    options: dict[str, str]
    format: str | None = None


class _NoVideo(StreamrecError):
    """It sent something else, such as a page that says that the login failed."""


class _HungUp(StreamrecError):
    """It closed the connection, as some do at a wrong password, and others while they boot."""


class Source:
    """`open` it once. Its errors never hold the password."""

    def __init__(self, camera: Camera) -> None:
        self.name = shown(camera.source)
        if lacks_scheme(camera.source):
            remedy = "Start a camera's address with rtsp:// or http://"
            raise StreamrecError(Fault("unreachable", self.name, "there is no such file", remedy))
        self._camera = camera
        self._scheme = camera.source.partition("://")[0] if "://" in camera.source else ""
        self._is_device = not self._scheme and Path(camera.source).is_char_device()
        self.is_file = not self._scheme and not self._is_device
        self.sends_pictures = False  # one by one over HTTP, with no times
        self._chosen = camera.source, _OpenMethod({})

    def open(self) -> InputContainer:
        *others, last = worth_trying(spellings(self._camera))
        for url in others:
            try:
                return self._open_url(url)
            except StreamrecError as error:
                if error.fault.code != "login":
                    raise
        return self._open_url(last)

    def open_guess(self) -> InputContainer:
        """With its URL exactly as it is spelt, so that a wrong login is sent only once."""
        return self._open_url(self._camera.source, is_guess=True)

    def is_recording(self, container: InputContainer) -> bool:
        """A file may come over HTTP too, and far faster than it should be played."""
        has_length = bool(container.duration) and not self.sends_pictures
        return self.is_file or (self._scheme.startswith("http") and has_length)

    @property
    def can_wait(self) -> bool:
        """Whether packets that are read late are neither lost nor wrongly timed."""
        return self._chosen[1].options.get("rtsp_transport") == "tcp"

    def demux(self, video: av.VideoStream) -> Iterator["av.Packet[Any]"]:
        """The packets of the open source. A snapshot is fetched again and again."""
        container = cast(InputContainer, video.container)
        if not self.sends_pictures:
            packets = container.demux(video)
            yield from map(_own_copy, packets) if self._is_device else packets
            return
        pictures = 0
        for packet in _packets(container):
            pictures += 1
            yield packet
        if 0 < pictures <= MAX_SNAPSHOT_PICTURES:
            yield from self._poll()

    def error(self, code: Code, problem: str, remedy: str = "") -> StreamrecError:
        usual = "Check that it is on, and its address." if self._scheme else ""
        return StreamrecError(Fault(code, self.name, problem, remedy or usual))

    def explain(self, error: Exception) -> StreamrecError:
        # Only `strerror` is safe to show: the rest of the exception quotes the URL.
        match error:
            case av.HTTPUnauthorizedError() | av.HTTPForbiddenError():
                return StreamrecError(refusal_fault(self.name))
            case av.HTTPNotFoundError():
                return self.error("no_video", "the camera has no stream at this path")
            case av.ExitError():
                return self.error("unreachable", _SILENT)
            case av.InvalidDataError() | av.EOFError():
                # FFmpeg's RTSP client reports a closed connection as invalid data.
                is_closed = isinstance(error, av.EOFError) or self._scheme.startswith("rtsp")
                return (_HungUp if is_closed else _NoVideo)(
                    self.error("unsupported", _NO_VIDEO).fault
                )
            case ConnectionResetError() | BrokenPipeError():
                return _HungUp(self.error("unreachable", str(error.strerror)).fault)
            case av.ArgumentError() if self._is_device:
                remedy = 'Check "format" and "size" against `v4l2-ctl --list-formats-ext`.'
                return self.error("unsupported", "it offers no such video", remedy)
        cause = getattr(error, "strerror", "cannot be opened")
        if not isinstance(error, OSError) or error.errno == errno.EPROTONOSUPPORT:
            return self.error("unsupported", cause)
        refusal = tls.refusal(self._camera) if error.errno == errno.EIO else None
        return refusal or self.error("unreachable", cause)

    def _open_url(self, url: str, is_guess: bool = False) -> InputContainer:
        if self._scheme not in _WITH_LOGIN:
            return self._open_any_way(url, [])
        login = Login(url, is_guess)
        errors: list[StreamrecError] = []
        with login.attempt():
            try:
                return self._open_any_way(url, errors, is_guess or login.has_one_try_left)
            except StreamrecError as error:
                if error.fault.code == "login":
                    login.note_refusal()
                elif login.is_unproven and self._may_be_refusal(error):
                    for _ in errors:  # each way sent the login
                        login.note_refusal(MAYBE_REFUSED)
                    raise StreamrecError(refusal_fault(self.name, MAYBE_REFUSED)) from None
                raise

    def _may_be_refusal(self, error: StreamrecError) -> bool:
        """A host that hangs up even when it is sent no login is not ready."""
        if not isinstance(error, _HungUp):
            return isinstance(error, _NoVideo)
        self._chosen = f"{self.name}/", self._ways()[0]
        try:
            self._open().close()
        except StreamrecError as bare:
            return not isinstance(bare, _HungUp) and bare.fault.code != "unreachable"
        return True

    def _open_any_way(
        self, url: str, errors: list[StreamrecError], is_last_try: bool = False
    ) -> InputContainer:
        """Adds to `errors` that of each way that fails."""
        for way in self._ways():
            self._chosen = url, way
            try:
                container = self._open_with_decoder()
            except StreamrecError as error:
                errors.append(error)
                may_be_refusal = isinstance(error, _NoVideo | _HungUp)
                if error.fault.code != "unsupported" or (is_last_try and may_be_refusal):
                    raise
            else:
                name = container.format.name
                is_picture = name == "mjpeg" or name.endswith("_pipe")
                self.sends_pictures = is_picture and self._scheme.startswith("http")
                return container
        raise errors[0]

    def _ways(self) -> list[_OpenMethod]:
        if self._is_device:
            return _webcam_ways(self._camera)
        if self.is_file:
            return [_OpenMethod(_ALWAYS)]
        if self._scheme == "rtsps":
            _exempt_from_proxy(self.name)
        network = _NETWORK | tls.options(self._camera)
        match self._scheme:
            case "rtsp" | "rtsps":
                tcp = _OpenMethod(network | {"rtsp_transport": "tcp"})
                udp = _OpenMethod(network | _UDP | {"rtsp_transport": "udp+udp_multicast"})
                return [tcp, udp] if self._scheme == "rtsp" else [tcp]
            case "https" if ".m3u8" in self._camera.source:
                return [_OpenMethod(network | {"http_persistent": "0"}, "hls")]
            case "http" | "https":
                return [_OpenMethod(network | _HTTP), _OpenMethod(network, "mjpeg")]
            case "udp" | "rtp":
                return [_OpenMethod(network | _UDP)]
        return [_OpenMethod(network)]

    def _open_with_decoder(self) -> InputContainer:
        hardware = self._camera.hardware_decoder
        if not hardware:
            return self._open()
        offered = _hardware_decoders()
        cause = f"the decoders in this build of PyAV support {', '.join(offered) or 'no device'}"
        if hardware in offered:
            try:
                return self._open(HWAccel(hardware, allow_software_fallback=False))
            except StreamrecError as error:
                if error.fault.code == "login":
                    raise
                cause = error.fault.problem
        self._open().close()  # this raises if the source is at fault
        problem = f"hardware_decoder {hardware} fails here: {cause}"
        raise self.error("other", problem, 'Check the device, or leave "hardware_decoder" unset.')

    def _open(self, hwaccel: HWAccel | None = None) -> InputContainer:
        (url, way), started = self._chosen, time.monotonic()
        try:
            container: InputContainer = av.open(
                url,
                "r",
                way.format,
                container_options=way.options,
                timeout=(OPEN_TIMEOUT_S, READ_TIMEOUT_S) if self._scheme else None,
                hwaccel=hwaccel,
                io_open=partial(_download, way.options) if way.format == "hls" else None,
                **ANY_METADATA,
            )
        except (av.FFmpegError, RuntimeError, ValueError) as error:
            # FFmpeg reports most waits that were cut short as invalid data.
            if self._scheme and time.monotonic() - started >= OPEN_TIMEOUT_S:
                raise self.error("unreachable", _SILENT) from None
            raise self.explain(error) from None
        if self._scheme.startswith("http") and not container.streams.video:
            container.close()  # FFmpeg takes some texts for subtitles
            raise _NoVideo(self.error("no_video", "holds no video").fault)
        if way.format == "mjpeg" and not container.streams.video[0].codec_context.width:
            container.close()  # FFmpeg takes anything for the format that it is told
            raise self.explain(av.InvalidDataError(0, ""))
        return container

    def _poll(self) -> Iterator["av.Packet[Any]"]:
        """A busy camera may miss some requests, so only a run of failures ends this."""
        period = 1 / (self._camera.fps or SNAPSHOT_FPS)
        asked = answered = time.monotonic()
        while True:
            time.sleep(max(asked + period - time.monotonic(), 0))
            asked = time.monotonic()
            try:
                with self._open() as container:
                    picture = next(_packets(container), None)
                if picture is None:
                    raise self.error("no_video", "sends no picture")
            except (StreamrecError, av.FFmpegError) as error:
                if isinstance(error, StreamrecError) and error.fault.code == "login":
                    Login(self._chosen[0]).note_refusal()
                    raise
                if time.monotonic() - answered > READ_TIMEOUT_S:
                    raise
            else:
                answered = time.monotonic()
                yield picture


def _exempt_from_proxy(origin: str) -> None:
    """RTSP hands no proxy option on to TLS, which reads the C library's environment instead."""
    if "http_proxy" in os.environ:
        _unproxied.add(urlsplit(origin).hostname or "")
        os.putenv("no_proxy", ",".join(filter(None, [os.environ.get("no_proxy"), *_unproxied])))


def _hardware_decoders() -> list[str]:
    """PyAV lists more kinds of device than its decoders can use."""
    configs = av.Codec("h264", "r").hardware_configs
    return sorted({config.device_type.name for config in configs})


def _webcam_ways(camera: Camera) -> list[_OpenMethod]:
    """MJPEG comes first, since USB carries raw frames only when they are small or few."""
    wanted = {"video_size": camera.size, "framerate": camera.fps}
    options = {key: str(value) for key, value in wanted.items() if value}
    formatted = _OpenMethod(options | {"input_format": camera.format or "mjpeg"}, "v4l2")
    return [formatted] if camera.format else [formatted, _OpenMethod(options, "v4l2")]


def _download(options: dict[str, str], url: str, _: int, own: dict[str, str]) -> BytesIO:
    """A playlist or a segment. FFmpeg's HLS reader would fetch it without our TLS options."""
    options = own | options | {"protocol_whitelist": "https,http,tls,tcp,crypto"}
    with av.open(url, "r", "data", container_options=options, timeout=OPEN_TIMEOUT_S) as response:
        return BytesIO(b"".join(map(bytes, _packets(response))))


def _packets(response: InputContainer) -> Iterator["av.Packet[Any]"]:
    try:
        yield from (packet for packet in response.demux() if packet.size)
    except OSError as error:
        if error.errno != errno.EIO:  # which is how a response of unstated length ends
            raise


def _own_copy(packet: "av.Packet[Any]") -> "av.Packet[Any]":
    """A webcam's packets and raw frames lie in the driver's memory, which closing it unmaps."""
    copy: av.Packet[Any] = av.Packet(packet.size)
    copy.update(packet)
    copy.stream, copy.time_base, copy.is_keyframe = (
        packet.stream,
        packet.time_base,
        packet.is_keyframe,
    )
    copy.pts, copy.dts = packet.pts, packet.dts
    return copy
