"""What is known of one body's tracklet besides its place: its looks, and whether it is a person.

A figure is a *person* once it has moved, or has borne a live face, and only for as long as it goes
on doing either now and then. So a coat or a poster is nobody.

Whoever passes in front of a coat makes its box jump. So a figure that has never changed is
remembered as a *fixture*, and no box on a fixture counts as moving unless its pixels do.
"""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamrec.stages.doorway import Crossings
from streamrec.stages.geometry import Rect
from streamrec.stages.liveness import MIN_COLOUR, colour
from streamrec.stages.own_motion import Reference
from streamrec.stages.recogniser import Frame, Picture
from streamrec.stages.spells import Appearance, Spells, blend


@dataclass(frozen=True, slots=True)
class FigureLimits:
    # When it is a person.
    moves: int = 2
    travel_widths: float = 0.25  # that count as one
    gestures: int = 3  # changes of a part of it that count as one, if its surroundings are calm
    max_still_s: float = 120.0
    max_in_place_s: float = 600.0
    trunk_margins: tuple[float, float] = 0.2, 0.1  # of its box, across and down: mostly background
    in_place_correlation: float = 0.85  # of the trunk's pixels, then and now
    third_correlation: float = 0.75  # of their worst third
    fixture_overlap: float = 0.5
    remembered_fixtures: int = 16

    # Its looks.
    renewal: float = 0.3  # the share of the latest in its appearance
    crossed_renewal: float = 0.1  # while the box shows someone else too
    telling_aspect: float = 1.3  # a squatter box shows too little to know anyone by
    relit_log_gain: float = 0.15  # of most of the frame, in any colour
    edge_share: float = 0.02  # of the frame, within which a box may be cut off
    recut_log_growth: float = 0.15


FIGURES = FigureLimits()


class Fixture(NamedTuple):
    box: Rect
    reference: Reference


class Figure:
    def __init__(
        self,
        frame: Frame,
        box: Rect,
        appearance: Appearance,
        spells: Spells,
        crossings: Crossings | None,
        fixtures: deque[Fixture],
    ) -> None:
        """`fixtures` are those of its camera, to which it may add itself."""
        self._fixtures = fixtures
        self.spells, self.crossings, self.appearance = spells, crossings, appearance
        self.appearance_time, self.appearance_box = frame.time, box  # of the latest in it
        self._light = _light(frame.picture)
        self._size, self._moves, self._is_unchanged = frame.picture.size, 0.0, True
        self._anchor, self._travelled, self._stirred = box, frame.time, frame.time
        self._reference: Reference | None = None

    def is_person(self, time: float) -> bool:
        is_lively = time - self._stirred < FIGURES.max_still_s
        is_fixed = time - self._travelled > FIGURES.max_in_place_s
        return self._moves >= FIGURES.moves and is_lively and not is_fixed

    def is_in_place(self, picture: Picture) -> bool:
        """Whether its pixels show that it is just where it was."""
        correlation = self._reference.correlation(picture) if self._reference else 0
        return correlation > FIGURES.in_place_correlation

    def is_still_there(self, picture: Picture) -> bool:
        """Even if most of its box shows a desk or a door, which stay when it goes."""
        whole, worst = self._reference.correlations(picture) if self._reference else (0, 0)
        return whole > FIGURES.in_place_correlation and worst > FIGURES.third_correlation

    def is_recut(self, box: Rect) -> bool:
        """Whether the frame's edge cuts off more or less of this box, which alters its looks."""
        old, margins = self.appearance_box, (-FIGURES.edge_share * side for side in self._size)
        inner = Rect(0, 0, *self._size).grown(*margins)
        is_at_edge = inner.union(old).union(box).area > inner.area
        growth = max(abs(math.log(was / now)) for was, now in zip(old[2:], box[2:], strict=True))
        return is_at_edge and growth > FIGURES.recut_log_growth

    def is_relit(self, picture: Picture) -> bool:
        """Whether the light has changed since its appearance was taken, which alters that too."""
        gains = np.abs(_light(picture) - self._light).max(axis=2)
        return bool(np.median(gains) > FIGURES.relit_log_gain)

    def has_left(self, expected: Rect) -> bool:
        """Whether most of the place where it is expected lies outside the frame."""
        return expected.intersection(Rect(0, 0, *self._size)).area < expected.area / 2

    def see_live_face(self, time: float) -> None:
        self._moves, self._travelled, self._stirred = FIGURES.moves, time, time
        self._is_unchanged = False
        if fixture := self._fixture_at(self.appearance_box):
            self._fixtures.remove(fixture)

    def see(
        self,
        frame: Frame,
        box: Rect,
        appearance: Appearance | None,
        is_clear: bool,
        is_uncovered: bool,
    ) -> None:
        """It `is_clear` of all others, and `is_uncovered` if it is clear of those in sight."""
        if self.crossings:
            self.crossings.see(box)
        self._note_moves(frame, box, is_uncovered)
        if appearance is None:
            return
        if is_clear:
            is_tall = box.height > FIGURES.telling_aspect * box.width
            self.spells.see(appearance, is_tall and colour(frame.picture, box) >= MIN_COLOUR)
        share = FIGURES.renewal if is_clear else FIGURES.crossed_renewal
        self.appearance = blend(self.appearance, appearance, share)
        self.appearance_time, self.appearance_box = frame.time, box
        if is_clear:
            self._light = _light(frame.picture)

    def retire(self, picture: Picture) -> None:
        """Its tracklet has ended."""
        is_fixed = self._is_unchanged and self.is_in_place(picture)
        if is_fixed and self._reference and not self._fixture_at(self._anchor):
            self._fixtures.append(Fixture(self._anchor, self._reference))

    def _fixture_at(self, box: Rect) -> Fixture | None:
        return next(
            (f for f in self._fixtures if f.box.overlap(box) > FIGURES.fixture_overlap), None
        )

    def _note_moves(self, frame: Frame, box: Rect, is_uncovered: bool) -> None:
        picture, fixture = frame.picture, self._fixture_at(box)
        if not is_uncovered:
            self._reference = None
        # Whatever passes in front of it changes its box at one side, which is no travel.
        moves: float = travel(self._anchor, box) // (FIGURES.travel_widths * box.width)
        if moves:
            self._anchor, self._travelled = box, frame.time
        if fixture and fixture.reference.correlation(picture) > FIGURES.in_place_correlation:
            self._moves = moves = 0
        elif self._reference and not moves and self._reference.has_moved(picture):
            moves = 1
        elif fixture:
            moves = 0
        elif self._reference and not moves and not self.is_in_place(picture):
            moves = self._reference.is_amid_calm(picture) / FIGURES.gestures
        if moves:
            self._moves, self._stirred = self._moves + moves, frame.time
            self._reference, self._is_unchanged = None, False
        if is_uncovered and not self._reference:
            across, down = FIGURES.trunk_margins
            trunk = box.grown(-across * box.width, -down * box.height)
            self._reference = Reference(picture, trunk.within(self._size))


def _light(picture: Picture) -> NDArray[np.float32]:
    return np.asarray(np.log(picture.cut((0, 0, *picture.size), (8, 8)) + np.float32(16)))


def travel(old: Rect, new: Rect) -> float:
    """In pixels, as far as two opposite edges agree."""
    steps = (
        (new[axis] - old[axis], new[axis] + new[axis + 2] - old[axis] - old[axis + 2])
        for axis in (0, 1)
    )
    return max(min(abs(near), abs(far)) for near, far in steps)
