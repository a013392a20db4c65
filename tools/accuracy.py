"""Prints the tables of docs/accuracy.md as Markdown: python -m tools.accuracy DATA [SECTION...]"""

import argparse
import csv
import random
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import median

from harness.degrade import CONDITIONS
from streamrec import recognisers
from streamrec.config import Camera, Config, load
from streamrec.evaluation.calibration import faultless, loosest
from streamrec.evaluation.plan import Labelled, Plan
from streamrec.evaluation.study import Study, pieces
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
from streamrec.pipeline import shared_pipeline
from streamrec.pipeline.enrolment import Enrolment
from streamrec.protocol.events import Appeared, Scene, Unknown
from streamrec.stages.geometry import Rect
from streamrec.video import Stream
from tools import baselines
from tools.accuracy_data import PIECE, Data, faces_the_camera
from tools.tables import Table, show

OUTCOMES = "named", "misnamed", "strangers named"
OVERLAP = 0.4
MARGIN = "A margin is the least by which a stranger missed the threshold that held at the time."
WHOLE = 86400.0  # a piece longer than any clip


def poses(data: Data) -> Table:
    """Series 1 enrolled, and 2-second pieces of series 2. Brackets hold 95% intervals."""
    yield "gallery", "probes", *OUTCOMES, "median wait (s)", "closest stranger", "margin"
    for gallery in ("clip", "one photo"):
        for condition in CONDITIONS:
            trials = _fair(run(data.study(data.poses(condition, gallery != "clip"), PIECE)))
            result = tally(trials)
            outcomes = map(_bounded, _outcomes(result))
            yield gallery, condition, *outcomes, result.median_wait, *_nearness(trials)


def gallery_size(data: Data) -> Table:
    """Every clip and photo as a stranger to disjoint galleries, and to all the other people."""
    yield "enrolled", "galleries", "strangers named", "closest stranger", "margin"
    study = data.study(Plan(data.everyone(), data.everyone()), PIECE)
    names = random.Random(0).sample(list(study.people), len(study.people))
    for size in (1, 15):
        groups = [names[end - size : end] for end in range(size, len(names) + 1, size)]
        trials = []
        for group in groups:
            outsiders = tuple(visit for visit in study.visits if visit.clip.person not in group)
            people = {name: study.people[name] for name in group}
            trials += run(replace(study, people=people, visits=outsiders))
        yield size, len(groups), _bounded(tally(trials).strangers_named), *_nearness(trials)
    trials = run(study)
    yield len(names) - 1, len(names), _bounded(tally(trials).strangers_named), *_nearness(trials)


def same_sitting(data: Data) -> Table:
    """Series 2 of `poses` as strangers to the others' series 2, in which many wear glasses."""
    yield "threshold", "strangers named", "closest stranger", "margin"
    clips = data.split("poses").probes
    study = data.study(Plan(clips, clips), PIECE)
    for threshold in (study.method.threshold, loosest(study, faultless)):
        trials = run(study, threshold)
        yield threshold, _bounded(tally(trials).strangers_named), *_nearness(trials)


def held_out(data: Data) -> Table:
    """The loosest threshold with no wrong name on some people of `poses`, in all conditions."""
    yield "chosen on", "threshold", "checked on", *OUTCOMES
    plans = [data.poses(condition) for condition in CONDITIONS]
    studies = [data.study(plan, PIECE) for plan in plans]
    pooled = replace(
        studies[0],
        visits=tuple(visit for study in studies for visit in study.visits),
        nameable=frozenset(clip for plan in plans for clip in plan.nameable),
    )
    names = list(pooled.people)
    parts = {"odd": _among(pooled, names[::2]), "even": _among(pooled, names[1::2]), "all": pooled}
    for chosen, checked in (("odd", "even"), ("even", "odd"), ("all", "all")):
        threshold = loosest(parts[chosen], faultless)
        yield chosen, threshold, checked, *_outcomes(tally(_fair(run(parts[checked], threshold))))
    yield "(the default)", pooled.method.threshold, "all", *_outcomes(tally(_fair(run(pooled))))


