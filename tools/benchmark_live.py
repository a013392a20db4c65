"""The benchmark's live part: the real daemon, fed by a real RTSP server."""

import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import psutil

from harness.commands import COMMAND
from harness.daemon import Daemon, looped, until
from harness.mosquitto import Mosquitto
from harness.rtsp import Server, free_port
from streamrec.adapters import samples
from tools.benchmark_loops import Loops
from tools.scenes import VISIT_S, VISITOR, Scene

SETTLE_S = 5  # after the cameras are up, before anything is measured
HOST_SETTLE_S = 20  # the same with a host, whose arrival is not what is measured
LATE_S = 2  # after a visit, by when its name must have come
SCRAPES, SCRAPE_EVERY = 2, 15  # seconds


@dataclass(frozen=True)
class Doors:
    """A daemon's cameras."""

    count: int = 1
    two_streams: bool = False


@dataclass
class Run:
    cpu: float = 0.0  # milliseconds a second, in all processes
    megabytes: float = 0.0  # their PSS, at its highest
    visits: int = 0
    waits: dict[tuple[str, int], float] = field(default_factory=dict)  # for each named visit
    present: list[str | None] = field(default_factory=list)  # at the end
    host_namings: int = 0


class Studio:
    """Shows a scene to daemons and to peers, all at the same time."""

    def __init__(self, data: Path, cache: Path, scratch: Path, gallery: Path, loops: Loops) -> None:
        self._folders, self._scratch = (data, cache), scratch
        self._gallery, self._loops = gallery, loops

    def show(
        self, scene: Scene, watchers: Sequence[Doors | str], laps: int = 1, phases: int = 1
    ) -> list[Run]:
        """Cameras of one phase see the same. The phases' visits are spread evenly."""
        videos = {"main": scene.file(*self._folders), "sub": scene.sub.file(*self._folders)}
        with Server(self._scratch) as server, ExitStack() as running:
            zeros = [time.monotonic() - n * scene.seconds / phases for n in range(phases)]
            for phase, zero in enumerate(zeros):
                for stream, video in videos.items():
                    server.publish(f"{stream}{phase}", video, zero=zero)
            started = [self._start(watcher, server, phases, running) for watcher in watchers]
            daemons = [each for each in started if isinstance(each, Daemon)]
            for daemon in daemons:
                _await_cameras(daemon)
            time.sleep(HOST_SETTLE_S if scene.host else SETTLE_S)
            return _measure(started, scene, laps, zeros)

    def _start(
        self, watcher: Doors | str, server: Server, phases: int, running: ExitStack
    ) -> Daemon | subprocess.Popen:
        if isinstance(watcher, str):
            peer = subprocess.Popen(self._loops.command(watcher, server.url("main0")))
            running.enter_context(peer)
            running.callback(peer.kill)
            return peer
        streams = {"source": "main"} | ({"substream": "sub"} if watcher.two_streams else {})
        cameras = {
            f"door{n}": {key: server.url(f"{path}{n % phases}") for key, path in streams.items()}
            for n in range(watcher.count)
        }
        folder = self._scratch / f"{watcher.count}-{len(streams)}"
        daemon = Daemon(folder, types=["identified"], gallery=self._gallery, cameras=cameras)
        return running.enter_context(daemon)


def _await_cameras(daemon: Daemon) -> None:
    count = len(daemon.config.cameras)
    until(lambda: sum(daemon.ready().status().cameras.values()) == count, "the cameras", 120)


def _measure(
    watchers: Sequence[Daemon | subprocess.Popen], scene: Scene, laps: int, zeros: list[float]
) -> list[Run]:
    """CPU over whole laps, and the names of the visits that begin in them."""
    groups = [_pids(w) if isinstance(w, Daemon) else [w.pid] for w in watchers]
    runs, seconds = [Run() for _ in watchers], laps * scene.seconds
    daemons = [(w, run) for w, run in zip(watchers, runs, strict=True) if isinstance(w, Daemon)]
    heard = []
    start, before = time.monotonic(), [_cpu(pids) for pids in groups]
    for number in range(1, seconds + 1):
        heard += _listen(daemons, start + number)
        if len(daemons) == 1 and number % 4 == 0:  # this takes long enough to count as a wait
            runs[0].megabytes = max(runs[0].megabytes, _megabytes(groups[0]))
    for run, pids, used in zip(runs, groups, before, strict=True):
        run.cpu = (_cpu(pids) - used) / (time.monotonic() - start)
    heard += _listen(daemons, start + seconds + VISIT_S + LATE_S)
    assert all(getattr(w, "process", w).poll() is None for w in watchers), "a watcher has died"

    for daemon, run in daemons:
        run.visits = laps * len(daemon.config.cameras)
        run.present = [visitor.name for visitor in daemon.status().visitors]
    for run, event, now in heard:
        if event.name == scene.host:
            run.host_namings += 1
            continue
        assert event.name == VISITOR, f"{VISITOR} was called {event.name}"
        zero = zeros[int(event.camera.removeprefix("door")) % len(zeros)]
        lap, wait = divmod(now - zero - scene.arrival_s, scene.seconds)
        if start <= now - wait < start + seconds and wait < VISIT_S + LATE_S:
            run.waits.setdefault((event.camera, round(lap)), wait)
    return runs


def _listen(daemons: list[tuple[Daemon, Run]], end: float) -> Iterator[tuple[Run, object, float]]:
    while time.monotonic() < end:
        for daemon, run in daemons:
            while event := daemon.events.subscriber.receive(0):
                if event.type == "identified":
                    yield run, event, time.monotonic()
        time.sleep(0.01)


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
