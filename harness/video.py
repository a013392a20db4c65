"""Writes video files, for the tests and the tools."""

import itertools

import av
import numpy as np


def film(
    path,
    images,
    codec="libx264",
    pixels="yuv420p",
    rate=10,
    times=(),
    turn=0,
    size=None,
    mirror=False,
    muxing=None,
    **options,
):
    """Of BGR images, at their own size unless one is given. `options` go to the encoder."""
    with av.open(str(path), "w", options=muxing) as output:
        quiet = {"x265-params": "log-level=none"} if codec == "libx265" else {}
        stream = output.add_stream(codec, rate, quiet | options)
        encoder = stream.codec_context
        encoder.pix_fmt = pixels
        if turn or mirror:
            stream.set_display_rotation(turn, hflip=mirror)
        for number, image in enumerate(images):
            if number == 0:
                encoder.width, encoder.height = size or image.shape[1::-1]
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="bgr24")
            frame.pts = times[number] if times else number
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return path


def as_a_camera_would(clip, path, codec="libx264", size=(352, 288)):
    """Encode the clip's start again, with frequent key frames and none out of order."""
    options = {"preset": "ultrafast", "tune": "zerolatency", "g": "10"}
    with av.open(str(clip)) as source:
        frames = itertools.islice(source.decode(video=0), 50)
        images = (frame.to_ndarray(format="bgr24") for frame in frames)
        return film(path, images, codec, rate=25, size=size, **options)
