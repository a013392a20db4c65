"""The calibrated rule, on models at chosen angles from one another."""

import math

import numpy as np
import pytest

from harness.studio import matched
from streamrec import recognisers
from streamrec.config import Config
from streamrec.dynamics import fit
from streamrec.errors import StreamrecError
from streamrec.protocol.messages import Models, Track
from streamrec.stages.decision import Enrolled, Match, Streak

AXES = np.eye(128)
ADA = AXES[0]


def unit(vector):
    return vector / np.linalg.norm(vector)


def near(cosine, face=ADA):
    return cosine * face + math.sqrt(1 - cosine**2) * AXES[-1]


def reports_on(faces, *people, width=80, **matching):
    """On a well-seen track whose model is each face in turn. A person is a view, or several."""
    method = recognisers.method(Config(matching=matching))
    box = 0, 0, width, width
    tracks = (Track(1, box, True, fit([f[None]], 1), 8 + n, 8.0, 1.0) for n, f in enumerate(faces))
    frames = [Models("door", n, (track,), method.embedder) for n, track in enumerate(tracks)]
    models = (fit(list(np.atleast_2d(views)[:, None]), 6) for views in people or [ADA])
    gallery = [Enrolled(n, f"p{n}", (model,)) for n, model in enumerate(models)]
    return [r for r in matched(frames, gallery, method) if r.type in ("identified", "unknown")]


def verdict(face, *people, **settings):
    """The last one, on a face that has stayed as it is for three views."""
    return reports_on([face] * 3, *people, **settings)[-1]


def test_a_lower_rate_is_stricter_but_changes_no_confidence():
    loose, usual, strict = (verdict(near(0.8), false_name_rate=r) for r in (0.01, None, 1e-5))
    assert loose.threshold > usual.threshold > strict.threshold
    assert loose.confidence == usual.confidence == strict.confidence


def test_a_verdict_is_surer_the_further_it_lies_from_the_limit():
    limit = math.cos(verdict(near(0.8)).threshold)
    far, close, just, plain = (verdict(near(limit + by)) for by in (-0.3, -0.06, 0.01, 0.3))
    assert [v.type for v in (far, close, just, plain)] == ["unknown"] * 2 + ["identified"] * 2
    assert close.confidence < far.confidence <= 1
    assert 0.9 < just.confidence < plain.confidence <= 1


@pytest.mark.parametrize(
    ("leads", "named_at"),
    [
        ([0.01, -0.01, 0.01, 0.01, -0.01, 0.01], None),
        ([0.01, -0.01, 0.01, 0.01, 0.01], 4),
        ([-0.01, 0.03], 1),
    ],
)
def test_a_narrow_match_must_last_for_three_views_and_a_plain_one_need_not(leads, named_at):
    limit = math.cos(verdict(near(0.8)).threshold)
    reports = reports_on([near(limit + lead) for lead in leads])
    assert next((r.time for r in reports if r.type == "identified"), None) == named_at


def test_a_name_outlasts_the_streak_that_earned_it():
    limit = math.cos(verdict(near(0.8)).threshold)
    reports = reports_on([near(limit + lead) for lead in (0.03, -0.01, 0.01, -0.01)])
    assert [report.type for report in reports] == ["identified"]


def test_a_streak_is_of_new_models_that_match_one_person():
    model = fit([ADA[None]], 1)
    ada, bo = (Match(person, "", model, 0.5, False) for person in (1, 2))
    streak, lengths = Streak(), []
    for observations, best in (2, ada), (2, ada), (3, ada), (4, bo):
        streak = streak.after(Track(1, (0, 0, 9, 9), True, model, observations, 1, 1), best, 1)
        lengths.append(streak.length)
    assert lengths == [1, 1, 2, 1]


def test_a_configured_threshold_gives_a_name_at_the_first_narrow_match():
    limit = verdict(near(0.8), threshold=1.0).threshold
    (found,) = reports_on([near(math.cos(limit) + 0.005)], threshold=1.0)
    assert found.type == "identified"


def test_a_gallery_of_like_people_asks_for_a_closer_match():
    alike = [unit(AXES[n] + 0.7 * AXES[-2]) for n in range(15)]
    assert verdict(near(0.55), *AXES[:15]).type == "identified"
    assert verdict(near(0.55, alike[0]), *alike).type == "unknown"
    assert verdict(near(0.75, alike[0]), *alike).type == "identified"


def test_enrolling_a_twin_leaves_a_plain_match_its_name():
    twin = 0.7 * ADA + math.sqrt(0.51) * AXES[1]
    assert verdict(near(0.7), ADA, twin).name == "p0"


def test_a_larger_gallery_asks_for_a_closer_match():
    random = np.random.default_rng(0).normal(size=(1000, 128))
    few, many = (verdict(near(0.9), ADA, *map(unit, random[:count])) for count in (100, 1000))
    assert many.threshold < few.threshold - 0.05


def test_a_person_enrolled_from_varied_views_asks_for_a_closer_match():
    varied = 0.85 * ADA + 0.53 * np.vstack([AXES[1:7], -AXES[1:7]])
    assert verdict(near(0.57)).type == "identified"
    assert verdict(near(0.57), varied).type == "unknown"
    assert verdict(near(0.65), varied).type == "identified"


def test_a_small_face_may_match_less_well():
    assert verdict(near(0.8), width=24).threshold > verdict(near(0.8)).threshold


@pytest.mark.parametrize(("threshold", "kind"), [(0.6, "unknown"), (1.4, "identified")])
@pytest.mark.parametrize("cosine", [0.3, 0.8])
def test_a_configured_threshold_rules_and_is_never_passed(threshold, kind, cosine):
    found = verdict(near(cosine), width=24, threshold=threshold)
    assert found.type == kind
    assert 0.9 * threshold < found.threshold <= threshold


def test_there_is_no_confidence_or_rate_for_a_distance_that_the_rule_was_not_fitted_to():
    assert verdict(near(0.9), distance="gap").confidence is None
    for other in ({"distance": "gap"}, {"threshold": 1.0}):
        with pytest.raises(StreamrecError, match="false_name_rate"):
            verdict(ADA, false_name_rate=0.01, **other)
