"""What is worth a notification, with no service and no clock."""

from dataclasses import replace
from datetime import datetime

import pytest

from streamrec.client import CameraChanged, Spoof
from streamrec.config import Config
from streamrec.notify.policy import OUTAGE_S, Policy
from streamrec.notify.visits import LEAVING_S, SETTLE_S, SOMEONE_S, TOGETHER_S
from streamrec.protocol.events import Household
from tests.mqtt.happenings import BOX, entered, exited, heartbeat, judged

COOLDOWN_S = 300


class Phone:
    def __init__(self, *rules, web=None, **settings):
        """Rules with the same `urls` share a service."""
        rules = [{"urls": "json://localhost"} | rule for rule in rules or [settings]]
        config = Config(notify=rules, history=True, web=web)
        self._policy = Policy(config, [[*map(hash, rule.urls)] for rule in config.notify])

    def at(self, now, *items):
        """The titles that are sent."""
        self.sent = [news for item in items or [None] for news in self._policy.handle(item, now)]
        return [news.title for news in self.sent for _ in news.services]

    def visit(self, now, event):
        end = exited(event.visit_key, event.name or event.verdict, event.camera)
        return self.at(now, event, replace(end, person=event.person))


def stranger(key, number=None, camera="door"):
    return judged(key, "unknown", camera, stranger=number)


def person(key, name, number, camera="door"):
    return replace(judged(key, name, camera), person=number)


def spoof(key):
    return Spoof(time=0, camera="door", track="face", box=BOX, visit_key=key)


def test_a_verdict_is_sent_once_it_has_stood_or_its_visit_has_ended():
    phone = Phone()
    assert phone.at(0, judged("a", "Ada"), stranger("b")) == []
    assert phone.at(1, exited("b", "unknown")) == ["A stranger at door"]
    assert phone.at(SETTLE_S) == ["Ada at door"]
    assert phone.sent[0].visit_key == "a"
    assert phone.at(1000, exited("a", "Ada")) == []


def test_a_verdict_that_is_soon_corrected_is_not_sent_and_starts_no_cooldown():
    phone = Phone(events="unknown")
    phone.at(0, stranger("a"), stranger("b"))
    phone.at(1, person("a", "Ada", 1), spoof("b"), exited("b", "spoof"))
    assert phone.at(10) == []
    assert phone.visit(11, stranger("c")) == ["A stranger at door"]


def test_someone_is_sent_when_a_visit_has_lasted_or_ended_with_no_verdict():
    phone = Phone(cooldown="0")
    assert phone.at(0, entered("a", visit=42), entered("b", "unsure")) == []
    assert phone.at(1, exited("b", "unsure")) == ["Someone at door"]
    assert phone.at(SOMEONE_S - 1, judged("a", "unsure"), heartbeat(a="unsure")) == []
    assert phone.at(SOMEONE_S) == ["Someone at door"]
    assert phone.sent[0].visit_key == "a" and phone.sent[0].body.endswith("This is visit 42.")
    assert phone.at(1000, exited("a", "unsure")) == []


@pytest.mark.parametrize(("names", "expected"), [([], ["Ada at door"]), ("Grace", [])])
def test_a_body_that_is_named_in_time_is_never_someone(names, expected):
    phone = Phone(names=names)
    assert phone.at(0, entered("a")) == phone.at(SOMEONE_S - 1, judged("a", "Ada")) == []
    assert phone.at(SOMEONE_S, judged("a", "unsure")) == []
    assert phone.at(SOMEONE_S + SETTLE_S) == expected
    assert phone.at(1000, exited("a", "unsure")) == []


@pytest.mark.parametrize("verdict", ["faceless", "unknown"])
def test_a_duplicate_is_not_sent(verdict):
    phone = Phone()
    phone.at(0, entered("a"), judged("a", verdict))
    assert phone.at(1, exited("a", verdict, duplicate_of="b")) == phone.at(1000) == []


