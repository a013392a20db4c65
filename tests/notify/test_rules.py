"""The `notify` key, as people type it."""

from datetime import datetime

import pytest

from streamrec.config import Config, load
from streamrec.config.notify import Rule
from streamrec.errors import StreamrecError


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "streamrec.yaml").write_text(f"notify: {text}")
        config = load(tmp_path / "streamrec.yaml")
        assert Config.model_validate(config.model_dump()).notify == config.notify
        return config.notify

    return read


@pytest.mark.parametrize(
    ("text", "urls"),
    [
        ("json://a", [("json://a",)]),
        ("[json://a, json://b]", [("json://a", "json://b")]),
        ("{urls: json://a}", [("json://a",)]),
        ("[{urls: json://a}, json://b]", [("json://a",), ("json://b",)]),
        *[(nothing, []) for nothing in ("", "off", "[]")],
    ],
)
def test_a_url_a_list_of_them_and_a_mapping_are_one_rule(read, text, urls):
    assert [rule.urls for rule in read(text) or ()] == urls


@pytest.mark.parametrize(
    "text", ["22:00-06:00, 12:30-13:00", "[22:00 \N{EN DASH} 6:00, 12.30 to 13.00]"]
)
def test_hours_are_read_as_typed(read, text):
    (rule,) = read(f"\n- urls: json://a\n  hours: {text}")
    assert rule.hours == ("22:00-06:00", "12:30-13:00")


@pytest.mark.parametrize(
    ("hours", "within"),
    [
        ("22:00-02:00", [0, 1, 22, 23]),
        ("9:00-10:01,23:00-24:00", [9, 10, 23]),
        ("23:00-0:00", [23]),
    ],
)
def test_hours_hold_their_start_and_not_their_end(hours, within):
    rule = Rule(urls="json://a", hours=hours)
    assert [h for h in range(24) if rule.is_in_hours(datetime(2026, 6, 1, h).timestamp())] == within


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        *[(f"hours: {h}", "hours.*24-hour") for h in ("[22:00, 6:00]", "9-5", "1:00-24:30")],
        ("hours: 8:00-08:00", "hours.*whole day"),
        ("when: away", "when: .*'nobody_home'"),
        ("acompanied: no", '.*Did you mean "accompanied"'),
    ],
)
def test_a_mistake_names_its_rule(read, keys, problem):
    with pytest.raises(StreamrecError, match=f"notify, rule 2: {problem}"):
        read(f"\n- urls: json://a\n- urls: json://b\n  {keys}")
