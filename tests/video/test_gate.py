"""An empty scene is not decoded, and that never costs a visit."""

import cv2
import numpy as np
import pytest

from harness.studio import carl, man, reports_of, story
from harness.video import film
from streamrec.video import Stream
from streamrec.video.gate import PacketGate

KEY, GROUP = 100_000, 50


def decoded(sizes, idle=True, group=GROUP, rate=25):
    """The numbers of the packets that get decoded, of a 1080p stream."""
    doze = PacketGate(1920 * 1080)
    keyed = [
        (n, n / rate, KEY if n % group == 0 else size, n % group == 0)
        for n, size in enumerate(sizes)
    ]
    return [number for packet in keyed for number in doze.admit(*packet, idle)]


def test_only_the_key_frames_of_a_still_scene_are_decoded():
    assert decoded([200] * 200)[-3:] == [50, 100, 150]


def test_a_rise_brings_all_that_was_held_since_the_key_frame():
    assert decoded([200] * 130 + [700])[-32:] == [50, *range(100, 131)]


def test_a_slow_rise_is_noticed_too():
    assert 120 in decoded([200] * 100 + list(range(200, 400, 4)))


def test_a_fall_is_distrusted_since_a_visitor_could_hide_in_it():
    assert 140 in decoded([1000] * 110 + [700] * 41)


def test_an_unusual_first_group_is_soon_forgotten():
    assert decoded([900] * 50 + [100] * 200)[-3:] == [100, 150, 200]


def refining(groups, noise, seed):
    """An encoder spends more just after each key frame."""
    sizes = np.tile(noise * (5 + 12 * np.exp(-np.arange(GROUP) / 7)), groups)
    return (sizes + np.random.default_rng(seed).normal(0, noise, len(sizes))).astype(int)


def test_the_large_packets_after_every_key_frame_are_no_news():
    assert sum(number >= 200 for number in decoded(refining(14, 30, seed=0))) < 100


@pytest.mark.parametrize("noise", [10, 50, 150, 300, 600])
def test_the_smallest_visitor_is_decoded_however_noisy_the_sizes(noise):
    for seed in range(100):
        sizes, start = refining(6, noise, seed), 201 + seed % 25
        sizes[start : start + 25] += 190
        assert set(decoded(sizes)) & set(range(start + 5, start + 25))


@pytest.mark.parametrize(("size", "idle"), [(200, False), (4000, True)])
def test_everything_is_decoded_while_something_is_in_view_or_noise_could_hide_it(size, idle):
    assert decoded([size] * 200, idle) == list(range(200))


def test_with_rare_key_frames_only_packets_too_small_for_a_face_are_dropped():
    assert decoded([100] * 751, group=250)[-3:] == [250, 500, 750]
    assert len(decoded([1000] * 751, group=250)) > 650


@pytest.mark.parametrize("rate", [1, 5, 60])
def test_packets_are_held_for_twelve_seconds_at_any_rate(rate):
    group = 30 * rate
    times = np.array(decoded([100] * (3 * group + 1), group=group, rate=rate)) / rate
    assert 90 - 12 <= times[-2] < 90 - 1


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


def constant(kbits):
    return f"bitrate={kbits}:vbv-maxrate={kbits}:vbv-bufsize={kbits}:bframes=0"


@pytest.mark.parametrize(
    ("codec", "noise", "rate", "dozes"),
    [
        ("x264", 0, "crf=23:bframes=0", True),
        ("x264", 1, "crf=23:bframes=3", True),
        ("x265", 1, "crf=23:bframes=3:log-level=none", True),
        ("x264", 6, "crf=23:bframes=0", False),
        ("x264", 2, constant(1000), False),
        ("x264", 1, constant(200), None),
    ],
)
def test_a_brief_visit_is_found_in_any_stream(tmp_path, monkeypatch, codec, noise, rate, dozes):
    options = {"preset": "veryfast", f"{codec}-params": f"keyint=50:scenecut=0:{rate}"}
    path = film(tmp_path / "hall.mp4", list(hall(noise)), f"lib{codec}", rate=25, **options)
    people, packets, decode = [carl()], [], Stream.decode
    monkeypatch.setattr(Stream, "decode", lambda self, p: packets.append(p) or decode(self, p))
    assert story(reports_of(path, people)) == ["appeared 1", "identified 1 Carl", "left 1 Carl"]
    assert dozes is None or (len(packets) < 200) == dozes