def test_someone_cools_down_by_camera_and_holds_back_no_stranger():
    phone = Phone()
    assert phone.visit(0, entered("a")) == ["Someone at door"]
    assert phone.visit(1, entered("b", camera="hall")) == ["Someone at hall"]
    assert phone.at(2, entered("c")) == phone.at(2 + SOMEONE_S) == []
    assert phone.visit(20, stranger("c", 7)) == ["Stranger 7 at door"]
    assert phone.visit(COOLDOWN_S, entered("d")) == ["Someone at door"]


def test_whoever_came_to_the_door_does_not_hide_someone_who_goes_in():
    phone = Phone()
    assert phone.visit(0, entered("postman")) == ["Someone at door"]
    assert phone.at(60, entered("burglar")) == phone.at(60 + SOMEONE_S) == []
    assert phone.at(80, exited("burglar", "faceless", direction="in")) == ["Someone at door"]
    assert ", and went in." in phone.sent[0].body
    assert phone.at(90, entered("mate"), exited("mate", "faceless", direction="in")) == []


def test_someone_is_not_told_of_again_by_name_or_as_a_stranger():
    phone = Phone(cooldown="0")
    phone.at(0, entered("a"))
    assert phone.at(SOMEONE_S) == ["Someone at door"]
    assert phone.at(20, stranger("a", 7)) == phone.at(30) == []
    assert phone.visit(40, judged("a", "Ada")) == []


def test_someone_can_be_turned_off():
    phone = Phone(events=["identified", "unknown"])
    assert phone.at(0, entered("a")) == phone.at(SOMEONE_S) == []
    assert phone.visit(20, stranger("a")) == ["A stranger at door"]


@pytest.mark.parametrize("verdict", ["Ada", "unknown"])
@pytest.mark.parametrize("is_cooling", [False, True])
def test_a_verdict_that_comes_back_after_a_doubt_is_no_new_arrival(verdict, is_cooling):
    phone = Phone()
    if is_cooling:
        phone.visit(0, judged("earlier", verdict))
    phone.at(0, entered("a"), judged("a", verdict))
    assert len(phone.at(SETTLE_S)) == (not is_cooling)
    for step, again in enumerate(["unsure", verdict] * 2, 1):
        assert phone.at(1000 * step, judged("a", again)) == phone.at(1000 * step + 500) == []


def test_neither_a_rename_nor_another_name_is_sent_again():
    phone = Phone(cooldown="0")
    steps = [("Ada", 1, ["Ada at door"]), ("Lovelace", 1, []), ("Grace", 2, [])]
    for step, (name, number, expected) in enumerate(steps):
        phone.at(10 * step, person("a", name, number))
        assert phone.at(10 * step + SETTLE_S) == expected


def test_a_picture_alone_is_nobody_but_whoever_stays_after_it_is_a_visitor():
    phone = Phone(events=["someone", "spoof", "identified"], cooldown="0")
    picture = ["A picture of a face at door"]
    assert phone.at(0, entered("a", "unsure"), spoof("a"), exited("a", "spoof")) == picture
    assert phone.at(0, entered("b"), spoof("b"), judged("b", "spoof"), spoof("b")) == picture
    assert phone.at(SOMEONE_S) == phone.visit(20, judged("b", "Ada")) == []
    phone = Phone()
    assert phone.at(0, entered("b"), spoof("b"), judged("b", "spoof")) == []
    assert phone.at(SOMEONE_S) == ["Someone at door"]


def test_whoever_stays_after_their_name_proved_to_be_a_pictures_is_someone():
    phone = Phone()
    phone.at(0, entered("a"), judged("a", "Ada"))
    assert phone.at(SETTLE_S) == ["Ada at door"]
    assert phone.at(3, spoof("a"), judged("a", "spoof"), judged("a", "unsure")) == []
    assert phone.at(SOMEONE_S) == ["Someone at door, not Ada"]


def test_a_heartbeat_makes_up_for_missed_events():
    phone = Phone()
    phone.at(0, entered("a"), entered("b"))
    assert phone.at(1, heartbeat(a="Ada")) == ["Someone at door"]
    assert phone.at(1000) == ["Ada at door"]


