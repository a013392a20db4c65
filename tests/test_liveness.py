"""A picture is not a person, and a person is not taken for a picture."""

import cv2
import numpy as np
import pytest

from harness.commands import in_process, streamrec
from harness.studio import carl, estimated, images_of, man, matched, pipeline, room, story, woman
from harness.video import film
from streamrec.adapters.model_files import MINIFASNET, NAMING_MODELS
from streamrec.config import Camera, Config
from streamrec.pipeline import StageFactory
from streamrec.protocol.messages import TrackletCrop, View
from streamrec.publishing.ledger import Ledger
from streamrec.stages.geometry import TEMPLATE
from streamrec.stages.liveness import STILL_PER_MOVE_S, STILL_S, LivenessCheck
from streamrec.stages.recogniser import Frame
from streamrec.video.pictures import StillPicture

BOX = (24, 24, 64, 64)
LANDMARKS = TEMPLATE.astype(np.float32)


def pattern(shift=0.0):
    """Stands for a sharp, colourful face, so many pixels to the right."""
    noise = np.random.default_rng(0).normal(size=(112, 112, 3))
    image = 128 + 160 * cv2.GaussianBlur(noise, (0, 0), 1.5)
    return cv2.warpAffine(image, np.float32([[1, 0, shift], [0, 1, 0]]), (112, 112))


def swaying(count):
    return [pattern(number % 4 / 2) for number in range(count)]


def filmed(images, noise=2):
    random = np.random.default_rng(1)
    noisy = (image + random.normal(0, noise, (*image.shape[:2], 1)) for image in images)
    return [np.clip(image, 0, 255).astype(np.uint8) for image in noisy]


def grey(image):
    return image.mean(axis=2, keepdims=True).repeat(3, axis=2)


def verdicts(images, scores=None, step=0.1, break_at=None, box=BOX):
    """Their initials. `scores` are the network's for each image, of which the last repeats."""
    check = LivenessCheck(scores and (lambda *_: scores[min(number, len(scores) - 1)]))
    initials = ""
    for number, image in enumerate(images):
        breaks = int(break_at is not None and number >= break_at)
        face = TrackletCrop(0, box, True, breaks, View(image, LANDMARKS, 1))
        (judged,) = check.judge(Frame(number * step, StillPicture(image)), (face,))
        assert (judged.view is None) == (judged.liveness == "picture")
        initials += judged.liveness[0]
    return initials


WALLS = {
    "by day": lambda image, _: image,
    "by night": lambda image, _: grey(image) / 3,
    "in changing light": lambda image, n: image * (1 + np.sin(n) / 3),
    "under a shadow": lambda image, n: (
        image * (0.8 + np.tanh(np.arange(112) / 9 - n / 3) / 5)[:, None]
    ),
    "behind a passer-by": lambda image, n: np.where(
        abs(np.arange(112) - 3 * n)[:, None] < 9, 40, image
    ),
}


@pytest.mark.parametrize("wall", WALLS)
def test_a_face_that_never_moves_is_a_picture(wall):
    found = verdicts(filmed((WALLS[wall](pattern(), n) for n in range(40)), noise=4))
    assert found == "u" * round(10 * STILL_S) + "p" * (40 - round(10 * STILL_S))


def covered(columns):
    image = pattern()
    image[:, columns] = 40
    return image


@pytest.mark.parametrize("lost", [False, True])
def test_a_picture_stays_one_when_someone_passes_close_in_front_of_it(lost):
    """What is left in view gets a box of its own, which jumps about."""
    left, right = (
        (covered(slice(0, 60)), (56, 30, 36, 50)),
        (covered(slice(50, 112)), (20, 30, 36, 50)),
    )
    steps = [(pattern(), BOX)] * 4 + [left] * 4 + [right, left, right, (pattern(), BOX)]
    check, found = LivenessCheck(None), []
    images, boxes = zip(*steps, strict=True)
    for second, (image, box) in enumerate(zip(filmed(images), boxes, strict=True)):
        frame = Frame(second, StillPicture(image))
        if lost and second == 11:
            check.judge(frame, ())
        face = TrackletCrop(int(lost and second == 11), box, True, 0, View(image, LANDMARKS, 1))
        found.append(check.judge(frame, (face,))[0].liveness)
    assert set(found[3:]) == {"picture"}


