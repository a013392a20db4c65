"""Streams that are joined in the middle, or that change under us."""

import itertools
import socket
import threading
import time
from contextlib import closing, contextmanager
from itertools import islice

import av
import cv2
import numpy as np
import pytest

from harness.daemon import TIMEOUT_S, until
from harness.rtsp import Server, free_port
from harness.video import film
from streamrec.config import Camera
from streamrec.protocol.events import CameraChanged
from streamrec.video import Decoder, Stream, frames_of
from streamrec.video.feed import Feed
from streamrec.video.reader import Connection, Reader

FAST = {"preset": "ultrafast", "tune": "zerolatency"}
WALL = cv2.resize(np.random.default_rng(0).integers(0, 255, (9, 16, 3), np.uint8), (256, 144))


def encoded(path, codec, frames, **parameters):
    """A still wall, with a square that moves along it."""
    images = [WALL.copy() for _ in range(frames)]
    for number, image in enumerate(images):
        image[20:40, number : number + 20] = 255
    text = ":".join(f"{key.replace('_', '-')}={value}" for key, value in parameters.items())
    own = {f"{codec[3:]}-params": text + ":log-level=none" * (codec == "libx265")}
    return film(path, images, codec, rate=25, **FAST, **own)


def frames_when_joined_late(path):
    with Stream(Camera(source=str(path))) as stream:
        decoder, frames = Decoder(stream), []
        for packet in list(stream.packets())[5:]:
            frames += decoder.decode(packet, idle=False)
    return [frame.picture.cut((0, 0, 256, 144), (256, 144)) for frame in frames]


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_a_stream_that_refreshes_bit_by_bit_starts_once_its_picture_is_whole(tmp_path, codec):
    path = encoded(tmp_path / "refresh.mp4", codec, 200, keyint=50, intra_refresh=1)
    images = frames_when_joined_late(path)
    assert len(images) > 10
    assert min(cv2.PSNR(image[50:], WALL[50:]) for image in images) > 22


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_a_camera_is_not_down_while_it_refreshes_its_first_picture(tmp_path, codec):
    path = encoded(tmp_path / "refresh.ts", codec, 150, keyint=30, intra_refresh=1)
    with Stream(Camera(source=str(path))) as stream:
        connection = Connection(stream, Decoder(stream))
        for number, packet in enumerate(itertools.islice(stream.packets(), 5, None)):
            connection.decoder.decode(packet, idle=False)
            assert not connection.check_pictures(now=1 + number / 8)
        assert connection.decoder.synced


@pytest.mark.parametrize("suffix", ["mp4", "ts"])
@pytest.mark.parametrize("slices", [1, 3])
def test_an_empty_scene_that_refreshes_bit_by_bit_keeps_giving_frames(tmp_path, suffix, slices):
    settings = {"keyint": 50, "intra_refresh": 1, "slices": slices}
    path = encoded(tmp_path / f"refresh.{suffix}", "libx264", 200, **settings)
    with Stream(Camera(source=str(path))) as stream:
        times = [frame.time for frame in frames_of(stream, idle=lambda: True)]
    assert times[-1] > 7.8 and max(np.diff(times)) < 0.2


@pytest.mark.parametrize("suffix", ["mp4", "ts"])
@pytest.mark.parametrize("interlaced", [0, 1])
def test_a_whole_picture_that_is_no_idr_stays_a_key_frame(tmp_path, suffix, interlaced):
    settings = {"keyint": 10, "open_gop": 1, "bframes": 2, "slices": 2, "interlaced": interlaced}
    path = encoded(tmp_path / f"open.{suffix}", "libx264", 40, **settings)
    with Stream(Camera(source=str(path))) as stream:
        assert sum(packet.is_keyframe for packet in stream.packets()) == 4


