"""The two networks. YuNet finds and follows faces, and an embedder observes them."""

import cmath
import itertools
import math
from pathlib import Path

import cv2
import numpy as np

from streamrec.adapters.networks import ANY_SIZE, Convention, Network
from streamrec.protocol.events import Box
from streamrec.protocol.messages import Image, View
from streamrec.stages.geometry import Rect, align, similarity
from streamrec.stages.recogniser import Detection, Observation, Picture, strongest

STRIDES_PX = (8, 16, 32)
MIN_SCORE = 0.5
SMALLEST_FOUND_PX, LARGEST_FOUND_PX = 12, 200  # the widths of face that it finds reliably
# Each new size of input costs OpenVINO 13 ms, and 2 MB for good. So scans come in only these.
CANVASES_PX = (160, 160), (352, 224), (224, 352), (448, 448), (576, 352), (352, 576)
SQUEEZE = 0.85  # a region may shrink by this much more, to fit one
PATCH_PX = 96  # across the patch on which a face is followed
# A span is the side of a patch, in face lengths.
NEAR_SPAN, FAR_SPAN = 1.7, 3.4  # to place landmarks well, and to catch up with a fast face
WHOLE_SPAN, MIN_SPAN = 1.25, 1.1  # to find a face that fills the frame, and to follow it
# The network's landmarks lean by only a third as much as the head does, which spoils alignment.
LEAN_GAIN = 3
LEVEL_DEGREES = 3.0  # landmarks that lean by more are placed again, on a patch that is turned


class YuNet:
    def __init__(self, path: Path, precision: str) -> None:
        self._wide = Network(path, Convention(), precision, ANY_SIZE)
        self._narrow = Network(path, Convention(), precision, (PATCH_PX, PATCH_PX))
        self._cold = list(CANVASES_PX)

    def warm_up(self) -> None:
        """Have OpenVINO prepare now for every usual size of scan."""
        while self._cold:
            width, height = self._cold.pop()
            self._wide(np.zeros((height, width, 3), np.uint8))

    def scan(self, picture: Picture, region: Box, smallest: float) -> list[Detection]:
        x, y, width, height = region
        across, down = _canvas(
            width * SMALLEST_FOUND_PX / smallest, height * SMALLEST_FOUND_PX / smallest
        )
        scale = min(across / width, down / height, 1.25 * SMALLEST_FOUND_PX / smallest)
        padded = x, y, round(across / scale), round(down / scale)
        found = detect(self._wide, picture.cut(padded, (across, down)), padded)
        # A face that fills the region is too large for that pass, or lacks a margin in it.
        shorter = min(width, height)
        if shorter * scale > LARGEST_FOUND_PX or (width, height) == picture.size:
            whole = Rect(*region).square(WHOLE_SPAN)
            found += detect(self._narrow, picture.cut(whole, (PATCH_PX, PATCH_PX)), whole)
        return strongest(found)

    def follow(self, picture: Picture, last: Detection | None, at: Rect) -> list[Detection]:
        found = self._look(picture, at, NEAR_SPAN)
        if not found and last:
            found = self._look(picture, at, FAR_SPAN)
        if found and abs(found[0].box.centre - at.centre) > 0.3 * at.side:
            found = strongest(self._look(picture, found[0].box, NEAR_SPAN) + found[1:]) or found
        return [self._levelled(picture, face) for face in found]

    def _levelled(self, picture: Picture, face: Detection) -> Detection:
        """A tilted face, with the landmarks that it has when it is looked at upright."""
        lean = -cmath.phase(similarity(face.landmarks)[0])
        if abs(math.degrees(lean)) < LEVEL_DEGREES:
            return face
        region, middle = face.box.square(NEAR_SPAN), (PATCH_PX / 2, PATCH_PX / 2)
        turn = cv2.getRotationMatrix2D(middle, math.degrees(LEAN_GAIN * lean), 1)
        patch = cv2.warpAffine(
            picture.cut(region, (PATCH_PX, PATCH_PX)), turn, (PATCH_PX, PATCH_PX)
        )
        for level in strongest(detect(self._narrow, np.asarray(patch), region)):
            if level.score > face.score and level.box.coincides(face.box):
                centre = Rect(*region).centre
                points = (level.landmarks @ [1, 1j] - centre) * cmath.rect(1, LEAN_GAIN * lean)
                landmarks = np.column_stack([points.real + centre.real, points.imag + centre.imag])
                return Detection(face.box, landmarks.astype(np.float32), level.score)
        return face

    def _look(self, picture: Picture, at: Rect, span: float) -> list[Detection]:
        # Keep to the frame, because a black border lowers the score.
        span = min(span, max(max(picture.size) / at.side, MIN_SPAN))
        region = _nudged_inside(at.square(span), picture.size)
        return strongest(detect(self._narrow, picture.cut(region, (PATCH_PX, PATCH_PX)), region))


def _nudged_inside(square: Box, frame: tuple[int, int]) -> Box:
    """The square, nudged to show more of the frame. A face that the edge cuts still looks cut."""
    *corner, side, _ = square
    x, y = (
        min(max(sorted([start, 0, length - side])[1], start - side // 8), start + side // 8)
        for start, length in zip(corner, frame, strict=True)
    )
    return x, y, side, side


def _canvas(width: float, height: float) -> tuple[int, int]:
    """The first canvas that is nearly this large. Beyond the list, the sizes keep doubling."""
    doubled = ((w << n, h << n) for n in itertools.count(1) for w, h in CANVASES_PX[1:])
    sizes = itertools.chain(CANVASES_PX, doubled)
    return next((w, h) for w, h in sizes if w >= SQUEEZE * width and h >= SQUEEZE * height)


def detect(network: Network, image: Image, region: Box) -> list[Detection]:
    """The faces in an image, in the pixels of the picture whose region it shows."""
    outputs, width_px = network(image), image.shape[1]
    found = []
    for stride in STRIDES_PX:
        squared = (outputs[f"cls_{stride}"] * outputs[f"obj_{stride}"]).ravel()
        step = stride * region[2] / width_px
        for cell in np.flatnonzero(squared > MIN_SCORE**2).tolist():
            row, column = divmod(cell, width_px // stride)
            x, y = region[0] + column * step, region[1] + row * step
            dx, dy, log_width, log_height = outputs[f"bbox_{stride}"][0, cell].tolist()
            width, height = math.exp(log_width) * step, math.exp(log_height) * step
            box = Rect(x + dx * step - width / 2, y + dy * step - height / 2, width, height)
            landmarks = outputs[f"kps_{stride}"][0, cell].reshape(5, 2) * step
            landmarks += (x, y)
            found.append(Detection(box, landmarks, math.sqrt(squared[cell])))
    return found


class Embedder:
    """`lengths` are those of a worthless and of a good view's embedding, if they are known."""

    def __init__(self, network: Network, lengths: tuple[float, float] | None = None) -> None:
        self._network, self._lengths = network, lengths

    def observe(self, view: View) -> Observation:
        outputs = self._network(align(view.crop, view.landmarks, self._network.side))
        embedding = next(iter(outputs.values())).ravel().astype(np.float64)
        length = max(float(np.linalg.norm(embedding)), 1e-12)
        strength = np.interp(length, self._lengths, (0, 1)) if self._lengths else 1
        return Observation(embedding / length, float(strength))
