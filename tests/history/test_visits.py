"""What the history keeps of visits and strangers, how it is asked, and what is erased."""

import json
import os
import runpy
import shutil
import sqlite3
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from harness import studio
from harness.commands import in_process, refusal
from harness.daemon import write_config
from harness.history import BOX, ONE, OTHER, THIRD, Rig, key_of, media_of, picture, who
from harness.models import SHARED
from streamrec import people as service
from streamrec import recognisers
from streamrec.adapters import samples
from streamrec.client import Identified
from streamrec.config import Config, load
from streamrec.dynamics import fit
from streamrec.errors import StreamrecError
from streamrec.gallery import Gallery
from streamrec.gallery.fit import load_view
from streamrec.history import Filter, History, ask, people, store
from streamrec.history.access import opened
from streamrec.history.database import HistoryFile
from streamrec.history.times import parse_time
from streamrec.protocol.codec import decode, encode
from streamrec.protocol.events import (
    Candidate,
    Left,
    Presence,
    Scene,
    Score,
    Spoof,
    Stored,
    Visitor,
)
from streamrec.protocol.history import Batch, Change, Media, Roster
from streamrec.protocol.messages import Models, Track, VisitModel
from streamrec.stages.matcher import Matcher
from streamrec.stages.media import MAX_POINTS, MediaCollector, pack
from streamrec.stages.views import Sighting

# Never make this file again: it stands for the histories that users have kept.
FORMAT_1 = Path(__file__).with_name("format-1.sqlite")
ATTENDANCE = Path(__file__).parents[2] / "examples" / "attendance.py"


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path, keep="1h") as rig:
        rig.enrol(Adelheid=1, Bo=2)
        yield rig


def stored_events(rig):
    return [decode(data, Stored) for data in rig.writer.backlog(0, rig.now).events]


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("2h", "2027-03-29 10:00"),
        ("1h 30m ago", "2027-03-29 10:30"),
        (" Yesterday", "2027-03-28 00:00"),
        ("yesterday 9pm", "2027-03-28 21:00"),
        ("friday 12:15am", "2027-03-26 00:15"),
        ("monday", "2027-03-29 00:00"),
        ("an hour ago", "2027-03-29 11:00"),
        ("yesterday at 9.30 p.m.", "2027-03-28 21:30"),
        ("9am yesterday", "2027-03-28 09:00"),
        ("yesterday noon", "2027-03-28 12:00"),
        ("midnight", "2027-03-29 00:00"),
        ("last monday", "2027-03-22 00:00"),
        ("last Thurs 8am", "2027-03-25 08:00"),
        ("Jan 3", "2027-01-03 00:00"),
        ("24th December 18:00", "2026-12-24 18:00"),
        ("March 5, 2025", "2025-03-05 00:00"),
        ("2027.1.5", "2027-01-05 00:00"),
        ("2027-01-05 07:00:00 -0500", "2027-01-05 13:00"),
        ("8:30", "2027-03-29 08:30"),
        ("2027/1/5", "2027-01-05 00:00"),
        ("2027-01-05 7:00", "2027-01-05 07:00"),
        ("2027-01-05T07:00:00Z", "2027-01-05 08:00"),
        ("1799132400", "2027-01-05 08:00"),
    ],
)
def test_times_are_taken_as_people_type_them(berlin, text, meant):
    assert parse_time(text, berlin("2027-03-29 12:00")) == berlin(meant)


def test_a_day_is_local_also_when_the_clocks_change(berlin):
    now = berlin("2027-03-29 12:00")
    day = Filter.parse([("day", "yesterday")], now)
    assert day.until - day.since == 23 * 3600
    assert Filter.parse([("since", "2027-03-28"), ("until", "2027-03-28")], now) == day


