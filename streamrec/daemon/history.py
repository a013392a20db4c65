"""The history's process. It outlasts any fault of the file, and tries again with the next batch."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import zmq

from streamrec import recognisers
from streamrec.adapters.bus import waiting
from streamrec.adapters.database import exists
from streamrec.adapters.endpoints import Endpoints
from streamrec.daemon.worker import Worker
from streamrec.errors import StreamrecError
from streamrec.history import History, access, people
from streamrec.history.writer import Writer
from streamrec.protocol.codec import decode
from streamrec.protocol.events import Backlog
from streamrec.protocol.history import BacklogRequest, Batch, Roster, Written

PRUNE_S = 3.0  # between looks for what has expired
MAX_SCRUB_WAIT_S = 600.0  # between tries at what an erasure could not finish


def serve(worker: Worker) -> None:
    assert worker.job.inlet
    server, config = _HistoryServer(worker), worker.job.config
    inlet = worker.bus.bind(zmq.PULL, worker.job.inlet, rcvhwm=16)
    questions = worker.bus.bind(zmq.REP, Endpoints(config).private(access.QUESTIONS))
    poller = zmq.Poller()
    for socket in inlet, questions:
        poller.register(socket, zmq.POLLIN)
    try:
        while True:
            is_busy = server.tidy(time.monotonic())
            worker.beat()
            if poller.poll(0 if is_busy else int(1000 * worker.until_beat()) + 1):
                for data, *_ in waiting(inlet, most=16):
                    server.answer(decode(data, Batch | BacklogRequest))
                for data, *_ in waiting(questions, most=1):
                    questions.send(access.answer(data, config.history_path, server.history))
    finally:
        server.close()


class _HistoryServer:
    def __init__(self, worker: Worker) -> None:
        self._worker, self._config = worker, worker.job.config
        self._path = self._config.history_path
        self._method = recognisers.method(self._config)
        self._writer: Writer | None = None
        self._roster = Roster()  # to be written to a file that is begun anew
        self._prune_at = self._scrub_at = self._scrub_wait = 0.0

    def history(self) -> History:
        return self._open().settle(self._beat)

    def answer(self, message: Batch | BacklogRequest) -> None:
        self._worker.tell(
            self._write(message) if isinstance(message, Batch) else self._page(message)
        )

    def tidy(self, now: float) -> bool:
        """Returns whether there is more to do at once."""
        if now < self._prune_at:
            return False
        with self._reporting_errors():
            writer = self._open()
            if writer.prune(self._beat):
                return True
            if now >= self._scrub_at and writer.file.state("scrub"):
                self._scrub_wait = min(2 * self._scrub_wait + PRUNE_S, MAX_SCRUB_WAIT_S)
                self._scrub_at = now + self._scrub_wait  # unless it works
                writer.file.scrub(self._beat)
                self._scrub_at = self._scrub_wait = 0.0
            if not self._config.history and exists(self._path):
                with suppress(StreamrecError), access.opened(self._path):
                    pass  # opening it lets what was once kept expire
        self._prune_at = now + PRUNE_S
        return False

    def close(self) -> None:
        if self._writer:
            self._writer.close()
            self._writer = None

    def _write(self, batch: Batch) -> Written:
        with self._reporting_errors():
            return self._open().write(batch, self._beat)
        return Written(0, error=self._worker.error)

    def _page(self, request: BacklogRequest) -> Backlog:
        with self._reporting_errors():
            return self._open().backlog(request.after, time.time())
        return Backlog(time=time.time(), after=request.after, through=request.after, gap=True)

    def _open(self) -> Writer:
        if self._writer and self._writer.is_gone:
            self._worker.complain(
                f"{self._path}: was deleted, emptied or replaced, and is reopened"
            )
            self._roster = self._writer.entries.roster
            if not exists(self._path):  # or closing would write the log into the empty file
                for suffix in "", "-wal", "-shm":
                    Path(f"{self._path.resolve()}{suffix}").unlink(missing_ok=True)
            self.close()
        if not self._writer:
            self._writer = Writer(self._path, self._config.history, self._method)
        if self._roster.log:
            people.follow(self._writer.history, self._roster)
            self._writer.entries.roster, self._roster = self._roster, Roster()
        return self._writer

    def _beat(self) -> None:
        self._worker.beat()

    @contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except StreamrecError as error:
            self._worker.complain(str(error))
        except OSError as error:
            self._worker.complain(f"{self._path}: {error.strerror}")
