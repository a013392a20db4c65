"""An installation that cannot work says why, and what to do."""

import sys

import cv2
import pytest

from harness.commands import in_process, refusal, streamrec
from streamrec import errors
from streamrec.adapters import networks
from streamrec.adapters.model_files import SFACE
from streamrec.errors import StreamrecError

REINSTALL = "pip install --force-reinstall --no-deps opencv-contrib-python-headless"


@pytest.fixture
def cpuinfo(monkeypatch, tmp_path):
    monkeypatch.setattr(errors, "CPUINFO", tmp_path / "cpuinfo")
    return errors.CPUINFO


def test_a_processor_on_which_numpy_would_crash_is_named(cpuinfo, gallery):
    cpuinfo.write_text("processor\t: 0\nflags\t\t: fpu sse sse2 pni cx16 hypervisor\n")
    assert "this processor lacks SSE4.2" in refusal("people", "--gallery", gallery)


@pytest.mark.parametrize("line", ["flags\t\t: sse2 sse4_1 sse4_2", "Features\t: fp asimd crc32"])
def test_x86_without_avx2_and_arm_are_let_through(cpuinfo, gallery, line):
    cpuinfo.write_text(f"processor\t: 0\n{line}\n")
    assert "Carl" in in_process("people", "--gallery", gallery).stdout


def test_a_sound_model_is_not_blamed_for_the_processor(monkeypatch, models, tmp_path):
    def refuse(*_):
        raise RuntimeError("Exception from plugin.cpp:\nunsupported instruction set\n")

    (copy := tmp_path / SFACE.file).symlink_to(SFACE.find(models))  # which is not compiled yet
    monkeypatch.setattr(networks.ov.Core, "compile_model", refuse)
    with pytest.raises(StreamrecError, match=r"this processor \(unsupported instruction.*AVX2"):
        networks.Network(copy, networks.Convention(), "auto")


def test_a_processor_that_cannot_even_be_asked_about_gets_no_int8(monkeypatch):
    def refuse(*_):
        raise RuntimeError("unsupported instruction set")

    monkeypatch.setattr(networks.ov.Core, "get_property", refuse)
    assert not networks.gains_from_int8()


def test_classic_says_how_to_get_back_what_opencv_python_5_lacks(monkeypatch, gallery, clip):
    monkeypatch.delattr(cv2, "CascadeClassifier")
    assert REINSTALL in refusal("replay", "--gallery", gallery, "--recogniser", "classic", clip)


def test_annotate_says_how_to_get_back_what_opencv_4_lacks(monkeypatch, gallery, clip, tmp_path):
    monkeypatch.delattr(cv2, "FontFace")
    copy = tmp_path / "copy.mp4"
    assert REINSTALL in refusal("replay", "--gallery", gallery, "--annotate", copy, clip)
    assert not copy.exists()


def test_an_opencv_that_needs_a_screens_libraries_is_explained(gallery, clip, tmp_path):
    (tmp_path / "cv2.py").write_text("raise ImportError('libGL.so.1: not found', name='cv2')")
    env = {"PYTHONPATH": ":".join([str(tmp_path), *sys.path])}
    line = refusal("replay", "--gallery", gallery, clip, via=streamrec, env=env)
    assert "libGL.so.1" in line and REINSTALL in line
