"""How face tracks and bodies become visits. Face track N is on tracklet N."""

import random
from dataclasses import replace

import pytest

from streamrec.protocol.events import CameraChanged, Exited, TrackEvent, VisitEvent
from streamrec.protocol.messages import Body
from streamrec.publishing.ledger import Ledger
from streamrec.stages.decision import Enrolled
from tests.stages.made_up import ADA, play, track

AS_ADA, AS_BEA, STRANGER, OTHER_STRANGER = (0.9,), (0, 0.9), (0, 0, 0.9), (0, 0, 0, 0.9)


def body(*spells, id=1, face=None, seen=True, is_person=True):
    return Body(id, (100 * id, 0, 80, 300), seen, is_person, spells, face)


def facing(who, *spells, id=1, on=1, **more):
    return [track(*who, id=id, **more), body(*spells, id=on, face=id)]


def told(*steps):
    """Such as ["entered 1 unsure", "judged 1 Ada"]."""
    return [
        f"{r.type} {r.visit_key.rpartition('v')[2]} {r.name or r.verdict}"
        + " duplicate" * (isinstance(r, Exited) and bool(r.duplicate_of))
        for r in play(*steps)
        if isinstance(r, VisitEvent)
    ]


NAMED = ["entered 1 unsure", "judged 1 Ada"]


def test_a_body_alone_is_a_faceless_visit_and_a_face_alone_is_a_visit_too():
    assert told(body(1), []) == ["entered 1 faceless", "exited 1 faceless"]
    assert told(track(*AS_ADA), []) == [*NAMED, "exited 1 Ada"]


def test_a_doubtful_face_makes_a_visit_only_in_the_dark_or_on_a_body():
    doubtful = replace(track(*STRANGER, views=2, quality=0.2), confirmed=False)
    dim, unsure = replace(doubtful, flaw="dark"), ["entered 1 unsure", "exited 1 unsure"]
    assert told(doubtful, []) == told(replace(dim, liveness="unsure"), []) == []
    assert told(dim, dim, []) == told([doubtful, body(1, face=1, is_person=False)], []) == unsure
    assert told(dim, track(*AS_ADA)) == NAMED


def test_a_body_that_is_no_person_makes_no_visit_nor_keeps_one_open():
    poster = body(1, face=1, is_person=False)
    picture = replace(track(*AS_ADA), liveness="picture")
    unsure = replace(picture, liveness="unsure")
    assert told([unsure, poster], [picture, poster]) == ["entered 1 unsure", "exited 1 spoof"]


def test_whoever_holds_up_a_picture_is_still_a_visitor():
    picture = replace(track(*AS_ADA), liveness="picture")
    holder = body(1, face=1)
    steps = [replace(picture, liveness="unsure"), holder], [picture, holder], body(1)
    assert told(*steps) == ["entered 1 unsure", "judged 1 spoof"]


def test_the_body_carries_the_name_while_the_face_is_away():
    steps = body(1), facing(AS_ADA, 1), *[body(1)] * 60, facing(AS_ADA, 1, id=2), body(1), []
    assert told(*steps) == ["entered 1 faceless", "judged 1 Ada", "exited 1 Ada"]
    assert {r.visit_key for r in play(*steps) if isinstance(r, TrackEvent)} == {"run-door-v1"}


def test_after_a_crossing_there_is_no_name_until_the_face_is_seen_or_the_body_is_the_same():
    crossing = facing(AS_ADA, 1), body(), body(2)
    assert told(*crossing, []) == [*NAMED, "judged 1 unsure", "exited 1 unsure"]
    for proof in body(2, 1), facing(AS_ADA, 2, id=2):
        assert told(*crossing, proof, body(2)) == [*NAMED, "judged 1 unsure", "judged 1 Ada"]


def test_a_face_that_is_seen_keeps_its_name_through_a_crossing():
    assert told(facing(AS_ADA, 1), facing(AS_ADA), facing(AS_ADA, 2), body(2)) == NAMED


def test_a_name_is_never_shown_on_a_body_that_is_in_doubt():
    for steps in [facing(AS_ADA)], [facing(AS_ADA, 1), [track(*AS_ADA, seen=False), body()]]:
        assert all(visitor.body is None for visitor in play(*steps, seconds=0.1)[-1].visitors)


def test_two_faces_that_are_seen_at_once_are_two_visits():
    second = [track(*AS_ADA), *facing(STRANGER, id=2, views=1)]
    assert told(facing(AS_ADA, 1), second) == [*NAMED, "entered 2 unsure"]


def test_two_people_whose_bodies_were_swapped_get_their_own_visits_back():
    both = facing(AS_ADA, 1) + facing(AS_BEA, 2, id=2, on=2)
    swapped = facing(AS_BEA, 3, id=3) + facing(AS_ADA, 4, id=4, on=2)
    reports = play(both, [body(), body(id=2)], swapped, [body(3), body(4, id=2)])
    assert sum(report.type == "entered" for report in reports) == 2
    last = {(v.visit_key[-1], v.name, v.body) for v in reports[-1].visitors}
    assert last == {("1", "Ada", 2), ("2", "Bea", 1)}


