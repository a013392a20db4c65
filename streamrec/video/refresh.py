"""Waits until a stream shows a whole picture.

A stream that was joined in the middle gives no frames until it shows a whole picture.
As a rule that is at its next key frame. But some cameras send none, and refresh a strip of each
frame instead. So when none comes, the packets are decoded all the same, and by a second decoder
too, which starts later. Both make up what they have missed, in grey or differently. Once their
pictures agree and are not grey, nothing in them is made up.
"""

import av
import numpy as np
from av.codec.context import Flags2

from streamrec.video.stream import Packet, Stream

FIRST_START_PACKETS, SECOND_START_PACKETS = 50, 75
COMPARE_EVERY_PACKETS = 5
GREY_LEVEL, MAX_GREY_SHARE = 128, 0.1
SAME_LEVELS, MAX_DIFFERENT_SHARE = 16, 0.01  # not every encoder's refresh is exact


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
