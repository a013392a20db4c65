"""The `metrics` process: what `streamrec status` shows, for Prometheus. See docs/metrics.md."""

import logging
import socket
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import product
from socketserver import ThreadingTCPServer
from typing import get_args

from prometheus_client import CollectorRegistry, Metric, MetricsHandler
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily
from prometheus_client.registry import Collector

from streamrec import __version__
from streamrec.client import local
from streamrec.config import Config
from streamrec.errors import StreamrecError
from streamrec.protocol.events import Presence, VisitVerdict
from streamrec.protocol.monitoring import BEAT_S, Status, WorkerStatus

STATES = "starting", "waiting", "running", "restarting"
FACE_VERDICTS = "named", "unknown", "undecided"

# The field of a worker's status, and the kind, name and help of its metric.
_PER_WORKER: dict[str, tuple[type[CounterMetricFamily | GaugeMetricFamily], str, str]] = {
    "pid": (GaugeMetricFamily, "pid", "Its process, or 0 while it has none."),
    "rate": (GaugeMetricFamily, "frames_per_second", "Frames that came in the last second."),
    "delay": (GaugeMetricFamily, "delay_seconds", "The recent worst age of a finished frame."),
    "frames": (CounterMetricFamily, "frames", "Frames that came in."),
    "dropped": (CounterMetricFamily, "dropped_frames", "Frames dropped to keep up."),
    "malformed": (CounterMetricFamily, "malformed_messages", "Messages dropped as unreadable."),
    "failed": (CounterMetricFamily, "failed_frames", "Frames lost to a numerical failure."),
    "restarts": (CounterMetricFamily, "restarts", "Times that it was replaced."),
    "error": (GaugeMetricFamily, "has_last_error", "Whether `streamrec status` shows an error."),
}

log = logging.getLogger(__name__)


def serve(config: Config, beat: Callable[[], object]) -> None:
    assert config.metrics
    host, port = config.metrics.host, config.metrics.port
    registry = CollectorRegistry()
    registry.register(_Daemon(config))

    class Server(ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        allow_reuse_address = daemon_threads = True
        timeout = BEAT_S

        def handle_error(self, *_: object) -> None:
            log.debug("metrics: a scrape failed", exc_info=True)

    class Handler(MetricsHandler.factory(registry)):  # type: ignore[misc]
        timeout = 10

    try:
        server = Server((host, port), Handler)
    except OSError as error:
        raise StreamrecError(
            f'cannot listen on {host}, port {port}: {error.strerror}. Change "metrics" in the '
            "config."
        ) from None
    log.info("metrics: listening on %s, port %d", host, port)
    with server:
        while True:
            beat()
            server.handle_request()


class _Daemon(Collector):
    def __init__(self, config: Config) -> None:
        self._config = config

    def collect(self) -> Iterator[Metric]:
        try:
            status = local.status(self._config)
        except StreamrecError:
            status = None
        yield GaugeMetricFamily("streamrec_up", "Whether the daemon answered.", bool(status))
        if status:
            yield from families(status)


def families(status: Status) -> Iterator[Metric]:
    """No label holds a person's name, nor free text such as an error, which might."""
    yield InfoMetricFamily("streamrec", "This run.", {"run": status.run, "version": __version__})
    yield GaugeMetricFamily("streamrec_uptime_seconds", "Since the start.", status.uptime)
    yield from _cameras(status)
    yield from _workers(status.workers)


def _cameras(status: Status) -> Iterator[Metric]:
    """A paused camera is neither down nor empty, so it has no other metric."""
    paused = GaugeMetricFamily("streamrec_camera_paused", "By a user.", labels=["camera"])
    for camera in status.cameras:
        paused.add_metric([camera], camera in status.paused)
    yield paused
    cameras = [camera for camera in status.cameras if camera not in status.paused]
    up = GaugeMetricFamily("streamrec_camera_up", "Whether it is watched.", labels=["camera"])
    for camera in cameras:
        up.add_metric([camera], status.cameras[camera])
    yield up
    visitors = Counter[tuple[str, str]]((v.camera, v.verdict) for v in status.visitors)
    faces = Counter((face.camera, _verdict(face)) for face in status.present)
    for name, text, verdicts, counts in (
        ("visitors", "People in view.", get_args(VisitVerdict), visitors),
        ("faces", "Faces in view.", FACE_VERDICTS, faces),
    ):
        family = GaugeMetricFamily(f"streamrec_{name}", text, labels=["camera", "verdict"])
        for labels in product(cameras, verdicts):
            family.add_metric(labels, counts[labels])
        yield family


def _verdict(face: Presence) -> str:
    if face.name is not None:
        return "named"
    return "unknown" if face.unknown else "undecided"


def _workers(workers: tuple[WorkerStatus, ...]) -> Iterator[Metric]:
    labels = ["role", "worker"]
    states = GaugeMetricFamily("streamrec_worker_state", "1 if in it.", labels=[*labels, "state"])
    for worker in workers:
        for state in STATES:
            states.add_metric([worker.role, worker.name, state], worker.state == state)
    yield states
    for field, (kind, name, text) in _PER_WORKER.items():
        family = kind(f"streamrec_worker_{name}", text, labels=labels)
        for worker in workers:
            value = getattr(worker, field) or 0
            family.add_metric([worker.role, worker.name], 1 if isinstance(value, str) else value)
        yield family
