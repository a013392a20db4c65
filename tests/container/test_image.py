"""The image, as docs/container.md says to use it."""

import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import Request, urlopen

import pytest
from PIL import Image

from harness.daemon import TIMEOUT_S, Listener, looped, until, write_config
from harness.first_run import first_run, give_address
from harness.podman import Container, podman

IMAGE = "localhost/streamrec"


@pytest.fixture
def compose(tmp_path):
    """Runs the repository's compose file with an image, in place of the last container."""
    text = (Path(__file__).parents[2] / "compose.yaml").read_text()
    command = sys.executable, "-m", "podman_compose", "--file", tmp_path / "compose.yaml"

    def up(image):
        (tmp_path / "compose.yaml").write_text(text.replace("image: streamrec", f"image: {image}"))
        subprocess.run([*command, "up", "--detach", "--no-build"], check=True)
        return Container("streamrec").ready()

    with Container("streamrec"):
        yield up
    subprocess.run([*command, "down", "--volumes"], check=True)


def get(link, path):
    origin, token = link.split("/#token=")
    request = Request(f"{origin}/api/{path}", headers={"Authorization": f"Bearer {token}"})
    with urlopen(request, timeout=TIMEOUT_S) as answer:
        return answer.read()


def test_an_empty_volume_gets_a_name_that_outlasts_an_upgrade(compose, onvif_camera, page, webhook):
    first = compose(IMAGE)
    link = re.search(r"Open (\S+)", first.log)[1]
    first_run(page, link, webhook.url())
    assert len(set(webhook.taken[0].picture.convert("L").tobytes())) > 100  # not a grey one
    assert "http" not in webhook.taken[0].body  # no phone could open 127.0.0.1
    (carl,), visits = (json.loads(get(link, path)) for path in ("people", "visits"))
    named = next(visit for visit in visits if visit["name"] == "Carl")
    until(lambda: json.loads(get(link, f"visits?track={named['visit_key']}"))[0]["has_snapshot"])
    assert {uid for uid, _ in first.processes()} == {1000}
    assert first.stop() == 0
    stopped, sent = time.time(), len(webhook.taken)

    later = compose("localhost/later")
    assert later.streamrec("--version") == "streamrec 99.0.0\n"
    assert "#token" not in later.log
    assert later.streamrec("web") == f"{link}\n"
    (kept,) = json.loads(get(link, "people"))
    assert kept.pop("learnt") >= carl.pop("learnt")  # it learns all the while
    assert kept == carl
    assert Image.open(io.BytesIO(get(link, f"snapshot?visit={named['id']}"))).width > 100

    def carls():
        return [visit for visit in json.loads(get(link, "visits")) if visit["name"] == "Carl"]

    assert named["id"] in [visit["id"] for visit in carls()]
    until(lambda: any(v["start"] > stopped and v["has_snapshot"] for v in carls()), "a new visit")
    until(lambda: any(n.title == "Carl at door" and n.picture for n in webhook.taken[sent:]))


def test_notifications_get_a_link_once_the_page_is_told_its_address(compose, page, webhook):
    container = compose(IMAGE)
    podman("exec", "streamrec", "sed", "-i", f"$anotify: {webhook.url()}", "streamrec.yaml")
    page.goto(re.search(r"Open (\S+)", container.log)[1])
    give_address(page, "http://nas.local:8750")
    podman("exec", container.name, "streamrec", "check", "--notify", check=False)  # no camera
    assert webhook.taken[0].body.endswith("\nhttp://nas.local:8750/#history")


def test_a_folder_of_another_user_is_explained_and_then_used(run, tmp_path, clip):
    (data := tmp_path / "data").mkdir(0o755)
    os.chown(data, 1234, 1234)
    refused = run("-v", f"{data}:/data", IMAGE)
    assert podman("wait", refused.name).stdout == "1\n"
    assert "cannot write to /data, which belongs to 1234:1234" in refused.log

    shutil.copy(clip, data / "carl.mkv")
    cameras = {"door": looped("/data/carl.mkv")}
    write_config(data / "streamrec.yaml", web=True, events="/data/events", cameras=cameras)
    container = run("-v", f"{data}:/data", "--user=1234:1234", "-e", "TZ=Asia/Tokyo", IMAGE).ready()
    outside = Listener(f"ipc://{data}/events")
    container.streamrec("enroll", "Carl", "carl.mkv")
    outside.ever("identified", name="Carl")
    assert podman("exec", container.name, "date", "+%z").stdout == "+0900\n"

    assert container.stop() == 0
    until(lambda: not outside.open_tracks(), "the end of every track")
    outside.subscriber.close()


def test_the_health_check_tells_nothing_and_fails_when_the_daemon_hangs(run):
    container = run(IMAGE).ready()
    daemon = int(podman("top", container.name, "hpid").stdout.split()[2])  # the one after tini
    os.kill(daemon, signal.SIGSTOP)
    assert not container.is_healthy()
    os.kill(daemon, signal.SIGCONT)
    until(container.is_healthy, "health")
    health = container.state.get("Health") or container.state["Healthcheck"]
    assert {check["Output"] for check in health["Log"]} == {""}


def test_orphans_are_reaped_and_sighup_reloads(run):
    container = run(IMAGE).ready()
    orphan = podman("exec", container.name, "sh", "-c", "sleep 0.2 & echo $!").stdout.strip()
    gone = "exec", container.name, "test", "!", "-e", f"/proc/{orphan}"
    until(lambda: podman(*gone, check=False).returncode == 0, "the orphan's end")
    podman("kill", "--signal=HUP", container.name)
    until(lambda: json.loads(container.streamrec("status", "--json"))["reload"], "a reload")


def test_what_the_image_leaves_out_is_not_missed(run, tmp_path, footage):
    """Each of these loads libraries that a daemon with one camera does not."""
    import pillow_heif

    pillow_heif.from_pillow(Image.open(footage.woman)).save(tmp_path / "grace.heic")
    shutil.copy(footage.woman, tmp_path / "grace.jpg")
    shutil.copy(footage.man, tmp_path / "carl.mp4")
    tmp_path.chmod(0o755)
    container = run("-v", f"{tmp_path}:/media:ro", IMAGE).ready()
    container.streamrec("enroll", "Grace", "/media/grace.heic", "/media/grace.jpg")
    container.streamrec("enroll", "Carl", "/media/carl.mp4", "--recogniser=classic", "-g", "old.db")
    container.streamrec("export", "backup.zip")
    container.streamrec("import", "backup.zip", "-g", "new.db")
    assert "Grace" in container.streamrec("people", "-g", "new.db")
    linkage = "from scipy.cluster.hierarchy import *; fcluster(linkage([1, 2, 3], 'average'), 1)"
    code = f"import streamrec.discovery.onvif, streamrec.evaluation.trials; {linkage}"
    podman("exec", container.name, "/opt/streamrec/bin/python", "-c", code)
