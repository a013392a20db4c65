"""Watches a camera's small stream, and decodes its main one only while something moves.

Asleep, the main stream's packets are held undecoded, and the sub-stream is looked at five times a
second. Motion wakes the main stream, which catches up from the held packets. Now and then one of
its key frames is decoded while it sleeps, to search it and to confirm that the two show the same.

It also sleeps among settled people. Each look then confirms that they *stay*, or else wakes it. A
stay is passed on only once no waking can reach back to it, so that the main stream's frames carry
on from the last one without a gap.

Without a sub-stream that can be trusted the main stream stays awake, and without a main stream
the sub-stream's frames stand in for it. No picture is ever given twice, or a face that has gone
would seem to stay. This module tells the scheduler what the streams show, and does as it says.
"""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

from streamrec.config import Camera
from streamrec.errors import Fault
from streamrec.protocol.events import CameraChanged
from streamrec.stages.background import BackgroundFilter
from streamrec.stages.freezing import FreezeCheck, SurgeDetector
from streamrec.stages.motion import WatchedArea
from streamrec.stages.recogniser import Frame, Picture
from streamrec.stages.schedule import Activity, Scheduler
from streamrec.stages.staying import Networks, Stay, StayCheck
from streamrec.stages.timing import TIMING
from streamrec.video.feed import Clock, Feed, FeedItem, Lull
from streamrec.video.framing import Reframed, StreamComparison

# Where motion could go unnoticed, faces are sought in the sub-stream itself.
RESTLESS_FACE_PX, RESTLESS_SCORE = 16, 0.7

AWAKE = "the main stream stays awake, because the sub-stream"
FROZEN = Fault("no_video", "", "the main stream is frozen on one picture", "Restart the camera.")


@dataclass(frozen=True, slots=True)
class StreamProblem:
    """What is wrong with one of two streams, or nothing once that is over."""

    text: str


@dataclass(frozen=True, slots=True)
class PreviewFrame:
    """What the sub-stream shows while the main stream sleeps: to show, not to analyse."""

    frame: Frame


@dataclass(frozen=True, slots=True)
class Stayed:
    stay: Stay
    picture: Picture  # the sub-stream's latest


Item = FeedItem | PreviewFrame | Stayed | StreamProblem


