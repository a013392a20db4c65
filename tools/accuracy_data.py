"""The public data sets as galleries and probes. Each is enrolled or watched only once."""

import argparse
import hashlib
import math
import random
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import cv2

from harness import degrade
from streamrec import recognisers
from streamrec.config import Config, load
from streamrec.dynamics import Arma
from streamrec.evaluation.plan import Labelled, Plan, first_clips, read_list
from streamrec.evaluation.study import ProbeVisit, Study, enrol_person, watch_probe

PIECE = 2.0  # seconds
POSES_RATE, FRONTAL = 8, 32  # frames a second, and the frame that faces the camera
WALK_PHOTO = 15  # frames before the end of a walk, when the face is near and still whole
HOUSEHOLD_VISITS = 9000  # that are enough for the galleries of one size

# The folder of each, its list of the clips to enrol, and its list of probes.
LISTS = {
    "walks, other door": ("walks", "one-walk.txt", "other-door.txt"),
    "walks, same door": ("walks", "one-walk-here.txt", "same-door.txt"),
    "news, one photo": ("news", "one-photo.txt", "clear.txt"),
    "news, 24 px": ("news", "three-photos.txt", "small.txt"),
}

Clips = tuple[Labelled, ...]


@dataclass(frozen=True)
class Data:
    folder: Path
    cache: Path
    config: Config
    limit: int | None  # of the people taken from each set

    @classmethod
    def of(cls, given: argparse.Namespace) -> "Data":
        config = load(given.config) if given.config else Config()
        return cls(given.data.absolute(), given.cache.absolute(), config, given.people)

    def split(self, name: str) -> Plan:
        """A set of clips with each person's first one enrolled."""
        plan = first_clips(self.folder / "clips" / name)
        gallery = plan.gallery[: self.limit]
        people = {clip.person for clip in gallery}
        return Plan(gallery, tuple(clip for clip in plan.probes if clip.person in people))

    def listed(self, name: str, gallery: str, probes: str) -> Plan:
        """The clips of two lists. A limit leaves as many strangers as it does enrolled people."""
        enrolled, probed = (read_list(self.folder / name / file) for file in (gallery, probes))
        people = [*dict.fromkeys(clip.person for clip in enrolled)]
        strangers = [*dict.fromkeys(clip.person for clip in probed if clip.person not in people)]
        kept = {*people[: self.limit], *strangers[: self.limit]}
        return Plan(*(tuple(c for c in clips if c.person in kept) for clips in (enrolled, probed)))

    def main_plans(self) -> Iterator[tuple[str, Plan, float | None]]:
        """Those that lead the docs, each with the length of its visits if its clips are cut."""
        for name, lists in LISTS.items():
            yield name, self.listed(*lists), None
        yield "poses, 24 px", self.poses("24px"), PIECE

    def hard_sets(self) -> Iterator[tuple[str, Study]]:
        """Those in which strangers come closest, or the rule has least to go by."""
        here = self.listed(*LISTS["walks, same door"])
        camera = tuple(clip for clip in here.probes if _camera(clip) == _camera(here.gallery[0]))
        yield "walks, one grey camera", self.study(Plan(here.gallery, camera))
        frames = tuple(self._photo(clip, -WALK_PHOTO) for clip in here.gallery)
        yield "walks, from one frame", self.study(Plan(frames, here.probes))
        sitting = self.split("poses").probes
        for condition in ("clear", "24px", "infrared"):
            study = self.study(Plan(sitting, self.poses(condition).probes), PIECE)
            # The probes are the enrolled footage itself, so they serve only as strangers.
            yield f"poses, one sitting, {condition}", replace(study, nameable=frozenset())
        grey = first_clips(self.folder / "strangers")
        gallery = grey.gallery[: self.limit]
        people = {clip.person for clip in gallery}
        plan = Plan(gallery, tuple(clip for clip in grey.probes if clip.person in people))
        yield "grey photos, one studio", self.study(plan)
        plan = self.listed("news", "one-photo.txt", "small.txt")
        yield "news, 24 px, from one photo", self.study(plan)

    def news_gallery(self, size: int) -> Study:
        """So many people from one photo each, and the photos of everyone else as strangers."""
        plan = self.listed(*LISTS["news, one photo"])
        nameable = plan.nameable
        gallery = (*plan.gallery, *(clip for clip in plan.probes if clip not in nameable))[:size]
        enrolled = set(gallery)
        return self.study(Plan(gallery, tuple(c for c in plan.probes if c not in enrolled)))

    def all_sets(self) -> Iterator[tuple[str, Study]]:
        for name, plan, seconds in self.main_plans():
            yield name, self.study(plan, seconds)
        yield from self.hard_sets()
        yield "news, 1,000 enrolled", self.news_gallery(1000)
        for condition in ("clear", "infrared"):
            yield f"poses, {condition}", self.study(self.poses(condition), PIECE)
        yield "poses, 24 px, from one photo", self.study(self.poses("24px", photo=True), PIECE)

    def poses(self, condition: str, photo: bool = False) -> Plan:
        """Series 1, or its frontal frame, against series 2 under one of the conditions."""
        plan = self.split("poses")
        gallery = tuple(self._photo(c, FRONTAL) for c in plan.gallery) if photo else plan.gallery
        return Plan(gallery, tuple(self._degraded(clip, condition) for clip in plan.probes))

    def study(self, plan: Plan, seconds: float | None = None, recogniser: str = "neural") -> Study:
        config = self.config.with_recogniser(recogniser)
        settings, clips = config.model_dump_json(), defaultdict(list)
        for clip in plan.gallery:
            clips[clip.person].append(clip)
        people = {name: m for name, own in clips.items() if (m := _enrolled(settings, tuple(own)))}
        visits = tuple(visit for clip in plan.probes for visit in _watched(settings, seconds, clip))
        return Study(recogniser, recognisers.method(config), people, visits, plan.nameable, ())

    def _degraded(self, clip: Labelled, condition: str) -> Labelled:
        recipe = hashlib.sha256(Path(degrade.__file__).read_bytes()).hexdigest()[:8]
        path = self.cache / f"{condition}-{recipe}" / f"{clip.person}.mp4"
        if not path.exists():
            partial = path.with_suffix(".part.mp4")
            degrade.degrade(degrade.read(clip.path), condition, partial, POSES_RATE).rename(path)
        return replace(clip, path=path)

    def _photo(self, clip: Labelled, frame: int) -> Labelled:
        path = self.cache / "photos" / f"{clip.person}.png"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(path), degrade.read(clip.path)[frame:][0])
        return replace(clip, path=path)


