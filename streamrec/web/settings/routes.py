"""The API for the config. All of it is closed to the read-only token."""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from aiohttp import web

from streamrec.config import Camera, Config, load, loading
from streamrec.config.editing import ChangedMeanwhile, edited, revision
from streamrec.config.values import Section, clean_name
from streamrec.errors import StreamrecError, explained
from streamrec.web.forms import checked, read_json
from streamrec.web.guard import Refusal, is_read_only
from streamrec.web.settings import keys
from streamrec.web.settings.saving import Saver
from streamrec.web.subprocesses import JobProcess

TRIAL_TIMEOUT_S = 100.0
TRIED = "cameras", "notify", "mqtt", "frigate", "history"  # the rest is as the daemon runs it
MAX_FOUND = 1000  # cameras that are remembered from searches

NO_FILE = "the daemon was started without a config file. Start it with `streamrec setup`."
READ_ONLY = (
    "the config is read-only: the daemon may not write {}. Edit it yourself, and run "
    "`streamrec reload`. For the systemd service, docs/systemd.md says how to allow it."
)


class Change(Section):
    revision: str
    changes: dict[str, Any]


class Search(Section):
    host: str = ""
    user: str = ""
    password: str = ""
    frigate: bool = False


class SettingsRoutes:
    def __init__(self, config: Config, token: str) -> None:
        self._config, self._token = config, token
        self._saver = Saver(config, config.file or Path())
        self._found: dict[str, keys.Found] = {}  # with their passwords, which the page never gets
        self._revisions: dict[str, str] = {}  # by the file's hash
        self._trying = asyncio.Lock()

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/config", self._show),
            web.patch("/api/config", self._save),
            web.post("/api/config/try", self._try),
            web.post("/api/config/discover", self._discover),
        ]

    async def running(self, _: web.Application) -> AsyncIterator[None]:
        self._saver.resume()
        yield
        self._saver.stop()

    @property
    def _file(self) -> Path:
        if not self._config.file:
            raise Refusal(404, NO_FILE, "no_config")
        return self._config.file

    async def _show(self, request: web.Request) -> web.Response:
        if is_read_only(request, self._token):
            raise Refusal(403, "this token is read-only", "read_only")
        save, content = self._saver.last, loading.read(self._file)
        return web.json_response(
            {
                "revision": self._revision(content),
                "read_only": self._why_read_only(),
                "save": {"state": save.state, "cause": save.cause},
                "settings": await asyncio.to_thread(self._public, content),
            }
        )

    def _public(self, content: bytes) -> keys.Given:
        return keys.public(loading.validated(loading.parse(content, self._file), self._file))

    def _revision(self, content: bytes) -> str:
        """With a hash of the file, its passwords could be guessed at leisure. So this is none."""
        return self._revisions.setdefault(revision(content), secrets.token_hex(8))

    def _why_read_only(self) -> str | None:
        return None if os.access(self._file, os.W_OK) else READ_ONLY.format(self._file)

    async def _save(self, request: web.Request) -> web.Response:
        if problem := self._why_read_only():
            raise Refusal(409, problem, "config_read_only")
        change = checked(Change, await read_json(request))
        try:
            old, wanted, _ = await asyncio.to_thread(self._changed, change)
            new = await asyncio.to_thread(edited, old, wanted, self._file)
            await self._saver.save(old, new)
        except ChangedMeanwhile as error:
            raise Refusal(409, str(error), "changed_meanwhile") from None
        except OSError as error:
            raise Refusal(507, f"the config cannot be written: {explained(error)}") from None
        return web.json_response({}, status=202)

    def _changed(self, change: Change) -> tuple[bytes, keys.Given, Config]:
        """The file as it is, what it is to hold, and that as a config."""
        content = loading.read(self._file)
        if change.revision != self._revision(content):
            raise Refusal(409, str(ChangedMeanwhile()), "changed_meanwhile")
        given = loading.parse(content, self._file)
        loading.validated(given, self._file)
        wanted = keys.patched(given, change.changes, self._found)
        try:
            return content, wanted, loading.validated(wanted, self._file)
        except StreamrecError as error:  # the file is not at fault
            raise Refusal(400, str(error).removeprefix(f"{self._file}: ")) from None

    async def _try(self, request: web.Request) -> web.Response:
        change = checked(Change, await read_json(request))
        *_, config = await asyncio.to_thread(self._changed, change)
        config = self._config.model_copy(update={key: getattr(config, key) for key in TRIED})
        match [*change.changes.items()]:
            case [("cameras", parts)] if _is_one(parts):
                answer = await self._run("cameras", config, clean_name(*parts))
            case [("notify", parts)] if _is_one(parts):
                answer = await self._run("notify", config, int(*parts))
            case [("mqtt" | "frigate" | "history" as section, dict())]:
                answer = await self._run(section, config)
            case _:
                raise Refusal(400, "try one camera, one rule, the broker, Frigate or the history")
        return web.json_response(answer)

    async def _discover(self, request: web.Request) -> web.Response:
        asked = checked(Search, await read_json(request))
        if asked.frigate:
            if not (frigate := (await asyncio.to_thread(load, self._file)).frigate):
                raise Refusal(400, 'set "frigate" first')
            answer = await self._run("ask_frigate", frigate)
        elif asked.host:
            answer = await self._run("ask", asked.host, asked.user, asked.password)
        else:
            answer = await self._run("search")
        cameras = answer["cameras"]
        for camera in cameras:
            if settings := camera.get("settings"):
                key = secrets.token_hex(8)
                found = keys.Found(settings, camera["name"] if asked.frigate else None)
                self._found = dict([*self._found.items(), (key, found)][-MAX_FOUND:])
                camera |= {"found": key, "settings": keys.public_camera(checked(Camera, settings))}
        return web.json_response(cameras)

    async def _run(self, job: str, *arguments: object) -> Any:
        """One at a time, each in a process of its own, which ends if the page stops waiting."""
        process = JobProcess("streamrec.web.settings.trials")
        async with self._trying:
            try:
                answer = await process.ask((job, arguments), TRIAL_TIMEOUT_S)
            except TimeoutError:
                raise Refusal(504, f"there was no answer within {TRIAL_TIMEOUT_S:g} s") from None
            finally:
                await process.stop()
        if answer is None:
            raise Refusal(500, "trying it crashed. See the daemon's log.")
        if "error" in answer:
            raise Refusal(400, answer["error"], answer["code"])
        return answer


def _is_one(parts: dict[str, Any]) -> bool:
    return len(parts) == 1 and None not in parts.values()
