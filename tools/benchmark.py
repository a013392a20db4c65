"""Measures streamrec beside its peers, and prints the tables of docs/performance.md.

python -m tools.benchmark DATA [SECTION...] [--cache DIR]

DATA holds clips/ and scenes/. The live sections need mediamtx and mosquitto. The first run takes
some minutes more, to encode the scenes and to install OpenCV 4 for the peers.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from harness.commands import COMMAND
from harness.degrade import read, write
from tools import benchmark_live as live
from tools.benchmark_gate import visits
from tools.benchmark_loops import Command, Loops, cpu, length
from tools.scenes import VISITORS, Scene
from tools.tables import Table, show

DOOR = Scene("door", seconds=60)
SCENES = (
    *(Scene(kind) for kind in ("empty", "motion", "sitting", "crowd")),
    *(Scene("door", codec=codec, constant_rate=True) for codec in ("h264", "h265")),
    Scene("door", codec="h265"),
    Scene("empty", codec="h265"),
    Scene("door", noise=4, face=45, seconds=15),
    Scene("door", noise=1, face=45),
    Scene("door", face=28),
    *(Scene(kind, height=360, face=150) for kind in ("empty", "door", "sitting")),
    Scene("door", height=360, face=75, constant_rate=True),
    *(Scene("door", height=2160, codec=codec, seconds=15) for codec in ("h264", "h265")),
)
GLIMPSE = Scene("glimpse", seconds=24)
GLIMPSES = (
    GLIMPSE,
    replace(GLIMPSE, face=28),
    replace(GLIMPSE, face=28, noise=1),
    replace(GLIMPSE, face=28, codec="h265"),
    replace(GLIMPSE, face=45, constant_rate=True),
    replace(GLIMPSE, face=45, noise=4),
    *(replace(GLIMPSE, height=360, codec=codec) for codec in ("h264", "h265")),
)


class Bench:
    def __init__(self, data: Path, cache: Path, scratch: Path) -> None:
        self.data, self.cache, self.scratch = data, cache, scratch
        self.gallery = scratch / "people.db"
        for name in VISITORS:
            cpu([*COMMAND, "enroll", "-g", self.gallery, name, data / "clips/speakers" / name])
        self.loops = Loops(self.gallery, cache, scratch)

    def file(self, scene: Scene) -> Path:
        return scene.file(self.data, self.cache)

    def peers(self) -> Table:
        """CPU ms per second of video"""
        yield ["", "crowd", "times streamrec's", "quiet door", "times streamrec's"]
        variants = "openvino f32", "streamrec f32", "streamrec classic"
        loops, columns = ("streamrec", "tuned", "gated", "openvino", "floor", *variants), []
        for video in (self.data / "scenes/portal.mp4", self.file(DOOR)):
            costs = self.loops.costs(loops, video) + self.loops.costs(["stock"], video, laps=1)
            columns += [[c.cpu for c in costs], [f"{c.cpu / costs[0].cpu:.1f}" for c in costs]]
        yield from zip((*loops, "stock"), *columns, strict=True)
        yield ["streamrec's start-up, ms once", 1000 * self.loops.start_up("streamrec"), "", "", ""]

    def scenes(self) -> Table:
        """CPU ms per second of video"""
        yield ["scene", "floor", "tuned", "streamrec", "tuned ÷ streamrec", "visits named"]
        for scene in SCENES:
            floor, tuned, ours = self.loops.costs(("floor", "tuned", "streamrec"), self.file(scene))
            found = f"{len(set(ours.names) & set(scene.visitors))} of {len(scene.visitors)}"
            found += ", and a wrong name" * bool(set(ours.names) - set(scene.visitors))
            yield [scene, floor.cpu, tuned.cpu, ours.cpu, f"{tuned.cpu / ours.cpu:.1f}", found]

    def glimpses(self) -> Table:
        """Visits of one second, wholly between two key frames"""
        yield ["scene", "packets decoded", "visits", "found", "found with all decoded"]
        for scene in GLIMPSES:
            found, share = visits(self.file(scene), scene.period, dozing=True)
            awake, _ = visits(self.file(scene), scene.period, dozing=False)
            yield [scene, f"{share:.0%}", len(scene.visitors), found, awake]

    def daemon(self) -> Table:
        """CPU ms per second of video, from the file and live over RTSP"""
        loops = "streamrec", "tuned", "floor"
        yield ["scene", "loop", "file", "live", "live ÷ file", "live, times streamrec's"]
        signer = self.data / "clips/signers/signer1/again.mkv"
        looped = write(self.scratch / "signer.mp4", read(signer) * 8, 30, options={"bf": "0"})
        for video in (self.data / "scenes/portal.mp4", self.file(DOOR), looped):
            files = self.loops.costs(loops, video)
            lives = live.side_by_side(self.scratch, self.gallery, video, self.loops, loops[1:])
            for loop, file, used in zip(loops, files, lives, strict=True):
                ratios = f"{used / file.cpu:.2f}", f"{used / lives[0]:.1f}"
                yield [video.stem, loop, file.cpu, used, *ratios]

    def cameras(self) -> Table:
        """Live cameras at the quiet door; delays in ms"""
        yield ["cameras", "visited at once", "CPU ms/s", "PSS MB", "median", "99%", "visits named"]
        for count, phases in ((1, 1), (4, 4), (4, 1), (16, 4), (16, 1)):
            run = live.watch(self.scratch, self.gallery, self.file(DOOR), count, phases)
            named = f"{run.visits} of {count * len(DOOR.visitors)}"
            yield [count, count // phases, run.cpu, run.megabytes, *map(run.delay, (50, 99)), named]

    def tenfold(self) -> Table:
        """CPU ms for one and for ten"""
        yield ["ten times the", "one", "ten", "times as much"]
        sitting = Scene("sitting", seconds=15)
        minute = Scene("sitting", height=360, face=150, seconds=60)
        pairs = {
            "faces": (sitting, replace(sitting, sitters=10)),
            "length": (minute, replace(minute, seconds=600)),
        }
        used = {
            what: [s.seconds * self.loops.costs(["streamrec"], self.file(s))[0].cpu for s in pair]
            for what, pair in pairs.items()
        }
        runs = (live.watch(self.scratch, self.gallery, self.file(DOOR), n) for n in (1, 10))
        used["cameras"] = [DOOR.seconds * run.cpu for run in runs]
        for what, (one, ten) in used.items():
            yield [what, one, ten, f"{ten / one:.1f}"]

    def extras(self) -> Table:
        """CPU ms per second that the web page, MQTT and metrics add, with nobody watching"""
        yield ["scene", "daemon", "extras", "share"]
        for scene in (Scene("empty"), DOOR, Scene("sitting", height=360, face=150)):
            folder = Path(tempfile.mkdtemp(dir=self.scratch))
            daemon, added = live.extras(folder, self.gallery, self.file(scene))
            yield [scene, daemon, f"{added:.1f}", f"{added / daemon:.1%}"]

    def commands(self) -> Table:
        """Wall time, the best of three"""
        yield ["command", "seconds", "times faster than the video"]
        sitting, poses = (
            self.file(Scene("sitting", height=360, face=150)),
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
        seconds = live.first_event(self.scratch, self.gallery)
        yield ["events, to its first line", f"{seconds:.2f}", ""]


def _wall(command: Command) -> float:
    started = time.perf_counter()
    cpu(command)
    return time.perf_counter() - started


def main() -> None:
    sections = "peers", "scenes", "glimpses", "daemon", "cameras", "tenfold", "extras", "commands"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sections", nargs="*", help=f"of: {', '.join(sections)}")
    parser.add_argument("--cache", type=Path, default=Path(".cache/scenes"))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.data.absolute(), arguments.cache.absolute(), Path(scratch))
        for name in arguments.sections or sections:
            section = getattr(bench, name)
            show(name, section.__doc__, section(), ",.0f")


if __name__ == "__main__":
    main()
