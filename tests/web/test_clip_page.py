"""A visit's link to Frigate's clip."""

import time

import pytest
from playwright.sync_api import expect

from harness.daemon import looped
from harness.frigate import Frigate, event_of
from tests.web.site import button, serving

BROWSER_URL = "https://nvr.example.org/frigate"


@pytest.fixture(scope="module")
def site(tmp_path_factory, enrolled, footage):
    with Frigate() as frigate:
        now = time.time() - 10
        frigate.add(event_of("1.5-abc", [(now, (0.1, 0.1, 0.8, 0.9))], now))
        keys = {"frigate": {"url": frigate.url, "browser_url": BROWSER_URL}, "bodies": False}
        cameras = {"door": looped(footage.man)}
        with serving(tmp_path_factory.mktemp("web"), enrolled, footage, cameras, **keys) as site:
            yield site


def test_a_visit_opens_its_clip(page, site):
    clip = f"{BROWSER_URL}/api/events/1.5-abc/clip.mp4"
    site.visit(name="Carl", clip=clip)
    page.goto(site.link)
    page.evaluate("() => { window.open = (url) => { window.opened = url; }; }")
    page.locator("#present .open").first.click()
    expect(opener := button(page.locator("#details"), "Clip in Frigate")).to_be_visible()
    opener.click()
    assert page.evaluate("window.opened") == clip
