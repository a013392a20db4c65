"""Enrols a folder that has a sub-folder for each person.

Workers read the files and draft one person each. The caller's process checks each draft against
everyone before it, and stores it. So a run that is cut short keeps what it has done.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from streamrec.adapters.processes import Map
from streamrec.config import Config
from streamrec.errors import StreamrecError
from streamrec.gallery import Gallery
from streamrec.gallery.enrol import Draft, Outdated, Registry, enrol
from streamrec.gallery.fit import Fitter
from streamrec.pipeline import Pipeline, shared_pipeline
from streamrec.pipeline.enrolment import Enrolment
from streamrec.stages.enrolment import Appraisal

# Frigate keeps the faces that nobody has sorted yet in the first. The rest are made by systems.
NOT_PEOPLE = "train", "__MACOSX", "@eaDir", "lost+found"

# A draft, or why there is none; and why any files were skipped.
_Drafted = tuple[Draft | str, tuple[str, ...]]


@dataclass(frozen=True, slots=True)
class Outcome:
    name: str
    appraisal: Appraisal | None  # None if nothing could be stored
    added: int = 0  # clips and photos that were new
    problem: str = ""
    skipped: tuple[str, ...] = ()

    def __str__(self) -> str:
        if not self.appraisal:
            return f"{self.name}: not enrolled: {self.problem}"
        return f"{self.name}: {'' if self.added else 'nothing new; '}{self.appraisal.summary}"


def people_in(folder: Path) -> tuple[list[Path], list[str]]:
    """The people's sub-folders, and a note on what is left out."""
    if not folder.is_dir():
        raise StreamrecError(f"{folder}: is no folder")
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    people = [path for path in entries if path.is_dir() and path.name not in NOT_PEOPLE]
    if not people:
        raise StreamrecError(
            f"{folder}: has no sub-folder, and each person needs one that bears their name. "
            "For one person, use `streamrec enroll NAME FOLDER`."
        )
    theirs = set(people)
    first, *more = [path.name for path in entries if path not in theirs] or [""]
    others = f" and {len(more)} more" if more else ""
    return people, [f"skipped {first}{others}: no person's sub-folder"] if first else []


def enrol_people(
    pipeline: Pipeline, folders: list[Path], force: bool = False, spread: Map | None = None
) -> Iterator[Outcome]:
    """In the order of `folders`. What is wrong with one person costs nobody else."""
    fitter = Fitter(pipeline.recogniser)
    registry = Registry(fitter)
    if spread:
        drafts = spread(partial(_draft_in_worker, pipeline.config, force), folders)
    else:
        drafts = map(partial(_draft, pipeline, force), folders)
    for folder, (drafted, skipped) in zip(folders, drafts, strict=True):
        try:
            if isinstance(drafted, str):
                raise StreamrecError(drafted)
            done = _store(fitter, registry, drafted, force)
        except StreamrecError as error:
            name = folder.name.encode(errors="replace").decode()
            yield Outcome(name, None, problem=str(error), skipped=skipped)
        else:
            yield Outcome(done.name, done.appraisal, len(done.new), skipped=skipped)


def _draft_in_worker(config: Config, force: bool, folder: Path) -> _Drafted:
    return _draft(shared_pipeline(config), force, folder)


def _draft(pipeline: Pipeline, force: bool, folder: Path) -> _Drafted:
    enrolment = Enrolment(pipeline, force=force)
    drafted: Draft | str
    try:
        enrolment.add_source(str(folder.absolute()))
        drafted = enrolment.draft(folder.name)
    except StreamrecError as error:
        drafted = str(error)
    parent = f"{folder.absolute().parent}/"
    skipped = tuple(str(reason).replace(parent, "") for reason in enrolment.skipped)
    return drafted.replace(parent, "") if isinstance(drafted, str) else drafted, skipped


def _store(fitter: Fitter, registry: Registry, drafted: Draft, force: bool) -> Draft:
    try:
        with Gallery(fitter.recogniser.config.gallery, create=True) as gallery:
            registry.catch_up(gallery)  # which may refit people, so before the gallery is locked
            with gallery.together():
                registry.catch_up(gallery)
                registry.store(gallery, drafted, force)
    except Outdated:  # as when the folder has both "Ada" and "ada"
        return enrol(fitter, drafted.name, [*drafted.new, *drafted.repeated], force)
    return drafted
