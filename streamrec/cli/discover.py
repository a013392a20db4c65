"""The command that finds cameras: `discover`."""

import getpass
import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamrec.adapters.terminal import note
from streamrec.cli.options import AsJson
from streamrec.errors import StreamrecError

if TYPE_CHECKING:
    from streamrec.discovery import FoundCamera


def discover(
    host: Annotated[
        str | None,
        typer.Argument(
            metavar="[USER@]HOST[:PORT]",
            help="Ask only this camera. With USER@, you are asked for the password.",
        ),
    ] = None,
    password_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Read the password from this file.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find the cameras on the local network, or one camera's streams.

    It prints them as lines for the config. A login goes only to the HOST that you name.
    """
    from streamrec.discovery import search

    if password_file and "@" not in (host or ""):
        raise StreamrecError("--password-file needs a camera and a user, as in admin@192.0.2.10")
    cameras = search() if host is None else _ask(host, password_file)
    if not cameras:
        raise StreamrecError(
            "no camera answered. One is found only on this machine's own network, with ONVIF "
            "turned on. Look its address up in your router, and run `streamrec discover HOST`."
        )
    if as_json:
        print(*map(_json, cameras), sep="\n")
    else:
        _print_config(cameras, password_file)


def _ask(host: str, password_file: Path | None) -> "list[FoundCamera]":
    from streamrec.discovery import ask, first_accepted, parse_addresses

    first, *others = parse_addresses(host, password_file)
    if first.user and not password_file and not first.password and ":@" not in host:
        first = replace(first, password=_read_password(f"Password of {first.user} on {first}: "))
    return first_accepted([first, *others], ask)


def _read_password(prompt: str) -> str:
    if sys.stdin.isatty():
        return getpass.getpass(prompt)
    if not (line := sys.stdin.readline()):
        raise StreamrecError("no password was given. Use a terminal, or --password-file.")
    return line.rstrip("\r\n")


def _json(camera: "FoundCamera") -> str:
    fields = {"source": camera.source, "substream": camera.substream, "name": camera.name}
    fault = {"code": camera.fault and camera.fault.code, "problem": str(camera.fault or "") or None}
    return json.dumps(fields | {"address": str(camera.address)} | fault, ensure_ascii=False)


def _print_config(cameras: "list[FoundCamera]", password_file: Path | None) -> None:
    from streamrec.video.address import shown, split_path

    usable = [camera for camera in cameras if not camera.fault]
    if usable:
        print("cameras:")
    for number, camera in enumerate(usable, 1):
        print(f"  camera{number}:{camera.name and f'  # {camera.name}'}")
        source, substream = camera.source, camera.substream
        if substream and shown(substream) == shown(source):  # then it shares the source's login
            substream = shown(source) + split_path(substream)[1]
        for key, url in ("source", source), ("substream", substream):
            if url:
                print(f"    {key}: {url if password_file else url.replace('@', ':PASSWORD@', 1)}")
        if password_file:
            print(f"    password_file: {json.dumps(str(password_file.absolute()))}")
    for camera in cameras:
        if camera.fault:
            print(f"# {camera.name or 'A camera'} at {camera.fault}")
    if usable:
        lacks_password = usable[0].address.user and not password_file
        own = ", with your password in place of PASSWORD" if lacks_password else ""
        note(f"Put these lines in the config{own}. Then run `streamrec check`.")
