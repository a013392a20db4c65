import csv
from dataclasses import replace

import pytest

from streamrec.errors import StreamrecError
from streamrec.evaluation.calibration import calibrate, same_face
from streamrec.evaluation.report import calibration_text
from streamrec.evaluation.trials import compare_all, export, run, tally
from tests.evaluation.made_up import AXES, household, model, study, towards, visit


def strangers(people, angles):
    return study(1, *(visit(1 + n % people, towards(0, a)) for n, a in enumerate(angles)))


def test_the_threshold_is_the_loosest_whose_interval_stays_under_the_rate():
    clips = strangers(10, [1.1 + n / 100 for n in range(20)])
    found = calibrate(clips, 0.4)
    assert found.enough and found.threshold > found.current
    assert found.expected.strangers_named.count > 0
    assert found.expected.strangers_named.high <= 0.4
    assert tally(run(clips, found.threshold + 0.002)).strangers_named.high > 0.4


@pytest.mark.parametrize(("people", "visits"), [(5, 5), (2, 10)])
def test_too_few_visits_or_people_never_loosen_the_threshold(people, visits):
    found = calibrate(strangers(people, [1.4] * visits), 0.4)
    assert not found.enough
    assert found.threshold == found.current < found.loosest


def test_one_look_alike_is_enough_to_tighten_it():
    found = calibrate(study(2, visit(0, AXES[0]), visit(9, towards(0, 0.7))), 0.01)
    assert not found.enough and found.visits_needed == 368
    assert 0.6 < found.threshold < 0.85
    assert (found.expected.named.count, found.expected.strangers_named.count) == (1, 0)


@pytest.mark.parametrize(("threshold", "chosen"), [(0.01, True), (1.0, False)])
def test_a_stand_in_or_a_threshold_that_names_nobody_counts_for_nothing(threshold, chosen):
    clips = household(0.4)
    clips = replace(clips, method=replace(clips.method, threshold=threshold))
    found = calibrate(clips, 0.01, with_threshold=chosen)
    assert found.current is None and found.threshold == pytest.approx((0.4 + 1.57) / 2, abs=0.01)
    assert (found.expected.named.count, found.expected.strangers_named.count) == (5, 0)


def test_one_person_cannot_be_calibrated_on():
    with pytest.raises(StreamrecError, match="two people"):
        calibrate(study(1, visit(0, AXES[0])), 0.01)


def test_a_new_embedder_gets_numbers_between_its_matches_and_its_strangers():
    clips = household(0.4, shared=2)  # strangers are 0.64 apart, well within the stand-in
    assert tally(
        run(replace(clips, people=dict([*clips.people.items()][:2])))
    ).strangers_named.count
    found = calibrate(clips, 0.01, new=True)
    assert found.current is None and found.threshold == pytest.approx((0.18 + 0.644) / 2, abs=0.01)
    assert (found.expected.named.count, found.expected.strangers_named.count) == (5, 0)
    assert 0.8 < same_face(clips) < 0.9


@pytest.mark.parametrize(
    ("clips", "problem"),
    [
        (household(0.1, shared=8), "finds all faces alike"),
        (household(1.57), "names only 0/5"),
        (household(0.1, people=4), "takes 5 people"),
    ],
)
def test_an_embedder_that_has_not_told_people_apart_gets_no_numbers(clips, problem):
    with pytest.raises(StreamrecError, match=problem):
        same_face(clips)
        calibrate(clips, 0.01, new=True)


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)"])
def test_exported_scores_hold_no_formula(name, tmp_path):
    probe = visit(0, AXES[0])
    probe = replace(probe, clip=replace(probe.clip, person=name))
    clips = replace(study(0, probe), people={name: model(AXES[0])}, nameable={probe.clip})
    export([(clips, compare_all(clips))], tmp_path / "scores.csv")
    (row,) = csv.DictReader((tmp_path / "scores.csv").read_text().splitlines())
    assert row["person"] == row["enrolled"] == f"'{name}"


def test_a_threshold_that_is_the_loosest_is_not_called_stricter():
    found = calibrate(household(0.4), 0.01, with_threshold=False)
    text = " ".join(calibration_text(replace(found, loosest=found.threshold)).split())
    assert "holds for other strangers. Until there are more: recogniser" in text
