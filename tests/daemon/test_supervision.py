"""Processes that die, freeze, reload and stop."""

import os
import select
import signal
import socket

import psutil
import pytest

from harness.commands import in_process, refusal, streamrec
from harness.daemon import TIMEOUT_S, Daemon, looped, until, write_config
from harness.rtsp import free_port
from streamrec.daemon.matcher import GONE

WORKERS = "capture door", "estimator 1", "matcher"


def _assert_whole(events):
    """No event was lost, no track id was used twice, and every track has ended."""
    tracks = [event.track for event in events.all("appeared")]
    assert len(tracks) == len(set(tracks))
    assert sorted(tracks) == sorted(event.track for event in events.all("left"))
    assert not events.all("gap")


def test_a_killed_worker_is_replaced_and_every_track_still_ends(daemon):
    for label in WORKERS:
        os.kill(daemon.worker(label).pid, signal.SIGKILL)
        daemon.events.expect("left")
        daemon.events.expect("identified", name="Carl")
        assert daemon.worker(label).restarts == 1
        assert "Killed" in daemon.worker(label).error
    assert daemon.stop() == 0
    daemon.events.expect("camera", up=False, reason="stopped")
    _assert_whole(daemon.events)


def test_frozen_workers_are_replaced_and_systemd_is_kept_informed(tmp_path, gallery, clip):
    name = f"streamrec-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{name}")
        systemd.settimeout(TIMEOUT_S)
        keys = {"cameras": {"door": looped(clip)}, "web": free_port(), "metrics": free_port()}
        with Daemon(tmp_path, gallery=gallery, env={"NOTIFY_SOCKET": f"@{name}"}, **keys) as daemon:
            _notified(systemd, b"READY=1")
            _notified(systemd, b"WATCHDOG=1")
            daemon.events.expect("identified")
            until(lambda: {worker.state for worker in daemon.status().workers} == {"running"})
            frozen = [daemon.worker(label).pid for label in ("matcher", "web")]
            for pid in frozen:
                os.kill(pid, signal.SIGSTOP)
            daemon.events.expect("left")
            daemon.events.expect("camera", up=False, reason="matcher froze")
            daemon.events.expect("camera", up=True)
            daemon.events.expect("identified", name="Carl")
            until(lambda: not any(map(psutil.pid_exists, frozen)), "the frozen to go")
            restarted = {worker.label for worker in daemon.status().workers if worker.restarts}
            assert restarted == {"matcher", "web"}

            _drain(systemd)  # the kernel queues only a few
            daemon.reload()
            _notified(systemd, b"RELOADING=1\nMONOTONIC_USEC=")
            _notified(systemd, b"READY=1")
            daemon.stop()
            _notified(systemd, b"STOPPING=1")
            daemon.events.expect("camera", reason="stopped")
            _assert_whole(daemon.events)


def _drain(systemd):
    while select.select([systemd], [], [], 0)[0]:
        systemd.recv(100)


def _notified(systemd, start):
    until(lambda: systemd.recv(100).startswith(start), start)


def test_no_worker_outlives_a_killed_supervisor_and_the_next_one_starts(daemon, tmp_path, gallery):
    workers = psutil.Process(daemon.process.pid).children()
    assert len(workers) == 4
    workers[0].suspend()
    daemon.process.kill()
    until(lambda: all(map(_is_gone, workers)), "the workers to end")
    until(lambda: "no daemon is running" in refusal("status", "--config", daemon.file))

    first = daemon.events.ever("connection").run
    with Daemon(tmp_path, gallery=gallery) as successor:
        assert daemon.events.expect("connection", up=True).run == successor.ready().status().run
        assert successor.status().run != first


def _is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("path", ["notes.txt", "notes.txt/people.db", "/proc/absent/people.db"])
def test_a_reload_with_a_gallery_that_cannot_be_used_disturbs_nothing(shared, path):
    shared.file.with_name("notes.txt").write_text("no gallery " * 100)
    gallery, matcher = shared.keys["gallery"], shared.worker("matcher").pid
    shared.reload(gallery=path)
    until(lambda: f"old config stays: {shared.file.parent / path}: " in shared.log)
    shared.configure(gallery=gallery)
    assert shared.worker("matcher").pid == matcher
    assert shared.status().cameras == {"door": True}
    assert not shared.events.all("left", camera="door")


