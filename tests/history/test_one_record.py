"""Random lives of a household, on a real daemon with its page and a real broker.

The test plays the cameras and the estimator, so a visit takes no longer than its matching. After
each step the commands, the API and MQTT must agree, and no erased face may be anywhere.
"""

import json
import os
import random
import signal
import sqlite3
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np
import pytest
import zmq

from harness import studio
from harness.commands import in_process
from harness.daemon import Daemon, until
from harness.mosquitto import Mosquitto
from harness.rtsp import free_port
from streamrec import Pipeline
from streamrec.adapters.bus import Bus
from streamrec.adapters.endpoints import Endpoints
from streamrec.client.subscriber import STORED_TYPES
from streamrec.config import Camera, Config
from streamrec.gallery import Gallery
from streamrec.protocol.codec import encode
from streamrec.stages.media import ObservedViews, Snapshots
from streamrec.stages.recogniser import Frame
from streamrec.video.pictures import StillPicture
from tests.web.site import Site

pytestmark = pytest.mark.slow

SEEDS = range(int(os.environ.get("STREAMREC_SEEDS", "1")))
FACES = 6


class Cast:
    """Some people's footage, and an eye that knows them all."""

    def __init__(self, data, folder):
        speakers = sorted((data / "clips/speakers").iterdir())[:FACES]
        self.clips = [min(speaker.iterdir()) for speaker in speakers]
        self._images = [studio.images_of(clip) for clip in self.clips]
        self._eye = Pipeline(config=Config(gallery=folder / "everyone.db"))
        for face, clip in enumerate(self.clips):
            self._eye.enroll(str(face), clip)
        self.scene, self.faces_in = cache(self._scene), cache(self._faces_in)

    def _scene(self, faces):
        """What an estimator would say of these people side by side."""
        stages, snapshots, views = studio.pipeline(), Snapshots(), ObservedViews()
        capture, estimator, said = stages.capture("", Camera(source="0")), stages.estimator(), []
        for number in range(12):
            picture = StillPicture(np.hstack([self._images[face][3 * number] for face in faces]))
            for crops in capture.handle(Frame(number / 10, picture)):
                crops = snapshots.add_to(crops, picture)
                said += [views.add_to(models, crops) for models in estimator.handle(crops)]
        return [*said, replace(said[-1], tracks=(), views=(), snapshot=b"")]

    def _faces_in(self, jpeg):
        image = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
        return {int(face.name) for face in self._eye.identify(image) if face.name}


@pytest.fixture(scope="module")
def cast(data, tmp_path_factory):
    return Cast(data, tmp_path_factory.mktemp("cast"))


@dataclass
class Known:
    """The truth about a visit."""

    face: int
    camera: str  # each scene has its own
    name: str | None
    person: int | None  # as the daemon named it, unless a user has corrected that


