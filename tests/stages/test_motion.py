"""The motion detector, with made-up frames."""

import numpy as np

from streamrec.config import Camera
from streamrec.stages.geometry import Rect
from streamrec.stages.motion import MotionDetector, WatchedArea

WIDTH_PX, HEIGHT_PX = 1920, 1080
TOP_LEFT, BOTTOM_RIGHT = Rect(100, 100, 60, 60), Rect(1700, 900, 60, 60)
LEFT_HALF = [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]


def frame(*patches, level=110, contrast=60):
    grey = np.full((HEIGHT_PX, WIDTH_PX), level, np.uint8)
    for x, y, width, height in patches:
        grey[y : y + height, x : x + width] += contrast
    return grey


def detector(reference=None, **settings):
    motion = MotionDetector(WatchedArea(Camera(source="-", **settings), (WIDTH_PX, HEIGHT_PX)))
    if reference is not None:
        motion.detect(reference)
        motion.update_reference()
    return motion


def covered(regions, *patches):
    """For each region, the patches that lie wholly in it."""
    return [[p for p in patches if region.intersection(p) == p] for region in regions]


def test_all_of_the_first_frame_counts_as_changed():
    whole = Rect(0, 0, WIDTH_PX, HEIGHT_PX)
    assert covered(detector().detect(frame()), whole) == [[whole]]


def test_sensor_noise_is_no_motion():
    noisy = np.random.default_rng(0).normal(110, 4, (2, HEIGHT_PX, WIDTH_PX)).astype(np.uint8)
    assert detector(noisy[0]).detect(noisy[1]) == []


def test_changes_far_apart_get_a_region_each_and_near_ones_share_one():
    near = TOP_LEFT._replace(x=220)
    patches = TOP_LEFT, near, BOTTOM_RIGHT
    regions = detector(frame()).detect(frame(*patches))
    assert covered(regions, *patches) == [[TOP_LEFT, near], [BOTTOM_RIGHT]]
    assert all(region.side < WIDTH_PX / 4 for region in regions)


def test_a_change_is_reported_until_the_reference_is_updated():
    motion, changed = detector(frame()), frame(TOP_LEFT)
    assert motion.detect(changed) == motion.detect(changed) != []
    motion.update_reference()
    assert motion.detect(changed) == []


def test_a_faint_change_counts_only_in_a_dark_scene():
    assert detector(frame(level=20)).detect(frame(TOP_LEFT, level=20, contrast=7))
    assert not detector(frame(level=110)).detect(frame(TOP_LEFT, level=110, contrast=7))


def test_only_zones_count_and_masks_do_not():
    patches = TOP_LEFT, BOTTOM_RIGHT
    zoned = detector(frame(), zones=[LEFT_HALF]).detect(frame(*patches))
    masked = detector(frame(), masks=[LEFT_HALF]).detect(frame(*patches))
    assert covered(zoned, *patches) == [[TOP_LEFT]]
    assert covered(masked, *patches) == [[BOTTOM_RIGHT]]


def test_a_glint_is_searched_but_is_no_plain_motion():
    motion, glint, small_face = detector(frame()), Rect(120, 120, 12, 12), Rect(120, 120, 24, 24)
    assert covered(motion.detect(frame(glint), drift_s=0.1), glint) == [[glint]]
    assert not motion.is_plain
    assert motion.detect(frame(small_face), drift_s=0.1)
    assert motion.is_plain
