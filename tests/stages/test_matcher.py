"""The matcher's decisions, on models at chosen angles from one another."""

import math
from dataclasses import replace

import numpy as np
import pytest

from harness.studio import story
from streamrec.dynamics import fit
from streamrec.protocol.codec import ProtocolError
from streamrec.protocol.events import CameraChanged
from streamrec.protocol.messages import Models
from streamrec.publishing.ledger import Ledger
from streamrec.recognisers.neural import METHOD
from streamrec.stages.decision import Enrolled
from streamrec.stages.matcher import Matcher
from tests.stages.made_up import ADA, frame, model, play, track


def test_a_verdict_gives_the_angles_and_the_runner_up():
    (verdict,) = [report for report in play(track(0.8, 0.3)) if report.type == "identified"]
    assert (verdict.name, verdict.previous, verdict.runner_up.name) == ("Ada", None, "Bea")
    assert verdict.distance == pytest.approx(math.acos(0.8), abs=1e-5)
    assert verdict.angles == pytest.approx([math.acos(0.8)], abs=1e-5)
    assert verdict.distances["gap"] == pytest.approx(0.6, abs=1e-5)


def test_each_score_gives_the_angles_to_the_closest_person():
    scores = [r for r in play(track(0.8), track(0.1, 0.3, views=9)) if r.type == "score"]
    assert [score.angles[0] for score in scores] == pytest.approx(np.arccos([0.8, 0.3]), abs=1e-5)


def test_one_lucky_frame_names_nobody():
    assert story(play(track(0.99, views=1))) == ["appeared 1"]


def test_a_doubtful_face_is_told_of_only_once_it_earns_a_name():
    def doubtful(*cosines, **more):
        return replace(track(*cosines, **more), confirmed=False)

    assert story(play(doubtful(0.1), doubtful(0.9, id=2, views=1))) == []
    assert story(play(doubtful(0.9, views=2))) == ["appeared 1", "identified 1 Ada"]
    with_reflection = [track(0.9), doubtful(0.8, id=2)]
    assert story(play(track(0.9), with_reflection)) == ["appeared 1", "identified 1 Ada"]


def test_a_face_between_two_people_is_given_to_neither():
    assert story(play(track(0.62, 0.6))) == ["appeared 1", "unknown 1"]


def test_a_poorly_seen_stranger_gets_no_verdict_until_seen_well():
    assert story(play(track(0.1, quality=0.15))) == ["appeared 1"]
    assert story(play(track(0.1, quality=0.15), track(0.1, views=9)))[-1] == "unknown 1"


def test_a_name_holds_at_the_threshold_and_is_withdrawn_past_it():
    steps = track(0.7), track(0.5, views=9), track(0.3, views=10)
    assert story(play(*steps[:2])) == ["appeared 1", "identified 1 Ada"]
    (withdrawal,) = [report for report in play(*steps) if report.type == "unknown"]
    assert (withdrawal.name, withdrawal.previous) == (None, "Ada")


def test_a_wrong_name_is_corrected():
    verdicts = [r for r in play(track(0.7), track(0.2, 0.8, views=9)) if r.type == "identified"]
    assert [(r.previous, r.name) for r in verdicts] == [(None, "Ada"), ("Ada", "Bea")]


def test_a_negative_example_keeps_the_look_alike_from_the_name_but_not_the_person():
    people = [Enrolled(1, "Ada", (model(1), model(0.6, 0, 0.8)))]
    assert story(play(track(0.6, 0, 0.7)))[-1] == "identified 1 Ada"
    assert story(play(track(0.6, 0, 0.7), people=people))[-1] == "unknown 1"
    assert story(play(track(0.8, 0, 0.1), people=people))[-1] == "identified 1 Ada"


def test_a_name_passes_to_the_face_that_deserves_it():
    reports = play(track(0.6), [track(0.6), track(0.9, id=2)])
    assert story(reports)[2:] == ["appeared 2", "unknown 1", "identified 2 Ada"]


def test_a_person_found_again_elsewhere_has_left_their_lost_track():
    reports = play(track(0.9), [track(0.9, seen=False), track(0.7, id=2)])
    assert story(reports)[2:] == ["appeared 2", "left 1 Ada", "identified 2 Ada"]


@pytest.mark.parametrize("rival", [0.6, 0.89], ids=["look-alike", "reflection"])
def test_a_name_stays_with_a_hidden_holder_that_was_seen_beside_its_rival(rival):
    frames = [[track(0.9, seen=n not in (1, 2)), track(rival, id=2, views=8 + n)] for n in range(4)]
    assert story(play(*frames)) == ["appeared 1", "appeared 2", "identified 1 Ada"]


