"""Servers on loopback that take what Apprise sends: to a `json://` URL, or to any service."""

import base64
import io
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from unittest import mock

from PIL import Image
from requests.adapters import HTTPAdapter

from harness.web import serving

SECRET = "s3cret-t0ken"


class Webhook(ThreadingHTTPServer):
    """`status` is called with each notification, and may take its time."""

    def __init__(self, status=lambda notification: 200):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.status, self.taken = status, []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def url(self):
        return f"json://user:{SECRET}@127.0.0.1:{self.server_port}/{SECRET}?key={SECRET}"

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        files = (io.BytesIO(base64.b64decode(file["base64"])) for file in sent["attachments"])
        picture = next(map(Image.open, files), None)
        notification = SimpleNamespace(title=sent["title"], body=sent["message"], picture=picture)
        if (status := self.server.status(notification)) == 200:
            self.server.taken.append(notification)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(self.path.encode())  # as a server that quotes the request in its errors

    def log_message(self, *_):
        pass


@contextmanager
def impersonating(answer):
    """Brings every request that Apprise makes, whatever its host, to a server on loopback.

    `answer` gets each one's `path`, `text` and `has_picture`, and returns a status and JSON.
    Gives the list of those that it took.
    """
    taken, send = [], HTTPAdapter.send

    class Handler(_Handler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            text = body.decode(errors="replace") + self.headers.get("X-Message", "")
            request = SimpleNamespace(path=self.path, text=text, has_picture=b"JFIF" in body)
            status, reply = answer(request)
            if status == 200:
                taken.append(request)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_GET = do_PUT = do_POST

    def divert(adapter, request, **_):
        request.url = f"http://{address}{request.path_url}"
        return send(adapter, request)

    with serving(Handler) as address, mock.patch.object(HTTPAdapter, "send", divert):
        yield taken
