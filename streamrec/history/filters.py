"""Which visits are wanted, from the words that people type. Times are local."""

import difflib
import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any, Self

from streamrec.config.values import clean_name
from streamrec.errors import StreamrecError
from streamrec.history.times import day_at, midnight, parse_time

VERDICTS = "identified", "unknown", "unsure", "faceless", "spoof"
MAX_VALUES = 100  # of the filters together


@dataclass(frozen=True, slots=True)
class Filter:
    """A visit must pass each filter that is set, and match any one of its values."""

    since: float | None = None  # it had not ended by then
    until: float | None = None  # it began before then
    name: tuple[str, ...] = ()
    person: tuple[int, ...] = ()
    stranger: tuple[int, ...] = ()
    camera: tuple[str, ...] = ()
    verdict: tuple[str, ...] = ()
    track: tuple[str, ...] = ()  # one of its face tracks, or its key
    before: int | None = None  # a visit's id, from which to go on with the next page
    limit: int | None = None  # the newest so many

    @classmethod
    def parse(cls, given: Iterable[tuple[str, str]], now: float | None = None) -> Self:
        """From keys and texts, as in a URL's query. The keys are the fields, and `day`."""
        now = time.time() if now is None else now
        once: dict[str, Callable[[str], Any]] = {
            "since": lambda text: parse_time(text, now),
            "until": lambda text: parse_time(text, now),
            "day": lambda text: day_at(parse_time(text, now)),
            "before": parse_number,
            "limit": parse_number,
        }
        readers = once | _REPEATABLE
        found: dict[str, Any] = {}
        for count, (key, text) in enumerate(given):
            if key not in readers:
                close = difflib.get_close_matches(key, readers, n=1)
                hint = (
                    f'Did you mean "{close[0]}"?' if close else f"They are: {', '.join(readers)}."
                )
                raise StreamrecError(f'unknown filter "{key:.40}". {hint}')
            if (key in once and key in found) or count >= MAX_VALUES:
                raise StreamrecError(f"{key}: is given too often")
            try:
                value = readers[key](text)
            except StreamrecError as error:
                raise StreamrecError(f"{key}: {error}") from None
            found[key] = value if key in once else (*found.get(key, ()), value)
        day = found.pop("day", None)
        return cls(**found)._on(day)

    def _on(self, day: date | None) -> Self:
        since, until = self.since, self.until
        if day and (since, until) != (None, None):
            raise StreamrecError("day: goes without since and until")
        if since is not None and until is not None:
            if since > until:
                raise StreamrecError("since: is later than until")
            if since == until == midnight(day_at(since)):  # from a day to the same day
                day = day_at(since)
        return (
            replace(self, since=midnight(day), until=midnight(day + timedelta(1))) if day else self
        )


def parse_number(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text.strip()):
        raise StreamrecError(f'expected a whole number, not "{text:.40}"')
    return int(text)


def _verdict(text: str) -> str:
    if text not in VERDICTS:
        raise StreamrecError(f'expected one of {", ".join(VERDICTS)}, not "{text:.40}"')
    return text


_REPEATABLE: dict[str, Callable[[str], Any]] = {
    "name": clean_name,
    "person": parse_number,
    "stranger": parse_number,
    "camera": clean_name,
    "verdict": _verdict,
    "track": str,
}
