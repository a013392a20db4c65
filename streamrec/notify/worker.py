"""The `notify` process: a subscriber on one side, and the services' queues on the other."""

import time
from collections import deque
from collections.abc import Callable

from streamrec.client import Subscriber
from streamrec.client.local import events_address
from streamrec.client.serving import until_stopped
from streamrec.config import Config
from streamrec.history import History
from streamrec.history.access import ask_briefly
from streamrec.notify.policy import Policy
from streamrec.notify.services import Outbox, load_services

FINISH_S = 1.5  # of the 2 s that a worker has to stop, for what is still to be sent

_TYPES = "entered", "judged", "exited", "spoof", "camera", "heartbeat"


def serve(config: Config, beat: Callable[..., object]) -> None:
    assert config.notify
    rule = config.notify[0]
    policy = Policy(rule, bool(config.history))
    problems: deque[str] = deque(maxlen=20)
    with Subscriber(events_address(config), _TYPES) as events:  # first, since Apprise loads slowly
        outboxes = [Outbox(service, problems.append) for service in load_services(rule)]
        for item in until_stopped(events):
            # A report carries one error, so the next waits until that has gone.
            problem = problems[0] if problems else ""
            if beat(error=problem) and problem:
                problems.popleft()
            for news in policy.handle(item, time.monotonic()):
                key = news.visit_key if rule.pictures else None
                jpeg = key and ask_briefly(config, History.picture, "snapshot", key)
                for outbox in outboxes:
                    outbox.put(news.title, news.body, jpeg or b"")
    deadline = time.monotonic() + FINISH_S
    while any(outbox.is_busy for outbox in outboxes) and time.monotonic() < deadline:
        time.sleep(0.02)
