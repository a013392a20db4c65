"""One message of every type, and ways to damage them. tools/fuzz_codec.py uses these too."""

from contextlib import suppress
from functools import reduce
from operator import or_

import numpy as np

from streamrec.dynamics.arma import Arma
from streamrec.protocol import events, messages, monitoring
from streamrec.protocol.codec import ProtocolError, decode, encode

_BOX = 1, 2, 3, 4
_TRACK = {"run": "5f2c", "seq": 7, "time": 1.5, "camera": "門", "track": "t", "box": _BOX}
_GRACE = events.Candidate("Grace", 1.4)
_VERDICT = {"previous": None, "threshold": 1.0, "angles": (0.5,), "distances": {"gap": 0.9}}
_PRESENT = (events.Presence("door", "t", _BOX, "Ada", False),)
_VIEW = messages.View(np.ones((2, 2, 3), np.uint8), np.ones((5, 2), np.float32), 0.5)
_MODEL = Arma(
    transition=np.eye(2),
    observation=np.eye(3, 2),
    energy=np.ones(2),
    state_noise=np.eye(2),
    observation_noise=0.1,
)

SPECIMENS = [
    events.Appeared(**_TRACK),
    events.Identified(**_TRACK, **_VERDICT, name="Ada", distance=0.7, runner_up=_GRACE),
    events.Unknown(**_TRACK, **_VERDICT, name=None, distance=None, runner_up=None),
    events.Spoof(**_TRACK),
    events.Left(**_TRACK, name=None),
    events.CameraChanged(time=0.0, camera="door", up=True, reason=""),
    events.Score(**_TRACK, candidates=(_GRACE,), threshold=1.0, evidence=2.0),
    events.Scene(time=0.0, camera="door", faces=_PRESENT),
    events.Heartbeat(time=0.0, latest={"left": 1}, present=_PRESENT, cameras={"door": True}),
    messages.Crops("door", 0.0, (messages.TrackletCrop(1, _BOX, True, 0, _VIEW),)),
    messages.Models("door", 0.0, (messages.Track(1, _BOX, True, _MODEL, 3, 2.5, 0.9),)),
    messages.Settled("door", 0.0, (1,), (2,)),
    monitoring.Health(state="running"),
    monitoring.Preview("door", 0.0, (4, 3), b"\xff\xd8"),
]
ANY = reduce(or_, map(type, SPECIMENS))


def is_refused_or_stable(data):
    """The codec's promise for any bytes at all. Any other exception is a fault."""
    with suppress(ProtocolError):
        again = encode(decode(data, ANY))
        return encode(decode(again, ANY)) == again
    return True
