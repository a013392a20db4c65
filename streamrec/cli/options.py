"""The options that several commands take."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from streamrec.config import Config


class Recogniser(StrEnum):
    neural = "neural"
    classic = "classic"


ConfigFile = Annotated[
    Path | None,
    typer.Option(
        "--config",
        "-c",
        metavar="FILE",
        envvar="STREAMREC_CONFIG",
        help="The config. By default ~/.config/streamrec/streamrec.yaml, if it exists.",
    ),
]
GalleryFile = Annotated[
    Path | None,
    typer.Option("--gallery", "-g", metavar="FILE", help="The gallery, in place of the config's."),
]
RecogniserChoice = Annotated[
    Recogniser | None, typer.Option("--recogniser", help="In place of the config's.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def configured(
    file: Path | None, gallery: Path | None = None, recogniser: Recogniser | None = None
) -> "Config":
    """The config, with what the command line overrides."""
    from streamrec.config import load

    config = load(file, gallery=gallery and gallery.absolute())
    return config.with_recogniser(recogniser.value) if recogniser else config
