"""A threshold is used only with the recogniser and embedder that it was meant for."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from harness.commands import refusal
from harness.studio import crops_of, estimated, man
from streamrec import recognisers
from streamrec.adapters.model_files import SFACE
from streamrec.checkup import check_up
from streamrec.cli.options import configured
from streamrec.config import Config, load
from streamrec.errors import StreamrecError
from streamrec.evaluation import calibration, report
from streamrec.protocol.messages import Crops
from streamrec.recognisers import classic, neural
from streamrec.replay.archive import settings_for
from streamrec.replay.recording import Recorder, Recording
from tests.evaluation.made_up import household


@pytest.fixture
def other(tmp_path):
    """An embedder's settings. Its file is hashed, and never run."""
    (tmp_path / "other.onnx").write_text("weights")
    return {"path": str(tmp_path / "other.onnx")}


@pytest.mark.parametrize("matching", [{}, {"threshold": 1.06, "same_face": 0.46}])
def test_sface_with_the_wrong_scale_names_nobody(models, gallery, footage, tmp_path, matching):
    keys = {"embedder": {"path": str(models / SFACE.file)}, "matching": matching}
    (file := tmp_path / "config.yaml").write_text(json.dumps(keys))
    assert "mean: 0 and scale: 1" in refusal("replay", "-c", file, "-g", gallery, footage.man)


def test_check_sends_the_owner_of_a_new_embedder_to_calibrate(models, gallery):
    config = Config(gallery=gallery, embedder={"path": models / SFACE.file, "channels": "bgr"})
    (finding,) = (finding for finding in check_up(config) if finding.subject == "models")
    assert finding.grade == "fault" and "streamrec calibrate" in finding.text


def test_sface_fed_as_it_was_trained_is_the_built_in_embedder(models):
    config = Config(embedder={"path": models / SFACE.file, "mean": 0, "scale": 1})
    assert recognisers.method(config) == neural.METHOD


def test_calibration_holds_for_one_file_with_one_set_of_settings(other, tmp_path):
    with pytest.raises(StreamrecError, match="streamrec calibrate"):
        recognisers.require(Config(embedder=other))
    clips = household(0.4)
    tried, new = calibration.prepare(
        Config(embedder=other, matching={"window": 9}), lambda _: clips
    )
    found = calibration.calibrate(clips, 0.01, new=new, section=tried.matching)
    lines = report.calibration_text(found).split("\n\n")[1]
    (file := tmp_path / "config.yaml").write_text(f"embedder: {json.dumps(other)}\n{lines}")
    method = recognisers.method(load(file))
    assert (method.threshold, method.window) == (found.threshold, 9)
    assert method.same_face == method.same_face_enrolling == calibration.same_face(clips)
    assert method.embedder != neural.METHOD.embedder

    matching, moved = load(file).matching, shutil.copy(other["path"], tmp_path / "moved.onnx")
    assert recognisers.method(Config(embedder={"path": moved}, matching=matching)) == method
    Path(moved).write_text("other weights")
    for changed in ({"path": moved}, other | {"mean": 0}, other | {"channels": "bgr"}, None):
        with pytest.raises(StreamrecError, match="calibrate"):
            recognisers.method(Config(embedder=changed, matching=matching))


def test_matching_stays_with_the_recogniser_of_its_config(tmp_path):
    (file := tmp_path / "config.yaml").write_text("matching: {distance: weighted, threshold: 1.01}")
    assert recognisers.method(configured(file, None, "neural")).threshold == 1.01
    assert recognisers.method(configured(file, None, "classic")) == classic.METHOD
    with Recorder(tmp_path / "door.mcap", "classic", 10**6):
        pass
    played = settings_for(Recording(tmp_path / "door.mcap"), load(file))
    assert recognisers.method(played) == classic.METHOD


def test_views_of_no_quality_are_modelled_and_the_models_name_their_embedder():
    def useless(face):
        return replace(face, view=face.view and replace(face.view, quality=0.0))

    frames = [Crops(c.camera, c.time, tuple(map(useless, c.faces))) for c in crops_of(man()[:8])]
    last = estimated(frames)[-1]
    assert last.tracks[0].model and last.embedder == neural.METHOD.embedder
