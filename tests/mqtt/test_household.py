"""Who is home and the switches, between a real daemon and a real mosquitto."""

import json

import pytest

from harness.daemon import Daemon, looped, until
from harness.mosquitto import Mosquitto
from streamrec.gallery import Gallery
from tests.mqtt.test_home_assistant import render


@pytest.fixture
def mosquitto(tmp_path):
    with Mosquitto(tmp_path) as mosquitto:
        yield mosquitto


def shown(retained, component, name):
    """The state that Home Assistant would give the entity."""
    (entity,) = (e for t, e in retained.items() if f"/{component}/" in t and e["name"] == name)

    def value(topic, template):
        return render(template, value_json=retained[topic]) if template else retained[topic]

    if any(value(s["topic"], s.get("value_template")) != "online" for s in entity["availability"]):
        return "unavailable"
    return value(entity["state_topic"], entity["value_template"])


def test_commands_are_obeyed_once_and_the_entities_follow(tmp_path, gallery, clip, mosquitto):
    def expect(component, name, state):
        until(lambda: shown(mosquitto.retained(), component, name) == state, f"{name}: {state}")

    with Gallery(gallery) as opened:
        opened.add("AC/DC", [])
    watcher = mosquitto.watch()
    watcher.publish("streamrec/set/armed", "OFF", retain=True)  # from long ago
    cameras = {"a/#": looped(clip) | {"indoors": True}}
    keys = {"gallery": gallery, "cameras": cameras, "mqtt": mosquitto.address, "liveness": False}
    with Daemon(tmp_path, **keys) as daemon:
        until(lambda: watcher.latest("streamrec/status") == "online")
        expect("device_tracker", "Carl", "home")
        expect("device_tracker", "AC/DC", "None")
        expect("binary_sensor", "Anyone home", "ON")
        assert "streamrec/set/armed" not in mosquitto.retained()

        rubbish = {"armed": b"\xff" * 10**6, "home/Nobody": "home", "home/%00": "home", "": "on"}
        for subject, text in (rubbish | {"paused/attic": "ON", "home/Carl": "Work"}).items():
            watcher.publish(f"streamrec/set/{subject}", text)
        (switch,) = (e for e in mosquitto.retained().values() if "mdi:cctv-off" in str(e))
        watcher.publish(switch["command_topic"], "ON")
        expect("switch", "Paused", "ON")
        assert daemon.log.count("mqtt: the command") == 6 and not daemon.worker("mqtt").restarts
        assert all(state["armed"] for state in watcher.payloads("streamrec/household"))
        for name in "Anyone", "Stranger", "Stream", "Carl":
            expect("binary_sensor", name, "unavailable")
        assert watcher.latest("streamrec/camera/a%2F%23")["occupied"] is None

        watcher.publish("streamrec/set/home/carl", " Away\n")
        watcher.publish("streamrec/set/home/AC%2FDC", "not_home")
        watcher.publish("streamrec/set/armed", "off")
        expect("switch", "Armed", "OFF")
        expect("device_tracker", "Carl", "not_home")
        expect("binary_sensor", "Anyone home", "OFF")

        with Gallery(gallery) as opened:
            opened.forget("AC/DC")
        until(lambda: "AC" not in json.dumps(mosquitto.retained()), "the name to go")

        daemon.reload(mqtt={"broker": mosquitto.address, "commands": False})
        until(lambda: not any("/switch/" in topic for topic in mosquitto.retained()))
        watcher.publish("streamrec/set/armed", "ON")
        with Gallery(gallery) as opened:
            opened.add("Ada", [])
        until(lambda: watcher.latest("streamrec/home/Ada"))
        assert daemon.stop() == 0
        assert not watcher.latest("streamrec/household")["armed"]
