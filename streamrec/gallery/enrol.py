"""Stores a person's clips, unless that would give a face two names or a name two faces."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from streamrec.config.values import clean_name
from streamrec.dynamics import Arma
from streamrec.errors import StreamrecError
from streamrec.gallery import Clip, Gallery
from streamrec.gallery.fit import Fitter, load_view
from streamrec.gallery.watcher import everyone_in, fitted
from streamrec.stages.decision import People
from streamrec.stages.enrolment import Appraisal, appraise
from streamrec.stages.recogniser import Method


class NeedsForce(StreamrecError):
    """The face and the name do not seem to go together."""


def coherent(
    fitter: Fitter, found: Sequence[tuple[str, Clip]], force: bool = False
) -> tuple[list[Clip], list[str]]:
    """Of (source, clip) pairs, the clips to keep; and a note on each that shows someone else."""
    clips = [clip for _, clip in found]
    if force or len(clips) < 3 or clips[0].negative:
        return clips, []
    groups = _groups(fitter, _likeness(fitter, clips))
    main = groups == np.bincount(groups).argmax()
    if 2 * main.sum() <= len(clips):  # nothing shows which of them is the person
        return clips, []
    notes = [f"{source}: its face is unlike the others" for source, _ in compress(found, ~main)]
    return list(compress(clips, main)), notes


def enrol(fitter: Fitter, name: str, clips: Sequence[Clip], force: bool = False) -> Appraisal:
    """Store all of the clips under the name, or nothing, and appraise all that the name has."""
    name, path = clean_name(name), fitter.recogniser.config.gallery
    negative = any(clip.negative for clip in clips)
    # The slow part comes first, before the gallery is locked or made.
    with Gallery(path, missing_ok=not negative) as gallery:
        if negative:
            gallery.person(name)
        for clip in [*clips, *_clips_of(gallery, name)]:
            fitter.samples(clip)
        checked = gallery.revisions()
        if not force:
            _check_faces(gallery, fitter, name, clips)
    with Gallery(path, create=not negative) as gallery, gallery.together():
        if negative:
            gallery.person(name)
        if not force and gallery.revisions() != checked:  # another enrolment came in between
            _check_faces(gallery, fitter, name, clips)
        person = gallery.add(name, clips)
        if not fitted(gallery, fitter, person, gallery.revisions()[person][1]):
            raise StreamrecError(f'every view of "{name}" is damaged. Enrol them again first.')
        own = [clip for clip in gallery.clips(person) if not clip.negative]
    return appraise([[load_view(view) for view in clip.views] for clip in own])


def known_as(people: People, method: Method, model: Arma) -> str | None:
    """The name that this face is enrolled under already."""
    for match in people.closest(model, count=1):
        if match.distance <= method.rule.duplicate * method.threshold and not match.vetoed:
            return match.name
    return None


def _clips_of(gallery: Gallery, name: str) -> list[Clip]:
    person = gallery.find(name)
    return [] if person is None else gallery.clips(person)


def _check_faces(gallery: Gallery, fitter: Fitter, name: str, clips: Sequence[Clip]) -> None:
    people = People(fitter.method.metric, everyone_in(gallery, fitter))
    _refuse_known_faces(fitter, people, name, clips)
    if own := [clip for clip in clips if not clip.negative]:
        stored = [clip for clip in _clips_of(gallery, name) if not clip.negative]
        _refuse_mixed_faces(fitter, name, own, stored)


def _refuse_known_faces(fitter: Fitter, people: People, name: str, clips: Sequence[Clip]) -> None:
    """A face may not have two names, nor be a negative example of itself."""
    for clip in clips:
        known = known_as(people, fitter.method, fitter.fit([clip]).models[0])
        if clip.negative and known == name:
            raise NeedsForce(f'this face looks like "{name}" in person, not like a look-alike')
        if not clip.negative and known not in (None, name):
            raise NeedsForce(f'this face is already enrolled as "{known}"')


def _refuse_mixed_faces(fitter: Fitter, name: str, clips: list[Clip], stored: list[Clip]) -> None:
    """A name may not have two faces, or the stranger among them would be given it."""
    if len(clips) + len(stored) < 2:
        return
    likeness, new = _likeness(fitter, [*clips, *stored]), len(clips)
    if stored and likeness[:new, new:].max() < fitter.method.same_face_enrolling:
        raise NeedsForce(f'this face is unlike the one that is enrolled as "{name}"')
    if new == 1:  # it has just passed a stricter test
        return
    groups = _groups(fitter, likeness)
    if not set(groups[:new]) <= set(groups[new:] if stored else groups[:1]):
        raise NeedsForce("the sources do not all show the same face")


def _likeness(fitter: Fitter, clips: Sequence[Clip]) -> NDArray[np.float64]:
    """The cosine between the faces of each two clips."""
    faces = np.array([fitter.fit([clip]).models[0].observation[:, 0] for clip in clips])
    return np.asarray(np.abs(faces @ faces.T))


def _groups(fitter: Fitter, likeness: NDArray[np.float64]) -> NDArray[np.int32]:
    """A group number for each clip. Clips that are alike, even through others, share one."""
    from scipy.sparse.csgraph import connected_components  # slow to import

    alike = likeness >= fitter.method.rule.other_day * fitter.method.same_face_enrolling
    return np.asarray(connected_components(alike)[1])
