"""The page tells the truth about a real RTSP camera, and about its own connection."""

import numpy as np
import pytest
import yaml
from PIL import Image
from playwright.sync_api import expect

from harness import degrade, studio
from harness.browser import open_tab
from harness.commands import in_process
from harness.daemon import looped, until
from harness.relay import relaying
from harness.rtsp import Server, free_port
from harness.video import film
from streamrec.config import load
from streamrec.config.areas import DoorwayLine
from streamrec.web import link
from tests.web.site import button, serving, still

LONG_NAME = "Carl Friedrich Hieronymus von Münchhausen the Younger, of Bodenwerder"


@pytest.fixture(scope="module")
def rtsp(tmp_path_factory):
    """Carl at the left edge, with a stranger right under him."""
    folder = tmp_path_factory.mktemp("rtsp")
    man, woman = studio.man()[0][10:100, 40:], studio.woman()[20:]
    room = studio.room((man, 0, 0), (woman, 0, 90), size=(320, 240))
    clip = film(folder / "door.mkv", [room] * 10, preset="ultrafast", tune="zerolatency", g="5")
    with Server(folder) as server:
        yield server.url("door"), server.publish("door", clip)


@pytest.fixture(scope="module")
def site(tmp_path_factory, enrolled, footage, rtsp):
    with serving(tmp_path_factory.mktemp("web"), enrolled, footage, {"door": rtsp[0]}) as site:
        yield site


@pytest.fixture
def watch(site):
    """Adds cameras, or changes the door's, until the test ends."""
    door = site.daemon.keys["cameras"]
    yield lambda **cameras: site.daemon.reload(cameras=door | cameras)
    site.daemon.reload(cameras=door)
    until(lambda: site.daemon.status().cameras == {"door": True}, "the door")


def expect_live(page):
    expect(page.locator(".camera .state")).to_have_text("Live")
    expect(page.locator("#present .who", has_text="Carl")).to_be_visible()
    expect(page.locator("#summary")).to_have_text("All is well")


def test_a_silent_connection_shows_within_five_seconds_and_the_page_comes_back(page, site):
    page.clock.install(time=0)
    with relaying(site.port) as relay:
        page.goto(site.link.replace(f":{site.port}/", f":{relay.port}/"))
        expect_live(page)
        relay.silent = True
        page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 0.9)
        page.clock.run_for(4100)
        assert page.locator("#summary").inner_text() == "No connection"
        assert page.locator(".camera .state").inner_text() == "Not known"
        assert not page.locator(".camera canvas").is_visible()
        assert not page.locator("#present .visit").count()
        page.clock.resume()
        open_tab(page, "Health")
        expect(page.locator("#no-cameras")).to_have_text("Not known until the daemon answers.")
        page.go_back()
        relay.silent = False
        expect_live(page)
        expect(page.locator("#offline")).to_be_hidden()


def test_a_stalled_camera_shows_no_picture_until_it_sends_again(page, site, rtsp):
    page.goto(site.link)
    expect_live(page)
    rtsp[1].stalled = True
    expect(page.locator(".camera .state")).to_have_text("Down")
    expect(page.locator("#vacant")).to_have_text("Nobody is in view.")
    expect(page.locator(".camera .blank")).to_contain_text("Check that it is on")
    expect(page.locator(".camera canvas")).to_be_hidden()
    rtsp[1].stalled = False
    expect_live(page)


def test_frames_that_still_come_from_a_camera_that_is_down_are_not_shown(page, site):
    page.route(
        "**/api/status",
        lambda route: route.fulfill(json=site.get("/api/status") | {"cameras": {"door": False}}),
    )
    page.goto(site.link)
    expect(page.locator(".camera canvas")).to_have_attribute("width", "320")  # one has come
    assert not page.locator(".camera canvas").is_visible()
    assert page.locator(".camera .state").inner_text() == "Down"


def test_without_the_history_a_visit_has_pictures_and_the_page_says_what_is_lost(page, site):
    page.goto(site.link)
    open_tab(page, "History")
    expect(page.get_by_text("a restart loses these visits")).to_be_visible()
    expect(page.locator("#past li").first.locator("canvas:visible")).to_have_count(2)