@pytest.mark.parametrize(
    ("query", "error"),
    [
        ([("nmae", "Ada")], 'Did you mean "name"'),
        ([("since", "5")], "is not a time"),
        ([("since", "01/03/2027")], "is not a time"),  # January or March?
        ([("since", "3.10")], "is not a time"),  # a time, or a date?
        ([("since", "ju 3")], "is not a time"),
        ([("since", "25:00")], "is not a time"),
        ([("until", "2027-02-30")], "is not a time"),
        ([("day", "9999-12-31")], "is not a time"),
        ([("since", "1h"), ("until", "2h")], "later than until"),
        ([("limit", "-1")], "whole number"),
        ([("limit", "1"), ("limit", "2")], "too often"),
    ],
)
def test_a_bad_filter_is_refused(query, error):
    with pytest.raises(StreamrecError, match=error):
        Filter.parse(query)


@pytest.mark.parametrize(("text", "seconds"), [("7d", 604800), ("{keep: 90 min}", 5400)])
def test_the_setting_is_a_length_of_time(tmp_path, text, seconds):
    (file := tmp_path / "streamrec.yaml").write_text(f"history: {text}")
    config = load(file)
    assert config.history.keep == seconds
    assert Config.model_validate_json(config.model_dump_json()) == config
    file.write_text("history: 7")
    with pytest.raises(StreamrecError, match="with its unit"):
        load(file)


def test_filters_and_pages(rig, monkeypatch):
    monkeypatch.setattr(store, "PAGE_VISITS", 2)
    start = rig.now
    rig.visit("Adelheid", seconds=100)
    rig.visit(face=ONE, camera="garden")
    rig.visit("Bo")
    for _ in range(3):  # at the same time, and still in view
        rig.appear()
    assert [visit.id for visit in rig.visits()] == [1, 2, 3, 4, 5, 6]
    assert who(rig, since=start + 50, until=start + 102) == ["Adelheid", 1]
    assert who(rig, camera="garden") == who(rig, stranger=1) == who(rig, verdict="unknown") == [1]
    assert who(rig, name="Bo") == who(rig, person=2) == who(rig, before=4, limit=1) == ["Bo"]
    assert [visit.end for visit in rig.visits(since=rig.now + 999)] == [None] * 3


def test_a_visit_that_a_killed_daemon_left_open_ends_when_it_was_last_heard_of(rig):
    rig.judge(track := rig.appear(), "Bo")
    rig.wait(60)
    rig.publish([rig.ledger.heartbeat(rig.now)])
    rig.wait(0)
    assert [visit.end for visit in ask(rig.config, History.listed, Filter())] == [None]
    rig.close()
    assert [v.end - v.start for v in ask(rig.config, History.listed, Filter())] == [60]
    rig.now += 500
    rig.restart()
    rig.wait(0)
    assert [visit.end - visit.start for visit in rig.visits()] == [60]
    left, exited = stored_events(rig)[-2:]
    assert (left.type, left.track, left.name, left.person) == ("left", track, "Bo", 2)
    assert (left, left.last_seen - left.first_seen) == (rig.sent[-2], 60)
    assert (exited.type, exited.visit, exited.name) == ("exited", left.visit, "Bo")
    rig.restart()
    rig.wait(0)
    assert stored_events(rig)[-1] == exited


def test_a_restart_keeps_the_diagnosis_and_the_reasons(rig):
    track = rig.appear()
    face = Presence("door", track, BOX, None, False, "dark", key_of(track))
    rig.tell(Scene(time=rig.now, camera="door", faces=(face,)))
    rig.leave(track)
    before = rig.ledger.endings("door", rig.now)
    rig.restart()
    assert rig.ledger.endings("door", rig.now) == before == [("unsure", "dark", rig.now)]
    assert [visit.flaw for visit in rig.visits()] == ["dark"]


