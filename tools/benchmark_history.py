"""Measures the history: how it groups strangers, and what it costs.

python -m tools.benchmark_history DATA [SECTION...] [--door VIDEO] [--keep FILE]

DATA is described in docs/accuracy.md. `cpu` needs a video of a quiet door, and mediamtx.
"""

import argparse
import random
import shutil
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from harness.daemon import Daemon, until
from harness.history import Rig, made_up_face, media_of
from harness.rtsp import Server
from streamrec.config import Camera, Config
from streamrec.history import Filter, History, people
from streamrec.history.access import opened
from streamrec.pipeline import StageFactory
from streamrec.pipeline.footage import watch
from streamrec.protocol.events import Report
from streamrec.protocol.history import Media
from streamrec.protocol.messages import Models
from streamrec.stages.media import MediaCollector
from tools.benchmark_live import _cpu
from tools.benchmark_loops import length
from tools.tables import Table, show

SETS = {"walks": 5, "strangers": 5, "news/clear": 1}  # with the number of orders to play each in
LAPS = 2  # of the door's video
DAY_S = 86400

Played = tuple[str, list[Media | Report]]  # a person, and what the matcher said of one clip


def play(clips: Sequence[Path], config: Config) -> Iterator[Played]:
    """With nobody enrolled. A clip's folder says who is in it."""
    pipeline = StageFactory(config)
    for number, clip in enumerate(clips):
        estimator, matcher = pipeline.estimator(), pipeline.matcher(f"clip{number}")
        collector, said = MediaCollector(pipeline.recogniser.method.embedder), []
        for crops in watch(pipeline, "door", Camera(source=str(clip))):
            for models in estimator.handle(crops):
                frame = models if isinstance(models, Models) else None
                said += collector.add_to(matcher.handle(models), frame)
        yield clip.parent.name, [m for m in said if m.type not in ("score", "scene", "camera")]


def grouped(rig: Rig, played: Sequence[Played]) -> tuple[int, int, int, float]:
    """Unknown visits, groups, groups of two people, and the share in their person's largest.

    The share leaves out those who came only once, since they are always in their largest group.
    """
    whose = {}
    for person, said in played:
        rig.tell(*said)
        whose |= {message.visit_key: person for message in said}
    groups, visits = defaultdict(set), defaultdict(Counter)
    for visit in rig.visits(verdict="unknown"):
        groups[visit.stranger].add(whose[visit.visit_key])
        visits[whose[visit.visit_key]][visit.stranger] += 1
    returning = [counts for counts in visits.values() if counts.total() > 1]
    share = sum(max(c.values()) for c in returning) / sum(c.total() for c in returning)
    total = sum(counts.total() for counts in visits.values())
    return total, len(groups), sum(len(group) > 1 for group in groups.values()), share


def cpu_ms(action: Callable[[], object]) -> float:
    start = time.process_time()
    action()
    return 1000 * (time.process_time() - start)


