"""The one way from footage into the gallery, for the command, the web page and programs alike."""

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from streamrec.adapters.terminal import Progress, unreported
from streamrec.config import Camera
from streamrec.dynamics import Arma
from streamrec.errors import StreamrecError
from streamrec.gallery import Clip
from streamrec.gallery.enrol import coherent, enrol
from streamrec.gallery.fit import Fitter
from streamrec.pipeline.footage import watch, watch_picture
from streamrec.protocol.events import CameraChanged
from streamrec.protocol.messages import Crops, Models
from streamrec.stages.enrolment import Appraisal, FaceCollector, Sighting, varied
from streamrec.video.address import cameras_in, shown
from streamrec.video.photos import is_photo
from streamrec.video.pictures import StillPicture

if TYPE_CHECKING:
    from streamrec.pipeline import Pipeline

ProgressBar = Callable[[str], AbstractContextManager[Progress]]  # from a source's name

LIVE_S = 10.0  # for which a camera is watched

log = logging.getLogger(__name__)


class Enrolment:
    """Collects one clip of a person from each source, and then stores them all, or none.

    `face` chooses the Nth face from the left in place of the main one. With `negative`, the
    sources show a look-alike. `force` lets a face and a name that seem not to match go together.
    """

    def __init__(
        self,
        pipeline: "Pipeline",
        face: int | None = None,
        negative: bool = False,
        force: bool = False,
    ) -> None:
        self._pipeline, self._fitter = pipeline, Fitter(pipeline.recogniser)
        self._face, self._negative, self._force = face, negative, force
        self._found: list[tuple[str, Clip]] = []
        self.skipped: list[StreamrecError] = []  # why, for each source that was left out

    def add_source(
        self,
        source: str,
        live_seconds: float = LIVE_S,
        bar: ProgressBar = lambda _: nullcontext(unreported),
    ) -> None:
        """A file, a URL or a camera must be usable. In a folder, it is enough that something is."""
        cameras, failures = cameras_in(source, self._pipeline.config), []
        for camera in cameras:
            try:
                with bar(shown(camera.source)) as progress:
                    self.add_camera(camera, progress=progress, live_seconds=live_seconds)
            except StreamrecError as error:
                failures.append(error)
        if len(failures) == len(cameras):
            raise failures[0] if failures else StreamrecError(f"{source}: holds no video or photo")
        self.skipped += failures

    def add_camera(
        self,
        camera: Camera,
        label: str | None = None,
        progress: Progress = unreported,
        live_seconds: float = math.inf,
    ) -> Clip:
        """One video, photo or live camera. Messages call it `label`, if that is given."""
        source = shown(camera.source)
        try:
            unchecked = camera.model_copy(update={"liveness": False})  # the user vouches for it
            crops = watch(self._pipeline, source, unchecked, progress, live_seconds)
            views = self._main_face(source, crops)
        except StreamrecError as error:
            raise type(error)(str(error).replace(source, label or source)) from None
        views = varied(views, 1) if is_photo(camera.source) else views
        return self.add_views(label or source, views)

    def add_picture(self, label: str, picture: StillPicture) -> Clip:
        crops = watch_picture(self._pipeline, label, Camera(source=label), picture)
        return self.add_views(label, varied(self._main_face(label, crops), 1))

    def add_views(self, label: str, views: Sequence[Sighting]) -> Clip:
        """Views of one face that have been chosen already."""
        clip = self._fitter.clip(views, self._negative)
        self._found.append((label, clip))
        return clip

    def store(self, name: str) -> Appraisal:
        if not self._found:
            raise self.skipped[0] if self.skipped else StreamrecError("there is nothing to enrol")
        return enrol(self._fitter, name, self._coherent_clips(), self._force)

    def model(self) -> Arma | None:
        """What `store` would fit for a new name, with nothing stored. None without a clip."""
        clips = self._coherent_clips()
        return self._fitter.fit(clips).models[0] if clips else None

    def log_skipped(self) -> None:
        for reason in self.skipped:
            log.warning("skipped %s", reason)

    def _coherent_clips(self) -> list[Clip]:
        clips, misfits = coherent(self._fitter, self._found, self._force)
        self.skipped += map(StreamrecError, misfits)
        return clips

    def _main_face(self, label: str, messages: Iterable[Crops | CameraChanged]) -> list[Sighting]:
        estimator = self._pipeline.estimator(enrolling=True)
        collector = FaceCollector(self._pipeline.recogniser.method)
        for crops in messages:
            (models,) = estimator.handle(crops)
            if isinstance(crops, Crops) and isinstance(models, Models):
                collector.handle(crops, models)
        try:
            return collector.main_face(self._face)
        except StreamrecError as error:
            raise type(error)(f"{label}: {error}") from None
