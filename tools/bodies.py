"""Measures how well people are followed: the tables of docs/bodies.md.

    python -m tools.bodies DATA [TABLE...] [--nobody VIDEO...]

DATA/bodies has the clips with true boxes. Each VIDEO shows motion and no person.
"""

import argparse
import bisect
import csv
import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from streamrec.adapters.processes import ONE_THREAD

os.environ.update(ONE_THREAD)

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from streamrec.config import Camera, Config
from streamrec.config.areas import DoorwayLine
from streamrec.pipeline import StageFactory
from streamrec.pipeline.footage import recognise
from streamrec.protocol.events import Box, Exited, Report, Scene
from streamrec.protocol.messages import Body, Crops
from streamrec.publishing.ledger import Ledger
from streamrec.stages.doorway import Crossings
from streamrec.stages.geometry import Rect
from streamrec.stages.recogniser import Frame, Picture
from streamrec.video import Stream, frames_of
from streamrec.video.pictures import StillPicture
from tools.tables import Table, show

CLIPS = "pets09-s2l1", "tud-campus", "mot16-09"
COUNTED = {"bodies/from-behind.mp4": 7, "scenes/backs.mp4": 6, "bodies/corridor.avi": 1}
MATCH, VISIBLE = 0.5, 0.5  # the overlap at which two boxes agree; the share that must be in sight
CARRY_S = 10.0
UNTOLD_S = 1.0  # for which a body is followed before its visit begins
NOBODY = -1
SILENT_S = 0.2  # between the frames that are counted while nobody is reported


class TrueBox(NamedTuple):
    person: int
    box: Rect
    counts: bool  # if not, it is neither a miss nor a false box


@dataclass(frozen=True)
class Run:
    crops: list[Crops]
    reports: list[Report]
    period: float
    size: tuple[int, int]
    seconds: float
    cpu_s: float

    @property
    def visits(self) -> int:
        return sum(isinstance(r, Exited) and not r.duplicate_of for r in self.reports)


@cache
def factory() -> StageFactory:
    stages = StageFactory(Config())
    if not (finder := stages.recogniser.body_finder):
        raise SystemExit(1)
    finder.warm_up()
    return stages


def by_night(picture: Picture, random: np.random.Generator) -> Picture:
    """Grey, soft, flat and noisy, as under infrared light."""
    grey = cv2.GaussianBlur(picture.grey(), (0, 0), 1.0) * np.float32(0.6) + 30
    grey += 3 * random.standard_normal(grey.shape, np.float32)
    return StillPicture(cv2.cvtColor(grey.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2BGR))


@cache
def played(
    video: Path, night: bool = False, bodies: bool = True, doorway: DoorwayLine | None = None
) -> Run:
    stages, camera = factory(), Camera(source=str(video), bodies=bodies, doorway=doorway)
    capture, random, crops = stages.capture("test", camera), np.random.default_rng(0), []
    estimator, began = stages.estimator(), time.process_time()
    with Stream(camera) as stream:
        for frame in frames_of(stream, lambda: capture.idle):
            picture = by_night(frame.picture, random) if night else frame.picture
            crops += capture.handle(Frame(frame.time, picture))
        crops.append(Crops("test", frame.time + stream.period, ()))
        reports = list(recognise(crops, estimator, stages.matcher("run"), Ledger("run")))
        return Run(
            crops, reports, stream.period, picture.size, frame.time, time.process_time() - began
        )


@cache
def truth(video: Path) -> dict[int, list[TrueBox]]:
    """By frame."""
    frames = defaultdict(list)
    for file in video.parent.glob(f"{video.stem}*.csv"):
        for row in csv.DictReader(file.read_text().splitlines()):
            box = Rect(*(float(row[key]) for key in ("x", "y", "width", "height")))
            counts = "ignore" not in file.name and float(row["visible"]) >= VISIBLE
            frames[int(row["frame"])].append(TrueBox(int(row["person"]), box, counts))
    return frames


class Identities(NamedTuple):
    people: int
    noticed: int  # who have a visit of their own
    agreed: int  # boxes, when each person is paired with one visit
    boxes: int  # true and reported


