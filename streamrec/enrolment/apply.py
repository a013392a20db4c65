"""Stores a plan, unless that would give a face two names."""

from dataclasses import replace

from streamrec.dynamics import Arma
from streamrec.enrolment.choosing import clips_of
from streamrec.enrolment.plan import EnrolPlan, plan_for, resolve_name
from streamrec.enrolment.request import KnownFace, NeedsForce
from streamrec.gallery import Gallery
from streamrec.gallery.fit import Fitter
from streamrec.gallery.watcher import LoadedPeople
from streamrec.protocol.codec import encode


class KnownFaces:
    """Everyone's name and model, loaded once for any number of enrolments."""

    def __init__(self, fitter: Fitter) -> None:
        self.fitter = fitter
        self._loaded = LoadedPeople(fitter.method.metric)

    def catch_up(self, gallery: Gallery) -> None:
        self._loaded.catch_up(gallery, self.fitter)

    def name_of(self, model: Arma) -> str | None:
        """The name that the matcher would plainly give to this face already."""
        method = self.fitter.method
        for match in self._loaded.people.closest(model, count=1):
            if match.distance <= method.rule.duplicate * method.threshold and not match.vetoed:
                return match.name
        return None

    def conflict(self, plan: EnrolPlan, but: str = "") -> KnownFace | None:
        """A face may not have two names, nor be a negative example of itself."""
        for clip, model in zip(clips_of(plan.new), plan.models, strict=True):
            known = self.name_of(model)
            if clip.negative and known == plan.name:
                problem = f'this face looks like "{known}" in person, not like a look-alike'
                return KnownFace(problem, known)
            if not clip.negative and known and known not in (plan.name, but):
                return KnownFace(f'this face is already enrolled as "{known}"', known)
        return None


def apply(known: KnownFaces, plan: EnrolPlan, force: bool) -> EnrolPlan:
    """Store all of the plan, or nothing. Returns what was done."""
    recogniser = known.fitter.recogniser
    with Gallery(recogniser.config.gallery, create=True) as gallery:
        plan = _up_to_date(known, gallery, plan, force)  # the slow work, before it is locked
        with gallery.transaction():
            plan = _up_to_date(known, gallery, plan, force)
            if (conflict := known.conflict(plan)) and not force:
                raise conflict
            if plan.vetoes and not force:
                raise NeedsForce(
                    f'this face is stored as a look-alike of "{plan.name}", '
                    "and enrolling it would erase that look-alike"
                )
            person = gallery.add(plan.name, clips_of(plan.new))
            gallery.remove_clips(person, plan.vetoes)
            if conflict and conflict.known != plan.name:  # they may have learnt this face
                gallery.unlearn(gallery.person(conflict.known))
            revision = gallery.revision(person)
            if revision != plan.revision and not gallery.learnt(person):  # which its fit lacks
                gallery.keep_fit(person, revision, recogniser.signature, encode(plan.fit))
        gallery.file.try_scrub()  # of the look-alikes that went
    return replace(plan, also=conflict.known) if conflict and conflict.known != plan.name else plan


def _up_to_date(known: KnownFaces, gallery: Gallery, plan: EnrolPlan, force: bool) -> EnrolPlan:
    """The plan is made again if its person has changed, as when "ada" comes after "Ada"."""
    known.catch_up(gallery)
    if plan.revision != gallery.revision(gallery.find(resolve_name(gallery, plan.name))):
        plan = plan_for(known.fitter, gallery, plan.name, plan.new + plan.repeated, force)
    return plan