def test_on_a_phone_a_long_name_stays_in_the_picture_and_off_the_other_face(page, site):
    def is_clear():
        names = page.locator(".box[data-tone=good] span", has_text=LONG_NAME)
        parts = names, page.locator(".box[data-tone=warn]"), page.locator(".picture")
        label, face, picture = (part.bounding_box() for part in parts)
        return overlap(label, face) == 0 and overlap(label, picture) > 0.999

    carl = f"/api/people/{site.people()['Carl']['id']}"
    site.ask("PATCH", carl, {"name": LONG_NAME})
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(site.link)
    until(is_clear, "a clear label")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator(".box span").evaluate_all(
        "all => all.every(e => e.scrollWidth <= e.clientWidth)"
    )
    site.ask("PATCH", carl, {"name": "Carl"})


def test_on_a_phone_those_who_come_and_go_do_not_move_the_recent_visits(page, site):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(site.link)
    heading = page.get_by_role("heading", name="Recent visits")
    expect(page.locator(".camera .state")).to_have_text("Live")
    expect(page.locator("#present .visit")).to_have_count(2)
    before = heading.bounding_box()
    page.route("**/api/visits?*", lambda route: route.fulfill(json=[]))
    expect(page.locator("#present .visit")).to_have_count(0)
    assert heading.bounding_box() == before


def overlap(part, other):
    """The share of the part that lies within the other."""
    sides = (
        min(part[at] + part[side], other[at] + other[side]) - max(part[at], other[at])
        for at, side in (("x", "width"), ("y", "height"))
    )
    return np.prod([max(side, 0) for side in sides]) / (part["width"] * part["height"])


def drag(page, *shares):
    board = page.locator(".board").bounding_box()
    for step, (x, y) in enumerate(shares):
        page.mouse.move(board["x"] + x * board["width"], board["y"] + y * board["height"])
        if not step:
            page.mouse.down()
    page.mouse.up()


def test_a_mask_that_is_drawn_moved_and_saved_hides_that_face(page, site, watch):
    page.goto(site.link)
    expect(page.locator(".box")).to_have_count(2)
    button(page, "Zones").click()
    expect(page.locator(".board")).to_be_visible()
    drag(page, (0.9, 0.9), (0.02, 0.02))
    drag(page, (0.9, 0.46), (0.96, 0.5))  # the middle of a side
    page.get_by_label("Mask to ignore").check()
    drag(page, (0.3, 0.3), (0.8, 0.7), (0.3, 0.7))  # the last step would leave it no width
    page.get_by_label("Zone to watch").check()
    drag(page, (0.5, 0.5), (0.3, 0.6))
    button(page, "Save").click()
    expect(page.locator("#zones")).to_be_hidden()
    door = yaml.safe_load(site.daemon.file.read_text())["cameras"]["door"]
    assert door["zones"] == [[[0.96, 0.5], [0.9, 0.9], [0.02, 0.9], [0.02, 0.02], [0.9, 0.02]]]
    assert door["masks"] == [[0.1, 0.4, 0.6, 0.8]]
    expect(page.locator(".box")).to_have_text(["Carl"])


def test_the_picture_stays_under_the_finger_while_the_list_of_areas_grows(page, site):
    page.set_viewport_size({"width": 390, "height": 900})
    page.goto(site.link)
    button(page, "Zones").click()
    expect(page.locator(".board")).to_be_visible()
    board, dialog = page.locator(".board").bounding_box(), page.locator("#zones").bounding_box()
    for left in 0.05, 0.4, 0.75:
        drag(page, (left, 0.1), (left + 0.2, 0.3))
    assert page.locator("#zones").bounding_box()["height"] > dialog["height"]
    assert page.locator(".board").bounding_box() == board


@pytest.mark.slow
def test_a_doorway_is_drawn_and_turned_round_and_escape_asks_first(page, site, watch):
    def open_editor():
        button(page, "Zones").click()
        expect(page.locator(".board")).to_be_visible()

    def saved():
        button(page, "Save").click()
        expect(page.locator("#zones")).to_be_hidden()
        return load(site.daemon.file).cameras["door"].doorway

    page.goto(site.link)
    open_editor()
    page.get_by_label("Doorway line").check()
    drag(page, (0.1, 0.6), (0.9, 0.6))
    drag(page, (0.3, 0.6), (0.3, 0.7))
    for _ in range(2):
        page.keyboard.press("Escape")
        button(page.locator("#notice"), "Cancel").click()
    assert saved() == DoorwayLine(line=((0.1, 0.7), (0.9, 0.7)), inside=(0.5, 0.8))
    open_editor()
    button(page, "Swap inside and outside").click()
    assert saved().inside == (0.5, 0.6)
    open_editor()
    button(page, "Remove doorway").click()
    page.keyboard.press("Escape")
    button(page, "Discard").click()
    open_editor()
    assert saved().inside == (0.5, 0.6)


