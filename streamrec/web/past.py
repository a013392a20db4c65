"""The API for visits, their pictures, and strangers.

With the history on, it has the last word, and memory adds the scores of the latest visits.
With it off, the same requests are answered from memory alone.
"""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import TypeVar, cast

from aiohttp import web

from streamrec.config import Config
from streamrec.history import Filter, History, NotRemembered, Visit, people
from streamrec.history.filters import parse_number
from streamrec.history.store import HOUR_S, OFF
from streamrec.web import access
from streamrec.web.faces import jpeg
from streamrec.web.forms import read_query
from streamrec.web.guard import Refusal
from streamrec.web.recent import RecentActivity
from streamrec.web.visits import MAX_ENDED, Description

MAX_VISITS = 10_000  # in one answer
MAX_LINK_LIFE_S = 30 * 86400

T = TypeVar("T")

_PICTURE = "{picture:face|snapshot}"
_FORGOTTEN: Description = {"corrected": False, "flaw": "", "crops": 0, "scores": []}


class Past:
    def __init__(self, config: Config, recent: RecentActivity) -> None:
        self._config, self._recent = config, recent

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/visits", self._visits),
            web.get("/api/timeline", self._timeline),
            web.get("/api/attendance", self._attendance),
            web.get("/api/strangers", self._strangers),
            web.delete("/api/visits/{number:[0-9]{1,18}}", self._erase_visit),
            web.delete("/api/strangers/{number:[0-9]{1,18}}", self._erase_stranger),
            web.get(f"/api/{_PICTURE}", self._picture),
            web.get(f"/api/{_PICTURE}/link", self._link),
            web.get(f"/pictures/{_PICTURE}.jpg", self._linked_picture, name="link"),
        ]

    async def _visits(self, request: web.Request) -> web.Response:
        wanted = Filter.parse(request.query.items() or [("limit", str(MAX_ENDED))])
        await self._recent.catch_up()
        if self._config.history or wanted.before:
            visits = await self._stored_visits(wanted)
        else:
            visits = self._recent.visits.recent(wanted)
        for visit in visits:
            if crops := len(self._recent.faces.of(visit["track"])):
                visit.update(crops=crops, has_face=True)
        return web.json_response(visits)

    async def _stored_visits(self, wanted: Filter) -> list[Description]:
        memory = self._recent.visits
        fresh = [] if wanted.before else memory.recent(wanted)
        # Room for those in view, who do not count towards the limit.
        most = MAX_VISITS + 1 if wanted.limit is None else min(wanted.limit, MAX_VISITS + 1)
        roomy = replace(wanted, limit=most + MAX_ENDED)
        stored = await self._in_history(lambda history: list(history.visits(roomy)))
        found = {visit.track: _joined(visit, memory.describe(visit.track)) for visit in stored}
        for visit in fresh:  # in view for long, or not written because the disk is full
            if visit["end"] is None or visit["id"] is None:
                found.setdefault(visit["track"], visit)
        newest = sorted(found.values(), key=lambda visit: -visit["start"])
        ended = [visit for visit in newest if visit["end"] is not None][:most]
        if len(ended) > MAX_VISITS:
            advice = 'Narrow the filters, or go page by page with "limit" and "before".'
            raise Refusal(400, f"over {MAX_VISITS} visits match. {advice}")
        present = [] if wanted.before else [v for v in reversed(newest) if v["end"] is None]
        return [*present, *ended]

    async def _timeline(self, request: web.Request) -> web.Response:
        wanted = Filter.parse(request.query.items())
        if (since := wanted.since) is None or wanted.limit is not None or wanted.before:
            raise Refusal(400, 'give "day" or "since", and neither "limit" nor "before"')
        if self._config.history:
            counts = await self._in_history(lambda history: history.hourly(wanted))
        else:
            await self._recent.catch_up()
            counts = Counter(
                (max(int((visit["start"] - since) / HOUR_S), 0), visit["verdict"])
                for visit in self._recent.visits.recent(wanted)
            )
        hours = [
            {"start": since + HOUR_S * hour, "verdict": verdict, "visits": visits}
            for (hour, verdict), visits in sorted(counts.items())
        ]
        return web.json_response(hours)

    async def _attendance(self, request: web.Request) -> web.Response:
        wanted = Filter.parse(request.query.items())
        sheet = await self._in_history(lambda history: history.attendance(wanted))
        return web.json_response([*map(asdict, sheet)])

    async def _strangers(self, request: web.Request) -> web.Response:
        wanted = Filter.parse(request.query.items())
        strangers = await self._in_history(lambda history: history.strangers(wanted))
        return web.json_response([*map(asdict, strangers)])

    async def _erase_visit(self, request: web.Request) -> web.Response:
        number = int(request.match_info["number"])
        await self._in_history(lambda h: people.erase_visits(h.file, [h.visit(number).id]))
        return web.Response(status=204)

    async def _erase_stranger(self, request: web.Request) -> web.Response:
        number = int(request.match_info["number"])
        await self._in_history(lambda h: people.erase_stranger(h.file, h.stranger(number)))
        return web.Response(status=204)

    async def _picture(self, request: web.Request) -> web.Response:
        track = await self._track(read_query(request, "track", "visit"))
        return await self._jpeg(track, request.match_info["picture"])

    async def _linked_picture(self, request: web.Request) -> web.Response:
        """The guard has checked the signature, which covers the track and the kind of picture."""
        return await self._jpeg(request.query["track"], request.match_info["picture"])

    async def _link(self, request: web.Request) -> web.Response:
        query = read_query(request, "track", "visit", "seconds")
        seconds = parse_number(query.get("seconds", str(access.LINK_LIFE_S)))
        if seconds > MAX_LINK_LIFE_S:
            raise Refusal(400, f"seconds: at most {MAX_LINK_LIFE_S}, which is 30 days")
        picture = cast(access.Picture, request.match_info["picture"])
        url = access.picture_link(self._config, await self._track(query), picture, seconds)
        return web.json_response({"url": url})

    async def _track(self, query: dict[str, str]) -> str:
        if ("track" in query) == ("visit" in query):
            raise Refusal(400, 'give either a "track", or the id of a "visit"')
        if "track" in query:
            return query["track"]
        number = parse_number(query["visit"])
        return await self._in_history(lambda history: history.visit(number).track)

    async def _jpeg(self, track: str, picture: str) -> web.Response:
        def stored(history: History) -> tuple[bool, bytes | None]:
            visit = next(history.visits(Filter(track=(track,))), None)
            read = history.face if picture == "face" else history.snapshot
            return bool(visit), read(visit.id) if visit else None

        listed, body = await self._in_history(stored) if self._config.history else (False, None)
        if not body:
            await self._recent.catch_up()
            erased = self._recent.visits.id_of(track) and not listed
            body = None if erased else await self._remembered(track, picture)
        if not body:
            raise Refusal(404, f"there is no {picture} of this visit")
        return web.Response(body=body, content_type="image/jpeg")

    async def _remembered(self, track: str, picture: str) -> bytes:
        recent = self._recent
        if picture == "face" and (sightings := recent.faces.of(track)):
            return jpeg(max((sighting.view for sighting in sightings), key=lambda v: v.quality))
        if recent.visits.is_open(track):
            await recent.fetch_media(track)
        media = recent.visits.media(track)
        return media.face if picture == "face" else media.snapshot

    async def _in_history(self, action: Callable[[History], T]) -> T:
        def act() -> T:
            with History.of(self._config) as history:
                return action(history)

        if not self._config.history:
            raise Refusal(404, OFF, "no_history")
        try:
            return await asyncio.to_thread(act)
        except NotRemembered as error:
            raise Refusal(404, str(error)) from None


def _joined(stored: Visit, remembered: Description | None) -> Description:
    visit = (remembered or _FORGOTTEN) | asdict(stored) | {"unknown": stored.verdict == "unknown"}
    if remembered:  # if the history keeps no pictures, memory does
        visit |= {key: True for key in ("has_face", "has_snapshot") if remembered[key]}
        # As when a stranger is named, which changes only the history.
        visit["corrected"] |= bool(remembered["end"]) and remembered["person"] != stored.person
    return visit
