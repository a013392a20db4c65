"""Counts how often a body has crossed a camera's doorway line: up for in, and down for out.

It goes by the feet, and only by places that are clear of the line. So hovering on the line counts
once, and coming up to it and turning back does not count. Nor does walking round its end.
"""

from streamrec.config.areas import DoorwayLine
from streamrec.stages.geometry import Rect

CLEAR_HEIGHTS = 0.04  # of the body, by which the feet must be off the line


class Crossings:
    """Of one tracklet."""

    def __init__(self, doorway: DoorwayLine, size: tuple[int, int], box: Rect) -> None:
        self.count = 0
        points = *doorway.line, doorway.inside
        self._start, self._end, inside = (complex(x * size[0], y * size[1]) for x, y in points)
        if self._along_line(inside).imag < 0:
            self._start, self._end = self._end, self._start
        self._last = self._along_line(_feet(box))

    def see(self, box: Rect) -> None:
        if not self.is_clear(box):
            return
        was, now = self._last, self._along_line(_feet(box))
        self._last = now
        if (was.imag > 0) != (now.imag > 0):
            at = was + (now - was) * was.imag / (was.imag - now.imag)
            self.count += (0 <= at.real <= 1) * (1 if now.imag > 0 else -1)

    def is_clear(self, box: Rect) -> bool:
        off_px = abs(self._along_line(_feet(box)).imag * (self._end - self._start))
        return off_px >= CLEAR_HEIGHTS * box.height

    def _along_line(self, point: complex) -> complex:
        """The line runs from 0 to 1, and the inside has a positive imaginary part."""
        return (point - self._start) / (self._end - self._start)


def _feet(box: Rect) -> complex:
    return complex(box.centre.real, box.y + box.height)
