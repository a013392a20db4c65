"""Groups unknown visits by face, across days and cameras.

A stranger's model is fitted to the main directions of their latest visits, as an enrolled person's
is to their views. A visit goes to the stranger whose model is closest, if that is within the
method's `same_stranger`, and otherwise makes a new one. Each better look at the face decides that
anew. A visit that is that close to two strangers shows them to be one, if their own models agree.

The file is the truth. The index in memory only proposes candidates, so it may lag behind.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from streamrec.dynamics import Arma, Index, fit
from streamrec.errors import StreamrecError
from streamrec.history.database import HistoryFile
from streamrec.protocol.codec import ProtocolError, decode, encode
from streamrec.protocol.messages import VisitModel
from streamrec.stages.recogniser import Method

MODEL_VISITS = 16  # of a stranger's, to which their model is fitted
CANDIDATES = 3
REFITS = 20  # in one step, so that no event waits long for it


class Strangers:
    def __init__(self, file: HistoryFile, method: Method) -> None:
        self._file, self._method = file, method
        self._index = Index[int](method.metric)
        self._indexed: set[int] = set()
        self._changed: set[int] = set()  # in the index, by the transaction under way

    def load(self, beat: Callable[[], object] = lambda: None) -> None:
        """Take on the file's strangers: at the start, and after any were erased."""
        stored = set(self._file.column("SELECT id FROM strangers"))
        for stranger in self._indexed - stored:
            self._put(stranger, None)
        for stranger in stored - self._indexed:
            self._put(stranger, self._model(stranger))
            beat()
        self._indexed = stored
        self._changed.clear()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """If it fails, the index forgets what it did, and reads those strangers anew."""
        self._changed.clear()
        try:
            with self._file.transaction(write=True):
                yield
        except StreamrecError:
            self._indexed -= self._changed
            self.load()
            raise

    def refit_some(self) -> bool:
        """Of those who have lost a visit. Returns whether there were any."""
        query = "SELECT id FROM strangers WHERE model IS NULL LIMIT ?"
        if stale := self._file.column(query, REFITS):
            with self.transaction():
                for stranger in stale:
                    self._refit(stranger)
        return bool(stale)

    def group(self, visit: int) -> int | None:
        """The stranger of an unknown visit. Call it in a transaction, for each new model."""
        file = self._file
        own: int | None = file.value("SELECT stranger FROM visits WHERE id = ?", visit)
        if not (probe := self._read(file.value("SELECT model FROM models WHERE visit = ?", visit))):
            return own
        candidates = {stranger for stranger, _ in self._index.nearest(probe, CANDIDATES)}
        models = {s: self._model(s) for s in candidates - {own}}
        if own:
            models[own] = self._fit(own, without=visit)
        near = self._near(probe, models)
        alone = own if own and not models[own] else None  # a number that only this visit has
        if not near:
            chosen = alone or file.insert("INSERT INTO strangers DEFAULT VALUES")
        else:
            chosen, closest = near[0]
            twins = [other for other, model in near[1:] if self._agree(closest, model)]
            for other in filter(None, [alone, *twins]):
                chosen = self._merge(chosen, other)
        file.rows("UPDATE visits SET stranger = ? WHERE id = ?", chosen, visit)
        if own and own != chosen:
            self._refit(own)
        self._refit(chosen)
        return int(chosen)

    def _near(self, probe: Arma, models: dict[int, Arma | None]) -> list[tuple[int, Arma]]:
        """Those who may have this face, closest first."""
        known = [(self._distance(probe, model), s, model) for s, model in models.items() if model]
        return [(s, model) for d, s, model in sorted(known) if d <= self._method.same_stranger]

    def _agree(self, one: Arma, other: Arma) -> bool:
        distances = self._distance(one, other), self._distance(other, one)
        return min(distances) <= self._method.same_stranger

    def _distance(self, probe: Arma, known: Arma) -> float:
        return self._method.metric.compare(probe, known).distance

    def _merge(self, *pair: int) -> int:
        kept, gone = sorted(pair)
        self._file.rows("UPDATE merged_strangers SET stranger = ? WHERE stranger = ?", kept, gone)
        self._file.rows("INSERT INTO merged_strangers VALUES (?, ?)", gone, kept)
        self._file.rows("UPDATE visits SET stranger = ? WHERE stranger = ?", kept, gone)
        self._put(gone, None)
        return kept

    def _refit(self, stranger: int) -> None:
        model = self._fit(stranger)
        data = encode(VisitModel(self._method.embedder, model, 0.0)) if model else b""
        self._file.rows("UPDATE strangers SET model = ? WHERE id = ?", data, stranger)
        self._put(stranger, model)

    def _fit(self, stranger: int, without: int = 0) -> Arma | None:
        query = """SELECT model FROM visits JOIN models ON visit = id
            WHERE stranger = ? AND id != ? ORDER BY start DESC LIMIT ?"""
        rows = self._file.column(query, stranger, without, MODEL_VISITS)
        stored = (stored_model(data, self._method) for data in rows)
        visits = [visit for visit in stored if visit]
        return fit_visits(visits, self._method) if visits else None

    def _put(self, stranger: int, model: Arma | None) -> None:
        self._changed.add(stranger)
        self._indexed.add(stranger)
        if model:
            self._index.add(stranger, model)
        else:
            self._index.remove(stranger)

    def _model(self, stranger: int) -> Arma | None:
        data = self._file.value("SELECT model FROM strangers WHERE id = ?", stranger)
        return self._fit(stranger) if data is None else self._read(data)

    def _read(self, data: bytes | None) -> Arma | None:
        return stored.model if (stored := stored_model(data, self._method)) else None


def fit_visits(visits: Sequence[VisitModel], method: Method) -> Arma:
    runs = [visit.model.observation[:, :1].T for visit in visits]
    return fit(runs, method.order, [np.array([max(visit.evidence, 0.01)]) for visit in visits])


def stored_model(data: bytes | None, method: Method) -> VisitModel | None:
    """None for what another embedder made, since the two cannot be compared."""
    try:
        stored: VisitModel = decode(data or b"", VisitModel)
    except ProtocolError:
        return None
    return stored if stored.embedder == method.embedder else None
