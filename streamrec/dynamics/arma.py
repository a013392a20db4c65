"""A moving face as a linear dynamical system, and the closed-form fit of one to frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.floating[Any]]
Vector = NDArray[np.floating[Any]]

STABLE_RADIUS = 0.99  # the spectral radius that an unstable A is scaled to

RANK_TOLERANCE = 1e-6  # of the largest singular value: float32 rounding stays below it
LEAST_SHARE = 0.01  # of a direction's energy that transitions must hold to say how it moves
MILD_RADIUS = 1.05  # scaling down from here costs the dominant direction 6% a step
NOISE_FLOOR = 1e-8  # of the mean squared feature
BLACK_NOISE = 1e-30  # the floor for an all-zero picture; float32 can hold it


@dataclass(frozen=True, slots=True)
class Arma:
    """x(t+1) = A x(t) + v(t) and y(t) = C x(t) + w(t), with v ~ N(0, Q) and w ~ N(0, σ²I)."""

    transition: Matrix  # A, (order, order)
    observation: Matrix  # C, (features, order); a fit gives orthonormal columns
    energy: Vector  # singular values, (order,), descending
    state_noise: Matrix  # Q, (order, order)
    observation_noise: float  # σ², above zero

    @property
    def order(self) -> int:
        return int(self.observation.shape[1])

    @property
    def features(self) -> int:
        return int(self.observation.shape[0])


def fit(
    runs: Sequence[Matrix],
    order: int,
    weights: Sequence[Vector] | None = None,
    *,
    stabilise: bool = True,
    inertia: float = 0,
) -> Arma:
    """Fit a model of at most `order` states to runs of consecutive frames, each (frames, features).

    No transition is fitted across runs, so a photo is a run of one frame. `weights` gives each
    frame a positive number that says how much it counts. Without `stabilise`, A is left as least
    squares gives it, as in published results. `inertia` draws A towards I, as if so many times as
    many frames had been seen in which nothing changed.
    """
    frames = np.concatenate(runs, dtype=float)
    weight = np.ones(len(frames)) if weights is None else np.concatenate(weights, dtype=float)
    observation, energy = _principal_directions(frames * np.sqrt(weight)[:, None], order)
    # The states come from the unweighted frames, or a change of weight would look like growth.
    states = frames @ observation
    noise = _observation_noise(frames, states @ observation.T, weight)

    starts = _transition_starts(runs)
    if len(starts):
        pair_weight = np.minimum(weight[starts], weight[starts + 1])
        root = np.sqrt(pair_weight)[:, None]
        before, after = states[starts] * root, states[starts + 1] * root
        transition = np.eye(len(energy)) + _change(before, after, energy) / (1 + inertia)
        if stabilise:
            transition = _stabilised(transition)
        residuals = after - before @ transition.T
        drift = residuals.T @ residuals / pair_weight.sum()
    else:
        transition = np.eye(len(energy))
        # What a frozen picture leaves over, so that a photo has the same inverse model.
        drift = np.diag(((1 - STABLE_RADIUS) * energy) ** 2 / weight.sum())
    return Arma(transition, observation, energy, _at_least(drift, noise), noise)


def _principal_directions(frames: Matrix, order: int) -> tuple[Matrix, Vector]:
    directions, energy, _ = np.linalg.svd(frames.T, full_matrices=False)
    rank = max(1, int(np.count_nonzero(energy[:order] > RANK_TOLERANCE * energy[0])))
    return directions[:, :rank].copy(), energy[:rank]


def _observation_noise(frames: Matrix, explained: Matrix, weight: Vector) -> float:
    share = weight / (weight.sum() * frames.shape[1])
    residuals = frames - explained
    floor = NOISE_FLOOR * (share @ np.vecdot(frames, frames))
    return float(max(share @ np.vecdot(residuals, residuals), floor, BLACK_NOISE))


def _transition_starts(runs: Sequence[Matrix]) -> np.ndarray:
    """The frames that have a successor in their own run."""
    return np.flatnonzero([frame + 1 < len(run) for run in runs for frame in range(len(run))])


def _change(before: Matrix, after: Matrix, energy: Vector) -> Matrix:
    """A − I for the A that best maps `before` to `after`; 0 where they say nothing."""
    # In these units all the frames together hold an energy of 1 in every direction.
    unit = np.maximum(energy, BLACK_NOISE)
    left, held, right = np.linalg.svd(before / unit, full_matrices=False)
    known = int(np.count_nonzero(held**2 > LEAST_SHARE * held[0] ** 2))
    change: Matrix = (after - before).T @ (left[:, :known] / held[:known]) @ (right[:known] / unit)
    return change


def _stabilised(transition: Matrix) -> Matrix:
    poles = np.linalg.eigvals(transition)
    radius = float(np.abs(poles).max())
    if radius > MILD_RADIUS:
        # A wild pole is noise in a weak direction, and scaling it away would damp the face itself.
        # So first go towards I, until the last pole 1 + s·step has come in to MILD_RADIUS.
        step = poles[np.abs(poles) > MILD_RADIUS] - 1
        squared = np.abs(step) ** 2
        reach = (np.sqrt(step.real**2 + squared * (MILD_RADIUS**2 - 1)) - step.real) / squared
        identity = np.eye(len(poles))
        transition = identity + reach.min() * (transition - identity)
        radius = MILD_RADIUS
    return transition * (STABLE_RADIUS / max(radius, STABLE_RADIUS))


def _at_least(covariance: Matrix, floor: float) -> Matrix:
    # A short window is fitted exactly. With Q = 0 a model is its own inverse, and the angles with
    # inverse models would be zero between any two people.
    variances, axes = np.linalg.eigh(covariance)
    floored: Matrix = (axes * np.maximum(variances, floor)) @ axes.T
    return floored
