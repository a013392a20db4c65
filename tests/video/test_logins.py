"""A wrong password does not get this machine locked out. The servers count what they refuse."""

import time
from itertools import islice
from multiprocessing.pool import ThreadPool
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from harness.http_camera import http_camera
from streamrec.config import Camera
from streamrec.errors import StreamrecError
from streamrec.video import Stream, logins
from streamrec.video.logins import allow_retry

JPEG = cv2.imencode(".jpg", np.zeros((32, 32, 3), np.uint8))[1].tobytes()


@pytest.fixture(autouse=True)
def clock(tmp_path, monkeypatch):
    """Add to `ahead_s` to let time pass."""
    clock = SimpleNamespace(ahead_s=0, time=lambda: time.time() + clock.ahead_s, sleep=time.sleep)
    monkeypatch.setattr(logins, "time", clock)
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    return clock


@pytest.fixture
def recorder():
    with http_camera(picture=JPEG, digest_password="right") as recorder:
        yield recorder


def opens(recorder, password, channel=1):
    try:
        Stream(Camera(source=f"http://me:{password}@{recorder.host}/{channel}")).close()
    except StreamrecError as error:
        assert error.fault.code == "login"
        return False
    return True


@pytest.mark.parametrize("password", ["wrong", "wr%6Fng"])
@pytest.mark.parametrize("streams", [1, 2, 16])
def test_streams_that_keep_trying_fail_three_times_and_then_rarely(
    recorder, clock, streams, password
):
    with ThreadPool(streams) as pool:
        for clock.ahead_s in 0, 4, 25, 45, 90, 200, 1000, 3000:
            assert not any(pool.map(lambda n: opens(recorder, password, n), range(streams)))
        assert len(recorder.refused) == 3
        recorder.digest_password, clock.ahead_s = "wrong", 7500
        assert all(pool.map(lambda n: opens(recorder, "wrong", n), range(streams)))


def test_a_recorders_rtsp_and_http_ports_share_one_count(recorder, clock):
    with http_camera(picture=JPEG, digest_password="right") as other_port:
        for clock.ahead_s in range(0, 300, 15):
            assert not opens(recorder, "wrong") and not opens(other_port, "wrong")
    assert len(recorder.refused + other_port.refused) == 3


def test_a_corrected_password_is_tried_at_once_and_a_reload_allows_one_attempt(recorder, clock):
    for clock.ahead_s in 0, 50, 100, 150:
        opens(recorder, "wrong")
    assert opens(recorder, "right")
    allow_retry()
    assert [opens(recorder, "wrong", channel) for channel in (1, 1, 2)] == [False] * 3
    assert len(recorder.refused) == 4


@pytest.mark.parametrize("order", [(1, 2, 3), (2, 1, 3)])
def test_channels_that_are_barred_keep_no_other_shut(recorder, clock, order):
    recorder.barred = {"/1", "/3"}
    for clock.ahead_s in range(0, 300, 15):
        assert [channel for channel in order if opens(recorder, "right", channel)] == [2]
    assert len(recorder.refused) == 3


def test_a_password_that_is_changed_in_a_recorder_fails_three_times(recorder, clock):
    with ThreadPool(16) as pool:
        assert all(pool.map(lambda n: opens(recorder, "right", n), range(16)))
        recorder.digest_password = "changed"
        for clock.ahead_s in 1, 4, 25, 45, 90, 200, 1000, 3000:
            assert not any(pool.map(lambda n: opens(recorder, "right", n), range(16)))
    assert len(recorder.refused) == 3


def test_a_password_that_is_changed_under_a_snapshot_counts_too(recorder):
    with Stream(Camera(source=f"http://me:right@{recorder.host}/1", fps=100)) as stream:
        recorder.digest_password = "changed"
        with pytest.raises(StreamrecError, match="locked this machine out"):
            list(islice(stream.packets(), 5))
    assert (opens(recorder, "right"), len(recorder.refused)) == (False, 1)


def test_the_count_is_kept_even_with_no_folder_to_keep_it_in(recorder, tmp_path):
    (tmp_path / "streamrec").touch()
    assert [opens(recorder, password) for password in ("right", "no", "no")] == [True, False, False]
    assert len(recorder.refused) == 1
