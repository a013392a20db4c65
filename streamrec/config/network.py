"""The sections that say where a daemon listens and what it connects to."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import unquote

from pydantic import (
    AfterValidator,
    Field,
    IPvAnyAddress,
    ValidationInfo,
    model_validator,
)

from streamrec.config.values import Location, Seconds, Section, beside_config

_TCP = re.compile(r"tcp://(\*|[\w.-]+|\[[0-9a-fA-F:.]+\]):(?P<port>[0-9]{1,5})")

_HEAD = re.compile(r"([\w.-]+|\[[0-9a-fA-F:.]+\]):(?P<port>[0-9]{1,5})")

# A password may hold any character, so it ends at the last @.
_URL = re.compile(
    r"(?:mqtt(?P<tls>s)?://|(?!\w+://))(?:(?P<user>[^:]+)(?::(?P<password>.*))?@)?"
    r"(?P<host>[\w-]{1,63}(?:\.[\w-]{1,63})*\.?|\[[0-9a-f:.]+\])(?::(?P<port>[0-9]{1,5}))?/?",
    re.IGNORECASE | re.DOTALL,
)


def _endpoint(given: str, info: ValidationInfo) -> str:
    if (tcp := _TCP.fullmatch(given)) and 0 < int(tcp["port"]) < 65536:
        return given.replace("//localhost:", "//127.0.0.1:")  # ZeroMQ cannot bind to a name
    path = given.removeprefix("ipc://")
    if not path or "://" in path or re.fullmatch(r"@.*|[^/]*:[0-9]+", path):
        raise ValueError("expected the path of a socket, ipc://PATH or tcp://HOST:PORT")
    return f"ipc://{os.path.normpath(beside_config(Path(path), info))}"


Endpoint = Annotated[str, AfterValidator(_endpoint)]


class Listener(Section):
    """Where a stage takes its input."""

    endpoint: Endpoint
    key: Location | None = None  # its host's public key, if that is another host

    shorthand = "endpoint"


class Hosts(Section):
    estimators: tuple[Listener, ...] = ()
    matcher: Listener | None = None
    secret_key: Location | None = None
    events_key: Location | None = None
    senders: tuple[Location, ...] = ()
    subscribers: tuple[Location, ...] = ()

    @property
    def several(self) -> bool:
        """Whether frames may come from another machine."""
        return bool(self.estimators or self.matcher)


def _address(given: str) -> str:
    # Given anything else, Ray would start a cluster of its own, or go through a proxy.
    if given == "auto" or ((head := _HEAD.fullmatch(given)) and 0 < int(head["port"]) < 65536):
        return given
    raise ValueError('expected HOST:PORT of a Ray cluster\'s head, or "auto"')


class Ray(Section):
    address: Annotated[str, AfterValidator(_address)]
    camera_cpus: Annotated[float, Field(ge=0.001, le=1)] = 0.1

    shorthand = "address"


def _origin(url: str) -> str:
    if not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:[0-9]{1,5})?/?", url):
        raise ValueError("expected a URL with no path, such as https://cameras.example.org")
    return url.lower().removesuffix("/")


class Web(Section):
    host: IPvAnyAddress = Field(default="127.0.0.1", validate_default=True)
    port: Annotated[int, Field(ge=1, le=65535)] = 8750
    url: Annotated[str, AfterValidator(_origin)] | None = None  # as a browser reaches it

    shorthand = "port"

    @property
    def is_anywhere(self) -> bool:
        """Whether `origin` is only one of the ways in, and no good on another machine."""
        return self.host.is_unspecified and not self.url

    @property
    def origin(self) -> str:
        host = "127.0.0.1" if self.host.version == 4 else "::1"
        host = host if self.host.is_unspecified else str(self.host)
        return self.url or f"http://{f'[{host}]' if ':' in host else host}:{self.port}"


class Metrics(Section):
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=1, le=65535)] = 9478

    @model_validator(mode="before")
    @classmethod
    def _address_alone(cls, given: Any) -> Any:
        if not isinstance(given, str | int):
            return given
        host, _, port = str(given).rpartition(":")
        if not port.isdecimal():
            raise ValueError("expected true, PORT or HOST:PORT")
        return {"host": host.strip("[]"), "port": port} if host else {"port": port}


@dataclass(frozen=True, slots=True)
class BrokerAddress:
    host: str
    port: int
    tls: bool
    user: str
    password: str = field(repr=False)  # as typed

    @classmethod
    def parse(cls, url: str) -> Self:
        parts = _URL.fullmatch(url)
        if not parts or parts["host"].isdecimal() or not 0 < int(parts["port"] or 1) < 65536:
            raise ValueError("expected HOST, or mqtt://USER:PASSWORD@HOST:PORT (mqtts:// for TLS)")
        tls = bool(parts["tls"])
        port = int(parts["port"] or (8883 if tls else 1883))
        user, password = unquote(parts["user"] or ""), parts["password"] or ""
        return cls(parts["host"].strip("[]"), port, tls, user, password)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"


def _prefix(given: str) -> str:
    given = given.rstrip("/")
    if not (re.fullmatch(r"[^$+#][^+#]{0,199}", given) and given.isprintable()):
        raise ValueError('expected the start of a topic, such as "home/faces", without + # or $')
    return given


Prefix = Annotated[str, AfterValidator(_prefix)]


class Mqtt(Section):
    broker: Annotated[str, Field(repr=False)] = "localhost"
    password_file: Location | None = None
    ca_file: Location | None = None
    prefix: Prefix = "streamrec"
    hold: Seconds = 30.0
    stranger_hold: Seconds | None = None  # in place of `hold`
    snapshots: bool = False
    resume: bool = True
    commands: bool = True
    discovery: bool = True
    discovery_prefix: Prefix = "homeassistant"

    @property
    def address(self) -> BrokerAddress:
        return BrokerAddress.parse(self.broker)

    shorthand = "broker"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        address = self.address
        if self.password_file and not address.user:
            raise ValueError('"password_file" needs a user in "broker", as in mqtt://user@host')
        if self.ca_file and not address.tls:
            raise ValueError('"ca_file" is for TLS. Start "broker" with mqtts://')
        if self.prefix == self.discovery_prefix:
            raise ValueError('"prefix" must differ from "discovery_prefix"')
        return self
