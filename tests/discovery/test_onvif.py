"""`discover HOST:PORT`, with a virtual ONVIF camera and the recorded answers of a real one."""

import hashlib
import io
import json
import re
import time
from datetime import datetime
from multiprocessing.pool import ThreadPool

import pytest

from harness.commands import in_process, refusal
from harness.onvif import recorded_camera, virtual_camera
from harness.rtsp import free_port
from streamrec.config import load
from streamrec.discovery import ask, parse_addresses
from streamrec.discovery.onvif import Profile, choose_streams
from streamrec.errors import StreamrecError
from streamrec.video import logins

PASSWORD = "s3#c/r@t%41 ü"
MAIN, SUB = "127.0.0.1:8554/video_main", "127.0.0.1:8554/video_sub"


def found(*arguments):
    output = in_process("discover", "--json", *arguments).stdout
    return [(line["source"], line["substream"]) for line in map(json.loads, output.splitlines())]


def test_an_open_camera_gives_both_streams_and_is_sent_no_login():
    with virtual_camera() as camera:
        assert found(camera.host) == [(f"rtsp://{MAIN}", f"rtsp://{SUB}")]
        assert found(f"me:needless@{camera.host}") == [(f"rtsp://me@{MAIN}", f"rtsp://me@{SUB}")]
    assert camera.logins == []


def test_the_password_is_asked_for_and_never_printed(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{PASSWORD}\n"))
    with virtual_camera(PASSWORD) as camera:
        result = in_process("discover", f"viewer@{camera.host}")
    assert result.stdout.splitlines() == [
        "cameras:",
        "  camera1:",
        f"    source: rtsp://viewer:PASSWORD@{MAIN}",
        f"    substream: rtsp://{SUB}",
    ]
    assert "s3" not in result.stderr and all(camera.logins)


def test_what_is_printed_with_a_password_file_is_a_whole_config(tmp_path):
    (secret := tmp_path / "my: secret").write_text(f"{PASSWORD}\n")
    with virtual_camera(PASSWORD) as camera:
        output = in_process("discover", f"viewer@{camera.host}", "--password-file", secret).stdout
    (file := tmp_path / "streamrec.yaml").write_text(output)
    (door,) = load(file).cameras.values()
    assert (door.source, door.substream) == (f"rtsp://viewer@{MAIN}", f"rtsp://{SUB}")
    assert door.password_file == secret


def test_a_camera_that_needs_a_login_says_how_to_give_one():
    with virtual_camera(PASSWORD) as camera:
        assert f"`streamrec discover USER@{camera.host}`" in refusal("discover", camera.host)
    assert camera.logins == []


def test_a_wrong_password_is_sent_once_and_then_held_back():
    with virtual_camera(PASSWORD) as camera:
        first, second = (refusal("discover", f"viewer:hunter2@{camera.host}") for _ in range(2))
    assert "refused the user name or password" in first and "not tried now" in second
    assert "hunter2" not in first + second
    assert "port 554" in first and "reload" not in first  # nothing will try it again
    assert camera.logins == [False]


def test_guessing_stops_short_of_the_lock_until_half_an_hour_has_passed(monkeypatch):
    def guess(password):
        try:
            return ask(*parse_addresses(f"viewer:{password}@{camera.host}"))
        except StreamrecError as error:
            return str(error)

    with virtual_camera("right") as camera, ThreadPool(7) as pool:
        answers = pool.map(guess, range(7))
        assert camera.logins == [False] * 4
        assert sum("could get this machine locked out" in answer for answer in answers) == 3
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + logins.LOCK_WINDOW_S)
        assert guess("right")[0].source == f"rtsp://viewer@{MAIN}"


def test_a_real_cameras_answers_are_read_and_the_host_that_they_name_is_replaced():
    with recorded_camera() as camera:
        assert found(camera.host) == [("rtsp://127.0.0.1/h264main", None)]
    assert camera.requests[-1] == ("GetStreamUri", "/onvif/services")


def test_neither_an_answer_nor_a_redirection_nor_a_proxy_leads_to_another_port(monkeypatch):
    def to_other(self, answer):
        return answer.replace(b"192.168.68.111/onvif", f"{other.host}/onvif".encode())

    def redirect(self):
        return self.answer(307, Location=f"http://{other.host}{self.path}")

    with recorded_camera() as other:
        monkeypatch.setenv("http_proxy", f"http://{other.host}")
        with recorded_camera(edit=to_other) as camera:
            assert found(camera.host)
        with recorded_camera(before=redirect) as camera:
            assert "no ONVIF or RTSP" in refusal("discover", camera.host)
    assert other.requests == []


def test_the_login_is_dated_by_the_cameras_own_clock():
    def wants_token(self):
        created.extend(re.findall(r"Created[^>]*>(\d[^<]+)<", self.body))
        is_open = "UsernameToken" in self.body or self.operation == "GetSystemDateAndTime"
        return not is_open and self.answer(401)

    created = []
    with recorded_camera(before=wants_token) as camera:
        assert found(f"me:right@{camera.host}")
    assert {str(datetime.fromisoformat(each).date()) for each in created} == {"2014-12-24"}


