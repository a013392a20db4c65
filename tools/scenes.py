"""Makes what a fixed camera would send, from public footage, with known visits."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np

from harness.degrade import Image, read, write

RATE = 25
WIDTHS = {360: 640, 1080: 1920, 2160: 3840}
# A visit lasts so many seconds, once in so many. A glimpse lies wholly between two key frames.
VISITS = {"door": (3, 15), "glimpse": (1, 6)}
VISITORS = ("speaker02", "speaker05", "speaker09", "speaker04")


@dataclass(frozen=True)
class Scene:
    kind: str  # empty, door, glimpse, motion, sitting or crowd
    height: int = 1080
    codec: str = "h264"
    constant_rate: bool = False
    noise: float = 2.0  # standard deviation in grey levels, before compression
    face: int = 90  # the width of a visitor's face at 1080p
    seconds: int = 30
    sitters: int = 1  # up to ten

    def __str__(self) -> str:
        rate = "cbr" if self.constant_rate else "vbr"
        return f"{self.kind}-{self.height}p-{self.codec}-{rate}-noise{self.noise:g}-face{self.face}"

    @property
    def period(self) -> int:
        return VISITS[self.kind][1]

    @property
    def visitors(self) -> list[str]:
        count = self.seconds // self.period if self.kind in VISITS else int(self.kind == "sitting")
        return list(itertools.islice(itertools.cycle(VISITORS), count))

    def file(self, data: Path, cache: Path) -> Path:
        path = cache / f"{self}-{self.seconds}s{f'-{self.sitters}' * (self.sitters > 1)}.mp4"
        if not path.exists():
            images = itertools.islice(self._noisy(self._images(data)), self.seconds * RATE)
            encoder = {"h264": "libx264", "h265": "libx265"}[self.codec]
            write(cache / "partial.mp4", images, RATE, encoder, self._options()).rename(path)
        return path

    def _options(self) -> dict[str, str]:
        """As cameras are set up: a key frame every two seconds, and no frames out of order."""
        kbits = {360: 700, 1080: 4000, 2160: 12000}[self.height] // (1 + (self.codec == "h265"))
        shape = f"keyint={2 * RATE}:scenecut=0:bframes=0"
        rate = f"bitrate={kbits}:vbv-maxrate={kbits}:vbv-bufsize={kbits}"
        settings = f"{shape}:{rate if self.constant_rate else 'crf=23'}"
        if self.codec == "h265":
            return {"preset": "ultrafast", "x265-params": f"{settings}:log-level=none"}
        return {"preset": "veryfast", "x264-params": f"{settings}:mbtree=0"}

    def _images(self, data: Path) -> Iterator[Image]:
        size = WIDTHS[self.height], self.height
        if self.kind in ("motion", "crowd"):
            clip = "cars.mp4" if self.kind == "motion" else "portal.mp4"
            yield from _filmed(data / "scenes" / clip, size)
        room = next(_filmed(data / "scenes/portal.mp4", size))
        if self.kind == "empty":
            yield from itertools.repeat(room)
        scale = self.face * self.height / 1080 / 105
        if self.kind == "sitting":
            yield from _seated(room, data, self.sitters, scale)
        for visitor in itertools.cycle(VISITORS):
            takes = _takes(data, visitor)
            visit, period = (seconds * RATE for seconds in VISITS[self.kind])
            yield from itertools.repeat(room, (period - visit) * 3 // 5)
            for number, take in enumerate(takes[:visit]):
                advance = min(3 * min(number, visit - 1 - number) / visit, 1)
                yield _pasted(room, take, scale, 2 * advance, 1 / 3)
            yield from itertools.repeat(room, (period - visit) * 2 // 5)

    def _noisy(self, images: Iterator[Image]) -> Iterator[Image]:
        random = np.random.default_rng(0)
        grain = random.normal(0, self.noise, (self.height + 256, WIDTHS[self.height] + 256, 1))
        grain = np.round(grain).astype(np.int8).repeat(3, axis=2)
        for image in images:
            y, x = random.integers(256, size=2)
            part = grain[y : y + image.shape[0], x : x + image.shape[1]]
            yield cv2.add(image, part, dtype=cv2.CV_8U)


def _filmed(path: Path, size: tuple[int, int]) -> Iterator[Image]:
    """The clip in a loop, filling the frame, less what does not fit at the bottom."""
    while True:
        with av.open(path) as container:
            for frame in container.decode(video=0):
                image = frame.to_ndarray(format="bgr24")
                yield cv2.resize(image[: frame.width * 9 // 16], size)


def _takes(data: Path, speaker: str) -> list[Image]:
    return read(min((data / "clips/speakers" / speaker).iterdir()))


def _seated(room: Image, data: Path, count: int, scale: float) -> Iterator[Image]:
    """In two rows of five."""
    clips = [_takes(data, VISITORS[seat % len(VISITORS)]) for seat in range(count)]
    for takes in zip(*(itertools.cycle(clip + clip[::-1]) for clip in clips), strict=True):
        image = room
        for seat, take in enumerate(takes):
            image = _pasted(image, take, scale, 2 + seat % 5, (1 + seat // 5) / 3)
        yield image


def _pasted(room: Image, take: Image, scale: float, inward: float, down: float) -> Image:
    """A speaker, cut from their blue screen, so many of their widths in from the left edge."""
    take = cv2.resize(take, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    height, width = take.shape[:2]
    right, top = max(round(inward * width), 1), round(down * room.shape[0])
    take = take[:, -right:]
    person = take[..., 0].astype(int) - take[..., 2] < 40
    image = room.copy()
    image[top : top + height, right - take.shape[1] : right][person] = take[person]
    return image