def hall(time, face_px=0.0, shake_px=0.0, zoom=1.0, blur=0.5, web=0.0):
    """A patterned wall around HALL_BOX, whose contents may have moved by themselves."""
    noise = np.random.default_rng(2).normal(size=(240, 360, 3))
    image = 110 + 200 * cv2.GaussianBlur(noise, (0, 0), 2.5)
    image[110:198, 136:224] = pattern(face_px)[12:100, 12:100]
    strands = np.sin((np.arange(360) + np.arange(240)[:, None] / 3 + 3 * np.sin(4 * time)) / 3)
    image += web * strands.clip(0)[..., None] ** 4
    matrix = cv2.getRotationMatrix2D((0, 240), 0, zoom)
    matrix[:, 2] += shake_px * np.sin([17 * time, 29 * time])
    return cv2.GaussianBlur(cv2.warpAffine(image, matrix, (360, 240)), (0, 0), blur)


HALL_BOX = (148, 122, 64, 64)
UPSETS = {
    "a tremor": lambda t, **face: hall(t, shake_px=0.4, **face),
    "a shake": lambda t, **face: hall(t, shake_px=5, **face),
    "a cobweb": lambda t, **face: hall(t, web=70, **face),
    "a hunt for focus by night": lambda t, **face: (
        grey(hall(t, zoom=1 + np.sin(6 * t) / 200, blur=2 + np.sin(3 * t), **face)) * 0.7
    ),
}


@pytest.mark.parametrize("upset", UPSETS)
def test_a_move_counts_only_if_the_surroundings_do_not_share_it(upset):
    times = np.arange(20) * 0.2
    portrait = verdicts(filmed(map(UPSETS[upset], times)), step=0.2, box=HALL_BOX)
    assert "l" not in portrait and portrait.endswith("p")
    person = filmed(UPSETS[upset](t, face_px=4 * t) for t in times[:6])
    assert verdicts(person, step=0.2, box=HALL_BOX).endswith("l")


def test_a_third_of_a_pixel_is_movement():
    assert verdicts(filmed([pattern(), pattern(), pattern(0.3)])) == "uul"


def test_a_picture_that_was_jolted_once_does_not_stay_a_person():
    found = verdicts(filmed([pattern()] + [pattern(1)] * 30), step=1)
    assert found.count("l") == STILL_PER_MOVE_S and found.endswith("p")


def test_someone_who_has_moved_about_may_fall_asleep():
    assert "p" not in verdicts(filmed(swaying(8) + [pattern()] * 30), step=10)


def test_a_sleeper_who_stirs_is_a_person_but_one_jolt_does_not_revive_a_picture():
    assert verdicts(filmed([pattern()] * 5 + [pattern(1)] * 3), step=1).endswith("ppppp")
    assert verdicts(filmed([pattern()] * 5 + swaying(7)), step=1).endswith("pll")


@pytest.mark.parametrize(
    "scores, expected",
    [
        ([0.9], "ulllllllllll"),
        ([0.11], "uuuuuullllll"),
        ([0.05], "uuuuuuuuuppp"),
        ([0], "uuuuuppppppp"),
        ([1, 0], "uuuuuuuuuppp"),
    ],
)
def test_scores_are_pooled(scores, expected):
    assert verdicts(filmed(swaying(12)), scores) == expected


