"""The table of roles, and the jobs that a config calls for.

A new worker beside the matcher is one row, such as `Role("metrics", "streamrec.metrics:serve")`. It
runs when the config's key of the same name is set. Its function is called with the config and with
`beat`, which its working loop must call about once a second, with `error=` if it has one to report.
It serves until SIGTERM, which raises SystemExit unless it sets a handler.

A reload restarts a worker if anything in the config that it was given has changed, apart from the
keys that its role `ignores`. So a new setting takes effect without being listed here.
"""

import zlib
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from streamrec.adapters.bus import Address
from streamrec.adapters.endpoints import Endpoints
from streamrec.config import Camera, Config
from streamrec.errors import StreamrecError


@dataclass(frozen=True, slots=True)
class Role:
    name: str
    entry: str  # "module:function", imported only when it is needed
    ignores: tuple[str, ...] = ()
    is_stage: bool = False  # no camera is watched without it
    extra: str = ""  # the package's extra that it needs
    watchdog_s: float = 5.0  # the silence after which it counts as frozen
    has_inlet: bool = False  # an optional worker to which the supervisor sends messages

    @property
    def takes_worker(self) -> bool:
        """Its function is called with the `Worker`, for its sockets, and not with the config."""
        return self.is_stage or self.has_inlet


_NAMING = ("embedder", "matching")
_RECOGNITION = ("recogniser", "models", "precision", "liveness", "bodies", "learn", *_NAMING)

ROLES = {
    role.name: role
    for role in (
        Role(
            "capture",
            "streamrec.daemon.capture:capture",
            ("gallery", "learn", *_NAMING),
            is_stage=True,
        ),
        Role(
            "estimator", "streamrec.daemon.estimator:estimate", ("gallery", "learn"), is_stage=True
        ),
        Role("matcher", "streamrec.daemon.matcher:match", is_stage=True),
        # A slow disk may keep it waiting, and a new process would only wait again.
        Role(
            "history",
            "streamrec.daemon.history:serve",
            ("liveness", "bodies", "learn"),
            watchdog_s=60.0,
            has_inlet=True,
        ),
        Role("web", "streamrec.web.server:serve", ("learn",), extra="web"),
        # A broker, or a gallery that is being written, may keep it waiting for 10 s.
        Role("mqtt", "streamrec.mqtt.bridge:serve", _RECOGNITION, False, "mqtt", 12.0),
        Role("notify", "streamrec.notify.worker:serve", _RECOGNITION, extra="notify"),
        Role("metrics", "streamrec.metrics:serve", _RECOGNITION, extra="metrics"),
        Role("frigate", "streamrec.frigate.worker:serve", _RECOGNITION),
    )
}
OPTIONAL = tuple(name for name, role in ROLES.items() if not role.is_stage)

# Tries a reloaded config while the old workers carry on. No config calls for it.
PREFLIGHT = Role("preflight", "streamrec.daemon.matcher:preflight")


@dataclass(frozen=True, slots=True)
class Job:
    """All that a worker needs to know. A reload leaves it running if its job stays equal."""

    role: Role
    name: str  # a capture's camera, or an estimator's number
    config: Config = field(compare=False, repr=False)
    settings: dict[str, object] = field(repr=False)  # that config, less what the role ignores
    inbox: Address  # the supervisor's
    tap: Address
    inlet: Address | None = None
    outlet: Address | None = None
    camera_count: int = field(default=0, compare=False)  # of the whole config

    @property
    def label(self) -> str:
        return f"{self.role.name} {self.name}".strip()


def chosen_stages(config: Config, asked: Collection[str]) -> list[str]:
    """The stages to run here, in the order of the pipeline, with each estimator by its number."""
    estimators = [f"estimator-{n + 1}" for n in range(Endpoints(config).estimators)]
    every = ["capture", *estimators, "matcher"]
    if unknown := set(asked) - {*every, "estimator"}:
        known = ", ".join(["capture", "estimator", *every[1:]])
        raise StreamrecError(f'there is no role "{min(unknown)}". This config has: {known}.')
    return [role for role in every if not asked or {role, role.partition("-")[0]} & set(asked)]


def plan(
    config: Config, stages: list[str], ends: Endpoints, running: Iterable[Job] = ()
) -> list[Job]:
    """Cameras keep the estimators that they have in the `running` jobs."""
    home = ends.private(f"{stages[-1]}.inbox"), ends.private(f"{stages[-1]}.feed")
    # No worker is given another's section, so none holds another's password.
    shared = config.model_copy(update={"cameras": {}, **dict.fromkeys(OPTIONAL)})
    history: dict[str, object] = {"history": config.history}  # which those beside it may read
    crops = [ends.crops(number + 1) for number in range(ends.estimators)]
    jobs: list[Job] = []

    def add(
        role: Role,
        name: str = "",
        section: dict[str, object] | None = None,
        inlet: Address | None = None,
        outlet: Address | None = None,
    ) -> None:
        own = shared.model_copy(update=section)
        settings = {key: value for key, value in own if key not in role.ignores}
        jobs.append(Job(role, name, own, settings, *home, inlet, outlet, len(config.cameras)))

    if "matcher" in stages:
        add(ROLES["matcher"], inlet=ends.models())
        for name in OPTIONAL:
            if (section := getattr(config, name)) or name == "history":  # in memory, if it is off
                inlet = ends.private(name) if ROLES[name].has_inlet else None
                links: dict[str, object] = {"web": config.web} if name == "notify" else {}
                links |= {"cameras": _rotations(config)} if name == "frigate" else {}
                add(ROLES[name], section=history | links | {name: section}, inlet=inlet)
    for number, inlet in enumerate(crops, 1):
        if f"estimator-{number}" in stages:
            add(ROLES["estimator"], str(number), inlet=inlet, outlet=ends.models())
    if "capture" in stages:
        index = {address.endpoint: number for number, address in enumerate(crops)}
        kept = {
            job.name: index[job.outlet.endpoint]
            for job in running
            if job.role.name == "capture" and job.outlet
        }
        shares = share_out(config.cameras, len(crops), kept)
        for name, camera in config.cameras.items():
            own: dict[str, object] = {"cameras": {name: camera}}
            # The matcher's answers come this way, and so only if it runs on this machine.
            add(ROLES["capture"], name, own, ends.private("matcher.tap"), crops[shares[name]])
    return jobs


def _rotations(config: Config) -> dict[str, Camera]:
    """The cameras that are turned, with no other setting, and so with no password."""
    turned = {name: camera.rotate for name, camera in config.cameras.items() if camera.rotate}
    return {name: Camera.model_construct(source="", rotate=turn) for name, turn in turned.items()}


def share_out(cameras: Collection[str], estimators: int, kept: dict[str, int]) -> dict[str, int]:
    """Each camera's estimator, counted from 0: the one it has, or else one with the fewest."""
    shares = {camera: kept[camera] for camera in cameras if camera in kept}
    loads = Counter(shares.values())
    for camera in cameras:
        if camera not in shares:
            # The name breaks a tie, or hosts with one camera each would all choose the first.
            first = zlib.crc32(camera.encode())
            in_turn = ((first + step) % estimators for step in range(estimators))
            shares[camera] = min(in_turn, key=loads.__getitem__)
            loads[shares[camera]] += 1
    return shares
