"""The title and the body of every notification. A body is one line of text, then a link a line."""

from datetime import datetime
from urllib.parse import urlencode

from streamrec.adapters import hassio
from streamrec.config import Config
from streamrec.notify.visits import News
from streamrec.protocol.events import Direction

_NAMELESS = {"unknown": "A stranger", "someone": "Someone", "spoof": "A picture of a face"}

Text = tuple[str, str]


def visit(config: Config, news: News, direction: Direction | None, wrong_name: str | None) -> Text:
    event = news.event
    stranger = getattr(event, "stranger", None) if news.kind == "unknown" else None
    who = news.name or (f"Stranger {stranger}" if stranger else _NAMELESS[news.kind])
    title = f"{who} at {event.camera}" + (f", not {wrong_name}" if wrong_name else "")
    number = f" This is visit {event.visit}." if event.visit and config.history else ""
    way = f", and went {direction}" if direction else ""
    lines = [f"{who} was seen at {event.camera} at {_clock(event.time)}{way}.{number}"]
    if origin := linked_origin(config):
        lines.append(f"{origin}/#history?{urlencode({'visit': event.visit_key})}")
    return title, "\n".join(lines)


def camera_down(camera: str, since: float, reason: str) -> Text:
    return f"Camera {camera} is down", " ".join(f"Since {_clock(since)}: {reason}".split())


def camera_back(camera: str, since: float) -> Text:
    return f"Camera {camera} is back", f"It has worked again since {_clock(since)}."


def trial(config: Config, rule_number: int) -> Text:
    link = f"\n{origin}/#history" if (origin := linked_origin(config)) else ""
    return (
        "A test from streamrec",
        f"The notifications of rule {rule_number} will arrive here.{link}",
    )


def linked_origin(config: Config) -> str | None:
    """None if the page is opened from other devices, by an address that we are not told."""
    web = config.web
    if not web or web.is_anywhere or (str(web.host) == hassio.HOST and not web.url):
        return None
    return web.origin


def _clock(unix_time: float) -> str:
    return f"{datetime.fromtimestamp(unix_time):%H:%M:%S}"
