"""`streamrec events`."""

import json
import signal
import unicodedata
from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from streamrec.adapters.terminal import note
from streamrec.cli.options import ConfigFile, Types, configured
from streamrec.errors import StreamrecError

if TYPE_CHECKING:
    from streamrec.adapters.bus import Address
    from streamrec.client import Subscriber

NOTICE_AFTER_S = 3.0  # of silence, before we say that no daemon answers


def _filter(flag: str, metavar: str, text: str) -> typer.models.OptionInfo:
    return typer.Option(flag, metavar=metavar, help=f"{text} May be repeated.")  # type: ignore[no-any-return]


def events(
    config: ConfigFile = None,
    types: Types = None,
    cameras: Annotated[list[str] | None, _filter("--camera", "NAME", "Only this camera.")] = None,
    names: Annotated[list[str] | None, _filter("--name", "NAME", "Only this person.")] = None,
    scores: Annotated[bool, typer.Option("--scores", help="Add the score of every refit.")] = False,
    now: Annotated[bool, typer.Option("--now", help="Print who is in view, and exit.")] = False,
    after: Annotated[
        int | None,
        typer.Option(min=0, metavar="CURSOR", help="Begin after this event; 0 for the oldest."),
    ] = None,
    count: Annotated[
        int | None, typer.Option("--count", "-n", min=1, metavar="N", help="Exit after N lines.")
    ] = None,
) -> None:
    """Print a daemon's events as they happen, one JSON object a line.

    The types are appeared, identified, unknown, left and camera, and entered, judged, exited,
    gallery and spoof if you ask for them. It waits for a daemon that is not running yet. Notes on
    the connection and on missed events go to standard error.
    """
    from streamrec.client import Subscriber
    from streamrec.client.local import events_address
    from streamrec.client.subscriber import EVENT_TYPES

    def wanted(item: object) -> bool:
        return all(
            getattr(item, key, None) in [unicodedata.normalize("NFC", name) for name in allowed]
            for key, allowed in (("camera", cameras), ("name", names))
            if allowed
        )

    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if after is not None and now:
        raise StreamrecError("--now tells only of the present, so it goes without --after")
    address = events_address(configured(config))
    kinds = ["heartbeat"] if now else [*(types or EVENT_TYPES), *(["score"] if scores else [])]
    with Subscriber(address, kinds, after=after) as subscriber:
        if now:
            _print_present(subscriber, address, wanted)
        else:
            _print_events(subscriber, address, wanted, count)


def _print_present(
    subscriber: "Subscriber", address: "Address", wanted: Callable[[object], bool]
) -> None:
    from streamrec.client import Heartbeat

    while not isinstance(item := subscriber.receive(NOTICE_AFTER_S), Heartbeat):
        if item is None:
            raise StreamrecError(f"no daemon answers on {address.endpoint}. {address.hint}")
    for face in filter(wanted, item.present):
        print(json.dumps(asdict(face), ensure_ascii=False))


def _print_events(
    subscriber: "Subscriber",
    address: "Address",
    wanted: Callable[[object], bool],
    count: int | None,
) -> None:
    from streamrec.client import Connection, Gap
    from streamrec.protocol.codec import as_dict

    item = subscriber.receive(NOTICE_AFTER_S)
    while count != 0:
        match item:
            case None:
                note(f"waiting for a daemon on {address.endpoint}. {address.hint}")
            case Connection():
                note(f"connected to run {item.run}" if item.up else "the daemon is gone; waiting")
            case Gap(of="history"):
                note("a gap: the history is off, or lacks some of the events after that cursor")
            case Gap():
                note(f'missed {item.missed} of type "{item.of}"')
            case _ if wanted(item):
                print(json.dumps(as_dict(item), ensure_ascii=False), flush=True)
                count = count and count - 1
        item = subscriber.receive() if count != 0 else None
