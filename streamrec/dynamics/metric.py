"""The paper's distances, each a function of the subspace angles, and the config's choice of one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from streamrec.dynamics.angles import subspace_angles
from streamrec.dynamics.arma import Arma, Vector
from streamrec.dynamics.weighted import weighted_angle

LEAST_COSINE = 1e-12  # keeps Martin's distance finite at a right angle

Distance = Literal["weighted", "martin", "gap", "frobenius", "largest"]


def martin(angles: Vector) -> float:
    """d² = −Σ ln cos²θ"""
    return float(np.sqrt(2 * np.log(1 / np.maximum(np.cos(angles), LEAST_COSINE)).sum()))


def gap(angles: Vector) -> float:
    """The sine of the largest angle."""
    return float(np.sin(largest(angles)))


def frobenius(angles: Vector) -> float:
    """d² = 2 Σ sin²θ"""
    return float(np.sqrt(2) * np.linalg.norm(np.sin(angles)))


def largest(angles: Vector) -> float:
    return float(np.max(angles))


DISTANCES: dict[str, Callable[[Vector], float]] = {
    distance.__name__: distance for distance in (martin, gap, frobenius, largest)
}


@dataclass(frozen=True, slots=True)
class Comparison:
    distance: float  # the metric's own
    angles: tuple[float, ...]  # radians, ascending
    distances: dict[str, float]  # martin, gap, frobenius, largest


@dataclass(frozen=True, slots=True)
class Metric:
    distance: Distance = "weighted"
    horizon: int | None = 3  # blocks of the observability matrices; None is infinite
    inverse: bool = False  # extends the subspace angles; the weighted angle has no such form

    def compare(self, probe: Arma, enrolled: Arma) -> Comparison:
        angles = subspace_angles(probe, enrolled, self.horizon, self.inverse)
        distances = {name: distance(angles) for name, distance in DISTANCES.items()}
        if self.distance == "weighted":
            chosen = weighted_angle(probe, enrolled, self.horizon)
        else:
            chosen = distances[self.distance]
        return Comparison(chosen, tuple(angles.tolist()), distances)
