"""Finds all the faces of one still picture, whichever way up it lies.

A camera's frame is searched only where it changes, and only as finely as its CPU budget allows. A
still is searched all over, in overlapping tiles, once for each range of face sizes. A detector also
finds some faces that lie on their side or their head, but is less sure of them. So unless the
picture is plainly upright, it is searched in all four turns, and the surest wins.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from streamrec.protocol.events import Box
from streamrec.stages.geometry import Rect
from streamrec.stages.motion import MIN_FACE_PX
from streamrec.stages.recogniser import Detection, Finder, Picture, strongest
from streamrec.video.pictures import StillPicture

MIN_SCORE = 0.75
UPRIGHT_SCORE = 0.91  # a face on its side or its head was never seen to score over 0.89
TURN_MARGIN = 0.02  # of score, by which a turned picture must beat the one that was given
MOST_ACROSS = 300  # faces are sought down to this fraction of the longer side
TILE, OVERLAP = 37, 6  # in the smallest faces that a tile is searched for
VOTING_SCORE = 0.85  # a weaker face may be a pattern, and says nothing of how a camera is mounted
SNAPSHOT_PX = 960  # along the longer side
QUICK_FACE_PX = 24  # a quick search may miss narrower faces, which are seldom named
QUICK_TILE = 80  # so that a 1080p picture is one tile, and nothing is searched twice
LEAST_ACROSS = 27  # a whole picture is searched at least this finely, which costs next to nothing
GLANCE_PX = 320  # along the longer side of a picture that is glanced at
GLANCE_FACE_PX, GLANCE_FACES = 128, 2.2  # across the patch around one face, in pixels and in faces


class Still(NamedTuple):
    picture: StillPicture  # upright
    faces: list[Detection]  # in its pixels, the surest first
    rotation: int  # the degrees by which it was turned clockwise

    @property
    def score(self) -> float:
        return self.faces[0].score if self.faces else 0


def find_faces(
    picture: StillPicture, finder: Finder, min_face: int | None = None, quick: bool = False
) -> Still:
    """The picture turned upright, and all its faces that are `min_face` pixels wide or more.

    A `quick` search is coarser, and tries another turn only if a glance at it shows a face that
    could win.
    """
    best = _search(picture, 0, finder, min_face, quick)
    to_beat = best.score + TURN_MARGIN
    for rotation in (90, 270, 180):
        if best.score >= UPRIGHT_SCORE:
            break
        if quick and not _is_promising(picture, best, rotation, finder):
            continue
        turned = _search(picture, rotation, finder, min_face, quick)
        if turned.score > to_beat:
            best, to_beat = turned, turned.score
    return best


def snapshot(picture: Picture, side_px: int = SNAPSHOT_PX) -> StillPicture:
    """A copy of a frame, small enough to search quickly."""
    scale = max(max(picture.size) / side_px, 1)
    width, height = (max(round(side / scale), 1) for side in picture.size)
    return StillPicture(picture.cut((0, 0, *picture.size), (width, height)))


def needed_rotation(pictures: Iterable[StillPicture], finder: Finder) -> int:
    """The degrees clockwise that set the faces upright in most of one camera's pictures."""
    stills = (find_faces(picture, finder) for picture in pictures)
    votes = Counter(still.rotation for still in stills if still.score >= VOTING_SCORE)
    return max((0, 90, 180, 270), key=lambda rotation: votes[rotation])


def _is_promising(picture: StillPicture, best: Still, rotation: int, finder: Finder) -> bool:
    """Looks at the surest face so far in this turn; or, if there is none, at the whole picture."""
    if best.faces:
        region = best.faces[0].box.square(GLANCE_FACES)
        patch = StillPicture(best.picture.cut(region, (GLANCE_FACE_PX, GLANCE_FACE_PX)))
        turned = patch.rotated((rotation - best.rotation) % 360)
        side = GLANCE_FACE_PX / GLANCE_FACES
        middle = Rect((GLANCE_FACE_PX - side) / 2, (GLANCE_FACE_PX - side) / 2, side, side)
        return any(face.score > best.score for face in finder.follow(turned, None, middle))
    turned = snapshot(picture, GLANCE_PX).rotated(rotation)
    rough = finder.scan(turned, (0, 0, *turned.size), 2 * MIN_FACE_PX)
    placed = (face for seen in rough for face in finder.follow(turned, None, seen.box))
    return any(face.score >= MIN_SCORE for face in placed)


def _search(
    picture: StillPicture, rotation: int, finder: Finder, min_face: int | None, quick: bool
) -> Still:
    picture, narrowest = picture.rotated(rotation), min_face or MIN_FACE_PX
    sought, across = (max(narrowest, QUICK_FACE_PX), QUICK_TILE) if quick else (narrowest, TILE)
    tiles = _tiles(picture.size, max(sought, max(picture.size) / MOST_ACROSS), across)
    rough = [face for tile, smallest in tiles for face in finder.scan(picture, tile, smallest)]
    # A scan sees a face at any scale; a second look at the right one places it better.
    placed = strongest([face for seen in rough for face in finder.follow(picture, None, seen.box)])
    faces = [face for face in placed if face.score >= MIN_SCORE and face.box.width >= narrowest]
    return Still(picture, faces, rotation)


def _tiles(size: tuple[int, int], smallest: float, across: int) -> Iterator[tuple[Box, float]]:
    """Regions, each with the smallest face to seek in it. A face too large for the overlap is
    left to the next larger tiles, the last of which is the whole picture."""
    while (side := round(across * smallest)) < max(size):
        stride = (across - OVERLAP) * smallest
        spare = [max(length - side, 0) for length in size]
        starts = [np.linspace(0, room, math.ceil(room / stride) + 1) for room in spare]
        for x, y in product(*starts):
            yield (round(x), round(y), min(side, size[0]), min(side, size[1])), smallest
        smallest *= OVERLAP / 1.5  # a face is taller than it is wide
    yield (0, 0, *size), max(min(smallest, max(size) / LEAST_ACROSS), MIN_FACE_PX)
