"""With a sub-stream the main stream sleeps, and no visit is lost for it."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from harness.simulation import START_S, Broadcast, watch
from harness.studio import carl, estimated, fitter, man, matched, named, pipeline, woman
from harness.video import film
from harness.weather import WEATHERS
from streamrec.stages import freezing
from streamrec.stages.capture import Capture
from streamrec.stages.liveness import LivenessCheck
from streamrec.video import reader

FPS, SECONDS = 10, 24
ARRIVES_S, LEAVES_S = 18.4, 19.7  # between two key frames
LEFT_PX, TOP_PX = 120, 150


def porch(weather, seed=0):
    """640×360. The visitor's face is 9 px wide in the sub-stream, too small to detect."""
    wall = cv2.resize(np.random.default_rng(seed).integers(60, 200, (9, 16, 3), "u1"), (640, 360))
    for number in range(SECONDS * FPS):
        image = wall.copy()
        if weather:
            WEATHERS[weather](image, number / FPS)
        if ARRIVES_S <= number / FPS < LEAVES_S and not seed:
            visitor = cv2.resize(man()[number % 40][10:130, 30:150], (72, 72))
            image[TOP_PX : TOP_PX + 72, LEFT_PX : LEFT_PX + 72] = visitor
        yield image


def shrunk(image):
    return cv2.resize(image, (160, 90), interpolation=cv2.INTER_AREA)


SHAPES = {
    "main": lambda image: image,
    "sub": shrunk,
    "squeezed": lambda image: cv2.resize(shrunk(image), (128, 96)),
    "barred": lambda image: np.pad(shrunk(image), ((15, 15), (0, 0), (0, 0))),
    "cropped": lambda image: shrunk(image)[:, 20:140],
}


def keyed(frames):
    keys = f"keyint={frames}:scenecut=0"
    return {"preset": "ultrafast", "tune": "zerolatency", "x264-params": keys}


