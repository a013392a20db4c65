"""Finds the streams of a camera without ONVIF, by trying the makers' paths on its RTSP port.

Each path is first asked for with no login. So the login goes only where the camera asks for one.
"""

import re
import socket
from contextlib import suppress

from streamrec.config import Camera
from streamrec.discovery.address import Address, FoundCamera
from streamrec.errors import Fault, StreamrecError
from streamrec.video.address import split_path
from streamrec.video.makers import MAIN_PATHS, guesses
from streamrec.video.pairing import MAX_PIXEL_SHARE
from streamrec.video.source import Source

ANSWER_TIMEOUT_S = 5.0


def try_paths(address: Address) -> list[FoundCamera]:
    """Empty if the port does not speak RTSP."""
    try:
        if _status(address, "OPTIONS", "/") is None:
            return []
    except StreamrecError:
        return []
    for path in (*MAIN_PATHS, "/"):
        if (pixels := _pixels(address, path)) is not None:
            source = address.url("rtsp", address.port, path)
            return [FoundCamera(address, source, _substream(address, source, pixels))]
    remedy = "Look its path up in the camera's manual, or turn ONVIF on in its settings."
    problem = "the camera has no stream at any maker's usual path"
    raise StreamrecError(Fault("no_video", f"rtsp://{address}", problem, remedy))


def _substream(address: Address, source: str, main_pixels: int) -> str | None:
    """Some cameras send their main stream at any path, so it must be seen to be smaller."""
    with suppress(StreamrecError):  # such as a refusal, after which no other guess is tried
        for guess in guesses(source):
            pixels = _pixels(address, split_path(guess.url)[1])
            if pixels and pixels <= MAX_PIXEL_SHARE * main_pixels:
                return guess.url
    return None


def _pixels(address: Address, path: str) -> int | None:
    """Of a frame, or 0 if the stream does not say. None if there is no video at this path."""
    status = _status(address, "DESCRIBE", path)
    if status not in (200, 401):
        return None
    if status == 401 and not address.user:
        raise address.needs_login()
    url = address.with_password(address.url("rtsp", address.port, path))
    try:
        with Source(Camera(source=url)).open_guess() as container:
            codecs = [video.codec_context for video in container.streams.video]
            return max((codec.width * codec.height for codec in codecs if codec), default=None)
    except StreamrecError as error:
        if error.fault.code in ("no_video", "unsupported"):
            return None
        raise


def _status(address: Address, method: str, path: str) -> int | None:
    """Of a request with no login. Unlike FFmpeg, this follows no redirection to another host."""
    head = "CSeq: 1\r\nAccept: application/sdp\r\nUser-Agent: streamrec"
    try:
        with socket.create_connection((address.host, address.port), ANSWER_TIMEOUT_S) as line:
            line.sendall(f"{method} rtsp://{address}{path} RTSP/1.0\r\n{head}\r\n\r\n".encode())
            with line.makefile("rb") as answer:
                status = re.match(rb"RTSP/1\.0 (\d{3})", answer.readline(100))
    except TimeoutError:  # and the other paths would each take as long
        problem = "the camera stopped answering"
        raise StreamrecError(Fault("unreachable", f"rtsp://{address}", problem)) from None
    except OSError:
        return None
    return int(status[1]) if status else None
