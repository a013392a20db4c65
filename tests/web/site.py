"""A real daemon with its web page, and footage for it."""

import json
import shutil
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection

import numpy as np
from PIL import Image

from harness.browser import NAME
from harness.daemon import TIMEOUT_S, Daemon, looped, until
from harness.rtsp import free_port
from harness.video import film
from streamrec.web import link


def still(picture, path):
    """A camera that shows this picture for ever."""
    return looped(film(path, [np.asarray(picture)[..., ::-1]] * 20, preset="ultrafast"))


def form(files, **fields):
    """The keywords of `Site.ask` that upload `files`, a dict of bytes by name."""
    parts = [(f'name="{key}"', str(value).encode()) for key, value in fields.items()]
    parts += [(f'name="files"; filename="{name}"', data) for name, data in files.items()]
    start = "--boundary\r\nContent-Disposition: form-data; {}\r\n\r\n"
    body = b"".join(start.format(head).encode() + data + b"\r\n" for head, data in parts)
    kind = "multipart/form-data; boundary=boundary"
    return {"body": body + b"--boundary--\r\n", "headers": {"Content-Type": kind}}


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def choose_folder(field, folder):
    if NAME != "firefox":
        field.set_input_files(folder)
        return
    # Firefox's driver cannot choose a folder.
    files = [path for path in folder.rglob("*") if path.is_file()]
    paths = {str(path.relative_to(folder.parent)): path.read_bytes().hex() for path in files}
    choose = """(field, paths) => {
      const chosen = new DataTransfer();
      for (const [value, hex] of Object.entries(paths)) {
        const file = new File([Uint8Array.fromHex(hex)], value.split("/").pop());
        chosen.items.add(Object.defineProperty(file, "webkitRelativePath", { value }));
      }
      field.files = chosen.files;
      field.dispatchEvent(new Event("change"));
    }"""
    field.evaluate(choose, paths)


class Held:
    """Keeps back the page's requests with this method and URL, until the test answers them."""

    def __init__(self, page, method, url):
        self._page, self.routes = page, []
        page.route(
            url, lambda r: self.routes.append(r) if r.request.method == method else r.fallback()
        )

    def next(self):
        until(lambda: self._page.evaluate("0") or self.routes, "a request")  # which lets it come
        return self.routes.pop(0)


@dataclass
class Answer:
    status: int
    headers: object
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Site:
    def __init__(self, daemon):
        self.daemon, self.link, self.port = daemon, link(daemon.config), daemon.config.web.port
        self.token = self.link.partition("#token=")[2]

    @contextmanager
    def open(self, method, path, body=None, headers=None):
        """A header that is None is left out."""
        headers = {"Authorization": f"Bearer {self.token}"} | (headers or {})
        body = json.dumps(body) if isinstance(body, dict) else body
        line = HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT_S)
        try:
            line.request(method, path, body, {k: v for k, v in headers.items() if v is not None})
            with line.getresponse() as response:
                yield response
        finally:
            line.close()

    def ask(self, method, path, body=None, headers=None):
        with self.open(method, path, body, headers) as response:
            return Answer(response.status, response.headers, response.read())

    def get(self, path):
        return self.ask("GET", path).json

    def answers(self):
        with suppress(ConnectionError):
            return self.ask("GET", "/api/status").status == 200

    def visit(self, **fields):
        """The first visit with these fields, once there is one."""

        def find():
            return next((v for v in self.get("/api/visits") if fields.items() <= v.items()), None)

        return until(find, f"a visit with {fields}")

    def people(self):
        return {person["name"]: person for person in self.get("/api/people")}


@contextmanager
def serving(folder, enrolled, footage, cameras=None, **keys):
    """Unless `cameras` says otherwise, Carl is at the door, and a stranger in the hall."""
    if cameras is None:
        portrait = Image.open(footage.woman).resize((256, 300))
        cameras = {"door": looped(footage.man), "hall": still(portrait, folder / "hall.mp4")}
    gallery = shutil.copy(enrolled, folder / "people.db")
    keys = {"gallery": gallery, "web": free_port(), "liveness": False} | keys
    with Daemon(folder, types=(), **keys) as daemon:
        site = Site(daemon)
        until(site.answers, "the page")
        daemon.ready().reload(cameras=cameras)  # only now, so that the page misses no event
        yield site