def identities(video: Path, run: Run) -> Identities:
    """The counts behind IDF1, as Ristani and others define it, over the analysed frames."""
    scenes = {round(r.time / run.period): r.visitors for r in run.reports if isinstance(r, Scene)}
    frames, near = truth(video), round(0.5 / run.period)
    for number in range(0, max(frames), max(round(SILENT_S / run.period), 1)):
        before = [n for n in range(number - near, number + 1) if n in scenes]
        if not before or not scenes[before[-1]]:
            scenes.setdefault(number, ())
    agreed: Counter[tuple[int, str]] = Counter()
    people, boxes = set(), 0
    for number, visitors in scenes.items():
        people |= {true.person for true in frames[number] if true.counts}
        boxes += sum(true.counts for true in frames[number])
        for visitor in visitors:
            fitting = _fitting(visitor.box, frames[number])
            agreed.update((true.person, visitor.visit_key) for true in fitting if true.counts)
            boxes += not fitting or any(true.counts for true in fitting)
    keys = sorted({key for _, key in agreed})
    table = np.array([[agreed[person, key] for key in keys] for person in people], int)
    paired = table[linear_sum_assignment(table, maximize=True)]
    own = np.count_nonzero((table > 0)[linear_sum_assignment(table > 0, maximize=True)])
    return Identities(len(people), int(own), int(paired.sum()), boxes)


def _fitting(box: Box, frame: Sequence[TrueBox], overlap: float = MATCH) -> list[TrueBox]:
    """The best first."""
    fitting = (true for true in frame if true.box.overlap(Rect(*box)) >= overlap)
    return sorted(fitting, key=lambda true: -true.box.overlap(Rect(*box)))


def carried(video: Path, run: Run) -> Counter[str]:
    """Once a second each body gets a name, which is then followed as a visit would follow it."""
    frames, outcomes, due = truth(video), Counter[str](), 0.0
    times = [crops.time for crops in run.crops]
    for start, crops in enumerate(run.crops):
        if crops.time < due:
            continue
        due = crops.time + 1
        later = run.crops[start : bisect.bisect(times, crops.time + CARRY_S)]
        for body in crops.bodies:
            fitting = _fitting(body.box, frames[round(crops.time / run.period)])
            if body.seen and body.spells and fitting:
                outcomes[_outcome(body, fitting[0].person, later, frames, run.period)] += 1
    return outcomes


def _outcome(
    named: Body, person: int, later: list[Crops], frames: dict[int, list[TrueBox]], period: float
) -> str:
    spells, has_name = set(named.spells), True
    for crops in later:
        for body in (body for body in crops.bodies if body.id == named.id and body.seen):
            if has_name := not spells.isdisjoint(body.spells):
                spells.update(body.spells)
                frame = frames[round(crops.time / period)]
                is_own = any(true.person == person for true in _fitting(body.box, frame, 0.2))
                if not is_own and _fitting(body.box, frame):
                    return "wrong"
    return "kept" if has_name else "dropped"


def following(data: Path, _: Sequence[Path]) -> Table:
    """The clips with true boxes."""
    yield "clip", "people", "noticed", "visits", "IDF1", "names carried", "wrong", "kept"
    for night in False, True:
        rows = []
        for clip in CLIPS:
            video = data / "bodies" / f"{clip}.mp4"
            run = played(video, night)
            rows.append((np.array(identities(video, run)), run.visits, carried(video, run)))
            yield _row(clip + ", by night" * night, *rows[-1])
        ids, visits, names = zip(*rows, strict=True)
        yield _row("all" + ", by night" * night, sum(ids), sum(visits), sum(names, Counter()))


def _row(clip: str, counts: np.ndarray, visits: int, names: Counter[str]) -> Sequence[object]:
    ids, given = Identities(*counts.tolist()), names.total()
    idf1, kept = 2 * ids.agreed / ids.boxes, names["kept"] / max(given, 1)
    return clip, ids.people, ids.noticed, visits, idf1, given, names["wrong"], kept


