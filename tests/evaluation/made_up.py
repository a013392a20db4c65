"""Studies of people who are directions in space, so that each distance is known."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from streamrec import recognisers
from streamrec.config import Config
from streamrec.dynamics import fit
from streamrec.evaluation.plan import Labelled
from streamrec.evaluation.study import CAMERA, ProbeVisit, Study
from streamrec.protocol.messages import Models, Track

AXES = np.eye(64)
METHOD = replace(
    recognisers.method(Config(gallery="none", models="none", events="none")),
    threshold=1.0,
    false_name_rate=None,
)


def model(direction):
    return fit([np.array([direction])], 1)


def towards(person, angle):
    """At this angle from a person, and at right angles to everyone else."""
    return np.cos(angle) * AXES[person] + np.sin(angle) * AXES[-1]


def visit(person, *directions):
    """One well-seen track that shows each direction for a second."""
    shown = [model(direction) for direction in directions for _ in range(10)]
    frames = (
        Models(
            CAMERA,
            n / 10,
            (Track(0, (0, 0, 80, 80), True, each, n + 1, min(n + 1, 16.0), 1.0),),
            METHOD.embedder,
        )
        for n, each in enumerate(shown)
    )
    return ProbeVisit(Labelled(f"p{person}", Path("probe.mp4")), 0.0, tuple(frames))


def study(enrolled, *visits):
    people = {f"p{number}": model(AXES[number]) for number in range(enrolled)}
    nameable = frozenset(each.clip for each in visits if each.clip.person in people)
    return Study("neural", METHOD, people, visits, nameable, ())


def household(own_angle, shared=0.0, people=5):
    """Everyone's embedding has this much in common, and moves by this angle between clips."""
    common = shared * AXES[-2]
    faces = {f"p{n}": model(AXES[n] + common) for n in range(people)}
    visits = (visit(n, towards(n, own_angle) + common) for n in range(people))
    return replace(study(people, *visits), people=faces)
