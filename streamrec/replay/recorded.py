"""What a recording gives the stages, and for how much of the live run it can answer."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any, cast

from streamrec.adapters.terminal import Progress
from streamrec.protocol.events import (
    Appeared,
    CameraChanged,
    Entered,
    Presence,
    Published,
    Report,
    Scene,
    TrackEvent,
    VisitEvent,
    Visitor,
)
from streamrec.protocol.messages import Crops
from streamrec.publishing.ledger import Ledger
from streamrec.replay.recording import Outline, Recording

STOPPING_S = 3.0  # for which a daemon may still be stopping after capture has said so
END_AFTER_S = 0.001  # from a camera's last message to the end of the recording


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
        end = round(time + END_AFTER_S, 6)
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
        while waiting and waiting[0].time < message.time + STOPPING_S * down:
            yield waiting.popleft()
        yield message
    yield from sorted((o for rest in outages.values() for o in rest), key=lambda o: o.time)


def published(outline: Outline, ledger: Ledger) -> Iterator[Report]:
    """The live reports as one run, in which every track and visit begins and ends."""
    known: set[str] = set()
    for _, run in groupby(outline.published, lambda report: report.run):
        stamped: list[Published] = []
        for report in run:
            for visitor in _visitors_in(report):
                if visitor.visit_key not in known and not isinstance(report, Entered):
                    stamped += ledger.publish(visitor.event(Entered, report.time))
                known.add(visitor.visit_key)
            for face in _faces_in(report):
                if face.track not in known and not isinstance(report, Appeared):
                    where: Any = {"camera": face.camera, "track": face.track, "box": face.box}
                    appeared = Appeared(time=report.time, visit_key=face.visit_key, **where)
                    stamped += ledger.publish(appeared)
                known.add(face.track)
            stamped += ledger.publish(report)
        stamped += ledger.outage(None, "end of the recording", report.time)
        yield from cast(list[Report], stamped)


def _visitors_in(report: Report) -> Sequence[Visitor]:
    if isinstance(report, Scene):
        return report.visitors
    return [Visitor.of(report)] if isinstance(report, VisitEvent) else []


def _faces_in(report: Report) -> Sequence[TrackEvent | Presence]:
    if isinstance(report, Scene):
        return report.faces
    return [report] if isinstance(report, TrackEvent) else []


def dropped(outline: Outline) -> set[tuple[str, int]]:
    """The camera and number of each frame that the matcher left out, and so gave no scene."""
    scenes = [event for event in outline.published if isinstance(event, Scene)]
    if any(a.run == b.run and a.seq + 1 != b.seq for a, b in pairwise(scenes)):
        return set()  # the recorder missed some, so a missing scene proves nothing
    first = {event.camera: event.time for event in reversed(outline.published)}
    last = {event.camera: event.time for event in outline.published}
    frames = (m for m in outline.tapped if isinstance(m, Crops) and m.camera in first)
    heard = {(m.camera, m.frame) for m in frames if first[m.camera] <= m.time < last[m.camera]}
    return heard - {(scene.camera, scene.frame) for scene in scenes}


@dataclass(slots=True)
class Span:
    """The stretch of one camera for which a recording has both the frames and the events."""

    start: float
    end: float
    joined: bool  # the camera was being watched before `start`
    inherited: set[int] | None = None  # the tracklets that were in view by then


def spans(outline: Outline) -> dict[str, Span]:
    published = outline.published
    changes = {(e.camera, e.time) for e in published if isinstance(e, CameraChanged)}
    appeared = {(e.camera, e.time, e.tracklet) for e in published if isinstance(e, Appeared)}
    answered = {e.camera: _told_until(e) for e in published if isinstance(e, Scene | CameraChanged)}
    scenes = {e.camera: e.time for e in published if isinstance(e, Scene)}
    frames = {m.camera: m.time for m in outline.tapped if isinstance(m, Crops)}
    answered |= {camera: t for camera, t in frames.items() if t < scenes.get(camera, t)}
    found: dict[str, Span] = {}
    for message in _with_outages(outline.tapped, outline):
        camera, time = message.camera, message.time
        span = found.setdefault(camera, Span(time, time, (camera, time) not in changes))
        span.end = min(max(span.end, time), answered.get(camera, _before(span.start)))
        if isinstance(message, Crops) and span.inherited is None:
            span.inherited = {f.id for f in message.faces if (camera, time, f.id) not in appeared}
    return found


def _told_until(event: Scene | CameraChanged) -> float:
    """Each follows the other events of its time, but a camera comes up before its first frame's."""
    return _before(event.time) if isinstance(event, CameraChanged) and event.up else event.time


def _before(time: float) -> float:
    return math.nextafter(time, -math.inf)
