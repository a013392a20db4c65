"""A daemon with a history. The bridge runs in the test, so that an outage need not last 30 s."""

import json
import os
import signal
from contextlib import closing, contextmanager
from dataclasses import replace
from types import SimpleNamespace

import pytest

from harness.daemon import Daemon, looped, until
from harness.mosquitto import Mosquitto
from streamrec.config import Config
from streamrec.config.network import Mqtt
from streamrec.errors import StreamrecError
from streamrec.mqtt.bridge import Bridge
from streamrec.mqtt.relay import HistoryRelay, LiveRelay, Receipts
from streamrec.mqtt.topics import Topics
from tests.mqtt.happenings import heartbeat, verdict

EVENTS = "streamrec/event/"


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def test_every_event_arrives_once_and_in_order_whatever_befalls_the_broker(
    tmp_path, gallery, clip, monkeypatch
):
    monkeypatch.setattr("streamrec.mqtt.broker.CLOSE_TIMEOUT_S", 0.1)
    with Mosquitto(tmp_path) as broker, Daemon(tmp_path, gallery=gallery, history="1d") as daemon:
        config = daemon.ready().config.model_copy(
            update={"mqtt": Mqtt(broker=broker.address, snapshots=True)}
        )
        watcher = broker.watch()

        def visit():
            daemon.reload(cameras={"door": looped(clip)})
            named = daemon.events.expect("identified")
            daemon.reload(cameras={})
            daemon.events.expect("camera", up=False)
            return named

        def arrived():
            events = [m.payload for m in watcher.messages if m.topic.startswith(EVENTS)]
            return [json.loads(event).get("cursor") for event in events]

        def catch_up(bridge):
            until(lambda: bridge.step(heartbeat()) or daemon.events.heard[-1].cursor in arrived())

        broker.stop()
        with pytest.raises(StreamrecError, match="cannot reach"):
            Bridge(config)
        visit()
        broker.start()
        with closing(Bridge(config)) as bridge:
            catch_up(bridge)
            assert until(lambda: watcher.latest("streamrec/seen/Carl"))["camera"] == "door"
            assert not watcher.payloads("streamrec/verdict/door")  # nothing old sets off an alarm
            with frozen(broker.process):
                named = visit()
                bridge.step(daemon.events.heard[-1])
                bridge.close()  # as after 30 s
        with closing(Bridge(config)) as bridge:
            catch_up(bridge)
            bridge.step(named)
            until(lambda: watcher.payloads("streamrec/verdict/door"))
        cursors = [item.cursor for item in daemon.events.heard if item.type != "connection"]
        assert "streamrec/snapshot/door" not in broker.retained()
    assert arrived() == cursors and len(cursors) >= 10
    (snapshot,) = [m for m in watcher.messages if m.topic == "streamrec/snapshot/door"]
    assert snapshot.payload.startswith(b"\xff\xd8")


def test_a_gap_counts_just_what_was_lost_while_the_history_was_turned_on_or_off(
    tmp_path, monkeypatch
):
    def publish(topic, payload, retain=False, on_delivered=lambda: None):
        sent.append(json.loads(payload))
        on_delivered()

    def ada(seq):
        return replace(verdict("a", "Ada"), run="run", seq=seq, cursor=seq)

    sent, backlog = [], iter([ada(4), ada(5)])
    broker = SimpleNamespace(publish=publish, is_answering=lambda: True, wait_for_answers=bool)
    subscriber = SimpleNamespace(receive=lambda _: next(backlog, None))
    monkeypatch.setattr("streamrec.mqtt.relay.Subscriber", lambda *_, after: subscriber)
    monkeypatch.setattr("streamrec.mqtt.relay.TURN_S", 60)
    topics, file = Topics("streamrec", "homeassistant"), tmp_path / "receipts"
    config = Config(gallery=tmp_path / "people.db", events=f"ipc://{tmp_path}/events")
    LiveRelay(topics, Receipts(file)).step(ada(1), broker)
    HistoryRelay(config, topics, tmp_path / "bookmark", Receipts(file)).step(None, broker)
    LiveRelay(topics, Receipts(file)).step(ada(6), broker)
    assert [m.get("seq") or f"missed {m['missed']}" for m in sent] == [1, "missed 2", 4, 5, 6]
