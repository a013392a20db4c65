"""Sends through Apprise. Each service has a thread and a queue, so a slow one delays no other.

A service's URL is its password. No part of one is ever shown: a service goes by its place in the
list, and of Apprise's own messages only an HTTP status is passed on.
"""

import logging
import re
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from queue import Full, Queue

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat
from apprise.attachment.memory import AttachMemory
from apprise.plugins.base import _delivery_tracker
from apprise.plugins.ntfy import NotifyNtfy

from streamrec.adapters.credentials import read_secret
from streamrec.config.notify import Rule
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


# These read Markdown even in what Apprise sends as plain text.
_MARKDOWN_CHATS = {"Discord", "Fluxer", "Guilded", "Mattermost"}
_MARKUP = re.compile(r"[\\*_~`|<>\[\]#]|^[-+]|:(?=[a-z_]+:)")
# In these, "@room" or "@everyone" would ring other people's phones.
_MENTION_CHATS = _MARKDOWN_CHATS | {"Matrix", "Rocket.Chat", "Stoat", "Telegram", "Zulip"}

_NTFY_CAUSES = {
    "40014": 'allows no attachments ("attachment-cache-dir" and "base-url" in its server.yml)',
    "42905": "has used up its daily bandwidth for attachments",
}
_BUSY = re.compile(r"status (408|429|5\d\d)$")  # which is no fault of the picture


class PictureRefused(StreamrecError):
    """The text arrived."""


class Service:
    def __init__(self, place: str, plugin: NotifyBase) -> None:
        kind = "the public ntfy.sh" if _is_public_ntfy(plugin) else plugin.service_name
        self.label = f"{place} ({kind})"
        # Equal for two rules that reach the same reader, however urgently.
        self.id = hash(re.sub(r"\bpriority=[^&]*", "", plugin.url()))  # type: ignore[no-untyped-call]
        self.takes_pictures = bool(plugin.attachment_support)
        self._plugin, self._apprise = plugin, Apprise(plugin, _ASSET)

    def send(self, title: str, body: str, jpeg: bytes = b"", waits_s: Sequence[float] = ()) -> None:
        """Tries again after each wait. Raises unless the service took both text and picture."""
        # Apprise notes here what has arrived, and leaves it out of the next try. Otherwise a
        # service that takes text and picture apart would get the text each time.
        _delivery_tracker.set(set())
        text, newline, links = body.partition("\n")  # an escape would break a link
        title = self._literal(title, is_title=True)
        body = self._literal(text, is_title=False) + newline + links
        for wait in *waits_s, None:
            if not (failure := self._try(title, body, jpeg)):
                return
            drops_picture = jpeg and (wait is None or not _BUSY.search(failure))
            if drops_picture and self.takes_pictures and not self._try(title, body, b""):
                raise PictureRefused(f"{self.label} {failure}, so it got the text alone")
            time.sleep(wait or 0)
        raise StreamrecError(f"{self.label} {failure}")

    def _try(self, title: str, body: str, jpeg: bytes) -> str:
        """What went wrong, if anything."""
        picture = AttachMemory(jpeg, "snapshot.jpg", "image/jpeg") if jpeg else None
        result = self._apprise.notify(body, title, body_format=NotifyFormat.TEXT, attach=picture)
        return "" if result else _failure(" ".join(entry.message for entry in result.logs()))

    def _literal(self, text: str, is_title: bool) -> str:
        """Escapes what Apprise does not, so that a name shows as it was typed."""
        kind = str(self._plugin.service_name)
        is_plain = self._plugin.resolve_format(NotifyFormat.TEXT) == NotifyFormat.TEXT
        if kind in _MARKDOWN_CHATS and (is_plain or is_title):
            text = _MARKUP.sub(r"\\\g<0>", text)
        return text.replace("@", "@\N{ZERO WIDTH SPACE}") if kind in _MENTION_CHATS else text


def _is_public_ntfy(plugin: NotifyBase) -> bool:
    return isinstance(plugin, NotifyNtfy) and (plugin.mode == "cloud" or plugin.host == "ntfy.sh")


def _lacks_topic(plugin: NotifyBase) -> bool:
    """Apprise takes `ntfy://nas:8080` for the topic "nas" on ntfy.sh, which anyone can read."""
    if not isinstance(plugin, NotifyNtfy):
        return False
    return not plugin.topics or (plugin.mode == "cloud" and bool(plugin.port))


def _failure(said: str) -> str:
    if status := re.search(r"error=(([1-5]\d\d)(\d\d)?)\b", said):  # ntfy adds two digits
        return _NTFY_CAUSES.get(status[1], f"refused a notification with HTTP status {status[2]}")
    if "connection error" in said.lower():
        return "cannot be reached, is too slow to answer, or has an untrusted certificate"
    return "did not take a notification"


def load_services(settings: Rule, rule_number: int = 1) -> list[Service]:
    """Contacts none of them."""
    for library in "apprise", "urllib3":  # both may quote a URL
        logging.getLogger(library).propagate = False
    lines = read_secret(settings.urls_file).splitlines() if settings.urls_file else []
    listed = [line for line in map(str.strip, lines) if line and not line.startswith("#")]
    services = []
    for number, url in enumerate([*settings.urls, *listed], 1):
        place = f"service {number} of rule {rule_number}"
        if (plugin := Apprise.instantiate(url, _ASSET)) is None:
            is_web = url.lower().startswith(("http://", "https://"))
            hint = "For a webhook, write json:// or jsons:// in place of http:// or https://."
            usual = "Compare it with the examples in docs/notifications.md."
            raise StreamrecError(
                f"Apprise cannot use the URL of {place}. {hint if is_web else usual}"
            )
        if _lacks_topic(plugin):
            raise StreamrecError(f"the URL of {place} has a host but no topic. End it with /TOPIC.")
        services.append(Service(place, plugin))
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
        try:
            self._service.send(waiting.title, waiting.body, waiting.jpeg, RETRY_WAITS_S)
        except StreamrecError as error:
            self._complain(str(error))

    def _drop(self) -> None:
        self._complain(f"{self._service.label} is too far behind, so notifications are dropped")
