"""The events that a replay should give, and how it differs from them.

Events are compared track by track, and visit by visit. Ids are ignored, and numbers may differ
within a tolerance. Of the visits' events, only those types are compared that are expected at all.
"""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from pathlib import Path
from typing import Any

from streamrec.client.subscriber import EVENT_TYPES, VISIT_TYPES
from streamrec.errors import StreamrecError
from streamrec.protocol.codec import HISTORY_KEYS, as_dict, reader
from streamrec.protocol.events import Box, Scene
from streamrec.replay.archive import Input
from streamrec.replay.recorded import Span, spans
from streamrec.replay.recording import Recording, is_recording

MAX_DIFFERENCES_SHOWN = 20
MIN_UNIX_TIME_S = 1e9  # a later time is by the calendar, not into a video

Line = dict[str, Any]  # an event, as JSON gives it
Story = list[Line]  # the events of one track or visit, or one event of a camera
Pair = tuple[Line | None, Line | None]  # what was expected, and what came

TOLERANCE_S = 0.25
TOLERANCE_PX, TOLERANCE_SIDES = 3, 0.1  # a box may be off by the larger of these
ABSOLUTE_TOLERANCE, RELATIVE_TOLERANCE = 0.03, 0.03  # and so may any other number

_TYPES = *EVENT_TYPES, *VISIT_TYPES
_IDS = "run", "seq", "track", "tracklet", "person", "visit_key", "duplicate_of", *HISTORY_KEYS
# The confidence follows from the distance, and swings too far within that one's tolerance.
_IGNORED = {*_IDS, "file", "reason", "first_seen", "last_seen", "confidence"}


class Expectation:
    """Read from JSON lines, or from what a recording's daemon published."""

    def __init__(self, path: Path) -> None:
        self._path = path
        events = list(_recorded(Recording(path)) if is_recording(path) else _lines(path))
        found = {event["type"] for event in events}
        self.types = found & {*VISIT_TYPES}
        if not self.types or found & {*EVENT_TYPES}:
            self.types |= {*EVENT_TYPES}
        self._events = [event for event in events if event["type"] in self.types]

    def verify(self, sources: Sequence[Input], actual: list[Line]) -> str:
        """Say what was compared, or raise with the differences."""
        scope = _Scope(self._spans(sources, actual))
        wanted, got = stories(_on_clock_of(actual, self._events)), stories(actual)
        early = [story for story in got if scope.is_early(story)]
        compared = [
            *_namings([story for story in wanted if scope.is_early(story)], early),
            *scope.compared(wanted, got),
        ]
        if found := _worded(compared):
            more = (
                [f"and {len(found) - MAX_DIFFERENCES_SHOWN} more"]
                if found[MAX_DIFFERENCES_SHOWN:]
                else []
            )
            heading = f"the replay differs from {self._path}:"
            raise StreamrecError("\n  ".join([heading, *found[:MAX_DIFFERENCES_SHOWN], *more]))
        if not compared and any("box" in event for event in [*actual, *self._events]):
            raise StreamrecError(f"{self._path}: none of the replay's events could be compared")
        summary = f"as expected; events compared: {len(compared)}"
        if count := sum("track" in story[0] for story in early):
            summary += f"; tracks that began before the recording, compared by name only: {count}"
        return summary

    def _spans(self, sources: Sequence[Input], actual: list[Line]) -> dict[str, Span]:
        """A live run saw more than its recording holds. An earlier replay did not."""
        replayed = actual and any(e.get("run") == actual[0]["run"] for e in self._events)
        match sources:
            case [Recording() as recording] if not replayed:
                unrecorded = Span(-math.inf, -math.inf, joined=False)
                return {event["camera"]: unrecorded for event in self._events} | spans(
                    recording.outline
                )
        return {}


