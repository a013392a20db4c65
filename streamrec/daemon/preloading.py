"""Loads what workers need before they are forked, so that they share it and start at once.

Compiled networks take some 130 MB, which would otherwise be most of each camera's memory.
OpenVINO's threads do not survive a fork, but a request that is waited for runs on the caller's.
"""

import pkgutil
from contextlib import suppress

from streamrec.adapters.processes import give_back_large_blocks
from streamrec.config import Config
from streamrec.daemon.roles import ROLES, Job
from streamrec.errors import StreamrecError
from streamrec.recognisers import Recogniser

# None is ever dropped: OpenVINO would give its threads, which a fork lacks, to the next network.
_loaded: dict[tuple[object, ...], Recogniser] = {}


def preload(job: Job) -> None:
    config = job.config
    give_back_large_blocks()
    for role in ROLES.values():
        if role.is_stage:
            pkgutil.resolve_name(role.entry)
    if config.recogniser != "neural":
        return
    from streamrec.recognisers.networks import YuNet

    if job.role.name != "capture":
        return
    with suppress(StreamrecError):  # the worker will meet it too, and report it
        recogniser = _loaded.setdefault(_key(config), Recogniser(config))
        if isinstance(finder := recogniser.finder, YuNet):
            finder.warm_up()
        if config.cameras[job.name].substream and not config.hosts.several:
            _ = recogniser.observer
        if config.checks_liveness(config.cameras[job.name]):
            _ = recogniser.live_score
        if config.follows_bodies(config.cameras[job.name]) and recogniser.body_finder:
            recogniser.body_finder.warm_up()


def preloaded(config: Config) -> Recogniser:
    """For capture. Its other parts may be those of an older config."""
    return _loaded.get(_key(config)) or Recogniser(config)


def free_buffers(config: Config) -> None:
    """Those of the networks are each camera's own, and a visit leaves 30 MB in them."""
    if config.recogniser == "neural":
        from streamrec.adapters.networks import Network

        Network.free_buffers()


def _key(config: Config) -> tuple[object, ...]:
    files = ((file, file.stat().st_ctime_ns) for file in config.models.glob("*") if file.is_file())
    embedder = config.embedder and config.embedder.model_dump_json()
    return config.recogniser, config.precision, config.models, embedder, frozenset(files)
