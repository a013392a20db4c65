"""The People tab's dialogs while the daemon is slow, silent or only half done.

The changes are held back and answered here, so every test has Carl, Grace and Zed.
"""

import re

import pytest
from playwright.sync_api import expect

from harness.browser import open_tab
from streamrec.video.files import is_person_name
from tests.web.site import Held, button, choose_folder, form, serving

DOUBT = {"status": 422, "json": {"error": "they do not look alike", "code": "needs_force"}}


@pytest.fixture(scope="module")
def site(tmp_path_factory, enrolled, footage):
    with serving(tmp_path_factory.mktemp("web"), enrolled, footage, {}) as site:
        for name in "Grace", "Zed":
            photo = form({"a.png": footage.woman.read_bytes()}, name=name, force=True)
            assert site.ask("POST", "/api/people", **photo).status == 201
        yield site


@pytest.fixture
def people(page, site):
    page.clock.install()
    page.goto(site.link)
    open_tab(page, "People")
    return page


def open_person(page, name):
    if page.locator("#person").is_visible():
        button(page.locator("#person"), "Close").click()
    page.get_by_role("button", name=re.compile(f"^{name}")).click()
    expect(page.locator("#person[open] h2")).to_have_text(name)


def answer(page, action):
    button(page.locator("#notice"), action).click()


def start_merge(page):
    merges = Held(page, "POST", "**/merge")
    open_person(page, "Grace")
    page.get_by_label("Same person as").fill("carl")
    button(page, "Merge").click()
    answer(page, "Merge")
    return merges


@pytest.mark.parametrize("is_doubted", [False, True])
def test_a_merge_that_ends_late_leaves_a_question_about_someone_else_alone(
    people, site, is_doubted
):
    ids, forgettings = site.people(), Held(people, "DELETE", "**/api/people/*")
    merges = start_merge(people)
    merge = merges.next()
    open_person(people, "Zed")
    expect(people.locator("#work")).to_have_text("Merging Grace into Carl…")
    button(people, "Forget this person").click()
    merge.fulfill(**DOUBT if is_doubted else {"json": {"id": ids["Carl"]["id"], "name": "Carl"}})
    told = "Grace was not merged into Carl" if is_doubted else "Grace is merged into Carl"
    expect(people.locator("#toast")).to_contain_text(told)
    assert people.locator("#notice-title").inner_text() == "Forget Zed?"
    answer(people, "Forget")
    assert forgettings.next().request.url.endswith(f"/people/{ids['Zed']['id']}")
    assert not merges.routes


def test_merge_anyway_merges_the_two_that_it_names_even_after_a_rename(people, site):
    ids, merges = site.people(), start_merge(people)
    merges.next().fulfill(**DOUBT)
    expect(people.locator("#notice-title")).to_have_text("Merge Grace into Carl anyway?")
    swapped = [ids["Carl"] | {"name": "Karl"}, ids["Grace"], ids["Zed"] | {"name": "Carl"}]
    people.route("**/api/people", lambda route: route.fulfill(json=swapped))
    # Firefox's driver does not give a request's body.
    people.evaluate("""() => {
      const real = fetch;
      fetch = (url, how) => ((window.sent ??= how.body), real(url, how));
    }""")
    answer(people, "Merge anyway")
    assert merges.next().request.url.endswith(f"/people/{ids['Grace']['id']}/merge")
    assert people.evaluate("JSON.parse(sent)") == {"into": "Karl", "force": True}


def test_someone_who_is_being_merged_cannot_be_changed_meanwhile(people):
    start_merge(people).next()
    open_person(people, "Grace")
    expect(button(people, "Forget this person")).to_be_disabled()
    open_person(people, "Zed")
    expect(button(people, "Forget this person")).to_be_enabled()


def test_a_person_who_comes_late_does_not_replace_the_one_who_is_open(people, site):
    slow = Held(people, "GET", f"**/api/people/{site.people()['Grace']['id']}")
    people.get_by_role("button", name="Grace").click()
    grace = slow.next()
    open_person(people, "Zed")
    with people.expect_request_finished(lambda request: request == grace.request):
        grace.fallback()
    button(people, "Forget this person").click()
    expect(people.locator("#notice-title")).to_have_text("Forget Zed?")


def start_forgetting(page):
    forgettings = Held(page, "DELETE", "**/api/people/*")
    open_person(page, "Grace")
    button(page, "Forget this person").click()
    answer(page, "Forget")
    expect(page.locator("#work")).to_have_text("Forgetting Grace…")
    return forgettings.next()


