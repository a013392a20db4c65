"""Visits that have no face track, or several, or that prove to be someone else's."""

import json

import pytest

from harness.commands import in_process, refusal
from harness.history import ONE, OTHER, Rig, key_of, media_of, picture, who
from streamrec.history import people
from streamrec.protocol.history import Media, Snapshot


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path) as rig:
        rig.enrol(Adelheid=1, Bo=2)
        yield rig


def stored(rig, visit):
    return [event.type for event in rig.writer.history.events(visit)]


def test_someone_who_shows_no_face_is_listed_but_cannot_be_enrolled(rig, tmp_path):
    def listed(*options):
        return in_process("visits", "--verdict", "faceless", *options, "-g", rig.config.gallery)

    rig.visit("Bo")
    key = rig.enter()
    rig.tell(Media(key, snapshot=Snapshot(b"scene", rig.now, (100, 100))))
    rig.wait(5)
    rig.exit(key, direction="in")
    line = json.loads(listed("--json", "--pictures", tmp_path / "out").stdout)
    assert (line["end"] - line["start"], line["direction"], line["has_face"]) == (5, "in", False)
    assert (tmp_path / "out/visit-2-snapshot.jpg").read_bytes() == b"scene"
    assert rig.writer.history.picture("snapshot", line["track"]) == b"scene"
    assert ",faceless," in listed("--csv").stdout and "(faceless)" in listed().stdout
    assert "no clear picture" in refusal("enroll", "Cy", "--visit", 2, "-g", rig.config.gallery)


def test_one_stay_is_one_visit_and_keeps_its_name_while_the_body_is_in_doubt(rig):
    key = rig.enter()
    rig.judge(first := rig.appear(visit=key), "Bo")
    rig.leave(first, "Bo", stays=True)
    rig.judge_visit(key, "unsure")
    rig.wait(60)
    rig.leave(second := rig.appear(visit=key))
    (visit,) = rig.visits()
    assert (visit.name, visit.verdict, visit.track) == ("Bo", "identified", first)
    assert visit.end - visit.start == 60
    assert rig.visits(track=second) == rig.visits(track=key) == [visit]
    assert {event.visit for event in rig.sent if hasattr(event, "visit")} == {visit.id}
    assert [ending.verdict for ending in rig.ledger.endings("door", rig.now)] == ["identified"]


def test_a_stranger_s_number_is_on_the_visit_s_events_and_on_the_faces_that_were_unknown(rig):
    track = rig.appear()
    rig.tell(media_of(track, ONE))
    rig.judge(track)
    rig.leave(track, stays=True)
    rig.leave(rig.appear(visit=key_of(track)))
    told = [(event.type, event.stranger) for event in rig.sent if hasattr(event, "stranger")]
    assert told[1:] == [("unknown", 1), ("judged", 1), ("left", 1), ("left", None), ("exited", 1)]


def test_after_a_kill_each_open_track_leaves_and_each_open_visit_exits(rig):
    faceless, key = rig.enter(), rig.enter()
    rig.leave(rig.appear(visit=key), stays=True)
    rig.judge(named := rig.appear(visit=key), "Bo")
    rig.wait(1)
    unnamed = rig.appear(visit=key)
    rig.sent.clear()
    rig.restart()
    rig.wait(0)
    assert [(e.type, getattr(e, "track", e.visit_key), e.name) for e in rig.sent] == [
        ("exited", faceless, None),
        ("left", named, "Bo"),
        ("left", unnamed, None),
        ("exited", key, "Bo"),
    ]
    assert [(v.verdict, v.end is None) for v in rig.visits()] == [
        ("faceless", False),
        ("identified", False),
    ]


@pytest.mark.parametrize("settings", [{}, {"pictures": False}, {"is_on": False}])
def test_a_duplicate_leaves_no_row_and_no_picture(tmp_path, settings):
    with Rig(tmp_path, **settings) as rig:
        rig.judge(own := rig.appear(), "Bo")
        rig.leave(own, "Bo", stays=True)
        rig.tell(media_of(again := rig.appear(), ONE, picture("his face")))
        rig.judge(again, "Bo", visit=key_of(own))
        rig.exit(key_of(again), duplicate_of=key_of(own))
        rig.leave(again, "Bo")
        (visit,) = rig.visits()
        for table in "views", "snapshots", "models":
            assert not rig.writer.file.rows(f"SELECT * FROM {table}")
        assert stored(rig, visit.id).count("exited") == 2
        people.erase_visits(rig.writer.history, [visit.id])
        assert not rig.writer.backlog(0, rig.now).events


def test_a_face_that_moves_to_another_visit_takes_its_name_and_pictures_along(rig):
    rig.judge(bo := rig.appear(), "Bo")
    rig.tell(media_of(moving := rig.appear(), OTHER, picture("his face")))
    rig.judge(moving, "Adelheid")
    rig.judge(moving, "Bo", visit=key_of(bo), previous="Adelheid")
    rig.tell(Media(key_of(moving)))
    rig.judge_visit(key_of(moving), "unsure")
    _, body = rig.visits()
    assert (body.name, body.verdict, body.distance) == (None, "unsure", None)
    assert not (body.has_face or body.has_snapshot or rig.writer.file.rows("SELECT * FROM models"))
    assert who(rig, track=moving) == ["Bo"]


def test_another_face_on_the_body_leaves_the_first_person_their_name(rig):
    rig.judge(first := rig.appear(), "Bo")
    rig.leave(first, "Bo", stays=True)
    second = rig.appear(visit=key_of(first))
    rig.judge(second, "Adelheid", visit=rig.enter(verdict="unsure"))
    assert who(rig) == ["Bo", "Adelheid"]


def test_nothing_more_is_stored_of_a_faceless_visit_that_is_erased_in_view(rig):
    key = rig.enter()
    people.erase_visits(rig.writer.history, [1])
    rig.publish([rig.ledger.heartbeat(rig.now)])
    rig.judge(track := rig.appear(visit=key), "Bo")
    rig.leave(track, "Bo")
    assert rig.sent[-1].type == "exited"
    assert rig.visits() == [] and not rig.writer.backlog(0, rig.now).events


def test_an_erased_face_does_not_come_back_in_another_visit(rig):
    track, other = rig.appear(), rig.enter()
    people.erase_visits(rig.writer.history, [1])
    rig.judge(track, visit=other)
    media = media_of(track, ONE, picture("her face"))
    rig.tell(Media(other, media.views, model=media.model, track=track))
    rig.leave(track)
    assert b"her face" not in rig.on_disk()
    assert stored(rig, 2) == ["entered", "judged", "exited"]


def test_a_duplicate_of_someone_who_is_erased_is_erased_too(rig):
    rig.judge(own := rig.appear(), "Bo")
    people.erase_visits(rig.writer.history, [1])
    rig.tell(media_of(again := rig.appear(), ONE, picture("his face")))
    rig.judge(again, "Bo", visit=key_of(own))
    rig.exit(key_of(again), duplicate_of=key_of(own))
    rig.leave(again, "Bo")
    rig.writer.file.scrub()
    assert b"his face" not in rig.on_disk()
    assert rig.visits() == [] and not rig.writer.backlog(0, rig.now).events
