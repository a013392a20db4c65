"""Finds the visits that show a face, whatever verdict they got."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from streamrec.config import Config
from streamrec.dynamics import Arma
from streamrec.gallery import Gallery
from streamrec.gallery.fit import Fitter
from streamrec.gallery.watcher import everyone_in, fitted
from streamrec.history import Filter, History, Visit, ask
from streamrec.history.strangers import MODEL_VISITS, fit_visits, stored_model
from streamrec.protocol.history import PackedView
from streamrec.protocol.messages import VisitModel
from streamrec.recognisers import Recogniser
from streamrec.stages.media import unpack

VISITS_AT_ONCE = 200
VIEWS = 2  # that are observed of a visit which has no model
DOUBT_FACTOR = 1.12  # of the threshold: up to here, a poor view may still show the person


class FaceSearch:
    def __init__(self, config: Config, fitter: Fitter | None = None) -> None:
        self._config, self._fitter = config, fitter or Fitter(Recogniser(config))
        self._method = self._fitter.method

    def nameless_visits_of(self, person: int | None, name: str) -> list[int]:
        """Those on which someone was taken for a stranger, or was seen too badly."""
        own = self.models(person) if person else []
        named = Filter(person=(person,)) if person else Filter(name=(name,))
        faces, rivals = [*own[:1], *self.of_visits(named)], [*own[1:], *self.everyone(but=person)]
        unknown = self.showing(faces, Filter(verdict=("unknown",)), self._method.threshold, rivals)
        visits = {visit.id for visit in unknown}
        for stranger, count in Counter(v.stranger for v in unknown if v.stranger).items():
            theirs = ask(self._config, History.listed, Filter(stranger=(stranger,)))
            if 2 * count >= len(theirs):
                visits.update(visit.id for visit in theirs)
        return [*visits, *self.unsure(faces, rivals)]

    def unsure(self, faces: Sequence[Arma], rivals: Sequence[Arma]) -> list[int]:
        limit = DOUBT_FACTOR * self._method.threshold
        return [
            v.id for v in self.showing(faces, Filter(verdict=("unsure", "spoof")), limit, rivals)
        ]

    def showing(
        self, faces: Sequence[Arma], among: Filter, limit: float, rivals: Sequence[Arma]
    ) -> list[Visit]:
        """The visits within `limit` of one of the faces, and closer to that than to any rival."""
        found, compare = [], self._method.metric.compare
        for visit, seen in self._models(among) if faces else ():
            distance = min(compare(seen.model, face).distance for face in faces)
            if distance <= limit and all(
                compare(seen.model, r).distance > distance for r in rivals
            ):
                found.append(visit)
        return found

    def models(self, person: int) -> list[Arma]:
        """Their own, and then those of their look-alikes."""
        with Gallery(self._config.gallery) as gallery:
            return [*fitted(gallery, self._fitter, person)]

    def everyone(self, but: int | None = None) -> list[Arma]:
        with Gallery(self._config.gallery, missing_ok=True) as gallery:
            return [p.models[0] for p in everyone_in(gallery, self._fitter) if p.person != but]

    def of_visits(self, wanted: Filter) -> list[Arma]:
        """One model of the latest of these, if any. It knows the cameras' light."""
        latest = [seen for _, seen in islice(self._models(wanted), MODEL_VISITS)]
        return [fit_visits(latest, self._method)] if latest else []

    def _models(self, wanted: Filter) -> Iterator[tuple[Visit, VisitModel]]:
        wanted = replace(wanted, limit=VISITS_AT_ONCE)
        while page := ask(self._config, History.faces, wanted, VIEWS):
            for visit, model, views in page:
                if seen := stored_model(model, self._method) or self._observed(views):
                    yield visit, seen
            wanted = replace(wanted, before=page[-1][0].id)

    def _observed(self, views: Sequence[PackedView]) -> VisitModel | None:
        if not (sightings := unpack(views)):
            return None
        (model,) = self._fitter.fit([self._fitter.clip(sightings)]).models
        return VisitModel(self._method.embedder, model, sum(s.view.quality for s in sightings))
