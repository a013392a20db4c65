"""Wears a real daemon with visits and reconnects, and checks that nothing grows.

python -m tools.soak [--minutes 30]     (needs mediamtx on PATH, and the models)

It goes on past the time until there have been 10,000 tracks and 200 reconnects per 30 minutes.
"""

import argparse
import itertools
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import av
import numpy as np
import psutil

from harness.commands import streamrec
from harness.daemon import Daemon
from harness.rtsp import Server
from harness.video import film
from streamrec.adapters import samples
from streamrec.client import Appeared, CameraChanged, Gap, Identified, Left

TRACKS, RECONNECTS = 10_000 / 30, 200 / 30  # a minute
CAMERAS = "one", "two", "three", "four"
OUTAGE_EVERY, SAMPLE_EVERY = 7.0, 5.0  # seconds
ALLOWED_MB, ALLOWED_FILES, ALLOWED_THREADS = 5, 2, 1  # growth in any one process


@dataclass(frozen=True)
class Usage:
    megabytes: float  # anonymous memory: unlike PSS, other processes do not change it
    files: float
    threads: float


class Tally:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.open: set[str] = set()
        self._cameras: set[str] = set()

    def handle(self, item: object) -> None:
        match item:
            case Appeared():
                self.counts["tracks"] += 1
                self.open.add(item.track)
            case Left():
                self.open.discard(item.track)
            case Identified():
                self.counts["names"] += 1
            case CameraChanged(up=True):
                self.counts["reconnects"] += item.camera in self._cameras
                self._cameras.add(item.camera)
            case Gap():
                self.counts["missed"] += item.missed


def crowd(path: Path) -> Path:
    """Six faces for a second, then an empty room for two."""
    with av.open(str(samples.man())) as video:
        faces = [f.to_ndarray(format="bgr24") for f in itertools.islice(video.decode(video=0), 10)]
    images = [np.tile(face, (2, 3, 1)) for face in faces]
    images += [np.full_like(images[0], 90)] * 22
    return film(path, images, tune="zerolatency", g="8")


def usage(process: psutil.Process) -> Usage:
    memory = process.memory_info()
    return Usage((memory.rss - memory.shared) / 2**20, process.num_fds(), process.num_threads())


def wear(daemon: Daemon, server: Server, clip: Path, tally: Tally, minutes: float) -> list[dict]:
    """What each process used, every few seconds."""
    cameras = {name: server.publish(name, clip) for name in CAMERAS}
    pids = {"supervisor": daemon.process.pid} | {w.label: w.pid for w in daemon.status().workers}
    victims, history = itertools.cycle(CAMERAS), []
    started = outage = time.monotonic()
    while (elapsed := time.monotonic() - started) < 60 * minutes or (
        shortfall(tally, minutes) and elapsed < 120 * minutes
    ):
        tally.handle(daemon.events.subscriber.receive(0.2))
        if time.monotonic() - outage > OUTAGE_EVERY:
            name, outage = next(victims), time.monotonic()
            cameras[name].stop()
            cameras[name] = server.publish(name, clip)
        if elapsed > SAMPLE_EVERY * len(history):
            history.append({label: usage(psutil.Process(pid)) for label, pid in pids.items()})
            total = sum(used.megabytes for used in history[-1].values())
            print(f"{elapsed:5.0f} s  {total:6.1f} MB  {dict(tally.counts)}", file=sys.stderr)
    return history


def shortfall(tally: Tally, minutes: float) -> list[str]:
    wanted = {"tracks": TRACKS * minutes, "reconnects": RECONNECTS * minutes}
    return [f"too few {what}" for what, least in wanted.items() if tally.counts[what] < least]


def growth(history: list[dict]) -> list[str]:
    """Prints the second quarter of the run beside the last; the first is for warming up."""
    quarter, faults = max(len(history) // 4, 1), []
    print("| process | MB | open files | threads |\n|---|---|---|---|")
    for label in history[0]:
        cells = []
        limits = {"megabytes": ALLOWED_MB, "files": ALLOWED_FILES, "threads": ALLOWED_THREADS}
        for what, allowed in limits.items():
            values = [getattr(sample[label], what) for sample in history]
            early, late = median(values[quarter : 2 * quarter]), median(values[-quarter:])
            cells.append(f"{round(early, 1):g} → {round(late, 1):g}")
            faults += [f"{label} grew in {what}"] * (late - early > allowed)
        print(f"| {label} | {' | '.join(cells)} |")
    return faults


def soak(folder: Path, minutes: float) -> list[str]:
    gallery, clip, tally = folder / "people.db", crowd(folder / "crowd.mkv"), Tally()
    streamrec("enroll", "--gallery", gallery, "Carl", samples.man())
    with Server(folder) as server:
        cameras = {name: server.url(name) for name in CAMERAS}
        with Daemon(folder, gallery=gallery, cameras=cameras) as daemon:
            history = wear(daemon.ready(), server, clip, tally, minutes)
            faults = [f"{w.label} was restarted" for w in daemon.status().workers if w.restarts]
            daemon.stop()
            while item := daemon.events.subscriber.receive(1):
                tally.handle(item)
    print(", ".join(f"{count} {what}" for what, count in tally.counts.items()))
    faults += [f"{len(tally.open)} tracks never ended"] * bool(tally.open)
    faults += ["events were missed"] * bool(tally.counts["missed"])
    return faults + shortfall(tally, minutes) + growth(history)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=30)
    with tempfile.TemporaryDirectory() as folder:
        faults = soak(Path(folder), parser.parse_args().minutes)
    print("; ".join(faults) or "flat")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
