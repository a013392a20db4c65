"""Evaluation on real footage, through the networks and the command line."""

import csv
import json
import pickle
import shutil
from pathlib import Path

import pytest
from PIL import Image

from harness.commands import refusal, replay, streamrec
from streamrec.config import Config, load
from streamrec.evaluation.plan import Labelled, Plan, first_clips
from streamrec.evaluation.study import gather
from streamrec.evaluation.trials import run
from streamrec.recognisers.neural import METHOD


@pytest.fixture(scope="module")
def clips(tmp_path_factory, footage):
    folder = tmp_path_factory.mktemp("clips")
    copies = {
        "Carl/1.mp4": footage.man,
        "Carl/2.mp4": footage.man,
        "Grace $_$/1.jpg": footage.woman,
    }
    for name, source in copies.items():
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(source, folder / name)
    (folder / "Carl/3.mp4").write_text("no video")
    return folder


def test_evaluate_reports_exports_and_draws_and_makes_no_gallery(clips, tmp_path):
    outputs = "--json", "--scores", tmp_path / "scores.csv", "--plots", tmp_path / "plots"
    home = {"XDG_DATA_HOME": tmp_path / "home"}
    result = streamrec("evaluate", clips, "--pieces", 2, *outputs, env=home)
    found = json.loads(result.stdout)
    assert list(found) == ["neural", "classic"]
    neural = found["neural"]
    assert (neural["enrolled"], neural["visits"]) == (2, 3)
    assert neural["closed_set"]["weighted"]["count"] == neural["open_set"]["named"]["count"] == 2
    assert [neural["open_set"]["strangers_named"][key] for key in ("count", "total")] == [0, 3]
    assert "3.mp4: not a video" in result.stderr
    with (tmp_path / "scores.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["recogniser"] == "neural"]
    assert len(rows) == 5  # Grace's only photo is not compared with itself
    for row in rows:
        assert (float(row["weighted"]) < neural["threshold"]) == (row["person"] == row["enrolled"])
    for name in ("distances.png", "tradeoff.png"):
        assert Image.open(tmp_path / "plots" / name).convert("L").getextrema()[0] < 50
    assert not (tmp_path / "home").exists()


def test_the_table_names_the_clip_of_a_wrong_name(clips, tmp_path):
    (tmp_path / "gallery.txt").write_text("Carl/1.mp4\n")
    (tmp_path / "probes.txt").write_text("Carl/2.mp4\tTwin\n")
    lists = "--gallery-list", tmp_path / "gallery.txt", "--probe-list", tmp_path / "probes.txt"
    table = streamrec("evaluate", clips, *lists, "--recogniser", "neural").stdout
    assert "1/1 (100.0%)" in table and "classic" not in table
    assert "Twin, as a stranger, was called Carl" in table and "2.mp4" in table


def test_calibrate_prints_a_config_and_says_that_the_clips_are_too_few(clips, tmp_path):
    verdict, lines, *_ = streamrec("calibrate", clips, "--rate", "5%").stdout.split("\n\n")
    assert "Too few" in verdict and "72 visits" in " ".join(verdict.split())
    (tmp_path / "streamrec.yaml").write_text(lines)
    assert load(tmp_path / "streamrec.yaml").matching.threshold == METHOD.threshold  # never looser


def test_a_trial_gives_the_name_that_replay_gives(enrolled, footage):
    clip = Labelled("Carl", footage.man)
    study = gather(Config(), Plan((clip,), (Labelled("Twin", footage.man),)))
    (ours,) = run(study)[0].names
    (theirs,) = (event for event in replay(enrolled, footage.man) if event["type"] == "identified")
    assert (ours.name, ours.time) == (theirs["name"], theirs["time"])
    assert ours.distance == pytest.approx(theirs["distance"], abs=1e-3)


def test_pieces_start_afresh_and_their_work_survives_pickling(clips):
    def shipped(value):
        return pickle.loads(pickle.dumps(value))

    def elsewhere(function, items):
        return [shipped(shipped(function)(shipped(item))) for item in items]

    study = gather(Config(), first_clips(clips), 1.8, spread=elsewhere)
    visits = [visit for visit in study.visits if visit.clip.person == "Carl"]
    assert [visit.start for visit in visits] == [0, 1.8]  # the last 0.4 s are left out
    for visit in visits:
        assert visit.frames[0].tracks[0].observations == 1
        assert all(visit.start <= frame.time < visit.start + 1.8 for frame in visit.frames)


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["evaluate", "Carl"], "a folder per person"),
        (["evaluate", ".", "--probe-list", "x"], "both --gallery-list and --probe-list"),
        (["evaluate", ".", "--scores", Path("nowhere/scores.csv")], "a folder that exists"),
        (["calibrate", ".", "--rate", "5"], "such as 1%"),
    ],
)
def test_a_mistake_gets_one_line(clips, arguments, problem):
    assert problem in refusal(*arguments, cwd=clips)
