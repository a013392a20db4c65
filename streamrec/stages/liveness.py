"""Tells a person from a picture of one, by two tests that a tracklet must both pass.

*It moves by itself*, as `own_motion.py` judges. This needs no colour and no network.

*It does not look like a print or a screen.* MiniFASNet scores each view, and the scores are pooled,
since one alone is unreliable. It takes a window's edges for a print's, so it gets a second look
from within any edges that `rims.py` finds fixed. It takes grey, dark and blurred faces for
pictures, so those get the benefit of the doubt, unless a rim moves with them. A video on a fixed
screen passes as a face behind a window does, so a face in such a frame is not `checked`.

A tracklet is "unsure" until both tests have passed or one has failed, and again after a break, when
it may have passed to another face. A "picture" is still watched, and may yet prove to be "live".
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from streamrec.protocol.events import Box
from streamrec.protocol.messages import Image, Liveness, TrackletCrop, View
from streamrec.stages.geometry import Rect
from streamrec.stages.own_motion import Reference
from streamrec.stages.recogniser import Frame, Picture
from streamrec.stages.rims import RIM_SIDES, Rims, is_framed
from streamrec.stages.views import assess, features

# Of a face, by what is within a part of the frame: from 0 for a picture to 1 for a person.
LiveScore = Callable[[Picture, Rect, Rect], float]

RECHECK_S = 0.45  # between the views that are tested, once there is a verdict
REPEAT_PX = 32  # at which two views are compared, to see whether the frame is a new one

BOX_MOVED_FACES = 0.06  # a box that has gone this far may be that of a head that turns
BOX_GONE_FACES = 0.7  # a face whose box has gone this far has moved, whatever the cells say
STILL_S = 3.0  # a face that has not moved by then is a picture
FROZEN_S = 2.0  # is added while frames repeat exactly, as when a stream stalls
STILL_PER_MOVE_S = 20.0  # and so is one that then keeps still this long for each move it has made
LIVELY_MOVES = 6  # after so many, it may keep still for ever
REVIVING_MOVES = 5  # that a picture must make; a light that goes out may pass for a few
REMEMBERED_PICTURES = 16  # that are out of sight, as when someone stands in front of one

POOLED_VIEWS = 10
PASS_SUM = 0.7  # of the pooled scores. Most views of a print score under 0.01
PLAIN_VIEWS, PLAIN_SUM = 5, 0.05  # so many clear views that sum to less are enough to fail
REVIVING_SUM = 2.0  # that a picture must reach
MAX_SCORE = PASS_SUM / 2  # so that one view never decides
DOUBTFUL_SCORE = 0.075  # it takes all the pooled views to pass, so a rim has time to show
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
        judged = [self._tracklets[face.id].judge(frame, face) for face in faces]
        # A print that is waved about breaks into tracklets, and one of them may pass by luck.
        pictures = [Rect(*face.box) for face in judged if face.liveness == "picture"]
        return tuple(
            replace(face, checked=False)
            if any(picture.intersection(Rect(*face.box)).area for picture in pictures)
            else face
            for face in judged
        )

    def needs_views(self, time: float) -> bool:
        """Whether a face would soon count as a picture. A few key frames may all miss its moves."""
        return any(tests.motion.is_half_out(time) for tests in self._tracklets.values())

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
        self._last: tuple[Box, Image] | None = None
        self.motion = motion
        self._appearance = AppearanceTest(score) if score else None

    def judge(self, frame: Frame, face: TrackletCrop) -> TrackletCrop:
        if face.view:
            box = Rect(*face.box)
            # A doubtful face comes and goes, and has too few views to pass the tests again.
            broken = self._live and face.confirmed and face.breaks != self._breaks
            self._breaks = face.breaks
            is_repeat = self._is_repeat(frame.picture, face.box) and not broken
            self.motion.update(frame, box, broken, is_repeat)
            if self._appearance and self.motion.verdict != "picture" and not is_repeat:
                self._appearance.update(frame, box, face.view, broken)
        verdicts = self.motion.verdict, self._appearance.verdict if self._appearance else "live"
        self._live = verdicts == ("live", "live")
        if "picture" in verdicts:
            return replace(face, liveness="picture", view=None)
        is_proven = self._live and self._appearance is not None and self._appearance.is_proven
        checked = is_proven and not _is_grey(frame.picture, Rect(*face.box))  # night may have come
        return replace(face, liveness="live" if self._live else "unsure", checked=checked)

    def _is_repeat(self, picture: Picture, box: Box) -> bool:
        """Whether the face's pixels are exactly those of its last view."""
        size = REPEAT_PX, REPEAT_PX
        if self._last and np.array_equal(picture.cut(self._last[0], size), self._last[1]):
            return True
        self._last = box, picture.cut(box, size)
        return False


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
        self._compared = self._still_since = self._frozen_s = 0.0

    def update(self, frame: Frame, box: Rect, broken: bool, is_repeat: bool) -> None:
        if broken:
            self._become("unsure")
            self._reference, self._has_broken = None, True
        resting = self.verdict == "live" and frame.time - self._compared < RECHECK_S
        if resting or self._live_moves >= LIVELY_MOVES:
            return
        if is_repeat:
            self._frozen_s = min(self._frozen_s + frame.time - self._compared, FROZEN_S)
        self._compared = frame.time
        if not self._reference:
            self._take_reference(frame, box)
        elif not self.is_still(frame.picture, box):
            self._count_move()
            self._take_reference(frame, box)
        elif frame.time - self._still_since >= self._max_still_s + self._frozen_s:
            self._become("picture")
            self._take_reference(frame, box)

    def is_half_out(self, time: float) -> bool:
        """Whether a live face has used half of the time for which it may keep still."""
        is_timed = self.verdict == "live" and self._live_moves < LIVELY_MOVES
        return is_timed and time - self._still_since > self._max_still_s / 2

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
        self._still_since, self._frozen_s = frame.time, 0.0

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
        self._score, self._rims = score, Rims()
        # For each view: the network's score, and the same with the benefit of the doubt.
        self._pool: deque[tuple[float, float]] = deque(maxlen=POOLED_VIEWS)
        self._began, self._scored = math.inf, -math.inf
        self._may_be_on_screen = False

    @property
    def is_proven(self) -> bool:
        return self._has_scored_enough and not self._may_be_on_screen

    @property
    def _has_scored_enough(self) -> bool:
        """Whether it has passed by the network's scores alone."""
        return self.verdict == "live" and sum(score for score, _ in self._pool) >= PASS_SUM

    def update(self, frame: Frame, box: Rect, view: View, broken: bool) -> None:
        if broken:
            self.verdict = "unsure"
            self._pool.clear()
        is_resting = self.verdict != "unsure" and frame.time - self._scored < RECHECK_S
        if is_resting or self._has_scored_enough:
            return
        self._scored, self._began = frame.time, min(self._began, frame.time)
        self._pool.append(self._judge(frame.picture, box, view))
        needed = REVIVING_SUM if self.verdict == "picture" else PASS_SUM
        believed = [score for score, credit in self._pool if score == credit]
        plain = len(believed) >= PLAIN_VIEWS and sum(believed) < PLAIN_SUM
        has_rim = self.verdict != "live" and self._rims.has_rim
        if sum(score if has_rim else credit for score, credit in self._pool) >= needed:
            self.verdict = "live"
        elif (has_rim and not believed) or (self._may_fail and (plain or self._is_full)):
            self.verdict = "picture"

    @property
    def _is_full(self) -> bool:
        return len(self._pool) == POOLED_VIEWS

    @property
    def _may_fail(self) -> bool:
        """Only a face that has moved can show that the edges around it are a window's."""
        has_waited = self._scored - self._began > STILL_S
        return has_waited or self._rims.views_since_move >= PLAIN_VIEWS - 1

    def _judge(self, picture: Picture, box: Rect, view: View) -> tuple[float, float]:
        face = features(view.crop, view.landmarks)
        faint = box.width < MIN_JUDGED_PX or face.mean() < MIN_BRIGHTNESS
        if faint or _is_grey(picture, box):
            if self.verdict == "live":
                return 0, MAX_SCORE
            self._rims.update(picture, box)
            return 0, DOUBTFUL_SCORE if self._rims.may_move else MAX_SCORE
        score = min(self._best_score(picture, box), MAX_SCORE)
        if score >= PASS_SUM / POOLED_VIEWS and not self._may_be_on_screen:  # it may prove the face
            self._may_be_on_screen = is_framed(picture, box)
        is_blurred = assess(face, view.landmarks).sharpness < MIN_SHARPNESS
        is_excused = is_blurred and (self.verdict == "live" or self._rims.moving_sides < RIM_SIDES)
        return score, max(score, DOUBTFUL_SCORE) if is_excused else score

    def _best_score(self, picture: Picture, box: Rect) -> float:
        """A face that has moved, and taken no rim with it, gets a second look."""
        score, rims = self._score(picture, box, Rect(0, 0, *picture.size)), self._rims
        if score >= MAX_SCORE:
            return score
        rims.update(picture, box)
        allowed = RIM_SIDES - 1 if rims.is_between_fixed else 0  # its hair makes edges too
        if rims.moving_sides > allowed or not rims.views_since_move:
            return score
        # The network's makers cut around a square. Some faces score better so, and some worse.
        square = Rect(*box.square(math.sqrt(box.area) / box.side))
        return max(score, self._score(picture, square, rims.window(box, picture.size)))


def _is_grey(picture: Picture, face: Rect) -> bool:
    return colour(picture, Rect(*face.square(2.5))) < MIN_COLOUR


def colour(picture: Picture, region: Rect) -> float:
    """How far the region's pixels stray from shades of one colour. Infrared may be tinted."""
    pixels = picture.cut(region.within(picture.size), (20, 20)).reshape(-1, 3)
    return math.sqrt(max(np.linalg.eigvalsh(np.cov(pixels.T))[1], 0))
