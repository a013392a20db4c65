"""Replay, evaluation and the daemon, on a real Ray cluster of two nodes."""

import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil
import pytest

from harness.commands import COMMAND, in_process, refusal, streamrec
from harness.daemon import Daemon, Shared, looped, until
from streamrec.client.local import Tap
from streamrec.protocol.topics import TOPICS
from tests.fleet.cluster import kill_tree, running

pytestmark = pytest.mark.cluster

PASSWORD = "hunter2hunter2"


@pytest.fixture(scope="module")
def clusters():
    with Shared(running) as clusters:
        yield clusters


@pytest.fixture
def cluster(clusters):
    return clusters.get()


@pytest.fixture
def archive(tmp_path, clip, footage):
    for name, source in {
        "Carl/1.mkv": clip,
        "Carl/2.mkv": clip,
        "Ida/1.jpg": footage.woman,
    }.items():
        (tmp_path / "clips" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, tmp_path / "clips" / name)
    return tmp_path / "clips"


def on_ray(cluster, *arguments, before=(), env=None):
    return subprocess.run(
        [*cluster.prefix, *before, *COMMAND, *arguments, "--ray", cluster.address],
        env=os.environ | cluster.env | (env or {}),
        capture_output=True,
        text=True,
        timeout=120,
    )


def test_replay_gives_the_same_events_on_ray(cluster, enrolled, archive):
    command = "replay", "--scores", "--gallery", enrolled, archive
    spread = on_ray(cluster, *command)
    assert (spread.stdout, spread.stderr) == (in_process(*command).stdout, "")
    assert spread.stdout.count('"identified"') == 2
    assert any("_call" in log.read_text() for log in cluster.folder.glob("ray/*/logs/worker-*"))


def test_evaluate_gives_the_same_result_on_ray(cluster, archive, tmp_path):
    command = "evaluate", archive, "--recogniser", "neural", "--json", "--scores"
    spread = on_ray(cluster, *command, tmp_path / "spread.csv")
    assert spread.stdout == streamrec(*command, tmp_path / "local.csv").stdout, spread.stderr
    assert json.loads(spread.stdout)["neural"]
    assert (tmp_path / "spread.csv").read_text() == (tmp_path / "local.csv").read_text()


def test_a_file_that_the_nodes_lack_is_refused(cluster, archive, tmp_path):
    (only_here := tmp_path / "only-here").mkdir()
    mounted = ["sh", "-c", 'mount --bind "$0" "$1" && shift && exec "$@"', archive, only_here]
    result = on_ray(cluster, "evaluate", only_here, before=mounted)
    assert result.returncode and not result.stdout
    assert "1.mkv: is missing or differs on the Ray node 127.0.0.1" in result.stderr


def test_a_wrong_token_is_refused(cluster, enrolled, clip):
    result = on_ray(cluster, "replay", "-g", enrolled, clip, env={"RAY_AUTH_TOKEN": "wrong"})
    assert result.returncode and not result.stdout
    assert "do not share a token" in result.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--ray", "local"], "HOST:PORT"), (["--ray", "auto", "--role", "capture"], "--role")],
)
def test_a_wrong_way_to_ask_for_ray_is_refused(gallery, arguments, cause):
    assert cause in refusal("run", "--gallery", gallery, *arguments)


