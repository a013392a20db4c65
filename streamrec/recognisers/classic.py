"""The paper's recogniser: a Haar cascade and KLT find faces, and their pixels are observed."""

import cv2
import numpy as np

from streamrec.config import Config
from streamrec.dynamics import Metric
from streamrec.errors import require_opencv
from streamrec.protocol.messages import View
from streamrec.recognisers.heads import HeadFinder
from streamrec.stages.geometry import align
from streamrec.stages.recogniser import Finder, Method, Observation, Observer

# docs/classic.md has the measurements behind these numbers.
THRESHOLDS = {"weighted": 0.54, "martin": 0.54, "gap": 0.51, "frobenius": 0.72, "largest": 0.53}
METHOD = Method(
    embedder="pixels-3",
    # With inverse models the angles tell more of how a head moves than of whose it is.
    metric=Metric("frobenius", horizon=2, inverse=False),
    threshold=THRESHOLDS["frobenius"],
    window=16,
    order=1,  # each further state adds an angle, which would cost a named track its name
    gallery_order=6,
    same_face=0.76,  # two strangers in the same light can reach this
    same_stranger=0.7,
    knows_turned_heads=False,
    interval_s=0.15,  # observing pixels costs next to nothing
    inertia=100,  # a few seconds of dynamics tell more of the walk and the light than of the face
)

CROP_PX = 42  # across the aligned crop
FACE = slice(6, 42), slice(7, 35)  # the part from forehead to chin, which shows little background
SHADING_PX = 2.0  # whatever changes more slowly than this blur is taken for light
DARK_LEVELS = 8.0  # added before the logarithm, or noise would rule the shadows
SATURATION = 0.3  # of the mean contrast; a harder edge, such as hair, counts for little more
SMEAR_PX = 1.0  # of a sideways blur, since a turn of the head moves its features that way
MIRROR_SHARE = 0.6  # of the mirror image is added, which evens out a turn and light from one side
ROW_MEAN_SHARE = 0.3  # of each row's mean is subtracted, since everyone has dark eyes and mouth


def require(config: Config) -> None:
    """The cascade comes with OpenCV."""
    require_opencv("CascadeClassifier")


def signature(config: Config) -> str:
    return "pixels 3"


def finder(config: Config) -> Finder:
    return HeadFinder()


def observer(config: Config) -> Observer:
    return PixelObserver()


class PixelObserver:
    def observe(self, view: View) -> Observation:
        grey = cv2.cvtColor(align(view.crop, view.landmarks), cv2.COLOR_BGR2GRAY)
        light = np.log(
            cv2.resize(grey, (CROP_PX, CROP_PX), interpolation=cv2.INTER_AREA) + DARK_LEVELS
        )
        detail = (light - cv2.GaussianBlur(light, (0, 0), SHADING_PX))[FACE]
        pixels = np.tanh(detail / (SATURATION * np.abs(detail).mean() + 1e-6))
        pixels = cv2.GaussianBlur(pixels, (7, 1), SMEAR_PX)
        pixels = pixels + MIRROR_SHARE * pixels[:, ::-1]
        pixels -= ROW_MEAN_SHARE * pixels.mean(axis=1, keepdims=True)
        pixels -= pixels.mean()
        return Observation(pixels.ravel() / (float(np.linalg.norm(pixels)) + 1e-12))


def live_score(config: Config) -> None:
    """With no network, a face is only checked for moving."""


def body_finder(config: Config) -> None:
    """That too would take networks."""
