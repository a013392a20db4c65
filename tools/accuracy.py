"""Prints the tables of docs/accuracy.md as Markdown: python -m tools.accuracy DATA [SECTION...]"""

import argparse
import csv
from collections import defaultdict
from dataclasses import replace
from functools import partial
from statistics import median

from harness.degrade import CONDITIONS
from streamrec.config import Camera
from streamrec.enrolment.sources import Sources
from streamrec.evaluation.calibration import faultless, loosest
from streamrec.evaluation.plan import Labelled, Plan
from streamrec.evaluation.study import pieces
from streamrec.evaluation.trials import (
    DISTANCES,
    OpenSet,
    Share,
    Trial,
    compare_all,
    margin,
    ranked_first,
    run,
    tally,
)
from streamrec.gallery.fit import Fitter
from streamrec.pipeline import shared_factory
from streamrec.protocol.events import Appeared, Scene, Unknown
from streamrec.stages.geometry import Rect
from streamrec.video import Stream
from streamrec.video.files import is_photo
from tools import baselines
from tools.accuracy_data import LISTS, PIECE, Data, add_arguments, faces_the_camera, households
from tools.tables import Table, show

OUTCOMES = "named", "misnamed", "strangers named"
OVERLAP = 0.4
MARGIN = "A margin is the least by which a stranger missed the threshold that held at the time."
# How many frames must agree, and from what cosine. The first is that of OpenCV's own example.
LOOPS = ("one frame", 1, 0.363), ("three frames", 3, 0.4)


def main_sets(data: Data) -> Table:
    """Brackets hold 95% intervals."""
    yield "set", *OUTCOMES, "median wait (s)", "margin"
    for name, plan, seconds in data.main_plans():
        trials = run(data.study(plan, seconds))
        result = tally(trials)
        yield name, *map(_bounded, _outcomes(result)), result.median_wait, margin(trials)


def loops(data: Data) -> Table:
    """The simple loops on the same sets. "At best" is at the loosest cosine with no wrong name."""
    yield "set", "loop", *OUTCOMES, "named at best", "at cosine"
    for name, plan, seconds in data.main_plans():
        study = data.study(plan, seconds)
        votes = baselines.FrameVotes(shared_factory(data.config), plan.gallery, study, seconds)
        for loop, count, cosine in LOOPS[: 1 if is_photo(str(plan.probes[0].path)) else None]:
            tried = ((c / 100, votes.tally(count, c / 100)) for c in range(30, 102))
            safe, best = next(each for each in tried if faultless(each[1]))
            outcomes = _outcomes(votes.tally(count, cosine))
            yield name, f"{loop} at {cosine}", *outcomes, best.named, safe


def gallery_size(data: Data) -> Table:
    """The news photos against galleries that share no person, enrolled from one photo each."""
    yield "enrolled", "galleries", *OUTCOMES, "margin"
    for wanted in (1, 5, 1000):
        study = data.news_gallery(max(wanted, 100))
        size = min(wanted, len(study.people))  # a few photos cannot be enrolled
        galleries = list(households(study, size))
        trials = [trial for gallery in galleries for trial in run(gallery)]
        yield size, len(galleries), *map(_bounded, _outcomes(tally(trials))), margin(trials)


def hard_sets(data: Data) -> Table:
    """Where strangers come closest, or the rule has least to go by."""
    yield "set", "enrolled", *OUTCOMES, "margin"
    for name, study in data.hard_sets():
        for size in (1, 5, len(study.people)):
            trials = [trial for gallery in households(study, size) for trial in run(gallery)]
            yield name, size, *_outcomes(tally(trials)), margin(trials)


def poses(data: Data) -> Table:
    """Series 1 enrolled, and 2-second pieces of series 2. Brackets hold 95% intervals."""
    yield "gallery", "probes", *OUTCOMES, "median wait (s)", "closest stranger", "margin"
    for gallery in ("clip", "one photo"):
        for condition in CONDITIONS:
            trials = _fair(run(data.study(data.poses(condition, gallery != "clip"), PIECE)))
            result = tally(trials)
            outcomes = map(_bounded, _outcomes(result))
            yield gallery, condition, *outcomes, result.median_wait, *_nearness(trials)


def portal(data: Data) -> Table:
    """With the people of `poses` and `news` enrolled, none of whom is in the video."""
    yield "enrolled", "names given", "tracks", "people found", "tracks of two people", "margin"
    enrolled, trial = _scene(data, "portal")
    truth = defaultdict(list)
    with (data.folder / "scenes" / "portal.csv").open() as file:
        for row in csv.DictReader(file):
            box = Rect(*(float(row[key]) for key in Rect._fields))
            truth[int(row["frame"])].append((row["person"], box))
    with Stream(Camera(source=str(trial.visit.clip.path))) as stream:
        period = stream.period
    held = defaultdict(set)
    for scene in (report for report in trial.reports if isinstance(report, Scene)):
        for face in scene.faces:
            boxes = truth[round(scene.time / period)]
            overlaps = ((box.overlap(Rect(*face.box)), person) for person, box in boxes)
            overlap, person = max(overlaps, default=(0, ""))
            if overlap >= OVERLAP:
                held[face.track].add(person)
    everyone = {person for boxes in truth.values() for person, _ in boxes}
    found = f"{len(set().union(*held.values()))}/{len(everyone)}"
    merged = sum(len(people) > 1 for people in held.values())
    closest = margin([replace(trial, stranger=True)])
    yield enrolled, len(trial.names), _count(trial, Appeared), found, merged, closest


