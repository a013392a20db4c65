"""MQTT, notifications and metrics as `streamrec run` starts them."""

import os
import signal
import socket
from http.client import HTTPConnection
from itertools import takewhile

import av
import pytest
from prometheus_client.parser import text_string_to_metric_families

from harness.daemon import Daemon, looped, until
from harness.mosquitto import USER, Mosquitto
from harness.rtsp import free_port
from harness.video import film
from harness.webhook import Webhook
from streamrec.gallery import Gallery

STATUS, CARL = "streamrec/status", "streamrec/person/Carl"
DOOR, EVENTS = "streamrec/camera/door", "streamrec/event/"
PASSWORD = "open#sesame"


@pytest.fixture
def cameras(footage):
    return {"door": looped(footage.man)}


def scrape(port):
    line = HTTPConnection("127.0.0.1", port)
    line.request("GET", "/metrics")
    text = line.getresponse().read().decode()
    line.close()
    samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
    return text, {(s.name.removeprefix("streamrec_"), *s.labels.values()): s.value for s in samples}


def test_a_visit_reaches_the_broker_and_ends_with_the_daemon(tmp_path, gallery, cameras):
    (tmp_path / "password").write_text(f"{PASSWORD}\n")
    with Mosquitto(tmp_path, PASSWORD) as broker, Webhook() as phone:
        watcher = broker.watch()
        mqtt = {"broker": f"{USER}@{broker.address}", "password_file": "password"}
        with Daemon(tmp_path, gallery=gallery, mqtt=mqtt, notify=phone.url()) as daemon:
            until(lambda: watcher.payloads(STATUS), "the bridge")
            daemon.reload(cameras=cameras | {"attic": "absent.mp4"})
            until(lambda: (watcher.latest(CARL) or {}).get("present"), "Carl")
            event = until(lambda: watcher.latest("streamrec/event/identified"), "the event")
            assert event["distance"] == daemon.events.ever("identified", name="Carl").distance
            (sent,) = until(lambda: phone.taken, "the notification")
            assert (sent.title, sent.picture.size) == ("Carl at door", (176, 144))
            assert until(lambda: watcher.latest("streamrec/verdict/door"))["name"] == "Carl"

            assert not until(lambda: broker.retained().get("streamrec/camera/attic"))["up"]
            daemon.reload(cameras=cameras)
            until(lambda: "attic" not in str(broker.retained()), "the attic to be cleared")

            seen = len(watcher.payloads(CARL))
            os.kill(daemon.worker("mqtt").pid, signal.SIGKILL)
            until(lambda: watcher.payloads(STATUS) == ["online", "offline", "online"], "the will")
            assert all(state["present"] for state in watcher.payloads(CARL)[seen:])

            with Gallery(gallery) as people:
                people.rename("Carl", "Karl")
            until(lambda: watcher.latest(DOOR)["people"] == ["Karl"], "Karl")
            until(lambda: "Carl" not in str(broker.retained()), "the old name to be cleared")

            assert daemon.stop() == 0
        retained = broker.retained()
        assert retained[STATUS] == "offline"
        assert not retained["streamrec/person/Karl"]["present"]
        assert until(lambda: watcher.latest("streamrec/event/left"))["name"] == "Karl"
        end = until(lambda: watcher.latest("streamrec/visit/exited"))
        assert (end["name"], end["visit_key"]) == ("Karl", event["visit_key"])
        assert not any(topic.startswith((EVENTS, "streamrec/visit/")) for topic in retained)
        assert retained["streamrec/seen/Karl"]["camera"] == "door"
        assert not any("/snapshot/" in message.topic for message in watcher.messages)
        assert len(phone.taken) == 1  # a new name is no new person
        assert PASSWORD not in daemon.log and "Traceback" not in daemon.log


def test_a_turned_back_occupies_the_camera_and_is_someone(tmp_path, gallery, data):
    with av.open(str(data / "scenes/backs.mp4")) as source:
        frames = takewhile(lambda frame: frame.time < 16, source.decode(video=0))
        images = (frame.to_ndarray(format="bgr24") for frame in frames if frame.time > 6)
        clip = film(tmp_path / "back.mkv", images, rate=source.streams.video[0].average_rate)
    with Mosquitto(tmp_path) as broker, Webhook() as phone:
        watcher = broker.watch()
        with Daemon(tmp_path, gallery=gallery, mqtt=broker.address, notify=phone.url()) as daemon:
            until(lambda: watcher.payloads(STATUS), "the bridge")
            until(lambda: daemon.worker("notify").state == "running")
            daemon.reload(cameras={"door": looped(clip)})
            until(lambda: (watcher.latest(DOOR) or {}).get("occupied"), "someone in view")
            daemon.reload(cameras={})
            (sent,) = until(lambda: phone.taken, "the notification")
            end = until(lambda: watcher.latest("streamrec/visit/exited"))
    assert sent.title == "Someone at door" and sent.picture
    assert end["verdict"] == "faceless"
    assert not any(state["stranger"] for state in watcher.payloads(DOOR) if state)
    assert {m.topic for m in watcher.messages if EVENTS in m.topic} == {f"{EVENTS}camera"}


def test_metrics_say_what_status_says_and_name_nobody(tmp_path, gallery, cameras):
    port, cameras = free_port(), cameras | {'"attic"\\': "absent.mp4"}
    with Daemon(tmp_path, gallery=gallery, cameras=cameras, metrics=port) as daemon:
        daemon.events.expect("identified", name="Carl")
        until(lambda: "metrics: listening on 127.0.0.1" in daemon.log)
        until(lambda: daemon.worker('capture "attic"\\').error)
        before = until(lambda: daemon.worker("capture door").frames)
        text, found = scrape(port)
        after = daemon.worker("capture door")
    assert "Carl" not in text
    assert before <= found["worker_frames_total", "capture", "door"] <= after.frames
    assert found["worker_pid", "capture", "door"] == after.pid
    assert found["worker_state", "matcher", "running", ""] == found["up",] == 1
    assert (found["faces", "door", "named"], found["faces", "door", "unknown"]) == (1, 0)
    visitors = {key[2]: n for key, n in found.items() if key[:2] == ("visitors", "door")}
    assert visitors == {"identified": 1, "unknown": 0, "unsure": 0, "faceless": 0, "spoof": 0}
    assert (found["camera_up", "door"], found["camera_up", '"attic"\\']) == (1, 0)
    assert found["worker_has_last_error", "capture", '"attic"\\'] == 1


def test_extras_that_cannot_start_say_why_and_leave_the_daemon_running(tmp_path, gallery):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['paho'] = None")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port, env = taken.getsockname()[1], {"PYTHONPATH": str(tmp_path)}
        keys = {"mqtt": f"127.0.0.1:{port}", "metrics": port}
        with Daemon(tmp_path, env=env, gallery=gallery, **keys) as daemon:
            mqtt, metrics = (until(lambda e=extra: daemon.worker(e).error) for extra in keys)
            daemon.ready()
    assert mqtt == "paho is missing. Install streamrec with its [mqtt] extra."
    assert f"port {port}: Address already in use" in metrics
