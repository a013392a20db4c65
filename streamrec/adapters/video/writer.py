"""Writes pictures to a video file."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av

from streamrec.errors import StreamrecError
from streamrec.protocol.messages import Image

_TICK = Fraction(1, 1000)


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
