"""Real streams, and the ways in which they fail."""

import functools
import http.server
import os
import signal
import time

import pytest

from harness.commands import in_process, streamrec
from harness.daemon import Daemon, looped, until
from harness.rtsp import Server
from harness.video import as_a_camera_would
from harness.web import serving

ENROLLED = "signer1", "signer2", "signer3"
AT_ONCE = 6  # streams, which two cores can follow while other tests run


def test_each_signer_gets_the_right_name_over_rtsp_and_strangers_get_none(data, server, tmp_path):
    gallery, probes = tmp_path / "signers.db", {}
    for person in sorted((data / "clips/signers").iterdir()):
        clips = sorted(person.iterdir())
        if person.name in ENROLLED:
            in_process("enroll", "--gallery", gallery, person.name, clips.pop(0))
        probes |= {f"{person.name}-{clip.stem}": clip for clip in clips}
    assert len(probes) == 17

    expected = {name: {name.partition("-")[0]} & {*ENROLLED} for name in probes}
    with Daemon(tmp_path, gallery=gallery) as daemon:
        daemon.ready()
        for start in range(0, len(probes), AT_ONCE):
            batch = [*probes][start : start + AT_ONCE]
            cameras = {name: server.publish(name, probes[name]) for name in batch}
            daemon.reload(cameras={name: server.url(name) for name in batch})
            for name, camera in cameras.items():
                daemon.events.ever("identified" if expected[name] else "unknown", camera=name)
                camera.stop()
        for name in probes:
            named = daemon.events.all("identified", camera=name)
            assert {event.name for event in named} == expected[name], name
            assert all(0 < event.distance < event.threshold and event.angles for event in named)


def test_a_failing_camera_is_reported_and_retried_and_disturbs_no_other(
    server, tmp_path, gallery, clip
):
    other_codec = as_a_camera_would(clip, tmp_path / "hevc.mp4", "libx265", (480, 392))
    cameras = {"door": server.url("door"), "desk": looped(clip)}
    with Daemon(tmp_path, gallery=gallery, cameras=cameras) as daemon:
        expect = functools.partial(daemon.events.expect, camera="door")
        assert "no stream" in expect("camera", up=False).reason

        camera = server.publish("door", clip)
        expect("camera", up=True)
        before = expect("identified", name="Carl")

        camera.stalled = True
        assert "does not answer" in expect("camera", up=False).reason
        assert daemon.events.all("left", track=before.track)

        camera.stop()
        camera = server.publish("door", other_codec)
        expect("camera", up=True)
        assert expect("identified", name="Carl").box[2] > 1.15 * before.box[2]

        camera.stop()
        expect("left", name="Carl")
        expect("camera", up=False)

        assert [event.up for event in daemon.events.all("camera", camera="desk")] == [True]
        assert not daemon.events.all("left", camera="desk")
        assert not any(worker.restarts for worker in daemon.status().workers)


def test_a_jump_in_a_cameras_timestamps_does_not_show_in_the_events(
    server, tmp_path, gallery, clip
):
    camera = server.publish("door", clip)
    cameras = {"door": server.url("door")}
    with Daemon(tmp_path, gallery=gallery, cameras=cameras, types=["scene"]) as daemon:
        daemon.events.expect("scene")
        camera.jump = 3600
        times = [daemon.events.expect("scene").time for _ in range(20)]
    assert times == sorted(times)
    assert times[-1] - times[0] < 60


def test_a_wrong_password_is_said_once_and_no_password_is_ever_shown(tmp_path, gallery, clip):
    right, wrong = "hunter#2@%50/x", "hunter#3"
    with Server(tmp_path, password=right) as server:
        server.publish("door", clip)
        cameras = {"good": server.url("door", right), "bad": server.url("door", wrong)}
        with Daemon(tmp_path, gallery=gallery, cameras=cameras) as daemon:
            daemon.events.ever("identified", camera="good", name="Carl")
            refusal = daemon.events.ever("camera", camera="bad", up=False)
            status = streamrec("status", "--config", daemon.file).stdout
            assert len(daemon.events.all("camera", camera="bad")) == 1
            assert "refused the user name or password" in refusal.reason
            assert daemon.log.count(refusal.reason) == 1
            diagnosis = daemon.status().diagnoses["bad"]
            assert (diagnosis.code, str(diagnosis)) == ("login", refusal.reason)
            assert status.count(diagnosis.finding) == status.count(diagnosis.remedy) == 1
            assert "hunter" not in daemon.log + status + repr(daemon.events.heard)
            assert "Traceback" not in daemon.log


