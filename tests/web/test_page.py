"""The page in a browser, served by a real daemon."""

import os
import signal
from http.server import BaseHTTPRequestHandler

import pytest
from PIL import Image
from playwright.sync_api import expect

from harness import web
from harness.browser import new_page, open_tab
from harness.daemon import until
from tests.web.site import still


@pytest.fixture
def eight_cameras(site, tmp_path):
    two = site.daemon.keys["cameras"]
    room = still(Image.new("RGB", (64, 36), "teal"), tmp_path / "room.mp4")

    def watch(cameras):
        site.daemon.reload(cameras=cameras)
        until(lambda: site.daemon.status().cameras == dict.fromkeys(cameras, True), "the cameras")

    watch(two | {f"room/{number}": room for number in range(6)})
    yield
    watch(two)


def test_the_page_is_locked_until_it_is_given_the_link(page, site):
    page.goto(site.link[:-1])
    expect(page.get_by_text("did not accept")).to_be_visible()
    expect(page.locator(".camera")).to_have_count(0)
    page.get_by_label("Link or token").fill(site.link)
    page.keyboard.press("Enter")
    expect(page.locator(".camera")).to_have_count(2)
    page.reload()
    expect(page.locator(".camera")).to_have_count(2)
    assert site.token not in page.url
    assert not page.context.cookies()


def test_a_page_on_another_port_gets_no_token_no_frame_and_no_answer(browser, site):
    class Neighbour(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f'<html><iframe src="{site.link}"></iframe>'.encode())

    ask = f"fetch('http://127.0.0.1:{site.port}/api/people').then(() => 'read', () => 'blocked')"
    with new_page(browser) as page, web.serving(Neighbour) as address:
        page.goto(site.link)
        page.goto(f"http://{address}/")
        assert page.evaluate("[localStorage.length, document.cookie]") == [0, ""]
        assert all(frame.title() != "streamrec" for frame in page.frames)
        assert page.evaluate(ask) == "blocked"


def test_eight_cameras_are_live_with_boxes_names_and_plots(eight_cameras, page, site):
    page.goto(site.link)
    expect(page.locator(".camera .blank:empty")).to_have_count(8)
    door = page.locator(".camera", has_text="door")
    expect(door.locator(".box")).to_have_text("Carl")
    expect(page.locator(".camera", has_text="hall").locator(".box")).to_have_text("Unknown")
    box, picture = door.locator(".box").bounding_box(), door.locator("canvas").bounding_box()
    assert box["x"] < picture["x"] + picture["width"] / 2.2 < box["x"] + box["width"]
    for label, below in (("Carl", True), ("Unknown", False)):
        plot = page.locator("#present .visit", has=page.get_by_role("heading", name=label))
        dot, limit = (plot.locator(part).bounding_box() for part in ("circle", ".limit"))
        assert (dot["y"] > limit["y"]) == below
    open_tab(page, "Health")
    expect(page.locator("#camera-health .state")).to_have_text(["Up"] * 8)
    expect(page.locator("#stage-health h3")).to_have_text(
        ["Estimator 1", "Matcher", "History", "Web"]
    )


def test_an_open_page_carries_on_when_its_server_is_replaced(page, site):
    page.goto(site.link)
    expect(page.locator("#summary")).to_have_text("All is well")
    os.kill(site.daemon.worker("web").pid, signal.SIGKILL)
    until(lambda: site.daemon.worker("web").restarts and site.answers(), "another server")
    # The new one takes in crops only once the page is looking again.
    until(lambda: any(visit["crops"] for visit in site.get("/api/visits")), "the page")
    assert not site.daemon.worker("matcher").restarts


def test_a_refused_config_is_shown_as_text_until_one_is_taken(page, site):
    page.goto(site.link)
    open_tab(page, "Health")
    cameras = site.daemon.keys["cameras"]
    site.daemon.reload(cameras={"door": {"source": "x", "<b>zones</b>": []}})
    expect(page.locator("#summary")).to_have_text("Config refused")
    expect(page.locator("#refused")).to_contain_text('unknown key "<b>zones</b>"')
    expect(page.locator("#camera-health .state")).to_have_text(["Up"] * 2)
    site.daemon.reload(cameras=cameras)
    expect(page.locator("#refused")).to_be_hidden()
    expect(page.locator("#summary")).to_have_text("All is well")


def test_the_hours_say_that_the_history_is_off(page, site):
    page.goto(site.link)
    open_tab(page, "Hours")
    expect(page.locator("#hours-note")).to_contain_text("The history is off")
