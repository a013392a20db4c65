"""Finds the straight edges around a face, and says which of them move with it.

The rim of a print or a phone goes wherever the face goes. The edge of a window, or of the black bar
of a letterboxed video, stays where it is. Both show in grey as well as in colour.

Edges are found in a square about the face. In later frames each is sought twice in the same square:
where it was, and where the face's motion would have carried it. Points are complex numbers, in the
square's pixels.

The bezel of a fixed screen stays too, and cannot be told from a window. `is_framed` finds either.
"""

import math
from collections import deque
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from streamrec.protocol.events import Box
from streamrec.stages.geometry import Rect
from streamrec.stages.recogniser import Picture

Edges = NDArray[np.complex64]  # (count, 2): the ends, in an order that tells the brighter side

LEFT, RIGHT, ABOVE, BELOW = range(4)
SQUARE_FACES, SQUARE_PX = 3.2, 128  # so a face is 40 high
CENTRE = complex(SQUARE_PX / 2, SQUARE_PX / 2)
BESIDE_PX, BEYOND_PX, ABREAST_PX = 19, 24, 22  # from the centre, to the middle of an edge
MAX_SLANT = 0.35  # the sine of an edge's angle to the upright or the level
PIECE_PX, EDGE_PX = (
    12,
    16,
)  # the shortest line in which an edge is found again, and the shortest edge
LEVEL_PX = 24  # the top of a head makes no level edge so long
RIM_SIDES = 3
MOVED_PX, RENEWED_PX = 0.5, 3  # of the face: enough to tell by, and enough to take a new square
SLACK = 0.3  # of the face's move, by which an edge may miss where it is expected
MAX_CARRIED_MISS_PX, MAX_STAYED_MISS_PX = 2, 0.4
MAX_FIXED_MISS_PX = 0.1  # a phone that plays a video stays too, but trembles in the hand
REMEMBERED_VIEWS = 10
SCREEN_FACES, SCREEN_FACE_PX = 12, 20  # the square in which a bezel is sought, and its scale
CLEAR_FACES = 0.4  # from the face's centre to a side of the bezel, at least
BEZEL_FACES = 2  # the part of a side that is abreast of the face
BEZEL_SHARE = 0.7  # of that, which must show
IN_LINE_FACES = 0.05  # between two pieces of one side

_FACE_POINTS = np.array(
    [(CENTRE.real + x, CENTRE.imag + y) for x in (-10, -3, 3, 10) for y in (-13, -4, 4, 13)],
    np.float32,
)


class _Square(NamedTuple):
    region: Box
    grey: cv2.typing.MatLike
    edges: Edges

    @property
    def scale(self) -> float:
        return SQUARE_PX / self.region[2]

    def in_frame(self, points: Edges) -> Edges:
        return np.asarray(points / self.scale + complex(*self.region[:2]))


