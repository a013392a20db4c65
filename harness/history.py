"""A history that is fed as a daemon feeds it, but in one process and by a fake clock."""

import secrets
import time

import numpy as np

from streamrec import recognisers
from streamrec.config import Config
from streamrec.dynamics import fit
from streamrec.history import Filter, History
from streamrec.history.journal import Journal
from streamrec.history.losses import LossFlag, resume_journal
from streamrec.history.writer import Writer
from streamrec.protocol.codec import encode
from streamrec.protocol.events import Appeared, Identified, Left, Scene, Unknown
from streamrec.protocol.history import Batch, Media, Member, PackedView, Roster, Running, Written
from streamrec.protocol.messages import VisitModel
from streamrec.stages.ledger import Ledger

BOX = 0, 0, 50, 50
START = time.time() // 1  # so that to a command or a daemon, by the real clock, nothing is old
_NOISE = np.random.default_rng(1)


def made_up_face(random_numbers):
    face = random_numbers.normal(size=128)
    return face / np.linalg.norm(face)


def media_of(track, face=None, picture=b"", time=0.0):
    """With a model of eight noisy looks at the face, and `picture` in place of every JPEG."""
    model = b""
    if face is not None:
        looks = face + _NOISE.normal(size=(8, 128)) * 0.04
        model = encode(VisitModel("sface", fit([looks], 2), 5.0))
    views = (PackedView(time, 0.9, ((1.0, 1.0),) * 5, picture),) if picture else ()
    return Media(track, views, picture, time, model)


class Rig:
    """`sent` is what subscribers got. While `disk` is "slow" or "full", nothing is written."""

    def __init__(self, folder, recogniser="neural", **settings):
        gallery = folder / "people.db"
        self.config = Config(gallery=gallery, history=settings or True, recogniser=recogniser)
        self.path, self.now, self.disk = self.config.history_path, START, "sound"
        self.sent, self.listeners, self.people = [], [], {}
        self._flag, self._boot, self._requests = folder / "unwritten", "boot", []
        self.writer = None
        self.restart()

    def restart(self):
        """As after `kill -9`."""
        self.close()
        self.writer = Writer(self.path, self.config.history, recognisers.method(self.config))
        self.ledger, self.journal = Ledger(secrets.token_hex(4)), Journal(self._send)
        self._requests.clear()
        flag = LossFlag(self._flag, self._boot)
        resume_journal(self.path, self.journal, self.ledger, flag, self._offer, self.now)

    def stop(self):
        self.journal.keep(Running(boot=""))
        self.wait(0)
        self.journal.turn_off()

    def reboot(self):
        self._flag.unlink(missing_ok=True)
        self._boot += " again"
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
            self.journal.publish(message, self.now)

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

    def enrol(self, last_person=None, **people):
        """Make these, by name and number, the whole gallery."""
        last = max([*people.values(), *self.people.values(), 0])
        self.people = people
        members = tuple(Member(number, name, float(number)) for name, number in people.items())
        self.tell(Roster(members, last if last_person is None else last_person))

    def appear(self, camera="door"):
        track = secrets.token_hex(8)
        self.tell(Appeared(**self._about(track, camera)))
        return track

    def judge(self, track, name=None, **keys):
        numbers = {"distance": 0.5, "threshold": 1.0, "angles": (0.5,), "distances": {"gap": 0.5}}
        keys = {"previous": None, "runner_up": None, **numbers, **self._about(track), **keys}
        if name:
            self.tell(Identified(name=name, person=self.people.get(name, 1), **keys))
        else:
            self.tell(Unknown(name=None, **keys))

    def leave(self, track, name=None):
        seen = tuple(face for face in self.ledger.heartbeat(0).present if face.track == track)
        self.tell(Scene(time=self.now, camera="door", faces=seen))
        self.tell(Left(**self._about(track), name=name))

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
        with History(self.path, lambda: self.now) as history:
            return [*history.visits(wanted)][::-1]

    def prune(self):
        while self.writer.prune(self.now):
            pass

    def on_disk(self):
        """Every byte of the history's files."""
        return b"".join(path.read_bytes() for path in self.path.parent.glob(f"{self.path.name}*"))

    def close(self):
        if self.writer:
            self.writer.file.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _about(self, track, camera="door"):
        return {"time": self.now, "camera": camera, "track": track, "box": BOX}

    def _offer(self, message):
        self._requests.append(message)
        return True

    def _send(self, message):
        self.sent.append(message)
        for listener in self.listeners:
            listener(message)
