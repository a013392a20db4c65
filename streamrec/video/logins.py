"""Keeps a wrong password from getting this machine locked out of a camera.

Cameras lock an address after five to seven failed logins, whichever program made them. So refusals
are noted in a file that all of this user's processes share: captures, their successors and `check`.

    an attempt at                                 after 1 refusal   after 2   after 3 or more
    a URL that was refused                        40 s              40 s      2 h
    another one with that login, host and port    at once           20 s      1 h

All refusals by the host count, and the wait runs from the latest of that URL or login. But a user
may be barred from just some channels. So the others go first; once one is let in, only the URLs
that were refused still wait; and a URL that worked last time heeds only others that had worked.

Attempts with one login take turns, so that each learns of the last one's refusal, unless the camera
is slow to answer or has just let one in.
"""

import fcntl
import hashlib
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path

from streamrec.adapters.processes import memory_file
from streamrec.config import folders
from streamrec.errors import Fault, StreamrecError
from streamrec.video.address import secrets_in, shown

MAX_REFUSALS = 3  # after which attempts are rare
SOON_S, RARELY_S = 20.0, 3600.0
MEMORY_S = 86400.0
TURN_S, POLL_S = 5.0, 0.05  # the longest wait for another's attempt, and between looks at it


def refused(source: str) -> StreamrecError:
    remedy = (
        "Correct them. If they are right, it may have locked this machine out, as cameras do "
        f"after a few failed logins. To avoid that lock, after {MAX_REFUSALS} refusals a login "
        "is tried only every hour or two, and at a reload."
    )
    problem = "the camera refused the user name or password"
    return StreamrecError(Fault("login", shown(source), problem, remedy))


@dataclass(slots=True)
class _Refusal:
    """Its texts are fingerprints, and `login` is empty once that has been let in elsewhere."""

    time: float
    host: str
    login: str
    url: str
    had_worked: bool


@dataclass(slots=True)
class _Record:
    refusals: list[_Refusal] = field(default_factory=list)
    working: list[str] = field(default_factory=list)  # URLs that were let in last time
    trying: list[str] = field(default_factory=list)  # logins
    accepted: dict[str, float] = field(default_factory=dict)  # by login, when it was last let in


class Login:
    """That of one URL, as it is given to FFmpeg."""

    def __init__(self, url: str) -> None:
        self._source, origin = url, shown(url)
        self._host = _fingerprint(origin.partition("://")[2].rsplit(":", 1)[0])
        self._login = _fingerprint(origin, *secrets_in(url) or [url])
        self._url = _fingerprint(url)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Around one opening of the URL. If it is too soon for that, raises the refusal again."""
        began = time.time()
        while not self._take_turn(began):
            time.sleep(POLL_S)
        try:
            with self.watch():
                yield
            with _shared_record() as record:
                record.accepted[self._login] = time.time()
                record.working = sorted({*record.working, self._url})
                record.refusals = [r for r in record.refusals if r.url != self._url]
                for refusal in self._own(record):
                    refusal.login = ""
        finally:
            with _shared_record() as record:
                record.trying = [login for login in record.trying if login != self._login]

    @contextmanager
    def watch(self) -> Iterator[None]:
        """Only notes a refusal: enough for a URL that is fetched again and again."""
        try:
            yield
        except StreamrecError as error:
            if error.fault.code != "login":
                raise
            with _shared_record() as record:
                if had_worked := self._url in record.working:
                    record.working.remove(self._url)
                record.refusals.append(
                    _Refusal(time.time(), self._host, self._login, self._url, had_worked)
                )
                record.accepted.pop(self._login, None)
            raise

    def _own(self, record: _Record) -> list[_Refusal]:
        return [r for r in record.refusals if self._url == r.url or self._login == r.login]

    def _take_turn(self, began: float) -> bool:
        with _shared_record() as record:
            now, own = time.time(), self._own(record)
            count = sum(refusal.host == self._host for refusal in record.refusals)
            if self._url in record.working:
                own = [refusal for refusal in own if refusal.had_worked]
                count = len(own)
            latest = max((refusal.time for refusal in own), default=0)
            wait = SOON_S if count < MAX_REFUSALS else RARELY_S
            if any(refusal.url == self._url for refusal in own):
                wait *= 2
            elif count < 2:
                wait = 0
            if now - latest < wait:
                raise refused(self._source)
            is_free = self._login not in record.trying or abs(now - max(began, latest)) > TURN_S
            if is_free:
                record.trying = sorted({*record.trying, self._login})
            return is_free or record.accepted.get(self._login, 0) > began


def allow_retry() -> None:
    """Each login that was refused may be tried once more, now."""
    with _shared_record() as record:
        for refusal in record.refusals:
            refusal.time = min(refusal.time, time.time() - 2 * RARELY_S)


def _fingerprint(*texts: str) -> str:
    """Too short to tell a password by."""
    return hashlib.sha256(ascii(texts).encode()).hexdigest()[:6]


@contextmanager
def _shared_record() -> Iterator[_Record]:
    with _path(folders.runtime()).open("r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        text, now = file.read(), time.time()
        try:
            stored = json.loads(text)
            record = _Record([_Refusal(**r) for r in stored.pop("refusals")], **stored)
        except (ValueError, TypeError):  # it is new, cut short, or of another version
            record = _Record()
        record.refusals = [r for r in record.refusals if 0 <= now - r.time < MEMORY_S]
        record.accepted = {k: at for k, at in record.accepted.items() if 0 <= now - at < TURN_S}
        yield record
        if (changed := json.dumps(asdict(record))) != text:
            file.seek(0)
            file.write(changed)
            file.truncate()


def _path(folder: Path) -> Path:
    """A machine with no runtime folder to write to must still open its cameras."""
    try:
        folder.mkdir(0o711, parents=True, exist_ok=True)
        if folder.lstat().st_uid == os.geteuid():  # under /tmp, someone else may have made it
            os.close(os.open(folder / "logins", os.O_CREAT | os.O_RDWR, 0o600))
            return folder / "logins"
    except OSError:
        pass
    return _in_memory()


@cache
def _in_memory() -> Path:
    return Path(f"/proc/self/fd/{memory_file('logins')}")
