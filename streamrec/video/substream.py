"""Watches a camera's small stream, and decodes its main one only while something stirs.

Asleep, the main stream's packets are held undecoded, and the sub-stream is looked at five times a
second. A stir wakes the main stream, which catches up from the held packets. Now and then one of
its key frames is decoded while it sleeps, to search it and to confirm that the two show the same.

Without a sub-stream that can be trusted the main stream stays awake, and without a main stream
the sub-stream's frames stand in for it. `stages/waking.py` and `stages/freezing.py` have the
decisions. No picture is ever given twice, or a face that has gone would seem to stay.
"""

import itertools
import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

from streamrec.config import Camera
from streamrec.errors import Fault
from streamrec.protocol.events import CameraChanged
from streamrec.stages.capture import Capture
from streamrec.stages.freezing import MAX_LAG_S, Changes, SurgeDetector
from streamrec.stages.motion import WatchedArea
from streamrec.stages.recogniser import Finder, Frame, Picture
from streamrec.stages.waking import MAX_LINGER_S, StirDetector, WakeTimer
from streamrec.video.feed import Clock, Feed, FeedItem, Lull
from streamrec.video.framing import Reframed, StreamComparison

LOOK_S = 0.2  # between looks at the sub-stream
KEY_GAP_S = 0.9  # key frames that come more often leave no time for detail to be lost
STAND_IN_S = 0.095  # between the sub-stream's frames, when they are analysed
PATROL_S, RESTLESS_PATROL_S = 30.0, 1.5  # between the key frames that are searched
# Between those that are compared: often while the sub-stream is new to us, and then unevenly, so
# as to keep step with nothing in the scene.
FIRST_CHECKS_S, CHECKS_S = (1.5,) * 8, (5.0, 11.0, 7.0, 13.0)
# Where a stir could go unnoticed, faces are sought in the sub-stream itself.
RESTLESS_SCAN_S, RESTLESS_FACE_PX, RESTLESS_SCORE = 0.55, 16, 0.7

AWAKE = "the main stream stays awake, because the sub-stream"
FROZEN = Fault("no_video", "", "the main stream is frozen on one picture", "Restart the camera.")


@dataclass(frozen=True, slots=True)
class Notice:
    """What is wrong with one of two streams, or nothing once that is over."""

    problem: str


@dataclass(frozen=True, slots=True)
class Glance:
    """What the sub-stream shows while the main stream sleeps: to look at, not to analyse."""

    frame: Frame


Item = FeedItem | Glance | Notice


