"""Models at chosen angles from one another, and a matcher to play them to."""

import math

import numpy as np

from streamrec.dynamics import fit
from streamrec.protocol.messages import Body, Models, Track
from streamrec.recognisers.neural import METHOD
from streamrec.stages.decision import Enrolled
from streamrec.stages.matcher import Matcher


def model(*cosines):
    """A face with these cosines to Ada, Bea and Cy."""
    vector = np.zeros(8)
    vector[: len(cosines)] = cosines
    vector[-1] = math.sqrt(1 - vector @ vector)
    return fit([vector[None]], 1)


ADA, BEA = Enrolled(1, "Ada", (model(1),)), Enrolled(2, "Bea", (model(0, 1),))


def track(*cosines, id=1, views=8, quality=1.0, seen=True):
    return Track(id, (id, 0, 50, 60), seen, model(*cosines), views, views * quality, quality, id)


def frame(time, *listed, embedder=METHOD.embedder):
    tracks, bodies = (tuple(x for x in listed if type(x) is kind) for kind in (Track, Body))
    return Models("door", time, tracks, embedder, bodies=bodies)


def play(*steps, people=(ADA, BEA), method=METHOD, seconds=1.0):
    """A step is a track or a body, a frame of several, or any other message."""
    matcher, reports = Matcher(method, "run"), []
    for number, step in enumerate([*people, *steps]):
        tracks = [step] if isinstance(step, Track | Body) else step
        reports += matcher.handle(
            frame(number * seconds, *tracks) if type(tracks) is list else step
        )
    return reports