def counting(data: Path, nobody: Sequence[Path]) -> Table:
    """Visits, and CPU in ms for each second of video, decoding included."""
    yield "clip", "people", "visits", "by night", "CPU", "CPU without bodies"
    empty = [data / "scenes/cars.mp4", data / "scenes/bottles.mp4", *nobody]
    clips = {data / clip: people for clip, people in COUNTED.items()} | dict.fromkeys(empty, 0)
    for video, people in clips.items():
        runs = played(video), played(video, bodies=False)
        costs = (round(1000 * run.cpu_s / run.seconds) for run in runs)
        yield video.name, people, runs[0].visits, played(video, night=True).visits, *costs


def crossing(data: Path, _: Sequence[Path]) -> Table:
    """Over lines across the whole frame: five upright, and three level where people walk."""
    yield "clip", "true crossings", "found", "reported", "false"
    total = np.zeros(4, int)
    for clip in CLIPS:
        video = data / "bodies" / f"{clip}.mp4"
        counts = sum(np.array(crossed(video, line)) for line in _lines(video))
        total += counts
        yield clip, *counts.tolist()
    yield "all", *total.tolist()


def _lines(video: Path) -> Iterator[DoorwayLine]:
    for x in 0.2, 0.35, 0.5, 0.65, 0.8:
        yield DoorwayLine(line=((x, 0), (x, 1)), inside=(1, 0.5))
    feet = [t.box.y + t.box.height for frame in truth(video).values() for t in frame if t.counts]
    for y in np.quantile(feet, [0.25, 0.5, 0.75]) / played(video).size[1]:
        yield DoorwayLine(line=((0, y), (1, y)), inside=(0.5, 1))


def crossed(video: Path, line: DoorwayLine) -> tuple[int, int, int, int]:
    """True crossings, those found, those reported, and those that nobody made.

    A true crossing is a person's whole walk, from one side to the other, while half visible. A
    reported one is false if whom its visit followed the most did not go that way during it, in
    sight or not, or if another visit reports the same.
    """
    frames, run = truth(video), played(video, doorway=line)
    walks: dict[int, dict[float, TrueBox]] = defaultdict(dict)
    for number in sorted(frames):
        for true in frames[number]:
            walks[true.person][number * run.period] = true

    def way(walk: Sequence[Rect]) -> str | None:
        if not walk:
            return None
        crossings = Crossings(line, run.size, walk[0])
        for box in walk:
            crossings.see(box)
        return "in" if crossings.count > 0 else "out" if crossings.count else None

    is_clear = Crossings(line, run.size, Rect(0, 0, 1, 1)).is_clear
    true_ways = {
        (person, direction)
        for person, walk in walks.items()
        if (direction := way([t.box for t in walk.values() if t.counts and is_clear(t.box)]))
    }
    reported, false = list(_passages(frames, run)), 0
    for number, (person, direction, start, end) in enumerate(reported):
        during = (t.box for time, t in walks[person].items() if start <= time <= end)
        is_repeat = any(p[:2] == (person, direction) and p[3] > start for p in reported[:number])
        is_true = (person, direction) in true_ways or way([*during]) == direction
        false += is_repeat or not is_true
    return len(true_ways), len(true_ways & {p[:2] for p in reported}), len(reported), false


def _passages(
    frames: dict[int, list[TrueBox]], run: Run
) -> Iterator[tuple[int, str, float, float]]:
    """Of each visit with a direction: whom it followed, which way, and from when to when."""
    followed: dict[str, Counter[int]] = defaultdict(Counter)
    seen: dict[str, list[float]] = defaultdict(list)
    for report in run.reports:
        for visitor in report.visitors if isinstance(report, Scene) else ():
            fitting = _fitting(visitor.box, frames[round(report.time / run.period)])
            followed[visitor.visit_key].update(true.person for true in fitting[:1])
            seen[visitor.visit_key].append(report.time)
        if isinstance(report, Exited) and report.direction:
            people, times = followed[report.visit_key], seen[report.visit_key]
            person = max(people, key=people.__getitem__, default=NOBODY)
            yield person, report.direction, times[0] - UNTOLD_S, times[-1]


TABLES = {table.__name__: table for table in (following, counting, crossing)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    parser.add_argument("--nobody", nargs="*", type=Path, default=[], metavar="VIDEO")
    given = parser.parse_args()
    for name in given.tables or TABLES:
        show(name, TABLES[name].__doc__, TABLES[name](given.data, given.nobody), ".1%")