@pytest.mark.parametrize(
    "change",
    [
        grey,
        lambda image: grey(image) * [1.1, 0.8, 1.0],
        lambda image: image / 4,
        lambda image: cv2.GaussianBlur(image - 128, (0, 0), 5) * 3 + 128,
    ],
    ids=["grey", "tinted", "dark", "blurred"],
)
def test_the_network_is_not_believed_where_it_cannot_tell(change):
    found = verdicts(filmed(map(change, swaying(14)), noise=0), [0])
    assert "p" not in found and found.endswith("l")


@pytest.mark.parametrize(("gap", "is_checked"), [(-8, False), (8, True)])
def test_a_face_that_touches_a_picture_is_not_checked(gap, is_checked, monkeypatch):
    monkeypatch.setattr("streamrec.stages.liveness.is_framed", lambda *_: False)
    check = LivenessCheck(lambda _, face, __: float(face.x < 10))
    for number, image in enumerate(filmed(swaying(15))):
        boxes = enumerate([(4, 24, 44, 44), (48 + gap, 24, 44, 44)])
        faces = tuple(TrackletCrop(n, box, True, 0, View(image, LANDMARKS, 1)) for n, box in boxes)
        face, picture = check.judge(Frame(number / 10, StillPicture(image)), faces)
    assert (face.liveness, face.checked, picture.liveness) == ("live", is_checked, "picture")


def test_a_phone_that_takes_a_live_face_s_place_is_judged_afresh():
    assert verdicts(filmed(swaying(14)), [1, 1, 0], break_at=4) == "ulll" + "u" * 5 + "p" * 5


@pytest.mark.parametrize("scores", [None, [0.01] * 40 + [0.9]])
def test_four_seconds_of_frozen_frames_make_nobody_a_picture(scores):
    first, *rest = filmed(swaying(5))
    found = verdicts([first] * 40 + rest, scores)
    assert "p" not in found and found.endswith("l")


def test_a_frame_that_repeats_for_ever_is_a_picture():
    assert verdicts(filmed([pattern()]) * 55).endswith("p")


def in_a_rim(number, rim_moves):
    """A face by night in HALL_BOX, that sways. So does the bright card around it, or it stays."""
    sway = np.float32([[1, 0, 3 * np.sin(number)], [0, 1, 3 * np.sin(number * 0.7)]])
    card, face = np.zeros((2, 240, 360, 3))
    card[100:210, 130:230] = 150
    face[122:186, 154:206] = grey(pattern())[24:88, 30:82] - 128
    card = cv2.warpAffine(card, sway, (360, 240)) if rim_moves else card
    return 30 + card + cv2.warpAffine(face, sway, (360, 240))


def test_by_night_a_rim_that_moves_with_the_face_is_a_print_and_a_fixed_one_is_a_window():
    held_up, window = (
        verdicts(filmed(in_a_rim(n, moves) for n in range(40)), [0], box=HALL_BOX)
        for moves in (True, False)
    )
    assert "l" not in held_up and held_up.endswith("p")
    assert "p" not in window and window[3] == "l"


@pytest.fixture(scope="module")
def checked():
    checking = StageFactory(Config())
    checking.recogniser.finder = pipeline().recogniser.finder

    def reports(images, **settings):
        capture = checking.capture("door", Camera(source="-", **settings))
        frames = (Frame(n / 10, StillPicture(image)) for n, image in enumerate(images))
        crops = [message for frame in frames for message in capture.handle(frame)]
        return matched(estimated(crops), [carl()], pipeline().recogniser.method)

    return reports


def test_a_moving_face_is_named_at_once(checked):
    assert next(r.time for r in checked(man()[:18:3]) if r.type == "identified") <= 0.3


def test_a_verdict_says_whether_the_face_was_shown_to_be_alive(checked, minifasnet, data):
    def flags(images, **settings):
        reports = checked(images, bodies=False, **settings)
        return [report.checked for report in reports if report.type in ("identified", "unknown")]

    images = images_of(data / "clips/signers/signer1/help.mkv")[:45:3]
    assert flags(images) == [True]
    assert flags(filmed(map(grey, images))) == flags(images, liveness=False) == [False]
    in_a_bezel = [cv2.copyMakeBorder(image, *[40] * 4, cv2.BORDER_CONSTANT) for image in images]
    assert flags(in_a_bezel) == [False]  # a television, whose bezel the network does not see
    in_a_doorway = [image[:-40] for image in in_a_bezel]
    assert flags(in_a_doorway) == [True]


