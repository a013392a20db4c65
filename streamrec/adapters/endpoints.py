"""Where each socket of a daemon is, and who may use it. All follow from the config."""

import fcntl
import hashlib
import ipaddress
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from streamrec.adapters import credentials
from streamrec.adapters.bus import Address
from streamrec.config import Config, folders
from streamrec.config.network import Listener
from streamrec.errors import StreamrecError

MAX_PATH_BYTES = 107  # in the address of a Unix socket
_LONGEST_NAME = "estimator-256.status"

Wiring = Mapping[str, Address]  # by name, the private sockets that other machines must reach


class Endpoints:
    def __init__(self, config: Config, wiring: Wiring | None = None) -> None:
        self._config, self._hosts, self._wiring = config, config.hosts, wiring or {}
        self.estimators = len(config.hosts.estimators) or config.estimators
        self.folder = _private_folder(config.events)

    def events(self) -> Address:
        return self._address(self._config.events, self._hosts.events_key, self._hosts.subscribers)

    def crops(self, estimator: int) -> Address:
        """Estimators are numbered from 1."""
        listed = self._hosts.estimators
        return self._stage(listed[estimator - 1] if listed else None, f"crops-{estimator}")

    def models(self) -> Address:
        return self._stage(self._hosts.matcher, "models")

    def private(self, name: str) -> Address:
        return self._wiring.get(name) or Address(f"ipc://{self.folder / name}")

    @contextmanager
    def claim(self, role: str) -> Iterator[None]:
        """Be the only one in this role. ZeroMQ would let a second bind take a socket over."""
        self._make_folder()
        with (self.folder / f"{role}.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise StreamrecError(
                    f"another streamrec is already running on {self._config.events}. "
                    'Stop it, or give this one its own "events" endpoint in the config.'
                ) from None
            yield

    def _make_folder(self) -> None:
        self.folder.parent.mkdir(0o711, parents=True, exist_ok=True)
        self.folder.mkdir(0o700, exist_ok=True)
        # In a folder such as /tmp, someone else may have got there first.
        owner, above = self.folder.lstat().st_uid, self.folder.parent.stat()
        planted = self.folder.parent.name == folders.under_tmp().name and above.st_uid != owner
        if owner != os.geteuid() or planted:
            raise StreamrecError(
                f"{self.folder}: it or its parent belongs to another user. "
                'Run as that user, or set "events" in the config to a path of your own.'
            )
        self.folder.chmod(0o700)

    def _stage(self, listener: Listener | None, otherwise: str) -> Address:
        if not listener:
            return self.private(otherwise)
        return self._address(listener.endpoint, listener.key, self._hosts.senders)

    def _address(self, endpoint: str, server: Path | None, clients: tuple[Path, ...]) -> Address:
        if path := Address(endpoint).path:
            if not _fits(path):
                raise StreamrecError(
                    f"{path}: the path of a socket can have at most {MAX_PATH_BYTES} bytes. "
                    "Name a shorter one in the config."
                )
        elif self._hosts.secret_key:
            return Address(endpoint, credentials.load_keys(self._hosts.secret_key, server, clients))
        elif not _is_loopback(endpoint):
            raise StreamrecError(
                f"{endpoint} reaches beyond this machine, so it needs keys. "
                'Make them with `streamrec keys`, and set "hosts.secret_key" in the config.'
            )
        return Address(endpoint)


def _private_folder(events: str) -> Path:
    """Beside the events socket, where it is found whatever the environment, if there is room."""
    path = Address(events).path
    name = digest(str(path.resolve()) if path else events)
    folder = Path(f"{path}.d") if path else folders.runtime() / name
    return folder if _fits(folder / _LONGEST_NAME) else folders.under_tmp() / name


def _fits(path: Path) -> bool:
    return len(os.fsencode(path)) <= MAX_PATH_BYTES


def digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:12]


def _is_loopback(endpoint: str) -> bool:
    host = endpoint.removeprefix("tcp://").rpartition(":")[0].strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
