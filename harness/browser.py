"""The system's Chromium or Firefox, which can look up no name and uses no proxy.

STREAMREC_BROWSER chooses which. Playwright drives an ordinary Firefox over WebDriver BiDi.
"""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from harness.daemon import TIMEOUT_S

NAME = os.environ.get("STREAMREC_BROWSER", "chromium")

_OPTIONS = {
    "chromium": {
        "args": [
            "--force-prefers-reduced-motion",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ]
    },
    "firefox": {
        "channel": "moz-firefox",
        "firefox_user_prefs": {
            "ui.prefersReducedMotion": 1,
            "network.proxy.type": 0,
            "network.dns.disabled": True,
            "network.trr.mode": 5,  # nor over HTTPS
            "network.captive-portal-service.enabled": False,
            "network.connectivity-service.enabled": False,
            "dom.push.connection.enabled": False,
        },
    },
}


@contextmanager
def launched():
    if not (program := shutil.which(NAME)):
        pytest.skip(f"needs {NAME} on PATH")
    with sync_playwright() as playwright:
        yield playwright[NAME].launch(executable_path=program, **_OPTIONS[NAME])


def new_page(browser, width=1400, height=1000):
    return browser.new_page(viewport={"width": width, "height": height})


def open_tab(page, name):
    """And waits for it: the last view stays a moment, and its buttons may have the same names."""
    link = page.get_by_role("link", name=name)
    link.click()
    expect(link).to_have_attribute("aria-current", "page", timeout=1000 * TIMEOUT_S)
