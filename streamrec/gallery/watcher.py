"""Follows a gallery, and gives the matcher its people as models.

Each poll first hands over what costs nothing: who was forgotten or renamed, and everyone whose
models are cached. The rest wait in a queue, and are refitted a few at each poll. So neither a long
refit nor a failed one holds up any other change.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from streamrec.config import Config
from streamrec.dynamics import Arma, Metric
from streamrec.errors import StreamrecError, explained
from streamrec.gallery import Gallery, RevisionCache, positives
from streamrec.gallery.database import RESTORE
from streamrec.gallery.fit import Fitted, Fitter
from streamrec.gallery.store import Revisions
from streamrec.protocol.codec import ProtocolError, decode, encode
from streamrec.protocol.history import Roster
from streamrec.recognisers import Recogniser
from streamrec.stages.decision import Enrolled, People

REFIT_SLICE_S = 0.2  # of one poll, after which no further refit is begun
RETRY_S = 5.0  # after a refit that failed
SCRUB_RETRY_S = 600.0  # between tries at what a `forget` had no room to finish
ENROLLED_ONLY = "+enrolled"  # after the signature of a fit that leaves out learnt views


@dataclass(frozen=True, slots=True)
class GalleryUpdate:
    changes: tuple[Enrolled, ...] = ()
    loading: int = 0  # people still to be handed over for the first time: any face may be theirs
    problem: str = ""  # given for as long as it lasts
    roster: Roster | None = None  # at the first poll, and when it has changed
    gone: bool = False  # the gallery was there, and has been deleted or emptied


class GalleryWatcher:
    def __init__(self, config: Config, clock: Callable[[], float] = time.monotonic) -> None:
        self._config, self._clock = config, clock
        self._revisions = RevisionCache(config.gallery)
        self._fitter = Fitter(Recogniser(config))
        self._signature = ""
        self._roster: Roster | None = None
        self._seen: Revisions = {}
        self._given: dict[int, str] = {}  # the people whom the matcher has, by name
        self._queue: dict[int, float] = {}  # who needs a refit, and from when to try it
        self._faults: dict[int, str] = {}
        self._started = self._existed = False
        self._next_scrub = clock() + SCRUB_RETRY_S

    def poll(self) -> GalleryUpdate:
        """What has changed since the last poll. Only the first one raises."""
        changes: list[Enrolled] = []
        roster_before = self._roster
        try:
            self._signature = self._signature or self._fitter.recogniser.signature
            self._take_up(self._revisions.current(), changes)
            if self._queue and not self._started:
                # A network that will not load should fail the start.
                _ = self._fitter.recogniser.observer
            self._refit_some(changes)
            self._finish_scrub()
            problem = self._problem()
        except (StreamrecError, OSError) as error:  # the people stay as they were
            problem = explained(error)
            if not self._started:
                raise StreamrecError(problem) from None
        self._started = True
        loading = self._queue.keys() - self._given.keys() - self._faults.keys()
        roster = None if self._roster == roster_before else self._roster
        return GalleryUpdate(tuple(changes), len(loading), problem, roster, self._is_gone)

    @property
    def _is_gone(self) -> bool:
        return self._existed and not self._revisions.inode

    def _take_up(self, current: Revisions, changes: list[Enrolled]) -> None:
        self._existed |= bool(self._revisions.inode)
        if current is self._seen:
            return
        # If this is cut short, whoever it has touched must be looked at again.
        self._seen = dict(self._seen.items() & current.items())
        for person in {*self._given, *self._queue, *self._faults} - current.keys():
            self._settle(Enrolled(person), changes)
        with Gallery(self._config.gallery, missing_ok=True) as gallery:
            self._roster = gallery.roster()
            for person, (name, _) in current.items():
                if person in self._seen:
                    continue
                if models := _cached(gallery, self._signature, person):
                    self._settle(Enrolled(person, name, models), changes)
                    continue
                if self._given.get(person, name) != name:  # no name of before outlasts a refit
                    self._settle(Enrolled(person), changes)
                self._queue.pop(person, None)
                self._queue[person] = -math.inf
        self._seen = current

    def _refit_some(self, changes: list[Enrolled]) -> None:
        start = self._clock()
        due = [person for person, when in self._queue.items() if when <= start]
        for person in reversed(due):  # a fresh change does not wait behind a long refit
            name, _ = self._seen[person]
            with Gallery(self._config.gallery) as gallery:
                try:
                    models = fitted(gallery, self._fitter, person)
                except Exception as error:  # whatever it is, it must cost this person only
                    self._queue[person] = self._clock() + RETRY_S
                    self._faults[person] = f'"{name}" cannot be fitted: {explained(error)}'
                else:
                    self._settle(Enrolled(person, name, models), changes)
                    if not models and gallery.find(person):
                        self._faults[person] = (
                            f'every view of "{name}" is damaged. Enrol them again.'
                        )
            if self._clock() - start >= REFIT_SLICE_S:
                break
        if due and not self._queue:
            # This frees the network, and what it saw of the faces.
            self._fitter = Fitter(Recogniser(self._config))

    def _settle(self, entry: Enrolled, changes: list[Enrolled]) -> None:
        """Hand the person over; or withdraw them, if the entry has no models."""
        self._queue.pop(entry.person, None)
        self._faults.pop(entry.person, None)
        if entry.models:
            self._given[entry.person] = entry.name
            changes.append(entry)
        elif self._given.pop(entry.person, None):
            changes.append(Enrolled(entry.person))

    def _finish_scrub(self) -> None:
        if self._clock() >= self._next_scrub:
            self._next_scrub = self._clock() + SCRUB_RETRY_S
            with suppress(StreamrecError), Gallery(self._config.gallery) as gallery:
                gallery.file.scrub()

    def _problem(self) -> str:
        if self._is_gone:
            return f"{self._config.gallery}: the gallery is gone, so nobody is named. {RESTORE}"
        first, *others = [*self._faults.values()] or [""]
        return f"{first} ({len(others)} more cannot be fitted either)" if others else first


def load_people(config: Config) -> list[Enrolled]:
    """Everyone in the config's gallery, however long their refit takes. It is only read."""
    with Gallery(config.gallery, borrowed=True) as gallery:
        return everyone_in(gallery, Fitter(Recogniser(config)))


