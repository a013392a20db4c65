"""The demo's footage: a clip from which to enrol someone, and one to stand for a camera."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from streamrec.adapters import samples
from streamrec.config import Camera
from streamrec.protocol.events import Box
from streamrec.protocol.messages import Image
from streamrec.video import Stream
from streamrec.video.photos import read_photo
from streamrec.video.pictures import StillPicture
from streamrec.video.writer import write_video

SIZE_PX, FPS = (528, 432), 30


def stage_footage(folder: Path) -> tuple[Path, Path]:
    """The first two seconds of the man's clip; then a little more of it, followed by a stranger."""
    with Stream(Camera(source=str(samples.man()))) as stream:
        man = [StillPicture(image).cut((0, 0, 176, 144), SIZE_PX) for _, image in stream.images()]
    portrait = read_photo(samples.woman())
    woman = [portrait.cut((0, drift // 3, 512, 419), SIZE_PX) for drift in range(3 * FPS)]
    black = np.zeros_like(man[0])
    nobody = [(black, black)] * (2 * FPS)
    his, hers = [(him, black) for him in man[:80]], [(black, her) for her in woman]
    halves = his + nobody + hers + nobody
    enrolment = _film(folder / "enrolment.mp4", man[: 2 * FPS])
    return enrolment, _film(folder / "camera.mp4", map(np.hstack, halves))


def is_stranger(box: Box) -> bool:
    """The man is on the left of the camera's picture, and the stranger on the right."""
    return box[0] >= SIZE_PX[0]


def _film(path: Path, images: Iterable[Image]) -> Path:
    write_video(path, ((number / FPS, image) for number, image in enumerate(images)), 1 / FPS)
    return path
