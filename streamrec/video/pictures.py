"""Frames and photos, from which only the parts that are looked at get converted."""

from functools import cache, cached_property

import av
import cv2
import numpy as np
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import ColorRange
from numpy.typing import NDArray

from streamrec.errors import StreamrecError
from streamrec.protocol.events import Box
from streamrec.protocol.messages import Image
from streamrec.stages.geometry import shrink

Plane = NDArray[np.uint8]

_PLANAR = {f"yuv{full}{chroma}p" for full in ("", "j") for chroma in (420, 422, 444)}
_LUMA_WEIGHTS = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593)}  # of red and blue: BT.709, BT.2020
_PQ, _HLG = 16, 18  # the transfer functions of HDR, as ITU-T H.273 numbers them
_WHITE_NITS = 203  # of a sheet of paper in HDR, by ITU-R BT.2408
_KNEE = 0.6  # of that white; brighter light is squeezed into what is left
# Linear BGR, from the primaries of BT.2020 to those of BT.709.
_TO_BT709 = np.array(
    [[1.1187, -0.1006, -0.0182], [-0.0083, 1.1329, -0.1246], [-0.0728, -0.5876, 1.6605]]
)


class StillPicture:
    """A picture that is BGR already. If it was shrunk, `scale` restores its size and its boxes."""

    def __init__(self, image: Image, scale: float = 1) -> None:
        self.image, self._scale = image, scale
        self.size = round(image.shape[1] * scale), round(image.shape[0] * scale)

    def rotated(self, degrees: int) -> "StillPicture":
        """Clockwise, by a multiple of 90°."""
        if not degrees:
            return self
        return StillPicture(np.asarray(cv2.rotate(self.image, degrees // 90 - 1)), self._scale)

    def grey(self) -> Plane:
        return np.asarray(cv2.cvtColor(self.image, cv2.COLOR_BGR2GRAY))

    def cut(self, region: Box, size: tuple[int, int]) -> Image:
        return _resample(self.image, _on(self.image, region, self.size), size, fill=0)


def picture_of(array: object) -> StillPicture:
    """A caller's BGR, BGRA or grey array, which is neither changed nor, as a rule, copied."""
    if not isinstance(array, np.ndarray):
        hint = " OpenCV gives None for a file or a frame that it cannot read." * (array is None)
        raise StreamrecError(f"a picture must be a NumPy array, not {type(array).__name__}.{hint}")
    if not array.size:
        raise StreamrecError(f"the picture is empty: its shape is {array.shape}")
    if array.dtype != np.uint8:
        raise StreamrecError(
            f"a picture must be uint8, not {array.dtype}. Scale it to 0 to 255, and convert it"
            " with .astype('uint8')."
        )
    if array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,), (4,)):
        raise StreamrecError(
            f"a picture's shape must be (height, width), or that and 1, 3 or 4, not {array.shape}"
        )
    image = np.ascontiguousarray(array)
    if image.shape[2:] != (3,):
        conversion = cv2.COLOR_BGRA2BGR if image.shape[2:] == (4,) else cv2.COLOR_GRAY2BGR
        image = np.asarray(cv2.cvtColor(image, conversion))
    return StillPicture(image)


class VideoPicture:
    """A decoded frame, read straight from its Y, U and V planes.

    `stretch` widens its pixels, and `rotate` turns it clockwise once its own tag is obeyed.
    """

    def __init__(self, frame: av.VideoFrame, stretch: float = 1, rotate: int = 0) -> None:
        self._frame = frame
        self._turns = round((frame.rotation - rotate) / 90) % 4
        width, height = round(frame.width * stretch), frame.height
        self.size = (height, width) if self._turns % 2 else (width, height)

    @cached_property
    def _planes(self) -> list[Plane]:
        mirrored = _is_mirrored(self._frame)
        if self._frame.format.name not in _PLANAR:
            self._frame = self._frame.reformat(format="yuv420p", threads=1)
        planes = [
            np.ndarray((p.height, p.width), np.uint8, p, strides=(p.line_size, 1))  # type: ignore[arg-type]
            for p in self._frame.planes
        ]
        if not mirrored and not self._turns:
            return planes
        # FFmpeg's angle is that of the top edge, so what is left of a mirror swaps top and bottom.
        return [np.rot90(p[::-1] if mirrored else p, self._turns).copy() for p in planes]

    def grey(self) -> Plane:
        return self._planes[0]

    def cut(self, region: Box, size: tuple[int, int]) -> Image:
        planes = [
            _resample(plane, _on(plane, region, self.size), size, black)
            for plane, black in zip(self._planes, (0, 128, 128), strict=True)
        ]
        matrix = _to_bgr(self._frame.colorspace, self._frame.color_range)
        image = np.asarray(cv2.transform(cv2.merge(planes), matrix), np.uint8)
        transfer = self._frame.color_trc
        return _tone_mapped(image, transfer) if transfer in (_PQ, _HLG) else image


def _on(plane: Plane, region: Box, size: tuple[int, int]) -> Box:
    """A region of a picture of this size, in the pixels of one of its planes."""
    across, down = plane.shape[1] / size[0], plane.shape[0] / size[1]
    x, y, width, height = region
    return round(x * across), round(y * down), round(width * across), round(height * down)


def display_matrix(frame: av.VideoFrame) -> NDArray[np.int32] | None:
    """The tag that says how to turn or mirror it."""
    # `frame.side_data` makes a cycle, which would keep each frame until the collector runs.
    tag = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    return None if tag is None else np.frombuffer(bytes(tag), np.int32).reshape(3, 3)


def _is_mirrored(frame: av.VideoFrame) -> bool:
    matrix = display_matrix(frame)
    return matrix is not None and np.linalg.det(matrix[:2, :2]) < 0


def _tone_mapped(image: Image, transfer: int) -> Image:
    """HDR as an ordinary screen would show it. FFmpeg could do this only for whole frames."""
    light = np.maximum(cv2.transform(cv2.LUT(image, _light(transfer)), _TO_BT709), 0)
    excess = np.maximum(light - _KNEE, 0)
    light += excess / (1 + excess / (1 - _KNEE)) - excess
    return np.asarray(cv2.convertScaleAbs(cv2.pow(light, 1 / 2.4), alpha=255))


@cache
def _light(transfer: int) -> NDArray[np.float32]:
    """The light that each 8-bit value stands for, by ITU-R BT.2100. White is 1."""
    signal = np.linspace(0, 1, 256)
    if transfer == _PQ:
        power = signal ** (1 / 78.84375)
        ratio = np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)
        nits = 10_000 * ratio ** (1 / 0.1593017578125)
    else:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = 1000 * np.where(signal <= 0.5, signal**2 / 3, bright) ** 1.2
    return np.asarray(nits / _WHITE_NITS, np.float32)


