"""The file beside the gallery that keeps the household's state. It holds no name and no log."""

import fcntl
import os
from pathlib import Path

from streamrec.config import Config
from streamrec.errors import StreamrecError
from streamrec.protocol.codec import ProtocolError, decode, encode
from streamrec.protocol.home import Saved


class HomeFile:
    """Whoever writes it holds its lock from then on, and a daemon does so from its start."""

    def __init__(self, config: Config) -> None:
        self.path = config.gallery.with_name(f"{config.gallery.name}.home")
        self._lock: int | None = None

    @property
    def identity(self) -> bytes:
        return os.fsencode(self.path.resolve())

    def read(self) -> Saved:
        try:
            return decode(self.path.read_bytes(), Saved)  # type: ignore[no-any-return]
        except (FileNotFoundError, NotADirectoryError):
            return Saved()
        except ProtocolError:
            raise StreamrecError(
                f"{self.path}: is damaged, so who is home and the switches are lost. "
                "Delete it, and set them again."
            ) from None

    def lock(self) -> None:
        if self._lock is not None:
            return
        lock = _open_private(f"{self.path}.lock", os.O_CREAT | os.O_WRONLY)
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # no forked worker inherits this kind
        except (BlockingIOError, PermissionError):
            os.close(lock)
            raise StreamrecError(
                f'{self.path}: another streamrec, with other "events", is using it. '
                "Use that one's config, or give each daemon its own gallery."
            ) from None
        self._lock = lock

    def write(self, saved: Saved) -> None:
        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        self.lock()
        draft = Path(f"{self.path}.partial")
        with open(draft, "wb", opener=_open_private) as file:
            file.write(encode(saved))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.path)

    def close(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
