"""Makes what a fixed camera would send, from public footage, with known visits.

The background is real footage of an empty corridor, which repeats every four seconds. So a large
stream is spliced from two encoded stretches, one of them with the visit, and is made in seconds.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import av
import cv2
import numpy as np

from harness.degrade import Image, read, write

FPS = 25
WIDTHS = {360: 640, 480: 640, 1080: 1920, 2160: 3840}
KEY_INTERVAL_S, STRETCH_S, VISIT_S = 2, 4, 3
NOISE_LEVELS = 2.0  # the standard deviation of the sensor's noise, which enlarging smooths away
VISITOR, VISITOR_FACE_PX = "speaker02", 105
HOST, HOST_INWARD = "speaker05", 3.3  # before the wall: in the window she looks like a picture
SIGNER, SIGNER_CLIP, SIGNER_ENROLLED = "signer3", "book.mkv", "walk.mkv"
ENROLLED = VISITOR, HOST, "speaker09", "speaker04"


@dataclass(frozen=True)
class Scene:
    """A door has one visit, near its end, which begins half-way between two key frames."""

    kind: str = "door"  # or "empty", "sitting" or "crowd"
    height: int = 1080
    kbits: int | None = 4000  # a second; None for a constant quality instead
    codec: str = "h264"
    face: int = 90  # the width of the visitor's face at 1080p
    seconds: int = 40
    # Who is in view all the time: HOST, who talks, or SIGNER, who signs in her own real room.
    host: str = ""

    def __str__(self) -> str:
        rate = f"{self.kbits}k" if self.kbits else "vbr"
        visit = f"face{self.face}-{self.seconds}s"
        return f"{self.height}p-{self.codec}-{rate}-{visit}-{self.kind}-{self.host}".rstrip("-")

    @property
    def sub(self) -> "Scene":
        return replace(self, height=360, kbits=512, codec="h264")

    @property
    def arrival_s(self) -> int:
        return self.seconds - VISIT_S

    def file(self, data: Path, cache: Path) -> Path:
        path, partial = cache / f"{self}.mp4", cache / f"partial-{self}.mp4"
        if path.exists():
            return path
        if self.kind in ("sitting", "crowd") or (self.kind, self.seconds) == (
            "door",
            2 * STRETCH_S,
        ):
            return self._encode(partial, data).rename(path)
        empty, visited = 0, 1
        order = [empty] * (self.seconds // STRETCH_S - 1) + [visited * (self.kind == "door")]
        source = replace(self, kind="door", seconds=2 * STRETCH_S).file(data, cache)
        return _splice(source, partial, order).rename(path)

    def _encode(self, path: Path, data: Path) -> Path:
        """As cameras are set up: regular key frames, and no frames out of order."""
        kbits, shape = self.kbits, f"keyint={KEY_INTERVAL_S * FPS}:scenecut=0:bframes=0"
        rate = f"bitrate={kbits}:vbv-maxrate={kbits}:vbv-bufsize={kbits}" if kbits else "crf=23"
        encoder, options = (
            "libx264",
            {"preset": "veryfast", "x264-params": f"{shape}:{rate}:mbtree=0"},
        )
        if self.codec == "h265":
            settings = f"{shape}:{rate}:open-gop=0:log-level=none"
            encoder, options = "libx265", {"preset": "ultrafast", "x265-params": settings}
        return write(path, self._images(data), FPS, encoder, options)

    def _images(self, data: Path) -> Iterator[Image]:
        size = WIDTHS[self.height], self.height
        takes, host = (read(min((data / "clips/speakers" / n).iterdir())) for n in (VISITOR, HOST))
        host = host[: STRETCH_S * FPS // 2]
        takes, host = takes + takes[::-1], host + host[::-1]
        scale, length = self.face * self.height / 1080 / VISITOR_FACE_PX, VISIT_S * FPS
        random = np.random.default_rng(0)
        grain = random.normal(0, NOISE_LEVELS, (size[1] + 256, size[0] + 256, 1))
        grain = np.round(grain).astype(np.int8).repeat(3, axis=2)
        room = _signing(data) if self.host == SIGNER else _corridor(data, self.kind == "crowd")
        backgrounds = itertools.cycle(room)
        for frame in range(self.seconds * FPS):
            image, step = cv2.resize(next(backgrounds), size), frame - self.arrival_s * FPS
            if self.host == HOST:
                _paste(image, host[frame % len(host)], scale, HOST_INWARD)
            if self.kind == "sitting":
                _paste(image, takes[frame % len(takes)], scale, 2)
            elif self.kind == "door" and step >= 0:
                advance = min(3 * min(step, length - 1 - step) / length, 1)
                _paste(image, takes[step], scale, 2 * advance)
            y, x = random.integers(256, size=2)
            yield cv2.add(image, grain[y : y + size[1], x : x + size[0]], dtype=cv2.CV_8U)


def _corridor(data: Path, crowded: bool) -> list[Image]:
    """All of it or an empty stretch, forth and back, less what does not fit a wide frame."""
    with av.open(data / "scenes/portal.mp4") as container:
        count = None if crowded else STRETCH_S * FPS // 2
        frames = itertools.islice(container.decode(video=0), count)
        images = [frame.to_ndarray(format="bgr24")[: frame.width * 9 // 16] for frame in frames]
    return images + images[::-1]


def _signing(data: Path) -> list[Image]:
    """A stretch, forth and back, less what does not fit a wide frame."""
    clip = read(data / "clips/signers" / SIGNER / SIGNER_CLIP)
    images = [image[40:400] for image in clip[: STRETCH_S * FPS // 2]]
    return images + images[::-1]


def _paste(image: Image, take: Image, scale: float, inward: float) -> None:
    """A speaker, cut from their blue screen, so many of their widths in from the left edge."""
    take = cv2.resize(take, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    right, top = max(round(inward * take.shape[1]), 1), image.shape[0] // 3
    take = take[:, -right:]
    person = take[..., 0].astype(int) - take[..., 2] < 40
    image[top : top + take.shape[0], right - take.shape[1] : right][person] = take[person]


def _splice(source: Path, path: Path, order: list[int]) -> Path:
    """The source's stretches, in this order."""
    with av.open(source) as container, av.open(path, "w") as output:
        video = container.streams.video[0]
        stream = output.add_stream_from_template(video)
        packets = [packet for packet in container.demux(video) if packet.size]
        size = STRETCH_S * FPS
        for number, original in enumerate(p for n in order for p in packets[n * size :][:size]):
            packet = av.Packet(bytes(original))
            packet.stream, packet.time_base = stream, video.time_base
            packet.is_keyframe, packet.duration = original.is_keyframe, original.duration
            packet.pts = packet.dts = round(number / FPS / video.time_base)
            output.mux(packet)
    return path
