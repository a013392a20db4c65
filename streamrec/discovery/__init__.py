"""Finds cameras and their streams, for `discover`, `check` and whatever else sets a camera up.

`search` lists the ONVIF cameras of the local network, and sends no login. `ask` turns to one host,
with the login that the user gave for it: first by ONVIF, then at the makers' paths. It stops at the
first refusal. Every call blocks for seconds, so a server makes it in a thread.
"""

import socket
from collections.abc import Callable, Sequence
from dataclasses import replace
from multiprocessing.pool import ThreadPool
from typing import TypeVar

from streamrec.config import Camera
from streamrec.discovery.address import Address, FoundCamera, parse_addresses
from streamrec.discovery.paths import try_paths
from streamrec.discovery.probe import Announcement, probe_host, probe_network
from streamrec.errors import Fault, StreamrecError
from streamrec.video.address import split_path

__all__ = [
    "Address",
    "FoundCamera",
    "ask",
    "complete",
    "first_accepted",
    "lacks_path",
    "parse_addresses",
    "search",
]

ONVIF_PORTS = 80, 8000, 8080, 2020, 8899, 888
RTSP_PORTS = 554, 8554, 88
CONNECT_TIMEOUT_S = 3.0
CAMERAS_AT_ONCE = 8

T = TypeVar("T")


def search() -> list[FoundCamera]:
    """A camera that will not name its streams, as most won't without a login, has a `fault`."""
    with ThreadPool(CAMERAS_AT_ONCE) as pool:
        return [found for each in pool.map(_ask_announced, probe_network()) for found in each]


def ask(address: Address) -> list[FoundCamera]:
    """One for each channel. No other host is contacted, and if it has a port, no other port."""
    if address.port:
        onvif_ports = rtsp_ports = [address.port]
    else:
        announced = [each.port for each in probe_host(address.host)]
        onvif_ports, rtsp_ports = announced or [*ONVIF_PORTS], [*RTSP_PORTS]
    listening = _listening(address, [*onvif_ports, *rtsp_ports])
    ways = [(_ask_onvif, port) for port in onvif_ports] + [(try_paths, port) for port in rtsp_ports]
    faults = []
    for way, port in ways:
        try:
            if port in listening and (found := way(replace(address, port=port))):
                return found
        except StreamrecError as error:
            if error.fault.code == "login" and address.user:
                raise
            faults.append(error.fault)
    if faults:
        raise StreamrecError(min(faults, key=lambda fault: fault.code != "login"))
    remedy = "Turn ONVIF or RTSP on in the camera's settings, or give the port that it uses."
    raise StreamrecError(Fault("unsupported", str(address), "it answers no ONVIF or RTSP", remedy))


def lacks_path(source: str) -> bool:
    return source.startswith("rtsp://") and split_path(source)[1] in ("", "/")


def complete(camera: Camera) -> FoundCamera:
    """The streams of a camera whose source `lacks_path`, from its own port alone."""
    addresses = parse_addresses(camera.source, camera.password_file)
    found = first_accepted(
        [replace(address, port=address.port or RTSP_PORTS[0]) for address in addresses], try_paths
    )
    if not found:
        remedy = f"Check the port, or run `streamrec discover {addresses[0].bracketed_host}`."
        raise StreamrecError(Fault("unsupported", str(addresses[0]), "it answers no RTSP", remedy))
    return found[0]


def first_accepted(spellings: Sequence[Address], attempt: Callable[[Address], T]) -> T:
    """For a password in a URL, which may be meant in two ways."""
    for address in spellings[:-1]:
        try:
            return attempt(address)
        except StreamrecError as error:
            if error.fault.code != "login":
                raise
    return attempt(spellings[-1])


def _ask_onvif(address: Address) -> list[FoundCamera]:
    from streamrec.discovery.onvif import ask_onvif  # slow to import, and `check` has no use for it

    return ask_onvif(address)


def _ask_announced(camera: Announcement) -> list[FoundCamera]:
    address = Address(camera.host, camera.port)
    remedy = f"Run `streamrec discover {camera.host}` to try the makers' paths."
    try:
        if found := _ask_onvif(address):
            return [replace(each, name=camera.name) for each in found]
        fault = Fault("unsupported", str(address), "it announces ONVIF, but answers none", remedy)
    except StreamrecError as error:
        fault = error.fault
    return [FoundCamera(address, address.url("rtsp", None), name=camera.name, fault=fault)]


def _listening(address: Address, ports: list[int]) -> set[int]:
    """Raises if there is none."""

    def failure(port: int) -> str:
        try:
            socket.create_connection((address.host, port), CONNECT_TIMEOUT_S).close()
        except OSError as error:
            return error.strerror or "it does not answer"
        return ""

    ports = [*dict.fromkeys(ports)]
    with ThreadPool(len(ports)) as pool:
        failures = dict(zip(ports, pool.map(failure, ports), strict=True))
    if all(failures.values()):
        remedy = "Check that it is on, its address, and that ONVIF or RTSP is turned on in it."
        raise StreamrecError(Fault("unreachable", str(address), failures[ports[0]], remedy))
    return {port for port in ports if not failures[port]}
