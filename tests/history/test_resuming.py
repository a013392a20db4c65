"""Cursors, writing before sending, and subscribers that resume, by a fake clock."""

import random

import pytest

from harness.history import Rig
from streamrec.client import Gap
from streamrec.client.subscriber import STORED_TYPES, Resumption
from streamrec.protocol.codec import as_dict
from streamrec.protocol.events import CameraChanged
from streamrec.protocol.history import Roster
from streamrec.publishing import journal
from streamrec.publishing.journal import HOLD_S, RETRY_S, Journal


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path, keep="1h") as rig:
        yield rig


class Client:
    """It misses the messages for which `is_deaf` says so."""

    def __init__(self, rig, after, is_deaf=lambda: False):
        self.rig, self.got, self.is_deaf = rig, [], is_deaf
        self.resumption = Resumption(STORED_TYPES, after)
        rig.listeners.append(self.handle)

    def handle(self, message):
        if not self.is_deaf():
            self.got += [i for i in self.resumption.heard(message) if i.type != "connection"]

    def catch_up(self, tries=50):
        self.rig.publish([self.rig.ledger.heartbeat(self.rig.now)])
        for _ in range(tries):
            if self.resumption.is_behind:
                self.rig.journal.request(self.resumption.cursor, self.rig.now, "")
                self.rig.wait(0)
        return self.got


def events(rig):
    return [message for message in rig.sent if message.cursor]


def test_nothing_is_sent_before_it_is_written_and_the_order_holds(rig):
    rig.disk = "slow"
    rig.appear()
    rig.publish([rig.ledger.heartbeat(rig.now)])
    rig.wait(0.9 * HOLD_S)
    assert rig.sent == []
    rig.disk = "sound"
    rig.wait(0)
    assert [message.type for message in rig.sent] == ["entered", "appeared", "heartbeat"]
    assert [visit.id for visit in rig.visits()] == [rig.sent[0].visit]


@pytest.mark.parametrize(("disk", "delay"), [("slow", HOLD_S), ("full", 0)])
def test_a_failing_disk_holds_nothing_up_and_gets_everything_later(rig, disk, delay):
    rig.disk = disk
    track = rig.appear()
    rig.wait(delay)
    rig.judge(track, "Ada")
    assert [message.type for message in rig.sent] == ["entered", "appeared", "identified", "judged"]
    assert rig.journal.behind
    rig.disk = "sound"
    rig.wait(RETRY_S)
    assert not rig.journal.behind
    assert [visit.name for visit in rig.visits()] == ["Ada"]
    assert [e.cursor for e in Client(rig, 0).catch_up()] == [e.cursor for e in events(rig)]


def test_a_subscriber_resumes_while_the_disk_is_full(rig, monkeypatch):
    monkeypatch.setattr(journal, "PAGE_EVENTS", 4)
    rig.visit("Ada")
    rig.disk = "full"
    for _ in range(3):
        rig.visit("Ada")
    assert Client(rig, 0).catch_up() == events(rig)


def test_events_that_had_to_be_given_up_make_a_gap(rig, monkeypatch):
    monkeypatch.setattr(journal, "MAX_UNWRITTEN", 4)
    rig.visit("Ada")
    cursor, rig.disk = events(rig)[-1].cursor, "full"
    for _ in range(3):
        rig.visit("Ada")
    assert Client(rig, cursor).catch_up()[0] == Gap("history", 0)
    rig.disk = "sound"
    rig.wait(RETRY_S)
    rig.restart()
    assert Client(rig, cursor).catch_up()[0] == Gap("history", 0)


@pytest.mark.parametrize("seed", range(5))
def test_each_event_comes_once_and_in_order_whatever_is_lost(rig, seed, monkeypatch):
    monkeypatch.setattr("streamrec.history.writer.PAGE_EVENTS", 5)
    chance = random.Random(seed).random
    client, got = Client(rig, 0, lambda: chance() < 0.3), []
    for _ in range(40):
        rig.visit("Ada" if chance() < 0.5 else None)
        if chance() < 0.15:
            rig.restart()
        if chance() < 0.15:  # the subscriber restarts, from the last event that it got
            got += client.got
            rig.listeners.clear()
            client = Client(rig, got[-1].cursor if got else 0, client.is_deaf)
        client.catch_up(tries=1)
    client.is_deaf = lambda: False
    assert got + client.catch_up() == events(rig)


