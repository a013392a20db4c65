"""The commands that set a machine up: `setup`, `models`, `check`, `keys` and `service`."""

import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamrec.adapters.terminal import bar, note
from streamrec.cli.daemon import run
from streamrec.cli.options import ConfigFile, GalleryFile, RecogniserChoice, configured
from streamrec.errors import StreamrecError

Names = Annotated[
    list[Path], typer.Argument(metavar="NAME", help="A host or subscriber, such as keys/door.")
]

if TYPE_CHECKING:
    from streamrec.adapters.model_files import ModelFile
    from streamrec.config import Config
    from streamrec.config.network import Web

SHIPPED = Path(__file__).parents[1] / "systemd"
PLACES = {
    "streamrec.service": "etc/systemd/system/streamrec.service",
    "streamrec@.service": "etc/systemd/system/streamrec@.service",
    "sysusers.conf": "etc/sysusers.d/streamrec.conf",
    "tmpfiles.conf": "etc/tmpfiles.d/streamrec.conf",
    "streamrecctl": "usr/local/bin/streamrecctl",
}
HIDDEN = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")  # by ProtectHome= and PrivateTmp=
FIRST_CONFIG = """\
# The page's Settings change this file, and keep your comments.
# After you edit it yourself, run `streamrec reload`.
web:
  host: "{web.host}"
  port: {web.port}
"""


def setup(
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where the page listens, in a new config.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=1, max=65535, help="The page's port, in a new config.")
    ] = 8750,
    config: ConfigFile = None,
) -> None:
    """Start here: fetch the models, write a first config, and run. The page does the rest.

    A config that exists is left as it is. The link that opens the page is printed at the first
    start, and after that only on a terminal.
    """
    from streamrec.adapters import hassio
    from streamrec.config import Config, folders
    from streamrec.web import link

    file = config or folders.usual_config_file()
    is_first = not os.path.lexists(file)
    settings = Config(web=_first_web(host, port)) if is_first else configured(file)
    try:
        fetch(_needed(settings), settings.models)
    except StreamrecError as error:
        if is_first:
            raise
        note(str(error))  # the daemon can do without some, and stops for the others
    url = settings.web and link(settings)
    if is_first:  # only now, so that the start after a failed one is still the first
        mqtt = "mqtt: true\n" if hassio.token() and hassio.broker() else ""
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch(0o600, exist_ok=False)  # it will hold passwords
        file.write_text(FIRST_CONFIG.format(web=settings.web) + mqtt)
        note(f"wrote {file}")
    if not url:
        note(f'the page is off. To turn it on, add "web: true" to {file}')
    elif hassio.token():  # its logs are posted in forums, and nobody needs the token there
        note('choose "Open web UI" in Home Assistant')
    elif is_first or sys.stdout.isatty():
        print(f"Open {url}", flush=True)
        if settings.web and settings.web.is_anywhere:
            note("on another device, change the link's address to this machine's")
    run(file)


def _first_web(host: str, port: int) -> "Web":
    from streamrec.config.network import Web

    try:
        return Web.model_validate({"host": host, "port": port})
    except ValueError:
        raise StreamrecError("--host: expected an IP address, such as 0.0.0.0 for all") from None


def _needed(config: "Config") -> "list[ModelFile]":
    from streamrec.adapters.model_files import BODY_MODELS, MINIFASNET, NAMING_MODELS

    cameras = config.cameras.values()
    needed = [*NAMING_MODELS]
    if config.liveness or any(map(config.checks_liveness, cameras)):
        needed.append(MINIFASNET)
    if config.bodies or any(map(config.follows_bodies, cameras)):
        needed += BODY_MODELS
    return needed if config.recogniser == "neural" else []


def models(
    folder: Annotated[
        Path | None, typer.Argument(metavar="FOLDER", help="In place of the config's.")
    ] = None,
    config: ConfigFile = None,
) -> None:
    """Download the models for faces and bodies (17 MB), unless they are there."""
    from streamrec.adapters.model_files import MODELS

    folder = folder or configured(config).models
    fetch(MODELS, folder)
    for model in MODELS:
        print(f"{folder / model.file} ({model.licence})")


