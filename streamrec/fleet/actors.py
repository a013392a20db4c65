"""The daemon, with its captures and estimators as Ray actors."""

import logging
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import ray
from ray.exceptions import RayTaskError

from streamrec.adapters import credentials
from streamrec.adapters.bus import Address, Keys
from streamrec.config import Config
from streamrec.config.network import Ray
from streamrec.daemon.pool import Process, fork
from streamrec.daemon.roles import Job
from streamrec.daemon.supervisor import supervise
from streamrec.daemon.worker import Launch, work
from streamrec.fleet.cluster import Port, joined, pinned, this_node

ESTIMATOR_CPUS = 0.5
AVOID_NODE_S = 25.0  # for which a node that has lost a worker gets no new one
REACHED_FROM_NODES = ("matcher.inbox", "matcher.feed", "models")
CROPS_END = {"capture": "outlet", "estimator": "inlet"}  # where each actor's `Job` has the crops

log = logging.getLogger(__name__)


def supervise_fleet(load: Callable[[], Config], settings: Ray) -> None:
    """The matcher and the extras stay on this machine, and so does the gallery."""
    with joined(settings.address):
        run_keys = credentials.fresh_keys()
        ports = {name: Port(run_keys) for name in REACHED_FROM_NODES}
        wiring = {name: port.address for name, port in ports.items()}
        supervise(load, launcher=Fleet(settings, run_keys).launch, wiring=wiring)


@dataclass(frozen=True, slots=True)
class Placement:
    """Where Ray has put an actor."""

    node: str
    host: str
    pid: int
    inlet: Address


class RemoteWorker:
    """The actor. It is made with no arguments, since Ray would keep those in its tables."""

    def place(self, run_keys: Keys) -> Placement:
        self._port = Port(run_keys)
        return Placement(
            this_node(), ray.util.get_node_ip_address(), os.getpid(), self._port.address
        )

    def work(self, launch: Launch, estimator: Placement) -> None:
        wire: dict[str, Any] = {CROPS_END[launch.job.role.name]: estimator.inlet}
        work(replace(launch, job=replace(launch.job, **wire)))


class Fleet:
    def __init__(self, settings: Ray, run_keys: Keys) -> None:
        self._settings, self._keys = settings, run_keys
        self._seats: Any = ray.remote(RemoteWorker)
        self._estimators: dict[Address | None, Any] = {}  # the latest place of each, by its inlet
        self._losses: dict[str, float] = {}  # when each node last lost a worker

    def launch(self, launch: Launch) -> Process:
        job = launch.job
        if job.role.name not in CROPS_END:
            return fork(launch)
        remote_worker = self._seats.options(**self._needs(job)).remote()
        place = remote_worker.place.remote(self._keys)
        crops = getattr(job, CROPS_END[job.role.name])
        if job.role.name == "estimator":
            self._estimators[crops] = place
        estimator = self._estimators[crops]  # Ray holds the work back until that is known
        end = remote_worker.work.remote(launch, estimator)
        return Actor(
            job.label,
            remote_worker,
            place,
            end,
            stranded=lambda: self._estimators[crops] is not estimator,
            blame=lambda node: self._losses.update({node: time.monotonic()}),
        )

    def _needs(self, job: Job) -> dict[str, object]:
        if job.role.name == "estimator":
            return {"num_cpus": ESTIMATOR_CPUS, **self._anywhere()}
        if job.config.cameras[job.name].source.startswith("/dev/"):
            return pinned(this_node())  # elsewhere it is another camera
        return {"num_cpus": self._settings.camera_cpus, **self._anywhere()}

    def _anywhere(self) -> dict[str, object]:
        """Ray takes a minute to give up on a silent node, and sends it work until then."""
        shunned = [
            node for node, lost in self._losses.items() if time.monotonic() - lost < AVOID_NODE_S
        ]
        others = {
            "label_selector": {"ray.io/node-id": f"!in({','.join(shunned)})"},
            "fallback_strategy": [{"label_selector": {}}],  # for when there is no other node
        }
        return {"scheduling_strategy": "SPREAD", **(others if shunned else {})}


class Actor:
    """A `Process` on some node, or on its way to one."""

    def __init__(
        self,
        label: str,
        remote_worker: Any,
        place: Any,
        end: Any,
        stranded: Callable[[], bool],
        blame: Callable[[str], None],
    ) -> None:
        self.pid: int | None = None
        self._label, self._remote_worker, self._stranded, self._blame = (
            label,
            remote_worker,
            stranded,
            blame,
        )
        self._place, self._end = place.future(), end.future()
        self._killed = False

    def ending(self) -> str | None:
        if self._killed:
            return "killed"
        if not self.pid and self._place.done() and not self._place.exception():
            self.pid = self._place.result().pid
            log.info("%s is on %s", self._label, self._place.result().host)
        if not self._end.done():
            return "its estimator has moved" if self._stranded() else None
        error = self._end.exception()
        return repr(error.cause) if isinstance(error, RayTaskError) else "Ray has lost it"

    def stop(self) -> None:
        """Ray cannot interrupt an actor, so the supervisor ends its tracks for it."""
        self._killed = True
        ray.kill(self._remote_worker)

    def kill(self) -> None:
        if self._killed:
            return
        if self.pid and not self._stranded():
            self._blame(self._place.result().node)
        self.stop()
