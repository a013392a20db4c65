"""The commands that list, change and copy a gallery."""

import dataclasses
import json
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from streamrec.adapters.terminal import bar, counted, note
from streamrec.cli.options import AsJson, ConfigFile, GalleryFile, RecogniserChoice, configured
from streamrec.errors import StreamrecError

Name = Annotated[str, typer.Argument(metavar="NAME")]

Names = Annotated[list[str] | None, typer.Argument(metavar="NAME", help="By default, everyone.")]


def people(as_json: AsJson = False, gallery: GalleryFile = None, config: ConfigFile = None) -> None:
    """List who is enrolled."""
    from streamrec.gallery import Gallery

    with Gallery(configured(config, gallery).gallery) as store:
        enrolled = store.people()
    if as_json:
        print(json.dumps([dataclasses.asdict(person) for person in enrolled], ensure_ascii=False))
        return
    learns = any(person.learnt for person in enrolled)
    heading = f"CLIPS  VIEWS  NEGATIVES  {'LEARNT  ' * learns}NAME"
    print(heading if enrolled else "Nobody is enrolled.")
    for person in enrolled:
        learnt = f"{person.learnt:6}  " * learns
        print(f"{person.clips:5}  {person.views:5}  {person.negatives:9}  {learnt}{person.name}")


def rename(
    name: Name,
    new: Annotated[str, typer.Argument(metavar="NEW_NAME")],
    gallery: GalleryFile = None,
    config: ConfigFile = None,
) -> None:
    """Change a person's name."""
    from streamrec import people
    from streamrec.gallery.store import NameTaken

    try:
        people.rename(configured(config, gallery), name, new)
    except NameTaken as error:
        raise StreamrecError(f"{error}. If they are one person, use `streamrec merge`.") from None
    print(f"Renamed {name} to {new}.")


def forget(
    name: Name,
    keep_look_alikes: Annotated[
        bool,
        typer.Option("--keep-look-alikes", help="Keep the face where it is a negative example."),
    ] = False,
    gallery: GalleryFile = None,
    recogniser: RecogniserChoice = None,
    config: ConfigFile = None,
) -> None:
    """Erase a person from the gallery and the history."""
    from streamrec import people

    done = people.forget(configured(config, gallery, recogniser), name, keep_look_alikes)
    if done.was_enrolled:
        print(f"Forgot {name}.")
    else:
        print(f'Finished an earlier forgetting. Nobody called "{name}" is enrolled.')
    if done.visits:
        print(f"Erased {counted(done.visits, 'visit')} from the history.")
    for other in done.look_alike_of:
        print(f"Also erased the face as a look-alike of {other}, for whom it may now be mistaken.")
    note(*done.notes)


def unlearn(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="By default, everyone.")
    ] = None,
    gallery: GalleryFile = None,
    config: ConfigFile = None,
) -> None:
    """Erase the views that were learnt from visits, and keep the enrolled ones."""
    from streamrec import people

    count, notes = people.unlearn(configured(config, gallery), name)
    print(f"Erased {counted(count, 'learnt view')}.")
    note(*notes)


def export(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The gallery to write.")],
    names: Names = None,
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")] = False,
    gallery: GalleryFile = None,
    config: ConfigFile = None,
) -> None:
    """Back up the gallery, or some people, even while it is in use."""
    from streamrec.gallery import transfer

    if file.is_file() and not force:
        raise StreamrecError(f"{file}: exists already. Name another file, or add --force.")
    _clean_up_on_signals()
    with bar("Exporting") as progress:
        done = transfer.export(configured(config, gallery).gallery, file, names or (), progress)
    print(f"Exported {counted(len(done.people), 'person', 'people')} to {file}.")
    note(*done.notes)


def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An export, or any gallery.")],
    names: Names = None,
    rename: Annotated[
        str | None, typer.Option("--as", metavar="NAME", help="Import one person under this name.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Go by the names alone, without comparing faces.")
    ] = False,
    gallery: GalleryFile = None,
    recogniser: RecogniserChoice = None,
    config: ConfigFile = None,
) -> None:
    """Add the people of another gallery: all of them, or none."""
    from streamrec.enrolment import importing

    settings = configured(config, gallery, recogniser)
    with bar("Importing") as progress:
        done = importing.import_(settings, file, names or (), rename, force, progress)
    for person in done.people:
        views = counted(person.views, "view")
        if not person.known:
            print(f"Imported {person.name}, with {views}.")
        elif person.views:
            print(f"Added {views} to {person.name}.")
        else:
            print(f"Had {person.name} already.")
    note(*done.notes)
    if not done.people and not done.notes:
        print(f"Nobody is enrolled in {file}.")


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An export, or any gallery.")],
    force: Annotated[
        bool, typer.Option("--force", help="Even if someone is lost, or either file is damaged.")
    ] = False,
    gallery: GalleryFile = None,
    config: ConfigFile = None,
) -> None:
    """Return the gallery to a backup, even while it is in use."""
    from streamrec import people

    _clean_up_on_signals()
    with bar("Restoring") as progress:
        done = people.restore(configured(config, gallery), file, force, progress)
    print(f"Restored {counted(len(done.people), 'person', 'people')} from {file}.")
    note(*done.notes)


def _clean_up_on_signals() -> None:
    """By default they end Python on the spot, which would leave a draft full of faces."""
    for number in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) is signal.SIG_DFL:  # nohup has SIGHUP ignored
            signal.signal(number, lambda number, _: sys.exit(128 + number))
