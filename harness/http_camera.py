"""A cheap HTTP camera on loopback, with the flaws that such cameras have."""

import hashlib
import http.server
import re
import subprocess
import time
from contextlib import contextmanager, suppress

from harness.web import serving


class HttpCamera(http.server.BaseHTTPRequestHandler):
    """Sends `picture` once, or for ever between the two halves of `part`."""

    picture = b""
    content_type = "image/jpeg"
    part = None
    states_length = True
    digest_password = None  # of the user `me`
    barred = frozenset()  # the paths that this user may not see
    busy = frozenset()  # the numbers of the requests that fail

    def do_GET(self):
        if self.path in self.barred or (self.digest_password and not self._is_logged_in()):
            self.refused += [self.path] * ("Authorization" in self.headers)
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Digest realm="r", nonce="n"')
            self.end_headers()
            return
        self.requests.append(time.monotonic())
        if len(self.requests) in self.busy:
            self.send_error(503)
            return
        self.send_response(200)
        self.send_header("Content-Type", self.content_type)
        if self.states_length and not self.part:
            self.send_header("Content-Length", len(self.picture))
        self.end_headers()
        with suppress(OSError):
            while self.part:
                self.wfile.write(self.part[0] + self.picture + self.part[1])
                time.sleep(0.02)
            self.wfile.write(self.picture)

    def _is_logged_in(self):
        def md5(text):
            return hashlib.md5(text.encode()).hexdigest()

        said = dict(re.findall(r'(\w+)="([^"]*)"', self.headers.get("Authorization", "")))
        secret, request = md5(f"me:r:{self.digest_password}"), md5(f"GET:{self.path}")
        return said.get("response") == md5(f"{secret}:n:{request}")

    def log_message(self, *_):
        pass


@contextmanager
def http_camera(certificate=None, **traits):
    """Gives a class with its `host`, the times of its `requests`, and what it `refused`."""
    camera = type("Camera", (HttpCamera,), traits | {"requests": [], "refused": []})
    with serving(camera, certificate) as camera.host:
        yield camera


def make_certificate(path, subject, *more):
    """Self-signed, unless `more` arguments for OpenSSL say otherwise. Its key is beside it."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    files = "-out", path, "-keyout", path.with_suffix(".key")
    arguments = [*command.split(), "-subj", subject, *files, *more]
    subprocess.run(arguments, check=True, capture_output=True)
    return path
