"""Whom the Home Assistant add-on trusts, and its broker. tests/container has it in a browser."""

import asyncio

import pytest
from aiohttp import ClientSession, TCPConnector, test_utils, web

from harness.hassio import TOKEN, supervisor, user
from harness.mosquitto import USER, Mosquitto
from harness.rtsp import free_port
from streamrec.adapters import hassio
from streamrec.config.network import Mqtt
from streamrec.errors import StreamrecError
from streamrec.mqtt.login import try_login
from streamrec.web import guard, ingress

SUPERVISOR = "127.0.0.2"
FROM_THE_PAGE = {
    "Host": "homeassistant.example.org",
    "Origin": "https://homeassistant.example.org",
    "X-Remote-User-Id": "admin",
    "X-Requested-With": "streamrec",
}


@pytest.fixture(autouse=True)
def home(monkeypatch):
    monkeypatch.setattr(hassio, "SUPERVISOR", SUPERVISOR)
    monkeypatch.setattr(hassio, "PORT", free_port())
    monkeypatch.setenv("SUPERVISOR_TOKEN", TOKEN)
    monkeypatch.setenv("STREAMREC_ADD_ON", "1")
    with supervisor(SUPERVISOR, hassio.PORT) as state:
        yield state


def change(source=SUPERVISOR, **headers):
    """The answer to a request that changes something. A header that is None is left out."""
    headers = FROM_THE_PAGE | {key.replace("_", "-"): value for key, value in headers.items()}

    async def done(_):
        return web.Response(status=204)

    async def ask():
        app = web.Application(middlewares=[guard.explain, guard.guard("token", "http://127.0.0.1")])
        app.on_response_prepare.append(guard.add_headers)
        app.router.add_post("/api/people", done)
        async with (
            test_utils.TestServer(app) as server,
            ClientSession(connector=TCPConnector(local_addr=(source, 0))) as session,
        ):
            given = {key: value for key, value in headers.items() if value}
            return await session.post(server.make_url("/api/people"), headers=given)

    return asyncio.run(ask())


def test_an_administrator_needs_no_token_and_may_have_the_page_in_a_frame():
    answer = change()
    assert answer.status == 204
    assert "frame-ancestors 'self'" in answer.headers["Content-Security-Policy"]


def test_the_owner_is_an_administrator_in_any_group(home):
    home.users = [user("admin", "system-users", is_owner=True)]
    assert change().status == 204


@pytest.mark.parametrize("who", ["guest", "disabled", "nobody", None])
def test_other_users_are_refused(home, who):
    home.users.append(user("disabled", "system-admin", is_active=False))
    assert change(X_Remote_User_Id=who).status == 403


@pytest.mark.parametrize("headers", [{"X_Requested_With": None}, {"Sec_Fetch_Site": "same-site"}])
def test_another_site_cannot_use_an_administrators_cookie(headers):
    assert change(**headers).status == 403


def test_no_header_stands_for_the_supervisors_address():
    answer = change("127.0.0.3", Host=None, Origin=None, X_Forwarded_For=SUPERVISOR)
    assert answer.status == 401
    assert "frame-ancestors 'none'" in answer.headers["Content-Security-Policy"]


@pytest.mark.parametrize("variable", ["SUPERVISOR_TOKEN", "STREAMREC_ADD_ON"])
def test_outside_the_add_on_that_address_is_like_any_other(monkeypatch, variable):
    monkeypatch.delenv(variable)
    assert change(Host=None, Origin=None).status == 401


def test_nobody_gets_in_while_home_assistant_does_not_say_who_may(monkeypatch):
    monkeypatch.setenv("SUPERVISOR_TOKEN", "refused")
    assert change().status == 503


def test_a_former_administrator_is_refused_within_a_minute(home):
    async def admitted():
        known = ingress.Administrators()
        request = test_utils.make_mocked_request("GET", "/", FROM_THE_PAGE)
        first = await known.include(request, 0)
        home.users = []
        return first, await known.include(request, 59), await known.include(request, 60)

    assert asyncio.run(admitted()) == (True, True, False)


def test_the_default_broker_is_the_supervisors(home, tmp_path):
    with pytest.raises(StreamrecError, match="Start its Mosquitto add-on"):
        try_login(Mqtt())
    with Mosquitto(tmp_path, password := "p@ss:%50/#") as broker:
        home.mqtt = {"host": "127.0.0.1", "port": broker.port, "username": USER, "password": "old"}
        with pytest.raises(StreamrecError, match="refused the login"):
            try_login(Mqtt())
        home.mqtt["password"] = password
        try_login(Mqtt(broker="mqtt://localhost:1883"))  # as the page spells the default


def test_a_broker_that_the_config_names_is_kept(tmp_path):
    with Mosquitto(tmp_path) as broker:
        try_login(Mqtt(broker=broker.address))
