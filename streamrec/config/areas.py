"""A camera's zones and masks, and the part of its frame that they leave to watch."""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

GRID_CELLS = 256  # along each side of the map of zones and masks
SLIVER_CELLS = 2  # no wider than this, a gap between masks comes from rounding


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
    if not masks:
        return
    import cv2
    import numpy as np

    patch = np.ones((SLIVER_CELLS + 1,) * 2, np.uint8)
    for index in range(len(zones) or 1):
        grid = watched_grid(zones[index : index + 1], masks)
        if not cv2.erode(grid, patch, borderValue=(0,)).any():
            name = f"zone {index + 1} of {len(zones)}" if zones else "the frame"
            raise ValueError(
                f"its masks leave nothing of {name} to watch. "
                "A mask is an area to ignore, and a zone is one to watch"
            )