def test_of_the_visits_that_began_before_we_listened_only_a_faceless_one_is_news():
    phone = Phone(cooldown="0")
    phone.at(0, exited("old", "unsure"), heartbeat(a="Ada", b="unknown", c="unsure", d="faceless"))
    assert phone.at(SOMEONE_S, judged("a", "unsure")) == ["Someone at door"]
    assert phone.sent[0].visit_key == "d"
    assert phone.visit(20, judged("a", "Ada")) == []


def test_a_person_cools_down_on_every_camera_and_under_any_name():
    phone = Phone()
    assert phone.visit(0, person("a", "Ada", 1)) == ["Ada at door"]
    assert phone.visit(1, person("b", "Grace", 2)) == ["Grace at door"]
    assert phone.visit(COOLDOWN_S - 1, person("c", "Lovelace", 1, "hall")) == []
    assert phone.visit(COOLDOWN_S, person("d", "Ada", 1)) == ["Ada at door"]


def test_strangers_cool_down_by_their_number_or_else_by_camera():
    phone = Phone()
    assert phone.visit(0, stranger("a", 7)) == ["Stranger 7 at door"]
    assert phone.visit(1, stranger("b", 8)) == ["Stranger 8 at door"]
    assert phone.visit(2, stranger("c", 7, "hall")) == []
    assert phone.visit(3, stranger("d")) == ["A stranger at door"]
    assert phone.visit(4, stranger("e")) == []
    assert phone.visit(5, stranger("f", camera="hall")) == ["A stranger at hall"]


def test_a_stranger_who_turns_out_to_have_another_number_keeps_their_cooldown():
    phone = Phone()
    assert phone.at(0, stranger("a", 9), exited("a", "unknown", stranger=7))
    assert phone.visit(10, stranger("b", 7)) == []


def test_only_the_chosen_names_and_cameras_are_sent():
    phone = Phone(names="Ada", cameras=["door"], cooldown="0")
    assert phone.visit(0, person("a", "Ada", 1, "hall")) == []
    assert phone.visit(0, person("b", "Grace", 2)) == []
    assert phone.visit(0, stranger("c")) == ["A stranger at door"]
    assert [phone.visit(0, person(track, "Ada", 1)) for track in "de"] == [["Ada at door"]] * 2
    assert phone.at(0, heartbeat()) == phone.at(1000, heartbeat()) == []


def test_a_camera_is_told_of_only_when_it_stays_down_and_then_when_it_is_back():
    phone, up, down = Phone(events="camera"), heartbeat({"door": True}), heartbeat({"door": False})
    assert phone.at(0, down) == phone.at(OUTAGE_S - 1, down, up) == []
    phone.at(100, CameraChanged(time=0, camera="door", up=False, reason="no answer"), down)
    assert phone.at(100 + OUTAGE_S, down, down) == ["Camera door is down"]
    assert "no answer" in phone.sent[0].body
    assert phone.at(140, up, up, down) == ["Camera door is back"]
    assert phone.at(140 + OUTAGE_S, down) == []
    assert phone.at(100 + OUTAGE_S + COOLDOWN_S, down) == ["Camera door is down"]


def house(anyone_home=None, cameras=None, visits=(), time=0, **switches):
    household = Household(anyone_home=anyone_home, **switches)
    return replace(heartbeat(cameras, **dict(visits)), household=household, time=time)


def test_a_stranger_who_was_given_a_name_is_sent_despite_the_cooldown():
    phone = Phone()
    phone.visit(0, stranger("earlier"))
    phone.at(1, judged("a", "Ada"))
    assert phone.at(5) == ["Ada at door"]
    assert phone.at(6, stranger("a")) == []
    assert phone.at(6 + SETTLE_S) == ["A stranger at door, not Ada"]
    assert phone.at(20, judged("a", "Ada")) == phone.visit(30, stranger("a")) == []


