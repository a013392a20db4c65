"""`streamrec enroll` and `streamrec merge`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamrec.adapters.processes import local_workers
from streamrec.adapters.terminal import bar, counted, note
from streamrec.cli.options import ConfigFile, GalleryFile, RecogniserChoice, configured
from streamrec.errors import StreamrecError

if TYPE_CHECKING:
    from streamrec.enrolment.plan import EnrolPlan
    from streamrec.enrolment.sources import Sources
    from streamrec.pipeline import StageFactory

USE_PEOPLE = (
    "For a folder with a sub-folder for each person, use `streamrec enroll --people FOLDER`"
)


def enroll(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="As events will give it.")
    ] = None,
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SOURCE",
            help="Videos, photos, folders of them, a URL, or a camera's number or name.",
        ),
    ] = None,
    people: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Enrol each sub-folder as the person it is named for."),
    ] = None,
    visit: Annotated[
        int | None, typer.Option(min=1, metavar="ID", help="The face of this visit in the history.")
    ] = None,
    stranger: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="This stranger of the history.")
    ] = None,
    instead_of: Annotated[
        str | None,
        typer.Option(metavar="WRONG", help="The face is taken for this person. Correct that."),
    ] = None,
    negative: Annotated[
        bool, typer.Option("--not", help="The sources show a look-alike who is not NAME.")
    ] = False,
    remove_views: Annotated[
        bool, typer.Option("--remove-views", help="With --not: erase NAME's views of this face.")
    ] = False,
    face: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The Nth face from the left.")
    ] = None,
    seconds: Annotated[
        float, typer.Option(min=1, metavar="N", help="How long to watch a camera.")
    ] = 10,
    force: Annotated[
        bool, typer.Option("--force", help="Even if the face and the name seem not to match.")
    ] = False,
    gallery: GalleryFile = None,
    recogniser: RecogniserChoice = None,
    config: ConfigFile = None,
) -> None:
    """Enrol a person, add to what is known of them, or correct a wrong name."""
    from streamrec.config.values import clean_name
    from streamrec.enrolment.enrol import enrol
    from streamrec.enrolment.request import EnrolRequest
    from streamrec.enrolment.sources import Sources
    from streamrec.history.access import with_kept_file
    from streamrec.pipeline import StageFactory

    settings = configured(config, gallery, recogniser)
    factory = StageFactory(with_kept_file(settings) if visit or stranger else settings)
    if people and (name or visit or stranger or instead_of or negative or remove_views or face):
        raise StreamrecError("--people takes the names from its sub-folders, and only --force")
    if people:
        _enroll_people(factory, people, force)
        return
    if name is None or not (sources or visit or stranger):
        hint = f" {USE_PEOPLE}." if name and Path(name).is_dir() else ""
        raise StreamrecError(f"give a NAME, and either sources, --visit or --stranger.{hint}")
    if remove_views and (instead_of or not negative):
        raise StreamrecError("--remove-views goes with --not, and --instead-of with neither")
    name = clean_name(name)
    request = EnrolRequest(
        name=None if remove_views else name,
        wrong=name if remove_views else instead_of,
        negative=negative and not remove_views,
        visit=visit,
        stranger=stranger,
        face=face,
        force=force,
    )
    request.check(len(sources or ()))
    read = Sources(factory, request)
    try:
        if visit or stranger:
            read.add_visits()
        for source in sources or ():
            read.add(source, seconds, bar)
        plan, remark = enrol(read)
    except StreamrecError as error:
        raise StreamrecError(_with_advice(error, negative)) from None
    finally:
        for reason in read.skipped:
            note(f"skipped {_with_advice(reason)}")
    print(*filter(None, [*(_report(read, plan) if plan else ()), remark]), sep="\n")


def merge(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The entry that goes.")],
    into: Annotated[str, typer.Argument(metavar="INTO", help="It gets their views and visits.")],
    force: Annotated[
        bool, typer.Option("--force", help="Even if they seem to be two people.")
    ] = False,
    gallery: GalleryFile = None,
    recogniser: RecogniserChoice = None,
    config: ConfigFile = None,
) -> None:
    """Join two entries that are one person."""
    from streamrec.api import Pipeline
    from streamrec.enrolment.request import NeedsForce

    try:
        Pipeline(config=configured(config, gallery, recogniser)).merge(name, into, force=force)
    except NeedsForce as error:
        raise StreamrecError(f"{error}. To merge them all the same, add --force.") from None
    print(f"Merged {name} into {into}.")


def _report(sources: "Sources", done: "EnrolPlan") -> list[str]:
    negative = sources.request.negative
    lines = [] if negative else [f"Enrolled {done.name}: {done.appraisal}"]
    lines += [source.choice() for source in done.new if source.faces[1:]]
    lines += [f"{each.label} was stored already." for each in done.repeated]
    if done.also:
        lines.append(
            f"This face is also enrolled as {done.also}, so it may get either name or none. "
            "If they are one person, use `streamrec merge`."
        )
    if sources.visits and not negative:
        lines.append(f"Named {counted(len(sources.visits), 'past visit')}.")
    return lines


def _enroll_people(factory: "StageFactory", folder: Path, force: bool) -> None:
    from streamrec.enrolment.bulk import enrol_people, people_in

    folders, notes = people_in(folder)
    note(*notes)
    counts = Counter[str]()
    with local_workers() as spread:
        for outcome in enrol_people(factory, folders, force, spread):
            counts["failed" if outcome.problem else "added" if outcome.added else "same"] += 1
            print(outcome, *(f"  skipped {why}" for why in outcome.skipped), sep="\n", flush=True)
    print(
        f"Of {len(folders)} sub-folders: {counts['added']} enrolled, "
        f"{counts['same']} with nothing new, {counts['failed']} not enrolled."
    )
    if counts["failed"] == len(folders):
        raise typer.Exit(1)


def _with_advice(error: StreamrecError, negative: bool = False) -> str:
    from streamrec.enrolment.choosing import UnclearFace
    from streamrec.enrolment.request import KnownFace, MixedFolders, NeedsForce

    match error:
        case UnclearFace():
            return f"{error} Choose with --face N."
        case MixedFolders():
            remedy = f"{USE_PEOPLE}. "
        case KnownFace(known=known) if negative:
            remedy = (
                f"If {known} was enrolled from this face by mistake, give its right NAME with "
                f'--instead-of "{known}", or add --remove-views. '
            )
        case KnownFace(known=known):
            remedy = f'If that name is wrong for it, add --instead-of "{known}". '
        case NeedsForce():
            remedy = ""
        case _:
            return str(error)
    return f"{error}. {remedy}To enrol it all the same, add --force."
