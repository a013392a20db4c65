"""Trying and saving settings, with a real daemon, through the API and on the page."""

import base64
import json
import os
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

import pytest
from playwright.sync_api import expect

from harness import onvif
from harness.browser import open_tab
from harness.daemon import until
from harness.first_run import give_address
from harness.frigate import Frigate, camera_of
from harness.mosquitto import USER, Mosquitto
from harness.rtsp import Server
from harness.web import serving as http_server
from streamrec.config import load
from streamrec.video.logins import MAX_RECENT_REFUSALS
from streamrec.web import link
from tests.web.site import button, serving

PASSWORD = "s3cret #%41"


@pytest.fixture(scope="module")
def site(tmp_path_factory, enrolled, footage):
    with serving(tmp_path_factory.mktemp("web"), enrolled, footage, cameras={}) as site:
        until(lambda: site.daemon.status().reload.state == "taken", "the start")
        yield site


def send(site, changes, method="PATCH", path=""):
    body = {"revision": site.get("/api/config")["revision"], "changes": changes}
    return site.ask(method, f"/api/config{path}", body)


def tried(site, changes):
    return send(site, changes, "POST", "/try")


def save(site, changes):
    def outcome():
        with suppress(ConnectionError):
            ended = site.get("/api/config")["save"]
            return ended["state"] != "pending" and ended

    assert (answer := send(site, changes)).status == 202, answer.body
    return until(outcome, "the save")


def test_the_read_only_token_can_do_none_of_it(site):
    token = link(site.daemon.config, read_only=True).partition("#token=")[2]
    for method, path in ("GET", ""), ("PATCH", ""), ("POST", "/try"), ("POST", "/discover"):
        body = {"host": "127.0.0.1:9"}
        answer = site.ask(method, f"/api/config{path}", body, {"Authorization": f"Bearer {token}"})
        assert (answer.status, answer.json["code"]) == (403, "read_only")


def test_an_edit_made_meanwhile_and_a_bad_value_leave_the_file_alone(site):
    body = {"revision": site.get("/api/config")["revision"], "changes": {"learn": True}}
    site.daemon.file.write_text(mine := site.daemon.file.read_text() + "\n# mine\n")
    assert site.ask("PATCH", "/api/config", body).json["code"] == "changed_meanwhile"
    assert "history.keep: expected" in send(site, {"history": {"keep": "long"}}).json["error"]
    assert site.daemon.file.read_text() == mine


def test_a_refused_change_is_undone_even_if_it_replaced_the_server(site):
    before, server = site.daemon.file.read_bytes(), site.daemon.worker("web").pid
    outcome = save(site, {"history": {"keep": "1d"}, "notify": {"0": {"urls": "tgram://x"}}})
    assert outcome["state"] == "refused" and "Apprise cannot use" in outcome["cause"]
    assert site.daemon.file.read_bytes() == before
    assert site.daemon.worker("web").pid != server
    assert site.get("/api/about")["history"] is None
    until(lambda: site.daemon.status().reload.state == "taken", "the old file to be read again")


@pytest.mark.slow
def test_a_found_camera_is_tried_without_its_password_coming_back_or_a_lock_out(
    site, tmp_path, clip
):
    with Server(tmp_path, PASSWORD) as rtsp:
        rtsp.publish("video_main", clip)
        with onvif.virtual_camera(PASSWORD, rtsp_port=rtsp.port) as camera:
            login = {"host": camera.host, "user": onvif.USER, "password": PASSWORD}
            listed = site.ask("POST", "/api/config/discover", login)
        door = {"found": listed.json[0]["found"]}
        trial = tried(site, {"cameras": {"door": door}})
        assert base64.b64decode(trial.json["jpeg"]).startswith(b"\xff\xd8")
        main, sub = trial.json["findings"]
        assert "h264; faces" in main["text"] and sub["grade"] == "fault"
        assert b"s3cret" not in listed.body + trial.body
        for guess in range(MAX_RECENT_REFUSALS + 2):
            wrong = tried(site, {"cameras": {"door": door | {"password": f"wrong #{guess}"}}})
            assert wrong.json["code"] == "login"
        assert 0 < rtsp.refused_logins <= MAX_RECENT_REFUSALS


