"""Where each thing is published, and the messages from which Home Assistant makes its entities."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import quote

from streamrec import __version__
from streamrec.client.subscriber import VISIT_TYPES
from streamrec.protocol.events import Unknown, Verdict

ONLINE, OFFLINE = "online", "offline"

Retained = dict[str, str]  # payloads by topic

Entity = tuple[str, str, dict[str, object]]  # its component, its id, and its options

# Home Assistant refuses a state of more than 255 characters.
_PEOPLE = "{{ (value_json.people | join(', '))[:255] or 'nobody' }}"
# A sighting that is withdrawn comes as an empty payload. "None" makes a sensor unknown, whereas a
# template that fails leaves it as it was.
_TIME = "{{ as_datetime(value_json.time | int).isoformat() if value else None }}"
_CAMERA = "{{ value_json.camera if value else None }}"


@dataclass(frozen=True, slots=True)
class Topics:
    prefix: str
    discovery_prefix: str

    @property
    def node(self) -> str:
        """Tells this daemon from others in Home Assistant."""
        return f"streamrec-{digest(self.prefix)[:12]}"

    @property
    def status(self) -> str:
        return f"{self.prefix}/status"

    @property
    def watching(self) -> str:
        return f"{self.prefix}/watching"

    @property
    def people(self) -> str:
        return f"{self.prefix}/people"

    @property
    def household(self) -> str:
        return f"{self.prefix}/household"

    @property
    def owner(self) -> str:
        return f"{self.prefix}/owner"

    @property
    def birth(self) -> str:
        """Where Home Assistant says that it has started."""
        return f"{self.discovery_prefix}/status"

    @property
    def owned(self) -> list[str]:
        """Filters that match whatever we may have retained for a person or a camera."""
        levels = "person", "camera", "seen", "home"
        return [self.config("+", "+"), *(f"{self.prefix}/{level}/+" for level in levels)]

    def event(self, kind: str, about: str) -> str:
        """`about` is the type that a gap is of, and otherwise the event's own."""
        return f"{self.prefix}/{'visit' if about in VISIT_TYPES else 'event'}/{kind}"

    def person(self, name: str) -> str:
        return f"{self.prefix}/person/{_level(name)}"

    def camera(self, name: str) -> str:
        return f"{self.prefix}/camera/{_level(name)}"

    def seen(self, name: str) -> str:
        return f"{self.prefix}/seen/{_level(name)}"

    def home(self, name: str) -> str:
        return f"{self.prefix}/home/{_level(name)}"

    def command(self, subject: str) -> str:
        return f"{self.prefix}/set/{subject}"

    def verdict(self, camera: str) -> str:
        return f"{self.prefix}/verdict/{_level(camera)}"

    def snapshot(self, camera: str) -> str:
        return f"{self.prefix}/snapshot/{_level(camera)}"

    def of_person(self, name: str) -> list[str]:
        """Their discovery, and their presence and whereabouts."""
        configs = [self.config(component, entity) for component, entity, _ in _person(self, name)]
        return [*configs, self.person(name), self.home(name)]

    def config(self, component: str, entity: str) -> str:
        return f"{self.discovery_prefix}/{component}/{self.node}/{entity}/config"


def digest(name: str) -> str:
    """Stands for a name where Home Assistant allows only ASCII letters and digits."""
    return hashlib.sha256(name.encode()).hexdigest()[:16]


def payload(**fields: object) -> str:
    return json.dumps(fields, ensure_ascii=False)


def verdict_payload(verdict: Verdict) -> str:
    """In the form that Home Assistant's event entity reads."""
    stranger = verdict.stranger if isinstance(verdict, Unknown) else None
    about = {key: getattr(verdict, key) for key in ("name", "camera", "time", "track", "visit")}
    return payload(event_type=verdict.type, stranger=stranger, **about)


def _level(name: str) -> str:
    """The name as typed, except for characters that a broker would read as syntax or refuse."""
    return "".join(c if c.isprintable() and c not in "/+#%" else quote(c, safe="") for c in name)


@lru_cache(maxsize=1)
def announcements(
    topics: Topics,
    people: frozenset[str],
    cameras: frozenset[str],
    snapshots: bool = False,
    commands: bool = True,
) -> Retained:
    entities = [entity for name in sorted(people) for entity in _person(topics, name)]
    entities += [entity for name in sorted(cameras) for entity in _camera(topics, name, snapshots)]
    entities += _household(topics)
    return {
        topics.config(component, entity): payload(
            unique_id=f"{topics.node}-{entity}",
            origin={"name": "streamrec", "sw_version": __version__},
            **options,
        )
        for component, entity, options in entities
        if commands or component != "switch"
    }