def test_health_says_what_status_says_of_small_faces_and_a_wrong_address(
    page, site, watch, tmp_path
):
    far = studio.room((degrade.scaled(studio.woman(), 0.32), 40, 20), size=(160, 90))
    watch(far=still(Image.fromarray(far[..., ::-1]), tmp_path / "far.mp4"))
    page.goto(site.link)
    open_tab(page, "Health")
    expect(page.locator("#summary")).to_have_text("1 camera to adjust")
    advice = page.locator("#camera-health > li[data-key=far] .advice").inner_text()
    assert "too small to name" in advice and "Move the camera closer" in advice
    for command in ("status", "check"):
        assert advice[1:] in in_process(command, "--config", site.daemon.file, check=False).stdout
    watch(gate=f"rtsp://127.0.0.1:{free_port()}/gate")
    gate = page.locator("#camera-health > li[data-key=gate] .advice")
    expect(gate).to_contain_text("Connection refused. Check that it is on, and its address")
    expect(page.locator("#camera-health > li[data-key=gate] .fault")).to_be_empty()


def test_a_picture_of_a_face_is_shown_as_one(page, site, rtsp, watch):
    page.goto(site.link)
    expect_live(page)
    watch(door={"source": rtsp[0], "liveness": True})
    expect(page.locator(".spoofed")).to_contain_text("A picture of a face was refused")
    visit = page.locator("#recent .visit", has_text="A picture").first
    expect(visit).to_contain_text("so it got no name")
    expect(visit.get_by_role("button", name="Enrol")).to_be_hidden()


def test_a_revoked_link_leaves_a_good_token_alone(page, site):
    page.goto(site.link)
    expect_live(page)
    page.goto(site.link[:-1])
    expect(page.get_by_text("That link is no longer valid")).to_be_visible()
    page.reload()
    expect_live(page)


def test_someone_seen_from_behind_has_a_box_and_a_picture_but_cannot_be_enrolled(
    page, site, watch, data
):
    watch(yard=looped(data / "bodies/from-behind.mp4"))
    page.goto(site.link)
    expect(page.locator(".box:disabled", has_text="Someone").first).to_be_visible()
    open_tab(page, "History")
    page.get_by_label("Who").select_option(label="No face seen")
    expect(page.locator("#past .who", has_not_text="Someone")).to_have_count(0)
    page.locator("#past .card:has(.avatar canvas:visible)").first.click()
    details = page.locator("#details")
    expect(details.locator(".reason")).to_contain_text("No face")
    expect(details.locator("canvas:visible")).to_have_count(2)
    assert details.locator(".avatar canvas").evaluate("canvas => canvas.width === canvas.height")
    expect(details.locator(".add")).to_be_hidden()


def test_a_card_shows_no_name_while_the_body_is_in_doubt(page, site):
    site.visit(name="Carl", end=None)
    status = site.get("/api/status")
    for visitor in status["visitors"]:
        visitor |= {"verdict": "unsure", "name": None, "person": None}
    page.route("**/api/status", lambda route: route.fulfill(json=status))
    page.goto(site.link)
    expect(page.locator("#present .visit", has_text="may be someone else")).to_have_count(1)
    expect(page.locator("#present .who", has_text="Carl")).to_have_count(0)
    page.unroute("**/api/status")
    expect_live(page)


def test_with_the_read_only_link_nothing_is_offered_that_would_be_refused(page, site):
    page.goto(link(site.daemon.config, read_only=True))
    expect_live(page)
    for name in ("Enrol", "Add views", "Not this person?", "Erase"):
        expect(page.get_by_role("button", name=name, exact=True)).to_have_count(0)
    expect(page.locator(".box:enabled")).to_have_count(0)
    expect(page.get_by_text("This link is read-only")).to_be_visible()


def test_without_the_history_a_finished_visit_can_be_named_and_then_says_so(page, site, rtsp):
    site.visit(unknown=True, end=None, has_face=True)
    rtsp[1].stalled = True
    until(lambda: not site.daemon.status().visitors, "the visits to end")
    page.goto(site.link)
    track = site.visit(unknown=True, has_face=True)["visit_key"]
    visit = page.locator(f'#recent [data-key="{track}"]')
    visit.get_by_role("button", name="Enrol").click()
    page.locator("#enrol").get_by_label("Name").fill("Grace")
    page.keyboard.press("Enter")
    expect(visit.locator(".who")).to_have_text("Grace")
    rtsp[1].stalled = False
