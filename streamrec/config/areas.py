"""A camera's zones, masks and doorway, and the part of its frame that they leave to watch."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from streamrec.config.values import Section

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

GRID_CELLS = 256  # along each side of the map of zones and masks
SLIVER_CELLS = 2  # no wider than this, a gap between masks comes from rounding
MIN_DOORWAY_SHARE = 0.02  # of the frame: the length of its line, and how far off it `inside` is


def _enclosing(corners: tuple[tuple[float, float], ...]) -> tuple[tuple[float, float], ...]:
    if any(min(values) == max(values) for values in zip(*corners, strict=True)):
        raise ValueError("this area has no width or no height, so no face can be in it")
    return corners


def _corners(area: Any) -> Any:
    match area:
        case [str() | float() | int() as left, top, right, bottom]:
            return [[left, top], [right, top], [right, bottom], [left, bottom]]
    return area


Share = Annotated[float, Field(ge=0, le=1)]  # of the upright frame's width or height
Area = Annotated[
    tuple[tuple[Share, Share], ...],
    Field(min_length=3),
    BeforeValidator(_corners),
    AfterValidator(_enclosing),
]


class DoorwayLine(Section):
    line: tuple[tuple[Share, Share], tuple[Share, Share]]
    inside: tuple[Share, Share]

    @model_validator(mode="after")
    def _has_two_sides(self) -> Self:
        start, end, inside = (complex(*point) for point in (*self.line, self.inside))
        if (length := abs(end - start)) < MIN_DOORWAY_SHARE:
            raise ValueError("the two ends of its line are in the same place")
        if abs(((inside - start) / (end - start)).imag) * length < MIN_DOORWAY_SHARE:
            raise ValueError('"inside" is on the line. Give a point on its inner side')
        return self


def _doorway(given: Any) -> Any:
    """Each form is checked by itself, so that an error speaks only of the one that was meant."""
    if given is None or (word := str(given).strip().lower()) in ("in", "out"):
        return given and word
    if not isinstance(given, dict | DoorwayLine):
        raise ValueError('expected "in", "out", or a "line" and a point that is "inside"')
    return DoorwayLine.model_validate(given)


Doorway = Annotated[Literal["in", "out"] | DoorwayLine | None, BeforeValidator(_doorway)]


def watched_grid(zones: tuple[Area, ...], masks: tuple[Area, ...]) -> "NDArray[np.uint8]":
    """255 where the frame is in a zone and in no mask, and 0 elsewhere."""
    import cv2  # too slow to import for every config
    import numpy as np

    grid = np.full((GRID_CELLS, GRID_CELLS), 0 if zones else 255, np.uint8)
    for areas, value in (zones, 255), (masks, 0):
        for area in areas:
            corners = np.round(np.array(area) * (GRID_CELLS - 1)).astype(np.int32)
            cv2.fillPoly(grid, [corners], (value,))
    return grid


def require_something_watched(zones: tuple[Area, ...], masks: tuple[Area, ...]) -> None:
    for number, zone in enumerate(zones, 1):
        if not _has_room((zone,), ()):
            raise ValueError(
                f"zone {number} of {len(zones)} is too small or thin to watch. "
                "Make it at least 0.02 of the frame wide and high"
            )
        if not _has_room((zone,), masks):
            raise _all_masked(f"zone {number} of {len(zones)}")
    if masks and not zones and not _has_room((), masks):
        raise _all_masked("the frame")


def _has_room(zones: tuple[Area, ...], masks: tuple[Area, ...]) -> bool:
    import cv2
    import numpy as np

    patch = np.ones((SLIVER_CELLS + 1,) * 2, np.uint8)
    return bool(cv2.erode(watched_grid(zones, masks), patch, borderValue=(0,)).any())


def _all_masked(name: str) -> ValueError:
    return ValueError(
        f"its masks leave nothing of {name} to watch. "
        "A mask is an area to ignore, and a zone is one to watch"
    )
