import http.server
import shutil
from dataclasses import replace
from functools import partial

import pytest

from harness.commands import streamrec
from harness.web import serving
from streamrec.adapters.model_files import YUNET
from streamrec.errors import StreamrecError


@pytest.fixture
def mirror(tmp_path, models):
    """Has the model under good/, other bytes under bad/, and nothing under gone/."""
    for folder in ("good", "bad"):
        (tmp_path / folder).mkdir()
    shutil.copy(models / YUNET.file, tmp_path / "good")
    (tmp_path / "bad" / YUNET.file).write_text("<h1>Please log in</h1>")
    with serving(partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)) as host:
        yield lambda *folders: replace(
            YUNET, mirrors=[f"http://{host}/{f}/{{file}}" for f in folders]
        )


def test_the_first_mirror_with_the_right_bytes_is_used(mirror, tmp_path):
    mirror("gone", "bad", "good").download(tmp_path / "models")
    assert YUNET.is_in(tmp_path / "models")


def test_wrong_bytes_are_not_kept(mirror, tmp_path):
    with pytest.raises(StreamrecError, match="wrong checksum"):
        mirror("bad").download(tmp_path / "models")
    assert list((tmp_path / "models").iterdir()) == []


def test_models_that_are_there_are_listed(models, minifasnet):
    assert str(models / YUNET.file) in streamrec("models").stdout
