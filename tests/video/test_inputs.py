"""Videos and photos as people really have them."""

import av
import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from harness.studio import crops_of, images_of, man, reports_of, room, story
from harness.video import film
from streamrec.config import Camera
from streamrec.errors import StreamrecError
from streamrec.video import Stream
from streamrec.video.pictures import VideoPicture

VISIT = ["appeared 1", "identified 1 Carl", "left 1 Carl"]
ORIENTATION = 0x0112


def upright(count=6, size=(320, 240)):
    return [room((image, 120, 20), size=size) for image in man()[: 3 * count : 3]]


def assert_carl_is_where_he_was_put(path):
    reports = reports_of(path)
    assert story(reports) == VISIT
    x, y, width, height = next(report for report in reports if report.type == "appeared").box
    assert abs(x + width / 2 - 210) < 12 and abs(y + height / 2 - 86) < 12


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("h265.mp4", {"codec": "libx265"}),
        ("ten-bit.mkv", {"pixels": "yuv420p10le"}),
        ("grey.mkv", {"codec": "ffv1", "pixels": "gray"}),
        ("rgb.mov", {"codec": "png", "pixels": "rgb24"}),
        ("mjpeg.avi", {"codec": "mjpeg", "pixels": "yuvj422p"}),
        ("raw.h264", {}),
        ("b-frames.avi", {}),
        ("late start.ts", {"times": range(900, 906)}),
        ("variable.mp4", {"rate": 100, "times": [0, 3, 31, 33, 70, 120]}),
        ("Вхід: 玄関 100%d #1?.mp4", {}),
    ],
)
def test_a_video_is_read(tmp_path, name, how):
    assert_carl_is_where_he_was_put(film(tmp_path / name, upright(), **how))


def test_a_stream_without_timestamps_keeps_its_time_through_a_still_scene(tmp_path):
    wall = np.random.default_rng(0).integers(90, 130, (240, 320, 3), np.uint8)
    path = film(tmp_path / "raw.h264", [wall] * 120 + upright(), rate=12, g="24")
    assert [r.time for r in reports_of(path) if r.type == "appeared"] == [pytest.approx(10, 0.02)]


@pytest.mark.parametrize("decoder", ["bogus", "videotoolbox"])
def test_a_hardware_decoder_that_is_not_there_is_named_as_the_cause(footage, decoder):
    with pytest.raises(StreamrecError, match=f"hardware_decoder {decoder}"):
        Stream(Camera(source=str(footage.man), hardware_decoder=decoder))
    with pytest.raises(StreamrecError, match="No such file"):
        Stream(Camera(source="missing.mp4", hardware_decoder=decoder))


@pytest.mark.parametrize(("size", "pixels"), [((321, 203), "yuv444p"), ((3840, 2160), "yuv420p")])
def test_any_frame_size_is_read(tmp_path, size, pixels):
    images = upright(size=size)
    if size[0] > 1000:  # he walks in, as nobody looks for so small a face all over a 4K frame
        images = [room(size=size), *images]
    assert_carl_is_where_he_was_put(
        film(tmp_path / "clip.mp4", images, pixels=pixels, preset="ultrafast")
    )


@pytest.mark.parametrize("turn", [90, 180, -90])
def test_a_phone_s_rotated_clip_is_read_upright(tmp_path, turn):
    sideways = [np.rot90(image, -turn // 90) for image in upright()]
    assert_carl_is_where_he_was_put(film(tmp_path / "phone.mp4", sideways, turn=turn))


def test_pixels_that_are_not_square_are_stretched(tmp_path):
    assert_carl_is_where_he_was_put(
        film(tmp_path / "dvr.mp4", upright(), size=(160, 240), **{"x264-params": "sar=2/1"})
    )


def test_a_truncated_video_plays_up_to_the_cut(tmp_path, caplog):
    path = film(tmp_path / "cut.mkv", upright(40))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    reports = reports_of(path)
    assert story(reports) == VISIT
    assert reports[-1].time < 3
    assert "cut.mkv: cut short" in caplog.text


def noise(count):
    return np.random.default_rng(0).integers(0, 256, (count, 64, 64, 3), np.uint8)


def times_of(path):
    with Stream(Camera(source=str(path))) as stream:
        times = [time for time, _ in stream.images()]
        stream.report_damage()
    return times


def test_the_b_frames_of_an_avi_are_timed_in_order(tmp_path):
    times = times_of(film(tmp_path / "clip.avi", man()[:30]))
    assert np.diff(times).min() > 0
    assert times == pytest.approx(np.arange(30) / 10, abs=0.31)


@pytest.mark.parametrize("starts", [(0, 0, 0), (9000, 0), (0, 9000)])
def test_joined_recordings_share_one_clock(tmp_path, starts):
    parts = [film(tmp_path / f"{n}.ts", man()[:20], times=range(n, n + 20)) for n in starts]
    (tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    steps = np.diff(times_of(tmp_path / "joined.ts"))
    assert steps == pytest.approx([0.1] * (20 * len(starts) - 1), abs=0.01)


def test_a_pause_in_a_recording_keeps_its_length(tmp_path):
    path = film(tmp_path / "motion.mkv", noise(6), times=[0, 1, 2, 600, 601, 602], bf="0")
    assert times_of(path)[-1] == pytest.approx(60.2)


def damaged(path, start=0.3, end=0.7, **how):
    data = bytearray(film(path, noise(100), g="10", crf="10", **how).read_bytes())
    start, end = int(start * len(data)), int(end * len(data))
    data[start:end] = bytes(end - start)
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "flv"])
def test_a_damaged_stretch_is_passed_over(tmp_path, suffix):
    assert times_of(damaged(tmp_path / f"clip.{suffix}"))[-1] == pytest.approx(9.9, abs=0.3)


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("fragments.mp4", {"muxing": {"movflags": "frag_keyframe+empty_moov"}}),
        ("blank end.mp4", {"muxing": {"movflags": "faststart"}, "end": 1}),
        ("blank end.mkv", {"end": 1}),
    ],
)
def test_damage_that_ends_a_file_early_is_an_error(tmp_path, caplog, name, how):
    assert len(times_of(damaged(tmp_path / name, **how | {"start": 0, "end": 0}))) == 100
    assert not caplog.text
    with pytest.raises(StreamrecError, match=rf"{name}: damaged after [23]\.\d s"):
        crops_of(damaged(tmp_path / name, **how))


