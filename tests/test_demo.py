import pytest

from harness.commands import streamrec
from harness.studio import person, reports_of, story
from streamrec.cli.demo import _available
from streamrec.config import Config
from streamrec.errors import StreamrecError
from streamrec.replay.demo import is_stranger, stage_footage


def test_the_demo_names_the_man_and_not_the_stranger():
    lines = streamrec("demo", "--recogniser", "neural").stdout.splitlines()
    assert any("identified" in line and "Carl (distance" in line for line in lines)
    assert any("unknown" in line and "a stranger" in line for line in lines)


def test_in_the_demos_footage_each_of_the_two_gets_one_verdict(tmp_path):
    enrolment, camera = stage_footage(tmp_path)
    reports = reports_of(camera, [person(1, "Carl", enrolment)])
    his = ["appeared 1", "identified 1 Carl", "left 1 Carl"]
    assert story(reports) == [*his, "appeared 2", "unknown 2", "left 2"]
    assert [is_stranger(r.box) for r in reports if r.type == "appeared"] == [False, True]


def test_without_models_the_demo_says_so_and_runs_classic(tmp_path, capsys):
    (tmp_path / "a file").touch()
    config = Config(models=tmp_path / "a file" / "models")  # so the download fails before it starts
    assert _available(config, insist=False) == "classic"
    assert "cannot be had" in capsys.readouterr().out
    with pytest.raises(StreamrecError):
        _available(config, insist=True)
