"""Reads times as people type them. They are local, and a day with no year is the latest one."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta

from streamrec.config.values import duration_s
from streamrec.errors import StreamrecError

WEEKDAYS = "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
LATEST_S = 2e11  # in the 84th century: Python's dates end soon after
MAX_CHARACTERS = 100

_SYNONYMS = {
    "noon": "12pm",
    "midnight": "12am",
    "a.m.": "am",
    "p.m.": "pm",
    "a": "1",
    "an": "1",
    "at": "",
    "on": "",
}
_CLOCK = re.compile(
    r"(?<!\S)(?P<h>\d\d?)(?=:|(?:\.\d\d)? ?[ap]m)(?:[:.](?P<m>\d\d))?(?::(?P<s>\d\d))?"
    r"(?: ?(?P<half>[ap]m))?(?!\S)"
)
_DATE = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)")
_DAY, _MONTH, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<month>[a-z]+)", r"(?P<year>\d{4})"
_SPELT_DATES = f"{_DAY} {_MONTH}(?: {_YEAR})?", f"{_MONTH} {_DAY}(?: {_YEAR})?"


def parse_time(text: str, now: float) -> float:
    """Unix seconds for "2h", "yesterday", "monday 9am", "18:30", "2027-01-31" and the like."""
    with suppress(ValueError, OverflowError, OSError):
        words = " ".join(_SYNONYMS.get(word, word) for word in re.split(r",?\s+", text.lower()))
        if len(text) <= MAX_CHARACTERS and (moment := _moment(_tidy(words), now)) < LATEST_S:
            return moment
    raise StreamrecError(
        f'"{text:.40}" is not a time. Try 2h, yesterday, monday, 18:30 or "2027-01-31 18:30".'
    )


def midnight(day: date) -> float:
    """When the day began."""
    return datetime(day.year, day.month, day.day).timestamp()


def day_at(moment: float) -> date:
    return datetime.fromtimestamp(moment).date()


def _tidy(words: str) -> str:
    return " ".join(words.split())


def _moment(words: str, now: float) -> float:
    if words == "now":
        return now
    if (ago := duration_s(words.removeprefix("-").removesuffix("ago"))) is not None:
        return max(now - ago, 0)
    if re.fullmatch(r"0|\d{9,10}(\.\d+)?", words):
        return float(words)
    has_offset = re.search(r" [+-]\d\d:?\d\d$", words)
    if not has_offset and (clock := _CLOCK.search(words)):
        hour, minute, second = (int(clock[part] or 0) for part in "hms")
        if clock["half"] and hour <= 12:
            hour = hour % 12 + 12 * (clock["half"] == "pm")
        day = _day(_tidy(_CLOCK.sub("", words, count=1)) or "today", day_at(now))
        return datetime(day.year, day.month, day.day, hour, minute, second).timestamp()
    if re.match(r"\d{4}-\d\d-\d\d[ t]", words):
        return datetime.fromisoformat(re.sub(" (?=[+-])", "", words).upper()).timestamp()
    return midnight(_day(words, day_at(now)))


def _day(words: str, today: date) -> date:
    if words in ("today", "yesterday"):
        return today - timedelta(words == "yesterday")
    if weekday := _number_in(WEEKDAYS, words.removeprefix("last ")):
        latest = today - timedelta(words.startswith("last "))
        return latest - timedelta((latest.isoweekday() - weekday) % 7)
    for pattern in _SPELT_DATES:
        if parts := re.fullmatch(pattern, words):
            month, day = _number_in(MONTHS, parts["month"]), int(parts["day"])
            year = today.year - ((month, day) > (today.month, today.day))
            return date(int(parts["year"] or year), month, day)
    if parts := _DATE.fullmatch(words):
        return date(*map(int, parts.groups()))
    return date.fromisoformat(words)


def _number_in(names: tuple[str, ...], word: str) -> int:
    """From 1, of the name that is cut to three letters or more. 0 if there is none."""
    return next((n for n, name in enumerate(names, 1) if word[2:] and name.startswith(word)), 0)
