"""The API for the gallery. A person's URL holds their number, since a name may be `..` or `a/b`."""

import asyncio
import base64
import logging
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, TypeVar

from aiohttp import web

from streamrec.config import Config
from streamrec.config.values import Name, Section
from streamrec.gallery import Clip, Gallery
from streamrec.gallery.fit import load_view
from streamrec.gallery.forgetting import forget
from streamrec.web.faces import jpeg, portrait
from streamrec.web.forms import checked, read_json
from streamrec.web.guard import Refusal

T = TypeVar("T")

log = logging.getLogger(__name__)

_PERSON = "/api/people/{person:[0-9]{1,18}}"


class _Renaming(Section):
    name: Name


class People:
    def __init__(self, config: Config) -> None:
        self._config = config

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/people", self._list),
            web.get(_PERSON, self._show),
            web.patch(_PERSON, self._rename),
            web.delete(_PERSON, self._forget),
            web.get(_PERSON + "/portrait", self._portrait),
            web.delete(_PERSON + "/views/{view:[0-9]{1,18}}", self._remove_view),
        ]

    async def _list(self, _: web.Request) -> web.Response:
        return web.json_response(await self._in_gallery(_everyone))

    async def _show(self, request: web.Request) -> web.Response:
        def describe(gallery: Gallery, name: str) -> dict[str, Any]:
            person = gallery.person(name)
            views = [view for clip in gallery.clips(person) for view in _views(clip)]
            return {"id": person, "name": name, "views": views}

        return web.json_response(await self._with_person(request, describe))

    async def _portrait(self, request: web.Request) -> web.Response:
        clips = await self._with_person(request, lambda g, name: g.clips(g.person(name)))
        views = [view for clip in clips if not clip.negative for view in clip.views]
        if not views:
            raise Refusal(404, "every view of this person is damaged")
        best = max(views, key=lambda view: view.quality)  # before decoding, for there may be many
        return portrait(load_view(best))

    async def _rename(self, request: web.Request) -> web.Response:
        new = checked(_Renaming, await read_json(request)).name
        await self._with_person(request, lambda gallery, name: gallery.rename(name, new))
        return web.Response(status=204)

    async def _forget(self, request: web.Request) -> web.Response:
        done = await self._with_person(request, lambda _, name: forget(self._config, name))
        for note in done.notes:
            log.warning("%s", note)
        return web.Response(status=204)

    async def _remove_view(self, request: web.Request) -> web.Response:
        view = int(request.match_info["view"])
        await self._with_person(request, lambda gallery, name: gallery.remove_view(name, view))
        return web.Response(status=204)

    async def _with_person(self, request: web.Request, action: Callable[[Gallery, str], T]) -> T:
        def act(gallery: Gallery) -> T:
            if not (found := gallery.revisions().get(int(request.match_info["person"]))):
                raise Refusal(404, "this person is not enrolled")
            return action(gallery, found[0])

        return await self._in_gallery(act)

    async def _in_gallery(self, action: Callable[[Gallery], T]) -> T:
        """In a thread, since another writer may hold the file for seconds."""

        def act() -> T:
            with Gallery(self._config.gallery, missing_ok=True) as gallery:
                return action(gallery)

        return await asyncio.to_thread(act)


def _everyone(gallery: Gallery) -> list[dict[str, Any]]:
    numbers = {name: person for person, (name, _) in gallery.revisions().items()}
    return [{"id": numbers[p.name], **asdict(p)} for p in gallery.people() if p.name in numbers]


def _views(clip: Clip) -> list[dict[str, Any]]:
    return [
        {
            "id": view.id,
            "negative": clip.negative,
            "added": clip.added,
            "quality": round(view.quality, 2),
            "jpeg": base64.b64encode(jpeg(load_view(view))).decode(),
        }
        for view in clip.views
    ]
