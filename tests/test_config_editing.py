"""What the page may see and change in a config, and what a change does to the file."""

import json
import random
from pathlib import Path

import pytest

from streamrec.config.editing import ChangedMeanwhile, edited, overwrite, revision
from streamrec.config.loading import parse, validated
from streamrec.errors import StreamrecError
from streamrec.video.address import spellings
from streamrec.web.settings import keys
from streamrec.web.settings.trials import webcams

FILE = Path("/etc/example/streamrec.yaml")
EXAMPLE = (Path(__file__).parents[1] / "config/streamrec.yaml").read_text()
MASK = {"cameras": {"door": {"masks": [[0, 0.5, 0.25, 1]]}}}
SECRETS = """\
cameras:
  door: rtsp://ada:s3cret#1@cam.example/main
  yard: {source: "http://192.0.2.3/cgi?user=ada&password=s3cret"}
  hall: {source: rtsp://ada@hall.example/main, password_file: hall.password}
  gate:
    source: rtsp://ada:s3cret@192.0.2.4/main
    substream: rtsp://ada:s3cret@192.0.2.4/sub
  typo: ada:s3cret@192.0.2.5/main
mqtt: mqtt://ada:s3cret@broker.example
frigate: https://ada:s3cret@frigate.example:8971
notify: [tgram://s3cret/1, s3cret]
history: {path: visits.db}
"""


def change(text, patch, encoding="utf-8", found=None):
    content = text.encode(encoding)
    wanted = keys.patched(parse(content, FILE), patch, found or {})
    validated(wanted, FILE)
    return edited(content, wanted, FILE).decode(encoding)


def loaded(text):
    return validated(parse(text.encode(), FILE), FILE)


def test_a_short_form_grows_and_all_else_in_the_example_stays():
    line = "  door: rtsp://user:password@192.0.2.10/stream\n"
    grown = f"  door:\n    source: {line[8:]}    masks: [[0, 0.5, 0.25, 1]]\n"
    assert change(EXAMPLE, MASK) == EXAMPLE.replace(line, grown)
    added = change(EXAMPLE, {"cameras": {"no": {"source": "rtsp://a/b"}}})
    assert added == EXAMPLE.replace(line, f"{line}  no: rtsp://a/b\n")
    assert change(EXAMPLE, {"cameras": {"door": None}}) == EXAMPLE.replace(line, "")


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("encoding", "mark"), [("utf-8", ""), ("utf-8", "\ufeff"), ("utf-16-le", "\ufeff")]
)
@pytest.mark.parametrize("step", ["  ", "    ", "\t", "\xa0\xa0"])
def test_a_file_stays_as_it_was_typed_and_saved(step, encoding, mark, end):
    lines = [
        "---",
        "learn:   no    # für später",
        "cameras:",
        f"{step}door:",
        f"{step * 2}source: 'rtsp://a/b'   # the porch",
        f"{step * 2}zones: [ [0,0,1,1],",
        f"{step * 3}# on the left",
        f"{step * 3}[0, 0, .5, 1] ]",
        "",
        f"{step}# the old one",
        f"{step}010: {{ source: 0 }}",
        "web: ~",
        "",
    ]
    new = f"{step * 2}masks: [[0, 0.5, 0.25, 1]]".replace("\xa0", " ")
    expected = mark + end.join([*lines[:8], new, *lines[8:]])
    assert change(mark + end.join(lines), MASK, encoding) == expected


@pytest.mark.parametrize(
    ("old", "patch", "new"),
    [
        ("", {"learn": True}, "learn: true\n"),
        ("# mine", {"history": {"keep": "7d"}}, "# mine\nhistory: 7d\n"),
        ("history: off # why\n", {"history": {}}, "history: true # why\n"),
        ("learn: no\n# on web\nweb: on\n", {"learn": None}, "# on web\nweb: on\n"),
        ("# mine\nlearn: no\n", {"learn": None}, "# mine\n"),
        ("cameras:\n", {"cameras": {"a": {"source": "rtsp://a"}}}, "cameras:\n  a: rtsp://a\n"),
        (
            "history: 7d # law\n",
            {"history": {"pictures": False}},
            "history:    # law\n  keep: 7d\n  pictures: false\n",
        ),
        (
            "web:\n  port: 80\ncameras:\n      door:\n         source: rtsp://a\n",
            {"cameras": {"door": {"rotate": 90}}},
            "web:\n  port: 80\ncameras:\n      door:\n         source: rtsp://a\n"
            "         rotate: 90\n",
        ),
        (
            "notify: ntfy://a/b\n",
            {"notify": {"1": {"urls": ["json://c?to=d"], "hours": "22:00-06:00"}}},
            'notify:\n  - urls: ntfy://a/b\n  - urls: "json://c?to=d"\n    hours: 22:00-06:00\n',
        ),
        (
            "notify:\n- urls: ntfy://a/b\n# night\n- urls: ntfy://c/d # mine\n  pictures: no\n",
            {"notify": {"0": None, "1": {"when": "nobody_home"}}},
            "notify:\n# night\n- urls: ntfy://c/d # mine\n  pictures: no\n  when: nobody_home\n",
        ),
        (
            "notify: # all\n- ntfy://a/b # me\n- ntfy://c/d\n",
            {"notify": {"0": {"pictures": False}}},
            "notify: # all\n  urls:\n  - ntfy://a/b # me\n  - ntfy://c/d\n  pictures: false\n",
        ),
        (
            "notify:\n-   urls: ntfy://a/b\n    pictures: no\n",
            {"notify": {"0": {"urls": "json://c"}}},
            "notify:\n-   urls: json://c\n    pictures: no\n",
        ),
        (
            "cameras:\n  a: &all {source: rtsp://a}\n  b:\n    <<: *all\n",
            {"cameras": {"b": {"rotate": 90}}},
            "cameras:\n  a: &all {source: rtsp://a}\n  b:\n    <<: *all\n    rotate: 90\n",
        ),
    ],
)
def test_only_the_keys_concerned_change(old, patch, new):
    assert change(old, patch) == new


