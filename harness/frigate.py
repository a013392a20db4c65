"""A server on loopback that answers as Frigate 0.16 to 0.18 do, as far as streamrec asks.

It keeps their habits: a cache of five seconds, a cookie for a login, a role for writing, a path
that grows only when someone moves, and a score that stays when a label is changed without one. Any
request that they would not understand is listed in `faults`.
"""

import json
import math
import re
import secrets
import threading
import time
from contextlib import ExitStack
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

from harness.web import serving

USER, PASSWORD = "streamrec", "open #ses@me"
FPS, LINGER_S, PATH_STEP, CACHE_S = 5, 5.0, 0.057, 5.0
_FILTERS = {
    "cameras": lambda event, given: event["camera"] in given.split(","),
    "labels": lambda event, given: event["label"] in given.split(","),
    "after": lambda event, given: event["start_time"] > float(given),
    "before": lambda event, given: event["start_time"] < float(given),
    "in_progress": lambda event, given: (event["end_time"] is None) == bool(int(given)),
    "limit": lambda event, given: True,
}


def event_of(name, track, now=math.inf, camera="door"):
    """What Frigate has stored by `now` of a track of (time, box), with boxes in shares."""
    track, path = [(t, box) for t, box in track if t <= now], []
    for moment, (x, y, width, height) in track:
        feet = [round(x + width / 2, 4), round(y + height, 4)]
        if len(path) < 2 or math.dist(path[-1][0], feet) >= PATH_STEP:
            path.append([feet, moment])
    best = list(max((box for _, box in track), key=lambda box: box[2] * box[3]))
    end = track[-1][0] + LINGER_S
    return {
        "id": name,
        "camera": camera,
        "label": "person",
        "sub_label": None,
        "zones": [],
        "start_time": track[0][0],
        "end_time": end if end <= now else None,
        "has_clip": True,
        "has_snapshot": True,
        "plus_id": None,
        "retain_indefinitely": False,
        "top_score": None,
        "false_positive": None,
        "box": None,
        "data": {"type": "object", "box": best, "score": 0.8, "top_score": 0.8, "path_data": path},
    }


def camera_of(record, detect=None, size=(640, 360), **keys):
    """Its part of the config, given the address of each input."""
    roles = {record: ["record"], detect: ["detect"]} if detect else {record: ["record", "detect"]}
    return {
        "enabled": True,
        "ffmpeg": {"inputs": [{"path": path, "roles": each} for path, each in roles.items()]},
        "detect": {"width": size[0], "height": size[1], "fps": FPS},
        "record": {"enabled": True},
        **keys,
    }


class Frigate(ExitStack):
    """With `login` it is like port 8971, and otherwise like 5000."""

    def __init__(self, login=False, certificate=None, version="0.18.0-e3fa701", role="admin"):
        super().__init__()
        self.login, self.version, self.role, self.password = login, version, role, PASSWORD
        self.config = {
            "cameras": {"door": camera_of("rtsp://127.0.0.1:8554/door")},
            "go2rtc": {"streams": {"door": ["rtsp://*:*@192.0.2.9/main"]}},
        }
        self.events, self.tokens, self._cache = {}, set(), {}
        self.requests, self.writes, self.faults = [], [], []
        self.ahead_s, self.is_down, self.is_limiting, self.awake = (
            0,
            False,
            False,
            threading.Event(),
        )
        self.awake.set()  # while it is not, every request hangs
        handler = type("Handler", (_Handler,), {"frigate": self})
        self.host = self.enter_context(serving(handler, certificate))
        self.url = f"http{'s' if certificate else ''}://{self.host}"
        self.callback(self.awake.set)

    def __exit__(self, *failure):
        super().__exit__(*failure)
        assert not self.faults

    def add(self, event):
        self.events[event["id"]] = event

    def labels(self):
        return {name: e["sub_label"] for name, e in [*self.events.items()] if e["sub_label"]}

    def set_label(self, name, label, score=None):
        event = self.events[name]
        event["sub_label"] = label or None
        if score or not label:
            event["data"]["sub_label_score"] = score if label else None

    def answer(self, method, url, headers, body):
        """A status, a body, and any further headers."""
        self.awake.wait()
        self.requests.append((method, url, body))
        if self.is_down:
            return 502, "<html>Bad Gateway</html>"
        if (method, url) == ("POST", "/api/login"):
            return self._log_in(body)
        if (
            self.login
            and headers.get("Cookie", "").removeprefix("frigate_token=") not in self.tokens
        ):
            return 401, "<html>Authorization Required</html>"
        if method == "POST":
            return self._write(url, body)
        stored, old = self._cache.get(url, (-math.inf, None))
        if time.monotonic() < stored + CACHE_S and not headers.get("X-Cache-Bypass"):
            return old
        status, content = self._read(urlsplit(url).path, dict(parse_qsl(urlsplit(url).query)))
        self._cache[url] = time.monotonic(), (status, _text(content))
        return self._cache[url][1]

    def _log_in(self, body):
        if self.is_limiting:
            return 429, {"error": "too many"}
        if body != {"user": USER, "password": self.password}:
            return 401, {"message": "no"}
        self.tokens.add(token := secrets.token_urlsafe())
        return 200, "", ("Set-Cookie", f"frigate_token={token}; HttpOnly; Path=/; SameSite=lax")

    def _read(self, path, query):
        events = sorted(self.events.values(), key=lambda event: -event["start_time"])
        if path == "/api/events" and query.keys() <= _FILTERS.keys():
            found = [e for e in events if all(_FILTERS[k](e, v) for k, v in query.items())]
            return 200, found[: int(query.get("limit", 100))]
        if path == "/api/event_ids" and [*query] == ["ids"]:
            more = dict.fromkeys(["thumbnail", "model_hash", "detector_type", "model_type"])
            return 200, [e | more for e in events if e["id"] in query["ids"].split(",")]
        plain = {
            "/api/version": self.version,
            "/api/config": self.config,
            "/api/profile": {"username": USER if self.login else "anonymous", "role": self.role},
        }
        if path in plain and not query:
            return 200, plain[path]
        self.faults.append((path, query))
        return 404, {"detail": "unknown"}

    def _write(self, url, body):
        path = re.fullmatch(r"/api/events/([^/]+)/sub_label", url)
        label, score = body.get("subLabel"), body.get("subLabelScore")
        is_valid = (
            isinstance(label, str) and len(label) <= 100 and (score is None or 0 < score <= 1)
        )
        if not (path and is_valid and body.keys() <= {"subLabel", "subLabelScore"}):
            self.faults.append((url, body))
            return 422, {"detail": []}
        if self.role != "admin":
            return 403, {"detail": "not an admin"}
        if path[1] not in self.events:
            return 404, {"success": False, "message": "no such event"}
        self.set_label(path[1], label, score)
        self.writes.append((path[1], label))
        return 200, {"success": True, "message": "done"}


def _text(content):
    return content if isinstance(content, str) else json.dumps(content)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        sent = self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = json.loads(sent) if sent else None
        status, content, *headers = self.frigate.answer(self.command, self.path, self.headers, body)
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(_text(content).encode())

    do_POST = do_GET

    def date_time_string(self, _=None):
        return formatdate(time.time() + self.frigate.ahead_s, usegmt=True)

    def log_message(self, *_):
        pass
