"""The options that several commands take."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from streamrec.errors import StreamrecError, require_extra

if TYPE_CHECKING:
    from streamrec.adapters.processes import Map
    from streamrec.config import Config

RayAddress = Annotated[
    str | None,
    typer.Option("--ray", metavar="ADDRESS", help="Work on this Ray cluster: HOST:PORT, or auto."),
]


RecogniserOption = Literal["neural", "classic"]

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
    RecogniserOption | None, typer.Option("--recogniser", help="In place of the config's.")
]
Types = Annotated[
    list[str] | None,
    typer.Option("--type", metavar="TYPE", help="Only this type. May be repeated."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def configured(
    file: Path | None,
    gallery: Path | None = None,
    recogniser: RecogniserOption | None = None,
    ray: str | None = None,
) -> "Config":
    """The config, with what the command line overrides."""
    from pydantic import ValidationError

    from streamrec.config import load
    from streamrec.config.network import Ray

    config = load(file, gallery=gallery and gallery.absolute())
    if recogniser:
        config = config.with_recogniser(recogniser)
    if ray is None:
        return config
    try:
        settings = Ray.model_validate({**dict(config.ray or {}), "address": ray})
    except ValidationError:
        raise StreamrecError('--ray: expected HOST:PORT of a cluster\'s head, or "auto"') from None
    return config.model_copy(update={"ray": settings})


def on_ray(config: "Config", files: Sequence[Path]) -> "AbstractContextManager[Map] | None":
    """A `map` over the config's cluster, if it names one and there are files to spread."""
    if not (config.ray and files):
        return None
    require_extra("ray")
    from streamrec.fleet.tasks import ray_workers

    return ray_workers(config.ray.address, files)
