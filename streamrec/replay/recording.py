"""Recordings of a daemon's bus, as MCAP files. docs/formats.md describes the format."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Self, get_args

from mcap import records
from mcap.stream_reader import StreamReader
from mcap.writer import MCAP0_MAGIC, IndexType, Writer

from streamrec import __version__
from streamrec.adapters.terminal import note
from streamrec.client import Connection, Gap, Subscriber
from streamrec.client.local import Tap, events_address
from streamrec.config import Config
from streamrec.errors import StreamrecError
from streamrec.protocol.codec import MAX_BYTES, Message, ProtocolError, decode, encode
from streamrec.protocol.events import (
    Appeared,
    CameraChanged,
    Identified,
    Left,
    Scene,
    Spoof,
    Unknown,
    Visiting,
)
from streamrec.protocol.messages import Crops
from streamrec.protocol.topics import TOPICS

FORMAT = 1
SUFFIX = ".mcap"
TAPPED, PUBLISHED = "tap/", "published/"  # a channel's topic is one of these, and a type

Told = Appeared | Identified | Unknown | Spoof | Left | CameraChanged | Visiting | Scene

_READ = {TAPPED: Crops | CameraChanged, PUBLISHED: Told}
_LABEL = "streamrec"  # of the metadata record
_SUMMARY_BYTES = 4096  # kept free for the summary that closes a file

FLUSH_S = 0.1  # between writes, and so the most that a crash loses
BATCH_MESSAGES = 1000  # from one socket before the other has its turn


class LimitReached(Exception):
    """The recording is as large as it may be."""


class Recorder:
    """Writes a new file of at most `limit` bytes. What was flushed survives a crash."""

    def __init__(self, path: Path, recogniser: str, limit: int) -> None:
        try:
            self._file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb")
        except FileExistsError:
            raise StreamrecError(f"{path}: exists already. Remove it, or name another.") from None
        self._path, self._limit, self._unflushed = path, limit, 0
        self._channels: dict[str, int] = {}
        # No index: it would grow with the file, and be lost in a crash anyway.
        self._writer = Writer(self._file, index_types=IndexType.METADATA, enable_data_crcs=True)
        self._writer.start()
        about = {"format": str(FORMAT), "version": __version__, "recogniser": recogniser}
        self._writer.add_metadata(_LABEL, about)

    def add(self, origin: str, message: Message) -> None:
        topic, data, now = origin + message.type, encode(message), time.time_ns()
        size = len(data) + len(data) // 128 + 256  # at worst, with its headers
        if size > self._room():
            self.flush()  # compression may make room
            if size > self._room():
                raise LimitReached
        if topic not in self._channels:
            self._channels[topic] = self._writer.register_channel(topic, "msgpack", schema_id=0)
        self._writer.add_message(self._channels[topic], now, data, now)
        self._unflushed += size

    def flush(self) -> None:
        self._writer.flush()  # type: ignore[no-untyped-call]
        self._unflushed = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        try:
            if isinstance(error, OSError):
                raise error
            self._writer.finish()  # type: ignore[no-untyped-call]
            self._file.flush()
            os.fsync(self._file)
        except OSError as fault:
            raise StreamrecError(
                f"{self._path}: {fault.strerror}. What was recorded until then can be replayed."
            ) from None
        finally:
            with suppress(OSError):  # it tries once more to write what did not fit
                self._file.close()

    def _room(self) -> int:
        return self._limit - _SUMMARY_BYTES - self._file.tell() - self._unflushed


def is_recording(path: Path) -> bool:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return file.read(len(MCAP0_MAGIC)) == MCAP0_MAGIC or path.suffix.lower() == SUFFIX


@dataclass(frozen=True, slots=True)
class Outline:
    """All of a recording but its pictures, and so small enough to keep in memory."""

    tapped: list[Crops | CameraChanged]
    published: list[Told]


def _without_views(message: Crops | CameraChanged) -> Crops | CameraChanged:
    if isinstance(message, CameraChanged):
        return message
    return replace(message, faces=tuple(replace(face, view=None) for face in message.faces))


def _numbered(message: Crops | Told) -> Crops | Told:
    """The first recordings have no frame numbers, so there a frame's time serves as one."""
    if isinstance(message, Crops | Scene) and not message.frame:
        return replace(message, frame=round(message.time * 1e6))
    return message


