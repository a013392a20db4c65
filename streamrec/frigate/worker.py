"""The `frigate` process: one thread hears the scenes, and another waits for Frigate."""

import json
import math
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import replace
from urllib.parse import quote

from streamrec.client import Subscriber
from streamrec.client.local import events_address
from streamrec.client.serving import until_stopped
from streamrec.config import Config
from streamrec.errors import StreamrecError, explained
from streamrec.frigate.cameras import FrigateCamera
from streamrec.frigate.client import Client
from streamrec.frigate.events import Event, read_events
from streamrec.frigate.labels import Labels
from streamrec.frigate.matching import SIGHTING_GAP_S, Sighting, match, sightings, upright
from streamrec.frigate.survey import survey
from streamrec.history import ask, links
from streamrec.protocol.events import Scene

ROUND_S, IDLE_S, RETRY_S, SURVEY_S = 1.0, 2.0, 5.0, 60.0
SETTLE_S = 10.0  # after a sighting or an event's end, for both programs to have had their say
WINDOW_S, CATCH_UP_S = 30.0, 600.0  # for which sightings are kept: as a rule, and in an outage
MAX_EVENTS = 500


class Bridge:
    """`hear` may be called while another thread is in `step`."""

    def __init__(self, config: Config) -> None:
        assert config.frigate
        self._config, self._settings = config, config.frigate
        self._client = Client(config.frigate)
        self._labels = Labels(config, self._client)
        self._browser_url = config.frigate.browser_url or str(config.frigate.address)
        self._cameras: dict[str, FrigateCamera] = {}  # by our names
        self._surveyed = self._matched = -math.inf
        self._heard: deque[Scene] = deque()
        self._scenes: defaultdict[str, deque[Scene]] = defaultdict(deque)

    def hear(self, scene: Scene) -> None:
        if scene.visitors:
            self._heard.append(scene)

    def step(self, now: float) -> bool:
        """Returns whether there is more to do soon."""
        self._take_scenes(now)
        surveyed, self._surveyed = self._surveyed, -math.inf  # after a fault, it is done again
        if not 0 <= now - surveyed < SURVEY_S:
            self._survey(surveyed := now)
        since = min(self._matched, now) - SETTLE_S
        busy = [name for name, kept in self._scenes.items() if kept and kept[-1].time > since]
        for name in filter(self._cameras.__contains__, busy):
            self._match(name, since, now)
        self._matched = now
        has_more = self._labels.step()
        self._surveyed = surveyed
        return has_more or bool(busy)

    def _take_scenes(self, now: float) -> None:
        while self._heard:
            scene = self._heard.popleft()
            kept = self._scenes[scene.camera]
            if kept and scene.time < kept[-1].time:  # the clock was set back
                kept.clear()
            if not kept or scene.time >= kept[-1].time + SIGHTING_GAP_S:
                kept.append(scene)
        for kept in self._scenes.values():
            while kept and kept[0].time < max(self._matched - WINDOW_S, now - CATCH_UP_S):
                kept.popleft()

    def _survey(self, now: float) -> None:
        self._cameras = survey(self._client).by_our_names(self._settings.cameras)
        recorded = {
            ours: (f"{self._browser_url}/api/{quote(camera.name)}", self._ahead_s)
            for ours, camera in self._cameras.items()
            if camera.records
        }
        ask(self._config, links.note, links.CAMERAS, json.dumps([now + 2 * SURVEY_S, recorded]))

    @property
    def _ahead_s(self) -> float:
        """Less than a second cannot be told from the answers' dates."""
        return self._client.ahead_s if abs(self._client.ahead_s) > 1 else 0.0

    def _match(self, name: str, since: float, now: float) -> None:
        scenes, camera, ahead_s = self._scenes[name], self._cameras[name], self._ahead_s
        events: dict[str, Event] = {}
        # `after` goes by an event's start, so one that began long ago is found only while it lasts.
        for query in {"in_progress": 1}, {"after": scenes[0].time + ahead_s - WINDOW_S}:
            wanted = {"cameras": camera.name, "labels": "person", "limit": MAX_EVENTS, **query}
            events |= {e.id: e for e in self._client.get("events", read_events, **wanted)}
        degrees = own.rotate if (own := self._config.cameras.get(name)) else 0
        if degrees % 180 and camera.is_wide == (scenes[-1].size[0] > scenes[-1].size[1]):
            degrees = 0  # Frigate turns the picture itself
        seen: list[Sighting] = [each for scene in scenes for each in sightings(scene)]
        matches = [
            replace(found, clip=self._clip(event))
            for found in match([upright(e, degrees) for e in events.values()], seen, now, ahead_s)
            if ((event := events[found.event]).end or math.inf) > since + ahead_s
        ]
        if matches:
            ask(self._config, links.update, matches)

    def _clip(self, event: Event) -> str | None:
        url = f"{self._browser_url}/api/events/{quote(event.id, safe='')}/clip.mp4"
        return url if event.has_clip else None


def serve(config: Config, beat: Callable[..., object]) -> None:
    bridge, problem = Bridge(config), ""

    def work() -> None:
        nonlocal problem
        while True:
            try:
                pause_s, problem = ROUND_S if bridge.step(time.time()) else IDLE_S, ""
            except (StreamrecError, OSError) as error:
                pause_s, problem = RETRY_S, explained(error)
            except Exception as error:  # a new process would forget that its login was refused
                pause_s, problem = RETRY_S, f"labelling failed with {type(error).__name__}"
            time.sleep(pause_s)

    with Subscriber(events_address(config), ["scene"]) as scenes:
        threading.Thread(target=work, daemon=True).start()
        for item in until_stopped(scenes):
            if isinstance(item, Scene):
                bridge.hear(item)
            beat("waiting" if problem else "running", problem)
