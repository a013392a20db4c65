"""Events as a daemon would send them."""

from streamrec.client import Appeared, Heartbeat, Identified, Left, Presence, Unknown

BOX = (0, 0, 50, 50)


def appeared(track, camera="door"):
    return Appeared(time=0, camera=camera, track=track, box=BOX)


def verdict(track, name, previous=None, camera="door"):
    scores = {"distance": 0.5, "threshold": 1, "angles": (), "distances": {}, "runner_up": None}
    kind = Identified if name else Unknown
    return kind(time=0, camera=camera, track=track, box=BOX, name=name, previous=previous, **scores)


def left(track, name, camera="door"):
    return Left(time=0, camera=camera, track=track, box=BOX, name=name)


def heartbeat(cameras=None, **tracks):
    """The keywords are the tracks at the door, and their names."""
    present = tuple(Presence("door", track, BOX, name, False) for track, name in tracks.items())
    cameras = cameras or {"door": True, "hall": False}
    return Heartbeat(time=0, latest={}, present=present, cameras=cameras)
