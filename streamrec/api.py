"""`streamrec.Pipeline`, with which a program enrols and recognises faces. See docs/python.md."""

import logging
import os
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamrec.config import Config, load
from streamrec.config.values import clean_name
from streamrec.enrolment import bulk, correcting, enrol
from streamrec.enrolment.appraisal import Appraisal
from streamrec.enrolment.request import EnrolRequest
from streamrec.enrolment.sources import Sources
from streamrec.gallery.fit import Fitter
from streamrec.pipeline import StageFactory
from streamrec.pipeline.identification import Face
from streamrec.pipeline.runner import FaceEvent, FedEvent, StageRunner
from streamrec.video.photos import read_photo
from streamrec.video.pictures import picture_of

FilePath = str | os.PathLike[str]
Source = NDArray[Any] | FilePath

log = logging.getLogger(__name__)


class Pipeline:
    """Enrols and recognises faces in this process, with no daemon.

    Without `config`, it reads the one that the commands would. `gallery` replaces the config's.
    With `visits`, `feed` and `flush` give the events of visits as well as those of faces.
    The networks are loaded at their first use. Threads may share a pipeline, and take turns.
    """

    def __init__(
        self,
        *,
        gallery: FilePath | None = None,
        config: Config | FilePath | None = None,
        visits: bool = False,
    ) -> None:
        if not isinstance(config, Config):
            file = config or os.environ.get("STREAMREC_CONFIG")
            config = load(Path(file).expanduser() if file else None)
        if gallery is not None:
            config = config.model_copy(update={"gallery": Path(gallery).expanduser().absolute()})
        self.config, self._lock = config, threading.Lock()
        self._runner, self._visits = StageRunner(StageFactory(config)), visits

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
        given = [sources] if isinstance(sources, np.ndarray | str | os.PathLike) else [*sources]
        request = EnrolRequest(
            name=clean_name(name), face=face, negative=negative, force=force, wrong=instead_of
        )
        request.check(len(given))
        with self._lock:
            read = Sources(self._runner.factory, request)
            for number, source in enumerate(given, 1):
                if isinstance(source, str | os.PathLike):
                    read.add(os.fspath(source))
                else:
                    read.add_picture(f"picture {number}", picture_of(source))
            plan = enrol.enrol(read).plan
        for reason in read.skipped:
            log.warning("skipped %s", reason)
        assert plan
        return plan.appraisal

    def enroll_people(self, folder: FilePath, *, force: bool = False) -> list[bulk.Outcome]:
        """Enrol each sub-folder as the person whose name it bears."""
        folders, _ = bulk.people_in(Path(folder))
        with self._lock:
            return list(bulk.enrol_people(self._runner.factory, folders, force))

    def merge(self, name: str, into: str, *, force: bool = False) -> None:
        """Two entries are one person, who is to be called `into`."""
        with self._lock:
            correcting.merge(Fitter(self._runner.factory.recogniser), name, into, force)

    def identify(self, image: Source) -> list[Face]:
        """All the faces of one BGR array or photo, from left to right."""
        picture = (
            read_photo(Path(image)) if isinstance(image, str | os.PathLike) else picture_of(image)
        )
        with self._lock:
            return self._runner.identify(picture)

    def feed(self, frame: NDArray[Any], seconds: float, camera: str = "camera") -> list[FedEvent]:
        """The events that this BGR frame causes. `seconds` is its time, by any clock."""
        picture = picture_of(frame)
        with self._lock:
            return self._wanted(self._runner.feed(str(camera), picture, float(seconds)))

    def flush(self, camera: str | None = None) -> list[FedEvent]:
        """A `left` for each face that is still in view of this camera, or of any."""
        with self._lock:
            return self._wanted(self._runner.flush(None if camera is None else str(camera)))

    def _wanted(self, events: list[FedEvent]) -> list[FedEvent]:
        return [event for event in events if self._visits or isinstance(event, FaceEvent)]

    def close(self) -> None:
        """Finish any learning, free the networks, and forget the faces in view."""
        with self._lock:
            self._runner.close()
            self._runner = StageRunner(StageFactory(self.config))
