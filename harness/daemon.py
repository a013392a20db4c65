"""A real `streamrec run`, and a subscriber that keeps all it hears."""

import json
import os
import signal
import subprocess
import time
from contextlib import ExitStack, suppress
from dataclasses import asdict

from harness.commands import COMMAND
from streamrec.client import Subscriber, local
from streamrec.client.subscriber import EVENT_TYPES
from streamrec.config import load
from streamrec.errors import StreamrecError

TIMEOUT_S = 40


def until(condition, what="the condition", timeout=TIMEOUT_S):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.05)
    return value


def looped(clip):
    return {"source": str(clip), "loop": True}


def write_config(file, **keys):
    file.write_text(json.dumps(keys, default=str, ensure_ascii=False))  # JSON is YAML
    return file


class Shared(ExitStack):
    """Something slow to start, for many tests. After `close`, the next test gets a new one.

    `start` takes what `get` is given, and returns a context manager.
    """

    def __init__(self, start):
        super().__init__()
        self._start, self._started = start, []

    def get(self, *arguments):
        if not self._started:
            self._started.append(self.enter_context(self._start(*arguments)))
            self.callback(self._started.clear)
        return self._started[0]


class Listener:
    def __init__(self, address, types=EVENT_TYPES):
        self.subscriber = Subscriber(address, types)
        self.heard = []
        self._cursor = 0

    def expect(self, kind, **fields):
        """The next item of this type with these fields, after the last one that was expected."""
        self._cursor = self._find(self._cursor, kind, fields) + 1
        return self.heard[self._cursor - 1]

    def ever(self, kind, **fields):
        """The first such item, whenever it came or comes."""
        return self.heard[self._find(0, kind, fields)]

    def all(self, kind, **fields):
        while item := self.subscriber.receive(0):
            self.heard.append(item)
        return [item for item in self.heard if _matches(item, kind, fields)]

    def open_tracks(self):
        appeared, left = (
            {event.track for event in self.all(kind)} for kind in ("appeared", "left")
        )
        return appeared - left

    def _find(self, index, kind, fields):
        deadline = time.monotonic() + TIMEOUT_S
        while True:
            if index == len(self.heard):
                item = self.subscriber.receive(max(deadline - time.monotonic(), 0))
                assert item and time.monotonic() < deadline, (
                    f"no {kind} {fields}: {self.heard[-9:]}"
                )
                self.heard.append(item)
            if _matches(self.heard[index], kind, fields):
                return index
            index += 1


def _matches(item, kind, fields):
    return item.type == kind and fields.items() <= asdict(item).items()


class Daemon:
    """`with Daemon(folder, gallery=..., cameras=...) as daemon: daemon.events.expect("left")`.

    The keywords are the config. `prefix` goes before the command, and `arguments` after it.
    """

    def __init__(self, folder, *, arguments=(), prefix=(), env=None, types=EVENT_TYPES, **keys):
        folder.mkdir(exist_ok=True)
        self.file, self._log = folder / "streamrec.yaml", folder / "daemon.log"
        self.keys = {"events": "events"}
        self.configure(**keys)
        self.config = load(self.file)
        self.events = Listener(local.events_address(self.config), types) if types else None
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*prefix, *COMMAND, "run", "--config", self.file, *arguments],
                stderr=log,
                env=os.environ | (env or {}),
                start_new_session=True,
            )

    @property
    def log(self):
        return self._log.read_text()

    def configure(self, **keys):
        self.keys |= keys
        write_config(self.file, **self.keys)

    def reload(self, **keys):
        self.configure(**keys)
        self.process.send_signal(signal.SIGHUP)

    def ready(self):
        until(lambda: "ready:" in self.log or self.process.poll() is not None, "the daemon")
        assert self.process.poll() is None, self.log
        return self

    def status(self):
        return local.status(self.config, timeout=TIMEOUT_S)

    def worker(self, label):
        """The status of "matcher", "estimator 1" or "capture door"."""

        def find():
            with suppress(StreamrecError):
                return next((w for w in self.status().workers if w.label == label), None)

        return until(find, label)

    def stop(self):
        self.process.terminate()
        return self.process.wait(TIMEOUT_S)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        if self.events:
            self.events.subscriber.close()
        if failure:
            print(self.log)
