"""Keeps a wrong password from getting this machine locked out of a camera.

Cameras lock an address after five to seven failed logins in half an hour, whichever program made
them. So refusals are noted in a file that all of this user's processes share: captures, their
successors and `check`. `wait_s` decides from that record when a URL may be tried again.

Attempts with one login take turns, so that each learns of the last one's refusal, unless the camera
is slow to answer or has just let one in.

A login that was never refused is tried at once, unless it is a guess: one that the user is trying
out on a new camera. All guesses at one host take turns, and stop short of its lock.
"""

import fcntl
import hashlib
import json
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from streamrec.adapters.processes import memory_file
from streamrec.config import folders
from streamrec.errors import Fault, StreamrecError
from streamrec.video.address import secrets_in, shown

# After 1, 2, 3 and more refusals. The first two outlast a camera that refuses all while it boots.
WAITS_S = 60.0, 180.0, 1800.0, 3600.0
MAX_EARLY_REFUSALS = 3
MAX_RECENT_REFUSALS = 4  # by one host, after which it is sent no guess
GIVE_WAY_S = 10.0  # more for each refusal of the URL itself, so that the others are tried first
LOCK_WINDOW_S, MEMORY_S = 1800.0, 86400.0
TURN_S, POLL_S = 5.0, 0.05  # the longest wait for another's attempt, and between looks at it
HASH_ROUNDS = 50_000

REFUSED = "the camera refused the user name or password"
MAYBE_REFUSED = "the camera answers with no video, so the user name or password may be wrong"
REFUSED_OFTEN = f"the camera has refused {MAX_RECENT_REFUSALS} logins within half an hour"


class HeldBack(StreamrecError):
    """An earlier refusal, told again in place of an attempt."""


def refusal_fault(source: str, problem: str = REFUSED, when: str = "") -> Fault:
    remedy = (
        f"{when}Check the login. If it is right, the camera may have locked this machine out, "
        "as many do after a few failed logins. To avoid that lock, a login is tried ever more "
        "rarely, and at a reload."
    )
    return Fault("login", shown(source), problem, remedy)


class Target(NamedTuple):
    """A host's name, and fingerprints of a login at one of its ports and of a whole URL."""

    host: str
    login: str
    url: str


@dataclass(slots=True)
class Refusal:
    time: float
    host: str
    login: str  # emptied once it is let in at another URL: a user may be barred from one channel
    url: str
    problem: str = REFUSED
    had_worked: bool = False  # so its password may have been changed, for all channels
    allows_retry: bool = False  # set by a reload


@dataclass(slots=True)
class Record:
    refusals: list[Refusal] = field(default_factory=list)  # the oldest first
    working: list[str] = field(default_factory=list)  # URLs that were let in last time
    trying: list[str] = field(default_factory=list)  # logins, and the hosts of guesses
    let_in: dict[str, float] = field(default_factory=dict)  # by login, when it last was
    salt: str = field(default_factory=secrets.token_hex)


def held_against(record: Record, target: Target) -> list[Refusal]:
    """Its own refusals and the host's recent ones, or none if its login was never refused."""
    refusals = [r for r in record.refusals if r.host == target.host]
    if target.url in record.working:  # channels that stay barred must not keep this one shut
        refusals = [r for r in refusals if r.had_worked]
    own = [r for r in refusals if r.login == target.login or r.url == target.url]
    if not own:
        return []
    return [r for r in refusals if r in own or r.time > refusals[-1].time - LOCK_WINDOW_S]


def wait_s(record: Record, target: Target, now: float) -> float:
    """How long until it may be tried."""
    refusals = held_against(record, target)
    if not refusals or refusals[-1].allows_retry:
        return 0
    pause_s = WAITS_S[min(len(refusals), len(WAITS_S)) - 1]
    pause_s += GIVE_WAY_S * sum(r.url == target.url for r in refusals)
    return max(refusals[-1].time + pause_s - now, 0)


def guess_wait_s(record: Record, host: str, now: float) -> float:
    """How long until one more refusal could not lock this machine out."""
    last = [r.time for r in record.refusals if r.host == host][-MAX_RECENT_REFUSALS:]
    return max(last[0] + LOCK_WINDOW_S - now, 0) if len(last) == MAX_RECENT_REFUSALS else 0


