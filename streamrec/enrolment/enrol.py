"""Enrols one person, or corrects a name, and tells the history."""

from typing import NamedTuple

from streamrec.enrolment.apply import KnownFaces, apply
from streamrec.enrolment.correcting import correct
from streamrec.enrolment.plan import EnrolPlan, make_plan
from streamrec.enrolment.sources import Sources
from streamrec.pipeline import past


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
    if sources.past and plan and not request.negative:
        past.give_name(config, sources.past, plan.name)
    elif sources.past:
        past.withdraw_name(config, sources.past, wrong)
    return EnrolResult(plan, note)
