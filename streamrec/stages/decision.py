"""When a track has earned a name, keeps it, or is a stranger."""

import math
from collections.abc import Sequence

import numpy as np

from streamrec.protocol.messages import Track
from streamrec.stages.method import Method
from streamrec.stages.people import Match

MIN_OBSERVATIONS = 2  # one lucky frame names nobody
SEEN_WELL = 2.0  # the evidence needed to call a face unknown
VERDICT_VIEWS = 16  # the views whose evidence counts towards that, even if the window is shorter
HOUSEHOLD = 20  # people


def limit(method: Method, track: Track, enrolled: int, variety: float) -> float:
    """The threshold for this track, in a gallery of this size, to a person of this variety."""
    views = min(track.observations, method.window)
    # Luck evens out with the number of views, unless they show next to nothing.
    support = track.evidence + min(views / 2, 1.5 * track.evidence)
    rule = method.rule
    caution = rule.caution * math.exp(-support / 1.8)
    clearness = max(2 * track.clarity - 1, 0)
    headroom = float(np.interp(variety, rule.variety, rule.headroom)) * clearness
    crowding = rule.crowding * math.log10(max(enrolled / HOUSEHOLD, 1))
    return method.threshold * (1 - caution - headroom - crowding)


def earns_name(method: Method, track: Track, matches: Sequence[Match], limit: float) -> bool:
    """Whether the track is the first of the matches, beyond reasonable doubt."""
    if track.observations < MIN_OBSERVATIONS or not matches:
        return False
    best, *others = matches
    clear = not others or others[0].distance - best.distance >= method.rule.margin * limit
    return best.distance <= limit and clear and not best.disowned


def keeps_name(method: Method, person: int, matches: Sequence[Match], limit: float) -> bool:
    if not matches or matches[0].person != person:
        return False
    return matches[0].distance <= limit * (1 + method.rule.slack) and not matches[0].disowned


def is_stranger(method: Method, track: Track, matches: Sequence[Match]) -> bool:
    """Whether a track with no name has been seen well enough to say that it will get none."""
    reach = method.threshold * (1 + method.rule.slack)
    far = not matches or matches[0].disowned or matches[0].distance > reach
    # The views that have left a short window are taken to have been as good as those in it.
    evidence = track.evidence * max(min(track.observations, VERDICT_VIEWS) / method.window, 1)
    return evidence >= (SEEN_WELL if far else 3 * SEEN_WELL)


def outranks(method: Method, distance: float, other: float, limit: float) -> bool:
    """Whether one face is plainly closer to a person than another face is."""
    return other - distance >= method.rule.slack * limit
