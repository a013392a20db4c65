"""The kinds of value that a config holds, and what every section has in common."""

import difflib
import os
import re
import unicodedata
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

from streamrec.errors import StreamrecError

MAX_NAME_CHARS = 200

NEEDS_SPACE = 'expected "key: value", with a space after the colon'

_UNITS_S = {
    spelling: seconds
    for spellings, seconds in {
        "s sec secs second seconds": 1,
        "m min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
        "d day days": 86400,
        "w week weeks": 7 * 86400,
        "mo month months": 30 * 86400,
        "y year years": 365 * 86400,
    }.items()
    for spelling in spellings.split()
}


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True
    )

    shorthand: ClassVar[str] = ""  # the key that a plain value stands for

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        key, colon, _ = given.partition(":") if isinstance(given, str) else ("", "", "")
        if colon and key in cls.model_fields and key != "broker":  # which may be a host's name
            raise ValueError(NEEDS_SPACE)
        if cls.shorthand and isinstance(given, str | int):
            given = {cls.shorthand: given}
        if not isinstance(given, dict):
            return given
        for key, value in given.items():
            if key not in cls.model_fields:
                if value is None and cls._may_be_split_url(given):
                    raise ValueError("a URL with a comma in it needs quotes")  # show no part of it
                raise ValueError(_unknown(str(key), list(cls.model_fields)))
        return {key: value for key, value in given.items() if not is_blank(value)}

    @classmethod
    def _may_be_split_url(cls, given: dict[Any, Any]) -> bool:
        """Between braces, YAML takes what follows a comma for a key."""
        has_url = any(isinstance(text, str) and "://" in text for text in given.values())
        return has_url and (bool(cls.shorthand) or any("@" in str(key) for key in given))


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _unknown(key: str, known: list[str]) -> str:
    close = difflib.get_close_matches(key.lower(), known, n=1)
    hint = f'Did you mean "{close[0]}"?' if close else f"The keys are: {', '.join(known)}."
    # With a space or a colon out of place, a whole line turns into a key, password and all.
    shown = re.sub(r"[:=].*", ":…", key)
    return f'unknown key "{shown}". {hint}'


def without_password(text: str) -> str:
    """For text that should be no URL, but may be a mistyped one."""
    return re.sub(r":.*@", ":…@", text)


def beside_config(path: Path, info: ValidationInfo) -> Path:
    """A relative path starts at the config file's folder."""
    # Unlike Path's own, this takes "~people.db" for a file's name.
    return ((info.context or Path()) / os.path.expanduser(path)).absolute()  # noqa: PTH111


def clean_name(name: str) -> str:
    """A person's or camera's name as typed, with composed accents and no outer spaces."""
    name = unicodedata.normalize("NFC", name).strip()
    if not 0 < len(name) <= MAX_NAME_CHARS:
        raise StreamrecError(f"a name must have 1 to {MAX_NAME_CHARS} characters, not {len(name)}")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise StreamrecError(f"the name {name!a} holds a control character or is not UTF-8")
    return name


def duration_s(text: str) -> float | None:
    """Of "90s", "2h", "1h 30m" or "7 days". None if the text is nothing like that."""
    part = r"(\d{1,9}(?:\.\d+)?|\.\d+) *([a-z]+) *"
    text = text.strip().lower()
    if not re.fullmatch(f"(?:{part})+", text):
        return None
    parts = [(float(count), _UNITS_S.get(unit, 0)) for count, unit in re.findall(part, text)]
    return sum(count * unit for count, unit in parts) if all(u for _, u in parts) else None


def _duration(given: Any) -> float:
    if isinstance(given, float):  # from a config that was dumped; in a file, every value is text
        return given
    if thousands := re.search(r"(?<![\d.])[1-9]\d{0,2}\.\d{3}(?!\d)", str(given)):
        raise ValueError(f"the point in {thousands[0]} may mark thousands. Write it another way")
    if (seconds := 0 if str(given) == "0" else duration_s(str(given))) is None:
        raise ValueError("expected a length of time with its unit, as in 90s, 12h or 7d")
    return seconds


def _seconds_or_duration(given: Any) -> float:
    is_bare = isinstance(given, str | int) and re.fullmatch(r"\d*\.?\d+", str(given))
    return _duration(f"{given}s" if is_bare else given)


def _retention(given: Any) -> float:
    """Minutes in place of months would erase nearly everything."""
    text = str(given).strip()
    if (m := re.search(r"(?i)([\d.]+) *m(?![a-z])", text)) and duration_s(text):
        follows_hours = re.search(r"(?i)\d *h", text[: m.start()])
        if not follows_hours and text != "90m":  # which released docs gave as minutes
            raise ValueError(f'"{m[0]}" is ambiguous. Write "{m[1]} months" or "{m[1]} minutes"')
    if not (seconds := _duration(given)):
        raise ValueError('expected more than 0. To keep nothing, set "history: off"')
    return seconds


# In seconds.
Duration = Annotated[float, BeforeValidator(_duration)]
Seconds = Annotated[
    float, BeforeValidator(_seconds_or_duration), Field(ge=0)
]  # the unit may be left out
Retention = Annotated[float, BeforeValidator(_retention)]
Location = Annotated[Path, AfterValidator(beside_config)]
Name = Annotated[str, AfterValidator(clean_name)]


def switched(given: Any) -> Any:
    word = str(given).lower()
    if word in ("true", "yes", "on"):
        return {}
    return None if word in ("false", "no", "off") else given


Switch = BeforeValidator(switched)
