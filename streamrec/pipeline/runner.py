"""Runs all three stages on the frames and stills that a program hands over, one at a time."""

import logging
import math
import secrets
from dataclasses import dataclass, replace
from functools import cached_property

from streamrec.config import Camera
from streamrec.errors import StreamrecError
from streamrec.gallery.learner import BackgroundLearner
from streamrec.gallery.watcher import GalleryWatcher
from streamrec.pipeline import StageFactory
from streamrec.pipeline.footage import recognise
from streamrec.pipeline.identification import Face, identify
from streamrec.protocol.events import (
    Appeared,
    CameraChanged,
    Identified,
    Left,
    Report,
    Spoof,
    Unknown,
    Visiting,
)
from streamrec.protocol.messages import Crops, Models
from streamrec.publishing.ledger import Ledger
from streamrec.stages.capture import MAX_GAP_S, Capture
from streamrec.stages.estimator import Estimator
from streamrec.stages.matcher import Matcher
from streamrec.stages.media import MediaCollector, ObservedViews
from streamrec.stages.recogniser import Frame, Picture
from streamrec.video.pictures import StillPicture

FaceEvent = Appeared | Identified | Unknown | Spoof | Left
FedEvent = FaceEvent | Visiting

MIN_STEP_S = 0.09  # between the frames that are analysed; the stages are made for ten a second
JITTER_S = 0.5  # a frame that is earlier by less is out of order; by more, the clock has restarted
PAUSE_STEPS = 3  # a long gap is a pause, and not a slow camera, if it is this many times the last
SLOW_STEP_S = 2.0  # what capture is told of a slow camera's long gaps, so that it keeps the tracks

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _FedCamera:
    capture: Capture
    seconds: float  # of the last frame that was analysed, by the caller's clock
    step_s: float = math.inf  # between the last two
    skipped_s: float = 0.0  # by which capture's clock lags the caller's


class StageRunner:
    """Each camera has its own clock. The matcher holds the gallery's people as they are now."""

    def __init__(self, factory: StageFactory) -> None:
        self.factory, self._watcher = factory, GalleryWatcher(factory.config)
        self._ledger, self._problem = Ledger(secrets.token_hex(4)), ""
        self._cameras: dict[str, _FedCamera] = {}
        self._views = ObservedViews()
        self._learner = BackgroundLearner(factory.config) if factory.config.learn else None

    @cached_property
    def _estimator(self) -> Estimator:
        return self.factory.estimator()

    @cached_property
    def _matcher(self) -> Matcher:
        return self.factory.matcher(self._ledger.run)

    @cached_property
    def _collector(self) -> MediaCollector:
        return MediaCollector(self.factory.recogniser.method.embedder)

    def close(self) -> None:
        if self._learner:
            self._learner.close()

    def identify(self, picture: StillPicture) -> list[Face]:
        self._follow_gallery()
        return identify(self.factory, self._matcher, picture)

    def feed(self, name: str, picture: Picture, seconds: float) -> list[FedEvent]:
        if not math.isfinite(seconds):
            raise StreamrecError(f"a frame's time must be a number of seconds, not {seconds}")
        camera = self._cameras.get(name)
        if camera and -JITTER_S < seconds - camera.seconds < MIN_STEP_S:
            return []
        self._follow_gallery()
        events = []
        if camera and not _advance(camera, seconds):
            events, camera = self.flush(name), None
        if camera is None:
            settings = self.factory.config.cameras.get(name) or Camera(source="frames")
            camera = _FedCamera(self.factory.capture(name, settings), seconds)
            self._cameras[name] = camera
        for crops in camera.capture.handle(Frame(seconds - camera.skipped_s, picture)):
            events += self._events(replace(crops, time=seconds))
        return events

    def flush(self, name: str | None = None) -> list[FedEvent]:
        """Ends the tracks of one camera, or of all, at the time of its last frame."""
        events = []
        for each in [known for known in self._cameras if name in (None, known)]:
            time = self._cameras.pop(each).seconds
            events += self._events(CameraChanged(time=time, camera=each, up=False, reason="ended"))
        return events

    def _events(self, message: Crops | CameraChanged) -> list[FedEvent]:
        reports = recognise(
            [message], self._estimator, self._matcher, self._ledger, (), self._learn
        )
        return [event for event in reports if isinstance(event, FedEvent)]

    def _learn(
        self, crops: Crops | CameraChanged, models: Models | CameraChanged, reports: list[Report]
    ) -> None:
        if self._learner:
            frame = None
            if isinstance(crops, Crops) and isinstance(models, Models):
                frame = self._views.add_to(models, crops)
            self._learner.hear(self._collector.add_to(reports, frame))

    def _follow_gallery(self) -> None:
        """Costs one `stat` while nothing changes. Otherwise it waits for every refit."""
        while (update := self._watcher.poll()).changes:
            for person in update.changes:
                self._matcher.handle(person)
        if update.problem and update.problem != self._problem:
            log.warning("%s", update.problem)
        self._problem = update.problem


def _advance(camera: _FedCamera, seconds: float) -> bool:
    """Move the camera's clock on, unless it has jumped back or paused."""
    step = seconds - camera.seconds
    if step < 0 or step > max(MAX_GAP_S, PAUSE_STEPS * camera.step_s):
        return False
    camera.seconds, camera.step_s = seconds, step
    camera.skipped_s += max(step - SLOW_STEP_S, 0)
    return True
