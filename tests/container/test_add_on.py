"""The add-on, started as its manifest says, behind an nginx that does what ingress does."""

import csv
import json
import os
import re
import shutil
import time
from datetime import date
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
import yaml
from playwright.sync_api import expect

from harness.browser import open_tab
from harness.daemon import looped, until, write_config
from harness.first_run import first_run
from harness.frigate import Frigate, event_of
from harness.hassio import PREFIX, TOKEN, ingress, supervisor
from harness.mosquitto import USER, Mosquitto
from streamrec.adapters import hassio

MANIFEST = yaml.safe_load((Path(__file__).parents[2] / "config.yaml").read_text())
ADD_ON = f"{hassio.HOST}:{MANIFEST['ingress_port']}"
PASSWORD = "only-the-Supervisor-knows"


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path, PASSWORD) as broker, supervisor(hassio.SUPERVISOR, 80) as home:
        login = {"username": USER, "password": PASSWORD}
        home.mqtt = {"host": "127.0.0.1", "port": broker.port, "ssl": False, **login}
        yield broker


@pytest.fixture
def start(run, broker):
    def start(home):
        variables = MANIFEST["environment"] | {"SUPERVISOR_TOKEN": TOKEN}
        options = [f"--env={key}={value}" for key, value in variables.items()]
        for name in "data", "config":
            (home / name).mkdir(parents=True, exist_ok=True)
            options.append(f"--volume={home / name}:/{name}")
        return run(*options, "--tmpfs=/tmp", "localhost/add-on").ready()

    return start


@pytest.fixture
def url(tmp_path):
    with ingress(tmp_path, hassio.SUPERVISOR, ADD_ON) as url:
        yield url


def test_in_a_frame_with_no_token_and_again_from_a_backup(
    start, broker, url, page, onvif_camera, webhook, tmp_path
):
    add_on, asked, heard = start(tmp_path / "home"), [], broker.watch()
    page.on("request", lambda request: asked.append(request.url))
    page.goto(f"{url}/as/admin")
    frame = page.frames[1]
    frame.set_default_timeout = page.set_default_timeout
    first_run(frame, f"{url}{PREFIX}/", webhook.url())
    assert webhook.taken[0].picture and "http" not in webhook.taken[0].body
    assert all(each.startswith(url + PREFIX) for each in asked[1:])
    assert page.evaluate("localStorage.length") == 0
    until(lambda: "Carl" in json.dumps(heard.latest("streamrec/people")), "Carl on the broker")

    uids, commands = zip(*add_on.processes(), strict=True)
    assert set(uids) == {1000}
    assert add_on.stop() == 0
    files = b"".join(file.read_bytes() for file in tmp_path.glob("home/**/*") if file.is_file())
    for secret in PASSWORD, TOKEN, "#token":
        assert secret not in f"{add_on.log} {commands}" and secret.encode() not in files

    shutil.copytree(tmp_path / "home", tmp_path / "restored")  # as the Supervisor does: all root's
    assert (tmp_path / "restored/data/streamrec/people.db").stat().st_uid == os.geteuid()
    assert "Carl" in start(tmp_path / "restored").streamrec("people")


def test_settings_home_clips_and_hours_work_in_the_frame(
    start, broker, url, page, webhook, clip, enrolled, tmp_path
):
    def press(label):
        frame.get_by_role("button", name=label).first.click()

    def save():
        frame.locator("#setting").get_by_role("button", name="Save").click()
        expect(frame.locator("#setting")).to_be_hidden()

    (config := tmp_path / "home/config").mkdir(parents=True)
    shutil.copy(clip, config / "carl.mkv")
    shutil.copy(enrolled, config / "people.db")
    write_config(
        config / "streamrec.yaml",
        web={"host": hassio.HOST},
        cameras={"door": looped("carl.mkv")},
        gallery="people.db",
        history="7d",
        notify=webhook.url(),
    )
    heard = broker.watch()
    start(tmp_path / "home")
    sent = until(lambda: [each for each in webhook.taken if "Carl" in each.title], "Carl")[0]
    assert sent.picture and "http" not in sent.body
    page.goto(f"{url}/as/admin")
    frame = page.frame_locator("iframe")

    press("Carl is away")
    press("Disarm")
    expect(frame.locator("#alerts")).to_have_text("Notifications are disarmed")
    expect(frame.locator("#whereabouts")).to_contain_text("Away since")

    open_tab(frame, "Settings")
    press("MQTT and Home Assistant")
    frame.get_by_label("Broker").fill("localhost")
    save()
    until(lambda: "Carl" in json.dumps(heard.latest("streamrec/people")), "Carl on the broker")

    with Frigate() as frigate:
        seen = time.time() - 2
        frigate.add(event_of("1.5-abc", [(seen, (0.1, 0.1, 0.8, 0.9))], seen))
        press("Frigate")
        frame.get_by_label("Frigate’s address").fill(frigate.url)
        save()
        open_tab(frame, "Live")
        frame.locator("#present .open").first.dispatch_event("click")
        page.context.route(f"{frigate.url}/**", lambda route: route.fulfill(body="a clip"))
        with page.context.expect_page() as opened:
            press("Clip in Frigate")
        expect(opened.value).to_have_url(re.compile(rf"^{frigate.url}/api/.*/clip\.mp4$"))
        opened.value.close()
        frame.locator("#details").get_by_role("button", name="Close").click()

        page.frames[1].evaluate(f"location.hash = 'hours?day={date.fromtimestamp(seen)}'")
        expect(frame.locator("#sheet strong")).to_have_text("Carl")
        with page.expect_download() as download:
            press("Download CSV")
        rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
        assert {row["name"] for row in rows} == {"Carl"}


def test_only_an_administrator_who_comes_through_home_assistant_gets_in(start, url, page, tmp_path):
    start(tmp_path / "home")
    page.goto(f"{url}/as/guest")
    expect(page.frame_locator("iframe").locator("body")).to_contain_text("only an administrator")
    with pytest.raises(HTTPError, match="401"):
        urlopen(f"http://{ADD_ON}/api/people")
    with pytest.raises(OSError, match="refused"):  # it listens on no other address of the machine
        urlopen(f"http://127.0.0.1:{MANIFEST['ingress_port']}")

    page.goto(f"{url}/as/admin")
    people = f"{url}{PREFIX}/api/people"
    assert page.request.get(people, headers={"X-Requested-With": "streamrec"}).status == 200
    assert page.request.post(people, multipart={"name": "as another site's form"}).status == 403