def faceless(data: Data) -> Table:
    """Events on motion without faces, with the same people enrolled."""
    yield "video", "`appeared`", "`identified`", "`unknown`"
    for name in ("cars", "bottles"):
        _, trial = _scene(data, name)
        yield name, _count(trial, Appeared), len(trial.names), _count(trial, Unknown)


def signers(data: Data) -> Table:
    """First clips enrolled. The wait starts at the first frame in which a scan finds a face."""
    yield *OUTCOMES, "median wait (s)", "longest wait (s)", "closest stranger", "margin"
    trials, waits = run(data.study(data.split("signers"))), []
    finder = shared_factory(data.config).recogniser.finder
    for trial in (trial for trial in trials if trial.right):
        whole = pieces(Camera(source=str(trial.visit.clip.path)), baselines.WHOLE_S)
        first = next(f for _, frames in whole for f in frames if baselines.clearest(finder, f))
        waits.append(trial.names[0].time - first.time)
    spread = (median(waits), max(waits)) if waits else (None, None)
    yield *map(_bounded, _outcomes(tally(trials))), *spread, *_nearness(trials)


def closed_set(data: Data) -> Table:
    """The right person is the closest, as the paper counts. First clips are enrolled."""
    yield "recogniser", "probes", "enrolled", *DISTANCES
    for recogniser in ("neural", "classic"):
        for name, seconds in (("poses", None), ("poses", PIECE), ("signers", None)):
            study = data.study(data.split(name), seconds, recogniser)
            probes = f"{name}, {'2-second pieces' if seconds else 'whole clips'}"
            enrolled = f"{len(study.people)}/{len(data.split(name).gallery)}"
            yield recogniser, probes, enrolled, *ranked_first(study, compare_all(study)).values()


def models(data: Data) -> Table:
    """Other models, on `poses`. "At best" is at the loosest threshold with no wrong name there."""
    yield "probes", "model", "named at best", "d′"
    pipeline = shared_factory(data.config)
    fitter, gallery = Fitter(pipeline.recogniser), {}
    for clip in data.split("poses").gallery:
        sources = Sources(pipeline)
        sources.add(str(clip.path))
        gallery[clip.person] = fitter.samples(sources.choose()[0])
    for condition in ("clear", "24px"):
        plan = data.poses(condition)
        watched = [each for clip in plan.probes for each in baselines.watch(pipeline, clip, PIECE)]
        ours = data.study(Plan(plan.gallery, ()))
        ours = replace(ours, visits=tuple(each.visit for each in watched), nameable=plan.nameable)
        remodelled = partial(baselines.remodelled, ours, gallery, watched)
        for name, study in {
            "mean embedding": remodelled(baselines.mean_embedding),
            "frames shuffled": remodelled(baselines.shuffled),
            "streamrec": ours,
        }.items():
            best = tally(run(study, loosest(study, faultless)))
            yield condition, name, best.named, f"{baselines.d_prime(study):.2f}"


def _fair(trials: list[Trial]) -> list[Trial]:
    """Nobody need be named from their profile, but a wrong name counts in any pose."""
    return [t for t in trials if t.stranger or t.wrong or faces_the_camera(t.visit.start)]


def _scene(data: Data, name: str) -> tuple[int, Trial]:
    clip = Labelled(name, data.folder / "scenes" / f"{name}.mp4")
    gallery = data.split("poses").gallery + data.listed(*LISTS["news, one photo"]).gallery
    study = data.study(Plan(gallery, (clip,)))
    # Only a visit that is to be named is played even if it has no face.
    return len(study.people), run(replace(study, nameable=frozenset([clip])))[0]


def _count(trial: Trial, kind: type) -> int:
    return sum(isinstance(report, kind) for report in trial.reports)


def _outcomes(result: OpenSet) -> tuple[Share, ...]:
    return result.named, result.misnamed, result.strangers_named


def _bounded(share: Share) -> str:
    return f"{share} [{share.interval}]"


def _nearness(trials: list[Trial]) -> tuple[float | None, float]:
    distances = (s.candidates[0].distance for t in trials if t.stranger for s in t.scores)
    return min(distances, default=None), margin(trials)


SECTIONS = {
    "main": main_sets,
    "loops": loops,
    "gallery-size": gallery_size,
    "hard": hard_sets,
    "poses": poses,
    "portal": portal,
    "faceless": faceless,
    "signers": signers,
    "closed-set": closed_set,
    "models": models,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; by default all")
    given = parser.parse_intermixed_args()
    if unknown := set(given.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")
    data = Data.of(given)
    print(MARGIN)
    for name in given.sections or SECTIONS:
        show(name, SECTIONS[name].__doc__, SECTIONS[name](data), ".3f")


if __name__ == "__main__":
    main()