@pytest.mark.parametrize("is_on", [True, False])
def test_a_name_that_a_user_gave_to_an_open_visit_stands(tmp_path, is_on):
    with Rig(tmp_path, is_on=is_on) as rig:
        rig.enrol(Ada=1, Bo=2)
        track = rig.appear()
        people.name_visits(rig.writer.history, [rig.sent[-1].visit], 2, "Bo")
        rig.judge(track)
        rig.judge(track, "Ada")
        rig.leave(track, "Ada")
        assert [(v.name, v.verdict, v.corrected) for v in rig.visits()] == [
            ("Bo", "identified", True)
        ]


def test_a_long_visit_is_plotted_from_end_to_end_with_few_points(rig):
    collector, track = MediaCollector("sface"), rig.appear()
    frame = Models("door", 0, (Track(1, BOX, True, None, 0, 0, 0),))
    for second in range(1000):
        about = {"time": float(second), "camera": "door"}
        face = Presence("door", track, BOX, None, False, "", key_of(track))
        score = Score(
            **about,
            track=track,
            box=BOX,
            candidates=(Candidate("Bo", 0.5),),
            threshold=1,
            evidence=1,
        )
        visitor = Visitor("door", key_of(track), BOX, "unsure")
        reports = [score, Scene(**about, faces=(face,), tracklets=(0,), visitors=(visitor,))]
        rig.tell(
            *(m for m in collector.add_to(reports, replace(frame, **about)) if m.type == "media")
        )
    rig.enrol(Adelheid=1, Al=2)
    scores = rig.writer.history.details(1)["scores"]
    times = [point["time"] for point in scores]
    assert (len(times), times[0], {point["closest"] for point in scores}) == (MAX_POINTS, 0, {"Al"})
    assert np.diff([*times, 1000]).max() < 3 * 1000 / MAX_POINTS
    rig.enrol(Adelheid=1)
    assert rig.writer.history.details(1)["scores"] == []


def test_attendance_counts_a_visit_past_midnight_on_both_days(tmp_path, berlin):
    with Rig(tmp_path) as rig:
        for start, seconds in ("2027-05-01 08:00", 60), ("2027-05-01 23:00", 7200):
            rig.now = berlin(start)
            rig.visit("Bo", seconds=seconds)
        rig.visit(face=ONE)
        sheet = rig.writer.history.attendance(Filter(), rig.now)
    assert [(row.day, row.first_seen, round(row.last_seen), row.visits) for row in sheet] == [
        ("2027-05-01", berlin("2027-05-01 08:00"), berlin("2027-05-02 00:00"), 2),
        ("2027-05-02", berlin("2027-05-02 00:00"), berlin("2027-05-02 01:00"), 1),
    ]


def test_a_limit_takes_whole_rows_of_the_attendance_sheet(rig):
    rig.now = start = parse_time("yesterday noon", rig.now)
    for name in "Bo", "Adelheid", "Bo":
        rig.visit(name)
    with opened(rig.path) as history:
        (row,) = history.attendance(Filter(limit=1))
        assert (row.name, row.first_seen, row.visits) == ("Bo", start, 2)
        assert history.attendance(Filter(limit=0)) == []
        for listing in history.attendance, history.strangers:
            with pytest.raises(StreamrecError, match="only for a list of visits"):
                listing(Filter(before=2))


def test_the_example_sheet_has_someone_who_was_in_view_when_the_daemon_was_killed(
    rig, tmp_path, monkeypatch
):
    rig.judge(mistaken := rig.appear(), "Adelheid")
    rig.judge(mistaken, previous="Adelheid")
    rig.judge(rig.appear(), "Bo")

    def subscriber(_, types, after):
        return nullcontext(event for event in stored_events(rig) if event.type in types)

    monkeypatch.setattr("streamrec.client.Subscriber", subscriber)
    monkeypatch.setattr("sys.argv", ["", "endpoint", str(sheet := tmp_path / "sheet.csv")])
    runpy.run_path(str(ATTENDANCE))["db"].close()
    assert [line.split(",")[1] for line in sheet.read_text().splitlines()] == ["name", "Bo"]


