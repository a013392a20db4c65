"""Where each thing is published, whatever its name."""

import hashlib
import json
from dataclasses import dataclass
from urllib.parse import quote

ONLINE, OFFLINE = "online", "offline"

Retained = dict[str, str]  # payloads by topic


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
    def owner(self) -> str:
        return f"{self.prefix}/owner"

    @property
    def birth(self) -> str:
        """Where Home Assistant says that it has started."""
        return f"{self.discovery_prefix}/status"

    @property
    def owned(self) -> list[str]:
        """Filters that match whatever we may have retained for a person or a camera."""
        return [self.config("+", "+"), f"{self.prefix}/person/+", f"{self.prefix}/camera/+"]

    def event(self, kind: str) -> str:
        return f"{self.prefix}/event/{kind}"

    def person(self, name: str) -> str:
        return f"{self.prefix}/person/{_level(name)}"

    def camera(self, name: str) -> str:
        return f"{self.prefix}/camera/{_level(name)}"

    def of_person(self, name: str) -> tuple[str, str]:
        """Their discovery, and their state."""
        return self.config("binary_sensor", person_entity(name)), self.person(name)

    def config(self, component: str, entity: str) -> str:
        return f"{self.discovery_prefix}/{component}/{self.node}/{entity}/config"


def digest(name: str) -> str:
    """Stands for a name where Home Assistant allows only ASCII letters and digits."""
    return hashlib.sha256(name.encode()).hexdigest()[:16]


def person_entity(name: str) -> str:
    return f"person-{digest(name)}"


def payload(**fields: object) -> str:
    return json.dumps(fields, ensure_ascii=False)


def _level(name: str) -> str:
    """The name as typed, but for what a broker would read as syntax or refuse."""
    return "".join(c if c.isprintable() and c not in "/+#%" else quote(c, safe="") for c in name)
