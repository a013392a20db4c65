"""Every example, run as its README says, against a published replay."""

import os
import runpy
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pytest

from harness.commands import streamrec
from harness.daemon import until, write_config
from streamrec.client import Appeared, CameraChanged, Identified
from streamrec.config import load
from streamrec.gallery import Gallery
from streamrec.publishing.ledger import Ledger
from streamrec.publishing.publisher import publishing
from tests.mqtt.happenings import BOX, exited

EXAMPLES = Path(__file__).parent.parent / "examples"
NAME = "-Zoë \\n 'O\"  $(echo run) *"


def require(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"needs {' and '.join(missing)} on PATH")


@pytest.fixture
def file(tmp_path, gallery):
    with Gallery(gallery) as people:
        people.rename("Carl", NAME)
    keys = {"gallery": gallery, "events": "events", "cameras": {"front door": "unused"}}
    return write_config(tmp_path / "streamrec.yaml", **keys)


@pytest.fixture
def replay(file, footage):
    return lambda: streamrec(
        "replay", "--config", file, "--publish", "--camera", "front door", footage.man
    )


@contextmanager
def running(file, *command):
    """Gives a function that waits for so many lines of the command's output."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env, output = os.environ | {"PATH": path, "STREAMREC_CONFIG": file}, file.with_name("output")
    with output.open("w") as stdout:
        process = subprocess.Popen(command, stdout=stdout, env=env, start_new_session=True)

    def lines(count):
        until(lambda: output.read_text().count("\n") >= count, f"{count} lines")
        return output.read_text().splitlines()

    try:
        yield lines
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def test_the_pytest_example_passes_on_the_python_subscriber(tmp_path):
    copy = shutil.copytree(EXAMPLES, tmp_path / "examples", ignore=shutil.ignore_patterns("node"))
    with tempfile.TemporaryDirectory() as short:  # below `tmp_path`, a socket's path is too long
        command = [sys.executable, "-m", "pytest", "--basetemp", short, "test_my_program.py"]
        result = subprocess.run(command, cwd=copy, capture_output=True, text=True)
    assert "1 passed" in result.stdout, result.stdout


def test_the_shell_pipeline_passes_any_name_on_as_text(file, replay):
    require("jq")
    with running(file, EXAMPLES / "on_arrival.sh", "printf", r"<%s>\n") as lines:
        replay()
        assert lines(2) == [f"<{NAME}>", "<front door>"]


def test_the_shell_pipeline_announces_a_person_once_in_a_visit(file):
    require("jq")
    scores = {"distance": 0.5, "threshold": 1, "angles": (), "distances": {}, "runner_up": None}
    with (
        running(file, EXAMPLES / "on_arrival.sh", "echo") as lines,
        publishing(load(file), Ledger("run")) as publisher,
    ):
        publisher.wait_for_subscriber(0)
        for track, (key, name) in enumerate(["1A", "1A", "1B", "2B"]):
            face = {"time": 0, "camera": "door", "track": str(track), "box": BOX, "visit_key": key}
            publisher.publish(Appeared(**face))
            publisher.publish(
                Identified(**face, **scores, name=name, person=ord(name), previous=None)
            )
        assert lines(3) == ["A door", "B door", "B door"]


def test_the_sheet_counts_the_time_when_a_back_was_turned(tmp_path, monkeypatch):
    noon = datetime(2027, 5, 1, 12).timestamp()
    end = exited("a", "Ada", first_seen=noon, last_seen=noon + 90)
    events = [replace(end, person=1), exited("b", "faceless", first_seen=0, last_seen=noon)]

    def subscriber(_, types, after):
        return nullcontext(event for event in events if event.type in types)

    monkeypatch.setattr("streamrec.client.Subscriber", subscriber)
    monkeypatch.setattr("sys.argv", ["", "endpoint", str(sheet := tmp_path / "sheet.csv")])
    runpy.run_path(str(EXAMPLES / "attendance.py"))["db"].close()
    assert sheet.read_text().splitlines()[1:] == ["2027-05-01,Ada,12:00:00,12:01:30"]


def test_the_node_subscriber_hears_a_visit_and_notices_a_loss(file, replay, tmp_path):
    require("node", "npm")
    skipped = shutil.ignore_patterns("node_modules")
    copy = shutil.copytree(EXAMPLES / "node", tmp_path / "node", ignore=skipped)
    install = ["npm", "install", "--prefer-offline", "--no-audit", "--no-fund"]
    subprocess.run(install, cwd=copy, check=True, timeout=120)
    config = load(file)
    with running(file, "node", copy / "subscriber.mjs", config.events) as lines:
        replay()
        assert lines(2) == [f"{NAME} is at front door", f"{NAME} left front door"]
        with publishing(config, Ledger("next")) as publisher:
            publisher.wait_for_subscriber(0)
            publisher.beat(0)
            publisher.ledger.publish(CameraChanged(time=0, camera="yard", up=True, reason=""))
            publisher.beat(0)
            assert lines(3)[2:] == ["Missed 1 of type camera"]
