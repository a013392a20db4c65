"""Tells a face in a frozen main stream from a photo, which the sub-stream would show too."""

import cv2

from streamrec.protocol.messages import Image
from streamrec.stages.geometry import Rect
from streamrec.stages.recogniser import Frame, Picture

FACE_PX = 12  # to which a face is shrunk, so that it looks the same in both streams
MIN_SUB_PX = 8  # a sub-stream's encoder may leave nothing of a narrower face
STILL_LEVELS = 1.5  # by which it may change, on average
STILL_S = 1.0  # well before it would be taken for a photo
# Either shows the same face: the first despite another exposure, the second despite a blur.
SAME_CORRELATION, SAME_ERROR_SHARE = 0.78, 0.55  # of the face's variance


class _Spot:
    """How one place in the main stream looked."""

    def __init__(self, picture: Picture, place: Rect) -> None:
        self.place, self.image = place, _cut(picture, place, 1)

    def has_changed(self, picture: Picture) -> bool:
        return bool(cv2.absdiff(_cut(picture, self.place, 1), self.image).mean() > STILL_LEVELS)

    def is_in(self, picture: Picture) -> bool:
        """Nearby will do, since the two streams may be framed a little differently."""
        around = _cut(picture, self.place, 3)
        correlation = cv2.matchTemplate(around, self.image, cv2.TM_CCOEFF_NORMED).max()
        error = cv2.matchTemplate(around, self.image, cv2.TM_SQDIFF).min() / self.image.size
        return bool(correlation > SAME_CORRELATION or error < SAME_ERROR_SHARE * self.image.var())


class StuckFace:
    def __init__(self) -> None:
        self.seconds = 0.0  # for which it has neither moved nor shown in the sub-stream
        self._since = 0.0
        self._main: _Spot | None = None

    @property
    def is_suspect(self) -> bool:
        return self.seconds > STILL_S

    def see(self, frame: Frame, face: Rect | None, sub: Picture | None) -> None:
        if not face or not sub or face.width * sub.grey().shape[1] / sub.size[0] < MIN_SUB_PX:
            self._main, self._since = None, frame.time
        elif not self._main or self._main.has_changed(frame.picture):
            self._main, self._since = _Spot(frame.picture, face), frame.time
        elif self._main.is_in(sub):
            self._since = frame.time
        self.seconds = frame.time - self._since


def _cut(picture: Picture, place: Rect, factor: int) -> Image:
    return picture.cut(place.square(factor), (FACE_PX * factor, FACE_PX * factor))
