"""The public data sets as galleries and probes. Each is enrolled or watched only once."""

import hashlib
import sys
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import cv2

from harness import degrade
from streamrec.config import Config
from streamrec.evaluation.plan import Labelled, Plan, first_clips, people_in
from streamrec.evaluation.study import Study, gather

PIECE = 2.0  # seconds
POSES_RATE, FRONTAL = 8, 32  # frames a second, and the frame that faces the camera

Clips = tuple[Labelled, ...]


@dataclass(frozen=True)
class Data:
    folder: Path
    cache: Path
    config: Config
    limit: int | None  # of the people taken from each set

    def split(self, name: str) -> Plan:
        """A set of clips with each person's first one enrolled."""
        plan = first_clips(self.folder / "clips" / name)
        gallery = plan.gallery[: self.limit]
        people = {clip.person for clip in gallery}
        return Plan(gallery, tuple(clip for clip in plan.probes if clip.person in people))

    def everyone(self) -> Clips:
        folders = *sorted(self.folder.glob("clips/*/")), self.folder / "strangers"
        people = (own for f in folders for own in [*people_in(f).values()][: self.limit])
        return tuple(clip for own in people for clip in own)

    def poses(self, condition: str, photo: bool = False) -> Plan:
        """Series 1, or its frontal frame, against series 2 under one of the conditions."""
        plan = self.split("poses")
        gallery = tuple(map(self._photo, plan.gallery)) if photo else plan.gallery
        return Plan(gallery, tuple(self._degraded(clip, condition) for clip in plan.probes))

    def study(self, plan: Plan, seconds: float | None = None, recogniser: str = "neural") -> Study:
        config = self.config.model_copy(update={"recogniser": recogniser}).model_dump_json()
        enrolled = _gathered(config, Plan(plan.gallery, ()), None)
        watched = _gathered(config, Plan((), plan.probes), seconds)
        return replace(enrolled, visits=watched.visits, nameable=plan.nameable)

    def _degraded(self, clip: Labelled, condition: str) -> Labelled:
        recipe = hashlib.sha256(Path(degrade.__file__).read_bytes()).hexdigest()[:8]
        path = self.cache / f"{condition}-{recipe}" / f"{clip.person}.mp4"
        if not path.exists():
            partial = path.with_suffix(".part.mp4")
            degrade.degrade(degrade.read(clip.path), condition, partial, POSES_RATE).rename(path)
        return replace(clip, path=path)

    def _photo(self, clip: Labelled) -> Labelled:
        path = self.cache / "photos" / f"{clip.person}.png"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(path), degrade.read(clip.path)[FRONTAL])
        return replace(clip, path=path)


def faces_the_camera(start: float) -> bool:
    """Whether the piece of `poses` that starts here has a frame within 45°."""
    frames = range(round(start * POSES_RATE), round((start + PIECE) * POSES_RATE))
    return any(abs(15 * (frame % 13 - 6)) <= 45 for frame in frames)


@cache
def _gathered(config: str, plan: Plan, seconds: float | None) -> Study:
    study = gather(Config.model_validate_json(config), plan, seconds)
    for problem in study.skipped:
        print(f"{study.recogniser}: {problem}", file=sys.stderr)
    return study
