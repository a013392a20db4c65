"""The paper's recogniser, from its parts to the commands."""

import cmath
import json
import re
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from harness.commands import in_process, names, replay, streamrec
from harness.degrade import read
from harness.studio import crops_of, estimated, fitter, matched, named, person, pipeline, reports_of
from harness.video import film
from streamrec import recognisers
from streamrec.config import Config, load
from streamrec.evaluation.calibration import faultless
from streamrec.evaluation.plan import Labelled, Plan
from streamrec.evaluation.study import gather
from streamrec.evaluation.trials import compare_all, ranked_first, run, tally
from streamrec.protocol.codec import decode, encode
from streamrec.protocol.events import Identified, Scene, Unknown
from streamrec.protocol.messages import Crops, View
from streamrec.recognisers import classic
from streamrec.recognisers.classic import PixelObserver
from streamrec.recognisers.heads import HeadFinder, Patch, Place, track_nose, turn
from streamrec.stages.tracker import FACE_RULES
from streamrec.stages.views import take_view
from streamrec.video.pictures import StillPicture

CLASSIC = "--recogniser", "classic"
CRISP = {"rate": 30, "crf": "15", "preset": "ultrafast"}


@pytest.fixture(scope="module")
def portrait(footage):
    return cv2.resize(cv2.imread(str(footage.woman)), (256, 300), interpolation=cv2.INTER_AREA)


@pytest.fixture(scope="module")
def head(portrait):
    return only_face(HeadFinder(), portrait)


def only_face(finder, image):
    picture = StillPicture(image)
    (found,) = finder.scan(picture, (0, 0, *picture.size), 30)
    (face,) = finder.follow(picture, None, found.box)
    return face


