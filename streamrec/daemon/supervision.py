"""What the supervisor decides, with no socket and no clock: reloads, and which cameras are watched.

A camera is up only while its capture, its estimator and the matcher all work. The matcher says that
it is, since word from the capture has then passed through all three. When one of them is lost, it
is said here that the camera is down. A paused camera has no capture.

A reload takes up to three steps, and the old config stays if any fails:

1. The config is read, and its jobs are planned.
2. If the matcher would be replaced, a preflight process loads the networks and refits the gallery.
   The old workers go on recognising meanwhile.
3. The workers whose jobs have changed are replaced. If a new worker cannot start, the old jobs are
   put back.

`last_reload` says how it stands. A reload that begins meanwhile takes the place of the earlier one.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

from streamrec.adapters.endpoints import Endpoints
from streamrec.config import Config
from streamrec.daemon.diagnosis import diagnose, diagnose_outage
from streamrec.daemon.pool import Launcher, WorkerPool
from streamrec.daemon.roles import PREFLIGHT, Job, plan
from streamrec.daemon.slot import State, WorkerSlot
from streamrec.errors import Fault, StreamrecError
from streamrec.protocol.events import Published, Report
from streamrec.protocol.monitoring import Areas, Diagnosis, Health, Reload
from streamrec.publishing.ledger import Ledger

NEEDS_RESTART = ("events", "events_group", "estimators", "hosts", "ray")
MAX_CAUSE_BYTES = 2000

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Effects:
    """How supervision reaches the world."""

    launch: Launcher
    send: Callable[[list[Published]], object]  # to the subscribers
    read_inbox: Callable[[], None]  # passes whatever the workers have said to `handle`
    unix_time: Callable[[], float]
    adopt: Callable[[Config], None] = lambda _: None  # before its workers are started
    preload: Callable[[Job], None] = lambda _: None  # the slow part of a launch


@dataclass(frozen=True, slots=True)
class _Setup:
    config: Config
    jobs: list[Job]


class Supervision:
    def __init__(
        self, stages: list[str], ends: Endpoints, ledger: Ledger, effects: Effects
    ) -> None:
        self.pool = WorkerPool(effects.launch, ledger.run, self._on_gone)
        self._stages, self._ends, self._ledger, self._effects = stages, ends, ledger, effects
        self._current: _Setup
        self._proposed: _Setup | None = None  # while its preflight runs
        self._previous: _Setup | None = None  # until the workers of a reload have all started
        self._assigned: list[Job] = []  # with those of paused cameras
        self._stopping = False
        self.last_reload = Reload(0, "taken")

    @property
    def is_ready(self) -> bool:
        """Every stage has done all that it can to start."""
        return all(slot.state in (State.WAITING, State.RUNNING) for slot in self.pool.stages)

    def start(self, config: Config, now: float) -> None:
        self._adopt(_Setup(config, plan(config, self._stages, self._ends)), now)

    def reload(self, load: Callable[[], Config], now: float) -> None:
        current = self._current
        self.last_reload = Reload(self.last_reload.number + 1, "pending")
        try:
            config = load()
            for key in NEEDS_RESTART:
                if getattr(config, key) != getattr(current.config, key):
                    raise StreamrecError(f'a change to "{key}" needs a restart')
            setup = _Setup(config, plan(config, self._stages, self._ends, current.jobs))
        except (StreamrecError, OSError) as error:
            self._refuse(str(error), current, now)
            return
        except Exception as error:  # its text might quote a password
            self._refuse(f"reading it failed with {type(error).__name__}", current, now)
            return
        matchers = [job for job in setup.jobs if job.role.name == "matcher"]
        if matchers and matchers[0] not in current.jobs:
            self._proposed = setup
            self._assign([*current.jobs, replace(matchers[0], role=PREFLIGHT)], now)
        else:
            self._switch(setup, now)

    def follow_pauses(self, now: float) -> None:
        """Stop the captures of the cameras that the ledger has as paused, and start the others."""
        before = self.pool.of_role("capture")
        self._assign(self._assigned, now)
        for slot in self.pool.of_role("capture"):
            slot.has_started |= slot not in before  # if it fails, that must not end the daemon

    def handle(self, slot: WorkerSlot, message: Report | Health, now: float) -> None:
        if isinstance(message, Health):
            slot.reported(message, now)
        else:
            self._effects.send(self._ledger.publish(message))

    def tick(self, now: float) -> None:
        """Raises if a stage cannot start, and there is no earlier config to go back to."""
        self._judge_reload(now)  # before a failed process is replaced, and its error is gone
        self.pool.check(now)
        self._judge_reload(now)
        self.pool.launch_due(now)

    def cameras(self, published: dict[str, bool]) -> dict[str, bool]:
        """Whether each is watched. With the matcher elsewhere, as far as this host can tell."""
        if "matcher" in self._stages:
            return published
        captures = self.pool.of_role("capture")
        return {s.job.name: s.camera_up and s.state is State.RUNNING for s in captures}

    def diagnoses(self, cameras: dict[str, bool]) -> dict[str, Diagnosis]:
        """A capture's supervisor knows why its source fails, and the matcher's knows the rest."""
        found, ledger = {}, self._ledger
        failing = {slot.job.name: slot.fault for slot in self.pool.of_role("capture")}
        for name, up in cameras.items():
            endings = ledger.endings(name, self._effects.unix_time())
            if name in ledger.paused:
                found[name] = Diagnosis(grade="ok", finding=ledger.reason(name))
            elif fault := failing.get(name):
                found[name] = diagnose_outage(fault, endings)
            elif "matcher" in self._stages:
                fault = Fault("stage", "", ledger.reason(name))
                found[name] = diagnose(endings) if up else diagnose_outage(fault, endings)
        return found

    def areas(self) -> dict[str, Areas]:
        cameras = self._current.config.cameras if "capture" in self._stages else {}
        return {name: Areas(camera.zones, camera.masks) for name, camera in cameras.items()}

    def warn_if_idle(self) -> None:
        if "capture" in self._stages and not self._current.config.cameras:
            log.warning('there is nothing to watch. Add a camera under "cameras" in the config.')

    def stop_stages(self) -> None:
        self._stopping = True
        self.pool.stop(self.pool.stages)
        self._report_outage(None, "stopped")

    def _judge_reload(self, now: float) -> None:
        if self._proposed:
            (preflight,) = self.pool.of_role(PREFLIGHT.name)
            if preflight.has_started:
                self._switch(self._proposed, now)
            elif preflight.fatal_error or preflight.state is State.RESTARTING:
                self._refuse(preflight.fatal_error or "trying it out failed", self._current, now)
        unstarted = [slot for slot in self._on_trial() if not slot.has_started]
        if failure := next((slot.fatal_error for slot in unstarted if slot.fatal_error), None):
            if not self._previous:
                raise StreamrecError(failure)
            previous, self._previous = self._previous, None
            self._refuse(failure, previous, now)
            for slot in self.pool.stages:
                slot.has_started = True  # these jobs have worked, so a failure is worth retrying
        elif self._previous and not unstarted:
            self._previous = None
            if self.last_reload.state == "pending" and not self._proposed:
                self.last_reload = replace(self.last_reload, state="taken")
            log.info("reloaded")
            self.warn_if_idle()

    def _on_trial(self) -> list[WorkerSlot]:
        """The workers whose failure to start shows that the config is at fault."""
        if not self._previous:
            return self.pool.stages
        new = [job for job in self._current.jobs if job not in self._previous.jobs]
        return [slot for slot in self.pool.slots if slot.job.role.is_stage or slot.job in new]

    def _switch(self, setup: _Setup, now: float) -> None:
        self._previous = self._previous or self._current
        self._adopt(setup, now)

    def _refuse(self, cause: str, old: _Setup, now: float) -> None:
        log.error("not reloaded, and the old config stays: %s", cause)
        # It may quote the file, and a status must fit a message in UTF-8.
        cause = cause.encode(errors="replace")[:MAX_CAUSE_BYTES].decode(errors="ignore")
        self.last_reload = replace(self.last_reload, state="refused", cause=cause)
        self._adopt(old, now)

    def _adopt(self, setup: _Setup, now: float) -> None:
        self._current, self._proposed = setup, None
        self._ledger.configure(setup.config.cameras)
        self._effects.adopt(setup.config)
        self._assign(setup.jobs, now)

    def _assign(self, jobs: list[Job], now: float) -> None:
        self._assigned = jobs
        paused = [j for j in jobs if j.role.name == "capture" and j.name in self._ledger.paused]
        self.pool.assign([job for job in jobs if job not in paused], now)
        for job in paused:  # or the daemon would be silent for seconds when one is resumed
            self._effects.preload(job)

    def _on_gone(self, slot: WorkerSlot, fault: str | None) -> None:
        self._effects.read_inbox()
        job, reason = slot.job, f"{slot.job.label} {fault or 'is restarting'}"
        if self._stopping:
            return
        if job.role.name == "matcher":
            self._report_outage(None, reason)
        elif job.role.name == "estimator":
            # With several, the matcher must notice for itself which other hosts' cameras are hit.
            fed = [s.job.name for s in self.pool.of_role("capture") if s.job.outlet == job.inlet]
            self._report_outage(fed if self._ends.estimators > 1 else None, reason)
        elif job.role.name == "capture" and fault:
            self._report_outage([job.name], slot.fatal_error or reason)
        elif job.role.name == "capture" and job.config.ray:  # elsewhere it has said so itself
            self._report_outage([job.name], "stopped")

    def _report_outage(self, cameras: list[str] | None, reason: str) -> None:
        self._effects.send(self._ledger.outage(cameras, reason, self._effects.unix_time()))
