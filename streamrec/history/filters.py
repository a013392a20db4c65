"""Which visits are wanted, from the words that people type. Times are local."""

import difflib
import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import Any, Self

from streamrec.config.values import clean_name, duration_s
from streamrec.errors import StreamrecError

VERDICTS = "identified", "unknown", "unsure", "spoof"
WEEKDAYS = "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"
MAX_VALUES = 100  # of the filters together
LATEST_S = 2e11  # in the 84th century: Python's dates end soon after

_CLOCK = re.compile(
    r"(?:(?P<day>\S+) +)?(?P<h>\d\d?)(?::(?P<m>\d\d))?(?::(?P<s>\d\d))? *(?P<half>[ap]m)?"
)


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
    track: tuple[str, ...] = ()
    before: int | None = None  # a visit's id, from which to go on with the next page
    limit: int | None = None  # the newest so many

    @classmethod
    def parse(cls, given: Iterable[tuple[str, str]], now: float | None = None) -> Self:
        """From keys and texts, as in a URL's query. The keys are the fields, and `day`."""
        now = time.time() if now is None else now
        once: dict[str, Callable[[str], Any]] = {
            "since": lambda text: parse_time(text, now),
            "until": lambda text: parse_time(text, now),
            "day": lambda text: _day_at(parse_time(text, now)),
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
            if since == until == midnight(_day_at(since)):  # from a day to the same day
                day = _day_at(since)
        return (
            replace(self, since=midnight(day), until=midnight(day + timedelta(1))) if day else self
        )


def parse_time(text: str, now: float) -> float:
    """Unix seconds for "2h", "yesterday", "monday 9am", "18:30", "2027-01-31" and the like."""
    with suppress(ValueError, OverflowError, OSError):
        if (moment := _moment(text.strip().lower(), now)) < LATEST_S:
            return moment
    raise StreamrecError(
        f'"{text:.40}" is not a time. Try 2h, yesterday, monday, 18:30 or "2027-01-31 18:30".'
    )


def parse_number(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text.strip()):
        raise StreamrecError(f'expected a whole number, not "{text:.40}"')
    return int(text)


def midnight(day: date) -> float:
    """When the day began."""
    return datetime(day.year, day.month, day.day).timestamp()


def _moment(words: str, now: float) -> float:
    if words == "now":
        return now
    if (ago := duration_s(words.removeprefix("-").removesuffix("ago"))) is not None:
        return max(now - ago, 0)
    if re.fullmatch(r"0|\d{9,10}(\.\d+)?", words):
        return float(words)
    clock = _CLOCK.fullmatch(words)
    if clock and (clock["m"] or clock["half"]):
        hour, minute, second = (int(clock[part] or 0) for part in "hms")
        if clock["half"] and hour <= 12:
            hour = hour % 12 + 12 * (clock["half"] == "pm")
        day = _day(clock["day"] or "today", now)
        return datetime(day.year, day.month, day.day, hour, minute, second).timestamp()
    if re.match(r"\d{4}-\d\d-\d\d[ t]", words):
        return datetime.fromisoformat(words.upper()).timestamp()
    return midnight(_day(words, now))


def _day_at(moment: float) -> date:
    return datetime.fromtimestamp(moment).date()


def _day(word: str, now: float) -> date:
    today = _day_at(now)
    back = {"today": 0, "yesterday": 1}
    for number, name in enumerate(WEEKDAYS):
        back[name] = back[name[:3]] = (today.weekday() - number) % 7
    if word in back:
        return today - timedelta(back[word])
    return (
        date(*map(int, parts.groups()))
        if (parts := _DATE.fullmatch(word))
        else date.fromisoformat(word)
    )


def _verdict(text: str) -> str:
    if text not in VERDICTS:
        raise StreamrecError(f'expected one of {", ".join(VERDICTS)}, not "{text:.40}"')
    return text


_DATE = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)")
_REPEATABLE: dict[str, Callable[[str], Any]] = {
    "name": clean_name,
    "person": parse_number,
    "stranger": parse_number,
    "camera": clean_name,
    "verdict": _verdict,
    "track": str,
}
