"""Follows the visits and the household, and knows what there is to tell of each visit.

A visit has one piece of news at a time. At first that is "Someone", due after `SOMEONE_S`. A
verdict takes its place, and is due once it has stood for `SETTLE_S`, so that someone who is first
seen badly and then named raises no alarm. When the visit ends, its news is due at once.

Who came with whom, and who left the house empty, may only show afterwards. So a visit is kept for
`AFTER_S` more.
"""

import math
from dataclasses import dataclass, field, replace

from streamrec.client.subscriber import Item
from streamrec.protocol.events import (
    Direction,
    Exited,
    Heartbeat,
    Household,
    Judged,
    Spoof,
    VisitEvent,
)

SETTLE_S = 2.0
SOMEONE_S = 10.0  # time to walk up from 10 m away, and for the face to be judged
TOGETHER_S = 5.0  # between the arrivals of people who come together, at most
LEAVING_S = 30.0  # for the last who left to get out of every camera's sight
AFTER_S = 30.0

Topic = tuple[str, int | str | None]  # a kind of news, and the person if it names one


@dataclass(frozen=True, slots=True)
class News:
    kind: str  # as in the config's `events`
    event: VisitEvent | Spoof
    due: float

    @property
    def name(self) -> str | None:
        return getattr(self.event, "name", None) if self.kind == "identified" else None

    @property
    def topic(self) -> Topic:
        return self.kind, self.name and (getattr(self.event, "person", None) or self.name)


@dataclass(slots=True, eq=False)
class Visit:
    first: VisitEvent
    began: float
    began_empty: bool  # nobody was known to be at home
    was_empty: bool  # likewise, at some time since
    verdict: str = ""
    news: News | None = None
    spoof: News | None = None
    old_news: Topic | None = None  # from before we listened
    ended: float = math.inf
    direction: Direction | None = None
    company: list["Visit"] = field(default_factory=list)  # those who came into view with it
    told: dict[int, News] = field(default_factory=dict)  # the last that each service got
    decided: set[tuple[int, Topic, bool]] = field(default_factory=set)  # by rule, and if it went in

    def due(self, now: float) -> list[News]:
        return [
            n for n in (self.spoof, self.news) if n and n.due <= now and n.topic != self.old_news
        ]

    def may_be_accompanied(self, now: float) -> bool:
        """Whether it came with someone enrolled, or it is too soon to say."""
        if now < min(self.began + TOGETHER_S, self.ended):  # they may yet come into view
            return True
        if self.company and now < self.began + SOMEONE_S:  # or yet be named
            return True
        named = (other for other in self.company if other.news and other.news.name)
        # Someone who goes out as a stranger comes in is not with them.
        return any(
            other.direction != "out" or self.direction == "out" or now < other.ended + TOGETHER_S
            for other in named
        )


class Visits:
    def __init__(self) -> None:
        self.by_key: dict[str, Visit] = {}
        self.household = Household()
        self._emptied = -math.inf  # when the last who was known to be at home left

    def handle(self, item: Item | None, now: float) -> None:
        for key in [key for key, visit in self.by_key.items() if now > visit.ended + AFTER_S]:
            self.by_key.pop(key).company = []
        match item:
            case Exited():
                self._end(item, now)
            case VisitEvent():
                self._judge(item, now)
            case Spoof() if visit := self.by_key.get(item.visit_key):
                visit.spoof = News("spoof", item, now)
            case Heartbeat():
                self._follow(item.household or Household(), now)
                self._correct(item, now)

    def finds_nobody_home(self, visit: Visit, news: News, now: float) -> bool:
        """The family's return hides nobody who came before, and its leaving is no alarm."""
        if news.name:  # whose own visit changes who is at home
            return visit.began_empty
        is_on_the_way_out = news.kind == "someone" and visit.direction == "out"
        came_from_home = not visit.began_empty and visit.direction != "in"
        has_just_emptied = min(now, visit.ended) < self._emptied + LEAVING_S
        return visit.was_empty and not (has_just_emptied and (is_on_the_way_out or came_from_home))

    def _follow(self, household: Household, now: float) -> None:
        if self.household.anyone_home and not household.anyone_home:
            self._emptied = now
            for visit in self.by_key.values():
                visit.was_empty |= visit.ended > now or visit.direction == "in"
        self.household = household

    def _begin(self, event: VisitEvent, now: float) -> Visit:
        is_empty = not self.household.anyone_home
        visit = Visit(event, now, is_empty, is_empty)
        for other in self.by_key.values():
            if other.first.camera == event.camera and now < min(
                other.began + TOGETHER_S, other.ended
            ):
                visit.company.append(other)
                other.company.append(visit)
        self.by_key[event.visit_key] = visit
        return visit

    def _judge(self, event: VisitEvent, now: float) -> Visit:
        visit = self.by_key.get(event.visit_key) or self._begin(event, now)
        visit.verdict, old = event.verdict, visit.news
        if event.verdict in ("identified", "unknown"):
            news = News(event.verdict, event, now + SETTLE_S)
            visit.news = old if old and old.topic == news.topic else news
        elif old and old.name and event.verdict == "unsure":
            pass  # the body is in doubt, but the person did come
        elif event.verdict == "spoof" or not old or old.due > now:
            visit.news = News("someone", visit.first, visit.began + SOMEONE_S)
        return visit

    def _end(self, event: Exited, now: float) -> None:
        if not (visit := self.by_key.get(event.visit_key)):
            return
        # A visit that outlasted its picture had a body, so somebody held that up.
        is_picture = event.verdict == "spoof" and visit.verdict != "spoof"
        self._judge(event, now)
        visit.direction = event.direction
        if event.duplicate_of or is_picture:
            visit.news = None
        if heir := self.by_key.get(event.duplicate_of or ""):
            heir.told = visit.told | heir.told
        self._close(visit, now)

    def _close(self, visit: Visit, now: float) -> None:
        visit.ended, visit.news = now, visit.news and replace(visit.news, due=now)

    def _correct(self, beat: Heartbeat, now: float) -> None:
        """Make up for missed events."""
        visitors = {visitor.visit_key: visitor for visitor in beat.visitors}
        for key, visit in self.by_key.items():
            if key not in visitors and visit.ended > now:
                self._close(visit, now)
        for key, visitor in visitors.items():
            if not (known := self.by_key.get(key)):
                # One that is `unsure` may be someone named who is in doubt, so it is no "Someone".
                visit = self._judge(visitor.event(Judged, beat.time), now)
                if visit.news and visitor.verdict != "faceless":
                    visit.old_news = visit.news.topic
            elif known.verdict != visitor.verdict:
                self._judge(visitor.event(Judged, beat.time, visit=known.first.visit), now)
