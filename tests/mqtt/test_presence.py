"""Presence and topics, with no broker and no clock."""

import json
import random
import re
import time
from urllib.parse import unquote

import pytest

from harness.history import Rig
from streamrec.client import CameraChanged, Connection
from streamrec.history import people
from streamrec.mqtt import household
from streamrec.mqtt.last_seen import REFRESH_S, LastSeen
from streamrec.mqtt.presence import FIRST_LOOK_S, Occupancy
from streamrec.mqtt.topics import Topics, announcements
from streamrec.protocol.events import Household
from streamrec.protocol.history import Change, Roster
from tests.mqtt.happenings import entered, exited, heartbeat, judged

TOPICS = Topics("home", "homeassistant")
HOLD = 30


class Home:
    """Takes new states only when told that they have changed, as the bridge does."""

    def __init__(self, stranger_hold=None):
        self._occupancy = Occupancy(TOPICS, HOLD, stranger_hold)
        self.set_people("Ada", "Grace")
        self.at(0, heartbeat())

    def set_people(self, *names):
        self._take(self._occupancy.set_people(frozenset(names)))

    def at(self, now, *items):
        for item in items:
            self._take(self._occupancy.handle(item, now))
        self._take(self._occupancy.expire(now))
        return self

    def where(self, name):
        state = json.loads(self.states[f"home/person/{name}"])
        assert state["present"] == bool(state["cameras"])
        return state["cameras"]

    @property
    def door(self):
        return json.loads(self.states["home/camera/door"])

    def _take(self, changed):
        if changed:
            self.states = self._occupancy.states()


@pytest.fixture
def home():
    return Home()


def test_someone_is_present_from_their_name_until_the_hold_is_over(home):
    assert home.at(0, entered("a")).where("Ada") == []
    assert home.door["occupied"] and not home.door["stranger"]
    assert home.at(1, judged("a", "Ada")).where("Ada") == ["door"]
    assert home.at(500, heartbeat(a="Ada")).door["people"] == ["Ada"]
    assert home.at(501, exited("a", "Ada")).at(500 + HOLD, heartbeat()).where("Ada") == ["door"]
    assert home.at(501 + HOLD).where("Ada") == []
    assert not home.door["occupied"] and home.door["people"] == []


def test_a_picture_is_not_held(home):
    empty = home.states
    home.at(0, entered("a"), judged("a", "Ada"))
    assert home.at(1, exited("a", "spoof")).states == empty


def test_someone_who_stays_after_holding_up_a_picture_is_in_view_and_held(home):
    home.at(0, judged("a", "Ada"), judged("a", "spoof"))
    assert home.door["occupied"] and home.where("Ada") == []
    assert home.at(1, exited("a", "spoof")).at(HOLD).door["occupied"]


@pytest.mark.parametrize("verdict", ["faceless", "unsure"])
def test_someone_with_no_verdict_is_in_view_and_no_stranger(home, verdict):
    for now, item in (0, entered("a", verdict)), (1, exited("a", verdict)), (HOLD, heartbeat()):
        assert home.at(now, item).door["occupied"] and not home.door["stranger"]
    assert not home.at(1 + HOLD).door["occupied"]


def test_a_duplicate_is_not_held(home):
    empty = home.states
    assert home.at(0, judged("a", "Grace"), exited("a", "unsure", duplicate_of="b")).states == empty


@pytest.mark.parametrize("doubt", [judged("a", "unsure"), heartbeat(a="unsure")])
def test_a_short_doubt_changes_no_state(home, doubt):
    before = home.at(10, judged("a", "Ada")).states
    assert home.at(20, doubt).states == before
    for item in heartbeat(a="unsure"), judged("a", "Ada"):
        assert home.at(19 + HOLD, item).states == before
    assert home.at(500).states == before


@pytest.mark.parametrize("then", [heartbeat(a="unsure"), exited("a", "unsure")])
def test_a_name_is_held_from_when_its_doubt_began(home, then):
    home.at(0, judged("a", "Ada")).at(10, judged("a", "unsure")).at(20, then)
    assert home.at(9 + HOLD).where("Ada") == ["door"]
    assert home.at(10 + HOLD).where("Ada") == []
    assert home.door["occupied"] and not home.door["stranger"]


