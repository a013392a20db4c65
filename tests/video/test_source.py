"""Cameras as people have them, on loopback."""

import os
import socket
import ssl
from functools import partial
from http.server import SimpleHTTPRequestHandler
from itertools import islice
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest

from harness.http_camera import http_camera, make_certificate
from harness.rtsp import Server, free_port
from harness.video import film
from harness.web import serving
from streamrec.config import Camera
from streamrec.errors import StreamrecError
from streamrec.video import Stream, source
from streamrec.video.source import Source

IMAGE = cv2.resize(np.random.default_rng(0).integers(0, 255, (6, 8, 3), np.uint8), (160, 120))
JPEG, PNG = (cv2.imencode(suffix, IMAGE)[1].tobytes() for suffix in (".jpg", ".png"))
MULTIPART = "multipart/x-mixed-replace;boundary=edge"
HEAD = b"Content-Type: image/jpeg\r\n"


def images_of(url, count=3, **settings):
    with Stream(Camera(source=url, **settings)) as stream:
        return [image for _, image in islice(stream.images(), count)]


def assert_shows_the_image(url, **settings):
    images = images_of(url, **{"fps": 100} | settings)
    assert [cv2.PSNR(image, IMAGE) > 28 for image in images] == [True] * 3


@pytest.mark.parametrize(
    ("path", "traits"),
    [
        ("snap.jpeg", {}),
        ("snap.jpg", {"states_length": False}),
        ("snapshot.cgi?channel=1", {"states_length": False}),
        ("100%20d.jpg", {"content_type": "application/octet-stream"}),
        ("now.png", {"picture": PNG, "content_type": "image/png"}),
        ("mislabelled.jpg", {"picture": PNG, "states_length": False}),
        ("preview", {"picture": JPEG + JPEG}),
        ("digest", {"digest_password": "p#ss"}),
        ("busy", {"busy": {2, 3}}),
    ],
)
def test_a_snapshot_is_polled(path, traits):
    with http_camera(**{"picture": JPEG} | traits) as camera:
        assert_shows_the_image(f"http://me:p#ss@{camera.host}/{path}")


def test_snapshots_are_asked_for_no_faster_than_their_rate():
    with http_camera(picture=JPEG) as camera:
        images_of(f"http://{camera.host}/snap", count=3)
    assert camera.requests[-1] - camera.requests[0] >= 2 / source.SNAPSHOT_FPS


def test_a_snapshot_that_keeps_failing_is_an_error(monkeypatch):
    monkeypatch.setattr(source, "READ_TIMEOUT_S", 0.3)
    with (
        http_camera(picture=JPEG, busy=range(2, 999)) as camera,
        pytest.raises(StreamrecError, match="5XX"),
    ):
        images_of(f"http://{camera.host}/snap", fps=20)


@pytest.mark.parametrize(
    ("content_type", "before", "after"),
    [
        (MULTIPART, b"--edge\r\n" + HEAD + b"\r\n", b"\r\n"),
        (MULTIPART, HEAD + b"\r\n", b"\r\n--edge\r\n"),
        (MULTIPART, b"edge\nContent-Type: image/jpg\n\n", b"\n"),
        (MULTIPART, b"--other\r\n" + HEAD + b"Content-Length: 9\r\n\r\n", b""),
        ("text/plain", b"--edge\r\n\r\n", b"\r\n"),
        ("image/jpeg", b"", b""),
    ],
)
def test_mjpeg_plays_whatever_stands_between_its_pictures(content_type, before, after):
    with http_camera(picture=JPEG, content_type=content_type, part=(before, after)) as camera:
        assert_shows_the_image(f"http://{camera.host}/video.jpg")
    assert len(camera.requests) <= 2


def test_a_web_page_is_not_a_video():
    with (
        http_camera(picture=b"<html>Log in</html>", content_type="text/html") as camera,
        pytest.raises(StreamrecError, match="not a video"),
    ):
        images_of(f"http://{camera.host}/")


def test_rtsp_that_offers_only_udp_plays(tmp_path, clip):
    with Server(tmp_path, transport="udp") as server:
        server.publish("door", clip)
        assert images_of(server.url("door"))[0].shape == (288, 352, 3)


@pytest.mark.parametrize("subject", ["/CN=IPCamera", "/CN=*.example.org"])
def test_a_self_signed_certificate_is_refused_until_it_is_trusted(tmp_path, subject):
    own, other = (make_certificate(tmp_path / name, subject) for name in ("own.pem", "other.pem"))
    with http_camera(own, picture=JPEG) as camera:
        url = f"https://{camera.host}/snap"
        for settings in ({}, {"ca_file": other}):
            with pytest.raises(StreamrecError, match=r'not trusted.*"ca_file".*"verify_tls'):
                images_of(url, **settings)
        assert not camera.requests
        assert_shows_the_image(url, ca_file=own)
        assert_shows_the_image(url, verify_tls=False)


def test_the_systems_authorities_are_trusted_but_only_for_the_host_they_name(tmp_path, monkeypatch):
    ca = make_certificate(tmp_path / "ca.pem", "/CN=Authority")
    signed = "-CA", ca, "-CAkey", ca.with_suffix(".key"), "-addext", "subjectAltName=DNS:localhost"
    own = make_certificate(tmp_path / "own.pem", "/CN=door", *signed)
    with http_camera(own, picture=JPEG) as camera:
        with pytest.raises(StreamrecError, match="mismatch"):
            images_of(f"https://{camera.host}/", ca_file=ca)
        monkeypatch.setenv(ssl.get_default_verify_paths().openssl_cafile_env, str(ca))
        assert_shows_the_image(f"https://{camera.host.replace('127.0.0.1', 'localhost')}/")


