"""Tells FFmpeg which certificates to trust, and finds out why it refused one.

FFmpeg verifies each connection itself, but says only "Input/output error". So the cause, and the
name in a camera's own certificate, come from a handshake of ours, which sends no password.
"""

import ipaddress
import socket
import ssl
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from streamrec.config import Camera
from streamrec.errors import Fault, StreamrecError
from streamrec.video.address import shown

HANDSHAKE_TIMEOUT_S = 3.0

_PORTS = {"https": 443, "rtsps": 322}
_HOST_KINDS = "DNS", "IP Address"


def options(camera: Camera) -> dict[str, str]:
    """For any URL, since one without TLS may redirect to one with it."""
    if not camera.verify_tls:
        return {"tls_verify": "0"}
    # PyAV's wheels look for the system's certificates only where Red Hat keeps them.
    trusted = camera.ca_file or ssl.get_default_verify_paths().cafile
    chosen = {"tls_verify": "1", "ca_file": str(trusted or "")}
    if camera.ca_file:
        chosen["verifyhost"] = _pinned_name(camera, camera.ca_file)
    return {key: value for key, value in chosen.items() if value}


def refusal(camera: Camera) -> StreamrecError | None:
    """What is wrong with the camera's certificate, if anything."""
    try:
        _handshake(camera, check_hostname=not options(camera).get("verifyhost"))
    except ssl.SSLCertVerificationError as error:
        problem = f"is not trusted ({error.verify_message.rstrip('.')})"
        return _error(camera, problem, 'Set "ca_file" to a copy of it or of the one that signed it')
    except (OSError, ValueError):
        pass  # not a matter of certificates
    return None


def _error(camera: Camera, problem: str, remedy: str) -> StreamrecError:
    problem, remedy = f"its certificate {problem}", f'{remedy}, or set "verify_tls: false".'
    return StreamrecError(Fault("certificate", shown(camera.source), problem, remedy))


def _pinned_name(camera: Camera, ca_file: Path) -> str:
    """If the file holds this very certificate, the name in it, which is seldom the URL's host."""
    try:
        ssl.create_default_context(cafile=ca_file)
        saved = "".join(ca_file.read_text("latin-1").split())
    except ssl.SSLError:
        raise StreamrecError(f'{ca_file}: "ca_file" holds no certificate in PEM format') from None
    except OSError as error:
        raise StreamrecError(f"{ca_file}: {error.strerror}") from None
    try:
        pem, fields = _handshake(camera, check_hostname=False)
    except (OSError, ValueError):
        return ""  # FFmpeg will meet the same fault
    if not pem or "".join(pem.split()) not in saved:
        return ""
    names = [name for kind, name in fields.get("subjectAltName", ()) if kind in _HOST_KINDS]
    names += [name for part in fields["subject"] for key, name in part if _is_name(key, name)]
    if not names:
        problem = "has no name that can be verified"
        raise _error(camera, problem, "Give the camera one with a subjectAltName")
    return str(names[0]).replace("*", "camera")


def _is_name(key: str, name: str) -> bool:
    """FFmpeg takes the common name for a host's name, but never for its IP address."""
    with suppress(ValueError):
        ipaddress.ip_address(name)
        return False
    return key == "commonName"


def _handshake(camera: Camera, check_hostname: bool) -> tuple[str, dict[str, Any]]:
    """The verified certificate, as PEM and as fields. Both are empty if the URL has no TLS."""
    url = urlsplit(shown(camera.source))
    if url.scheme not in _PORTS or not camera.verify_tls:
        return "", {}
    context = ssl.create_default_context(cafile=camera.ca_file)
    context.check_hostname = check_hostname
    context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN  # and, like FFmpeg, not strict
    context.set_ciphers("DEFAULT:@SECLEVEL=1")  # FFmpeg accepts old cameras' short keys too
    address = url.hostname, url.port or _PORTS[url.scheme]
    with (
        socket.create_connection(address, HANDSHAKE_TIMEOUT_S) as plain,
        context.wrap_socket(plain, server_hostname=url.hostname) as secured,
    ):
        der = secured.getpeercert(binary_form=True)
        return ssl.DER_cert_to_PEM_cert(der or b""), dict(secured.getpeercert() or {})
