"""`record` beside a real daemon, and what `replay` makes of its files."""

import json
import re
import resource
import signal
import stat
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from mcap.reader import make_reader

from harness.commands import COMMAND, in_process, names, refusal, replay, streamrec
from harness.daemon import TIMEOUT_S, Daemon, looped, until, write_config
from harness.rtsp import free_port
from streamrec.client.subscriber import VISIT_TYPES, Resumption
from streamrec.config import Config
from streamrec.errors import StreamrecError
from streamrec.gallery import Gallery
from streamrec.protocol.codec import as_dict
from streamrec.protocol.events import Backlog, CameraChanged, Event, Scene, Visiting
from streamrec.protocol.messages import Crops
from streamrec.publishing.ledger import Ledger
from streamrec.replay import recording
from streamrec.replay.archive import gather
from streamrec.replay.expectation import Expectation
from streamrec.replay.player import played, prepare
from streamrec.replay.recorded import published, spans
from streamrec.replay.recording import PUBLISHED, TAPPED, Outline, Recorder, Recording

# Never make this file again: it stands for the recordings that users have kept.
FORMAT_1 = Path(__file__).parent / "recordings" / "format-1.mcap"
PASSWORD = "s3cret-w0rd"


@contextmanager
def recorder(config, path, *options, **popen):
    command = [*COMMAND, "record", "--config", config, path, *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **popen) as process:
        try:
            assert "waiting for a daemon" in process.stderr.readline()
            yield process
        finally:
            process.kill()


def recorded(path, kind, **fields):
    with suppress(StreamrecError):  # its first bytes may not be written yet
        events = map(as_dict, Recording(path).outline.published)
        return [e for e in events if e["type"] == kind and fields.items() <= e.items()]
    return []


def events_of(path, gallery, kind=Event):
    config = Config(gallery=gallery)
    (job,) = prepare(gather([str(path)], config).sources, config)
    return [as_dict(report) for report in played(job) if isinstance(report, kind)]


def verify(path, gallery, expected=None):
    expectation, events = Expectation(expected or path), events_of(path, gallery, Event | Visiting)
    return expectation.verify(
        [Recording(path)], [e for e in events if e["type"] in expectation.types]
    )


def compared(path, gallery, expected):
    return int(re.search(r"events compared: (\d+)", verify(path, gallery, expected))[1])


