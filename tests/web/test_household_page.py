"""Who is home and the switches, in the API and on the page."""

import pytest
from playwright.sync_api import expect

from streamrec.web import link
from tests.web.site import button


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "give"),
        ({"name": "Carl"}, "give"),
        ({"armed": "no"}, "armed"),
        ({"armd": False}, 'Did you mean "armed"'),
        ({"name": "Karl", "home": True, "armed": False}, "nobody called"),
        ({"paused": {"attic": True}, "armed": False}, "no camera"),
    ],
)
def test_a_bad_change_is_refused_whole(site, body, cause):
    answer = site.ask("PATCH", "/api/home", body)
    assert answer.status == 400 and cause in answer.json["error"]
    assert site.get("/api/home")["armed"]


def test_the_read_only_token_sees_but_cannot_set(site):
    token = link(site.daemon.config, read_only=True).partition("#token=")[2]
    headers = {"Authorization": f"Bearer {token}"}
    assert site.ask("PATCH", "/api/home", {"armed": False}, headers).status == 403
    seen = site.ask("GET", "/api/home", None, headers).json
    assert seen["armed"] and [person["name"] for person in seen["people"]] == ["Carl"]


def test_the_page_corrects_disarms_and_pauses(site, page):
    page.goto(site.link)
    carl = page.locator("#whereabouts li")
    expect(carl).to_contain_text("Not known")
    button(page, "Carl is away").click()
    expect(carl).to_contain_text("Away since")
    button(page, "Disarm").click()
    expect(page.locator("#alerts")).to_have_text("Notifications are disarmed")
    for name in "door", "hall":
        tile = page.locator(f'.camera[data-key="{name}"]')
        button(tile, "Pause").click()
        expect(tile.locator(".state")).to_have_text("Paused")
    expect(page.locator("#summary")).to_have_text("2 cameras paused")
    expect(page.locator("#vacant")).to_have_text("Every camera is paused.")
    expect(page.locator("#camera-health .state")).to_have_text(["Paused", "Paused"])
    assert site.get("/api/home")["anyone_home"] is False
    button(tile, "Resume").click()
    expect(tile.locator(".state")).to_have_text("Live")
    button(page, "Arm").click()
    expect(page.locator("#alerts")).to_have_text("Notifications are armed")
