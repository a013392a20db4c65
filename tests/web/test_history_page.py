"""The History tab and its API. Carl and a stranger came today, and Carl yesterday too."""

import json
import re
import sqlite3
import time
from contextlib import closing, contextmanager

import pytest
from playwright.sync_api import expect

from harness import studio
from harness.browser import open_tab
from harness.commands import in_process
from harness.daemon import until
from harness.video import film
from tests.web.site import Held, button, serving


@pytest.fixture(scope="module", autouse=True)
def at_midday():
    """A time zone in which midnight is far off, for the tests, the daemon and the browser."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", f"Etc/GMT{time.gmtime().tm_hour - 12:+d}")
        time.tzset()
        yield
    time.tzset()


@pytest.fixture(scope="module")
def visited(tmp_path_factory, enrolled, footage):
    """Starts a site. Nobody looks while they come, and the cameras end before it is given."""
    films = tmp_path_factory.mktemp("films")
    scenes = {"door": studio.man()[:60:2], "hall": [studio.woman()] * 30}
    cameras = {name: film(films / f"{name}.mp4", images) for name, images in scenes.items()}

    @contextmanager
    def start():
        folder = tmp_path_factory.mktemp("web")
        with serving(folder, enrolled, footage, cameras, history="7d") as site:
            until(lambda: sum(bool(v["end"]) for v in site.get("/api/visits")) == 2, "the visits")
            add_visits_by_carl(site, 30)
            yield site

    return start


@pytest.fixture(scope="module")
def site(visited):
    """The tests that share it change nothing."""
    with visited() as site:
        yield site


def add_visits_by_carl(site, count):
    noon = time.mktime((*time.localtime(time.time() - 86400)[:3], 12, 0, 0, 0, 0, -1))
    copy = "SELECT ?, camera, ?, ?, verdict, who, stamp FROM visits WHERE camera = 'door' LIMIT 1"
    with closing(sqlite3.connect(site.daemon.config.history_path, timeout=30)) as sql, sql:
        sql.executemany(
            f"INSERT INTO visits (key, camera, start, end, verdict, who, stamp) {copy}",
            ((f"old-{n}", noon + 130 * n, noon + 130 * n + 2) for n in range(count)),
        )


@pytest.fixture
def history(page, site):
    page.goto(site.link)
    open_tab(page, "History")
    return page


def events(site, query="", headers=None):
    """The id and the message of each event in the stream."""
    with site.open("GET", f"/api/events?{query}", headers=headers) as stream:
        for line in stream:
            if line.startswith(b"id: "):
                yield int(line[4:]), json.loads(stream.readline()[6:])


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ("day=today", 2),
        ("day=yesterday&name=Carl", 30),
        ("camera=hall", 1),
        ("verdict=unknown&stranger=1", 1),
        ("until=today&limit=7", 7),
        ("name=Nobody", 0),
    ],
)
def test_the_api_filters_visits(site, query, count):
    assert len(site.get(f"/api/visits?{query}")) == count


def test_the_api_refuses_a_filter_that_it_does_not_know(site):
    assert 'Did you mean "camera"?' in site.get("/api/visits?camra=door")["error"]


def test_the_pages_of_visits_join_up(site):
    first = site.get("/api/visits?limit=20")
    rest = site.get(f"/api/visits?before={first[-1]['id']}")
    assert first + rest == site.get("/api/visits")


def test_a_stream_resumes_after_its_last_event_id(site):
    whole = events(site, "type=appeared&type=left&after=0")
    first, *rest = (next(whole) for _ in range(4))
    assert first[0] == first[1]["cursor"]
    resumed = events(site, "type=appeared&type=left&after=0", {"Last-Event-ID": str(first[0])})
    assert [next(resumed) for _ in rest] == rest


def test_on_a_phone_visits_have_pictures_and_are_filtered(history, site):
    history.set_viewport_size({"width": 360, "height": 740})
    names = history.locator("#past .who")
    expect(history.locator("#past canvas:visible")).to_have_count(4)
    expect(history.locator("#timeline .legend li:visible")).to_have_text(["1 named", "1 unknown"])
    expect(history.locator("#forgetful")).to_be_hidden()
    assert history.evaluate("document.documentElement.scrollWidth") <= 360
    history.get_by_label("Camera", exact=True).select_option("hall")
    expect(names).to_have_text(["Stranger 1"])
    history.get_by_label("Who").select_option(label="Carl")
    expect(history.locator("#no-visits")).to_have_text("No visit matches on this day.")
    history.get_by_label("Camera", exact=True).select_option("")
    history.reload()
    expect(names).to_have_text(["Carl"])
    expect(history.get_by_label("Who")).to_have_value(f"person:{site.people()['Carl']['id']}")


def test_yesterday_has_a_timeline_whose_hours_can_be_chosen(history):
    visits = history.locator("#past li")
    button(history, "The day before").click()
    expect(history.locator("#timeline strong")).to_have_text("30 visits")
    expect(visits).to_have_count(24)
    button(history, "Show earlier visits").click()
    expect(visits).to_have_count(30)
    history.get_by_role("button", name=": 2 visits").click()
    expect(visits).to_have_count(2)


def test_back_closes_a_visit(history):
    history.locator("#past button", has_text="Carl").click()
    expect(history.locator("#details .snapshot")).to_be_visible()
    history.go_back()
    expect(history.locator("dialog[open]")).to_have_count(0)


def amend_visits(page, site, amend=lambda visits: visits, **headers):
    """Changes what the page is told, since a test cannot wait for a week or a crowd."""

    def answer(route):
        real = site.get(route.request.url.partition(f":{site.port}")[2])
        route.fulfill(json=amend(real), headers=headers)

    page.route("**/api/visits?*", answer)


def day(days_ago):
    return time.strftime("%Y-%m-%d", time.localtime(time.time() - 86400 * days_ago))


def go(page, query):
    page.evaluate("query => location.hash = `history?${query}`", query)


def test_a_day_that_has_expired_says_so(history, site):
    go(history, f"day={day(9)}")
    expect(history.locator("#no-visits")).to_contain_text("Nothing is kept from before")
    expect(history.locator("#timeline")).to_be_hidden()
    amend_visits(history, site, **{"Kept-Since": str(time.time() - 4 * 86400)})
    go(history, f"day={day(3)}")
    expect(history.locator("#no-visits")).to_have_text("No visit is recorded on this day.")
    expect(history.locator("#unkept")).to_be_hidden()
    go(history, f"day={day(4)}")
    expect(history.locator("#unkept")).to_contain_text("Nothing is kept from before")
    go(history, f"day={day(5)}")
    expect(history.locator("#no-visits")).to_contain_text("Nothing is kept from before")


@pytest.mark.parametrize("status", [None, 400, 502])
def test_when_a_day_cannot_be_fetched_no_other_day_is_shown_for_it(history, status):
    expect(history.locator("#past li")).to_have_count(2)
    refusal = {"status": status, "json": {"error": "it is locked", "code": "bad_request"}}
    history.route("**/api/visits?*", lambda r: r.fulfill(**refusal) if status else r.abort())
    button(history, "The day before").click()
    expect(history.locator("#history-fault")).to_contain_text("could not be fetched")
    assert history.locator("#history-title").inner_text() == "Yesterday"
    assert not history.locator("#past li, #timeline:visible, #no-visits:visible").count()
    history.unroute("**/api/visits?*")
    expect(history.locator("#past li")).to_have_count(24)
    expect(history.locator("#history-fault")).to_be_hidden()


@pytest.mark.parametrize("delay_ms", [100, 900])
def test_a_date_of_two_digits_can_be_typed(history, delay_ms):
    go(history, "day=2025-03-15")
    field = history.get_by_label("Day", exact=True)
    expect(field).to_have_value("2025-03-15")
    field.focus()
    history.keyboard.type("0529", delay=delay_ms)  # month and day, in an American browser
    expect(history).to_have_url(re.compile("day=2025-05-29"))
    assert field.input_value() == "2025-05-29"


def test_on_a_phone_the_visits_of_a_chosen_hour_are_on_the_screen(history):
    history.set_viewport_size({"width": 360, "height": 560})
    button(history, "The day before").click()
    history.get_by_role("button", name=": 2 visits").click()
    expect(history.locator("#past li")).to_have_count(2)
    first, tabs = (history.locator(part).first.bounding_box() for part in ("#past li", "nav"))
    assert first["y"] + first["height"] <= tabs["y"]
    expect(history.locator("#timeline ol")).to_be_in_viewport(ratio=1)


def test_cards_stay_under_a_finger_and_a_tap_on_one_that_has_just_moved_is_dropped(page, site):
    def refresh():
        with page.expect_response("**/api/strangers?*") as answer:
            page.clock.run_for(3000)
        answer.value.finished()
        page.evaluate("fetch('/static/logo.svg').then(r => r.text())")  # by when it is handled

    newcomers, cards = [], page.locator("#past .card")
    amend_visits(page, site, lambda visits: [visits[0] | new for new in newcomers] + visits)
    page.clock.install()
    page.goto(site.link)
    open_tab(page, "History")
    expect(cards).to_have_count(2)
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 1)
    cards.first.dispatch_event("pointerdown", {"pointerType": "touch"})
    newcomers.append({"visit_key": "new"})
    refresh()
    assert cards.count() == 2
    cards.first.dispatch_event("pointerup", {"pointerType": "touch"})
    refresh()
    expect(cards).to_have_count(3)
    for wait_ms, opens in (0, False), (1000, True):
        page.clock.run_for(wait_ms)
        for event in "pointerdown", "pointerup", "click":
            cards.last.dispatch_event(event, {"pointerType": "touch"})
        assert page.locator("#details").is_visible() == opens


def test_a_snapshot_frames_the_face_whose_visit_it_is(page, site):
    is_framed = """canvas => {
      const [x, y] = [canvas.width / 2 - 2, canvas.height * 0.3];
      return canvas.getContext("2d").getImageData(x, y, 1, 20).data.every((value) => value > 240);
    }"""
    amend_visits(
        page, site, lambda visits: [v | {"snapshot_box": [0.5, 0.2, 0.3, 0.5]} for v in visits]
    )
    page.goto(site.link)
    open_tab(page, "History")
    page.locator("#past .card", has_text="Carl").click()
    for snapshot in "#details .snapshot", "#past .card:has-text('Carl') .scene canvas":
        expect(page.locator(snapshot)).to_be_visible()
        assert page.locator(snapshot).evaluate(is_framed)


def test_a_slow_erasure_shows_and_closes_no_other_visit(history, site):
    erasures = Held(history, "DELETE", "**/api/visits/*")
    history.locator("#past .card", has_text="Carl").click()
    button(history.locator("#details"), "Erase").click()
    expect(history.locator("#notice")).to_contain_text("Carl, at door")
    button(history.locator("#notice"), "Erase").click()
    erasure = erasures.next()
    button(history.locator("#details"), "Close").click()
    history.locator("#past .card", has_text="Stranger 1").click()
    expect(history.locator("#work")).to_have_text("Erasing the visit…")
    erasure.fulfill(status=204)
    expect(history.locator("#work")).to_be_hidden()
    assert history.locator("#details[open] .who").inner_text() == "Stranger 1"


def test_after_an_erasure_the_other_snapshots_are_fetched_again(history):
    history.route("**/api/strangers/*", lambda route: route.fulfill(status=204))
    expect(history.locator("#past canvas:visible")).to_have_count(4)
    button(history.locator("#strangers"), "Erase").click()
    with history.expect_request("**/api/snapshot?*"):
        button(history.locator("#notice"), "Erase").click()


class TestChanges:
    @pytest.fixture
    def site(self, visited):
        with visited() as site:
            yield site

    def test_a_visit_and_a_stranger_are_erased(self, history, site):
        button(history, "The day before").click()
        expect(history.locator("#past li")).to_have_count(24)
        history.locator("#past button").first.click()
        button(history.locator("#details"), "Erase").click()
        button(history.locator("#notice"), "Erase").click()
        expect(history.locator("#timeline strong")).to_have_text("29 visits")
        button(history.locator("#past"), "Erase").first.click()
        button(history.locator("#notice"), "Erase").click()
        expect(history.locator("#timeline strong")).to_have_text("28 visits")
        button(history.locator(".stranger", has_text="Stranger 1"), "Erase").click()
        button(history.locator("#notice"), "Erase").click()
        expect(history.locator("#history-view").get_by_text("Stranger 1")).to_have_count(0)
        assert site.get("/api/visits?camera=hall") == []

    def test_naming_a_stranger_names_their_finished_visit(self, history):
        history.locator("#strangers .open").click()  # their own list
        expect(history.locator("#past .who")).to_have_text(["Stranger 1"])
        button(history.locator("#strangers"), "Name").click()
        history.locator("#enrol").get_by_label("Name").fill("Grace")
        button(history, "Save").click()
        expect(history.locator("#past .who")).to_have_text(["Grace"])
        button(history, "Done").click()
        expect(history.locator("[name=who] :checked")).to_have_text("Grace")
        expect(history.locator("#strangers-part")).to_be_hidden()
        open_tab(history, "Live")
        expect(history.locator("#recent .visit", has_text="Grace")).to_contain_text("Named by hand")

    def test_a_stranger_who_may_be_someone_is_confirmed_with_one_click(
        self, history, site, footage
    ):
        card = history.locator(".stranger")
        expect(button(card, "Name")).to_be_visible()
        expect(button(card, "Confirm")).to_be_hidden()
        in_process("enroll", "-g", site.daemon.config.gallery, "<b>Grace", footage.woman)
        expect(card).to_contain_text("may be <b>Grace")
        assert site.visit(camera="hall")["name"] is None
        button(card, "Confirm").click()
        expect(history.locator("#strangers-part")).to_be_hidden()
        assert site.visit(camera="hall")["name"] == "<b>Grace"
