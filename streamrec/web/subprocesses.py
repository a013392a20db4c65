"""Runs the work on uploads in another process, so that a decoder that crashes takes only that down.

The process reads pickled jobs from its standard input, and answers each with one line of JSON.
"""

import asyncio
import json
import os
import pickle
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from queue import SimpleQueue
from subprocess import PIPE
from typing import Any

MAX_ANSWER_BYTES = 2**28


class JobProcess:
    """Starts the module with the first job, and again after a failure. Give it one at a time."""

    def __init__(self, module: str, descriptors: Sequence[int] = ()) -> None:
        self._command, self._descriptors = (sys.executable, "-P", "-m", module), descriptors
        self._child: asyncio.subprocess.Process | None = None

    async def ask(self, job: object, timeout_s: float) -> Any:
        """None if the process crashed. Raises TimeoutError."""
        if self._child is None or self._child.returncode is not None:
            self._child = await asyncio.create_subprocess_exec(
                *self._command,
                stdin=PIPE,
                stdout=PIPE,
                limit=MAX_ANSWER_BYTES,
                pass_fds=self._descriptors,
                start_new_session=True,  # which spares it the terminal's Ctrl-C
            )
        assert self._child.stdin and self._child.stdout
        self._child.stdin.write(pickle.dumps(job))
        line = await asyncio.wait_for(self._child.stdout.readline(), timeout_s)
        return json.loads(line) if line.endswith(b"\n") else None

    async def stop(self, *_: object) -> None:
        child, self._child = self._child, None
        if child:
            with suppress(ProcessLookupError):
                child.kill()
            await child.wait()


def received_jobs() -> Iterator[Any]:
    """For the process itself. It ends when its parent does, even in the middle of a job."""
    jobs = SimpleQueue[object]()

    def read() -> None:
        pipe = os.fdopen(0, "rb")  # Python would abort at its exit if this thread held sys.stdin
        try:
            while True:
                jobs.put(pickle.load(pipe))
        finally:
            os._exit(1)

    threading.Thread(target=read, daemon=True).start()
    return iter(jobs.get, None)
