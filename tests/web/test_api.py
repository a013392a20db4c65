"""The HTTP API of a real daemon. Each test leaves Carl alone in the gallery."""

import base64
import json
import socket
from contextlib import suppress
from pathlib import Path

import cv2
import psutil
import pytest

from harness.commands import in_process
from harness.daemon import Shared, until
from harness.studio import man
from streamrec.config import Config
from streamrec.errors import StreamrecError
from streamrec.web import link, picture_link
from streamrec.web.forms import MAX_FILES, MAX_UPLOAD_BYTES
from streamrec.web.server import serve
from tests.web.site import form, serving


@pytest.fixture(scope="module")
def sites(tmp_path_factory, enrolled, footage):
    with Shared(lambda: serving(tmp_path_factory.mktemp("web"), enrolled, footage)) as sites:
        yield sites


@pytest.fixture
def site(sites):
    return sites.get()


def messages(stream):
    return (json.loads(line[6:]) for line in stream if line.startswith(b"data: "))


def held_uploads(site):
    with suppress(FileNotFoundError):
        files = Path(f"/proc/{site.daemon.worker('web').pid}/fd").iterdir()
        return [file for file in files if "memfd:upload" in str(file.readlink())]


def test_with_nobody_looking_visits_are_kept_with_their_pictures(sites):
    sites.close()  # another test may have looked
    site = sites.get()
    site.visit(camera="door", name="Carl")
    stranger = site.visit(camera="hall", unknown=True)
    track = stranger["track"]
    face = site.ask("GET", f"/api/face?track={track}").body
    assert face.startswith(b"\xff\xd8")
    assert site.ask("GET", f"/api/snapshot?track={track}").body not in (b"", face)
    assert site.get("/api/visits?camera=door&since=1h")[0]["name"] == "Carl"
    assert stranger["scores"][-1]["distance"] > stranger["scores"][-1]["threshold"]


@pytest.mark.parametrize(
    "path", ["status", "visits", "face", "events", "live", "people", "people/1/portrait", "other"]
)
def test_the_api_needs_the_token_in_its_header(site, path):
    for given in (None, "Bearer ", f"Bearer {site.token[:-1]}", "Bearer é"):
        headers = {"Authorization": given, "Cookie": f"token={site.token}"}
        assert site.ask("GET", f"/api/{path}?token={site.token}", headers=headers).status == 401


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Origin": "http://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_another_site_is_refused_even_with_the_token(site, headers):
    assert (
        site.ask("DELETE", f"/api/people/{site.people()['Carl']['id']}", headers=headers).status
        == 403
    )
    assert "Carl" in site.people()


@pytest.mark.parametrize("path", ["/", "/static/main.js", "/api/people", "/nothing"])
def test_every_answer_has_the_strict_headers(site, path):
    headers = site.ask("GET", path).headers
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert (headers["Referrer-Policy"], headers["Cache-Control"]) == ("no-referrer", "no-store")


def test_the_read_only_token_looks_but_changes_nothing(site):
    token = link(site.daemon.config, read_only=True).partition("=")[2]
    headers = {"Authorization": f"Bearer {token}"}
    assert site.ask("GET", "/api/about", headers=headers).json["read_only"]
    for method, path in ("DELETE", "people/1"), ("PATCH", "people/1"), ("POST", "people"):
        assert site.ask(method, f"/api/{path}", {"name": "Bo"}, headers).json["code"] == "read_only"
    assert list(site.people()) == ["Carl"]


def test_a_link_gives_one_picture_without_a_token_until_it_expires(site):
    def fetch(url):
        headers = {"Authorization": None, "Sec-Fetch-Site": "cross-site"}
        return site.ask("GET", url.removeprefix(site.daemon.config.web.origin), headers=headers)

    track = site.visit(name="Carl", end=None)["track"]
    url = site.get(f"/api/face/link?track={track}")["url"]
    assert fetch(url).body.startswith(b"\xff\xd8")
    for old, new in ("face", "snapshot"), ("track=", "track=1"), ("expires=", "expires=1"):
        assert fetch(url.replace(old, new, 1)).status == 403
    assert fetch(picture_link(site.daemon.config, track, seconds=-2)).status == 410