def test_a_worse_match_that_comes_while_the_holder_is_missed_once_does_not_get_the_name():
    frames = [[track(0.9, seen=seen), track(0.6, id=2)] for seen in (False, True)]
    assert story(play(track(0.9), *frames, seconds=0.5))[2:] == ["appeared 2"]


def test_a_poor_view_of_a_person_found_again_is_named_once_the_old_track_stays_lost():
    lost = [track(0.9, seen=False), track(0.6, id=2)]
    reports = play(track(0.9), lost, lost, seconds=0.5)
    assert story(reports)[2:] == ["appeared 2", "left 1 Ada", "identified 2 Ada"]


@pytest.mark.parametrize(("rival", "after"), [(0.6, []), (0.89, ["identified 2 Ada"])])
def test_only_as_good_a_match_inherits_the_name_of_a_holder_who_has_gone(rival, after):
    reports = play([track(0.9), track(rival, id=2)], track(rival, id=2, views=9))
    assert story(reports)[3:] == ["left 1 Ada", *after]


@pytest.mark.parametrize("window", [4, 5, 8, 16])
@pytest.mark.parametrize(("cosine", "quality"), [(0.47, 0.5), (0.1, 0.2)], ids=["near", "far"])
def test_a_stranger_is_called_unknown_as_soon_with_any_window(window, cosine, quality):
    steps = [
        replace(track(cosine, views=n, quality=quality), evidence=min(n, window) * quality)
        for n in range(1, 17)
    ]
    reports = play(*steps, method=replace(METHOD, window=window), people=[ADA])
    (verdict,) = [report for report in reports if report.type == "unknown"]
    assert verdict.time == (12 if cosine > 0.4 else 10)


@pytest.mark.parametrize("other", ["onnx-0123", ""], ids=["another", "unnamed"])
def test_the_models_of_another_embedder_of_the_same_length_are_refused(other):
    with pytest.raises(ProtocolError, match="embedder"):
        play(frame(0, track(0.9), embedder=other))


def test_nobody_is_called_unknown_until_the_whole_gallery_is_loaded():
    matcher, faces = Matcher(METHOD, "run"), (track(0.9), track(0.1, id=2))
    matcher.handle(ADA)
    matcher.set_loading(True)
    assert story(matcher.handle(frame(0, *faces)))[2:] == ["identified 1 Ada"]
    matcher.set_loading(False)
    assert story(matcher.handle(frame(1, *faces))) == ["unknown 2"]


def test_changes_to_the_gallery_reach_a_track_in_view():
    face, renamed = track(0.9), Enrolled(1, "Ada L.", ADA.models)
    reports = play(face, ADA, face, renamed, face, Enrolled(1), face, people=())
    assert story(reports)[1:] == [
        "unknown 1",
        "identified 1 Ada",
        "identified 1 Ada L.",
        "unknown 1",
    ]


def test_a_camera_that_goes_down_ends_its_tracks():
    down = CameraChanged(time=9, camera="door", up=False, reason="gone")
    assert story(play(track(0.9), down))[-1] == "left 1 Ada"


def test_a_frame_with_a_foreign_model_is_refused_and_loses_no_departure():
    matcher = Matcher(METHOD, "run")
    matcher.handle(ADA)
    matcher.handle(frame(0, track(0.9)))
    foreign = replace(track(0.9, id=2), model=fit([np.eye(5)[:1]], 1))
    with pytest.raises(ProtocolError, match="another recogniser"):
        matcher.handle(frame(1, foreign))
    assert story(matcher.handle(Models("door", 2, ()))) == ["left 1 Ada"]


def test_the_ledger_counts_each_type_apart_and_ends_what_a_dead_matcher_left_open():
    ledger = Ledger("run")
    reports = play([track(0.9), track(0.1, id=2)], [track(0.1, id=2)])
    published = [message for report in reports for message in ledger.publish(report)]
    assert [message.seq for message in published if message.type == "appeared"] == [1, 2]
    assert [(face.name, face.unknown) for face in ledger.heartbeat(5).present] == [(None, True)]
    left, exited = ledger.end_tracks(6)
    assert (left.track, left.seq, exited.visit, exited.seq) == ("run-door-2", 2, left.visit, 2)
    assert ledger.end_tracks(7) == []
