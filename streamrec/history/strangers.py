"""Groups unknown visits by face, across days and cameras.

A stranger's model is fitted to the main directions of their latest visits, as an enrolled person's
is to their views. A visit goes to the stranger whose model is closest, if that is well within the
threshold for a name, and otherwise makes a new one. A visit that is that close to two strangers
shows them to be one, if their own models agree. The file is the truth, and the index follows it.
"""

from collections.abc import Callable

import numpy as np

from streamrec.dynamics import Arma, Index, fit
from streamrec.history.database import Database
from streamrec.protocol.codec import ProtocolError, decode, encode
from streamrec.protocol.messages import VisitModel
from streamrec.stages.recogniser import Method

MODEL_VISITS = 16  # of a stranger's, to which their model is fitted
CANDIDATES = 3


class Strangers:
    def __init__(self, file: Database, method: Method) -> None:
        self._file, self._method = file, method
        self._index = Index[int](method.metric)
        self._indexed: set[int] = set()
        self._changed: set[int] = set()  # in the index, since the last `sync`
        self._version = None  # of the file, which changes when another program writes to it

    def sync(self, beat: Callable[[], object] = lambda: None) -> None:
        """Call it before each transaction, to take on what others have done to the file."""
        self._changed.clear()
        if (version := self._file.value("PRAGMA data_version")) != self._version:
            self.load(beat)
            self._version = version

    def rolled_back(self) -> None:
        for stranger in self._changed:
            self._index.remove(stranger)
        self._indexed -= self._changed
        self._version = None

    def load(self, beat: Callable[[], object] = lambda: None) -> None:
        """Take on the file's strangers: at the start, and after any were erased."""
        stored = set(self._file.column("SELECT id FROM strangers"))
        for stranger in self._indexed - stored:
            self._index.remove(stranger)
        for stranger in stored - self._indexed:
            if model := self._model(stranger):
                self._index.add(stranger, model)
            beat()
        self._indexed = stored
        with self._file.transaction(write=bool(self._stale())):
            self._refit()

    def group(self, visit: int) -> int | None:
        """The stranger of an unknown visit. Call it in a transaction, for each new model."""
        file, method = self._file, self._method
        own = file.value("SELECT stranger FROM visits WHERE id = ?", visit)
        if not (probe := self._read(file.value("SELECT model FROM models WHERE visit = ?", visit))):
            return own  # type: ignore[no-any-return]
        file.rows("UPDATE strangers SET model = NULL WHERE id = ?", own)
        self._refit()
        limit = method.rule.duplicate * method.threshold
        near = [s for s, d in self._index.nearest(probe.model, CANDIDATES) if d <= limit]
        for other in near:
            if other != own and (model := self._model(other)):
                if not own:
                    own = other
                elif (ours := self._model(own)) and self._agree(ours, model):
                    own = self._merge(own, other)
                    break
        own = own or file.value("INSERT INTO strangers DEFAULT VALUES RETURNING id")
        file.rows("UPDATE visits SET stranger = ? WHERE id = ?", own, visit)
        file.rows("UPDATE strangers SET model = NULL WHERE id = ?", own)
        self._refit()
        return int(own)

    def _agree(self, one: Arma, other: Arma) -> bool:
        compare, limit = (
            self._method.metric.compare,
            self._method.rule.duplicate * self._method.threshold,
        )
        return min(compare(one, other).distance, compare(other, one).distance) <= limit

    def _merge(self, *pair: int) -> int:
        kept, gone = sorted(pair)
        self._file.rows("UPDATE merged_strangers SET stranger = ? WHERE stranger = ?", kept, gone)
        self._file.rows("INSERT INTO merged_strangers VALUES (?, ?)", gone, kept)
        self._file.rows("UPDATE visits SET stranger = ? WHERE stranger = ?", kept, gone)
        self._index.remove(gone)
        self._changed.add(gone)
        return kept

    def _stale(self) -> list[int]:
        return self._file.column("SELECT id FROM strangers WHERE model IS NULL")

    def _refit(self) -> None:
        query = """SELECT model FROM visits JOIN models ON visit = id
            WHERE stranger = ? ORDER BY start DESC LIMIT ?"""
        for stranger in self._stale():
            stored = map(self._read, self._file.column(query, stranger, MODEL_VISITS))
            data = b""
            if visits := [visit for visit in stored if visit]:
                runs = [visit.model.observation[:, :1].T for visit in visits]
                weights = [np.array([max(visit.evidence, 0.01)]) for visit in visits]
                model = fit(runs, self._method.order, weights)
                data = encode(VisitModel(self._method.embedder, model, len(visits)))
                self._index.add(stranger, model)
                self._indexed.add(stranger)
                self._changed.add(stranger)
            self._file.rows("UPDATE strangers SET model = ? WHERE id = ?", data, stranger)

    def _model(self, stranger: int) -> Arma | None:
        stored = self._read(self._file.value("SELECT model FROM strangers WHERE id = ?", stranger))
        return stored.model if stored else None

    def _read(self, data: bytes | None) -> VisitModel | None:
        """None for what another embedder made, since the two cannot be compared."""
        try:
            stored: VisitModel = decode(data or b"", VisitModel)
        except ProtocolError:
            return None
        return stored if stored.embedder == self._method.embedder else None
