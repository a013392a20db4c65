"""Frozen dataclasses to msgpack and back, checked against their own annotations."""

import dataclasses
import math
from collections.abc import Callable
from functools import cache
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    ClassVar,
    Literal,
    Protocol,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

import msgpack

from streamrec.errors import StreamrecError

VERSION = 1
MAX_BYTES = 16 * 2**20

HISTORY_KEYS = "cursor", "previous_cursor", "visit", "stranger"  # left out if they have no value

Reader = Callable[[Any], Any]


class Message(Protocol):
    type: ClassVar[str]


class ProtocolError(StreamrecError):
    """A message that is malformed, oversize or of another version."""


def as_dict(message: Message) -> dict[str, Any]:
    """An event as `json.dumps` takes it."""
    return _trimmed({"type": message.type, **dataclasses.asdict(message)})  # type: ignore[call-overload]


def encode(message: Message) -> bytes:
    body = _trimmed({"v": VERSION, "type": message.type, **_plain(message)})
    return bytes(msgpack.packb(body, default=_plain))


def decode(data: bytes, expected: Any) -> Any:
    """Read a message of the `expected` class, which may be a union of classes.

    Keys that the class lacks are ignored, and fields that the data lacks take their defaults. So
    a message may gain a field with a default, and old recordings and old readers still work.
    """
    if len(data) > MAX_BYTES:
        raise ProtocolError(f"a message of {len(data)} bytes is over the limit of {MAX_BYTES}")
    try:
        body = msgpack.unpackb(data)
        if body["v"] != VERSION:
            raise ProtocolError(f"a message has protocol version {body['v']!r}, not {VERSION}")
        return reader(_by_type(expected)[body["type"]])(body)
    except (ValueError, TypeError, KeyError, IndexError) as error:
        raise ProtocolError(f"malformed message: {error!r:.200}") from None


def _trimmed(body: dict[str, Any]) -> dict[str, Any]:
    return {key: v for key, v in body.items() if v is not None or key not in HISTORY_KEYS}


def _plain(value: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(value):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    return {"dtype": value.dtype.str, "shape": value.shape, "data": value.tobytes()}


@cache
def _by_type(expected: Any) -> dict[str, Any]:
    return {kind.type: kind for kind in get_args(expected) or (expected,)}


@cache
def reader(hint: Any) -> Reader:
    """A function that turns unpacked data into the type `hint`, or raises.

    A type with a reader of its own is written `Annotated[type, reader]`.
    """
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return arguments[1]  # type: ignore[no-any-return]
    if origin in (Union, UnionType):
        (present,) = (reader(kind) for kind in arguments if kind is not NoneType)
        return lambda raw: None if raw is None else present(raw)
    if origin is Literal:
        return {word: word for word in arguments}.__getitem__
    if origin is dict:
        key, item = map(reader, arguments)
        return lambda raw: {key(k): item(v) for k, v in _exactly(dict, raw).items()}
    if origin is tuple:
        return _tuple_reader(arguments)
    if dataclasses.is_dataclass(hint):
        return _record_reader(hint)
    return _finite if hint is float else lambda raw: _exactly(hint, raw)


def _tuple_reader(arguments: tuple[Any, ...]) -> Reader:
    if arguments[-1] is ...:
        item = reader(arguments[0])
        return lambda raw: tuple(map(item, _exactly(list, raw)))
    items = [reader(kind) for kind in arguments]
    return lambda raw: tuple(read(v) for read, v in zip(items, _exactly(list, raw), strict=True))


def _record_reader(record: Any) -> Reader:
    hints = get_type_hints(record, include_extras=True)
    fields = [(field.name, reader(hints[field.name])) for field in dataclasses.fields(record)]

    def read_record(raw: Any) -> Any:
        given = _exactly(dict, raw)
        return record(**{name: read(given[name]) for name, read in fields if name in given})

    return read_record


def _exactly(kind: type, raw: Any) -> Any:
    if type(raw) is not kind:
        raise TypeError(f"expected {kind.__name__}, found {type(raw).__name__}")
    return raw


def _finite(raw: Any) -> float:
    if not math.isfinite(raw):
        raise ValueError("a number is not finite")
    return float(raw)
