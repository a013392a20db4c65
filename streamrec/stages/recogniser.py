"""What the stages need of a picture and of a recogniser, and the numbers of each embedder."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from streamrec.dynamics import Metric
from streamrec.protocol.events import Box
from streamrec.protocol.messages import Image, Points, View
from streamrec.stages.geometry import Rect


class Picture(Protocol):
    """An upright frame. Converting all of it to BGR is costly, so callers cut out parts."""

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""

    def grey(self) -> NDArray[np.uint8]:
        """The whole frame's brightness, at no cost. Do not write to it."""

    def cut(self, region: Box, size: tuple[int, int]) -> Image:
        """The region scaled to this width and height; black where it leaves the frame."""


@dataclass(frozen=True, slots=True)
class Frame:
    time: float
    picture: Picture


@dataclass(frozen=True, slots=True)
class Detection:
    """A face, in the frame's pixels."""

    box: Rect
    landmarks: Points
    score: float  # 0 to 1


def strongest(found: list[Detection]) -> list[Detection]:
    """One detection for each face."""
    kept: list[Detection] = []
    for face in sorted(found, key=lambda face: -face.score):
        if not any(face.box.coincides(other.box) for other in kept):
            kept.append(face)
    return kept


class Finder(Protocol):
    """Finds and follows the faces of one camera."""

    def scan(self, picture: Picture, region: Box, smallest: float) -> list[Detection]:
        """All faces in the region that are at least about `smallest` pixels wide."""

    def follow(self, picture: Picture, last: Detection | None, at: Rect) -> Sequence[Detection]:
        """The faces near `at`. `last` is the face there in the frame analysed before, if any."""


@dataclass(frozen=True, slots=True)
class Observation:
    vector: NDArray[np.float64]  # y(t), of unit length
    strength: float = 1.0  # how much of a face the embedder made out, from 0 to 1


class Observer(Protocol):
    def observe(self, view: View) -> Observation: ...


class Terms(NamedTuple):
    """What is known of a comparison besides its distance. Each makes a name harder to earn."""

    cohort: float  # how like the rest of the gallery the track and the person are
    size: float  # of the face, from 0 to 1: a large one is closer to its look-alikes too
    # Pose and light average out of varied enrolled views, for strangers as well. Their variety:
    clear_variety: float  # times the track's clarity
    lone_variety: float  # times the share of the cohort that is guessed, in a small gallery
    crowding: float  # the logarithm of the gallery's size


@dataclass(frozen=True, slots=True)
class Rule:
    """How a distance becomes a verdict. docs/tracking.md explains it."""

    # Printed by tools/fit_rule.py. A name needs a cosine of `base` plus the weighted terms.
    base: float = 0.118
    weights: Terms = Terms(2.0, 0.059, 0.0, 0.15, 0.12)  # noqa: RUF009
    rate_step: float = 0.063  # added for each tenfold fall in the accepted rate of false names
    log_odds: tuple[float, float] = 3.6, 29.5  # of being right: at that cosine, and their slope

    # Until a match has held for so many models in a row, it needs so much more cosine.
    lasting_streak: int = 3
    brief_cosine: float = 0.02

    # The sum that scales a `threshold`. It is never fitted again, since thresholds are calibrated
    # under it. An angle of `whole_threshold_rad` or more leaves the threshold as it is.
    threshold_base: float = 0.104
    threshold_weights: Terms = Terms(1.861, 0.063, 0.032, 0.291, 0.147)  # noqa: RUF009
    whole_threshold_rad: float = 1.06

    # Shares of the limit:
    margin: float = 0.08  # by which the runner-up must trail
    slack: float = 0.05  # by which a named track may exceed it and keep its name

    duplicate: float = 0.85  # of the threshold, within which a new face is someone who is enrolled
    plainly_other: float = 0.6  # of `same_face`, below which two views in a row split a track


@dataclass(frozen=True, slots=True)
class Method:
    """One embedder's numbers. To the classic recogniser, the pixels are the embedding."""

    embedder: str  # its fingerprint; models of two embedders must never be compared
    metric: Metric
    threshold: float  # the largest distance that can earn a name, unless a rate decides that
    same_face: float  # a clear view less like its track than this cosine shows someone else
    same_stranger: float  # the largest distance at which two unknown visits are one person's
    knows_turned_heads: bool  # whether a head that turns stays more like itself than a stranger
    window: int  # observations in a track's sliding window
    order: int  # of a track's model, at most
    gallery_order: int
    interval_s: float  # between observations of a settled track
    inertia: float = 0.0  # by which a fit draws the dynamics towards those of a still face
    rule: Rule = Rule()
    rule_fits: bool = False  # whether the rule was fitted to this embedder and distance
    false_name_rate: float | None = None  # of strangers' visits; it needs a rule that fits

    @property
    def same_face_enrolling(self) -> float:
        """`same_face` for enrolment clips, where one person turns their head on purpose."""
        return self.same_face if self.knows_turned_heads else 0.0
