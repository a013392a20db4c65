"""The one way from footage into the gallery, for the command, the web page and programs alike."""

import logging
import math
import os
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from streamrec.adapters.terminal import Progress, unreported
from streamrec.config import Camera
from streamrec.dynamics import Arma
from streamrec.errors import StreamrecError
from streamrec.gallery import Clip, Gallery, positives
from streamrec.gallery.correcting import Correction, correct
from streamrec.gallery.enrol import (
    EnrolPlan,
    NeedsForce,
    SourceClip,
    enrol,
    find_outliers,
    plan_enrolment,
    resolve_name,
)
from streamrec.gallery.fit import Fitter
from streamrec.history import Visit
from streamrec.pipeline import choosing, past
from streamrec.pipeline.choosing import SourceFaces, UnclearFace
from streamrec.pipeline.footage import looks_at
from streamrec.pipeline.sources import faces_in, folder_of, refuse_folder_of_people
from streamrec.stages.enrolment import FoundFace, Sighting, faces_of_photo
from streamrec.video.address import camera_for, shown
from streamrec.video.files import footage_in, skip_notes
from streamrec.video.pictures import StillPicture

if TYPE_CHECKING:
    from streamrec.pipeline import Pipeline

ProgressBar = Callable[[str], AbstractContextManager[Progress]]  # from a source's name

LIVE_S = 10.0  # for which a camera is watched
SAMPLED_FOLDERS = 8  # enough to tell a folder of people, without reading all of it

log = logging.getLogger(__name__)


