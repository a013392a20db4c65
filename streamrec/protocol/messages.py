"""What the stages send each other.

Each message lists every live track of one camera, so the next one makes up for any that was lost.
"""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from streamrec.dynamics.arma import Arma
from streamrec.protocol.codec import reader
from streamrec.protocol.events import Box, Direction

Image = NDArray[np.uint8]  # (height, width, 3), BGR
Points = NDArray[np.float32]  # (5, 2): the eyes, the nose tip, the corners of the mouth
Liveness = Literal["live", "unsure", "picture"]  # a face that is not checked counts as live


def _array(raw: Any, dtypes: tuple[str, ...], *shape: int | None) -> NDArray[Any]:
    if raw["dtype"] not in dtypes:
        raise TypeError(f"expected an array of {dtypes[0]}")
    array: NDArray[Any] = np.frombuffer(raw["data"], raw["dtype"]).reshape(raw["shape"])
    fits = all(wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True))
    if not fits or not array.size or (array.dtype.kind == "f" and not np.isfinite(array).all()):
        raise ValueError(f"expected a finite array of shape {shape}")
    return array


def _floats(raw: Any, *shape: int | None) -> NDArray[Any]:
    return _array(raw, ("<f8", "<f4"), *shape)


def _model(raw: Any) -> Arma:
    energy = _floats(raw["energy"], None)
    order = len(energy)
    return Arma(
        transition=_floats(raw["transition"], order, order),
        observation=_floats(raw["observation"], None, order),
        energy=energy,
        state_noise=_floats(raw["state_noise"], order, order),
        observation_noise=reader(float)(raw["observation_noise"]),
    )


Model = Annotated[Arma, _model]


@dataclass(frozen=True, slots=True)
class View:
    """One look at a face, with enough around it for any recogniser."""

    crop: Annotated[Image, lambda raw: _array(raw, ("|u1",), None, None, 3)]
    landmarks: Annotated[Points, lambda raw: _floats(raw, 5, 2)]  # in the crop's pixels
    quality: float  # 0 is useless, 1 is as good as it gets
    flaw: str = ""  # what spoils it, if anything does: small, dark, blurred, turned or hidden


@dataclass(frozen=True, slots=True)
class TrackletCrop:
    """A tracklet in one frame. A tracklet is capture's chain of boxes for one face."""

    id: int
    box: Box  # where it was last seen
    seen: bool  # in this frame
    breaks: int  # how often it has been lost or crossed, and so may have passed to someone else
    view: View | None  # only when seen well enough to be of use
    confirmed: bool = True  # if not, it may be a dim face, or no face at all
    liveness: Liveness = "live"
    flaw: str = ""  # of its best view so far
    checked: bool = False  # it was shown to be live, and not given the benefit of the doubt


@dataclass(frozen=True, slots=True)
class Body:
    """A body's tracklet in one frame. What it looks like never leaves capture."""

    id: int
    box: Box  # where it was last seen
    seen: bool
    is_person: bool  # it has moved or shown a live face lately, unlike a coat or a poster
    spells: tuple[int, ...]  # it is surely the same person as in these; a crossing has none
    face: int | None = None  # the tracklet at its head
    crossings: int = 0  # of the doorway's line so far: those inwards, less those outwards


@dataclass(frozen=True, slots=True)
class Crops:
    """One analysed frame, from capture to an estimator."""

    type: ClassVar[str] = "crops"
    camera: str
    time: float
    faces: tuple[TrackletCrop, ...]
    frame: int = 0  # its number, which the models and the scene that are made of it repeat
    snapshot: bytes = b""  # now and then a JPEG of the scene, if pictures are wanted
    held: float = 0.0  # seconds for which a sleeping stream kept it, and so is not counted late
    size: tuple[int, int] = (0, 0)  # of the frame
    bodies: tuple[Body, ...] = ()
    direction: Direction | None = None  # if everyone whom the camera sees goes that way


@dataclass(frozen=True, slots=True)
class Track:
    """One person's part of a tracklet, with the estimator's model of it."""

    id: int
    box: Box
    seen: bool
    model: Model | None
    observations: int  # made so far; the model changes only when this does
    evidence: float  # the summed quality of the views in the window
    clarity: float  # how good those views are on the whole, from 0 to 1
    tracklet: int = 0  # the one that it is on; a tracklet whose face changes gets a new track
    confirmed: bool = True  # as its tracklet is
    liveness: Liveness = "live"
    flaw: str = ""
    checked: bool = False


@dataclass(frozen=True, slots=True)
class Models:
    """One analysed frame, from an estimator to the matcher."""

    type: ClassVar[str] = "models"
    camera: str
    time: float
    tracks: tuple[Track, ...]
    embedder: str = ""  # the fingerprint of the embedder that made the models
    frame: int = 0
    # Only if pictures are wanted:
    views: tuple[tuple[int, View], ...] = ()  # those that were just observed, by tracklet
    snapshot: bytes = b""
    held: float = 0.0  # as in its crops
    # As in its crops:
    size: tuple[int, int] = (0, 0)
    bodies: tuple[Body, ...] = ()
    direction: Direction | None = None


@dataclass(frozen=True, slots=True)
class Settled:
    """The tracklets of one frame that need no closer look, from the matcher back to capture."""

    type: ClassVar[str] = "settled"
    camera: str
    time: float
    faces: tuple[int, ...] = ()
    bodies: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class VisitModel:
    """The model of a visit or of a stranger, as the history keeps it."""

    type: ClassVar[str] = "visit-model"
    embedder: str
    model: Model
    evidence: float
