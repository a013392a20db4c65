"""An empty scene is decoded roughly, and that never costs a visit or spoils a face."""

import cv2
import numpy as np
import pytest

from harness.studio import carl, man, reports_of, story
from harness.video import film
from streamrec.config import Camera
from streamrec.video import Decoder, Stream


def hall(noise, arrival=162):
    """Nine seconds, with a visit of one that lies wholly between two key frames."""
    random = np.random.default_rng(0)
    wall = cv2.resize(random.integers(60, 200, (45, 80, 3), np.uint8), (640, 360))
    grain = np.round(random.normal(0, noise, (8, 360, 640, 3))).astype(np.int8)
    visitor = [cv2.resize(image[10:130, 30:150], (84, 84)) for image in man()[:25]]
    for number in range(225):
        image = wall.copy()
        if arrival <= number < arrival + 25:
            width = min(12 * (number - arrival + 1), 12 * (arrival + 25 - number), 84)
            image[100:184, :width] = visitor[number - arrival][:, -width:]
        yield cv2.add(image, grain[number % 8], dtype=cv2.CV_8U)


@pytest.fixture(
    scope="module",
    params=[
        ("x264", "bitrate=200:vbv-maxrate=200:vbv-bufsize=200:bframes=0"),
        ("x264", "crf=23:bframes=3"),
        ("x265", "crf=23:bframes=0:log-level=none"),
    ],
)
def video(request, tmp_path_factory):
    codec, rate = request.param
    options = {
        "preset": "superfast" if codec == "x264" else "ultrafast",
        f"{codec}-params": f"keyint=50:scenecut=0:{rate}",
    }
    path = tmp_path_factory.mktemp("rough") / "hall.mp4"
    return film(path, hall(noise=1), f"lib{codec}", rate=25, **options)


def greys(video, idle, **settings):
    """By their times."""
    with Stream(Camera(source=str(video), **settings)) as stream:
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


def test_frames_before_a_key_frame_are_left_out_only_while_nothing_happens_in_them(tmp_path):
    options = {"preset": "superfast", "x264-params": "keyint=50:scenecut=0:bframes=0"}
    video = film(tmp_path / "hall.mp4", hall(noise=1, arrival=191), rate=25, **options)
    exact, idle = greys(video, lambda _: False), greys(video, lambda _: True)
    left_out = exact.keys() - idle.keys()
    assert {int(time) for time in left_out} == {3, 5}
    assert max(np.diff(sorted(idle))) <= 0.5
    assert all((idle[time] == exact[time]).all() for time in exact if time > 191 / 25)
    masked = greys(video, lambda _: True, masks=[[0, 0, 0.5, 1]])
    assert {int(time) for time in exact.keys() - masked.keys()} == {3, 5, 7}


@pytest.mark.parametrize("rate", [1, 5])
def test_no_frame_of_a_slow_stream_is_kept_back_for_half_a_second(tmp_path, rate):
    options = {"preset": "ultrafast", "tune": "zerolatency", "g": "10"}
    times = [number * 25 // rate for number in range(40)]
    images = [np.full((48, 64, 3), 100, np.uint8)] * 40
    video = film(tmp_path / "slow.mp4", images, rate=25, times=times, **options)
    assert max(np.diff(sorted(greys(video, lambda _: True)))) <= max(1 / rate, 0.5) + 1e-6
