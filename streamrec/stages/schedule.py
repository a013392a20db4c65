"""Decides when to look at one camera, and how hard. It sees no picture and reads no clock.

Two state machines run side by side, and `TRANSITIONS` has every step that they can take.

`Activity` says what the analysed frames have shown. It sets how often motion is *scanned* for new
faces, and whether the decoder may work roughly. Capture drives it: for each frame it tells the time
and any motion, asks which tracklets to *follow* and whether to scan, and tells what it now tracks.

`Main` says whether the main stream is decoded. `video/substream.py` drives it, with what it sees in
the sub-stream. With one stream it stays `ALONE`.

The two are coupled in one place each way: someone in the scene keeps the main stream awake
(`_needs_main`) until everyone is settled, as `settling.py` describes, and only a main stream that
is alone is decoded roughly (`allows_rough`).

A method whose name begins with `claim` answers whether a job is due, and if so counts it as done.
"""

import itertools
import math
from collections.abc import Sequence
from enum import Enum, auto
from typing import cast

from streamrec.stages.bodies import BodyTracklet
from streamrec.stages.geometry import Rect
from streamrec.stages.settling import Settling
from streamrec.stages.timing import TIMING, WakeWindow
from streamrec.stages.tracker import FACE_RULES, FaceTracklet

CREDIBLE_SCORE = 0.72  # a weaker face may be a pattern, which must not keep the camera busy


class Activity(Enum):
    IDLE = auto()  # no tracklet, and at most faint motion
    ARRIVAL = auto()  # something has just begun to move
    MOVING = auto()
    FRUITLESS = auto()  # it has moved for a while, and shown nobody
    TRACKING = auto()


class Main(Enum):
    ALONE = auto()  # always decoded, since there is no sub-stream to rely on
    AWAKE = auto()
    ASLEEP = auto()  # its packets are held, and only a key frame is decoded now and then


class Event(Enum):
    MOTION = auto()
    CALM = auto()
    SOMEONE_FOUND = auto()
    ALL_GONE = auto()
    ARRIVAL_OVER = auto()
    SEARCH_FAILED = auto()
    SUB_RELIABLE = auto()
    SUB_UNRELIABLE = auto()
    MAIN_NEEDED = auto()
    MAIN_UNNEEDED = auto()


# Any other event leaves a state as it is.
TRANSITIONS: dict[Activity | Main, dict[Event, Activity | Main]] = {
    Activity.IDLE: {
        Event.SOMEONE_FOUND: Activity.TRACKING,
        Event.MOTION: Activity.ARRIVAL,
    },
    Activity.ARRIVAL: {
        Event.SOMEONE_FOUND: Activity.TRACKING,
        Event.CALM: Activity.IDLE,
        Event.ARRIVAL_OVER: Activity.MOVING,
    },
    Activity.MOVING: {
        Event.SOMEONE_FOUND: Activity.TRACKING,
        Event.CALM: Activity.IDLE,
        Event.SEARCH_FAILED: Activity.FRUITLESS,
    },
    Activity.FRUITLESS: {
        Event.SOMEONE_FOUND: Activity.TRACKING,
        Event.CALM: Activity.IDLE,
    },
    # The arrival is over by then, unless the face was a mere glimpse.
    Activity.TRACKING: {Event.ALL_GONE: Activity.ARRIVAL},
    Main.ALONE: {Event.SUB_RELIABLE: Main.AWAKE},
    Main.AWAKE: {Event.SUB_UNRELIABLE: Main.ALONE, Event.MAIN_UNNEEDED: Main.ASLEEP},
    Main.ASLEEP: {Event.SUB_UNRELIABLE: Main.ALONE, Event.MAIN_NEEDED: Main.AWAKE},
}


class Job:
    """One that is done again and again."""

    def __init__(self, done: float = -math.inf) -> None:
        self._done = done

    def is_due(self, time: float, interval: float) -> bool:
        return time - self._done >= interval

    def claim(self, time: float, interval: float) -> bool:
        if is_due := self.is_due(time, interval):
            self._done = time
        return is_due


