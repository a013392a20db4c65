"""The API for who is home, and for the switches."""

import asyncio
from dataclasses import asdict
from typing import Any

from aiohttp import web
from pydantic import Field, StrictBool

from streamrec import home
from streamrec.config import Config
from streamrec.config.values import Name, Section
from streamrec.protocol.home import Command
from streamrec.web.forms import checked, read_json
from streamrec.web.guard import Refusal


class _Change(Section):
    name: Name | None = None
    home: StrictBool | None = None
    armed: StrictBool | None = None
    paused: dict[Name, StrictBool] = Field(default_factory=dict)


class HomeRoutes:
    def __init__(self, config: Config) -> None:
        self._config = config

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/api/home", self._show), web.patch("/api/home", self._change)]

    async def _show(self, _: web.Request) -> web.Response:
        return web.json_response(await asyncio.to_thread(self._ask, _Change()))

    async def _change(self, request: web.Request) -> web.Response:
        change = checked(_Change, await read_json(request))
        if (change.name is None) != (change.home is None) or change == _Change():
            raise Refusal(400, 'give "name" with "home", or "armed", or "paused"')
        return web.json_response(await asyncio.to_thread(self._ask, change))

    def _ask(self, change: _Change) -> dict[str, Any]:
        config = self._config
        said = home.setting(config, change.name, bool(change.home)) if change.name else Command()
        command = Command(whereabouts=said.whereabouts, armed=change.armed, paused=change.paused)
        return asdict(home.with_everyone(config, home.ask(config, command)))
