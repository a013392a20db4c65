"""ONVIF cameras that others wrote, from the folder that STREAMREC_ONVIF names. .ci/run fills it.

IPyCam is a virtual camera, which checks logins. The npm package `onvif` holds the recorded answers
of a real one. `python -m harness.onvif ADDRESS PORT [PASSWORD]` runs an IPyCam that answers probes.
"""

import http.server
import io
import os
import re
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.web import serving

USER = "viewer"


def _folder():
    if not (folder := os.environ.get("STREAMREC_ONVIF")):
        pytest.skip("needs the ONVIF cameras that .ci/run installs in STREAMREC_ONVIF")
    return Path(folder)


def _ipycam():
    sys.path.append(str(_folder()))
    import ipycam

    return ipycam


def _virtual_handler(password, **settings):
    ipycam = _ipycam()
    config = ipycam.CameraConfig(username=USER, password=password, **settings)

    class Handler(ipycam.IPCameraHTTPHandler):
        camera, logins = SimpleNamespace(config=config, onvif=ipycam.ONVIFService(config)), []

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            self.rfile = io.BytesIO(body)
            if b"UsernameToken" in body:
                self.logins.append(self.camera.onvif.verify_usernametoken(body.decode()))
            super().do_POST()

    return Handler


@contextmanager
def virtual_camera(password="", **settings):
    """Gives a class with its `host`, and `logins`: whether each that it was sent was right."""
    handler = _virtual_handler(password, **{"local_ip": "127.0.0.1"} | settings)
    with serving(handler) as handler.host:
        yield handler


def recorded_answer(name):
    return (_folder() / "package/test/serverMockup" / f"{name}.xml").read_bytes()


class RecordedCamera(http.server.BaseHTTPRequestHandler):
    """`before` may answer a request itself, and says whether it has. `edit` changes an answer."""

    def before(self):
        return False

    def edit(self, answer):
        return answer

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.operation = re.search(r"Body[^>]*><\w+:(\w+)", self.body)[1]
        self.requests.append((self.operation, self.path))
        if not self.before():
            self.answer(200, self.edit(recorded_answer(self.operation)))

    def answer(self, status, content=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(content)
        return True

    def log_message(self, *_):
        pass


@contextmanager
def recorded_camera(**traits):
    """Gives a class with its `host`, and the operation and path of each of its `requests`."""
    _folder()
    camera = type("Camera", (RecordedCamera,), traits | {"requests": []})
    with serving(camera) as camera.host:
        yield camera


def command(address, port, password=""):
    """To run on a host of its own, since it sends multicast. It prints a line once it listens."""
    _folder()
    return [sys.executable, "-m", "harness.onvif", address, str(port), password]


def announce(address, port, password, **settings):
    settings |= {"local_ip": address, "onvif_port": int(port), "name": f"Cam{port}"}
    handler = _virtual_handler(password, **settings)
    with http.server.ThreadingHTTPServer((address, int(port)), handler) as server:
        _ipycam().WSDiscoveryServer(handler.camera.onvif).start()
        print("listening", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    announce(*sys.argv[1:])
