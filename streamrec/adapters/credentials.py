"""Reads and writes secrets: CURVE keys, in ZeroMQ's certificate format, and passwords."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

import zmq

from streamrec.adapters.bus import Keys
from streamrec.errors import StreamrecError

if TYPE_CHECKING:
    import ssl

_Z85 = re.compile(rb"[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}")


def create_keys(stem: Path) -> tuple[Path, Path]:
    """Write a new pair, and return the public and the secret file."""
    from zmq.auth import create_certificates

    public, secret = Path(f"{stem}.key"), Path(f"{stem}.key_secret")
    for file in (public, secret):
        if file.exists():
            raise StreamrecError(f"{file}: exists already. Remove it, or choose another name.")
    stem.parent.mkdir(parents=True, exist_ok=True)
    os.close(os.open(secret, os.O_CREAT | os.O_EXCL, 0o600))
    create_certificates(stem.parent, stem.name)
    return public, secret


def fresh_keys() -> Keys:
    """A pair that is never written down, and admits only those who share it."""
    public, secret = zmq.curve_keypair()
    return Keys(public, secret, public, frozenset([public]))


def load_keys(own: Path, server: Path | None = None, clients: Iterable[Path] = ()) -> Keys:
    """A host always admits itself, and is its own server unless another is named."""
    public, secret = _read(own)
    if not secret:
        raise StreamrecError(f"{own}: holds no secret key. Name the file ending in .key_secret.")
    admitted = frozenset([public, *(_read(file)[0] for file in clients)])
    return Keys(public, secret, _read(server)[0] if server else public, admitted)


def _read(file: Path) -> tuple[bytes, bytes | None]:
    from zmq.auth import load_certificate  # brings in asyncio, which is slow to import

    try:
        pair = load_certificate(file)
    except OSError as error:
        raise StreamrecError(f"{file}: {error.strerror or 'no such key file'}") from None
    except (ValueError, IndexError):
        pair = b"", None
    if not all(key is None or _Z85.fullmatch(key) for key in pair):
        raise StreamrecError(f"{file}: not a key file. Make one with `streamrec keys`.")
    return pair


def passwords(typed: str, file: Path | None) -> list[str]:
    """The passwords to try, from a file or else a URL. In a URL, `%50` may mean `P`, or itself."""
    if not file:
        return list(dict.fromkeys([unquote(typed), typed]))
    return [read_secret(file)]


def read_secret(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise StreamrecError(f"{file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise StreamrecError(f"{file}: this is not text. Save it as UTF-8.") from None


def tls_context(ca_file: Path | None) -> "ssl.SSLContext":
    import ssl  # slow to import, and seldom needed

    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        problem = "no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise StreamrecError(f"{ca_file}: {problem}") from None
    # From 3.13, Python demands extensions that certificates made by Mosquitto's recipe lack.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