def test_a_list_that_is_empty_for_another_reason_than_that_nobody_came_says_so(rig, gallery):
    said = in_process("visits", "--since", "2999-01-01", "--gallery", gallery).stderr
    assert "2999-01-01 00:00:00 is still to come" in said
    assert "the history is off" not in said  # with no config, that is not known
    (file := gallery.with_name("streamrec.yaml")).write_text(
        f"{{gallery: {gallery}, cameras: {{door: 0}}}}"
    )
    for command in "visits", "strangers":
        assert "the history is off" in in_process(command, "--config", file).stderr


def test_a_stranger_keeps_their_number_across_cameras_and_restarts(rig):
    rig.visit(face=ONE)
    rig.visit(face=OTHER)
    rig.restart()
    rig.visit(face=ONE, camera="garden")
    assert who(rig) == [1, 2, 1]
    assert [e.stranger for e in rig.sent if e.type in ("unknown", "left")] == [1, 1, 2, 2, 1, 1]


def test_a_better_look_joins_two_numbers_and_the_higher_one_still_works(rig):
    rig.visit(face=ONE)
    track = rig.appear()
    rig.tell(media_of(track, THIRD))
    rig.judge(track)
    assert who(rig) == [1, 2]
    rig.tell(media_of(track, ONE))
    assert who(rig) == who(rig, stranger=2) == [1, 1]


def test_a_better_look_takes_a_visit_from_the_wrong_stranger(rig):
    rig.visit(face=ONE)
    rig.visit(face=OTHER)
    track = rig.appear()
    rig.tell(media_of(track, ONE))
    rig.judge(track)
    assert who(rig) == [1, 2, 1]
    rig.tell(media_of(track, OTHER))
    assert who(rig) == [1, 2, 2]
    rig.tell(media_of(track, THIRD))
    rig.visit(face=OTHER)
    assert who(rig) == [1, 2, 3, 2]


def test_one_visit_between_two_strangers_does_not_make_them_one(rig):
    for face in ONE, ONE, OTHER, OTHER, (ONE + OTHER) / np.linalg.norm(ONE + OTHER):
        rig.visit(face=face)
    assert who(rig)[:4] == [1, 1, 2, 2]


def test_someone_who_is_named_after_all_is_no_stranger(rig):
    rig.visit(face=ONE)
    people.name_visits(rig.writer.history, [1], 2, "Bo")
    rig.visit(face=ONE)
    assert who(rig) == ["Bo", 2]


def test_a_name_that_is_withdrawn_leaves_a_stranger(rig):
    rig.visit(face=ONE)
    track = rig.appear()
    rig.tell(media_of(track, ONE))
    rig.judge(track, "Bo")
    rig.judge(track, previous="Bo")
    assert who(rig) == [1, 1]


@pytest.mark.parametrize("name", ["Bo", None])
def test_a_picture_has_no_name_and_is_no_stranger_whatever_it_was_taken_for(rig, name):
    track = rig.appear()
    rig.tell(media_of(track, ONE))
    rig.judge(track, name)
    about = rig.about(track)
    rig.tell(Spoof(**about), media_of(track, ONE), Left(**about, name=name, spoof=True))
    rig.judge_visit(key_of(track), "spoof")
    assert [(v.verdict, v.name, v.stranger) for v in rig.visits()] == [("spoof", None, None)]
    assert [event.stranger for event in rig.sent[-2:]] == [None, None]
    assert rig.writer.history.strangers(Filter()) == []


def test_strangers_are_still_known_after_a_write_that_failed(rig, monkeypatch):
    def full(key, value):
        if key == "entry":
            raise StreamrecError("database or disk is full")

    rig.visit(face=ONE)
    track = rig.appear()
    rig.tell(media_of(track, THIRD))
    rig.judge(track)
    with monkeypatch.context() as patch, pytest.raises(StreamrecError):
        patch.setattr(rig.writer.file, "set_state", full)
        merge = (10**6, encode(media_of(track, ONE)))
        rig.writer.write(Batch(rig.ledger.run, (merge,)))
    rig.visit(face=THIRD)
    assert who(rig) == [1, 2, 2]


