import copy
import math
import random
from dataclasses import dataclass, field

import msgpack
import pytest

from streamrec.protocol.codec import MAX_BYTES, ProtocolError, decode, encode
from streamrec.protocol.events import Appeared, Left
from streamrec.protocol.topics import TOPICS, preview
from tests.protocol.specimens import ANY, SPECIMENS, is_refused_or_stable

ODD = [None, True, -1, 2**64 - 1, math.nan, math.inf, "", "O", b"", [], [[]], [-1], [2**62] * 3, {}]
ODD += [msgpack.ExtType(1, b""), msgpack.Timestamp(0), {"dtype": "|O", "shape": [1], "data": b"x"}]

each_message = pytest.mark.parametrize("message", SPECIMENS, ids=lambda message: message.type)


def _appeared(**changes):
    return msgpack.packb(msgpack.unpackb(encode(SPECIMENS[0])) | changes)


@each_message
def test_a_message_comes_back_as_it_was(message):
    assert repr(decode(encode(message), ANY)) == repr(message)


@each_message
def test_damaged_bytes_are_refused_or_read_as_a_valid_message(message):
    chance, data = random.Random(0), encode(message)
    for _ in range(500):
        start = chance.randrange(len(data))
        end = start + chance.choice([0, 1, 1, 1, 2, 8, len(data)])
        assert is_refused_or_stable(
            data[:start] + chance.randbytes(chance.randrange(3)) + data[end:]
        )


@each_message
def test_any_value_in_any_place_is_refused_or_read_as_a_valid_message(message):
    for variant in _variants(msgpack.unpackb(encode(message))):
        assert is_refused_or_stable(msgpack.packb(variant))


def _variants(value):
    yield from ODD
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            for variant in _variants(value[key]):
                changed = copy.copy(value)
                changed[key] = variant
                yield changed


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (_appeared(v=2), "version 2"),
        (_appeared(time=math.nan), "not finite"),
        (_appeared(seq="7"), "expected int"),
        (_appeared(box=[1, 2, 3]), "malformed"),
        (_appeared(type="crops"), "malformed"),
        (_appeared(padding=bytes(MAX_BYTES)), "over the limit"),
    ],
    ids=["version", "nan", "kind", "length", "type", "size"],
)
def test_a_bad_message_is_refused_with_its_cause(data, cause):
    with pytest.raises(ProtocolError, match=cause):
        decode(data, Appeared | Left)


def test_keys_from_a_later_release_are_ignored():
    assert decode(_appeared(mood="fine"), Appeared) == SPECIMENS[0]


def test_a_field_that_an_earlier_release_lacked_takes_its_default():
    @dataclass(frozen=True, kw_only=True)
    class Later(Appeared):
        mood: str = "fine"
        notes: dict[str, int] = field(default_factory=dict)

    old, new = decode(_appeared(), Later), decode(_appeared(mood="ill"), Later)
    assert (old.track, old.mood, old.notes, new.mood) == (SPECIMENS[0].track, "fine", {}, "ill")


def test_a_missing_field_with_no_default_is_refused_by_name():
    body = msgpack.unpackb(_appeared())
    del body["box"]
    with pytest.raises(ProtocolError, match="box"):
        decode(msgpack.packb(body), Appeared)


def test_no_topic_begins_another():
    topics = [*TOPICS.values(), preview("door"), preview("door 2")]
    assert not [(a, b) for a in topics for b in topics if a != b and b.startswith(a)]
