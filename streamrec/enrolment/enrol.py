"""Enrols one person, or corrects a name, and tells the history."""

from typing import NamedTuple

from streamrec import people
from streamrec.enrolment.apply import KnownFaces, apply
from streamrec.enrolment.choosing import clips_of
from streamrec.enrolment.correcting import correct
from streamrec.enrolment.plan import EnrolPlan, make_plan
from streamrec.enrolment.sources import Sources


class EnrolResult(NamedTuple):
    plan: EnrolPlan | None  # as it was stored. A correction that gives no name has none.
    note: str  # on what a correction or a look-alike did


def enrol(sources: Sources) -> EnrolResult:
    """Do what their request asks: all of it, or nothing."""
    request, config = sources.request, sources.fitter.recogniser.config
    if request.wrong:
        wrong, plan, note = correct(sources)
    else:
        plan = make_plan(sources, request.name or "")
        plan = apply(KnownFaces(sources.fitter), plan, request.force)
        wrong, note = plan.name, plan.note
        if request.negative:
            note += people.correct_visits(sources.fitter, wrong, None, clips_of(sources.found))
    name = plan.name if plan and not request.negative else None
    if visits := [visit.id for visit in sources.visits if name or visit.name == wrong]:
        people.name_visits(config, visits, name)
    return EnrolResult(plan, note)
