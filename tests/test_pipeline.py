"""`streamrec.Pipeline`, as docs/python.md gives it."""

import json
import subprocess
import sys
import weakref

import cv2
import numpy as np
import pytest

import streamrec
from harness.studio import man, room, story, woman
from streamrec.client import Left
from streamrec.config import Config
from streamrec.gallery import Gallery


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    stills = Config(liveness=False)
    with streamrec.Pipeline(
        gallery=tmp_path_factory.mktemp("api") / "new.db", config=stills
    ) as pipeline:
        assert [(face.name, face.distance) for face in pipeline.identify(woman())] == [(None, None)]
        pipeline.enroll("Grace", [woman()])
        yield pipeline


@pytest.fixture
def pipeline(loaded):
    yield loaded
    loaded.flush()


def both():
    return room((man()[0], 40, 100), (woman(), 400, 60))


def kinds(events):
    return [line.split()[0] for line in story(events)]


@pytest.mark.parametrize("turns", range(4))
def test_boxes_are_in_the_array_as_given(pipeline, turns):
    marked = np.rot90(room((np.zeros_like(woman()), 400, 60)), turns)
    faces = {face.name: face for face in pipeline.identify(np.rot90(both(), turns))}
    assert faces.keys() == {None, "Grace"}
    assert faces["Grace"].distance < faces[None].distance
    x, y, width, height = faces["Grace"].box
    assert not marked[y : y + height, x : x + width].any()


@pytest.mark.parametrize("conversion", [cv2.COLOR_BGR2GRAY, cv2.COLOR_BGR2BGRA])
def test_grey_and_alpha_work(pipeline, conversion):
    assert [face.name for face in pipeline.identify(cv2.cvtColor(woman(), conversion))] == ["Grace"]


@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 900), (900, 1, 4), (7, 9, 1)])
def test_a_tiny_array_holds_no_face(pipeline, shape):
    image = np.zeros(shape, np.uint8)
    assert pipeline.identify(image) == pipeline.feed(image, 0) == pipeline.feed(image + 99, 1) == []


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (None, "cannot read"),
        (np.zeros((0, 0, 3), np.uint8), "empty"),
        (np.zeros((9, 9, 3)), "uint8, not float64"),
        (np.zeros((3, 9, 9), np.uint8), "shape"),
    ],
)
def test_what_is_no_picture_is_refused(pipeline, image, message):
    with pytest.raises(streamrec.StreamrecError, match=message):
        pipeline.identify(image)


@pytest.mark.parametrize(("step", "frames"), [(1 / 240, 120), (1, 4), (60, 4)])
def test_any_frame_rate_gives_one_visit(pipeline, step, frames):
    image = room((woman(), 400, 60))
    events = [event for n in range(frames) for event in pipeline.feed(image, 1e9 + n * step)]
    (left,) = pipeline.flush()
    assert kinds(events) == ["appeared", "identified"]
    assert isinstance(left, Left) and left.name == "Grace"


@pytest.mark.parametrize("jump", [0, 1000])
def test_a_jump_in_time_ends_the_visit_on_that_camera_only(pipeline, jump):
    for seconds in (50, 50.1, 50.2):
        for camera in ("door", "hall"):
            pipeline.feed(woman(), seconds, camera)
    left, *_ = pipeline.feed(woman(), jump, "door")
    assert (left.type, left.camera, left.name, left.time) == ("left", "door", "Grace", 50.2)
    assert [(event.camera, event.name) for event in pipeline.flush("hall")] == [("hall", "Grace")]


@pytest.mark.parametrize("camera", [0, ""])
def test_a_camera_may_have_any_name(pipeline, camera):
    for seconds in (0, 0.1, 0.2):
        pipeline.feed(woman(), seconds, camera)
    assert [event.name for event in pipeline.flush(camera)] == ["Grace"]


def test_a_still_between_frames_leaves_their_track_alone(pipeline):
    events = []
    for seconds in (0, 0.1, 0.2):
        events += pipeline.feed(woman(), seconds, "still")
        assert [face.name for face in pipeline.identify(woman())] == ["Grace"]
    assert kinds(events + pipeline.flush()) == ["appeared", "identified", "left"]


def test_a_frame_is_not_kept(pipeline):
    frame = woman().copy()
    assert pipeline.feed(frame, 0) + pipeline.feed(frame, 0.1)
    kept = weakref.ref(frame)
    del frame
    assert kept() is None


def test_another_writer_s_change_is_taken_up(pipeline):
    for old, new in (("Grace", "Hopper"), ("Hopper", "Grace")):
        with Gallery(pipeline.config.gallery) as gallery:
            gallery.rename(old, new)
        assert [face.name for face in pipeline.identify(woman())] == [new]


def test_importing_loads_nothing_and_using_leaves_the_environment_alone(footage):
    program = f"""
import os, sys, streamrec
assert "numpy" not in sys.modules
import cv2, PIL.Image
state = lambda: (dict(os.environ), cv2.getNumThreads(), PIL.Image.MAX_IMAGE_PIXELS)
before = state()
assert streamrec.Pipeline().identify({str(footage.woman)!r})
assert state() == before
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_replay_reads_standard_input(pipeline, footage):
    command = sys.executable, "-m", "streamrec", "replay", "-g", pipeline.config.gallery, "-"
    done = subprocess.run(
        command, input=footage.woman.read_bytes(), capture_output=True, check=True
    )
    events = [json.loads(line) for line in done.stdout.splitlines()]
    named = [(e["camera"], e["name"]) for e in events if e["type"] == "identified"]
    assert named == [("stdin", "Grace")]
