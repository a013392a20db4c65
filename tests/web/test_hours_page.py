"""The Hours tab, and the link of a notification."""

import csv
import sqlite3
from contextlib import closing
from datetime import datetime

import pytest
from playwright.sync_api import expect

from harness.browser import NAME as BROWSER
from harness.browser import open_tab
from harness.commands import in_process
from harness.daemon import until
from harness.webhook import Webhook
from tests.web.site import button, serving

NAME = "=Zoë <b>"


@pytest.fixture(scope="module")
def phone():
    with Webhook() as phone:
        yield phone


@pytest.fixture(scope="module")
def site(tmp_path_factory, enrolled, footage, phone):
    notify = {"urls": phone.url(), "events": "unknown"}
    folder = tmp_path_factory.mktemp("web")
    with serving(folder, enrolled, footage, history="7d", notify=notify) as site:
        steps = ("02 09:00", "in"), ("02 17:15", "out"), ("03 09:00", "in"), ("17 12:00", "out")
        add = """INSERT INTO visits (key, camera, start, end, direction, who, stamp)
            VALUES (?1, 'door', ?1, ?1, ?2, ?3, 9e99)"""
        with closing(sqlite3.connect(site.daemon.config.history_path, timeout=30)) as sql, sql:
            who = sql.execute("INSERT INTO people (name) VALUES (?)", [NAME]).lastrowid
            for time, direction in steps:
                sql.execute(
                    add, (datetime.fromisoformat(f"2026-03-{time}").timestamp(), direction, who)
                )
            sql.execute(add, (datetime.now().timestamp(), "in", who))
        yield site


def downloaded(page, control):
    if BROWSER != "firefox":
        with page.expect_download() as download:
            control.click()
        return download.value.path().read_bytes()
    # Firefox's driver reports no download of a blob, so this takes the one that the page offers.
    page.evaluate("() => { URL.createObjectURL = (blob) => ((window.offered = blob), 'data:,'); }")
    page.evaluate("() => { HTMLAnchorElement.prototype.click = () => {}; }")
    control.click()
    until(lambda: page.evaluate("Boolean(window.offered)"), "the file")
    return bytes(page.evaluate("async () => [...await window.offered.bytes()]"))


def test_the_sheet_of_a_week_and_a_month_is_shown_and_downloaded(page, site):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(site.link)
    open_tab(page, "Hours")
    expect(page.locator("#hours-note")).to_contain_text("The history is kept for 7 days")
    expect(page.locator(".total", has_text="0:00 h · still in, not yet counted")).to_be_visible()
    page.evaluate("location.hash = 'hours?day=2026-03-04'")
    expect(page.locator("#sheet strong")).to_have_text(NAME)
    expect(page.locator(".calendar b")).to_have_text(["8:15", "?", *"–" * 5])
    expect(page.locator(".total")).to_have_text("8:15 h · 1 day not counted")
    expect(page.locator("#hours-note")).to_contain_text("Nothing is kept from before")
    page.locator("#sheet summary").click()
    expect(page.locator("#sheet td:last-child")).to_have_text(["8:15", "Missing out"])
    button(page, "Month").click()
    expect(page.locator(".calendar b")).to_have_count(31)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    text = downloaded(page, button(page, "Download CSV")).decode()
    month = "--since", "2026-03-01", "--until", "2026-04-01"
    printed = in_process("visits", "--daily", "--csv", *month, "--config", site.daemon.file).stdout
    assert text == f"\N{BYTE ORDER MARK}{printed}"
    assert [row["name"] for row in csv.DictReader(printed.splitlines())] == [f"'{NAME}"] * 3


def test_a_notifications_link_opens_its_visit_once_the_page_is_unlocked(page, site, phone):
    (sent, *_) = until(lambda: phone.taken, "the notification")
    link = sent.body.splitlines()[-1]
    assert site.token not in sent.body
    page.goto(link)
    page.get_by_label("Link or token").fill(site.link)
    button(page, "Open").click()
    expect(page.locator("#details .who")).to_have_text(sent.title.removesuffix(" at hall"))
    expect(page.locator("#details .snapshot")).to_be_visible()
    page.goto(f"{link}0")
    expect(page.locator("#toast")).to_have_text("That visit is no longer kept.")
