"""The dialogs that enrol and correct, in a browser. Each test starts with Carl alone."""

import re

import cv2
import pytest
from playwright.sync_api import expect

from harness.browser import open_tab
from harness.daemon import until
from harness.studio import man, room, woman
from streamrec.gallery import Gallery, transfer
from tests.web.site import button, choose_folder, form, serving, still

MARKUP = "<img src=x onerror=alert(1)> & <b>Zoë</b>"


def serving_the_hall(folder, enrolled):
    """A stranger is in the hall, and the history is on."""
    hall = still(cv2.resize(woman(), (352, 288))[..., ::-1], folder / "hall.mp4")
    return serving(folder, enrolled, None, {"hall": hall}, history="1d")


@pytest.fixture(scope="module")
def daemon_site(tmp_path_factory, enrolled):
    with serving_the_hall(tmp_path_factory.mktemp("enrolling"), enrolled) as site:
        yield site


@pytest.fixture
def new_site(tmp_path, enrolled):
    """For a test that reads the history, where the shared daemon keeps other tests' visits."""
    with serving_the_hall(tmp_path, enrolled) as site:
        yield site


@pytest.fixture
def site(daemon_site, enrolled):
    yield daemon_site
    transfer.restore(daemon_site.daemon.config.gallery, enrolled, force=True)


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(40):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"the keyboard does not reach {target}")


def open_people(page, site):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(site.link)
    open_tab(page, "People")


def open_person(page, name):
    page.get_by_role("button", name=re.compile(f"^{name}")).click()
    expect(page.locator("#person-title")).to_have_text(name)


def save(page, heading):
    button(page, "Save").click()
    expect(page.get_by_role("heading", name=heading)).to_be_visible()


def write_photo(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(path, image)
    return path


def test_by_keyboard_a_face_in_view_gets_a_name_that_stays_text_then_the_right_one(page, site):
    page.goto(site.link)
    box = page.locator(".box")
    tab_to(page, box)
    page.keyboard.press("Enter")
    page.keyboard.insert_text(MARKUP)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name=f"{MARKUP} is enrolled")).to_be_visible()
    expect(page.locator("#outcome canvas")).to_be_visible()
    page.keyboard.press("Enter")
    expect(box).to_have_text(MARKUP)
    tab_to(page, button(page.locator("#present"), "Not this person?"))
    page.keyboard.press("Enter")
    page.keyboard.insert_text("Grace")
    page.keyboard.press("Enter")
    expect(page.locator("#whose-views input")).to_be_checked()
    expect(page.locator("#whose-views")).to_contain_text("views and visits pass to Grace")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Grace is enrolled")).to_be_visible()
    expect(box).to_have_text("Grace")
    assert page.locator("b, img[src=x]").count() == 0
    assert list(site.people()) == ["Carl", "Grace"]


def test_on_a_phone_a_face_of_a_group_is_tapped_and_shown(page, site, tmp_path):
    group = write_photo(tmp_path / "group.png", room((man()[0], 40, 100), (woman(), 420, 100)))
    open_people(page, site)
    button(page, "Add a person").click()
    name, sure = page.locator("#enrol").get_by_label("Name"), page.get_by_label("I am sure")
    name.fill("Bo")
    page.get_by_label("Photos or clips").set_input_files(group)
    button(page, "Save").click()
    page.get_by_label("Face 1").check()
    button(page, "Save").click()
    expect(page.locator("#enrol .error")).to_contain_text('already enrolled as "Carl"')
    expect(button(page, "That name is wrong for it")).to_be_visible()
    sure.check()
    name.fill("Grace")
    expect(sure).not_to_be_checked()
    page.get_by_label("Face 2").check()
    assert page.evaluate("document.querySelector('#enrol').scrollWidth") <= 360
    save(page, "Grace is enrolled")
    button(page, "Done").click()
    open_person(page, "Grace")
    expect(page.locator("#grade")).to_have_text("Fair quality, with 1 view.")
    button(page, "Add photos or clips").click()
    page.get_by_label("Photos or clips").set_input_files(group)
    save(page, "Nothing new was stored")


