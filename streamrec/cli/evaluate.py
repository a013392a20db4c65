"""`streamrec evaluate` and `calibrate`, which choose their clips in the same way."""

import dataclasses
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

import typer

from streamrec.adapters.terminal import bar, note
from streamrec.cli.options import (
    AsJson,
    ConfigFile,
    RayAddress,
    RecogniserChoice,
    RecogniserOption,
    configured,
    on_ray,
)
from streamrec.errors import StreamrecError, require_extra

if TYPE_CHECKING:
    from streamrec.config import Config
    from streamrec.evaluation.plan import Plan
    from streamrec.evaluation.study import Study

Folder = Annotated[
    Path | None,
    typer.Argument(metavar="FOLDER", help="Videos or photos, laid out as PERSON/CLIP."),
]
GalleryList = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The clips to enrol: on each line a path, then a person."),
]
ProbeList = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The clips to probe with, likewise.")
]
Pieces = Annotated[
    float | None,
    typer.Option(min=0.2, max=86400, metavar="SECONDS", help="Cut each probe into visits so long."),
]


def evaluate(
    folder: Folder = None,
    gallery_list: GalleryList = None,
    probe_list: ProbeList = None,
    pieces: Pieces = None,
    scores: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every distance as CSV.")
    ] = None,
    plots: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Draw distances.png and tradeoff.png.")
    ] = None,
    learn: Annotated[
        bool, typer.Option("--learn", help="Play the probes in order, with and without learning.")
    ] = False,
    as_json: AsJson = False,
    recogniser: Annotated[RecogniserOption | None, typer.Option(help="Only this one.")] = None,
    ray: RayAddress = None,
    config: ConfigFile = None,
) -> None:
    """Measure how often people are named rightly and wrongly.

    Each person's first clip is enrolled, in memory, and the rest are probes.
    """
    from streamrec import recognisers
    from streamrec.evaluation import report, trials

    settings = configured(config, recogniser=recogniser, ray=ray)
    plan = planned(folder, gallery_list, probe_list)
    if learn:
        if scores or plots or ray:
            raise StreamrecError("--learn does not go with --scores, --plots or --ray")
        _evaluate_learning(settings, plan, pieces, as_json)
        return
    if scores and (scores.is_dir() or not scores.parent.is_dir()):
        raise StreamrecError(f"{scores}: expected the name of a file in a folder that exists")
    if plots:
        require_extra("plot")
        from streamrec.evaluation.plots import draw_matrix, draw_tradeoff

        plots.mkdir(parents=True, exist_ok=True)
    if recognisers.lacks_threshold(settings) or not recognisers.is_calibrated(settings):
        note("these settings have no threshold of their own yet, so a stand-in is used")
        settings = recognisers.provisional(settings)
    configs = [settings] if recogniser else _each_recogniser(settings)
    studies = studied(configs, plan, pieces)
    with bar("Comparing"):
        results = [(study, trials.compare_all(study)) for study in studies]
        summaries = {study.recogniser: report.summarise(study, found) for study, found in results}
    if as_json:
        print(json.dumps({name: dataclasses.asdict(each) for name, each in summaries.items()}))
    else:
        print(report.evaluation_text(summaries))
    if scores:
        trials.export(results, scores)
    if plots:
        with bar("Drawing"):
            draw_matrix(results, plots / "distances.png")
            draw_tradeoff(studies, plots / "tradeoff.png")


def _evaluate_learning(config: "Config", plan: "Plan", pieces: float | None, as_json: bool) -> None:
    from streamrec.evaluation import learning

    with bar("Watching") as progress:
        found, problems = learning.evaluate(config, plan, pieces, progress)
    note(*(f"skipped {text}" for text in plan.skipped), *problems)
    print(json.dumps(dataclasses.asdict(found)) if as_json else found)


def planned(folder: Path | None, gallery_list: Path | None, probe_list: Path | None) -> "Plan":
    from streamrec.evaluation.plan import Plan, first_clips, read_list

    if gallery_list and probe_list:
        return Plan(read_list(gallery_list, folder), read_list(probe_list, folder))
    if gallery_list or probe_list or not folder:
        raise StreamrecError("give a FOLDER of clips, or both --gallery-list and --probe-list")
    return first_clips(folder)


def studied(configs: list["Config"], plan: "Plan", pieces: float | None) -> list["Study"]:
    """One recogniser's failure to enrol anybody is a result, if another succeeds."""
    from streamrec import recognisers
    from streamrec.adapters.processes import local_workers
    from streamrec.evaluation.study import gather

    for config in configs:
        recognisers.require(config)
    studies = []
    files = [clip.path for clip in (*plan.gallery, *plan.probes)]
    with on_ray(configs[0], files) or local_workers() as spread:
        for config in configs:
            with bar(f"Watching with {config.recogniser}") as progress:
                studies.append(gather(config, plan, pieces, progress, spread))
    if not any(study.people and study.visits for study in studies):
        raise StreamrecError(f"there is nothing to measure; {studies[0].skipped[0]}")
    for text in plan.skipped:
        note(f"skipped {text}")
    for study in studies:
        for problem in study.skipped:
            print(f"{study.recogniser}: {problem}", file=sys.stderr)
    return studies


def _each_recogniser(config: "Config") -> list["Config"]:
    others = (name for name in get_args(RecogniserOption) if name != config.recogniser)
    return [config, *map(config.with_recogniser, others)]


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

    share, settings = _share(rate), configured(config, recogniser=recogniser, ray=ray)
    plan = planned(folder, gallery_list, probe_list)
    tried, new = calibration.prepare(
        settings, lambda each: studied([each], plan, pieces)[0], same_face
    )
    (study,) = studied([tried], plan, pieces)
    with bar("Trying thresholds") as progress:
        rival = calibration.has_threshold(settings)
        found = calibration.calibrate(study, share, progress, new, tried.matching, rival)
    print(json.dumps(dataclasses.asdict(found)) if as_json else report.calibration_text(found))


def _share(text: str) -> float:
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = 0
    if not 1e-9 <= share < 0.5:
        raise StreamrecError(f"--rate {text}: expected a share above 0 and under 50%, such as 1%")
    return share