class TwoFeeds:
    """Gives frames in the main stream's pixels, with times that only grow."""

    def __init__(
        self,
        main: Feed,
        sub: Feed,
        clock: Clock,
        camera: Camera,
        networks: Networks,
        scheduler: Scheduler,
    ) -> None:
        """`scheduler` is that of the capture stage to which the caller gives the frames."""
        self.state: CameraChanged | None = None
        self._main, self._sub, self._clock = main, sub, clock
        self._camera, self._networks, self._scheduler = camera, networks, scheduler
        self._stay_check: StayCheck | None = None
        self._stays: deque[Stay] = deque()  # that are yet to be given
        self._has_rested = False  # since the last frame that was given
        self._background = BackgroundFilter(WatchedArea(camera, (1, 1)))
        self._recent: deque[Frame] = deque(maxlen=3)  # the sub-stream's latest
        self._sub_key_time = -math.inf
        self._given = -math.inf  # the time of the last frame or lull
        self._last_main: Picture | None = None
        self._comparison, self._surges = StreamComparison(), SurgeDetector()
        self._freezing = FreezeCheck()
        self._problem = ""  # that was last told

    def take(self, idle: bool, timeout: float) -> Iterator[Item]:
        """What the next packet or look brings. Finish with each item before the next."""
        scheduler = self._scheduler
        if scheduler.is_asleep:
            self._sub.await_batch(TIMING.look_s)  # decoding costs less in batches
        yield from self._watch_sub(idle)
        self._watch_sizes()
        scheduler.update_main(self._main.reached, self._is_sub_reliable, self._freezing.has_doubts)
        for feed in self._main, self._sub:
            feed.allow_batches(scheduler.is_asleep)
        if not scheduler.rests:
            self._stay_check = None
            self._stays.clear()
        elif not self._stay_check and self._last_main:
            main, self._has_rested = self._last_main, True
            watched = WatchedArea(self._camera, main.size)
            self._stay_check = StayCheck(scheduler.settling, self._networks, watched, main)
        if scheduler.is_asleep:
            yield from self._hold_main()
            yield PreviewFrame(self._as_main(self._recent[-1]))
        else:
            yield from self._play_main(min(timeout, TIMING.look_s / 2))
        yield from self._give_stays()
        yield from self._tell()

    @property
    def fault(self) -> Fault | None:
        """Of the main stream."""
        return self._main.fault or (FROZEN if self._freezing.frozen == "main" else None)

    @property
    def _is_sub_reliable(self) -> bool:
        is_live = self._sub.is_sending and not self._sub.is_slow and not self._freezing.frozen
        return self._comparison.agrees and is_live and self._main.is_up

    @property
    def _stands_in(self) -> bool:
        """At the start, the main stream gets the time to connect or to fail."""
        is_missed = self._main.state is not None and not self._main.is_sending
        is_sound = not (self._comparison.lasting_difference or self._freezing.frozen == "sub")
        return self._freezing.main_seems_frozen or (is_missed and is_sound)

    def _watch_sub(self, idle: bool) -> Iterator[Item]:
        stands_in, scheduler = self._stands_in, self._scheduler
        for frame in self._sub.drain(idle or not stands_in, patient=not stands_in):
            # A look is due at the end of a batch, but a long one needs more.
            if self._recent and frame.time - scheduler.looked > 2 * TIMING.look_s:
                self._look()
            self._recent.append(frame)
            self._background.see_key_frame(self._sub.key_reached - self._sub_key_time)
            self._sub_key_time = self._sub.key_reached
            if stands_in and frame.time - self._given >= TIMING.stand_in_s:
                yield from self._give(self._as_main(frame))
        if self._recent and scheduler.is_look_due(self._recent[-1].time):
            self._look()

    def _look(self) -> None:
        recent = [self._as_main(frame) for frame in self._recent]
        frame, scheduler = recent[-1], self._scheduler
        scheduler.look(frame.time)
        if frame.picture.size != self._background.size:
            self._background = BackgroundFilter(WatchedArea(self._camera, frame.picture.size))
        known = scheduler.settling.areas
        moves = self._background.look(recent, scheduler.sees_unsettled, known)
        if moves or self._has_face_where_restless(frame) or (known and not self._all_stay(frame)):
            scheduler.see_sub_motion()
        has_witness = scheduler.expects_main_frames and self._main.is_sending
        self._freezing.see_sub(frame, has_witness, self._is_same_scene)

    def _all_stay(self, frame: Frame) -> bool:
        """While the main stream is awake, it sees for itself."""
        if not self._stay_check:
            return True
        if stay := self._stay_check.look(frame, self._background.has_changed):
            self._stays.append(stay)
        return stay is not None

    def _give_stays(self) -> Iterator[Item]:
        """Before the first is cleared, and while the main stream catches up, the last is repeated.

        The later stages would take a long silence for the end of the tracks.
        """
        scheduler, stays = self._scheduler, self._stays
        is_held = self._main.is_sending and (scheduler.rests or self._main.reached < self._given)
        if not (self._has_rested and is_held and scheduler.settling.is_whole):
            return
        stay = Stay(self._given + 0.0001, {})
        # A key frame is cleared by its arrival, which may be a little after its time.
        while stays and stays[0].time <= scheduler.cleared - TIMING.look_s:
            stay = stays.popleft()
        self._given = round(max(stay.time, self._given + 0.0001), 4)
        yield Stayed(replace(stay, time=self._given), self._as_main(self._recent[-1]).picture)

    def _is_same_scene(self) -> bool:
        if self._last_main:
            self._compare(self._last_main)
        return self._comparison.agrees

    def _has_face_where_restless(self, frame: Frame) -> bool:
        restless, size = self._background.restless, frame.picture.size
        if not restless or not self._scheduler.claim_restless_scan():
            return False
        smallest = RESTLESS_FACE_PX * max(size) / min(max(self._recent[-1].picture.size), 640)
        faces = self._networks.finder.scan(frame.picture, restless.within(size), smallest)
        settling = self._scheduler.settling
        known = [face.box for face in settling.faces if settling.were_settled]
        new = (face for face in faces if not any(map(face.box.coincides, known)))
        return any(face.score >= RESTLESS_SCORE for face in new)

    def _watch_sizes(self) -> None:
        """Larger packets wake the main stream, if the sub-stream has had time to show no cause."""
        sizes, scheduler = self._main.sizes, self._scheduler
        calm_at = self._freezing.active_at + TIMING.max_lag_s
        until = scheduler.cleared if scheduler.is_asleep else self._main.reached
        while sizes and sizes[0][0] <= until:
            at, size = sizes.popleft()
            if at > calm_at and self._surges.is_surge(at, size) and scheduler.is_asleep:
                scheduler.see_surge(at)

    def _hold_main(self) -> Iterator[Item]:
        """Leave its packets undecoded, but for a key frame now and then."""
        scheduler, is_restless = self._scheduler, bool(self._background.restless)
        wants_key = scheduler.wants_key_frame(is_restless, self._freezing.sub_is_too_still)
        if key_frame := self._main.hold(scheduler.cleared, wants_key):
            self._compare(key_frame.picture)
            self._note_main(key_frame)
            if scheduler.claim_key_frame(is_restless, is_suspect=self._freezing.main_has_news):
                yield from self._give_main(key_frame)
        elif scheduler.rests:
            return
        elif scheduler.activity is Activity.TRACKING and scheduler.cleared > self._given:
            self._given = round(scheduler.cleared, 4)
            yield Lull(Frame(self._given, self._as_main(self._recent[-1]).picture))

    def _play_main(self, timeout: float) -> Iterator[Item]:
        for item in self._main.take(self._scheduler.allows_rough, timeout):
            if isinstance(item, Frame):
                if self._comparison.is_due(self._clock.time()):
                    self._compare(item.picture)
                self._note_main(item)
                if not (self._freezing.main_seems_frozen or self._freezing.has_stuck_face):
                    yield from self._give_main(item)
            elif isinstance(item, Lull) and item.frame.time > self._given:
                yield item

    def _note_main(self, frame: Frame) -> None:
        self._last_main = frame.picture
        has_sub = self._recent and self._sub.is_sending
        sub = self._as_main(self._recent[-1]).picture if has_sub else None
        face = self._scheduler.first_face if self._comparison.agrees else None
        self._freezing.see_main(frame, face, sub)

    def _give_main(self, frame: Frame) -> Iterator[Item]:
        is_new = frame.time > self._given
        yield from self._give(frame)
        if is_new or not self._has_rested:
            self._scheduler.see_main_frame(frame.time)
        if is_new and self._stay_check:
            self._stay_check.see_main(frame.picture)

    def _give(self, frame: Frame) -> Iterator[Item]:
        if frame.time > self._given:
            yield from self._tell(frame.time)
            self._given, self._has_rested = frame.time, self._scheduler.rests
            yield frame

    def _as_main(self, frame: Frame) -> Frame:
        size = (self._last_main or frame.picture).size
        return Frame(frame.time, Reframed(frame.picture, self._comparison.part, size))

    def _compare(self, main: Picture) -> None:
        if self._recent and self._sub.is_sending:
            part = self._comparison.part
            self._comparison.compare(main, self._recent[-1].picture, self._clock.time())
            if self._comparison.part != part:  # which is no change in the scene
                self._freezing = FreezeCheck()

    def _tell(self, frame_time: float | None = None) -> Iterator[CameraChanged | StreamProblem]:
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
                yield StreamProblem(problem)

    def _find_problem(self) -> str:
        if self.fault:
            return f"the main stream is down, so the sub-stream stands in: {self.fault}"
        if self._sub.fault:
            return f"{AWAKE} is down: {self._sub.fault}"
        if self._sub.is_slow:
            return f"{AWAKE} sends under 2 frames a second"
        if difference := self._comparison.lasting_difference:
            return f"{AWAKE} {difference}"
        if self._freezing.frozen == "sub" and self._comparison.agrees:
            return f"{AWAKE} is frozen on one picture. Restart the camera"
        return ""
