"""Reads a video file past its damage where FFmpeg can, and tells what was lost.

FFmpeg reports the same plain end for a whole file, for one that was cut short, and for one in which
it lost its way. They are told apart by how far it came, in time and in bytes.
"""

import logging
import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from streamrec.errors import StreamrecError

MAX_RETRIES = 10_000  # in a row; each passes over up to 64 kB of damage
SLACK_S = 1.0  # by which a whole file may fall short of its stated length
MAX_PACKETS_LOST_AT_CUT = 3
INDEX_SHARE = 0.1  # of a file's bytes, that may follow its last packet

_MP4_FRAGMENT = b"moof\0\0\0\x10mfhd"

log = logging.getLogger(__name__)


class FileReader:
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
