"""Guesses at a sub-stream's address. Nothing here is opened."""

import pytest

from streamrec.config import Camera
from streamrec.video.address import sub_camera
from streamrec.video.makers import guesses

HOST = "main.example:8554"  # which looks like a path to change
START = f"rtsp://main:s3/main/x#@{HOST}"


@pytest.mark.parametrize(
    ("main", "sub"),
    [
        ("/Streaming/Channels/101", "/Streaming/Channels/102"),
        ("/ISAPI/Streaming/channels/1101?a=1", "/ISAPI/Streaming/channels/1102?a=1"),
        ("/Streaming/Channels/1", "/Streaming/Channels/2"),
        ("/h264/ch1/main/av_stream", "/h264/ch1/sub/av_stream"),
        ("/cam/realmonitor?channel=10&subtype=0", "/cam/realmonitor?channel=10&subtype=1"),
        ("/h264Preview_01_main", "/h264Preview_01_sub"),
        ("/h265Preview_01_main", "/h264Preview_01_sub"),
        ("/stream1", "/stream2"),
        ("/front_door", "/front_door_sub"),
        ("/front_door?video", "/front_door_sub?video"),
        ("/api/stream.mp4?src=door&video", "/api/stream.mp4?src=door_sub&video"),
        ("/videoMain", "/videoSub"),
        ("/media/video1", "/media/video2"),
        ("/unicast/c3/s0/live", "/unicast/c3/s1/live"),
        ("/live.sdp", "/live2.sdp"),
        ("/live/ch00_0", "/live/ch00_1"),
        ("/axis-media/media.amp", "/axis-media/media.amp?resolution=640x360"),
        ("/axis-media/media.amp?fps=9", "/axis-media/media.amp?fps=9&resolution=640x360"),
        ("/axis-media/media.amp?resolution=1920x1080", "/axis-media/media.amp?resolution=640x360"),
    ],
)
def test_the_makers_path_is_guessed_on_the_same_host_and_offered_without_the_login(main, sub):
    first, *others = guesses(START + main)
    assert first.url == START + sub
    assert all(other.url.startswith(START + "/") for other in others)
    line = first.advice.splitlines()[-1].strip()
    assert line == f"substream: rtsp://{HOST}{sub}"
    assert sub_camera(Camera(source=START + main), line.split()[1]).source == first.url


@pytest.mark.parametrize(
    "source",
    [START, *(START + path for path in ("/a/domain", "/a/stream12", "/a_sub")), "/srv/main.mp4"],
)
def test_nothing_is_guessed_for_other_addresses(source):
    assert guesses(source) == []


def test_a_password_in_the_path_is_not_shown():
    (guess,) = guesses(f"rtsp://{HOST}/user=admin&password=hunter2&channel=1&stream=0.sdp")
    assert guess.url.endswith("hunter2&channel=1&stream=1.sdp")
    assert "hunter2" not in guess.advice and '"stream=1" for "stream=0"' in guess.advice


@pytest.mark.parametrize("url", ["rtsp://other.example:8554/sub", "rtsp://main.example:554/sub"])
def test_the_login_goes_to_no_other_host_or_port(url, tmp_path):
    camera = Camera(source=f"rtsp://viewer@{HOST}/main", password_file=tmp_path / "secret")
    sub = sub_camera(camera, url)
    assert (sub.source, sub.password_file) == (url, None)


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("/flv?stream=channel0_main.bcs&user=main&password=my-main-1", "0_main", "0_sub"),
        ("/user=admin_password=main_channel=1_stream=0.sdp", "stream=0", "stream=1"),
        ("/a/stream1?pwd=/stream1", "a/stream1", "a/stream2"),
        ("/axis-media/media.amp?token=main", "=main", "=main&resolution=640x360"),
    ],
)
def test_a_login_in_the_path_is_left_as_it_is(path, before, after):
    urls = [guess.url for guess in guesses(f"rtsp://{HOST}{path}")]
    assert urls == [f"rtsp://{HOST}{path.replace(before, after)}"]


@pytest.mark.parametrize(
    "path",
    [
        "/cam/main?loginuse=admin&loginpas=hunter2",
        "/cam/main?u=admin&p=hunter2.main.1",
        "/cam?usr=a&pw=hunter2&stream=0",
        "/cam/main?channel=1;x=hunter2",
        "/cam/main?averyveryverylongname=hunter2.main",
        "/cam/main?hunter2",
        "/cam/main?src=rtsp://me:hunter2@camera",
        "/cam/main/admin:hunter2",
        "/password/hunter2/main",
        "/admin/hunter2/main",
        "/hunter2hunter2hunter2/main",
        "/axis-media/media.amp?x=hunter2",
    ],
)
def test_a_password_under_any_name_is_neither_shown_nor_changed(path):
    (guess,) = guesses(f"rtsp://{HOST}{path}")
    assert "hunter2" not in guess.advice
    assert path[path.index("hunter2") :].split("&")[0].split("/")[0] in guess.url
