"""`streamrec reload` tells how it went, and `status` remembers a refusal."""

import json
import os
import signal
import socket

import pytest

from harness.commands import in_process, refusal
from harness.daemon import Daemon, looped, until, write_config
from streamrec.adapters.running import noted, running_events
from streamrec.client import local
from streamrec.config import Config
from streamrec.daemon.matcher import preflight
from streamrec.pipeline import StageFactory
from streamrec.protocol.monitoring import BLOCKED


def status(daemon, *options):
    return in_process("status", "--config", daemon.file, *options).stdout


def test_a_config_that_is_taken_is_in_force_when_the_command_returns(shared, clip):
    shared.configure(cameras={"door": looped(clip), "yard": looped(clip)})
    assert in_process("reload", "--config", shared.file).stdout == "reloaded\n"
    assert shared.worker("capture yard").state in ("waiting", "running")
    shared.configure(cameras={"door": looped(clip)})
    in_process("reload", "--config", shared.file.name, cwd=shared.file.parent)
    assert shared.status().cameras == {"door": True}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cameras: {door: rtsp://me:hunter2@camera/", "line 1"),
        ("events: elsewhere", '"events" needs a restart'),
        ('{events: events, models: "not-utf8-\\udc80"}', "not-utf8-?"),
        ("{events: events, gallery: daemon.log}", "daemon.log"),
        (None, "No such file"),
    ],
)
def test_a_refusal_is_told_and_remembered_whatever_became_of_the_file(shared, text, cause):
    pids = [worker.pid for worker in shared.status().workers]
    shared.file.write_text(text) if text else shared.file.unlink()
    line = refusal("reload", "--config", shared.file)
    assert "the old config stays" in line and cause in line and "hunter2" not in line
    assert status(shared).splitlines()[-1] == line.replace("streamrec:", "warning: config:", 1)
    assert [worker.pid for worker in shared.status().workers] == pids
    assert not shared.events.all("left", camera="door")
    shared.configure()
    in_process("reload", "--config", shared.file)
    assert "config:" not in status(shared)


def test_a_signal_is_refused_in_the_same_way_even_for_a_worker_that_cannot_start(shared):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        shared.reload(metrics=(port := holder.getsockname()[1]))
        until(lambda: shared.status().reload.state == "refused", "the refusal")
    assert str(port) in json.loads(status(shared, "--json"))["reload"]["cause"]
    assert shared.status().cameras == {"door": True}
    shared.configure(metrics=False)


def test_the_wait_can_be_cut_short(shared):
    assert local.reload(shared.config, timeout=0).state == "pending"


def test_one_role_that_refuses_is_heard_beside_one_that_does_not(tmp_path, gallery):
    keys = {"gallery": gallery, "events": tmp_path / "events", "recogniser": "classic", "types": ()}
    with (
        Daemon(tmp_path / "a", arguments=["--role=capture"], **keys) as capture,
        Daemon(tmp_path / "b", arguments=["--role=matcher"], **keys) as matcher,
    ):
        capture.ready().configure(camras={})
        assert "camras" in refusal("reload", "--config", matcher.ready().file)
        assert "camras" in status(matcher)
        assert "reloaded" in matcher.log
        for daemon in capture, matcher:
            os.killpg(daemon.process.pid, signal.SIGKILL)
        until(lambda: not running_events(matcher.file), "the end of the workers")
        assert "no daemon is running" in refusal("reload", "--config", matcher.file)


def test_with_no_daemon_a_spoilt_config_is_still_explained(tmp_path):
    assert "unknown key" in refusal("reload", "--config", write_config(tmp_path / "a.yaml", x=1))


def test_a_daemon_needs_no_runtime_folder_for_its_note(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    with noted(None, "ipc://events"):
        assert running_events(None) == "ipc://events"
    monkeypatch.setenv("XDG_RUNTIME_DIR", "/proc/absent")
    with noted(None, "ipc://events"):
        assert running_events(None) is None


def test_a_camera_keeps_no_error_from_its_wait_for_a_new_estimator(daemon):
    os.kill(stopped := daemon.worker("estimator 1").pid, signal.SIGSTOP)
    until(lambda: daemon.worker("capture door").error == BLOCKED)
    until(lambda: daemon.worker("estimator 1").pid not in (0, stopped))
    until(lambda: not daemon.worker("capture door").error and daemon.status().cameras["door"])


def test_a_new_config_is_tried_out_before_it_yields_to_the_cameras(gallery, monkeypatch):
    """At a low priority, a busy machine would not load the network before the deadline."""

    def beat(state):
        raise StopIteration(state)

    steps = []
    monkeypatch.setattr(os, "nice", lambda _: steps.append("yields"))
    monkeypatch.setattr(StageFactory, "estimator", lambda _: steps.append("loads"))
    with pytest.raises(StopIteration, match="running"):
        preflight(Config(gallery=gallery), beat)
    assert steps == ["loads", "yields"]