TV, MIRROR, MOVED = [0.1, 0, 0.2, 0.1], [0.2, 0, 0.3, 0.1], [0.5, 0, 0.6, 0.1]


@pytest.mark.parametrize(
    ("masks", "comments"),
    [
        ([MOVED, MIRROR], ["TV", "mirror"]),
        ([TV, MOVED], ["TV", "mirror"]),
        ([MIRROR], ["mirror"]),
        ([TV], ["TV"]),
        ([TV, MIRROR, MOVED], ["TV", "mirror", ""]),
        ([MIRROR, MIRROR], ["mirror", "TV"]),
    ],
)
def test_each_mask_keeps_its_comment(masks, comments):
    def config(masks, comments):
        items = (f"      - {m} # {c}".rstrip("# ") for m, c in zip(masks, comments, strict=True))
        return "cameras:\n  door:\n    source: 0\n    masks: # all\n" + "\n".join(items) + "\n"

    old = config([TV, MIRROR], ["TV", "mirror"])
    assert change(old, camera("door", masks=masks)) == config(masks, comments)


def test_a_name_s_comment_goes_with_it_and_to_no_other():
    start = "notify:\n  urls: ntfy://a/b\n  names:\n"
    old = f"{start}    - Eve # aunt\n    - Bob # son\n    - Ada # daughter\n"
    new = f"{start}    - Ada # daughter\n    - Bob # son\n    - Cy\n"
    assert change(old, {"notify": {"0": {"names": ["Ada", "Bob", "Cy"]}}}) == new


def test_a_change_that_would_reach_another_camera_is_refused():
    with pytest.raises(StreamrecError, match="Edit the file itself"):
        change("cameras:\n  door: &all {source: rtsp://a}\n  b: *all\n", MASK)


@pytest.mark.parametrize("old", ["cameras:\n  a: rtsp://a\n", '{"cameras": {"a": "rtsp://a"}}'])
@pytest.mark.parametrize(
    "text",
    ["null", "~", "=", "<<", "a: b #c", "${HOME}", "*x, [y]?", "Tür 🚪", "%50@/:\\\"'", "- a"],
)
def test_any_name_and_password_is_read_back_as_it_was_given(old, text):
    camera = {"source": "rtsp://cam/a?b=1", "user": text, "password": text}
    config = loaded(change(old, {"cameras": {text: camera}}))
    assert keys.public(config)["cameras"][text]["user"] == text
    assert keys.unquote(spellings(config.cameras[text])[0]) == f"rtsp://{text}:{text}@cam/a?b=1"


def test_many_changes_in_a_row_lose_no_comment():
    chance, text = random.Random(1), EXAMPLE
    comments = [line for line in EXAMPLE.splitlines() if line.strip().startswith("#")]
    for _ in range(150):
        doorway = chance.choice([None, "in", {"line": [[0, 0.5], [1, 0.5]], "inside": [0, 1]}])
        camera = {"source": "rtsp://a/b", "doorway": doorway, "rotate": chance.choice([None, 90])}
        rule = {
            "urls": ["ntfy://a/b"] * chance.randint(1, 2),
            "names": chance.choice([None, ["A"]]),
        }
        place = chance.randint(0, len(loaded(text).notify or ()))
        patches = [
            {"cameras": {chance.choice("abc"): chance.choice([None, camera])}},
            {"notify": {str(place): chance.choice([None, rule])}},
            {"history": chance.choice([None, {"keep": "1d"}, {"pictures": False}])},
        ]
        text = change(text, chance.choice(patches))
        assert [line for line in text.splitlines() if line.strip().startswith("#")] == comments


def test_the_file_keeps_its_link_and_mode_and_a_later_edit(tmp_path):
    file, link = tmp_path / "real.yaml", tmp_path / "link.yaml"
    file.write_text("a long text")
    file.chmod(0o640)
    link.symlink_to(file)
    overwrite(link, revision(b"a long text"), b"short")
    with pytest.raises(ChangedMeanwhile):
        overwrite(link, revision(b"a long text"), b"late")
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("short", 0o640)
    assert link.is_symlink()


def test_no_password_is_shown():
    shown = keys.public(loaded(SECRETS))
    assert "s3cret" not in json.dumps(shown)
    assert shown["cameras"]["door"]["source"] == "rtsp://cam.example/main"


