"""What a program hands to a `Pipeline` while it runs: frames, and a gallery that may change."""

import logging
import math
import secrets
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from streamrec.config import Camera
from streamrec.errors import StreamrecError
from streamrec.gallery.watcher import GalleryWatcher
from streamrec.protocol.events import (
    Appeared,
    CameraChanged,
    Identified,
    Left,
    Report,
    Spoof,
    Unknown,
)
from streamrec.protocol.messages import Crops
from streamrec.stages.capture import MAX_GAP_S, Capture
from streamrec.stages.ledger import Ledger
from streamrec.stages.recogniser import Frame, Picture

if TYPE_CHECKING:
    from streamrec.pipeline import Pipeline

FaceEvent = Appeared | Identified | Unknown | Spoof | Left

MIN_STEP_S = 0.09  # between the frames that are analysed; the stages are made for ten a second
JITTER_S = 0.5  # a frame that is earlier by less is out of order; by more, the clock has restarted
PAUSE_STEPS = 3  # a long gap is a pause, and not a slow camera, if it is this many times the last
SLOW_STEP_S = 2.0  # what capture is told of a slow camera's long gaps, so that it keeps the tracks

log = logging.getLogger(__name__)


class FollowedGallery:
    """Two matchers that hold the gallery's people as they are now: for frames, and for stills."""

    def __init__(self, pipeline: "Pipeline") -> None:
        self.run = secrets.token_hex(4)
        self.for_frames, self.for_stills = pipeline.matcher(self.run), pipeline.matcher("")
        self._watcher = GalleryWatcher(pipeline.config)
        self._problem = ""

    def refresh(self) -> None:
        """Costs one `stat` while nothing changes. Otherwise it waits for every refit."""
        while True:
            update = self._watcher.poll()
            for person in update.changes:
                self.for_frames.handle(person)
                self.for_stills.handle(person)
            if not update.changes:
                break
        if update.problem and update.problem != self._problem:
            log.warning("%s", update.problem)
        self._problem = update.problem


@dataclass(slots=True)
class _FedCamera:
    capture: Capture
    seconds: float  # of the last frame that was analysed, by the caller's clock
    step_s: float = math.inf  # between the last two
    skipped_s: float = 0.0  # by which capture's clock lags the caller's


class Feeder:
    """Runs all three stages on the frames of any number of cameras, each with its own clock."""

    def __init__(self, pipeline: "Pipeline", gallery: FollowedGallery) -> None:
        self._pipeline, self._gallery = pipeline, gallery
        self._estimator, self._ledger = pipeline.estimator(), Ledger(gallery.run)
        self._cameras: dict[str, _FedCamera] = {}

    def feed(self, name: str, picture: Picture, seconds: float) -> list[FaceEvent]:
        if not math.isfinite(seconds):
            raise StreamrecError(f"a frame's time must be a number of seconds, not {seconds}")
        camera = self._cameras.get(name)
        if camera and -JITTER_S < seconds - camera.seconds < MIN_STEP_S:
            return []
        self._gallery.refresh()
        events = []
        if camera and not _advance(camera, seconds):
            events, camera = self.flush(name), None
        if camera is None:
            settings = self._pipeline.config.cameras.get(name) or Camera(source="frames")
            camera = _FedCamera(self._pipeline.capture(name, settings), seconds)
            self._cameras[name] = camera
        for crops in camera.capture.handle(Frame(seconds - camera.skipped_s, picture)):
            events += self._events(replace(crops, time=seconds))
        return events

    def flush(self, name: str | None = None) -> list[FaceEvent]:
        """Ends the tracks of one camera, or of all, at the time of its last frame."""
        events = []
        for each in [known for known in self._cameras if name in (None, known)]:
            time = self._cameras.pop(each).seconds
            events += self._events(CameraChanged(time=time, camera=each, up=False, reason="ended"))
        return events

    def _events(self, message: Crops | CameraChanged) -> list[FaceEvent]:
        reports: list[Report] = []
        for models in self._estimator.handle(message):
            reports += self._gallery.for_frames.handle(models)
        stamped = (each for report in reports for each in self._ledger.publish(report))
        return [event for event in stamped if isinstance(event, FaceEvent)]


def _advance(camera: _FedCamera, seconds: float) -> bool:
    """Move the camera's clock on, unless it has jumped back or paused."""
    step = seconds - camera.seconds
    if step < 0 or step > max(MAX_GAP_S, PAUSE_STEPS * camera.step_s):
        return False
    camera.seconds, camera.step_s = seconds, step
    camera.skipped_s += max(step - SLOW_STEP_S, 0)
    return True
