"""The scheduler's intervals: those that are fixed, and the two margins that it learns."""

import math
from collections import deque
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Timing:
    """Frames come about 0.1 s apart, so an interval just under a multiple of that allows jitter."""

    # The scene.
    idle_after_s: float = 1.0  # with no tracklet and no plain motion
    arrival_s: float = 1.0  # from the end of an idle spell
    fruitless_after_s: float = 3.0  # of motion that shows nobody

    # Between scans of what has moved.
    scan_s: float = 0.17
    scan_large_s: float = 0.47  # if that is the whole frame; less for a part of it
    scan_fruitless_s: float = 0.37
    scan_idle_s: float = 0.67
    sweep_s: float = 10.0  # between scans of everything, for a still face that was missed or lost

    # Between looks for a known face. One that is young or fast is followed in every frame.
    follow_s: float = 0.17
    follow_still_s: float = 0.47  # while nothing moves near any of them
    follow_crowd_s: float = 0.27
    crowd_faces: int = 4
    long_lost_s: float = 0.65  # then a crowd's face is left to scans, and a body to the sub-stream
    young_s: float = 1.0
    small_face_px: int = 32  # a narrower face needs more views, and stays young twice as long
    fast_faces_per_s: float = 2.0

    # Between looks for bodies.
    bodies_s: float = 0.16
    lone_body_s: float = 0.27  # while one person is alone in view
    no_body_s: float = 0.77  # while motion goes on and shows nobody
    gust_gap_s: float = 5.0  # a shorter calm is part of that motion, as with wind in a tree
    still_bodies_s: float = 0.47  # while nothing moves

    # Among settled people.
    settle_s: float = 1.0  # without a doubt, before they count as that
    answer_life_s: float = 2.5  # from a frame until the matcher's answer to it is too old
    stay_faces_s: float = 0.35  # between looks for faces in the sub-stream, where it changes
    stay_still_s: float = 1.9  # the same for a known face, where it does not
    stay_bodies_s: float = 0.55  # between those for bodies
    stay_message_s: float = 0.9  # between the messages that say that they are still there
    max_stay_s: float = 20.0  # without a frame of the main stream

    # The sub-stream.
    look_s: float = 0.2  # between looks for motion
    stand_in_s: float = 0.095  # between its frames, when they are analysed
    restless_scan_s: float = 0.55  # between scans of a part in which motion could go unnoticed

    # Between the key frames of a sleeping main stream that are searched for faces.
    patrol_s: float = 30.0
    restless_patrol_s: float = 1.5
    # Between those that are compared with the sub-stream: often at first, and then unevenly, so as
    # to keep step with nothing in the scene.
    first_checks_s: tuple[float, ...] = (1.5,) * 8
    checks_s: tuple[float, ...] = 5.0, 11.0, 7.0, 13.0
    suspicious_check_s: float = 1.5  # while the sub-stream is much stiller than it was

    # The main stream is decoded from `lookback` before motion until `linger` after it.
    first_lookback_s: float = 2.0  # until a visit has shown how far the sub-stream lags
    min_lookback_s: float = 0.8
    max_lag_s: float = 5.0  # of either stream behind the other
    min_linger_s: float = 0.4  # also after the last face
    max_linger_s: float = 2.5
    walk_up_s: float = 0.4  # a face that comes this long after the motion had to walk up
    motion_pause_s: float = 0.5  # motion before a longer pause is no part of the visit
    remembered_visits: int = 8


TIMING = Timing()


class WakeWindow:
    """The stretch of the main stream that may show what moved in the sub-stream.

    The two share no clock, and either may be the later one. So the stretch has a margin at each
    end, and both follow what visits have shown. Times are those at which frames arrived.
    """

    def __init__(self) -> None:
        self._opened = self._sub_motion = self._face_seen = -math.inf
        self._linger = TIMING.max_linger_s
        self._awaits_face = False
        self._main_motion_began = self._main_motion = -math.inf
        self._lags: deque[float] = deque(maxlen=TIMING.remembered_visits)

    @property
    def lookback(self) -> float:
        if not self._lags:
            return TIMING.first_lookback_s
        return min(max(*self._lags, 0) + TIMING.min_lookback_s, TIMING.max_lag_s)

    def reaches(self, time: float) -> bool:
        return time <= max(self._sub_motion + self._linger, self._face_seen + TIMING.min_linger_s)

    def see_sub_motion(self, time: float, is_arrival: bool) -> None:
        """Among people who are there already, the next face says nothing of the lag."""
        if not self.reaches(time):
            self._opened, self._linger, self._awaits_face = time, TIMING.max_linger_s, is_arrival
        self._sub_motion = max(self._sub_motion, time)

    def see_main_motion(self, time: float) -> None:
        if time - self._main_motion > TIMING.motion_pause_s:
            self._main_motion_began = time
        self._main_motion = time

    def see_main_face(self, time: float) -> None:
        """The main stream can lag by no more than its first face took to follow the motion."""
        self.see_main_motion(time)
        self._face_seen = time
        if not self._awaits_face:
            return
        self._awaits_face, wait = False, time - self._opened
        self._linger = min(max(wait, 0) + TIMING.min_linger_s, TIMING.max_linger_s)
        if wait < TIMING.walk_up_s:  # a longer wait says nothing of lag
            # A visitor may have walked up for as long as the sub-stream lags, so the motion counts
            # too. It may be only the weather, and so cannot take the margin past its first value.
            most = TIMING.first_lookback_s - TIMING.min_lookback_s
            self._lags.append(max(-wait, min(self._opened - self._main_motion_began, most)))
