"""Mends a gallery that gives a wrong name, or that has two entries for one person.

A face gets a wrong name for one of two reasons. Its own views are stored under that name, and then
they have to move. Or it merely resembles the person, and then it becomes their negative example.
Only the user can tell the two apart for certain, so the user may choose the clips that move.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from streamrec import people
from streamrec.adapters.terminal import counted
from streamrec.enrolment import likeness
from streamrec.enrolment.apply import KnownFaces
from streamrec.enrolment.choosing import Source
from streamrec.enrolment.faces import FoundFace
from streamrec.enrolment.plan import (
    EnrolPlan,
    describe_look_alike,
    own_clips,
    plan_for,
    resolve_name,
)
from streamrec.enrolment.request import EnrolRequest, NeedsForce
from streamrec.enrolment.sources import Sources
from streamrec.errors import StreamrecError
from streamrec.gallery import Clip, Gallery
from streamrec.gallery.fit import Fitter
from streamrec.gallery.store import Who


def key_of(clip: Clip) -> int:
    """What a user chooses a stored clip by."""
    return clip.views[0].id


def two_names(gallery: Gallery, request: EnrolRequest) -> tuple[str, str | None]:
    """The wrong name and the right one, as the gallery spells them."""
    gallery.person(wrong := resolve_name(gallery, request.wrong or ""))
    if (name := request.name and resolve_name(gallery, request.name)) == wrong:
        raise StreamrecError(f'"{wrong}" is the name that it was given. Who is it instead?')
    return wrong, name


def correct(sources: Sources) -> tuple[str, EnrolPlan | None, str]:
    """Returns the wrong name, what was enrolled under the right one if any, and a note.

    The request's `move` has the clips that leave; by default, those that plainly show the face.
    """
    fitter, request, known = sources.fitter, sources.request, KnownFaces(sources.fitter)
    config = fitter.recogniser.config
    with people.changing(config) as gallery:
        known.catch_up(gallery)
        wrong, name = two_names(gallery, request)
        person, face = gallery.person(wrong), sources.choose(own_clips(gallery, name))
        for each in filter(None, [person, gallery.find(name) if name else None]):
            fitter.fit([*gallery.clips(each), *face])  # slow, so before the gallery is locked
        with gallery.transaction():
            stored = own_clips(gallery, wrong)
            moved = _to_move(fitter, stored, face, request.move)
            kept = [clip for clip in stored if clip not in moved]
            plan = None
            if name:
                theirs = [Source(f"a clip that was {wrong}'s", [FoundFace(c)]) for c in moved]
                plan = plan_for(fitter, gallery, name, sources.found + theirs, request.force)
                if plan.outliers:
                    raise NeedsForce(f"{plan.outliers[0].label}: its face is unlike the others")
                if not request.force and (conflict := known.conflict(plan, but=wrong)):
                    raise conflict
                _drop_vetoes(fitter, gallery, name, face)
            if kept:
                gallery.remove_clips(person, moved)
                gallery.add(wrong, [replace(clip, negative=True) for clip in face])
            elif name:
                (gallery.merge if gallery.find(name) else gallery.rename)(wrong, name)
            if name:
                gallery.add(name, [*moved, *face])
    if kept:
        note = _describe_move(moved, wrong, name) + describe_look_alike(fitter, wrong, kept, face)
        return wrong, plan, note + people.correct_visits(fitter, wrong, name, face, moved)
    if not name:
        people.forget(config, person, keep_look_alikes=True)
    fate = f"they are {name}'s now" if name else "they are erased"
    return wrong, plan, f"All of {wrong}'s views showed this face, so {fate}, and {wrong} is gone."


def _to_move(
    fitter: Fitter, stored: list[Clip], face: list[Clip], keys: Collection[int] | None
) -> list[Clip]:
    if keys is None:
        return likeness.plainly_of(fitter, stored, face)
    if unknown := set(keys) - set(map(key_of, stored)):
        raise StreamrecError(f"the stored views have changed: {min(unknown)} is gone. Start again.")
    return [clip for clip in stored if key_of(clip) in keys]


def _describe_move(moved: list[Clip], wrong: str, name: str | None) -> str:
    if not (count := sum(len(clip.views) for clip in moved)):
        return ""
    views = f"{counted(count, 'view')} of this face"
    return f"Moved {views} from {wrong} to {name}. " if name else f"Took {views} from {wrong}. "


def merge(fitter: Fitter, who: Who, kept: Who, force: bool = False) -> None:
    """Two entries are one person, who keeps the name of `kept`."""
    with people.changing(fitter.recogniser.config) as gallery:
        person, heir = gallery.person(who), gallery.person(kept)
        name, into = gallery.name(person), gallery.name(heir)
        first, second = own_clips(gallery, name), own_clips(gallery, into)
        comparable = first and second and fitter.method.knows_turned_heads and not force
        if comparable and not likeness.same(fitter, first, second):
            raise NeedsForce(f'"{name}" and "{into}" seem to be two people')
        for each in person, heir:
            fitter.fit(gallery.clips(each))  # slow, so before the gallery is locked
        with gallery.transaction():
            # Either may have been renamed or forgotten meanwhile.
            name, into = (gallery.name(gallery.person(each)) for each in (person, heir))
            _drop_vetoes(fitter, gallery, into, first)
            _drop_vetoes(fitter, gallery, name, second)
            gallery.merge(name, into)


def _drop_vetoes(fitter: Fitter, gallery: Gallery, name: str, face: Sequence[Clip]) -> None:
    """The face is theirs, so a negative example that shows it would keep them from being named."""
    if person := gallery.find(name):
        bar = likeness.SAME if fitter.method.knows_turned_heads else 0
        gallery.remove_clips(person, likeness.vetoing(fitter, gallery.clips(person), face, bar))
