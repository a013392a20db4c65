"""The energy-weighted angle φ, which counts each direction by how much of the face lies in it.

cos φ = ‖diag(√(σ_g/σ_g1)) Q_gᵀ O_p diag(σ_p²)‖ / ‖O_p diag(σ_p²)‖, where O_g = Q_g Lᵀ.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from streamrec.dynamics.angles import gramian, summable
from streamrec.dynamics.arma import Arma, Matrix, Vector

TINY = 1e-100  # in place of zero: a black picture has no energy, and is at a right angle to all
JITTER = 1e-13  # lets Cholesky pass a column that the horizon cannot tell from earlier ones


@dataclass(frozen=True, slots=True)
class Template:
    """The enrolled side of the angle, for one model or, along a first axis, for many."""

    directions: Matrix  # Cᵀ, (order, features)
    transition: Matrix  # A, (order, order)
    weighting: Matrix  # diag(√(σ/σ₁)) L⁻¹, (order, order)

    @classmethod
    def of(cls, model: Arma, horizon: int | None) -> Self:
        a, c = summable(model.transition, horizon), np.asarray(model.observation, float)
        gram = gramian(a, c.T @ c, a, horizon)
        lower = np.linalg.cholesky(gram + np.diag(JITTER * gram.diagonal() + TINY))
        return cls(c.T, a, np.sqrt(relative_energy(model))[:, None] * np.linalg.inv(lower))

    def gains(self, shape: Vector, horizon: int | None) -> Vector:
        """A multiple h of `shape` with cos²φ ≤ Σ hᵢ ‖cᵢᵀ F‖² for every probe's footprint F.

        By Cauchy and Schwarz, that holds if the weighted Q_g has a norm of at most 1 when each
        direction's squares are divided by hᵢ.
        """
        gram = gramian(self.transition, np.diag(1 / shape), self.transition, horizon)
        gains: Vector = shape * np.linalg.eigvalsh(self.weighting @ gram @ self.weighting.T)[-1]
        return gains


@dataclass(frozen=True, slots=True)
class Probe:
    """The observed side of the angle."""

    observation: Matrix  # C, (features, order)
    transition: Matrix  # A, (order, order)
    weights: Vector  # σ², scaled so that ‖O diag(weights)‖ = 1
    horizon: int | None

    @classmethod
    def of(cls, model: Arma, horizon: int | None) -> Self:
        a, c = summable(model.transition, horizon), np.asarray(model.observation, float)
        weights = relative_energy(model) ** 2
        length = float(gramian(a, c.T @ c, a, horizon).diagonal() @ weights**2) ** 0.5
        return cls(c, a, weights / max(length, TINY), horizon)

    def cosines(self, enrolled: Template) -> Vector:
        """cos φ to each model of the template."""
        overlap = enrolled.directions @ self.observation
        cross = gramian(enrolled.transition, overlap, self.transition, self.horizon)
        squares = np.square(enrolled.weighting @ cross * self.weights).sum(axis=(-2, -1))
        cosines: Vector = np.sqrt(np.minimum(squares, 1))
        return cosines

    def footprint(self) -> Matrix:
        """An F, (features, order), such that F Fᵀ sums B Bᵀ over the blocks B of O diag(weights).

        It is the probe with time left out. Its columns come faintest first.
        """
        a = self.transition.T
        values, vectors = np.linalg.eigh(gramian(a, np.diag(self.weights**2), a, self.horizon))
        footprint: Matrix = self.observation @ (vectors * np.sqrt(np.maximum(values, 0)))
        return footprint


def weighted_angle(probe: Arma, enrolled: Arma, horizon: int | None = 3) -> float:
    """φ in radians, from 0 to π/2. It is not symmetric: it asks how much of `probe` is enrolled."""
    return float(np.arccos(Probe.of(probe, horizon).cosines(Template.of(enrolled, horizon))))


def relative_energy(model: Arma) -> Vector:
    relative: Vector = np.asarray(model.energy, float) / max(float(model.energy[0]), TINY)
    return relative