class Login:
    """That of one URL, as it is given to FFmpeg."""

    def __init__(self, url: str, is_guess: bool = False) -> None:
        self._source, origin, given = url, shown(url), secrets_in(url)
        with _shared_record() as record:
            salt = record.salt
        host = origin.partition("://")[2].rsplit(":", 1)[0]
        login = _fingerprint(salt, origin, *given or [url])
        self._target = Target(host, login, _fingerprint(salt, url))
        self.has_worked = login in record.let_in
        self.is_unproven = bool(given) and not self.has_worked
        self.refusals = [refusal.problem for refusal in record.refusals if refusal.login == login]
        self.has_one_try_left = self.refusals == [MAYBE_REFUSED] * (MAX_EARLY_REFUSALS - 1)
        self._is_guess = is_guess and self.is_unproven
        self._turn = host if self._is_guess else login

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Around one opening of the URL. Raises if it is too soon for that."""
        began, (_, login, url) = time.time(), self._target
        while not self._take_turn(began):
            time.sleep(POLL_S)
        try:
            yield
            with _shared_record() as record:
                record.let_in[login] = time.time()
                record.working = sorted({*record.working, url})
                record.refusals = [r for r in record.refusals if r.url != url]
                for refusal in record.refusals:
                    if refusal.login == login:
                        refusal.login = ""
        finally:
            with _shared_record() as record:
                record.trying = [other for other in record.trying if other != self._turn]

    def note_refusal(self, problem: str = REFUSED) -> None:
        with _shared_record() as record:
            _, login, url = self._target
            had_worked = url in record.working or any(
                r.had_worked for r in record.refusals if (r.login, r.url) == (login, url)
            )
            record.working = [other for other in record.working if other != url]
            record.refusals.append(Refusal(time.time(), *self._target, problem, had_worked))

    def _take_turn(self, began: float) -> bool:
        with _shared_record() as record:
            now, login = time.time(), self._target.login
            if wait := wait_s(record, self._target, now):
                problem = held_against(record, self._target)[-1].problem
                raise HeldBack(refusal_fault(self._source, problem, _not_until(now + wait)))
            if self._is_guess and (wait := guess_wait_s(record, self._target.host, now)):
                remedy = f"{_not_until(now + wait)}One more could get this machine locked out."
                raise HeldBack(Fault("login", shown(self._source), REFUSED_OFTEN, remedy))
            if self._turn in record.trying and abs(now - began) < TURN_S:
                return began < record.let_in.get(login, 0) <= now
            record.trying = sorted({*record.trying, self._turn})
            return True


def _not_until(due: float) -> str:
    clock = time.strftime("%H:%M:%S", time.localtime(round(due)))
    return f"It was not tried now, and will not be until {clock}. "


def worth_trying(spellings: list[str]) -> list[str]:
    """The spelling of a password that has worked, or else all, the least refused first."""
    if len(spellings) == 1:
        return spellings
    worked = [url for url in spellings if Login(url).has_worked]
    return worked or sorted(spellings, key=lambda url: len(Login(url).refusals))


def allow_retry() -> None:
    """Each host that refused a login may be tried once more, now."""
    with _shared_record() as record:
        for refusal in record.refusals:
            refusal.allows_retry = True


@cache
def _fingerprint(salt: str, *texts: str) -> str:
    """Whoever reads the file can still test guesses, slowly. So only its owner may read it."""
    return hashlib.pbkdf2_hmac("sha256", ascii(texts).encode(), salt.encode(), HASH_ROUNDS, 4).hex()


@contextmanager
def _shared_record() -> Iterator[Record]:
    with _path(folders.runtime()).open("r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        text, now = file.read(), time.time()
        try:
            stored = json.loads(text)
            record = Record([Refusal(**r) for r in stored.pop("refusals")], **stored)
        except (ValueError, TypeError, KeyError):  # it is new, cut short, or of another version
            record = Record()
        record.refusals = [r for r in record.refusals if 0 <= now - r.time < MEMORY_S]
        yield record
        if (changed := json.dumps(asdict(record))) != text:
            file.seek(0)
            file.write(changed)
            file.truncate()


def _path(folder: Path) -> Path:
    """A machine with no runtime folder to write to must still open its cameras."""
    try:
        if folders.make_own(folder):
            os.close(os.open(folder / "logins", os.O_CREAT | os.O_RDWR, 0o600))
            return folder / "logins"
    except OSError:
        pass
    return _in_memory()


@cache
def _in_memory() -> Path:
    return Path(f"/proc/self/fd/{memory_file('logins')}")
