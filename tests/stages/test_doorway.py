"""Crossings of a doorway's line, and the settings that draw it."""

import pytest

from streamrec.config import load
from streamrec.config.areas import DoorwayLine
from streamrec.errors import StreamrecError
from streamrec.stages.doorway import Crossings
from streamrec.stages.geometry import Rect


def count(*feet, line=((0.25, 0.5), (0.75, 0.5)), x=500):
    """The line is at 500 px, and the inside is below it. A body is 200 px high."""
    first, *later = (Rect(x - 40, y - 200, 80, 200) for y in feet)
    crossings = Crossings(DoorwayLine(line=line, inside=(0.5, 0.9)), (1000, 1000), first)
    for box in later:
        crossings.see(box)
    return crossings.count


def test_either_end_of_the_line_may_come_first():
    for line in ((0.25, 0.5), (0.75, 0.5)), ((0.75, 0.5), (0.25, 0.5)):
        assert (count(400, 600, line=line), count(600, 400, line=line)) == (1, -1)


def test_hovering_counts_once_and_turning_back_or_going_round_not_at_all():
    assert count(400, 498, 503, 490, 515, 497, 600) == 1
    assert count(400, 498, 503, 400) == count(400, 503) == count(400, 600, x=900) == 0


@pytest.mark.parametrize(
    ("doorway", "cause"),
    [
        ("inn", 'expected "in", "out"'),
        ("{line: [[0, 0.5], [1, 0.5]], inside: [0.2, 0.5]}", "is on the line"),
        ("{line: [[0, 0.5], [0, 0.5]], inside: [0.2, 0.9]}", "same place"),
        ("{line: [[0, 0.5], [1, 0.5]]}", "inside"),
    ],
)
def test_a_doorway_that_cannot_be_used_is_refused(tmp_path, doorway, cause):
    file = tmp_path / "streamrec.yaml"
    file.write_text(f"cameras:\n  hall:\n    source: 0\n    doorway: {doorway}\n")
    with pytest.raises(StreamrecError, match=f"cameras.hall.doorway.*{cause}"):
        load(file)
