"""Every number that depends on the embedder. docs/accuracy.md has the measurements behind them."""

from dataclasses import dataclass

from streamrec.dynamics import Metric


@dataclass(frozen=True, slots=True)
class Rule:
    """How the threshold is applied. Shares of it hold for any distance."""

    # Shares by which the threshold shrinks:
    caution: float = 0.2  # for a track that has hardly been seen
    crowding: float = 0.045  # each time the gallery grows tenfold past a household
    # Clear views match better, their own person and a look-alike too; and better still when the
    # person was enrolled from varied views, whose accidents cancel out.
    headroom: tuple[float, float] = 0.035, 0.11  # for clear views, at the two varieties below
    variety: tuple[float, float] = 0.1, 0.28  # of a head that keeps still, and of one that turns

    # Other shares of the threshold:
    margin: float = 0.08  # by which the runner-up must trail
    slack: float = 0.05  # by which a track may pass it and keep its name
    duplicate: float = 0.85  # within which a face being enrolled is someone who is enrolled already

    # Shares of `same_face`:
    plainly_other: float = 0.6  # below which two views in a row split a track at once
    other_day: float = 0.8  # which two clips of one person reach, even in another light


@dataclass(frozen=True, slots=True)
class Method:
    """One embedder's numbers. To the classic recogniser, the pixels are the embedding."""

    embedder: str  # its fingerprint; models of two embedders must never be compared
    metric: Metric
    threshold: float  # the largest distance that can earn a name
    same_face: float  # a clear view less like its track than this cosine shows someone else
    knows_turned_heads: bool  # whether a head that turns stays more like itself than a stranger
    window: int  # observations in a track's sliding window
    order: int  # of a track's model, at most
    gallery_order: int
    patience: float  # seconds between observations of a settled track
    rule: Rule = Rule()

    @property
    def same_face_enrolling(self) -> float:
        """`same_face` in a clip that is meant to show one person, who turns their head."""
        return self.same_face if self.knows_turned_heads else 0.0
