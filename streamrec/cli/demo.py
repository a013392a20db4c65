"""`streamrec demo`."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamrec.cli.options import ConfigFile, RecogniserChoice, configured
from streamrec.cli.setup import fetch
from streamrec.errors import StreamrecError

if TYPE_CHECKING:
    from streamrec.config import Config

NAME = "Carl"
TIMEOUT_S = 90


def demo(
    web: Annotated[
        bool, typer.Option("--web", help="Also serve the web page, and run until Ctrl-C.")
    ] = False,
    recogniser: RecogniserChoice = None,
    config: ConfigFile = None,
) -> None:
    """See it work on sample footage, with no camera.

    Enrols a man, runs the real daemon on a video of him and of a stranger, and prints its events.
    Your own gallery is not touched.
    """
    from streamrec.replay.demo import stage_footage

    own = configured(config, recogniser=recogniser)
    with tempfile.TemporaryDirectory(prefix="streamrec-demo-") as folder:
        enrolment, camera = stage_footage(Path(folder))
        keys = {
            "gallery": "people.db",
            "events": "events",
            "models": str(own.models.absolute()),
            "recogniser": _available(own, insist=recogniser is not None),
            "cameras": {"demo": {"source": str(camera), "loop": True}},
            "bodies": _has_body_models(own),
            "liveness": False,  # a photograph plays the stranger
            "web": web,
        }
        file = Path(folder, "streamrec.yaml")
        file.write_text(json.dumps(keys, ensure_ascii=False), "utf-8")
        command = [sys.executable, "-m", "streamrec"]
        print(f"Enrolling a man as {NAME}, from the first two seconds of a video.", flush=True)
        if subprocess.call([*command, "enroll", "--config", file, NAME, enrolment]):
            raise typer.Exit(1)
        print("Starting the daemon on a longer cut of it, followed by a stranger.", flush=True)
        with subprocess.Popen([*command, "run", "--config", file]) as daemon:
            try:
                _narrate(configured(file), daemon)
            finally:
                daemon.terminate()
    print(f"{NAME} was named, and the stranger was not.")


def _available(config: "Config", insist: bool) -> str:
    from streamrec.adapters.model_files import NAMING_MODELS

    try:
        if config.recogniser == "neural":
            fetch(NAMING_MODELS, config.models)
    except StreamrecError as error:
        if insist:
            raise
        print(f"The face models cannot be had: {error}")
        print("So this demo runs the classic recogniser, which needs none and is less accurate.")
        return "classic"
    return config.recogniser


def _has_body_models(config: "Config") -> bool:
    from streamrec.adapters.model_files import BODY_MODELS

    try:
        fetch(BODY_MODELS if config.recogniser == "neural" else (), config.models)
    except StreamrecError as error:
        print(f"The body models cannot be had, so this demo follows only faces: {error}")
        return False
    return True


def _narrate(config: "Config", daemon: "subprocess.Popen[bytes]") -> None:
    """Print events until the man is named and the stranger is called unknown."""
    from streamrec.client import Identified, Left, Subscriber, Unknown, local
    from streamrec.replay.demo import is_stranger

    if config.web:
        from streamrec.web import link

        print(f"Open {link(config)} and press Ctrl-C when you have seen enough.", flush=True)
    verdicts, deadline = set(), time.monotonic() + TIMEOUT_S
    with Subscriber(local.events_address(config)) as subscriber:
        while daemon.poll() is None and (config.web or time.monotonic() < deadline):
            item = subscriber.receive(0.5)
            if line := _described(item):
                print(line, flush=True)
            if isinstance(item, Identified | Unknown):
                verdicts.add((is_stranger(item.box), item.name))
            told_apart = {(False, NAME), (True, None)} <= verdicts and (True, NAME) not in verdicts
            if told_apart and isinstance(item, Left) and not config.web:
                return
    raise StreamrecError("the daemon stopped, or did not tell the two apart. Its log is above.")


def _described(item: object) -> str | None:
    from streamrec.client import Appeared, Identified, Left, Unknown

    match item:
        case Appeared() | Left():
            return f"  {item.type:<10}  {item.track}"
        case Identified() | Unknown():
            scores = f"distance {item.distance:.2f}, threshold {item.threshold:.2f}"
            return f"  {item.type:<10}  {item.track}  {item.name or 'a stranger'} ({scores})"
    return None
