"""`streamrec people`, `rename` and `forget`."""

import dataclasses
import json
from typing import Annotated

import typer

from streamrec.cli.notes import note
from streamrec.cli.options import AsJson, ConfigFile, GalleryFile, RecogniserChoice, configured

Name = Annotated[str, typer.Argument(metavar="NAME")]


def people(as_json: AsJson = False, gallery: GalleryFile = None, config: ConfigFile = None) -> None:
    """List who is enrolled."""
    from streamrec.adapters.gallery import Gallery

    with Gallery(configured(config, gallery).gallery) as store:
        enrolled = store.people()
    if as_json:
        print(json.dumps([dataclasses.asdict(person) for person in enrolled], ensure_ascii=False))
        return
    print("CLIPS  VIEWS  NEGATIVES  NAME" if enrolled else "Nobody is enrolled.")
    for person in enrolled:
        print(f"{person.clips:5}  {person.views:5}  {person.negatives:9}  {person.name}")


def rename(
    name: Name,
    new: Annotated[str, typer.Argument(metavar="NEW_NAME")],
    gallery: GalleryFile = None,
    config: ConfigFile = None,
) -> None:
    """Change a person's name."""
    from streamrec.adapters.gallery import Gallery

    with Gallery(configured(config, gallery).gallery) as store:
        store.rename(name, new)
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
    """Erase a person from the gallery, leaving no trace."""
    from streamrec.enrolling import forgetting

    done = forgetting.forget(configured(config, gallery, recogniser), name, keep_look_alikes)
    if done.was_enrolled:
        print(f"Forgot {name}.")
    else:
        print(f'Finished an earlier forgetting. Nobody called "{name}" is enrolled.')
    for other in done.look_alike_of:
        print(f"Also erased the face as a look-alike of {other}, for whom it may now be mistaken.")
    for text in done.notes:
        note(text)
