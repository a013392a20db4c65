"""Decides which news each rule sends, and to which services. It has no socket and no clock.

A rule decides once on each piece of news. But while it only holds off, for the hour, the switch or
who is at home, it goes on asking about a visitor with no name, who may still be there when that
changes. What is sent starts a cool-down for its subject: the person, the stranger's number, or
else the camera. Going in with no name has a cool-down of its own, or a postman would hide a
burglar.

A service hears of a visit once, whichever rules lead to it. Only graver news may follow.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from streamrec.client.subscriber import Item
from streamrec.config import Config
from streamrec.config.notify import Rule
from streamrec.notify import wording
from streamrec.notify.visits import News, Visit, Visits
from streamrec.protocol.events import CameraChanged, Exited, Heartbeat, Published

OUTAGE_S = 30.0  # a camera that is down for less has only restarted

_NAMELESS = "someone", "unknown"
_GRAVITY = {"identified": 0, "someone": 1, "unknown": 1, "spoof": 2}
# Changes of `anyone_home`. From False to None is no emptying: someone unnamed has come in.
_EMPTYING = (True, False), (True, None), (None, False)

_Subject = tuple[int | str | None, ...]


@dataclass(frozen=True, slots=True)
class Notification:
    rule: int  # counted from 0
    services: Sequence[int]  # their ids
    title: str
    body: str
    visit_key: str | None = None  # whose snapshot goes with it
    clip_key: str | None = None  # whose clip it links to, if Frigate has one


@dataclass(slots=True)
class _Route:
    """A rule at work."""

    index: int
    rule: Rule
    services: Collection[int]
    cooling: dict[_Subject, float] = field(default_factory=dict)  # since when

    def wants(self, kind: str, camera: str, name: str | None = None) -> bool:
        rule = self.rule
        is_other = name and rule.names and name not in rule.names
        return kind in rule.events and camera in (rule.cameras or [camera]) and not is_other

    def start_cooldown(self, subject: _Subject, now: float) -> bool:
        """Whether the subject may be told of. If so, its cool-down starts."""
        self.cooling = {s: t for s, t in self.cooling.items() if now < t + self.rule.cooldown}
        if subject in self.cooling:
            return False
        self.cooling[subject] = now
        return True


@dataclass(slots=True)
class _Outage:
    since: float
    told: dict[int, int] = field(default_factory=dict)  # by which rule each service heard of it


class Policy:
    def __init__(self, config: Config, services: Sequence[Collection[int]]) -> None:
        """`services` has the ids of each rule's."""
        self._config, self._visits = config, Visits()
        self._routes = [_Route(n, rule, services[n]) for n, rule in enumerate(config.notify or ())]
        self._outages: dict[str, _Outage] = {}
        self._reasons: dict[str, str] = {}  # why each camera last went down
        self._date = 0.0  # of the last message, and a heartbeat comes every second

    def handle(self, item: Item | None, now: float) -> list[Notification]:
        """What is to be sent now. Call it with None too, as time passes."""
        self._date = item.time if isinstance(item, Published) else self._date
        was_home = self._visits.household.anyone_home
        self._visits.handle(item, now)
        is_home = self._visits.household.anyone_home
        if (was_home, is_home) in _EMPTYING:
            for route in self._routes:  # those who left must not hide whoever comes next
                route.cooling = {s: t for s, t in route.cooling.items() if s[0] not in _NAMELESS}
        sent = [
            notification
            for visit in self._visits.by_key.values()
            for news in visit.due(now)
            for route in self._routes
            for notification in self._decide(route, visit, news, now)
        ]
        match item:
            case Exited(stranger=int(number)) if visit := self._visits.by_key.get(item.visit_key):
                self._cool_stranger(visit, number, now)
            case CameraChanged(up=False):
                self._reasons[item.camera] = item.reason
            case Heartbeat():
                sent += self._camera_news(item, now)
        return sent

    def _is_on(self, rule: Rule, is_nobody_home: bool) -> bool:
        is_due = rule.when == "always" or is_nobody_home
        return is_due and self._visits.household.armed and rule.is_in_hours(self._date)

    def _decide(
        self, route: _Route, visit: Visit, news: News, now: float
    ) -> Iterator[Notification]:
        rule, decision = route.rule, (route.index, news.topic, _intrudes(visit, news))
        if decision in visit.decided or not route.wants(news.kind, news.event.camera, news.name):
            return
        if not self._is_on(rule, self._visits.finds_nobody_home(visit, news, now)):
            # Only who is at home may still show otherwise for a visit that has ended.
            if news.name or (visit.ended <= now and not self._is_on(rule, True)):
                visit.decided.add(decision)
            return
        is_nameless = news.kind in _NAMELESS
        if is_nameless and not rule.accompanied and visit.may_be_accompanied(now):
            return
        visit.decided.add(decision)
        yield from self._tell(route, visit, news, now)

    def _tell(self, route: _Route, visit: Visit, news: News, now: float) -> Iterator[Notification]:
        told = {service: visit.told[service] for service in route.services if service in visit.told}
        gravity = _GRAVITY[news.kind]
        services = [s for s in route.services if s not in told or _GRAVITY[told[s].kind] < gravity]
        if not services and all(old.topic != news.topic for old in told.values()):
            return  # whereas the same news from another rule starts this one's cool-down too
        wrong_name = next((told[s].name for s in services if s in told), None)
        is_fresh = route.start_cooldown(subject := _subject(news), now)
        is_fresh |= _intrudes(visit, news) and route.start_cooldown((*subject, "in"), now)
        if (is_fresh or wrong_name) and services:
            visit.told |= dict.fromkeys(services, news)
            text = wording.visit(self._config, news, visit.direction, wrong_name)
            key = news.event.visit_key if route.rule.pictures else None
            yield Notification(route.index, services, *text, key, news.event.visit_key)

    def _cool_stranger(self, visit: Visit, number: int, now: float) -> None:
        """Only the whole visit shows which stranger it was that has been told of."""
        for route in self._routes:
            if any(not visit.told[s].name for s in route.services if s in visit.told):
                route.start_cooldown(("stranger", number), now)

    def _camera_news(self, beat: Heartbeat, now: float) -> Iterator[Notification]:
        before, self._outages = self._outages, {}
        household = self._visits.household
        for camera, up in beat.cameras.items():
            outage = before.get(camera) or _Outage(now)
            if camera in household.paused:
                self._outages[camera] = _Outage(math.inf, outage.told)
            elif not up:
                self._outages[camera] = outage
                outage.since = min(outage.since, now)
                if now - outage.since >= OUTAGE_S:
                    yield from self._tell_of_outage(camera, outage, now)
            elif household.armed:
                for service, rule in outage.told.items():
                    yield Notification(rule, [service], *wording.camera_back(camera, beat.time))

    def _tell_of_outage(self, camera: str, outage: _Outage, now: float) -> Iterator[Notification]:
        is_nobody_home, told = not self._visits.household.anyone_home, {*outage.told}
        for route in self._routes:
            is_wanted = route.wants("camera", camera) and self._is_on(route.rule, is_nobody_home)
            if (
                is_wanted
                and {*route.services} - told
                and route.start_cooldown(("camera", camera), now)
            ):
                services = [service for service in route.services if service not in outage.told]
                outage.told |= dict.fromkeys(services, route.index)
                reason = self._reasons.get(camera, "it has not come up")
                text = wording.camera_down(camera, self._date - (now - outage.since), reason)
                yield Notification(route.index, services, *text)


def _intrudes(visit: Visit, news: News) -> bool:
    return news.kind in _NAMELESS and visit.direction == "in"


def _subject(news: News) -> _Subject:
    """Whose cool-down it falls under."""
    if news.kind == "unknown" and (number := getattr(news.event, "stranger", None)):
        return "stranger", number
    return news.topic if news.name else (news.kind, news.event.camera)
