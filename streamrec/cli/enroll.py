"""`streamrec enroll` and `streamrec merge`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamrec.adapters.terminal import bar, note
from streamrec.cli.options import ConfigFile, GalleryFile, RecogniserChoice, configured
from streamrec.errors import StreamrecError

if TYPE_CHECKING:
    from streamrec.config import Config
    from streamrec.gallery.enrol import EnrolPlan
    from streamrec.pipeline.enrolment import Enrolment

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
    from streamrec import recognisers
    from streamrec.config.values import clean_name
    from streamrec.pipeline import Pipeline, past
    from streamrec.pipeline.enrolment import Enrolment

    if people and (name or visit or stranger or instead_of or negative or remove_views or face):
        raise StreamrecError("--people takes the names from its sub-folders, and only --force")
    if not people and (name is None or sum(map(bool, (sources, visit, stranger))) != 1):
        hint = f" {USE_PEOPLE}." if name and Path(name).is_dir() else ""
        raise StreamrecError(f"give a NAME, and either sources, --visit or --stranger.{hint}")
    if (negative and instead_of) or (remove_views and not negative):
        raise StreamrecError("--not goes with --remove-views, and --instead-of with neither")
    settings = configured(config, gallery, recogniser)
    if people:
        _enroll_people(settings, people, force)
        return
    name = clean_name(name or "")
    recognisers.require(settings)
    enrolment = Enrolment(Pipeline(config=settings), face, negative and not remove_views, force)
    try:
        if visit or stranger:
            enrolment.add_past(past.look_up(settings, visit, stranger))
        for source in sources or ():
            enrolment.add_source(source, seconds, bar)
        if instead_of or remove_views:
            correction = enrolment.correct(instead_of or name, name if instead_of else None)
            done, lines = correction.enrolled, [str(correction)]
        else:
            done, lines = enrolment.store(name), []
    except StreamrecError as error:
        raise StreamrecError(_with_advice(error, negative)) from None
    finally:
        for reason in enrolment.skipped:
            note(f"skipped {_with_advice(reason)}")
    print(*(_report(enrolment, done, negative) if done else ()), *lines, sep="\n")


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
    from streamrec.gallery.enrol import NeedsForce
    from streamrec.pipeline import Pipeline

    try:
        Pipeline(config=configured(config, gallery, recogniser)).merge(name, into, force=force)
    except NeedsForce as error:
        raise StreamrecError(f"{error}. To merge them all the same, add --force.") from None
    print(f"Merged {name} into {into}.")


def _report(enrolment: "Enrolment", done: "EnrolPlan", negative: bool) -> list[str]:
    from streamrec.gallery.correcting import describe_look_alike

    lines = [
        describe_look_alike(done.name, done.alike)
        if negative
        else f"Enrolled {done.name}: {done.appraisal}"
    ]
    stored = {each.label for each in done.new}
    lines += [s.choice() for s in enrolment.sources if s.faces[1:] and s.label in stored]
    lines += [f"{each.label} was stored already." for each in done.repeated]
    if done.also:
        lines.append(
            f"This face is also enrolled as {done.also}, so it may get either name or none. "
            "If they are one person, use `streamrec merge`."
        )
    if enrolment.past and not negative:
        count = len(enrolment.past)
        lines.append(f"Named {count} past visit{'s' * (count != 1)}.")
    return lines


def _enroll_people(config: "Config", folder: Path, force: bool) -> None:
    from streamrec import recognisers
    from streamrec.adapters.processes import local_workers
    from streamrec.pipeline import Pipeline
    from streamrec.pipeline.bulk import enrol_people, people_in

    folders, notes = people_in(folder)
    recognisers.require(config)
    for text in notes:
        note(text)
    counts = Counter[str]()
    with local_workers() as spread:
        for outcome in enrol_people(Pipeline(config=config), folders, force, spread):
            counts["failed" if outcome.problem else "added" if outcome.added else "same"] += 1
            print(outcome, *(f"  skipped {why}" for why in outcome.skipped), sep="\n", flush=True)
    print(
        f"Of {len(folders)} sub-folders: {counts['added']} enrolled, "
        f"{counts['same']} with nothing new, {counts['failed']} not enrolled."
    )
    if counts["failed"] == len(folders):
        raise typer.Exit(1)


def _with_advice(error: StreamrecError, negative: bool = False) -> str:
    from streamrec.gallery.enrol import KnownFace, MixedFolders, NeedsForce
    from streamrec.pipeline.choosing import UnclearFace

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
