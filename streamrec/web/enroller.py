"""The process of one enrolment: an job on standard input, and its answer on standard output."""

import json
import os
import pickle
import sys
import threading
from dataclasses import asdict
from pathlib import Path
from typing import Any

import av
import pillow_heif
from PIL import Image

from streamrec.config import Camera
from streamrec.errors import StreamrecError
from streamrec.gallery import Clip
from streamrec.gallery.enrol import NeedsForce, coherent, enrol, main_face_views
from streamrec.gallery.fit import Fitter
from streamrec.stages.enrolment import UnclearFace
from streamrec.web.orders import EnrolJob, Upload

_CODES = {NeedsForce: "needs_force", UnclearFace: "unclear_face"}

# Left to choose, FFmpeg would follow a playlist to other files and URLs, and Pillow would hand
# PostScript to an interpreter. Each of these formats holds its own pictures.
PHOTOS = "JPEG", "PNG", "WEBP", "AVIF", "HEIF", "BMP", "TIFF", "PPM"
VIDEOS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,asf,flv,ogg,gif,h264,hevc"


def main() -> None:
    job = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.nice(10)  # the cameras come first
    try:
        answer = _enrol(job)
    except StreamrecError as error:
        answer = {"error": str(error), "code": _CODES.get(type(error), "refused")}
    print(json.dumps(answer))


def _end_with_parent() -> None:
    """It closes our input by dying, or when the request is given up."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _enrol(job: EnrolJob) -> dict[str, Any]:
    fitter, asked = Fitter(job.config), job.asked
    found = [("in view", fitter.clip(job.sightings, asked.negative))] if job.sightings else []
    skipped: list[StreamrecError] = []
    for upload in job.uploads:
        try:
            found.append((upload.name, _clip(fitter, job, upload)))
        except StreamrecError as error:
            skipped.append(error)
    if not found:
        raise skipped[0]
    clips, misfits = coherent(fitter, found, asked.force)
    appraisal = enrol(fitter, asked.name, clips, asked.force)
    return {"name": asked.name, **asdict(appraisal), "skipped": [*map(str, skipped), *misfits]}


def _clip(fitter: Fitter, job: EnrolJob, upload: Upload) -> Clip:
    file = Path(f"/proc/self/fd/{upload.descriptor}")
    link = job.links / f"{upload.descriptor}{'.jpg' if is_photo(file) else ''}"
    link.symlink_to(file)  # the pipeline tells a photo by its suffix
    if not link.suffix and not is_video(link):
        raise StreamrecError(f"{upload.name}: not a photo or a video file, or a damaged one")
    try:
        sightings = main_face_views(fitter, Camera(source=str(link)), job.asked.face)
    except StreamrecError as error:
        raise type(error)(str(error).replace(str(link), upload.name)) from None
    return fitter.clip(sightings, job.asked.negative)


if __name__ == "__main__":
    main()


def is_photo(file: Path) -> bool:
    pillow_heif.register_heif_opener()
    Image.MAX_IMAGE_PIXELS = None  # only the header is read here; the size is checked later
    try:
        Image.open(file, formats=PHOTOS).close()
    except (OSError, ValueError):
        return False
    return True


def is_video(file: Path) -> bool:
    """FFmpeg checks the list before it reads a header, and guesses the same format next time."""
    try:
        av.open(file, options={"format_whitelist": VIDEOS}, metadata_errors="replace").close()
    except av.FFmpegError:
        return False
    return True