class Scheduler:
    def __init__(self) -> None:
        self.activity, self.main = Activity.MOVING, Main.ALONE
        self.looked = -math.inf  # the time of the sub-stream's frame that was last looked at
        self._window, self._surged = WakeWindow(), -math.inf
        self._restless_scan, self._patrol = Job(), Job()
        self._check_gaps = itertools.chain(TIMING.first_checks_s, itertools.cycle(TIMING.checks_s))
        self._checked, self._check_gap_s = -math.inf, 0.0
        self._main_analysed = -math.inf
        self.rests = False  # whether the main stream sleeps among settled people
        self.restart_scene(0.0)

    def _fire(self, event: Event) -> None:
        self.activity = cast(Activity, TRANSITIONS[self.activity].get(event, self.activity))
        self.main = cast(Main, TRANSITIONS[self.main].get(event, self.main))

    # The scene, by the time of the frame that is being analysed.

    def restart_scene(self, time: float) -> None:
        self.activity = Activity.MOVING
        self.time = self._last_motion = self._search_began = self._fruitless_since = time
        self._last_idle = -math.inf
        self._tracklets: Sequence[FaceTracklet] = ()
        self._people: Sequence[BodyTracklet] = ()
        self._follow, self._sweep, self._scan = Job(time), Job(time), Job()
        self._body_look, self._stay_message = Job(), Job()
        self.settling = Settling()

    def advance(self, time: float) -> None:
        self.time = time
        self._fire_timeouts()
        if self.activity is Activity.IDLE:
            self._last_idle = time
        if self._people or time - self._last_motion >= TIMING.gust_gap_s:
            self._fruitless_since = time
        if self.activity in (Activity.IDLE, Activity.TRACKING):
            self._search_began = time

    def see_plain_motion(self) -> None:
        self._last_motion = self.time
        self._fire(Event.MOTION)

    def see_tracklets(
        self, tracklets: Sequence[FaceTracklet], people: Sequence[BodyTracklet] = ()
    ) -> None:
        """Those of faces, and those of the bodies that are people."""
        self._tracklets, self._people = tracklets, people
        told = self.settling.answer.faces  # a doubtful face may have earned a name
        faces = [t for t in tracklets if self._is_credible(t) or t.id in told]
        were_settled = self.settling.were_settled
        self.settling.see(self.time, faces, people)
        if were_settled and not self.settling.were_settled:
            self._window.see_sub_motion(self.looked, False)  # which their areas may have hidden
        self._fire(Event.SOMEONE_FOUND if tracklets or people else Event.ALL_GONE)
        self._fire_timeouts()

    def _fire_timeouts(self) -> None:
        if self.time - self._last_motion >= TIMING.idle_after_s:
            self._fire(Event.CALM)
        if self.time - self._last_idle >= TIMING.arrival_s:
            self._fire(Event.ARRIVAL_OVER)
        if self.time - self._search_began > TIMING.fruitless_after_s:
            self._fire(Event.SEARCH_FAILED)

    @property
    def first_face(self) -> Rect | None:
        return next((t.box for t in self._tracklets if not t.lost), None)

    def _is_credible(self, face: FaceTracklet) -> bool:
        """A doubtful one counts only if it scores well and is new, as it may be swaying leaves."""
        is_new = self.time - face.started < TIMING.young_s
        return face.confirmed or (is_new and face.detection.score >= CREDIBLE_SCORE)

    @property
    def _sees_face(self) -> bool:
        return any(self._is_credible(t) for t in self._tracklets if not t.lost)

    @property
    def sees_unsettled(self) -> bool:
        # Whoever comes back into sight moves, and so wakes the main stream again.
        sees_body = any(not _is_long_lost(body, self.time) for body in self._people)
        sees_someone = sees_body or self._sees_face or self.settling.were_settled
        return sees_someone and not self.settling.is_settled

    @property
    def allows_rough(self) -> bool:
        """A main stream that was woken is about to need exact pictures."""
        return self.activity is Activity.IDLE and self.main is Main.ALONE

    def claim_follows(self, motion: Sequence[Rect]) -> list[FaceTracklet]:
        """The tracklets to look for now. The older ones go together, to make fewer messages."""
        time, tracklets = self.time, self._tracklets
        is_crowded = sum(not t.lost for t in tracklets) >= TIMING.crowd_faces
        interval = TIMING.follow_crowd_s if is_crowded else TIMING.follow_s
        if not any(t.moved == time or (t.lost and motion) for t in tracklets):
            interval = TIMING.follow_still_s
        if self._follow.claim(time, interval):
            return [t for t in tracklets if not (is_crowded and _is_long_lost(t, time))]
        return [t for t in tracklets if _needs_every_frame(t, time)]

    def claim_body_look(self, bodies: int, moves: bool, has_new_face: bool) -> bool:
        """`bodies` is the number of their tracklets. A new face needs to know its body at once."""
        time, is_idle = self.time, self.activity is Activity.IDLE
        if has_new_face:
            interval = 0.0
        elif bodies and not moves:
            interval = TIMING.still_bodies_s
        elif bodies:
            interval = TIMING.lone_body_s if bodies == len(self._people) == 1 else TIMING.bodies_s
        elif is_idle or not moves:
            return False
        else:
            is_fruitless = time - self._fruitless_since > TIMING.fruitless_after_s
            interval = TIMING.no_body_s if is_fruitless else TIMING.bodies_s
        return self._body_look.claim(time, interval)

    def claim_stay_message(self) -> bool:
        return self._stay_message.claim(self.looked, TIMING.stay_message_s)

    def claim_sweep(self) -> bool:
        return self._sweep.claim(self.time, TIMING.sweep_s)

    def claim_scan(self, effort: float) -> bool:
        """`effort` is its cost, where 1 is that of a usual scan of the whole frame."""
        affordable_s = TIMING.scan_large_s * min(effort, 1)
        match self.activity:
            case Activity.IDLE:
                interval = TIMING.scan_idle_s
            case Activity.ARRIVAL:
                interval = TIMING.scan_s
            case Activity.FRUITLESS:
                interval = max(TIMING.scan_fruitless_s, affordable_s)
            case _:
                interval = max(TIMING.scan_s, affordable_s)
        return self._scan.claim(self.time, interval)

    # The main stream, by the time of the last look at the sub-stream.

    def is_look_due(self, time: float) -> bool:
        """Asleep, the caller waits between looks, so any new frame will do."""
        return time > self.looked if self.is_asleep else time - self.looked >= TIMING.look_s

    def look(self, time: float) -> None:
        self.looked = time

    def see_sub_motion(self) -> None:
        """Or any other doubt that the sub-stream has raised."""
        self._window.see_sub_motion(self.looked, not self.settling.were_settled)

    def see_surge(self, time: float) -> None:
        """The main stream's packets grew at this time, and the sub-stream showed no cause."""
        self._surged = time

    def see_main_frame(self, time: float) -> None:
        """The frame that was just analysed came from the main stream."""
        self._main_analysed = time
        if self._sees_face and not self.settling.is_settled:
            self._window.see_main_face(time)
        elif self._last_motion == self.time:
            self._window.see_main_motion(time)

    def update_main(self, reached: float, is_sub_reliable: bool, has_doubts: bool) -> None:
        """It has been decoded up to `reached`. There are doubts while a stream may have frozen."""
        self._fire(Event.SUB_RELIABLE if is_sub_reliable else Event.SUB_UNRELIABLE)
        is_overdue = self.time - self._main_analysed > TIMING.max_stay_s
        if self.rests and (is_overdue or not self.settling.is_settled):
            self.see_sub_motion()
        is_needed = has_doubts or self._needs_main(reached)
        self._fire(Event.MAIN_NEEDED if is_needed else Event.MAIN_UNNEEDED)
        rested, self.rests = self.rests, self.is_asleep and self.settling.is_settled
        if self.rests and not rested:  # the last views may not have been observed
            self._checked = -math.inf

    def _needs_main(self, reached: float) -> bool:
        is_after_surge = reached <= self._surged + TIMING.max_linger_s
        return self._window.reaches(reached) or is_after_surge or self.sees_unsettled

    @property
    def is_asleep(self) -> bool:
        return self.main is Main.ASLEEP

    @property
    def expects_main_frames(self) -> bool:
        """Whether the main stream is being decoded, or is about to be."""
        return not self.is_asleep or self._window.reaches(self.looked)

    @property
    def cleared(self) -> float:
        """Up to this time, the sub-stream has shown that a sleeping main stream has nothing new."""
        unchecked_s = TIMING.stay_bodies_s if self.rests else 0
        return self.looked - self._window.lookback - unchecked_s

    def claim_restless_scan(self) -> bool:
        return self.is_asleep and self._restless_scan.claim(self.looked, TIMING.restless_scan_s)

    def wants_key_frame(self, is_restless: bool, is_sub_too_still: bool = False) -> bool:
        is_patrol_due = self._patrol.is_due(self.looked, _patrol_interval(is_restless))
        gap_s = TIMING.suspicious_check_s if is_sub_too_still else self._check_gap_s
        return is_patrol_due or self.looked >= self._checked + gap_s

    def claim_key_frame(self, is_restless: bool, is_suspect: bool) -> bool:
        """One has been compared with the sub-stream. Whether to search it for faces too."""
        self._checked, self._check_gap_s = self.looked, next(self._check_gaps)
        is_wanted = is_suspect or self.rests
        return self._patrol.claim(self.looked, 0 if is_wanted else _patrol_interval(is_restless))


def _patrol_interval(is_restless: bool) -> float:
    return TIMING.restless_patrol_s if is_restless else TIMING.patrol_s


def _needs_every_frame(tracklet: FaceTracklet, time: float) -> bool:
    if tracklet.lost:  # a dim face comes and goes from one frame to the next
        return not tracklet.confirmed and time - tracklet.seen <= FACE_RULES.keep_glimpse_s
    youth = TIMING.young_s * (2 if tracklet.box.width < TIMING.small_face_px else 1)
    return time - tracklet.started < youth or tracklet.speed > TIMING.fast_faces_per_s


def _is_long_lost(tracklet: FaceTracklet | BodyTracklet, time: float) -> bool:
    return tracklet.lost and time - tracklet.seen > TIMING.long_lost_s