def test_a_name_that_is_withdrawn_during_a_doubt_is_not_held(home):
    home.at(0, judged("a", "Ada"), judged("a", "unsure"), judged("a", "unknown"))
    assert home.where("Ada") == []


def test_a_short_absence_changes_no_state(home):
    before = home.at(10, judged("a", "Ada")).states
    for now, item in enumerate([exited("a", "Ada"), heartbeat(), entered("b"), judged("b", "Ada")]):
        assert home.at(10 + 5 * now, item).states == before
    assert home.at(100).states == before


def test_each_camera_holds_a_person_for_itself(home):
    home.at(0, exited("a", "Ada")).at(20, exited("b", "Ada", "hall"))
    assert home.where("Ada") == ["door", "hall"]
    assert home.at(HOLD).where("Ada") == ["hall"]


@pytest.mark.parametrize("instead", ["unknown", "Grace"])
def test_a_withdrawn_name_is_not_held(home, instead):
    home.at(0, judged("a", "Ada")).at(1, judged("a", instead))
    assert home.where("Ada") == []
    assert home.at(2, exited("a", instead)).where("Ada") == []
    assert home.door["stranger"] == (instead == "unknown")


def test_a_mistake_neither_ends_nor_lengthens_an_earlier_true_visit(home):
    home.at(0, exited("a", "Ada"))
    home.at(9, judged("b", "Ada"), judged("b", "unknown"), exited("b", "unknown"))
    assert home.where("Ada") == ["door"]
    assert home.at(HOLD).where("Ada") == []


def test_a_stranger_who_is_named_after_all_is_not_held_as_one(home):
    assert home.at(0, judged("a", "unknown")).door["stranger"]
    assert not home.at(1, judged("a", "Ada"), exited("a", "Ada")).door["stranger"]


@pytest.mark.parametrize(("stranger_hold", "expected"), [(None, HOLD), (5, 5), (300, 300)])
def test_a_stranger_has_a_hold_of_their_own(stranger_hold, expected):
    home = Home(stranger_hold).at(0, exited("a", "unknown"), exited("b", "Ada"))
    for now in range(0, 400, 5):
        assert home.at(now).door["stranger"] == (now < expected)
        assert home.door["people"] == ["Ada"] * (now < HOLD)
        assert home.door["occupied"] == (now < max(HOLD, expected))


@pytest.mark.parametrize("is_on", [True, False])
def test_the_last_sighting_is_the_latest_visit_that_the_history_has(tmp_path, is_on):
    def seen():
        rig.publish([rig.ledger.heartbeat(rig.now)])
        rig.wait(0)
        state = json.loads(last_seen.states().get("home/seen/Ada", "null"))
        return state and (state["camera"], state["time"] - start)

    with Rig(tmp_path, is_on=is_on, keep="1h") as rig:
        rig.enrol(Ada=1)
        last_seen = LastSeen(TOPICS, lambda action, *args: action(rig.writer.history, *args))
        last_seen.set_people(Roster(((1, "Ada"),), rig.log))
        rig.listeners.append(last_seen.handle)
        rig.now = start = time.time() // 1 + 10
        rig.judge(track := rig.appear(), "Ada")
        for seconds, expected in (0, 0), (1, 0), (REFRESH_S, 1 + REFRESH_S):
            rig.wait(seconds)
            assert seen() == ("door", expected)
        rig.leave(track, "Ada")
        rig.wait(100)
        first = "door", 1 + REFRESH_S
        rig.judge(track := rig.appear("hall"), "Ada")
        assert seen()[0] == "hall"
        rig.judge(track, previous="Ada")
        assert seen() == first
        rig.leave(track)
        for older_or_foreign in b'{"name": "Ada", "camera": "hall", "time": 5.0}', b"[]", b"\xff":
            last_seen.recall(older_or_foreign)
        rig.visit("Ada", camera="garden")
        assert seen()[0] == "garden"
        people.erase_visits(rig.writer.history, [rig.visits()[-1].id])
        assert seen() == first
        rig.now += 7200
        rig.prune()
        rig.enrol(Ada=1, Bo=2)
        assert seen() == first


def test_the_end_of_a_visit_that_a_killed_daemon_left_open_makes_nobody_present(home):
    home.at(0, Connection(False, "run"), Connection(True, "next"), exited("a", "Ada"), heartbeat())
    assert home.where("Ada") == []


