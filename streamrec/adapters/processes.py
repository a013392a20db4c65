"""Child processes that never outlive their parent: the daemon's workers, and a parallel `map`."""

import ctypes
import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any, NoReturn

from streamrec.errors import StreamrecError

ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}

_PR_SET_PDEATHSIG, _PR_SET_NAME = 1, 15
_MFD_CLOEXEC = 1
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
LARGE_BYTES = 1_000_000
_HANDLED = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]  # in order, like `map`

log = logging.getLogger(__name__)

MAX_WORKERS = 8  # each loads its own networks


def memory_file(name: str) -> int:
    """Opens a file that never reaches a disk. Conda's Pythons lack `os.memfd_create`."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def give_back_large_blocks() -> None:
    """Left to itself, glibc comes to keep freed blocks as large as frames, here and in forks."""
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_THRESHOLD, LARGE_BYTES)
    mallopt(_M_TRIM_THRESHOLD, 2 * LARGE_BYTES)


class Child:
    """Runs `main` in a fork. `name` is what `ps` and `top` show."""

    def __init__(self, name: str, main: Callable[[], None]) -> None:
        parent = os.getpid()
        self._ending: str | None = None
        # Until the child has handlers of its own, a signal would run the parent's.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _HANDLED)
        try:
            self.pid = os.fork() or _live(name, main, parent)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def ending(self) -> str | None:
        """How it ended, once it has."""
        if self._ending is None:
            ended, status = os.waitpid(self.pid, os.WNOHANG)
            if ended:
                code = os.waitstatus_to_exitcode(status)
                self._ending = f"exit status {code}" if code >= 0 else signal.strsignal(-code)
        return self._ending

    def stop(self) -> None:
        self._signal(signal.SIGTERM)

    def kill(self) -> None:
        self._signal(signal.SIGKILL)

    def _signal(self, number: int) -> None:
        if self.ending() is None:
            os.kill(self.pid, number)


def _live(name: str, main: Callable[[], None], parent: int) -> NoReturn:
    status = 1
    try:
        _detach(name, parent)
        main()
        status = 0
    except SystemExit as request:
        status = int(bool(request.code))
    except Exception:
        log.exception("%s crashed", name)
    finally:
        os._exit(status)


def _detach(name: str, parent: int) -> None:
    # Collecting the parent's objects would copy their pages, and close files that are now ours.
    gc.freeze()
    signal.set_wakeup_fd(-1)
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    prctl = ctypes.CDLL(None).prctl
    prctl(_PR_SET_NAME, name.encode())
    prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != parent:
        sys.exit()
    # A terminal signals the whole group, but stopping in good order is the parent's job.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, _leave)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _HANDLED)


def _leave(*_: object) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # systemd and the parent may each send one
    sys.exit()


@contextmanager
def local_workers() -> Iterator[Map]:
    count = min(os.cpu_count() or 1, MAX_WORKERS)
    # Forking is unsafe beside the progress bar's thread.
    with ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _end_with_parent) as pool:
        try:
            yield pool.map
        except BrokenExecutor:
            raise StreamrecError("a worker process died, perhaps for lack of memory") from None


def _end_with_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # no traceback from every worker at Ctrl-C
    threading.Thread(target=_exit_when_orphaned, daemon=True).start()


def _exit_when_orphaned() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
