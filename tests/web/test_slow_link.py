"""The page behind a proxy, and on a link that is slower than its pictures."""

import json
import shutil
import socket
import subprocess
import time

import numpy as np
import pytest
from playwright.sync_api import expect

from harness.browser import open_tab
from harness.daemon import looped, until
from harness.relay import relaying
from harness.rtsp import free_port
from harness.video import film
from tests.web.site import serving

MEGABIT = 125_000  # bytes a second


@pytest.fixture(scope="module")
def site(tmp_path_factory, enrolled, footage):
    """Its camera shows noise, of which a preview is large."""
    folder = tmp_path_factory.mktemp("web")
    noise = np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8)
    cameras = {"door": looped(film(folder / "noise.mp4", [noise] * 20, preset="ultrafast"))}
    with serving(folder, enrolled, footage, cameras) as site:
        yield site


def through(site, port):
    return site.link.replace(f":{site.port}/", f":{port}/")


def test_a_slow_reader_is_sent_new_frames_in_place_of_those_it_had_no_time_for(site):
    with socket.socket() as line:
        line.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**12)
        line.connect(("127.0.0.1", site.port))
        head = f"Host: 127.0.0.1\r\nAuthorization: Bearer {site.token}"
        line.sendall(f"GET /api/live?camera=door HTTP/1.0\r\n{head}\r\n\r\n".encode())
        events = (json.loads(text[6:]) for text in line.makefile() if text.startswith("data: "))
        previews = (event for event in events if event["type"] == "preview")
        next(previews)
        time.sleep(3)  # in which 24 are made
        resumed = time.time()
        assert any(next(previews)["sent"] > resumed for _ in range(8))


def test_on_a_slow_link_the_page_asks_for_fewer_frames_and_is_live(page, site):
    with relaying(site.port) as relay:
        page.goto(through(site, relay.port))
        expect(page.locator(".camera .state")).to_have_text("Live")
        with page.expect_request("**/api/live?*pause=1000"):
            relay.bytes_per_s = MEGABIT / 2
        expect(page.locator(".camera .state")).to_have_text("Live")


@pytest.mark.parametrize("browser_ahead_s", [-3600, 3600])
def test_a_frame_is_live_by_its_own_time_whatever_the_browsers_clock(page, site, browser_ahead_s):
    page.clock.install(time=time.time() + browser_ahead_s)
    page.goto(site.link)
    expect(page.locator(".camera .state")).to_have_text("Live")
    with site.open("GET", "/api/live?camera=door") as stream:
        frame = next(json.loads(text[6:]) for text in stream if b'"jpeg"' in text)

    def old_frame(route):
        old = frame | {"time": time.time() - 10, "sent": time.time()}
        route.fulfill(body=f"data: {json.dumps(old)}\n\n")

    page.route("**/api/live?*", old_frame)
    page.reload()
    expect(page.locator(".camera .state")).to_have_text("Delayed")
    expect(page.locator(".camera .blank")).to_contain_text("The newest picture is 1")
    expect(page.locator(".camera canvas")).to_be_hidden()


@pytest.fixture
def nginx(site, tmp_path):
    """With its default limits. Gives its port."""
    if not (program := shutil.which("nginx")):
        pytest.skip("needs nginx on PATH")
    port, kinds = free_port(), ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    folders = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    server = f"listen 127.0.0.1:{port}; location / {{ proxy_pass http://127.0.0.1:{site.port}; }}"
    (tmp_path / "nginx.conf").write_text(
        "daemon off; master_process off; pid pid; events {}"
        f"http {{ access_log off; {folders} server {{ {server} }} }}"
    )
    with subprocess.Popen([program, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as process:
        until((tmp_path / "pid").exists, "nginx")
        yield port
        process.terminate()


def upload(page, size):
    open_tab(page, "People")
    page.get_by_role("button", name="Add a person").click()
    page.locator("#enrol").get_by_label("Name").fill("Grace")
    file = {"name": "grace.jpg", "mimeType": "image/jpeg", "buffer": bytes(size)}
    page.get_by_label("Photos or clips").set_input_files(file)
    page.get_by_role("button", name="Save").click()
    return page.locator("#enrol .error")


def test_an_upload_that_nginx_refuses_names_its_limit(page, site, nginx):
    page.goto(through(site, nginx))
    expect(upload(page, 3 * 2**20)).to_contain_text("refuses an upload of this size")


@pytest.mark.parametrize(
    ("status", "said"),
    [(502, "cannot reach the daemon"), (504, "gave up waiting"), (401, "login to the proxy")],
)
def test_a_proxys_error_is_told_as_one_and_costs_no_token(page, site, status, said):
    page.goto(site.link)
    expect(page.locator(".camera")).to_be_visible()
    page.route("**/api/people", lambda route: route.fulfill(status=status, body="<h1>Oh</h1>"))
    expect(upload(page, 10)).to_contain_text(said)
    assert page.evaluate("localStorage.token") == site.token
