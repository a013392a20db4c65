"""The API for visits, their pictures, and strangers. It keeps nothing, and asks the history."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any, cast

from aiohttp import web

from streamrec import people
from streamrec.config import Config
from streamrec.history import Filter, History, ask, links
from streamrec.history.access import NoHistory
from streamrec.history.attendance import as_csv
from streamrec.history.filters import parse_number
from streamrec.history.store import HOUR_S
from streamrec.web import access
from streamrec.web.forms import read_query
from streamrec.web.guard import Refusal

DEFAULT_VISITS, MAX_VISITS = 200, 10_000  # in one answer
MAX_LINK_LIFE_S = 30 * 86400

_NUMBER = "{number:[0-9]{1,18}}"
_PICTURE = "{picture:face|snapshot}"


class VisitRoutes:
    def __init__(self, config: Config) -> None:
        self._config = config

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/visits", self._visits),
            web.get("/api/timeline", self._timeline),
            web.get("/api/attendance", self._attendance),
            web.get("/api/attendance.{csv:csv}", self._attendance),
            web.get("/api/strangers", self._strangers),
            web.delete(f"/api/{{kind:visits|strangers}}/{_NUMBER}", self._erase),
            web.get(f"/api/{_PICTURE}", self._picture),
            web.get(f"/api/{_PICTURE}/link", self._link),
            web.get(f"/pictures/{_PICTURE}.jpg", self._linked_picture, name="link"),
        ]

    async def _visits(self, request: web.Request) -> web.Response:
        wanted = Filter.parse(request.query.items() or [("limit", str(DEFAULT_VISITS))])
        visits = await self._ask(describe_visits, wanted)
        if sum(visit["end"] is not None for visit in visits) > MAX_VISITS:
            advice = 'Narrow the filters, or go page by page with "limit" and "before".'
            raise Refusal(400, f"over {MAX_VISITS} visits match. {advice}")
        since = await self._ask(History.state, "kept since")
        return web.json_response(visits, headers={"Kept-Since": str(since)})

    async def _timeline(self, request: web.Request) -> web.Response:
        wanted = Filter.parse(request.query.items())
        if (since := wanted.since) is None or wanted.limit is not None or wanted.before:
            raise Refusal(400, 'give "day" or "since", and neither "limit" nor "before"')
        hours = [
            {"start": since + HOUR_S * hour, "verdict": verdict, "visits": visits}
            for (hour, verdict), visits in sorted((await self._ask(History.hourly, wanted)).items())
        ]
        return web.json_response(hours)

    async def _attendance(self, request: web.Request) -> web.Response:
        rows, headers = await self._listing(request, History.attendance)
        # A year's sheet takes long enough to hold up other requests.
        if "csv" in request.match_info:
            text = await asyncio.to_thread(as_csv, rows)
            text = f"\N{BYTE ORDER MARK}{text}"  # without which Excel garbles accents
            return web.Response(text=text, content_type="text/csv", headers=headers)
        text = await asyncio.to_thread(json.dumps, rows, default=_as_object)
        return web.json_response(text=text, headers=headers)

    async def _strangers(self, request: web.Request) -> web.Response:
        found, headers = await self._listing(request, History.strangers)
        matches = await asyncio.to_thread(people.suggestions, self._config, found)
        may_be = {number: {"id": m.person, "name": m.name} for number, m in matches.items()}
        rows = [asdict(each) | {"may_be": may_be.get(each.stranger)} for each in found]
        return web.json_response(rows, headers=headers)

    async def _listing(
        self, request: web.Request, action: Callable[..., Any]
    ) -> tuple[Any, dict[str, str]]:
        """The rows, and the headers that go with them."""
        wanted = Filter.parse(request.query.items())
        if not self._config.history:  # the last few visits would pass for all of them
            raise NoHistory
        rows = await self._ask(action, wanted)
        return rows, {"Kept-Since": str(await self._ask(History.state, "kept since"))}

    async def _erase(self, request: web.Request) -> web.Response:
        kind, number = request.match_info["kind"], int(request.match_info["number"])
        erase = people.erase_visit if kind == "visits" else people.erase_stranger
        return erased(await asyncio.to_thread(erase, self._config, number))

    async def _picture(self, request: web.Request) -> web.Response:
        track = await self._track(read_query(request, "track", "visit"))
        return await self._jpeg(request.match_info["picture"], track)

    async def _linked_picture(self, request: web.Request) -> web.Response:
        """The guard has checked the signature, which covers the track and the kind of picture."""
        return await self._jpeg(request.match_info["picture"], request.query["track"])

    async def _link(self, request: web.Request) -> web.Response:
        query = read_query(request, "track", "visit", "seconds")
        seconds = parse_number(query.get("seconds", str(access.LINK_LIFE_S)))
        if seconds > MAX_LINK_LIFE_S:
            raise Refusal(400, f"seconds: at most {MAX_LINK_LIFE_S}, which is 30 days")
        picture = cast(access.Picture, request.match_info["picture"])
        track = await self._track(query)
        url = access.picture_link(self._config, track, picture, seconds, request.host)
        return web.json_response({"url": url})

    async def _track(self, query: dict[str, str]) -> str:
        if ("track" in query) == ("visit" in query):
            raise Refusal(400, 'give either a "track", or the id of a "visit"')
        if "track" in query:
            return query["track"]
        return str((await self._ask(History.visit, parse_number(query["visit"]))).visit_key)

    async def _jpeg(self, picture: str, track: str) -> web.Response:
        if not (body := await self._ask(History.picture, picture, track)):
            raise Refusal(404, f"there is no {picture} of this visit")
        return web.Response(body=body, content_type="image/jpeg")

    async def _ask(self, action: Callable[..., Any], *args: object) -> Any:
        return await asyncio.to_thread(ask, self._config, action, *args)


def _as_object(record: Any) -> dict[str, Any]:
    """Far quicker than `asdict`, which copies every value."""
    return {key: getattr(record, key) for key in record.__slots__}


def erased(done: people.Erasure) -> web.Response:
    return web.json_response({"notes": done.notes}) if done.notes else web.Response(status=204)


def describe_visits(history: History, wanted: Filter) -> list[dict[str, Any]]:
    """Those in view, who do not count towards the limit, and then those that have ended."""
    most = MAX_VISITS + 1 if wanted.limit is None else min(wanted.limit, MAX_VISITS + 1)
    with history.file.transaction():
        present = history.in_view(wanted)
        newest = history.visits(replace(wanted, limit=most + len(present)))
        ended = [visit for visit in newest if visit.end is not None][:most]
        return [
            asdict(visit)
            | history.details(visit.id)
            | {"unknown": visit.verdict == "unknown", "clip": links.clip(history, visit)}
            for visit in [*([] if wanted.before else present), *ended]
        ]
