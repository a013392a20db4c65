"""Labels follow the history and the gallery. All parts are real but the cameras and Frigate."""

import time
from dataclasses import replace

import pytest

from harness.frigate import Frigate, camera_of, event_of
from harness.history import Rig
from streamrec import people
from streamrec.config import Camera, load
from streamrec.errors import StreamrecError
from streamrec.frigate import labels
from streamrec.frigate.worker import Bridge
from streamrec.gallery import Gallery
from streamrec.history import links
from streamrec.protocol.events import Scene, Visitor


class House(Rig):
    """The gallery's Carl becomes Ada, and Bob has the same face."""

    def __init__(self, folder, frigate):
        super().__init__(folder)
        self.frigate = frigate
        self.config = self.config.model_copy(update={"frigate": load(frigate=frigate.url).frigate})
        with Gallery(self.config.gallery) as gallery:
            gallery.rename("Carl", "Ada")
            gallery.add("Bob", gallery.clips(gallery.person("Ada")))
            self.people = {name: person for person, name in gallery.names().items()}
            self.tell(gallery.roster())
        self.bridge = Bridge(self.config)

    def come(self, event, name, box=(0.1, 0.2, 0.2, 0.7), theirs=None):
        """They stand there for two seconds. Returns the visit."""
        self.wait(60)
        self.judge(track := self.appear(), name, confidence=0.93)
        visit, times = self.visits()[-1], [self.now + 0.2 * n for n in range(10)]
        pixels = tuple(round(s * side) for s, side in zip(box, (1920, 1080) * 2, strict=True))
        visitor = Visitor("door", visit.visit_key, pixels, visit.verdict, name, visit.person, 1)
        scene = Scene(time=0, camera="door", faces=(), visitors=(visitor,), size=(1920, 1080))
        for moment in times:
            self.bridge.hear(replace(scene, time=moment))
        path = [(moment + self.frigate.ahead_s, theirs or box) for moment in times]
        self.frigate.add(event_of(event, path))
        self.wait(2)
        self.track = track
        return visit

    def labels(self):
        for _ in range(4):
            self.bridge.step(self.now)
        return self.frigate.labels()

    def start_again(self):
        self.restart()
        self.bridge = Bridge(self.config)


@pytest.fixture
def house(tmp_path, gallery):
    with Frigate() as frigate, House(tmp_path, frigate) as house:
        yield house


@pytest.fixture
def visits(house):
    """Of Ada and of Bob, which are labelled and over."""
    found = []
    for event, name in ("a", "Ada"), ("b", "Bob"):
        found.append(house.come(event, name))
        house.leave(house.track, name)
        assert house.labels()[event] == name
    house.wait(3600)
    house.start_again()
    return found


def test_a_label_is_written_once_with_the_confidence_and_follows_the_verdict(house):
    house.come("a", "Ada")
    assert house.labels() == {"a": "Ada"}
    score = house.frigate.events["a"]["data"]["sub_label_score"]
    assert score == pytest.approx(0.93, abs=1e-4)
    house.judge(house.track, "Bob")
    assert house.labels() == {"a": "Bob"}
    house.judge(house.track, None)
    assert house.labels() == {}
    assert house.frigate.writes == [("a", "Ada"), ("a", "Bob"), ("a", "")]


def test_a_stranger_gets_no_label_until_a_user_names_the_visit(house):
    visit = house.come("a", None)
    assert house.labels() == {} and not house.frigate.writes
    house.start_again()
    people.name_visits(house.config, [visit.id], "Bob")
    assert house.labels() == {"a": "Bob"}


CHANGES = {
    "correct": (lambda c, v: people.name_visits(c, [v.id], "Bob"), "Bob"),
    "disown": (lambda c, v: people.name_visits(c, [v.id], None), None),
    "erase": (lambda c, v: people.erase_visit(c, v.id), None),
    "rename": (lambda c, v: people.rename(c, "Ada", "Émile, 2/3"), "Émile, 2/3"),
    "merge": (lambda c, v: merge(c), "Bob"),
    "forget": (lambda c, v: people.forget(c, "Ada"), None),
}


