"""Reads the videos, photos, folders and visits of an enrolment, and settles on a face in each."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

from streamrec import recognisers
from streamrec.adapters.terminal import Progress, unreported
from streamrec.config import Camera
from streamrec.enrolment import likeness, visits
from streamrec.enrolment.choosing import (
    MAIN_DOMINANCE,
    Source,
    UnclearFace,
    choose_faces,
    clips_of,
    unsettled,
)
from streamrec.enrolment.faces import FoundFace, faces_of_photo, faces_of_video
from streamrec.enrolment.request import EnrolRequest, MixedFolders
from streamrec.errors import StreamrecError
from streamrec.gallery import Clip
from streamrec.gallery.fit import Fitter
from streamrec.history import Visit, ask
from streamrec.home import is_paused
from streamrec.pipeline import StageFactory
from streamrec.pipeline.footage import looks_at, watch
from streamrec.stages.media import unpack
from streamrec.video.address import camera_for, shown
from streamrec.video.files import footage_in, is_photo, skip_notes
from streamrec.video.photos import read_photo
from streamrec.video.pictures import StillPicture

ProgressBar = Callable[[str], AbstractContextManager[Progress]]  # from a source's name

LIVE_S = 10.0  # for which a camera is watched
SAMPLED_FOLDERS = 8  # enough to tell a folder of people, without reading all of it


class Sources:
    def __init__(self, factory: StageFactory, request: EnrolRequest | None = None) -> None:
        recognisers.require(factory.config)
        self._factory, self.fitter = factory, Fitter(factory.recogniser)
        self.request = request or EnrolRequest()
        self.found: list[Source] = []
        self.skipped: list[StreamrecError] = []  # why, for each source that was left out
        self.visits: list[Visit] = []  # of this face, to be named when it is stored

    def add(
        self,
        source: str,
        live_seconds: float = LIVE_S,
        bar: ProgressBar = lambda _: nullcontext(unreported),
    ) -> None:
        """A file, a URL or a camera must be usable. In a folder, it is enough that something is."""
        config = self._factory.config
        if source not in config.cameras and os.path.isdir(source):  # noqa: PTH112 (it may be a URL)
            self._add_folder(Path(source).absolute(), bar)
            return
        name, camera = camera_for(source, config)
        if camera is config.cameras.get(name) and is_paused(config, name):
            raise StreamrecError(f'the camera "{name}" is paused. See `streamrec resume`.')
        with bar(shown(camera.source)) as progress:
            self._read(camera, shown(camera.source), progress, live_seconds)

    def _add_folder(self, folder: Path, bar: ProgressBar) -> None:
        files, others = footage_in(folder)
        tops = {file: folder.joinpath(*file.parent.relative_to(folder).parts[:1]) for file in files}
        samples = [*{top: file for file, top in tops.items()}.values()][:SAMPLED_FOLDERS]
        may_mix, before = self.request.force or self.request.negative, len(self.skipped)
        if sampling := len(samples) == SAMPLED_FOLDERS and not may_mix:
            files.sort(key=lambda file: file not in samples)
        for count, file in enumerate(files, 1):
            with bar(str(file)) as progress:
                self.try_file(file, str(tops[file]), progress=progress)
            if sampling and count == SAMPLED_FOLDERS and self._show_many_people():
                raise MixedFolders("the sub-folders do not all show the same face")
        if len(failures := self.skipped[before:]) == len(files):
            del self.skipped[before:]
            raise failures[0] if failures else StreamrecError(f"{folder}: holds no video or photo")
        self.skipped += map(StreamrecError, skip_notes(others))

    def _show_many_people(self) -> bool:
        clips = clips_of(self.found)
        return len(clips) > 2 and 2 * len(likeness.of_one_person(self.fitter, clips)) < len(clips)

    def try_file(
        self, file: Path, folder: str, label: str = "", progress: Progress = unreported
    ) -> Source | None:
        """One that is skipped if it is unusable. Messages call it `label`, if that is given."""
        try:
            source = self._read(Camera(source=str(file)), label or shown(str(file)), progress)
        except StreamrecError as error:
            self.skipped.append(error)
            return None
        source.folder = folder
        return source

    def _read(
        self, camera: Camera, label: str, progress: Progress, live_s: float = LIVE_S
    ) -> Source:
        name = shown(camera.source)
        camera = camera.faces_only()  # the user vouches for it
        try:
            if is_photo(camera.source):
                return self.add_picture(label, read_photo(Path(camera.source)), camera)
            messages = watch(self._factory, name, camera, progress, live_s)
            estimator = self._factory.estimator(enrolling=True)
            return self._add(label, faces_of_video(self.fitter, estimator, messages))
        except StreamrecError as error:
            raise type(error)(str(error).replace(name, label)) from None

    def add_picture(self, label: str, still: StillPicture, camera: Camera | None = None) -> Source:
        looks = looks_at(self._factory.recogniser.finder, camera or Camera(source=label), still)
        return self._add(label, faces_of_photo(self.fitter, looks))

    def add_visits(self) -> None:
        """The request's track, visit or stranger."""
        views, self.visits = ask(self._factory.config, visits.views_of, self.request)
        for label, packed in views.items():
            self._add(label, [FoundFace(self.fitter.clip(v)) for v in [unpack(packed)] if v])

    def _add(self, label: str, faces: list[FoundFace]) -> Source:
        if not faces:
            raise StreamrecError(f"{label}: no face was found that is clear enough to enrol")
        marked = [replace(f, clip=replace(f.clip, negative=self.request.negative)) for f in faces]
        self.found.append(Source(label, marked))
        return self.found[-1]

    def choose(self, stored: Sequence[Clip] = (), dominance: float = MAIN_DOMINANCE) -> list[Clip]:
        """Settle on one face in each source. The person's `stored` clips help to choose.

        A source in a folder is skipped if its face is unclear. For any other, this raises.
        """
        if number := self.request.face:  # if no source leaves a choice, the number applies to all
            has_choice = any(s.faces[1:] or s.chosen is None for s in self.found)
            for source in unsettled(self.found) if has_choice else self.found:
                source.choose(number)
        if self.request.negative:  # whoever matches the person is the one face that is not meant
            for source in unsettled(self.found):
                source.choose_main()
        else:
            choose_faces(self.fitter, self.found, stored, dominance)
        unclear = unsettled(self.found)
        if any(not source.folder for source in unclear) or (unclear and unclear == self.found):
            raise UnclearFace(unclear)
        self.skipped += [UnclearFace([source]) for source in unclear]
        self.found = [source for source in self.found if source not in unclear]
        if not self.found:
            raise self.skipped[0] if self.skipped else StreamrecError("there is nothing to enrol")
        return clips_of(self.found)

    def skip_outliers(self, outliers: Sequence[Source]) -> None:
        self.skipped += [
            StreamrecError(f"{s.label}: its face is unlike the others") for s in outliers
        ]
        self.found = [source for source in self.found if source not in outliers]
        unlike = {source.label for source in outliers}
        self.visits = [visit for visit in self.visits if visits.label(visit.id) not in unlike]
