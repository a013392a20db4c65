"""One daemon and one browser for each file of browser tests."""

import pytest
from playwright.sync_api import expect

from harness.browser import launched, new_page
from harness.daemon import TIMEOUT_S
from tests.web.site import serving

expect.set_options(timeout=1000 * TIMEOUT_S)


def pytest_itemcollected(item):
    if "browser" in item.fixturenames:
        item.add_marker("browser")


@pytest.fixture(scope="module")
def site(tmp_path_factory, enrolled, footage):
    with serving(tmp_path_factory.mktemp("web"), enrolled, footage) as site:
        yield site


@pytest.fixture(scope="module")
def browser():
    with launched() as browser:
        yield browser


@pytest.fixture
def page(browser, site):
    """It fails the test on a script's error, a breach of the policy, or a request elsewhere."""
    page = new_page(browser)
    faults, urls = [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
    page.on("request", lambda request: urls.append(request.url.partition("#")[0]))
    yield page
    page.close()
    assert not faults
    assert all(url.startswith("http://127.0.0.1:") and site.token not in url for url in urls)