def moved(image, shift=0j, roll=0.0, about=0j):
    matrix = cv2.getRotationMatrix2D((about.real, about.imag), -np.degrees(roll), 1)
    matrix[:, 2] += shift.real, shift.imag
    return cv2.warpAffine(image, matrix, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def test_a_clear_face_is_sure_and_lies_where_yunet_puts_it(portrait, head):
    theirs = only_face(pipeline().recogniser.finder, portrait)
    assert head.score >= FACE_RULES.confirm_score
    assert head.box.overlap(theirs.box) > 0.7
    assert np.abs(head.landmarks - theirs.landmarks).max() < 0.12 * theirs.box.width


@pytest.mark.parametrize("roll", [-0.4, -0.15, 0.15, 0.4])
def test_the_landmarks_lean_with_the_head(portrait, head, roll):
    leaning = StillPicture(moved(portrait, roll=roll, about=head.box.centre))
    (face,) = HeadFinder().follow(leaning, None, head.box)
    before, after = (complex(*(f.landmarks[1] - f.landmarks[0])) for f in (head, face))
    assert cmath.phase(after / before) == pytest.approx(roll, abs=0.07)


def test_a_head_faces_away_from_the_side_with_more_edges(portrait, head):
    half = head.patch.pixels.copy()
    half[:, 56:] = 128
    right, left = (turn(Patch(head.patch.place, p)) for p in (half, half[:, ::-1].copy()))
    assert right > 0.2
    assert left == pytest.approx(-right, abs=0.01)
    assert turn(head.patch) == 0


@pytest.mark.parametrize("shift", [0j, 3.5 - 2j, -14 + 9j])
def test_klt_finds_how_far_the_nose_has_moved(portrait, head, shift):
    after = Patch.cut(StillPicture(moved(portrait, shift)), head.patch.place)
    assert abs(track_nose(head.patch, head.nose, after) - head.nose - shift) < 0.5


def test_a_patch_knows_where_its_pixels_came_from():
    image = np.zeros((200, 200, 3), np.uint8)
    image[88:92, 118:122] = 255
    patch = Patch.cut(StillPicture(image), Place(100 + 100j, 70).rolled(0.3))
    moments = cv2.moments(patch.pixels)
    spot = complex(moments["m10"], moments["m01"]) / moments["m00"]
    assert abs(patch.locate(spot) - (120 + 90j)) < 0.3


def test_klt_carries_a_face_that_the_cascade_misses_but_not_for_long(portrait, head):
    masked = portrait.copy()
    x, y, width, height = map(round, head.box)
    masked[y + height // 8 : y + round(0.42 * height), x : x + width] = 230
    finder, picture = HeadFinder(), StillPicture(masked)
    steps = [replace(head, patch=Patch.cut(picture, head.patch.place))]
    assert not finder.follow(picture, None, head.box)
    for _ in range(10):
        steps += finder.follow(picture, steps[-1], steps[-1].box)
    assert 3 <= len(steps) <= 7
    assert steps[-1].box.overlap(head.box) > 0.6


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_picture_ends_the_track_and_is_observed_finitely(portrait, head, level):
    blank = np.full_like(portrait, level)
    assert not HeadFinder().follow(StillPicture(blank), head, head.box)
    assert np.isfinite(PixelObserver().observe(View(blank, head.landmarks, 1)).vector).all()


@pytest.mark.parametrize("region", [(0, 0, 1, 1), (250, 0, 6, 300)])
def test_a_sliver_of_the_frame_holds_no_face(portrait, region):
    assert HeadFinder().scan(StillPicture(portrait), region, 14) == []


def test_light_from_one_side_hardly_changes_the_observation(portrait, head):
    relit = (portrait * np.linspace(0.1, 1, portrait.shape[1])[:, None]).astype(np.uint8)
    first, second = (
        PixelObserver().observe(take_view(StillPicture(image), head)[0]).vector
        for image in (portrait, relit)
    )
    assert np.linalg.norm(first) == pytest.approx(1)
    assert first @ second > 0.95


def test_what_it_captures_can_be_sent_to_another_process(footage):
    last = [crops for crops in crops_of(footage.man, "classic") if isinstance(crops, Crops)][-1]
    assert decode(encode(last), Crops).faces[0].box == last.faces[0].box


def test_it_names_the_man_and_not_the_woman_without_models(footage, portrait, tmp_path):
    gallery, half = (
        tmp_path / "people.db",
        film(tmp_path / "half.mp4", read(footage.man)[:60], **CRISP),
    )
    bare = {"STREAMREC_MODELS": tmp_path / "none", "PYTHONPROFILEIMPORTTIME": 1}
    imports = streamrec("enroll", "--gallery", gallery, *CLASSIC, "Carl", half, env=bare).stderr
    assert "cv2" in imports and "openvino" not in imports
    his = replay(gallery, footage.man, *CLASSIC)
    assert set(names(his)) == {"Carl"}
    assert "unknown" not in [event["type"] for event in his]
    swaying = [np.roll(portrait, number // 3, axis=1) for number in range(45)]
    woman = replay(gallery, film(tmp_path / "still.mp4", swaying, **CRISP), *CLASSIC)
    assert [e["type"] for e in woman if "track" in e] == ["appeared", "unknown", "left"]


def test_a_gallery_passes_from_one_recogniser_to_the_other(gallery, footage, tmp_path):
    assert set(names(replay(gallery, footage.man, *CLASSIC))) == {"Carl"}
    in_process("enroll", "--gallery", tmp_path / "classic.db", *CLASSIC, "Carl", footage.man)
    assert set(names(replay(tmp_path / "classic.db", footage.man))) == {"Carl"}


@pytest.fixture(scope="module")
def signers(data):
    clips = sorted((data / "clips/signers").glob("*/*"))
    firsts = {clip.parent.name: clip for clip in reversed(clips)}
    people = [person(n, f"signer{n}", firsts[f"signer{n}"], "classic") for n in (1, 2, 3)]
    probes = [
        clip for clip in clips if firsts[clip.parent.name] != clip or clip.parent.name > "signer3"
    ]
    return people, [(clip.parent.name, crops_of(clip, "classic")) for clip in probes]


@pytest.fixture(scope="module")
def probes_for(signers):
    """The signers' models, estimated once for all the methods that differ only to the matcher."""

    @cache
    def at_order(order):
        method = replace(classic.METHOD, order=order)
        return [(name, estimated(crops, "classic", method)) for name, crops in signers[1]]

    return lambda method: at_order(method.order)


@pytest.mark.parametrize("distance", classic.THRESHOLDS)
def test_each_distance_names_the_enrolled_signers_and_no_stranger(signers, probes_for, distance):
    method = recognisers.method(Config(recogniser="classic", matching={"distance": distance}))
    people = signers[0]
    for name, models in probes_for(method):
        assert named(matched(models, people, method)) == {name} & {entry.name for entry in people}


def test_a_stranger_is_unknown_when_one_person_is_enrolled(signers, probes_for):
    method = fitter("classic").method
    for entry in signers[0]:
        for models in (models for name, models in probes_for(method) if name != entry.name):
            found = matched(models, [entry], method)
            assert {type(r) for r in found} & {Identified, Unknown} == {Unknown}


def test_a_stranger_who_takes_a_named_face_s_place_does_not_keep_its_name(data, signers, tmp_path):
    known, stranger = (
        read(data / "clips/signers" / clip) for clip in ("signer1/yes.mkv", "signer4/night.mkv")
    )
    both = film(tmp_path / "cut.mp4", known + stranger, **CRISP)
    scenes = [r for r in reports_of(both, signers[0], "classic") if isinstance(r, Scene)]
    cut = len(known) / 30
    assert "signer1" in {face.name for s in scenes if s.time < cut for face in s.faces}
    assert {face.name for s in scenes if s.time > cut for face in s.faces} == {None}


def test_it_ranks_walkers_nearly_as_the_paper_does(data):
    walks = sorted(data.glob("walks/*/P1E_S?_C1.mp4"))[:28]
    clips = [Labelled(walk.parent.name, walk) for walk in walks]
    plan = Plan(tuple(clips[::4]), tuple(clip for clip in clips if clip not in clips[::4]))
    study = gather(Config(recogniser="classic"), plan)
    assert ranked_first(study, compare_all(study))["frobenius"].share >= 0.85
    assert faultless(tally(run(study)))


def test_the_paper_s_full_form_is_calibrated_from_no_threshold(data, tmp_path):
    for signer in ("signer1", "signer2"):
        (tmp_path / signer).mkdir()
        for clip in sorted(data.glob(f"clips/signers/{signer}/*"))[:2]:
            (tmp_path / signer / clip.name).symlink_to(clip)
    full = {"distance": "martin", "order": 4, "horizon": "infinite", "inverse": True}
    file = tmp_path / "streamrec.yaml"
    file.write_text(json.dumps({"recogniser": "classic", "matching": full}))
    _, lines, table, _ = in_process("calibrate", "--config", file, tmp_path).stdout.split("\n\n")
    named, misnamed, _, strangers = map(int, re.findall(r"(\d+)/\d+", table))
    assert named and not misnamed and not strangers
    file.write_text(lines)
    printed = load(file).matching.model_dump(exclude_none=True)
    assert printed.items() >= (full | {"gallery_order": 4}).items()
    assert printed["threshold"] > 2 and {"window", "inertia", "same_face"} < printed.keys()


@pytest.mark.parametrize("scene", ["cars", "bottles"])
def test_motion_without_faces_gets_no_verdict(data, scene):
    found = reports_of(data / f"scenes/{scene}.mp4", [], "classic")
    assert not {type(r) for r in found} & {Identified, Unknown}
