"""Finds how many cameras one matcher can serve, and prints the tables of docs/performance.md.

python -m tools.matcher_load DATA [--people N...] [--cameras N...] [--cache DIR]

DATA holds clips/ and scenes/. What the real estimator sends for a scene is played in a loop by
every camera, each from its own starting point, over TCP with CURVE to `run --role matcher`.
The limit is the number of cameras that would fill one core, going by the matcher's CPU time.
"""

import argparse
import heapq
import itertools
import random
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import psutil
import zmq

from harness.commands import streamrec
from harness.daemon import Daemon, until
from harness.rtsp import free_port
from streamrec.adapters import credentials
from streamrec.adapters.bus import Bus, Socket
from streamrec.adapters.endpoints import Endpoints
from streamrec.config import Camera, Config
from streamrec.gallery import Clip, Gallery, StoredView
from streamrec.gallery.fit import Fitted
from streamrec.gallery.watcher import load_people
from streamrec.pipeline import StageFactory
from streamrec.pipeline.footage import watch
from streamrec.protocol.codec import encode
from streamrec.protocol.events import CameraChanged
from streamrec.protocol.messages import Crops, Models
from tools.scenes import ENROLLED, Scene
from tools.tables import Table, show

SCENES = Scene(seconds=16), Scene("sitting", seconds=30), Scene("crowd", seconds=30)
CAMERAS = 50, 250, 500, 1000, 2000, 4000, 8000
WARM_UP, SPAN = 2.0, 5.0  # seconds
ENOUGH = 0.99  # of the frames must be matched
_TRACKS_KEY = b"\xa6tracks"  # in msgpack; all that follows it is the same in every lap


@dataclass(frozen=True)
class Traffic:
    """One camera's. A frame is its time and its packed tracks, so that sending costs little."""

    scene: Scene
    frames: list[tuple[float, bytes]]
    crop_bytes: int

    @classmethod
    def of(cls, scene: Scene, video: Path) -> "Traffic":
        pipeline, frames, crop_bytes = StageFactory(Config()), [], 0
        estimator = pipeline.estimator()
        for crops in watch(pipeline, "camera", Camera(source=str(video))):
            if isinstance(crops, Crops):
                (models,) = estimator.handle(crops)
                frames.append((crops.time, encode(models).partition(_TRACKS_KEY)[2]))
                crop_bytes += len(encode(crops))
        return cls(scene, frames, crop_bytes)

    def row(self) -> list[str]:
        model_bytes = sum(len(packed("camera", tracks)) for _, tracks in self.frames)
        totals = len(self.frames), self.crop_bytes / 125, model_bytes / 125
        return [self.scene.kind, *(f"{total / self.scene.seconds:,.1f}" for total in totals)]

    def schedule(self, camera: str) -> Iterator[tuple[float, str, bytes]]:
        """When the camera sends what, for ever. No bytes stand for its word that it is up."""
        length = self.scene.seconds
        start = random.Random(camera).uniform(0, length)
        lap = sorted([*self.frames, *((second, b"") for second in range(length))])
        for offset in itertools.count(-start, length):
            yield from ((offset + at, camera, tracks) for at, tracks in lap if offset + at >= 0)


def packed(camera: str, tracks: bytes) -> bytes:
    if not tracks:
        return encode(CameraChanged(time=time.time(), camera=camera, up=True, reason="connected"))
    head, key, _ = encode(Models(camera, time.time(), ())).partition(_TRACKS_KEY)
    return head + key + tracks


def grow(path: Path, people: int) -> None:
    """Add made-up people, each a real one's model with its features in another order."""
    config, shuffle = Config(gallery=path), np.random.default_rng(people).permutation
    enrolled, signature = load_people(config), StageFactory(config).recogniser.signature
    unused = Clip((StoredView(0, 1, [], b""),), False, config.recogniser, 0)
    with Gallery(path) as gallery, gallery.transaction():
        added = [gallery.add(f"person {n}", [unused]) for n in range(len(enrolled), people)]
        revisions = gallery.revisions()
        for person, like in zip(added, itertools.cycle(enrolled)):
            model = replace(like.models[0], observation=shuffle(like.models[0].observation))
            gallery.keep_fit(person, revisions[person][1], signature, encode(Fitted((model,))))


