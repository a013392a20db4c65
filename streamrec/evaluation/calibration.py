"""Finds an embedder's numbers on the user's clips, and tests that it tells people apart.

Thresholds are tried on the matcher, so that its whole decision rule counts. `same_face` decides
where tracks are split, so it is chosen first, from a pass over the clips in which none is.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from streamrec import recognisers
from streamrec.adapters.terminal import Progress, unreported
from streamrec.config import Config
from streamrec.config.schema import Matching
from streamrec.errors import StreamrecError
from streamrec.evaluation.study import Study
from streamrec.evaluation.trials import OpenSet, compare_all, needed, run, same_person, tally
from streamrec.stages.recogniser import Method

STEPS = 20
DECIMALS, FINEST = 3, 0.001
HEADROOM = 1.25  # the matcher asks more than the threshold of a short track

# What a new embedder must show.
MIN_PEOPLE = 5  # who are enrolled from one clip and probed with another
MIN_NAMED = 0.5  # of their visits
MAX_STRANGER_COSINE = 0.95  # in the median; above it, a network hardly responds to the face


@dataclass(frozen=True, slots=True)
class Calibration:
    recogniser: str
    distance: str
    rate: float  # of false names, as asked for
    threshold: float  # the one to use
    current: float | None  # unless there is none that suits these settings
    by_rate: bool  # whether `matching.false_name_rate` decides now, and no threshold
    new: bool  # whether the embedder is, and so has been tested too
    loosest: float  # that these clips allow
    enough: bool  # whether there are visits and people enough to go by `loosest`
    people: int
    people_needed: int
    visits_needed: int  # of strangers
    expected: OpenSet  # on these clips, at `threshold`
    matching: dict[str, object]  # what to put into the config's section of that name


def prepare(
    config: Config, watch: Callable[[Config], Study], with_same_face: bool = False
) -> tuple[Config, bool]:
    """The config to try thresholds under, and whether its embedder is new.

    `watch` takes the clips through the stages, under the config that it is given.
    """
    new = not (recognisers.is_built_in(config) or recognisers.is_calibrated(config))
    if new or recognisers.lacks_threshold(config):
        config = recognisers.provisional(config)
    if new or with_same_face:
        unsplit = watch(config.with_matching(same_face=0.0))
        config = config.with_matching(same_face=same_face(unsplit))
    return config, new


def has_threshold(config: Config) -> bool:
    """Whether one was chosen for these settings: by the user, or by us for the default form."""
    if config.matching.threshold:
        return True
    if recognisers.lacks_threshold(config) or not recognisers.is_calibrated(config):
        return False
    usual = config.model_copy(update={"matching": Matching(distance=config.matching.distance)})
    ours, theirs = map(recognisers.method, (usual, config))
    return (ours.metric, ours.order) == (theirs.metric, theirs.order)


def same_face(study: Study) -> float:
    """A cosine that strangers seldom reach, and that a person's other clips pass with ease."""
    own, others, people = [], [], set()
    for visit in study.visits:
        if probe := visit.model:
            for person, model in study.people.items():
                cosine = float(np.linalg.norm(probe.observation[:, 0] @ model.observation))
                if person != visit.clip.person:
                    others.append(cosine)
                elif study.knows(visit):
                    own.append(cosine)
                    people.add(person)
    if others and np.median(others) > MAX_STRANGER_COSINE:
        raise _unfit(f"it finds all faces alike, with a cosine of {np.median(others):.2f}")
    if len(people) < MIN_PEOPLE:
        raise StreamrecError(
            f"showing that an embedder tells people apart takes {MIN_PEOPLE} people with two usable"
            f" clips or photos each, and there are {len(people)}. Add people, from a public face"
            " data set if need be."
        )
    # Single views match less well than whole clips do, so it lies nearer to the strangers.
    between = (2 * np.median(others) + np.median(own)) / 3
    return min(round(float(max(between, np.quantile(others, 0.99))), DECIMALS), 1 - FINEST)


