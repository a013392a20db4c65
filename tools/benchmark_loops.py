"""Runs streamrec and its peers over a file, each as a process, and takes their CPU time."""

import json
import os
import resource
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from harness.commands import COMMAND
from harness.degrade import write
from streamrec.config import folders

Command = list[str | Path]


def cpu(command: Command) -> tuple[float, str]:
    """The CPU seconds that a command takes, and what it prints."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.check_output(list(map(os.fspath, command)), text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, output


def length(video: Path) -> float:
    with av.open(video) as container:
        return container.duration / av.time_base


@dataclass(frozen=True)
class Cost:
    cpu: float  # milliseconds a second of video, less the start-up
    names: list[str]  # those that were given


def _least(runs: Sequence[tuple[float, float, str]], seconds: float) -> Cost:
    start_ups, totals, outputs = zip(*runs, strict=True)
    events = map(json.loads, outputs[0].splitlines())
    names = [event["name"] for event in events if event["type"] == "identified"]
    return Cost(1000 * (min(totals) - min(start_ups)) / seconds, names)


def opencv4(cache: Path) -> Path:
    """A folder for PYTHONPATH. OpenCV 5 cannot load the SFace file, so the peers get version 4."""
    if not (folder := cache / "opencv4").exists():
        install = ["install", "-q", "--no-deps", "--target", folder, "opencv-python-headless<5"]
        subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    return folder


class Loops:
    """A loop is a peer, `streamrec`, `classic`, or `faces`, which finds no bodies."""

    def __init__(self, gallery: Path, cache: Path, scratch: Path) -> None:
        self._gallery, self._cache = gallery, cache
        self._faces_only = scratch / "faces.yaml"
        self._faces_only.write_text("bodies: false")
        self._blank = write(scratch / "blank.mp4", [np.zeros((432, 768, 3), np.uint8)], 25)

    def command(self, loop: str, source: Path | str) -> Command:
        ours = {
            "streamrec": [],
            "classic": ["--recogniser=classic"],
            "faces": ["--config", self._faces_only],
        }
        if loop in ours:
            return [*COMMAND, "replay", "-g", self._gallery, source, *ours[loop]]
        opencv = [f"PYTHONPATH={opencv4(self._cache)}"] if loop == "opencv" else []
        return ["env", *opencv, sys.executable, "-m", "tools.peers", loop, folders.models(), source]

    def start_up(self, loop: str) -> float:
        """CPU seconds."""
        return cpu(self.command(loop, self._blank))[0]

    def costs(self, loops: Sequence[str], video: Path, laps: int) -> list[Cost]:
        """The least of each. They take turns, so that a slow spell of the machine hits them all."""
        runs = [
            [(self.start_up(loop), *cpu(self.command(loop, video))) for loop in loops]
            for _ in range(laps)
        ]
        return [_least(own, length(video)) for own in zip(*runs, strict=True)]
