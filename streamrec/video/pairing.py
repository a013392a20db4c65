"""For `check`: samples a camera, tries its sub-stream beside its main stream, or finds one."""

import itertools
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool

from streamrec.config import Camera
from streamrec.errors import StreamrecError
from streamrec.stages.recogniser import Frame, Picture
from streamrec.video import Stream
from streamrec.video.address import sub_camera
from streamrec.video.feed import Feed
from streamrec.video.framing import OtherScene, main_part
from streamrec.video.makers import Guess, guesses
from streamrec.video.reader import Reader

SAMPLE_S, COMPARE_S = 2.0, 0.5
SAMPLE_WAIT_S = 15.0
MAX_PIXEL_SHARE = 0.6  # of the main stream's; a larger stream saves too little


@dataclass(frozen=True, slots=True)
class StreamSample:
    pictures: list[Picture]
    codec: str
    is_slow: bool
    cpu: float  # the share of a core that decoding takes

    def __str__(self) -> str:
        return "{}x{} {}".format(*self.pictures[0].size, self.codec)

    @property
    def pixels(self) -> int:
        width, height = self.pictures[0].size
        return width * height


def first_frames(feed: Feed, seconds: float) -> Iterator[Frame]:
    """So many seconds of video, and then it is closed. Raises what would put the camera down."""
    deadline, first, last = time.monotonic() + SAMPLE_WAIT_S + seconds, 0.0, 0.0
    with closing(feed):
        while time.monotonic() < deadline:
            for item in feed.take(idle=False, timeout=0.1):
                if isinstance(item, Frame):
                    first, last = first or item.time, time.monotonic()
                    yield item
                    if item.time - first >= seconds:
                        return
                elif first and feed.fault and feed.fault.code == "file_ended":
                    return
                elif feed.fault and feed.fault.code != "no_key_frame":
                    raise StreamrecError(feed.fault)
    if not feed.is_up:
        raise StreamrecError(feed.fault or "it sends no picture")
    if time.monotonic() - last > seconds:
        raise StreamrecError("the camera stopped sending")


def try_pair(camera: Camera, url: str) -> tuple[StreamSample, StreamSample]:
    """The main stream and the sub-stream, watched together. Raises if that is of no use."""
    small = sub_camera(camera, url)
    Stream(small).close()  # most guesses end here, and do not trouble the main stream
    with ThreadPool(2) as pool:
        main, sub = pool.map(_sample, [camera, small])
    if sub.pixels > MAX_PIXEL_SHARE * main.pixels:
        raise StreamrecError(f"it is {sub}, which saves nothing beside the main stream's {main}")
    if sub.is_slow:
        raise StreamrecError("it sends under 2 frames a second, and could miss a visit")
    problems = []
    for pair in itertools.product(main.pictures, sub.pictures):  # either may be the later one
        try:
            main_part(*pair)
        except OtherScene as problem:
            problems.append(str(problem))
        else:
            return main, sub
    raise StreamrecError(f"it {problems[0]}")


def find_pair(camera: Camera) -> tuple[Guess, StreamSample, StreamSample] | None:
    for guess in guesses(camera.source):
        try:
            return guess, *try_pair(camera, guess.url)
        except StreamrecError as error:
            if error.fault.code == "login":
                break  # the other guesses would be failed logins too
    return None


def _sample(camera: Camera) -> StreamSample:
    feed, pictures, cpu = Feed("camera", Reader(camera), time), [], 0.0
    times: list[float] = []
    for frame, cost in _costed(first_frames(feed, SAMPLE_S)):
        if not times or int(frame.time / COMPARE_S) != int(times[-1] / COMPARE_S):
            pictures.append(frame.picture)
        cpu += cost if times else 0  # the first frame's includes the start
        times.append(frame.time)
    return StreamSample(
        pictures, feed.codec, feed.is_slow, cpu / max(times[-1] - times[0], COMPARE_S)
    )


def _costed(frames: Iterator[Frame]) -> Iterator[tuple[Frame, float]]:
    """Each with the CPU seconds that it took."""
    before = time.thread_time()
    for frame in frames:
        yield frame, time.thread_time() - before
        before = time.thread_time()