def test_a_short_file_that_begins_in_the_middle_of_its_refresh_is_read(tmp_path):
    settings = {"keyint": 10, "intra_refresh": 1, "repeat_headers": 1}
    whole = encoded(tmp_path / "whole.ts", "libx265", 80, **settings).read_bytes()
    (late := tmp_path / "late.ts").write_bytes(whole[len(whole) // 188 // 5 * 188 :])
    with Stream(Camera(source=str(late))) as stream:
        images = [image for _, image in stream.images()]
    assert len(images) > 10
    assert min(cv2.PSNR(image[50:], WALL[50:]) for image in images) > 22


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_a_stream_that_needs_a_key_frame_gives_no_made_up_picture(tmp_path, codec):
    path = encoded(tmp_path / "long.mp4", codec, 200, keyint=999, scenecut=0)
    assert frames_when_joined_late(path) == []


def test_mpegts_is_followed_when_its_streams_are_renumbered(tmp_path):
    first, second = encoded(tmp_path / "first.ts", "libx264", 20, keyint=10), tmp_path / "second.ts"
    with av.open(first) as old, av.open(second, "w", options={"mpegts_start_pid": "512"}) as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in islice(old.demux(), 20):
            packet.stream = stream
            new.mux(packet)
    (joined := tmp_path / "joined.ts").write_bytes(first.read_bytes() + second.read_bytes())
    with Stream(Camera(source=str(joined))) as stream:
        assert len(list(stream.images())) == 40


def next_change(camera):
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        for item in list(camera.take(idle=True, timeout=0.1)):
            if isinstance(item, CameraChanged):
                return item
    raise AssertionError(f"the camera stayed as it was: {camera.state}")


def test_a_camera_says_that_it_waits_for_a_key_frame_and_waits(tmp_path, monkeypatch):
    monkeypatch.setattr("streamrec.video.reader.KEY_NOTICE_S", 0)
    path = encoded(tmp_path / "long.mp4", "libx264", 10, keyint=999, scenecut=0)
    with Server(tmp_path) as server:
        sender = server.publish("door", path, key_frames=False)
        source = Camera(source=server.url("door"))
        with Stream(source) as earlier:
            next(earlier.packets())  # so the first key frame has passed
        with closing(Feed("door", Reader(source), time)) as camera:
            assert "waiting for a key frame" in next_change(camera).reason
            sender.key_frames = True
            assert next_change(camera).up


@contextmanager
def sending_mpegts(port, playing):
    """Loops over the first file in `playing`, which the test may replace."""
    done = threading.Event()

    def send():
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            while not done.is_set():
                data = playing[0].read_bytes()
                for at in range(0, len(data), 7 * 188):
                    sender.sendto(data[at : at + 7 * 188], ("127.0.0.1", port))
                    done.wait(0.005)

    thread = threading.Thread(target=send)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def test_a_camera_that_changes_its_codec_in_an_empty_scene_is_opened_again(tmp_path, monkeypatch):
    monkeypatch.setattr("streamrec.video.reader.BROKEN_S", 0)
    old, new = (encoded(tmp_path / f"{c}.ts", c, 50, keyint=10) for c in ("libx264", "libx265"))
    port, playing = free_port(), [old]
    source = Camera(source=f"udp://127.0.0.1:{port}?localaddr=127.0.0.1")
    with sending_mpegts(port, playing), closing(Feed("door", Reader(source), time)) as camera:
        assert (next_change(camera).up, camera.codec) == (True, "h264")
        playing[0] = new
        assert "can no longer be decoded" in next_change(camera).reason
        assert (next_change(camera).up, camera.codec) == (True, "hevc")


def test_packets_that_are_read_in_batches_all_come_and_keep_their_times(tmp_path):
    clip = film(tmp_path / "wall.mkv", [WALL] * 50, rate=25, g="5", **FAST)
    with Server(tmp_path) as server:
        server.publish("door", clip)
        reader, stamps, batches = Reader(Camera(source=server.url("door"))), [], 0
        with closing(Feed("door", reader, time)) as camera:
            camera.allow_batches(True)
            while batches < 5:
                assert reader.batch_ended.wait(TIMEOUT_S)
                reader.batch_ended.clear()
                stamps += [reader.queue.get().stamp for _ in range(reader.queue.qsize())]
                batches += 1
            camera.allow_batches(False)
            until(lambda: not reader.naps)
    assert len(stamps) > 2 * batches
    assert np.diff(stamps[2:]) == pytest.approx(1 / 25, abs=0.002)


def test_the_last_frame_before_a_stall_is_not_given_as_a_new_one(tmp_path):
    clip, times = film(tmp_path / "wall.mkv", [WALL] * 10, g="5", **FAST), []
    with Server(tmp_path) as server:
        camera = server.publish("door", clip)
        reader = Reader(Camera(source=server.url("door")), every_frame=True)
        with closing(Feed("door", reader, time)) as frames:
            while frames.is_up or not times:
                items = frames.take(idle=False, timeout=1)
                times += [item.time for item in items if not isinstance(item, CameraChanged)]
                camera.stalled = len(times) >= 20
    assert times[-1] - times[-2] < 1