def test_a_camera_that_asks_for_an_http_digest_gets_that_alone():
    def md5(text):
        return hashlib.md5(text.encode()).hexdigest()

    def wants_digest(self):
        assert "UsernameToken" not in self.body
        said = re.search(r'response="(\w+)"', self.headers.get("Authorization", ""))
        if said and said[1] == md5(f"{md5('me:r:right')}:n:{md5(f'POST:{self.path}')}"):
            return False
        refused.extend([self.path] * bool(said))
        return self.answer(401, WWW_Authenticate='Digest realm="r", nonce="n"')

    refused = []
    with recorded_camera(before=wants_digest) as camera:
        assert "refused the user name" in refusal("discover", f"me:wrong@{camera.host}")
        assert found(f"me:right@{camera.host}") == [("rtsp://me@127.0.0.1/h264main", None)]
    assert len(refused) == 1


def test_a_camera_that_hangs_up_on_a_login_is_sent_it_once():
    def hangs_up(self):
        if "UsernameToken" in self.body:
            sent.append(self.operation)
            return True
        return self.operation != "GetSystemDateAndTime" and self.answer(401)

    sent = []
    with recorded_camera(before=hangs_up) as camera:
        for _ in range(2):
            assert "password may be wrong" in refusal("discover", f"me:wrong@{camera.host}")
    assert len(sent) == 1


def test_each_channel_of_a_recorder_is_a_camera():
    def two_channels(self, answer):
        if profile := re.search(rb"<trt:Profiles .*</trt:Profiles>", answer, re.DOTALL):
            second = profile[0].replace(b"vidsrc0", b"vidsrc1").replace(b'"main"', b'"second"')
            return answer.replace(profile[0], profile[0] + second)
        return answer.replace(b"h264main", b"2") if ">second<" in self.body else answer

    with recorded_camera(edit=two_channels) as camera:
        sources = [source for source, _ in found(camera.host)]
    assert sources == ["rtsp://127.0.0.1/h264main", "rtsp://127.0.0.1/2"]


@pytest.mark.parametrize(
    ("named", "source"),
    [
        (b"rtsp://a:hunter2@0.0.0.0:10554/x?a=1&amp;b=2", "rtsp://127.0.0.1:10554/x?a=1&b=2"),
        (b"rtsp://camera/a b@c", "rtsp://127.0.0.1/a%20b%40c"),
    ],
)
def test_only_the_port_and_path_of_a_stream_are_taken(named, source):
    with recorded_camera(edit=lambda _, xml: re.sub(rb"rtsp://[^<]*", named, xml)) as camera:
        assert found(camera.host) == [(source, None)]


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        (rb"rtsp://[^<]*", b"file:///video.mp4", "names no stream"),
        (rb"<trt:Profiles .*</trt:Profiles>", b"", "names no stream"),
        (rb"<tt:Media>.*</tt:Media>", b"", "names no stream"),
        (rb".+", b"<html>Welcome</html>", "no ONVIF or RTSP"),
        (rb".+", b"\xff\x00", "no ONVIF or RTSP"),
    ],
)
def test_an_answer_of_no_use_gets_one_clear_line(old, new, problem):
    with recorded_camera(edit=lambda _, xml: re.sub(old, new, xml, flags=re.DOTALL)) as camera:
        assert problem in refusal("discover", camera.host)


def test_the_sub_stream_is_the_nearest_to_360p_and_jpeg_comes_last():
    sizes = {"jpeg": 4000 * 3000, "tiny": 320 * 180, "main": 2560 * 1440, "hd": 1280 * 720}
    sizes |= {"small jpeg": 640 * 360, "sub": 704 * 480, "second": 2304 * 1296}
    profiles = {name: Profile("", size, "jpeg" in name, name) for name, size in sizes.items()}
    assert choose_streams([*profiles.values()]) == ("main", "sub")
    assert choose_streams([profiles["second"], profiles["main"]]) == ("main", None)


@pytest.mark.parametrize(
    "host",
    [
        "",
        "me:hunter2",
        "me:hunter2@",
        "a b",
        "a..b",
        "[::1]:0",
        "[::1]:99999",
        "[::1",
        "h/x",
    ],
)
def test_a_mistyped_address_is_refused_without_being_quoted(host):
    line = refusal("discover", host)
    assert "HOST:PORT" in line and "hunter2" not in line


def test_a_port_where_nothing_listens_is_named():
    host = f"127.0.0.1:{free_port()}"
    assert f"{host}: Connection refused" in refusal("discover", host)


def test_a_web_page_that_asks_for_a_plain_password_is_sent_none():
    def page(self):
        heard.append(f"{self.headers}{self.body}")
        return self.answer(401, b"<html>Log in</html>", WWW_Authenticate='Basic realm="r"')

    heard = []
    with recorded_camera(before=page) as camera:
        assert "no ONVIF or RTSP" in refusal("discover", f"me:right@{camera.host}")
    assert heard and not re.search("Authorization|UsernameToken", "".join(heard))
