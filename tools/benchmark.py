"""Measures streamrec beside its peers, and prints the tables of docs/performance.md.

python -m tools.benchmark DATA [SECTION...] [--cache DIR]

DATA holds clips/ and scenes/. Without a section it prints the main tables, in some seven
minutes, and needs mediamtx. The first run takes a minute more, to encode the scenes.
"""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import mean

from harness.commands import COMMAND
from tools import benchmark_live
from tools.benchmark_live import Doors, Run
from tools.benchmark_loops import Command, Loops, cpu, length
from tools.scenes import ENROLLED, HOST, SIGNER, SIGNER_ENROLLED, Scene
from tools.tables import Table, show

DOOR, DOOR_4K, BUSY_DOOR = Scene(), Scene(height=2160, kbits=8000), Scene(seconds=12)
SITTING = Scene("sitting", height=360, kbits=512, face=150, seconds=30)
ONE_STREAM, TWO_STREAMS = Doors(), Doors(two_streams=True)
PEERS = "gated", "rough"
CROWD_PEERS = "gated", "int8", "rough"
MANY_DOORS, PHASES = 48, 16

MAIN_SECTIONS = "live", "naming", "files", "crowd", "memory", "doors"
OTHER_SECTIONS = "company", "loops", "extras", "commands"


class Bench:
    def __init__(self, data: Path, cache: Path, scratch: Path, laps: int, doors: int) -> None:
        self.data, self.cache, self.scratch, self.laps = data, cache, scratch, laps
        self.door_count = doors
        self.gallery = scratch / "people.db"
        for name in ENROLLED:
            cpu([*COMMAND, "enroll", "-g", self.gallery, name, data / "clips/speakers" / name])
        clip = data / "clips/signers" / SIGNER / SIGNER_ENROLLED
        cpu([*COMMAND, "enroll", "-g", self.gallery, SIGNER, clip])
        self.runner = Loops(self.gallery, cache, scratch)
        self.studio = benchmark_live.Studio(data, cache, scratch, self.gallery, self.runner)

    def file(self, scene: Scene) -> Path:
        return scene.file(self.data, self.cache)

    def live(self) -> Table:
        """CPU ms per second, in all processes, over RTSP"""
        yield ["scene", "streamrec", "gated", "times as much", "rough", "times as much", "named"]
        two, one, *peers = self.studio.show(DOOR, [TWO_STREAMS, ONE_STREAM, *PEERS], laps=2)
        yield ["1080p door, two streams", *_beside(two, *peers), _named(two)]
        yield ["1080p door, one stream", *_beside(one, *peers), _named(one)]
        two, *peers = self.studio.show(DOOR_4K, [TWO_STREAMS, *PEERS])
        yield ["4K door, two streams", *_beside(two, *peers), _named(two)]

    def company(self) -> Table:
        """CPU ms per second at a live 1080p camera with two streams, with a named person in view"""
        yield ["scene", "streamrec", "gated", "times as much", "times named", "present at the end"]
        for label, host in ("nobody", ""), ("someone talks", HOST), ("someone signs", SIGNER):
            run, peer = self.studio.show(Scene("empty", host=host), [TWO_STREAMS, "gated"])
            yield [label, *_beside(run, peer), run.host_namings, host in run.present]

    def files(self) -> Table:
        """CPU ms per second of video, from files"""
        yield ["scene", "streamrec", "gated", "times as much", "rough", "times as much"]
        videos = {
            "empty corridor, 1080p at 4 Mbit/s": self.file(Scene("empty")),
            "the same at a constant quality": self.file(Scene("empty", kbits=None)),
        }
        for label, video in videos.items():
            yield [label, *_beside(*self.runner.costs(["streamrec", *PEERS], video, self.laps))]

    def crowd(self) -> Table:
        """CPU ms per second of video, from a file"""
        yield ["crowd", "streamrec", *(cell for p in CROWD_PEERS for cell in (p, "times as much"))]
        loops, video = ["streamrec", "faces", *CROWD_PEERS], self.data / "scenes/portal.mp4"
        whole, faces, *peers = self.runner.costs(loops, video, self.laps)
        yield ["with bodies", *_beside(whole, *peers)]
        yield ["without", *_beside(faces, *peers)]

    def naming(self) -> Table:
        """Milliseconds from the visitor's first pixel to the name reaching a subscriber"""
        yield ["live 1080p door", "mean", "longest", "named"]
        runs = self.studio.show(BUSY_DOOR, [ONE_STREAM, TWO_STREAMS], laps=3)
        for label, run in zip(("one stream", "two streams"), runs, strict=True):
            yield [f"every 12 s, {label}", *_waits(run), _named(run)]
        for label, host in ("an empty room", ""), ("beside someone who is named", HOST):
            (run,) = self.studio.show(Scene(seconds=20, host=host), [TWO_STREAMS], laps=3)
            yield [f"every 20 s, {label}", *_waits(run), _named(run)]

    def memory(self) -> Table:
        """PSS of all processes in MB, at its highest, with a visit every 8 s"""
        yield ["one stream", "1 camera", "5 cameras", "each further camera"]
        for scene in Scene(height=480, kbits=1000, seconds=8), Scene(seconds=8):
            (one,), (five,) = (self.studio.show(scene, [Doors(count)]) for count in (1, 5))
            further = (five.megabytes - one.megabytes) / 4
            yield [f"{scene.height}p", one.megabytes, five.megabytes, further]

    def doors(self) -> Table:
        """Live 1080p doors with two streams, whose visits are spread evenly"""
        yield ["doors", "CPU ms/s", "PSS MB", "mean ms to the name", "longest", "named"]
        (run,) = self.studio.show(DOOR, [Doors(self.door_count, two_streams=True)], phases=PHASES)
        yield [self.door_count, run.cpu, run.megabytes, *_waits(run), _named(run)]

    def loops(self) -> Table:
        """CPU ms per second of video, from files"""
        yield ["loop", "crowd", "1080p door"]
        loops = "streamrec", "classic", "gated", "opencv", "floor"
        videos = self.data / "scenes/portal.mp4", self.file(DOOR)
        columns = ([c.cpu for c in self.runner.costs(loops, video, self.laps)] for video in videos)
        yield from zip(loops, *columns, strict=True)

    def extras(self) -> Table:
        """CPU ms per second that the web page, MQTT and metrics add, with nobody watching"""
        yield ["scene", "daemon", "extras", "share"]
        for scene in (Scene("empty"), DOOR, SITTING):
            folder = Path(tempfile.mkdtemp(dir=self.scratch))
            daemon, added = benchmark_live.extras(folder, self.gallery, self.file(scene))
            yield [scene, daemon, f"{added:.1f}", f"{added / daemon:.1%}"]

    def commands(self) -> Table:
        """Wall time, the best of three"""
        yield ["command", "seconds", "times faster than the video"]
        sitting, poses = (
            self.file(SITTING),
            self.data / "clips/poses",
        )
        short = self.data / "clips/signers/signer1/again.mkv"
        enroll = ["enroll", "--force", "-g", self.scratch / "timed.db", "someone"]
        everything = sum(map(length, poses.glob("*/*")))
        timed = {
            "--help": (["--help"], 0),
            "people": (["people", "-g", self.gallery], 0),
            "enroll, 2.6 s": ([*enroll, short], length(short)),
            "enroll, 30 s": ([*enroll, sitting], length(sitting)),
            "enroll, 30 s, classic": ([*enroll, sitting, "--recogniser=classic"], length(sitting)),
            "evaluate, poses, both recognisers": (["evaluate", poses], everything),
        }
        for label, (arguments, video) in timed.items():
            seconds = min(_wall([*COMMAND, *arguments]) for _ in range(3))
            yield [label, f"{seconds:.2f}", f"{video / seconds:.1f}" if video else ""]
        seconds = benchmark_live.first_event(self.scratch, self.gallery)
        yield ["events, to its first line", f"{seconds:.2f}", ""]


