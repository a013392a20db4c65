"""Works out what storing a person's clips comes to, unless that would give a name two faces.

This is the slow part. It looks at one person and locks nothing, so it can run in any process.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from streamrec.dynamics import Arma
from streamrec.enrolment import likeness
from streamrec.enrolment.appraisal import Appraisal, appraise
from streamrec.enrolment.choosing import Source, clips_of
from streamrec.enrolment.request import MixedFolders, NeedsForce
from streamrec.enrolment.sources import Sources
from streamrec.errors import StreamrecError
from streamrec.gallery import Clip, Gallery, positives
from streamrec.gallery.fit import Fitted, Fitter
from streamrec.gallery.names import new_name

MAX_OUTLIER_SHARE = 0.4  # of the sources; with more, it is not plain which face is meant
SOURCES_NAMED = 3  # in a message


@dataclass(frozen=True, slots=True)
class EnrolPlan:
    name: str
    revision: int | None  # of the person that it adds to
    new: list[Source]
    repeated: list[Source]  # the person has these already
    outliers: list[Source]  # these show someone else
    vetoes: list[Clip]  # the person's negative examples that plainly show a new clip's face
    models: list[Arma]  # one for each new clip
    fit: Fitted  # of the person, with the new clips
    appraisal: Appraisal
    note: str  # on what can be expected of a negative example
    also: str | None = None  # another name that the face has, if it was stored all the same


def make_plan(sources: Sources, name: str) -> EnrolPlan:
    fitter, request = sources.fitter, sources.request
    with Gallery(fitter.recogniser.config.gallery, missing_ok=not request.negative) as gallery:
        sources.choose(own_clips(gallery, name))
        plan = plan_for(fitter, gallery, name, sources.found, request.force)
    sources.skip_outliers(plan.outliers)
    return plan


def plan_for(
    fitter: Fitter, gallery: Gallery, name: str, sources: Sequence[Source], force: bool
) -> EnrolPlan:
    """For sources whose faces have been chosen."""
    negative = any(source.clip.negative for source in sources)
    with gallery.reading():
        name = resolve_name(gallery, name)
        person = gallery.person(name) if negative else gallery.find(name)
        stored, revision = gallery.clips(person), gallery.revision(person)
        unseen = {id(view) for c in gallery.unseen(name, clips_of(sources)) for view in c.views}
    own = positives(stored)
    if negative and not own:
        raise StreamrecError(f'every view of "{name}" is damaged. Enrol them again first.')
    new = [source for source in sources if any(id(view) in unseen for view in source.clip.views)]
    repeated = [source for source in sources if source not in new]
    outliers = [] if force or negative else find_outliers(fitter, name, new, repeated, own)
    new = [source for source in new if source not in outliers]
    faces = positives(clips_of(new)) if fitter.method.knows_turned_heads else []
    found = [c for f in faces for c in likeness.vetoing(fitter, stored, [f], likeness.PLAINLY_SAME)]
    clips = [clip for clip in stored if clip not in found] + clips_of(new)
    return EnrolPlan(
        name,
        revision,
        new,
        repeated,
        outliers,
        [clip for clip in stored if clip in found],
        [fitter.fit([source.clip]).models[0] for source in new],
        fitter.fit(clips),
        appraise(positives(clips)),
        describe_look_alike(fitter, name, own, clips_of(sources)) if negative else "",
    )


def describe_look_alike(fitter: Fitter, name: str, own: list[Clip], examples: list[Clip]) -> str:
    """What can be promised once these are the person's negative examples."""
    stored = f"This face is stored as a look-alike of {name}."
    if any(likeness.same(fitter, own, [example]) for example in examples):
        return f"{stored} It is so like {name}'s own views that it may still be named {name}."
    return f"{stored} A face that is closer to it than to {name} does not get that name."


def resolve_name(gallery: Gallery, name: str) -> str:
    """The enrolled name that is meant, or else a new one."""
    return gallery.spelling(name) or new_name(name)


def own_clips(gallery: Gallery, name: str | None) -> list[Clip]:
    return positives(gallery.clips(gallery.find(resolve_name(gallery, name)))) if name else []


def find_outliers(
    fitter: Fitter, name: str, new: list[Source], repeated: list[Source], own: list[Clip]
) -> list[Source]:
    """Those that show someone else. Raises unless they are plainly the exception."""
    kept = likeness.of_one_person(fitter, clips_of(new), own)
    if not (outliers := [source for source in new if source.clip not in kept]):
        return []
    fitting = [source for source in new if source not in outliers] + (repeated if own else [])
    problem = f'this face is unlike the one that is enrolled as "{name}"'
    if fitting:
        named = ", ".join(source.label for source in outliers[:SOURCES_NAMED])
        more = f" and {len(outliers) - SOURCES_NAMED} more" if outliers[SOURCES_NAMED:] else ""
        problem = (
            f"the sources do not all show the same face: {named}{more} "
            f"{'are' if outliers[1:] else 'is'} unlike {fitting[0].label}"
        )
    folders = {source.folder for source in [*fitting, *outliers]} - {""}
    foreign = folders - {source.folder for source in fitting}
    if len(folders) > 1 and 3 * len(foreign) >= len(folders):
        raise MixedFolders(problem)
    if len(outliers) > MAX_OUTLIER_SHARE * (len(outliers) + len(fitting)):
        raise NeedsForce(problem)
    return outliers
