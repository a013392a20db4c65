"""A real daemon. The bridge runs in the test, so that an outage need not last 30 s."""

import json
import os
import signal
from contextlib import closing, contextmanager

import pytest

from harness.daemon import Daemon, looped, until
from harness.mosquitto import Mosquitto
from streamrec.config.network import Mqtt
from streamrec.errors import StreamrecError
from streamrec.mqtt.bridge import Bridge
from tests.mqtt.happenings import heartbeat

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


@pytest.mark.parametrize(("history", "resume"), [(False, True), ("1d", False)])
def test_what_an_outage_made_stale_is_counted_in_a_gap(
    tmp_path, gallery, clip, monkeypatch, history, resume
):
    def visit():
        daemon.reload(cameras={"door": looped(clip)})
        daemon.events.expect("identified")
        daemon.reload(cameras={})
        return daemon.events.expect("left")

    def relay(topic):
        count = len(watcher.payloads(topic))
        with closing(Bridge(config)) as bridge:
            until(lambda: bridge.step(heartbeat()) or watcher.payloads(topic)[count:])

    with (
        Mosquitto(tmp_path) as broker,
        Daemon(tmp_path, gallery=gallery, history=history) as daemon,
    ):
        settings = Mqtt(broker=broker.address, resume=resume)
        config, watcher = (
            daemon.ready().config.model_copy(update={"mqtt": settings}),
            broker.watch(),
        )
        first = visit()
        relay(f"{EVENTS}left")
        visit()
        stale = visit().cursor + 1
        last = visit()
        monkeypatch.setattr("streamrec.mqtt.relay._stale_cursor", lambda: stale)
        relay(f"{EVENTS}left")
    assert [left["track"] for left in watcher.payloads(f"{EVENTS}left")] == [
        first.track,
        last.track,
    ]
    gaps = {gap["of"]: gap["missed"] for gap in watcher.payloads(f"{EVENTS}gap")}
    assert (gaps["identified"], gaps["left"], "history" in gaps) == (2, 2, False)
    of_visits = {gap["of"]: gap["missed"] for gap in watcher.payloads("streamrec/visit/gap")}
    assert of_visits["entered"] == 2 and "entered" not in gaps


def test_a_first_start_after_a_quiet_time_tells_of_no_gap(tmp_path, gallery, clip, monkeypatch):
    with Mosquitto(tmp_path) as broker, Daemon(tmp_path, gallery=gallery) as daemon:
        mqtt, watcher = Mqtt(broker=broker.address), broker.watch()
        config = daemon.ready().config.model_copy(update={"mqtt": mqtt})
        daemon.reload(cameras={"door": "absent.mp4"})
        stale = daemon.events.expect("camera").cursor + 1
        monkeypatch.setattr("streamrec.mqtt.relay._stale_cursor", lambda: stale)
        with closing(Bridge(config)) as bridge:
            resumption = bridge._relay._events._sequence

            def has_caught_up():
                bridge.step(heartbeat())
                return resumption._sequence._up and not resumption.is_behind

            until(has_caught_up)
            daemon.reload(cameras={"door": looped(clip)})
            until(lambda: bridge.step(heartbeat()) or watcher.payloads(f"{EVENTS}identified"))
    assert not watcher.payloads(f"{EVENTS}gap")