def portal(data: Data) -> Table:
    """With everyone in the clips and photos enrolled, and none of them in the video."""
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
    """Events on motion without faces, with everyone enrolled."""
    yield "video", "`appeared`", "`identified`", "`unknown`"
    for name in ("cars", "bottles"):
        _, trial = _scene(data, name)
        yield name, _count(trial, Appeared), len(trial.names), _count(trial, Unknown)


def signers(data: Data) -> Table:
    """First clips enrolled. The wait starts at the first frame in which a scan finds a face."""
    yield *OUTCOMES, "median wait (s)", "longest wait (s)", "closest stranger", "margin"
    trials, waits = run(data.study(data.split("signers"))), []
    finder = shared_pipeline(data.config).recogniser.finder
    for trial in (trial for trial in trials if trial.right):
        whole = pieces(Camera(source=str(trial.visit.clip.path)), WHOLE)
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


def compared(data: Data) -> Table:
    """On `poses`. "At best" is at the method's loosest threshold with no wrong name there."""
    yield "probes", "method", *OUTCOMES, "named at best", "d′"
    pipeline = shared_pipeline(data.config)
    fitter, enrolment = Fitter(pipeline.recogniser), Enrolment(pipeline)
    gallery = {
        c.person: fitter.samples(enrolment.add_camera(Camera(source=str(c.path))))
        for c in data.split("poses").gallery
    }
    for condition in CONDITIONS:
        plan = data.poses(condition)
        watched = [each for clip in plan.probes for each in baselines.watch(pipeline, clip, PIECE)]
        votes = baselines.FrameVotes(gallery, watched)
        for name, count, cosine in (("one frame", 1, 0.363), ("three agreeing frames", 3, 0.4)):
            tried = (votes.tally(count, thousandths / 1000) for thousandths in range(0, 1005, 5))
            best, outcomes = next(filter(faultless, tried)), _outcomes(votes.tally(count, cosine))
            yield condition, f"{name} at {cosine}", *outcomes, best.named, None
        ours = data.study(Plan(plan.gallery, ()))
        ours = replace(ours, visits=tuple(each.visit for each in watched), nameable=plan.nameable)
        for name, study in {
            "mean embedding": baselines.remodelled(
                ours, gallery, watched, baselines.mean_embedding
            ),
            "frames shuffled": baselines.remodelled(ours, gallery, watched, baselines.shuffled),
            "streamrec": ours,
        }.items():
            best, outcomes = (
                tally(run(study, loosest(study, faultless))),
                _outcomes(tally(run(study))),
            )
            yield condition, name, *outcomes, best.named, f"{baselines.d_prime(study):.2f}"


def _fair(trials: list[Trial]) -> list[Trial]:
    """Nobody need be named from their profile, but a wrong name counts in any pose."""
    return [t for t in trials if t.stranger or t.wrong or faces_the_camera(t.visit.start)]


def _among(study: Study, names: list[str]) -> Study:
    visits = tuple(visit for visit in study.visits if visit.clip.person in names)
    return replace(study, people={name: study.people[name] for name in names}, visits=visits)


def _scene(data: Data, name: str) -> tuple[int, Trial]:
    clip = Labelled(name, data.folder / "scenes" / f"{name}.mp4")
    study = data.study(Plan(data.everyone(), (clip,)))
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
    "poses": poses,
    "gallery-size": gallery_size,
    "same-sitting": same_sitting,
    "held-out": held_out,
    "portal": portal,
    "faceless": faceless,
    "signers": signers,
    "closed-set": closed_set,
    "baselines": compared,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with clips/, strangers/ and scenes/")
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; by default all")
    parser.add_argument("--cache", type=Path, default=".cache/accuracy", help="for degraded clips")
    parser.add_argument("--config", type=Path, help="in place of the default settings")
    parser.add_argument("--people", type=int, help="take only so many of each set, at least 4")
    given = parser.parse_intermixed_args()
    if unknown := set(given.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")
    config = load(given.config) if given.config else Config()
    data = Data(given.data.absolute(), given.cache.absolute(), config, given.people)
    print(f"The threshold is {recognisers.method(config).threshold:g}.", MARGIN)
    for name in given.sections or SECTIONS:
        show(name, SECTIONS[name].__doc__, SECTIONS[name](data), ".3f")


if __name__ == "__main__":
    main()
