"""Plays videos and recordings through the stages, and gives out the reports as a daemon would."""

import hashlib
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from streamrec import recognisers
from streamrec.adapters.database import exists
from streamrec.adapters.processes import Map
from streamrec.adapters.terminal import Progress, note, unreported
from streamrec.config import Config
from streamrec.errors import StreamrecError, require_opencv
from streamrec.gallery.watcher import load_people
from streamrec.pipeline import shared_factory
from streamrec.pipeline.footage import recognise, watch
from streamrec.protocol.events import Report, Scene
from streamrec.publishing.ledger import Ledger
from streamrec.publishing.publisher import Publisher, publishing
from streamrec.replay import recorded
from streamrec.replay.archive import Input, settings_for
from streamrec.replay.recording import Recording
from streamrec.stages.decision import Enrolled
from streamrec.video.writer import write_annotated

POLL_S = 0.25  # between looks at the endpoint
LINGER_S = 30.0  # that a slow subscriber has, at the end, to take the rest


@dataclass(frozen=True, slots=True)
class ReplayJob:
    """All that it takes to replay one source, in any process that can read it and the models."""

    source: Input
    config: Config
    people: tuple[Enrolled, ...]


def prepare(sources: Sequence[Input], config: Config) -> list[ReplayJob]:
    """The gallery is read here, so that all the jobs see it as it is now."""
    people: dict[str, tuple[Enrolled, ...]] = {}
    jobs = []
    for source in sources:
        settings = settings_for(source, config)
        if settings.recogniser not in people:
            recognisers.require(settings)
            people[settings.recogniser] = tuple(
                load_people(settings) if exists(config.gallery) else ()
            )
        jobs.append(ReplayJob(source, settings, people[settings.recogniser]))
    return jobs


def replay(
    jobs: Sequence[ReplayJob], spread: Map | None = None, progress: Progress = unreported
) -> Iterable[Iterable[Report]]:
    """The reports of each job, in order: as they come, or a job at a time from `spread`.

    `spread` is like `map`. Its function, arguments and results can all be pickled.
    """
    return spread(played, jobs) if spread else (play(job, progress) for job in jobs)


def played(job: ReplayJob) -> list[Report]:
    return list(play(job, unreported))


def play(job: ReplayJob, progress: Progress) -> Iterator[Report]:
    """What a daemon would publish, stamped with a run of its own."""
    source, factory = job.source, shared_factory(job.config)
    if isinstance(source, Recording):
        ledger, crops = Ledger(run_of(str(source.path))), recorded.inputs(source, progress)
        dropped = recorded.dropped(source.outline)
    else:
        ledger, dropped = Ledger(run_of(source.camera.source)), set()
        crops = watch(factory, source.name, source.camera, progress)
    matcher = factory.matcher(ledger.run, job.people)
    return recognise(crops, factory.estimator(), matcher, ledger, dropped)


def as_recorded(sources: Sequence[Input]) -> list[Iterable[Report]]:
    """The reports that each recording's daemon published. It takes no gallery and no models."""
    recordings = [source for source in sources if isinstance(source, Recording)]
    if len(recordings) < len(sources):
        raise StreamrecError("--as-recorded takes only recordings. A video holds no events.")
    return [recorded.published(r.outline, Ledger(run_of(str(r.path)))) for r in recordings]


def annotated(jobs: Sequence[ReplayJob], path: Path, progress: Progress) -> list[Report]:
    """The reports of one video, once a copy with boxes and names has been written."""
    if len(jobs) != 1 or isinstance(source := jobs[0].source, Recording):
        raise StreamrecError("--annotate takes one video. A recording holds faces, but no frames.")
    if not path.parent.is_dir():
        raise StreamrecError(f"{path.parent}: there is no such folder")
    if path.exists() and path.stat().st_size:
        raise StreamrecError(f"{path}: exists already. Name a new file for --annotate.")
    require_opencv("FontFace")
    reports = list(play(jobs[0], progress))
    write_annotated(source.camera, [r for r in reports if isinstance(r, Scene)], path, progress)
    return reports


def run_of(source: str) -> str:
    """A run's id that depends only on what the file holds."""
    if not Path(source).is_file():
        return "live"
    with Path(source).open("rb") as file:
        return hashlib.sha256(file.read(2**20)).hexdigest()[:8]


class Playout:
    def __init__(self, paced: bool, publisher: Publisher | None):
        self._paced, self._publisher = paced, publisher
        self._subscribed = False
        self._now = 0.0  # by the source's clock

    def give(self, reports: Iterable[Report]) -> Iterator[Report]:
        """The reports of one source, each when it is due and has been published."""
        offset = None
        for report in reports:
            self._now = report.time
            if offset is None:
                self._begin(report.run)
                offset = time.monotonic() - report.time
            while self._paced and (wait := report.time + offset - time.monotonic()) > 0:
                self._now = report.time - wait
                self.serve_subscribers()
                time.sleep(min(wait, POLL_S))
            if self._publisher:
                self._publisher.publish(report)
            yield report
        self.finish()

    def serve_subscribers(self) -> None:
        """Send heartbeats. Call it between reports, or subscribers think that the replay died."""
        if self._publisher and self._subscribed:
            self._publisher.serve_subscribers(self._now)

    def finish(self) -> None:
        if self._publisher and self._subscribed:
            self._publisher.end_tracks(self._now)
            self._publisher.beat(self._now)

    def _begin(self, run: str) -> None:
        if not self._publisher:
            return
        self._publisher.ledger = Ledger(run)
        if not self._subscribed:
            note("waiting for a subscriber")
            self._publisher.wait_for_subscriber(self._now)
            self._subscribed = True


@contextmanager
def playing_out(config: Config, paced: bool, publish: bool) -> Iterator[Playout]:
    if not publish:
        yield Playout(paced, None)
        return
    # A replay outruns any subscriber, so nothing may be dropped for being unread.
    with publishing(config, Ledger(""), queue=0) as publisher:
        playout = Playout(paced, publisher)
        try:
            yield playout
        except BaseException:
            playout.finish()
            raise
        publisher.socket.linger = round(1000 * LINGER_S)
