"""Whether a Frigate will take our labels, and which of our cameras it has."""

import re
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
    theirs = {name: settings.cameras.get(name, name) for name in config.cameras}
    shared = {name: found.cameras[its] for name, its in theirs.items() if its in found.cameras}
    labelled = ", ".join(shared) or "no camera"
    summary = "version {}.{} takes labels for {}".format(*found.version, labelled)
    warnings, lines = [], []
    if found.version > NEWEST:
        warnings.append("it is newer than {}.{}, the last that is known to work".format(*NEWEST))
    if not shared or {*settings.cameras} - {*shared}:
        warnings.append(
            f"its cameras are {', '.join(found.cameras)}. Give yours the same names, "
            'or pair them under "frigate", as in "cameras: {YOURS: ITS}"'
        )
    for name, camera in shared.items():
        if camera.source and shown(config.cameras[name].source) != shown(camera.source):
            lines.append(f"its restream is {_settings(name, camera)}")
    unused = (camera for name, camera in found.cameras.items() if name not in theirs.values())
    lines += [f"not watched: {_settings(camera.name, camera)}" for camera in unused]
    return "warning" if warnings else "ok", "\n    ".join([summary, *warnings, *lines])


def _settings(name: str, camera: FrigateCamera) -> str:
    """As a line of the config, with no login."""
    urls = {"source": camera.source, "substream": camera.substream}
    keys = ", ".join(
        f'{key}: "{shown(url)}{split_path(url)[1]}"' for key, url in urls.items() if url
    )
    return " ".join(filter(None, [f"{name}:", keys and f"{{{keys}}}", camera.note]))
