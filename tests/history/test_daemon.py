"""The history of a real daemon: a stranger comes, is missed, is named, and the disk fills up."""

import csv
import json
import os
import resource
import signal
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import cv2
import numpy as np

from harness.commands import in_process, refusal, streamrec
from harness.daemon import Daemon, Listener, looped, until, write_config
from harness.rtsp import free_port
from streamrec.client import Subscriber
from streamrec.client.subscriber import STORED_TYPES
from streamrec.history import Filter, History, ask

ATTENDANCE = Path(__file__).parents[2] / "examples" / "attendance.py"


def size_of(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR).shape[:2]


def test_from_a_stranger_at_the_door_to_an_attendance_sheet(tmp_path, clip):
    def run(*arguments):
        output = in_process(*arguments, "--config", daemon.file).stdout
        return [json.loads(line) for line in output.splitlines() if line.startswith("{")]

    keys = {"gallery": "people.db", "history": "7d", "cameras": {"door": looped(clip)}}
    with Daemon(tmp_path, types=STORED_TYPES, **keys) as daemon:
        unknown = daemon.events.expect("unknown", stranger=1)
        assert size_of(ask(daemon.config, History.picture, "snapshot", unknown.track)) == (288, 352)
        assert min(size_of(ask(daemon.config, History.picture, "face", unknown.track))) > 40
        os.killpg(daemon.process.pid, signal.SIGKILL)
        daemon.process.wait()
        sent = [item for item in daemon.events.heard if getattr(item, "cursor", None)]
    run("enroll", "Carl", clip)

    with Daemon(tmp_path, types=STORED_TYPES, **keys) as daemon, ExitStack() as stack:
        named = daemon.events.expect("identified", name="Carl")
        types = [word for kind in STORED_TYPES for word in ("--type", kind)]
        missed = run("events", "--after", sent[0].cursor, *types, "--count", len(sent) - 1)
        assert [event["cursor"] for event in missed] == [event.cursor for event in sent[1:]]
        (ended,) = run("events", "--after", sent[-1].cursor, "--type", "left", "--count", 1)
        assert (ended["track"], ended["visit"]) == (unknown.track, unknown.visit)
        (ended,) = run("events", "--after", sent[-1].cursor, "--type", "exited", "--count", 1)
        assert (ended["visit"], ended["stranger"]) == (unknown.visit, 1)
        (change,) = run("events", "--after", 0, "--type", "gallery", "--count", 1)
        assert (change["change"], change["person"]) == ("enrolled", named.person)
        first, second = run("visits", "--json", "--since", "1h")
        assert (first["id"], first["name"], first["stranger"]) == (unknown.visit, None, 1)
        assert first["end"] >= unknown.time
        assert (second["id"], second["end"]) == (named.visit, None)

        writer = daemon.worker("history").pid
        limits = resource.prlimit(writer, resource.RLIMIT_FSIZE)
        resource.prlimit(writer, resource.RLIMIT_FSIZE, (1, limits[1]))
        daemon.reload(cameras={})
        left = daemon.events.expect("left", person=named.person)
        until(lambda: daemon.worker("history").state == "waiting")
        until(lambda: "disk I/O error; events are going out" in daemon.worker("history").error)
        resource.prlimit(writer, resource.RLIMIT_FSIZE, limits)
        until(lambda: daemon.worker("history").state == "running")
        assert run("visits", "--json")[1]["end"] == left.last_seen

        sheet = tmp_path / "sheet.csv"
        command = [sys.executable, ATTENDANCE, daemon.config.events, sheet]
        stack.callback(stack.enter_context(subprocess.Popen(command)).kill)
        run("rename", "Carl", "Karl")
        rows = until(lambda: sheet.exists() and "Karl" in (text := sheet.read_text()) and text)
        assert [row[1] for row in csv.reader(rows.splitlines())][:2] == ["name", "Karl"]


def test_another_host_resumes_with_keys_and_a_stop_is_written(tmp_path, enrolled, clip):
    in_process("keys", tmp_path / "core", tmp_path / "hall")
    hosts = {"secret_key": "core.key_secret", "subscribers": ["hall.key", "core.key"]}
    endpoint, history = f"tcp://127.0.0.1:{free_port()}", {"path": "kept.db"}
    keys = {"gallery": enrolled, "cameras": {"door": looped(clip)}, "hosts": hosts}
    with Daemon(tmp_path, events=endpoint, history=history, **keys) as daemon:
        named = daemon.events.expect("identified")
        files = {"secret_key": tmp_path / "hall.key_secret", "server_key": tmp_path / "core.key"}
        late = Listener(endpoint)
        late.subscriber.close()
        with Subscriber(endpoint, after=0, **files) as late.subscriber:
            assert late.expect("identified") == named
            assert daemon.stop() == 0
            left = late.expect("left")
    (visit,) = in_process("visits", "--json", "--config", daemon.file).stdout.splitlines()
    assert json.loads(visit)["end"] == left.last_seen


def test_a_second_daemon_is_refused_and_an_emptied_file_is_begun_anew(tmp_path, gallery, clip):
    with Daemon(tmp_path, gallery=gallery, history="7d", cameras={"door": looped(clip)}) as daemon:
        first = daemon.events.expect("identified")
        other = write_config(tmp_path / "other.yaml", **daemon.keys | {"events": "other"})
        assert "another daemon keeps this history" in refusal("run", "-c", other, via=streamrec)
        assert [v.end for v in ask(daemon.config, History.listed, Filter())] == [None]
        os.truncate(daemon.config.history_path, 0)
        until(lambda: "was deleted, emptied or replaced" in daemon.log)
        daemon.reload(cameras={})
        left = daemon.events.expect("left", track=first.track)
        (visit,) = ask(daemon.config, History.listed, Filter())
        assert (visit.name, visit.end) == ("Carl", left.last_seen)


def test_a_daemon_whose_history_is_off_lets_the_file_expire(tmp_path, gallery, clip):
    def stored():
        with closing(sqlite3.connect(daemon.config.history_path)) as sql:
            return sql.execute("SELECT count(*) FROM views").fetchone()[0]

    with Daemon(tmp_path, gallery=gallery, history="2s", cameras={"door": looped(clip)}) as daemon:
        daemon.events.expect("identified")
        assert stored()
        daemon.reload(history=False)
        until(lambda: not stored(), "the faces to expire")
