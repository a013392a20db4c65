"""A camera without ONVIF is found at its maker's path, by `discover` and by `check`."""

import json
import socketserver

import pytest

from harness.commands import in_process, refusal
from harness.daemon import until
from harness.rtsp import Server
from harness.video import as_a_camera_would
from harness.web import serving
from streamrec.checkup import check_up
from streamrec.config import Config


@pytest.fixture(scope="module")
def small(clip, tmp_path_factory):
    return as_a_camera_would(clip, tmp_path_factory.mktemp("sub") / "small.mp4", size=(176, 120))


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path, password="p#ss") as server:
        yield server


def checked(gallery, camera):
    findings = check_up(Config(gallery=gallery, cameras={"door": camera}, recogniser="classic"))
    return next((each.grade, each.text) for each in findings if each.subject == "camera door")


def test_both_streams_are_found_and_no_login_is_refused(server, clip, small):
    server.publish("videoMain", clip), server.publish("videoSub", small)
    line = json.loads(in_process("discover", "--json", server.url("", "p#ss")).stdout)
    start = f"rtsp://viewer@127.0.0.1:{server.port}"
    assert (line["source"], line["substream"]) == (f"{start}/videoMain", f"{start}/videoSub")
    assert server.refused_logins == 0


def test_a_second_stream_that_is_no_smaller_is_no_sub_stream(tmp_path, clip):
    with Server(tmp_path) as server:
        server.publish("stream1", clip), server.publish("stream2", clip)
        line = json.loads(in_process("discover", "--json", f"127.0.0.1:{server.port}").stdout)
    assert (line["source"], line["substream"]) == (server.url("stream1"), None)


def test_a_wrong_password_ends_the_search_and_asking_with_none_counts_for_nothing(server, clip):
    server.publish("stream1", clip)
    for _ in range(5):
        assert "needs a login" in refusal("discover", f"127.0.0.1:{server.port}")
    assert "refused the user name or password" in refusal("discover", server.url("", "wrong"))
    assert until(lambda: server.refused_logins, "the server's log") == 1
    assert "/stream1" in in_process("discover", server.url("", "p#ss")).stdout


def test_a_path_that_no_maker_has_is_left_to_the_user(server, clip, gallery):
    server.publish("unheard-of", clip)
    assert "camera's manual" in refusal("discover", server.url("", "p#ss"))
    grade, text = checked(gallery, server.url("", "p#ss"))
    assert (grade, "camera's manual" in text) == ("fault", True)


def test_check_gives_the_path_that_an_address_lacks(server, clip, small, gallery, tmp_path):
    server.publish("Streaming/Channels/101", clip), server.publish("Streaming/Channels/102", small)
    (secret := tmp_path / "secret").write_text("p#ss")
    camera = {"source": f"rtsp://viewer@127.0.0.1:{server.port}", "password_file": secret}
    grade, text = checked(gallery, camera)
    first, _, last = text.splitlines()
    assert (grade, first.split()[-1]) == ("fault", "/Streaming/Channels/101")
    assert last.strip() == f"substream: {server.url('Streaming/Channels/102')}"
    assert "p#ss" not in text


def test_check_tries_a_wrong_password_at_one_path_only(server, gallery):
    grade, text = checked(gallery, server.url("", "wrong"))
    assert (grade, "refused the user name or password" in text) == ("fault", True)
    assert until(lambda: server.refused_logins, "the server's log") == 1


def test_a_redirection_to_another_port_is_not_followed(server, clip):
    class Redirecting(socketserver.StreamRequestHandler):
        def handle(self):
            self.request.recv(4096)
            head = f"RTSP/1.0 302 Moved\r\nCSeq: 1\r\nLocation: {server.url('stream1')}"
            self.wfile.write(f"{head}\r\n\r\n".encode())

    server.publish("stream1", clip)
    with serving(Redirecting) as host:
        assert "no stream at any" in refusal("discover", f"viewer:p#ss@{host}")