class Bench:
    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self._data, self._door, self._keep = arguments.data, arguments.door, arguments.keep
        self._scratch = scratch

    def groups(self) -> Table:
        """Each set played as strangers, in random orders. The worst of each figure is shown."""
        yield "set", "unknown visits", "groups", "with two people", "% in the largest group"
        for name, orders in SETS.items():
            played, results = list(play(sorted((self._data / name).glob("*/*.*")), Config())), []
            for seed in range(orders):
                random.Random(seed).shuffle(played)
                with Rig(Path(tempfile.mkdtemp(dir=self._scratch))) as rig:
                    results.append(grouped(rig, played))
            visits, groups, mixed, share = zip(*results, strict=True)
            yield name, visits[0], max(groups), max(mixed), 100 * min(share)

    def strangers(self) -> Table:
        """With 5,000 made-up strangers: CPU ms to write an `unknown`, which groups its visit."""
        random_numbers = np.random.default_rng(0)
        faces = [made_up_face(random_numbers) for _ in range(5300)]
        # A stranger who comes often has the most visits to be refitted to.
        probes = {"seen once": faces[:300], "a regular": faces[:1] * 300, "new": faces[5000:]}
        with Rig(self._scratch / "strangers") as rig:

            def group(face: np.ndarray) -> float:
                track = rig.appear()
                rig.tell(media_of(track, face))
                used = cpu_ms(lambda: rig.judge(track))
                rig.leave(track)
                return used

            for face in faces[:5000]:
                group(face)
            yield "face", "median", "99th percentile"
            for label, probed in probes.items():
                yield label, *map(float, np.percentile([*map(group, probed)], [50, 99]))
            rig.restart()
            yield "loading them all at the start", cpu_ms(rig.writer.settle), None

    def million(self) -> Table:
        """A year of a million visits and six million events, without pictures: CPU ms."""
        with Rig(self._scratch / "million", keep="1y", max_size="10GB") as rig:
            _fill(rig, 1_000_000, 365 * DAY_S)
            yield "what", "ms"
            for query in (
                {"day": "100d"},
                {"day": "100d", "name": "person 7"},
                {"limit": "50"},
                {"limit": "50", "camera": "nowhere"},
                {"limit": "50", "verdict": "unknown", "before": "500000"},
                {"stranger": "77"},
            ):
                label = " ".join(f"--{key} '{text}'" for key, text in query.items())
                yield f"`{label}`", self._read_ms(rig, History.visits, query)
            yield "the last 50 strangers", self._read_ms(rig, History.strangers, {"limit": "50"})
            yield "a day's visits by the hour", self._read_ms(rig, History.hourly, {"day": "100d"})
            if self._keep:
                shutil.copy(rig.path, self._keep)
            rig.now += 30 * DAY_S
            steps, more = [time.process_time()], True
            while more:
                more = rig.writer.prune()
                steps.append(time.process_time())
            yield "pruning a month: the longest step", 1000 * float(np.diff(steps).max())
            yield "pruning a month: all of it", 1000 * (steps[-1] - steps[0])
            with opened(rig.path) as history:
                start = time.process_time()
                people.erase_person(history, 7)
                people.scrub(history)
            size = rig.path.stat().st_size / 1e6
            yield f"`forget`, in a file of {size:,.0f} MB", 1000 * (time.process_time() - start)

    def cpu(self) -> Table:
        """CPU ms a second of two daemons that watch one RTSP stream, one with `history: 7d`."""
        seconds = LAPS * length(self._door)
        with Server(self._scratch) as server:
            server.publish("door", self._door)
            keys = {"types": (), "gallery": "people.db", "cameras": {"door": server.url("door")}}
            with (
                Daemon(self._scratch / "plain", **keys) as plain,
                Daemon(self._scratch / "kept", history="7d", **keys) as kept,
            ):
                until(lambda: all(d.ready().status().cameras["door"] for d in (plain, kept)))
                before = [_cpu_by_process(daemon) for daemon in (plain, kept)]
                time.sleep(seconds)
                used = [_cpu_by_process(plain) - before[0], _cpu_by_process(kept) - before[1]]
        yield "process", "without", "with"
        for label in used[1]:
            yield label, *(each[label] / seconds for each in used)
        yield "all", *(each.total() / seconds for each in used)

    def _read_ms(self, rig: Rig, read: Callable, query: dict[str, str]) -> float:
        def action() -> None:
            with opened(rig.path) as history:
                list(read(history, Filter.parse(query.items(), rig.now)))

        return cpu_ms(action)


def _cpu_by_process(daemon: Daemon) -> Counter[str]:
    pids = {"supervisor": daemon.process.pid} | {w.label: w.pid for w in daemon.status().workers}
    return Counter({label: _cpu([pid]) for label, pid in pids.items()})


def _fill(rig: Rig, count: int, seconds: float) -> None:
    """Two in three visits are by 100 people, and the rest by 5,000 strangers."""
    rig.visit("somebody")
    rig.stop()
    file, step = rig.writer.file, seconds / count
    numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)"
    with file.transaction(write=True):
        body = file.value("SELECT body FROM events ORDER BY length(body) DESC")
        for table in "events", "visits", "people":
            file.rows(f"DELETE FROM {table}")
        file.rows(f"{numbers} INSERT INTO people SELECT i, i, 'person ' || i, '' FROM n", 100)
        file.rows(f"{numbers} INSERT INTO strangers SELECT i, x'' FROM n", 5000)
        file.rows(
            f"""{numbers} INSERT INTO visits SELECT i, 'visit ' || i, 'camera ' || (i % 8),
            ?2 + i * ?3, ?2 + i * ?3 + 5, 0, iif(i % 3, 'identified', 'unknown'),
            iif(i % 3, 1 + i % 100, NULL), iif(i % 3, NULL, 1 + i % 5000), 0.7, NULL,
            ?2 + i * ?3, '', 0, NULL FROM n""",
            *(count, rig.now - seconds, step),
        )
        file.rows("INSERT INTO tracks SELECT 'track ' || id, id, start, 0, verdict FROM visits")
        file.rows(
            f"{numbers} INSERT INTO events SELECT i, ?2 + i / 6 * ?3, i / 6, ?4 FROM n",
            *(6 * count, rig.now - seconds, step, body),
        )
    file.empty_log()


def main() -> None:
    sections = "groups", "strangers", "million", "cpu"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sections", nargs="*", help=f"of: {', '.join(sections)}")
    parser.add_argument("--door", type=Path, help="a video of a quiet door")
    parser.add_argument("--keep", type=Path, help="where to leave a copy of the million visits")
    arguments = parser.parse_args()
    chosen = arguments.sections or sections
    if "cpu" in chosen and not arguments.door:
        parser.error("the section cpu needs --door")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments, Path(scratch))
        for name in chosen:
            section = getattr(bench, name)
            show(name, section.__doc__, section(), ",.1f")


if __name__ == "__main__":
    main()
