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
THRESHOLDS = {"weighted": 0.72, "martin": 0.74, "gap": 0.65, "frobenius": 0.92, "largest": 0.71}
METHOD = Method(
    embedder="pixels-2",
    # With inverse models the angles tell more of how a head moves than of whose it is.
    metric=Metric("frobenius", horizon=2, inverse=False),
    threshold=THRESHOLDS["frobenius"],
    window=8,
    order=1,  # each further state adds an angle, which would cost a named track its name
    gallery_order=6,
    same_face=0.6,  # two strangers in the same light can reach this
    knows_turned_heads=False,
    interval_s=0.15,  # observing pixels costs next to nothing
)

CROP_PX = 42  # across the aligned crop
FACE = slice(9, 42), slice(8, 34)  # the part from brow to chin, which shows no background
SHADING_PX = 2.0  # whatever changes more slowly than this blur is taken for light
DARK_LEVELS = 8.0  # added before the logarithm, or noise would rule the shadows
SATURATION = 0.3  # of the mean contrast; a harder edge, such as hair, counts for little more
ROW_MEAN_SHARE = 0.6  # of each row's mean is subtracted, since everyone has dark eyes and mouth


def require(config: Config) -> None:
    """The cascade comes with OpenCV."""
    require_opencv("CascadeClassifier")


def signature(config: Config) -> str:
    return "pixels 2"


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
        pixels -= ROW_MEAN_SHARE * pixels.mean(axis=1, keepdims=True)
        pixels -= pixels.mean()
        return Observation(pixels.ravel() / (float(np.linalg.norm(pixels)) + 1e-12))


def live_score(config: Config) -> None:
    """With no network, a face is only checked for moving."""
