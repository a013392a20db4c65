"""A real Ray cluster on loopback: a head that takes no work, and two nodes that do."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from harness.hosts import host

# As docs/scaling.md has them.
SETTINGS = {
    "RAY_AUTH_MODE": "token",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "none",  # or the head would report that they are off
}
# Every address is then 127.0.0.1, with no look towards 8.8.8.8. `ray start` would refuse to add a
# node, so they are added from Python.
LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
# Ray lowers its workers' priority, and the tests beside these would starve them.
EQUAL = {"RAY_worker_niceness": "0"}


@dataclass
class Cluster:
    address: str
    prefix: list[str]  # runs a command on the cluster's host
    env: dict[str, str]
    folder: Path  # holds Ray's logs
    root: psutil.Process

    def processes(self):
        return self.root.children(recursive=True)

    def node_of(self, pid):
        return next(p for p in psutil.Process(pid).parents() if p.name() == "raylet")


def kill_tree(process, how=signal.SIGKILL):
    for member in [process, *process.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            member.send_signal(how)


@contextmanager
def running():
    # pytest's folders are too long for Ray's sockets.
    with host("ray") as prefix, tempfile.TemporaryDirectory(prefix="ray") as home:
        # Without this file the head asks cloud metadata services where it is, statistics or not.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        env = SETTINGS | {"HOME": home, "RAY_TMPDIR": home}
        with subprocess.Popen(
            [*prefix, sys.executable, "-m", __spec__.name],
            env=os.environ | env | LOOPBACK | EQUAL,
            cwd=Path(__file__).parents[2],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as nodes:
            root = psutil.Process(nodes.pid)
            try:
                address = nodes.stdout.readline().strip()
                assert address.startswith("127.0.0.1:")
                yield Cluster(address, prefix, env, Path(home), root)
            finally:
                kill_tree(root)


def serve():
    from ray.cluster_utils import Cluster as Nodes

    nodes = Nodes()
    # Given their number, Ray does not look for TPUs, which it would ask a metadata service about.
    plain = {"resources": {"TPU": 0}, "include_log_monitor": False}
    nodes.add_node(num_cpus=0, include_dashboard=False, no_monitor=True, **plain)
    for _ in range(2):
        nodes.add_node(num_cpus=1, **plain)
    print(nodes.address, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    serve()
