"""An empty scene is decoded roughly, and that never costs a visit or spoils a face."""

import cv2
import numpy as np
import pytest

from harness.studio import carl, man, reports_of, story
from harness.video import film
from streamrec.config import Camera
from streamrec.video import Decoder, Stream


def hall(noise):
    """Nine seconds, with a visit of one that lies wholly between two key frames."""
    random = np.random.default_rng(0)
    wall = cv2.resize(random.integers(60, 200, (45, 80, 3), np.uint8), (640, 360))
    grain = np.round(random.normal(0, noise, (8, 360, 640, 3))).astype(np.int8)
    visitor = [cv2.resize(image[10:130, 30:150], (84, 84)) for image in man()[:25]]
    for number in range(225):
        image = wall.copy()
        if 162 <= number < 187:
            width = min(12 * (number - 161), 12 * (187 - number), 84)
            image[100:184, :width] = visitor[number - 162][:, -width:]
        yield cv2.add(image, grain[number % 8], dtype=cv2.CV_8U)


@pytest.fixture(
    scope="module",
    params=[
        ("x264", "bitrate=200:vbv-maxrate=200:vbv-bufsize=200:bframes=0"),
        ("x264", "crf=23:bframes=3"),
        ("x265", "crf=23:bframes=3:log-level=none"),
    ],
)
def video(request, tmp_path_factory):
    codec, rate = request.param
    options = {"preset": "superfast", f"{codec}-params": f"keyint=50:scenecut=0:{rate}"}
    path = tmp_path_factory.mktemp("rough") / "hall.mp4"
    return film(path, hall(noise=1), f"lib{codec}", rate=25, **options)


def greys(video, idle):
    """By their times."""
    with Stream(Camera(source=str(video))) as stream:
        decoder = Decoder(stream)
        frames = (f for n, p in enumerate(stream.packets()) for f in decoder.decode(p, idle(n)))
        return {frame.time: frame.picture.grey().copy() for frame in frames}


def test_a_brief_visit_between_two_key_frames_is_named(video):
    assert story(reports_of(video, [carl()])) == ["appeared 1", "identified 1 Carl", "left 1 Carl"]


def test_pictures_are_exact_again_as_soon_as_something_moves(video):
    exact, mixed = greys(video, lambda _: False), greys(video, lambda number: number < 170)
    rough = [time for time in mixed.keys() & exact if (mixed[time] != exact[time]).any()]
    assert rough and max(rough) < 170 / 25
    assert [time for time in mixed if time > 7] == [time for time in exact if time > 7]
