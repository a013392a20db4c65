"""Home Assistant's login, in place of the token.

Its Supervisor passes on the requests of whoever is logged in, and names the user in a header. That
can be any user, since a session that was opened for one add-on is good for all. So Home Assistant
is asked who its administrators are.
"""

import asyncio
import math

import aiohttp
from aiohttp import web

from streamrec.adapters import hassio

USER_HEADER = "X-Remote-User-Id"  # which the Supervisor removes from what a browser sends
REMEMBER_S = 60.0  # for so long, a former administrator still gets in


def came_through(request: web.Request) -> bool:
    """Goes by the connection's own address, and by no header."""
    return bool(hassio.token()) and request.remote == hassio.SUPERVISOR


class Administrators:
    def __init__(self) -> None:
        self._ids: set[str] = set()
        self._asked = -math.inf
        self._asking = asyncio.Lock()

    async def include(self, request: web.Request, now: float) -> bool:
        """Raises ConnectionError if Home Assistant does not say."""
        async with self._asking:
            if now - self._asked >= REMEMBER_S:
                self._ids, self._asked = await _ask(), now
        return request.headers.get(USER_HEADER) in self._ids


async def _ask() -> set[str]:
    url = f"ws://{hassio.SUPERVISOR}:{hassio.PORT}/core/websocket"
    login = {"type": "auth", "access_token": hassio.token()}
    try:
        async with (
            asyncio.timeout(hassio.TIMEOUT_S),
            aiohttp.ClientSession() as session,
            session.ws_connect(url) as line,
        ):
            for message in login, {"type": "config/auth/list", "id": 1}:
                await line.receive_json()  # "auth_required", then "auth_ok"
                await line.send_json(message)
            users = (await line.receive_json())["result"]
    except (aiohttp.ClientError, OSError, TypeError, KeyError) as error:
        raise ConnectionError from error  # a TypeError means that it has hung up
    return {
        user["id"]
        for user in users
        if user["is_owner"] or (user["is_active"] and "system-admin" in user["group_ids"])
    }
