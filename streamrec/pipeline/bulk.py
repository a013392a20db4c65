"""Enrols a folder that has a sub-folder for each person.

Workers read the files and plan one enrolment each. The caller's process checks each plan against
everyone before it, and stores it. So a run that is cut short keeps what it has done.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from streamrec.adapters.processes import Map
from streamrec.config import Config
from streamrec.errors import StreamrecError
from streamrec.gallery import Gallery, StoredView
from streamrec.gallery.enrol import EnrolPlan, Outdated, Registry, enrol
from streamrec.gallery.fit import Fitter, best_view
from streamrec.pipeline import Pipeline, shared_pipeline
from streamrec.pipeline.choosing import UnclearFace
from streamrec.pipeline.enrolment import Enrolment
from streamrec.stages.enrolment import Appraisal
from streamrec.video import files


class Attempt(NamedTuple):
    name: str
    plan: EnrolPlan | None
    problem: str  # why there is no plan
    skipped: tuple[str, ...]  # why, for each file that was left out


@dataclass(frozen=True, slots=True)
class Outcome:
    name: str
    appraisal: Appraisal | None  # None if nothing could be stored
    added: int = 0  # clips and photos that were new
    problem: str = ""
    skipped: tuple[str, ...] = ()
    face: StoredView | None = field(default=None, repr=False)  # the best view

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
    pipeline: Pipeline, folders: list[Path], force: bool = False, spread: Map | None = None
) -> Iterator[Outcome]:
    """In the order of `folders`. What is wrong with one person costs nobody else."""
    if spread:
        attempts = spread(partial(_read_in_worker, pipeline.config, force), folders)
    else:
        attempts = map(partial(_read, pipeline, force), folders)
    return store_each(pipeline, attempts, force)


def attempt(enrolment: Enrolment, name: str) -> Attempt:
    try:
        plan, problem = enrolment.plan(name), ""
    except StreamrecError as error:
        plan, problem = None, _reason(error)
    skipped = tuple(text for text in map(_reason, enrolment.skipped) if text != problem)
    return Attempt(name.encode(errors="replace").decode(), plan, problem, skipped)


def store_each(pipeline: Pipeline, attempts: Iterable[Attempt], force: bool) -> Iterator[Outcome]:
    registry = Registry(Fitter(pipeline.recogniser))
    for name, plan, problem, skipped in attempts:
        try:
            done = plan and _store(pipeline, registry, plan, force)
        except StreamrecError as error:
            done, problem = None, str(error)
        if done:
            face = best_view([each.clip for each in (*done.new, *done.repeated)])
            yield Outcome(done.name, done.appraisal, len(done.new), "", skipped, face)
        else:
            yield Outcome(name, None, 0, problem, skipped)


def _reason(error: StreamrecError) -> str:
    """Nobody can be asked which face is meant."""
    if isinstance(error, UnclearFace):
        source = error.sources[0]
        return f"{source.label}: none of its {len(source.faces)} faces is plainly this person's"
    return str(error)


def _read_in_worker(config: Config, force: bool, folder: Path) -> Attempt:
    return _read(shared_pipeline(config), force, folder)


def _read(pipeline: Pipeline, force: bool, folder: Path) -> Attempt:
    enrolment = Enrolment(pipeline, force=force)
    try:
        enrolment.add_source(str(folder.absolute()))
        made = attempt(enrolment, folder.name)
    except StreamrecError as error:
        made = Attempt(folder.name.encode(errors="replace").decode(), None, str(error), ())
    parent = f"{folder.absolute().parent}/"
    problem, *skipped = (text.replace(parent, "") for text in (made.problem, *made.skipped))
    return made._replace(problem=problem, skipped=tuple(skipped))


def _store(pipeline: Pipeline, registry: Registry, plan: EnrolPlan, force: bool) -> EnrolPlan:
    try:
        with Gallery(pipeline.config.gallery, create=True) as gallery:
            registry.catch_up(gallery)  # which may refit people, so before the gallery is locked
            with gallery.transaction():
                registry.catch_up(gallery)
                return registry.store(gallery, plan, force)
    except Outdated:  # as when the folder has both "Ada" and "ada"
        return enrol(Fitter(pipeline.recogniser), plan.name, [*plan.new, *plan.repeated], force)
