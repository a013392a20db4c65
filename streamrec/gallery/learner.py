"""Adds the views of sure visits to a gallery, by the rules of `stages/learning.py`."""

import logging
import time
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from streamrec import recognisers
from streamrec.config import Config
from streamrec.errors import StreamrecError, explained
from streamrec.gallery import Clip, Gallery
from streamrec.gallery.fit import Fitter
from streamrec.gallery.store import Origin
from streamrec.gallery.watcher import ENROLLED_ONLY, LoadedPeople
from streamrec.protocol.codec import encode
from streamrec.protocol.events import Report
from streamrec.protocol.history import Media
from streamrec.recognisers import Recogniser
from streamrec.stages import learning
from streamrec.stages.learning import Lesson, Lessons
from streamrec.stages.media import unpack
from streamrec.stages.views import varied

MAX_WAITING = 16  # lessons; further ones are dropped, since their people will come again

log = logging.getLogger(__name__)


def require_measured(config: Config) -> None:
    if not recognisers.method(config).rule_fits:
        raise StreamrecError(
            "learning works only with SFace and the weighted distance, since only for these is it"
            " known which match is beyond doubt. Turn learning off, or go back to them."
        )


class Learner:
    """Keeps everyone's models as they are with no learnt view, to judge lessons by."""

    def __init__(self, recogniser: Recogniser) -> None:
        require_measured(recogniser.config)
        self._loaded = LoadedPeople(recogniser.method.metric, enrolled_only=True)

    def learn(self, gallery: Gallery, fitter: Fitter, lesson: Lesson, now: float) -> bool:
        """Returns whether the gallery has changed. It is locked only after the slow work."""
        revisions = gallery.revisions()  # first, so that any change after a reading shows
        person, kept = lesson.person, gallery.learnt(lesson.person)
        taught = [(clip.origin.camera, clip.added) for clip in kept if clip.origin]
        if not learning.is_due(taught, lesson.camera, now):
            return False
        self._loaded.catch_up(gallery, fitter)
        if not (new := self._sure_views(fitter, lesson)):
            return False
        kept.append(replace(new, added=now, origin=Origin(lesson.visit_key, lesson.camera)))
        while len(kept) > learning.LEARNING.visits:
            ages = [now - clip.added for clip in kept]
            del kept[learning.most_dispensable([*map(fitter.samples, kept)], ages)]
        enrolled, signature = gallery.clips(person), fitter.recogniser.signature
        fits = {"": fitter.fit(enrolled, kept), ENROLLED_ONLY: fitter.fit(enrolled)}
        with gallery.transaction():
            if gallery.revisions() != revisions or gallery.is_disowned(lesson.visit_key):
                return False
            gallery.set_learnt(person, kept)
            for kind, fit in fits.items():  # so that no matcher has to wait for a refit
                gallery.keep_fit(person, gallery.revision(person), signature + kind, encode(fit))
        return True

    def _sure_views(self, fitter: Fitter, lesson: Lesson) -> Clip | None:
        sightings = sorted(unpack(lesson.views), key=lambda sighting: sighting.time)
        everyone, person = self._loaded.people, self._loaded.entries.get(lesson.person)
        if not (sightings and person and person.models):
            return None
        samples = fitter.samples(fitter.clip(sightings))
        places = learning.beyond_doubt(fitter.method, everyone, person, samples, lesson.box)
        sure = [sightings[place] for place in places]
        return fitter.clip(varied(sure, learning.LEARNING.views)) if sure else None


class BackgroundLearner:
    """Learns in a thread, with a network of its own, so that no event waits for it."""

    def __init__(self, config: Config) -> None:
        self._recogniser, self._lessons = Recogniser(config), Lessons()
        self._learner = Learner(self._recogniser)
        self._thread = ThreadPoolExecutor(1, "learner")
        self._waiting: list[Future[None]] = []

    def hear(self, said: Iterable[Report | Media], paused: bool = False) -> None:
        """A visit that ends while learning is `paused` teaches nothing."""
        for lesson in self._lessons.of(said):
            self._waiting = [each for each in self._waiting if not each.done()]
            if not paused and len(self._waiting) < MAX_WAITING:
                self._waiting.append(self._thread.submit(self._learn, lesson))

    def close(self) -> None:
        """Waits for the lessons that it has taken on."""
        self._thread.shutdown()

    def _learn(self, lesson: Lesson) -> None:
        try:
            with Gallery(self._recogniser.config.gallery) as gallery:
                self._learner.learn(gallery, Fitter(self._recogniser), lesson, time.time())
        except Exception as error:  # whatever it is, it must cost this lesson only
            log.warning("nothing is learnt from visit %s: %s", lesson.visit_key, explained(error))
