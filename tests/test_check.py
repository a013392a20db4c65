"""`check` finds what would keep a daemon from naming anyone."""

import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import cv2
import numpy as np
import pytest

from harness.commands import COMMAND, refusal, streamrec
from harness.daemon import Daemon, write_config
from harness.http_camera import http_camera
from harness.mosquitto import USER, Mosquitto
from harness.rtsp import Server, free_port
from harness.studio import man
from harness.video import as_a_camera_would, film
from streamrec.checkup import check_up
from streamrec.config import Config


def findings(**keys):
    return {found.subject: (found.grade, found.text) for found in check_up(Config(**keys))}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.usefixtures("minifasnet")
def test_a_sound_setup_passes_and_is_left_as_it_was(tmp_path, gallery, footage):
    # With another order, a daemon would store new models in the gallery.
    keys = {"gallery": gallery, "events": "events", "matching": {"gallery_order": 2}}
    file = write_config(tmp_path / "streamrec.yaml", cameras={"door": footage.man}, **keys)
    before = contents(tmp_path)
    lines = streamrec("check", "--config", file).stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["ok"] * 4
    assert "camera door: 176x144 h264; faces" in lines[-1]
    assert contents(tmp_path) == before


def test_every_fault_is_told_at_once_and_no_password(tmp_path, footage):
    dead = f"rtsp://viewer:s3cret@127.0.0.1:{free_port()}/gate"
    cameras = {"door": footage.man, "gate": dead, "yard": "missing.mp4"}
    keys = {"gallery": "new/people.db", "models": "none", "cameras": cameras}
    file = write_config(tmp_path / "streamrec.yaml", **keys)
    result = streamrec("check", "--config", file, check=False)
    grades = [line.split()[0] for line in result.stdout.splitlines()]
    assert (result.returncode, result.stderr) == (1, "")
    assert grades == ["ok", "fault", "warning", "ok", "fault", "fault"]
    assert "streamrec models" in result.stdout and "streamrec enroll" in result.stdout
    assert "s3cret" not in result.stdout
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.usefixtures("minifasnet")
def test_a_camera_on_its_side_is_told_which_way_to_turn(tmp_path, gallery):
    source = str(film(tmp_path / "wall.mp4", [np.rot90(image) for image in man()[:3]]))
    cameras = {str(turn): {"source": source, "rotate": turn} for turn in (0, 90, 270)}
    found = findings(gallery=gallery, cameras=cameras)
    assert found["camera 90"][0] == "ok"
    for grade, text in (found["camera 0"], found["camera 270"]):
        assert (grade, '"rotate: 90"' in text) == ("fault", True)


def test_a_bad_config_is_one_line(tmp_path):
    file = write_config(tmp_path / "streamrec.yaml", galery="people.db")
    assert 'Did you mean "gallery"?' in refusal("check", "--config", file, via=streamrec)


def test_an_endpoint_that_the_daemon_would_refuse_is_a_fault(gallery):
    grade, text = findings(gallery=gallery, recogniser="classic", events=str(gallery))["config"]
    assert (grade, "not a socket" in text) == ("fault", True)


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"matching": {"distance": "martin", "inverse": True}}, "needs a matching.threshold"),
        ({"events_group": "no such group"}, "there is no group"),
        ({"web": True}, "[web] extra"),
    ],
)
def test_settings_that_the_daemon_could_not_follow_are_a_fault(monkeypatch, keys, problem):
    monkeypatch.setitem(sys.modules, "aiohttp", None)
    found = next(check_up(Config(**keys)))
    assert (found.grade, problem in found.text) == ("fault", True)


def test_a_login_that_the_broker_refuses_is_a_fault(tmp_path, gallery):
    with Mosquitto(tmp_path, "sesame") as broker:
        logins = (f"{USER}:{password}@{broker.address}" for password in ("sesame", "barley"))
        right, wrong = (findings(gallery=gallery, recogniser="classic", mqtt=m) for m in logins)
    assert right["mqtt"] == ("ok", f"mqtt://{broker.address} accepts the login")
    assert (wrong["mqtt"][0], "refused the login" in wrong["mqtt"][1]) == ("fault", True)


@pytest.mark.usefixtures("minifasnet")
def test_faces_too_small_to_name_are_a_fault(tmp_path, gallery, footage):
    far = as_a_camera_would(footage.man, tmp_path / "far.mkv", size=(76, 62))
    grade, text = findings(gallery=gallery, cameras={"far": str(far)})["camera far"]
    assert (grade, "too small to name" in text) == ("fault", True)


def test_a_damaged_gallery_is_a_fault_and_an_empty_one_a_warning(gallery):
    with closing(sqlite3.connect(gallery)) as sql, sql:
        sql.execute("UPDATE views SET png = x'00' WHERE id = 2")
    grade, text = findings(gallery=gallery, recogniser="classic")["gallery"]
    assert (grade, '1 view of "Carl" is damaged' in text) == ("fault", True)
    gallery.write_bytes(b"")
    assert findings(gallery=gallery, recogniser="classic")["gallery"][0] == "warning"
    assert gallery.read_bytes() == b""