class Rims:
    """Of one face."""

    def __init__(self) -> None:
        self.views_since_move = 0  # since the face first moved; until then no edge tells anything
        self._first: _Square | None = None
        self._moving: deque[set[int]] = deque(maxlen=REMEMBERED_VIEWS)
        self._has_long_level = False
        self._edged: set[int] = set()  # the sides that have an edge
        self._stayed: set[int] = set()  # and those on which one has stayed behind
        self._fixed: dict[int, complex] = {}  # by side, a point of the frame on the nearest one

    @property
    def moving_sides(self) -> int:
        """On how many sides an edge has lately moved with the face."""
        return len(set().union(*self._moving))

    @property
    def has_rim(self) -> bool:
        """Long hair may move on as many sides as a rim does."""
        return self.moving_sides >= RIM_SIDES and self._has_long_level

    @property
    def is_between_fixed(self) -> bool:
        """Whether the face has fixed edges on opposite sides, as behind a window."""
        return self._fixed.keys() >= {LEFT, RIGHT} or self._fixed.keys() >= {ABOVE, BELOW}

    @property
    def may_move(self) -> bool:
        """Whether an edge has moved with the face, or there are enough for a rim that yet may."""
        return self.moving_sides > 0 or len(self._edged - self._stayed) >= 2

    def window(self, face: Rect, size: tuple[int, int]) -> Rect:
        """The part of the frame that lies within the fixed edges, while the face does."""
        whole = {LEFT: 0j, ABOVE: 0j, RIGHT: complex(*size), BELOW: complex(*size)}
        left, right, top, bottom = (self._fixed.get(side, whole[side]) for side in range(4))
        window = Rect(left.real, top.imag, right.real - left.real, bottom.imag - top.imag)
        frame = Rect(0, 0, *size)
        window = window.grown(-0.05 * face.side, -0.05 * face.side).intersection(frame)
        holds_face = self._fixed and window.intersection(face).area > 0.9 * face.area
        return window if holds_face else frame

    def update(self, picture: Picture, face: Rect) -> None:
        self.views_since_move += self.views_since_move > 0
        if not self._first or self._follow(self._first, picture, face) > RENEWED_PX:
            self._first = _square(picture, face.square(SQUARE_FACES))
            self._edged = set(_around(self._first, picture.size)[1].tolist())

    def _follow(self, first: _Square, picture: Picture, face: Rect) -> float:
        """Notes what the edges have done since the first square, and says how far the face went."""
        now = _square(picture, first.region)
        guess = (face.centre - Rect(*first.region).centre) * first.scale
        if (motion := _motion(first, now, guess)) is None:
            self.views_since_move = self.views_since_move or 1
            return np.inf
        moved = float(abs(_carried(np.array(CENTRE), motion) - CENTRE))
        if moved < MOVED_PX:
            return moved
        self.views_since_move = self.views_since_move or 1
        edges, sides = _around(first, picture.size)
        carried, spans = _carried(edges, motion), edges[:, 1] - edges[:, 0]
        crossed = abs(((carried - edges).mean(axis=1) / spans).imag * abs(spans))
        from_old, from_new = _miss(edges, now.edges), _miss(carried, now.edges)
        is_carried = from_new < np.minimum(SLACK * crossed, MAX_CARRIED_MISS_PX)
        has_left = (crossed > MOVED_PX) & (from_old > 2 * SLACK * crossed)
        moving = is_carried & has_left
        self._moving.append(set(sides[moving].tolist()))
        self._has_long_level |= bool((moving & (sides >= ABOVE) & (abs(spans) >= LEVEL_PX)).any())
        stayed = from_old < min(SLACK * moved, MAX_STAYED_MISS_PX)
        self._stayed |= set(sides[stayed].tolist())
        fixed, middles = from_old < MAX_FIXED_MISS_PX, edges.mean(axis=1)
        clearances = abs(np.where(sides < ABOVE, (middles - CENTRE).real, (middles - CENTRE).imag))
        inwards = (n for n in np.argsort(-clearances) if fixed[n])
        self._fixed = {int(sides[n]): complex(first.in_frame(middles[n])) for n in inwards}
        return moved


def is_framed(picture: Picture, face: Rect) -> bool:
    """Whether a straight edge cuts off the body, and two more pass the face, as a screen's do.

    A doorway has three sides too, but whoever stands in it hides any edge below their face.
    """
    x, y, width, height = region = Rect(*face.square(SCREEN_FACES)).within(picture.size)
    scale = SCREEN_FACE_PX / face.side
    size = math.ceil(width * scale), math.ceil(height * scale)
    edges = _edges(cv2.cvtColor(picture.cut(region, size), cv2.COLOR_BGR2GRAY))
    in_faces = (edges / scale + complex(x, y) - face.centre) / face.side
    below, *others = (_passes_below(in_faces * turn) for turn in (1, 1j, -1, -1j))
    return below and 1 + sum(others) >= RIM_SIDES


