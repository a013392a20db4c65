"""`streamrec export`, `import` and `restore`."""

import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamrec.cli.notes import note
from streamrec.cli.options import ConfigFile, GalleryFile, RecogniserChoice, configured
from streamrec.cli.progress import bar
from streamrec.errors import StreamrecError

if TYPE_CHECKING:
    from streamrec.enrolling.transfer import Transfer

Names = Annotated[list[str] | None, typer.Argument(metavar="NAME", help="By default, everyone.")]


def export(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The gallery to write.")],
    names: Names = None,
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")] = False,
    gallery: GalleryFile = None,
    config: ConfigFile = None,
) -> None:
    """Back up the gallery, or some people, even while it is in use."""
    from streamrec.enrolling import transfer

    if file.is_file() and not force:
        raise StreamrecError(f"{file}: exists already. Name another file, or add --force.")
    _clean_up_on_signals()
    with bar("Exporting") as progress:
        done = transfer.export(configured(config, gallery).gallery, file, names or (), progress)
    print(f"Exported {_count(done)} to {file}.")
    _show_notes(done)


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
    from streamrec.enrolling import transfer

    settings = configured(config, gallery, recogniser)
    with bar("Importing") as progress:
        done = transfer.import_(settings, file, names or (), rename, force, progress)
    for person in done.people:
        views = f"{person.views} view{'s' * (person.views != 1)}"
        if not person.known:
            print(f"Imported {person.name}, with {views}.")
        else:
            print(
                f"Added {views} to {person.name}."
                if person.views
                else f"Had {person.name} already."
            )
    _show_notes(done)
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
    from streamrec.enrolling import transfer

    _clean_up_on_signals()
    with bar("Restoring") as progress:
        done = transfer.restore(configured(config, gallery).gallery, file, force, progress)
    print(f"Restored {_count(done)} from {file}.")
    _show_notes(done)


def _clean_up_on_signals() -> None:
    """By default they end Python on the spot, which would leave a draft full of faces."""
    for number in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) is signal.SIG_DFL:  # nohup has SIGHUP ignored
            signal.signal(number, lambda number, _: sys.exit(128 + number))


def _count(done: "Transfer") -> str:
    return "1 person" if len(done.people) == 1 else f"{len(done.people)} people"


def _show_notes(done: "Transfer") -> None:
    for text in done.notes:
        note(text)
