"""Capture, estimator and matcher together, on pictures, with the real networks."""

import cv2
import numpy as np
import pytest

from harness.studio import (
    carl,
    crops_of,
    fitter,
    man,
    person,
    pipeline,
    reports_of,
    room,
    story,
    woman,
)
from streamrec.adapters import samples
from streamrec.config import Camera
from streamrec.stages.capture import Capture
from streamrec.stages.estimator import Estimator
from streamrec.stages.recogniser import Frame
from streamrec.stages.timing import TIMING
from streamrec.video.pictures import StillPicture

CARL = ["appeared 1", "identified 1 Carl"]
LEFT_HALF = [[0, 0, 0.5, 1]]


def talking(count, x=40, y=100):
    return [room((image, x, y)) for image in man()[: 3 * count : 3]]


def side_by_side(count=6):
    return [room((image, 40, 100), (woman(), 420, 100)) for image in man()[: 3 * count : 3]]


class Counted:
    """Passes calls on, and keeps their names."""

    def __init__(self, real):
        self.real, self.calls = real, []

    def __getattr__(self, name):
        self.calls.append(name)
        return getattr(self.real, name)


def test_a_clear_face_is_named_from_its_second_frame():
    (named,) = [report for report in reports_of(talking(6)) if report.type == "identified"]
    assert (named.name, named.time) == ("Carl", 0.1)
    assert named.distance < named.threshold


def test_a_stranger_is_unknown_when_one_person_is_enrolled():
    assert story(reports_of([room((woman(), 40, 100))] * 6)) == ["appeared 1", "unknown 1"]


def test_two_faces_get_a_verdict_each():
    verdicts = {r.name: r.box[0] for r in reports_of(side_by_side()) if hasattr(r, "previous")}
    assert verdicts["Carl"] < 320 < verdicts[None]


def test_motion_in_a_far_corner_does_not_hide_a_small_face():
    hd, flag = (1920, 1080), np.full((40, 40, 3), 250, np.uint8)
    empty = [room((flag, 1700 + 10 * n, 1000), size=hd) for n in range(16)]
    for frame, image in zip(empty[6:], man()[::3], strict=False):
        frame[60:118, 60:130] = cv2.resize(image, (70, 58), interpolation=cv2.INTER_AREA)
    assert story(reports_of(empty))[:1] == ["appeared 1"]


def test_a_track_survives_a_brief_occlusion_but_not_an_absence():
    assert story(reports_of(talking(8) + [room()] * 8 + talking(8))) == CARL
    gone = story(reports_of(talking(8) + [room()] * 25 + talking(8)))
    assert gone == [*CARL, "left 1 Carl", "appeared 2", "identified 2 Carl"]


def test_a_stranger_who_takes_a_named_face_s_place_gets_a_track_of_her_own():
    reports = reports_of(talking(20) + [room((woman(), 40, 100))] * 20)
    assert story(reports) == [*CARL, "left 1 Carl", "appeared 2", "unknown 2"]
    shown = [r.time for r in reports if r.type == "scene" and any(f.name for f in r.faces)]
    assert max(shown) < 2


def test_two_people_who_cross_keep_their_own_names():
    his, hers = man()[0][10:130, 45:135], woman()[10:130, 45:135]
    images = [room((his, 100 + 14 * n, 100), (hers, 450 - 14 * n, 100)) for n in range(26)]
    people = [carl(), person(2, "Grace", samples.woman())]
    last = [report for report in reports_of(images, people) if report.type == "scene"][-1]
    places = {face.name: face.box[0] for face in last.faces}
    assert places["Grace"] < 200 and places["Carl"] > 400


def test_a_face_that_hurries_across_is_one_track():
    assert story(reports_of([room((man()[n], 45 * n, 100)) for n in range(10)])) == CARL


def test_one_name_is_never_on_two_faces():
    reports = reports_of([room((image, 40, 100), (image, 420, 100)) for image in man()[:60:3]])
    scenes = [[face.name for face in r.faces] for r in reports if r.type == "scene"]
    assert max(names.count("Carl") for names in scenes) == 1
    assert len(scenes[-1]) == 2
    assert not [report for report in reports if report.type == "unknown"]