def test_a_certificate_that_cannot_serve_is_named_as_the_cause(tmp_path):
    own = make_certificate(tmp_path / "own.pem", "/CN=127.0.0.1")
    causes = {own: "has no name", tmp_path / "own.key": "no certificate", tmp_path / "x": "No such"}
    with http_camera(own, picture=JPEG) as camera:
        for file, cause in causes.items():
            with pytest.raises(StreamrecError, match=cause):
                images_of(f"https://{camera.host}/", ca_file=file)


def test_hls_trusts_the_same_certificate_for_its_segments(tmp_path):
    own = make_certificate(tmp_path / "own.pem", "/CN=IPCamera")
    film(tmp_path / "live.m3u8", [IMAGE] * 50, g="10")
    files = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with serving(files, own) as host:
        assert len(images_of(f"https://{host}/live.m3u8", count=99, ca_file=own)) == 50
        with pytest.raises(StreamrecError, match="not trusted"):
            images_of(f"https://{host}/live.m3u8")


def test_rtsps_is_verified_too(tmp_path, clip):
    own = make_certificate(tmp_path / "own.pem", "/CN=IPCamera")
    with Server(tmp_path, certificate=own) as server:
        server.publish("door", clip)
        url = f"rtsps://127.0.0.1:{server.tls_port}/door"
        with pytest.raises(StreamrecError, match=r'not trusted.*"ca_file"'):
            images_of(url)
        assert images_of(url, count=1, ca_file=own)


@pytest.mark.parametrize("scheme", ["rtsp", "rtsps", "http", "https"])
def test_a_host_that_never_answers_is_named_as_the_cause(monkeypatch, scheme):
    monkeypatch.setattr(source, "OPEN_TIMEOUT_S", 0.1)
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        pytest.raises(StreamrecError, match="does not answer"),
    ):
        images_of(f"{scheme}://127.0.0.1:{silent.getsockname()[1]}/door")


@pytest.mark.parametrize(
    "typed",
    [
        "127.0.0.1",
        "127.0.0.1:554/live?password=hunter2",
        "me:hunter2@localhost/live",
        "localhost:8554/live",
        "rtsp:/me:hunter2@localhost/live",
        "rtsp//localhost/live",
    ],
)
def test_an_address_without_its_scheme_is_not_taken_for_a_file(typed):
    with pytest.raises(StreamrecError, match="Start a camera's address with rtsp://") as refusal:
        images_of(typed)
    assert "hunter2" not in str(refusal.value)


def test_a_file_may_be_named_like_an_address(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "door:1").write_bytes(PNG)
    assert images_of("door:1")


@pytest.mark.parametrize(
    ("offered", "settings", "chosen"),
    [
        (["yuyv422", "mjpeg"], {}, {"input_format": "mjpeg"}),
        (["yuyv422"], {"size": "1280 x 720"}, {"video_size": "1280x720"}),
        (["mjpeg", "yuyv422"], {"format": "YUYV"}, {"input_format": "yuyv422"}),
        (["mjpeg"], {"fps": 7.5}, {"input_format": "mjpeg", "framerate": "7.5"}),
    ],
)
def test_a_webcam_is_asked_for_its_settings(monkeypatch, clip, offered, settings, chosen):
    opened, real_open = [], av.open

    def webcam(path, mode, driver, container_options, **_):
        if container_options.get("input_format", offered[0]) not in offered:
            raise av.ArgumentError(22, "Invalid argument")
        opened.append((driver, container_options))
        return real_open(str(clip))

    monkeypatch.setattr(av, "open", webcam)
    assert images_of("/dev/null", **settings)
    assert opened == [("v4l2", chosen)]
    with pytest.raises(StreamrecError, match='Check "format"'):
        images_of("/dev/null", format="h264")


def test_no_proxy_is_used_and_the_programs_own_is_left_to_it(tmp_path, clip, monkeypatch):
    own = make_certificate(tmp_path / "own.pem", "/CN=IPCamera")
    with (
        http_camera(picture=JPEG) as plain,
        http_camera(own, picture=JPEG) as secure,
        Server(tmp_path, certificate=own) as server,
    ):
        server.publish("door", clip)
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
        monkeypatch.setenv("no_proxy", "example.org")
        before = dict(os.environ)
        assert_shows_the_image(f"http://{plain.host}/snap")
        assert_shows_the_image(f"https://{secure.host}/snap", ca_file=own)
        assert images_of(f"rtsps://127.0.0.1:{server.tls_port}/door", count=1, ca_file=own)
    assert os.environ == before


def test_a_webcam_s_frames_lie_in_memory_of_their_own(tmp_path):
    """FFmpeg unmaps the driver's when the webcam is closed, and a frame may outlast that."""
    with av.open(file := tmp_path / "raw.nut", "w") as output:
        raw = output.add_stream("rawvideo", 10, width=64, height=48, pix_fmt="yuyv422")
        for shade in 50, 150:
            output.mux(
                raw.encode(av.VideoFrame.from_ndarray(np.full((48, 64), shade, "u1"), "gray"))
            )
    source = Source(Camera(source=str(file)))
    source._is_device = True
    with av.open(file) as container:
        video = container.streams.video[0]
        lent = [packet for packet in container.demux(video) if packet.size]
        driver = SimpleNamespace(container=SimpleNamespace(demux=lambda _: lent))
        copies = [*source.demux(driver)]
        assert [(bytes(p), p.pts) for p in copies] == [(bytes(p), p.pts) for p in lent]
        assert {p.buffer_ptr for p in copies}.isdisjoint(p.buffer_ptr for p in lent)
        assert [len(video.codec_context.decode(packet)) for packet in copies] == [1, 1]