def test_the_token_is_in_no_log_even_after_a_malformed_request(site):
    with socket.create_connection(("127.0.0.1", site.port)) as line:
        line.sendall(f"GET / HTTP/1.1\r\nAuthorization: Bearer {site.token}\1\r\n\r\n".encode())
        assert b" 400 " in line.recv(100)
    assert site.answers()
    assert f"127.0.0.1:{site.port}" in site.daemon.log
    assert site.token[:20] not in site.daemon.log


def test_events_are_served_as_server_sent_events(site):
    with site.open("GET", "/api/events?type=score") as stream:
        assert stream.headers["Content-Type"] == "text/event-stream"
        assert stream.readline() == b"event: connection\n"
        score = next(message for message in messages(stream) if message["type"] == "score")
    assert score["candidates"][0]["name"] == "Carl"
    assert 'no type "crops"' in site.get("/api/events?type=crops")["error"]


def test_the_live_stream_has_only_the_cameras_that_are_asked_for(site):
    heard = {}
    with site.open("GET", "/api/live?camera=door") as stream:
        for message in messages(stream):
            assert message["camera"] == "door"
            heard[message["type"]] = message
            if len(heard) == 2:
                break
    assert base64.b64decode(heard["preview"]["jpeg"]).startswith(b"\xff\xd8")
    assert heard["preview"]["size"] == [176, 144]


def test_uploads_are_enrolled_and_visits_follow_the_command_line(site, footage):
    files = {"no suffix": footage.woman.read_bytes(), "notes.jpg": b"ffconcat version 1.0\n"}
    answer = site.ask("POST", "/api/people", **form(files, name="../Grâce"))
    assert answer.status == 201
    assert answer.json["skipped"] == ["notes.jpg: not a photo or a video file, or a damaged one"]
    site.visit(camera="hall", name="../Grâce")
    in_process("rename", "../Grâce", "Hopper", "--config", site.daemon.file)
    assert "Grâce" not in str(site.get("/api/visits"))
    in_process("forget", "Hopper", "--config", site.daemon.file)
    assert "Hopper" not in str(site.get("/api/visits"))


def test_a_clip_of_someone_enrolled_gets_no_second_name(site, footage):
    answer = site.ask("POST", "/api/people", **form({"a.mp4": footage.man.read_bytes()}, name="Bo"))
    assert (answer.status, answer.json["code"]) == (422, "needs_force")
    assert list(site.people()) == ["Carl"]


def test_an_upload_leaves_no_file_and_no_process_behind(site, footage):
    folder = site.daemon.file.parent
    before = set(folder.rglob("*"))
    look_alike = form({"a.jpg": footage.woman.read_bytes()}, name="Carl", negative=True)
    assert site.ask("POST", "/api/people", **look_alike).status == 201
    assert site.people()["Carl"]["negatives"] == 1
    assert set(folder.rglob("*")) == before
    until(lambda: held_uploads(site) == [], "the uploads to go")
    assert not psutil.Process(site.daemon.worker("web").pid).children()
    carl = f"/api/people/{site.people()['Carl']['id']}"
    for view in site.get(carl)["views"]:
        if view["negative"]:
            assert site.ask("DELETE", f"{carl}/views/{view['id']}").status == 204
    assert site.people()["Carl"]["negatives"] == 0


def test_a_photo_of_someone_else_is_left_out_of_an_upload(site, footage):
    files = {f"{n}.jpg": cv2.imencode(".jpg", man()[n])[1].tobytes() for n in (0, 40, 90)}
    files["aunt.jpg"] = footage.woman.read_bytes()
    views = site.people()["Carl"]["views"]
    answer = site.ask("POST", "/api/people", **form(files, name="Carl"))
    assert answer.json["skipped"] == ["aunt.jpg: its face is unlike the others"]
    assert site.people()["Carl"]["views"] == views + 3


