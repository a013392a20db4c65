"""The `cameras` section."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from streamrec.config.values import Location, Section, beside_config


def _source(source: str, info: ValidationInfo) -> str:
    if "://" in source:
        return source
    return f"/dev/video{source}" if source.isdecimal() else str(beside_config(Path(source), info))


def _corners(area: Any) -> Any:
    match area:
        case [str() | float() | int() as left, top, right, bottom]:
            return [[left, top], [right, top], [right, bottom], [left, bottom]]
    return area


Share = Annotated[float, Field(ge=0, le=1)]  # of the upright frame's width or height
Area = Annotated[tuple[tuple[Share, Share], ...], Field(min_length=3), BeforeValidator(_corners)]


class Camera(Section):
    source: Annotated[str, AfterValidator(_source), Field(repr=False)]
    loop: bool = False
    rotate: Literal[0, 90, 180, 270] = 0  # degrees clockwise
    password_file: Location | None = None
    zones: tuple[Area, ...] = ()
    masks: tuple[Area, ...] = ()
    min_face: Annotated[int, Field(ge=12)] | None = None
    hardware_decoder: str | None = None

    shorthand = "source"
