"""What is erased or was never kept. Carl and a stranger stay in view."""

import pytest
from playwright.sync_api import expect

from harness.browser import open_tab
from tests.web.site import button, serving


@pytest.fixture(scope="module", params=[False, "1d"], ids=["history off", "history on"])
def site(request, tmp_path_factory, enrolled, footage):
    with serving(tmp_path_factory.mktemp("web"), enrolled, footage, history=request.param) as site:
        yield site


def test_every_card_with_a_face_can_be_erased_and_that_face_does_not_come_back(page, site):
    track = site.visit(unknown=True, end=None, has_face=True)["visit_key"]
    page.goto(site.link)
    expect(page.locator("#present canvas:visible")).to_have_count(2)
    expect(button(page.locator("#present"), "Erase")).to_have_count(2)
    card = page.locator(f'.visit[data-key="{track}"]')
    button(card, "Erase").click()
    button(page.locator("#notice"), "Erase").click()
    expect(card).to_have_count(0)
    page.reload()
    expect(page.locator("#present .who", has_text="Carl")).to_be_visible()
    expect(page.locator(".visit:has(canvas:visible):not(:has(.erase:visible))")).to_have_count(0)
    assert site.ask("GET", f"/api/face?track={track}").status == 404


def test_a_day_before_the_daemon_first_ran_is_not_said_to_have_been_empty(page, site):
    page.goto(site.link)
    open_tab(page, "History")
    for _ in range(2):
        button(page, "The day before").click()
    expect(page.locator("#no-visits")).to_contain_text("Nothing is kept from before")
