"""Enrolled models by key, and two ways to search them for those closest to a probe."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Generic, TypeVar

import numpy as np

from streamrec.dynamics.angles import Subspace
from streamrec.dynamics.arma import Arma, Vector
from streamrec.dynamics.metric import DISTANCES, Metric
from streamrec.dynamics.weighted import Probe, Template, relative_energy

Key = TypeVar("Key", bound=Hashable)

SHORTLIST_ROWS = 32  # that are compared in full to set the bar for the rest
BLOCK_ROWS = 32  # per product: BLAS multiplies small matrices without first copying them
FAINT = 0.02  # the share of a probe that is cheaper to allow for than to multiply out
ROUNDING = 1e-4  # allowed for in a bound on cos²φ that is worked out in float32


class Index(Generic[Key]):
    """Gives the answers of `Metric.compare` on every model. All have the same features."""

    def __init__(self, metric: Metric) -> None:
        weighted = metric.distance == "weighted"
        self._search = BoundedSearch(metric.horizon) if weighted else FullSearch(metric)
        self._keys: list[Key] = []
        self._rows: dict[Key, int] = {}

    def __len__(self) -> int:
        return len(self._keys)

    def add(self, key: Key, model: Arma) -> None:
        """Enrol a model, in place of any that the key had."""
        row = self._rows.get(key, len(self))
        self._search.put(row, model)
        if row == len(self):
            self._keys.append(key)
            self._rows[key] = row

    def remove(self, key: Key) -> None:
        """Drop the key's model, if it has one."""
        if key not in self._rows:
            return
        row, last = self._rows[key], self._keys[-1]
        self._search.move(len(self) - 1, row)
        self._keys[row], self._rows[last] = last, row
        del self._keys[-1], self._rows[key]

    def nearest(self, probe: Arma, count: int) -> list[tuple[Key, float]]:
        """Up to `count` keys with their distances, closest first."""
        if not self._keys:
            return []
        rows, distances = self._search.candidates(probe, len(self), count)
        closest = distances.argsort(kind="stable")[:count].tolist()
        return [(self._keys[rows[place]], float(distances[place])) for place in closest]


class FullSearch:
    """Compares the probe with every row, by one of the paper's distances."""

    def __init__(self, metric: Metric) -> None:
        self._metric = metric
        self._rows: dict[int, Subspace] = {}

    def put(self, row: int, model: Arma) -> None:
        self._rows[row] = self._subspace(model)

    def move(self, source: int, target: int) -> None:
        self._rows[target] = self._rows[source]
        del self._rows[source]

    def candidates(self, model: Arma, size: int, count: int) -> tuple[np.ndarray, Vector]:
        """All `size` rows, and their distances."""
        probe, distance = self._subspace(model), DISTANCES[self._metric.distance]
        distances = [distance(probe.angles(self._rows[row])) for row in range(size)]
        return np.arange(size), np.array(distances)

    def _subspace(self, model: Arma) -> Subspace:
        return Subspace.of(model, self._metric.horizon, self._metric.inverse)


class BoundedSearch:
    """Bounds the weighted angle to every row in one pass, and compares those that could win."""

    def __init__(self, horizon: int | None) -> None:
        self._horizon = horizon
        # Models of a lower order are padded with zeros. Reading the directions is most of a
        # search's time, so they are float32, as on the wire.
        self._directions = np.zeros((0, 0, 0), np.float32)
        self._transitions = np.zeros((0, 0, 0))
        self._weightings = np.zeros((0, 0, 0))
        self._gains = np.zeros((0, 0), np.float32)
        self._reach = np.zeros(0)  # the most that a footprint of length 1 can add to the bound

    def put(self, row: int, model: Arma) -> None:
        rounded = replace(model, observation=model.observation.astype(np.float32))
        template, order = Template.of(rounded, self._horizon), model.order
        self._make_room(row, order, model.features)
        self._directions[row] = self._transitions[row] = self._weightings[row] = self._gains[
            row
        ] = 0
        self._directions[row, :order] = template.directions
        self._transitions[row, :order, :order] = template.transition
        self._weightings[row, :order, :order] = template.weighting
        # Any positive shape gives a true bound; this one gives a tight bound for fitted models.
        gains = template.gains(np.sqrt(relative_energy(model)) + 0.01, self._horizon)
        self._gains[row, :order] = gains
        self._reach[row] = (gains @ np.abs(template.directions @ template.directions.T)).max()

    def move(self, source: int, target: int) -> None:
        arrays = self._directions, self._transitions, self._weightings, self._gains, self._reach
        for array in arrays:
            array[target] = array[source]

    def candidates(self, model: Arma, size: int, count: int) -> tuple[np.ndarray, Vector]:
        """Rows among the first `size` that include the `count` closest, and their distances."""
        probe, shortlist = Probe.of(model, self._horizon), max(count, SHORTLIST_ROWS)
        if size <= shortlist:
            return np.arange(size), np.arccos(self._cosines(probe, slice(size)))
        bounds = self._bounds(probe, size)
        likely = np.argpartition(bounds, -shortlist)[-shortlist:]
        bar = np.sort(self._cosines(probe, likely))[-count]
        rows = np.flatnonzero(bounds + ROUNDING >= bar**2)
        return rows, np.arccos(self._cosines(probe, rows))

    def _cosines(self, probe: Probe, rows: np.ndarray | slice) -> Vector:
        return probe.cosines(
            Template(self._directions[rows], self._transitions[rows], self._weightings[rows])
        )

    def _bounds(self, probe: Probe, size: int) -> Vector:
        """What cos²φ cannot pass, for each row."""
        footprint = probe.footprint()
        shares = np.square(footprint).sum(axis=0)
        faint = int(np.searchsorted(shares[:-1].cumsum(), FAINT))
        strong = footprint[:, faint:].astype(np.float32)
        blocks, order = -(-size // BLOCK_ROWS), self._gains.shape[1]
        overlaps = self._directions[: blocks * BLOCK_ROWS].reshape(blocks, -1, len(strong)) @ strong
        squares = np.square(overlaps).reshape(blocks * BLOCK_ROWS, order, -1)[:size]
        seen = sum(
            np.einsum("ij,ij->i", column, self._gains[:size])
            for column in squares.transpose(2, 0, 1)
        )
        bounds: Vector = seen + shares[:faint].sum() * self._reach[:size]
        return bounds

    def _make_room(self, row: int, order: int, features: int) -> None:
        capacity, width, _ = self._directions.shape
        if row < capacity and order <= width:
            return
        capacity = capacity if row < capacity else max(BLOCK_ROWS, 2 * capacity)
        width = max(width, order)
        self._directions = _grown(self._directions, capacity, width, features)
        self._transitions = _grown(self._transitions, capacity, width, width)
        self._weightings = _grown(self._weightings, capacity, width, width)
        self._gains = _grown(self._gains, capacity, width)
        self._reach = _grown(self._reach, capacity)


def _grown(array: np.ndarray, *shape: int) -> np.ndarray:
    # Unlike np.pad, this leaves the spare rows untouched, so they take no memory yet.
    grown = np.zeros(shape, array.dtype)
    grown[tuple(map(slice, array.shape))] = array
    return grown
