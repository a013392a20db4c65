"""Mends a gallery that gives a wrong name, or that has two entries for one person.

A face gets a wrong name for one of two reasons. Its own views are stored under that name, and then
they have to move. Or it merely resembles the person, and then it becomes their negative example.
Only the user can tell the two apart for certain, so the user may choose the clips that move.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from streamrec.errors import StreamrecError
from streamrec.gallery import Clip, Gallery, forgetting, positives
from streamrec.gallery.enrol import (
    EnrolPlan,
    NeedsForce,
    Registry,
    SourceClip,
    is_alike,
    likeness_of,
    plan_enrolment,
    remove_clips,
    resolve_name,
    vetoing,
)
from streamrec.gallery.fit import Fitter
from streamrec.history import History, people
from streamrec.stages import likeness


@dataclass(frozen=True, slots=True)
class Correction:
    wrong: str  # the name that the face was given
    enrolled: EnrolPlan | None  # under the right name, if there is one
    moved: int  # views that were taken from `wrong`
    remains: bool  # whether any are left
    alike: bool = False  # those are so like the face that the mistake may recur

    def __str__(self) -> str:
        wrong, name = self.wrong, self.enrolled.name if self.enrolled else None
        if not self.remains:
            fate = f"they are {name}'s now" if name else "they are erased"
            return f"All of {wrong}'s views showed this face, so {fate}, and {wrong} is gone."
        views = f"{self.moved} view{'s' * (self.moved != 1)} of this face"
        done = f"Moved {views} from {wrong} to {name}" if name else f"Took {views} from {wrong}"
        return f"{f'{done}. ' * bool(self.moved)}{describe_look_alike(wrong, self.alike)}"


def describe_look_alike(name: str, alike: bool) -> str:
    """What can be promised once a face is the person's negative example."""
    stored = f"This face is stored as a look-alike of {name}."
    if alike:
        return f"{stored} It is so like {name}'s own views that it may still be named {name}."
    return f"{stored} A face that is closer to it than to {name} does not get that name."


def key_of(clip: Clip) -> int:
    """What a user chooses a stored clip by."""
    return clip.views[0].id


def clips_of_face(fitter: Fitter, stored: Sequence[Clip], face: Sequence[Clip]) -> list[Clip]:
    """The stored clips that plainly show this face, and those of the same person as they."""
    if not (stored and fitter.method.knows_turned_heads):
        return []
    bar = likeness.bar(fitter.method, likeness.PLAINLY_SAME)
    return [
        stored[place]
        for group in likeness.groups(fitter.method, [*map(fitter.samples, stored)])
        if likeness_of(fitter, [stored[place] for place in group], face) >= bar
        for place in group
    ]


def two_names(gallery: Gallery, wrong: str, name: str | None) -> tuple[str, str | None]:
    """The wrong name and the right one, as the gallery spells them."""
    wrong, name = resolve_name(gallery, wrong), name and resolve_name(gallery, name)
    if name == wrong:
        raise StreamrecError(f'"{wrong}" is the name that it was given. Who is it instead?')
    return wrong, name


def correct(
    fitter: Fitter,
    wrong: str,
    name: str | None,
    found: Sequence[SourceClip],
    move: Collection[int] | None = None,
    force: bool = False,
) -> Correction:
    """The face that was found is not `wrong`, but `name` or nobody's.

    `move` holds the key of each clip of `wrong` that shows it; by default, those that plainly do.
    """
    config, registry = fitter.recogniser.config, Registry(fitter)
    face = [each.clip for each in found]
    with Gallery(config.gallery) as gallery:
        registry.catch_up(gallery)
        wrong, name = two_names(gallery, wrong, name)
        person = gallery.person(wrong)
        for each in filter(None, [person, gallery.find(name) if name else None]):
            fitter.fit([*gallery.clips(each), *face])  # slow, so before the gallery is locked
        with gallery.transaction():
            stored = positives(gallery.clips(person))
            moved = clips_of_face(fitter, stored, face) if move is None else _chosen(stored, move)
            kept = [clip for clip in stored if clip not in moved]
            enrolled = None
            if name:
                theirs = [SourceClip(f"a clip that was {wrong}'s", clip) for clip in moved]
                enrolled = _checked(fitter, gallery, name, [*found, *theirs], force)
                if not force:
                    registry.check(enrolled, but=wrong)
                _drop_vetoes(fitter, gallery, name, face)
            if kept:
                remove_clips(gallery, person, moved)
                gallery.add(wrong, [replace(clip, negative=True) for clip in face])
            elif name:
                (gallery.merge if gallery.find(name) else gallery.rename)(wrong, name)
            heir = gallery.add(name, [*moved, *face]) if name else None
        if kept and moved:
            forgetting.scrub(gallery)
    if not kept and name and heir:
        _pass_on_visits(fitter, person, wrong, heir, name)
    elif not kept:
        forgetting.forget(config, wrong, keep_look_alikes=True)
    alike = bool(kept) and is_alike(fitter, kept, face)
    return Correction(wrong, enrolled, sum(len(clip.views) for clip in moved), bool(kept), alike)


def merge(fitter: Fitter, name: str, into: str, force: bool = False) -> None:
    """Two entries are one person, who is to be called `into`."""
    with Gallery(fitter.recogniser.config.gallery) as gallery:
        person, heir = gallery.person(name), gallery.person(into)
        first, second = positives(gallery.clips(person)), positives(gallery.clips(heir))
        comparable = first and second and not force
        if comparable and likeness_of(fitter, first, second) < likeness.bar(fitter.method):
            raise NeedsForce(f'"{name}" and "{into}" seem to be two people')
        for each in person, heir:
            fitter.fit(gallery.clips(each))  # slow, so before the gallery is locked
        with gallery.transaction():
            _drop_vetoes(fitter, gallery, into, first)
            _drop_vetoes(fitter, gallery, name, second)
            gallery.merge(name, into)
            into = gallery.revisions()[heir][0]
    _pass_on_visits(fitter, person, name, heir, into)


def _chosen(stored: list[Clip], keys: Collection[int]) -> list[Clip]:
    if unknown := set(keys) - set(map(key_of, stored)):
        raise StreamrecError(f"the stored views have changed: {min(unknown)} is gone. Start again.")
    return [clip for clip in stored if key_of(clip) in keys]


def _checked(
    fitter: Fitter, gallery: Gallery, name: str, found: list[SourceClip], force: bool
) -> EnrolPlan:
    planned = plan_enrolment(fitter, gallery, name, found, force)
    if planned.outliers:
        raise NeedsForce(f"{planned.outliers[0].label}: its face is unlike the others")
    return planned


def _drop_vetoes(fitter: Fitter, gallery: Gallery, name: str, face: Sequence[Clip]) -> None:
    """The face is theirs, so a negative example that shows it would keep them from being named."""
    if person := gallery.find(name):
        remove_clips(gallery, person, vetoing(fitter, gallery.clips(person), face))


def _pass_on_visits(fitter: Fitter, person: int, old: str, heir: int, name: str) -> None:
    """A daemon does this too, but none may be running."""
    with suppress(StreamrecError), History(fitter.recogniser.config.history_path) as history:
        if heir == person:
            people.rename(history.file, person, old, name)
        else:
            people.merge(history.file, person, heir, name)