def test_a_verdict_in_a_track_s_first_frame_has_its_model(rig):
    method = recognisers.method(rig.config)
    track = Track(1, BOX, True, fit([np.array([ONE] * 8)], 2), 8, 8.0, 1.0)
    frame = Models("door", rig.now, (track,), method.embedder)
    rig.tell(*MediaCollector(method.embedder).add_to(Matcher(method, "a").handle(frame), frame))
    assert who(rig) == [1]


def test_a_rename_shows_in_past_visits(rig):
    rig.visit("Adelheid")
    rig.visit("Bo")
    rig.enrol(Eve=1, Bo=2)
    assert who(rig) == ["Eve", "Bo"]


def test_another_gallery_that_also_counts_from_1_takes_nobody_s_visits(rig):
    rig.enrol(Adelheid=1, Bo=2, Cy=3)
    for name in rig.people:
        rig.visit(name)
    log = [Change(10 + n, "enrolled", n) for n in (1, 2, 3)] + [Change(99, "forgotten", 3)]
    rig.tell(Roster(((1, "Zed"), (2, "Bo")), tuple(log)))
    assert [(v.name, v.person) for v in rig.visits()] == [
        ("Adelheid", None),
        ("Bo", 2),
        ("Cy", None),
    ]


def test_a_command_on_another_gallery_leaves_the_history_alone(rig, tmp_path):
    rig.visit("Bo")
    with Gallery(other := tmp_path / "other.db", create=True) as gallery:
        gallery.add("Zed", [], 2)
    config = Config(gallery=other, history={"path": rig.path})
    service.rename(config, "Zed", "Bo")
    done = service.forget(config, "Bo")
    assert (done.visits, "is another gallery's" in done.notes[0]) == (0, True)
    with pytest.raises(StreamrecError, match="nobody called"):
        service.forget(config, "Bo")
    assert [(visit.name, visit.person) for visit in rig.visits()] == [("Bo", 2)]


def test_whoever_is_in_view_when_a_history_is_begun_gets_a_visit(rig):
    rig.judge(rig.appear(), "Bo")
    rig.writer.file.rows("DELETE FROM visits")
    rig.enrol(Bo=2)
    rig.publish([rig.ledger.heartbeat(rig.now)])
    rig.wait(0)
    assert [(visit.name, visit.end) for visit in rig.visits()] == [("Bo", None)]


def test_a_merge_erases_nothing(rig):
    rig.visit("Adelheid")
    rig.enrol(heirs={1: 2}, Bo=2)
    assert who(rig) == ["Bo"]
    assert (rig.sent[-1].change, rig.sent[-1].heir) == ("forgotten", 2)


def test_nothing_is_left_of_someone_forgotten(rig):
    rig.visit("Adelheid", picture=picture("her face"))
    rig.visit("Bo", previous="Adelheid", runner_up=Candidate("Adelheid", 0.9))
    rig.enrol(Heidrun=1, Bo=2)
    track = rig.appear()
    rig.judge(track, "Heidrun")
    rig.visit("Bo", picture=picture("both in view"))
    rig.enrol(Bo=2)
    rig.judge(track, previous="Heidrun")
    rig.tell(media_of(track, ONE, picture("her face")))
    rig.leave(track)
    rig.writer.file.scrub()
    for trace in b"Adelheid", b"Heidrun", b"her face":
        assert trace not in rig.on_disk()
    # A snapshot that is no picture cannot be painted.
    assert [(v.name, v.has_face, v.has_snapshot) for v in rig.visits()][1] == ("Bo", True, False)
    assert who(rig) == ["Bo", "Bo"]
    assert [event.name for event in stored_events(rig) if isinstance(event, Identified)] == [
        "Bo"
    ] * 2


