"""What an upload may be."""

import av
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from harness.video import film
from streamrec.video.files import is_video
from streamrec.video.photos import holds_photo

PICTURE = Image.new("RGB", (64, 48), "teal")
FRAMES = [np.asarray(PICTURE)] * 20


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "heic", "tiff"])
def test_a_photo_is_known_without_its_suffix(tmp_path, suffix):
    pillow_heif.register_heif_opener()
    PICTURE.save(tmp_path / f"photo.{suffix}")
    assert holds_photo((tmp_path / f"photo.{suffix}").rename(tmp_path / "upload"))


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "avi", "ts"])
def test_a_video_is_known_without_its_suffix(tmp_path, suffix):
    upload = film(tmp_path / f"clip.{suffix}", FRAMES).rename(tmp_path / "upload")
    assert is_video(upload)
    assert not holds_photo(upload)


def test_one_jpeg_after_another_is_a_video_unless_they_are_a_photos_previews(tmp_path):
    def jpegs(*widths):
        with (tmp_path / "upload").open("wb") as file:
            for width in widths:
                PICTURE.resize((width, 48)).save(file, "JPEG")
        return tmp_path / "upload"

    assert holds_photo(jpegs(64, 64, 32, 32))
    assert not holds_photo(jpegs(64, 64, 64, 64))
    assert is_video(tmp_path / "upload")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("upload", "ffconcat version 1.0\nfile other.ts\n"),
        ("upload.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nother.ts\n#EXT-X-ENDLIST\n"),
    ],
)
def test_a_playlist_that_ffmpeg_would_follow_is_no_video(tmp_path, name, text):
    film(tmp_path / "other.ts", FRAMES)
    (tmp_path / name).write_text(text)
    with av.open(tmp_path / name) as unguarded:
        assert next(unguarded.decode(video=0)).width == PICTURE.width
    assert not is_video(tmp_path / name)


def test_postscript_is_no_photo(tmp_path):
    PICTURE.save(tmp_path / "drawing.eps")
    assert not holds_photo(tmp_path / "drawing.eps")
