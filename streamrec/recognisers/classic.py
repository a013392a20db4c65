"""The paper's recogniser: a Haar cascade and KLT find faces, and their pixels are observed."""

from streamrec.config import Config
from streamrec.dynamics import Metric
from streamrec.optional import require_opencv
from streamrec.recognisers.greys import Greys
from streamrec.recognisers.heads import Heads
from streamrec.stages.method import Method
from streamrec.stages.recogniser import Finder, Observer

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


def require(config: Config) -> None:
    """The cascade comes with OpenCV."""
    require_opencv("CascadeClassifier")


def signature(config: Config) -> str:
    return "pixels 2"


def finder(config: Config) -> Finder:
    return Heads()


def observer(config: Config) -> Observer:
    return Greys()
