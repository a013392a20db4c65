"""The section that says where Frigate is."""

import re
from dataclasses import dataclass, field
from typing import Annotated, Self
from urllib.parse import unquote

from pydantic import AfterValidator, Field, model_validator

from streamrec.config.values import Location, Name, Section

TLS_PORT = 8971  # Frigate's port with a login

# A password may hold any character, so it ends at the last @.
_URL = re.compile(
    r"(?:(?P<scheme>https?)://|(?!\w+://))(?:(?P<user>[^:]+)(?::(?P<password>.*))?@)?"
    r"(?P<host>[\w-]{1,63}(?:\.[\w-]{1,63})*\.?|\[[0-9a-f:.]+\])(?::(?P<port>[0-9]{1,5}))?"
    r"(?P<path>(?:/[\w.~%-]+)*?)(?:/api)?/?",
    re.IGNORECASE | re.DOTALL | re.ASCII,
)


@dataclass(frozen=True, slots=True)
class FrigateAddress:
    tls: bool
    host: str  # as in a URL
    port: int | None
    path: str  # under which a proxy serves it
    user: str
    password: str = field(repr=False)  # as typed

    @classmethod
    def parse(cls, url: str) -> Self:
        parts = _URL.fullmatch(url.strip())
        if not parts or parts["host"].isdecimal() or not 0 < int(parts["port"] or 1) < 65536:
            raise ValueError("expected http://HOST:5000, or https://USER:PASSWORD@HOST:8971")
        port = int(parts["port"]) if parts["port"] else None if parts["scheme"] else 5000
        tls = parts["scheme"].lower() == "https" if parts["scheme"] else port == TLS_PORT
        login = unquote(parts["user"] or ""), parts["password"] or ""
        return cls(tls, parts["host"].lower(), port, parts["path"], *login)

    def __str__(self) -> str:
        port = f":{self.port}" if self.port else ""
        return f"{'https' if self.tls else 'http'}://{self.host}{port}{self.path}"


def _without_login(url: str) -> str:
    if (address := FrigateAddress.parse(url)).user:
        raise ValueError("this address is given to browsers, so leave the login out")
    return str(address)


def _restream(url: str) -> str:
    if not re.fullmatch(r"rtsps?://(.*@)?[^/@]+/?", url, re.DOTALL):
        raise ValueError("expected rtsp://HOST:8554, or rtsp://USER:PASSWORD@HOST:8554")
    return url.removesuffix("/")


class Frigate(Section):
    url: Annotated[str, Field(repr=False)]
    password_file: Location | None = None
    ca_file: Location | None = None
    verify_tls: bool = True
    browser_url: Annotated[str, AfterValidator(_without_login)] | None = None
    restream: Annotated[str, AfterValidator(_restream)] | None = Field(default=None, repr=False)
    cameras: dict[Name, Name] = Field(default_factory=dict)  # its name for ours, if that differs

    shorthand = "url"

    @property
    def address(self) -> FrigateAddress:
        return FrigateAddress.parse(self.url)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        address = self.address
        if self.password_file and not address.user:
            raise ValueError('"password_file" needs a user in "url", as in https://user@host:8971')
        if address.user and not (address.password or self.password_file):
            raise ValueError('the user needs a password, in "url" or in "password_file"')
        if self.ca_file and not (address.tls and self.verify_tls):
            raise ValueError('"ca_file" needs https:// in "url", and no "verify_tls: false"')
        return self
