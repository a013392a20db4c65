import numpy as np
import pytest
from scipy.stats import binomtest

from streamrec.evaluation.trials import compare_all, margin, needed, ranked_first, run, share, tally
from tests.evaluation.made_up import AXES, study, towards, visit


def counts(result):
    parts = result.named, result.misnamed, result.unnamed, result.strangers_named
    return [(part.count, part.total) for part in parts]


def test_each_visit_is_tried_as_enrolled_and_as_a_stranger():
    visits = visit(0, AXES[0]), visit(1, AXES[2]), visit(2, AXES[-1]), visit(0, AXES[0])
    assert counts(tally(run(study(3, *visits)))) == [(2, 4), (1, 4), (1, 4), (1, 4)]


def test_a_person_who_was_left_out_is_back_for_the_next_stranger():
    trials = run(study(3, visit(0, AXES[0]), visit(1, AXES[0])))
    assert [[event.name for event in t.names] for t in trials if t.stranger] == [[], ["p0"]]


def test_a_visit_inherits_no_name_from_the_one_before():
    assert tally(run(study(2, visit(0, AXES[0]), visit(0, AXES[0])))).named.count == 2


def test_a_wrong_name_counts_though_it_is_corrected():
    known, _ = run(study(2, visit(0, AXES[1], AXES[0])))
    assert [event.name for event in known.names] == ["p1", "p0"]
    assert known.wrong and not known.right


def test_the_wait_runs_from_first_sight_to_the_name():
    result = tally(run(study(2, visit(0, AXES[-1], AXES[0]))))
    assert 1 <= result.median_wait < 1.5


def test_a_visit_with_no_face_is_a_miss_and_no_refused_stranger():
    faceless = study(2, visit(0))
    assert counts(tally(run(faceless))) == [(0, 1), (0, 1), (1, 1), (0, 0)]
    assert str(ranked_first(faceless, compare_all(faceless))["martin"]) == "0/1 (0.0%)"


def test_an_empty_gallery_earns_no_credit_for_refusing_strangers():
    assert tally(run(study(1, visit(0, AXES[0])))).strangers_named.total == 0


def test_the_margin_follows_the_closest_stranger():
    near, far = (margin(run(study(2, visit(5, towards(0, angle))))) for angle in (1.2, 1.3))
    assert far - near == pytest.approx(0.1, abs=1e-4)


def test_the_closed_set_asks_only_who_is_closest():
    far = study(2, visit(0, towards(0, 1.4)), visit(1, towards(0, 0.2)), visit(7, AXES[0]))
    scores = compare_all(far)
    assert scores["weighted"][0] == pytest.approx([1.4, np.pi / 2])
    assert {str(each) for each in ranked_first(far, scores).values()} == {"1/2 (50.0%)"}


@pytest.mark.parametrize(("count", "total"), [(0, 15), (3, 60), (15, 16), (9, 9)])
def test_intervals_are_the_exact_binomial_ones(count, total):
    found = share(count, total)
    assert (found.low, found.high) == pytest.approx(binomtest(count, total).proportion_ci())


@pytest.mark.parametrize("rate", [0.2, 0.01, 0.0001])
def test_the_visits_needed_are_the_fewest_that_show_the_rate(rate):
    assert share(0, needed(rate)).high <= rate < share(0, needed(rate) - 1).high