def test_a_face_that_fills_the_frame_is_found():
    close = [cv2.resize(image[30:105, 52:122], (1008, 1080)) for image in man()[:15:3]]
    assert story(reports_of(close)) == CARL


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"zones": LEFT_HALF}, CARL),
        ({"masks": LEFT_HALF}, ["appeared 1", "unknown 1"]),
        ({"zones": [[[0, 0], [0.7, 0], [0, 1.0]]], "masks": LEFT_HALF}, []),
        ({"min_face": 90}, []),
    ],
)
def test_only_the_watched_part_of_the_frame_counts(settings, expected):
    assert story(reports_of(side_by_side(), **settings)) == expected


def test_a_poor_view_is_not_sure_yet_rather_than_unknown():
    blurred = room((cv2.GaussianBlur(woman(), (0, 0), 2.5) // 3, 40, 100))
    assert story(reports_of([blurred] * 4)) == ["appeared 1"]
    assert story(reports_of([room((woman(), 40, 100))] * 4)) == ["appeared 1", "unknown 1"]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda image: cv2.GaussianBlur(image, (0, 0), 2),
        lambda image: image // 5,
        lambda image: cv2.resize(image, None, fx=0.45, fy=0.45, interpolation=cv2.INTER_AREA),
        lambda image: image[:, 84:],
    ],
    ids=["blur", "darkness", "distance", "the edge"],
)
def test_what_spoils_a_view_lowers_its_quality(spoil):
    clear, spoilt = (
        crops_of([room((image, 0, 100))] * 8)[-1].faces[0].view.quality
        for image in (woman(), spoil(woman()))
    )
    assert spoilt < 0.8 * clear


def test_a_still_scene_with_sensor_noise_is_scanned_once_and_goes_idle():
    finder, noise = Counted(pipeline().recogniser.finder), np.random.default_rng(0)
    capture = Capture("door", Camera(source="-"), finder)
    for number in range(30):
        image = cv2.add(room(), noise.integers(0, 9, (360, 640, 3), np.uint8))
        assert capture.handle(Frame(number / 10, StillPicture(image))) == []
    assert finder.calls == ["scan"]
    assert capture.idle


def test_a_still_face_that_was_missed_is_found_by_the_sweep_though_a_corner_keeps_moving():
    finder = Counted(pipeline().recogniser.finder)
    finder.scan = lambda *_: []
    capture, seen = Capture("door", Camera(source="-"), finder), []
    for number in range(round(10 * TIMING.sweep_s) + 10):
        lamp = np.full((20, 20, 3), 50 * (number % 5), np.uint8)
        picture = StillPicture(room((woman(), 40, 100), (lamp, 610, 10)))
        seen += [crops.time for crops in capture.handle(Frame(number / 10, picture))]
        finder.scan = finder.real.scan  # only the first look fails
    assert seen and seen[0] == pytest.approx(TIMING.sweep_s, abs=0.25)


def test_a_settled_track_is_observed_rarely():
    observer = Counted(pipeline().recogniser.observer)
    estimator = Estimator(observer, fitter().method)
    for crops in crops_of([room((woman(), 40, 100))] * 100):
        estimator.handle(crops)
    assert 8 <= len(observer.calls) <= 15


def test_a_jump_in_time_or_a_new_frame_size_ends_the_tracks():
    capture = Capture("door", Camera(source="-"), pipeline().recogniser.finder)
    small, large = (room((woman(), 40, 100), size=size) for size in [(640, 360), (800, 600)])
    frames = [(100, small), (100.1, small), (7, small), (7.1, large), (60, large)]
    messages = [capture.handle(Frame(time, StillPicture(image)))[0] for time, image in frames]
    assert [[face.id for face in crops.faces] for crops in messages] == [[0], [0], [1], [2], [3]]
