"""A history that is fed as a daemon feeds it, but in one process and by a fake clock."""

import secrets
import time
from dataclasses import replace

import numpy as np

from streamrec import recognisers
from streamrec.config import Config
from streamrec.daemon.resuming import LossFlag, resume_journal
from streamrec.dynamics import fit
from streamrec.history import Filter
from streamrec.history.expiry import Clocks, boot_id, read_clocks
from streamrec.history.writer import Writer
from streamrec.protocol.codec import encode
from streamrec.protocol.events import (
    Appeared,
    Entered,
    Exited,
    Identified,
    Judged,
    Left,
    Scene,
    Unknown,
    Visitor,
)
from streamrec.protocol.history import (
    Batch,
    Change,
    Media,
    PackedView,
    Roster,
    Running,
    Snapshot,
    Written,
)
from streamrec.protocol.messages import VisitModel
from streamrec.publishing.journal import Journal
from streamrec.publishing.ledger import Ledger

BOX = 0, 0, 50, 50
START = time.time() // 1  # so that to a command or a daemon, by the real clock, nothing is old
_NOISE = np.random.default_rng(1)


def made_up_face(random_numbers):
    face = random_numbers.normal(size=128)
    return face / np.linalg.norm(face)


ONE, OTHER, THIRD = (made_up_face(np.random.default_rng(seed)) for seed in range(3))


def picture(label, size=6000):
    return (label.encode() * size)[:size]


def who(rig, **filters):
    return [visit.name or visit.stranger for visit in rig.visits(**filters)]


def key_of(track):
    """Of the visit that began with this track."""
    return f"visit-{track}"


def media_of(track, face=None, picture=b"", time=0.0):
    """With a model of eight noisy looks at the face, and `picture` in place of every JPEG."""
    model = b""
    if face is not None:
        looks = face + _NOISE.normal(size=(8, 128)) * 0.04
        model = encode(VisitModel("sface", fit([looks], 2), 5.0))
    views = (PackedView(time, 0.9, ((1.0, 1.0),) * 5, picture),) if picture else ()
    snapshot = Snapshot(picture, time, (640, 480)) if picture else None
    return Media(key_of(track), views, snapshot, model, track=track)


