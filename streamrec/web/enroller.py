"""The process of one enrolment: a job on standard input, and its answer on standard output."""

import json
import os
import pickle
import sys
import threading
from dataclasses import asdict
from pathlib import Path
from typing import Any

import av

from streamrec.config import Camera
from streamrec.errors import StreamrecError
from streamrec.gallery.enrol import NeedsForce
from streamrec.pipeline import Pipeline
from streamrec.pipeline.choosing import UnclearFace
from streamrec.pipeline.enrolment import Enrolment
from streamrec.video.photos import holds_photo
from streamrec.video.source import ANY_METADATA
from streamrec.web.forms import EnrolJob, Upload

_CODES = {NeedsForce: "needs_force", UnclearFace: "unclear_face"}

# Left to choose, FFmpeg would follow a playlist to other files and URLs. Each of these formats
# holds its own pictures.
VIDEOS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,asf,flv,ogg,gif,h264,hevc,mjpeg,jpeg_pipe"


def main() -> None:
    job = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.nice(10)  # the cameras come first
    try:
        answer = _enrol(job)
    except StreamrecError as error:
        answer = {
            "error": str(error),
            "code": next((c for k, c in _CODES.items() if isinstance(error, k)), "refused"),
        }
    print(json.dumps(answer))


def _end_with_parent() -> None:
    """It closes our input by dying, or when the request is given up."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _enrol(job: EnrolJob) -> dict[str, Any]:
    form = job.form
    enrolment = Enrolment(Pipeline(config=job.config), form.face, form.negative, form.force)
    if job.sightings:
        enrolment.add_views("in view", job.sightings)
    for upload in job.uploads:
        try:
            enrolment.add_camera(_as_camera(job, upload), upload.name)
        except StreamrecError as error:
            enrolment.skipped.append(error)
    appraisal = enrolment.store(form.name).appraisal
    return {"name": form.name, **asdict(appraisal), "skipped": [*map(str, enrolment.skipped)]}


def _as_camera(job: EnrolJob, upload: Upload) -> Camera:
    file = Path(f"/proc/self/fd/{upload.descriptor}")
    link = job.links / f"{upload.descriptor}{'.jpg' if holds_photo(file) else ''}"
    link.symlink_to(file)  # the pipeline tells a photo by its suffix
    if not link.suffix and not is_video(link):
        raise StreamrecError(f"{upload.name}: not a photo or a video file, or a damaged one")
    return Camera(source=str(link))


def is_video(file: Path) -> bool:
    """FFmpeg checks the list before it reads a header, and guesses the same format next time."""
    try:
        av.open(file, options={"format_whitelist": VIDEOS}, **ANY_METADATA).close()
    except av.FFmpegError:
        return False
    return True


if __name__ == "__main__":
    main()
