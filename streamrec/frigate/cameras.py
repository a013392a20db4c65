"""Frigate's cameras, and the addresses at which its go2rtc passes their streams on."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from streamrec.config.frigate import Frigate
from streamrec.frigate.client import Client

RESTREAM_PORT = "8554"

_INPUT = re.compile(r"rtsp://(?:.*@)?[^/@]+:(?P<port>\d+)/(?P<stream>[^?#]+)(?:\?.*)?")


@dataclass(frozen=True, slots=True)
class FrigateCamera:
    """`source` and `substream` are the settings of those names, for a camera called `name`."""

    name: str
    source: str | None = field(default=None, repr=False)
    substream: str | None = field(default=None, repr=False)
    note: str = ""  # why it has no source, or else what is poor about that
    is_wide: bool = True  # the picture in which Frigate detects
    records: bool = True

    @property
    def streams(self) -> dict[str, str]:
        urls = {"source": self.source, "substream": self.substream}
        return {key: url for key, url in urls.items() if url}


def list_cameras(settings: Frigate) -> list[FrigateCamera]:
    """Raises a StreamrecError, whose `fault` has a code, if Frigate does not tell."""
    return Client(settings).get("config", lambda config: read_cameras(config, settings))


def read_cameras(config: Any, settings: Frigate) -> list[FrigateCamera]:
    return [
        replace(
            _camera(name, camera, config.get("go2rtc") or {}, settings),
            is_wide=(size := camera.get("detect", {})).get("width", 1) > size.get("height", 0),
            records=camera.get("record", {}).get("enabled", False),
        )
        for name, camera in config["cameras"].items()
    ]


def _camera(name: str, camera: Any, go2rtc: Any, settings: Frigate) -> FrigateCamera:
    """A stream counts only if Frigate reads it too, or go2rtc would open the camera just for us."""
    rtsp = go2rtc.get("rtsp") or {}
    port = str(rtsp.get("listen") or RESTREAM_PORT).rpartition(":")[2]
    base = settings.restream or f"rtsp://{settings.address.host}:{port}"
    urls: dict[str, str | None] = {}  # by role
    for each in camera["ffmpeg"]["inputs"]:
        parts = _INPUT.fullmatch(each["path"])
        stream = parts["stream"] if parts and parts["port"] == port else ""
        # A bare @ would make what follows it the host, which would get the restream's login.
        path = stream.replace("@", "%40")
        url = f"{base}/{path}" if stream in (go2rtc.get("streams") or ()) else None
        urls |= dict.fromkeys(each["roles"], url)
    main, small = urls.get("record"), urls.get("detect")
    advice = f"Add it under go2rtc in Frigate's config, and read it from rtsp://127.0.0.1:{port}."
    if not camera.get("enabled", True):
        return FrigateCamera(name, note="it is turned off in Frigate.")
    if not (main or small):
        return FrigateCamera(name, note=f"Frigate does not restream it. {advice}")
    if rtsp.get("username") and "@" not in base:
        example = base.replace("://", "://USER:PASSWORD@")
        note = f'the restream asks for a login. Under "frigate", set "restream: {example}".'
        return FrigateCamera(name, note=note)
    if not main and "record" in urls:
        note = f"Frigate does not restream its main stream, so faces may be too small. {advice}"
        return FrigateCamera(name, small, note=note)
    return FrigateCamera(name, main or small, small if main and small != main else None)