def test_a_forgetting_that_is_half_done_says_what_is_left(people):
    start_forgetting(people).fulfill(json={"notes": ["their visits are not erased yet"]})
    expect(people.locator("#notice")).to_contain_text("Their visits are not erased yet.")


def test_a_forgetting_that_fails_says_so_of_the_right_person(people):
    forgetting = start_forgetting(people)
    open_person(people, "Zed")
    forgetting.fulfill(status=400, json={"error": "it is locked", "code": "bad_request"})
    expect(people.locator("#notice-title")).to_have_text("Forgetting Grace did not succeed")
    expect(people.locator("#person .error")).to_be_hidden()


def test_a_forgetting_that_fails_halfway_does_not_pass_for_done(people):
    forgetting = start_forgetting(people)
    gone = {"status": 404, "json": {"error": "not enrolled", "code": "not_found"}}
    people.route("**/api/people/*", lambda route: route.fulfill(**gone))
    people.route("**/api/people", lambda route: route.fulfill(json=[]))
    forgetting.abort()
    expect(people.locator("#notice")).to_contain_text("Their visits may remain")


def start_saving(page, name):
    button(page, "Add a person").click()
    page.locator("#enrol").get_by_label("Name").fill(name)
    file = {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": b"a photo"}
    page.get_by_label("Photos or clips").set_input_files(file)
    button(page, "Save").click()


def test_saving_and_forgetting_have_a_time_limit(people):
    saves = Held(people, "POST", "**/api/people")
    start_saving(people, "Bo")
    saves.next()
    people.clock.fast_forward("02:05")
    expect(people.locator("#enrol .error")).to_contain_text("has not answered within 2 min")
    expect(button(people, "Save")).to_be_enabled()
    button(people, "Cancel").click()
    start_forgetting(people)
    people.clock.fast_forward("02:05")
    expect(people.locator("#person .error")).to_contain_text("may or may not have been made")


def test_a_saving_that_is_cancelled_says_that_it_may_have_been_stored(people):
    saves = Held(people, "POST", "**/api/people")
    start_saving(people, "Bo")
    saves.next()
    button(people, "Cancel").click()
    expect(people.locator("#toast")).to_contain_text("may be stored")


def test_undo_goes_when_it_lapses(people):
    removals = Held(people, "DELETE", "**/views/*")
    open_person(people, "Carl")
    button(people, "Remove this view").first.click()
    removals.next().fulfill(status=204)
    expect(button(people, "Undo")).to_be_visible()
    people.clock.fast_forward("01:30")
    assert button(people, "Undo").is_visible()
    people.clock.fast_forward("00:30")
    assert not button(people, "Undo").is_visible()


def test_a_list_that_cannot_be_refreshed_says_so(people):
    refusal = {"error": "people.db is damaged", "code": "bad_request"}
    people.route("**/api/people", lambda route: route.fulfill(status=400, json=refusal))
    expect(people.locator("#people-fault")).to_contain_text("db is damaged")


def test_a_folder_shows_its_progress_and_all_that_it_skips(people, tmp_path):
    others = ["#recycle", "$RECYCLE.BIN", "@Recycle", ".Trash-1000", "train", "lost+found"]
    others += ["@SynoDrive", "LOST.DIR"]
    assert not any(map(is_person_name, others))
    files = ["Ann/1.dav", "Bo/1.jpg", "Bo/@eaDir/1.jpg", "Cy/Thumbs.db", "loose.jpg"]
    files += ["Bo/~snapshot/1.jpg"]
    for file in [*files, *(f"{name}/1.jpg" for name in others)]:
        (path := tmp_path / "faces" / file).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("a photo")
    uploads = Held(people, "POST", "**/api/people/many")
    choose_folder(people.locator("#folder"), tmp_path / "faces")
    expect(people.locator("#notice")).to_contain_text("Each folder gives a name: Ann, Bo.")
    answer(people, "Enrol")
    for done, name in enumerate(["Ann", "Bo"]):
        upload = uploads.next()
        expect(people.locator("#outcome-text")).to_contain_text(f"{done} of 2 done. Now: {name}.")
        expect(people.locator("progress")).to_have_js_property("value", done / 2)
        upload.fulfill(json={"people": [{"name": name, "problem": "no face", "skipped": []}]})
    expect(people.locator("#outcome-title")).to_have_text("Enrolled 0 of 2")
    notes = people.locator("#outcome-notes li").all_inner_texts()
    assert {note.split()[1].rstrip(":") for note in notes} == {
        *others,
        "Cy",
        "loose.jpg",
        "Bo/~snapshot",
    }
