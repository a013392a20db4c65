"""The bridge against a real mosquitto. The tests play the daemon, so that they need not wait."""

import json
import os
import signal
import time
from contextlib import closing, suppress

import pytest

from harness.daemon import until
from harness.mosquitto import USER, Mosquitto, certificate, certificate_by_recipe
from streamrec.adapters.endpoints import Endpoints
from streamrec.config import Config
from streamrec.config.network import Mqtt
from streamrec.errors import StreamrecError
from streamrec.gallery import Gallery
from streamrec.mqtt.bridge import Bridge
from streamrec.mqtt.broker import MAX_OUTAGE_S, Broker, Owner
from streamrec.mqtt.login import try_login
from streamrec.mqtt.topics import Topics
from tests.mqtt.happenings import heartbeat, judged

STATUS = "streamrec/status"
PASSWORD = "se#c/r@et%50 é"


@pytest.fixture(autouse=True)
def watching_at_once(monkeypatch):
    """Or that topic would change by itself in the middle of a test."""
    monkeypatch.setattr("streamrec.mqtt.presence.FIRST_LOOK_S", 0)


@pytest.fixture
def mosquitto(tmp_path):
    with Mosquitto(tmp_path) as mosquitto:
        yield mosquitto


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    with Mosquitto(folder, PASSWORD, tls=certificate(folder)) as mosquitto:
        yield mosquitto


@pytest.fixture
def people(tmp_path):
    with Gallery(tmp_path / "people.db", create=True) as gallery:
        for name in "Ada", "Grace":
            gallery.add(name, [])
        yield gallery


@pytest.fixture
def bridge_to(tmp_path, people):
    def bridge_to(broker, daemon="first", cameras=(), **keys):
        config = Config(
            gallery=tmp_path / "people.db",
            events=str(tmp_path / daemon),
            cameras=dict.fromkeys(cameras, "0"),
            mqtt={"broker": broker, **keys},
        )
        Endpoints(config).folder.mkdir(parents=True, exist_ok=True)
        return closing(Bridge(config))

    return bridge_to


def settle(bridge, mosquitto, condition=lambda retained: True, **tracks):
    """Send heartbeats until the bridge is online and what is retained meets the condition."""

    def attempt():
        bridge.step(heartbeat(**tracks))
        retained = mosquitto.retained()
        return retained.get(STATUS) == "online" and condition(retained) and retained

    return until(attempt, "the retained messages")


def broker_at(mosquitto, daemon="first"):
    settings, owner = Config(mqtt=mosquitto.address).mqtt, Owner("host", daemon, [])
    return Broker(settings, Topics("a", "b"), owner, frozenset())


def without(name):
    return lambda retained: name not in str(retained)


def test_any_name_gets_a_topic_and_an_entity_of_its_own(mosquitto, people, bridge_to):
    names = ["ada", "Ada.", "a/b", "a%2Fb", "+", "#", "$SYS", "李雷", "A\uffff", "😀" * 200, '"<b>']
    for name in names:
        people.add(name, [])
    with bridge_to(mosquitto.address) as bridge:
        retained = settle(bridge, mosquitto, cameras={"door": True, "#/+": False})
    entities = [entity for topic, entity in retained.items() if "binary_sensor/" in topic]
    entities = [entity for entity in entities if "-person-" in entity["unique_id"]]
    assert sorted(e["name"] for e in entities) == sorted(["Ada", "Grace", *names])
    assert all(retained[e["state_topic"]]["name"] == e["name"] for e in entities)
    assert retained["streamrec/camera/%23%2F%2B"]["camera"] == "#/+"


def test_forget_and_rename_clear_the_name_at_once(mosquitto, people, bridge_to):
    with bridge_to(mosquitto.address) as bridge:
        retained = settle(bridge, mosquitto, a="Ada", b="Grace")
        assert retained["streamrec/camera/door"]["people"] == ["Ada", "Grace"]
        people.forget("Ada")
        people.rename("Grace", "Hopper")
        settle(bridge, mosquitto, without("Ada"), a="Ada", b="Grace")
        settle(bridge, mosquitto, without("Grace"), a="Ada", b="Grace")
        settle(bridge, mosquitto, lambda found: "streamrec/person/Hopper" in found)


def test_what_went_while_the_daemon_was_down_is_cleared_and_no_more(mosquitto, people, bridge_to):
    with bridge_to(mosquitto.address, prefix="streamrec/shed") as neighbour:
        neighbour.step(heartbeat())
    watcher = mosquitto.watch()
    watcher.publish("homeassistant/sensor/garden/rain/config", "{}", retain=True)
    watcher.publish("homeassistant/status", "online", retain=True)
    others = mosquitto.retained()
    assert "streamrec/shed/person/Ada" in others
    with bridge_to(mosquitto.address) as bridge:
        settle(bridge, mosquitto, cameras={"door": True, "attic": False})
    people.forget("Ada")
    watcher.publish("streamrec/people", "not a list", retain=True)

    def cleared(retained):
        ours = str([item for item in retained.items() if item[0] not in others])
        return "Ada" not in ours and "attic" not in ours

    with bridge_to(mosquitto.address) as bridge:
        assert others.items() <= settle(bridge, mosquitto, cleared).items()


