"""`streamrec enroll`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from streamrec.adapters.terminal import bar, note
from streamrec.cli.options import ConfigFile, GalleryFile, RecogniserChoice, configured
from streamrec.errors import StreamrecError

if TYPE_CHECKING:
    from streamrec.gallery.fit import Fitter
    from streamrec.stages.enrolment import Sighting


def enroll(
    name: Annotated[str, typer.Argument(metavar="NAME", help="As events will give it.")],
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE",
            help="Videos, photos, folders of them, a URL, or a camera's number or name.",
        ),
    ],
    negative: Annotated[
        bool, typer.Option("--not", help="The sources show a look-alike who is not NAME.")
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
    """Enrol a person, or add to what is known of them."""
    from streamrec import recognisers
    from streamrec.config.values import clean_name
    from streamrec.gallery.enrol import NeedsForce, coherent, enrol
    from streamrec.gallery.fit import Fitter

    name, fitter = clean_name(name), Fitter(configured(config, gallery, recogniser))
    recognisers.require(fitter.config)
    found = [item for source in sources for item in _main_faces(fitter, source, face, seconds)]
    made = [(source, fitter.clip(sightings, negative)) for source, sightings in found]
    clips, misfits = coherent(fitter, made, force)
    for misfit in misfits:
        note(f"skipped {misfit}")
    try:
        appraisal = enrol(fitter, name, clips, force)
    except NeedsForce as error:
        raise StreamrecError(f"{error}. To enrol it all the same, add --force.") from None
    print(f"This face is not {name}, from now on." if negative else f"Enrolled {name}: {appraisal}")


def _main_faces(
    fitter: "Fitter", source: str, face: int | None, seconds: float
) -> Iterator[tuple[str, list["Sighting"]]]:
    """What is named must be usable. In a folder, it is enough that something is."""
    from streamrec.gallery.enrol import main_face_views
    from streamrec.stages.enrolment import UnclearFace
    from streamrec.video.address import cameras_in, shown

    cameras, failures = cameras_in(source, fitter.config), []
    for camera in cameras:
        try:
            with bar(shown(camera.source)) as progress:
                yield shown(camera.source), main_face_views(fitter, camera, face, progress, seconds)
        except StreamrecError as error:
            failures.append(f"{error}{' Choose with --face N.' * isinstance(error, UnclearFace)}")
    if len(failures) == len(cameras):
        raise StreamrecError(failures[0] if failures else f"{source}: holds no video or photo")
    for failure in failures:
        note(f"skipped {failure}")