def test_a_name_that_was_on_its_way_when_a_command_erased_it_goes_too(rig):
    people.erase_person(rig.writer.history, 1)
    rig.visit("Bo", runner_up=Candidate("Adelheid", 0.9))
    rig.enrol(Bo=2)
    rig.writer.file.scrub()
    assert b"Adelheid" not in rig.on_disk()


def test_the_commands_work_with_no_daemon_and_no_config(tmp_path, gallery):
    def run(*arguments):
        return in_process(*arguments, "--gallery", gallery).stdout

    assert "the history is off" in refusal("visits", "--gallery", gallery)
    with Rig(tmp_path) as rig, Gallery(gallery) as enrolled:
        rig.tell(enrolled.roster())
        rig.people = {"Carl": (carl := enrolled.person("Carl"))}
        rig.now = parse_time("yesterday 12:00", rig.now)
        rig.visit("Carl", picture=picture("his face"))
        rig.visit(face=ONE, picture=picture("a stranger's face"))
        assert run("visits").splitlines()[2].endswith("stranger 1")
        assert 'mean "Carl"' in in_process("visits", "--name", "carl", "--gallery", gallery).stderr
        run("rename", "Carl", "=Zoë, O'Neil")
        assert ",\"'=Zoë, O'Neil\"," in run("visits", "--csv")
        assert json.loads(run("visits", "--daily", "--json"))["name"] == "=Zoë, O'Neil"
        assert json.loads(run("strangers", "--json"))["visits"] == 1
        assert "Erased 1 visit" in run("forget", "=Zoë, O'Neil")
        assert "with 1 visit" in run("strangers", "--erase", "1")
        for trace in "Carl", "O'Neil", "his face", "stranger's face", "visit-model":
            assert trace.encode() not in rig.on_disk()
        assert "no stranger 1" in refusal("strangers", "--erase", "1", "--gallery", gallery)
        rig.restart()
        rig.tell(enrolled.roster())
        assert (rig.sent[-1].change, rig.sent[-1].person) == ("forgotten", carl)


@pytest.mark.parametrize("strangers", [True, False], ids=["by models", "by pictures"])
def test_forgetting_takes_the_visits_on_which_they_had_no_name(tmp_path, gallery, strangers):
    def visit(clips, is_judged):
        views = [Sighting(n, load_view(view)) for n, view in enumerate(clips[0].views[:2])]
        model = encode(VisitModel("sface", studio.fitter().fit(clips).models[0], 1.0))
        rig.tell(Media(key_of(track := rig.appear()), tuple(map(pack, views)), model=model))
        if is_judged:
            rig.judge(track)
        rig.leave(track)

    in_process("enroll", "Grace", samples.woman(), "--gallery", other := tmp_path / "other.db")
    with Rig(tmp_path, strangers=strangers) as rig, Gallery(gallery) as his, Gallery(other) as hers:
        for is_judged in True, False:
            visit(hers.clips(hers.person("Grace")), is_judged)
            visit(his.clips(his.person("Carl")), is_judged)
        assert "Erased 2 visits" in in_process("forget", "Carl", "--gallery", gallery).stdout
        assert [(v.id, v.verdict) for v in rig.visits()] == [(1, "unknown"), (3, "unsure")]