def _with_tracklets(outline: Outline) -> Outline:
    """Nor do they say which tracklet appeared: it is the one that had the event's box."""
    frames = (message for message in outline.tapped if isinstance(message, Crops))
    ids = {(m.camera, m.time, face.box): face.id for m in frames for face in m.faces}
    for n, e in enumerate(outline.published):
        if isinstance(e, Appeared) and e.tracklet is None:
            outline.published[n] = replace(e, tracklet=ids.get((e.camera, e.time, e.box)))
    return outline


class Recording:
    """Reads a file up to its end, or up to where a crash cut it off."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - len(MCAP0_MAGIC), len(MCAP0_MAGIC)))
            self.is_cut = file.read() != MCAP0_MAGIC
        labels = (r for r in self._records() if isinstance(r, records.Metadata))
        about = next((label.metadata for label in labels if label.name == _LABEL), {})
        if not about.get("format", "").isdecimal():
            raise StreamrecError(f"{path}: not a recording made by `streamrec record`")
        if int(about["format"]) > FORMAT:
            raise StreamrecError(
                f"{path}: recording format {about['format']} needs a newer streamrec. "
                f"This one reads up to format {FORMAT}."
            )
        self.recogniser = about.get("recogniser")

    def tapped(self) -> Iterator[Crops | CameraChanged]:
        """What the estimators took in."""
        return (message for _, message in self._messages(TAPPED))

    @cached_property
    def outline(self) -> Outline:
        """Reading it checks the whole file."""
        outline = Outline([], [])
        for origin, message in self._messages(TAPPED, PUBLISHED):
            if origin == PUBLISHED:
                # With the live run's cursors, a resuming subscriber would wait for the history.
                outline.published.append(replace(message, cursor=None, previous_cursor=None))
            else:
                outline.tapped.append(_without_views(message))
        return _with_tracklets(outline)

    def _messages(self, *origins: str) -> Iterator[tuple[str, Any]]:
        topics = {o + kind.type: o for o in origins for kind in get_args(_READ[o])}
        channels: dict[int, str] = {}
        for record in self._records():
            if isinstance(record, records.Channel) and record.topic in topics:
                channels[record.id] = topics[record.topic]
            elif isinstance(record, records.Message) and record.channel_id in channels:
                origin = channels[record.channel_id]
                try:
                    yield origin, _numbered(decode(record.data, _READ[origin]))
                except ProtocolError as error:
                    raise StreamrecError(f"{self.path}: {error}") from None

    def _records(self) -> Iterator[records.McapRecord]:
        with self.path.open("rb") as file:
            try:
                reader = StreamReader(file, validate_crcs=True, record_size_limit=4 * MAX_BYTES)
                yield from reader.records
            except OSError:
                raise
            except Exception:  # the library lets through whatever struct or zstd raises
                if not self.is_cut:
                    raise StreamrecError(
                        f"{self.path}: damaged before byte {file.tell()}. "
                        f"A copy made with `head -c {file.tell() - 1}` plays up to there."
                    ) from None


class TapReader:
    """Subscribes at once; the daemon need not be running yet."""

    def __init__(self, config: Config) -> None:
        # Events first, so that no frame is recorded without what was said of it.
        self._events = Subscriber(events_address(config), [kind.type for kind in get_args(Told)])
        self._tap = Tap(config, [TOPICS[kind] for kind in ("crops", "models", "camera")])
        self._states: dict[str, bool] = {}

    def record(self, recorder: Recorder, stopped: Callable[[], bool]) -> None:
        while True:
            last = stopped()
            self._copy_tap(recorder)
            self._copy_events(recorder)
            recorder.flush()
            if last:
                return
            time.sleep(FLUSH_S)

    def close(self) -> None:
        self._tap.close()
        self._events.close()

    def _copy_tap(self, recorder: Recorder) -> None:
        for message in _arrived(self._tap):
            if isinstance(message, CameraChanged):
                if self._states.get(message.camera) == message.up:
                    continue  # capture repeats its state every second
                self._states[message.camera] = message.up
            recorder.add(TAPPED, message)

    def _copy_events(self, recorder: Recorder) -> None:
        for item in _arrived(self._events):
            match item:
                case Connection(up=True):
                    note(f"recording run {item.run}")
                case Connection():
                    note("the daemon is gone; waiting")
                case Gap():
                    note(f'missed {item.missed} of type "{item.of}"')
                case CameraChanged(up=False):
                    self._states.pop(item.camera, None)  # the tap may have ended before it said so
                    recorder.add(PUBLISHED, item)
                case _:
                    recorder.add(PUBLISHED, item)


def _arrived(source: Tap | Subscriber) -> Iterator[Any]:
    return islice(iter(lambda: source.receive(0), None), BATCH_MESSAGES)
