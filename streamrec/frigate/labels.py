"""Keeps our labels in Frigate in line with the history and the gallery, and touches no other."""

from urllib.parse import quote

from streamrec.config import Config
from streamrec.frigate.client import Client
from streamrec.frigate.events import MARKS, Event, label_for, read_events
from streamrec.gallery import Gallery
from streamrec.history import History, ask, links
from streamrec.protocol.history import Roster

DUE_AT_ONCE, PAGE_EVENTS = 50, 500
SWEPT = "frigate swept"  # in the history's state: the gallery's mark that all labels have reached


class Labels:
    def __init__(self, config: Config, client: Client) -> None:
        self._config, self._client = config, client
        self._followed: object = False
        self._roster = Roster()
        self._people: dict[int | None, int] = {}  # all who were ever enrolled, by their marks
        self._sweep: dict[str, float] | None = None  # the query for the next page

    def step(self) -> bool:
        """Returns whether there is more to do."""
        followed, due = ask(self._config, _news)
        if followed != self._followed:
            self._read_gallery()
            self._followed = followed
        if due:
            ids = ",".join(each.event for each in due)
            events = {e.id: e for e in self._client.get("event_ids", read_events, ids=ids)}
            for each in (each for each in due if each.event in events):
                self._write(events[each.event], each.person, each.name, each.confidence)
            ask(self._config, links.settle, due)
        if self._sweep is not None:
            self._sweep_page(self._sweep)
        return len(due) == DUE_AT_ONCE or self._sweep is not None

    def _read_gallery(self) -> None:
        with Gallery(self._config.gallery, missing_ok=True) as gallery:
            self._roster = roster = gallery.roster()
        everyone = [*(change.person for change in roster.log), *dict(roster.members)]
        self._people = {person % MARKS: person for person in everyone}
        changes = roster.since(ask(self._config, History.state, SWEPT))
        if any(each.change != "enrolled" for each in (roster.log if changes is None else changes)):
            self._sweep = {}

    def _sweep_page(self, query: dict[str, float]) -> None:
        """Of all events, newest first: Frigate's filter by label fails on some names."""
        page = self._client.get("events", read_events, labels="person", limit=PAGE_EVENTS, **query)
        for event in page:
            if person := self._people.get(event.mark):
                self._follow(event, person)
        if len(page) == PAGE_EVENTS:
            self._sweep = {"before": page[-1].start + 0.001}  # two may have begun in one frame
        else:
            ask(self._config, links.note, SWEPT, self._roster.mark)
            self._sweep = None

    def _follow(self, event: Event, person: int) -> None:
        """As in the history, someone who has only left the gallery keeps their name."""
        names = dict(self._roster.members)
        for change in self._roster.log if person not in names else ():
            if change.person == person and person not in names:
                if change.change == "forgotten" and not change.heir:
                    self._write(event, None, None, None)
                    return
                person = change.heir or person
        if person in names:
            self._write(event, person, names[person], event.score)

    def _write(
        self, event: Event, person: int | None, name: str | None, confidence: float | None
    ) -> None:
        if event.label and event.mark not in self._people:
            return
        body = label_for(event.id, person, name, confidence)
        if body["subLabelScore"] != (event.score if event.label else None):  # it covers the text
            self._client.post(f"events/{quote(event.id, safe='')}/sub_label", body)


def _news(history: History) -> tuple[int | None, list[links.Due]]:
    return history.state("followed"), links.due(history, DUE_AT_ONCE)