def test_a_name_is_cleared_even_if_the_broker_withholds_its_topics(tmp_path, people, bridge_to):
    with Mosquitto(tmp_path, rules="topic write #\ntopic read streamrec/people\n") as mosquitto:
        with bridge_to(mosquitto.address) as bridge:
            assert settle(bridge, mosquitto)["streamrec/people"] == {"people": ["Ada", "Grace"]}
        people.forget("Ada")
        with bridge_to(mosquitto.address) as bridge:
            settle(bridge, mosquitto, without("Ada"))


def test_what_went_while_the_broker_was_down_is_cleared(mosquitto, people, bridge_to):
    with bridge_to(mosquitto.address) as bridge:
        settle(bridge, mosquitto, a="Ada")
        mosquitto.stop()
        people.forget("Ada")
        bridge.step(judged("b", "Grace"))
        mosquitto.start()
        retained = settle(bridge, mosquitto, without("Ada"), b="Grace")
        assert retained["streamrec/person/Grace"]["present"]


def test_a_broker_that_restarts_empty_is_told_everything_again(mosquitto, bridge_to):
    with bridge_to(mosquitto.address) as bridge:
        before = settle(bridge, mosquitto, a="Ada")
        mosquitto.stop(forgetting=True)
        mosquitto.start()
        assert settle(bridge, mosquitto, a="Ada") == before


def test_the_last_sighting_outlasts_a_restart_and_a_rename_but_not_forget(
    mosquitto, people, bridge_to
):
    for name in "Ada", "Grace":  # as an earlier run left it
        seen = json.dumps({"name": name, "camera": "hall", "time": 1234.5})
        mosquitto.watch().publish(f"streamrec/seen/{name}", seen, retain=True)
    people.forget("Grace")
    with bridge_to(mosquitto.address) as bridge:
        retained = settle(bridge, mosquitto, without("Grace"))
        assert retained["streamrec/seen/Ada"] == {"name": "Ada", "camera": "hall", "time": 1234.5}
        people.rename("Ada", "Lovelace")
        settle(bridge, mosquitto, without("Ada"))
        until(lambda: mosquitto.retained().get("streamrec/seen/Lovelace", {}).get("time") == 1234.5)


def test_trying_the_login_disturbs_no_daemon(guarded, bridge_to):
    keys = {
        "broker": f"mqtts://{USER}:{PASSWORD}@{guarded.address}",
        "ca_file": guarded.certificate,
    }
    with bridge_to(**keys) as bridge:
        settle(bridge, guarded)
        watcher = guarded.watch()
        try_login(Mqtt(**keys))
        with pytest.raises(StreamrecError, match="refused the login"):
            try_login(Mqtt(**keys | {"broker": f"mqtts://{USER}:wrong@{guarded.address}"}))
        settle(bridge, guarded, lambda found: found["streamrec/person/Ada"]["present"], a="Ada")
        assert watcher.payloads(STATUS) == ["online"]


def test_a_long_outage_is_an_error_so_that_no_stale_event_is_delivered(mosquitto):
    broker = broker_at(mosquitto)
    mosquitto.stop()
    hours = iter(range(0, 10**7, 3600))
    with closing(broker), pytest.raises(StreamrecError, match=f"away for {MAX_OUTAGE_S:g} s"):
        until(lambda: broker.poll(time.monotonic() + next(hours)))


def test_a_broker_that_hangs_is_away_too_and_one_that_answers_is_not(mosquitto):
    with closing(broker_at(mosquitto)) as broker:
        later = time.monotonic() + 10 * MAX_OUTAGE_S
        broker.poll(later)
        mosquitto.process.send_signal(signal.SIGSTOP)
        try:
            os.waitpid(mosquitto.process.pid, os.WUNTRACED)
            broker.publish("a/event/left", "{}")
            broker.poll(later + MAX_OUTAGE_S - 1)
            with pytest.raises(StreamrecError, match="away"):
                broker.poll(later + MAX_OUTAGE_S + 1)
        finally:
            mosquitto.process.send_signal(signal.SIGCONT)

        def served():
            with suppress(StreamrecError):
                broker.poll(later + 10 * MAX_OUTAGE_S)
                return True

        until(served, "the acknowledgement")
        broker.poll(later + 20 * MAX_OUTAGE_S)


