"""People are followed by their bodies, with the real networks and the default settings."""

import json
import struct
from functools import cache
from itertools import cycle, islice
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from harness.commands import in_process, streamrec
from harness.studio import images_of, man, person
from harness.video import film
from streamrec import Pipeline
from streamrec.adapters.model_files import MINIFASNET, NAMING_MODELS, REID, YOLOX
from streamrec.config import Camera, Config
from streamrec.errors import StreamrecError
from streamrec.pipeline import StageFactory
from streamrec.pipeline.footage import recognise
from streamrec.protocol.events import CameraChanged
from streamrec.publishing.ledger import Ledger
from streamrec.recognisers.bodies import BodyNetworks
from streamrec.replay.expectation import Expectation
from streamrec.stages.bodies import BodyDetection, BodyTracker
from streamrec.stages.figure import FIGURES
from streamrec.stages.geometry import Rect
from streamrec.stages.motion import WatchedArea
from streamrec.stages.recogniser import Frame
from streamrec.video.pictures import StillPicture

pytestmark = pytest.mark.usefixtures("body_models", "minifasnet")


@cache
def stages():
    return StageFactory(Config())


def reports_of(images, people=(), step=0.1, **settings):
    capture, crops = stages().capture("door", Camera(source="-", **settings)), []
    for number, image in enumerate(images):
        crops += capture.handle(Frame(number * step, StillPicture(np.ascontiguousarray(image))))
    crops.append(CameraChanged(time=number * step, camera="door", up=False, reason="ended"))
    matcher = stages().matcher("run", people)
    return list(recognise(crops, stages().estimator(), matcher, Ledger("run")))


def of_type(kind, reports):
    return [report for report in reports if report.type == kind]


def endings(reports):
    return [end.name or end.verdict for end in of_type("exited", reports)]


def to_and_fro(images, count):
    return list(islice(cycle(images + images[-2:0:-1]), count))


def hooded(image):
    """A signer, with his head covered."""
    return cv2.ellipse(image.copy(), (320, 110), (75, 95), 0, 0, 360, (50, 40, 40), cv2.FILLED)


@pytest.fixture(scope="module")
def corridor(data):
    """Ten frames a second. A woman stands for 5 s, and then walks out under the camera."""
    images = images_of(data / "bodies/corridor.avi")
    return [images[round(2.5 * number)] for number in range(130)]


@pytest.fixture(scope="module")
def signers(data):
    clips = "signer1/help.mkv", "signer4/night.mkv"
    return [images_of(data / "clips/signers" / clip)[::3] for clip in clips]


@pytest.fixture(scope="module")
def sam(data):
    return person(1, "Sam", data / "clips/signers/signer1/again.mkv")


def test_seven_people_who_cross_a_room_from_behind_are_seven_faceless_visits(data):
    video = data / "bodies/from-behind.mp4"
    lines = in_process("replay", "--type", "entered", "--type", "exited", video).stdout.splitlines()
    ends = [event for event in map(json.loads, lines) if event["type"] == "exited"]
    assert sorted(end["visit"] for end in ends) == [1, 2, 3, 4, 5, 6, 7] and len(lines) == 14
    assert {(end["verdict"], end["name"], end["direction"]) for end in ends} == {
        ("faceless", None, None)
    }
    assert all(1 < end["last_seen"] - end["first_seen"] < 7 for end in ends)


def test_visits_can_be_expected_of_a_replay(gallery, clip, tmp_path):
    lines = in_process("replay", "-g", gallery, "--type", "exited", clip).stdout
    (expected := tmp_path / "expected.jsonl").write_text(lines)
    streamrec("replay", "-g", gallery, "--expect", expected, clip)
    expected.write_text(lines.replace("Carl", "Karl"))
    with pytest.raises(StreamrecError, match='exited: name: expected "Karl", got "Carl"'):
        Expectation(expected).verify([], [json.loads(lines)])


def test_a_pipeline_gives_visits_if_it_is_asked(gallery):
    with Pipeline(gallery=gallery, visits=True) as pipeline:
        events = [e for n, image in enumerate(man()) for e in pipeline.feed(image, n / 30)]
        events += pipeline.flush()
    kinds = "entered", "appeared", "identified", "judged", "left", "exited"
    assert tuple(event.type for event in events) == kinds and endings(events) == ["Carl"]


def test_programs_that_do_not_ask_for_visits_hear_nothing_of_them(gallery, clip):
    events = [*map(json.loads, in_process("replay", "-g", gallery, clip).stdout.splitlines())]
    assert [event["type"] for event in events[1:-1]] == ["appeared", "identified", "left"]
    assert {event["visit"] for event in events[1:-1]} == {1}


