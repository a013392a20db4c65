"""Goes on from where the last daemon stopped, and finds out whether it lost events.

A loss cannot be written in the history, whose disk is what failed. So an empty file stands
beside the daemon's sockets for as long as an event that went out is unwritten. A reboot takes that
file, and a power cut takes the last commits too. So the history also holds the id of the boot,
until a daemon that stops has written everything.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from streamrec.errors import StreamrecError
from streamrec.history.journal import Journal
from streamrec.history.store import History
from streamrec.protocol.codec import Message
from streamrec.protocol.history import Running
from streamrec.stages.ledger import Ledger

BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


class LossFlag:
    def __init__(self, file: Path, boot: str | None = None) -> None:
        self._file, self.is_up = file, file.exists()
        self.boot = boot or BOOT_ID.read_text().strip()

    def set(self, up: bool) -> None:
        if up != self.is_up:
            with suppress(OSError):  # no disk may hold up an event
                if up:
                    self._file.touch(0o600)
                else:
                    self._file.unlink(missing_ok=True)
                self.is_up = up


def resume_journal(
    path: Path,
    journal: Journal,
    ledger: Ledger,
    flag: LossFlag,
    offer: Callable[[Message], bool],
    unix_time: float,
) -> None:
    """Turn the journal on. Whom the history last knew shows what changed while no daemon ran."""
    cursor, lost = round(unix_time * 1e6), flag.is_up
    with suppress(StreamrecError, OSError), History(path) as history:  # the worker reports it
        if ledger.members is None:
            ledger.members = history.members()
        cursor = max(cursor, history.last_cursor() + 1)
        lost |= (history.file.state("boot") or flag.boot) != flag.boot
    journal.turn_on(ledger.run, offer, flag.set, cursor, lost)
    journal.keep(Running(flag.boot))
