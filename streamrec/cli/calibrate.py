"""`streamrec calibrate`."""

import dataclasses
import json
from typing import Annotated

import typer

from streamrec.cli.evaluate import Folder, GalleryList, Pieces, ProbeList, planned, studied
from streamrec.cli.fleet import RayAddress, with_ray
from streamrec.cli.options import AsJson, ConfigFile, RecogniserChoice, configured
from streamrec.cli.progress import bar
from streamrec.errors import StreamrecError


def calibrate(
    folder: Folder = None,
    rate: Annotated[
        str,
        typer.Option(metavar="SHARE", help="Of stranger visits that may be named: 1% or 0.01."),
    ] = "1%",
    gallery_list: GalleryList = None,
    probe_list: ProbeList = None,
    pieces: Pieces = None,
    same_face: Annotated[
        bool, typer.Option("--same-face", help="Also choose matching.same_face, in a second pass.")
    ] = False,
    as_json: AsJson = False,
    recogniser: RecogniserChoice = None,
    ray: RayAddress = None,
    config: ConfigFile = None,
) -> None:
    """Choose matching.threshold from your own clips, and test a new embedder on them."""
    from streamrec.evaluation import calibration, report

    share, settings = _share(rate), with_ray(configured(config, recogniser=recogniser), ray)
    plan = planned(folder, gallery_list, probe_list)
    settings, new = calibration.prepare(
        settings, lambda tried: studied([tried], plan, pieces)[0], same_face
    )
    (study,) = studied([settings], plan, pieces)
    with bar("Trying thresholds") as progress:
        found = calibration.calibrate(study, share, progress, new, settings.matching)
    print(json.dumps(dataclasses.asdict(found)) if as_json else report.calibration_text(found))


def _share(text: str) -> float:
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = 0
    if not 1e-9 <= share < 0.5:
        raise StreamrecError(f"--rate {text}: expected a share above 0 and under 50%, such as 1%")
    return share
