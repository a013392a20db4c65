"""CompreFace's recognition API, as far as Double Take and CompreFace's Python SDK use it.

Its "subject" is a person, and its "image" is one of their clips. `guard` takes its `x-api-key` and
words its errors.
"""

import asyncio
import math
from typing import Any, NamedTuple
from uuid import UUID

from aiohttp import web
from pydantic import BaseModel, NonNegativeInt, PositiveInt

from streamrec import people
from streamrec.config import Config
from streamrec.config.values import Name
from streamrec.gallery import Gallery, positives
from streamrec.gallery.store import NameTaken
from streamrec.web.enrol import EnrolRoutes
from streamrec.web.forms import checked, read_json, read_query
from streamrec.web.guard import COMPREFACE, Refusal
from streamrec.web.recognise import RecogniseRoutes

MATCH_SIMILARITY = 0.6  # from which Double Take, at its defaults, calls a face a match


# These are no `Section`s, which would refuse a client's other keys, and drop a blank subject.
class _Subject(BaseModel):
    subject: Name


class _Query(BaseModel):
    subject: Name | None = None
    limit: NonNegativeInt = 0
    page: NonNegativeInt = 0
    size: PositiveInt = 20


class _Image(NamedTuple):
    id: str
    subject: str
    views: list[int]

    def described(self) -> dict[str, str]:
        return {"image_id": self.id, "subject": self.subject}


