"""A smeared or tilted face is the same person."""

import cv2
import numpy as np
import pytest

from harness.studio import man, pipeline, reports_of, room, story
from streamrec.pipeline.stills import find_faces
from streamrec.stages.views import take_view
from streamrec.video.pictures import StillPicture

VISIT = ["appeared 1", "identified 1 Carl"]


def portrait():
    return room((cv2.resize(man()[0], None, fx=1.5, fy=1.5), 30, 20), size=(320, 240))


def tilted(image, degrees):
    height, width = image.shape[:2]
    turn = cv2.getRotationMatrix2D((width // 2, height // 2), degrees, 1)
    return cv2.warpAffine(image, turn, (width, height))


def smeared(image, degrees):
    line = tilted(np.pad(np.ones((1, 21)), ((10, 10), (0, 0))), degrees)
    return cv2.filter2D(image, -1, line / line.sum())


@pytest.mark.parametrize("degrees", [0, 25, 45, 90, 135])
def test_blur_in_any_one_direction_makes_a_poor_view_and_no_stranger(degrees):
    sharp, blurred = portrait(), smeared(portrait(), degrees)
    (face,) = find_faces(StillPicture(sharp), pipeline().recogniser.finder).faces
    good, poor = (take_view(StillPicture(image), face)[0].quality for image in (sharp, blurred))
    assert poor < good / 3
    assert story(reports_of([sharp] * 6 + [blurred] * 25 + [sharp] * 6)) == VISIT


@pytest.mark.parametrize("degrees", [-25, 25])
def test_a_tilted_head_is_named(degrees):
    assert story(reports_of([tilted(portrait(), degrees)] * 8)) == VISIT
