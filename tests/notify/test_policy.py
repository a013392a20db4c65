"""What is worth a notification, with no service and no clock."""

from dataclasses import replace

from streamrec.client import CameraChanged, Spoof
from streamrec.config.network import Notify
from streamrec.notify.policy import OUTAGE_S, SETTLE_S, Policy
from tests.mqtt.happenings import BOX, heartbeat, left, verdict

COOLDOWN_S = 300


class Phone:
    def __init__(self, **settings):
        self._policy = Policy(Notify(urls="json://localhost", **settings))

    def at(self, now, *items):
        """The titles that are sent."""
        self.sent = [news for item in items or [None] for news in self._policy.handle(item, now)]
        return [news.title for news in self.sent]

    def visit(self, now, event):
        return self.at(now, event, left(event.track, event.name, event.camera))


def stranger(track, number=None, camera="door"):
    return replace(verdict(track, None, camera=camera), stranger=number)


def person(track, name, number, camera="door"):
    return replace(verdict(track, name, camera=camera), person=number)


def test_a_verdict_is_sent_once_it_has_stood_or_its_track_has_ended():
    phone = Phone()
    assert phone.at(0, person("a", "Ada", 1), stranger("b")) == []
    assert phone.at(1, left("b", None)) == ["A stranger at door"]
    assert phone.at(SETTLE_S) == ["Ada at door"]
    assert phone.sent[0].track == "a"
    assert phone.at(1000, left("a", "Ada")) == []


def test_a_verdict_that_is_soon_corrected_is_not_sent_and_starts_no_cooldown():
    phone = Phone(events="unknown")
    phone.at(0, stranger("a"), stranger("b"))
    phone.at(1, person("a", "Ada", 1), Spoof(time=1, camera="door", track="b", box=BOX))
    assert phone.at(10) == []
    assert phone.visit(11, stranger("c")) == ["A stranger at door"]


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
    assert phone.at(0, stranger("a", 9), replace(left("a", None), stranger=7))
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