class _Scope:
    """The part of a live run that a replay can repeat. A camera without a span has no bounds."""

    def __init__(self, spans: dict[str, Span]) -> None:
        self._spans = spans

    def is_early(self, story: Story) -> bool:
        first = story[0]
        if not (span := self._spans.get(first["camera"])):
            return False
        if not span.joined:
            return bool(first["time"] < span.start - TOLERANCE_S)
        return (
            first["time"] <= span.start
            or first["type"] not in ("appeared", "camera")
            or first.get("tracklet") in (span.inherited or ())
        )

    def compared(self, wanted: list[Story], got: list[Story]) -> Iterator[Pair]:
        whole = ([story for story in side if not self.is_early(story)] for side in (wanted, got))
        for expected, actual in pairs(*whole):
            if faults(expected, actual):
                expected, actual = self._in_time(expected), self._in_time(actual)
            if expected or actual:
                yield expected, actual

    def _in_time(self, event: Line | None) -> Line | None:
        span = self._spans.get(event["camera"]) if event else None
        return None if event and span and event["time"] > span.end else event


def _namings(wanted: list[Story], got: list[Story]) -> Iterator[Pair]:
    """If a face was already in view when recording began, only its final name is compared."""
    live = [event for story in wanted for event in story if _is_verdict(event)]
    for story in got:
        for last in [e for e in story if e["type"] in ("identified", "unknown")][-1:]:
            names = [event.get("name") for event in live if event["camera"] == last["camera"]]
            if names:
                name = last["name"] if last["name"] in names else names[-1]
                yield _verdict(last["camera"], last["time"], name), last


def _is_verdict(event: Line) -> bool:
    return event["type"] in ("identified", "unknown") or bool(event.get("name"))


def _verdict(camera: str, time: float, name: str | None) -> Line:
    kind = "identified" if name else "unknown"
    return {"type": kind, "camera": camera, "time": time, "name": name}


def _worded(compared: list[Pair]) -> list[str]:
    found = [
        (event["time"], f"{event['camera']} at {event['time']:.2f}: {fault}")
        for expected, actual in compared
        if (event := actual or expected)
        for fault in faults(expected, actual)
    ]
    return [text for _, text in sorted(found, key=lambda item: item[0])]


def _on_clock_of(actual: list[Line], expected: list[Line]) -> list[Line]:
    """A live run of a video has Unix times, and its replay has seconds into the file."""
    if not (actual and expected) or (actual[0]["time"] > MIN_UNIX_TIME_S) == (
        expected[0]["time"] > MIN_UNIX_TIME_S
    ):
        return expected
    first = next((event for event in actual if event["type"] == expected[0]["type"]), actual[0])
    shift = first["time"] - expected[0]["time"]
    return [event | {"time": event["time"] + shift} for event in expected]


def _recorded(recording: Recording) -> Iterator[Line]:
    """A verdict from before the recording shows only in the scenes."""
    told: set[str] = set()
    for event in recording.outline.published:
        if not isinstance(event, Scene):
            told.add(getattr(event, "track", ""))
            yield as_dict(event)
            continue
        for face in event.faces:
            if face.track not in told and (face.name or face.unknown):
                told.add(face.track)
                yield _verdict(face.camera, event.time, face.name) | {"track": face.track}


def _lines(path: Path) -> Iterator[Line]:
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip() and (event := json.loads(line))["type"] in _TYPES:
                    reader(tuple[str, float])([event["camera"], event["time"]])
                    reader(Box)([round(side) for side in event.get("box", [0] * 4)])
                    yield event
            except (ValueError, TypeError, KeyError, OverflowError):
                raise StreamrecError(
                    f"{path}: line {number} is not an event as `replay` and `events` print them"
                ) from None


def stories(events: Iterable[Line]) -> list[Story]:
    found: list[Story] = []
    tracks: dict[str, Story] = {}
    for event in events:
        key = repr((event["camera"], event.get("track") or event.get("visit_key")))
        if event["type"] == "camera":
            found.append([event])
        elif event["type"] in ("appeared", "entered") or key not in tracks:
            tracks[key] = [event]
            found.append(tracks[key])
        else:
            tracks[key].append(event)
    return found


def pairs(expected: list[Story], actual: list[Story]) -> Iterator[Pair]:
    """Each event with its counterpart, if it has one. The order of the tracks does not count."""
    free: defaultdict[tuple[str, str, int], list[Story]] = defaultdict(list)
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


def _slot(story: Story, shift: int = 0) -> tuple[str, str, int]:
    first = story[0]
    kind = "visit" if first["type"] in VISIT_TYPES else "camera" * (first["type"] == "camera")
    return first["camera"], kind, math.floor(first["time"]) + shift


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
