"""Decides what a person's visits may teach. docs/learning.md has the rules.

A visit whose best face track was shown to be alive, and kept one name, ends as a `Lesson`. That
name may rest on learnt views, so the lesson is judged again, against enrolled views alone. Nothing
that was learnt has a say in what is learnt next, and so nobody drifts into someone else.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from streamrec.dynamics import Arma
from streamrec.protocol.events import Box, Exited, Identified, Left, Report, Spoof, Unknown
from streamrec.protocol.history import Media, PackedView
from streamrec.protocol.messages import Track
from streamrec.stages.decision import Enrolled, People
from streamrec.stages.estimator import Sample, Window, fit_clips
from streamrec.stages.recogniser import Method
from streamrec.stages.rule import DEFAULT_FALSE_NAME_RATE, judge


@dataclass(frozen=True, slots=True)
class LearningLimits:
    """tools/learning.py measures what these do; only the margin and the weight were varied."""

    margin: float = 0.05  # of cosine, by which a visit must pass what a name needs
    lead: float = 0.15  # of cosine, over anyone else and over the person's look-alikes
    weight: float = 1.0  # of all the learnt views together, at most, if the enrolled ones weigh 1
    views: int = 4  # kept of a visit
    visits: int = 8  # kept of a person
    renew_s: float = 86400.0  # between two lessons of one camera, once a person has all those
    stale_s: float = 180 * 86400.0  # after which a visit is the first to make room


LEARNING = LearningLimits()


@dataclass(frozen=True, slots=True)
class Lesson:
    """A visit that has ended, and may be worth learning from."""

    person: int
    visit_key: str
    camera: str
    box: Box  # of the face, when it was named
    views: tuple[PackedView, ...]


class Lessons:
    """Reads what a `MediaCollector` gives."""

    def __init__(self) -> None:
        self._media: dict[str, Media] = {}  # by visit
        self._named: dict[str, Identified] = {}  # by track, until its visit ends
        self._doubted: set[str] = set()  # those of them that lost or changed their name

    def of(self, said: Iterable[Report | Media]) -> Iterator[Lesson]:
        for item in said:
            match item:
                case Media():
                    self._media[item.visit_key] = item
                case Identified():
                    if self._named.get(item.track, item).person != item.person:
                        self._doubted.add(item.track)
                    self._named[item.track] = item
                case Unknown() | Spoof() if item.track in self._named:
                    self._doubted.add(item.track)
                case Left() if named := self._named.get(item.track):
                    self._named[item.track] = replace(named, visit_key=item.visit_key)
                case Exited():
                    yield from self._ended(item)

    def _ended(self, visit: Exited) -> Iterator[Lesson]:
        media = self._media.pop(visit.visit_key, Media(visit.visit_key))
        named = None if media.track in self._doubted else self._named.get(media.track)
        self._named = {t: n for t, n in self._named.items() if n.visit_key != visit.visit_key}
        self._doubted &= self._named.keys()
        is_theirs = named and named.checked and named.person == visit.person
        views = tuple(view for view in media.views if view.time not in media.lapsed)
        if named and is_theirs and visit.person and views and not visit.duplicate_of:
            yield Lesson(visit.person, visit.visit_key, visit.camera, named.box, views)


def beyond_doubt(
    method: Method, everyone: People, person: Enrolled, samples: Sequence[Sample], box: Box
) -> list[int]:
    """The places of the samples that may be learnt. The people must be of enrolled views alone."""
    window = Window(method)
    window.add(*samples)
    assert window.model
    best, *others = everyone.closest(window.model)
    if best.person != person.person:
        return []
    track = Track(0, box, True, window.model, len(samples), window.evidence, window.clarity)
    # Whoever accepts more false names for a moment does not want them kept for good.
    rate = min(method.false_name_rate or DEFAULT_FALSE_NAME_RATE, DEFAULT_FALSE_NAME_RATE)
    needed = math.cos(judge(replace(method, false_name_rate=rate), track, best, everyone).limit)
    rivals = [*(other.model for other in others), *person.models[1:]]

    def passes(seen: Arma, margin: float, lead: float) -> bool:
        own, *theirs = (
            math.cos(method.metric.compare(seen, model).distance) for model in (best.model, *rivals)
        )
        return own >= needed + margin and own - max(theirs, default=-1) >= lead

    if not passes(window.model, LEARNING.margin, LEARNING.lead):
        return []
    # A view of someone else, who crossed the track, would hide in the model of them all.
    return [n for n, sample in enumerate(samples) if passes(fit_clips([[sample]], 1), 0, 0)]


def is_due(kept: Sequence[tuple[str, float]], camera: str, now: float) -> bool:
    """Whether a person can learn, given the camera and the time of each visit that they keep."""
    recent = (where == camera and abs(now - when) < LEARNING.renew_s for where, when in kept)
    return len(kept) < LEARNING.visits or not any(recent)


def most_dispensable(visits: Sequence[Sequence[Sample]], ages_s: Sequence[float]) -> int:
    """The place of a stale visit, or else of the older of the two that are most alike.

    Visits of one camera, light and pose have like embeddings, so what stays is varied in these.
    """
    if max(ages_s) > LEARNING.stale_s:
        return int(np.argmax(ages_s))
    faces = [fit_clips([list(visit)], 1).observation[:, 0] for visit in visits]
    pair = max(combinations(range(len(faces)), 2), key=lambda p: abs(faces[p[0]] @ faces[p[1]]))
    return max(pair, key=ages_s.__getitem__)


def weighed(learnt: list[list[Sample]], enrolled: list[list[Sample]]) -> list[list[Sample]]:
    """The learnt samples, made so light that they do not outweigh the enrolled ones."""
    theirs, own = (sum(s.weight for clip in clips for s in clip) for clips in (learnt, enrolled))
    scale = min(LEARNING.weight * own / theirs, 1) if learnt else 1
    return [[replace(s, quality=scale * s.quality) for s in clip] for clip in learnt]
