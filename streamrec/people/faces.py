"""Finds a face in past visits, whatever verdict they got, and among other people's look-alikes.

It goes by the matcher's distance, since a visit may have a model and no picture.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from streamrec.config import Config
from streamrec.dynamics import Arma
from streamrec.gallery import Clip, Gallery, positives
from streamrec.gallery.fit import Fitter
from streamrec.gallery.watcher import everyone_in, fitted
from streamrec.history import Filter, History, Visit, ask
from streamrec.history.strangers import MODEL_VISITS, fit_visits, stored_model
from streamrec.protocol.history import PackedView
from streamrec.protocol.messages import VisitModel
from streamrec.recognisers import Recogniser
from streamrec.stages.decision import Match, People, may_be
from streamrec.stages.media import unpack
from streamrec.stages.recogniser import Method

VISITS_AT_ONCE = 200
VIEWS = 2  # that are observed of a visit which has no model
DOUBT_FACTOR = 1.12  # of the threshold: up to here, a poor view may still show the person
CLOSER_SHARE = 0.9  # of an example's distance to its holder; a person this close owns it


class FaceSearch:
    def __init__(self, config: Config, fitter: Fitter | None = None) -> None:
        self._config, self._fitter = config, fitter or Fitter(Recogniser(config))

    @property
    def _method(self) -> Method:
        return self._fitter.method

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
        visits = self._models(among) if faces else ()
        return [visit for visit, seen in visits if self._shows(seen.model, faces, limit, rivals)]

    def resembled(self, strangers: Sequence[int]) -> dict[int, Match]:
        """For each stranger who is near enough to be worth a look, the person whom they may be."""
        with Gallery(self._config.gallery, missing_ok=True) as gallery:
            everyone = People(self._method.metric, everyone_in(gallery, self._fitter))
        return {
            stranger: match
            for stranger in strangers
            for face in self.of_visits(Filter(stranger=(stranger,)))
            if (match := may_be(self._method, everyone, face))
        }

    def look_alikes(self, person: int, holder: int) -> Iterator[tuple[Clip, bool]]:
        """The holder's negative examples that may show the person, each with whether it does.

        One does if it has a view in common with them. Or else it must be near enough to get their
        name, and clearly nearer to them than to its holder, whom it resembles by design.
        """
        with Gallery(self._config.gallery) as gallery:
            pictures = {view.png for c in positives(gallery.clips(person)) for view in c.views}
            examples = [clip for clip in gallery.clips(holder) if clip.negative]
        copies = [clip for clip in examples if any(view.png in pictures for view in clip.views)]
        yield from ((clip, True) for clip in copies)  # first, since the rest needs the networks
        for clip in (clip for clip in examples if clip not in copies):
            (seen,), own = self._fitter.fit([clip]).models, self.models(person)
            nearer = CLOSER_SHARE * self._distance(seen, self.models(holder)[:1])
            threshold = self._method.threshold
            if self._shows(seen, own[:1], min(nearer, DOUBT_FACTOR * threshold), own[1:]):
                yield clip, self._distance(seen, own[:1]) <= threshold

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

    def _shows(
        self, seen: Arma, faces: Sequence[Arma], limit: float, rivals: Sequence[Arma]
    ) -> bool:
        """Whether it is within `limit` of one of the faces, and nearer to it than to any rival."""
        distance = self._distance(seen, faces)
        return distance <= limit and distance < self._distance(seen, rivals)

    def _distance(self, seen: Arma, faces: Sequence[Arma]) -> float:
        compare = self._method.metric.compare
        return min((compare(seen, face).distance for face in faces), default=math.inf)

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
