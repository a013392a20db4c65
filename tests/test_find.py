"""`streamrec find`, by name and by photo."""

import json
import shutil
from pathlib import Path

import pytest

from harness.commands import in_process, refusal, streamrec
from streamrec.protocol.events import Identified, Left, Unknown
from streamrec.replay.search import Hit, in_batches, joined, sightings


def hits(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_a_name_is_found_in_a_folder_past_a_broken_file(tmp_path, enrolled, clip, footage):
    (day := tmp_path / "monday").mkdir()
    (day / "07.00.mp4").write_text("no video")
    shutil.copy(clip, day / "08.00.mkv")
    shutil.copy(footage.woman, day / "a stranger.jpg")
    result = streamrec("find", "--json", "-g", enrolled, "Carl", ".", "monday", cwd=tmp_path)
    (hit,) = hits(result)
    assert hit["file"] == "monday/08.00.mkv"
    assert 0 <= hit["start"] < 0.5 < 1.5 < hit["end"] <= 2
    assert hit["distance"] > 0
    (note,) = result.stderr.splitlines()
    assert "skipped" in note and "07.00.mp4" in note


def test_a_photo_needs_no_gallery_and_finds_nobody_else(tmp_path, clip, footage):
    search = "find", "--json", "-g", tmp_path / "none.db", footage.woman
    assert [hit["file"] for hit in hits(in_process(*search, footage.woman))] == [str(footage.woman)]
    assert hits(in_process(*search, clip)) == []
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["Karl", "a.jpg"], 'Did you mean "Carl"?'),
        (["ada.jpg", "a.jpg"], "ada.jpg: there is no such photo"),
        (["Carl", "tuesday"], "tuesday: there is no such file or folder"),
        (["Carl", "empty"], "empty: holds no video"),
    ],
)
def test_a_mistake_is_named(tmp_path, enrolled, arguments, problem):
    (tmp_path / "empty").mkdir()
    (tmp_path / "a.jpg").touch()
    assert problem in refusal("find", "-g", enrolled, *arguments, cwd=tmp_path)


def test_a_name_that_was_withdrawn_or_corrected_is_no_hit():
    def track(number, *names):
        about = {"time": 0.0, "camera": "door", "track": number, "box": (0, 0, 9, 9)}
        verdict = {"previous": None, "distance": 0.5, "threshold": 1, "angles": ()}
        for name in names:
            kind = Identified if name else Unknown
            yield kind(**about, **verdict, name=name, distances={}, runner_up=None)
        yield Left(**about, name=name, first_seen=float(number), last_seen=9.0)

    reports = [*track(1, "Ada", None), *track(2, "Ada", "Bob"), *track(3, "Bob", "Ada")]
    assert list(sightings("Ada", "a.mp4", reports)) == [Hit("a.mp4", 3, 9, 0.5)]


def test_sightings_with_a_short_gap_are_one_hit():
    seen = [Hit("a", 20, 21, 0.6), Hit("a", 4, 6, 0.3), Hit("a", 0, 3, 0.5)]
    assert joined(seen) == [Hit("a", 0, 6, 0.3), Hit("a", 20, 21, 0.6)]


def test_photos_share_a_batch_and_videos_do_not():
    files = [Path(name) for name in ("a.mp4", *["b.jpg"] * 9, "c.mp4", "d.jpg")]
    assert [len(batch) for batch in in_batches(files)] == [1, 8, 1, 1, 1]