class CompreFaceRoutes:
    def __init__(
        self, config: Config, recognising: RecogniseRoutes, enrolling: EnrolRoutes
    ) -> None:
        self._config, self._recognising, self._enrolling = config, recognising, enrolling

    def routes(self) -> list[web.RouteDef]:
        faces, subjects = f"{COMPREFACE}/faces", f"{COMPREFACE}/subjects"
        return [
            web.post(f"{COMPREFACE}/recognize", self._recognise),
            web.post(faces, self._add_image),
            web.get(faces, self._list_images),
            web.delete(faces, self._delete_images),
            web.delete(faces + "/{image}", self._delete_image),
            web.post(subjects, self._add_subject),
            web.get(subjects, self._list_subjects),
            web.get(subjects + "/", self._list_subjects),  # as CompreFace's manual spells it
            web.put(subjects + "/{subject:.+}", self._rename_subject),
            web.delete(subjects + "/{subject:.+}", self._delete_subject),
            web.delete(subjects, self._delete_subjects),
        ]

    async def _recognise(self, request: web.Request) -> web.Response:
        limit = _query(request).limit
        if not (faces := _accepted(await self._recognising.identify(request))["faces"]):
            raise Refusal(400, "no face was found in the picture", "no_face")
        faces.sort(key=lambda face: math.prod(face["box"][2:]), reverse=True)
        return web.json_response({"result": [result(face) for face in faces[: limit or None]]})

    async def _add_image(self, request: web.Request) -> web.Response:
        if not (subject := _query(request).subject):
            raise Refusal(400, 'say who this is, with "?subject=NAME"')
        answer = _accepted(await self._enrolling.enrol_file(request, subject))
        (clip,) = answer["stored"] + answer["repeated"]
        if clip["key"] is None:
            raise Refusal(409, "this face was deleted while it was being enrolled")
        added = {"image_id": _image_id(answer["id"], clip["key"]), "subject": answer["name"]}
        return web.json_response(added, status=201)

    async def _list_images(self, request: web.Request) -> web.Response:
        query = _query(request)
        images = await asyncio.to_thread(self._images, query.subject)
        page = images[query.page * query.size :][: query.size]
        return web.json_response(
            {
                "faces": [image.described() for image in page],
                "page_number": query.page,
                "page_size": query.size,
                "total_pages": math.ceil(len(images) / query.size),
                "total_elements": len(images),
            }
        )

    async def _delete_images(self, request: web.Request) -> web.Response:
        read_query(request, "subject")  # since a misspelt one would mean everybody
        images = await asyncio.to_thread(self._images, _query(request).subject)
        if images:
            await asyncio.to_thread(self._remove, images)
        return web.json_response({"deleted": len(images)})

    async def _delete_image(self, request: web.Request) -> web.Response:
        for image in await asyncio.to_thread(self._images):
            if image.id == request.match_info["image"]:
                await asyncio.to_thread(self._remove, [image])
                return web.json_response(image.described())
        raise Refusal(404, "no image has this id", "no_image")

    async def _add_subject(self, _: web.Request) -> web.Response:
        raise Refusal(400, "a subject needs a face. Adding their first one makes the subject.")

    async def _list_subjects(self, _: web.Request) -> web.Response:
        return web.json_response({"subjects": await asyncio.to_thread(self._names)})

    async def _rename_subject(self, request: web.Request) -> web.Response:
        name, new = await self._subject(request), checked(_Subject, await read_json(request))
        try:
            await asyncio.to_thread(people.rename, self._config, name, new.subject)
        except NameTaken as error:
            raise Refusal(400, str(error), "name_taken") from None
        return web.json_response({"updated": True})

    async def _delete_subject(self, request: web.Request) -> web.Response:
        name = await self._subject(request)
        return web.json_response({"subject": name} | await asyncio.to_thread(self._forget, [name]))

    async def _delete_subjects(self, request: web.Request) -> web.Response:
        if request.query:
            raise Refusal(400, "this deletes everybody. To delete one subject, use /subjects/NAME.")
        names = await asyncio.to_thread(self._names)
        notes = await asyncio.to_thread(self._forget, names)
        return web.json_response({"deleted": len(names), **notes})

    async def _subject(self, request: web.Request) -> str:
        subject = checked(_Subject, dict(request.match_info)).subject
        if not (names := await asyncio.to_thread(self._names, subject)):
            raise Refusal(404, f'nobody called "{subject}" is enrolled', "no_subject")
        return names[0]

    # The rest run in a thread, since another writer may hold the gallery for seconds.

    def _names(self, subject: str | None = None) -> list[str]:
        """Everyone's, or the one that is meant: Double Take writes "Ada" as "ada"."""
        with Gallery(self._config.gallery, missing_ok=True) as gallery:
            if subject is None:
                return [person.name for person in gallery.people()]
            return [subject] if gallery.find(subject) else sorted(gallery.namesakes(subject))[:1]

    def _images(self, subject: str | None = None) -> list[_Image]:
        names = self._names(subject)
        with Gallery(self._config.gallery, missing_ok=True) as gallery:
            return [
                _Image(_image_id(person, clip.views[0].id), name, [v.id for v in clip.views])
                for name in names
                if (person := gallery.find(name))
                for clip in positives(gallery.clips(person))
            ]

    def _remove(self, images: list[_Image]) -> None:
        """Whoever has no image left leaves the gallery, but keeps their visits.

        Double Take deletes all of a person's images, and adds them again, just to drop one.
        """
        with people.changing(self._config) as gallery, gallery.transaction():
            for name in {image.subject for image in images}:
                person = gallery.person(name)
                views = [view for image in images if image.subject == name for view in image.views]
                gallery.remove_views(person, views)
                if not positives(gallery.clips(person)):
                    gallery.forget(name, "removed")

    def _forget(self, names: list[str]) -> dict[str, list[str]]:
        notes = [note for name in names for note in people.forget(self._config, name).notes]
        return {"notes": notes} if notes else {}


def result(face: dict[str, Any]) -> dict[str, Any]:
    """A face without a name has no subject at all, so no client's limit can make it a match."""
    x, y, width, height = face["box"]
    corners = {"x_min": x, "y_min": y, "x_max": x + width, "y_max": y + height}
    similarity = round(max(face["confidence"] or 0, MATCH_SIMILARITY), 5)
    return {
        "box": {"probability": round(face["score"], 5), **corners},
        "subjects": [{"subject": face["name"], "similarity": similarity}] if face["name"] else [],
    }


def _image_id(person: int, key: int) -> str:
    """With the person's id, since another gallery gives the same key to someone else's clip."""
    return str(UUID(int=person << 64 | key))


def _query(request: web.Request) -> _Query:
    return checked(_Query, dict(request.query))


def _accepted(answer: dict[str, Any]) -> dict[str, Any]:
    if "error" in answer:
        raise Refusal(400, answer["error"], answer["code"])
    return answer