def test_an_address_where_nothing_listens_is_refused(cluster, gallery):
    command = [*cluster.prefix, *COMMAND, "run", "-g", gallery, "--ray", "127.0.0.1:9"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert "cannot reach Ray at 127.0.0.1:9: Connection refused" in result.stderr


@contextmanager
def running_fleet(cluster, enrolled, clip, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    cameras = {"door": looped(clip), "hall": looped(clip)}
    with Daemon(
        folder,
        prefix=cluster.prefix,
        env=cluster.env,
        ray=cluster.address,
        gallery=shutil.copy(enrolled, folder),
        cameras=cameras | {"yard": f"rtsp://viewer:{PASSWORD}@127.0.0.1:9/live"},
    ) as daemon:
        daemon.ready()
        for camera in cameras:
            daemon.events.ever("identified", camera=camera, name="Carl")
        yield daemon
        print(daemon.log)


class TestARunningFleet:
    @pytest.fixture(scope="class")
    @staticmethod
    def fleets(clusters):
        with Shared(running_fleet) as fleets:
            yield fleets

    @pytest.fixture
    def fleet(self, fleets, cluster, enrolled, clip, tmp_path_factory):
        return fleets.get(cluster, enrolled, clip, tmp_path_factory)

    def test_actors_are_spread_and_the_matcher_stays(self, fleet, cluster):
        actors = until(lambda: actor_pids(fleet))
        assert len({cluster.node_of(pid) for pid in actors.values()}) == 2
        assert psutil.Process(fleet.worker("matcher").pid).ppid() == fleet.process.pid
        assert fleet.status().cameras == {"door": True, "hall": True, "yard": False}

    def test_the_tap_reaches_the_actors(self, fleet):
        with Tap(fleet.config, [TOPICS["crops"]]) as tap:
            assert tap.receive(30).camera in ("door", "hall")

    def test_every_socket_is_on_loopback_and_ours_demand_keys(self, fleet, cluster):
        listed = subprocess.check_output([*cluster.prefix, "ss", "-Htuan"], text=True)
        hosts = {line.split()[4].rpartition(":")[0] for line in listed.splitlines()}
        assert hosts <= {"127.0.0.1", "[::ffff:127.0.0.1]", "[::1]"}
        greeted = subprocess.check_output([*cluster.prefix, "ss", "-Htlnp"], text=True)
        ours = fleet.process.pid, fleet.worker("matcher").pid, fleet.worker("estimator 1").pid
        mechanisms = [
            mechanism(cluster, line.split()[3].rpartition(":")[2])
            for line in greeted.splitlines()
            if any(f"pid={pid}," in line for pid in ours)
        ]
        assert [found for found in mechanisms if found] == ["CURVE"] * 4

    def test_a_password_shows_nowhere(self, fleet, cluster):
        until(lambda: "camera yard is down" in fleet.log)
        logs = [file for file in cluster.folder.glob("ray/*/logs/**/*") if file.is_file()]
        assert len(logs) > 10
        assert not [file for file in logs if PASSWORD.encode() in file.read_bytes()]
        assert PASSWORD not in fleet.log + repr(fleet.status())
        for process in cluster.processes():
            with suppress(psutil.NoSuchProcess):
                assert PASSWORD not in repr((process.cmdline(), process.environ()))

    def test_it_survives_a_lost_node_and_no_actor_survives_the_driver(
        self, fleet, cluster, fleets, clusters, request
    ):
        request.addfinalizer(clusters.close)
        request.addfinalizer(fleets.close)
        before, tracks = until(lambda: actor_pids(fleet)), fleet.events.open_tracks()
        lost = cluster.node_of(before["estimator 1"])
        assert lost in [cluster.node_of(pid) for pid in list(before.values())[1:]]
        kill_tree(lost)
        killed = time.time()

        def named_anew():
            named = fleet.events.all("identified", name="Carl")
            return {event.camera for event in named if killed + 1 < event.time < killed + 30}

        until(lambda: named_anew() == {"door", "hall"}, "both cameras")
        assert tracks and not tracks & fleet.events.open_tracks()
        assert fleet.worker("matcher").restarts == 0

        actors = until(lambda: actor_pids(fleet))
        fleet.process.kill()
        until(lambda: not any(map(psutil.pid_exists, actors.values())), "the actors to end")


def actor_pids(fleet):
    """By label, once all have been placed."""
    pids = {w.label: w.pid for w in fleet.status().workers if w.role in ("capture", "estimator")}
    return all(pids.values()) and pids


def mechanism(cluster, port):
    """What a ZeroMQ listener asks of a caller; nothing for one of Ray's."""
    greeting = r"\377\0\0\0\0\0\0\0\0\177\3\0"
    script = f"exec 3<>/dev/tcp/127.0.0.1/{port}; printf '{greeting}' >&3; timeout 3 head -c32 <&3"
    answer = subprocess.run([*cluster.prefix, "bash", "-c", script], capture_output=True).stdout
    return answer[12:].rstrip(b"\0").decode() if answer.startswith(b"\xff") else None
