"""The History tab and its API. Carl and a stranger came today, and Carl yesterday too."""

import json
import sqlite3
import time
from contextlib import closing, contextmanager

import pytest
from playwright.sync_api import expect

from harness import studio
from harness.daemon import until
from harness.video import film
from tests.web.site import serving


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
    copy = "SELECT ?, camera, ?, ?, verdict, who FROM visits WHERE camera = 'door' LIMIT 1"
    with closing(sqlite3.connect(site.daemon.config.history_path, timeout=30)) as sql, sql:
        sql.executemany(
            f"INSERT INTO visits (track, camera, start, end, verdict, who) {copy}",
            ((f"old-{n}", noon + 130 * n, noon + 130 * n + 2) for n in range(count)),
        )


@pytest.fixture
def history(page, site):
    page.goto(site.link)
    page.get_by_role("link", name="History").click()
    return page


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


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


def test_on_a_phone_visits_have_pictures_and_are_filtered(history):
    history.set_viewport_size({"width": 360, "height": 740})
    names = history.locator("#past .who")
    expect(history.locator("#past canvas:visible")).to_have_count(4)
    expect(history.locator("#timeline .legend li:visible")).to_have_text(["1 named", "1 unknown"])
    expect(history.locator("#forgetful")).to_be_hidden()
    assert history.evaluate("document.documentElement.scrollWidth") <= 360
    history.get_by_label("Camera").select_option("hall")
    expect(names).to_have_text(["Stranger 1"])
    history.get_by_label("Who").select_option(label="Carl")
    expect(history.locator("#no-visits")).to_have_text("No visit matches on this day.")
    history.get_by_label("Camera").select_option("")
    history.reload()
    expect(names).to_have_text(["Carl"])
    expect(history.get_by_label("Who")).to_have_value("person:1")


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
        button(history.locator(".stranger", has_text="Stranger 1"), "Erase").click()
        button(history.locator("#notice"), "Erase").click()
        expect(history.locator("#history-view").get_by_text("Stranger 1")).to_have_count(0)
        assert site.get("/api/visits?camera=hall") == []

    def test_naming_a_stranger_names_their_finished_visit(self, history):
        button(history.locator("#strangers"), "Name").click()
        history.locator("#enrol").get_by_label("Name").fill("Grace")
        button(history, "Save").click()
        button(history, "Done").click()
        expect(history.locator("#past .who", has_text="Grace")).to_be_visible()
        expect(history.locator("#strangers-part")).to_be_hidden()
        history.get_by_role("link", name="Live").click()
        expect(history.locator("#recent .visit", has_text="Grace")).to_contain_text("Named by hand")
