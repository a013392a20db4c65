"""Stores a person's clips, unless that would give a face two names or a name two faces.

The slow part, `plan_enrolment`, looks at one person and locks nothing, so it can run in any
process. A `Registry` then checks plans against everyone else, and stores them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from streamrec.config.values import clean_name
from streamrec.dynamics import Arma
from streamrec.errors import StreamrecError
from streamrec.gallery import Clip, Gallery, positives
from streamrec.gallery.fit import Fitted, Fitter, appraisal_of
from streamrec.gallery.names import new_name
from streamrec.gallery.store import Revisions
from streamrec.gallery.watcher import fitted
from streamrec.protocol.codec import encode
from streamrec.stages import likeness
from streamrec.stages.decision import Enrolled, People
from streamrec.stages.enrolment import Appraisal
from streamrec.stages.recogniser import Method

MAX_OUTLIER_SHARE = 0.4  # of the sources; with more, it is not plain which face is meant
SOURCES_NAMED = 3  # in a message


class NeedsForce(StreamrecError):
    """The face and the name do not seem to go together."""


class KnownFace(NeedsForce):
    """The face is enrolled, under the name `known`."""

    def __init__(self, message: str, known: str) -> None:
        super().__init__(message)
        self.known = known


class MixedFolders(NeedsForce):
    """Different folders show different people."""


class Outdated(StreamrecError):
    """The person has changed since their plan was made."""


@dataclass(frozen=True, slots=True)
class SourceClip:
    """What one source showed of the person."""

    label: str
    clip: Clip
    folder: str = ""  # the folder, or sub-folder, in which it was found


@dataclass(frozen=True, slots=True)
class EnrolPlan:
    """All that enrolling one person comes to."""

    name: str
    new: tuple[SourceClip, ...]
    repeated: tuple[SourceClip, ...]  # the person has these already
    outliers: tuple[SourceClip, ...]  # these show someone else
    models: tuple[Arma, ...]  # one for each new clip
    fit: Fitted  # of the person, with the new clips
    appraisal: Appraisal
    revision: int | None  # of the person that it adds to
    alike: bool  # the new clips are negative examples, but so like the person that they may fail
    vetoes: tuple[Clip, ...]  # the person's negative examples that plainly show a new clip's face
    also: str | None = None  # another name that the face has, if it was stored all the same


def plan_enrolment(
    fitter: Fitter, gallery: Gallery, name: str, found: Sequence[SourceClip], force: bool = False
) -> EnrolPlan:
    negative = any(each.clip.negative for each in found)
    with gallery.reading():
        name = resolve_name(gallery, name)
        person = gallery.person(name) if negative else gallery.find(name)
        stored = [] if person is None else gallery.clips(person)
        revision = None if person is None else gallery.revision(person)
    if negative and not positives(stored):
        raise StreamrecError(f'every view of "{name}" is damaged. Enrol them again first.')
    new, repeated = _split_repeats(found, stored)
    outliers = (
        [] if force or negative else find_outliers(fitter, name, new, repeated, positives(stored))
    )
    new = [each for each in new if each not in outliers]
    faces = positives([each.clip for each in new]) if fitter.method.knows_turned_heads else []
    vetoes = [c for face in faces for c in vetoing(fitter, stored, [face], likeness.PLAINLY_SAME)]
    clips = [*(clip for clip in stored if clip not in vetoes), *(each.clip for each in new)]
    return EnrolPlan(
        name,
        tuple(new),
        tuple(repeated),
        tuple(outliers),
        tuple(fitter.fit([each.clip]).models[0] for each in new),
        fitter.fit(clips),
        appraisal_of(positives(clips)),
        revision,
        negative and is_alike(fitter, positives(stored), [each.clip for each in found]),
        tuple(clip for clip in stored if clip in vetoes),
    )


class Registry:
    """Everyone's name and model, loaded once for any number of enrolments."""

    def __init__(self, fitter: Fitter) -> None:
        self._fitter = fitter
        self._people = People(fitter.method.metric)
        self._revisions: Revisions = {}

    def catch_up(self, gallery: Gallery) -> None:
        current = gallery.revisions()
        for person, _ in self._revisions.items() - current.items():
            self._people.update(Enrolled(person))
            del self._revisions[person]
        for person, (name, revision) in current.items() - self._revisions.items():
            self._note(person, name, revision, fitted(gallery, self._fitter, person, revision))

    def check(self, plan: EnrolPlan, but: str | None = None) -> None:
        """A face may not have two names, nor be a negative example of itself."""
        for found, model in zip(plan.new, plan.models, strict=True):
            known = known_as(self._people, self._fitter.method, model)
            if found.clip.negative and known == plan.name:
                raise KnownFace(
                    f'this face looks like "{known}" in person, not like a look-alike', known
                )
            if not found.clip.negative and known and known not in (plan.name, but):
                raise KnownFace(f'this face is already enrolled as "{known}"', known)

    def store(self, gallery: Gallery, plan: EnrolPlan, force: bool = False) -> EnrolPlan:
        """Call this within `gallery.together`, after `catch_up`."""
        person = gallery.find(plan.name)
        revision = None if person is None else gallery.revision(person)
        if revision != plan.revision or resolve_name(gallery, plan.name) != plan.name:
            raise Outdated(f'"{plan.name}" was changed meanwhile. Try again.')
        try:
            self.check(plan)
        except KnownFace as error:
            if not force:
                raise
            plan = replace(plan, also=None if error.known == plan.name else error.known)
        if plan.vetoes and not force:
            raise NeedsForce(
                f'this face is stored as a look-alike of "{plan.name}", '
                "and enrolling it would erase that look-alike"
            )
        person = gallery.add(plan.name, [each.clip for each in plan.new])
        remove_clips(gallery, person, plan.vetoes)
        if (revision := gallery.revision(person)) != plan.revision:
            gallery.keep_fit(person, revision, self._fitter.recogniser.signature, encode(plan.fit))
            self._note(person, plan.name, revision, plan.fit.models)
        return plan

    def _note(self, person: int, name: str, revision: int, models: tuple[Arma, ...]) -> None:
        self._revisions[person] = name, revision
        self._people.update(Enrolled(person, name, models))


