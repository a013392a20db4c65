"""The commands that run a daemon, and ask how it is: `run`, `reload`, `status` and `web`."""

import json
from collections.abc import Callable, Collection
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamrec.adapters.terminal import aligned
from streamrec.cli.options import (
    AsJson,
    ConfigFile,
    GalleryFile,
    RayAddress,
    RecogniserChoice,
    configured,
)
from streamrec.errors import StreamrecError, require_extra

if TYPE_CHECKING:
    from streamrec.config import Config
    from streamrec.protocol.monitoring import Diagnosis, Reload, Status, WorkerStatus

Roles = Annotated[
    list[str] | None,
    typer.Option(
        "--role",
        metavar="ROLE",
        help="Run only capture, estimator, estimator-N or matcher. May be repeated.",
    ),
]

COUNTS = "dropped", "malformed", "failed", "restarts"
HEADINGS = "stage", "state", "pid", "frames/s", "delay", *COUNTS


def run(
    config: ConfigFile = None,
    gallery: GalleryFile = None,
    recogniser: RecogniserChoice = None,
    role: Roles = None,
    ray: RayAddress = None,
) -> None:
    """Watch the config's cameras and publish events.

    SIGHUP reloads the config. SIGTERM or Ctrl-C ends every open track and stops.
    """
    from streamrec.adapters.running import noted
    from streamrec.adapters.systemd import start_logging
    from streamrec.config import folders

    config = config or folders.config_file()  # if it is gone at a reload, that is a fault

    def load() -> "Config":
        return configured(config, gallery, recogniser, ray).reloaded_from(config)

    start_logging()
    settings = load()
    with noted(config, settings.events):
        _supervise(load, settings, role or ())


def _supervise(load: "Callable[[], Config]", settings: "Config", roles: Collection[str]) -> None:
    from streamrec.daemon.supervisor import supervise

    if not settings.ray:
        supervise(load, roles)
        return
    if roles or settings.hosts.estimators or settings.hosts.matcher:
        raise StreamrecError(
            "Ray places the stages itself. Leave out --role, hosts.estimators and hosts.matcher."
        )
    require_extra("ray")
    from streamrec.fleet.actors import supervise_fleet

    supervise_fleet(load, settings.ray)


def reload(config: ConfigFile = None) -> None:
    """Have the running daemon read its config again, and say whether it took it.

    If not, the old config goes on running, and this exits with 1.
    """
    from streamrec.client import local

    if problem := _reload_problem(local.reload(_running(config))):
        raise StreamrecError(problem)
    print("reloaded")


def _running(file: Path | None) -> "Config":
    """Enough to reach the daemon, even if its file has been spoilt since it started."""
    from streamrec.adapters.running import running_events
    from streamrec.config import Config

    events = running_events(file)
    return Config(events=events) if events else configured(file)


def _reload_problem(reload: "Reload") -> str:
    return {
        "taken": "",
        "pending": "the new config is still being tried. Look at `streamrec status` again later.",
        "refused": f"not reloaded, and the old config stays: {reload.cause}",
    }[reload.state]


def status(config: ConfigFile = None, as_json: AsJson = False) -> None:
    """Show how each camera and stage of a running daemon is doing."""
    from streamrec.client import local
    from streamrec.protocol.codec import as_dict

    report = local.status(_running(config))
    if as_json:
        print(json.dumps(as_dict(report), ensure_ascii=False))
        return
    print(f"run {report.run}, up {timedelta(seconds=round(report.uptime))}, on {report.events}")
    print(aligned([(*HEADINGS, "last error"), *_rows(report)]))
    for name, diagnosis in report.diagnoses.items():
        if news := _news(diagnosis):
            print(f"{diagnosis.grade}: camera {name}: {news}")
    if report.household and not report.household.armed:
        print("notifications are disarmed")
    if report.reload and (problem := _reload_problem(report.reload)):
        print(f"warning: config: {problem}")


def _news(diagnosis: "Diagnosis") -> str:
    """What it adds to the table, which has the fault that a capture has met."""
    if diagnosis.endings:
        counts = ", ".join(f"{n} {verdict}" for verdict, n in sorted(diagnosis.endings.items()))
        return f"recent visits: {counts}; {diagnosis}"
    return str(diagnosis) if diagnosis.code == "stage" else diagnosis.remedy


def _rows(report: "Status") -> list[tuple[str, ...]]:
    order = {"capture": 0, "estimator": 1, "matcher": 2}
    workers = sorted(report.workers, key=lambda worker: order.get(worker.role, len(order)))
    here = {worker.name for worker in workers if worker.role == "capture"}
    elsewhere = [
        (f"camera {name}", _camera_state(report, name), *"-" * (len(HEADINGS) - 2), "")
        for name in report.cameras
        if name not in here
    ]
    return [*elsewhere, *(_row(worker, report) for worker in workers)]


def _camera_state(report: "Status", name: str) -> str:
    return "paused" if name in report.paused else "up" if report.cameras.get(name) else "down"


def _row(worker: "WorkerStatus", report: "Status") -> tuple[str, ...]:
    state = worker.state
    if worker.role == "capture" and state == "running":
        state = _camera_state(report, worker.name)
    counts = (str(getattr(worker, count)) for count in COUNTS)
    speed = f"{worker.rate:.1f}", f"{1000 * worker.delay:.0f} ms"
    return worker.label, state, str(worker.pid or "-"), *speed, *counts, worker.error


def web(
    token: Annotated[
        bool, typer.Option("--token", help="Print only the token, for the HTTP API.")
    ] = False,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="With a token that can look, but change nothing.")
    ] = False,
    gallery: GalleryFile = None,
    config: ConfigFile = None,
) -> None:
    """Print the link that opens the daemon's web page.

    Whoever has the link can see the cameras and, unless it is read-only, change who is enrolled.
    """
    from streamrec.web import link

    url = link(configured(config, gallery), read_only)
    print(url.partition("#token=")[2] if token else url)
