"""Counts the visits that capture finds, with and without leaving still stretches undecoded."""

from pathlib import Path

import av

from streamrec.config import Camera, Config
from streamrec.pipeline import Pipeline
from streamrec.video import Stream, frames_of
from streamrec.video.stream import Packet


class _Counted(Stream):
    decoded = 0

    def decode(self, packet: "Packet | None") -> list[av.VideoFrame]:
        self.decoded += packet is not None
        return super().decode(packet)


def visits(video: Path, period: float, dozing: bool) -> tuple[int, float]:
    """In how many periods a face was found, and the share of packets that were decoded."""
    camera = Camera(source=str(video))
    capture = Pipeline(config=Config()).capture("door", camera)
    with _Counted(camera) as stream:
        frames = frames_of(stream, lambda: dozing and capture.idle)
        seen = {c.time // period for frame in frames for c in capture.handle(frame) if c.faces}
        return len(seen), stream.decoded / stream.video.frames
