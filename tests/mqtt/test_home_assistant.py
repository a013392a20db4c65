"""What Home Assistant makes of our templates. It renders them with Jinja."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

from streamrec.mqtt.topics import Topics, announcements

jinja2 = pytest.importorskip("jinja2", reason="needs the test extra")

TOPICS = Topics("streamrec", "homeassistant")
BLUEPRINT = Path(__file__).parents[2] / "examples" / "stranger_at_the_door.yaml"
NOW = 1_800_000_007


def render(template, **names):
    return jinja2.Template(template, undefined=jinja2.StrictUndefined).render(names)


def at(time):
    return datetime.fromtimestamp(time, UTC)


def test_a_last_sighting_that_is_withdrawn_becomes_unknown():
    entities = map(json.loads, announcements(TOPICS, frozenset(["Ada"]), frozenset()).values())
    templates = [e["value_template"] for e in entities if e["state_topic"] == TOPICS.seen("Ada")]
    seen = {"time": NOW + 0.5, "camera": "door"}
    states = [render(t, value=json.dumps(seen), value_json=seen, as_datetime=at) for t in templates]
    assert states == ["2027-01-15T08:00:07+00:00", "door"]
    assert [render(t, value="", as_datetime=at) for t in templates] == ["None", "None"]


def run_blueprint(snapshot, taken, now=NOW):
    """The file that it saves before it waits, if any, and the notification's data."""
    blueprint = yaml.load(BLUEPRINT.read_text(), yaml.BaseLoader)
    names = {"snapshot": snapshot, "media_folder": "/media", "now": lambda: at(now)}
    names |= {"states": lambda _: taken, "as_timestamp": lambda time, default: time or default}
    for key in "has_picture", "file":
        names[key] = yaml.safe_load(render(blueprint["variables"][key], **names))
    save, *_, notify = blueprint["actions"]
    saved = render(save["if"], **names) == "True" and save["then"][0]["data"]["filename"]
    return saved and render(saved, **names), yaml.safe_load(render(notify["data"]["data"], **names))


def test_the_blueprint_gives_each_visitor_a_picture_of_their_own():
    (file, data), (later, _) = (run_blueprint("image.door", t, t) for t in (NOW, NOW + 1))
    assert file != later
    assert data == {"image": file.replace("/media", "/media/local"), "ttl": 0, "priority": "high"}


@pytest.mark.parametrize(
    ("snapshot", "taken"), [("", None), ("image.door", None), ("image.door", NOW - 600)]
)
def test_without_a_fresh_picture_the_blueprint_sends_none_and_wakes_the_phone(snapshot, taken):
    assert run_blueprint(snapshot, taken) == (False, {"ttl": 0, "priority": "high"})
