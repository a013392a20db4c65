"""When a body is surely still the same person, on made-up appearances."""

import itertools

import numpy as np
import pytest

from streamrec.stages.spells import Spells, blend

RED, BLUE, GREEN = np.eye(3, dtype=np.float32)
REDDISH = blend(RED, GREEN, 0.2)


def is_same(*steps, is_telling=True):
    """After it was red. A step is an appearance, or the list of those whom it then crosses."""
    spells = Spells(itertools.count())
    spells.see(RED, is_telling)
    named = set(spells.ids)
    for step in steps:
        if isinstance(step, list):
            spells.interrupt(enumerate(step))
        elif spells.breaks_at(step, is_recut=False):
            return False
        else:
            spells.see(step, is_telling)
        named |= set(spells.ids) if named & set(spells.ids) else set()
    return bool(named & set(spells.ids))


def test_a_body_may_change_its_looks_slowly_but_not_at_once():
    assert is_same(*(blend(RED, BLUE, share) for share in np.linspace(0, 1, 8)))
    assert not is_same(BLUE)


def test_during_a_crossing_nothing_is_sure():
    assert not is_same([BLUE])


@pytest.mark.parametrize(
    ("rival", "after", "same"), [(BLUE, RED, True), (BLUE, BLUE, False), (REDDISH, RED, False)]
)
def test_after_a_crossing_it_must_look_as_before_and_unlike_the_other(rival, after, same):
    assert is_same([rival], after) == same


def test_a_view_that_tells_little_joins_nothing():
    assert is_same([], RED) and not is_same([], RED, is_telling=False)


def test_a_body_that_kept_its_looks_may_not_change_even_by_half_at_once():
    half = blend(RED, BLUE, 0.6)
    assert is_same(half) and not is_same(RED, half)


def test_it_lasts_through_any_number_of_crossings():
    assert is_same(*[[BLUE], RED] * 30)