def test_without_the_network_no_face_counts_as_checked():
    check = LivenessCheck(None)
    for number, image in enumerate(filmed(swaying(4))):
        face = TrackletCrop(0, BOX, True, 0, View(image, LANDMARKS, 1))
        (judged,) = check.judge(Frame(number / 10, StillPicture(image)), (face,))
    assert (judged.liveness, judged.checked) == ("live", False)


def test_portraits_are_nobody_present_and_no_strangers(checked):
    wall = filmed([grey(room((man()[0], 0, 0), (woman(), 176, 0), size=(352, 144)))] * 40)
    reports, ledger = checked(wall), Ledger("run")
    events = [e for report in reports for e in ledger.publish(report) if hasattr(e, "track")]
    told = [event.type for event in events if event.type != "score"]
    assert told == ["appeared"] * 2 + ["spoof", "left"] * 2
    assert events[-1].spoof and ledger.heartbeat(4).present == ()
    assert any("Carl" in line for line in story(checked(wall[:5], liveness=False)))


def swayed(image, pixels):
    """Its middle moves, and its top and sides stay, or it would be the camera that moved."""
    height, width = image.shape[:2]
    middle, image = np.s_[height // 8 :, width // 8 : -width // 8], image.copy()
    image[middle] = np.roll(image, pixels, axis=1)[middle]
    return image


@pytest.mark.parametrize("name, verdict", [("F1", "spoof"), ("F2", "spoof"), ("T1", "unknown")])
def test_the_network_tells_what_is_held_up(checked, minifasnet, data, name, verdict):
    image = cv2.imread(str(data / f"held-up/image_{name}.jpg"))
    reports = checked([swayed(image, 2 * number) for number in range(13)])
    assert kinds(reports) == {verdict}


def kinds(reports):
    return {report.type for report in reports} & {"spoof", "unknown", "identified"}


@pytest.mark.parametrize("clip", ["p0002/01", "p0008/04", "p0016/05"])
def test_a_print_that_is_held_up_gets_no_verdict(checked, minifasnet, data, clip):
    assert kinds(checked(images_of(data / f"prints/print/{clip}.mp4"), bodies=False)) == {"spoof"}


@pytest.mark.parametrize("signer", ["signer2", "signer4", "signer5"])
def test_someone_behind_a_window_is_a_person(checked, minifasnet, data, signer):
    images = images_of(min((data / "clips/signers" / signer).iterdir()))[:60:3]
    doors = np.full_like(images, 40)
    doors[:, 20:250, 225:425] = np.array(images)[:, 20:250, 225:425]
    assert kinds(checked(filmed(doors), bodies=False)) == {"unknown"}


def test_a_photo_is_named_but_a_video_of_it_is_not(gallery, tmp_path):
    cv2.imwrite(str(photo := tmp_path / "carl.png"), man()[0])
    video = film(tmp_path / "carl.mp4", [man()[0]] * 120)
    of_photo, of_video = (in_process("replay", "-g", gallery, file) for file in (photo, video))
    assert '"identified"' in of_photo.stdout
    assert '"type": "spoof"' in of_video.stdout and "Carl" not in of_video.stdout


def test_without_its_model_it_says_so_and_still_names_people(models, gallery, clip, tmp_path):
    for model in NAMING_MODELS:
        (tmp_path / model.file).symlink_to(models / model.file)
    run = streamrec("replay", "-g", gallery, clip, env={"STREAMREC_MODELS": tmp_path})
    assert MINIFASNET.file in run.stderr and "`streamrec models`" in run.stderr
    assert "Carl" in run.stdout
