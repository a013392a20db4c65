"""A server on loopback that takes what Apprise sends to a `json://` URL."""

import base64
import io
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from PIL import Image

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