class TwoFeeds:
    """Gives frames in the main stream's pixels, with times that only grow."""

    def __init__(
        self, main: Feed, sub: Feed, clock: Clock, camera: Camera, finder: Finder, capture: Capture
    ) -> None:
        """`capture` is only asked what the frames have shown. The caller gives them to it."""
        self._main, self._sub, self._clock = main, sub, clock
        self.state: CameraChanged | None = None
        self._camera, self._finder, self._capture = camera, finder, capture
        self._timer, self._detector = WakeTimer(), StirDetector(WatchedArea(camera, (1, 1)))
        self._recent: deque[Frame] = deque(maxlen=3)  # the sub-stream's latest
        self._given = -math.inf  # the time of the last frame or lull
        self._last_main: Picture | None = None
        self._comparison = StreamComparison()
        self._main_changes, self._sub_changes = Changes(), Changes()
        self._surges, self._surged = SurgeDetector(), -math.inf
        self._check_gaps = itertools.chain(FIRST_CHECKS_S, itertools.cycle(CHECKS_S))
        self._next_check = -math.inf
        self._is_asleep = False  # the main stream, whose packets are then held undecoded
        self._problem = ""  # that was last told
        # By the sub-stream's frames: its latest look, search for faces and key frame, and when a
        # key frame of the sleeping main stream was last searched.
        self._looked = self._scanned = self._key_time = self._patrolled = -math.inf

    def take(self, idle: bool, timeout: float) -> Iterator[Item]:
        """What the next packet or look brings. Finish with each item before the next."""
        if self._is_asleep:
            self._clock.sleep(min(timeout, LOOK_S))  # decoding costs less in batches
        yield from self._watch_sub(idle)
        self._watch_sizes()
        self._is_asleep = self._can_rely_on_sub and not self._needs_main
        if self._is_asleep:
            yield from self._hold_main()
            yield Glance(self._as_main(self._recent[-1]))
        else:
            idle &= not self._can_rely_on_sub  # after a stir, exact pictures will be needed
            for item in self._main.take(idle, min(timeout, LOOK_S / 2)):
                if isinstance(item, Frame):
                    yield from self._from_main(item)
                elif isinstance(item, Lull) and item.frame.time > self._given:
                    yield item
        yield from self._tell()

    @property
    def fault(self) -> Fault | None:
        """Of the main stream."""
        return self._main.fault or (FROZEN if self._main_changes.is_frozen else None)

    @property
    def _can_rely_on_sub(self) -> bool:
        is_frozen = self._sub_changes.is_frozen or self._main_changes.is_frozen
        is_live = self._sub.is_sending and not self._sub.is_slow and not is_frozen
        return self._comparison.agrees and is_live and self._main.is_up

    @property
    def _needs_main(self) -> bool:
        """It may be catching up, and must get as far as the stir has lasted, or its face."""
        reached = self._main.reached
        stirs = self._timer.is_awake(reached) or reached <= self._surged + MAX_LINGER_S
        doubts = self._main_changes.has_doubts or self._sub_changes.has_doubts
        return stirs or doubts or self._capture.sees_face

    @property
    def _stands_in(self) -> bool:
        """At the start, the main stream gets the time to connect or to fail."""
        is_missed = self._main.state is not None and not self._main.is_sending
        is_sound = not (self._comparison.lasting_difference or self._sub_changes.is_frozen)
        return self._main_changes.is_frozen or (is_missed and is_sound)

    def _watch_sub(self, idle: bool) -> Iterator[Item]:
        stands_in = self._stands_in
        for frame in self._sub.drain(idle or not stands_in, patient=not stands_in):
            # A look is due at the end of a batch, but a long one needs more.
            if self._recent and frame.time - self._looked > 2 * LOOK_S:
                self._look()
            self._recent.append(frame)
            if self._sub.key_reached - self._key_time > KEY_GAP_S:
                self._detector.expect_key_frame()
            self._key_time = self._sub.key_reached
            if stands_in and frame.time - self._given >= STAND_IN_S:
                yield from self._give(self._as_main(frame))
        interval = 0.001 if self._is_asleep else LOOK_S  # asleep, any new frame will do
        if self._recent and self._recent[-1].time - self._looked >= interval:
            self._look()

    def _look(self) -> None:
        recent = [self._as_main(frame) for frame in self._recent]
        frame = recent[-1]
        self._looked = frame.time
        if frame.picture.size != self._detector.size:
            self._detector = StirDetector(WatchedArea(self._camera, frame.picture.size))
        stirs = self._detector.look(recent, self._capture.sees_face)
        if stirs or (self._is_asleep and self._has_face_where_restless(frame)):
            self._timer.stir(frame.time)
        is_awake = not self._is_asleep or self._timer.is_awake(frame.time)
        witness = self._main_changes if is_awake and self._main.is_sending else None
        if self._sub_changes.see(frame, witness) and self._last_main:
            self._compare(self._last_main)  # it may be the sub-stream that has gone black
            self._main_changes.is_frozen |= self._comparison.agrees

    def _watch_sizes(self) -> None:
        """Larger packets wake the main stream, if the sub-stream has had time to show no cause."""
        sizes, is_asleep = self._main.sizes, self._is_asleep
        active_at = max(self._sub_changes.active_at, self._main_changes.active_at)
        until = self._looked - self._timer.lookback if is_asleep else self._main.reached
        while sizes and sizes[0][0] <= until:
            at, size = sizes.popleft()
            if at > active_at + MAX_LAG_S and self._surges.is_surge(at, size) and is_asleep:
                self._surged = at

    def _has_face_where_restless(self, frame: Frame) -> bool:
        if (
            not (restless := self._detector.restless)
            or frame.time - self._scanned < RESTLESS_SCAN_S
        ):
            return False
        self._scanned, size = frame.time, frame.picture.size
        smallest = RESTLESS_FACE_PX * max(size) / min(max(self._recent[-1].picture.size), 640)
        faces = self._finder.scan(frame.picture, restless.within(size), smallest)
        return any(face.score >= RESTLESS_SCORE for face in faces)

    def _hold_main(self) -> Iterator[Item]:
        """Leave its packets undecoded, but for a key frame now and then."""
        interval = RESTLESS_PATROL_S if self._detector.restless else PATROL_S
        patrols = self._looked - self._patrolled >= interval
        cleared = self._looked - self._timer.lookback
        if key_frame := self._main.hold(cleared, patrols or self._looked >= self._next_check):
            self._next_check = self._looked + next(self._check_gaps)
            self._compare(key_frame.picture)
            self._note_main(key_frame)
            main, sub = self._main_changes, self._sub_changes
            is_news = main.active_at == key_frame.time > sub.active_at + MAX_LAG_S
            if patrols or is_news or main.has_doubts:
                self._patrolled = self._looked
                yield from self._analyse_main(key_frame)
        elif self._capture.awaits_face and cleared > self._given:
            self._given = round(cleared, 4)
            yield Lull(Frame(self._given, self._as_main(self._recent[-1]).picture))

    def _from_main(self, frame: Frame) -> Iterator[Item]:
        if self._comparison.is_due(self._clock.time()):
            self._compare(frame.picture)
        self._note_main(frame)
        if not self._main_changes.is_frozen:
            yield from self._analyse_main(frame)

    def _note_main(self, frame: Frame) -> None:
        self._last_main = frame.picture
        witness = self._sub_changes if self._sub.is_sending else None
        self._sub_changes.is_frozen |= self._main_changes.see(frame, witness)

    def _analyse_main(self, frame: Frame) -> Iterator[Item]:
        yield from self._give(frame)
        if self._capture.sees_motion:
            self._timer.see_motion(frame.time)
        if self._capture.sees_face:
            self._timer.see_face(frame.time)

    def _give(self, frame: Frame) -> Iterator[Item]:
        if frame.time > self._given:
            yield from self._tell(frame.time)
            self._given = frame.time
            yield frame

    def _as_main(self, frame: Frame) -> Frame:
        size = (self._last_main or frame.picture).size
        return Frame(frame.time, Reframed(frame.picture, self._comparison.part, size))

    def _compare(self, main: Picture) -> None:
        if self._recent and self._sub.is_sending:
            part = self._comparison.part
            self._comparison.compare(main, self._recent[-1].picture, self._clock.time())
            if self._comparison.part != part:  # which is no change in the scene
                self._main_changes, self._sub_changes = Changes(), Changes()

    def _tell(self, frame_time: float | None = None) -> Iterator[CameraChanged | Notice]:
        """The camera is up from its first frame, and for as long as either stream serves."""
        if not (main := self._main.state):
            return
        serves = not self.fault or (self._sub.is_up and self._stands_in)
        if serves and frame_time and not (self.state and self.state.up):
            self.state = replace(main, time=frame_time, up=True, reason="connected")
            yield self.state
        elif not serves and (not self.state or self.state.reason != str(self.fault)):
            self.state = replace(main, time=self._clock.time(), up=False, reason=str(self.fault))
            yield self.state
        problem = self._find_problem() if serves else ""
        if problem != self._problem:
            self._problem = problem
            if serves:
                yield Notice(problem)

    def _find_problem(self) -> str:
        if self.fault:
            return f"the main stream is down, so the sub-stream stands in: {self.fault}"
        if self._sub.fault:
            return f"{AWAKE} is down: {self._sub.fault}"
        if self._sub.is_slow:
            return f"{AWAKE} sends under 2 frames a second"
        if difference := self._comparison.lasting_difference:
            return f"{AWAKE} {difference}"
        if self._sub_changes.is_frozen and self._comparison.agrees:
            return f"{AWAKE} is frozen on one picture. Restart the camera"
        return ""