def test_cursors_grow_past_a_clock_that_goes_back_pruning_and_a_deleted_file(rig):
    rig.visit()
    rig.now += 7200
    rig.prune()
    rig.now -= 7200 + 600
    rig.restart()
    rig.visit()
    rig.now += 1200
    rig.close()
    rig.path.unlink()
    rig.restart()
    rig.visit()
    cursors = [event.cursor for event in events(rig)]
    assert len(cursors) == 18
    assert cursors == sorted(set(cursors))
    assert Client(rig, cursors[11]).catch_up() == [Gap("history", 0), *events(rig)[12:]]


def test_only_a_cursor_older_than_the_history_gives_a_gap(rig):
    rig.visit()
    assert Client(rig, 0).catch_up() == events(rig)
    rig.now += 7200
    rig.visit()
    rig.prune()
    cursors, kept = [event.cursor for event in events(rig)], events(rig)[6:]
    assert Client(rig, cursors[5]).catch_up() == kept
    assert Client(rig, cursors[4]).catch_up() == [Gap("history", 0), *kept]


def test_a_subscriber_that_resumes_before_any_event_is_told_of_no_gap(rig):
    (first := Client(rig, 0)).catch_up()
    assert first.resumption.cursor and Client(rig, first.resumption.cursor).catch_up() == []


def test_a_cursor_from_the_future_gives_a_gap_and_then_the_live_events(rig):
    client = Client(rig, 10**17)
    client.catch_up()
    rig.visit()
    assert client.got == [Gap("history", 0), *events(rig)]


def test_in_a_replay_events_have_no_cursor_and_resuming_gives_a_gap():
    sent = []
    off = Journal(sent.append)
    off.publish(CameraChanged(time=1.0, camera="door", up=True, reason=""), 1.0)
    off.request(5, 1.0, "run")
    assert "cursor" not in as_dict(sent[0])
    assert (sent[1].gap, sent[1].more) == (True, False)


def test_changes_to_the_gallery_are_told_also_when_no_daemon_saw_them(rig):
    rig.enrol(Ada=1, Bo=2)
    rig.enrol(Ada=1, Bo=2, Cy=3)
    rig.restart()
    rig.enrol(Eve=1, Cy=3)
    rig.tell(Roster())  # the gallery is missing for a while
    rig.enrol(Eve=1, Cy=3)
    told = [(event.change, event.person, event.name) for event in events(rig)]
    assert told == [("enrolled", 3, "Cy"), ("renamed", 1, "Eve"), ("forgotten", 2, None)]


def test_a_lost_event_is_not_overtaken_by_one_of_another_type(rig):
    client = Client(rig, 0, lambda: rig.sent[-1].type == "identified")
    client.catch_up()
    rig.visit("Ada")
    assert client.catch_up() == events(rig)


@pytest.mark.parametrize("again", [Rig.restart, Rig.reboot])
@pytest.mark.parametrize("end", [Rig.stop, lambda _: None], ids=["stopped", "killed"])
@pytest.mark.parametrize("disk", ["full", "slow"])
def test_events_that_die_unwritten_with_the_daemon_make_a_gap(rig, disk, end, again):
    rig.visit("Ada")
    cursor, rig.disk = events(rig)[-1].cursor, disk
    rig.visit("Ada")
    end(rig)
    again(rig)  # and the disk is no better
    rig.wait(HOLD_S)
    rig.disk = "sound"
    rig.restart()
    rig.visit("Ada")
    later = events(rig)[-6:]
    assert Client(rig, cursor).catch_up() == [Gap("history", 0), *later]
    rig.stop()
    rig.reboot()
    assert Client(rig, cursor).catch_up() == [Gap("history", 0), *later]
    assert Client(rig, later[0].cursor).catch_up() == later[1:]


def test_a_kill_a_reboot_or_a_disk_that_recovered_is_no_gap_but_a_power_cut_is(rig):
    rig.disk = "full"
    rig.visit("Ada")
    rig.disk = "sound"
    rig.wait(RETRY_S)
    rig.restart()
    rig.stop()
    rig.reboot()
    got = Client(rig, events(rig)[0].cursor).catch_up()
    assert [event.type for event in got] == ["appeared", "identified", "judged", "left", "exited"]
    rig.reboot()
    assert Client(rig, events(rig)[-1].cursor).catch_up() == [Gap("history", 0)]
