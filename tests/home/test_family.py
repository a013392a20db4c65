"""A family's day, from footage of their doors to their phone, through a real daemon and broker."""

import pytest

from harness.commands import in_process
from harness.daemon import Daemon, until
from harness.mosquitto import Mosquitto
from harness.studio import images_of
from harness.video import film
from harness.webhook import Webhook

pytestmark = pytest.mark.usefixtures("body_models")


def line(height, inside):
    return {"line": [[0, height], [1, height]], "inside": [0.5, inside]}


def test_only_a_stranger_who_comes_to_the_empty_house_raises_the_alarm(
    tmp_path, gallery, clip, data
):
    corridor = images_of(data / "bodies/corridor.avi")
    cleo = film(tmp_path / "cleo.mkv", corridor[100:240], rate=25)  # walks towards the camera
    back = film(tmp_path / "back.mkv", images_of(data / "bodies/from-behind.mp4")[:70], rate=12)
    in_process("enroll", "--gallery", gallery, "Cleo", film(tmp_path / "e.mkv", corridor[:75]))

    def passes(camera, source, doorway, **ending):
        daemon.reload(cameras={camera: {"source": source, "doorway": doorway}})
        daemon.events.expect("exited", camera=camera, **ending)

    def anyone_home_becomes(state):
        until(lambda: watcher.latest("streamrec/household")["anyone_home"] is state, state)

    with Mosquitto(tmp_path) as broker, Webhook() as alarm, Webhook() as diary:
        # With no cool-down, only who is at home can keep the alarm quiet.
        rules = [
            {"urls": alarm.url(), "when": "nobody_home", "cooldown": "0"},
            {"urls": diary.url(), "events": "someone", "cooldown": "0"},
        ]
        keys = {"gallery": gallery, "mqtt": broker.address, "notify": rules, "liveness": False}
        watcher = broker.watch()
        with Daemon(tmp_path, types=["exited"], **keys) as daemon:
            until(lambda: watcher.latest("streamrec/household"), "the bridge")
            until(lambda: daemon.worker("notify").state == "running")
            for name in "Carl", "Cleo":
                watcher.publish(f"streamrec/set/home/{name}", "home")
            anyone_home_becomes(True)

            passes("exit", clip, "out", name="Carl")
            passes("porch", cleo, line(0.9, inside=0), name="Cleo", direction="out")
            anyone_home_becomes(False)

            passes("garden", back, line(0.75, inside=0), verdict="faceless", direction="in")
            until(lambda: alarm.taken, "the alarm")
            anyone_home_becomes(None)  # it may have been one of them

            passes("hall", cleo, line(0.9, inside=1), name="Cleo", direction="in")
            passes("entrance", clip, "in", name="Carl")
            anyone_home_becomes(True)

            passes("yard", back, line(0.75, inside=0), verdict="faceless", direction="in")
            until(lambda: "Someone at yard" in [sent.title for sent in diary.taken], "the diary")
            assert daemon.stop() == 0

    (sent,) = alarm.taken
    assert sent.title == "Someone at garden" and sent.picture.size == (768, 432)
