"""The calibrated rule: how close a match must be to earn a name, and how sure that name is.

How close a stranger can come depends on the views and on the gallery, so each comparison has its
own limit. The cosine that a name needs is a weighted sum of a few `Terms`, with weights that were
fitted to keep false names under the default rate. By how much a match passes that cosine gives the
confidence.
"""

import math
from typing import NamedTuple

import numpy as np

from streamrec.dynamics import Arma
from streamrec.protocol.messages import Track
from streamrec.stages.decision import Match, People
from streamrec.stages.recogniser import Method, Terms

DEFAULT_FALSE_NAME_RATE = 0.001
# Those who visit a household are more like its people than a random stranger is, so every gallery
# counts as if it held this many more.
HOUSEHOLD_PEOPLE = 50
# A few people say little of the cohort, so it starts from this one, with the weight of so many.
PRIOR_COHORT, PRIOR_PEOPLE = 0.19, 6
WHOLE_SIZE_PX = 60  # a wider face shows an embedder little more
MAX_VARIETY = 0.4  # the most that the rule was fitted to


class Judgement(NamedTuple):
    limit: float  # the largest distance that earns a name
    # The chance that the best match is the person, if half of all visitors are enrolled.
    confidence: float | None = None


def judge(method: Method, track: Track, best: Match | None, people: People) -> Judgement:
    rule, known = method.rule, terms(method, track, best, people)
    needed = rule.base + float(np.dot(rule.weights, known))
    if method.false_name_rate:
        tenfolds = math.log10(DEFAULT_FALSE_NAME_RATE / method.false_name_rate)
        limit = math.acos(min(needed + rule.rate_step * tenfolds, 1))
    else:
        cosine = rule.threshold_base + float(np.dot(rule.threshold_weights, known))
        limit = method.threshold * min(math.acos(min(cosine, 1)) / rule.whole_threshold_rad, 1)
    if not method.rule_fits or best is None or best.vetoed:
        return Judgement(limit)
    at_limit, slope = rule.log_odds
    log_odds = at_limit + slope * (math.cos(best.distance) - needed)
    return Judgement(limit, 1 / (1 + math.exp(-log_odds)))


def terms(method: Method, track: Track, best: Match | None, people: People) -> Terms:
    guessed = PRIOR_PEOPLE / (max(len(people) - 1, 0) + PRIOR_PEOPLE)
    cohort = PRIOR_COHORT
    if method.rule_fits and track.model and best:  # another embedder's cosines have another scale
        measured = people.cohort(track.model, best)
        cohort = math.sqrt(guessed * PRIOR_COHORT**2 + (1 - guessed) * measured**2)
    variety = _variety(best.model) if best else 0
    return Terms(
        cohort=cohort,
        size=min(track.box[2] / WHOLE_SIZE_PX, 1),
        clear_variety=variety * track.clarity,
        lone_variety=variety * guessed,
        crowding=math.log10(1 + len(people) / HOUSEHOLD_PEOPLE),
    )


def _variety(model: Arma) -> float:
    """The share of its views' energy that lies off the main direction: 0 for one view."""
    energy = model.energy**2
    explained = 1 - model.observation_noise * model.features
    return min(float(1 - explained * energy[0] / max(energy.sum(), 1e-30)), MAX_VARIETY)
