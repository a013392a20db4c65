"""The benchmark's live part: the real daemon, fed by a real RTSP server."""

import subprocess
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import psutil

from harness.commands import COMMAND
from harness.daemon import Daemon, looped, until
from harness.mosquitto import Mosquitto
from harness.rtsp import Server, free_port
from streamrec.adapters import samples
from tools.benchmark_loops import Loops, length
from tools.scenes import VISITS

SCRAPES, SCRAPE_EVERY = 2, 15  # seconds


@dataclass(frozen=True)
class Run:
    cpu: float  # milliseconds a second, in all processes
    megabytes: float  # their PSS, at its highest
    visits: int  # the names that each camera gave, added up
    delays: list[float]  # seconds from a frame's arrival to its message reaching the subscriber

    def delay(self, percentile: float) -> float:
        return 1000 * float(np.percentile(self.delays, percentile))


def watch(folder: Path, gallery: Path, video: Path, cameras: int, phases: int = 1) -> Run:
    """Measure one whole lap of the video. Cameras of one phase see the same."""
    seconds = length(video)
    with Server(folder) as server:
        for phase in range(phases):
            time.sleep(VISITS["door"][1] / phases * (phase > 0))
            server.publish(f"scene{phase}", video)
        urls = {f"camera{n}": server.url(f"scene{n % phases}") for n in range(cameras)}
        with Daemon(folder, types=("identified", "scene"), gallery=gallery, cameras=urls) as daemon:
            until(
                lambda: sum(daemon.ready().status().cameras.values()) == cameras, "the cameras", 120
            )
            processes = _pids(daemon)
            daemon.events.all("scene")  # these have waited for us, not for the daemon
            named, delays, sizes = set(), [], []
            before, end = _cpu(processes), time.monotonic() + seconds
            while time.monotonic() < end:
                item = daemon.events.subscriber.receive(1)
                if item is None:  # reading this takes long enough to count as delay
                    sizes.append(_megabytes(processes))
                elif item.type == "scene":
                    delays.append(time.time() - item.time)
                elif item.type == "identified":
                    named.add((item.camera, item.name))
            used = (_cpu(processes) - before) / seconds
            return Run(used, max([*sizes, _megabytes(processes)]), len(named), delays)


def side_by_side(
    folder: Path, gallery: Path, video: Path, loops: Loops, peers: Sequence[str]
) -> list[float]:
    """CPU ms a second of the daemon and then of each peer, all watching one stream at once."""
    with Server(folder) as server, ExitStack() as running:
        server.publish("scene", video)
        url, others = server.url("scene"), []
        for peer in peers:
            others.append(running.enter_context(subprocess.Popen(loops.command(peer, url))))
            running.callback(others[-1].kill)
        with Daemon(folder, types=("left",), gallery=gallery, cameras={"door": url}) as daemon:
            until(lambda: daemon.ready().worker("capture door").frames > 100)
            groups = [_pids(daemon), *([other.pid] for other in others)]
            before = [_cpu(pids) for pids in groups]
            time.sleep(length(video))
            return list(np.subtract([_cpu(pids) for pids in groups], before) / length(video))


def extras(folder: Path, gallery: Path, video: Path) -> tuple[float, float]:
    """CPU ms a second of a plain daemon, and what all three extras add to one beside it."""
    keys, port = {"types": (), "gallery": gallery, "cameras": {"door": looped(video)}}, free_port()
    with (
        Mosquitto(folder) as broker,
        Daemon(folder / "plain", **keys) as plain,
        Daemon(folder / "full", mqtt=broker.address, metrics=port, web=free_port(), **keys) as full,
    ):
        until(lambda: all(daemon.worker("capture door").frames > 50 for daemon in (plain, full)))
        until(lambda: broker.retained().get("streamrec/status") == "online")
        urlopen(url := f"http://127.0.0.1:{port}/metrics").read()  # the first scrape costs more
        groups = (
            _pids(plain),
            [full.process.pid, *(full.worker(name).pid for name in ("web", "mqtt", "metrics"))],
            [plain.process.pid],
        )
        before = [_cpu(pids) for pids in groups]
        for _ in range(SCRAPES):
            urlopen(url).read()
            time.sleep(SCRAPE_EVERY)
        used = np.subtract([_cpu(pids) for pids in groups], before) / (SCRAPES * SCRAPE_EVERY)
        return used[0], used[1] - used[2]


def first_event(folder: Path, gallery: Path) -> float:
    """Seconds for `events` to start and say who is in view: the best of three."""
    with Daemon(folder, gallery=gallery, cameras={"car": looped(samples.man())}) as daemon:
        daemon.events.expect("appeared")
        times = []
        for _ in range(3):
            started = time.perf_counter()
            command = [*COMMAND, "events", "--config", daemon.file, "--now"]
            subprocess.run(command, check=True, capture_output=True)
            times.append(time.perf_counter() - started)
        return min(times)


def _pids(daemon: Daemon) -> list[int]:
    return [daemon.process.pid, *(worker.pid for worker in daemon.status().workers)]


def _cpu(pids: list[int]) -> float:
    """Milliseconds, from the clock that clock_getcpuclockid(3) names; /proc has coarse ticks."""
    return 1000 * sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


def _megabytes(pids: list[int]) -> float:
    return sum(psutil.Process(pid).memory_full_info().pss for pid in pids) / 1e6
