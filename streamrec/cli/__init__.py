"""The `streamrec` command. To start quickly, commands import what they need as they run."""

import io
import os
import sys
from typing import Annotated

import typer

from streamrec import __version__
from streamrec.adapters.processes import ONE_THREAD
from streamrec.cli import (
    daemon,
    demo,
    discover,
    enroll,
    evaluate,
    events,
    find,
    gallery,
    home,
    replay,
    setup,
    visits,
)
from streamrec.errors import RESTORE_OPENCV, StreamrecError, explained, require_processor

COMMANDS = (
    setup.setup,
    demo.demo,
    enroll.enroll,
    gallery.people,
    gallery.rename,
    enroll.merge,
    gallery.forget,
    gallery.unlearn,
    gallery.export,
    gallery.import_,
    gallery.restore,
    discover.discover,
    setup.check,
    daemon.run,
    events.events,
    visits.visits,
    visits.strangers,
    home.home,
    home.arm,
    home.disarm,
    home.pause,
    home.resume,
    daemon.status,
    daemon.reload,
    daemon.web,
    replay.record,
    replay.replay,
    find.find,
    evaluate.evaluate,
    evaluate.calibrate,
    setup.models,
    setup.keys,
    setup.service,
)

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in COMMANDS:
    app.command(_command.__name__.rstrip("_"))(_command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"streamrec {__version__}")
        raise typer.Exit


@app.callback()
def _streamrec(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Tell other programs who is in view of a camera."""
    if sys.platform == "linux" and context.invoked_subcommand != "events":  # which needs no NumPy
        require_processor()


def main() -> None:
    os.environ.update(ONE_THREAD)
    if isinstance(sys.stdout, io.TextIOWrapper):  # names come in any script, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        app(prog_name="streamrec")
    except (StreamrecError, OSError) as error:
        sys.exit(f"streamrec: {explained(error)}")
    except ImportError as error:
        if (error.name or "").partition(".")[0] != "cv2":
            raise
        sys.exit(f"streamrec: OpenCV cannot be loaded ({error}). {RESTORE_OPENCV}")