def fill_the_disk_at(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.fixture(scope="module")
def run(tmp_path_factory, enrolled, clip):
    """One run of a daemon, recorded in five ways. Carl stays at the door and passes the hall."""
    folder = tmp_path_factory.mktemp("run")
    dead = f"rtsp://viewer:{PASSWORD}@127.0.0.1:{free_port()}/gate"
    cameras = {"door": looped(clip), "hall": looped(clip), "gate": dead}
    keys = {"events": "events", "gallery": enrolled, "cameras": cameras}
    config = write_config(folder / "streamrec.yaml", **keys)
    paths = {way: folder / f"{way}.mcap" for way in ("whole", "late", "killed", "full", "limited")}
    with (
        recorder(config, paths["whole"], umask=0) as whole,
        recorder(config, paths["killed"]) as killed,
        recorder(config, paths["full"], preexec_fn=fill_the_disk_at(1_500_000)) as full,
        recorder(config, paths["limited"], "--max-size", "1200kB") as limited,
        Daemon(folder, **keys) as daemon,
    ):
        until(lambda: recorded(paths["killed"], "identified", camera="door"))
        killed.kill()
        with recorder(config, paths["late"]) as late:
            until(lambda: len(recorded(paths["late"], "scene", camera="door")) > 8)
            late.terminate()
            assert late.wait(TIMEOUT_S) == 0
        endings = [(p.wait(TIMEOUT_S), p.stderr.read()) for p in (full, limited)]
        daemon.events.ever("identified", camera="hall")
        daemon.reload(cameras={"door": looped(clip), "gate": dead})
        daemon.events.ever("camera", camera="hall", up=False)
        daemon.stop()
        daemon.events.ever("camera", camera="door", up=False)
        until(lambda: recorded(paths["whole"], "camera", camera="door", up=False))
        whole.send_signal(signal.SIGINT)
        assert whole.wait(TIMEOUT_S) == 0
        live = [as_dict(item) for item in daemon.events.heard if isinstance(item, Event)]
    (folder / "live.jsonl").write_text("".join(json.dumps(event) + "\n" for event in live))
    return SimpleNamespace(
        **paths, live=live, lines=folder / "live.jsonl", disk=endings[0], limit=endings[1]
    )


def test_a_replay_gives_the_live_events_of_every_camera(run, enrolled):
    events = replay(enrolled, run.whole, "--expect", run.whole)
    assert names(events) == ["Carl", "Carl"]
    for camera in ("door", "hall", "gate"):
        again, live = (
            [(e["type"], e.get("name"), e.get("distance")) for e in side if e["camera"] == camera]
            for side in (events, run.live)
        )
        assert again == live
    assert compared(run.whole, enrolled, run.lines) == len(run.live)


def test_a_replay_gives_the_live_visits_and_their_bodies(run, enrolled, body_models):
    def told(events):
        keys = "camera", "type", "verdict", "name", "box"
        return sorted([event[key] for key in keys] for event in events)

    live = [e for kind in VISIT_TYPES for e in recorded(run.whole, kind)]
    assert told(events_of(run.whole, enrolled, Visiting)) == told(live)
    visitors = [v for scene in recorded(run.whole, "scene") for v in scene["visitors"]]
    assert any(visitor["name"] == "Carl" and visitor["body"] for visitor in visitors)


@pytest.mark.slow
def test_a_daemon_that_learns_is_replayed_exactly(gallery, minifasnet, clip, tmp_path):
    def visit():
        daemon.reload(cameras={"door": looped(clip)})
        key = daemon.events.expect("identified", checked=True).visit_key
        daemon.reload(cameras={})
        daemon.events.expect("exited", visit_key=key)
        return key

    def learnt():
        with Gallery(gallery) as people:
            return len(people.learnt(people.person("Carl")))

    keys = {"events": "events", "gallery": gallery, "learn": True, "bodies": False}
    path = tmp_path / "learning.mcap"
    with Daemon(tmp_path, types=("identified", "exited"), **keys) as daemon:
        daemon.ready()
        visit()
        until(learnt, "the lesson")
    with (
        recorder(config := tmp_path / "streamrec.yaml", path) as recording,
        Daemon(tmp_path, types=("identified", "exited"), **keys) as daemon,
    ):
        daemon.ready()
        *_, last = (visit() for _ in range(3))
        until(lambda: recorded(path, "exited", visit_key=last))
        recording.terminate()
        assert recording.wait(TIMEOUT_S) == 0
    again = replay(gallery, path, "--config", config, "--expect", path)
    distances = [event["distance"] for event in again if event["type"] == "identified"]
    assert distances == [event["distance"] for event in recorded(path, "identified")]
    assert len(distances) >= 3 and learnt() == 1


def as_recorded(path):
    nothing = {"STREAMREC_MODELS": path.parent / "no-models"}
    result = streamrec("replay", "--as-recorded", "-g", "none.db", path, env=nothing)
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_its_own_events_are_replayed_with_no_gallery_or_models(run):
    own = "type", "time", "camera", "track", "name", "distance"
    again, live = (
        [[e.get(key) for key in own] for e in side] for side in (as_recorded(run.whole), run.live)
    )
    assert again == live


@pytest.fixture(scope="module")
def with_cursors(tmp_path_factory, run):
    """The whole recording, as if its daemon had had a history."""
    whole, path = Recording(run.whole), tmp_path_factory.mktemp("cursors") / "history.mcap"
    with Recorder(path, "neural", 10**9) as copy:
        for message in whole.tapped():
            copy.add(TAPPED, message)
        for n, event in enumerate(whole.outline.published):
            stored = replace(event, cursor=101 + n, previous_cursor=100 + n)
            copy.add(PUBLISHED, event if isinstance(event, Scene) else stored)
    return path


def test_a_replay_gives_none_of_the_live_cursors(with_cursors, enrolled):
    events = events_of(with_cursors, enrolled)
    assert names(events) == ["Carl", "Carl"]
    assert [e for e in events if e.get("cursor") or e.get("previous_cursor")] == []


def test_a_subscriber_that_resumes_gets_the_events_of_a_daemon_that_had_a_history(with_cursors):
    outline = Recording(with_cursors).outline
    ledger, subscriber = Ledger("replay"), Resumption(["identified"], after=0)
    subscriber.heard(ledger.heartbeat(0))
    subscriber.heard(Backlog(run=ledger.run, time=0, after=0, through=0, gap=True))
    reports = published(outline, ledger)
    heard = [item.name for report in reports for item in subscriber.heard(report)]
    assert heard == [e.name for e in outline.published if e.type == "identified"] != []


def test_a_track_that_outlasts_the_recording_still_appears_and_leaves_as_recorded(run):
    door = [e for e in as_recorded(run.late) if e["camera"] == "door" and "track" in e]
    assert (door[0]["type"], door[-1]["type"], door[-1]["name"]) == ("appeared", "left", "Carl")


def test_the_same_replay_gives_the_same_bytes(run, enrolled):
    first, second = (streamrec("replay", "-g", enrolled, run.whole, "--scores") for _ in range(2))
    assert first.stdout == second.stdout
    assert '"score"' in first.stdout


@pytest.mark.parametrize("way", ["whole", "late"])
def test_a_changed_gallery_changes_the_result(run, gallery, way):
    with Gallery(gallery) as people:
        people.rename("Carl", "Karl")
    with pytest.raises(StreamrecError, match=r'door at .* name: expected "Carl", got "Karl"'):
        verify(getattr(run, way), gallery)


def test_a_face_that_was_in_view_before_appears_anew_and_is_compared_by_name(run, enrolled):
    assert not recorded(run.late, "appeared", camera="door")
    door = [event["type"] for event in events_of(run.late, enrolled) if event["camera"] == "door"]
    assert door == ["camera", "appeared", "identified", "left", "camera"]
    for expected in (run.late, run.lines):
        assert "compared by name only" in verify(run.late, enrolled, expected)


@pytest.mark.parametrize("way", ["killed", "full"])
def test_a_recording_that_was_cut_off_plays_up_to_the_cut(run, enrolled, way):
    path = getattr(run, way)
    result = in_process("replay", "-g", enrolled, path, "--expect", path)
    types = [json.loads(line)["type"] for line in result.stdout.splitlines()]
    assert "identified" in types
    assert types.count("appeared") == types.count("left")
    assert "cut off" in result.stderr


def test_a_camera_s_first_frame_is_compared_only_if_the_cut_came_after_its_scene():
    up = CameraChanged(time=5, camera="hall", up=True, reason="connected")
    tapped, scene = [up, Crops("hall", 5, (), 1)], Scene(time=5, camera="hall", faces=(), frame=1)
    cuts = [], [up], [up, scene]
    ends = [spans(Outline(tapped=tapped, published=cut))["hall"].end for cut in cuts]
    assert [end >= 5 for end in ends] == [False, False, True]


def test_frames_that_an_overloaded_matcher_dropped_are_dropped_again(tmp_path, run, enrolled):
    whole = Recording(run.whole)
    frames = [m for m in whole.tapped() if m.type == "crops" and m.camera == "door"]
    # Live timing decides where the breaks fall, and after one a face must be found live again.
    resumed = next(n for n in range(5, len(frames)) if frames[n].faces[0].liveness == "live")
    with Recorder(path := tmp_path / "overload.mcap", "neural", 10**9) as copy:
        for message in whole.tapped():
            copy.add(TAPPED, message)
        for seq, m in enumerate([frames[0], *frames[resumed:]], 1):
            copy.add(PUBLISHED, Scene(time=m.time, camera="door", faces=(), seq=seq, frame=m.frame))
    named = [e for e in events_of(path, enrolled) if e["type"] == "identified"]
    assert [e["time"] for e in named if e["camera"] == "door"] == [frames[resumed].time]


def test_live_events_whose_frames_the_tap_never_gave_are_left_out(tmp_path, run, enrolled):
    whole = Recording(run.whole)
    (named,) = recorded(run.whole, "identified", camera="door")
    with Recorder(path := tmp_path / "stopped.mcap", "neural", 10**9) as copy:
        for message in whole.tapped():
            if message.camera != "door" or message.time < named["time"]:
                copy.add(TAPPED, message)
        for event in whole.outline.published:
            copy.add(PUBLISHED, event)
    assert names(events_of(path, enrolled)) == ["Carl"]  # in the hall
    assert verify(path, enrolled).startswith("as expected")


def test_a_camera_that_spoke_only_after_the_recording_is_left_out(tmp_path, run, enrolled):
    whole = Recording(run.whole)
    with Recorder(path := tmp_path / "short.mcap", "neural", 10**9) as copy:
        for origin, messages in ((TAPPED, whole.tapped()), (PUBLISHED, whole.outline.published)):
            for message in messages:
                if message.camera != "gate":
                    copy.add(origin, message)
    assert compared(path, enrolled, run.lines) == compared(run.whole, enrolled, run.lines) - 1


def test_a_full_disk_ends_the_recording_with_a_clear_error(run):
    status, errors = run.disk
    assert status == 1
    assert "File too large. What was recorded until then can be replayed" in errors
    assert "Traceback" not in errors


def test_a_recording_stops_whole_at_its_size_limit(run, enrolled):
    status, errors = run.limit
    assert (status, "size limit" in errors) == (0, True)
    assert 1_050_000 < run.limited.stat().st_size <= 1_200_000
    assert not Recording(run.limited).is_cut
    assert compared(run.limited, enrolled, run.lines) >= 3  # camera, appeared and identified
    assert "Carl" in names(events_of(run.limited, enrolled))


def test_a_recording_is_private_and_other_tools_read_it(run):
    assert stat.S_IMODE(run.whole.stat().st_mode) == 0o600
    with run.whole.open("rb") as file:
        messages = [(c.topic, m.data) for _, c, m in make_reader(file).iter_messages()]
    assert {"tap/crops", "tap/models", "published/identified"} <= dict(messages).keys()
    everything = run.whole.read_bytes() + b"".join(data for _, data in messages)
    assert b"rtsp://127.0.0.1" in everything
    assert PASSWORD.encode() not in everything


def test_record_overwrites_nothing_and_refuses_a_senseless_limit(tmp_path):
    (path := tmp_path / "old.mcap").write_text("precious")
    assert "exists already" in refusal("record", path)
    assert path.read_text() == "precious"
    assert "--max-size" in refusal("record", tmp_path / "new.mcap", "--max-size", "lots")
    assert not (tmp_path / "new.mcap").exists()


def test_a_recording_in_format_1_still_plays(gallery, footage):
    in_process("enroll", "--gallery", gallery, "Grace", footage.woman)
    events = events_of(FORMAT_1, gallery)
    assert [e["type"] for e in events] == ["camera", "appeared", "identified", "left", "camera"]
    assert names(events) == ["Grace"]
    assert names(recorded(FORMAT_1, "identified")) == ["Grace"]


def test_an_expectation_that_compares_nothing_fails(run, enrolled, tmp_path):
    (empty := tmp_path / "empty.jsonl").touch()
    replaying = "replay", "--gallery", enrolled, run.late, "--expect", empty
    assert in_process(*replaying, check=False).returncode == 1


def test_a_newer_format_is_refused(tmp_path, enrolled, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(recording, "FORMAT", recording.FORMAT + 1)
        with Recorder(tmp_path / "next.mcap", "neural", 10**6):
            pass
    assert "needs a newer streamrec" in refusal("replay", "-g", enrolled, tmp_path / "next.mcap")


def test_a_cut_at_any_byte_keeps_what_came_before(tmp_path):
    whole, path, counts = FORMAT_1.read_bytes(), tmp_path / "cut.mcap", []
    times = [message.time for message in Recording(FORMAT_1).tapped()]
    for size in range(200, len(whole), 7):
        path.write_bytes(whole[:size] + bytes(size % 3 * 100))  # a power cut may leave zeros
        kept = [message.time for message in Recording(path).tapped()]
        assert kept == times[: len(kept)]
        counts.append(len(kept))
    assert counts == sorted(counts)
    assert counts[0] < counts[-1] == len(times)


def test_damage_is_reported_before_any_event(tmp_path, enrolled):
    damaged = bytearray(FORMAT_1.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    (tmp_path / "bad.mcap").write_bytes(damaged)
    assert "damaged before byte" in refusal("replay", "-g", enrolled, tmp_path / "bad.mcap")
