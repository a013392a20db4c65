"""The rules under `notify`. docs/notifications.md explains each key."""

import re
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from streamrec.config.values import Duration, Location, Name, Section, switched

_TIME = r"\s*([01]?[0-9]|2[0-3]|24(?=.00))[:.]([0-5][0-9])\s*"
_SPAN = re.compile(f"{_TIME}(?:[-\N{EN DASH}\N{EM DASH}]|to){_TIME}")


def _span(given: str) -> str:
    """As HH:MM-HH:MM, so that times compare as text."""
    if not (parts := _SPAN.fullmatch(given)):
        raise ValueError("expected a start and an end on the 24-hour clock, as in 22:00-06:00")
    start, end = f"{parts[1]:0>2}:{parts[2]}", f"{parts[3]:0>2}:{parts[4]}"
    if start.replace("24:", "00:") == end:
        raise ValueError('this ends as it starts. For the whole day, leave "hours" out')
    return f"{start}-{end}"


def _listed(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


def _split_at_commas(given: Any) -> Any:
    return given.split(",") if isinstance(given, str) else given


def _no_url(given: Any) -> Any:
    if "://" in str(given):  # an error about the file would show it
        raise ValueError('expected the path of a file. Put a URL under "urls"')
    return given


_OneOrMore = BeforeValidator(_listed)
_Notable = Literal["identified", "unknown", "someone", "spoof", "camera"]
_Span = Annotated[str, AfterValidator(_span)]


class Rule(Section):
    urls: Annotated[tuple[str, ...], _OneOrMore, Field(repr=False)] = ()  # as Apprise writes them
    urls_file: Annotated[Location | None, BeforeValidator(_no_url)] = None
    events: Annotated[tuple[_Notable, ...], _OneOrMore] = ("identified", "unknown", "someone")
    names: Annotated[tuple[Name, ...], _OneOrMore] = ()
    cameras: Annotated[tuple[Name, ...], _OneOrMore] = ()
    hours: Annotated[tuple[_Span, ...], BeforeValidator(_split_at_commas)] = ()  # local time
    when: Literal["always", "nobody_home"] = "always"
    accompanied: bool = True  # whether to tell of a stranger who comes with someone enrolled
    cooldown: Duration = 300.0  # seconds
    pictures: bool = True

    shorthand = "urls"

    @model_validator(mode="before")
    @classmethod
    def _homecoming_is_no_alarm(cls, given: Any) -> Any:
        is_alarm = isinstance(given, dict) and given.get("when") == "nobody_home"
        if is_alarm and not (given.get("events") or given.get("names")):
            return given | {"events": ("unknown", "someone")}
        return given

    @model_validator(mode="after")
    def _has_a_service(self) -> Self:
        if not (self.urls or self.urls_file):
            raise ValueError('expected a URL such as ntfys://HOST/TOPIC, or "urls" or "urls_file"')
        return self

    def is_in_hours(self, unix_time: float) -> bool:
        clock = f"{datetime.fromtimestamp(unix_time):%H:%M}"
        return not self.hours or any(
            start <= clock < end if start < end else not end <= clock < start
            for start, end in (span.split("-") for span in self.hours)
        )


def listed_rules(given: Any) -> Any:
    """A mapping, a URL or a list of URLs is one rule."""
    if (given := switched(given)) in (None, []):
        return None
    if not isinstance(given, list | tuple):
        return [given]
    return [{"urls": given}] if all(isinstance(url, str) for url in given) else given


Rules = Annotated[tuple[Rule, ...] | None, BeforeValidator(listed_rules)]
