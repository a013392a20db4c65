"""What `replay` is given: videos, photos, recordings and folders, tried before any is played."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from streamrec.config import Camera, Config
from streamrec.config.schema import RecogniserName
from streamrec.config.values import clean_name
from streamrec.errors import StreamrecError
from streamrec.replay.recording import Recording, is_recording
from streamrec.video import Stream
from streamrec.video.address import camera_for
from streamrec.video.files import footage_in, is_footage, is_photo, skip_notes
from streamrec.video.photos import read_photo


@dataclass(frozen=True, slots=True)
class Footage:
    """A video or a photo, as seen by a camera of this name."""

    name: str
    camera: Camera


Input = Footage | Recording


@dataclass(slots=True)
class Archive:
    sources: list[Input] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # on files that were skipped or cut off


def gather(given: Sequence[str], config: Config, camera: str | None = None) -> Archive:
    """In the order given. With `camera`, footage gets that camera's name, zones and masks."""
    if camera is not None and (camera := clean_name(camera)) not in config.cameras:
        known = f"It has: {', '.join(config.cameras)}." if config.cameras else "Give --config."
        raise StreamrecError(f'the config has no camera "{camera}". {known}')
    archive = Archive()
    for source in given:
        if source not in config.cameras and source and Path(source).is_dir():
            _add_folder(archive, Path(source), config, camera)
        else:
            archive.sources.append(source_of(source, config, camera))
    cut = [s.path for s in archive.sources if isinstance(s, Recording) and s.is_cut]
    archive.notes += [f"{path}: was cut off, and plays up to the cut" for path in cut]
    return archive


@contextmanager
def with_standard_input(given: Sequence[str]) -> Iterator[list[str]]:
    """The sources, with a file that holds all of standard input in place of "-".

    A pipe will not do, since an MP4's index may come last and a recording is read twice.
    """
    if "-" not in given:
        yield list(given)
        return
    if sys.stdin is None or sys.stdin.isatty():
        raise StreamrecError('"-" reads standard input. Pipe a video, photo or recording into it.')
    # The copy has no name of its own, so no face stays on the disk, however this process ends.
    with tempfile.TemporaryFile() as copy, tempfile.TemporaryDirectory() as folder:
        shutil.copyfileobj(sys.stdin.buffer, copy)
        if not copy.tell():
            raise StreamrecError("standard input is empty")
        copy.flush()
        link = Path(folder, "stdin")  # a camera is named after its file
        link.symlink_to(f"/proc/self/fd/{copy.fileno()}")
        try:
            yield [str(link) if source == "-" else source for source in given]
        except StreamrecError as error:
            raise StreamrecError(str(error).replace(str(link), "standard input")) from None


def settings_for(source: Input, config: Config) -> Config:
    """A recording is played with the recogniser that made it, unless the user has chosen one."""
    own = source.recogniser if isinstance(source, Recording) else None
    if "recogniser" in config.model_fields_set or not own or own not in get_args(RecogniserName):
        return config
    return config.with_recogniser(own)


def playable_in(folder: Path) -> tuple[list[Path], list[Path]]:
    """Its videos, photos and recordings, and its other files."""
    return footage_in(folder, lambda file: is_footage(file) or is_recording(file))


def path_of(source: Input) -> Path | None:
    """None for a live camera."""
    path = Path(source.camera.source) if isinstance(source, Footage) else source.path
    return path if os.path.isfile(path) else None  # noqa: PTH113 (a URL may be too long for a path)


def _add_folder(archive: Archive, folder: Path, config: Config, camera: str | None) -> None:
    before = len(archive.sources)
    files, others = playable_in(folder)
    archive.notes += [f"skipped {text}" for text in skip_notes(others)]
    for path in files:
        try:
            archive.sources.append(source_of(str(path), config, camera))
        except StreamrecError as error:
            archive.notes.append(f"skipped {error}")
    if len(archive.sources) == before:
        raise StreamrecError(f"{folder}: holds no video, photo or recording that can be played")


def source_of(source: str, config: Config, as_camera: str | None = None) -> Input:
    if is_recording(Path(source)):
        if as_camera:
            raise StreamrecError(f"{source}: a recording has its own cameras. Leave out --camera.")
        recording = Recording(Path(source))
        _ = recording.outline  # so that damage is told before the first event
        return recording
    name, camera = camera_for(source, config)
    if "://" not in camera.source:
        _try_to_decode(camera)
    if as_camera:
        own = {"source": camera.source, "password_file": camera.password_file}
        name, camera = as_camera, config.cameras[as_camera].model_copy(update=own)
    return Footage(name, camera)


def _try_to_decode(camera: Camera) -> None:
    if is_photo(camera.source):
        read_photo(Path(camera.source))
        return
    with Stream(camera) as stream:
        if next(stream.images(), None) is None:
            raise StreamrecError(f"{stream.name}: no frame of it can be decoded")
