"""What the page remembers of visits and faces, and for how long."""

import asyncio
import time
from contextlib import closing

import numpy as np
import pytest

from streamrec.config import Config
from streamrec.history import Filter
from streamrec.protocol.events import Appeared, Candidate, Heartbeat, Left, Presence, Scene, Score
from streamrec.protocol.history import Media
from streamrec.protocol.messages import Crops, TrackletCrop, View
from streamrec.web import faces, recent
from streamrec.web.faces import Faces
from streamrec.web.visits import MAX_ENDED, MAX_POINTS, Visits

BOX = 0, 0, 50, 50
LANDMARKS = np.array([[10, 10], [22, 10], [16, 16], [11, 22], [21, 22]], np.float32)


def about(track, time=0.0):
    return {"time": time, "camera": "door", "track": track, "box": BOX}


def score(track, name, time=0.0):
    candidates = (Candidate(name, 0.5),)
    return Score(**about(track, time), candidates=candidates, threshold=1.0, evidence=1.0)


def beat(**names):
    present = tuple(Presence("door", track, BOX, name, not name) for track, name in names.items())
    return Heartbeat(time=1.0, latest={}, present=present, cameras={})


def summary(visits):
    return {
        v["track"]: (v["name"], [point["closest"] for point in v["scores"]])
        for v in visits.recent(Filter())
    }


@pytest.fixture
def visits():
    """Ada and a stranger have come and gone, and Bo is in view."""
    visits = Visits()
    visits.follow({1: "Ada", 2: "Bo"})
    for item in beat(a="Ada", s=None), score("a", "Ada"), score("s", "Ada"), beat(b="Bo"):
        visits.handle(item)
    return visits


def test_heartbeats_make_up_for_missed_events(visits):
    assert [track for track in "asb" if visits.is_open(track)] == ["b"]
    assert summary(visits) == {"a": ("Ada", ["Ada"]), "s": (None, ["Ada"]), "b": ("Bo", [])}


def test_a_visit_ends_when_its_face_was_last_seen(visits):
    visits.handle(Left(**about("b", 9.0), name="Bo", first_seen=1.0, last_seen=7.5))
    assert visits.describe("b")["end"] == 7.5


def test_visits_follow_a_rename_before_the_matcher_does(visits):
    visits.follow({1: "Eve", 2: "Al"})
    visits.handle(beat(b="Bo"))
    assert summary(visits) == {"a": ("Eve", ["Eve"]), "s": (None, ["Eve"]), "b": ("Al", [])}


def test_nothing_is_remembered_of_someone_forgotten(visits):
    assert sorted(visits.follow({})) == ["a", "b"]
    visits.handle(beat(b="Bo"))
    visits.handle(score("b", "Bo"))
    assert summary(visits) == {"s": (None, []), "b": (None, [])}


def test_another_gallery_does_not_put_its_names_on_old_visits(visits):
    visits.follow({1: "Eve", 2: "Bo"}, same_file=False)
    assert summary(visits) == {"s": (None, []), "b": ("Bo", [])}


def test_a_correction_stands_whether_the_visit_has_ended_or_not(visits):
    visits.correct("s", 2)
    visits.correct("b", None)
    visits.handle(beat(b="Bo"))
    assert [visits.name_of(track) for track in "asb"] == ["Ada", "Bo", None]


def test_the_visits_of_a_merged_entry_go_to_its_heir(visits):
    assert visits.follow({1: "Ada"}, merged={2: 1}) == []
    visits.handle(beat(b="Bo"))
    assert visits.name_of("b") == "Ada"


def test_someone_forgotten_is_in_no_snapshot_of_another_visit(visits):
    for track in "as":
        visits.keep(Media(track, snapshot=b"both", snapshot_time=1.0))
    assert visits.media("s").snapshot == b"both"
    visits.follow({2: "Bo"})
    assert visits.media("a").snapshot == visits.media("s").snapshot == b""