@pytest.mark.usefixtures("minifasnet")
def test_a_real_stream_is_watched_and_a_wrong_password_is_named(tmp_path, gallery, clip):
    with Server(tmp_path, password="p#ss") as server:
        server.publish("door", clip)
        cameras = {"door": server.url("door", "p#ss"), "gate": server.url("door", "wrong")}
        found = findings(gallery=gallery, cameras=cameras)
    assert found["camera door"][0] == "ok"
    assert "352x288 h264; faces" in found["camera door"][1]
    assert "refused the user name or password" in found["camera gate"][1]


def test_a_sub_stream_is_found_and_offered_only_if_it_shows_the_same(tmp_path, gallery, clip):
    small = as_a_camera_would(clip, tmp_path / "small.mp4", size=(176, 120))
    other = film(tmp_path / "other.mp4", [image[::-1] for image in man()[:25]], rate=25, bf="0")
    paths = {"Streaming/Channels/101": clip, "Streaming/Channels/102": small}
    with Server(tmp_path, password="p#ss") as server:
        for path, video in (paths | {"stream1": clip, "stream2": other}).items():
            server.publish(path, video)
        door, gate = server.url("Streaming/Channels/101", "p#ss"), server.url("stream1", "p#ss")
        offered = server.url("Streaming/Channels/102")
        cameras = {
            "door": door,
            "gate": gate,
            "pasted": {"source": door, "substream": offered},
            "wrong": {"source": gate, "substream": server.url("stream2")},
        }
        found = findings(gallery=gallery, cameras=cameras, models=tmp_path)
    grade, text = found["sub-stream door"]
    assert (grade, text.splitlines()[-1].strip()) == ("ok", f"substream: {offered}")
    assert "176x120 h264" in text and "% of the decoding" in text
    assert "sub-stream gate" not in found
    assert found["sub-stream pasted"][0] == "ok"
    assert found["sub-stream wrong"][0] == "fault"
    assert "the same scene" in found["sub-stream wrong"][1]


def test_a_source_that_the_daemon_would_lose_at_once_is_a_fault(tmp_path, gallery):
    cv2.imwrite(photo := str(tmp_path / "photo.jpg"), man()[0])
    with http_camera(picture=(tmp_path / "photo.jpg").read_bytes() * 3) as camera:
        cameras = {"brief": f"http://{camera.host}/video", "photo": photo}
        found = findings(gallery=gallery, cameras=cameras)
    for name, cause in {"brief": "the stream ended", "photo": "one picture"}.items():
        grade, text = found[f"camera {name}"]
        assert (grade, cause in text) == ("fault", True)


def test_a_history_that_cannot_be_kept_or_never_expires_is_told(gallery):
    def grade(**keys):
        return findings(gallery=gallery, **keys).get("history", [None])[0]

    assert (grade(), grade(history="7d")) == (None, "ok")
    assert grade(history={"path": gallery / "history.db"}) == "fault"
    Config(gallery=gallery).history_path.write_text("no history " * 100)
    assert (grade(), grade(history="7d")) == ("warning", "fault")


def test_a_folder_that_is_read_only_is_a_fault_even_for_root(tmp_path):
    """As all but its own are for the service."""
    script = 'mount --bind -o ro "$0" "$0" && exec "$@"'
    read_only = "unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path
    if subprocess.run([*read_only, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    keys = {"gallery": "new.db", "events": "events", "history": "7d", "recogniser": "classic"}
    command = *COMMAND, "check", "--config", write_config(tmp_path / "streamrec.yaml", **keys)
    lines = subprocess.run([*read_only, *command], capture_output=True, text=True).stdout
    refused = [line.split()[:2] for line in lines.splitlines() if "nothing can be written" in line]
    assert refused == [["fault", subject] for subject in ("config:", "gallery:", "history:")]


def test_a_gallery_that_the_daemon_could_not_make_is_a_fault():
    """Root has leave to write in /proc, and yet can make no file there."""
    grade, text = findings(gallery="/proc/absent/people.db", recogniser="classic")["gallery"]
    assert (grade, "nothing can be written in /proc" in text) == ("fault", True)


def test_the_service_may_keep_nothing_in_a_temporary_folder(monkeypatch):
    monkeypatch.setenv("RUNTIME_DIRECTORY", "/run/streamrec")
    found = findings(gallery="/var/tmp/people.db", events="/tmp/events", recogniser="classic")
    for grade, text in found["config"], found["gallery"]:
        assert (grade, "emptied whenever it stops" in text) == ("fault", True)


@pytest.mark.parametrize("key", ["web", "metrics", "events"])
def test_a_port_that_another_program_holds_is_a_fault(key):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        config = Config(**{key: f"tcp://127.0.0.1:{port}" if key == "events" else port})
        found = next(check_up(config))
    assert (found.grade, f"cannot listen on port {port}" in found.text) == ("fault", True)
    assert next(check_up(config)).grade == "warning"


def test_a_port_that_the_daemon_itself_holds_is_no_fault(tmp_path, gallery):
    keys = {"events": f"tcp://127.0.0.1:{free_port()}", "recogniser": "classic"}
    with Daemon(tmp_path, gallery=gallery, **keys) as daemon:
        assert next(check_up(daemon.ready().config)).grade == "warning"


def test_a_smallest_face_that_no_frame_can_hold_is_a_fault(gallery, footage):
    cameras = {"door": {"source": str(footage.man), "min_face": 400}}
    grade, text = findings(gallery=gallery, cameras=cameras, recogniser="classic")["camera door"]
    assert (grade, '"min_face"' in text) == ("fault", True)
