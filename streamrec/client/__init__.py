"""Subscribe to a daemon's events. Needs only pyzmq and msgpack; see docs/protocol.md."""

from streamrec.client.subscriber import AsyncSubscriber, Connection, Gap, Subscriber
from streamrec.protocol.events import (
    Appeared,
    CameraChanged,
    GalleryChanged,
    Heartbeat,
    Identified,
    Left,
    Presence,
    Scene,
    Score,
    Spoof,
    Unknown,
)

__all__ = [
    "Appeared",
    "AsyncSubscriber",
    "CameraChanged",
    "Connection",
    "GalleryChanged",
    "Gap",
    "Heartbeat",
    "Identified",
    "Left",
    "Presence",
    "Scene",
    "Score",
    "Spoof",
    "Subscriber",
    "Unknown",
]
