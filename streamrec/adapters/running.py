"""Leads from a config file to the daemon that was started with it, without reading the file.

`reload` and `status` need that most when the file has been spoilt, or names another endpoint by
now. So a daemon leaves a note of its endpoint in the runtime folder, and keeps a lock on it.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from streamrec.adapters.endpoints import digest
from streamrec.config import folders


@contextmanager
def noted(file: Path | None, events: str) -> Iterator[None]:
    """With nowhere to leave the note, the daemon is still found through a config that is sound."""
    with ExitStack() as stack:
        with suppress(OSError):
            if folders.make_own(folder := folders.runtime()):
                path = folder / f"{_prefix(file)}{digest(events)}"
                note = os.open(path, os.O_CREAT | os.O_WRONLY, 0o600)
                stack.callback(os.close, note)
                os.write(note, os.fsencode(events))
                fcntl.flock(note, fcntl.LOCK_SH)  # each role has a process of its own
        yield


def running_events(file: Path | None) -> str | None:
    """The events endpoint of a daemon of this user's that runs with this file."""
    with suppress(OSError):
        for path in folders.runtime().glob(f"{_prefix(file)}*"):
            with path.open("rb") as note:
                if os.fstat(note.fileno()).st_uid == os.geteuid() and _is_locked(note.fileno()):
                    return os.fsdecode(note.read())
    return None


def _is_locked(note: int) -> bool:
    try:
        fcntl.flock(note, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def _prefix(file: Path | None) -> str:
    """The file itself may be a link, which is pointed at each new version."""
    path = file or folders.usual_config_file()
    return f"running-{digest(str(path.parent.resolve() / path.name))}-"
