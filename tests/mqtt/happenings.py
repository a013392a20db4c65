"""Events as a daemon would send them. In place of a verdict, a name means `identified`."""

from typing import get_args

from streamrec.client import Entered, Exited, Heartbeat, Judged, Visitor
from streamrec.protocol.events import VisitVerdict

BOX = (0, 0, 50, 50)


def visitor(key, verdict, camera="door"):
    if verdict in get_args(VisitVerdict):
        return Visitor(camera, key, BOX, verdict)
    return Visitor(camera, key, BOX, "identified", verdict)


def entered(key, verdict="faceless", camera="door", **more):
    return visitor(key, verdict, camera).event(Entered, 0, **more)


def judged(key, verdict, camera="door", **more):
    return visitor(key, verdict, camera).event(Judged, 0, **more)


def exited(key, verdict, camera="door", **more):
    return visitor(key, verdict, camera).event(Exited, 0, **more)


def heartbeat(cameras=None, **visits):
    """The keywords are the visits at the door, and their verdicts."""
    visitors = tuple(visitor(key, verdict) for key, verdict in visits.items())
    cameras = cameras or {"door": True, "hall": False}
    return Heartbeat(time=0, latest={}, present=(), cameras=cameras, visitors=visitors)
