"""Compares two lists of events, track by track, ids aside and numbers within a tolerance."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

Line = dict[str, Any]  # an event, as JSON gives it
Story = list[Line]  # the events of one track, or one event of a camera
Pair = tuple[Line | None, Line | None]  # what was expected, and what came

TOLERANCE_S = 0.25
TOLERANCE_PX, TOLERANCE_SIDES = 3, 0.1  # a box may be off by the larger of these
ABSOLUTE_TOLERANCE, RELATIVE_TOLERANCE = 0.03, 0.03  # and so may any other number

_IDS = "run", "seq", "track", "tracklet", "person", "cursor", "visit", "stranger"
_IGNORED = {*_IDS, "reason", "first_seen", "last_seen"}


def stories(events: Iterable[Line]) -> list[Story]:
    found: list[Story] = []
    tracks: dict[str, Story] = {}
    for event in events:
        key = repr((event["camera"], event.get("track")))
        if event["type"] == "camera":
            found.append([event])
        elif event["type"] == "appeared" or key not in tracks:
            tracks[key] = [event]
            found.append(tracks[key])
        else:
            tracks[key].append(event)
    return found


def pairs(expected: list[Story], actual: list[Story]) -> Iterator[Pair]:
    """Each event with its counterpart, if it has one. The order of the tracks does not count."""
    free: defaultdict[tuple[str, bool, int], list[Story]] = defaultdict(list)
    for story in actual:
        free[_slot(story)].append(story)

    def take(story: Story, exactly: bool) -> Story:
        slots = [free[_slot(story, shift)] for shift in (0, -1, 1)]
        options = [(slot, index) for slot in slots for index in range(len(slot))]
        for slot, index in sorted(options, key=lambda o: _apart(story, o[0][o[1]])):
            if not exactly or not any(faults(*pair) for pair in _aligned(story, slot[index])):
                return slot.pop(index)
        return []

    # Tracks that agree are paired first, so that one that does not cannot take their partner.
    partners = [take(story, exactly=True) for story in expected]
    for story, partner in zip(expected, partners, strict=True):
        yield from _aligned(story, partner or take(story, exactly=False))
    for story in (story for slot in free.values() for story in slot):
        yield from _aligned([], story)


def faults(expected: Line | None, actual: Line | None) -> list[str]:
    """Keys that only `actual` has are no fault, since a later version may add some."""
    if not expected or not actual or expected["type"] != actual["type"]:
        return [f"expected {_told(expected)}, got {_told(actual)}"]
    return [
        f"{actual['type']}: {key}: expected {_shown(value)}, got {_shown(actual.get(key))}"
        for key, value in expected.items()
        if key not in _IGNORED and not _agrees(key, value, actual.get(key))
    ]


def _slot(story: Story, shift: int = 0) -> tuple[str, bool, int]:
    first = story[0]
    return first["camera"], first["type"] == "camera", math.floor(first["time"]) + shift


def _apart(one: Story, other: Story) -> tuple[float, float]:
    boxes = (story[0].get("box", (0, 0))[:2] for story in (one, other))
    return math.dist(*boxes), abs(one[0]["time"] - other[0]["time"])


def _aligned(expected: Story, actual: Story) -> Iterator[Pair]:
    wanted, got = ([event["type"] for event in story] for story in (expected, actual))
    for _, a, b, c, d in SequenceMatcher(None, wanted, got, autojunk=False).get_opcodes():
        yield from zip_longest(expected[a:b], actual[c:d])


def _agrees(key: str, expected: Any, actual: Any) -> bool:
    if key == "time":
        return bool(abs(expected - actual) <= TOLERANCE_S)
    if key == "box" and actual:
        leeway = max(TOLERANCE_PX, TOLERANCE_SIDES * max(actual[2:]))
        return all(abs(a - b) <= leeway for a, b in zip(expected, actual, strict=True))
    match expected, actual:
        case dict(), dict():
            return all(_agrees("", value, actual.get(inner)) for inner, value in expected.items())
        case list() | tuple(), list() | tuple():
            return all(_agrees("", *pair) for pair in zip_longest(expected, actual))
        case int() | float(), float():
            return math.isclose(
                expected, actual, rel_tol=RELATIVE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE
            )
    return bool(expected == actual)


def _told(event: Line | None) -> str:
    if not event:
        return "nothing"
    if event["type"] == "camera":
        return "camera up" if event.get("up") else "camera down"
    name = f" {_shown(event['name'])}" if event.get("name") else ""
    return f"{event['type']}{name}" + (f" at {_shown(event['box'])}" if "box" in event else "")


def _shown(value: Any) -> str:
    rounded = json.loads(json.dumps(value), parse_float=lambda text: round(float(text), 3))
    return json.dumps(rounded, ensure_ascii=False)