@pytest.mark.slow
def test_saving_again_and_again_does_not_retry_a_wrong_password(site, tmp_path, clip):
    # On an address of its own, since refusals are counted by host.
    with Server(tmp_path, PASSWORD, host="127.0.0.2") as rtsp:
        rtsp.publish("door", clip)
        for turn in 90, 180, 270:  # each starts a new capture
            door = {"source": rtsp.url("door", "wrong"), "rotate": turn}
            assert save(site, {"cameras": {"door": door}})["state"] == "taken"
            until(lambda: "refused the user" in site.daemon.worker("capture door").error)
            assert until(lambda: rtsp.refused_logins) == 1
        save(site, {"cameras": {"door": None}})


def search_finds_nothing(page):
    """In place of a real one, which would leave this machine. Firefox shows a route no body."""
    page.add_init_script("""{
        const real = fetch;
        window.fetch = async (url, options) =>
            url.endsWith("/discover") && options.body === "{}"
                ? Response.json([])
                : real(url, options);
    }""")


def test_a_camera_that_needs_a_login_sends_nobody_to_the_terminal(page, site):
    search_finds_nothing(page)
    page.goto(site.link)
    button(page, "Add a camera").click()
    button(page, "Type an address").click()
    with onvif.virtual_camera(PASSWORD) as camera:
        page.get_by_label("Address").fill(camera.host)
        button(page, "Connect").click()
        expect(page.locator("#setting .error")).to_have_text(
            "The camera needs a user and a password."
        )


@pytest.mark.slow
def test_cameras_are_added_by_a_typed_address_and_from_frigate(page, site, tmp_path, clip):
    def keep():
        expect(dialog.get_by_role("img")).to_be_visible()
        button(dialog, "Save").click()

    dialog = page.locator("#setting")
    search_finds_nothing(page)
    with Server(tmp_path) as rtsp, Frigate() as frigate:
        frigate.config = {
            "go2rtc": {"streams": {"yard": []}, "rtsp": {"listen": f":{rtsp.port}"}},
            "cameras": {"yard": camera_of(rtsp.url("yard"))},
        }
        rtsp.publish("yard", clip)
        page.goto(site.link)
        button(page, "Add a camera").click()
        expect(dialog).to_contain_text("No camera answered")
        button(dialog, "Type an address").click()
        dialog.get_by_label("Address").fill(rtsp.url("yard"))
        button(dialog, "Connect").click()
        keep()
        expect(dialog).to_contain_text("What to remember")
        button(dialog, "Close").click()
        open_tab(page, "Settings")
        button(page, "Add a camera").click()
        button(dialog, "From Frigate").click()
        dialog.get_by_label("Frigate’s address").fill(frigate.url)
        button(dialog, "Save").click()
        dialog.get_by_role("button", name="yard").click()
        dialog.get_by_label("Camera’s name").fill("Garden")
        keep()
        expect(dialog).to_be_hidden()  # the list shows the file, even before the daemon takes it
        expect(page.locator("#camera-settings strong")).to_have_text(["door", "Garden"])
        assert load(site.daemon.file).frigate.cameras == {"Garden": "yard"}
        until(lambda: site.daemon.status().cameras == {"door": True, "Garden": True}, "the cameras")
        save(site, {"cameras": {"door": None, "Garden": None}, "frigate": None})


@pytest.mark.parametrize(
    ("state", "grade", "words"),
    [
        ({}, "ok", "not watched: door"),
        ({"role": "viewer"}, "fault", "may not write labels"),
        ({"version": "0.15.2"}, "fault", "need 0.16"),
    ],
)
def test_a_trial_of_frigate_says_what_check_says(site, state, grade, words):
    with Frigate(**state) as frigate:
        (finding,) = tried(site, {"frigate": {"url": frigate.url}}).json["findings"]
    assert finding["grade"] == grade and words in finding["text"]


