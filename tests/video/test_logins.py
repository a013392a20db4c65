"""A wrong password does not get this machine locked out. The servers count what they refuse."""

import re
import socketserver
import threading
import time
from contextlib import contextmanager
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
from streamrec.video.logins import Record, Refusal, Target, allow_retry, wait_s

JPEG = cv2.imencode(".jpg", np.zeros((32, 32, 3), np.uint8))[1].tobytes()


@pytest.fixture(autouse=True)
def clock(tmp_path, monkeypatch):
    """Add to `ahead_s` to let time pass."""
    clock = SimpleNamespace(ahead_s=0, time=lambda: time.time() + clock.ahead_s, sleep=time.sleep)
    clock.strftime, clock.localtime = time.strftime, time.localtime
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
        for clock.ahead_s in 0, 4, 25, 45, 90, 200, 300, 1000, 1800:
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
    for clock.ahead_s in 0, 100, 300, 400:
        opens(recorder, "wrong")
    assert opens(recorder, "right")
    allow_retry()
    assert [opens(recorder, "wrong", channel) for channel in (1, 1, 2)] == [False] * 3
    assert len(recorder.refused) == 4


@pytest.mark.parametrize("order", [(1, 2, 3), (2, 1, 3)])
def test_channels_that_are_barred_keep_no_other_shut(recorder, clock, order):
    recorder.barred = {"/1", "/3"}
    for clock.ahead_s in range(0, 600, 15):
        opened = [channel for channel in order if opens(recorder, "right", channel)]
        assert opened == [2] or (order[0] != 2 and clock.ahead_s < 60)
    assert len(recorder.refused) == 3


def test_a_password_that_is_changed_in_a_recorder_fails_three_times(recorder, clock):
    with ThreadPool(16) as pool:
        assert all(pool.map(lambda n: opens(recorder, "right", n), range(16)))
        recorder.digest_password = "changed"
        for clock.ahead_s in 1, 4, 25, 45, 90, 200, 300, 1000, 1800:
            assert not any(pool.map(lambda n: opens(recorder, "right", n), range(16)))
    assert len(recorder.refused) == 3


def test_a_password_that_is_changed_under_a_snapshot_counts_too(recorder):
    with Stream(Camera(source=f"http://me:right@{recorder.host}/1", fps=100)) as stream:
        recorder.digest_password = "changed"
        with pytest.raises(StreamrecError, match="locked this machine out"):
            list(islice(stream.packets(), 5))
    assert (opens(recorder, "right"), len(recorder.refused)) == (False, 1)


def test_the_count_is_kept_even_with_no_folder_to_keep_it_in(recorder, tmp_path, monkeypatch):
    monkeypatch.delattr("os.memfd_create", raising=False)  # as in conda's Pythons
    (tmp_path / "streamrec").touch()
    assert [opens(recorder, password) for password in ("right", "no", "no")] == [True, False, False]
    assert len(recorder.refused) == 1


def refusals_s(streams, until_s):
    """When streams with a wrong password are let try, if each asks every 4 s."""
    record, targets = Record(), [Target("host", "login", str(n)) for n in range(streams)]
    for now in range(0, until_s, 4):
        for target in targets:
            if not wait_s(record, target, now):
                record.refusals.append(Refusal(now, *target))
    return [refusal.time for refusal in record.refusals]


@pytest.mark.parametrize("streams", [1, 2, 16])
def test_three_tries_are_spread_over_minutes_and_no_half_hour_has_more(streams):
    times = refusals_s(streams, 4 * 3600)
    assert times[0] == 0 and 60 <= times[1] <= 75 and 240 <= times[2] <= 280
    assert len(times) == 7
    assert all(later - earlier > 1800 for earlier, later in zip(times, times[3:], strict=False))


def test_a_password_that_was_corrected_hours_ago_does_not_lengthen_the_wait():
    old, new = Target("host", "old", "a"), Target("host", "new", "b")
    record = Record([*(Refusal(time, *old) for time in (0, 70, 270)), Refusal(9000, *new)])
    assert wait_s(record, new, now=9010) == 60


