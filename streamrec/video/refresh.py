"""Waits until a stream shows a whole picture.

A stream that was joined in the middle gives no frames until it shows a whole picture.
As a rule that is at its next key frame. But some cameras send none, and refresh a strip of each
frame instead. So when none comes, the packets are decoded all the same, and by a second decoder
too, which starts later. Both make up what they have missed, in grey or differently. Once their
pictures agree and are not grey, nothing in them is made up.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import av
import numpy as np
from av.codec.context import Flags2

if TYPE_CHECKING:
    from streamrec.video.stream import Packet, Stream

KEY_WAIT_PACKETS = 50  # that are kept undecoded, since a key frame would make them needless
SECOND_START_PACKETS = 25
COMPARE_EVERY_PACKETS = 5
GREY_LEVEL, MAX_GREY_SHARE = 128, 0.1
SAME_LEVELS, MAX_DIFFERENT_SHARE = 16, 0.01  # not every encoder's refresh is exact

_SLICE_UNIT, _INTRA_SLICES = 1, (2, 4)  # of H.264: a slice of no IDR picture; the types I and SI


class Refresh:
    def __init__(self, stream: "Stream") -> None:
        self.complete = False
        self._stream, self._codec = stream, stream.codec
        self._kept: list[Packet] = []
        self._decoded = 0
        self._second: av.VideoCodecContext | None = None

    def admits(self, packet: "Packet") -> bool:
        """Whether the packet is for the caller to decode."""
        if self.complete:
            return True
        if packet.is_keyframe:
            if self._decoded:
                self._codec.flags2 &= ~Flags2.show_all
                self._codec.flush_buffers()
            self.complete = True
        else:
            self._kept.append(packet)
            while self._kept and self._decoded + len(self._kept) >= KEY_WAIT_PACKETS:
                self.complete = self._is_whole_after(self._kept.pop(0))
        if self.complete:
            self._kept, self._second = [], None
        return packet.is_keyframe

    def _is_whole_after(self, packet: "Packet") -> bool:
        self._codec.flags2 |= Flags2.show_all
        self._codec.skip_frame = "DEFAULT"
        first = self._stream.decode(packet)
        self._decoded += 1
        if self._decoded <= SECOND_START_PACKETS:
            return False
        self._second = self._second or self._stream.new_decoder()
        self._second.flags2 |= Flags2.show_all
        try:
            second = self._second.decode(packet)
        except av.FFmpegError:
            return False
        due = not self._kept and self._decoded % COMPARE_EVERY_PACKETS == 0
        return bool(due and first and second) and _agree(first[-1], second[-1])


def _agree(first: av.VideoFrame, second: av.VideoFrame) -> bool:
    one, other = _luma(first), _luma(second)
    grey, different = one == GREY_LEVEL, np.abs(one - other) > SAME_LEVELS
    return bool(grey.mean() < MAX_GREY_SHARE and different.mean() < MAX_DIFFERENT_SHARE)


def _luma(frame: av.VideoFrame) -> np.ndarray:
    small = frame.reformat(160, 120, "yuv420p", interpolation="POINT")
    return small.to_ndarray()[: small.height].astype(int)


def is_predicted(packet: bytes, extradata: bytes) -> bool:
    """Whether an H.264 picture needs earlier ones.

    FFmpeg marks the start of each refresh as a key frame, but a new decoder gives nothing from it.
    """
    slices = (unit for unit in _units(packet, extradata) if unit and unit[0] & 31 == _SLICE_UNIT)
    for number, unit in enumerate(slices):
        first_block, rest = _golomb(f"{int.from_bytes(unit[1:9].ljust(8)):064b}")
        if number and first_block == 0:
            break  # the second field of an interlaced picture may refer to the first
        if _golomb(rest)[0] % 5 not in _INTRA_SLICES:
            return True
    return False


def _units(packet: bytes, extradata: bytes) -> Iterator[bytes]:
    """In MP4 and its like each unit follows its length, and elsewhere a start code."""
    if len(extradata) < 5 or extradata[0] != 1:
        yield from packet.split(b"\0\0\1")[1:]
        return
    width, at = (extradata[4] & 3) + 1, 0
    while at < len(packet):
        start = at + width
        at = start + int.from_bytes(packet[at:start])
        yield packet[start:at]


def _golomb(bits: str) -> tuple[int, str]:
    """The first number in exponential Golomb code, and the bits after it."""
    end = 2 * bits.find("1") + 1
    return int(bits[:end] or "1", 2) - 1, bits[end:]
