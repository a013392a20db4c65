"""Shows what each rule for when to look is worth, by turning it off in a scene that needs it.

python -m tools.benchmark_rules [RULE...]

It plays two streams on a simulated clock, so each run gives the same figures, in two minutes.
"""

import argparse
import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cache
from pathlib import Path
from statistics import mean
from unittest.mock import patch

import cv2
import numpy as np

from harness.degrade import Image
from harness.simulation import START_S, Broadcast, watch
from harness.studio import man, pipeline
from harness.video import film
from harness.weather import WEATHERS
from streamrec.stages.background import LIMITS
from streamrec.stages.timing import TIMING
from tools.tables import Table, show

FPS, SECONDS, VISIT_S = 10, 108, 2.5
VISITS_S = [20.3 + 9.1 * number for number in range(10)]

# The record, the values that turn the rule off, and the scene.
RULES = {
    "drift": (LIMITS, {"drift_contrasts": 0}, "clouds"),
    "third frame": (LIMITS, {"rain_share": 1}, "dark rain"),
    "gusts": (LIMITS, {"gust_cells": 1}, "trees"),
    "colour": (LIMITS, {"coarse_cells": ()}, "trees with rare key frames"),
    "restless scans": (TIMING, {"restless_scan_s": math.nan}, "sharp grey trees"),
    "restless patrols": (TIMING, {"restless_patrol_s": TIMING.patrol_s}, "grey trees"),
    "learnt margins": (TIMING, {"remembered_visits": 0}, "still"),
    "arrival": (TIMING, {"arrival_s": 0}, "lamp"),
    "fruitless": (TIMING, {"fruitless_after_s": math.inf}, "flag"),
    "fast faces": (TIMING, {"fast_faces_per_s": math.inf}, "running"),
}


def images(scene: str) -> Iterator[Image]:
    """A head of 36 to 70 px comes ten times to the left third, which is where trees stand."""
    random = np.random.default_rng(1)
    wall = cv2.resize(random.integers(60, 200, (9, 16, 3), np.uint8), (640, 360))
    wall //= 2 if "dark" in scene else 1
    places = random.integers((10, 10, 36), (120, 260, 70), (len(VISITS_S), 3)).tolist()
    for number in range(SECONDS * FPS):
        image, time = wall.copy(), number / FPS
        for weather in WEATHERS.keys() & scene.split():
            WEATHERS[weather](image, time)
        if "flag" in scene:
            image[40:80, 560:620] = 50 * (number % 5)
        for start, (x, y, side) in zip(VISITS_S, places, strict=True):
            if "lamp" in scene and -0.25 <= time - start < VISIT_S:
                image = cv2.convertScaleAbs(image, beta=30 + 12 * (number % 7))
            if 0 <= (since := time - start) < VISIT_S:
                run = 220 * (1 - math.cos(3 * max(since - 1, 0))) * ("running" in scene)
                _paste_head(image, man()[number % 40], x + round(5 * since + run), y, side)
        if "clouds" in scene:
            image = cv2.convertScaleAbs(image, alpha=1 + 0.15 * math.sin(time / 2))
        if "grey" in scene:
            image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
        yield image


def _paste_head(image: Image, take: Image, x: int, y: int, side: int) -> None:
    centre, axes = (side // 2, side // 2), (side * 2 // 5, side // 2)
    oval = cv2.ellipse(np.zeros((side, side), np.uint8), centre, axes, 0, 0, 360, 1, -1) > 0
    head = cv2.resize(take[22:112, 42:132], (side, side), interpolation=cv2.INTER_AREA)
    image[y : y + side, x : x + side][oval] = head[oval]


@cache
def streams(scene: str, folder: Path) -> tuple[Broadcast, Broadcast]:
    """The sub-stream is half as wide, unless it is sharp."""
    key_s = 8 if "rare key frames" in scene else 2
    options = {"preset": "superfast", "tune": "zerolatency", "g": str(key_s * FPS)}
    main = film(folder / f"{scene}.mp4", images(scene), **options)
    size = (640, 360) if "sharp" in scene else (320, 180)
    small = (cv2.resize(image, size, interpolation=cv2.INTER_AREA) for image in images(scene))
    return Broadcast(main), Broadcast(film(folder / f"{scene} sub.mp4", small, **options))


def measure(main: Broadcast, sub: Broadcast) -> list[float]:
    finder = pipeline().recogniser.finder
    with patch.object(finder, "scan", wraps=finder.scan) as scan:
        run = watch(pipeline(), main, sub, SECONDS - 1)
    seen = [(c.time - START_S, face.id) for c in run.crops for face in c.faces if face.seen]
    visits = ([t - start for t, _ in seen if -0.1 < t - start < VISIT_S] for start in VISITS_S)
    waits = [1000 * times[0] for times in visits if times]
    tracklets = len({number for _, number in seen})
    return [len(waits), mean(waits or [math.nan]), tracklets, run.decoded, scan.call_count]


@contextmanager
def changed(record: object, values: dict[str, object]) -> Iterator[None]:
    """In place, though it is frozen, since several modules hold it."""
    before = asdict(record)
    for name, value in values.items():
        object.__setattr__(record, name, value)
    yield
    for name in values:
        object.__setattr__(record, name, before[name])


def rules(names: list[str], folder: Path) -> Table:
    """With the rule, and without it"""
    yield ["rule", "scene", "visits of 10", "ms to see one", "tracklets", "frames decoded", "scans"]
    for name in names:
        record, values, scene = RULES[name]
        with_rule = measure(*streams(scene, folder))
        with changed(record, values):
            without = measure(*streams(scene, folder))
        yield [
            name,
            scene,
            *(f"{a:.0f} / {b:.0f}" for a, b in zip(with_rule, without, strict=True)),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rules", nargs="*", help=f"of: {', '.join(RULES)}")
    names = parser.parse_args().rules or [*RULES]
    with tempfile.TemporaryDirectory() as folder:
        show("rules", rules.__doc__, rules(names, Path(folder)), ".0f")


if __name__ == "__main__":
    main()