@pytest.mark.parametrize(
    ("first", "second"), [(AS_ADA, STRANGER), (AS_ADA, AS_BEA), (STRANGER, OTHER_STRANGER)]
)
@pytest.mark.parametrize("spell", [1, 2])
def test_a_clear_face_of_someone_else_on_the_same_body_is_another_visit(first, second, spell):
    story = told(facing(first, 1), body(1), facing(second, spell, id=2), [])
    assert [line[:8] for line in story if line[0] == "e"] == [
        *("entered ", "entered ", "exited 1", "exited 2")
    ]
    assert "Ada" not in story[-1]


def test_a_poorer_view_of_someone_named_is_no_stranger_unless_they_were_out_of_sight():
    def poorly(spell):
        return facing(AS_ADA, 1), facing(STRANGER, spell, id=2, quality=0.3)

    assert told(*poorly(1)) == NAMED
    assert "unknown" not in {report.type for report in play(*poorly(1))}
    assert told(*poorly(2))[-1] == "judged 2 unknown"


def test_a_track_loses_its_name_to_views_that_are_as_good_and_not_to_poorer_ones():
    def worse(quality):
        return facing(AS_ADA, 1, quality=0.4), facing((0.2,), 1, views=9, quality=quality)

    assert told(*worse(0.3)) == NAMED
    assert told(*worse(0.4)) == [*NAMED, "judged 1 unknown"]


def test_a_face_and_a_body_that_were_taken_for_two_people_are_joined():
    apart = [track(*AS_ADA), body(1)]
    story = told(apart, facing(AS_ADA, 1), body(1))
    assert story == [*NAMED[:1], "entered 2 faceless", *NAMED[1:], "exited 2 faceless duplicate"]


@pytest.mark.parametrize(
    ("counts", "direction"), [((0, 1), "in"), ((-1, -1), "out"), ((0, 1, 0), None), ((0,), None)]
)
def test_a_visit_goes_the_way_that_its_body_crossed_the_line(counts, direction):
    steps = (replace(body(1), crossings=count) for count in counts)
    assert play(*steps, [])[-2].direction == direction


def test_a_crossing_counts_for_the_visit_that_had_the_body_then():
    crossed = replace(body(1, face=1), crossings=1)
    steps = [track(*AS_ADA), crossed], [track(*AS_BEA, id=2), replace(crossed, face=2)], []
    ends = [(r.name, r.direction) for r in play(*steps) if r.type == "exited"]
    assert ends == [("Ada", "in"), ("Bea", None)]


def test_a_face_that_only_seemed_to_be_on_a_passer_by_does_not_take_their_crossing():
    passer_by, own = replace(body(), crossings=1), body(2, id=2, face=1)
    steps = [track(*AS_ADA), replace(passer_by, face=1)], [track(*AS_ADA), passer_by, own], []
    ends = [(r.name, r.direction) for r in play(*steps) if r.type == "exited"]
    assert ends == [("Ada", None), (None, "in")]


def test_whoever_carries_a_picture_over_the_line_has_gone_that_way():
    picture, holder = replace(track(*AS_ADA), liveness="picture"), body(1, face=1)
    steps = [replace(picture, liveness="unsure"), holder], [picture, holder]
    (end,) = (r for r in play(*steps, replace(body(1), crossings=1), []) if r.type == "exited")
    assert (end.verdict, end.direction) == ("spoof", "in")


def test_a_carried_name_follows_the_gallery():
    away = facing(AS_ADA, 1), body(1)
    assert told(*away, replace(ADA, name="Adah"), body(1)) == [*NAMED, "judged 1 Adah"]
    lost = [track(*AS_ADA, seen=False), body(1)]
    renamed = told(facing(AS_ADA, 1), replace(ADA, name="Adah"), lost, body(1), body(1))
    assert renamed == [*NAMED, "judged 1 Adah"]
    assert told(*away, Enrolled(ADA.person), body(1)) == [*NAMED, "judged 1 unsure"]


def test_a_camera_that_goes_down_ends_its_visits_first():
    down = CameraChanged(time=9, camera="door", up=False, reason="gone")
    reports = play(facing(AS_ADA, 1), down)
    assert [report.type for report in reports[-3:]] == ["left", "exited", "camera"]


@pytest.mark.parametrize("seed", range(30))
def test_whatever_comes_each_face_is_in_an_open_visit_and_no_name_is_held_twice(seed):
    chance, steps = random.Random(seed), []
    faces = [AS_ADA, AS_BEA, STRANGER, OTHER_STRANGER]
    for step in range(40):
        ids = [n + 4 * (step // 5) for n in range(4) if chance.random() < 0.6]
        tracks = [
            track(*faces[(n + chance.choice([0] * 9 + [1])) % 4], id=n, views=step + 2, seen=seen)
            for n in ids
            for seen in [chance.random() < 0.8]
        ]
        worn = chance.sample([*ids, None, None, None], 3)
        bodies = [
            body(*chance.choice([(), (n,), (n + 9,)]), id=n, face=face, seen=chance.random() < 0.9)
            for n, face in enumerate(worn)
            if chance.random() < 0.8
        ]
        steps.append(tracks + bodies)
    ledger, open_visits = Ledger("run"), set()
    for report in play(*steps, [], seconds=0.3):
        (report,) = ledger.publish(report)
        if report.type == "entered":
            open_visits.add(report.visit)
        if isinstance(report, TrackEvent | VisitEvent):
            assert report.visit in open_visits
        if report.type == "exited":
            open_visits.remove(report.visit)
        if report.type == "scene":
            for key in "name", "body":
                held = [getattr(v, key) for v in report.visitors if getattr(v, key) is not None]
                assert len(held) == len(set(held))
    assert not open_visits
