"""The first frame of every message. ZeroMQ filters by prefix, so no topic begins another."""

EVENTS = b"event/"  # subscribe to this for the five identity events, and nothing else

TOPICS = {
    "appeared": EVENTS + b"appeared",
    "identified": EVENTS + b"identified",
    "unknown": EVENTS + b"unknown",
    "left": EVENTS + b"left",
    "camera": EVENTS + b"camera",
    "score": b"score",
    "scene": b"scene",
    "heartbeat": b"heartbeat",
    # On private endpoints only.
    "crops": b"crops",
    "models": b"models",
}


def preview(camera: str) -> bytes:
    """The private topic of a camera's previews. The NUL keeps `door` from matching `door2`."""
    return b"preview/" + camera.encode() + b"\0"