def test_a_playlist_from_a_camera_shows_no_file_of_this_machine(site, clip):
    class Playlist(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            head = "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n"
            self.wfile.write(f"{head}file://{clip}\n#EXT-X-ENDLIST\n".encode())

    with http_server(Playlist) as host:
        trial = tried(site, {"cameras": {"a": {"source": f"http://{host}/a.m3u8"}}}).json
    assert (trial["findings"][0]["grade"], trial["jpeg"]) == ("fault", "")


@pytest.mark.slow
def test_a_broker_is_tried_saved_and_removed_on_the_page(page, site, tmp_path):
    dialog = page.locator("#setting")
    with Mosquitto(tmp_path, PASSWORD) as broker:
        page.goto(site.link)
        open_tab(page, "Settings")
        page.get_by_role("button", name="MQTT").click()
        dialog.get_by_label("Broker").fill(f"127.0.0.1:{broker.port}")
        dialog.get_by_label("User").fill(USER)
        for password, words in ("wrong", "refused the login"), (PASSWORD, "accepts the login"):
            dialog.get_by_label("Password").fill(password)
            button(dialog, "Try").click()
            expect(dialog).to_contain_text(words)
        assert not load(site.daemon.file).mqtt
        button(dialog, "Save").click()
        page.get_by_role("button", name=f"mqtt://127.0.0.1:{broker.port}").click()
        assert site.daemon.worker("mqtt").state == "running"
        assert "s3cret" not in json.dumps(site.get("/api/config"))
        dialog.get_by_label("Broker").fill("127.0.0.1:9")
        button(dialog, "Save").click()
        expect(dialog).to_contain_text("Type the password again")
        button(dialog, "Remove").click()
        button(page.locator("#notice"), "Remove").click()
        expect(dialog).to_be_hidden()
    assert not load(site.daemon.file).mqtt


@pytest.mark.slow
def test_the_page_is_told_its_own_address(page, site):
    before = load(site.daemon.file).web
    page.goto(site.link)
    give_address(page, "http://nas.local:8750")
    assert load(site.daemon.file).web == before.model_copy(update={"url": "http://nas.local:8750"})
    assert save(site, {"web": {"url": None}})["state"] == "taken"
    assert load(site.daemon.file).web == before


@pytest.mark.slow
def test_the_page_says_why_the_daemon_refuses_and_takes_the_correction(page, site):
    dialog = page.locator("#setting")
    page.goto(site.link)
    open_tab(page, "Settings")
    button(page, "Add a rule").click()
    dialog.get_by_label("Service URL").fill("tgram://x")
    button(dialog, "Save").click()
    expect(dialog.get_by_role("alert")).to_contain_text("goes on as before: Apprise cannot use")
    dialog.get_by_label("Service URL").fill("json://127.0.0.1:9")
    dialog.get_by_text("More").click()
    dialog.get_by_label("Hours").fill("22:00-6:00")
    dialog.get_by_label("Carl").check()
    button(dialog, "Save").click()
    expect(dialog).to_be_hidden()
    (rule,) = load(site.daemon.file).notify
    assert (rule.hours, rule.names) == (("22:00-06:00",), ("Carl",))
    expect(page.locator("#rule-settings")).to_contain_text("only Carl · 22:00-06:00")
    assert save(site, {"notify": {"0": None}})["state"] == "taken"


def test_a_broken_file_is_not_shown_as_one_with_no_cameras_and_no_rules(page, site):
    good = site.daemon.file.read_text()
    site.daemon.file.write_text("lern: true")
    try:
        page.goto(site.link)
        open_tab(page, "Settings")
        expect(page.locator("#settings-fault")).to_contain_text('unknown key "lern"')
        expect(page.get_by_text("None is sent")).to_be_hidden()
    finally:
        site.daemon.file.write_text(good)
    expect(page.get_by_text("None is sent")).to_be_visible()


def test_a_config_that_cannot_be_written_is_said_to_be_read_only(
    tmp_path, enrolled, footage, browser
):
    """Root is kept from writing only by a mount, as everyone is under systemd."""
    file = tmp_path / "streamrec.yaml"
    mounted = "unshare", "-m", "sh", "-c", 'mount -o bind,ro "$0" "$0" && exec "$@"', file
    with serving(tmp_path, enrolled, footage, {}, prefix=() if os.geteuid() else mounted) as site:
        file.chmod(0o400)
        assert send(site, {"learn": True}).json["code"] == "config_read_only"
        page = browser.new_page()
        page.goto(site.link)
        open_tab(page, "Settings")
        expect(page.locator("#unwritable")).to_contain_text("The config is read-only")
        page.close()
