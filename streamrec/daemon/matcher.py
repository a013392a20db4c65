"""The matcher's process, and the preflight that tries a new config for it."""

import itertools
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from queue import Empty, SimpleQueue

from streamrec import recognisers
from streamrec.config import Config, folders
from streamrec.daemon.intake import serve
from streamrec.daemon.worker import Worker
from streamrec.gallery.learner import BackgroundLearner, require_measured
from streamrec.gallery.watcher import GalleryUpdate, GalleryWatcher
from streamrec.pipeline import StageFactory
from streamrec.protocol.events import CameraChanged, Report
from streamrec.protocol.messages import Models
from streamrec.protocol.monitoring import BEAT_S
from streamrec.protocol.topics import TOPICS, settled
from streamrec.stages.matcher import Matcher
from streamrec.stages.media import MediaCollector

POLL_S = 0.5  # between looks at the gallery
LOADING = "the gallery is being refitted, so not everyone can be named yet"
GONE = "the gallery is gone, so nobody can be named"

log = logging.getLogger(__name__)


def match(worker: Worker) -> None:
    config = worker.job.config
    _require_place(config.gallery)
    stage = StageFactory(config).matcher(worker.launch.prefix)
    matcher = LiveMatcher(stage, config.gallery)
    collector = MediaCollector(recognisers.fingerprint(config))
    learner = BackgroundLearner(config) if config.learn else None
    updates: SimpleQueue[GalleryUpdate | Exception] = SimpleQueue()
    # One refit can take so long that the matcher would look frozen.
    threading.Thread(target=_watch_gallery, args=(config, updates.put), daemon=True).start()

    def take_up_updates() -> None:
        while not updates.empty():
            _take_up(updates.get(), matcher, worker)

    def handle(message: Models | CameraChanged) -> None:
        frame = message if isinstance(message, Models) else None
        said = [*collector.add_to(matcher.handle(message), frame)]
        for each in said:
            worker.tell(each)
        worker.tap.listen()
        if frame and worker.tap.wants(settled(frame.camera)):
            worker.tap.send(settled(frame.camera), stage.settled(frame.camera))
        if learner:
            # A recording replays exactly only if the gallery stays as it is while it is made.
            learner.hear(said, paused=worker.tap.wants(TOPICS["crops"]))

    worker.state = "starting"
    while True:  # until the first update, enrolled people would be called unknown
        with suppress(Empty):
            _take_up(updates.get(timeout=BEAT_S), matcher, worker)
            break
        worker.beat()
    serve(worker, Models, handle, take_up_updates)


def _take_up(update: GalleryUpdate | Exception, matcher: "LiveMatcher", worker: Worker) -> None:
    if isinstance(update, Exception):
        raise update
    matcher.update(update)
    if update.roster:
        worker.tell(update.roster)
    if not update.loading:
        worker.state = "running"
    if update.problem:
        worker.complain(update.problem)


class LiveMatcher:
    """Names whom it can, but calls no camera up and no face unknown without the whole gallery."""

    def __init__(self, stage: Matcher, gallery: Path) -> None:
        self._stage, self._gallery = stage, gallery
        self._people: set[int] = set()
        self._loading = self._gone = False
        self._logged_count = False

    def update(self, update: GalleryUpdate) -> None:
        for change in update.changes:
            self._stage.handle(change)
            (self._people.add if change.models else self._people.discard)(change.person)
        if update.loading and not self._loading:
            log.info("refitting %d people of %s", update.loading, self._gallery)
        self._loading, self._gone = bool(update.loading), update.gone
        self._stage.set_loading(self._loading)
        if not self._loading and not self._logged_count:
            level = logging.INFO if self._people else logging.WARNING  # the path may be mistyped
            log.log(level, "%d enrolled in %s", len(self._people), self._gallery)
        self._logged_count = not self._loading

    def handle(self, message: Models | CameraChanged) -> list[Report]:
        if self._gone:  # or everyone who comes would be taken for a stranger
            down = CameraChanged(time=message.time, camera=message.camera, up=False, reason=GONE)
            return self._stage.handle(down)
        if self._loading and isinstance(message, CameraChanged) and message.up:
            # Past the stage, which would end the camera's tracks.
            return [replace(message, up=False, reason=LOADING)]
        return self._stage.handle(message)


def preflight(config: Config, beat: Callable[[str], object]) -> None:
    """Do what could fail or take long in a new estimator and matcher. The fits are kept."""
    _require_place(config.gallery)
    if config.learn:
        require_measured(config)
    StageFactory(config).estimator()
    updates = follow(GalleryWatcher(config).poll)
    first = next(updates)
    # The cameras come before a long refit. Any earlier, a busy machine would fail the start.
    os.nice(10)
    for update in itertools.chain([first], updates):
        beat("starting" if update.loading else "running")


def follow(
    poll: Callable[[], GalleryUpdate], sleep: Callable[[float], None] = time.sleep
) -> Iterator[GalleryUpdate]:
    """The gallery's updates for ever, with no pause while a refit makes progress."""
    loading = 0
    while True:
        update = poll()
        refitting, loading = update.loading not in (0, loading), update.loading
        # A count of damaged people changes with each step, and would fill the log.
        yield replace(update, problem="") if refitting else update
        if not refitting:
            sleep(POLL_S)


def _watch_gallery(config: Config, put: Callable[[GalleryUpdate | Exception], None]) -> None:
    try:
        for update in follow(GalleryWatcher(config).poll):
            put(update)
    except Exception as error:
        put(error)


def _require_place(gallery: Path) -> None:
    """A gallery need not exist yet, but one that never can would leave everyone unknown."""
    if not os.path.exists(gallery):  # noqa: PTH110 (its folder may be closed to us)
        folders.require_place(gallery, '"gallery"')
