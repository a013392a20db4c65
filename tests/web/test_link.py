"""The config's `web` key, the token and the link."""

import asyncio

import pytest
from aiohttp import test_utils, web

from harness.commands import streamrec
from streamrec.config import load
from streamrec.errors import StreamrecError
from streamrec.web import guard, link, picture_link


@pytest.fixture
def configured(tmp_path):
    def write(web):
        (tmp_path / "streamrec.yaml").write_text(f"gallery: state/people.db\nweb: {web}\n")
        return load(tmp_path / "streamrec.yaml")

    return write


@pytest.mark.parametrize(
    ("web", "origin"),
    [
        ("true", "http://127.0.0.1:8750"),
        ("9000", "http://127.0.0.1:9000"),
        ("{host: 0.0.0.0}", "http://127.0.0.1:8750"),
        ("{host: '::1', port: 81}", "http://[::1]:81"),
        ("{url: 'https://Cameras.example.org/'}", "https://cameras.example.org"),
    ],
)
def test_the_link_follows_the_config(configured, web, origin):
    assert link(configured(web)).startswith(f"{origin}/#token=")


@pytest.mark.parametrize(
    ("url", "origin", "status"),
    [
        ("https://cam.example:443", "https://cam.example", 204),
        ("http://Cam.Example:80/", "http://cam.example", 204),
        ("https://cam.example:08443", "https://cam.example:8443", 204),
        ("https://[2001:DB8:0:0:0:0:0:1]:443", "https://[2001:db8::1]", 204),
        ("https://tür.example", "https://xn--tr-xka.example", 204),
        ("https://cam.example:80", "https://cam.example", 403),
        ("https://cam.example:443", "https://cam.example:444", 403),
        ("https://cam.example", "https://cam.example:port", 403),
        ("https://cam.example", "null", 403),
    ],
)
@pytest.mark.parametrize("proxy_passes_host", [False, True])
def test_a_change_is_taken_from_web_url_as_a_browser_spells_it(
    configured, url, origin, status, proxy_passes_host
):
    async def change(_):
        return web.Response(status=204)

    async def ask():
        check = guard.guard("token", configured(f"{{url: '{url}'}}").web.origin)
        host = origin.partition("//")[2] if proxy_passes_host else "127.0.0.1:8750"
        headers = {"Host": host, "Origin": origin, "Authorization": "Bearer token"}
        request = test_utils.make_mocked_request("POST", "/api/people", headers)
        return await guard.explain(request, lambda request: check(request, change))

    assert asyncio.run(ask()).status == status


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("192.0.2.7:18750", 204),
        ("[2001:db8::1]:80", 204),
        ("NAS:18750", 204),
        ("raspberrypi.local:8750", 204),
        ("nas.home.arpa", 204),
        ("nas.local.example:8750", 403),
        ("example.notlocal", 403),
        ("rebound.example.", 403),
    ],
)
def test_an_address_or_a_local_name_needs_no_web_url_on_any_port(configured, host, status):
    async def change(_):
        return web.Response(status=204)

    check = guard.guard("token", configured("{host: 0.0.0.0}").web.origin)
    headers = {"Host": host, "Origin": f"http://{host}", "Authorization": "Bearer token"}
    request = test_utils.make_mocked_request("POST", "/api/people", headers)
    assert asyncio.run(guard.explain(request, lambda r: check(r, change))).status == status


@pytest.mark.parametrize(
    ("web", "origin"),
    [
        ("{host: 0.0.0.0}", "http://nas:18750"),
        ("{host: 0.0.0.0, url: 'https://cam.example'}", "https://cam.example"),
        ("true", "http://127.0.0.1:8750"),
    ],
)
def test_a_picture_link_works_where_it_was_asked_for(configured, web, origin):
    assert picture_link(configured(web), "t", asked_at="nas:18750").startswith(f"{origin}/pictures")


def test_by_default_the_page_listens_on_loopback(configured):
    assert configured("true").web.host.is_loopback


def test_a_page_that_is_off_has_no_link(configured):
    with pytest.raises(StreamrecError, match='Add "web: true"'):
        link(configured("false"))


def test_the_token_is_private_and_lasts_until_its_file_is_deleted(configured, tmp_path):
    first = link(configured("true"))
    (file,) = (tmp_path / "state").iterdir()
    assert file.stat().st_mode & 0o777 == 0o600
    assert streamrec("web", "--config", tmp_path / "streamrec.yaml").stdout == f"{first}\n"
    file.unlink()
    assert link(configured("true")) != first


@pytest.mark.parametrize(("text", "mode"), [("", 0o600), ("x" * 43, 0o644)])
def test_an_empty_or_readable_token_is_refused(configured, tmp_path, text, mode):
    link(config := configured("true"))
    (file,) = (tmp_path / "state").iterdir()
    file.write_text(text)
    file.chmod(mode)
    with pytest.raises(StreamrecError, match="Delete it"):
        link(config)


def test_the_read_only_link_has_another_token_that_lasts(configured, tmp_path):
    config = configured("true")
    printed = streamrec("web", "--read-only", "--config", tmp_path / "streamrec.yaml").stdout
    assert printed.strip() == link(config, read_only=True) != link(config)
