"""Writes video files, for the tests and the tools."""

import itertools

import av
import numpy as np


def film(
    path, images, codec="libx264", pixels="yuv420p", rate=10, times=(), turn=0, size=None, **options
):
    """Of BGR images, at their own size unless one is given. `options` go to the encoder."""
    with av.open(str(path), "w") as output:
        stream = output.add_stream(codec, rate, {"x265-params": "log-level=none"} | options)
        encoder = stream.codec_context
        encoder.pix_fmt = pixels
        if turn:
            stream.set_display_rotation(turn)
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