def test_people_keep_their_ids_when_a_lost_gallery_is_restored(gallery, tmp_path):
    with Gallery(gallery) as before:
        before.add("Dora", before.clips(before.person("Carl")))
        before.forget("Carl")
        roster = before.roster()
    in_process("export", "--gallery", gallery, tmp_path / "backup.db")
    gallery.unlink()
    in_process("restore", "--gallery", gallery, tmp_path / "backup.db")
    with Gallery(gallery) as after:
        assert after.roster().members == roster.members


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_restore_gives_nobody_s_visits_away_and_erases_none(tmp_path, enrolled, is_lost):
    """Both galleries counted from 1."""
    with Gallery(enrolled) as source:
        clips = source.clips(source.person("Carl"))
    for file, name in ("people.db", "Ada"), ("backup.db", "Bob"):
        with Gallery(tmp_path / file, create=True) as gallery:
            gallery.add(name, clips, 1)
    with Rig(tmp_path) as rig:
        with Gallery(rig.config.gallery) as gallery:
            rig.tell(gallery.roster())
        rig.visit("Ada")
        if is_lost:
            rig.config.gallery.unlink()
        said = in_process("restore", tmp_path / "backup.db", "--force", "-g", rig.config.gallery)
        with Gallery(rig.config.gallery) as gallery:
            rig.tell(gallery.roster())
            assert who(rig) == ["Ada"]
            assert who(rig, person=gallery.person("Bob")) == []
        assert is_lost or "Ada" in said.stderr
        assert "Erased 1 visit" in in_process("forget", "Ada", "-g", rig.config.gallery).stdout


def test_a_history_in_format_1_still_opens_whole(tmp_path):
    shutil.copy(FORMAT_1, tmp_path / "people.history.db")
    with Rig(tmp_path, keep="100y") as rig:
        history, tracks = rig.writer.history, [visit.track for visit in rig.visits()]
        assert who(rig) == ["Zoë", 1, 1]
        assert history.picture("face", tracks[0]) == b"first"
        assert history.picture("snapshot", tracks[1]) == b"second"
        assert history.views(3)[0].landmarks == ((1, 1),) * 5
        assert [event.type for event in stored_events(rig)][:3] == [
            "appeared",
            "identified",
            "left",
        ]
        rig.now = history.visit(3).end + 60
        rig.visit(face=ONE)
        assert who(rig) == ["Zoë", 1, 1, 1]


@pytest.mark.parametrize("is_writable", [True, False])
def test_the_histories_that_releases_wrote_open_whole(tmp_path, monkeypatch, is_writable):
    if not (files := sorted(SHARED.glob("released/*/people.history.db"))):
        pytest.skip("needs the files that released versions stored")
    if not is_writable:  # as root can write anything
        monkeypatch.setattr("os.access", lambda _, mode: mode != os.W_OK)
    for file in files:
        (folder := tmp_path / file.parent.name).mkdir()
        for name in "people.db", file.name:
            shutil.copyfile(file.with_name(name), folder / name)
        with closing(sqlite3.connect(folder / file.name)) as sql:
            snapshots = {jpeg for (jpeg,) in sql.execute("SELECT jpeg FROM snapshots")}
        config = write_config(folder / "streamrec.yaml", gallery="people.db", history="100y")
        printed = in_process("visits", "--json", "--pictures", folder / "out", "-c", config).stdout
        then, now = (
            [*map(json.loads, text.splitlines())]
            for text in (file.with_name("visits.json").read_text(), printed)
        )
        assert all(old.items() <= new.items() for old, new in zip(then, now, strict=True))
        assert {path.read_bytes() for path in folder.glob("out/*snapshot.jpg")} == snapshots
        assert ((folder / file.name).read_bytes() != file.read_bytes()) == is_writable
        if is_writable:
            in_process("rename", "Ada", "Eve", "-c", config)
            first = json.loads(in_process("visits", "--json", "-c", config).stdout.splitlines()[0])
            assert (first["name"], first["person"]) == ("Eve", then[0]["person"])


def test_other_files_and_newer_formats_are_refused(tmp_path, gallery):
    with pytest.raises(StreamrecError, match="not a streamrec history"):
        HistoryFile(gallery)
    with Rig(tmp_path) as rig:
        rig.writer.file.rows(f"PRAGMA user_version = {len(HistoryFile.MIGRATIONS) + 1}")
    with pytest.raises(StreamrecError, match="needs a newer streamrec"):
        HistoryFile(rig.path)
    rig.path.write_text("rubbish" * 999)
    with pytest.raises(StreamrecError, match="Move it away"):
        HistoryFile(rig.path)
