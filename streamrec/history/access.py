"""The one way to the history for everyone but its worker: `ask(config, History.visit, 42)`.

What is all in a file is read there, so no question holds up the daemon. What is in the daemon's
memory, wholly or just the pictures, is asked of its worker. The question goes as a pickle, over a
socket that only the daemon's user can reach.
"""

import pickle
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from streamrec.adapters.endpoints import Endpoints
from streamrec.client import local
from streamrec.config import Config
from streamrec.config.schema import History as Settings
from streamrec.errors import StreamrecError
from streamrec.history.database import HistoryFile, is_locked
from streamrec.history.expiry import Expiry
from streamrec.history.store import History

QUESTIONS = "history.questions"  # the worker's socket
ANSWER_TIMEOUT_S, BRIEF_TIMEOUT_S = 120.0, 1.5
LOCK_TIMEOUT_S = 20.0  # for which another program may hold the file

P = ParamSpec("P")
T = TypeVar("T")


class NoHistory(StreamrecError):
    def __init__(self, *_: object) -> None:
        super().__init__(
            'the history is off. Put "history: 7d" in the config to keep visits for a week.'
        )


class _OtherHistory(StreamrecError):
    """The daemon that answered is that of another gallery."""


def ask(
    config: Config, action: Callable[Concatenate[History, P], T], *args: P.args, **keys: P.kwargs
) -> T:
    """`action` must be a function that can be imported."""
    return _ask(config, ANSWER_TIMEOUT_S, action, args, keys)


def ask_briefly(
    config: Config, action: Callable[Concatenate[History, P], T], *args: P.args, **keys: P.kwargs
) -> T | None:
    """For a worker that must go on, with None, if the history fails or is slow."""
    with suppress(StreamrecError, OSError):
        return _ask(config, BRIEF_TIMEOUT_S, action, args, keys)
    return None


def _ask(config: Config, timeout_s: float, action: Callable[..., T], args: Any, keys: Any) -> T:
    worker = Endpoints(config).private(QUESTIONS)
    if not (config.history and config.history.pictures) and local.is_listening(worker):
        question = pickle.dumps((config.history_path.resolve(), action, args, keys))
        result = pickle.loads(local.ask(worker, timeout_s, question))
        if not isinstance(result, StreamrecError):
            return result  # type: ignore[no-any-return]
        if not isinstance(result, _OtherHistory):
            raise result
    if not config.history:
        raise NoHistory
    with opened(config.history_path, config.history.keep, timeout_s) as history:
        return action(history, *args, **keys)


def answer(question: bytes, path: Path, history: Callable[[], History]) -> bytes:
    """The worker's side of `ask`."""
    result: Any
    try:
        meant, action, args, keys = pickle.loads(question)
        result = action(history(), *args, **keys) if meant == path.resolve() else _OtherHistory()
    except StreamrecError as error:
        result = error
    except Exception as error:  # as from a newer command. The memory must not be lost over it.
        result = StreamrecError(f"the daemon's history failed with {type(error).__name__}")
    return pickle.dumps(result)


def with_kept_file(config: Config) -> Config:
    """If the history is off but its file is still there, a config that reads that file."""
    if config.history or not config.history_path.exists():
        return config
    return config.model_copy(update={"history": Settings.model_construct(keep=0.0)})


def every_history(config: Config) -> list[Config]:
    """A config for each. With the history off there may be a file, a daemon's memory, or both."""
    found = [kept] if (kept := with_kept_file(config)).history else []
    with suppress(NoHistory):
        if not config.history and ask(config, History.state, "clock"):
            found.append(config)
    return found


@contextmanager
def opened(path: Path, keep: float = 0, timeout_s: float = BRIEF_TIMEOUT_S) -> Iterator[History]:
    """With no daemon to do it, what has expired is erased first.

    That goes by the period that the last daemon had, unless `keep` is longer.
    """
    with closing(HistoryFile(path, timeout_s=min(timeout_s, LOCK_TIMEOUT_S))) as file:
        is_live = is_locked(path)
        if not is_live and (keep := max(keep, file.state("keep") or 0)):
            with suppress(StreamrecError):  # a file that cannot be written can still be read
                Expiry(file, keep).finish()
        yield History(file, is_live)
