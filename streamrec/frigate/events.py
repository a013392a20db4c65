"""Frigate's events of people, and the mark by which we know our own labels on them.

Frigate keeps events for longer than the history keeps visits, and with the history off nothing
of a visit outlives the daemon. So the label itself must say whose it is. Its score has the
confidence in the first four decimals, and in the next nine the person's id plus a checksum of the
event and the text. If someone else changes either, the mark is of nobody.
"""

import math
import zlib
from dataclasses import dataclass
from typing import Any, Self

from streamrec.stages.geometry import Rect

MAX_LABEL_CHARS = 100
STEPS, MARKS, DECIMALS = 10_000, 1_000_000_000, 13
UNKNOWN_CONFIDENCE = 0.5


@dataclass(frozen=True, slots=True)
class Event:
    """Places are shares of the picture's width and height, and times are by Frigate's clock."""

    id: str
    start: float
    end: float | None = None  # some seconds after the person was last seen
    box: Rect | None = None  # in the best snapshot, which is of no known time before 0.18
    path: tuple[tuple[float, float, float], ...] = ()  # a time, and the middle of the lower edge
    label: str | None = None
    score: float | None = None
    has_clip: bool = True

    @classmethod
    def read(cls, given: Any) -> Self:
        data, end = given["data"] or {}, given["end_time"]
        return cls(
            str(given["id"]),
            float(given["start_time"]),
            end and float(end),
            Rect(*map(float, data["box"])) if data.get("box") else None,
            tuple((float(t), float(x), float(y)) for (x, y), t in data.get("path_data") or ()),
            given["sub_label"],
            data.get("sub_label_score"),
            bool(given["has_clip"]),
        )

    @property
    def mark(self) -> int | None:
        """If we wrote its label, the id of that person modulo `MARKS`."""
        if not (self.label and self.score and round(self.score, DECIMALS) == self.score):
            return None
        return (round(self.score * STEPS * MARKS) - _checksum(self.id, self.label)) % MARKS


def read_events(given: Any) -> list[Event]:
    return [Event.read(each) for each in given]


def label_for(
    event: str, person: int | None, name: str | None, confidence: float | None
) -> dict[str, Any]:
    """The body of a request. Frigate takes only a score above 0, and at most 1."""
    if not (person and name):
        return {"subLabel": "", "subLabelScore": None}  # which clears it
    text = name[:MAX_LABEL_CHARS]
    shown = min(max(math.floor((confidence or UNKNOWN_CONFIDENCE) * STEPS), 1), STEPS - 1)
    mark = (person + _checksum(event, text)) % MARKS
    return {"subLabel": text, "subLabelScore": (shown * MARKS + mark) / (STEPS * MARKS)}


def _checksum(event: str, text: str) -> int:
    return zlib.crc32(f"{event} {text}".encode(errors="replace"))