def _beside(ours, *peers) -> list[object]:
    return [ours.cpu, *(cell for p in peers for cell in (p.cpu, f"{p.cpu / ours.cpu:.2f}"))]


def _named(run: Run) -> str:
    return f"{len(run.waits)} of {run.visits}"


def _waits(run: Run) -> list[float | None]:
    return [1000 * of(run.waits.values()) if run.waits else None for of in (mean, max)]


def _wall(command: Command) -> float:
    started = time.perf_counter()
    cpu(command)
    return time.perf_counter() - started


def main() -> None:
    sections = *MAIN_SECTIONS, *OTHER_SECTIONS
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sections", nargs="*", help=f"of: {', '.join(sections)}")
    parser.add_argument("--cache", type=Path, default=Path(".cache/scenes"))
    parser.add_argument("--laps", type=int, default=2, help="over each file")
    parser.add_argument("--doors", type=int, default=MANY_DOORS, help="in the section doors")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        data, cache = arguments.data.absolute(), arguments.cache.absolute()
        bench = Bench(data, cache, Path(scratch), arguments.laps, arguments.doors)
        for name in arguments.sections or MAIN_SECTIONS:
            section = getattr(bench, name)
            show(name, section.__doc__, section(), ",.0f")


if __name__ == "__main__":
    main()