def calibrate(
    study: Study,
    rate: float,
    progress: Progress = unreported,
    new: bool = False,
    section: Matching | None = None,
    with_threshold: bool = True,
) -> Calibration:
    """Too few clips can show that a threshold is too loose, but not that a looser one is safe.

    The study's own threshold counts for nothing if it is a stand-in, as that of a `new` embedder
    is, or names nobody. The result repeats the config's `section`.
    """
    trials = run(study)
    strangers = [trial.visit.clip.person for trial in trials if trial.stranger]
    if not strangers:
        raise StreamrecError("calibrating takes clips that show the faces of at least two people")

    def within_rate(result: OpenSet) -> bool:
        return result.strangers_named.high <= rate and (result.misnamed.share or 0) <= rate

    visits_needed, people = needed(rate), len(set(strangers))
    # False names come from look-alikes, and more clips of the same few people bring none in. So
    # it takes as many pairs of people as visits: n (n − 1) of them.
    people_needed = math.ceil(0.5 + math.sqrt(visits_needed + 0.25))
    enough = len(strangers) >= visits_needed and people >= people_needed
    allowed = loosest(study, within_rate if enough else faultless, progress)
    named = tally(trials).named
    suits = with_threshold and not new and (named.count or not named.total)
    current = study.method.threshold if suits else None
    threshold = allowed if enough else min(allowed, current or _halfway(study))
    expected = tally(run(study, threshold))
    if new and (expected.named.share or 0) < MIN_NAMED:
        raise _unfit(f"a threshold that keeps strangers out names only {expected.named} visits")
    return Calibration(
        recogniser=study.recogniser,
        distance=study.method.metric.distance,
        rate=rate,
        threshold=threshold,
        current=current,
        by_rate=bool(study.method.false_name_rate),
        new=new,
        loosest=allowed,
        enough=enough,
        people=people,
        people_needed=people_needed,
        visits_needed=visits_needed,
        expected=expected,
        matching=_settings(study.method)
        | (section.model_dump(exclude_none=True, exclude={"false_name_rate"}) if section else {})
        | {"threshold": threshold},
    )


def _settings(method: Method) -> dict[str, object]:
    """All that a threshold depends on, so that it holds even if a default changes."""
    fitting = "window", "order", "gallery_order", "inertia", "same_face"
    return (
        asdict(method.metric)
        | {"horizon": method.metric.horizon or "infinite"}
        | {key: getattr(method, key) for key in fitting}
    )


def _halfway(study: Study) -> float:
    """A threshold between a usual match and the closest stranger, with room for a closer one."""
    distances, same = compare_all(study)[study.method.metric.distance], same_person(study)
    own = distances[same & np.isfinite(distances)]
    if not own.size:
        raise StreamrecError("finding a first threshold takes two usable clips of one person")
    return max(round(float(np.median(own) + distances[~same].min()) / 2, DECIMALS), FINEST)


def _unfit(finding: str) -> StreamrecError:
    return StreamrecError(
        f"this embedder does not tell these people apart: {finding}. Check embedder.channels, mean"
        " and scale against the network's documentation, and that each folder holds one person."
    )


def faultless(result: OpenSet) -> bool:
    return not result.strangers_named.count and not result.misnamed.count


def loosest(
    study: Study, passes: Callable[[OpenSet], bool], progress: Progress = unreported
) -> float:
    """Going from strict to loose, the last threshold before the first that fails.

    Bisection alone could leap the failures: the lead that the matcher asks over the runner-up
    grows with the threshold, so a very loose one may again name nobody.
    """
    good, bad = FINEST, None
    for done, threshold in enumerate(thresholds(study)):
        progress(done, STEPS)
        if not passes(tally(run(study, threshold))):
            bad = threshold
            break
        good = threshold
    while bad and bad - good > 1.5 * FINEST:
        middle = round((good + bad) / 2, DECIMALS)
        good, bad = (middle, bad) if passes(tally(run(study, middle))) else (good, middle)
    return good


def thresholds(study: Study) -> Sequence[float]:
    """The thresholds to try, from one that names nobody to one that refuses nobody."""
    closest = [score.candidates[0].distance for trial in run(study) for score in trial.scores]
    low, high = min(closest, default=0), max(closest, default=0) * HEADROOM
    return [max(round(float(t), DECIMALS), FINEST) for t in np.linspace(low, high, STEPS)]