@pytest.mark.parametrize("start", range(30, 40, 3))
def test_a_change_of_light_makes_no_stranger_of_someone_who_is_named(corridor, start, tmp_path):
    cleo = person(1, "Cleo", film(tmp_path / "cleo.mp4", corridor[:30], crf="18"))
    reports = reports_of(corridor[start:], [cleo])
    assert endings(reports) == ["Cleo"] and not of_type("unknown", reports)


def test_someone_who_hides_their_face_for_a_minute_keeps_their_name(signers, sam):
    own = signers[0]
    reports = reports_of([*own, *to_and_fro([*map(hooded, own[::-1])], 600)], [sam])
    assert of_type("left", reports)[0].time < 6
    assert [event.name for event in of_type("judged", reports)] == endings(reports) == ["Sam"]


@pytest.mark.parametrize(("cover", "ending"), [(np.copy, "unknown"), (hooded, "faceless")])
def test_someone_else_in_the_same_place_gets_a_visit_of_their_own(signers, sam, cover, ending):
    reports = reports_of([*signers[0], *map(cover, to_and_fro(signers[1], 70))], [sam])
    assert endings(reports) == ["Sam", ending]
    late = [scene for scene in of_type("scene", reports) if scene.time > len(signers[0]) / 10 + 1]
    assert late and not any(visitor.name for scene in late for visitor in scene.visitors)


def test_a_small_face_does_not_take_its_name_to_the_next_in_a_queue(signers, sam):
    first, second = ([image[::2, ::2] for image in to_and_fro(own, 30)] for own in signers)
    reports = reports_of([*first, *[np.full_like(first[0], 150)] * 6, *second], [sam])
    assert endings(reports)[0] == "Sam" and endings(reports)[1:] in (["unknown"], ["unsure"])