@pytest.mark.parametrize(
    ("wanted", "tracks"),
    [
        (Filter(name=("Ada", "Bo")), "ab"),
        (Filter(verdict=("unknown",), camera=("door",)), "s"),
        (Filter(camera=("hall",)), ""),
        (Filter(since=2), "b"),
        (Filter(until=1), ""),
    ],
)
def test_visits_in_memory_are_filtered_as_those_in_the_history(visits, wanted, tracks):
    assert {visit["track"] for visit in visits.recent(wanted)} == set(tracks)


def test_only_the_last_visits_are_kept(visits):
    for number in range(2 * MAX_ENDED):
        visits.handle(Appeared(**about(str(number))))
        visits.handle(Left(**about(str(number)), name=None))
    kept = [visit["track"] for visit in visits.recent(Filter())]
    assert kept == ["b", *map(str, range(2 * MAX_ENDED - 1, MAX_ENDED - 1, -1))]


def test_a_long_visit_is_plotted_from_end_to_end_with_few_points(visits):
    for second in range(1000):
        visits.handle(score("b", "Bo", second))
    times = [point["time"] for point in visits.recent(Filter(limit=0))[0]["scores"]]
    assert (len(times), times[0], times[-1]) == (MAX_POINTS, 0, 999)
    assert np.diff(times).max() < 3 * 1000 / MAX_POINTS


def frame(number, shades, sure=None):
    """The crops and the scene of one frame. A track's crop is all of its shade."""
    views = {s: View(np.full((32, 32, 3), s, np.uint8), LANDMARKS, 0.9) for s in shades}
    faces = tuple(TrackletCrop(s, BOX, True, 0, views[s]) for s in shades)
    tracklets = tuple(sure or shades[::-1])
    seen = tuple(Presence("door", str(s), BOX, None, True) for s in tracklets)
    scene = Scene(time=0, camera="door", faces=seen, frame=number, tracklets=tracklets)
    return Crops("door", 0, faces, frame=number), scene


def shades(kept, track):
    return [sighting.view.crop[0, 0, 0] for sighting in kept.of(track)]


def test_a_crop_finds_its_track_whichever_message_is_first():
    kept = Faces()
    for message in (*frame(1, [10, 20]), *frame(2, [10, 20])[::-1], *frame(3, [10, 20], [10])):
        kept.handle(message, now=0)
    assert (shades(kept, "10"), shades(kept, "20")) == ([10, 10, 10], [20, 20])


def test_each_crop_is_dropped_within_three_minutes_even_if_its_track_goes_on():
    kept = Faces()
    for now in (0, 100):
        for message in frame(now, [10]):
            kept.handle(message, now)
    kept.expire(180)
    assert len(kept.of("10")) == 1
    kept.expire(280)
    assert not kept.of("10")


def test_crops_take_bounded_memory():
    kept = Faces()
    for now in range(200):
        for message in frame(now, [0, now + 1]):
            kept.handle(message, now)
    assert 0 < len(kept.of("0")) <= 48
    assert sum(bool(kept.of(str(track))) for track in range(201)) == faces.MAX_TRACKS


def test_crops_go_when_the_last_viewer_has_gone(tmp_path, monkeypatch):
    monkeypatch.setattr(recent, "LINGER_S", 0)
    config = Config(gallery=tmp_path / "people.db", events=str(tmp_path / "events"))
    with closing(recent.RecentActivity(config)) as kept:
        with kept.looking():
            for message in frame(1, [10]):
                kept.faces.handle(message, time.monotonic())
            asyncio.run(kept.catch_up())
            assert kept.faces.of("10")
        asyncio.run(kept.catch_up())
        assert not kept.faces.of("10")


def test_a_picture_is_listed_as_a_spoof():
    visits = Visits()
    visits.handle(Appeared(**about("a")))
    visits.handle(Left(**about("a"), name=None, spoof=True))
    assert [(v["verdict"], v["unknown"]) for v in visits.recent(Filter())] == [("spoof", False)]