def _household(topics: Topics) -> Iterator[Entity]:
    own: dict[str, object] = {
        "device": _device(topics.node, topics.prefix),
        "availability": [{"topic": topics.status}],
        "state_topic": topics.household,
    }
    anyone = {"device_class": "presence", "value_template": _if_known("anyone_home", "ON", "OFF")}
    yield "binary_sensor", "anyone-home", own | anyone | {"name": "Anyone home"}
    switch = _switch("armed", topics.command("armed"), "mdi:bell")
    yield "switch", "armed", own | switch | {"name": "Armed"}


def _person(topics: Topics, name: str) -> Iterator[Entity]:
    entity, device = f"person-{digest(name)}", _device(topics.node, topics.prefix)
    options: dict[str, object] = {
        "name": name,
        "device": device,
        "availability": [{"topic": topics.status}, {"topic": topics.watching}],
        "availability_mode": "all",
        "state_topic": topics.person(name),
        **_flag("present", "occupancy"),
        **_attribute("cameras", topics.person(name)),
    }
    yield "binary_sensor", entity, options

    # A `person` takes a router's "home" before a phone's location, and that before its "not_home".
    tracker: dict[str, object] = {
        "name": name,
        "device": device,
        "availability": [{"topic": topics.status}],
        "state_topic": topics.home(name),
        "source_type": "router",
        "value_template": _if_known("home", "home", "not_home"),
    }
    yield "device_tracker", f"{entity}-home", tracker

    # These stay true while the daemon is away, so they stay available.
    last: dict[str, object] = {"device": device, "state_topic": topics.seen(name)}
    when = {"name": f"{name} last seen", "device_class": "timestamp", "value_template": _TIME}
    yield "sensor", f"{entity}-time", last | when
    where = {"name": f"{name} last camera", "value_template": _CAMERA}
    yield "sensor", f"{entity}-camera", last | where | {"icon": "mdi:cctv"}


def _camera(topics: Topics, name: str, snapshots: bool) -> Iterator[Entity]:
    state, entity = topics.camera(name), f"camera-{digest(name)}"
    own: dict[str, object] = {
        "device": _device(f"{topics.node}-{entity}", f"{topics.prefix} {name}"),
        "availability": [{"topic": topics.status}],
        "state_topic": state,
    }
    link = {"name": "Stream", "entity_category": "diagnostic", **_flag("up", "connectivity")}
    unpaused = {"topic": state, "value_template": _choice("paused", OFFLINE, ONLINE)}
    yield "binary_sensor", f"{entity}-up", own | link | _available_if(topics, unpaused)
    switch = _switch("paused", topics.command(f"paused/{_level(name)}"), "mdi:cctv-off")
    yield "switch", f"{entity}-paused", own | switch | {"name": "Paused"}
    verdicts = {"state_topic": topics.verdict(name), "event_types": ["identified", "unknown"]}
    yield "event", f"{entity}-face", own | verdicts | {"name": "Face"}
    if snapshots:
        image = {"name": "Snapshot", "image_topic": topics.snapshot(name), "device": own["device"]}
        yield "image", f"{entity}-snapshot", image

    # A camera that is down or paused cannot say that the room is empty.
    is_up = {"topic": state, "value_template": _choice("up", ONLINE, OFFLINE)}
    own |= _available_if(topics, is_up)
    for key, label in ("occupied", "Anyone"), ("stranger", "Stranger"):
        yield "binary_sensor", f"{entity}-{key}", own | {"name": label, **_flag(key, "occupancy")}
    people = {"name": "People", "value_template": _PEOPLE, **_attribute("people", state)}
    yield "sensor", f"{entity}-people", own | people


def _device(identifier: str, name: str) -> dict[str, object]:
    return {"identifiers": [identifier], "name": name, "sw_version": __version__}


def _available_if(topics: Topics, condition: dict[str, str]) -> dict[str, object]:
    return {"availability": [{"topic": topics.status}, condition], "availability_mode": "all"}


def _switch(key: str, command: str, icon: str) -> dict[str, str]:
    return {"command_topic": command, "value_template": _choice(key, "ON", "OFF"), "icon": icon}


def _flag(key: str, device_class: str) -> dict[str, str]:
    return {"device_class": device_class, "value_template": _choice(key, "ON", "OFF")}


def _choice(key: str, yes: str, no: str) -> str:
    return f"{{{{ '{yes}' if value_json.{key} else '{no}' }}}}"


def _if_known(key: str, yes: str, no: str) -> str:
    """Home Assistant shows "None" as unknown."""
    value = f"value_json.{key}"
    return f"{{{{ 'None' if {value} is none else '{yes}' if {value} else '{no}' }}}}"


def _attribute(key: str, topic: str) -> dict[str, str]:
    template = f"{{{{ {{'{key}': value_json.{key}}} | tojson }}}}"
    return {"json_attributes_topic": topic, "json_attributes_template": template}