def test_a_name_stays_on_its_body_when_the_lights_go_down_and_the_camera_turns_grey(signers, sam):
    away = to_and_fro([*map(hooded, signers[0][::-1])], 30)
    dim = [image // np.uint8([12, 5, 2]) for image in away]  # by a warm lamp
    grey = [image[..., [2, 2, 2]] for image in away]
    assert endings(reports_of([*signers[0], *away, *dim, *grey, *away], [sam])) == ["Sam"]


def test_a_blank_picture_shows_nobody(signers):
    reports = reports_of([*signers[0], *[np.zeros_like(signers[0][0])] * 100])
    (end,) = of_type("exited", reports)
    assert end.time < len(signers[0]) / 10 + 4


@pytest.mark.parametrize("leaves", [True, False])
def test_a_desk_that_fills_most_of_a_box_does_not_stand_in_for_whoever_left_it(leaves):
    def look(time, image):
        tracker.look(Frame(time, StillPicture(image)), [box], watched)

    noise = np.random.default_rng(0).integers(256, size=(40, 40, 3), dtype=np.uint8)
    there = cv2.resize(noise, (400, 400))
    gone, box = there.copy(), Rect(100, 50, 150, 300)
    gone[80:130, 130:220] = 128
    found, watched = [BodyDetection(box, 0.9)], WatchedArea(Camera(source="-"), (400, 400))
    finder = SimpleNamespace(find=lambda *_: found, appearance=lambda *_: np.ones(1, "f4"))
    tracker = BodyTracker(finder, 0)
    look(0, there)
    found.clear()  # as for a pose that the detector misses
    look(0.3, gone if leaves else there)
    assert [tracklet.lost for tracklet in tracker.tracklets] == [leaves]


def test_a_coat_that_people_walk_past_does_not_become_one_of_them(data):
    room = images_of(data / "bodies/from-behind.mp4")
    coat = images_of(data / "scenes/backs.mp4")[300][20:400, 410:550][::2, ::2]
    for image in room[330:420]:  # it hangs behind them
        behind = np.abs(image.astype(int) - room[0]).max(axis=2)[90:280, 380:450] < 25
        image[90:280, 380:450][behind] = coat[behind]
    ends = of_type("exited", reports_of(room[330:331] * 40 + room[330:420] + room[419:420] * 80))
    assert len(ends) == 3 and max(end.last_seen for end in ends) < 13


def test_a_poster_is_nobody_whatever_the_light_does_and_whoever_passes(data):
    room = images_of(data / "bodies/from-behind.mp4")[:120]
    poster = images_of(data / "scenes/backs.mp4")[300][20:400, 380:580][::2, ::2]
    for number, image in enumerate(room):
        image[60:250, 440:540] = poster
        image[:] = image * (0.6 if number // 20 % 2 else 1)
    (end,) = of_type("exited", reports_of(room + room[-1:] * 60))
    assert end.last_seen < 8


def test_a_poster_is_nobody_when_the_camera_switches_to_night_and_hunts_for_focus(data):
    wall = images_of(data / "bodies/from-behind.mp4")[0]
    wall[60:250, 440:540] = images_of(data / "scenes/backs.mp4")[300][20:400, 380:580][::2, ::2]
    night = cv2.cvtColor(cv2.cvtColor(wall, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)

    def hunting(number):
        zoom = cv2.getRotationMatrix2D((0, 0), 0, 1 + np.sin(number * 0.6) / 250)
        image = cv2.warpAffine(night, zoom, wall.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
        image = cv2.GaussianBlur(image, (0, 0), 1.2 + np.sin(number * 0.3) / 2)
        return cv2.convertScaleAbs(image, alpha=0.7 + 0.6 * 0.9**number)

    assert not endings(reports_of([wall] * 10 + [*map(hunting, range(25))]))


def test_someone_on_a_television_or_frozen_does_not_stay_for_ever(signers):
    moving = [hooded(image)[::2, ::2] for image in signers[0]]
    frozen = moving + moving[-1:] * round(FIGURES.max_still_s + 20)
    (end,) = of_type("exited", reports_of(frozen, step=1))
    assert end.time < len(moving) + FIGURES.max_still_s + 5
    on_air = to_and_fro(moving, round(FIGURES.max_in_place_s) + 60)
    (end,) = of_type("exited", reports_of(on_air, step=1))
    assert FIGURES.max_in_place_s < end.time < FIGURES.max_in_place_s + 30


@pytest.mark.parametrize(
    ("doorway", "direction"),
    [
        ({"line": [[0, 0.9], [1, 0.9]], "inside": [0.5, 1]}, "in"),
        ({"line": [[0, 0.9], [1, 0.9]], "inside": [0.5, 0]}, "out"),
        ({"line": [[0, 0.9], [0.3, 0.9]], "inside": [0.5, 1]}, None),
        ("out", "out"),
    ],
)
def test_a_doorway_gives_a_visit_its_direction(corridor, doorway, direction):
    (end,) = of_type("exited", reports_of(corridor[50:], doorway=doorway))
    assert end.direction == direction


def test_masks_apply_to_bodies_and_a_camera_can_go_without(data):
    walk = images_of(data / "bodies/from-behind.mp4")[:100]
    assert endings(reports_of(walk)) == ["faceless"]
    assert not endings(reports_of(walk, masks=[[[0.2, 0], [1, 0], [1, 1], [0.2, 1]]]))
    assert not endings(reports_of(walk, bodies=False)) and not reports_of(walk, min_face=90)[1:]


def test_a_small_face_is_found_at_its_head_however_much_moves(corridor):
    def shaken(number, image):
        wide = np.full((1080, 1920, 3), 20 + 30 * (number % 8), np.uint8)
        wide[300:708, 640:1184] = cv2.resize(image, (544, 408), interpolation=cv2.INTER_AREA)
        return wide

    # Her looks change with the exposure after the first frame, which must not end her face's track.
    images = [shaken(*each) for each in enumerate(corridor[:30])]
    assert not of_type("appeared", reports_of(images, bodies=False))
    (face,) = of_type("appeared", reports_of(images))
    assert face.box[2] <= 24


def test_an_export_that_takes_only_one_size_serves_too(models, corridor, tmp_path):
    export = (models / YOLOX.file).read_bytes()
    for cells in 52, 26, 13:
        free, fixed = (struct.pack("<3q", 1, 85, count) for count in (-1, cells**2))
        export = export.replace(free, fixed, 1)
    (path := tmp_path / YOLOX.file).write_bytes(export)
    picture = StillPicture(corridor[20])
    ours, theirs = (
        BodyNetworks(file, models / REID.file, "auto").find(picture, (0, 0, 640, 480), 0.6)[0].box
        for file in (models / YOLOX.file, path)
    )
    assert 0.8 < ours.overlap(theirs) < 1


def test_without_the_models_it_says_so_and_goes_by_faces(models, gallery, clip, tmp_path):
    for model in *NAMING_MODELS, MINIFASNET:
        (tmp_path / model.file).symlink_to(models / model.file)
    options = "-g", gallery, "--type", "exited"
    run = streamrec("replay", *options, clip, env={"STREAMREC_MODELS": tmp_path})
    assert YOLOX.file in run.stderr and "`streamrec models`" in run.stderr
    assert json.loads(run.stdout)["name"] == "Carl"
