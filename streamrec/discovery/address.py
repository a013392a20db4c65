"""Where a camera is asked, with what login, and what is found there."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from streamrec.config import Camera
from streamrec.errors import Fault, StreamrecError
from streamrec.video.address import spellings, split_path

_EXPECTED = "expected a camera's address as HOST or HOST:PORT, with USER@ before it for a login"


@dataclass(frozen=True, slots=True)
class Address:
    host: str
    port: int | None = None
    user: str = ""
    password: str = field(default="", repr=False)  # exactly, with no percent-encoding

    def __post_init__(self) -> None:
        if not _is_host(self.host) or not (self.port is None or 0 < self.port < 2**16):
            raise StreamrecError(_EXPECTED)  # what was typed may hold a password

    def __str__(self) -> str:
        return f"{self.bracketed_host}:{self.port}" if self.port else self.bracketed_host

    @property
    def bracketed_host(self) -> str:
        return f"[{self.host}]" if ":" in self.host else self.host

    def url(self, scheme: str, port: int | None, path: str = "") -> str:
        """On this host, with the user but no password."""
        user = f"{quote(self.user, safe='')}@" if self.user else ""
        return f"{scheme}://{user}{self.bracketed_host}{f':{port}' if port else ''}{path}"

    def with_password(self, url: str) -> str:
        """One of its own URLs, ready to be opened."""
        return url.replace("@", f":{quote(self.password, safe='')}@", 1) if self.user else url

    def needs_login(self) -> StreamrecError:
        remedy = f"Run `streamrec discover USER@{self}`, with your user name on that camera."
        return StreamrecError(Fault("login", str(self), "the camera needs a login", remedy))


@dataclass(frozen=True, slots=True)
class FoundCamera:
    """Its URLs lack the password, which `address.with_password` adds."""

    address: Address  # where it answered
    source: str  # with a `fault`, only the host
    substream: str | None = None
    name: str = ""  # as it announces itself
    fault: Fault | None = None


def parse_addresses(text: str, password_file: Path | None = None) -> list[Address]:
    """Reads [USER[:PASSWORD]@]HOST[:PORT], or such a URL: one for each way to read the password."""
    url = "rtsp://" + re.sub(r"^(rtsp|http)://", "", text.strip(), flags=re.IGNORECASE)
    if split_path(url)[1] not in ("", "/"):
        raise StreamrecError(f"{_EXPECTED}, and no path")
    try:
        readings = map(urlsplit, spellings(Camera(source=url, password_file=password_file)))
        return [
            Address(u.hostname or "", u.port, unquote(u.username or ""), unquote(u.password or ""))
            for u in readings
        ]
    except ValueError:
        raise StreamrecError(_EXPECTED) from None


def _is_host(host: str) -> bool:
    labels = host.removesuffix(".").split(".")
    is_name = all(re.fullmatch(r"[\w-]{1,63}", label, re.ASCII) for label in labels)
    return is_name or bool(re.fullmatch(r"[\da-fA-F]*:[\da-fA-F:.]+", host))