def merge(config):
    with people.changing(config) as gallery:
        gallery.merge("Ada", "Bob")


@pytest.mark.parametrize("change", CHANGES)
def test_a_later_change_follows_after_a_restart_and_an_outage(house, visits, change):
    make, label = CHANGES[change]
    make(house.config, visits[0])
    house.frigate.is_down = True
    with pytest.raises(StreamrecError):
        house.labels()
    house.frigate.is_down = False
    house.start_again()
    assert house.labels() == {"b": "Bob"} | ({"a": label} if label else {})
    assert not links.due(house.writer.history, 1)


@pytest.mark.parametrize("change", ["rename", "merge", "forget"])
def test_a_label_outlives_its_visit_and_still_follows_the_gallery(
    house, visits, change, monkeypatch
):
    monkeypatch.setattr(labels, "PAGE_EVENTS", 2)
    house.frigate.add(event_of("later", [(house.now, (0, 0, 1, 1))]))
    house.wait(8 * 86400)
    house.prune()
    assert not house.visits() and house.labels() == {"a": "Ada", "b": "Bob"}
    make, label = CHANGES[change]
    make(house.config, None)
    assert house.labels() == {"b": "Bob"} | ({"a": label} if label else {})


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(("label", "score"), [("Postman", None), ("Ada", 0.91)])
def test_a_label_that_someone_else_put_over_ours_is_left_alone(house, visits, change, label, score):
    house.frigate.set_label("a", label, score)
    CHANGES[change][0](house.config, visits[0])
    assert house.labels() == {"a": label, "b": "Bob"}


def test_a_label_that_was_there_first_is_left_alone(house):
    house.come("a", "Ada")
    house.frigate.set_label("a", "Eve", 0.9)
    assert house.labels() == {"a": "Eve"}


def test_an_event_that_frigate_has_deleted_is_given_up(house, visits):
    del house.frigate.events["a"]
    people.erase_visit(house.config, visits[0].id)
    assert house.labels() == {"b": "Bob"}
    assert house.writer.file.column("SELECT event FROM links") == ["b"]


def test_a_visit_during_an_outage_is_labelled_afterwards(house):
    house.labels()
    house.come("a", "Ada")
    house.frigate.is_down = True
    for _ in range(3):
        house.wait(60)
        with pytest.raises(StreamrecError):
            house.labels()
    house.frigate.is_down = False
    assert house.labels() == {"a": "Ada"}


def test_a_clock_that_is_far_off_is_read_from_the_answers(house):
    house.frigate.ahead_s = -300
    house.come("a", "Ada")
    assert house.labels() == {"a": "Ada"}


@pytest.mark.parametrize(
    ("size", "theirs"), [((360, 640), (0.2, 0.7, 0.7, 0.2)), ((640, 360), None)]
)
def test_a_turned_camera_is_matched_whether_or_not_frigate_turns_it(house, size, theirs):
    house.frigate.config["cameras"]["door"] = camera_of("rtsp://192.0.2.9/", size=size)
    cameras = {"door": Camera(source="a.mp4", rotate=90)}
    house.bridge = Bridge(house.config.model_copy(update={"cameras": cameras}))
    house.come("a", "Ada", theirs=theirs)
    assert house.labels() == {"a": "Ada"}


def test_a_visit_links_to_the_recording_until_its_event_is_known(house):
    history, url = house.writer.history, f"{house.frigate.url}/api"
    house.labels()
    visit = house.come("a", "Ada")
    span = f"start/{visit.start - 5:.0f}/end/{visit.start + 30:.0f}"
    assert links.clip(history, visit) == f"{url}/door/{span}/clip.mp4"
    house.labels()
    assert links.clip(history, visit) == f"{url}/events/a/clip.mp4"
    assert links.clip(history, replace(visit, id=0, camera="attic")) is None
    assert links.clip(history, replace(visit, id=0, start=time.time() + 86400)) is None