def test_an_upload_past_the_limits_is_refused(site):
    announced = form({}, name="Bo")
    announced["headers"]["Content-Length"] = str(MAX_UPLOAD_BYTES + 1)
    assert site.ask("POST", "/api/people", **announced).status == 413
    many = form({str(number): b"x" for number in range(MAX_FILES + 1)}, name="Bo")
    assert site.ask("POST", "/api/people", **many).status == 413
    unannounced = form({"long.mp4": b"@"}, name="Bo")
    start, end = unannounced["body"].split(b"@")
    unannounced["body"] = iter([start, *[bytes(2**20)] * (MAX_UPLOAD_BYTES // 2**20 + 1), end])
    assert "256 MiB" in site.ask("POST", "/api/people", **unannounced).json["error"]
    until(lambda: held_uploads(site) == [], "the uploads to go")


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "words"),
    [
        ("POST", "people", "{", 400, "not JSON"),
        ("POST", "people", {"track": "t"}, 400, "name"),
        ("POST", "people", {"name": "Bo"}, 400, "or files"),
        ("POST", "people", {"name": "Bo", "trak": "t"}, 400, 'Did you mean "track"'),
        ("POST", "people", {"name": "Bo", "track": "t"}, 404, "no clear picture"),
        ("PATCH", "people/1", {"name": "a\nb"}, 400, "control character"),
        ("PATCH", "people/1", {"name": "a" * 10**5}, 413, "too large"),
        ("DELETE", "people/99", None, 404, "not enrolled"),
        ("DELETE", "people/1/views/9999", None, 400, "has no view"),
        ("GET", "visits?limit=-1", None, 400, "limit"),
        ("GET", "visits?nmae=Carl", None, 400, 'Did you mean "name"'),
        ("GET", "visits?since=soon", None, 400, "not a time"),
        ("GET", "events?typ=left", None, 400, "unknown parameter"),
        ("GET", "events?after=x", None, 400, "whole number"),
        ("GET", "face", None, 400, "either"),
        ("GET", "face?track=t", None, 404, "no face"),
        ("GET", "strangers", None, 404, "history is off"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_told_what_is_wrong(site, method, path, body, status, words):
    path = path.replace("people/1", f"people/{site.people()['Carl']['id']}")
    answer = site.ask(method, f"/api/{path}", body)
    assert (answer.status, words in answer.json["error"]) == (status, True)


def test_a_port_that_is_taken_is_explained(site, tmp_path):
    with pytest.raises(StreamrecError, match=f"port {site.port} .*already in use"):
        serve(Config(gallery=tmp_path / "people.db", web=site.port), beat=lambda: None)


def test_a_stream_hears_the_tracks_end_when_the_daemon_stops(site, sites, request):
    request.addfinalizer(sites.close)
    site.visit(name="Carl", end=None)
    with site.open("GET", "/api/events") as stream:
        heard = messages(stream)
        assert next(heard)["type"] == "connection"
        assert site.daemon.stop() == 0
        assert any(message["type"] == "left" and message["name"] == "Carl" for message in heard)
    assert "Traceback" not in site.daemon.log


def test_a_snapshot_is_recognised_as_a_body_or_in_a_form(site):
    picture = cv2.imencode(".png", man()[10])[1].tobytes()
    raw = site.ask("POST", "/api/recognise", picture)
    assert [face["name"] for face in raw.json["faces"]] == ["Carl"]
    refused = site.ask("POST", "/api/recognise", b"no picture")
    assert (refused.status, refused.json["code"]) == (422, "refused")
    assert site.ask("POST", "/api/recognise", b"").status == 400
    assert site.ask("POST", "/api/recognise", **form({"door.png": picture})).json == raw.json
