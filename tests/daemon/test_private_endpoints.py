"""Status, taps and previews; and who can reach what."""

import json
import os
import re
import shutil
import stat

import cv2
import numpy as np
import pytest
import zmq

from harness.commands import streamrec
from harness.daemon import TIMEOUT_S, Daemon, looped, until
from harness.hosts import host
from streamrec.adapters.bus import Bus
from streamrec.adapters.endpoints import Endpoints
from streamrec.client.local import Tap
from streamrec.protocol.codec import MAX_BYTES, decode
from streamrec.protocol.events import Heartbeat, Report
from streamrec.protocol.topics import TOPICS, preview


def _first(tap, condition):
    return until(lambda: condition(message := tap.receive(TIMEOUT_S)) and message)


@pytest.mark.parametrize(("group", "mode"), [(None, 0o600), (os.getgid(), 0o660)])
def test_sockets_are_closed_to_others_and_a_group_gets_only_events(tmp_path, group, mode):
    careless = ["sh", "-c", 'umask 0; exec "$@"', "sh"]
    with Daemon(tmp_path, gallery="people.db", events_group=group, prefix=careless) as daemon:
        daemon.ready()
        private = Endpoints(daemon.config).folder
        sockets = [path for path in private.iterdir() if path.is_socket()]
        assert stat.S_IMODE((tmp_path / "events").stat().st_mode) == mode
        assert stat.S_IMODE(private.stat().st_mode) == 0o700
        assert {stat.S_IMODE(path.stat().st_mode) for path in sockets} == {0o600}


def test_the_daemon_reaches_for_nothing_but_its_cameras(tmp_path, gallery, clip, monkeypatch):
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    # Each of these would keep OpenVINO's telemetry quiet, whatever the daemon did.
    for name in ("OPENVINO_TELEMETRY_OPTOUT", "CI", "TF_BUILD", "JENKINS_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    trace = tmp_path / "trace"
    strace = ["strace", "-f", "--seccomp-bpf", "-o", trace, "-e", "connect,bind,sendto,sendmsg"]
    cameras = {"door": looped(clip), "gate": "rtsp://127.0.0.1:8554/gate"}
    # On a host with no network, so that nothing could get out even if this test failed.
    with (
        host("island") as island,
        Daemon(tmp_path, gallery=gallery, cameras=cameras, prefix=[*island, *strace]) as daemon,
    ):
        daemon.events.ever("identified", name="Carl")
        daemon.events.ever("camera", camera="gate")
        until(lambda: trace.read_text().count("htons(8554)") >= 3, "retries")
        assert daemon.log.count("gate is down") == 1
    addresses = re.findall(r"sa_family=AF_INET6?, ([^}]*)", trace.read_text())
    assert set(addresses) == {'sin_port=htons(8554), sin_addr=inet_addr("127.0.0.1")'}


def test_status_shows_every_camera_and_stage(shared):
    until(lambda: all(w.rate for w in shared.status().workers if w.role != "history"))
    table = streamrec("status", "--config", shared.file).stdout
    assert re.search(r"capture door +up .*\nestimator 1 +running .*\nmatcher +running", table)
    status = json.loads(streamrec("status", "--config", shared.file, "--json").stdout)
    assert status["cameras"] == {"door": True}
    assert [face["name"] for face in status["present"]] == ["Carl"]
    assert [w["role"] for w in status["workers"] if not w["frames"]] == ["history"]
    assert not any(worker["restarts"] for worker in status["workers"])


def test_the_owner_can_tap_crops_and_previews_but_no_subscriber_gets_a_face(shared):
    with Bus() as bus, Tap(shared.config, [TOPICS["crops"], TOPICS["models"]]) as tap:
        greedy = bus.connect(zmq.SUB, Endpoints(shared.config).events(), rcvtimeo=TIMEOUT_S * 1000)
        greedy.subscribe(b"")
        _first(tap, lambda message: message.type == "models")  # subscriptions arrive one by one
        crops = _first(tap, lambda message: message.type == "crops" and message.faces[0].view)
        models = tap.receive(TIMEOUT_S)
        assert (models.type, models.time) == ("models", crops.time)

        tap.socket.subscribe(preview("door"))
        picture = _first(tap, lambda message: message.type == "preview")
        image = cv2.imdecode(np.frombuffer(picture.jpeg, np.uint8), cv2.IMREAD_COLOR)
        assert picture.size == image.shape[1::-1] == (352, 288)

        for _ in range(20):
            topic, body = greedy.recv_multipart()
            assert topic == TOPICS[decode(body, Report | Heartbeat).type]
            assert len(body) < 1000


def test_bad_messages_are_dropped_and_counted(shared):
    ends = Endpoints(shared.config)
    with Bus() as bus:
        for address in (ends.crops(1), ends.models()):
            line = bus.connect(zmq.PUSH, address, linger=TIMEOUT_S * 1000)
            line.send(b"\xc1")
            line.send(bytes(MAX_BYTES + 1))
    until(lambda: [shared.worker(w).malformed for w in ("estimator 1", "matcher")] == [2, 2])
    assert not any(worker.restarts for worker in shared.status().workers)
    assert not shared.events.all("left", camera="door")