def fetch(wanted: "Iterable[ModelFile]", folder: Path) -> None:
    for model in wanted:
        if not model.is_in(folder):
            with bar(f"Downloading {model.file}"):
                model.download(folder)


def check(
    notify: Annotated[
        bool, typer.Option("--notify", help="Also send a test notification to each service.")
    ] = False,
    config_only: Annotated[
        bool, typer.Option("--config-only", help="Only read the config, and try nothing.")
    ] = False,
    config: ConfigFile = None,
    gallery: GalleryFile = None,
    recogniser: RecogniserChoice = None,
) -> None:
    """Try the set-up and every camera, and say what to fix.

    It changes nothing, and exits with 1 if it finds a fault.
    """
    settings, faulty = configured(config, gallery, recogniser), False
    if config_only:
        return
    from streamrec.checkup import check_up

    if notify and not settings.notify:
        raise StreamrecError('--notify needs a service under "notify" in the config')
    for finding in check_up(settings, notify):
        print(f"{finding.grade:8} {finding.subject}: {finding.text}", flush=True)
        faulty |= finding.grade == "fault"
    raise typer.Exit(int(faulty))


def keys(names: Names, config: ConfigFile = None) -> None:
    """Make the keys with which hosts and subscribers know each other.

    NAME.key_secret stays on its host. NAME.key is public: copy it to the hosts that it talks to.
    """
    from streamrec.adapters.credentials import create_keys

    for name in names:
        print(*create_keys(config.parent / name if config else name), sep="\n")


def service(
    install: Annotated[bool, typer.Option("--install", help="Install them. Needs root.")] = False,
    config: ConfigFile = None,
) -> None:
    """List the files of the systemd service, or install them.

    Installing also makes the user streamrec, the group streamrec-events and the config
    /etc/streamrec/streamrec.yaml, unless they exist. It starts nothing.
    """
    if not install:
        for name, place in PLACES.items():
            print(f"{SHIPPED / name} -> /{place}")
        return
    if config:
        raise StreamrecError(
            f"the service reads /etc/streamrec/streamrec.yaml, not {config}. "
            "Install without --config, then put your settings there."
        )
    _require_visible(Path(sys.prefix), Path(sys.executable), SHIPPED)
    if os.geteuid() != 0:
        raise StreamrecError("only root may install the service. Put sudo before the command.")
    if not Path("/run/systemd/system").is_dir():
        raise StreamrecError("this machine is not running systemd. Use `streamrec run`.")
    place_files(Path("/"))
    make_accounts_and_config(Path("/"))
    _run("systemctl", "daemon-reload")
    print("Installed. Next: `streamrecctl models`, then `systemctl enable --now streamrec`.")


def place_files(root: Path) -> None:
    """The units find this installation's command through a link, so they need no editing."""
    for name, place in PLACES.items():
        target = root / place
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(SHIPPED / name, target)
        target.chmod(0o755 if target.parent.name == "bin" else 0o644)
    link, command = (
        root / "usr/local/bin/streamrec",
        Path(sysconfig.get_path("scripts"), "streamrec"),
    )
    if link != command:
        link.unlink(missing_ok=True)
        link.symlink_to(command)


def make_accounts_and_config(root: Path) -> None:
    """What exists already is left as it is."""
    _run("systemd-sysusers", f"--root={root}", "streamrec.conf")
    _run("systemd-tmpfiles", f"--root={root}", "--create", "streamrec.conf")


def _require_visible(*paths: Path) -> None:
    for path in map(Path.resolve, paths):
        if any(map(path.is_relative_to, HIDDEN)):
            raise StreamrecError(
                f"{path}: the service cannot see home or temporary folders. Install streamrec in "
                "an environment made with `sudo /usr/bin/python3 -m venv /opt/streamrec`."
            )


def _run(*command: str) -> None:
    if subprocess.run(command).returncode:
        raise StreamrecError(f"`{' '.join(command)}` failed. Put that right, and install again.")
