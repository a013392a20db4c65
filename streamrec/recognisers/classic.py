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
    patience=0.15,  # observing pixels costs next to nothing
)

SIDE = 42  # pixels across the aligned crop,
FACE = slice(9, 42), slice(8, 34)  # of which these run from brow to chin and show no background
SHADING = 2.0  # pixels; whatever changes more slowly than this blur is taken for light
DARK = 8.0  # grey levels added before the logarithm, or noise would rule the shadows
SATURATION = 0.3  # of the mean contrast; a harder edge, such as hair, counts for little more
BANDS = 0.6  # the share of each row's mean that is dropped: dark eyes and mouth are everyone's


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
        light = np.log(cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA) + DARK)
        detail = (light - cv2.GaussianBlur(light, (0, 0), SHADING))[FACE]
        pixels: Observation = np.tanh(detail / (SATURATION * np.abs(detail).mean() + 1e-6))
        pixels -= BANDS * pixels.mean(axis=1, keepdims=True)
        pixels -= pixels.mean()
        return pixels.ravel() / (float(np.linalg.norm(pixels)) + 1e-12)