def camera(name, **settings):
    return {"cameras": {name: settings}}


def rule(url):
    return {"notify": {"0": {"urls": [url]}}}


@pytest.mark.parametrize(
    ("patch", "words"),
    [
        *[({key: "x"}, "cannot be set") for key in ("gallery", "models", "embedder", "<<")],
        *[({"web": {key: "1"}}, "cannot be set") for key in ("host", "port")],
        ({"web": None}, "expected an object"),
        *[
            (camera("door", **{key: "x"}), "cannot be set")
            for key in ("password_file", "ca_file", "hardware_decoder", "format", "size")
        ],
        ({"mqtt": {"ca_file": "x"}}, "cannot be set"),
        ({"frigate": {"restream": "rtsp://x"}}, "cannot be set"),
        ({"history": {"path": "x"}}, "cannot be set"),
        ({"notify": {"0": {"urls_file": "x"}}}, "cannot be set"),
        ({"cameras": {"new": "clip.mp4"}}, "expected an object"),
        *[
            (camera("door", **{key: url}), "must start with")
            for key in ("source", "substream")
            for url in (
                "0",
                "a.mp4",
                "~/a",
                "file:///a",
                "concat:a|rtsp://b",
                "pipe:0",
                "udp://a:1",
            )
        ],
        *[(rule(url), "must start like") for url in ("dbus://", "syslog://", "ntfy://a dbus://")],
        *[
            (rule(url), "these options")
            for url in (
                "tgram://a/b?template=f",
                "mailto://a?to=b;pgpkey=f",
                "slack://a?%74emplate=f",
            )
        ],
        (rule("tgram://…"), "was hidden"),
        (camera("yard", source="http://192.0.2.9/cgi?…"), "was hidden"),
        (camera("door", source="rtsp://other.example/main"), "password again"),
        (camera("door", source="rtsp://cam.example:555/main"), "password again"),
        (camera("door", source="http://cam.example/main"), "password again"),
        (camera("door", user="eve"), "password again"),
        (camera("door", source="rtsp://cam.example/@other.example/"), "two ways"),
        (camera("hall", source="rtsp://other.example/main"), "password again"),
        (camera("hall", substream="rtsp://ada@other.example/sub"), "password again"),
        ({"mqtt": {"broker": "other.example"}}, "password again"),
        ({"frigate": {"url": "http://frigate.example:8971"}}, "password again"),
        (camera("new", found="made up"), "Search again"),
        (camera("new", rotate=90), "needs its address"),
        (camera("door", rotate=45), "rotate: expected 0, 90"),
        (camera("door", source=["x"]), "expected text"),
        (camera("door", password="\ud800"), "not Unicode"),
        ({"history": None}, "`forget` would no longer"),
    ],
)
def test_what_the_page_may_not_do_is_refused(patch, words):
    with pytest.raises(StreamrecError, match=words) as refusal:
        change(SECRETS, patch)
    assert "s3cret" not in str(refusal.value)


def test_a_password_stays_on_its_host_and_a_new_one_serves_both_streams():
    patch = {
        "door": {"source": "rtsp://cam.example/other"},
        "hall": {"source": "rtsp://new.example/main", "password": "new"},
        "gate": {"password": "new"},
    }
    cameras = loaded(change(SECRETS, {"cameras": patch})).cameras
    assert cameras["door"].source == "rtsp://ada:s3cret#1@cam.example/other"
    assert spellings(cameras["hall"]) == ["rtsp://ada:new@new.example/main"]
    assert cameras["gate"].source == "rtsp://ada:new@192.0.2.4/main"
    assert cameras["gate"].substream == "rtsp://192.0.2.4/sub"
    assert (
        loaded(change(SECRETS, {"mqtt": {"user": ""}})).mqtt.broker == "mqtt://broker.example:1883"
    )


def test_frigate_s_camera_is_paired_for_as_long_as_it_has_another_name():
    old, found = "frigate: nvr\n", {"key": keys.Found({"source": "rtsp://nvr/a"}, "porch")}
    assert change(old, camera("porch", found="key"), found=found).startswith(old)
    text = change(old, camera("Front door", found="key"), found=found)
    text = change(text, camera("Front door", rotate=90))
    assert loaded(text).frigate.cameras == {"Front door": "porch"}
    assert loaded(change(text, {"cameras": {"Front door": None}})).frigate == loaded(old).frigate


def test_a_webcam_is_added_only_from_the_list(tmp_path):
    for number in 0, 1:
        (device := tmp_path / f"class/video{number}").mkdir(parents=True)
        (device / "index").write_text(f"{number}\n")
        (device / "name").write_text("Desk Cam\n")
    (tmp_path / "usb-Desk").symlink_to("dev/video0")
    (listed,) = webcams(tmp_path / "class", tmp_path)
    assert listed["name"] == "Desk Cam"
    found = {"key": keys.Found(listed["settings"])}
    text = change("", camera("desk", found="key", rotate=90), found=found)
    assert loaded(text).cameras["desk"].source == str(tmp_path / "usb-Desk")