@cache
def _to_bgr(colour_space: int, colour_range: int) -> NDArray[np.float32]:
    """The affine map from YUV, by ITU-R BT.601 unless the frame says otherwise."""
    red, blue = _LUMA_WEIGHTS.get(colour_space, (0.299, 0.114))
    luma = np.array([blue, 1 - red - blue, red])
    to_yuv = np.array(
        [luma, ([1, 0, 0] - luma) / (2 - 2 * blue), ([0, 0, 1] - luma) / (2 - 2 * red)]
    )
    black = 0
    if colour_range != ColorRange.JPEG:
        to_yuv, black = to_yuv * np.array([[219], [224], [224]]) / 255, 16
    to_bgr = np.linalg.inv(to_yuv)
    return np.column_stack([to_bgr, -to_bgr @ [black, 128, 128]]).astype(np.float32)


def _resample(image: Plane, region: Box, size: tuple[int, int], fill: int) -> Plane:
    x, y, width, height = region
    across, down = size[0] / max(width, 1), size[1] / max(height, 1)
    x0, x1 = max(x, 0), min(x + width, image.shape[1])
    y0, y1 = max(y, 0), min(y + height, image.shape[0])
    left, right = round((x0 - x) * across), round((x1 - x) * across)
    top, bottom = round((y0 - y) * down), round((y1 - y) * down)
    if right <= left or bottom <= top:
        return np.full((size[1], size[0], *image.shape[2:]), fill, np.uint8)
    inside = shrink(image[y0:y1, x0:x1], (right - left, bottom - top))
    if inside.shape[:2] == size[::-1]:
        return inside
    margins = top, size[1] - bottom, left, size[0] - right
    return np.asarray(cv2.copyMakeBorder(inside, *margins, cv2.BORDER_CONSTANT, value=(fill,) * 3))
