"""Photos that are large, turned or unfinished."""

import cv2
import numpy as np
import pytest
from PIL import Image, ImageFile

from harness.studio import man, named, pipeline, reports_of, room, woman
from streamrec.errors import StreamrecError
from streamrec.pipeline.stills import find_faces
from streamrec.video import photos
from streamrec.video.photos import read_photo
from streamrec.video.pictures import StillPicture


def saved(path, image, **how):
    Image.fromarray(image[..., ::-1]).save(path, **how)
    return path


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixel(tmp_path, progressive):
    path = saved(tmp_path / "a.jpg", man()[0], progressive=progressive)
    data, whole = path.read_bytes(), read_photo(path).image
    for missing in (1, 2):
        path.write_bytes(data[:-missing])
        assert np.array_equal(read_photo(path).image, whole)
    for missing in (100, len(data) // 2):
        path.write_bytes(data[:-missing])
        with pytest.raises(StreamrecError, match="damaged"):
            read_photo(path)


@pytest.mark.parametrize("progressive", [False, True])
def test_a_video_may_follow_a_jpeg_in_place_of_its_end_marker(tmp_path, footage, progressive):
    path = saved(tmp_path / "a.jpg", man()[0], progressive=progressive)
    data, whole = path.read_bytes(), read_photo(path).image
    for trailer in (footage.man.read_bytes(), data, b"\xff\xc0 and anything else"):
        path.write_bytes(data[:-2] + trailer)
        assert np.array_equal(read_photo(path).image, whole)
    path.write_bytes(data[: len(data) // 2] + data)
    with pytest.raises(StreamrecError, match="damaged"):
        read_photo(path)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_photo_with_no_tag_is_turned_upright(tmp_path, degrees):
    path = saved(tmp_path / "a.png", np.rot90(man()[30], degrees // 90))
    assert find_faces(read_photo(path), pipeline().recogniser.finder).rotation == degrees
    assert named(reports_of(path)) == {"Carl"}


def test_small_and_large_faces_are_found_once_each_in_a_large_photo():
    small, large = cv2.resize(man()[0], (88, 72)), cv2.resize(woman(), None, fx=8, fy=8)
    image = room((small, 470, 460), (large, 1500, 300), size=(3000, 2000))
    faces = find_faces(StillPicture(image), pipeline().recogniser.finder).faces
    assert sorted(face.box.x > 1500 for face in faces) == [False, True]


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "heic"])
def test_a_photo_that_is_shrunk_keeps_its_coordinates(tmp_path, monkeypatch, suffix):
    read_photo(saved(tmp_path / "first.png", man()[0]))  # this teaches Pillow HEIC
    monkeypatch.setattr(photos, "KEPT_PIXELS", 100_000)
    picture = read_photo(saved(tmp_path / f"a.{suffix}", room((man()[0], 300, 100))))
    assert (picture.size, picture.image.shape) == ((640, 360), (180, 320, 3))
    assert cv2.absdiff(picture.cut((300, 100, 176, 144), (176, 144)), man()[0]).mean() < 9


def test_a_photo_past_its_format_s_limit_is_refused(tmp_path):
    Image.new("1", (12_000, 11_000)).save(tmp_path / "a.png")
    with pytest.raises(StreamrecError, match="130 megapixels, the limit for PNG"):
        read_photo(tmp_path / "a.png")


def test_a_lack_of_memory_is_named(tmp_path, monkeypatch):
    def exhausted(_):
        raise MemoryError

    path = saved(tmp_path / "a.png", man()[0])
    monkeypatch.setattr(ImageFile.ImageFile, "load_prepare", exhausted)
    with pytest.raises(StreamrecError, match="not enough memory"):
        read_photo(path)
