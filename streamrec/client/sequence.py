"""Works out from sequence numbers what a subscriber has missed."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import ClassVar

from streamrec.protocol.events import Heartbeat, Published


@dataclass(frozen=True, slots=True)
class Gap:
    """Messages of one type were lost. A heartbeat tells who is in view now."""

    type: ClassVar[str] = "gap"
    of: str
    missed: int


@dataclass(frozen=True, slots=True)
class Connection:
    """The daemon was heard, or fell silent. In a new `run`, no earlier track is open."""

    type: ClassVar[str] = "connection"
    up: bool
    run: str


Item = Published | Gap | Connection


class Sequence:
    def __init__(
        self, types: Collection[str], run: str | None = None, seen: Mapping[str, int] | None = None
    ) -> None:
        """To carry on from an earlier subscriber, give its run and its last `seq` of each type."""
        self._types, self._run = types, run
        self._up = False
        self._seen = dict(seen or {})

    def heard(self, message: Published) -> list[Item]:
        """The message, if it is wanted, after any news that it brings."""
        items: list[Item] = []
        if not self._up or message.run != self._run:
            items.append(Connection(True, message.run))
        if self._run not in (None, message.run):
            # What came before we first joined is not missed, but the start of a later run is.
            self._seen = dict.fromkeys(self._types, 0)
        self._run, self._up = message.run, True
        if isinstance(message, Heartbeat):
            for kind in self._types:
                items += self._gap(kind, message.latest.get(kind, 0))
        if message.type in self._types:
            items += [*self._gap(message.type, message.seq - 1), message]
            self._seen[message.type] = message.seq
        return items

    def silence(self) -> list[Item]:
        was_up, self._up = self._up, False
        return [Connection(False, self._run or "")] if was_up else []

    def _gap(self, kind: str, sent: int) -> list[Gap]:
        missed = sent - self._seen.get(kind, sent)
        self._seen[kind] = sent
        return [Gap(kind, missed)] if missed > 0 else []
