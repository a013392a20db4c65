"""The token, and the link that carries it."""

import os
import re
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from streamrec.config import Config
from streamrec.errors import StreamrecError


def link(config: Config) -> str:
    """The page's URL with its token. It holds before the daemon starts, and after restarts."""
    if not config.web:
        raise StreamrecError('the web page is off. Add "web: true" to the config.')
    # A browser sends no fragment to any server, so it is in no log and no Referer.
    return f"{config.web.origin}/#token={token(config)}"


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