def households(study: Study, size: int) -> Iterator[Study]:
    """The same visits, to galleries of this size that share no person."""
    names = random.Random(0).sample(list(study.people), len(study.people))
    count = min(len(names) // size, math.ceil(HOUSEHOLD_VISITS / len(study.visits)))
    for end in range(size, size * count + 1, size):
        people = {name: study.people[name] for name in names[end - size : end]}
        nameable = frozenset(clip for clip in study.nameable if clip.person in people)
        yield replace(study, people=people, nameable=nameable)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Those that `Data.of` reads."""
    parser.add_argument("data", type=Path, help="the folder that docs/accuracy.md describes")
    parser.add_argument("--cache", type=Path, default=".cache/accuracy", help="for degraded clips")
    parser.add_argument("--config", type=Path, help="in place of the default settings")
    parser.add_argument("--people", type=int, help="take only so many of each set, at least 4")


def faces_the_camera(start: float) -> bool:
    """Whether the piece of `poses` that starts here has a frame within 45°."""
    frames = range(round(start * POSES_RATE), round((start + PIECE) * POSES_RATE))
    return any(abs(15 * (frame % 13 - 6)) <= 45 for frame in frames)


def _camera(walk: Labelled) -> tuple[str, str]:
    """Its file is named for the door and direction, the walk's number, and the camera."""
    door, _, camera = walk.path.stem.split("_")
    return door, camera


@cache
def _enrolled(settings: str, clips: Clips) -> Arma | None:
    model, problems = enrol_person(Config.model_validate_json(settings), clips)
    sys.stderr.writelines(f"{problem}\n" for problem in problems)
    return model


@cache
def _watched(settings: str, seconds: float | None, clip: Labelled) -> list[ProbeVisit]:
    visits, problems = watch_probe(Config.model_validate_json(settings), seconds, clip)
    sys.stderr.writelines(f"{problem}\n" for problem in problems)
    return visits
