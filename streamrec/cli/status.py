"""`streamrec status`."""

import json
from datetime import timedelta
from typing import TYPE_CHECKING

from streamrec.cli.options import AsJson, ConfigFile, configured
from streamrec.tables import aligned

if TYPE_CHECKING:
    from streamrec.protocol.monitoring import Status, WorkerStatus

COUNTS = "dropped", "malformed", "failed", "restarts"
HEADINGS = "stage", "state", "pid", "frames/s", "delay", *COUNTS


def status(config: ConfigFile = None, as_json: AsJson = False) -> None:
    """Show how each camera and stage of a running daemon is doing."""
    from streamrec.client import local
    from streamrec.protocol.codec import as_dict

    report = local.status(configured(config))
    if as_json:
        print(json.dumps(as_dict(report), ensure_ascii=False))
        return
    print(f"run {report.run}, up {timedelta(seconds=round(report.uptime))}, on {report.events}")
    print(aligned([(*HEADINGS, "last error"), *_rows(report)]))


def _rows(report: "Status") -> list[tuple[str, ...]]:
    order = {"capture": 0, "estimator": 1, "matcher": 2}
    workers = sorted(report.workers, key=lambda worker: order.get(worker.role, len(order)))
    here = {worker.name for worker in workers if worker.role == "capture"}
    elsewhere = [
        (f"camera {name}", "up" if up else "down", *"-" * (len(HEADINGS) - 2), "")
        for name, up in report.cameras.items()
        if name not in here
    ]
    return [*elsewhere, *(_row(worker, report.cameras) for worker in workers)]


def _row(worker: "WorkerStatus", cameras: dict[str, bool]) -> tuple[str, ...]:
    state = worker.state
    if worker.role == "capture" and state == "running":
        state = "up" if cameras.get(worker.name) else "down"
    counts = (str(getattr(worker, count)) for count in COUNTS)
    speed = f"{worker.rate:.1f}", f"{1000 * worker.delay:.0f} ms"
    return worker.label, state, str(worker.pid or "-"), *speed, *counts, worker.error
