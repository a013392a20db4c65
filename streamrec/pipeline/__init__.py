"""Turns a config into the three stages. Whatever recognises faces starts from a `Pipeline`."""

import os
import threading
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from streamrec import recognisers
from streamrec.config import Camera, Config, load
from streamrec.config.values import clean_name
from streamrec.errors import StreamrecError
from streamrec.recognisers import Recogniser
from streamrec.stages.capture import Capture
from streamrec.stages.decision import Enrolled
from streamrec.stages.enrolment import Appraisal
from streamrec.stages.estimator import Estimator
from streamrec.stages.liveness import LivenessCheck
from streamrec.stages.matcher import Matcher
from streamrec.stages.recogniser import Observer

# The methods import the rest as they run: an estimator's process would be 20 MB larger with it.
if TYPE_CHECKING:
    from streamrec.pipeline.bulk import Outcome
    from streamrec.pipeline.feeding import FaceEvent, Feeder, FollowedGallery
    from streamrec.pipeline.identification import Face

FilePath = str | os.PathLike[str]
Source = NDArray[Any] | FilePath


class Pipeline:
    """Enrols and recognises faces in this process, with no daemon. See docs/python.md.

    Without `config`, it reads the one that the commands would. `gallery` replaces the config's.
    The networks are loaded at their first use. Threads may share a pipeline, and take turns.
    """

    def __init__(
        self, *, gallery: FilePath | None = None, config: Config | FilePath | None = None
    ) -> None:
        if not isinstance(config, Config):
            file = config or os.environ.get("STREAMREC_CONFIG")
            config = load(Path(file).expanduser() if file else None)
        if gallery is not None:
            config = config.model_copy(update={"gallery": Path(gallery).expanduser().absolute()})
        self.config = config
        self.recogniser = Recogniser(config)
        self._lock = threading.Lock()
        self._gallery: FollowedGallery | None = None
        self._feeder: Feeder | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def enroll(
        self,
        name: str,
        sources: Source | Iterable[Source],
        *,
        face: int | None = None,
        negative: bool = False,
        force: bool = False,
        instead_of: str | None = None,
    ) -> Appraisal:
        """Enrol a person from BGR arrays, photos, videos and folders."""
        from streamrec.pipeline.enrolment import Enrolment
        from streamrec.video.pictures import picture_of

        name = clean_name(name)
        if face is not None and face < 1:
            raise StreamrecError(f"faces are counted from 1, so there is no face number {face}")
        if negative and instead_of:
            raise StreamrecError("a look-alike has no name of its own to give instead of another")
        given = [sources] if isinstance(sources, np.ndarray | str | os.PathLike) else sources
        with self._lock:
            recognisers.require(self.config)
            enrolment = Enrolment(self, face, negative, force)
            for number, source in enumerate(given, 1):
                if isinstance(source, str | os.PathLike):
                    enrolment.add_source(os.fspath(source))
                else:
                    enrolment.add_picture(f"picture {number}", picture_of(source))
            done = (
                enrolment.correct(instead_of, name).enrolled
                if instead_of
                else enrolment.store(name)
            )
        enrolment.log_skipped()
        assert done
        return done.appraisal

    def enroll_people(self, folder: FilePath, *, force: bool = False) -> list["Outcome"]:
        """Enrol each sub-folder as the person whose name it bears."""
        from streamrec.pipeline.bulk import enrol_people, people_in

        with self._lock:
            recognisers.require(self.config)
            return list(enrol_people(self, people_in(Path(folder))[0], force))

    def merge(self, name: str, into: str, *, force: bool = False) -> None:
        """Two entries are one person, who is to be called `into`."""
        from streamrec.gallery.correcting import merge
        from streamrec.gallery.fit import Fitter

        with self._lock:
            merge(Fitter(self.recogniser), name, into, force)

    def identify(self, image: Source) -> list["Face"]:
        """All the faces of one BGR array or photo, from left to right."""
        from streamrec.pipeline.identification import identify
        from streamrec.video.photos import read_photo
        from streamrec.video.pictures import picture_of

        picture = (
            read_photo(Path(image)) if isinstance(image, str | os.PathLike) else picture_of(image)
        )
        with self._lock:
            gallery = self._followed_gallery()
            gallery.refresh()
            return identify(self, gallery.for_stills, picture)

    def feed(
        self, frame: NDArray[Any], seconds: float, camera: str = "camera"
    ) -> list["FaceEvent"]:
        """The events that this BGR frame causes. `seconds` is its time, by any clock."""
        from streamrec.pipeline.feeding import Feeder
        from streamrec.video.pictures import picture_of

        picture = picture_of(frame)
        with self._lock:
            self._feeder = self._feeder or Feeder(self, self._followed_gallery())
            return self._feeder.feed(str(camera), picture, float(seconds))

    def flush(self, camera: str | None = None) -> list["FaceEvent"]:
        """A `left` for each face that is still in view of this camera, or of any."""
        with self._lock:
            name = None if camera is None else str(camera)
            return self._feeder.flush(name) if self._feeder else []

    def close(self) -> None:
        """Free the networks, and forget the faces in view."""
        with self._lock:
            self.recogniser, self._gallery, self._feeder = Recogniser(self.config), None, None

    def _followed_gallery(self) -> "FollowedGallery":
        from streamrec.pipeline.feeding import FollowedGallery

        self._gallery = self._gallery or FollowedGallery(self)
        return self._gallery

    # The stages, for the parts of streamrec that run them themselves.

    def capture(self, name: str, camera: Camera, first_id: int = 0) -> Capture:
        checked = self.config.checks_liveness(camera)
        liveness = LivenessCheck(self.recogniser.live_score) if checked else None
        return Capture(name, camera, self.recogniser.finder, first_id, liveness)

    def estimator(
        self, first_id: int = 0, enrolling: bool = False, observer: Observer | None = None
    ) -> Estimator:
        method = self.recogniser.method
        if enrolling:
            method = replace(method, same_face=method.same_face_enrolling)
        return Estimator(observer or self.recogniser.observer, method, first_id)

    def matcher(self, prefix: str, people: Iterable[Enrolled] = ()) -> Matcher:
        matcher = Matcher(self.recogniser.method, prefix)
        for person in people:
            matcher.handle(person)
        return matcher


def shared_pipeline(config: Config) -> Pipeline:
    """One for each process, since loading the networks takes longer than playing a short clip."""
    return _loaded(config.model_dump_json())


@lru_cache(maxsize=2)
def _loaded(config: str) -> Pipeline:
    pipeline = Pipeline(config=Config.model_validate_json(config))
    pipeline.recogniser.load()  # a network that will not load is no fault of a clip
    return pipeline
