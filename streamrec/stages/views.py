"""Cuts a view of a face out of its frame, grades how much it is worth, and chooses among views."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from streamrec.protocol.messages import Image, Points, View
from streamrec.stages.geometry import TEMPLATE, Rect, align, similarity
from streamrec.stages.recogniser import Detection, Picture

PADDING = 1.5  # a crop's side, in the face's longer sides
MAX_CROP_PX = 160  # the face is then as large as an embedder takes it

USEFUL = 0.1  # a view of lower quality is not even sent
FLAWED = 0.5  # a part of its quality that is lower spoils a view
NAMEABLE_PX = 24  # a narrower face is seldom named
ALIGNED_WIDTH_PX = 86  # of a face on the template

MAX_VIEWS = 24  # kept of one clip
MIN_QUALITY_SHARE = 0.4  # of the best view's quality; a worse view is not kept

# Second derivatives: across, down, and along the two diagonals.
_ACROSS, _DIAGONAL = np.outer([0, 1, 0], [1.0, -2, 1]), np.diag([0.5, -1, 0.5])
_CURVATURES = _ACROSS, _ACROSS.T.copy(), _DIAGONAL, _DIAGONAL[::-1].copy()


def take_view(picture: Picture, face: Detection) -> tuple[View, NDArray[np.uint8]]:
    """The view, and a thumbnail of the face's features."""
    x, y, span, _ = region = face.box.square(PADDING)
    side = min(span, MAX_CROP_PX)
    crop = picture.cut(region, (side, side))
    landmarks = ((face.landmarks - (x, y)) * (side / span)).astype(np.float32)
    middle = features(crop, landmarks)
    quality, whole = assess(middle, landmarks), wholeness(face, picture.size)
    flaw = "small" if face.box.width < NAMEABLE_PX else _flaw(quality, whole)
    return View(crop, landmarks, quality.overall * whole, flaw), middle


@dataclass(frozen=True, slots=True)
class Quality:
    """Each from 0, which spoils the view, to 1, which does it no harm."""

    pose: float
    size: float
    sharpness: float
    exposure: float

    @property
    def overall(self) -> float:
        # A small face is a soft one too, which must not count twice.
        return self.pose * min(self.size, self.sharpness) * self.exposure


def features(crop: Image, landmarks: Points) -> NDArray[np.uint8]:
    """Brows to chin and cheek to cheek, small and grey."""
    middle = align(crop, landmarks, side=56)[16:52, 12:44]
    return np.asarray(cv2.cvtColor(middle, cv2.COLOR_BGR2GRAY))


def assess(middle: NDArray[np.uint8], landmarks: Points) -> Quality:
    """The quality of a view with these `features`."""
    contrast = cv2.meanStdDev(middle)[1].item()
    least, *_, most = sorted(_detail(middle, kernel) for kernel in _CURVATURES)
    clipped = np.count_nonzero((middle < 8) | (middle > 250)) / middle.size
    return Quality(
        pose=_frontality(landmarks),
        size=_ramp(ALIGNED_WIDTH_PX / max(abs(similarity(landmarks)[0]), 1e-6), 10, 48),
        # Motion blurs in one direction, and leaves the edges that run along it as sharp as ever.
        sharpness=_ramp(least / (contrast + 1), 0.04, 0.19)
        * _ramp(least / (most + 1e-6), 0.15, 0.5),
        exposure=_ramp(contrast, 2, 12) * _ramp(clipped, 0.8, 0.2),
    )


def wholeness(face: Detection, frame: tuple[int, int]) -> float:
    """From 0 to 1: less if the frame's edge cuts the face, or it is hidden and so scores low."""
    inside = face.box.intersection(Rect(0, 0, *frame)).area / face.box.area
    return _ramp(inside, 0.55, 0.9) * _ramp(face.score, 0.5, 0.87)


def turn(landmarks: Points) -> complex:
    """Which way the head is turned: the nose moves by about 3 for each 15°."""
    return complex(_residuals(landmarks)[2])


@dataclass(frozen=True, slots=True)
class Sighting:
    time: float
    view: View


def varied(sightings: Sequence[Sighting], count: int = MAX_VIEWS) -> list[Sighting]:
    """Choose good views that differ as much as possible in pose, light and time."""
    quality = np.array([sighting.view.quality for sighting in sightings])
    quality[quality < MIN_QUALITY_SHARE * quality.max()] = 0
    traits = np.array([_traits(sighting) for sighting in sightings])
    novelty = np.full(len(sightings), 9.0)
    chosen: list[int] = []
    while len(chosen) < count and (worth := quality * novelty).max() > 0.25 * quality.max():
        chosen.append(int(worth.argmax()))
        novelty = np.minimum(novelty, np.linalg.norm(traits - traits[chosen[-1]], axis=1))
    return [sightings[index] for index in sorted(chosen)]


def _traits(sighting: Sighting) -> tuple[float, ...]:
    """Scaled so that a step of 1 makes a noticeably different view."""
    pose = turn(sighting.view.landmarks) / 4
    return pose.real, pose.imag, sighting.view.crop[::4, ::4].mean() / 20, sighting.time / 2


def _flaw(quality: Quality, whole: float) -> str:
    parts = {"dark": quality.exposure, "blurred": quality.sharpness, "turned": quality.pose}
    worst = min(parts, key=parts.__getitem__)
    # Each of those lowers the finder's score too, and so makes a face seem less than whole.
    return worst if parts[worst] < FLAWED else "hidden" if whole < FLAWED else ""


def _detail(middle: NDArray[np.uint8], kernel: NDArray[np.float64]) -> float:
    return float(cv2.meanStdDev(cv2.filter2D(middle, cv2.CV_32F, kernel)[1:-1, 1:-1])[1].item())


def _frontality(landmarks: Points) -> float:
    # The landmarks stray by 2 pixels head-on, by 6 at 45° and by 10 in profile.
    return _ramp(float(np.linalg.norm(_residuals(landmarks))) / 5**0.5, 10.5, 4)


def _residuals(landmarks: Points) -> NDArray[np.complex128]:
    """How far alignment leaves each landmark from the template's."""
    scale, shift = similarity(landmarks)
    return np.asarray(scale * (landmarks @ [1, 1j]) + shift - TEMPLATE @ [1, 1j])


def _ramp(value: float, worthless: float, harmless: float) -> float:
    return min(max(float(value - worthless) / (harmless - worthless), 0.0), 1.0)