class Rig:
    """`sent` is what subscribers got. While `disk` is "slow" or "full", nothing is written."""

    def __init__(self, folder, recogniser="neural", is_on=True, **settings):
        gallery, history = folder / "people.db", (settings or True) if is_on else None
        self.config = Config(gallery=gallery, history=history, recogniser=recogniser)
        self.path, self.now, self.disk = self.config.history_path, START, "sound"
        self.sent, self.listeners, self.people, self.log = [], [], {}, ()
        self.date_error = 0  # by which the machine's date is wrong
        self._flag, self._boot, self._requests = folder / "unwritten", boot_id(), []
        self._booted = START - read_clocks().uptime
        self.writer, self._visitors, self._tracks = None, {}, {}
        self.restart()

    def restart(self):
        """As after `kill -9`."""
        self.close()
        settings, method = self.config.history, recognisers.method(self.config)
        self.writer = Writer(self.path, settings, method, self._clocks)
        self.ledger, self.journal = Ledger(secrets.token_hex(4)), Journal(self._send)
        self._requests.clear()
        self.turn_on()

    def turn_on(self):
        flag, kept = LossFlag(self._flag, self._boot), self.config.history and self.path
        resume_journal(kept, self.journal, self.ledger, flag, self._offer, self._clocks().date)

    def stop(self):
        self.journal.keep(Running(boot=""))
        self.wait(0)
        self.journal.turn_off()

    def reboot(self):
        self._flag.unlink(missing_ok=True)
        self._boot, self._booted = f"{self._boot} again", self.now - 30
        self.restart()

    def tell(self, *messages):
        """What the matcher would."""
        for message in messages:
            if isinstance(message, Roster):
                self.publish(self.ledger.follow(message, self.now))
            if isinstance(message, Media | Roster):
                self.journal.keep(message)
            else:
                self.publish(self.ledger.publish(message))
        self.wait(0)

    def publish(self, stamped):
        for message in stamped:
            self.journal.publish(message, self._clocks().date)

    def wait(self, seconds):
        self.now += seconds
        self.journal.flush(self.now)
        while self._requests and self.disk != "slow":
            request = self._requests.pop(0)
            if not isinstance(request, Batch):
                self.journal.answer(self.writer.backlog(request.after, self.now))
            elif self.disk == "full":
                self.journal.written(Written(0, error="the disk is full"))
            else:
                self.journal.written(self.writer.write(request))
            self.journal.flush(self.now)

    def enrol(self, heirs=None, **people):
        """Make these, by name and number, the whole gallery. Who is left out is forgotten."""
        before, after = ({n: name for name, n in each.items()} for each in (self.people, people))
        news = [
            ("renamed" if n in before else "enrolled", n)
            for n in after
            if before.get(n) != after[n]
        ]
        news += [
            ("merged" if n in (heirs or ()) else "forgotten", n) for n in before.keys() - after
        ]
        self.log += tuple(Change(secrets.randbits(60), c, n, (heirs or {}).get(n)) for c, n in news)
        self.people = people
        self.tell(Roster(tuple(after.items()), self.log))

    def enter(self, camera="door", verdict="faceless", key=None, box=BOX):
        """Returns the visit's key."""
        key = key or key_of(secrets.token_hex(8))
        self._visitors[key] = Visitor(camera, key, box, verdict)
        self.tell(self._visitors[key].event(Entered, self._clocks().date))
        return key

    def appear(self, camera="door", visit=None, track=None, box=BOX):
        """A face, in the visit with this key or else in a new one. Returns its track."""
        track = track or secrets.token_hex(8)
        self._tracks[track] = key = visit or self.enter(camera, "unsure", key_of(track), box)
        self.tell(Appeared(**self.about(track) | {"box": box}))
        if self._visitors[key].verdict == "faceless":
            self.judge_visit(key, "unsure")
        return track

    def judge(self, track, name=None, visit=None, **keys):
        """A face's verdict, and so its visit's. With the key of a `visit`, it moves there."""
        self._tracks[track] = key = visit or self._tracks[track]
        numbers = {"distance": 0.5, "threshold": 1.0, "angles": (0.5,), "distances": {"gap": 0.5}}
        keys = {"previous": None, "runner_up": None, **numbers, **self.about(track), **keys}
        if name:
            self.tell(Identified(name=name, person=self.people.get(name, 1), **keys))
        else:
            self.tell(Unknown(name=None, **keys))
        self.judge_visit(key, "identified" if name else "unknown", name)

    def judge_visit(self, key, verdict, name=None):
        old, person = self._visitors[key], name and self.people.get(name, 1)
        self._visitors[key] = new = replace(old, verdict=verdict, name=name, person=person)
        if new != old:
            self.tell(new.event(Judged, self._clocks().date))

    def leave(self, track, name=None, stays=False):
        """The face goes, and unless its body `stays`, the visit ends."""
        self._see(key := self._tracks[track])
        self.tell(Left(**self.about(track), name=name))
        if not stays:
            self.exit(key)

    def exit(self, key, **keys):
        self._see(key)
        self.tell(self._visitors.pop(key).event(Exited, self._clocks().date, **keys))

    def visit(self, name=None, face=None, picture=b"", camera="door", seconds=2, **keys):
        track = self.appear(camera)
        self.tell(media_of(track, face, picture, self.now))
        self.judge(track, name, **keys)
        self.wait(seconds)
        self.leave(track, name)
        self.wait(1)
        return track

    def visits(self, **filters):
        """Oldest first."""
        wanted = Filter.parse(((key, str(value)) for key, value in filters.items()), self.now)
        return self.writer.settle().listed(wanted)[::-1]

    def prune(self):
        while self.writer.prune():
            pass

    def on_disk(self):
        """Every byte of the history's files."""
        return b"".join(path.read_bytes() for path in self.path.parent.glob(f"{self.path.name}*"))

    def close(self):
        if self.writer:
            self.writer.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def about(self, track):
        visitor = self._visitors[self._tracks[track]]
        where = {"camera": visitor.camera, "box": visitor.box, "visit_key": visitor.visit_key}
        return {"time": self._clocks().date, "track": track, **where}

    def _see(self, key):
        faces = tuple(face for face in self.ledger.heartbeat(0).present if face.visit_key == key)
        visitor, now = self._visitors[key], self._clocks().date
        self.tell(Scene(time=now, camera=visitor.camera, faces=faces, visitors=(visitor,)))

    def _clocks(self):
        return Clocks(self._boot, self.now - self._booted, self.now + self.date_error)

    def _offer(self, message):
        self._requests.append(message)
        return True

    def _send(self, message):
        self.sent.append(message)
        for listener in self.listeners:
            listener(message)
