"""Between views and the gallery: stores them, and fits a person's models to what is stored."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import cv2
import numpy as np

from streamrec.errors import StreamrecError
from streamrec.gallery import Clip, StoredView, positives
from streamrec.protocol.messages import Model, View
from streamrec.recognisers import Recogniser
from streamrec.stages.estimator import Sample, fit_clips
from streamrec.stages.geometry import Rect
from streamrec.stages.learning import weighed
from streamrec.stages.recogniser import Method, Observation
from streamrec.stages.views import PADDING, Sighting
from streamrec.video.pictures import StillPicture


@dataclass(frozen=True, slots=True)
class Fitted:
    """A person's own model, then one for each negative example."""

    type: ClassVar[str] = "fitted"
    models: tuple[Model, ...]


class Fitter:
    """Remembers what it has observed of each view, so keep one no longer than its task takes."""

    def __init__(self, recogniser: Recogniser) -> None:
        self.recogniser = recogniser
        self._observed: dict[bytes, Observation] = {}

    @property
    def method(self) -> Method:
        return self.recogniser.method

    def clip(self, sightings: Sequence[Sighting]) -> Clip:
        start = min(sighting.time for sighting in sightings)
        views = tuple(
            StoredView(
                time=sighting.time - start,
                quality=sighting.view.quality,
                landmarks=sighting.view.landmarks.tolist(),
                png=cv2.imencode(".png", sighting.view.crop)[1].tobytes(),
            )
            for sighting in sorted(sightings, key=lambda sighting: sighting.time)
        )
        return Clip(views, False, self.recogniser.config.recogniser, time.time())

    def fit(self, clips: Sequence[Clip], learnt: Sequence[Clip] = ()) -> Fitted:
        own = [self.samples(clip) for clip in positives(clips)]
        own += weighed([self.samples(clip) for clip in learnt], own)
        groups = [own, *([self.samples(clip)] for clip in clips if clip.negative)]
        order, inertia = self.method.gallery_order, self.method.inertia
        return Fitted(tuple(fit_clips(group, order, inertia) for group in groups if group))

    def samples(self, clip: Clip) -> list[Sample]:
        return [Sample(v.time, self._observe(v, clip.finder), v.quality) for v in clip.views]

    def _observe(self, stored: StoredView, finder: str) -> Observation:
        key = hashlib.sha256(stored.png).digest()
        if key not in self._observed:
            view = load_view(stored)
            placed = (
                view if finder == self.recogniser.config.recogniser else self._placed_anew(view)
            )
            self._observed[key] = self.recogniser.observer.observe(placed)
        return self._observed[key]

    def _placed_anew(self, view: View) -> View:
        """Recognisers disagree on where landmarks are, so each goes by its own where it can."""
        side = view.crop.shape[0]
        margin = (side - side / PADDING) / 2
        middle = Rect(margin, margin, side / PADDING, side / PADDING)
        found = self.recogniser.finder.follow(StillPicture(view.crop), None, middle)
        same = [face for face in found if face.box.coincides(middle)]
        return replace(view, landmarks=same[0].landmarks) if same else view


def load_view(stored: StoredView) -> View:
    crop = cv2.imdecode(np.frombuffer(stored.png, np.uint8), cv2.IMREAD_COLOR)
    if crop is None:
        raise StreamrecError(f"view {stored.id} of the gallery is damaged")
    return View(np.asarray(crop), np.array(stored.landmarks, np.float32), stored.quality)


def best_view(clips: Sequence[Clip]) -> StoredView:
    return max((view for clip in clips for view in clip.views), key=lambda view: view.quality)
