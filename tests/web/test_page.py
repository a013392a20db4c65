"""The page in a browser, served by a real daemon."""

import os
import re
import signal
from http.server import BaseHTTPRequestHandler

import pytest
from PIL import Image
from playwright.sync_api import expect

from harness import web
from harness.browser import new_page
from harness.daemon import until
from tests.web.site import still

MARKUP = "<img src=x onerror=alert(1)> & <b>Zoë</b>"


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


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(40):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"the keyboard does not reach {target}")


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
    page.get_by_role("link", name="Health").click()
    expect(page.locator("#camera-health .state")).to_have_text(["Up"] * 8)
    expect(page.locator("#stage-health h3")).to_have_text(["Estimator 1", "Matcher", "Web"])


def test_by_keyboard_a_face_in_view_gets_a_name_that_stays_text_then_is_disowned(page, site):
    page.goto(site.link)
    box = page.locator(".camera", has_text="hall").locator(".box")
    tab_to(page, box)
    page.keyboard.press("Enter")
    page.keyboard.insert_text(MARKUP)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name=f"{MARKUP} is enrolled")).to_be_visible()
    page.keyboard.press("Enter")
    expect(box).to_have_text(MARKUP)
    visit = page.locator("#present .visit", has=page.get_by_role("heading", name=MARKUP))
    tab_to(page, button(visit, "Not this person?"))
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    tab_to(page, page.get_by_label("I am sure"))  # since it is her very face
    page.keyboard.press("Space")
    tab_to(page, button(page, "Save"))
    page.keyboard.press("Enter")
    expect(page.get_by_text(f"will not be taken for {MARKUP}")).to_be_visible()
    assert page.locator("b, img[src=x]").count() == 0
    person = site.people()[MARKUP]
    assert person["negatives"] == 1
    site.ask("DELETE", f"/api/people/{person['id']}")


def test_on_a_phone_a_person_is_uploaded_renamed_trimmed_and_forgotten(page, site, footage):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(site.link)
    expect(page.locator("#present .visit")).to_have_count(2)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_role("link", name="People").click()
    button(page, "Add a person").click()
    page.locator("#enrol").get_by_label("Name").fill("Grace")
    page.get_by_label("Photos or clips").set_input_files(footage.woman)
    button(page, "Save").click()
    button(page, "Done").click()
    page.get_by_role("button", name=re.compile("^Grace")).click()
    page.locator("#rename input").fill("Carl")
    button(page, "Rename").click()
    expect(page.locator("#person .error")).to_contain_text("enrolled already")
    page.locator("#rename input").fill("a/b")
    button(page, "Rename").click()
    expect(page.locator("#person-title")).to_have_text("a/b")
    button(page, "Forget this person").click()
    button(page, "Forget").click()
    expect(page.locator(".person strong")).to_have_text(["Carl"])
    views = site.people()["Carl"]["views"]
    page.locator(".person").click()
    button(page, "Remove this view").first.click()
    expect(page.locator("#own-views li")).to_have_count(views - 1)
    assert site.people()["Carl"]["views"] == views - 1


def test_an_open_page_carries_on_when_its_server_is_replaced(page, site):
    page.goto(site.link)
    expect(page.locator("#summary")).to_have_text("All is well")
    os.kill(site.daemon.worker("web").pid, signal.SIGKILL)
    until(lambda: site.daemon.worker("web").restarts and site.answers(), "another server")
    # The new one takes in crops only once the page is looking again.
    until(lambda: any(visit["crops"] for visit in site.get("/api/visits")), "the page")
    assert not site.daemon.worker("matcher").restarts
