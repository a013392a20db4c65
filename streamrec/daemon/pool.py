"""Keeps a process at work on every job. When to start and give up on one is its slot's to say."""

import itertools
import secrets
import time
from collections.abc import Callable, Collection
from typing import Protocol

from streamrec.adapters.processes import Child
from streamrec.daemon.preloading import preload
from streamrec.daemon.roles import Job
from streamrec.daemon.slot import WorkerSlot
from streamrec.daemon.worker import TOKEN_BYTES, Launch, work

STOP_TIMEOUT_S = 2.0  # for a process to stop by itself, before it is killed


class Process(Protocol):
    """Something that is running `work(launch)`, here or on Ray. No method waits."""

    @property
    def pid(self) -> int | None:
        """None until it has been given a machine."""

    def ending(self) -> str | None:
        """How it ended, once it has."""

    def stop(self) -> None: ...

    def kill(self) -> None: ...


Launcher = Callable[[Launch], Process]


def fork(launch: Launch) -> Process:
    preload(launch.job)
    return Child(launch.job.label, lambda: work(launch))


class WorkerPool:
    """`on_gone(slot, fault)` is called when a process has gone, while its token is still good.

    The fault is None for one that was stopped on purpose.
    """

    def __init__(
        self, launcher: Launcher, run: str, on_gone: Callable[[WorkerSlot, str | None], None]
    ) -> None:
        self.slots: list[WorkerSlot] = []
        self._launcher, self._on_gone = launcher, on_gone
        self._prefixes = itertools.chain([run], (f"{run}.{n}" for n in itertools.count(1)))
        self._processes: dict[WorkerSlot, tuple[Process, bytes]] = {}  # each with its token
        self._senders: dict[bytes, WorkerSlot] = {}
        self._dying: list[Process] = []

    @property
    def stages(self) -> list[WorkerSlot]:
        return [slot for slot in self.slots if slot.job.role.is_stage]

    def of_role(self, role: str) -> list[WorkerSlot]:
        return [slot for slot in self.slots if slot.job.role.name == role]

    def sender(self, token: bytes) -> WorkerSlot | None:
        """None for a process that has been replaced."""
        return self._senders.get(token)

    def assign(self, jobs: list[Job], now: float) -> None:
        """Make these the jobs, leaving alone those that are being done already."""
        wanted = {job.label: job for job in jobs}
        self.stop([slot for slot in self.slots if wanted.get(slot.job.label) != slot.job])
        kept = {slot.job.label: slot for slot in self.slots}
        self.slots = [kept.get(job.label) or WorkerSlot(job) for job in jobs]
        self.launch_due(now)

    def stop(self, slots: Collection[WorkerSlot]) -> None:
        """Waits for them, since their successors may need their sockets."""
        processes = [self._processes[slot][0] for slot in slots if slot in self._processes]
        for process in processes:
            process.stop()
        deadline = time.monotonic() + STOP_TIMEOUT_S
        while time.monotonic() < deadline and not all(p.ending() for p in processes):
            time.sleep(0.01)
        for slot in slots:
            self._release(slot, None)
            self.slots.remove(slot)

    def check(self, now: float) -> None:
        """Give up on whatever has ended or missed a deadline."""
        self._dying = [process for process in self._dying if not process.ending()]
        for slot, (process, _) in list(self._processes.items()):
            ending, slot.pid = process.ending(), process.pid
            if fault := f"ended ({ending})" if ending else slot.timed_out(now):
                self._release(slot, fault)
                slot.lost(fault, now)

    def launch_due(self, now: float) -> None:
        for slot in self.slots:
            if slot.is_due(now):
                self._launch(slot, now)

    def is_responsive(self, now: float) -> bool:
        """One camera's trouble is no reason to restart all the others."""
        cameras = [slot.is_responsive(now) for slot in self.of_role("capture")]
        shared = [s.is_responsive(now) for s in self.stages if s.job.role.name != "capture"]
        return all(shared) and (any(cameras) or not cameras)

    def _launch(self, slot: WorkerSlot, now: float) -> None:
        token = secrets.token_bytes(TOKEN_BYTES)
        prefix = next(self._prefixes) if slot.job.role.name == "matcher" else ""
        slot.launched(now)
        try:
            process = self._launcher(Launch(slot.job, token, prefix))
        except OSError as error:  # the machine is out of memory or of processes
            slot.lost(f"could not be launched ({error.strerror})", now)
            return
        slot.pid, self._processes[slot], self._senders[token] = process.pid, (process, token), slot

    def _release(self, slot: WorkerSlot, fault: str | None) -> None:
        if slot in self._processes:
            process, token = self._processes.pop(slot)
            process.kill()
            self._dying.append(process)
            self._on_gone(slot, fault)
            del self._senders[token]