@pytest.mark.parametrize("password", ["right", "r%41ght"])
@pytest.mark.parametrize("boot_s", [30, 50, 150])
def test_a_camera_that_refuses_all_while_it_boots_is_back_in_minutes(
    recorder, clock, boot_s, password
):
    recorder.digest_password = password
    for clock.ahead_s in range(0, 80, 20):
        opened = [opens(recorder, password, channel) for channel in (1, 2)]
    assert all(opened)
    for since_s in range(0, 300 if boot_s > 60 or "%" in password else 100, 10):
        clock.ahead_s = 4000 + since_s
        recorder.digest_password = password if since_s > boot_s else "booting"
        opened = [opens(recorder, password, channel) for channel in (1, 2)]
    assert all(opened)


def test_a_try_that_is_held_back_says_so_and_when_the_next_is(recorder):
    camera = Camera(source=f"http://me:wrong@{recorder.host}/1")
    with pytest.raises(StreamrecError) as first:
        Stream(camera)
    with pytest.raises(StreamrecError, match=r"not tried now, and will not be until \d\d:\d\d"):
        Stream(camera)
    assert "not tried" not in str(first.value)


def test_two_spellings_of_a_password_take_turns_at_one_try_for_each_reload(recorder, clock):
    for clock.ahead_s in 0, 300:
        opens(recorder, "%41")
    for count in 4, 5, 6:
        allow_retry()
        assert not opens(recorder, "%41") and not opens(recorder, "%41", channel=2)
        assert len(recorder.refused) == count
    recorder.digest_password = "%41"
    assert any(allow_retry() or opens(recorder, "%41") for _ in range(2))


@contextmanager
def rtsp_server(without_login, with_login):
    """Gives its host, and the logins that it was sent. With no status it hangs up."""
    seen = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            while request := self.request.recv(4096).decode():
                has_login = "Authorization" in request
                seen.extend([request] * has_login)
                if not (status := with_login if has_login else without_login):
                    return
                number = re.search(r"CSeq: \d+", request)[0]
                head = f'RTSP/1.0 {status} X\r\n{number}\r\nWWW-Authenticate: Basic realm="r"'
                self.request.sendall(f"{head}\r\n\r\n".encode())

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}", seen
        finally:
            server.shutdown()


def faults_in_half_an_hour(url, clock):
    faults = []
    for clock.ahead_s in 0, 4, 8, 100, 250, 500, 1000, 1800:
        with pytest.raises(StreamrecError) as error:
            Stream(Camera(source=url))
        faults.append(error.value.fault)
    return faults


def test_a_camera_that_hangs_up_on_a_login_is_tried_rarely(clock):
    with rtsp_server(401, None) as (host, seen):
        faults = faults_in_half_an_hour(f"rtsp://me:wrong@{host}/1", clock)
    assert len(seen) == 3
    assert all("password may be wrong" in fault.problem for fault in faults)


@pytest.mark.parametrize(
    "text",
    [
        b'{"error": "login failed"}',
        b'[{"cmd":"Snap","code":1,"error":{"detail":"login failed","rspCode":-7}}]',
        b"<html><body>Please log in</body></html>",
        b'<?xml version="1.0"?><CGI_Result><result>-2</result></CGI_Result>',
        b"",
    ],
)
def test_a_camera_that_answers_a_login_with_a_text_is_tried_rarely(clock, text):
    with http_camera(picture=text, content_type="text/html") as camera:
        faults = faults_in_half_an_hour(f"http://{camera.host}/snap?u=me&p=wrong", clock)
    assert 3 <= len(camera.requests) <= (3 if text else 5)  # 2 may ask with no login
    assert all("password may be wrong" in fault.problem for fault in faults)


@pytest.mark.parametrize("statuses", [(None, None), (401, 404), (401, 503)])
def test_a_camera_that_is_not_ready_is_never_held_back(clock, statuses):
    with rtsp_server(*statuses) as (host, _):
        faults = faults_in_half_an_hour(f"rtsp://me:right@{host}/1", clock)
    assert "login" not in {fault.code for fault in faults}


def test_two_records_of_one_password_have_no_fingerprint_in_common(recorder, tmp_path):
    file, fingerprints = tmp_path / "streamrec/logins", []
    for _ in range(2):
        opens(recorder, "wrong")
        fingerprints += re.findall(r'"(?:login|url)": "(\w+)"', file.read_text())
        file.unlink()
    assert len(set(fingerprints)) == 4
