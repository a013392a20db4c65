"""Finds the views that the history has kept of a visit or a stranger, and names their visits."""

from dataclasses import dataclass

from streamrec.config import Config
from streamrec.errors import StreamrecError
from streamrec.gallery import Gallery
from streamrec.history import Filter, History, Visit, people
from streamrec.stages.media import unpack
from streamrec.stages.views import Sighting

STRANGER_VISITS = 5  # the best so many are enrolled


@dataclass(frozen=True, slots=True)
class PastFace:
    views: dict[str, list[Sighting]]  # by what messages call their visit
    visits: list[Visit]  # all that are known to show this face


def of_visit(history: History, number: int) -> PastFace:
    """A visit by a stranger stands for all the visits of that stranger."""
    visit = history.visit(number)
    theirs = history.visits(Filter(stranger=(visit.stranger,))) if visit.stranger else [visit]
    return PastFace(_views(history, [number]), [*theirs])


def of_stranger(history: History, number: int) -> PastFace:
    number = history.stranger(number)
    best = history.best_visits(number, STRANGER_VISITS)
    return PastFace(_views(history, best), [*history.visits(Filter(stranger=(number,)))])


def look_up(config: Config, visit: int | None, stranger: int | None) -> PastFace:
    with History.of(config) as history:
        face = of_visit(history, visit) if visit else of_stranger(history, stranger or 0)
    if not face.views:
        what = f"visit {visit}" if visit else f"stranger {stranger}"
        raise StreamrecError(f"{what} has no picture of the face that is clear enough to enrol")
    return face


def give_name(config: Config, visits: list[Visit], name: str) -> None:
    with Gallery(config.gallery) as gallery, History.of(config) as history:
        people.name_visits(history.file, [v.id for v in visits], gallery.person(name), name)


def withdraw_name(config: Config, visits: list[Visit], name: str) -> None:
    with History.of(config) as history:
        for visit in visits:
            if visit.name == name:
                people.correct(history.file, visit.track, None, None)


def label(visit: int) -> str:
    return f"visit {visit}"


def _views(history: History, visits: list[int]) -> dict[str, list[Sighting]]:
    return {label(n): views for n in visits if (views := unpack(history.views(n)))}
