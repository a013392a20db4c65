"""The two networks for bodies. YOLOX finds them, and Intel's tells them apart by their clothes."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from streamrec.adapters.networks import Convention, Network, ov
from streamrec.errors import StreamrecError
from streamrec.protocol.events import Box
from streamrec.stages.bodies import BodyDetection
from streamrec.stages.geometry import Rect
from streamrec.stages.recogniser import Picture
from streamrec.stages.spells import Appearance

STRIDES_PX = (8, 16, 32)
MIN_SCORE, MAX_OVERLAP = 0.25, 0.55
PADDING_LEVEL = 114
# Each size of input is a network of its own, so there are few, from the cheapest up.
WIDE_PX, STORED_PX = (416, 256), (416, 416)
CANVASES_PX = (256, 256), WIDE_PX, STORED_PX, (640, 384)
SQUEEZE = 0.85  # a region may shrink by this much more than was asked, to fit one
APPEARANCE_PX = 128, 256


class BodyNetworks:
    """Each is compiled when it is first needed, which takes 0.2 s."""

    def __init__(self, detector: Path, embedder: Path, precision: str) -> None:
        self._detector = cache(lambda size: Network(detector, Convention(), precision, size[::-1]))
        self._embedder = cache(
            lambda: Network(embedder, Convention(), precision, APPEARANCE_PX[::-1], _read_ir)
        )
        self._canvases: Sequence[tuple[int, int]] = CANVASES_PX
        try:
            self._detector(WIDE_PX)
        except StreamrecError:  # an export may take no size but that which its makers promise
            self._canvases = (STORED_PX,)
            self._detector(STORED_PX)

    def warm_up(self) -> None:
        self._embedder()
        for canvas in self._canvases:
            self._detector(canvas)

    def find(self, picture: Picture, region: Box, scale: float) -> list[BodyDetection]:
        x, y, width, height = region
        fits = {size: min(size[0] / width, size[1] / height) for size in self._canvases}
        enough = min(SQUEEZE * scale, max(fits.values()))
        canvas, scale = next((size, fit) for size, fit in fits.items() if fit >= enough)
        across, down = max(round(width * scale), 1), max(round(height * scale), 1)
        image = np.full((canvas[1], canvas[0], 3), PADDING_LEVEL, np.uint8)
        image[:down, :across] = picture.cut(region, (across, down))
        (output,) = self._detector(canvas)(image).values()
        scores = output[0, :, 4] * output[0, :, 5]  # of an object, and of its being a person
        likely = scores > MIN_SCORE
        rows, cells, scores = output[0, likely], _cells(canvas)[likely], scores[likely]
        step = cells[:, 2:] / scale
        sides = np.exp(rows[:, 2:4]) * step
        boxes = np.hstack([(cells[:, :2] + rows[:, :2]) * step - sides / 2 + (x, y), sides])
        kept = cv2.dnn.NMSBoxes(boxes.tolist(), scores.tolist(), MIN_SCORE, MAX_OVERLAP)
        return [
            BodyDetection(Rect(*Rect(*boxes[n]).within(picture.size)), float(scores[n]))
            for n in kept
        ]

    def appearance(self, picture: Picture, box: Rect) -> Appearance:
        (output,) = self._embedder()(picture.cut(box.within(picture.size), APPEARANCE_PX)).values()
        return np.asarray(output.ravel() / np.linalg.norm(output))


@cache
def _cells(canvas: tuple[int, int]) -> NDArray[np.float32]:
    """The column, row and stride of each row of YOLOX's output."""
    cells = [
        (column, row, stride)
        for stride in STRIDES_PX
        for row in range(canvas[1] // stride)
        for column in range(canvas[0] // stride)
    ]
    return np.array(cells, np.float32)


def _read_ir(path: Path) -> ov.Model:
    return ov.Core().read_model(path)