def test_what_was_sent_of_a_duplicate_was_sent_of_its_visit():
    phone = Phone()
    phone.at(0, entered("a"))
    assert phone.at(SOMEONE_S) == ["Someone at door"]
    assert phone.at(11, stranger("b"), exited("a", "faceless", duplicate_of="b")) == []
    assert phone.at(20) == []


def test_rules_that_share_a_service_send_it_a_visit_once_and_both_cool_down():
    phone = Phone(
        {"cameras": "door"}, {"urls": ["json://localhost", "json://b"], "pictures": False}
    )
    assert phone.visit(0, stranger("a", 7)) == ["Stranger 7 at door"] * 2
    sent = [(news.services, news.visit_key) for news in phone.sent]
    assert sent == [([hash("json://localhost")], "a"), ([hash("json://b")], None)]
    phone = Phone({"events": ["identified", "camera"]}, {"events": ["identified", "camera"]})
    assert phone.visit(0, judged("a", "Ada")) == ["Ada at door"]
    assert phone.visit(1, judged("b", "Ada")) == phone.at(2, heartbeat()) == []
    assert phone.at(2 + OUTAGE_S, heartbeat()) == ["Camera hall is down"]
    assert phone.at(40, heartbeat({"hall": True}), heartbeat()) == ["Camera hall is back"]
    assert phone.at(40 + OUTAGE_S, heartbeat()) == []


def test_a_service_that_was_not_told_of_someone_gets_the_name():
    phone = Phone({}, {"urls": "json://b", "events": "identified"})
    phone.at(0, entered("a"))
    assert phone.at(SOMEONE_S) == ["Someone at door"]
    assert phone.visit(20, judged("a", "Ada")) == ["Ada at door"]
    assert phone.sent[0].rule == 1


@pytest.mark.parametrize(
    ("web", "links"),
    [
        (None, []),
        ({"url": "https://door.example"}, ["https://door.example/#history?visit=a"]),
        ({"host": "192.0.2.7"}, ["http://192.0.2.7:8750/#history?visit=a"]),
        ({"host": "0.0.0.0"}, []),  # as in the container
        ({"host": "0.0.0.0", "url": "http://nas:80"}, ["http://nas:80/#history?visit=a"]),
        ({"host": "172.30.32.1"}, []),  # as in the add-on
    ],
)
def test_the_link_is_to_the_address_that_users_reach_the_page_by(web, links):
    phone = Phone(web=web)
    phone.visit(0, stranger("a"))
    assert phone.sent[0].body.splitlines()[1:] == links


@pytest.mark.parametrize("is_by_hours", [False, True])
def test_once_a_rule_is_on_only_a_stranger_who_is_still_there_is_sent(is_by_hours):
    phone = Phone(hours="22:00-06:00" if is_by_hours else [])
    night, visits = datetime(2026, 6, 1, 22).timestamp(), {"a": "Ada", "b": "unknown"}
    phone.at(0, house(armed=is_by_hours, time=night - 10))
    events = judged("a", "Ada"), stranger("b", 7), stranger("c", 8), exited("c", "unknown")
    assert phone.at(1, *(replace(event, time=night - 9) for event in events)) == phone.at(5) == []
    assert phone.at(10, house(visits=visits, time=night)) == ["Stranger 7 at door"]


@pytest.mark.parametrize(
    ("beat", "is_sent"), [(house(True), 0), (house(False), 1), (house(None), 1), (heartbeat(), 1)]
)
def test_nobody_home_sends_unless_someone_is_known_to_be_there(beat, is_sent):
    phone = Phone(when="nobody_home")
    phone.at(0, beat)
    assert len(phone.visit(1, entered("a"))) == is_sent


def test_the_familys_return_is_no_alarm_and_hides_nobody_who_came_before():
    phone = Phone(when="nobody_home", cooldown="0")
    phone.at(0, house(False), entered("hood"), judged("a", "Ada"))
    assert (
        phone.at(4, exited("a", "Ada", direction="in"), house(True, visits={"hood": "faceless"}))
        == []
    )
    assert phone.at(SOMEONE_S) == ["Someone at door"]
    assert phone.visit(11, stranger("later")) == []


