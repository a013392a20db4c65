"""The URLs of cameras, brokers and services: what the page may see of one, and which it may set."""

import re
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import quote, unquote

from streamrec.config.frigate import FrigateAddress
from streamrec.config.network import BrokerAddress
from streamrec.errors import StreamrecError
from streamrec.video.address import SECRET_IN_PATH, shown, split_login, split_path

HIDDEN = "…"

# Apprise also has services that run programs or talk to the desktop, and options that name files.
SERVICES = (
    "ntfy", "pover", "tgram", "discord", "mailto", "json", "form", "gotify", "slack", "matrix",
    "signal", "hassio", "pbul", "mmost",
)  # fmt: skip
OPTIONS = (
    "to", "cc", "bcc", "from", "name", "smtp", "user", "pass", "token", "auth", "mode", "verify",
    "priority", "sound", "silent", "topic", "thread", "tags", "click",
)  # fmt: skip

_IN_THE_FILE = "Anything else can be set only in the config file."


class Url(NamedTuple):
    """The user and the password are as a URL spells them."""

    origin: str = ""
    path: str = ""
    user: str = ""
    password: str = ""

    def __str__(self) -> str:
        login = f"{self.user}{self.password and ':'}{self.password}@" if self.user else ""
        return self.origin.replace("://", f"://{login}", 1) + self.path

    @property
    def public(self) -> str:
        return self.origin + SECRET_IN_PATH.sub(HIDDEN, self.path)


def camera_url(source: str) -> Url:
    """A file or a device is all `origin`."""
    if "://" not in source:
        return Url(shown(source))
    return Url(shown(source), split_path(source)[1], *split_login(source)[1:])


def server_url(kind: type[BrokerAddress | FrigateAddress], url: str) -> Url:
    try:
        address = kind.parse(url)
    except ValueError as error:
        raise StreamrecError(f"the address: {error}") from None
    return Url(str(address), "", quote(address.user, safe=""), address.password)


def public_service(url: str) -> str:
    """All of a service's URL is its password."""
    scheme = re.match(r"\w+://", url)
    return f"{scheme[0] if scheme else ''}{HIDDEN}"


def require_camera(url: str) -> None:
    """FFmpeg's other protocols read files, or listen."""
    if not (re.fullmatch(r"(rtsp|http)s?://[^/].*", url, re.IGNORECASE) and url.isprintable()):
        raise StreamrecError(
            "a camera's address must start with rtsp://, rtsps://, http:// or https://. "
            + _IN_THE_FILE
        )


def require_service(url: object) -> None:
    if not isinstance(url, str) or not re.fullmatch(rf"({'|'.join(SERVICES)})s?://\S+", url):
        raise StreamrecError(
            f"a service's URL must start like ntfys://, with one of: {', '.join(SERVICES)}. "
            f"For a webhook, write jsons:// in place of https://. {_IN_THE_FILE}"
        )
    options = re.findall(r"[^?&;]+", url.partition("?")[2])
    is_webhook = url.startswith(("json", "form"))  # which passes its options on, and reads no file
    if not is_webhook and any(option.partition("=")[0] not in OPTIONS for option in options):
        raise StreamrecError(
            f"a service's URL may have these options: {', '.join(OPTIONS)}. {_IN_THE_FILE}"
        )


def with_login(
    parse: Callable[[str], Url], url: str, stored: Url, user: str | None, password: str | None
) -> str:
    """What is not given comes from the URL, or else from the stored one, if that is on its host."""
    new = parse(url)
    name = (new.user or stored.user) if user is None else quote(user, safe="")
    secret = new.password if password is None else quote(password, safe="")
    if name and stored.password and password is None and not new.password:
        if (new.origin, unquote(name)) != (stored.origin, unquote(stored.user)):
            raise needs_password()
        secret = stored.password
    if secret and not name and not new.user:
        raise StreamrecError("a password needs a user name")
    wanted = new._replace(user=name, password=name and secret)
    if parse(str(wanted)) != wanted:  # an @ in the path would pass for the end of the password
        raise StreamrecError("this address can be read in two ways. Write each @ in it as %40.")
    return str(wanted)


def needs_password() -> StreamrecError:
    return StreamrecError("type the password again, since the host or the user has changed")
