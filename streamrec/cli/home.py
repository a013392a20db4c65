"""The commands for who is home and for the switches: `home`, `arm`, `disarm`, `pause`, `resume`."""

import json
import sys
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from streamrec.adapters.terminal import aligned
from streamrec.cli.options import AsJson, ConfigFile, GalleryFile, configured
from streamrec.errors import StreamrecError

if TYPE_CHECKING:
    from streamrec.config import Config
    from streamrec.protocol.events import Household, Whereabouts
    from streamrec.protocol.home import Command

Cameras = Annotated[list[str], typer.Argument(metavar="CAMERA", help="As named in the config.")]

STATES = {True: "home", False: "away", None: "not known"}
ANYONE = {True: "Someone is home.", False: "Nobody is home.", None: "Nobody is known to be home."}


def home(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Only this person.")] = None,
    set_to: Annotated[
        Literal["home", "away"] | None,
        typer.Option("--set", case_sensitive=False, help="Say where they are."),
    ] = None,
    as_json: AsJson = False,
    gallery: GalleryFile = None,
    config: ConfigFile = None,
) -> None:
    """Show who is home, or correct it."""
    from streamrec.home import setting, with_everyone

    if set_to and name is None:
        raise StreamrecError(f"say whom you mean, as in `streamrec home Ada --set {set_to}`")
    settings = configured(config, gallery)
    command = None if name is None else setting(settings, name, set_to == "home")
    household = with_everyone(settings, _ask(settings, command if set_to else None))
    meant = command and command.whereabouts
    people = [each for each in household.people if not meant or each.person == meant.person]
    if as_json:
        for each in people:
            line = {"name": each.name, "home": each.home, "since": each.since}
            print(json.dumps(line | {"person": each.person}, ensure_ascii=False))
        return
    if people:
        print(aligned([_row(each) for each in people]))
    if not meant:
        print(ANYONE[household.anyone_home], _armed(household), _paused(household))


def arm(gallery: GalleryFile = None, config: ConfigFile = None) -> None:
    """Send notifications again."""
    from streamrec.protocol.home import Command

    print(_armed(_ask(configured(config, gallery), Command(armed=True))))


def disarm(gallery: GalleryFile = None, config: ConfigFile = None) -> None:
    """Send no notifications until `arm`. The cameras go on watching."""
    from streamrec.protocol.home import Command

    print(_armed(_ask(configured(config, gallery), Command(armed=False))))


def pause(cameras: Cameras, gallery: GalleryFile = None, config: ConfigFile = None) -> None:
    """Disconnect from these cameras until `resume`."""
    _switch(configured(config, gallery), cameras, paused=True)


def resume(cameras: Cameras, gallery: GalleryFile = None, config: ConfigFile = None) -> None:
    """Watch these paused cameras again."""
    _switch(configured(config, gallery), cameras, paused=False)


def _switch(config: "Config", cameras: list[str], paused: bool) -> None:
    from streamrec.config.values import clean_name
    from streamrec.protocol.home import Command

    print(_paused(_ask(config, Command(paused=dict.fromkeys(map(clean_name, cameras), paused)))))


def _ask(config: "Config", command: "Command | None") -> "Household":
    from streamrec.home import ask, is_running

    household = ask(config, command)
    if not is_running(config):
        print("note: the daemon is not running. This is what it will start with.", file=sys.stderr)
    return household


def _row(each: "Whereabouts") -> tuple[str, str, str]:
    since = f"since {datetime.fromtimestamp(each.since):%Y-%m-%d %H:%M}" if each.since else ""
    return each.name, STATES[each.home], since


def _armed(household: "Household") -> str:
    return f"Notifications are {'armed' if household.armed else 'disarmed'}."


def _paused(household: "Household") -> str:
    return f"Paused: {', '.join(household.paused)}." if household.paused else "No camera is paused."
