"""What expires and when, whatever the machine's date does, and what is kept only in memory."""

import json
import stat
from contextlib import closing

import pytest

from harness.commands import in_process
from harness.daemon import write_config
from harness.history import ONE, Rig, picture, who
from streamrec.history import Filter, History, ask, people
from streamrec.history.database import HistoryFile
from streamrec.history.writer import RECENT_VISITS

HOUR, DAY, YEAR = 3600, 86400, 365 * 86400


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path, keep="1h") as rig:
        rig.enrol(Adelheid=1, Bo=2)
        yield rig


def pass_time(path, seconds):
    """As if the file's clock had been noted that much earlier."""
    with closing(HistoryFile(path)) as file:
        *clocks, stamp = json.loads(file.state("clock"))
        file.set_state("clock", json.dumps([*clocks, stamp + seconds]))


def test_what_expires_is_erased_and_the_stranger_with_it(rig):
    rig.visit(face=ONE, picture=picture("old face"))
    rig.now += 3000
    rig.visit("Bo", picture=picture("new face"))
    assert b"old face" in rig.on_disk()
    rig.now += 1000
    rig.prune()
    assert b"old face" not in rig.on_disk()
    assert b"new face" in rig.on_disk()
    rig.visit(face=ONE)
    assert who(rig) == ["Bo", 2]


def test_the_files_keep_to_their_size_and_the_newest_visits_stay(tmp_path):
    with Rig(tmp_path, max_size="2MB") as rig:
        for number in range(60):
            rig.visit("Bo", picture=picture(f"face {number} ", 40_000))
            rig.prune()
            assert len(rig.on_disk()) < 2_000_000
        kept = [visit.id for visit in rig.visits()]
        assert kept == list(range(kept[0], 61))
        assert len(kept) > 15
        assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()} == {0o600}


@pytest.mark.parametrize("error", [YEAR, 30 * DAY, -YEAR, -56 * YEAR])
@pytest.mark.parametrize("then", [lambda _: None, Rig.restart], ids=["running", "restarted"])
def test_a_date_that_jumps_erases_nothing_and_keeps_nothing_for_ever(rig, error, then):
    rig.visit("Adelheid")
    rig.date_error = error
    then(rig)
    rig.prune()
    rig.now += HOUR / 2
    rig.visit("Bo")
    rig.date_error = 0
    rig.prune()
    assert sorted(who(rig)) == ["Adelheid", "Bo"]
    for left in ["Bo"], []:
        rig.now += 0.6 * HOUR
        rig.prune()
        assert who(rig) == left
    assert rig.writer.backlog(0, rig.now).events == ()


@pytest.mark.parametrize("error", [YEAR, -56 * YEAR])
def test_a_board_with_no_clock_loses_nothing_at_a_boot(rig, error):
    rig.visit("Bo")
    for _ in range(3):
        rig.date_error = error
        rig.reboot()
        rig.prune()
        rig.now += 60
        rig.date_error = 0  # the network has told it the time
        rig.prune()
    assert who(rig) == ["Bo"]
    rig.now += HOUR
    rig.prune()
    assert who(rig) == []


def test_the_time_for_which_the_machine_was_off_counts(rig):
    rig.visit("Bo")
    rig.now += 30 * DAY
    rig.reboot()
    rig.prune()
    assert who(rig) == []


@pytest.mark.parametrize("keys", [{}, {"history": "1s"}], ids=["off", "shorter"])
def test_with_no_daemon_a_command_lets_it_expire_by_the_period_last_set(rig, tmp_path, keys):
    rig.visit("Bo", picture=picture("his face"))
    rig.appear()  # and is left open
    rig.close()
    config = write_config(tmp_path / "streamrec.yaml", gallery="people.db", **keys)
    for left in 2, 0:
        pass_time(rig.path, 0.6 * HOUR)
        assert len(in_process("visits", "--json", "-c", config).stdout.splitlines()) == left
    assert b"his face" not in rig.on_disk()


def test_a_visit_that_ended_while_the_history_was_off_is_closed_and_expires(rig):
    rig.leave(rig.appear())
    rig.writer.file.rows("UPDATE visits SET open = 1")
    rig.turn_on()
    rig.wait(0)
    assert rig.visits()[0].end is not None
    rig.now += HOUR + 1
    rig.prune()
    assert rig.visits() == []


def test_with_the_history_off_the_last_visits_are_in_memory_and_in_no_file(tmp_path):
    with Rig(tmp_path, is_on=False) as rig:
        in_view = rig.appear()
        tracks = [rig.visit(face=ONE, picture=b"a face") for _ in range(RECENT_VISITS + 20)]
        rig.prune()
        assert [visit.track for visit in rig.visits()] == [in_view, *tracks[20:]]
        assert {(v.stranger, v.has_face) for v in rig.visits()[1:]} == {(None, True)}
        assert list(tmp_path.iterdir()) == []
        numbers = {visit.id for visit in rig.visits()}
        rig.restart()
        rig.visit()
        assert [visit.id in numbers for visit in rig.visits()] == [False]


def test_pictures_that_are_not_to_be_stored_are_in_memory_as_long_as_their_visit(tmp_path):
    with Rig(tmp_path, keep="1h", pictures=False, strangers=False) as rig:
        tracks = [rig.visit(face=ONE, picture=picture("a face")) for _ in range(2)]
        assert {(v.verdict, v.stranger, v.has_face) for v in rig.visits()} == {
            ("unknown", None, True)
        }
        assert not any(visit.has_face for visit in ask(rig.config, History.listed, Filter()))
        assert b"a face" not in rig.on_disk()
        assert b"visit-model" not in rig.on_disk()
        ask(rig.config, people.erase_visits, [1])
        assert [bool(rig.writer.settle().picture("face", track)) for track in tracks] == [
            False,
            True,
        ]
        rig.now += HOUR
        rig.prune()
        assert rig.writer.file.rows("SELECT 1 FROM views UNION SELECT 1 FROM snapshots") == []
