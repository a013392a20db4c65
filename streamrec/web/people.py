"""The API for the gallery. A person's URL holds their number, since a name may be `..` or `a/b`."""

import asyncio
import base64
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, TypeVar

from aiohttp import web

from streamrec import people
from streamrec.config import Config
from streamrec.config.values import Name, Section
from streamrec.enrolment.appraisal import appraise
from streamrec.gallery import Clip, Gallery, StoredView, positives
from streamrec.gallery.fit import best_view, load_view
from streamrec.gallery.store import NOT_ENROLLED, NameTaken
from streamrec.history import NotRemembered
from streamrec.stages.media import jpeg
from streamrec.web.forms import checked, read_json
from streamrec.web.guard import Refusal
from streamrec.web.visits import erased

T = TypeVar("T")

PERSON = "/api/people/{person:[0-9]{1,18}}"
_VIEW = PERSON + "/views/{view:[0-9]{1,18}}"
UNDO_S = 120.0  # for which a removed view stays in memory


class _Renaming(Section):
    name: Name


class PeopleRoutes:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._removed: dict[tuple[int, int], Clip] = {}  # by person and view

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/people", self._list),
            web.get(PERSON, self._show),
            web.patch(PERSON, self._rename),
            web.delete(PERSON, self._forget),
            web.get(PERSON + "/portrait", self._portrait),
            web.delete(PERSON + "/learnt", self._unlearn),
            web.delete(_VIEW, self._remove_view),
            web.put(_VIEW, self._put_view_back),
        ]

    async def _list(self, _: web.Request) -> web.Response:
        return web.json_response(await self._in_gallery(_everyone))

    async def _show(self, request: web.Request) -> web.Response:
        person = await self._person(request)
        return web.json_response(await self._in_gallery(lambda g: _described(g, person)))

    async def _portrait(self, request: web.Request) -> web.Response:
        person = await self._person(request)
        if not (own := positives(await self._in_gallery(lambda g: g.clips(person)))):
            raise Refusal(404, "every view of this person is damaged")
        return web.Response(body=_jpeg(best_view(own)), content_type="image/jpeg")

    async def _rename(self, request: web.Request) -> web.Response:
        new = checked(_Renaming, await read_json(request)).name
        try:
            await asyncio.to_thread(people.rename, self._config, await self._person(request), new)
        except NameTaken as error:
            raise Refusal(400, str(error), "name_taken") from None
        return web.Response(status=204)

    async def _forget(self, request: web.Request) -> web.Response:
        person = await self._person(request)
        done = await asyncio.to_thread(people.forget, self._config, person)
        self._removed = {key: clip for key, clip in self._removed.items() if key[0] != person}
        return erased(done)

    async def _unlearn(self, request: web.Request) -> web.Response:
        _, notes = await asyncio.to_thread(
            people.unlearn, self._config, await self._person(request)
        )
        return erased(people.Erasure(notes=notes))

    async def _remove_view(self, request: web.Request) -> web.Response:
        key = await self._person(request), int(request.match_info["view"])
        self._removed[key] = await asyncio.to_thread(people.remove_view, self._config, *key)
        asyncio.get_running_loop().call_later(UNDO_S, lambda: self._removed.pop(key, None))
        return web.Response(status=204)

    async def _put_view_back(self, request: web.Request) -> web.Response:
        key = person, _ = await self._person(request), int(request.match_info["view"])
        if not (clip := self._removed.get(key)):
            raise Refusal(404, f"a view can be put back only within {UNDO_S:g} s")
        await self._in_gallery(lambda gallery: gallery.put_back(person, clip))
        self._removed.pop(key, None)
        return web.Response(status=204)

    async def _person(self, request: web.Request) -> int:
        """The id in the URL, which must be someone's."""
        person = int(request.match_info["person"])
        await self._in_gallery(lambda gallery: name_of(gallery, person))
        return person

    async def _in_gallery(self, action: Callable[[Gallery], T]) -> T:
        """In a thread, since another writer may hold the file for seconds."""

        def act() -> T:
            with Gallery(self._config.gallery, missing_ok=True) as gallery:
                return action(gallery)

        return await asyncio.to_thread(act)


def name_of(gallery: Gallery, person: int) -> str:
    if gallery.find(person) is None:
        raise NotRemembered(NOT_ENROLLED)
    return gallery.name(person)


def jpeg_text(view: StoredView) -> str:
    return base64.b64encode(_jpeg(view)).decode()


def _jpeg(view: StoredView) -> bytes:
    return jpeg(load_view(view).crop, 88)


def _everyone(gallery: Gallery) -> list[dict[str, Any]]:
    numbers = {name: person for person, name in gallery.names().items()}
    return [{"id": numbers[p.name], **asdict(p)} for p in gallery.people() if p.name in numbers]


def _described(gallery: Gallery, person: int) -> dict[str, Any]:
    clips = gallery.clips(person)
    own = positives(clips)
    appraisal = asdict(appraise(own)) if own else {"grade": None, "tips": []}
    views = [view for clip in clips for view in _views(clip)]
    learnt = [view for clip in gallery.learnt(person) for view in _views(clip)]
    return appraisal | {
        "id": person,
        "name": gallery.name(person),
        "views": views,
        "learnt": learnt,
    }


def _views(clip: Clip) -> list[dict[str, Any]]:
    return [
        {
            "id": view.id,
            "negative": clip.negative,
            "added": clip.added,
            "quality": round(view.quality, 2),
            "jpeg": jpeg_text(view),
            **(asdict(clip.origin) if clip.origin else {}),
        }
        for view in clip.views
    ]