def _passes_below(edges: NDArray[np.complex128]) -> bool:
    """Of a face of side 1 at 0. Dark parts of a screen's picture break its edge into pieces."""
    spans = edges[:, 1] - edges[:, 0]
    kept = (abs(spans.imag) < MAX_SLANT * abs(spans)) & (edges.imag.min(axis=1) > CLEAR_FACES)
    edges, spans = edges[kept], spans[kept]
    offsets = ((edges - edges[:, :1, None]) * (abs(spans) / spans)[:, None, None]).imag
    in_line = abs(offsets).max(axis=2) < IN_LINE_FACES  # for each pair of edges
    starts, ends = edges.real.clip(-BEZEL_FACES / 2, BEZEL_FACES / 2).T
    return bool((in_line @ abs(ends - starts) > BEZEL_SHARE * BEZEL_FACES).any())


def _edges(grey: cv2.typing.MatLike) -> Edges:
    lines = cv2.createLineSegmentDetector().detect(grey)[0]
    edges = np.asarray([] if lines is None else lines, np.float32).reshape(-1, 4).view(np.complex64)
    return edges[abs(edges[:, 1] - edges[:, 0]) >= PIECE_PX]


def _square(picture: Picture, region: Box) -> _Square:
    grey = cv2.cvtColor(picture.cut(region, (SQUARE_PX, SQUARE_PX)), cv2.COLOR_BGR2GRAY)
    return _Square(region, grey, _edges(grey))


def _around(square: _Square, size: tuple[int, int]) -> tuple[Edges, NDArray[np.int_]]:
    """The edges that could be part of a rim, and the side of the face that each is on."""
    spans, middles = square.edges[:, 1] - square.edges[:, 0], square.edges.mean(axis=1)
    x, y = (middles - CENTRE).real, (middles - CENTRE).imag
    upright = (abs(spans.real) < MAX_SLANT * abs(spans)) & (abs(x) > BESIDE_PX)
    level = (abs(spans.imag) < MAX_SLANT * abs(spans)) & (abs(y) > BEYOND_PX)
    is_abreast = (upright & (abs(y) < ABREAST_PX)) | (level & (abs(x) < ABREAST_PX))
    # The frame's own edge shows as one, since the square is black beyond it.
    inward = square.in_frame(middles) - complex(*size) / 2
    margins = np.minimum(size[0] / 2 - abs(inward.real), size[1] / 2 - abs(inward.imag))
    kept = is_abreast & (abs(spans) >= EDGE_PX) & (margins * square.scale > 2)
    return square.edges[kept], np.where(upright, LEFT + (x > 0), ABOVE + (y > 0))[kept]


def _motion(first: _Square, now: _Square, guess: complex) -> cv2.typing.MatLike | None:
    """The affine map that the face has followed, unless it has changed too much to tell."""
    guessed = _FACE_POINTS + np.array([guess.real, guess.imag], np.float32)
    found, *_ = cv2.calcOpticalFlowPyrLK(
        first.grey,
        now.grey,
        _FACE_POINTS,
        guessed,
        winSize=(15, 15),
        maxLevel=1,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    motion, agree = cv2.estimateAffine2D(_FACE_POINTS, found, ransacReprojThreshold=1)
    return motion if motion is not None and agree.mean() > 0.6 else None


def _carried(points: Edges, motion: cv2.typing.MatLike) -> Edges:
    across, down, shift = motion[0] + 1j * motion[1]
    return np.asarray(across * points.real + down * points.imag + shift)


def _miss(sought: Edges, found: Edges) -> NDArray[np.float64]:
    """For each sought edge, how far off the nearest is that runs along half of it or more."""
    spans = sought[:, 1:] - sought[:, :1]
    lengths = abs(spans)
    # Each found edge, turned and shifted so that the sought one runs along the real axis from 0.
    starts, ends = ((found[:, end] - sought[:, :1]) * lengths / spans for end in (0, 1))
    near, far = np.maximum(starts.real, 0), np.minimum(ends.real, lengths)
    slants = np.angle(ends - starts)
    offsets = abs(starts.imag + ((near + far) / 2 - starts.real) * slants)
    is_along = (abs(slants) < 0.12) & (far - near > lengths / 2)
    return np.asarray(offsets.min(axis=1, where=is_along, initial=np.inf))