def test_a_daemon_starts_without_a_gallery_and_says_so_when_it_loses_one(tmp_path, gallery, clip):
    path = tmp_path / "later" / "people.db"
    with Daemon(tmp_path, gallery=path, cameras={"door": looped(clip)}) as daemon:
        assert not daemon.ready().worker("matcher").error
        assert not path.parent.exists()
        daemon.reload(gallery=gallery)
        until(lambda: "reloaded" in daemon.log)
        daemon.events.expect("identified", name="Carl")
        gallery.rename(moved := tmp_path / "moved.db")
        down = daemon.events.expect("camera", up=False, reason=GONE)
        assert "the gallery is gone" in until(lambda: daemon.worker("matcher").error)
        assert "the gallery is gone" in daemon.log
        assert not gallery.exists()
        moved.rename(gallery)
        daemon.events.expect("camera", up=True)
        assert not daemon.events.all("unknown", previous="Carl")
        assert all(event.time < down.time for event in daemon.events.all("unknown"))


def test_a_running_daemon_follows_the_gallery(daemon, gallery):
    in_process("rename", "--gallery", gallery, "Carl", "Karl")
    daemon.events.expect("identified", name="Karl", previous="Carl")
    in_process("forget", "--gallery", gallery, "Karl")
    daemon.events.expect("unknown", previous="Karl")


def test_ctrl_c_ends_the_tracks_and_leaves_no_traceback(daemon):
    os.killpg(daemon.process.pid, signal.SIGINT)
    assert daemon.process.wait(TIMEOUT_S) == 0
    left = daemon.events.expect("left", name="Carl")
    assert daemon.events.expect("camera", reason="stopped").time == left.time  # as in a replay
    assert "Traceback" not in daemon.log


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"models": "nowhere"}, "streamrec models"),
        ({"gallery": "precious.txt"}, "precious.txt"),
        ({"events": "precious.txt"}, "not a socket"),
        ({"events": "e" * 108}, "at most 107 bytes"),
        ({"events": "tcp://192.0.2.1:7000"}, "needs keys"),
        ({"events_group": "no-such-group"}, "no group"),
    ],
)
def test_a_daemon_that_cannot_work_says_why_in_one_line(tmp_path, keys, cause):
    precious = tmp_path / "precious.txt"
    precious.write_text("a note " * 100)
    file = write_config(tmp_path / "c.yaml", **{"gallery": "people.db", "events": "events", **keys})
    via = streamrec if "gallery" in keys else in_process  # it takes a worker to find that fault
    assert cause in refusal("run", "--config", file, via=via)
    assert precious.read_text() == "a note " * 100


def test_a_second_daemon_is_refused_unless_it_has_its_own_endpoint(shared, tmp_path, gallery, clip):
    assert "already running" in refusal("run", "--config", shared.file, via=streamrec)
    # So deep that there is room for the events socket, but not for the private ones beside it.
    deep = tmp_path / ("d" * max(98 - len(str(tmp_path)), 1))
    with Daemon(deep, gallery=gallery, cameras={"yard": looped(clip)}) as other:
        other.events.expect("identified", camera="yard")
        assert other.status().cameras == {"yard": True}
    assert shared.status().cameras == {"door": True}
    assert not shared.events.all("left", camera="door")


def test_a_reload_adds_and_removes_cameras_and_refuses_a_bad_config(shared, clip):
    pids = [shared.worker(label).pid for label in WORKERS]
    shared.reload(cameras={"door": looped(clip), "庭 / yard": looped(clip)})
    shared.events.expect("identified", camera="庭 / yard")

    shared.reload(cameras={"door": {"sorce": "x"}})
    until(
        lambda: any("config stays" in line and "sorce" in line for line in shared.log.split("\n"))
    )
    shared.reload(cameras={}, events="elsewhere")
    until(lambda: '"events" needs a restart' in shared.log)
    assert len(shared.status().cameras) == 2

    shared.reload(cameras={"door": looped(clip)}, events="events")
    shared.events.expect("left", camera="庭 / yard", name="Carl")
    shared.events.expect("camera", camera="庭 / yard", up=False, reason="stopped")
    assert shared.status().cameras == {"door": True}
    assert [shared.worker(label).pid for label in WORKERS] == pids
    assert not shared.events.all("left", camera="door")