def test_a_recorder_sees_few_failed_logins_whoever_tries(tmp_path, gallery, clip):
    password, env = tmp_path / "password", {"XDG_RUNTIME_DIR": str(tmp_path)}
    password.write_text("wrong")
    with Server(tmp_path, password="right") as server:
        url = server.url("door").replace("//", "//viewer@")
        streams = {n: {"source": f"{url}{n}", "substream": f"{url}{n}_sub"} for n in "12"}
        cameras = {n: both | {"password_file": password} for n, both in streams.items()}
        server.publish("door1", clip)
        with Daemon(tmp_path, gallery=gallery, cameras=cameras, env=env) as daemon:
            for name in cameras:
                assert "lock" in daemon.events.ever("camera", camera=name, up=False).reason
            killed = daemon.worker("capture 1").pid
            os.kill(killed, signal.SIGKILL)
            until(lambda: daemon.worker("capture 1").pid not in (killed, None), "a new capture")
            checked = streamrec("check", "--config", daemon.file, check=False, env=env).stdout
            assert checked.count("refused the user name or password") == 2
            assert checked.count("not tried now") == 2
            before = server.refused_logins
            assert 1 <= before <= 2
            daemon.reload()
            until(lambda: server.refused_logins > before, "an attempt after the reload")
            password.write_text("right")
            daemon.events.ever("identified", camera="1", name="Carl")
            assert server.refused_logins <= 3


@pytest.fixture
def website(clip):
    files = functools.partial(http.server.SimpleHTTPRequestHandler, directory=clip.parent)
    with serving(files) as address:
        yield f"http://{address}"


def test_files_play_at_their_own_pace_and_the_daemon_outlives_them(
    tmp_path, gallery, clip, website
):
    cameras = {"disk": clip, "web": f"{website}/{clip.name}"}
    with Daemon(tmp_path, gallery=gallery, cameras=cameras) as daemon:
        for camera in cameras:
            began = daemon.events.ever("camera", camera=camera, up=True)
            ended = daemon.events.ever("camera", camera=camera, up=False, reason="the file ended")
            assert ended.time - began.time > 1
            assert daemon.events.all("left", camera=camera)
        until(lambda: daemon.status().cameras == {"disk": False, "web": False}, "the status")


def test_a_camera_with_two_streams_carries_on_with_either(server, tmp_path, gallery, clip):
    large = as_a_camera_would(clip, tmp_path / "large.mp4", "libx265", (704, 576))
    cameras = {"door": {"source": server.url("main"), "substream": server.url("sub")}}
    main, sub = server.publish("main", large), server.publish("sub", clip)
    with Daemon(tmp_path, gallery=gallery, cameras=cameras, types=["camera", "scene"]) as daemon:

        def width_after(logged):
            until(lambda: logged in daemon.log, logged)
            since = time.time()
            while (scene := daemon.events.expect("scene")).time < since or not scene.faces:
                pass
            return scene.faces[0].box[2]

        widths = [width_after("camera door is up")]
        until(lambda: daemon.worker("capture door").frames > 50)  # both have had a key frame
        main.stop()
        widths.append(width_after("the main stream is down, so the sub-stream stands in"))
        server.publish("main", large)
        widths.append(width_after("has both its streams again"))
        sub.stop()
        widths.append(width_after("stays awake, because the sub-stream is down"))
        assert min(widths) > 0.75 * max(widths) > 110  # the sub-stream shows it 94 px wide
        assert [event.up for event in daemon.events.all("camera")] == [True]