class LoadedPeople:
    """Everyone's models, for a caller that can wait for refits."""

    def __init__(self, metric: Metric, enrolled_only: bool = False) -> None:
        self.people = People(metric)
        self.entries: dict[int, Enrolled] = {}
        self._enrolled_only = enrolled_only
        self._revisions: Revisions = {}

    def catch_up(self, gallery: Gallery, fitter: Fitter) -> None:
        """This may refit people, so call it once before the gallery is locked."""
        current = gallery.revisions()
        for person in self.entries.keys() - current.keys():
            del self.entries[person]
            self.people.update(Enrolled(person))
        for person, (name, _) in current.items() - self._revisions.items():
            models = fitted(gallery, fitter, person, self._enrolled_only)
            self.entries[person] = Enrolled(person, name, models)
            self.people.update(self.entries[person])
        self._revisions = current


def everyone_in(gallery: Gallery, fitter: Fitter) -> list[Enrolled]:
    return [
        Enrolled(person, name, models)
        for person, name in gallery.names().items()
        if (models := fitted(gallery, fitter, person))
    ]


def fitted(
    gallery: Gallery, fitter: Fitter, person: int, enrolled_only: bool = False
) -> tuple[Arma, ...]:
    """The person's models, cached or else refitted. None at all if no view of them is intact."""
    signature = fitter.recogniser.signature
    if enrolled_only and gallery.learnt(person):
        signature += ENROLLED_ONLY
    if models := _cached(gallery, signature, person):
        return models
    revision, clips = gallery.revision(person), gallery.clips(person)
    if not positives(clips):  # or a look-alike's model would be taken for theirs
        return ()
    fit = fitter.fit(clips, () if enrolled_only else gallery.learnt(person))
    with suppress(StreamrecError):  # a gallery that cannot be written is refitted every time
        gallery.keep_fit(person, revision, signature, encode(fit))
    return fit.models


def _cached(gallery: Gallery, signature: str, person: int) -> tuple[Arma, ...]:
    stored = gallery.fit(person, signature)
    try:
        return tuple(decode(stored, Fitted).models) if stored else ()
    except ProtocolError:
        return ()