def test_a_second_daemon_on_the_prefix_gives_way_and_changes_nothing(mosquitto, people, bridge_to):
    with bridge_to(mosquitto.address, cameras=["door"]) as bridge:
        before = settle(bridge, mosquitto)
        with pytest.raises(StreamrecError, match=r'its own "mqtt\.prefix"'):
            bridge_to(mosquitto.address, "second", cameras=["door"])
        assert settle(bridge, mosquitto) == before
    with pytest.raises(StreamrecError, match="another streamrec"):  # the first is only stopped
        bridge_to(mosquitto.address, "second", cameras=["shed"])
    people.forget("Ada")
    with pytest.raises(StreamrecError, match="another streamrec"):
        bridge_to(mosquitto.address, "second", cameras=["door"])
    assert mosquitto.retained().keys() == before.keys()


def test_a_daemon_that_has_moved_takes_its_prefix_along(mosquitto, bridge_to):
    with bridge_to(mosquitto.address, cameras=["door"]) as bridge:
        before = settle(bridge, mosquitto)
    with bridge_to(mosquitto.address, "moved", cameras=["door"]) as bridge:
        assert settle(bridge, mosquitto).keys() == before.keys()


def test_of_two_daemons_that_start_together_one_stays(mosquitto):
    with closing(broker_at(mosquitto)) as first, closing(broker_at(mosquitto, "second")) as second:
        first.retain({"a/camera/door": "first"})
        second.retain({"a/camera/door": "second"})
        with pytest.raises(StreamrecError, match="another streamrec"):
            until(lambda: second.poll(time.monotonic()))

        def mended():
            first.poll(time.monotonic())
            found = mosquitto.retained()
            return found["a/camera/door"] == found["a/owner"]["daemon"] == "first"

        until(mended)


def test_discovery_is_announced_again_at_home_assistants_birth(mosquitto, bridge_to):
    with bridge_to(mosquitto.address) as bridge:
        retained = settle(bridge, mosquitto)
        watcher = mosquitto.watch()
        watcher.publish("homeassistant/status", "online")
        settle(bridge, mosquitto, lambda _: len(watcher.payloads(STATUS)) == 2)
        assert sum(topic.endswith("/config") for topic in retained) == 2 * 4 + 2 * 6 + 2
        assert all(watcher.payloads(topic) == [same, same] for topic, same in retained.items())


def test_turning_discovery_off_removes_the_entities(mosquitto, bridge_to):
    with bridge_to(mosquitto.address) as bridge:
        assert "homeassistant" in str(settle(bridge, mosquitto))
    with bridge_to(mosquitto.address, discovery=False) as bridge:
        assert "streamrec/person/Ada" in settle(bridge, mosquitto, without("homeassistant"))


def test_a_gallery_that_cannot_be_read_for_now_clears_nobody(mosquitto, bridge_to, tmp_path):
    with bridge_to(mosquitto.address) as bridge:
        settle(bridge, mosquitto)
        (tmp_path / "people.db").write_text("half of a backup" * 100)
        settle(bridge, mosquitto, lambda found: found["streamrec/person/Ada"]["present"], a="Ada")


@pytest.mark.parametrize("typed", [PASSWORD, "se%23c%2Fr%40et%2550%20%C3%A9"])
def test_a_password_works_over_tls_as_typed_or_quoted(guarded, bridge_to, typed):
    url = f"mqtts://{USER}:{typed}@{guarded.address}"
    with bridge_to(url, ca_file=guarded.certificate) as bridge:
        assert "streamrec/person/Ada" in settle(bridge, guarded)


def test_a_ca_made_by_mosquittos_recipe_is_trusted(tmp_path, bridge_to):
    ca, files = certificate_by_recipe(tmp_path)
    with (
        Mosquitto(tmp_path, tls=files) as mosquitto,
        bridge_to(f"mqtts://localhost:{mosquitto.port}", ca_file=ca) as bridge,
    ):
        assert "streamrec/person/Ada" in settle(bridge, mosquitto)


def test_each_failure_to_connect_is_explained_without_the_password(guarded, bridge_to, tmp_path):
    login, trusted = f"{USER}:{PASSWORD}@{guarded.address}", {"ca_file": guarded.certificate}
    for url, keys, advice in [
        (f"mqtts://{USER}:r@et@{guarded.address}", trusted, "refused the login"),
        (f"mqtts://{guarded.address}", trusted, "refused the login"),
        (f"mqtt://{login}", {}, "write mqtts://"),
        (f"mqtts://{login}", {}, "is not trusted"),
        (f"mqtts://{login}", {"ca_file": certificate(tmp_path)[0]}, "is not trusted"),
        (f"mqtts://{login.replace('127.0.0.1', 'localhost')}", trusted, "Hostname mismatch"),
        (f"mqtts://{login}", {"ca_file": tmp_path / "people.db"}, "no PEM certificate"),
        (f"mqtts://{login}", {"password_file": tmp_path / "absent"}, "absent: No such file"),
    ]:
        with pytest.raises(StreamrecError, match=advice) as refusal:
            bridge_to(url, **keys)
        assert "r@et" not in str(refusal.value)
