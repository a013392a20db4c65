"""Passwords in camera URLs, against a real HTTP camera where it matters."""

import base64
import http.server

import cv2
import pytest

from harness.studio import man, reports_of, story
from harness.web import serving
from streamrec.config import Camera
from streamrec.errors import StreamrecError
from streamrec.video.address import shown, spellings


@pytest.fixture
def camera():
    """An MJPEG camera that wants the user `me` and the password that the test sets."""

    class Handler(http.server.BaseHTTPRequestHandler):
        password = ""

        def do_GET(self):
            login = base64.b64encode(f"me:{self.password}".encode()).decode()
            allowed = self.headers["Authorization"] == f"Basic {login}"
            self.send_response(200 if allowed else 401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            jpeg = cv2.imencode(".jpg", man()[0])[1].tobytes()
            body = (b"--frame\r\nContent-Type: image/jpeg\r\n\r\n" + jpeg + b"\r\n") * 3 * allowed
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)

    with serving(Handler) as Handler.host:
        yield Handler


@pytest.mark.parametrize("password", ["p#ss@w/rd?", "100%50", "with space:é"])
def test_a_password_works_as_typed(camera, password):
    camera.password = password
    assert story(reports_of(f"http://me:{password}@{camera.host}/video"))[0] == "appeared 1"


def test_a_password_works_quoted_or_from_a_file(camera, tmp_path):
    camera.password = "p#ss"
    (file := tmp_path / "password").write_bytes(b"\xef\xbb\xbfp#ss\r\n")
    assert story(reports_of(f"http://me:p%23ss@{camera.host}/video"))
    assert story(reports_of(f"http://me@{camera.host}/video", password_file=file))


def test_a_wrong_password_is_named_as_the_cause_and_not_shown(camera):
    with pytest.raises(StreamrecError, match="refused the user name or password") as refusal:
        reports_of(f"http://me:hunter2@{camera.host}/video")
    assert "hunter2" not in str(refusal.value)
    assert refusal.value.__suppress_context__


@pytest.mark.parametrize(
    "url",
    [
        "rtsp://me:hunter2@cam:554/live",
        "rtsp://me:hun@ter2/#?@cam/live",
        "rtsp://cam/user=me&password=hunter2",
        "http://cam:80/video?user=me@example.org&pwd=hunter2",
        "rtsp://cam:554/user=me_password=hun@ter2_channel=1.sdp",
        "rtsp://me:hunter2/cam",
        "rtsp:/me:hunter2@cam/live",
        "me:hunter2@cam:554/live",
    ],
)
def test_no_part_of_a_password_is_shown_wherever_it_stands(url):
    text = shown(Camera(source=url).source)
    assert "hun" not in text and "ter2" not in text


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("http://cam:80/video?user=me@example.org",) * 2,
        ("rtsp://u:pw@cam/live?user=me@example.org",) * 2,
        ("rtsp://u:pw@cam/live@1",) * 2,
        ("http://192.0.2.1:8080/cam@2x.mjpg",) * 2,
        ("rtsp://u:1234/a=b@cam/live", "rtsp://u:1234%2Fa%3Db@cam/live"),
    ],
)
def test_the_host_is_told_from_a_password_a_path_and_a_query(typed, meant):
    assert spellings(Camera(source=typed)) == [meant]


@pytest.mark.parametrize("url", ["rtsp://u:pw@cam/a@b", "http://u:pw@cam.lan:81/cam@2x.mjpg"])
def test_a_url_that_could_mean_two_hosts_is_refused(url):
    with pytest.raises(StreamrecError, match="as %40"):
        spellings(Camera(source=url))
