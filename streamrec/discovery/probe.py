"""WS-Discovery: one datagram asks for cameras, and each answers with where its ONVIF service is.

Anything on the network may answer, so an answer is believed only about the host that sent it.
"""

import ipaddress
import socket
import struct
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree

GROUP, PORT = "239.255.255.250", 3702
NETWORK_ROUNDS, HOST_ROUNDS = 3, 1  # a datagram may be lost, above all on Wi-Fi
ROUND_S = 0.8  # a device may wait for up to 0.5 s before it answers
MAX_NAME_CHARS = 80

_PROBE = """<?xml version="1.0" encoding="UTF-8"?>
<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope"
 xmlns:a="http://schemas.xmlsoap.org/ws/2004/08/addressing"
 xmlns:d="http://schemas.xmlsoap.org/ws/2005/04/discovery"
 xmlns:dn="http://www.onvif.org/ver10/network/wsdl">
<s:Header><a:MessageID>{id}</a:MessageID>
<a:To>urn:schemas-xmlsoap-org:ws:2005:04:discovery</a:To>
<a:Action>http://schemas.xmlsoap.org/ws/2005/04/discovery/Probe</a:Action></s:Header>
<s:Body><d:Probe><d:Types>dn:NetworkVideoTransmitter</d:Types></d:Probe></s:Body>
</s:Envelope>"""
_SCOPE = "onvif://www.onvif.org/"


class Announcement(NamedTuple):
    host: str
    port: int
    name: str


def probe_network() -> list[Announcement]:
    """By multicast, on every interface. No router passes it on."""

    def send(line: socket.socket, probe: bytes) -> None:
        for index, _ in socket.if_nameindex():
            with suppress(OSError):  # it is down, or has no multicast
                interface = struct.pack("8xi", index)  # an ip_mreqn
                line.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, interface)
                line.sendto(probe, (GROUP, PORT))

    return _collect(send, NETWORK_ROUNDS)


def probe_host(host: str) -> list[Announcement]:
    def send(line: socket.socket, probe: bytes) -> None:
        with suppress(OSError):  # connecting to it will say what is wrong
            line.sendto(probe, (host, PORT))

    return _collect(send, HOST_ROUNDS)


def announcements(answer: bytes, sender: str) -> Iterator[Announcement]:
    """None for what is no camera, such as a printer, or cannot be read."""
    with suppress(ElementTree.ParseError, ValueError, LookupError):
        for match in ElementTree.fromstring(answer).iterfind(".//{*}ProbeMatch"):
            types, scopes, urls = (
                match.findtext(f"{{*}}{tag}", "") for tag in ("Types", "Scopes", "XAddrs")
            )
            services = [url for url in map(urlsplit, urls.split()) if url.scheme == "http"]
            if "NetworkVideoTransmitter" in types or _SCOPE in scopes:
                port = services[0].port if services else None
                yield Announcement(sender, port or 80, _name(scopes))


def _name(scopes: str) -> str:
    """Its name and model, with nothing that a terminal would obey."""
    prefixes = f"{_SCOPE}name/", f"{_SCOPE}hardware/"
    parts = [s.removeprefix(p) for p in prefixes for s in scopes.split() if s.startswith(p)]
    words = dict.fromkeys(unquote(" ".join(parts)).split())
    return "".join(filter(str.isprintable, " ".join(words)))[:MAX_NAME_CHARS]


def _collect(send: Callable[[socket.socket, bytes], None], rounds: int) -> list[Announcement]:
    found: dict[tuple[str, int], Announcement] = {}
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as line:
        for _ in range(rounds):
            send(line, _PROBE.format(id=uuid.uuid4().urn).encode())
            deadline = time.monotonic() + ROUND_S
            with suppress(TimeoutError):
                while (left := deadline - time.monotonic()) > 0:
                    line.settimeout(left)
                    answer, (sender, _) = line.recvfrom(2**16)
                    found |= {(a.host, a.port): a for a in announcements(answer, sender)}
    return sorted(found.values(), key=lambda each: (ipaddress.ip_address(each.host), each.port))