@pytest.mark.parametrize("turn", [0, 90, 180, -90])
def test_a_mirrored_clip_is_shown_as_its_tag_says(tmp_path, turn):
    (image,) = images_of(film(tmp_path / "selfie.mp4", man()[:1], turn=turn, mirror=True))
    assert cv2.absdiff(image, np.rot90(man()[0], turn // 90)[:, ::-1].copy()).mean() < 6


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_camera_is_rotated_clockwise(tmp_path, degrees):
    path = film(tmp_path / "wall.mp4", [np.rot90(image, degrees // 90) for image in upright()])
    assert story(reports_of(path, rotate=degrees)) == VISIT


# ITU-R BT.2408 gives the signals of a grey card of 26 nits, and of white paper.
@pytest.mark.parametrize(("transfer", "card", "paper"), [(16, 0.38, 0.58), (18, 0.38, 0.75)])
def test_hdr_is_tone_mapped(transfer, card, paper):
    greys = np.uint8(255 * np.array([0, card, paper, 1])).repeat(16)
    frame = av.VideoFrame.from_ndarray(np.tile(greys, (16, 1)), format="gray")
    frame = frame.reformat(format="yuv420p10le")
    frame.color_trc = transfer
    shown = VideoPicture(frame).cut((0, 0, 64, 16), (64, 16))[8, 8::16, 1]
    assert shown.tolist() == pytest.approx([0, 108, 232, 252], abs=6)


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.JPG", "RGB"), ("a.jpg", "CMYK"), ("a.png", "RGBA"), ("a.png", "P"), ("a.heic", "RGB")],
)
def test_a_photo_is_read_upright(tmp_path, name, mode):
    pillow_heif.register_heif_opener()
    photo = Image.fromarray(np.rot90(upright()[0])[..., ::-1]).convert(mode)
    exif = photo.getexif()
    exif[ORIENTATION] = 6
    photo.save(tmp_path / name, exif=exif.tobytes())
    assert_carl_is_where_he_was_put(tmp_path / name)


def test_a_sixteen_bit_grey_photo_is_read(tmp_path):
    grey = cv2.cvtColor(upright()[0], cv2.COLOR_BGR2GRAY).astype(np.uint16) * 257
    cv2.imwrite(tmp_path / "deep.png", grey)
    assert_carl_is_where_he_was_put(tmp_path / "deep.png")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("missing.mp4", None, "No such file"),
        ("missing.jpg", None, "No such file"),
        ("empty.mp4", b"", "not a video"),
        ("notes.txt", b"milk, eggs\n" * 500, "video"),
        ("broken.jpg", b"\xff\xd8\xff junk", "not a photo"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_footage_is_refused_by_name(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(StreamrecError, match=f"{name}: .*{message}"):
        crops_of(tmp_path / name)


@pytest.mark.parametrize(("codec", "pixels"), [("libx264", "yuv420p"), ("mjpeg", "yuvj420p")])
def test_a_cut_has_the_colours_that_ffmpeg_gives(tmp_path, codec, pixels):
    path = film(tmp_path / "clip.mkv", man()[:1], codec, pixels)
    with Stream(Camera(source=str(path))) as stream:
        (frame,) = [f for packet in [*stream.packets(), None] for f in stream.decode(packet)]
    ours = VideoPicture(frame).cut((-10, 20, 100, 100), (100, 100))
    assert cv2.absdiff(ours[:, 10:], frame.to_ndarray(format="bgr24")[20:120, :90]).mean() < 2
    assert not ours[:, :10].any()
