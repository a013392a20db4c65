"""`streamrec enroll`."""

from typing import Annotated

import typer

from streamrec.adapters.terminal import bar, note
from streamrec.cli.options import ConfigFile, GalleryFile, RecogniserChoice, configured
from streamrec.errors import StreamrecError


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
    from streamrec.gallery.enrol import NeedsForce
    from streamrec.pipeline import Pipeline
    from streamrec.pipeline.enrolment import Enrolment

    name, settings = clean_name(name), configured(config, gallery, recogniser)
    recognisers.require(settings)
    enrolment = Enrolment(Pipeline(config=settings), face, negative, force)
    try:
        for source in sources:
            enrolment.add_source(source, seconds, bar)
        appraisal = enrolment.store(name)
    except NeedsForce as error:
        raise StreamrecError(f"{error}. To enrol it all the same, add --force.") from None
    except StreamrecError as error:
        raise StreamrecError(_with_advice(error)) from None
    finally:
        for reason in enrolment.skipped:
            note(f"skipped {_with_advice(reason)}")
    print(f"This face is not {name}, from now on." if negative else f"Enrolled {name}: {appraisal}")


def _with_advice(error: StreamrecError) -> str:
    from streamrec.stages.enrolment import UnclearFace

    return f"{error} Choose with --face N." if isinstance(error, UnclearFace) else str(error)
