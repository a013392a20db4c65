"""Subscribe to a daemon's events. Needs only pyzmq and msgpack; see docs/protocol.md."""

from streamrec.client.subscriber import AsyncSubscriber, Connection, Gap, Subscriber
from streamrec.protocol.events import (
    Appeared,
    CameraChanged,
    Entered,
    Exited,
    GalleryChanged,
    Heartbeat,
    Identified,
    Judged,
    Left,
    Presence,
    Scene,
    Score,
    Spoof,
    Unknown,
    Visitor,
)

__all__ = [
    "Appeared",
    "AsyncSubscriber",
    "CameraChanged",
    "Connection",
    "Entered",
    "Exited",
    "GalleryChanged",
    "Gap",
    "Heartbeat",
    "Identified",
    "Judged",
    "Left",
    "Presence",
    "Scene",
    "Score",
    "Spoof",
    "Subscriber",
    "Unknown",
    "Visitor",
]
