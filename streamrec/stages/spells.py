"""Says for how long a body's tracklet has surely stayed with one person.

A *spell* is a stretch in which the body was in sight, clear of all others, and kept its looks. A
crossing or an absence ends it, and a sudden change of looks ends its tracklet too. The next spell
is joined to an earlier one only if the body plainly looks as it did then, and unlike everyone whom
it has met since.

People look much alike in grey, or if only head and shoulders show. Such a view joins nothing.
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

    changed: float = 0.4  # a look with a lower cosine to the last, and to the spell, breaks it
    drop: float = 0.3  # so does one that is this much lower than that of the look before
    steady: float = 0.88  # where the frame's edge cuts it anew, only if that was as high as this
    same: float = 0.75  # one to an earlier spell must be higher, to join the two
    margin: float = 0.15  # and this much higher than to anyone met since
    renewal: float = 0.3  # the share of a new look in a spell's appearance
    remembered: int = 3  # earlier spells; and as many again of the ids that were joined
    remembered_rivals: int = 16


SPELLS = SpellLimits()


@dataclass(slots=True, eq=False)
class _Spell:
    ids: tuple[int, ...]
    appearance: Appearance
    last: Appearance
    step: float = 0  # the cosine between the last two looks
    rivals: dict[int, Appearance] = field(default_factory=dict)  # met since, by tracklet

    def breaks_at(self, appearance: Appearance, is_recut: bool) -> bool:
        cosine = max(float(appearance @ self.appearance), float(appearance @ self.last))
        if is_recut and self.step < SPELLS.steady:
            return False
        return cosine < max(SPELLS.changed, self.step - SPELLS.drop)

    def is_plainly(self, appearance: Appearance) -> bool:
        rivals = (float(appearance @ rival) + SPELLS.margin for rival in self.rivals.values())
        return float(appearance @ self.appearance) > max([SPELLS.same, *rivals])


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

    def breaks_at(self, appearance: Appearance, is_recut: bool) -> bool:
        """Whether this is someone else. If it `is_recut`, more or less of it is in the frame."""
        return self._current is not None and self._current.breaks_at(appearance, is_recut)

    def skip_looks(self) -> None:
        """The next look comes late, so a change by then need not have been sudden."""
        if self._current:
            self._current.step = 0

    def interrupt(self, rivals: Iterable[tuple[int, Appearance]] = ()) -> None:
        if self._current:
            self._earlier.append(self._current)
        self._current, met = None, dict(rivals)
        for spell in self._earlier:
            spell.rivals = dict([*(spell.rivals | met).items()][-SPELLS.remembered_rivals :])

    def see(self, appearance: Appearance, is_telling: bool) -> None:
        """The body is clear of all others."""
        if now := self._current:
            now.step, now.last = float(appearance @ now.last), appearance
            now.appearance = blend(now.appearance, appearance, SPELLS.renewal)
        else:
            now = self._current = _Spell((next(self._ids),), appearance, appearance)
        for spell in [s for s in self._earlier if is_telling and s.is_plainly(now.appearance)]:
            now.ids += spell.ids[: SPELLS.remembered]
            self._earlier.remove(spell)


def blend(old: Appearance, new: Appearance, share: float) -> Appearance:
    mixed = (1 - share) * old + share * new
    return np.asarray(mixed / np.linalg.norm(mixed))
