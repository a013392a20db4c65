"""Measures the check for pictures: the tables of docs/liveness.md.

    python -m tools.liveness DATA [TABLE...] [--held-up FOLDER]

Each visit is captured once, and goes to the other stages twice: with the check's verdicts, and
without them. FOLDER holds `Fake` and `Real`, each of frames that are named for their time.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby, product
from pathlib import Path
from unittest.mock import patch

from streamrec.adapters.processes import ONE_THREAD

os.environ.update(ONE_THREAD)

import cv2
import numpy as np

from harness import degrade
from harness.studio import crops_of, matched, person, pipeline, room
from harness.video import film
from streamrec.config import Camera
from streamrec.evaluation.study import pieces
from streamrec.protocol.events import Report
from streamrec.protocol.messages import View
from streamrec.stages.decision import Enrolled
from streamrec.stages.geometry import Rect
from streamrec.stages.liveness import LivenessCheck
from streamrec.stages.recogniser import Frame, Observation
from streamrec.stages.rims import is_framed
from streamrec.video.pictures import StillPicture
from tools.tables import Table, show

PIECE_S, WHOLE_S, WALL_S = 2.0, 1e6, 24
ENROLLED_WALK = "P2E_S1_C3.mp4"
RATES = {"poses": 8, "signers": 30, "speakers": 25}  # frames a second
PRINTS_RATE = 8
LIVING = (
    "scenes/portal.mp4",
    "bodies/mot16-09.mp4",
    "bodies/corridor.avi",
    "prints/live/*/*",
    *(f"clips/{name}/*/*" for name in RATES),
)
CODECS = {
    "H.264": ("libx264", {"crf": "23", "g": "20", "preset": "veryfast"}),
    "H.264, starved": ("libx264", {"crf": "34", "g": "20", "preset": "veryfast"}),
    "H.265": ("libx265", {"crf": "28", "g": "20", "preset": "ultrafast"}),
    "MJPEG": ("mjpeg", {"pixels": "yuvj420p"}),
}


@dataclass(frozen=True)
class Visit:
    unchecked: list[Report]
    checked: list[Report]
    check_s: float  # of CPU
    rest_s: float

    @property
    def spoof(self) -> bool:
        return _first(self.checked, "spoof") is not None

    @property
    def is_proven(self) -> bool:
        return any(getattr(report, "checked", False) for report in self.checked)

    @property
    def caught(self) -> bool:
        return self.spoof and _first(self.checked, "identified", "unknown") is None


class _Remembering:
    """An observer that embeds each view once."""

    def __init__(self) -> None:
        self._seen: dict[int, Observation] = {}

    def observe(self, view: View) -> Observation:
        if id(view) not in self._seen:
            self._seen[id(view)] = pipeline().recogniser.observer.observe(view)
        return self._seen[id(view)]


def visit(frames: Iterable[Frame], people: list[Enrolled]) -> Visit:
    capture = pipeline().capture("door", Camera(source="-"))
    check, observer = LivenessCheck(pipeline().recogniser.live_score), _Remembering()
    plain, judged, check_s, start = [], [], 0.0, time.process_time()
    for frame in frames:
        for crops in capture.handle(frame):
            before = time.process_time()
            judged.append(replace(crops, faces=check.judge(frame, crops.faces)))
            check_s += time.process_time() - before
            plain.append(crops)

    def reports(messages: list) -> list[Report]:
        estimator = pipeline().estimator(observer=observer)
        models = [models for crops in messages for models in estimator.handle(crops)]
        return matched(models, people, pipeline().recogniser.method)

    unchecked = reports(plain)
    rest_s = time.process_time() - start - check_s
    return Visit(unchecked, reports(judged), check_s, rest_s)


def visits(clip: Path, people: list[Enrolled], seconds: float = WHOLE_S) -> list[Visit]:
    return [visit(frames, people) for _, frames in pieces(Camera(source=str(clip)), seconds)]


@cache
def enrolled(clip: Path) -> list[Enrolled]:
    return [person(1, clip.parent.name, clip)]


def _first(reports: list[Report], *types: str) -> float | None:
    return next((report.time for report in reports if report.type in types), None)


def _wait_s(reports: list[Report], until: str = "identified") -> float | None:
    end, start = _first(reports, until), _first(reports, "appeared")
    return None if end is None or start is None else end - start


def _live_row(name: str, found: list[Visit]) -> tuple[object, ...]:
    named = [v for v in found if _wait_s(v.unchecked) is not None]
    kept = [v for v in named if _wait_s(v.checked) is not None]
    waits = [_wait_s(v.checked) for v in kept] or [np.nan]
    lost = [v for v in named if v.spoof or _wait_s(v.checked) is None]
    late = sum(_wait_s(v.unchecked) <= 0.31 < _wait_s(v.checked) for v in kept)
    return name, len(named), len(lost), float(np.median(waits)), float(max(waits)), late


LIVE = "visits", "named without the check", "lose the name", "median wait", "longest", "past 0.3 s"


def walks(data: Path, _: Path) -> Table:
    """Each clip is a visit. Waits are in seconds."""
    yield LIVE
    clips = sorted(data.glob("walks/*/*.mp4"))
    found = [v for clip in clips for v in visits(clip, enrolled(clip.with_name(ENROLLED_WALK)))]
    yield _live_row("walks", found)


def live(data: Path, scratch: Path) -> Table:
    """Each person's last clip is a visit; in `poses`, each piece of two seconds is."""
    yield LIVE
    for name, condition in product(RATES, degrade.CONDITIONS):
        found = []
        for folder in sorted(data.glob(f"clips/{name}/*/")):
            clip = original = max(folder.iterdir())
            if condition != "clear":
                clip = scratch / f"{name}-{folder.name}-{condition}.mp4"
            if not clip.exists():
                step = max(RATES[name] // 10, 1)
                images = degrade.read(original)[::step]
                degrade.degrade(images, condition, clip, RATES[name] / step)
            found += visits(
                clip, enrolled(min(folder.iterdir())), PIECE_S if name == "poses" else WHOLE_S
            )
        yield _live_row(f"{name}, {condition}", found)


def _filmed(portrait: np.ndarray, night: bool, seconds: int, sway_px: float) -> Iterator:
    """Ten noisy frames a second. The light drifts, two coats pass, and a lamp goes off and on."""
    scene = room((portrait, 60, 20), size=(256, 192))
    if night:
        scene = cv2.cvtColor(cv2.cvtColor(scene, cv2.COLOR_BGR2GRAY) // 2, cv2.COLOR_GRAY2BGR)
    random = np.random.default_rng(0)
    coat = cv2.resize(random.integers(20, 90, (24, 12, 1), "u1"), (100, 192))[..., None]
    for number in range(10 * seconds):
        shift = np.float32([[1, 0, sway_px * np.sin(number / 6)], [0, 1, 0]])
        moved = cv2.warpAffine(scene, shift, (256, 192), borderMode=cv2.BORDER_REPLICATE)
        for start, speed_px in ((60, 30), (100, 7)):
            if 0 < (edge := (number - start) * speed_px) < 356:
                moved[:, max(edge - 100, 0) : edge] = coat[:, max(100 - edge, 0) : 356 - edge]
        light = (1 + np.sin(number / 30) / 10) * (0.6 if 170 < number < 200 else 1)
        noise = random.standard_normal((192, 256, 1), np.float32) * (7 if night else 3)
        yield np.clip(moved * np.float32(light) + noise, 0, 255).astype("u1")


def _portraits(data: Path, scratch: Path, seconds: int, sway_px: float) -> Iterator:
    """A photo that sways in colour is a held-up one, so those are filmed only by night."""
    photos = [min(f.iterdir()) for f in sorted(data.glob("news/*/*/"))[::400][:4]]
    for night, codec in product((True,) if sway_px else (False, True), CODECS):
        found = []
        for number, photo in enumerate(photos):
            clip = scratch / f"portrait-{number}-{night}-{codec}-{sway_px}.mkv"
            if not clip.exists():
                portrait = cv2.resize(cv2.imread(str(photo)), (100 + 20 * number,) * 2)
                encoder, options = CODECS[codec]
                film(clip, _filmed(portrait, night, seconds, sway_px), encoder, **options)
            found += visits(clip, [person(1, "Ada", photo)])
        yield f"{'night' if night else 'day'}, {codec}", found


VERDICTS = "with a verdict without the check", "with it", "`checked`", "called `spoof`"


def _verdict_counts(found: list[Visit]) -> tuple[int, ...]:
    verdicts = (
        sum(_first(getattr(v, side), "identified", "unknown") is not None for v in found)
        for side in ("unchecked", "checked")
    )
    return *verdicts, sum(v.is_proven for v in found), sum(v.spoof for v in found)


def wall(data: Path, scratch: Path) -> Table:
    """Photos on a wall, for 24 s each."""
    yield "wall", *VERDICTS
    for name, found in _portraits(data, scratch, WALL_S, 0):
        yield name, *_verdict_counts(found)


def sway(data: Path, scratch: Path) -> Table:
    """The same photos, swaying by half a pixel to each side, as someone who sits very still."""
    yield LIVE
    for name, found in _portraits(data, scratch, 5, 0.5):
        yield _live_row(name, found)


def _grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)


def _frames(images: Iterable[np.ndarray], rate: float) -> Iterator[Frame]:
    return (Frame(number / rate, StillPicture(image)) for number, image in enumerate(images))


def prints(data: Path, _: Path) -> Table:
    """A clip passes if any face in it gets a verdict, even that of whoever holds the print."""
    yield "clips", *VERDICTS
    for kind, (tone, change) in product(
        ("print", "live"), {"colour": np.copy, "grey": _grey}.items()
    ):
        clips = sorted(data.glob(f"prints/{kind}/*/*.mp4"))
        found = [visit(_frames(map(change, degrade.read(c)), PRINTS_RATE), []) for c in clips]
        yield f"{kind}, {tone}", *_verdict_counts(found)


def _behind_a_window(images: list, random: np.random.Generator) -> Iterator:
    """One of 2.4 to 3.6 faces across, in a plain door."""
    boxes = [face.box for crops in crops_of(images[:4]) for face in crops.faces if face.view]
    face = Rect(*max(boxes, key=lambda box: box[2]))
    window = Rect(*face.square(random.uniform(2.4, 3.6) * face.width / face.side))
    x, y, width, height = window.within(images[0].shape[1::-1])
    part, door = np.s_[y : y + round(1.15 * height), x : x + width], random.integers(30, 220)
    for image in images:
        seen = np.full_like(image, door)
        seen[part] = image[part]
        yield seen


def _on_a_screen(images: list, random: np.random.Generator, lit: bool = True) -> Iterator:
    """The whole clip, in a dark bezel, seen askew. It has no glare or moiré to give it away."""
    height, width = images[0].shape[:2]
    corners = np.float32([(0, 0), (width, 0), (width, height), (0, height)])
    askew = (corners + width * random.uniform(0.15, 0.25, (4, 2))).astype(np.float32)
    matrix, size = cv2.getPerspectiveTransform(corners, askew), (width // 4 * 6, width // 8 * 10)
    wall = cv2.resize(random.integers(50, 220, (4, 4, 3), "u1"), size) // (1 if lit else 7)
    cv2.polylines(wall, [askew.astype(np.int32)], True, (20, 20, 20), width // 20)
    for image in images:
        yield cv2.warpPerspective(
            image, matrix, size, wall.copy(), borderMode=cv2.BORDER_TRANSPARENT
        )


def _on_a_screen_in_the_dark(images: list, random: np.random.Generator) -> Iterator:
    return _on_a_screen(images, random, lit=False)


def _letterboxed(images: list, _: np.random.Generator) -> Iterator:
    bar = len(images[0]) // 12 * 2
    return (cv2.copyMakeBorder(image, bar, bar, 0, 0, cv2.BORDER_CONSTANT) for image in images)


def _frozen(images: list, _: np.random.Generator) -> list:
    return images[:1] * 40 + images


def _changed(data: Path, scratch: Path, change: Callable[..., Iterable]) -> Iterator[Path]:
    """Each clip of a living person, at ten frames a second. They share one file."""
    random = np.random.default_rng(1)
    for name, step in {"clips/signers": 3, "clips/speakers": 3, "prints/live": 1}.items():
        for clip in sorted(data.glob(f"{name}/*/*")):
            images = degrade.read(clip)[::step][:25]
            yield film(scratch / "framed.mp4", change(images, random), preset="veryfast")


def framed(data: Path, scratch: Path) -> Table:
    """Living people. Nobody is enrolled, so a verdict is `unknown`."""
    yield "clips", *VERDICTS
    for change in _behind_a_window, _letterboxed, _frozen:
        found = [v for clip in _changed(data, scratch, change) for v in visits(clip, [])]
        yield change.__name__.replace("_", " ").strip(), *_verdict_counts(found)


def _bezel_costs(frames: Iterable[Frame]) -> np.ndarray:
    """The faces that are `checked`, and the CPU seconds: without the search, and then with it."""
    capture, proven, spent_s = (
        pipeline().capture("door", Camera(source="-")),
        (set(), set()),
        [0, 0],
    )
    checks = [LivenessCheck(pipeline().recogniser.live_score) for _ in proven]
    for frame in frames:
        for crops, (n, search) in product(capture.handle(frame), enumerate((_no_frame, is_framed))):
            with patch("streamrec.stages.liveness.is_framed", search):
                before = time.process_time()
                faces = checks[n].judge(frame, crops.faces)
                spent_s[n] += time.process_time() - before
            proven[n].update(face.id for face in faces if face.checked and face.confirmed)
    return np.array([*map(len, proven), *spent_s])


def _no_frame(*_: object) -> bool:
    return False


def screens(data: Path, scratch: Path) -> Table:
    """What the search for a bezel takes from living people, and from videos of them on a screen."""
    yield "faces", "`checked` without the search", "with it", "the check's CPU s without", "with"
    sets = {pattern: sorted(data.glob(pattern)) for pattern in LIVING}
    for change in _on_a_screen, _on_a_screen_in_the_dark, _behind_a_window, _letterboxed:
        sets[change.__name__.replace("_", " ").strip()] = _changed(data, scratch, change)
    for name, clips in sets.items():
        whole = (f for clip in clips for _, f in pieces(Camera(source=str(clip)), WHOLE_S))
        without, with_it, *spent_s = sum(map(_bezel_costs, whole))
        yield name, int(without), int(with_it), *spent_s


def crowd(data: Path, _: Path) -> Table:
    """CPU seconds on `portal.mp4`."""
    yield "the check", "all the rest", "share", "tracks", "called `spoof`"
    (found,) = visits(data / "scenes/portal.mp4", [])
    counts = (sum(r.type == kind for r in found.checked) for kind in ("appeared", "spoof"))
    yield found.check_s, found.rest_s, f"{found.check_s / found.rest_s:.1%}", *counts


def held_up(folder: Path) -> Table:
    """In pieces of two seconds. Caught is a `spoof` with no name and no `unknown`."""
    yield "frames", "visits", "caught", "any verdict", "`checked`", "median wait for `spoof`"
    for kind in ("Fake", "Real"):
        timed = sorted(
            (float(f"{p.stem[:10]}.{p.stem[10:]}"), p) for p in (folder / kind).glob("*.jpg")
        )
        found = [
            visit((Frame(t, StillPicture(cv2.imread(str(p)))) for t, p in [*piece][::3]), [])
            for _, piece in groupby(timed, lambda frame: frame[0] // PIECE_S)
        ]
        found = [v for v in found if _first(v.unchecked, "unknown") is not None]
        judged = sum(_first(v.checked, "unknown") is not None for v in found)
        waits = [_wait_s(v.checked, "spoof") for v in found if v.spoof]
        wait = float(np.median(waits)) if waits else None
        proven = sum(v.is_proven for v in found)
        yield kind, len(found), sum(v.caught for v in found), judged, proven, wait


TABLES = {t.__name__: t for t in (live, walks, framed, screens, prints, wall, sway, crowd)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*", help=", ".join(TABLES))
    parser.add_argument("--held-up", type=Path)
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir(), "liveness-clips"))
    arguments = parser.parse_args()
    arguments.cache.mkdir(exist_ok=True)
    if arguments.held_up:
        show("held up", held_up.__doc__, held_up(arguments.held_up), ".2f")
    for title in arguments.tables or ([] if arguments.held_up else TABLES):
        show(title, TABLES[title].__doc__, TABLES[title](arguments.data, arguments.cache), ".2f")