def enrol(fitter: Fitter, name: str, found: Sequence[SourceClip], force: bool = False) -> EnrolPlan:
    """Store all that is found under the name, or nothing."""
    path, registry = fitter.recogniser.config.gallery, Registry(fitter)
    negative = any(each.clip.negative for each in found)

    def planned(gallery: Gallery) -> EnrolPlan:
        registry.catch_up(gallery)
        return plan_enrolment(fitter, gallery, name, found, force)

    with Gallery(path, missing_ok=not negative) as gallery:
        planned(gallery)  # which observes every view, before the gallery is locked or made
    with Gallery(path, create=not negative) as gallery, gallery.transaction():
        return registry.store(gallery, planned(gallery), force)


def known_as(people: People, method: Method, model: Arma) -> str | None:
    """The name that this face is enrolled under already."""
    for match in people.closest(model, count=1):
        if match.distance <= method.rule.duplicate * method.threshold and not match.vetoed:
            return match.name
    return None


def is_alike(fitter: Fitter, stored: Sequence[Clip], face: Sequence[Clip]) -> bool:
    """Whether the face, or another view of it, could be named by these clips."""
    method, (model, *_) = fitter.method, fitter.fit(stored).models
    distance = min(method.metric.compare(m, model).distance for m in fitter.fit(face).models)
    return distance <= method.threshold * (1 + method.rule.slack)


def likeness_of(fitter: Fitter, clips: Sequence[Clip], others: Sequence[Clip]) -> float:
    one, other = (likeness.mean_face(map(fitter.samples, each)) for each in (clips, others))
    return float(one @ other)


def vetoing(
    fitter: Fitter, stored: Sequence[Clip], face: Sequence[Clip], share: float = likeness.SAME
) -> list[Clip]:
    """A person's negative examples that show this face, and would keep it from being named."""
    examples = [clip for clip in stored if clip.negative]
    if not (examples and face and positives(stored)):
        return []
    bar = max(likeness_of(fitter, positives(stored), face), likeness.bar(fitter.method, share))
    return [clip for clip in examples if likeness_of(fitter, [clip], face) > bar]


def remove_clips(gallery: Gallery, person: int, clips: Sequence[Clip]) -> None:
    gallery.remove_views(person, [view.id for clip in clips for view in clip.views])


def resolve_name(gallery: Gallery, name: str) -> str:
    """The enrolled name that is meant, since "ada" is Ada; or else a new one."""
    if gallery.find(name):
        return clean_name(name)
    return min(gallery.namesakes(name), default=None) or new_name(name)


def _split_repeats(
    found: Sequence[SourceClip], stored: list[Clip]
) -> tuple[list[SourceClip], list[SourceClip]]:
    """Those that hold a new view, and those that do not."""
    known = {(clip.negative, view.png) for clip in stored for view in clip.views}
    new: list[SourceClip] = []
    repeated: list[SourceClip] = []
    for each in found:
        views = {(each.clip.negative, view.png) for view in each.clip.views}
        (repeated if views <= known else new).append(each)
        known |= views
    return new, repeated


def find_outliers(
    fitter: Fitter, name: str, new: list[SourceClip], repeated: list[SourceClip], stored: list[Clip]
) -> list[SourceClip]:
    """Those that show someone else. Raises unless they are plainly the exception."""
    if not new:
        return []
    clips, known = [fitter.samples(each.clip) for each in new], [*map(fitter.samples, stored)]
    kept = set(likeness.of_one_person(fitter.method, clips, known))
    outliers = [each for place, each in enumerate(new) if place not in kept]
    fitting = [*(new[place] for place in sorted(kept)), *(repeated if stored else ())]
    if not outliers:
        return []
    problem = f'this face is unlike the one that is enrolled as "{name}"'
    if fitting:
        problem = (
            f"the sources do not all show the same face: {_listed(outliers)} "
            f"{'are' if outliers[1:] else 'is'} unlike {_listed(fitting[:1])}"
        )
    folders = {each.folder for each in [*fitting, *outliers]} - {""}
    foreign = folders - {each.folder for each in fitting}
    if len(folders) > 1 and 3 * len(foreign) >= len(folders):
        raise MixedFolders(problem)
    if len(outliers) > MAX_OUTLIER_SHARE * (len(outliers) + len(fitting)):
        raise NeedsForce(problem)
    return outliers


def _listed(found: Sequence[SourceClip]) -> str:
    more = f" and {len(found) - SOURCES_NAMED} more" if found[SOURCES_NAMED:] else ""
    return ", ".join(each.label for each in found[:SOURCES_NAMED]) + more
