"""The first frame of every message. ZeroMQ filters by prefix, so no topic begins another."""

import re

EVENTS = b"event/"  # subscribe to this for the five identity events, and nothing else

TOPICS = {
    "appeared": EVENTS + b"appeared",
    "identified": EVENTS + b"identified",
    "unknown": EVENTS + b"unknown",
    "left": EVENTS + b"left",
    "camera": EVENTS + b"camera",
    "entered": b"visit/entered",
    "judged": b"visit/judged",
    "exited": b"visit/exited",
    "gallery": b"gallery",
    "spoof": b"spoof",
    "score": b"score",
    "scene": b"scene",
    "heartbeat": b"heartbeat",
    # On private endpoints only.
    "crops": b"crops",
    "models": b"models",
}

# Nothing is sent on this. While a supervisor subscribes to it, its stages gather pictures.
PICTURES = b"pictures"


def backlog(after: int) -> bytes:
    """To subscribe to this is to ask for the events after the cursor."""
    return b"backlog/%d/" % after


def backlog_cursor(topic: bytes) -> int | None:
    asked = re.fullmatch(rb"backlog/(\d{1,18})/", topic)
    return int(asked[1]) if asked else None


def preview(camera: str) -> bytes:
    """The private topic of a camera's previews. The NUL keeps `door` from matching `door2`."""
    return b"preview/" + camera.encode() + b"\0"


def settled(camera: str) -> bytes:
    """The private topic on which the matcher answers a camera's frames."""
    return b"settled/" + camera.encode() + b"\0"
