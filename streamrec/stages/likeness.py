"""Tells which clips show the same face, and which of several faces is the person's.

A clip is compared with the mean of a whole group, never with its nearest member, so no chain of
near misses joins two people. docs/gallery.md has what the bar was measured on.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from streamrec.stages.estimator import Sample
from streamrec.stages.recogniser import Method

Samples = Sequence[Sample]  # of one clip

LENGTH_POWER = 0.25  # of a mean's length, by which it is divided; 1 would make it a unit vector
SEEDS = 3  # the largest groups, from which to look for the commonest face

# Shares of the method's `same_face`:
SAME = 1.05  # from which two clips show one person: what a name takes
PLAINLY_SAME = 1.3  # which a look-alike does not reach
LEAD = 0.25  # by which the person's face must beat the others in its picture


def mean_face(clips: Iterable[Samples]) -> NDArray[np.float64]:
    """The product of two of these is their likeness: the cosine, if both are single photos.

    Averaging varied views brings a face closer to everyone's, and shortens the mean. Leaving it
    partly short lets one bar serve for photos and videos.
    """
    samples = [sample for clip in clips for sample in clip]
    vectors, weights = [s.observation.vector for s in samples], [s.weight for s in samples]
    mean = np.average(vectors, axis=0, weights=weights)
    return np.asarray(mean / max(float(np.linalg.norm(mean)), 1e-9) ** LENGTH_POWER)


def bar(method: Method, share: float = SAME) -> float:
    """A method that cannot know a turned head again has to take all clips for one person's."""
    return share * method.same_face if method.knows_turned_heads else -math.inf


def groups(method: Method, clips: Sequence[Samples]) -> list[list[int]]:
    """The clips' places, in one list for each person. The longest comes first."""
    faces = np.array([mean_face([clip]) for clip in clips])
    likeness = faces @ faces.T
    pairs = likeness[np.triu_indices(len(clips), 1)]
    if (pairs >= bar(method)).all():
        return [[*range(len(clips))]]
    from scipy.cluster.hierarchy import fcluster, linkage  # slow to import

    labels = fcluster(linkage(np.maximum(1 - pairs, 0), "average"), 1 - bar(method), "distance")
    places = (np.flatnonzero(labels == label).tolist() for label in np.unique(labels))
    return sorted(places, key=len, reverse=True)


def of_one_person(method: Method, clips: Sequence[Samples], known: Sequence[Samples]) -> list[int]:
    """The places of the clips that show the `known` face, or without one the commonest."""
    faces = [mean_face([clip]) for clip in clips]

    def grown(kept: set[int]) -> list[int]:
        person = mean_face([*known, *(clips[place] for place in kept)])
        alike = {place for place, face in enumerate(faces) if face @ person >= bar(method)}
        return sorted(kept) if alike <= kept else grown(kept | alike)

    seeds = [[]] if known else groups(method, clips)[:SEEDS]
    return max((grown(set(seed)) for seed in seeds), key=len)


def pick(method: Method, faces: Sequence[Samples], known: Sequence[Samples]) -> int | None:
    """The place of the one face of a picture that is the `known` face."""
    if not method.knows_turned_heads:
        return None
    likeness = np.array([mean_face([face]) for face in faces]) @ mean_face(known)
    second, best = np.sort(likeness)[-2:]
    plain = best >= bar(method) and best - second >= bar(method, LEAD)
    return int(likeness.argmax()) if plain else None


def in_all(method: Method, pictures: Sequence[Sequence[Samples]]) -> int | None:
    """The place in the first picture of the only face that the others show too."""
    first, *others = pictures
    found = [[pick(method, faces, [face]) is not None for faces in others] for face in first]
    recurring = [place for place, seen in enumerate(found) if any(seen)]
    return recurring[0] if len(recurring) == 1 and all(found[recurring[0]]) else None