@pytest.fixture(scope="module")
def stream(tmp_path_factory):
    scene = cache(lambda weather, seed: list(porch(weather, seed)))

    @cache
    def stream(shape, weather="", seed=0, fps=FPS, codec="libx264", key_s=2):
        images = map(SHAPES[shape], scene(weather, seed)[:: FPS // fps])
        path = tmp_path_factory.mktemp("porch") / f"{shape}.mp4"
        if codec == "mjpeg":
            return film(path, images, codec, "yuvj420p", fps, qmin="4", qmax="4")
        return film(path, images, codec, rate=fps, **keyed(key_s * fps))

    yield stream
    scene.cache_clear()


def watched(main, sub, **settings):
    broadcasts = (b if isinstance(b, Broadcast) else Broadcast(b) for b in (main, sub))
    return watch(pipeline(), *broadcasts, SECONDS - 0.5, **settings)


def assert_carl_is_named_in_place(run):
    assert named(matched(estimated(run.crops), [carl()], fitter().method)) == {"Carl"}
    for x, y, width, _ in (face.box for crops in run.crops for face in crops.faces):
        assert LEFT_PX < x < LEFT_PX + 36 and TOP_PX - 10 < y < TOP_PX + 36 and width > 24
    assert run.frames == sorted(set(run.frames))


def analysed(run, start, end):
    return sum(start <= time - START_S < end for time in run.frames)


@pytest.mark.parametrize(
    "sub",
    [
        {"shape": "sub"},
        {"shape": "squeezed", "fps": 5, "codec": "mjpeg"},
        {"shape": "barred"},
    ],
    ids=str,
)
def test_a_brief_visit_by_a_small_face_wakes_the_main_stream(stream, sub):
    run = watched(stream("main"), stream(**sub))
    assert_carl_is_named_in_place(run)
    assert (analysed(run, 3, 15), run.notices) == (0, [])
    assert run.decoded < 7 * FPS
    assert not run.crops[-1].faces


@pytest.mark.parametrize(("main_delay", "sub_delay"), [(0, 2), (2, 0)])
def test_either_stream_may_be_late(stream, main_delay, sub_delay):
    run = watched(Broadcast(stream("main"), main_delay), Broadcast(stream("sub"), sub_delay))
    assert_carl_is_named_in_place(run)
    assert analysed(run, 5, 15) == 0


def test_a_walk_up_to_the_camera_does_not_hide_that_the_sub_stream_is_late(tmp_path):
    """The first face shows in the main stream just as the walk begins in the sub-stream."""
    images = list(porch(""))
    for number in range(60, 80):
        images[number][100:260, 4 * number : 4 * number + 60] = 0
    images[80:90] = images[185:195]
    images[190:200] = images[:10]  # the second visit ends at a key frame
    main, sub = (
        film(tmp_path / f"{shape}.mp4", map(SHAPES[shape], images), rate=FPS, **keyed(FPS))
        for shape in ("main", "sub")
    )
    run = watched(main, Broadcast(sub, delay_s=2))
    assert any(crops.faces and crops.time - START_S >= ARRIVES_S for crops in run.crops)


@pytest.mark.parametrize("weather", WEATHERS)
def test_weather_lets_it_sleep_and_hides_nobody(stream, weather):
    run = watched(stream("main", weather), stream("sub", weather))
    assert named(matched(estimated(run.crops), [carl()], fitter().method)) == {"Carl"}
    assert analysed(run, 11, 16) <= 3  # key frames


def test_motion_behind_a_mask_wakes_nothing(stream):
    run = watched(stream("main"), stream("sub"), masks=[[0, 0, 0.5, 1]])
    assert analysed(run, 3, SECONDS) == 0


@pytest.mark.parametrize(
    ("sub", "problem"),
    [
        ({"shape": "sub", "seed": 1}, "does not show the same scene"),
        ({"shape": "cropped"}, "only the middle"),
        ({"shape": "sub", "fps": 1}, "under 2 frames a second"),
    ],
    ids=str,
)
def test_a_sub_stream_that_could_miss_someone_is_not_relied_on(stream, sub, problem):
    run = watched(stream("main"), stream(**sub))
    assert_carl_is_named_in_place(run)
    assert analysed(run, 10, 15) >= 40
    assert [problem in notice for notice in run.notices] == [True]


def test_a_visit_is_seen_when_the_sub_stream_falls_silent_just_before_it(stream):
    assert_carl_is_named_in_place(
        watched(stream("main"), Broadcast(stream("sub"), silent=(ARRIVES_S - 0.1, SECONDS)))
    )


def test_a_slow_main_stream_is_not_taken_for_a_silent_one(stream):
    run = watched(stream("main", fps=1), stream("sub"))
    assert analysed(run, 5, 15) == 0


def test_held_packets_are_bounded_however_rare_the_key_frames(stream, monkeypatch):
    main, sizes, add = stream("main", "rain", key_s=100), [], reader.HeldPackets.add
    limit = main.stat().st_size // 20
    monkeypatch.setattr(reader, "MAX_HELD_BYTES", limit)
    monkeypatch.setattr(reader.HeldPackets, "add", lambda s, a: add(s, a) or sizes.append(s.bytes))
    run = watched(main, stream("sub", "rain"))
    assert limit < max(sizes) < 1.2 * limit
    assert named(matched(estimated(run.crops), [carl()], fitter().method)) == {"Carl"}


VISITS_S = 12.4, 24.4, 36.4  # each lasts 1.3 s
LONG_S = 42


def as_it_is(image, number):
    return image


def stuck(image, number):
    return _empty_porch()


def stuck_under_a_clock(image, number):
    text = f"12:00:{number // FPS:02}"
    return cv2.putText(stuck(image, number).copy(), text, (10, 24), 0, 0.7, (255,) * 3, 2)


def stuck_and_noisy(image, number):
    return noisy(stuck(image, number), number)


def noisy(image, number):
    return cv2.add(image, _noise()[number % 7], dtype=cv2.CV_8U)


def stuck_on_a_face(image, number):
    image = stuck(image, number).copy()
    image[100:244, 300:476] = woman()
    return image


def with_a_small_photo(image, number):
    image = image.copy()
    image[20:85, 480:560] = cv2.resize(woman(), (80, 65), interpolation=cv2.INTER_AREA)
    return image


def captioned(image, number):
    return cv2.rectangle(image.copy(), (400, 20), (600, 70), (255,) * 3, cv2.FILLED)


def stuck_and_blinking(image, number):
    return (captioned if number % 10 < 5 else as_it_is)(stuck(image, number), number)


def noisy_until_stuck(image, number):
    return noisy(image, number) if number < 15 * FPS else stuck(image, number)


def black(image, number):
    return image * 0


def elsewhere(image, number):
    return image[::-1, ::-1]


@cache
def _empty_porch():
    return next(porch(""))


@cache
def _noise():
    return np.random.default_rng(0).normal(0, 4, (7, 360, 640, 1)).repeat(3, 3).astype("i2")


@pytest.fixture(scope="module")
def spoilt(tmp_path_factory):
    """A stream of three visits, whose pictures are spoilt between two times."""
    visit = list(porch(""))[round(ARRIVES_S * FPS) :][:13]

    @cache
    def spoilt(shape, spoil=as_it_is, start=6, end=LONG_S, visits=VISITS_S):
        images = [_empty_porch()] * (LONG_S * FPS)
        for first in (round(time * FPS) for time in visits):
            images[first : first + len(visit)] = visit
        images = (spoil(im, n) if start <= n / FPS < end else im for n, im in enumerate(images))
        path = tmp_path_factory.mktemp("spoilt") / f"{shape}.mp4"
        return Broadcast(film(path, map(SHAPES[shape], images), rate=FPS, **keyed(2 * FPS)))

    return spoilt


def visits_seen(run):
    times = [crops.time - START_S for crops in run.crops if any(f.seen for f in crops.faces)]
    return [start for start in VISITS_S if any(start - 0.1 < t < start + 1.4 for t in times)]


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (stuck, "sub-stream is frozen"),
        (stuck_under_a_clock, "sub-stream is frozen"),
        (stuck_and_noisy, "sub-stream is frozen"),
        (black, "the same scene"),
        (elsewhere, "the same scene"),
    ],
)
def test_a_sub_stream_that_goes_blind_hides_no_visit_and_is_told_of(spoilt, spoil, problem):
    run = watch(pipeline(), spoilt("main"), spoilt("sub", spoil), LONG_S - 1)
    assert visits_seen(run) == [*VISITS_S]
    assert [problem in notice for notice in run.notices] == [True]
    assert analysed(run, 28, 33) >= 40


