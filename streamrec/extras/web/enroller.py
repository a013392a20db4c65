"""The process of one enrolment: an order on standard input, and its answer on standard output."""

import json
import os
import pickle
import sys
import threading
from dataclasses import asdict
from pathlib import Path
from typing import Any

from streamrec.adapters.gallery import Clip
from streamrec.config import Camera
from streamrec.enrolling import enrolment
from streamrec.enrolling.fitting import Fitter
from streamrec.errors import StreamrecError
from streamrec.extras.web import formats
from streamrec.extras.web.orders import Order, Upload
from streamrec.stages.enrolment import UnclearFace

_CODES = {enrolment.NeedsForce: "needs_force", UnclearFace: "unclear_face"}


def main() -> None:
    order = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.nice(10)  # the cameras come first
    try:
        answer = _enrol(order)
    except StreamrecError as error:
        answer = {"error": str(error), "code": _CODES.get(type(error), "refused")}
    print(json.dumps(answer))


def _end_with_parent() -> None:
    """It closes our input by dying, or when the request is given up."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _enrol(order: Order) -> dict[str, Any]:
    fitter, wish = Fitter(order.config), order.wish
    found = [("in view", fitter.clip(order.sightings, wish.negative))] if order.sightings else []
    skipped: list[StreamrecError] = []
    for upload in order.uploads:
        try:
            found.append((upload.name, _clip(fitter, order, upload)))
        except StreamrecError as error:
            skipped.append(error)
    if not found:
        raise skipped[0]
    clips, misfits = enrolment.coherent(fitter, found, wish.force)
    appraisal = enrolment.enrol(fitter, wish.name, clips, wish.force)
    return {"name": wish.name, **asdict(appraisal), "skipped": [*map(str, skipped), *misfits]}


def _clip(fitter: Fitter, order: Order, upload: Upload) -> Clip:
    file = Path(f"/proc/self/fd/{upload.descriptor}")
    link = order.links / f"{upload.descriptor}{'.jpg' if formats.is_photo(file) else ''}"
    link.symlink_to(file)  # the pipeline tells a photo by its suffix
    if not link.suffix and not formats.is_video(link):
        raise StreamrecError(f"{upload.name}: not a photo or a video file, or a damaged one")
    try:
        sightings = enrolment.main_face_views(fitter, Camera(source=str(link)), order.wish.face)
    except StreamrecError as error:
        raise type(error)(str(error).replace(str(link), upload.name)) from None
    return fitter.clip(sightings, order.wish.negative)


if __name__ == "__main__":
    main()
