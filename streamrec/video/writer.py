"""Writes pictures to a video file, such as a copy of a video with boxes and names drawn on it."""

import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path

import av
import cv2

from streamrec.config import Camera
from streamrec.errors import StreamrecError
from streamrec.protocol.events import Scene, Visitor
from streamrec.protocol.messages import Image
from streamrec.video.stream import Stream

_TICK = Fraction(1, 1000)

NAMED_BGR, UNKNOWN_BGR, UNSURE_BGR = (80, 200, 60), (40, 150, 255), (200, 200, 200)


def write_video(path: Path, images: Iterable[tuple[float, Image]], period: float) -> None:
    """H.264, with each image shown at its time in seconds. `period` is the usual step."""
    try:
        path.touch(mode=0o600)  # it shows faces
        with av.open(str(path.absolute()), "w") as output:
            rate = Fraction(1 / period).limit_denominator(1001)
            video = output.add_stream("libx264", rate, {"preset": "veryfast", "bf": "0"})
            encoder = video.codec_context
            encoder.time_base, last = _TICK, -1
            for time, image in images:
                if last < 0:
                    encoder.height, encoder.width = (side + side % 2 for side in image.shape[:2])
                frame = av.VideoFrame.from_ndarray(image, format="bgr24")
                frame.time_base = _TICK
                frame.pts = last = max(round(time / _TICK), last + 1)
                output.mux(video.encode(frame))
            output.mux(video.encode())
    except (av.FFmpegError, OSError, ValueError) as error:
        raise StreamrecError(f"{path}: {getattr(error, 'strerror', error)}") from None


def write_annotated(
    camera: Camera,
    scenes: Sequence[Scene],
    path: Path,
    progress: Callable[[float, float | None], None],
) -> None:
    with Stream(camera) as stream:
        write_video(path, _drawn(stream, scenes, progress), stream.period)


def _drawn(
    stream: Stream, scenes: Sequence[Scene], progress: Callable[[float, float | None], None]
) -> Iterator[tuple[float, Image]]:
    times = [scene.time for scene in scenes]
    for time, image in stream.images():
        if shown := bisect.bisect(times, time + 1e-4):
            for visitor in scenes[shown - 1].visitors:
                _draw(image, visitor)
        progress(time, stream.duration)
        yield time, image


def _draw(image: Image, visitor: Visitor) -> None:
    x, y, width, height = visitor.box
    label = visitor.name or ("unknown" if visitor.verdict == "unknown" else "")
    colour = NAMED_BGR if visitor.name else UNKNOWN_BGR if label else UNSURE_BGR
    size = max(image.shape[0] // 30, 12)
    cv2.rectangle(image, (x, y), (x + width, y + height), colour, max(size // 8, 1))
    if label:
        font, start = cv2.FontFace("uni"), (x + 2, max(y - size // 3, size))
        _, top, across, down = cv2.getTextSize(image.shape[1::-1], label, start, font, size)
        cv2.rectangle(image, (x, top - 3, across + 5, down + 6), colour, cv2.FILLED)
        cv2.putText(image, label, start, (0, 0, 0), font, size)
