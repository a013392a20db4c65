"""What is worth a notification, with no service and no clock."""

from dataclasses import replace

import pytest

from streamrec.client import CameraChanged, Spoof
from streamrec.config.notify import Rule
from streamrec.notify.policy import OUTAGE_S, SETTLE_S, SOMEONE_S, Policy
from tests.mqtt.happenings import BOX, entered, exited, heartbeat, judged

COOLDOWN_S = 300


class Phone:
    def __init__(self, **settings):
        self._policy = Policy(Rule(urls="json://localhost", **settings))

    def at(self, now, *items):
        """The titles that are sent."""
        self.sent = [news for item in items or [None] for news in self._policy.handle(item, now)]
        return [news.title for news in self.sent]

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


def test_someone_is_told_of_again_by_name_but_not_as_a_stranger():
    phone = Phone(cooldown="0")
    phone.at(0, entered("a"))
    assert phone.at(SOMEONE_S) == ["Someone at door"]
    assert phone.at(20, stranger("a", 7)) == phone.at(30) == []
    assert phone.visit(40, judged("a", "Ada")) == ["Ada at door"]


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


def test_a_corrected_name_is_news_and_a_rename_is_not():
    phone = Phone(cooldown="0")
    steps = [("Ada", 1, ["Ada at door"]), ("Lovelace", 1, []), ("Grace", 2, ["Grace at door"])]
    for step, (name, number, expected) in enumerate(steps):
        phone.at(10 * step, person("a", name, number))
        assert phone.at(10 * step + SETTLE_S) == expected


def test_a_picture_alone_is_nobody_but_whoever_stays_after_it_is_a_visitor():
    phone = Phone(events=["someone", "spoof", "identified"], cooldown="0")
    picture = ["A picture of a face at door"]
    assert phone.at(0, entered("a", "unsure"), spoof("a"), exited("a", "spoof")) == picture
    assert phone.at(0, entered("b"), spoof("b"), judged("b", "spoof"), spoof("b")) == picture
    assert phone.at(SOMEONE_S) == ["Someone at door"]
    assert phone.visit(20, judged("b", "Ada")) == ["Ada at door"]


def test_whoever_stays_after_their_name_proved_to_be_a_pictures_is_someone():
    phone = Phone()
    phone.at(0, entered("a"), judged("a", "Ada"))
    assert phone.at(SETTLE_S) == ["Ada at door"]
    assert phone.at(3, spoof("a"), judged("a", "spoof"), judged("a", "unsure")) == []
    assert phone.at(SOMEONE_S) == ["Someone at door"]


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
