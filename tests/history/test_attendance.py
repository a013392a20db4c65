"""Ins, outs and hours, from events that go through the history."""

import csv
import json
import random
from datetime import date, datetime, timedelta

import pytest

from harness.commands import in_process, streamrec
from harness.daemon import write_config
from harness.history import Rig
from streamrec.history import Filter, people
from streamrec.history.times import midnight


@pytest.fixture
def office(tmp_path, berlin):
    with Rig(tmp_path, keep="100y") as rig:
        yield rig


def passes(rig, name, moment, direction, camera="door"):
    """An in begins at that moment, and an out ends at it."""
    rig.now = moment - 4 * (direction == "out")
    key = rig.enter(camera)
    rig.judge_visit(key, "identified", name)
    rig.wait(4)
    rig.exit(key, direction=direction)


def daily(rig, *options, via=in_process):
    file = write_config(rig.path.with_name("c.yaml"), gallery=rig.config.gallery, history="100y")
    return via("visits", "--daily", "--config", file, *options)


def at(text):
    """As in "2 09:00", of March 2026."""
    return datetime.fromisoformat(f"2026-03-0{text}").timestamp()


def sheet(rig, story, now="9 00:00", **filters):
    """`story` is as in "2 09:00 in, 2 17:00 out". Gives the hours, or the flags, of each day."""
    for step in story.split(", "):
        time, _, direction = step.rpartition(" ")
        passes(rig, "Ada", at(time), None if direction == "seen" else direction)
    wanted = Filter(**{key: at(time) for key, time in filters.items()})
    rows = rig.writer.history.attendance(wanted, at(now))
    assert not any(row.flags and row.hours for row in rows)
    return {int(row.day[-2:]): ", ".join(row.flags) or row.hours for row in rows}


def test_a_weeks_hours_of_fifteen_people_with_one_missed_exit(office):
    names, dice, steps, truth = [f"Person {n}" for n in range(15)], random.Random(1), [], {}
    office.enrol(**{name: n for n, name in enumerate(names, 1)})
    for day in (date(2026, 3, 2) + timedelta(n) for n in range(5)):
        for name in names:
            hours = (8, 12, 13, 17) if dice.random() < 0.6 else (8, 17)
            times = [midnight(day) + 3600 * hour + dice.randrange(3000) for hour in hours]
            truth[str(day), name] = (sum(times[1::2]) - sum(times[::2])) / 3600
            if (day.day, name) == (4, "Person 7"):
                times.pop()
            steps += [(time, name, "in", "gate") for time in times[::2]]
            steps += [(time + 25, name, "in", "hall") for time in times[::2]]
            steps += [(time - 25, name, "out", "hall") for time in times[1::2]]
            steps += [(time, name, "out", "gate") for time in times[1::2]]
            steps.append((midnight(day) + 10 * 3600, name, None, "kitchen"))
    for time, name, direction, camera in sorted(steps):
        passes(office, name, time, direction, camera)
    week = "--since", "2026-03-02", "--until", "2026-03-09"
    lines = daily(office, *week, "--json", via=streamrec).stdout.splitlines()
    rows = {(row["day"], row["name"]): row for row in map(json.loads, lines)}
    missed = rows.pop(("2026-03-04", "Person 7"))
    assert (missed["hours"], missed["flags"]) == (None, ["missing out"])
    del truth["2026-03-04", "Person 7"]
    assert {key: row["hours"] for key, row in rows.items()} == pytest.approx(truth, abs=1 / 3600)
    assert not any(row["flags"] for row in rows.values())
    table = csv.DictReader(daily(office, *week, "--csv").stdout.splitlines())
    hours = {(row["day"], row["name"]): float(row["hours"]) for row in table if not row["flags"]}
    assert hours == pytest.approx(truth, abs=1 / 3600)
    (line,) = [line for line in daily(office, *week).stdout.splitlines() if "missing" in line]
    assert line.startswith("2026-03-04  Person 7") and line.endswith("missing out")


