"""Makes probes harder, as other days, cameras and light would."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from harness.video import film

Image = NDArray[np.uint8]
Degradation = Callable[[Image, np.random.Generator], Image]

POSES_FACE = 124  # the median width of a face in `poses`, in pixels


def read(path: Path) -> list[Image]:
    with av.open(path) as container:
        return [frame.to_ndarray(format="bgr24") for frame in container.decode(video=0)]


def write(
    path: Path,
    images: Iterable[Image],
    rate: float,
    codec: str = "libx264",
    options: dict[str, str] | None = None,
) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return film(path, images, codec, rate=Fraction(rate), **options or {"crf": "20"})


def scaled(image: Image, factor: float) -> Image:
    size = [2 * round(side * factor / 2) for side in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def _lit(image: Image, gain: NDArray[np.float64], noise: NDArray[np.float64] | float = 0) -> Image:
    """Light adds up linearly, and pixels are gamma-encoded."""
    return np.clip(255 * ((image / 255) ** 2.2 * gain) ** (1 / 2.2) + noise, 0, 255).astype(
        np.uint8
    )


def side_lit(image: Image, random: np.random.Generator) -> Image:
    """A warm lamp on one side: one cheek gets fifty times the light of the other."""
    across = np.linspace(-1, 1, image.shape[1])[None, :, None]
    gain = (0.06 + 3 / (1 + np.exp(-25 * across))) * [0.5, 0.85, 1.2]
    return _lit(image, gain, random.normal(0, 3, image.shape))


def dark(image: Image, random: np.random.Generator) -> Image:
    return _lit(image, np.array([0.07, 0.05, 0.04]), random.normal(0, 5, image.shape))


def infrared(image: Image, random: np.random.Generator) -> Image:
    """Grey, from the red channel, overexposed and soft."""
    red = cv2.GaussianBlur(image[..., [2, 2, 2]], (0, 0), 1.5)
    return _lit(red, np.array(3.0), random.normal(0, 4, (*image.shape[:2], 1)))


def blurred(image: Image, random: np.random.Generator) -> Image:
    return cv2.blur(cv2.GaussianBlur(image, (0, 0), 2), (11, 1))


# How each is made, and the constant rate factor with which it is compressed.
CONDITIONS: dict[str, tuple[Degradation, int]] = {
    "clear": (lambda image, _: image, 18),
    "24px": (lambda image, _: scaled(image, 24 / POSES_FACE), 28),
    "side-lit": (lambda image, random: scaled(side_lit(image, random), 0.5), 26),
    "dark": (lambda image, random: scaled(dark(image, random), 0.6), 26),
    "infrared": (lambda image, random: scaled(infrared(image, random), 0.5), 26),
    "blurred": (blurred, 28),
}


def degrade(images: Iterable[Image], condition: str, path: Path, rate: float) -> Path:
    change, crf = CONDITIONS[condition]
    random = np.random.default_rng(0)
    return write(path, (change(image, random) for image in images), rate, options={"crf": str(crf)})