class Household(ExitStack):
    def __init__(self, folder, cast, history, seed):
        super().__init__()
        self.folder, self.cast, self.history = folder, cast, history
        self.random, self.broker = random.Random(seed), self.enter_context(Mosquitto(folder))
        self.visits, self.names, self.backup = {}, {}, None  # by track, and by face
        self.pictures, self.erased, self.links, self.forgotten = {}, {}, {}, set()
        self.numbers = iter(range(10**6))
        self.running = self.enter_context(ExitStack())
        self.port = free_port()
        Gallery(folder / "people.db", create=True).close()
        self.start()

    def start(self):
        keys = {"gallery": "people.db", "history": self.history, "web": self.port}
        keys["types"] = STORED_TYPES
        daemon = Daemon(
            self.folder, arguments=["--role", "matcher"], mqtt=self.broker.address, **keys
        )
        self.daemon = self.running.enter_context(daemon).ready()
        self.site = Site(daemon)
        self.line = self.running.enter_context(Bus()).connect(
            zmq.PUSH, Endpoints(daemon.config).models()
        )
        until(self.site.answers, "the page")
        daemon.events.expect("connection", up=True)

    def run(self, *arguments):
        return in_process(*arguments, "--config", self.daemon.file).stdout

    def change(self, command, method, path, body=None):
        """By the command or by the API, as chance has it."""
        if self.random.random() < 0.5:
            self.run(*command)
        else:
            answer = self.site.ask(method, f"/api/{path}", body)
            assert answer.status < 300, answer.body

    def listed(self):
        return {visit["track"]: visit for visit in self.site.get("/api/visits")}

    def person(self, name):
        return f"people/{self.site.people()[name]['id']}"

    def new_name(self):
        return f"Person {next(self.numbers)}."

    def pick(self, choices):
        return self.random.choice([*choices] or [None])

    def drop(self, tracks):
        for track in [*tracks]:
            del self.visits[track]
            self.erased[track] = self.pictures.get(track, set())

    def play(self, faces):
        camera, now, events = f"camera{next(self.numbers)}", time.time(), self.daemon.events
        if self.visits:  # so that no visit begins before an earlier one has ended
            now = max(now, *(visit["end"] for visit in self.listed().values()))
        for models in self.cast.scene(faces):
            self.line.send(encode(replace(models, camera=camera, time=now + models.time)))
        lefts = sorted((events.expect("left", camera=camera) for _ in faces), key=lambda e: e.box)
        for face, left in zip(faces, lefts, strict=True):
            self.visits[left.track] = Known(face, camera, left.name, left.person)
        return [left.name for left in lefts]

    def await_matcher(self, change, name):
        """Then it has the person's models too."""
        until(lambda: self.daemon.events.all("gallery", change=change, name=name), name)

    # The steps

    def visit(self):
        faces = tuple(self.random.sample(range(FACES), self.random.choice([1, 2, 2])))
        assert self.play(faces) == [self.names.get(face) for face in faces]

    def name_a_visit(self):
        nameless = (t for t, v in self.visits.items() if not v.name and v.face not in self.names)
        if track := self.pick(track for track in nameless if self.pictures[track]):
            name, visit = self.new_name(), self.listed()[track]
            body = {"name": name, "visit": visit["id"]}
            same = [
                t for t, v in self.listed().items() if v["stranger"] == (visit["stranger"] or 0)
            ]
            self.change(("enroll", name, "--visit", visit["id"]), "POST", "people", body)
            self.names[self.visits[track].face] = name
            for each in {track, *same}:
                assert self.visits[each].face == self.visits[track].face
                self.visits[each].name = name
            self.await_matcher("enrolled", name)

    def correct(self):
        """Someone is enrolled under another's name, comes, and is then given their own."""
        face = self.pick(set(range(FACES)) - self.names.keys())
        if face is not None and (wrong := self.pick(self.names.values())):
            name, clip = self.new_name(), self.cast.clips[face]
            self.run("enroll", wrong, clip, "--force")
            self.run("rename", wrong, renamed := self.new_name())
            self.renamed(wrong, renamed)
            self.play((face,))
            self.run("enroll", name, clip, "--instead-of", renamed)
            self.names[face] = name
            for visit in self.visits.values():
                if (visit.face, visit.name) == (face, renamed):
                    visit.name, visit.person = name, None
            self.await_matcher("enrolled", name)

    def rename(self):
        if old := self.pick(self.names.values()):
            new = self.new_name()
            self.change(("rename", old, new), "PATCH", self.person(old), {"name": new})
            self.renamed(old, new)

    def merge(self):
        if (face := self.pick(self.names)) is not None:
            old, new = self.names[face], self.new_name()
            self.run("enroll", new, self.cast.clips[face], "--force")
            person = self.site.people()[old]["id"]
            self.change(("merge", old, new), "POST", f"people/{person}/merge", {"into": new})
            self.renamed(old, new, is_merged=True)
            self.daemon.events.ever("gallery", change="forgotten", person=person)

    def renamed(self, old, new, is_merged=False):
        self.names = {face: new if name == old else name for face, name in self.names.items()}
        for visit in self.visits.values():
            visit.name = new if visit.name == old else visit.name
        self.await_matcher("enrolled" if is_merged else "renamed", new)

    def forget(self):
        if (face := self.pick(self.names)) is not None:
            name = self.names.pop(face)
            person = self.site.people()[name]["id"]
            self.change(("forget", name), "DELETE", f"people/{person}")
            self.forgotten.add(name)
            self.drop(
                t for t, v in self.visits.items() if v.face == face and v.name in (name, None)
            )
            self.daemon.events.ever("gallery", change="forgotten", person=person)

    def erase_a_visit(self):
        if track := self.pick(self.visits):
            assert (
                self.site.ask("DELETE", f"/api/visits/{self.listed()[track]['id']}").status == 204
            )
            self.drop([track])

    def erase_a_stranger(self):
        strangers = {track: v["stranger"] for track, v in self.listed().items() if v["stranger"]}
        if number := self.pick(strangers.values()):
            self.change(("strangers", "--erase", number), "DELETE", f"strangers/{number}")
            self.drop(track for track, each in strangers.items() if each == number)

    def back_up_or_restore(self):
        file = self.folder.with_name(f"{self.folder.name}-backup.db")
        if not self.backup:
            if self.names:
                self.backup = dict(self.names), self.site.people()
                self.run("export", file, "--force")
            return
        (names, people), self.backup = self.backup, None
        then = {person["id"]: name for name, person in people.items()}
        now = {name: then.get(person["id"], name) for name, person in self.site.people().items()}
        self.run("restore", file, "--force")
        self.names, self.forgotten = names, self.forgotten - {*names.values()}
        for visit in self.visits.values():
            visit.name = then.get(visit.person) or now.get(visit.name, visit.name)
        self.restart()  # which makes sure that the matcher has them all

    def restart(self):
        if self.random.random() < 0.5:
            assert self.daemon.stop() == 0
        else:
            os.killpg(self.daemon.process.pid, signal.SIGKILL)
            self.daemon.process.wait()
        self.running.close()
        self.start()
        if not self.history:
            self.drop(self.visits)
        elif not self.history["pictures"]:
            self.pictures = dict.fromkeys(self.visits)

    # What must hold after each

    def check_visits(self):
        listed = self.listed()
        assert {t: v["name"] for t, v in listed.items()} == {
            t: v.name for t, v in self.visits.items()
        }
        printed = [json.loads(line) for line in self.run("visits", "--json").splitlines()]
        assert [visit["track"] for visit in printed] == [*listed][::-1]
        assert all(visit.items() <= listed[visit["track"]].items() for visit in printed)
        people = self.site.people()
        assert people.keys() == {*self.names.values()}
        assert all(v["person"] == people[v["name"]]["id"] for v in printed if v["name"] in people)

    def broker_agrees(self):
        retained, names = self.broker.retained(), {*self.names.values()}
        latest = {v["name"]: v for v in [*self.listed().values()][::-1] if v["name"] in names}
        seen = {state["name"]: state for topic, state in retained.items() if "/seen/" in topic}
        if not self.history:  # the broker outlasts the daemon's memory
            since = float(self.site.ask("GET", "/api/visits").headers["Kept-Since"])
            seen = {name: s for name, s in seen.items() if name in latest or s["time"] > since}
        return (
            retained.get("streamrec/people") == {"people": sorted(names)}
            and {n: (s["camera"], s["time"]) for n, s in seen.items()}
            == {n: (v["camera"], v["end"]) for n, v in latest.items()}
            and not any(name in str(retained) for name in self.forgotten)
        )

    def check_pictures(self):
        for track in self.erased:
            assert all(self.fetch(link).status == 404 for link in self.links.get(track, ()))
        for track, visit in self.visits.items():
            if self.pictures.get(track, ()) is None:  # they were only in memory
                continue
            urls = (f"/api/{kind}/link?track={track}" for kind in ("face", "snapshot"))
            self.links.setdefault(track, [self.site.get(url)["url"] for url in urls])
            face, snapshot = (self.fetch(link).body for link in self.links[track])
            beside = {each.face for each in self.visits.values() if each.camera == visit.camera}
            assert self.cast.faces_in(face) == {visit.face}
            assert self.cast.faces_in(snapshot) == beside
            self.pictures[track] = {*self.pictures.get(track, ()), face, snapshot}

    def files_are_clean(self):
        files = (path for path in self.folder.rglob("*") if path.is_file())
        stored = b"".join(path.read_bytes() for path in files if "mosquitto" not in path.name)
        jpegs = {jpeg for pictures in self.erased.values() for jpeg in pictures or ()}
        if self.history and self.history["pictures"]:
            with closing(sqlite3.connect(self.daemon.config.history_path)) as sql:
                snapshots = sql.execute(
                    "SELECT track, jpeg FROM snapshots JOIN visits ON visit = id"
                )
                assert all(jpeg in self.pictures[track] for track, jpeg in snapshots)
        else:
            jpegs |= {jpeg for pictures in self.pictures.values() for jpeg in pictures or ()}
        # The start of a JPEG is its tables, and snapshots may share a stretch of blue wall.
        kept = b"".join(self.fetch(link).body for t in self.visits for link in self.links[t])
        pieces = (jpeg[at : at + 48] for jpeg in jpegs for at in range(700, len(jpeg) - 48, 1500))
        return not any(piece in stored and piece not in kept for piece in pieces) and not any(
            name.encode() in stored for name in self.forgotten
        )

    def fetch(self, link):
        path = link.removeprefix(self.daemon.config.web.origin)
        return self.site.ask("GET", path, headers={"Authorization": None})


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "history", [{"pictures": True}, {"pictures": False}, None], ids=["on", "no pictures", "off"]
)
def test_all_agree_and_nothing_erased_is_left(tmp_path, cast, history, seed):
    with Household(tmp_path, cast, history, f"{seed} {history}") as home:
        erasures = [home.forget, home.erase_a_visit, home.erase_a_stranger]
        changes = [home.correct, home.rename, home.merge, home.restart]
        steps = [*[home.visit] * 10, *[home.name_a_visit] * 3, *[home.back_up_or_restore] * 2]
        steps += [*erasures * 2, *changes]
        home.random.shuffle(steps)
        for step in [home.visit, home.name_a_visit, *steps]:
            print(step.__name__)
            step()
            home.check_visits()
            until(home.broker_agrees, "MQTT to agree")
            home.check_pictures()
            until(home.files_are_clean, "the files to be scrubbed")
        assert home.erased
