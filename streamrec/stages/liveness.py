"""Tells a person from a picture of one, by two tests that a tracklet must both pass.

*It moves by itself*, as `own_motion.py` judges. This needs no colour and no network.

*It does not look like a print or a screen.* MiniFASNet scores each view, and the scores are pooled,
since one alone is unreliable. It takes grey, dark and blurred faces for pictures, so those get the
benefit of the doubt.

A tracklet is "unsure" until both tests have passed or one has failed, and again after a break, when
it may have passed to another face. A "picture" is still watched, and may yet prove to be "live".
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from streamrec.protocol.messages import Liveness, TrackletCrop, View
from streamrec.stages.geometry import Rect
from streamrec.stages.own_motion import Reference
from streamrec.stages.recogniser import Frame, Picture
from streamrec.stages.views import assess, features

LiveScore = Callable[[Picture, Rect], float]  # of a face: from 0 for a picture to 1 for a person

RECHECK_S = 0.45  # between the views that are tested, once there is a verdict

BOX_MOVED_FACES = 0.06  # a box that has gone this far may be that of a head that turns
BOX_GONE_FACES = 0.7  # a face whose box has gone this far has moved, whatever the cells say
STILL_S = 3.0  # a face that has not moved by then is a picture
STILL_PER_MOVE_S = 20.0  # and so is one that then keeps still this long for each move it has made
LIVELY_MOVES = 6  # after so many, it may keep still for ever
REVIVING_MOVES = 5  # that a picture must make; a light that goes out may pass for a few
REMEMBERED_PICTURES = 16  # that are out of sight, as when someone stands in front of one

POOLED_VIEWS = 10
PASS_SUM = 0.7  # of the pooled scores. Prints average 0.05 at most, and people 0.1 at least
PLAIN_VIEWS, PLAIN_SUM = 5, 0.05  # so many clear views that sum to less are enough to fail
REVIVING_SUM = 2.0  # that a picture must reach
MAX_SCORE = PASS_SUM / 2  # so that one view never decides
BLURRED_SCORE = 0.15  # low enough that a picture which is raised quickly has time to come to rest
MIN_JUDGED_PX, MIN_BRIGHTNESS, MIN_COLOUR, MIN_SHARPNESS = 32, 50, 2.0, 0.75


class LivenessCheck:
    """Of one camera. Without a network, it tests only that faces move."""

    def __init__(self, score: LiveScore | None) -> None:
        self._score = score
        self._tracklets: dict[int, _Tests] = {}
        self._hidden: deque[MotionTest] = deque(maxlen=REMEMBERED_PICTURES)

    def judge(self, frame: Frame, faces: tuple[TrackletCrop, ...]) -> tuple[TrackletCrop, ...]:
        """All the faces of a frame, with their verdicts. A picture's view goes no further."""
        before = self._tracklets
        self._tracklets = {
            f.id: before.pop(f.id) if f.id in before else self._begin(frame, f) for f in faces
        }
        self._hidden += (t.motion for t in before.values() if t.motion.verdict == "picture")
        return tuple(self._tracklets[face.id].judge(frame, face) for face in faces)

    def _begin(self, frame: Frame, face: TrackletCrop) -> "_Tests":
        """A picture that comes back into sight is known for one at once."""
        known = next((m for m in self._hidden if m.is_still(frame.picture, Rect(*face.box))), None)
        if known:
            self._hidden.remove(known)
        return _Tests(face.breaks, known or MotionTest(), self._score)


class _Tests:
    def __init__(self, breaks: int, motion: "MotionTest", score: LiveScore | None) -> None:
        self._breaks = breaks
        self._live = False
        self.motion = motion
        self._appearance = AppearanceTest(score) if score else None

    def judge(self, frame: Frame, face: TrackletCrop) -> TrackletCrop:
        if face.view:
            box = Rect(*face.box)
            # A doubtful face comes and goes, and has too few views to pass the tests again.
            broken = self._live and face.confirmed and face.breaks != self._breaks
            self._breaks = face.breaks
            self.motion.update(frame, box, broken)
            if self._appearance and self.motion.verdict != "picture":
                self._appearance.update(frame, box, face.view, broken)
        verdicts = self.motion.verdict, self._appearance.verdict if self._appearance else "live"
        self._live = verdicts == ("live", "live")
        if "picture" in verdicts:
            return replace(face, liveness="picture", view=None)
        return replace(face, liveness="live" if self._live else "unsure")


