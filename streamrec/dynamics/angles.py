"""The subspace angles between two models, after De Cock and De Moor.

They come from products O₁ᵀO₂ of observability matrices O = [C; CA; CA²; …], which are never built.
The paper's full form adds each model's inverse. That follows from the innovation form
x(t+1) = A x(t) + K e(t), y(t) = C x(t) + e(t).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from streamrec.dynamics.arma import STABLE_RADIUS, Arma, Matrix, Vector

RANK_TOLERANCE = 1e-11  # of a Gramian's largest eigenvalue; below it, rounding takes over

MAX_DOUBLINGS = 50
UNIT_CIRCLE = 1 - 1e-6  # float32 rounding may leave a pole of 1 just inside


@dataclass(frozen=True, slots=True)
class Subspace:
    """What the angles need of one model, worked out once however often it is compared."""

    observation: Matrix  # C
    overlap: Matrix  # CᵀC
    transitions: tuple[Matrix, ...]  # A, then A − K C if inverse models take part
    horizon: int | None

    @classmethod
    def of(cls, model: Arma, horizon: int | None, inverse: bool) -> Self:
        transitions = [model.transition]
        # In one block a model and its inverse are both just C: any two people would coincide.
        if inverse and horizon != 1:
            transitions.append(inverse_transition(model))
        c = np.asarray(model.observation, float)
        return cls(c, c.T @ c, tuple(summable(a, horizon) for a in transitions), horizon)

    def angles(self, other: Self) -> Vector:
        """Between [O(M₁), O(M₂⁻¹)] and [O(M₂), O(M₁⁻¹)], or O(M₁) and O(M₂); ascending."""
        ours, theirs = self._side(other), other._side(self)
        a, split = _block_diagonal(ours + theirs), sum(map(len, ours))
        joint = gramian(a, self._overlaps(other), a, self.horizon)
        left, right = _whitener(joint[:split, :split]), _whitener(joint[split:, split:])
        cosines = np.linalg.svd(left.T @ joint[:split, split:] @ right, compute_uv=False)
        angles: Vector = np.arccos(np.minimum(cosines, 1))
        return angles

    def _side(self, other: Self) -> tuple[Matrix, ...]:
        return self.transitions[:1] + other.transitions[1:]

    def _overlaps(self, other: Self) -> Matrix:
        """CᵀC for C = [C₁, C₂], or with inverse models for C = [C₁, C₂, C₂, C₁]."""
        cross = self.observation.T @ other.observation
        both = np.block([[self.overlap, cross], [cross.T, other.overlap]])
        if len(self.transitions) == 1:
            return both
        states = np.arange(len(both))
        columns = np.concatenate([states, states[len(cross) :], states[: len(cross)]])
        extended: Matrix = both[columns][:, columns]
        return extended


def subspace_angles(
    first: Arma, second: Arma, horizon: int | None = None, inverse: bool = False
) -> Vector:
    """The principal angles between the models' observability spaces, ascending, in radians.

    A `horizon` of None is infinite. With `inverse`, each side gains the other's inverse model.
    """
    return Subspace.of(first, horizon, inverse).angles(Subspace.of(second, horizon, inverse))


def _block_diagonal(blocks: tuple[Matrix, ...]) -> Matrix:
    size = sum(map(len, blocks))
    whole, start = np.zeros((size, size)), 0
    for block in blocks:
        end = start + len(block)
        whole[start:end, start:end] = block
        start = end
    return whole


def _whitener(gram: Matrix) -> Matrix:
    """The W that makes O W an orthonormal basis, with as many columns as O has rank."""
    lengths = np.sqrt(np.maximum(gram.diagonal(), np.finfo(float).tiny))[:, None]
    values, vectors = np.linalg.eigh(gram / lengths / lengths.T)
    kept = values > RANK_TOLERANCE * values[-1]
    whitener: Matrix = vectors[:, kept] / np.sqrt(values[kept]) / lengths
    return whitener


def summable(transition: Matrix, horizon: int | None) -> Matrix:
    """A in double precision, and damped like a fit's if its sum would never end, as a photo's."""
    transition = np.asarray(transition, float)
    if horizon is not None:
        return transition
    radius = float(np.abs(np.linalg.eigvals(transition)).max())
    return transition if radius < UNIT_CIRCLE else transition * (STABLE_RADIUS / radius)


def gramian(first: Matrix, overlap: Matrix, second: Matrix, horizon: int | None) -> Matrix:
    """Σ (A₁ᵏ)ᵀ C₁ᵀC₂ A₂ᵏ over k < horizon, from A₁, C₁ᵀC₂ and A₂, or from stacks of them."""
    if horizon is None:
        return _stein(first, overlap, second)
    if horizon == 1:
        return overlap
    if horizon % 2:
        return overlap + first.mT @ gramian(first, overlap, second, horizon - 1) @ second
    pair = overlap + first.mT @ overlap @ second
    return pair if horizon == 2 else gramian(first @ first, pair, second @ second, horizon // 2)


def _stein(first: Matrix, overlap: Matrix, second: Matrix) -> Matrix:
    """Solve X = A₁ᵀ X A₂ + C₁ᵀC₂. Each pass doubles the number of terms summed."""
    total = overlap
    for _ in range(MAX_DOUBLINGS):
        total = total + first.mT @ total @ second
        first, second = first @ first, second @ second
        if np.vdot(first, first) * np.vdot(second, second) < 1e-34:
            break
    return total


def kalman_gain(model: Arma) -> Matrix:
    """The steady-state gain K = A P Cᵀ (C P Cᵀ + σ²I)⁻¹, (order, features)."""
    a, c = np.asarray(model.transition, float), np.asarray(model.observation, float)
    seen = c.T @ c
    # In units of σ², and pushed through C so that nothing is larger than order × order.
    p = _riccati(a, seen, np.asarray(model.state_noise, float) / model.observation_noise)
    gain: Matrix = a @ np.linalg.solve(np.eye(model.order) + p @ seen, p) @ c.T
    return gain


def inverse_transition(model: Arma) -> Matrix:
    """A − K C, the dynamics of the filter that turns observations back into innovations."""
    return model.transition - kalman_gain(model) @ model.observation


def _riccati(a: Matrix, g: Matrix, q: Matrix) -> Matrix:
    """Solve P = A P (I + G P)⁻¹ Aᵀ + Q. Each pass doubles the number of filter steps taken."""
    p, identity = q, np.eye(len(a))
    for _ in range(MAX_DOUBLINGS):
        damping = np.linalg.inv(identity + p @ g)
        growth = a @ damping @ p @ a.T
        a, g, p = a @ damping @ a, g + a.T @ g @ damping @ a, p + growth
        if np.all(np.abs(growth.diagonal()) <= 1e-15 * p.diagonal()):
            break
    return p
