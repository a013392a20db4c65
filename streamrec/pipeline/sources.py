"""Reads the sources of an enrolment: the faces in each, and the folders that they lie in."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from streamrec.adapters.terminal import Progress
from streamrec.config import Camera
from streamrec.errors import StreamrecError
from streamrec.gallery.enrol import MixedFolders
from streamrec.gallery.fit import Fitter
from streamrec.pipeline.choosing import SourceFaces
from streamrec.pipeline.footage import looks_at, watch
from streamrec.protocol.events import CameraChanged
from streamrec.protocol.messages import Crops, Models
from streamrec.stages import likeness
from streamrec.stages.enrolment import FaceCollector, FoundFace, faces_of_photo
from streamrec.video.address import shown
from streamrec.video.files import is_photo
from streamrec.video.photos import read_photo

if TYPE_CHECKING:
    from streamrec.pipeline import Pipeline


def faces_in(
    pipeline: "Pipeline", camera: Camera, label: str, progress: Progress, live_seconds: float
) -> list[FoundFace]:
    """Of one video, photo or live camera, which an error calls `label`."""
    source = shown(camera.source)
    camera = camera.model_copy(update={"liveness": False})  # the user vouches for it
    try:
        if is_photo(camera.source):
            photo = read_photo(Path(camera.source))
            return faces_of_photo(*looks_at(pipeline, source, camera, photo))
        return _faces_in_video(pipeline, watch(pipeline, source, camera, progress, live_seconds))
    except StreamrecError as error:
        raise type(error)(str(error).replace(source, label)) from None


def _faces_in_video(
    pipeline: "Pipeline", messages: Iterable[Crops | CameraChanged]
) -> list[FoundFace]:
    estimator = pipeline.estimator(enrolling=True)
    collector = FaceCollector(pipeline.recogniser.method)
    for crops in messages:
        (models,) = estimator.handle(crops)
        if isinstance(crops, Crops) and isinstance(models, Models):
            collector.handle(crops, models)
    return collector.faces()


def folder_of(camera: Camera, source: str) -> str:
    """The sub-folder of `source` that holds the file, or `source` itself. Empty for no folder."""
    root, file = Path(source).absolute(), Path(camera.source)
    if root not in file.parents:
        return ""
    return str(root.joinpath(*file.parent.relative_to(root).parts[:1]))


def refuse_folder_of_people(fitter: Fitter, sources: Sequence[SourceFaces]) -> None:
    """Raises if, of three or more, under half show one person."""
    clips = [fitter.samples(fitter.clip(s.chosen.sightings)) for s in sources if s.chosen]
    if len(clips) > 2 and 2 * len(likeness.of_one_person(fitter.method, clips, [])) < len(clips):
        raise MixedFolders("the sub-folders do not all show the same face")
