"""Tells whether clips show the same face: by the likeness of their mean embeddings.

A clip is compared with the mean of a whole group, never with its nearest member, so no chain of
near misses joins two people. docs/accuracy.md has what the bar was measured on.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from streamrec.gallery import Clip
from streamrec.gallery.fit import Fitter

LENGTH_POWER = 0.25  # of a mean's length, by which it is divided; 1 would make it a unit vector
SEEDS = 3  # the largest groups, from which to look for the commonest face

# Shares of the method's `same_face`:
SAME = 1.05  # from which two clips show one person: what a name takes
PLAINLY_SAME = 1.3  # which a look-alike does not reach
LEAD = 0.25  # by which the person's face must beat the others in its picture


def same(fitter: Fitter, clips: Sequence[Clip], others: Sequence[Clip], bar: float = SAME) -> bool:
    return _likeness(fitter, clips, others) >= bar * fitter.method.same_face


def _likeness(fitter: Fitter, clips: Sequence[Clip], others: Sequence[Clip]) -> float:
    return float(_mean(fitter, clips) @ _mean(fitter, others))


def _mean(fitter: Fitter, clips: Sequence[Clip]) -> NDArray[np.float64]:
    """The product of two of these is the cosine, if both are single photos.

    Averaging varied views brings a face closer to everyone's, and shortens the mean. Leaving it
    partly short lets one bar serve for photos and videos.
    """
    samples = [sample for clip in clips for sample in fitter.samples(clip)]
    vectors, weights = [s.observation.vector for s in samples], [s.weight for s in samples]
    mean = np.average(vectors, axis=0, weights=weights)
    return np.asarray(mean / max(float(np.linalg.norm(mean)), 1e-9) ** LENGTH_POWER)


def _groups(fitter: Fitter, clips: Sequence[Clip]) -> list[list[Clip]]:
    """One list for each person. The longest comes first."""
    faces, bar = np.array([_mean(fitter, [clip]) for clip in clips]), SAME * fitter.method.same_face
    pairs = (faces @ faces.T)[np.triu_indices(len(clips), 1)]
    if (pairs >= bar).all():
        return [[*clips]]
    from scipy.cluster.hierarchy import fcluster, linkage  # slow to import

    labels = fcluster(linkage(np.maximum(1 - pairs, 0), "average"), 1 - bar, "distance")
    found = ([clips[n] for n in np.flatnonzero(labels == k).tolist()] for k in np.unique(labels))
    return sorted(found, key=len, reverse=True)


def of_one_person(fitter: Fitter, clips: Sequence[Clip], known: Sequence[Clip] = ()) -> list[Clip]:
    """The clips that show the `known` face, or without one the commonest.

    A method that cannot know a turned head again has to take all clips for one person's.
    """
    if not (clips and fitter.method.knows_turned_heads):
        return [*clips]
    faces, bar = np.array([_mean(fitter, [clip]) for clip in clips]), SAME * fitter.method.same_face

    def grown(kept: list[Clip]) -> list[Clip]:
        alike = faces @ _mean(fitter, [*known, *kept]) >= bar
        more = [clip for clip, fits in zip(clips, alike, strict=True) if fits and clip not in kept]
        return grown(kept + more) if more else kept

    return max(map(grown, [[]] if known else _groups(fitter, clips)[:SEEDS]), key=len)


def pick(fitter: Fitter, faces: Sequence[Clip], known: Sequence[Clip]) -> int | None:
    """The place of the one face of a picture that is the `known` face."""
    if not (known and fitter.method.knows_turned_heads):
        return None
    scores, unit = [_likeness(fitter, [face], known) for face in faces], fitter.method.same_face
    *_, second, best = sorted([0, *scores])
    return scores.index(best) if best > SAME * unit and best - second >= LEAD * unit else None


def plainly_of(fitter: Fitter, stored: Sequence[Clip], face: Sequence[Clip]) -> list[Clip]:
    """The stored clips that plainly show this face, and those of the same person as they."""
    if not (stored and fitter.method.knows_turned_heads):
        return []
    people = _groups(fitter, stored)
    return [clip for own in people if same(fitter, own, face, PLAINLY_SAME) for clip in own]


def vetoing(fitter: Fitter, stored: Sequence[Clip], face: Sequence[Clip], bar: float) -> list[Clip]:
    """A person's negative examples that show this face, and would keep it from being named."""
    own, examples = ([c for c in stored if c.negative == negative] for negative in (False, True))
    if not (own and examples and face):
        return []
    least = max(bar * fitter.method.same_face, _likeness(fitter, own, face))
    return [clip for clip in examples if _likeness(fitter, [clip], face) > least]