def test_a_heartbeat_makes_up_for_missed_events(home):
    assert home.at(0, heartbeat(a="Ada")).where("Ada") == ["door"]
    assert home.at(1, heartbeat(a="Grace")).door["people"] == ["Grace"]
    assert not home.at(2, heartbeat()).door["occupied"]


def test_nobody_stays_present_when_the_daemon_falls_silent(home):
    home.at(0, judged("a", "Ada"), exited("b", "Grace")).at(5, Connection(False, "run"))
    assert home.where("Ada") == home.where("Grace") == []
    assert next(iter(home.states.items())) == ("home/status", "offline")
    assert not home.door["up"]
    home.at(9, Connection(True, "next"), heartbeat())
    assert [*home.states.items()][-1] == ("home/status", "online")


def test_absence_counts_only_once_a_camera_has_had_time_to_name_who_is_there(home):
    def watching(now, *items):
        return home.at(now, *items).states["home/watching"] == "online"

    assert not watching(FIRST_LOOK_S - 1)
    assert watching(FIRST_LOOK_S)
    assert watching(10, heartbeat({"door": False, "hall": True}))
    assert [*home.states][-2:] == ["home/watching", "home/status"]
    assert not watching(20, heartbeat({"door": False, "hall": False}))
    assert next(iter(home.states)) == "home/watching"
    assert not watching(90, heartbeat())
    assert watching(90 + FIRST_LOOK_S)
    assert not watching(100, Connection(False, "run"))


@pytest.mark.parametrize("last", [judged("a", "Ada"), exited("a", "Ada")])
def test_no_state_keeps_a_forgotten_name(home, last):
    home.at(0, last).set_people("Grace")
    assert "Ada" not in str(home.states)
    assert "Ada" not in str(home.at(1, heartbeat(a="Ada"), exited("a", "Ada")).states)
    assert home.door["occupied"]


@pytest.mark.parametrize("last", [exited("a", "Ada"), judged("a", "unsure")])
def test_a_hold_does_not_pass_to_a_new_bearer_of_the_name(home, last):
    home.at(0, judged("a", "Ada"), last).set_people("Grace")
    home.set_people("Ada", "Grace")
    assert home.where("Ada") == []


def test_cameras_are_those_of_the_last_heartbeat(home):
    home.at(0, heartbeat({"door": True, "added": False}))
    cameras = {topic.split("/")[-1] for topic in home.states if "/camera/" in topic}
    assert cameras == {"door", "added"}
    assert not home.at(1, CameraChanged(time=1, camera="door", up=False, reason="")).door["up"]


def test_a_name_is_one_level_of_a_topic_from_which_it_can_be_read_back():
    chance = random.Random(0)
    for _ in range(2000):
        name = "".join(chance.choices("/+#%2Ff3B _-.$é李😀\0\x85\u200b\uffff", k=4))
        level = TOPICS.person(name).removeprefix("home/person/")
        assert level.isprintable() and not set(level) & set("/+#")
        assert unquote(level) == name


def test_discovery_has_distinct_legal_ids_and_refers_to_what_is_published():
    names = frozenset(["Ada", "ada", "A.da", "A da", "A_da", "李", "王", "{{ 1 }}", "a/b"])
    occupancy = Occupancy(TOPICS, HOLD)
    occupancy.handle(heartbeat(dict.fromkeys(names, True)), 0)
    occupancy.set_people(names)
    states, found = occupancy.states(), announcements(TOPICS, names, names, snapshots=True)
    last_seen = LastSeen(TOPICS, lambda *_: None)
    last_seen.set_people(Roster(tuple(enumerate(names)), (Change(1, "enrolled", 0),)))
    for name in names:
        last_seen.recall(json.dumps({"name": name, "camera": "door", "time": 1.0}))
    states |= last_seen.states() | household.states(TOPICS, Household(), names)
    entities = [json.loads(payload) for payload in found.values()]
    assert len({entity["unique_id"] for entity in entities}) == 11 * len(names) + 2
    for topic, entity in zip(found, entities, strict=True):
        assert re.fullmatch(r"homeassistant/[a-z_]+(/[a-zA-Z0-9_-]+){2}/config", topic)
        assert all(source["topic"] in states for source in entity.get("availability", ()))
        if key := re.search(r"value_json\.(\w+)", entity.get("value_template", "")):
            assert key[1] in json.loads(states[entity["state_topic"]])
