"""`replay` of videos and archives, its pace and endpoint, and `--expect`."""

import json
import pickle
import shutil
import subprocess
import time

import av
import pytest

from harness.commands import COMMAND, in_process, names, refusal, replay, streamrec
from harness.daemon import TIMEOUT_S, Listener, write_config
from streamrec.client.local import events_address
from streamrec.config import load
from streamrec.errors import StreamrecError
from streamrec.gallery import Gallery
from streamrec.protocol.codec import as_dict
from streamrec.protocol.events import CameraChanged
from streamrec.replay import player
from streamrec.replay.archive import gather
from streamrec.replay.expectation import Expectation
from streamrec.replay.player import playing_out


@pytest.fixture(scope="module")
def events(enrolled, footage):
    return replay(enrolled, footage.man)


@pytest.fixture
def expect(tmp_path, events):
    """Compares the man's replay with these events."""

    def verify(expected, actual=events):
        path = tmp_path / "expected.jsonl"
        path.write_text("".join(json.dumps(event) + "\n" for event in expected))
        return Expectation(path).verify([], actual)

    return verify


def changed(events, kind, **fields):
    return [event | fields if event["type"] == kind else event for event in events]


def test_a_video_is_one_visit_between_its_camera_events(events):
    assert [e["type"] for e in events] == ["camera", "appeared", "identified", "left", "camera"]
    assert names(events) == ["Carl"]


def test_each_file_of_an_archive_gives_what_it_would_alone(
    tmp_path, enrolled, footage, events, minifasnet
):
    shutil.copy(footage.woman, tmp_path / "a.jpg")
    shutil.copy(footage.man, tmp_path)
    (tmp_path / "broken.mp4").write_text("no video")
    (tmp_path / "notes.txt").write_text("a stray file")
    result = streamrec("replay", "-g", enrolled, footage.man, tmp_path)
    together = [json.loads(line) for line in result.stdout.splitlines()]
    copied = [event | {"file": str(tmp_path / footage.man.name)} for event in events]
    assert together == [*events, *replay(enrolled, tmp_path / "a.jpg"), *copied]
    assert {event["file"] for event in events} == {str(footage.man)}
    stray, note = result.stderr.splitlines()
    assert "skipped notes.txt" in stray and "skipped" in note and "broken.mp4" in note


def test_with_no_gallery_nobody_is_named_and_none_is_made(tmp_path, footage):
    result = in_process("replay", "-g", tmp_path / "none.db", footage.man)
    kinds = [json.loads(line)["type"] for line in result.stdout.splitlines()]
    assert kinds == ["camera", "appeared", "unknown", "left", "camera"]
    assert "nobody is enrolled in" in result.stderr
    assert not list(tmp_path.iterdir())


def test_the_work_can_be_spread_by_a_map_that_pickles(config, footage):
    def elsewhere(function, jobs):
        for job in jobs:
            work, argument = pickle.loads(pickle.dumps((function, job)))
            yield pickle.loads(pickle.dumps(work(argument)))

    jobs = player.prepare(gather([str(footage.man), str(footage.woman)], config).sources, config)
    here = [list(reports) for reports in player.replay(jobs)]
    config.gallery.unlink()  # another machine would not have it
    assert list(player.replay(jobs, elsewhere)) == here
    assert all(here)


def test_a_file_can_be_replayed_as_a_configured_camera(tmp_path, enrolled, footage):
    door = {"source": "rtsp://127.0.0.1:9/door", "masks": [[0.1, 0, 0.9, 1]]}
    file = write_config(tmp_path / "streamrec.yaml", cameras={"door": door})
    events = replay(enrolled, footage.man, "--config", file, "--camera", "door")
    assert [(e["type"], e["camera"]) for e in events] == [("camera", "door")] * 2
    with pytest.raises(StreamrecError, match=r'no camera "gate"\. It has: door'):
        gather([str(footage.man)], load(file), "gate")


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["missing.mp4"], "No such file"),
        (["junk.mp4"], "not a video"),
        (["junk.mcap"], "not a recording"),
        (["empty"], "holds no video"),
        (["--as-recorded"], "takes only recordings"),
        (["--expect", "junk.mp4"], "line 1 is not an event"),
        (["--annotate", "out.nonsense"], "out.nonsense"),
        (["--annotate", "junk.mp4"], "junk.mp4: exists already"),
    ],
)
def test_a_failed_replay_prints_one_line_and_no_event(
    tmp_path, enrolled, footage, arguments, problem
):
    (tmp_path / "empty").mkdir()
    for name in ("junk.mp4", "junk.mcap"):
        (tmp_path / name).write_text("junk")
    # Without their models, these two would warn.
    config = write_config(tmp_path / "c.yaml", gallery=enrolled, liveness=False, bodies=False)
    assert problem in refusal("replay", "-c", config, footage.man, *arguments, cwd=tmp_path)


