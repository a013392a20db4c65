"""The state machine of one job. It has no process and no clock: `WorkerPool` tells it of both.

    RESTARTING ──launched──▶ STARTING ──reports──▶ WAITING ◀──reports──▶ RUNNING
        ▲                       │                     │                     │
        └──────── lost ─────────┴─────────────────────┴─────────────────────┘

Three timers move it on, and each state obeys just one:

- RESTARTING has no process until `restart_at`, a wait that grows with each failure in a row.
- STARTING is given up at `start_deadline`, which moves on whenever it says it is still loading.
- WAITING (for the next stage) and RUNNING count as frozen at `watchdog_deadline`, which each report
  moves on.
"""

import logging
import math
from dataclasses import replace
from enum import StrEnum

from streamrec.daemon.roles import Job
from streamrec.errors import Fault
from streamrec.protocol.monitoring import BEAT_S, BLOCKED, Health, WorkerStatus

BACKOFF_S = (0, 0, 0, 1, 2, 4, 8, 15, 30)  # by the number of failures in a row
START_TIMEOUT_S = 30.0  # and as much again for each failure, or a crowded machine would never start
STEADY_S = 10.0  # running for this long forgives earlier failures
REPEAT_S = 60.0  # a problem is logged again only after it has been absent for this long

log = logging.getLogger(__name__)


class State(StrEnum):
    RESTARTING = "restarting"
    STARTING = "starting"
    WAITING = "waiting"
    RUNNING = "running"


_ALIVE = {"waiting": State.WAITING, "running": State.RUNNING, "lost": State.RESTARTING}

# An event is "launched", "lost", or the state that the worker reports. Others change nothing.
TRANSITIONS: dict[State, dict[str, State]] = {
    State.RESTARTING: {"launched": State.STARTING},
    State.STARTING: _ALIVE,
    State.WAITING: _ALIVE,
    State.RUNNING: _ALIVE,
}


class WorkerSlot:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.state = State.RESTARTING
        self.restart_at = -math.inf
        self.start_deadline = self.watchdog_deadline = math.inf
        self.pid: int | None = None
        self.has_started = False  # whether any of its processes has got past STARTING
        self.fatal_error = ""  # why the last process gave up, in its own words
        self.camera_up = False  # as a capture itself sees it
        self.fault: Fault | None = None  # why it is not
        self._status = WorkerStatus(role=job.role.name, name=job.name)
        self._failures = 0
        self._running_since = math.inf
        self._reported_at = -math.inf
        self._logged = "", -math.inf  # the last problem, and when it was last seen

    @property
    def status(self) -> WorkerStatus:
        return replace(self._status, state=self.state.value, pid=self.pid)

    def is_due(self, now: float) -> bool:
        return self.state is State.RESTARTING and now >= self.restart_at

    def is_responsive(self, now: float) -> bool:
        """It has just reported, if only that it is still refitting the gallery."""
        return now - self._reported_at < 2 * BEAT_S

    def timed_out(self, now: float) -> str | None:
        """What is wrong, if the process has missed its deadline."""
        if self.state is State.STARTING and now >= self.start_deadline:
            return "did not start in time" if self.pid else "got no node with enough CPU from Ray"
        if self.state in (State.WAITING, State.RUNNING) and now >= self.watchdog_deadline:
            return "froze"
        return None

    def launched(self, now: float) -> None:
        self._on("launched")
        self.fatal_error = ""
        self._extend_start(now)

    def reported(self, health: Health, now: float) -> None:
        if health.state == State.RESTARTING:
            self.fatal_error = health.error
            return
        if self.state == health.state == State.WAITING and (outlet := self.job.outlet):
            # Not kept as an error, since that stage may only be slow to start.
            problem = f"cannot reach the next stage at {outlet.endpoint} yet. {outlet.hint}"
            self._log(logging.WARNING, problem, now)
        # A sender of rubbish must not be able to fill the log.
        elif health.error and not (health.malformed and self._status.malformed):
            self._log(logging.ERROR, health.error, now)
        self._on(health.state)
        self._reported_at = now
        if self.state is State.STARTING:
            self._extend_start(now)
        else:
            self.has_started, self.watchdog_deadline = True, now + self.job.role.watchdog_s
        if self.state is State.RUNNING:
            self._running_since = min(self._running_since, now)
        self._count(health)
        self._follow_camera(health)

    def lost(self, fault: str, now: float) -> None:
        """The process has ended, or has been killed for missing a deadline."""
        self._on("lost")
        self._failures = 0 if now - self._running_since > STEADY_S else self._failures + 1
        self.restart_at = now + BACKOFF_S[min(self._failures, len(BACKOFF_S) - 1)]
        if not (self._failures and self.fatal_error):  # only a repeated refusal is no news
            self._logged = "", now
        error = self.fatal_error or f"{fault}, and is being replaced"
        self._log(logging.ERROR, error, now)
        self.pid, self.camera_up, self.fault = None, False, Fault("other", "", error)
        self._running_since, self._reported_at = math.inf, -math.inf
        restarts = self._status.restarts + 1
        self._status = replace(self._status, rate=0, delay=0, restarts=restarts, error=error)

    def _on(self, event: str) -> None:
        self.state = TRANSITIONS[self.state].get(event, self.state)

    def _follow_camera(self, health: Health) -> None:
        if health.camera_up and not self.camera_up:
            log.info("camera %s is up", self.job.name)
            self.fault = None
        elif health.fault and health.fault != self.fault:
            log.warning("camera %s is down: %s", self.job.name, health.fault)
            self.fault = health.fault
            self._status = replace(self._status, error=health.fault.finding)
        self.camera_up = health.camera_up

    def _extend_start(self, now: float) -> None:
        self.start_deadline = now + START_TIMEOUT_S * (1 + self._failures)

    def _count(self, health: Health) -> None:
        status = self._status
        self._status = replace(
            status,
            rate=round(health.frames / max(health.seconds, BEAT_S), 1),
            delay=round(health.delay, 3),
            frames=status.frames + health.frames,
            dropped=status.dropped + health.dropped,
            malformed=status.malformed + health.malformed,
            failed=status.failed + health.failed,
            error=health.error or ("" if status.error == BLOCKED else status.error),
        )

    def _log(self, level: int, problem: str, now: float) -> None:
        last, seen_at = self._logged
        if problem != last or now - seen_at > REPEAT_S:
            log.log(level, "%s: %s", self.job.label, problem)
        self._logged = problem, now
