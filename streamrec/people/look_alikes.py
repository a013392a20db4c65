"""Finds a person's face where it is stored as someone else's look-alike."""

import math

from streamrec.config import Config
from streamrec.errors import StreamrecError
from streamrec.gallery import Clip, Gallery, positives
from streamrec.gallery.fit import Fitter
from streamrec.gallery.watcher import fitted
from streamrec.people.faces import DOUBT_FACTOR
from streamrec.recognisers import Recogniser

CLOSER_SHARE = 0.9  # of an example's distance to its holder; a person this close owns it


def examples_of(
    person: int, gallery: Gallery, config: Config
) -> tuple[dict[str, list[Clip]], list[str]]:
    """The examples that show the person, by holder; and notes on those that are in doubt.

    One does if it has a view in common with them. Or else it must be near enough to get their name,
    and clearly nearer to them than to its holder, since it resembles the holder by design.
    """
    fitter = Fitter(Recogniser(config))
    own = {view.png for clip in positives(gallery.clips(person)) for view in clip.views}

    def distances(clip: Clip, to: int) -> list[float]:
        example, models = (
            fitter.fit([clip]).models[0],
            fitted(gallery, fitter, to),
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
    for holder in (
        p.name for p in gallery.people() if p.negatives and gallery.find(p.name) != person
    ):
        for clip in (clip for clip in gallery.clips(gallery.person(holder)) if clip.negative):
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