def test_a_frozen_sub_stream_is_noticed_even_if_packets_do_not_grow(spoilt, monkeypatch):
    """As at a constant bit rate. Only the key frames that are compared can show it."""
    monkeypatch.setattr(freezing, "LIMITS", replace(freezing.LIMITS, surge_factor=np.inf))
    main = spoilt("main", visits=(15, 16.3, 17.6, 18.9, 20.2, 21.5, VISITS_S[-1]))
    run = watch(pipeline(), main, spoilt("sub", stuck), LONG_S - 1)
    assert VISITS_S[-1] in visits_seen(run)
    assert ["sub-stream is frozen" in notice for notice in run.notices] == [True]


def test_a_sub_stream_that_thaws_is_relied_on_again(spoilt):
    run = watch(pipeline(), spoilt("main"), spoilt("sub", stuck, end=20), LONG_S - 1)
    assert (visits_seen(run), run.notices[1:]) == ([*VISITS_S], [""])
    assert analysed(run, 30, 33) <= 1


def test_the_sub_stream_stands_in_for_a_frozen_main_stream(spoilt):
    run = watch(
        pipeline(), spoilt("main", stuck_under_a_clock, start=0), spoilt("main"), LONG_S - 1
    )
    assert visits_seen(run) == [*VISITS_S[1:]]
    assert ["main stream is frozen" in notice for notice in run.notices] == [True]


def test_the_visit_that_shows_the_main_stream_to_be_frozen_is_seen(spoilt):
    sub = spoilt("main", visits=(12.4, 13.7, 15))
    run = watch(pipeline(), spoilt("main", stuck_under_a_clock, start=0), sub, 20)
    assert any(face.seen for crops in run.crops for face in crops.faces)


def with_motion_test():
    """A pipeline that takes a face for a photo only if it does not move."""
    stages = pipeline()

    def capture(name, camera):
        return Capture(name, camera, stages.recogniser.finder, liveness=LivenessCheck(None))

    return SimpleNamespace(sub_stream_networks=stages.sub_stream_networks, capture=capture)


def test_a_face_in_a_frozen_main_stream_is_not_taken_for_a_photo(spoilt):
    main = spoilt("main", stuck_on_a_face)
    run = watch(with_motion_test(), main, spoilt("sub", visits=()), 20)
    verdicts = {face.liveness for crops in run.crops for face in crops.faces}
    assert verdicts and "picture" not in verdicts
    assert ["main stream is frozen" in notice for notice in run.notices] == [True]


