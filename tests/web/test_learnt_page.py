"""Learnt views in a person's dialog."""

from dataclasses import replace

from playwright.sync_api import expect

from harness.browser import open_tab
from streamrec.gallery import Gallery
from streamrec.gallery.store import Origin
from tests.web.site import button


def test_learnt_views_stand_apart_with_their_visit_and_go_with_one_click(page, site):
    origins = Origin("expired", "<b>gate"), Origin(site.visit(name="Carl")["visit_key"], "door")
    with Gallery(site.daemon.config.gallery) as gallery:
        (own,) = gallery.clips(carl := gallery.person("Carl"))
        gallery.set_learnt(carl, [replace(own, views=own.views[:4], origin=o) for o in origins])
    page.goto(site.link)
    open_tab(page, "People")
    page.locator("#people-view").get_by_text("Carl").click()
    learnt = page.locator("#learnt-part")
    expect(learnt.locator("canvas")).to_have_count(8)
    expect(page.locator("#own-views canvas")).to_have_count(len(own.views))
    learnt.get_by_text("<b>gate").click()
    expect(page.locator("#notice")).to_contain_text("no longer in the history")
    page.keyboard.press("Escape")
    learnt.get_by_text("door").click()
    expect(page.locator(f'dialog[data-key="{origins[1].visit_key}"]')).to_be_visible()
    page.keyboard.press("Escape")
    page.locator("#own-views .round").first.click()
    expect(page.locator("#notice")).to_contain_text("All that was learnt of Carl goes with it")
    page.keyboard.press("Escape")
    button(learnt, "Remove all learnt views").click()
    expect(learnt).to_be_hidden()
    assert (site.people()["Carl"]["learnt"], site.people()["Carl"]["views"]) == (0, len(own.views))