def test_a_double_click_removes_one_view_and_that_can_be_undone(page, site):
    views = site.people()["Carl"]["views"]
    open_people(page, site)
    open_person(page, "Carl")
    remove = button(page, "Remove this view").first
    remove.hover()
    cross = remove.bounding_box()
    remove.dblclick(delay=150)
    expect(page.locator("#grade")).to_contain_text(f"{views - 1} views")
    assert button(page, "Undo").bounding_box()["y"] >= cross["y"] + cross["height"]  # however slow
    assert site.people()["Carl"]["views"] == views - 1
    button(page, "Undo").click()
    expect(page.locator("#grade")).to_contain_text(f"{views} views")
    assert site.people()["Carl"]["clips"] == 1


def test_a_removed_view_cannot_be_tapped_again_while_the_person_is_fetched(page, site):
    open_people(page, site)
    open_person(page, "Carl")
    page.route(f"**/api/people/{site.people()['Carl']['id']}", lambda _: None)  # never answered
    first = page.locator("#own-views li").first
    button(first, "Remove this view").click()
    expect(button(first, "Remove this view")).to_be_hidden()


def test_a_dialog_follows_a_person_who_is_renamed_and_forgotten_elsewhere(page, site, footage):
    open_people(page, site)
    open_person(page, "Carl")
    with Gallery(site.daemon.config.gallery) as gallery:
        carl = gallery.person("Carl")
        gallery.rename("Carl", "Karl")
        expect(page.locator("#person-title")).to_have_text("Karl")
        button(page, "Add photos or clips").click()
        gallery.forget("Karl")
    expect(page.get_by_role("heading", name="Karl is no longer enrolled")).to_be_visible()
    expect(page.locator("dialog[open]")).to_have_count(1)
    late = site.ask("POST", "/api/people", **form({"a": footage.woman.read_bytes()}, person=carl))
    assert (late.status, site.people()) == (404, {})


def test_a_folder_is_enrolled_and_two_entries_are_merged_and_forgotten(page, site, tmp_path):
    for name, image in {"Grace": woman(), "Wall": room(), "carl": man()[40]}.items():
        write_photo(tmp_path / "faces" / name / "1.png", image)
    open_people(page, site)
    choose_folder(page.locator("#folder"), tmp_path / "faces")
    button(page, "Enrol").click()
    expect(page.get_by_role("heading", name="Enrolled 2 of 3")).to_be_visible()
    expect(page.locator("#outcome-rows strong")).to_have_text(["Wall", "Carl", "Grace"])
    button(page, "Done").click()
    open_person(page, "Grace")
    page.locator("#rename input").fill("CARL")
    button(page, "Rename").click()
    expect(page.locator("#person .error")).to_contain_text("merge them below")
    page.get_by_label("Same person as").fill("Carl")
    button(page, "Merge").click()
    button(page.locator("#notice"), "Merge").click()
    button(page, "Merge anyway").click()
    expect(page.locator("#person-title")).to_have_text("Carl")
    assert {name: person["clips"] for name, person in site.people().items()} == {"Carl": 3}
    button(page, "Forget this person").click()
    button(page, "Forget").click()
    expect(page.locator(".person")).to_have_count(0)


def test_a_stranger_s_visits_get_a_name_and_lose_it_with_the_mistaken_entry(new_site):
    site = new_site

    def post(**fields):
        return site.ask("POST", "/api/people", fields).json

    def a_stranger():
        return next((one for one in site.get("/api/strangers") if one["best_visit"]), None)

    site.daemon.reload(cameras={"yard": site.daemon.keys["cameras"]["hall"]})  # for a new visit
    site.visit(camera="yard", unknown=True)
    stranger = until(a_stranger, "a stranger with a picture")
    assert post(name="Hedy", stranger=stranger["stranger"])["visits"] >= stranger["visits"]
    visit = site.visit(id=stranger["best_visit"], name="Hedy")["id"]
    (clip, *_) = clips = post(wrong="hedy", visit=visit)["clips"]
    assert clip["same"] and "Hedy" in site.people()
    assert "Hedy is gone" in post(wrong="Hedy", visit=visit, move=[c["key"] for c in clips])["note"]
    assert list(site.people()) == ["Carl"] and "Hedy" not in str(site.get("/api/visits"))
