"""The process that finds cameras and tries settings, as `discover` and `check` do."""

import base64
import json
import os
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from streamrec import checkup, discovery
from streamrec.client import local
from streamrec.config import Camera, Config
from streamrec.config.frigate import Frigate
from streamrec.errors import StreamrecError, explained, require_extra
from streamrec.frigate import list_cameras
from streamrec.protocol import topics
from streamrec.protocol.monitoring import Preview
from streamrec.stages.media import scene_jpeg
from streamrec.video.address import spellings, sub_camera
from streamrec.video.logins import worth_trying
from streamrec.video.source import Source
from streamrec.web.settings.addresses import camera_url
from streamrec.web.subprocesses import received_jobs

PICTURE_PX = 960
PREVIEW_WAIT_S = 5.0
WEBCAMS = Path("/sys/class/video4linux")
WEBCAMS_BY_ID = Path("/dev/v4l/by-id")

Answer = dict[str, Any]


def main() -> None:
    os.nice(5)  # the cameras come first
    for job, arguments in received_jobs():
        try:
            answer = JOBS[job](*arguments)
        except StreamrecError as error:
            answer = {"error": str(error), "code": error.fault.code}
        except OSError as error:
            answer = {"error": explained(error), "code": "other"}
        print(json.dumps(answer), flush=True)


def search() -> Answer:
    return {"cameras": [*map(_listed, discovery.search()), *webcams()]}


def ask(host: str, user: str, password: str) -> Answer:
    address = discovery.parse_addresses(host)[0]
    if user:
        address = replace(address, user=user, password=password)
    return {"cameras": [*map(_listed, discovery.ask(address))]}


def ask_frigate(settings: Frigate) -> Answer:
    return {
        "cameras": [
            {"name": camera.name, "note": camera.note, "settings": camera.streams or None}
            for camera in list_cameras(settings)
        ]
    }


def _listed(camera: discovery.FoundCamera) -> Answer:
    """One that did not name its streams has no `settings`."""
    listed = {"name": camera.name, "address": str(camera.address)}
    if camera.fault:
        return listed | {"code": camera.fault.code}
    settings = {"source": camera.address.with_password(camera.source)}
    if camera.substream:
        small = camera_url(camera.substream)
        shares_login = small.origin == camera_url(camera.source).origin
        own = camera.address.with_password(camera.substream)
        settings["substream"] = small.origin + small.path if shares_login else own
    return listed | {"settings": settings}


def webcams(folder: Path = WEBCAMS, by_id: Path = WEBCAMS_BY_ID) -> Iterator[Answer]:
    """By a path that outlasts unplugging, if there is one. Later indexes carry no video."""
    lasting = {link.resolve().name: link for link in by_id.glob("*")}
    for device in sorted(folder.glob("video*")):
        if (device / "index").read_text().strip() == "0":
            path = str(lasting.get(device.name, f"/dev/{device.name}"))
            name = (device / "name").read_text(errors="replace").strip()
            yield {"name": name, "address": "On this machine", "settings": {"source": path}}


def try_camera(config: Config, name: str) -> Answer:
    camera, pictures = config.cameras[name], [b""]
    _guess_login(camera)
    if camera.substream:
        _guess_login(sub_camera(camera, camera.substream))
    findings = checkup.try_camera(
        config, name, lambda frame: pictures.append(scene_jpeg(frame.picture, PICTURE_PX))
    )
    return _found(*findings) | {"jpeg": base64.b64encode(pictures[-1]).decode()}


def _guess_login(camera: Camera) -> None:
    """A camera is sent only so many guesses, whereas each new login would be tried at once."""
    if "://" not in camera.source:
        return
    url = worth_trying(spellings(camera))[0]
    try:
        Source(camera.model_copy(update={"source": url})).open_guess().close()
    except StreamrecError as error:
        if error.fault.code == "login":  # the check tells of any other fault
            raise


def try_rule(config: Config, place: int) -> Answer:
    """With what one of the rule's cameras sees now, if any is up."""
    require_extra("notify")
    rule, preview = (config.notify or ())[place], None
    if rule.pictures and (cameras := rule.cameras or config.cameras):
        with local.Tap(config, [*map(topics.preview, cameras)]) as tap:
            preview = tap.receive(PREVIEW_WAIT_S)
    picture = preview.jpeg if isinstance(preview, Preview) else b""
    return _found(*checkup.try_rule(rule, place + 1, config, picture))


def _found(*findings: checkup.Finding) -> Answer:
    return {"findings": [*map(asdict, findings)]}


JOBS: dict[str, Any] = {
    "search": search,
    "ask": ask,
    "ask_frigate": ask_frigate,
    "cameras": try_camera,
    "notify": try_rule,
    "mqtt": lambda config: _found(checkup.try_broker(config.mqtt)),
    "frigate": lambda config: _found(checkup.try_frigate(config)),
    "history": lambda config: _found(checkup.try_history(config)),
}

if __name__ == "__main__":
    main()
