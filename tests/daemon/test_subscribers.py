"""The events endpoint and its clients."""

import asyncio
import json
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from harness.commands import COMMAND, refusal, streamrec
from harness.daemon import TIMEOUT_S, Daemon, Listener, looped, until, write_config
from streamrec.adapters.bus import Bus
from streamrec.adapters.endpoints import Endpoints
from streamrec.client import Appeared, AsyncSubscriber, Connection, Gap, Left, Subscriber
from streamrec.client.subscriber import Sequence
from streamrec.config import Config
from streamrec.daemon.supervisor import Supervisor
from streamrec.daemon.worker import Worker
from streamrec.protocol.events import CameraChanged, Heartbeat
from streamrec.publishing.ledger import Ledger
from streamrec.publishing.publisher import publishing


@pytest.fixture
def endpoint(tmp_path):
    return f"ipc://{tmp_path}/events"


@pytest.fixture
def publisher(endpoint):
    with publishing(Config(events=endpoint), Ledger("run")) as publisher:
        yield publisher


def _visit(publisher, number):
    about = {"time": 0, "camera": "door", "track": f"{number:0200}", "box": (1, 2, 3, 4)}
    publisher.publish(Appeared(**about))
    publisher.publish(Left(**about, name=None))


def _joined(publisher, *arguments):
    listener = Listener(*arguments)
    until(lambda: publisher.serve_subscribers(0) or listener.all("connection"))
    return listener


def test_a_stalled_subscriber_affects_only_itself_and_learns_what_it_missed(publisher, endpoint):
    stalled, reading = _joined(publisher, endpoint), _joined(publisher, endpoint)
    for number in range(4000):
        _visit(publisher, number)
        if number % 100 == 99:
            reading.expect("left", seq=number + 1)

    def accounted_for():
        publisher.beat(0)
        return len(stalled.all("left")) + sum(gap.missed for gap in stalled.all("gap", of="left"))

    until(lambda: accounted_for() == 4000)
    assert stalled.all("gap")
    assert not reading.all("gap")
    for listener in (stalled, reading):
        listener.subscriber.close()


def test_a_filtering_or_late_subscriber_sees_no_false_gap(publisher, endpoint):
    _visit(publisher, 0)
    listener = _joined(publisher, endpoint, ["left"])
    _visit(publisher, 1)
    _visit(publisher, 2)
    listener.expect("left", seq=3)
    assert [item.type for item in listener.heard] == ["connection", "left", "left"]
    listener.subscriber.close()


def test_the_start_of_a_later_run_counts_as_missed():
    sequence = Sequence(["left"])
    beat = {"seq": 1, "time": 0, "latest": {"left": 2}, "present": (), "cameras": {}}
    assert sequence.heard(Heartbeat(run="a", **beat)) == [Connection(True, "a")]
    assert sequence.silence() == [Connection(False, "a")]
    assert sequence.silence() == []
    assert sequence.heard(Heartbeat(run="b", **beat)) == [Connection(True, "b"), Gap("left", 2)]


def test_an_unreadable_event_is_counted_and_skipped(publisher, endpoint):
    with Subscriber(endpoint) as subscriber:
        publisher.wait_for_subscriber(0)
        publisher.socket.send_multipart([b"event/left", b"\xc1"])
        _visit(publisher, 0)
        assert next(item for item in subscriber if isinstance(item, Left)).seq == 1
        assert subscriber.malformed == 1


def test_the_asyncio_subscriber_waits_without_blocking_the_loop(publisher, endpoint):
    async def main():
        async with AsyncSubscriber(endpoint) as subscriber:
            publisher.wait_for_subscriber(0)
            asyncio.get_running_loop().call_later(0.05, _visit, publisher, 0)
            async for item in subscriber:
                if isinstance(item, Left):
                    break
            return item, await subscriber.receive(timeout=0.01)

    left, nothing = asyncio.run(asyncio.wait_for(main(), TIMEOUT_S))
    assert (left.box, nothing) == ((1, 2, 3, 4), None)


def test_the_client_needs_only_pyzmq_and_msgpack():
    script = (
        "import sys; before = set(sys.modules); import streamrec.client;"
        "print(*{name.split('.')[0] for name, module in sys.modules.items()"
        " if name not in before and 'site-packages' in str(getattr(module, '__file__', ''))})"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert set(loaded) - {"streamrec"} == {"zmq", "msgpack"}


def test_events_started_before_the_daemon_prints_all_and_a_latecomer_can_ask(
    tmp_path, gallery, clip
):
    file = write_config(tmp_path / "client.yaml", events="events")

    def start(*options):
        command = [*COMMAND, "events", "--config", file, *options]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def printed(process):
        return [json.loads(line) for line in process.communicate(timeout=TIMEOUT_S)[0].splitlines()]

    plain, named = start("--count", "3"), start("--name", "Carl", "--count", "1")
    assert all("waiting for a daemon" in early.stderr.readline() for early in (plain, named))
    assert "no daemon answers" in refusal("events", "--config", file, "--now", via=streamrec)
    with Daemon(tmp_path, gallery=gallery, cameras={"door": looped(clip)}):
        assert [event["type"] for event in printed(plain)] == ["camera", "appeared", "identified"]
        (identified,) = printed(named)
        now = json.loads(streamrec("events", "--config", file, "--now").stdout)
        assert (now["track"], now["name"]) == (identified["track"], "Carl")
        assert printed(start("--scores", "--count", "1"))[0]["candidates"][0]["name"] == "Carl"


def test_a_subscriber_that_was_waiting_gets_an_event_that_is_waiting_too(tmp_path):
    config, launches = Config(events=str(tmp_path / "events")), []

    def launcher(launch):
        launches.append(launch)
        return SimpleNamespace(pid=1, ending=lambda: "ended", stop=list, kill=list)

    with ExitStack() as resources:
        supervisor = Supervisor(config, ["matcher"], launcher, Endpoints(config), resources)
        listener = Listener(config.events, ["camera"])
        resources.callback(listener.subscriber.close)
        matcher = Worker(launches[0], resources.enter_context(Bus()))
        matcher.tell(CameraChanged(time=0, camera="door", up=True, reason="connected"))
        until(lambda: len(supervisor._poller.poll(0)) == 2, "the event and the subscription")
        supervisor.step()
        supervisor._history.journal.turn_off()  # as no worker writes the history here
        assert listener.expect("camera").seq == 1
