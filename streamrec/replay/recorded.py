"""What a recording gives the stages, and for how much of the live run it can answer."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from streamrec.adapters.terminal import Progress
from streamrec.protocol.events import Appeared, Box, CameraChanged, Scene
from streamrec.protocol.messages import Crops
from streamrec.replay.recording import Outline, Recording

STOPPING = 3.0  # seconds for which a daemon may still be stopping after capture has said so
AFTER = 0.001  # seconds from a camera's last message to the end of the recording


def inputs(recording: Recording, progress: Progress) -> Iterator[Crops | CameraChanged]:
    """Every camera has a state before its first frame, and is down at the end."""
    last: dict[str, float] = {}
    start = math.inf
    for message in _with_outages(recording.tapped(), recording.outline):
        start = min(start, message.time)
        progress(message.time - start, None)
        if message.camera not in last and isinstance(message, Crops):
            yield CameraChanged(time=message.time, camera=message.camera, up=True, reason="opened")
        last[message.camera] = max(message.time, last.get(message.camera, -math.inf))
        yield message
    for camera, time in last.items():
        end = round(time + AFTER, 6)
        yield CameraChanged(time=end, camera=camera, up=False, reason="end of the recording")


def _with_outages(
    tapped: Iterable[Crops | CameraChanged], outline: Outline
) -> Iterator[Crops | CameraChanged]:
    """The tap is silent when the daemon stops or an estimator dies, so the events must tell."""
    outages: defaultdict[str, deque[CameraChanged]] = defaultdict(deque)
    for event in outline.published:
        if isinstance(event, CameraChanged) and not event.up:
            outages[event.camera].append(event)
    for message in tapped:
        down = isinstance(message, CameraChanged) and not message.up
        waiting = outages[message.camera]
        while waiting and waiting[0].time < message.time + STOPPING * down:
            yield waiting.popleft()
        yield message
    yield from sorted((o for rest in outages.values() for o in rest), key=lambda o: o.time)


def dropped(outline: Outline) -> set[tuple[str, float]]:
    """The camera and time of each frame that an overloaded matcher left out: it has no scene."""
    answered: set[tuple[str, float]] = set()
    first: dict[str, float] = {}
    last: dict[str, float] = {}
    counts: dict[str, int] = {}
    for event in outline.published:
        first.setdefault(event.camera, event.time)
        last[event.camera] = event.time
        if isinstance(event, Scene):
            if event.seq > counts.get(event.run, event.seq) + 1:
                return set()  # the recorder missed some, so a missing scene proves nothing
            counts[event.run] = event.seq
            answered.add((event.camera, event.time))
    frames = {(m.camera, m.time) for m in outline.tapped if isinstance(m, Crops)}
    return {(c, time) for c, time in frames - answered if c in first and first[c] <= time < last[c]}


@dataclass(slots=True)
class Span:
    """The stretch of one camera for which a recording has both the frames and the events."""

    start: float
    end: float
    joined: bool  # the camera was being watched before `start`
    # When and where the faces were seen that were in view by then.
    inherited: set[tuple[float, Box]] = field(default_factory=set)


def spans(outline: Outline) -> dict[str, Span]:
    beginnings: set[tuple[str, float, Box | None]] = set()
    last_frames = {m.camera: m.time for m in outline.tapped if isinstance(m, Crops)}
    answered: dict[str, float] = {}
    outrun: dict[str, float] = {}  # a daemon that stops may not pass its last frames to the tap
    for event in outline.published:
        if isinstance(event, Appeared | CameraChanged):
            beginnings.add((event.camera, event.time, getattr(event, "box", None)))
        if isinstance(event, Scene | CameraChanged):  # each follows the other events of its time
            answered[event.camera] = event.time
        if isinstance(event, Scene) and event.time > last_frames.get(event.camera, math.inf):
            outrun[event.camera] = last_frames[event.camera]
    answered |= outrun
    found: dict[str, Span] = {}
    earlier: dict[str, set[int]] = {}
    for message in _with_outages(outline.tapped, outline):
        camera, time = message.camera, message.time
        span = found.setdefault(camera, Span(time, time, (camera, time, None) not in beginnings))
        span.end = min(max(span.end, time), answered.get(camera, span.start))
        if isinstance(message, Crops) and span.joined:
            old = {face.id for face in message.faces if (camera, time, face.box) not in beginnings}
            old = earlier.setdefault(camera, old)
            span.inherited |= {(time, face.box) for face in message.faces if face.id in old}
    return found