@pytest.mark.parametrize(
    ("evening", "morning", "hours"),
    [("2026-03-28", "2026-03-29", 5), ("2026-10-24", "2026-10-25", 7)],
)
def test_a_night_shift_over_a_clock_change(office, berlin, evening, morning, hours):
    passes(office, "Ada", berlin(f"{evening} 22:00"), "in")
    passes(office, "Ada", berlin(f"{morning} 06:00"), "out")
    rows = [*csv.DictReader(daily(office, "--csv").stdout.splitlines())]
    assert [(row["day"], row["ins"], row["outs"], float(row["hours"])) for row in rows] == [
        (evening, "22:00", "", 2),
        (morning, "", "06:00", hours),
    ]
    assert json.loads(daily(office, "--day", morning, "--json").stdout)["hours"] == hours


@pytest.mark.parametrize(
    ("story", "expected"),
    [
        ("2 17:00 out, 3 09:00 in, 3 17:00 out", {2: "missing in", 3: 8}),
        ("2 09:00 in, 3 17:00 out", {2: "missing out", 3: "missing in"}),
        ("2 09:00 in, 2 13:00 in, 2 17:00 out", {2: "missing out"}),
        ("2 09:00 in, 2 12:00 out, 2 17:00 out", {2: "missing in"}),
        ("2 09:00 in, 2 09:00:30 out, 2 09:01 in, 2 10:00:30 out", {2: 1}),
        ("2 09:00 seen, 2 17:00 seen", {2: None}),
        ("2 22:00 in, 3 00:00 out", {2: 2, 3: 0}),
        ("8 09:00 in", {8: "still in"}),
        ("8 09:00 in, 8 13:00 in", {8: "missing out, still in"}),
        ("8 07:00 in", {8: "missing out"}),
    ],
)
def test_nothing_is_guessed(office, story, expected):
    assert sheet(office, story, now="8 23:30") == expected


def test_the_table_of_visits_says_which_way_they_went(office):
    sheet(office, "2 09:00 in, 2 12:00 seen, 2 17:00 out")
    lines = in_process("visits", "--gallery", office.config.gallery).stdout.splitlines()
    assert [line.split()[-1] for line in lines] == ["WENT", "in", "Ada", "out"]


def test_a_night_shift_that_goes_on_is_on_both_days(office):
    assert sheet(office, "2 22:00 in", now="3 02:00") == {2: "still in", 3: "still in"}


def test_someone_who_is_only_seen_on_a_day_with_a_doorway_is_flagged(office):
    passes(office, None, at("2 08:00"), "in")
    assert sheet(office, "2 10:00 seen") == {2: "no in or out"}


def test_a_stay_that_reaches_past_the_times_asked_for_counts_within_them(office):
    assert sheet(office, "2 09:00 in, 2 17:00 out", since="2 12:00", until="2 13:30") == {2: 1.5}


def test_a_day_whose_morning_has_expired_has_no_hours(tmp_path, berlin):
    with Rig(tmp_path, keep="2d") as rig:
        day = midnight(date.today() + timedelta(2))
        for hour, direction in zip((8, 12, 13, 17, 33, 34), ["in", "out"] * 3, strict=True):
            passes(rig, "Ada", day + 3600 * hour, direction)
        assert [row.hours for row in rig.writer.history.attendance(Filter(), rig.now)] == [8, 1]
        rig.now = day + 3600 * (48 + 12.5)
        rig.prune()
        rows = rig.writer.history.attendance(Filter(), rig.now)
    assert [(row.hours, row.flags) for row in rows] == [(None, ["partly expired"]), (1, [])]


def test_the_hours_follow_a_correction(office):
    office.enrol(Ada=1, Bo=2)
    passes(office, "Ada", at("2 09:00"), "in")
    passes(office, "Bo", at("2 17:00"), "out")
    history = office.writer.history
    assert [row.flags for row in history.attendance(Filter())] == [["missing out"], ["missing in"]]
    people.judge(history.file, 2, "identified", people.row_of(history.file, 1, "Ada"))
    assert [(row.name, row.hours) for row in history.attendance(Filter())] == [("Ada", 8)]
