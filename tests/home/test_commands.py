"""The commands, with no daemon and with a real one."""

import json
import os
import re
import signal
import stat

import psutil
import pytest

from harness.commands import in_process, refusal
from harness.daemon import Daemon, looped, until, write_config
from streamrec import home, people
from streamrec.gallery import Gallery
from streamrec.history import Filter, History, ask
from streamrec.home.file import HomeFile
from streamrec.metrics import families

TYPES = "camera", "entered", "judged", "exited", "heartbeat"


@pytest.fixture
def file(tmp_path, gallery):
    with Gallery(gallery) as opened:
        opened.add("Åsa", [])
    cameras = {"door": tmp_path / "missing.mp4"}
    return write_config(tmp_path / "c.yaml", gallery=gallery, events="events", cameras=cameras)


def run(file, *arguments):
    return in_process(*arguments, "-c", file).stdout


def who(file):
    lines = map(json.loads, run(file, "home", "--json").splitlines())
    return {line["name"]: line["home"] for line in lines}


@pytest.mark.usefixtures("minifasnet")
def test_with_no_daemon_the_file_is_changed_and_holds_no_name(file, gallery):
    kept = gallery.with_name("people.db.home")
    assert who(file) == {"Carl": None, "Åsa": None} and not kept.exists()
    assert run(file, "home", "åsa", "--set", "HOME").startswith("Åsa  home  since 2")
    run(file, "home", "Carl", "--set", "away")
    run(file, "disarm")
    run(file, "pause", "door")
    assert who(file) == {"Carl": False, "Åsa": True}
    assert "Someone is home. Notifications are disarmed. Paused: door." in run(file, "home")
    assert stat.S_IMODE(kept.stat().st_mode) == 0o600 and b"Carl" not in kept.read_bytes()
    checked = run(file, "check")  # which would fail on the missing file
    assert "it is paused" in checked and "streamrec arm" in checked
    assert "is paused" in refusal("enroll", "Ada", "door", "-c", file)


def test_forget_takes_someone_out_of_the_file(file, config):
    run(file, "home", "Åsa", "--set", "home")
    run(file, "rename", "Åsa", "Ada")
    assert who(file) == {"Ada": True, "Carl": None}
    run(file, "forget", "Ada")
    assert HomeFile(config).read().standings == ()


def test_bad_input_is_refused_with_its_cause(file, config):
    assert 'Did you mean "Carl"' in refusal("home", "Karl", "--set", "home", "-c", file)
    assert "say whom" in refusal("home", "--set", "home", "-c", file)
    assert "The config has: door" in refusal("pause", "dor", "-c", file)
    HomeFile(config).path.write_text("rubbish")
    assert "is damaged" in refusal("home", "-c", file)


def test_a_daemon_knows_who_is_in_the_hall_and_keeps_its_pauses(tmp_path, gallery, clip):
    cameras = {"hall": looped(clip) | {"indoors": True}}
    keys = {"gallery": gallery, "cameras": cameras, "types": TYPES, "liveness": False}
    with Daemon(tmp_path, **keys) as daemon:
        daemon.events.expect("judged", name="Carl")
        assert daemon.events.expect("heartbeat").household.anyone_home
        capture = psutil.Process(daemon.worker("capture hall").pid)

        run(daemon.file, "disarm")
        run(daemon.file, "pause", "hall")
        assert not capture.is_running() or capture.status() == psutil.STATUS_ZOMBIE
        daemon.events.expect("exited", name="Carl")
        daemon.events.expect("camera", up=False, paused=True)
        beat = daemon.events.expect("heartbeat")
        assert beat.household.paused == ("hall",) and not beat.visitors
        shown = run(daemon.file, "status")
        assert "paused" in shown and "down" not in shown and "fault" not in shown
        samples = [s for family in families(daemon.status()) for s in family.samples]
        of_hall = [(s.name, s.value) for s in samples if "camera" in s.labels]
        assert of_hall == [("streamrec_camera_paused", 1)]

        other = write_config(tmp_path / "o.yaml", gallery=gallery, events="o", cameras=cameras)
        assert "another streamrec" in refusal("resume", "hall", "-c", other)
        assert "another gallery" in refusal("arm", "-c", daemon.file, "-g", tmp_path / "o.db")

        daemon.configure(cameras={"hall": cameras["hall"] | {"min_face": 20}})
        run(daemon.file, "reload")
        assert all(worker.role != "capture" for worker in daemon.status().workers)
        household = daemon.status().household
        os.killpg(daemon.process.pid, signal.SIGKILL)
        daemon.process.wait()

    until(lambda: not home.is_running(daemon.config))
    with Daemon(tmp_path, **keys) as daemon:
        assert daemon.events.expect("heartbeat").household == household
        assert all(worker.role != "capture" for worker in daemon.ready().status().workers)
        # To compile the networks only on resuming would silence the daemon for seconds.
        loaded = psutil.Process(daemon.process.pid).memory_maps()
        assert any("_cpu_plugin" in library.path for library in loaded)
        run(daemon.file, "home", "Carl", "--set", "away")
        assert who(daemon.file) == {"Carl": False}
        run(daemon.file, "resume", "hall")
        daemon.events.expect("camera", up=True)
        daemon.events.expect("judged", name="Carl")
        assert who(daemon.file) == {"Carl": True}

        (visit,) = until(lambda: ask(daemon.config, History.in_view, Filter(name=("Carl",))))
        people.name_visits(daemon.config, [visit.id], None)
        assert who(daemon.file) == {"Carl": False}

        (tmp_path / "people.db.home.partial").mkdir()  # so that it cannot be saved
        assert "a restart would undo it" in refusal("arm", "-c", daemon.file)
        assert daemon.status().household.armed
        assert daemon.stop() == 0
        switched = re.findall(
            "INFO (notifications are .*|camera .* (?:paused|resumed))", daemon.log
        )
        assert switched == [
            "notifications are disarmed",  # as it found them
            "camera hall is paused",
            "camera hall is resumed",
            "notifications are armed",
        ]


def test_a_daemon_sees_someone_leave_and_the_next_command_knows(tmp_path, gallery, clip):
    cameras = {"gate": {"source": clip, "doorway": "out"}}
    keys = {"gallery": gallery, "cameras": cameras, "liveness": False, "history": "1d"}
    with Daemon(tmp_path, types=TYPES, **keys) as daemon:
        daemon.events.expect("exited", name="Carl", direction="out")
        assert daemon.events.expect("heartbeat").household.anyone_home is False
        assert daemon.stop() == 0
    assert who(daemon.file) == {"Carl": False}