class Enrolment:
    """Collects one clip of a person from each source, and then stores them all, or none.

    `face` chooses the Nth face from the left where there are several. With `negative`, the sources
    show a look-alike. `force` lets a face and a name that seem not to match go together.
    """

    def __init__(
        self,
        pipeline: "Pipeline",
        face: int | None = None,
        negative: bool = False,
        force: bool = False,
    ) -> None:
        self._pipeline, self.fitter = pipeline, Fitter(pipeline.recogniser)
        self._face, self._negative, self._force = face, negative, force
        self.sources: list[SourceFaces] = []
        self.skipped: list[StreamrecError] = []  # why, for each source that was left out
        self.past: list[Visit] = []  # of this face, to be named when it is stored

    def add_source(
        self,
        source: str,
        live_seconds: float = LIVE_S,
        bar: ProgressBar = lambda _: nullcontext(unreported),
    ) -> None:
        """A file, a URL or a camera must be usable. In a folder, it is enough that something is."""
        config, failures = self._pipeline.config, []
        cameras, others = [camera_for(source, config)[1]], list[Path]()
        if source not in config.cameras and os.path.isdir(source):  # noqa: PTH112
            files, others = footage_in(Path(source).absolute())
            cameras = [Camera(source=str(file)) for file in files]
        folders = {camera.source: folder_of(camera, source) for camera in cameras}
        samples = [*{folder: file for file, folder in folders.items()}.values()][:SAMPLED_FOLDERS]
        if sampling := len(samples) == SAMPLED_FOLDERS and not (self._force or self._negative):
            cameras.sort(key=lambda camera: camera.source not in samples)
        for count, camera in enumerate(cameras, 1):
            try:
                with bar(shown(camera.source)) as progress:
                    added = self.add_camera(camera, progress=progress, live_seconds=live_seconds)
                added.folder = folders[camera.source]
            except StreamrecError as error:
                failures.append(error)
            if sampling and count == SAMPLED_FOLDERS:
                refuse_folder_of_people(self.fitter, self.sources)
        if len(failures) == len(cameras):
            raise failures[0] if failures else StreamrecError(f"{source}: holds no video or photo")
        self.skipped += [*failures, *map(StreamrecError, skip_notes(others))]

    def add_camera(
        self,
        camera: Camera,
        label: str | None = None,
        progress: Progress = unreported,
        live_seconds: float = math.inf,
    ) -> SourceFaces:
        """One video, photo or live camera. Messages call it `label`, if that is given."""
        label = label or shown(camera.source)
        return self._add(label, faces_in(self._pipeline, camera, label, progress, live_seconds))

    def add_picture(self, label: str, picture: StillPicture) -> SourceFaces:
        looks = looks_at(self._pipeline, label, Camera(source=label), picture)
        return self._add(label, faces_of_photo(*looks))

    def add_views(self, label: str, views: Sequence[Sighting]) -> SourceFaces:
        """Views of one face that have been chosen already."""
        return self._add(label, [FoundFace((0, 0, 0, 0), [*views], main=True)])

    def add_past(self, face: past.PastFace) -> None:
        for label, views in face.views.items():
            self.add_views(label, views)
        self.past += face.visits

    def choose_faces(self, name: str | None = None) -> None:
        """Settle on one face in each source. What is stored under `name` helps to choose.

        A source in a folder is skipped if its face is unclear. For any other, this raises.
        """
        if self._face:
            choosing.take_numbered_faces(self.sources, self._face)
        if self._negative:  # whoever matches the person is the one face that is not meant
            choosing.take_main_faces(self.sources)
        elif not all(source.chosen for source in self.sources):
            choosing.choose_faces(self.fitter, self.sources, self._stored(name) if name else [])
        unclear = [source for source in self.sources if not source.chosen]
        if any(not source.folder for source in unclear) or (unclear and unclear == self.sources):
            raise UnclearFace(unclear)
        self._skip_unclear()
        if not self.sources:
            raise self.skipped[0] if self.skipped else StreamrecError("there is nothing to enrol")

    def clips(self) -> list[SourceClip]:
        """One for each source whose face has been chosen."""
        return [
            SourceClip(s.label, self.fitter.clip(s.chosen.sightings, self._negative), s.folder)
            for s in self.sources
            if s.chosen
        ]

    def store(self, name: str) -> EnrolPlan:
        self.choose_faces(name)
        done = enrol(self.fitter, name, self.clips(), self._force)
        self._note_outliers(done.outliers)
        self._name_past(None if self._negative else done.name, done.name, done.outliers)
        return done

    def plan(self, name: str) -> EnrolPlan:
        """What `store` would do, as far as this person alone decides it."""
        self.choose_faces(name)
        found = self.clips()
        with Gallery(self._pipeline.config.gallery, missing_ok=True) as gallery:
            done = plan_enrolment(self.fitter, gallery, name, found, self._force)
        self._note_outliers(done.outliers)
        return done

    def correct(
        self, wrong: str, name: str | None, move: Collection[int] | None = None
    ) -> Correction:
        """The sources show someone who is taken for `wrong`, and is `name` or nobody enrolled."""
        self.choose_faces(name)
        done = correct(self.fitter, wrong, name, self.clips(), move, self._force)
        self._name_past(done.enrolled.name if done.enrolled else None, done.wrong)
        return done

    def model(self) -> Arma | None:
        """What `store` would fit for a new name, with nothing stored. None without a clip."""
        choosing.choose_faces(self.fitter, self.sources, [])
        self._skip_unclear()
        if not self.sources:
            return None
        self.choose_faces()
        found = self.clips()
        with suppress(NeedsForce):  # whoever measures has labelled the clips
            outliers = find_outliers(self.fitter, "", found, [], [])
            self._note_outliers(outliers)
            found = [each for each in found if each not in outliers]
        return self.fitter.fit([each.clip for each in found]).models[0]

    def log_skipped(self) -> None:
        for reason in self.skipped:
            log.warning("skipped %s", reason)

    def _add(self, label: str, faces: list[FoundFace]) -> SourceFaces:
        if not faces:
            raise StreamrecError(f"{label}: no face was found that is clear enough to enrol")
        self.sources.append(SourceFaces(label, faces, chosen=None if faces[1:] else faces[0]))
        return self.sources[-1]

    def _stored(self, name: str) -> list[Clip]:
        with Gallery(self._pipeline.config.gallery, missing_ok=True) as gallery:
            person = gallery.find(resolve_name(gallery, name))
            return positives(gallery.clips(person)) if person else []

    def _skip_unclear(self) -> None:
        self.skipped += [UnclearFace([source]) for source in self.sources if not source.chosen]
        self.sources = [source for source in self.sources if source.chosen]

    def _name_past(self, name: str | None, wrong: str, outliers: Sequence[SourceClip] = ()) -> None:
        unlike = {outlier.label for outlier in outliers}
        self.past = [visit for visit in self.past if past.label(visit.id) not in unlike]
        if self.past and name:
            past.give_name(self._pipeline.config, self.past, name)
        elif self.past:
            past.withdraw_name(self._pipeline.config, self.past, wrong)

    def _note_outliers(self, outliers: Iterable[SourceClip]) -> None:
        for outlier in outliers:
            self.skipped.append(StreamrecError(f"{outlier.label}: its face is unlike the others"))