def test_a_name_that_is_asked_for_is_sent_if_they_come_to_an_empty_house():
    phone = Phone(when="nobody_home", names="Ada", cooldown="0")
    phone.at(0, house(False), judged("a", "Ada"), house(True, visits={"a": "Ada"}))
    assert phone.at(SETTLE_S) == ["Ada at door"]
    phone.at(100, judged("out", "Ada"), house(False, visits={"out": "Ada"}))
    assert phone.at(101, exited("out", "Ada", direction="out")) == []


@pytest.mark.parametrize(
    ("begins", "ends", "direction", "is_sent"),
    [
        (8, 9, "out", False),  # the owner's own back, whose end empties the house
        (8, 25, None, False),  # and the same on the drive
        (12, 15, "out", False),  # the next of the family
        (8, 9, "in", True),  # someone slips in as they leave
        (8, 12, "in", True),
        (12, 15, None, True),
        (8, 11 + LEAVING_S, None, True),  # or waits until they have gone
        (50, 55, "out", True),
    ],
)
def test_who_is_someone_around_the_time_that_the_house_empties(begins, ends, direction, is_sent):
    phone = Phone(when="nobody_home")
    events = {begins: entered("a"), ends: exited("a", "faceless", direction=direction)}
    sent = []
    for now in range(100):
        visits = {"a": "faceless"} if begins < now <= ends else {}
        sent += phone.at(now, house(now < 10, visits=visits), events.get(now))
    assert sent == ["Someone at door"] * is_sent


def test_the_back_of_the_last_to_leave_starts_no_cooldown_for_the_next_to_come():
    phone = Phone()
    phone.at(0, house(True))
    assert phone.visit(1, entered("owner")) == ["Someone at door"]
    phone.at(2, house(None))
    assert phone.visit(60, entered("hood")) == ["Someone at door"]


def test_whoever_makes_the_household_not_known_by_coming_in_keeps_their_cooldown():
    phone = Phone(when="nobody_home")
    phone.at(0, house(False))
    assert phone.at(50, entered("in"), exited("in", "faceless", direction="in"), house(None))
    assert not phone.at(100, entered("out"), exited("out", "faceless", direction="out"))


@pytest.mark.parametrize(
    ("ada", "sent_at"),
    [
        ({}, [20 + TOGETHER_S]),
        ({18: judged("a", "Ada"), 22: exited("a", "Ada", direction="in")}, []),
        ({23: entered("a"), 28: judged("a", "Ada"), 29: judged("a", "unsure")}, []),
        ({23: entered("a")}, [20 + SOMEONE_S]),
        ({0: judged("a", "Ada")}, [20 + TOGETHER_S]),
        ({17: judged("a", "Ada"), 19: exited("a", "Ada")}, [20 + TOGETHER_S]),
        ({19: judged("a", "Ada", "hall")}, [20 + TOGETHER_S]),
        ({19: judged("a", "Ada"), 27: exited("a", "Ada", direction="out")}, [27 + TOGETHER_S]),
        ({19: judged("a", "Ada"), 40: stranger("a", 7)}, [40]),
    ],
)
def test_a_stranger_is_left_out_only_if_they_come_with_someone_enrolled(ada, sent_at):
    phone = Phone(events="unknown", accompanied=False)
    events = ada | {20: stranger("s", 7), 26: exited("s", "unknown", direction="in")}
    assert [now for now in range(100) if phone.at(now, events.get(now))] == sent_at


def test_a_paused_camera_is_not_down_and_has_time_to_come_up_again():
    phone, down = Phone(events="camera"), {"door": False}
    paused = house(cameras=down, paused=("door",))
    assert phone.at(0, paused) == phone.at(100, paused) == phone.at(101, house(cameras=down)) == []
    assert phone.at(101 + OUTAGE_S, house(cameras=down, armed=False)) == []
    assert phone.at(102 + OUTAGE_S, house(cameras=down)) == ["Camera door is down"]
