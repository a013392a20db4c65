"""The tokens, and the links that open the page or one picture.

Only the owner's token is stored. The read-only token and the signatures of picture links are keyed
hashes of it, so they do not reveal it, and revoking it revokes them all.
"""

import hmac
import os
import re
import secrets
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal
from urllib.parse import urlencode

from streamrec.config import Config
from streamrec.errors import StreamrecError

LINK_LIFE_S = 3600

Picture = Literal["face", "snapshot"]


def link(config: Config, read_only: bool = False) -> str:
    """The page's URL with a token. It holds before the daemon starts, and after restarts."""
    origin, owners = _origin(config), token(config)
    # A browser sends no fragment to any server, so it is in no log and no Referer.
    return f"{origin}/#token={read_only_token(owners) if read_only else owners}"


def picture_link(
    config: Config,
    track: str,
    picture: Picture = "snapshot",
    seconds: float = LINK_LIFE_S,
    asked_at: str = "",
) -> str:
    """A URL that gives this one JPEG to whoever has it, for so many seconds.

    `asked_at` is the host and port at which a client has reached the server.
    """
    origin, expires = _origin(config, asked_at), str(round(time.time() + seconds))
    signed = signature(token(config), picture, track, expires)
    query = urlencode({"track": track, "expires": expires, "signature": signed})
    return f"{origin}/pictures/{picture}.jpg?{query}"


def read_only_token(owners: str) -> str:
    return signature(owners, "read-only")


def signature(owners: str, *fields: str) -> str:
    return hmac.new(owners.encode(), ascii(fields).encode(), "sha256").hexdigest()


def matches(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


def token(config: Config) -> str:
    """Made when it is first asked for, and kept beside the gallery."""
    path = config.gallery.with_name(f"{config.gallery.name}.token")
    try:
        if not path.exists():
            _create(path)
        mode, found = path.stat().st_mode, path.read_text(errors="replace").strip()
    except OSError as error:
        raise StreamrecError(
            f"{path}: {error.strerror}. The daemon's user must be able to keep the token there."
        ) from None
    if mode & 0o077:
        raise StreamrecError(f"{path}: other users can read it. Delete it to get a new token.")
    if not re.fullmatch(r"[\w-]{32,}", found, re.ASCII):
        raise StreamrecError(f"{path}: this is not a token. Delete it to get a new one.")
    return found


def _create(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        print(secrets.token_urlsafe(32), file=draft, flush=True)
        os.fsync(draft.fileno())
        with suppress(FileExistsError):  # of two that start at once, the first one's counts
            os.link(draft.name, path)


def _origin(config: Config, asked_at: str = "") -> str:
    if not config.web:
        raise StreamrecError('the web page is off. Add "web: true" to the config.')
    if asked_at and config.web.is_anywhere:
        return f"http://{asked_at}"
    return config.web.origin
