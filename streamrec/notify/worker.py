"""The `notify` process: a subscriber on one side, and the services' queues on the other."""

import io
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

from PIL import Image, ImageDraw

from streamrec.client import Subscriber
from streamrec.client.local import events_address
from streamrec.client.serving import until_stopped
from streamrec.config import Config
from streamrec.history import History, links
from streamrec.history.access import ask_briefly
from streamrec.notify.policy import Policy
from streamrec.notify.services import Outbox, load_services

FINISH_S = 1.5  # of the 2 s that a worker has to stop, for what is still to be sent
QUALITY = 85  # JPEG's scale

_TYPES = "entered", "judged", "exited", "spoof", "camera", "heartbeat"


def serve(config: Config, beat: Callable[..., object]) -> None:
    assert config.notify
    problems: deque[str] = deque(maxlen=20)
    with Subscriber(events_address(config), _TYPES) as events:  # first, since Apprise loads slowly
        outboxes = [
            {service.id: Outbox(service, problems.append) for service in load_services(rule, n)}
            for n, rule in enumerate(config.notify, 1)
        ]
        policy = Policy(config, outboxes)
        for item in until_stopped(events):
            # A report carries one error, so the next waits until that has gone.
            problem = problems[0] if problems else ""
            if beat(error=problem) and problem:
                problems.popleft()
            for news in policy.handle(item, time.monotonic()):
                found = news.clip_key and ask_briefly(
                    config, _look_up, news.visit_key, news.clip_key
                )
                snapshot, clip = found or (None, None)
                jpeg = framed(*snapshot) if snapshot else b""
                body = f"{news.body}\n{clip}" if clip else news.body
                for service in news.services:
                    outboxes[news.rule][service].put(news.title, body, jpeg)
    deadline = time.monotonic() + FINISH_S
    queues = [outbox for of_rule in outboxes for outbox in of_rule.values()]
    while any(outbox.is_busy for outbox in queues) and time.monotonic() < deadline:
        time.sleep(0.02)


def _look_up(
    history: History, visit_key: str | None, clip_key: str
) -> tuple[tuple[bytes, list[float] | None] | None, str | None]:
    """The snapshot and the clip in one question, so that a slow history is waited for once."""
    snapshot, visit = history.snapshot(visit_key) if visit_key else None, history.visit_of(clip_key)
    return snapshot, links.clip(history, visit) if visit else None


def framed(jpeg: bytes, box: Sequence[float] | None) -> bytes:
    """With a frame around the person who is meant, as on the page."""
    if not box:
        return jpeg
    with suppress(OSError), Image.open(io.BytesIO(jpeg)) as image:  # a damaged one goes as it is
        x, y, width, height = (
            share * side for share, side in zip(box, image.size * 2, strict=True)
        )
        line, draw = max(image.width // 200, 2), ImageDraw.Draw(image)
        for colour, out, thickness in ("black", 3 * line, 2 * line), ("white", 2.5 * line, line):
            edges = x - out, y - out, x + width + out, y + height + out
            draw.rounded_rectangle(edges, out, outline=colour, width=thickness)
        image.save(result := io.BytesIO(), "JPEG", quality=QUALITY)
        return result.getvalue()
    return jpeg
