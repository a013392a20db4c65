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
from streamrec.protocol.messages import Body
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

    def stay(self, faces, hidden):
        """With bodies, they turn away and back. The face of the `hidden` one is never found."""
        *frames, end = self.scene(faces)
        height, width = self._images[faces[0]][0].shape[:2]
        boxes = [
            (round((n + 0.1) * width), 0, round(0.8 * width), height) for n in range(len(faces))
        ]

        def frame(models, turn, is_facing=True):
            found = {t.box[0] // width: t for t in models.tracks if is_facing}
            found = {n: t for n, t in found.items() if faces[n] != hidden}
            ids = {t.tracklet: t.tracklet + 100 * turn for t in found.values()}
            heads = {n: ids[t.tracklet] for n, t in found.items()}
            return replace(
                models,
                time=models.time + turn,
                tracks=tuple(
                    replace(t, id=t.id + 100 * turn, tracklet=ids[t.tracklet])
                    for t in found.values()
                ),
                views=tuple((ids[n], view) for n, view in models.views if n in ids),
                bodies=tuple(
                    Body(n, box, True, True, (n,), heads.get(n)) for n, box in enumerate(boxes)
                ),
            )

        first, second = ([frame(models, turn) for models in frames] for turn in (0, 3))
        return [*first, frame(end, 1, is_facing=False), *second, replace(end, time=end.time + 3)]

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
    is_faceless: bool = False


class Household(ExitStack):
    def __init__(self, folder, cast, history, seed):
        super().__init__()
        self.folder, self.cast, self.history = folder, cast, history
        self.random, self.broker = random.Random(seed), self.enter_context(Mosquitto(folder))
        self.visits, self.names, self.backup = {}, {}, None  # by key, and by face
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
        return {visit["visit_key"]: visit for visit in self.site.get("/api/visits")}

    def person(self, name):
        return f"people/{self.site.people()[name]['id']}"

    def new_name(self):
        return f"Person {next(self.numbers)}."

    def pick(self, choices):
        return self.random.choice([*choices] or [None])

    def drop(self, keys):
        for key in [*keys]:
            del self.visits[key]
            self.erased[key] = self.pictures.get(key, set())

    def play(self, faces, frames=None, hidden=None):
        camera, now, events = f"camera{next(self.numbers)}", time.time(), self.daemon.events
        if self.visits:  # so that no visit begins before an earlier one has ended
            now = max(now, *(visit["end"] for visit in self.listed().values()))
        for models in frames or self.cast.scene(faces):
            self.line.send(encode(replace(models, camera=camera, time=now + models.time)))
        ends = sorted((events.expect("exited", camera=camera) for _ in faces), key=lambda e: e.box)
        for face, end in zip(faces, ends, strict=True):
            self.visits[end.visit_key] = Known(face, camera, end.name, end.person, face == hidden)
        return [end.name for end in ends]

    def await_matcher(self, change, name):
        """Then it has the person's models too."""
        until(lambda: self.daemon.events.all("gallery", change=change, name=name), name)

    # The steps

    def visit(self):
        faces = tuple(self.random.sample(range(FACES), self.random.choice([1, 2, 2])))
        assert self.play(faces) == [self.names.get(face) for face in faces]

    def stay(self):
        faces = tuple(self.random.sample(range(FACES), 2))
        hidden = self.random.choice([*faces, None])
        names = self.play(faces, self.cast.stay(faces, hidden), hidden)
        assert names == [None if face == hidden else self.names.get(face) for face in faces]
        for key in [*self.visits][-2:]:
            tracks = self.daemon.events.all("left", visit_key=key)
            assert len(tracks) == (0 if self.visits[key].is_faceless else 2)

    def with_faces(self):
        return [(key, visit) for key, visit in self.visits.items() if not visit.is_faceless]

    def name_a_visit(self):
        nameless = (k for k, v in self.with_faces() if not v.name and v.face not in self.names)
        if key := self.pick(key for key in nameless if self.pictures[key]):
            name, visit = self.new_name(), self.listed()[key]
            body = {"name": name, "visit": visit["id"]}
            same = [
                k for k, v in self.listed().items() if v["stranger"] == (visit["stranger"] or 0)
            ]
            self.change(("enroll", name, "--visit", visit["id"]), "POST", "people", body)
            self.names[self.visits[key].face] = name
            for each in {key, *same}:
                assert self.visits[each].face == self.visits[key].face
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
            self.drop(k for k, v in self.with_faces() if v.face == face and v.name in (name, None))
            self.daemon.events.ever("gallery", change="forgotten", person=person)

    def erase_a_visit(self):
        if key := self.pick(self.visits):
            assert self.site.ask("DELETE", f"/api/visits/{self.listed()[key]['id']}").status == 204
            self.drop([key])

    def erase_a_stranger(self):
        strangers = {key: v["stranger"] for key, v in self.listed().items() if v["stranger"]}
        if number := self.pick(strangers.values()):
            self.change(("strangers", "--erase", number), "DELETE", f"strangers/{number}")
            self.drop(key for key, each in strangers.items() if each == number)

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
        assert {k: v["name"] for k, v in listed.items()} == {
            k: v.name for k, v in self.visits.items()
        }
        assert all(
            (listed[k]["verdict"] == "faceless") == v.is_faceless for k, v in self.visits.items()
        )
        printed = [json.loads(line) for line in self.run("visits", "--json").splitlines()]
        assert [visit["visit_key"] for visit in printed] == [*listed][::-1]
        assert all(visit.items() <= listed[visit["visit_key"]].items() for visit in printed)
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
        for key in self.erased:
            assert all(self.fetch(link).status == 404 for link in self.links.get(key, ()))
        for key, visit in self.visits.items():
            if self.pictures.get(key, ()) is None:  # they were only in memory
                continue
            urls = (f"/api/{kind}/link?track={key}" for kind in ("face", "snapshot"))
            self.links.setdefault(key, [self.site.get(url)["url"] for url in urls])
            face, snapshot = map(self.fetch, self.links[key])
            beside = {each.face for each in self.visits.values() if each.camera == visit.camera}
            assert self.cast.faces_in(snapshot.body) == beside
            self.pictures[key] = {*self.pictures.get(key, ()), snapshot.body}
            if visit.is_faceless:
                assert face.status == 404
            else:
                assert self.cast.faces_in(face.body) == {visit.face}
                self.pictures[key].add(face.body)

    def files_are_clean(self):
        files = (path for path in self.folder.rglob("*") if path.is_file())
        stored = b"".join(path.read_bytes() for path in files if "mosquitto" not in path.name)
        jpegs = {jpeg for pictures in self.erased.values() for jpeg in pictures or ()}
        if self.history and self.history["pictures"]:
            with closing(sqlite3.connect(self.daemon.config.history_path)) as sql:
                snapshots = sql.execute("SELECT key, jpeg FROM snapshots JOIN visits ON visit = id")
                assert all(jpeg in self.pictures[key] for key, jpeg in snapshots)
        else:
            jpegs |= {jpeg for pictures in self.pictures.values() for jpeg in pictures or ()}
        # The start of a JPEG is its tables, and snapshots may share a stretch of blue wall.
        kept = b"".join(self.fetch(link).body for k in self.visits for link in self.links[k])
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
        steps = [
            *[home.visit, home.stay] * 5,
            *[home.name_a_visit] * 3,
            *[home.back_up_or_restore] * 2,
        ]
        steps += [*erasures * 2, *changes]
        home.random.shuffle(steps)
        for step in [home.stay, home.name_a_visit, *steps]:
            print(step.__name__)
            step()
            home.check_visits()
            until(home.broker_agrees, "MQTT to agree")
            home.check_pictures()
            until(home.files_are_clean, "the files to be scrubbed")
        assert home.erased
