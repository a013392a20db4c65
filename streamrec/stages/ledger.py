"""Numbers what is published, and remembers enough to end the tracks of a stage that died."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import TypeVar

from streamrec.protocol.events import (
    Appeared,
    CameraChanged,
    Heartbeat,
    Left,
    Presence,
    Published,
    Report,
    Scene,
    Verdict,
)

P = TypeVar("P", bound=Published)


class Ledger:
    def __init__(self, run: str) -> None:
        self.run = run
        self._latest: Counter[str] = Counter()
        self._present: dict[str, Presence] = {}
        self._cameras: dict[str, bool] = {}
        self._configured: dict[str, bool] = {}  # heartbeats list these, even if never heard of
        self._removed: set[str] = set()

    def configure(self, cameras: Collection[str]) -> None:
        self._removed = (self._removed | set(self._configured)) - set(cameras)
        self._configured = dict.fromkeys(cameras, False)

    def publish(self, report: Report) -> list[Published]:
        match report:
            case CameraChanged():
                if self._cameras.get(report.camera) == report.up:
                    return []
                self._cameras[report.camera] = report.up
            case Appeared(camera=camera, track=track, box=box):
                self._present[track] = Presence(camera, track, box, None, False)
            case Verdict() | Left() if report.track not in self._present:
                return []  # from a matcher whose tracks have been ended for it
            case Verdict(camera=camera, track=track, box=box, name=name):
                self._present[track] = Presence(camera, track, box, name, name is None)
            case Left():
                del self._present[report.track]
            case Scene():
                self._present |= {f.track: f for f in report.faces if f.track in self._present}
        return [self._stamp(report)]

    def outage(self, cameras: Collection[str] | None, reason: str, time: float) -> list[Published]:
        """Nobody watches these cameras now (with None: any), so their tracks end."""
        stamped = self.end_tracks(time, cameras)
        for camera in self._configured | self._cameras if cameras is None else cameras:
            stamped += self.publish(
                CameraChanged(time=time, camera=camera, up=False, reason=reason)
            )
        return stamped

    def end_tracks(self, time: float, cameras: Collection[str] | None = None) -> list[Published]:
        """A `left` for every open track, or for those of some cameras."""
        ends = [
            Left(time=time, camera=face.camera, track=face.track, box=face.box, name=face.name)
            for face in self._present.values()
            if cameras is None or face.camera in cameras
        ]
        return [stamped for end in ends for stamped in self.publish(end)]

    def heartbeat(self, time: float) -> Heartbeat:
        latest, present = dict(self._latest), tuple(self._present.values())
        heard = {name: up for name, up in self._cameras.items() if up or name not in self._removed}
        cameras = self._configured | heard
        return self._stamp(Heartbeat(time=time, latest=latest, present=present, cameras=cameras))

    def _stamp(self, message: P) -> P:
        self._latest[message.type] += 1
        return replace(message, run=self.run, seq=self._latest[message.type])
