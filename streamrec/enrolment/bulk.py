"""Enrols a folder that has a sub-folder for each person.

Workers read the files and plan one enrolment each. The caller's process checks each plan against
everyone before it, and stores it. So a run that is cut short keeps what it has done.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from streamrec import recognisers
from streamrec.adapters.processes import Map
from streamrec.config import Config
from streamrec.enrolment.apply import KnownFaces, apply
from streamrec.enrolment.appraisal import Appraisal
from streamrec.enrolment.choosing import UnclearFace
from streamrec.enrolment.plan import EnrolPlan, make_plan
from streamrec.enrolment.request import EnrolRequest
from streamrec.enrolment.sources import Sources
from streamrec.errors import StreamrecError
from streamrec.gallery.fit import Fitter
from streamrec.pipeline import StageFactory, shared_factory
from streamrec.video import files


@dataclass(frozen=True, slots=True)
class Outcome:
    name: str
    plan: EnrolPlan | None = field(default=None, repr=False)
    problem: str = ""  # why there is no plan
    skipped: tuple[str, ...] = ()  # why, for each file that was left out

    @property
    def appraisal(self) -> Appraisal | None:
        return self.plan.appraisal if self.plan else None

    @property
    def added(self) -> int:
        """How many clips and photos were new."""
        return len(self.plan.new) if self.plan else 0

    def __str__(self) -> str:
        if not self.appraisal:
            return f"{self.name}: not enrolled: {self.problem}"
        return f"{self.name}: {'' if self.added else 'nothing new; '}{self.appraisal.summary}"


def people_in(folder: Path) -> tuple[list[Path], list[str]]:
    """The people's sub-folders, and a note on what is left out."""
    people, others = files.people_in(folder)
    if not people:
        raise StreamrecError(
            f"{folder}: has no sub-folder, and each person needs one that bears their name. "
            "For one person, use `streamrec enroll NAME FOLDER`."
        )
    return people, [
        f"skipped {text}" for text in files.skip_notes(others, "no person's sub-folder")
    ]


def enrol_people(
    factory: StageFactory, folders: list[Path], force: bool, spread: Map | None = None
) -> Iterator[Outcome]:
    """In the order of `folders`. What is wrong with one person costs nobody else."""
    recognisers.require(factory.config)
    if spread:
        planned = spread(partial(_read_in_worker, factory.config, force), folders)
    else:
        planned = map(partial(_read, factory, force), folders)
    return apply_each(factory, planned, force)


def plan_person(sources: Sources, name: str, folder: Path | None = None) -> Outcome:
    """From the sources that have been read, and those of the folder."""

    def reason(error: StreamrecError) -> str:
        if isinstance(error, UnclearFace):  # nobody can be asked which face is meant
            error = StreamrecError(f"{error.sources[0].label}: no face is plainly this person's")
        return str(error).replace(f"{folder.parent}/", "") if folder else str(error)

    try:
        if folder:
            sources.add(str(folder))
        plan, problem = make_plan(sources, name), ""
    except StreamrecError as error:
        plan, problem = None, reason(error)
    skipped = tuple(text for text in map(reason, sources.skipped) if text != problem)
    return Outcome(name.encode(errors="replace").decode(), plan, problem, skipped)


def apply_each(factory: StageFactory, planned: Iterable[Outcome], force: bool) -> Iterator[Outcome]:
    known = KnownFaces(Fitter(factory.recogniser))
    for outcome in planned:
        try:
            plan = outcome.plan and apply(known, outcome.plan, force)
            outcome = replace(outcome, name=plan.name, plan=plan) if plan else outcome
        except StreamrecError as error:
            outcome = replace(outcome, plan=None, problem=str(error))
        yield outcome


def _read_in_worker(config: Config, force: bool, folder: Path) -> Outcome:
    return _read(shared_factory(config), force, folder)


def _read(factory: StageFactory, force: bool, folder: Path) -> Outcome:
    return plan_person(Sources(factory, EnrolRequest(force=force)), folder.name, folder.absolute())
