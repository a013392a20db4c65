"""Makes footage, and runs the real stages over it in this process."""

from functools import cache

import cv2
import numpy as np

from streamrec.adapters import samples
from streamrec.config import Camera, Config
from streamrec.enrolment.request import EnrolRequest
from streamrec.enrolment.sources import Sources
from streamrec.gallery.fit import Fitter
from streamrec.pipeline import StageFactory
from streamrec.pipeline.footage import watch
from streamrec.stages.decision import Enrolled
from streamrec.stages.estimator import Estimator
from streamrec.stages.matcher import Matcher
from streamrec.stages.recogniser import Frame
from streamrec.video import Stream
from streamrec.video.photos import read_photo
from streamrec.video.pictures import StillPicture


@cache
def _pipeline(recogniser):
    # Stills play people, and cut-out heads have no bodies.
    return StageFactory(Config(recogniser=recogniser, liveness=False, bodies=False))


def pipeline(recogniser="neural"):
    """One for all tests, since loading the networks takes a second."""
    return _pipeline(recogniser)


def fitter(recogniser="neural"):
    return Fitter(pipeline(recogniser).recogniser)


def images_of(path):
    with Stream(Camera(source=str(path))) as stream:
        return [image for _, image in stream.images()]


@cache
def man():
    """120 frames of 176×144."""
    return images_of(samples.man())


@cache
def woman():
    """176×144, framed like the man."""
    return cv2.resize(
        read_photo(samples.woman()).image[:420], (176, 144), interpolation=cv2.INTER_AREA
    )


def room(*placed, size=(640, 360)):
    """A grey picture, with each (image, x, y) in it."""
    picture = np.full((size[1], size[0], 3), 110, np.uint8)
    for image, x, y in placed:
        picture[y : y + image.shape[0], x : x + image.shape[1]] = image
    return picture


def clip_of(source, face=None, recogniser="neural"):
    sources = Sources(pipeline(recogniser), EnrolRequest(face=face))
    sources.add(str(source))
    return sources.choose()[0]


def person(number, name, source, recogniser="neural"):
    clip = clip_of(source, recogniser=recogniser)
    return Enrolled(number, name, fitter(recogniser).fit([clip]).models)


@cache
def carl():
    return person(1, "Carl", samples.man())


def crops_of(source, recogniser="neural", **settings):
    """What capture makes of a file, or of a list of images at ten a second."""
    if not isinstance(source, list):
        return list(watch(pipeline(recogniser), "door", Camera(source=str(source), **settings)))
    capture = pipeline(recogniser).capture("door", Camera(source="-", **settings))
    frames = (Frame(n / 10, StillPicture(image)) for n, image in enumerate(source))
    return [message for frame in frames for message in capture.handle(frame)]


def estimated(crops, recogniser="neural", method=None):
    estimator = Estimator(
        pipeline(recogniser).recogniser.observer, method or fitter(recogniser).method
    )
    return [models for message in crops for models in estimator.handle(message)]


def matched(models, people, method):
    matcher = Matcher(method, "run")
    return [report for message in [*people, *models] for report in matcher.handle(message)]


def reports_of(source, people=None, recogniser="neural", **settings):
    models = estimated(crops_of(source, recogniser, **settings), recogniser)
    return matched(models, [carl()] if people is None else people, fitter(recogniser).method)


def named(reports):
    return {report.name for report in reports if report.type == "identified"}


def story(reports):
    """Such as ["appeared 1", "identified 1 Carl", "left 1 Carl"]."""
    return [
        f"{r.type} {r.track.rpartition('-')[2]} {getattr(r, 'name', None) or ''}".strip()
        for r in reports
        if r.type in ("appeared", "identified", "unknown", "left")
    ]
