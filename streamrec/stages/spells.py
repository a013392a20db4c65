"""Says for how long a body's tracklet has surely stayed with one person.

A *spell* is a stretch in which the body was in sight, clear of all others, and kept its looks. A
crossing, an absence or a sudden change of looks ends it. The next spell is joined to an earlier one
only if the body plainly looks as it did then, and unlike everyone whom it has met since.

Clothes hardly differ in grey, so by night no spell outlasts a meeting.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Appearance = NDArray[np.float32]  # of unit length, to be compared by cosine


@dataclass(frozen=True, slots=True)
class SpellLimits:
    """tools/bodies.py measures how often these leave a name on the wrong body."""

    changed: float = 0.4  # a lower cosine to the last look, and to the spell, ends it
    same: float = 0.75  # one to an earlier spell must be higher, to join the two
    margin: float = 0.15  # and this much higher than to anyone met since
    renewal: float = 0.3  # the share of a new look in a spell's appearance
    remembered: int = 3  # earlier spells; and as many again of the ids that were joined
    remembered_rivals: int = 16


SPELLS = SpellLimits()


@dataclass(slots=True)
class _Spell:
    ids: tuple[int, ...]
    appearance: Appearance
    last: Appearance
    rivals: dict[int, Appearance] = field(default_factory=dict)  # met since, by tracklet


class Spells:
    """Of one tracklet."""

    def __init__(self, ids: Iterator[int]) -> None:
        self._ids = ids
        self._current: _Spell | None = None
        self._earlier: deque[_Spell] = deque(maxlen=SPELLS.remembered)

    @property
    def ids(self) -> tuple[int, ...]:
        """Of the present spell and the latest that it is joined to. There is none in a crossing."""
        return self._current.ids if self._current else ()

    @property
    def is_unsettled(self) -> bool:
        return not self._current

    def interrupt(self, rivals: Iterable[tuple[int, Appearance]] = ()) -> None:
        if self._current:
            self._earlier.append(self._current)
        self._current, met = None, dict(rivals)
        for spell in self._earlier:
            spell.rivals = dict([*(spell.rivals | met).items()][-SPELLS.remembered_rivals :])

    def see(self, appearance: Appearance, has_colour: bool, is_recut: bool = False) -> None:
        """The body is clear of all others. If it `is_recut`, more or less of it is in the frame."""
        was = None if is_recut else self._current
        if was and np.max([was.appearance, was.last] @ appearance) < SPELLS.changed:
            self.interrupt()
        now = self._current = self._current or _Spell((next(self._ids),), appearance, appearance)
        now.appearance, now.last = blend(now.appearance, appearance, SPELLS.renewal), appearance
        unjoined = []
        for spell in self._earlier:
            if _is_plainly(spell, now.appearance, has_colour):
                now.ids = (*now.ids, *spell.ids[: SPELLS.remembered])
            else:
                unjoined.append(spell)
        self._earlier = deque(unjoined, SPELLS.remembered)


def _is_plainly(spell: _Spell, appearance: Appearance, has_colour: bool) -> bool:
    if spell.rivals and not has_colour:
        return False
    rivals = (float(appearance @ rival) + SPELLS.margin for rival in spell.rivals.values())
    return float(appearance @ spell.appearance) > max([SPELLS.same, *rivals])


def blend(old: Appearance, new: Appearance, share: float) -> Appearance:
    mixed = (1 - share) * old + share * new
    return np.asarray(mixed / np.linalg.norm(mixed))