def test_annotate_writes_every_frame_and_still_prints(tmp_path, enrolled, footage, events):
    assert replay(enrolled, footage.man, "--annotate", tmp_path / "out.mp4") == events
    with av.open(str(tmp_path / "out.mp4")) as video:
        assert len(list(video.decode(video=0))) == 120


def test_any_name_is_printed_in_a_c_locale(gallery, footage):
    with Gallery(gallery) as people:
        people.rename("Carl", "Карл 李")
    plain = {"LC_ALL": "C", "PYTHONUTF8": 0, "PYTHONCOERCECLOCALE": 0}
    output = streamrec("replay", "-g", gallery, footage.man, env=plain, encoding="utf-8").stdout
    assert names(map(json.loads, output.splitlines())) == ["Карл 李"]


def test_a_closed_pipe_ends_it_quietly(enrolled, footage, minifasnet):
    command = [*COMMAND, "replay", "-g", enrolled, footage.man]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_late_subscriber_gets_every_event_of_every_file(tmp_path, enrolled, footage, minifasnet):
    file = write_config(tmp_path / "streamrec.yaml", events="events", gallery=enrolled)
    command = [*COMMAND, "replay", "--config", file, "--publish", footage.man, footage.woman]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert b"waiting for a subscriber" in process.stderr.readline()
        listener = Listener(events_address(load(file)))
        with listener.subscriber:
            printed = [
                json.loads(line) for line in process.communicate(timeout=TIMEOUT_S)[0].splitlines()
            ]
            listener.ever("camera", camera=footage.woman.stem, up=False)
    heard = [as_dict(item) for item in listener.heard if item.type != "connection"]
    assert {line.pop("file") for line in printed} == {str(footage.man), str(footage.woman)}
    assert json.loads(json.dumps(heard)) == printed
    assert names(printed) == ["Carl"]


@pytest.mark.parametrize(("paced", "given"), [(True, [0, 0.5, 60]), (False, [0, 0, 0])])
def test_the_pace_is_the_sources_own_or_none(config, monkeypatch, paced, given):
    naps = []
    monkeypatch.setattr(time, "monotonic", lambda: sum(naps))
    monkeypatch.setattr(time, "sleep", naps.append)
    reports = [CameraChanged(time=t, camera="door", up=True, reason="") for t in (7, 7.5, 67)]
    with playing_out(config, paced, publish=False) as playout:
        assert [sum(naps) for _ in playout.give(reports)] == pytest.approx(given)


def test_expect_fails_the_command_with_a_readable_difference(tmp_path, enrolled, footage, events):
    path = tmp_path / "expected.jsonl"
    path.write_text("\n".join(map(json.dumps, changed(events, "identified", name="Ada"))))
    result = in_process("replay", "-g", enrolled, footage.man, "--expect", path, check=False)
    assert result.returncode == 1
    assert 'identified: name: expected "Ada", got "Carl"' in result.stderr


def test_ids_and_rounding_make_no_difference(expect, events):
    def rounded(event):
        near = {key: event[key] + 0.01 for key in ("time", "distance") if key in event}
        box = {"box": [side + 1 for side in event["box"]]} if "box" in event else {}
        return event | near | box | {"run": "other", "seq": 9, "track": "another"}

    assert expect(map(rounded, events)).endswith("compared: 5")


def test_unix_times_are_held_as_tightly_as_a_files(expect, events):
    live = [event | {"time": event["time"] + 1.8e9} for event in events]
    assert expect(live)
    for actual in (events, live):
        with pytest.raises(StreamrecError, match="left: time"):
            expect(changed(live, "left", time=live[-2]["time"] + 1), actual)


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        (lambda e: changed(e, "identified", distance=e[2]["distance"] + 0.1), "distance: expected"),
        (lambda e: changed(e, "identified", angles=[]), "angles: expected"),
        (lambda e: changed(e, "identified", distances={"gap": 9}), "distances: expected"),
        (lambda e: changed(e, "identified", type="unknown", name=None), "expected unknown"),
        (lambda e: changed(e, "appeared", box=[0, 0, 50, 50]), "box: expected"),
        (lambda e: changed(e, "left", track="another"), "expected left"),
        (lambda e: e[:2] + e[3:], 'expected nothing, got identified "Carl"'),
        (lambda e: e + e[1:4], "expected appeared at .*, got nothing"),
        (lambda e: [], "expected nothing, got camera up"),
    ],
)
def test_a_real_difference_is_named(expect, events, change, difference):
    with pytest.raises(StreamrecError, match=difference):
        expect(change(events))


def test_the_order_between_cameras_makes_no_difference(expect, events):
    hall = [event | {"camera": "hall"} for event in events]
    mixed = [event for pair in zip(hall, events, strict=True) for event in pair]
    assert expect(events + hall, mixed).endswith("compared: 10")
