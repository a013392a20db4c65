"""A track's recent observations, and the model fitted to them."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from streamrec.dynamics import Arma, fit
from streamrec.stages.method import Method
from streamrec.stages.recogniser import Observation

MAX_STEP = 0.6  # seconds; observations further apart are not one step of the model
OBSERVATIONS_PER_STATE = 4
MIN_WEIGHT = 1e-3  # of a view of quality 0: a fit divides by the sum of the weights


@dataclass(frozen=True, slots=True)
class Sample:
    time: float
    observation: Observation
    quality: float
    clarity: float = 1.0


def fit_clips(clips: Iterable[list[Sample]], order: int) -> Arma:
    """One model of all the clips, with no transition across two of them or a long gap."""
    runs: list[list[Sample]] = []
    for clip in clips:
        runs.append(clip[:1])
        for before, sample in pairwise(clip):
            if not 0 < sample.time - before.time <= MAX_STEP:
                runs.append([])
            runs[-1].append(sample)
    observations = [np.array([sample.observation for sample in run]) for run in runs]
    weights = [np.maximum([sample.quality for sample in run], MIN_WEIGHT) for run in runs]
    return fit(observations, order, weights)


class Window:
    def __init__(self, method: Method) -> None:
        self.samples: deque[Sample] = deque(maxlen=method.window)
        self.model: Arma | None = None
        self.observations = 0
        self.evidence = self.clarity = 0.0
        self._order = method.order

    def add(self, *samples: Sample) -> None:
        self.samples.extend(samples)
        self.observations += len(samples)
        self.evidence = sum(sample.quality for sample in self.samples)
        self.clarity = max(sample.clarity for sample in self.samples)
        order = min(max(len(self.samples) // OBSERVATIONS_PER_STATE, 1), self._order)
        self.model = fit_clips([list(self.samples)], order)

    def likeness(self, sample: Sample) -> float:
        """The cosine between an observation and the subspace of the model."""
        if self.model is None:
            return 1.0
        return float(np.linalg.norm(sample.observation @ self.model.observation))
