"""Looking for a face in the history, and for the person whom a stranger may be."""

import json

import pytest

from harness import studio
from harness.commands import in_process, refusal
from harness.history import ONE, Rig


@pytest.fixture
def rig(gallery):
    """Stranger 1 is nobody, and stranger 2 is Carl, whom the daemon missed."""
    with Rig(gallery.parent) as rig:
        for face in ONE, studio.carl().models[0].observation[:, 0]:
            rig.visit(face=face)
        yield rig


def test_find_with_no_path_searches_the_history(rig, gallery, footage):
    def found(sought):
        lines = in_process("find", "--json", "-g", gallery, sought).stdout.splitlines()
        return [json.loads(line)["stranger"] for line in lines]

    assert (found(footage.man), found("Carl"), found(footage.woman)) == ([2], [2], [])


def test_find_with_no_path_needs_a_history(gallery):
    assert "the history is off" in refusal("find", "-g", gallery, "Carl")


def test_a_stranger_who_resembles_someone_is_pointed_out_and_stays_a_stranger(rig, gallery):
    notes = in_process("strangers", "-g", gallery).stderr
    assert "stranger 2 may be Carl. If so, run: streamrec enroll Carl --stranger 2" in notes
    assert "stranger 1" not in notes
    assert [visit.name for visit in rig.visits()] == [None, None]