class Trial:
    """So many cameras with one kind of traffic, and a subscriber that hears their events."""

    COLUMNS = (
        "cameras",
        "frames/s",
        "matched",
        "µs a frame",
        "matcher",
        "supervisor",
        "delay, ms",
        "limit",
    )

    def __init__(self, daemon: Daemon, line: Socket, traffic: Traffic, cameras: int) -> None:
        self._daemon, self._line = daemon, line
        self._names = [f"{traffic.scene.kind}-{cameras}-{n}" for n in range(cameras)]
        self._due = heapq.merge(*map(traffic.schedule, self._names))
        self._processes = [
            psutil.Process(p) for p in (daemon.worker("matcher").pid, daemon.process.pid)
        ]
        self._delays: list[float] = []

    def run(self) -> tuple[list[str], bool]:
        """The table's row, and whether the matcher kept up."""
        first = next(self._due)  # lays out every camera's schedule
        self._started = time.monotonic() - first[0]
        self._play(WARM_UP)
        self._delays.clear()
        began, before = time.monotonic(), self._used()
        sent = self._play(WARM_UP + SPAN)
        seconds = time.monotonic() - began
        matcher, supervisor, dropped = self._used() - before
        delay = f"{1000 * np.percentile(self._delays, 95):,.0f}" if self._delays else "no events"
        self._end()
        # Drops are reported up to a second late, and a sender that was held up has offered less.
        matched = max(1 - dropped / sent, 0) * min(SPAN / seconds, 1)
        return [
            f"{len(self._names):,}",
            f"{sent / SPAN:,.0f}",
            f"{matched:.1%}",
            f"{1e6 * matcher / sent:,.0f}",
            f"{matcher / seconds:.0%}",
            f"{supervisor / seconds:.0%}",
            delay,
            f"{len(self._names) * seconds / matcher:,.0f}" if matched >= ENOUGH else "passed",
        ], matched >= ENOUGH

    def _play(self, end: float) -> int:
        frames = 0
        for at, camera, tracks in self._due:
            if (early := self._started + at - time.monotonic()) > 0.002:
                self._listen()
                time.sleep(max(early - 0.001, 0))
            self._line.send(packed(camera, tracks))
            frames += bool(tracks)
            if at >= end:
                break
        self._listen()
        return frames

    def _listen(self) -> None:
        while item := self._daemon.events.subscriber.receive(0):
            if hasattr(item, "track"):
                self._delays.append(time.time() - item.time)

    def _used(self) -> np.ndarray:
        seconds = [sum(process.cpu_times()[:2]) for process in self._processes]
        matcher = self._daemon.worker("matcher")
        if matcher.malformed or matcher.restarts:  # either would pass for speed
            raise SystemExit(f"the matcher did not do the work: {matcher.error}")
        return np.array([*seconds, matcher.dropped])

    def _end(self) -> None:
        for name in self._names:
            self._line.send(
                encode(CameraChanged(time=time.time(), camera=name, up=False, reason=""))
            )
        until(lambda: not any(self._daemon.status().cameras.values()), "the cameras to go")


def trials(folder: Path, traffic: Traffic, counts: list[int]) -> Iterator[list[str]]:
    """Up to the first number of cameras that is too many."""
    hosts = {"secret_key": "load.key_secret", "matcher": f"tcp://127.0.0.1:{free_port()}"}
    with (
        Daemon(folder, arguments=["--role=matcher"], gallery="people.db", hosts=hosts) as daemon,
        Bus() as bus,
    ):
        line = bus.connect(zmq.PUSH, Endpoints(daemon.ready().config).models())
        for cameras in counts:
            row, kept_up = Trial(daemon, line, traffic, cameras).run()
            yield row
            if not kept_up:
                return


def traffic_of(kinds: list[Traffic]) -> Table:
    """What one camera sends."""
    yield "scene", "messages/s", "crops, kbit/s", "models, kbit/s"
    yield from (traffic.row() for traffic in kinds)


def load(data: Path, kinds: list[Traffic], sizes: list[int], counts: list[int]) -> Table:
    """One matcher under more and more cameras."""
    yield "people", "scene", *Trial.COLUMNS
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        credentials.create_keys(folder / "load")
        for name in ENROLLED:
            streamrec("enroll", "-g", folder / "people.db", name, data / "clips/speakers" / name)
        for people in sorted(sizes):
            grow(folder / "people.db", people)
            for traffic in kinds:
                for row in trials(folder, traffic, counts):
                    yield f"{people:,}", traffic.scene.kind, *row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--people", type=int, nargs="+", default=[20, 10_000])
    parser.add_argument("--cameras", type=int, nargs="+", default=CAMERAS)
    parser.add_argument("--cache", type=Path, default=Path(".cache/scenes"))
    asked = parser.parse_args()
    asked.cache.mkdir(parents=True, exist_ok=True)
    kinds = [Traffic.of(scene, scene.file(asked.data, asked.cache)) for scene in SCENES]
    show("traffic", traffic_of.__doc__, traffic_of(kinds), "")
    show("load", load.__doc__, load(asked.data, kinds, asked.people, asked.cameras), "")


if __name__ == "__main__":
    main()
