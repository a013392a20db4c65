"""`discover` with no host. Multicast is sent only between network namespaces that are made here."""

import json
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from harness import onvif
from harness.commands import COMMAND
from harness.hosts import cable, host, ip
from streamrec.discovery.probe import Announcement, announcements

OURS, OPEN, LOCKED = "192.0.2.1", "192.0.2.10", "198.51.100.10"


@contextmanager
def camera(on, *settings):
    command, root = [*on, *onvif.command(*settings)], Path(onvif.__file__).parents[1]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=root) as process:
        try:
            assert process.stdout.readline()
            yield
        finally:
            process.kill()


@pytest.fixture(scope="module")
def home():
    """A machine on two networks, with a camera on each, and no default route."""
    with ExitStack() as stack:
        ours, one, other = (stack.enter_context(host(name)) for name in ("nvr", "cam1", "cam2"))
        cable(ours, one, (OURS, OPEN))
        for change in "down", "name first", "up":
            ip(ours, "link", "set", "first" if change == "up" else "wire", *change.split())
        cable(ours, other, ("198.51.100.1", LOCKED))
        stack.enter_context(camera(one, OPEN, 80))
        stack.enter_context(camera(other, LOCKED, 7777, "right"))
        yield ours


def discover(on, *arguments):
    command = [*on, *COMMAND, "discover", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_the_cameras_of_every_network_are_listed(home):
    first, second = map(json.loads, discover(home, "--json").stdout.splitlines())
    streams = [f"rtsp://{OPEN}:8554/video_{size}" for size in ("main", "sub")]
    assert [first[key] for key in ("source", "substream", "name")] == [*streams, "Cam80"]
    assert (second["source"], second["substream"]) == (f"rtsp://{LOCKED}", None)
    assert (first["code"], second["code"], second["address"]) == (None, "login", f"{LOCKED}:7777")


def test_one_host_is_asked_for_its_port(home):
    (line,) = discover(home, "--json", f"viewer:right@{LOCKED}").stdout.splitlines()
    assert json.loads(line)["source"] == f"rtsp://viewer@{LOCKED}:8554/video_main"


def test_an_empty_network_is_explained():
    with host("alone") as alone:
        result = discover(alone)
    assert (result.returncode, result.stdout) == (1, "")
    assert "no camera answered" in result.stderr


def test_a_real_cameras_announcement_is_believed_only_about_its_sender():
    answer = onvif.recorded_answer("Probe").replace(b"SERVICE_URI", b"http://203.0.113.9:81/x")
    assert [*announcements(answer, OPEN)] == [Announcement(OPEN, 81, "PREDATOR HD_PREDATOR")]
    (coloured,) = announcements(answer.replace(b"name/", b"name/%1B[31m%0A"), OPEN)
    assert coloured.name.isprintable()
    printer = answer.replace(b"NetworkVideoTransmitter", b"Printer").replace(b"onvif://", b"x://")
    for other in printer, answer[:-99], answer.replace(b":81", b":port"), b"\xff":
        assert [*announcements(other, OPEN)] == []
