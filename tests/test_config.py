import re

import pytest

from harness.models import CHECKOUT
from streamrec import recognisers
from streamrec.config import Camera, Config, load
from streamrec.dynamics import Metric
from streamrec.errors import StreamrecError

SMALL = """\
gallery: people.db
cameras:
  tür: rtsp://me:p#ss@192.0.2.10/stream
  desk: 0
  no: {source: clip.mp4, loop: yes}
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "streamrec.yaml").write_bytes(text.encode(encoding))
        return load(tmp_path / "streamrec.yaml")

    return read


def test_paths_start_at_the_config_and_names_stay_as_typed(read, tmp_path):
    config = read(SMALL)
    assert config.gallery == tmp_path / "people.db"
    assert {name: (camera.source, camera.loop) for name, camera in config.cameras.items()} == {
        "tür": ("rtsp://me:p#ss@192.0.2.10/stream", False),
        "desk": ("/dev/video0", False),
        "no": (str(tmp_path / "clip.mp4"), True),
    }
    assert "p#ss" not in repr(config)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(read, encoding):
    assert read(SMALL.replace("\n", "\r\n"), encoding) == read(SMALL)


@pytest.mark.parametrize(("plain", "typed"), [("\n  ", "\n\t"), (" ", "\xa0")], ids=ascii)
def test_tabs_and_no_break_spaces_read_as_spaces(read, plain, typed):
    text = "cameras:\n  door: rtsp://cam/live\n  desk: 0\n"
    assert read(text.replace(plain, typed)) == read(text)


def test_an_empty_file_or_value_means_the_default(read):
    assert read("# nothing yet\n") == read("cameras:\nmatching:\n") == Config()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "cameras: {door: {sorce: x}}",
            'cameras.door: unknown key "sorce". Did you mean "source"?',
        ),
        ("cameras: {door: {loop: true}}", "cameras.door.source: this key is required"),
        ("cameras:\n  a: 0\n  a: 1", "line 3: this key is given twice"),
        ("cameras: {a: {source: 0, masks: [[0, 0, 640, 480]]}}", "less than or equal to 1"),
        ("matching: {threshold: nan}", "matching.threshold"),
        ("recogniser: paper", "'neural' or 'classic'"),
        ("cameras:\n  door: 'rtsp://me:hunter2@cam", "line 2"),
        ("cameras:\n  door:rtsp://me:hunter2@cam", "cameras"),
        ("cameras: {door:rtsp://me:hunter2@cam}", "cameras"),
        ("cameras: {door: {source:rtsp://me:hunter2@cam}}", "unknown key"),
        ("cameras: {door: {source: rtsp://me:x,hunter2@cam}}", "needs quotes"),
        ("{mqtt: mqtt://me:x,hunter2,y@broker}", "needs quotes"),
        ("cameras: {door: rtsp://cam}\nmqtt: mqtt://broker\ncamras:", 'mean "cameras"'),
        ("just words", "key: value"),
        ("cameras:\n  door:", "cameras.door: this camera has no source"),
        ("cameras:\n  door: ' '", "cameras.door: this camera has no source"),
        ("cameras:\n  door:\n  source: rtsp://me:hunter2@cam", "indented further"),
        ("cameras:\n  door:\n    source:rtsp://me:hunter2@cam", "space after the colon"),
        ("cameras:\n  - door: rtsp://me:hunter2@cam", 'no "-" before them'),
        ("cameras: rtsp://me:hunter2@cam", '"name: source" for each camera'),
        ("cameras:\n  door:\n    source: 0\n    masks:\n    -", "masks.0: this has no value"),
        ("cameras: {door: {source: 0, rotate: 45}}", "rotate: expected 0, 90"),
        ("embedder: net.onnx", "embedder: expected indented lines"),
        ("mqtt:\n  hold:30", 'mqtt: expected "key: value", with a space'),
        ("mqtt: {hold: -1}", "mqtt.hold: expected a length of time"),
        ("history: 6m", '"6m" is ambiguous. Write "6 months" or "6 minutes"'),
        ("history: {keep: 1y 6 m}", "is ambiguous"),
        ("history: 120m", "is ambiguous"),
        ("history: 6m 12h", "is ambiguous"),
        ("history: 1y 6m 2s", "is ambiguous"),
        ("mqtt: {hold: 1.000}", "may mark thousands"),
        ("history: 120M", "is ambiguous"),
        ("history: 1.000d", "may mark thousands"),
        ("history: 30", "with its unit"),
        ("history: 0d", "more than 0"),
    ],
)
def test_a_mistake_is_located_without_quoting_a_password(read, text, message):
    with pytest.raises(StreamrecError, match=f"streamrec.yaml: .*{re.escape(message)}") as error:
        read(text)
    assert "hunter2" not in str(error.value)


def test_any_distance_horizon_and_form_can_be_chosen(read):
    matching = "matching: {distance: martin, horizon: infinite, inverse: true, %s}"
    method = recognisers.method(read(matching % "threshold: 2.5, order: 2"))
    assert (method.metric, method.threshold, method.order) == (Metric("martin", None, True), 2.5, 2)
    with pytest.raises(StreamrecError, match=r"needs a matching\.threshold"):
        recognisers.method(read(matching % ""))


def test_the_example_loads_with_every_setting_switched_on(read):
    example = (CHECKOUT / "config/streamrec.yaml").read_text()
    assert read(example).cameras
    assert read(re.sub(r"(?m)^( *)#(?=[a-z]|  )", r"\1", example)).mqtt


def test_every_key_is_in_the_manual():
    manual = (CHECKOUT / "docs/configuration.md").read_text()
    assert [key for key in Config.model_fields if f"`{key}`" not in manual] == []


def test_a_tilde_that_names_no_user_is_part_of_the_name():
    assert Config(gallery="~people.db").gallery.name == "~people.db"


_ALIASES = "".join(f"k{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cameras: !!set x", "line 1: expected a mapping"),
        ("cameras: !!map [x]", "line 1: expected a mapping"),
        ("estimators: !!int [1]", "line 1: expected a scalar"),
        ("cameras: " + "[" * 600 + "]" * 600, "line 1: nested too deeply"),
        ("k0: &a0 x\n" + _ALIASES, "too many values"),
        ('gallery: "C:\\Uffffffff"', "is no character"),
    ],
    ids=["set", "map", "int", "brackets", "aliases", "escape"],
)
def test_yaml_that_trips_the_parser_gets_a_plain_error(tmp_path, text, cause):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(StreamrecError, match=cause):
        load(tmp_path / "c.yaml")


@pytest.mark.parametrize("area", [[0.5, 0.1, 0.5, 0.9], [[0, 0.4], [0.5, 0.4], [1, 0.4]]])
def test_an_area_that_no_face_can_be_in_is_refused(area):
    with pytest.raises(ValueError, match="no width or no height"):
        Camera(source="0", zones=[area])


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90m", 5400), ("6 min", 360), ("1h 30m", 5400), ("6mo", 180 * 86400), ("1.5d", 129600)],
)
def test_every_duration_takes_the_same_units(read, text, seconds):
    mqtt = f"mqtt: {{hold: {text}, stranger_hold: {text}}}"
    config = read(f"history: {text}\n{mqtt}\nnotify: {{urls: 'json://a', cooldown: {text}}}")
    assert config.history.keep == config.notify[0].cooldown == seconds
    assert config.mqtt.hold == config.mqtt.stranger_hold == seconds


@pytest.mark.parametrize(
    ("text", "seconds"), [("120", 120), (".5", 0.5), ("0.5", 0.5), ("5m", 300), ("0s", 0)]
)
def test_a_hold_is_in_seconds_unless_it_has_a_unit(read, text, seconds):
    assert read(f"mqtt: {{hold: {text}}}").mqtt.hold == seconds


def test_a_camera_can_be_rotated_from_the_file(read):
    assert read("cameras: {door: {source: 0, rotate: 90}}").cameras["door"].rotate == 90


LEFT, RIGHT = [0, 0, 0.5, 1], [0.5, 0, 1, 1]


@pytest.mark.parametrize(
    ("zones", "masks", "part"),
    [
        ([LEFT], [LEFT], "zone 1 of 1"),
        ([LEFT, [0.6, 0.2, 0.9, 0.8]], [[0.5, 0, 1, 0.5], [0.5, 0.5, 1, 1]], "zone 2 of 2"),
        ([], [LEFT, RIGHT], "the frame"),
        ([], [[0, 0, 0.495, 1], [0.505, 0, 0.995, 1]], "the frame"),
        ([], [[[0, 0], [1, 0], [0, 1]], [[1, 1], [1, 0], [0, 1]]], "the frame"),
    ],
)
def test_masks_that_leave_nothing_to_watch_are_refused(zones, masks, part):
    with pytest.raises(ValueError, match=f"leave nothing of {part}"):
        Camera(source="0", zones=zones, masks=masks)


@pytest.mark.parametrize("masks", [[], [[0.8, 0.8, 0.9, 0.9]]])
@pytest.mark.parametrize("zone", [[0.2, 0.2, 0.201, 0.201], [0.2, 0.2, 0.204, 0.6]])
def test_a_zone_that_is_too_small_is_refused_for_that(zone, masks):
    with pytest.raises(ValueError, match="zone 2 of 2 is too small"):
        Camera(source="0", zones=[LEFT, zone], masks=masks)


def test_masks_may_leave_as_little_as_a_window():
    assert Camera(source="0", zones=[LEFT], masks=[[0, 0, 0.47, 1], RIGHT])
