"""The `mqtt` and `metrics` keys, as people type them."""

import pytest

from streamrec.config import load
from streamrec.errors import StreamrecError


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "streamrec.yaml").write_text(text)
        return load(tmp_path / "streamrec.yaml")

    return read


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("true", "mqtt://localhost:1883"),
        ("localhost", "mqtt://localhost:1883"),
        ("mqtt://localhost", "mqtt://localhost:1883"),
        ("hub.example:1884", "mqtt://hub.example:1884"),
        ("mqtts://me:se#c/r@et@hub.example/", "mqtts://hub.example:8883"),
        ("{broker: 'mqtt://[::1]:99', hold: 0}", "mqtt://[::1]:99"),
    ],
)
def test_a_host_or_a_url_is_enough_for_mqtt(read, given, meant):
    config = read(f"mqtt: {given}")
    assert str(config.mqtt.address) == meant
    assert "r@et" not in repr(config) + repr(config.mqtt.address)


def test_metrics_listen_on_loopback_unless_told_otherwise(read):
    assert read("metrics: true").metrics.host == read("metrics: 9000").metrics.host == "127.0.0.1"
    assert dict(read("metrics: '[::]:9000'").metrics) == {"host": "::", "port": 9000}


@pytest.mark.parametrize("text", ["{}", "mqtt: false\nmetrics: off", "mqtt:\nmetrics:"])
def test_both_are_off_unless_asked_for(read, text):
    assert read(text).mqtt is read(text).metrics is None


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("mqtt: http://me:secret@hub", "mqtt: expected HOST"),
        ("mqtt: mqtt://me:secret", "mqtt: expected HOST"),
        ("mqtt: me:secret@hub:70000", "mqtt: expected HOST"),
        ("mqtt: 1883", "mqtt: expected HOST"),
        ("mqtt: {password: secret}", 'Did you mean "password_file"'),
        ("mqtt: {password_file: file}", "needs a user"),
        ("mqtt: {broker: 'me:secret@hub', ca_file: file}", "mqtts://"),
        ("mqtt: {prefix: 'home/#'}", "mqtt.prefix: expected"),
        ("metrics: please", "metrics: expected true, PORT or HOST:PORT"),
    ],
)
def test_a_mistake_is_explained_without_the_password(read, text, advice):
    with pytest.raises(StreamrecError, match=advice) as refusal:
        read(text)
    assert "secret" not in str(refusal.value)
