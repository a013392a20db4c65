"""The history's process. It outlasts any fault of the file, and tries again with the next batch."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import zmq

from streamrec import recognisers
from streamrec.adapters.bus import waiting
from streamrec.daemon.worker import Worker
from streamrec.errors import StreamrecError
from streamrec.history.writer import Writer
from streamrec.protocol.codec import decode
from streamrec.protocol.events import Backlog
from streamrec.protocol.history import BacklogRequest, Batch, Roster, Written

PRUNE_S = 3.0  # between looks for what has expired
SCRUB_S = 600.0  # between tries at what an erasure could not finish


def serve(worker: Worker) -> None:
    assert worker.job.inlet
    server = _HistoryServer(worker)
    inlet = worker.bus.bind(zmq.PULL, worker.job.inlet, rcvhwm=16)
    poller = zmq.Poller()
    poller.register(inlet, zmq.POLLIN)
    try:
        while True:
            is_busy = server.tidy(time.monotonic())
            worker.beat()
            if poller.poll(0 if is_busy else int(1000 * worker.until_beat()) + 1):
                for data, *_ in waiting(inlet, most=16):
                    server.answer(decode(data, Batch | BacklogRequest))
    finally:
        server.close()


class _HistoryServer:
    def __init__(self, worker: Worker) -> None:
        self._worker, self._config = worker, worker.job.config
        self._method = recognisers.method(self._config)
        self._writer: Writer | None = None
        self._roster: Roster | None = None  # to be written to a file that is begun anew
        self._prune_at = self._scrub_at = 0.0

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
            if writer.prune(time.time(), self._beat):
                return True
            if now >= self._scrub_at and writer.file.state("scrub"):
                self._scrub_at = now + SCRUB_S  # unless it works
                writer.file.scrub(self._beat)
                self._scrub_at = now
        self._prune_at = now + PRUNE_S
        return False

    def close(self) -> None:
        if self._writer:
            self._writer.file.close()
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
        if self._writer and self._writer.is_deleted:
            self._roster = self._writer.roster
            self.close()
        if not self._writer:
            assert self._config.history
            self._writer = Writer(self._config.history_path, self._config.history, self._method)
        if self._roster:
            self._writer.follow(self._roster)
            self._roster = None
        return self._writer

    def _beat(self) -> None:
        self._worker.beat()

    @contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except (StreamrecError, OSError) as error:
            path = self._config.history_path
            self._worker.complain(
                f"{path}: {error.strerror}" if isinstance(error, OSError) else str(error)
            )
