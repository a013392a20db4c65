"""Grades a person's views, and says what would improve them."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from streamrec.adapters.terminal import counted
from streamrec.gallery import Clip
from streamrec.gallery.fit import load_view
from streamrec.stages.views import assess, features, turn

MIN_TURN_SPREAD_PX = 6.0  # the range of `turn` when a head looks 15° to each side

_TIPS = {
    "pose": "look towards the camera",
    "size": "come closer, so that the face is 50 pixels wide or more",
    "sharpness": "hold still, and check the focus",
    "exposure": "put more even light on the face",
}


@dataclass(frozen=True, slots=True)
class Appraisal:
    grade: str
    views: int
    tips: tuple[str, ...]

    @property
    def summary(self) -> str:
        return f"{self.grade}, with {counted(self.views, 'view')}"

    def __str__(self) -> str:
        verdict = f"{self.summary}."
        return f"{verdict} To improve it: {'; '.join(self.tips)}." if self.tips else verdict


def appraise(clips: Sequence[Clip]) -> Appraisal:
    views = [load_view(view) for clip in clips for view in clip.views]
    best = sorted(views, key=lambda view: -view.quality)[:5]
    qualities = [assess(features(view.crop, view.landmarks), view.landmarks) for view in best]
    tips = [tip for part, tip in _TIPS.items() if fmean(getattr(q, part) for q in qualities) < 0.8]
    turns = [turn(view.landmarks).real for view in views]
    if max(turns) - min(turns) < MIN_TURN_SPREAD_PX:
        tips.append("add views with the head turned a little to each side")
    if len(clips) == 1:
        tips.append("add a clip or photo from another day, in other light")
    clarity = fmean(view.quality for view in best)
    grade = "poor" if clarity < 0.45 else "good" if clarity > 0.75 and len(views) >= 5 else "fair"
    return Appraisal(grade, len(views), tuple(tips))