@pytest.mark.parametrize("delay_s", [0, 2])
def test_a_photo_that_both_streams_show_is_still_taken_for_one(spoilt, delay_s):
    main, sub = (spoilt(shape, stuck_on_a_face) for shape in ("main", "sub"))
    run = watch(with_motion_test(), main, replace(sub, delay_s=delay_s), 20)
    assert ([face.liveness for face in run.crops[-1].faces], run.notices) == (["picture"], [])


def test_a_photo_that_is_too_small_for_the_sub_stream_freezes_nothing(spoilt):
    main = spoilt("main", with_a_small_photo, visits=())
    run = watch(with_motion_test(), main, spoilt("sub", visits=()), 20)
    assert run.notices == []
    assert "picture" in {face.liveness for crops in run.crops for face in crops.faces}


@pytest.mark.parametrize("which", ["main", "sub"])
def test_a_caption_in_one_stream_freezes_neither(spoilt, which):
    streams = {"main": spoilt("main"), "sub": spoilt("sub")}
    streams[which] = spoilt(which, captioned, start=20, end=32)
    run = watch(pipeline(), *streams.values(), LONG_S - 1)
    assert (visits_seen(run), run.notices) == ([*VISITS_S], [])


def test_a_patch_that_blinks_in_a_frozen_sub_stream_does_not_shift_the_blame(spoilt):
    run = watch(pipeline(), spoilt("main"), spoilt("sub", stuck_and_blinking), LONG_S - 1)
    assert visits_seen(run) == [*VISITS_S]
    assert ["sub-stream is frozen" in notice for notice in run.notices] == [True]


def test_a_sub_stream_that_loses_its_grain_is_checked_at_every_key_frame(spoilt, monkeypatch):
    """The visit falls between two of the usual checks, and packets do not grow."""
    monkeypatch.setattr(freezing, "LIMITS", replace(freezing.LIMITS, surge_factor=np.inf))
    main, sub = spoilt("main", visits=(27.4,)), spoilt("sub", noisy_until_stuck, start=0, visits=())
    run = watch(pipeline(), main, sub, LONG_S - 1)
    assert any(face.seen for crops in run.crops for face in crops.faces)


def test_a_camera_with_nothing_left_but_a_frozen_main_stream_is_down(spoilt):
    main, sub = spoilt("main", stuck_under_a_clock, start=0), replace(spoilt("main"), ends_s=20)
    up, down = watch(pipeline(), main, sub, 22).states
    assert (up.up, down.up, "frozen" in down.reason) == (True, False, True)


@pytest.mark.parametrize("main", [stuck, stuck_under_a_clock, stuck_and_noisy])
def test_a_still_scene_raises_no_alarm_and_wakes_nothing(spoilt, main):
    run = watch(pipeline(), spoilt("main", main, start=0), spoilt("sub", stuck), LONG_S - 1)
    assert (run.notices, analysed(run, 5, LONG_S)) == ([], 1)
    assert run.decoded < 4 * FPS


@pytest.mark.parametrize("stall_s", [3, 7])
def test_a_capture_that_falls_behind_invents_nothing(spoilt, stall_s):
    """It stalls just before a visit ends, and the frames that show the end come too late."""
    stays = tuple(np.arange(8, 19, 1.3))
    main, sub = (spoilt(shape, visits=stays) for shape in ("main", "sub"))
    run = watch(pipeline(), main, sub, LONG_S - 1, stall=(19.3, 19.3 + stall_s))
    seen = [crops.time - START_S for crops in run.crops if any(f.seen for f in crops.faces)]
    assert 19 < max(seen) < stays[-1] + 1.4
    assert (run.crops[-1].faces, run.notices) == ((), [])


@pytest.mark.parametrize("has_sub", [True, False])
def test_two_visits_are_not_joined_when_the_frames_between_them_are_dropped(spoilt, has_sub):
    visits = *np.arange(8, 19, 1.3), 23, 24.3
    main, sub = (spoilt(shape, visits=visits) for shape in ("main", "sub"))
    run = watch(pipeline(), main, sub if has_sub else None, 27, stall=(19.3, 23.5))
    before, after = (
        {f.id for crops in run.crops if (crops.time - START_S > 21) == late for f in crops.faces}
        for late in (False, True)
    )
    assert before and after and not before & after
