"""Whether a Frigate will take our labels, and which of our cameras it has."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from streamrec.config import Config
from streamrec.frigate.cameras import FrigateCamera, read_cameras
from streamrec.frigate.client import Client
from streamrec.protocol.monitoring import Grade
from streamrec.video.address import shown, split_path

OLDEST, NEWEST = (0, 16), (0, 18)  # before 0.16, an event has no path


@dataclass(frozen=True, slots=True)
class Survey:
    version: tuple[int, int]
    cameras: dict[str, FrigateCamera]

    def by_our_names(self, pairs: Mapping[str, str]) -> dict[str, FrigateCamera]:
        """A camera that is not paired has the same name in both programs."""
        names = {name: name for name in self.cameras} | dict(pairs)
        return {ours: self.cameras[its] for ours, its in names.items() if its in self.cameras}


def survey(client: Client) -> Survey:
    """Raises if it cannot take labels."""
    if (version := client.get("version", _version)) < OLDEST:
        problem = "in its version {}.{}, events do not say where a person went".format(*version)
        raise client.error("unsupported", problem, "Labels need {}.{} or later.".format(*OLDEST))
    if client.get("profile", lambda profile: profile["role"]) != "admin":
        remedy = "Log in as a user with the role admin, or use port 5000."
        raise client.error("login", "this user may not write labels", remedy)
    cameras = client.get("config", lambda config: read_cameras(config, client.settings))
    return Survey(version, {camera.name: camera for camera in cameras})


def _version(text: Any) -> tuple[int, int]:
    major, minor = re.findall(r"^(\d+)\.(\d+)", text)[0]
    return int(major), int(minor)


def check_frigate(config: Config) -> tuple[Grade, str]:
    settings = config.frigate
    assert settings
    found = survey(Client(settings))
    known = found.by_our_names(settings.cameras)
    shared = {name: known[name] for name in config.cameras if name in known}
    labelled = ", ".join(shared) or "no camera"
    summary = "version {}.{} takes labels for {}".format(*found.version, labelled)
    warnings, lines = [], []
    if found.version > NEWEST:
        warnings.append("it is newer than {}.{}, the last that is known to work".format(*NEWEST))
    if (config.cameras and not shared) or {*settings.cameras} - {*shared}:
        warnings.append(
            f"its cameras are {', '.join(found.cameras)}. Give yours the same names, "
            'or pair them under "frigate", as in "cameras: {YOURS: ITS}"'
        )
    for name, camera in shared.items():
        if camera.source and shown(config.cameras[name].source) != shown(camera.source):
            lines.append(f"its restream is {_settings(name, camera)}")
    unused = (camera for camera in found.cameras.values() if camera not in shared.values())
    lines += [f"not watched: {_settings(camera.name, camera)}" for camera in unused]
    return "warning" if warnings else "ok", "\n    ".join([summary, *warnings, *lines])


def _settings(name: str, camera: FrigateCamera) -> str:
    """As a line of the config, with no login."""
    keys = ", ".join(
        f'{key}: "{shown(url)}{split_path(url)[1]}"' for key, url in camera.streams.items()
    )
    return " ".join(filter(None, [f"{name}:", keys and f"{{{keys}}}", camera.note]))
