"""Erases a person: their rows, their visits, and their face where it is someone's look-alike."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from streamrec.config import Config
from streamrec.config.values import clean_name
from streamrec.errors import StreamrecError
from streamrec.gallery import Clip, Gallery, positives
from streamrec.history import Filter, History, people

CLOSER_SHARE = 0.9  # of an example's distance to its holder; a person this close owns it
DOUBT_FACTOR = 1.12  # of the threshold: up to here, a poor clip may still show the person


@dataclass(frozen=True, slots=True)
class Forgotten:
    look_alike_of: tuple[str, ...] = ()  # the people who had the face as a negative example
    notes: tuple[str, ...] = ()  # on what could not be done
    was_enrolled: bool = True  # if not, this only finished an earlier forgetting
    visits: int = 0  # that were erased from the history


def forget(config: Config, name: str, keep_look_alikes: bool = False) -> Forgotten:
    """If this returns, the person is gone. If it raises, nobody is."""
    with Gallery(config.gallery) as gallery:
        if gallery.find(name) is None and (gallery.needs_scrub() or _is_remembered(config, name)):
            gallery.scrub()  # this is a retry
            return _erase_visits(config, None, name, Forgotten(was_enrolled=False))
        person = gallery.person(name)
        examples = {} if keep_look_alikes else _negative_examples(gallery, but=person)
        copies, notes = _examples_of(person, examples, gallery, config) if examples else ({}, [])
        try:
            strangers = _as_strangers(person, gallery, config)
        except StreamrecError as error:  # such as missing models; the forgetting must go on
            strangers = []
            notes.append(f"this face may remain among the history's strangers: {error}")
        with gallery.transaction():
            for other, clips in copies.items():
                views = [view.id for clip in clips for view in clip.views]
                gallery.remove_views(gallery.person(other), views)
            gallery.forget(name)
        done = Forgotten(tuple(copies), (*notes, *scrub(gallery)))
    return _erase_visits(config, person, name, done, strangers)


def _is_remembered(config: Config, name: str) -> bool:
    with suppress(StreamrecError), History(config.history_path) as history:
        theirs = history.visits(Filter(name=(clean_name(name),), limit=1))
        return any(theirs) or bool(history.file.state("scrub"))
    return False


def _as_strangers(person: int, gallery: Gallery, config: Config) -> list[int]:
    """The numbers under which the history has them from when they were not recognised."""
    with History(config.history_path) as history:
        if not history.strangers(Filter(limit=1)):
            return []
        from streamrec.gallery.fit import Fitter  # slow to import, and seldom needed
        from streamrec.gallery.watcher import fitted
        from streamrec.history.strangers import Strangers
        from streamrec.recognisers import Recogniser

        fitter = Fitter(Recogniser(config))
        models = fitted(gallery, fitter, person, gallery.revisions()[person][1])
        return Strangers(history.file, fitter.method).with_face(*models) if models else []


def _erase_visits(
    config: Config, person: int | None, name: str, done: Forgotten, strangers: Sequence[int] = ()
) -> Forgotten:
    try:
        with History(config.history_path) as history:
            visits = people.erase_person(history.file, person, clean_name(name))
            visits += sum(people.erase_stranger(history.file, number) for number in strangers)
            return replace(done, visits=visits, notes=(*done.notes, *people.scrub(history.file)))
    except StreamrecError as error:
        then = "".join(f", and `streamrec strangers --erase {number}`" for number in strangers)
        problem = f"their visits are not erased yet, so repeat this command later{then}: {error}"
        return replace(done, notes=(*done.notes, problem))


def scrub(gallery: Gallery) -> list[str]:
    """Returns a note if it has to wait. The removal itself stands, so this is no failure."""
    try:
        gallery.scrub()
    except StreamrecError as error:
        return [
            f"{error}. The rows are zeroed, but the file is not yet cleared of stray copies. "
            "Free some space. A running daemon then finishes it, as does repeating this command."
        ]
    return []


def _negative_examples(gallery: Gallery, but: int) -> dict[str, list[Clip]]:
    holders = {p.name: gallery.person(p.name) for p in gallery.people() if p.negatives}
    return {
        name: [clip for clip in gallery.clips(holder) if clip.negative]
        for name, holder in holders.items()
        if holder != but
    }


def _examples_of(
    person: int, examples: dict[str, list[Clip]], gallery: Gallery, config: Config
) -> tuple[dict[str, list[Clip]], list[str]]:
    """The examples that show the person, by holder; and notes on those that are in doubt.

    One does if it has a view in common with them. Or else it must be near enough to get their name,
    and clearly nearer to them than to its holder, since it resembles the holder by design.
    """
    from streamrec.gallery.fit import Fitter  # slow to import, and seldom needed
    from streamrec.gallery.watcher import fitted
    from streamrec.recognisers import Recogniser

    fitter, revisions = Fitter(Recogniser(config)), gallery.revisions()
    own = {view.png for clip in positives(gallery.clips(person)) for view in clip.views}

    def distances(clip: Clip, to: int) -> list[float]:
        example, models = (
            fitter.fit([clip]).models[0],
            fitted(gallery, fitter, to, revisions[to][1]),
        )
        return [fitter.method.metric.compare(example, m).distance for m in models] or [math.inf]

    def remoteness(clip: Clip, holder: str) -> float:
        """The example's distance to the person, as a share of the threshold."""
        if any(view.png in own for view in clip.views):
            return 0
        to_them, *to_their_look_alikes = distances(clip, person)
        to_holder = distances(clip, gallery.person(holder))[0]
        if to_them > min([CLOSER_SHARE * to_holder, *to_their_look_alikes]):
            return math.inf
        return to_them / fitter.method.threshold

    found: dict[str, list[Clip]] = {}
    notes: dict[str, str] = {}
    for holder, clips in examples.items():
        for clip in clips:
            try:
                share = remoteness(clip, holder)
            except StreamrecError as error:  # such as missing models; the forgetting must go on
                notes[holder] = f'this face may remain as a look-alike of "{holder}": {error}'
                continue
            if share <= 1:
                found.setdefault(holder, []).append(clip)
            elif share <= DOUBT_FACTOR:
                notes[holder] = (
                    f'a look-alike of "{holder}" resembles this face, but too little to be erased. '
                    "The web page shows it, and can remove it."
                )
    return found, [*notes.values()]
