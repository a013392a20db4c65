"""Sends through Apprise. Each service has a thread and a queue, so a slow one delays no other.

A service's URL is its password. No part of one is ever shown: a service goes by its place in the
list, and of Apprise's own messages only an HTTP status is passed on.
"""

import logging
import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from queue import Full, Queue

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat
from apprise.attachment.memory import AttachMemory

from streamrec.adapters.credentials import read_secret
from streamrec.config.network import Notify
from streamrec.errors import StreamrecError

MAX_WAITING = 30  # notifications, for one service
RETRY_WAITS_S = 3.0, 20.0
MAX_AGE_S = 600.0  # a notification that has waited for longer is dropped

# Left to itself, Apprise would have the phone fetch its logo from the web.
_ASSET = AppriseAsset(
    app_id="streamrec",
    app_desc="streamrec",
    app_url="",
    image_url_mask="",
    image_url_logo="",
    image_path_mask=False,
    async_mode=False,
)


class Service:
    def __init__(self, number: int, plugin: NotifyBase) -> None:
        self.label = f"service {number} ({plugin.service_name})"
        self.takes_pictures = bool(plugin.attachment_support)
        self._apprise = Apprise(plugin, _ASSET)

    def send(self, title: str, body: str, jpeg: bytes = b"") -> None:
        """Waits for the service's answer, and raises unless it took the notification."""
        picture = AttachMemory(jpeg, "snapshot.jpg", "image/jpeg") if jpeg else None
        result = self._apprise.notify(body, title, body_format=NotifyFormat.TEXT, attach=picture)
        if not result:
            said = " ".join(entry.message for entry in result.logs())
            raise StreamrecError(f"{self.label} {_failure(said)}")


def _failure(said: str) -> str:
    if status := re.search(r"error=([1-5]\d\d)\b", said):
        return f"refused a notification with HTTP status {status[1]}"
    if "connection error" in said.lower():
        return "cannot be reached, is too slow to answer, or has an untrusted certificate"
    return "did not take a notification"


def load_services(settings: Notify) -> list[Service]:
    """Contacts none of them."""
    for library in "apprise", "urllib3":  # both may quote a URL
        logging.getLogger(library).propagate = False
    lines = read_secret(settings.urls_file).splitlines() if settings.urls_file else []
    listed = [line for line in map(str.strip, lines) if line and not line.startswith("#")]
    services = []
    for number, url in enumerate([*settings.urls, *listed], 1):
        if (plugin := Apprise.instantiate(url, _ASSET)) is None:
            is_web = url.lower().startswith(("http://", "https://"))
            hint = "For a webhook, write json:// or jsons:// in place of http:// or https://."
            usual = "Compare it with the examples in docs/notifications.md."
            raise StreamrecError(
                f"Apprise cannot use the URL of service {number}. {hint if is_web else usual}"
            )
        services.append(Service(number, plugin))
    if not services:
        raise StreamrecError(f"{settings.urls_file}: holds no URL. Put one on each line.")
    return services


@dataclass(frozen=True, slots=True)
class _Waiting:
    title: str
    body: str
    jpeg: bytes
    since: float


class Outbox:
    """One service's queue. `complain` is also called from its thread."""

    def __init__(self, service: Service, complain: Callable[[str], None]) -> None:
        self._service, self._complain = service, complain
        self._queue: Queue[_Waiting] = Queue(MAX_WAITING)
        threading.Thread(target=self._work, daemon=True).start()

    @property
    def is_busy(self) -> bool:
        return bool(self._queue.unfinished_tasks)

    def put(self, title: str, body: str, jpeg: bytes) -> None:
        """Never waits."""
        try:
            self._queue.put_nowait(_Waiting(title, body, jpeg, time.monotonic()))
        except Full:
            self._drop()

    def _work(self) -> None:
        while True:
            waiting = self._queue.get()
            if time.monotonic() - waiting.since > MAX_AGE_S:
                self._drop()
            else:
                self._deliver(waiting)
            self._queue.task_done()

    def _deliver(self, waiting: _Waiting) -> None:
        """The last try goes without the picture, in case that is what the service refuses."""
        for wait in RETRY_WAITS_S:
            if self._try(waiting, waiting.jpeg):
                return
            time.sleep(wait)
        self._try(waiting, b"")

    def _try(self, waiting: _Waiting, jpeg: bytes) -> bool:
        try:
            self._service.send(waiting.title, waiting.body, jpeg)
        except StreamrecError as error:
            self._complain(str(error))
            return False
        return True

    def _drop(self) -> None:
        self._complain(f"{self._service.label} is too far behind, so notifications are dropped")
