"""The pictures of the visits of the moment, which the supervisor keeps for its workers."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from streamrec.protocol.events import GalleryChanged, Identified, Left, Published
from streamrec.protocol.history import Media

KEEP_S = 60.0  # after a track has left, for a worker that is slow to ask for its pictures
MAX_TRACKS = 200


@dataclass(slots=True)
class _Recent:
    media: Media
    person: int | None = None
    expires: float = math.inf


class RecentPictures:
    def __init__(self) -> None:
        self._recent: dict[str, _Recent] = {}

    def add(self, media: Media) -> None:
        if media.views or media.snapshot:
            self._recent.setdefault(media.track, _Recent(media)).media = media

    def follow(self, published: Iterable[Published], now: float) -> None:
        for event in published:
            match event:
                case Identified() if recent := self._recent.get(event.track):
                    recent.person = event.person
                case Left() if recent := self._recent.get(event.track):
                    recent.expires = now + KEEP_S
                case GalleryChanged(change="forgotten", person=person):
                    self._recent = {t: r for t, r in self._recent.items() if r.person != person}

    def expire(self, now: float) -> None:
        fresh = [(track, recent) for track, recent in self._recent.items() if recent.expires > now]
        self._recent = dict(fresh[-MAX_TRACKS:])

    def media(self, track: str) -> Media:
        recent = self._recent.get(track)
        return replace(recent.media, model=b"") if recent else Media(track)