class MotionTest:
    """Compares the face with a reference, which is taken anew at each of these transitions.

    unsure   moves                  -> live
    live     moves                  -> live, and may keep still for longer
    picture  moves REVIVING_MOVES   -> live
    any      keeps still too long   -> picture, with its moves forgotten
    any      its tracklet breaks    -> unsure
    """

    def __init__(self) -> None:
        self.verdict: Liveness = "unsure"
        self._reference: Reference | None = None
        self._live_moves = self._picture_moves = 0  # made under each verdict
        self._has_broken = False
        self._compared = self._still_since = 0.0

    def update(self, frame: Frame, box: Rect, broken: bool) -> None:
        if broken:
            self._become("unsure")
            self._reference, self._has_broken = None, True
        resting = self.verdict == "live" and frame.time - self._compared < RECHECK_S
        if resting or self._live_moves >= LIVELY_MOVES:
            return
        self._compared = frame.time
        if not self._reference:
            self._take_reference(frame, box)
        elif not self.is_still(frame.picture, box):
            self._count_move()
            self._take_reference(frame, box)
        elif frame.time - self._still_since >= self._max_still_s:
            self._become("picture")
            self._take_reference(frame, box)

    @property
    def _max_still_s(self) -> float:
        if self.verdict == "live":
            return STILL_PER_MOVE_S * self._live_moves
        if self.verdict == "unsure":
            return STILL_PER_MOVE_S if self._has_broken else STILL_S
        # A picture at rest keeps its reference: a new one might be taken while it is covered.
        return STILL_S if self._picture_moves else math.inf

    def _count_move(self) -> None:
        if self.verdict == "picture":
            self._picture_moves += 1
            if self._picture_moves < REVIVING_MOVES:
                return
        if self.verdict != "live":
            self._become("live")
        self._live_moves += 1

    def _become(self, verdict: Liveness) -> None:
        self.verdict, self._live_moves, self._picture_moves = verdict, 0, 0

    def _take_reference(self, frame: Frame, box: Rect) -> None:
        self._reference = Reference(frame.picture, box.square(1))
        self._still_since = frame.time

    def is_still(self, picture: Picture, box: Rect) -> bool:
        """Whether this is the face that was last noted, where it was."""
        if not self._reference:
            return False
        region = self._reference.region
        travel = abs(box.centre - Rect(*region).centre) / region[2]
        if travel >= BOX_GONE_FACES:
            return False
        return not self._reference.has_moved(picture, travel > BOX_MOVED_FACES)


class AppearanceTest:
    def __init__(self, score: LiveScore) -> None:
        self.verdict: Liveness = "unsure"
        self._score = score
        # For each view: the network's score, and the same with the benefit of the doubt.
        self._pool: deque[tuple[float, float]] = deque(maxlen=POOLED_VIEWS)
        self._scored = -math.inf

    def update(self, frame: Frame, box: Rect, view: View, broken: bool) -> None:
        if broken:
            self.verdict = "unsure"
            self._pool.clear()
        proven = self.verdict == "live" and sum(score for score, _ in self._pool) >= PASS_SUM
        if proven or (self.verdict != "unsure" and frame.time - self._scored < RECHECK_S):
            return
        self._scored = frame.time
        self._pool.append(self._judge(frame.picture, box, view))
        needed = REVIVING_SUM if self.verdict == "picture" else PASS_SUM
        believed = [score for score, credit in self._pool if score == credit]
        plain = len(believed) >= PLAIN_VIEWS and sum(believed) < PLAIN_SUM
        if sum(credit for _, credit in self._pool) >= needed:
            self.verdict = "live"
        elif plain or len(self._pool) == POOLED_VIEWS:
            self.verdict = "picture"

    def _judge(self, picture: Picture, box: Rect, view: View) -> tuple[float, float]:
        face = features(view.crop, view.landmarks)
        faint = box.width < MIN_JUDGED_PX or face.mean() < MIN_BRIGHTNESS
        if faint or colour(picture, Rect(*box.square(2.5))) < MIN_COLOUR:
            return 0, MAX_SCORE
        score = min(self._score(picture, box), MAX_SCORE)
        blurred = assess(face, view.landmarks).sharpness < MIN_SHARPNESS
        return score, max(score, BLURRED_SCORE) if blurred else score


def colour(picture: Picture, region: Rect) -> float:
    """How far the region's pixels stray from shades of one colour. Infrared may be tinted."""
    pixels = picture.cut(region.within(picture.size), (20, 20)).reshape(-1, 3)
    return math.sqrt(max(np.linalg.eigvalsh(np.cov(pixels.T))[1], 0))
