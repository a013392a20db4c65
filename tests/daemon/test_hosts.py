"""Roles that run alone, on one host or several."""

import json
import stat
import subprocess
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest

from harness.commands import COMMAND, in_process, refusal
from harness.daemon import Daemon, looped, until, write_config
from harness.hosts import cable, host, ip
from streamrec.history import Filter, History, ask

CORE, EDGE = "192.0.2.1", "192.0.2.2"  # they exist only in the test's own namespaces


def test_a_secret_key_is_closed_to_others_and_never_overwritten(tmp_path):
    in_process("keys", tmp_path / "door")
    secret = tmp_path / "door.key_secret"
    before = secret.read_text()
    assert stat.S_IMODE(secret.stat().st_mode) == 0o600
    assert "secret-key" not in (tmp_path / "door.key").read_text()
    assert "exists already" in refusal("keys", tmp_path / "door")
    assert secret.read_text() == before


def test_roles_started_apart_work_together_and_share_the_cameras(tmp_path, gallery, clip):
    cameras = {name: looped(clip) for name in ("door", "desk")}
    keys = {"gallery": gallery, "cameras": cameras, "estimators": 2, "events": tmp_path / "events"}
    keys["history"] = {"path": tmp_path / "history.db"}
    with ExitStack() as stack:
        *_, matcher = (
            stack.enter_context(Daemon(tmp_path / role, arguments=["--role", role], **keys))
            for role in ("capture", "estimator-1", "estimator-2", "matcher")
        )
        for camera in cameras:
            matcher.events.ever("identified", camera=camera, name="Carl")
        until(lambda: all(matcher.worker(f"estimator {n}").frames for n in (1, 2)))
        assert len(matcher.status().workers) == 6
        visits = partial(ask, matcher.config, History.listed, Filter())
        until(lambda: [v.has_face and v.has_snapshot for v in visits()] == [True] * 2, "pictures")
        assert "already running" in refusal("run", "--config", matcher.file, "--role", "estimator")
        assert "estimator-2" in refusal("run", "--config", matcher.file, "--role", "estimator-3")


class Site:
    """A camera box and a server on one wire. `hall` may subscribe, and `edge` may send."""

    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        self.core, self.edge = (stack.enter_context(host(name)) for name in ("core", "edge"))
        cable(self.core, self.edge, (CORE, EDGE))
        in_process("keys", *(folder / name for name in ("core", "edge", "hall", "stranger")))

    def hosts(self, own):
        return {
            "secret_key": self.folder / f"{own}.key_secret",
            "estimators": [{"endpoint": f"tcp://{CORE}:7001", "key": self.folder / "core.key"}],
            "events_key": self.folder / "core.key",
            "senders": [self.folder / "edge.key"],
            "subscribers": [self.folder / "hall.key"],
        }

    def run(self, own, roles, on, **keys):
        arguments = [f"--role={role}" for role in roles]
        keys |= {"hosts": self.hosts(own), "arguments": arguments, "prefix": on, "types": ()}
        return self._stack.enter_context(Daemon(self.folder / f"{own}-host", **keys))

    def subscribe(self, own):
        hosts = self.hosts(own)
        file = write_config(self.folder / f"{own}.yaml", events=f"tcp://{CORE}:7000", hosts=hosts)
        output = self.folder / f"{own}.jsonl"
        command = [*self.edge, *COMMAND, "events", "-c", file]
        return Printer(self._stack.enter_context(_printing(command, output)), output)


@dataclass
class Printer:
    """A running `streamrec events`."""

    process: subprocess.Popen
    output: Path

    def printed(self, kind):
        events = map(json.loads, self.output.read_text().split("\n")[:-1])
        return [event for event in events if event["type"] == kind]

    @property
    def notes(self):
        return self.output.with_suffix(".log").read_text()


@contextmanager
def _printing(command, file):
    with (
        file.open("w") as output,
        file.with_suffix(".log").open("w") as log,
        subprocess.Popen(command, stdout=output, stderr=log) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def site(tmp_path):
    with ExitStack() as stack:
        yield Site(tmp_path, stack)


def _clock_ahead(folder, seconds):
    """No namespace shifts the time of day, so Python's is shifted instead."""
    script = f"import time\nreal = time.time\ntime.time = lambda: real() + {seconds}\n"
    (folder / "sitecustomize.py").write_text(script)
    return {"PYTHONPATH": str(folder)}


def test_across_hosts_only_listed_keys_work_and_a_partition_heals(site, gallery, clip, tmp_path):
    hall, stranger, sender = map(site.subscribe, ("hall", "stranger", "edge"))
    core = site.run(
        "core", ["estimator", "matcher"], site.core, gallery=gallery, events=f"tcp://{CORE}:7000"
    )
    core.ready()
    intruder = site.run("hall", ["capture"], site.edge, cameras={"forged": looped(clip)})
    skew = _clock_ahead(tmp_path, -86400)
    edge = site.run("edge", ["capture"], site.edge, cameras={"door": looped(clip)}, env=skew)

    (named,) = until(lambda: hall.printed("identified"), "a name")
    assert (named["camera"], named["name"]) == ("door", "Carl")
    assert named["time"] < time.time() - 86000

    ip(site.edge, "link", "set", "wire", "down")
    until(lambda: core.status().cameras == {"door": False}, "the camera to be missed")
    assert core.status().present == ()
    until(lambda: "is gone" in hall.notes, "the subscriber to notice")
    ip(site.edge, "link", "set", "wire", "up")
    until(lambda: [face.name for face in core.status().present] == ["Carl"], "the name again")
    until(lambda: "connected" in hall.notes.partition("is gone")[2], "the subscriber's return")
    before = len(hall.printed("camera"))
    edge.stop()
    until(lambda: not all(event["up"] for event in hall.printed("camera")[before:]), "the stop")

    assert intruder.worker("capture forged").state == "waiting"
    assert "cannot reach" in intruder.log
    assert "forged" not in core.status().cameras
    for refused in (stranger, sender):
        assert refused.process.poll() is None
        assert "waiting for a daemon" in refused.notes and "connected" not in refused.notes
        assert refused.output.read_text() == ""
    assert not any(worker.restarts for worker in core.status().workers)
