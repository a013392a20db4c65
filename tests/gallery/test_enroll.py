"""Enrolling, listing, renaming and forgetting."""

import json
import shutil

import cv2
import pytest

from harness.commands import in_process, names, refusal, replay, streamrec
from harness.studio import clip_of, fitter, man, reports_of, room, story, woman
from harness.video import film
from streamrec import recognisers
from streamrec.adapters.model_files import SFACE
from streamrec.config import Config
from streamrec.enrolment.appraisal import appraise
from streamrec.enrolment.choosing import UnclearFace
from streamrec.gallery.watcher import load_people
from streamrec.stages.decision import Enrolled


def people(gallery):
    listed = json.loads(in_process("people", "--gallery", gallery, "--json").stdout)
    return {person["name"]: person["clips"] for person in listed}


def named_by(clip, source):
    entry = Enrolled(1, "X", fitter().fit([clip]).models)
    return "identified 1 X" in story(reports_of(source, [entry]))


def test_a_person_can_be_enrolled_renamed_and_forgotten(gallery, footage):
    said = streamrec("enroll", "--gallery", gallery, "Grâce / 葛麗絲", footage.woman).stdout
    assert "fair" in said and "head turned" in said
    in_process("rename", "--gallery", gallery, "Grâce / 葛麗絲", "Grace")
    assert names(replay(gallery, footage.woman)) == ["Grace"]
    in_process("forget", "--gallery", gallery, "Grace")
    assert people(gallery) == {"Carl": 1}


def test_a_folder_s_stray_files_and_other_people_are_left_out(tmp_path, footage):
    (folder := tmp_path / "Карл").mkdir()
    for number in (0, 40, 90):
        cv2.imwrite(folder / f"{number}.jpg", man()[number])
    cv2.imwrite(folder / "wall.png", room())
    shutil.copy(footage.woman, folder / "aunt.jpg")
    for stray in (".DS_Store", "._0.jpg", "notes.txt", "Thumbs.db"):
        (folder / stray).write_text("stray")
    result = in_process("enroll", "--gallery", tmp_path / "g.db", "Carl", folder)
    wall, stray, aunt = result.stderr.splitlines()
    assert stray.endswith("skipped notes.txt: no video or photo")
    assert "wall.png: no face" in wall and "aunt.jpg: its face is unlike" in aunt
    assert people(tmp_path / "g.db") == {"Carl": 3}


def test_two_photos_of_someone_else_do_not_vouch_for_each_other(tmp_path):
    for number, image in enumerate([woman(), woman()[:, ::-1], *man()[::40]]):
        cv2.imwrite(tmp_path / f"{number}.png", image)
    enroll, photos = ("enroll", "-g", tmp_path / "g.db", "Carl"), sorted(tmp_path.iterdir())
    assert "do not all show the same face" in refusal(*enroll, *photos[:4])
    assert in_process(*enroll, *photos).stderr.count("unlike the others") == 2
    assert "do not all show the same face" in refusal(*enroll, *photos[:4])
    assert people(tmp_path / "g.db") == {"Carl": 3}


def scaled(image, factor):
    return cv2.resize(image, None, fx=factor, fy=factor)


@pytest.mark.parametrize("name", ["two.mp4", "two.png"])
def test_a_bystander_is_not_learnt(tmp_path, footage, name):
    behind = scaled(woman(), 0.7), 750, 50
    images = [room((scaled(i, 4), 0, 0), behind, size=(900, 576)) for i in man()[:30:3]]
    path = tmp_path / name
    film(path, images) if path.suffix == ".mp4" else cv2.imwrite(path, images[0])
    clip = clip_of(path)
    assert named_by(clip, footage.man) and not named_by(clip, footage.woman)
    assert named_by(clip_of(path, face=2), footage.woman)  # so she was seen


def test_the_middle_face_of_a_selfie_is_not_taken_unasked(tmp_path):
    sides = (woman(), 0, 100), (woman()[:, ::-1], 440, 100)
    selfie = room((scaled(man()[0], 4)[60:460, 200:520], 148, 0), *sides, size=(616, 400))
    cv2.imwrite(tmp_path / "selfie.png", selfie)
    with pytest.raises(UnclearFace, match="which of its 3 faces"):
        clip_of(tmp_path / "selfie.png")


@pytest.mark.parametrize("case", ["smaller", "briefer", "afterwards"])
def test_of_two_people_in_a_video_neither_is_taken_unasked(tmp_path, case):
    him, her = [(scaled(image, 2), 0, 0) for image in man()[:90:3]], (woman(), 450, 50)
    scenes = {
        "smaller": [(each, her) for each in him[:10]],
        "briefer": [(each, her) for each in him[:5]] + [(each,) for each in him[5:]],
        "afterwards": [(each,) for each in him[:10]] + [(her,)] * 15,
    }
    with pytest.raises(UnclearFace, match="which of its 2 faces"):
        clip_of(film(tmp_path / "two.mp4", [room(*scene) for scene in scenes[case]]))


@pytest.mark.parametrize("name", ["two.mp4", "two.png"])
def test_a_bystander_is_not_stored_for_want_of_a_clear_main_face(tmp_path, name):
    overexposed = cv2.add(scaled(man()[0], 3), (170, 170, 170, 0))
    image, path = room((overexposed, 0, 0), (woman(), 560, 50), size=(760, 432)), tmp_path / name
    film(path, [image] * 10) if path.suffix == ".mp4" else cv2.imwrite(path, image)
    with pytest.raises(UnclearFace, match="largest face is too unclear"):
        clip_of(path)


def test_whoever_is_in_front_in_a_video_of_a_group_is_not_taken_unasked(tmp_path):
    behind = (woman(), 420, 20), (woman()[:, ::-1], 420, 200)
    images = [room((cv2.resize(i, None, fx=2, fy=2), 0, 0), *behind) for i in man()[:18:3]]
    with pytest.raises(UnclearFace, match="which of its 3 faces"):
        clip_of(film(tmp_path / "group.mp4", images))


def test_of_two_equal_faces_the_user_is_asked_which(tmp_path, footage):
    cv2.imwrite(photo := tmp_path / "two.png", room((man()[0], 40, 100), (woman(), 420, 100)))
    with pytest.raises(UnclearFace, match="which of its 2 faces"):
        clip_of(photo)
    assert named_by(clip_of(photo, face=2), footage.woman)


def test_a_chosen_face_is_taken_though_another_is_larger(tmp_path, footage):
    large = cv2.resize(man()[0], None, fx=2, fy=2)
    cv2.imwrite(photo := tmp_path / "two.png", room((large, 0, 0), (woman(), 420, 100)))
    assert named_by(clip_of(photo, face=2), footage.woman)
    with pytest.raises(UnclearFace, match="no face number 3"):
        clip_of(photo, face=3)


def test_a_small_dark_photo_is_called_poor_and_the_causes_are_named(tmp_path):
    small = cv2.resize(woman(), None, fx=0.45, fy=0.45, interpolation=cv2.INTER_AREA)
    cv2.imwrite(tmp_path / "dim.png", small // 4)
    appraisal = appraise([clip_of(tmp_path / "dim.png")])
    assert appraisal.grade == "poor"
    assert "closer" in str(appraisal) and "more even light" in str(appraisal)


def test_a_face_gets_a_second_name_only_by_force(gallery, footage):
    again = "enroll", "--gallery", gallery, "Karl", footage.man
    assert 'already enrolled as "Carl"' in refusal(*again)
    in_process(*again, "--force")
    assert set(people(gallery)) == {"Carl", "Karl"}


def test_a_name_gets_a_second_face_only_by_force(gallery, footage):
    other = "enroll", "--gallery", gallery, "Carl", footage.woman
    assert 'unlike the one that is enrolled as "Carl"' in refusal(*other)
    in_process(*other, "--force")
    assert people(gallery) == {"Carl": 2}


def test_a_negative_example_is_not_named(gallery, tmp_path):
    cv2.imwrite(twin := tmp_path / "twin.png", man()[62][:, ::-1])
    assert "identified 1 Carl" in story(reports_of(twin))
    disown = "enroll", "--gallery", gallery, "--not", "Carl", twin
    assert 'looks like "Carl" in person' in refusal(*disown)
    in_process(*disown, "--force")
    people = load_people(Config(gallery=gallery))
    assert "unknown 1" in story(reports_of(twin, people))
    assert story(reports_of(man()[:15:3], people))[-1] == "identified 1 Carl"


def test_the_gallery_refits_itself_for_another_embedder(gallery, footage, models, tmp_path):
    embedder = {"path": str(models / SFACE.file), "channels": "bgr", "mean": 20, "scale": 1.2}
    other = recognisers.provisional(Config(gallery=gallery, embedder=embedder))
    keys = {"embedder": embedder, "matching": other.matching.model_dump()}
    (config := tmp_path / "config.yaml").write_text(json.dumps(keys))
    assert names(replay(gallery, footage.man, "--config", config)) == ["Carl"]
    ours, theirs = (
        load_people(choice)[0].models[0].observation[:, 0]
        for choice in (Config(gallery=gallery), other)
    )
    assert 0.5 < abs(ours @ theirs) < 0.99


@pytest.mark.parametrize(
    ("source", "config", "message"),
    [
        ("nowhere.mp4", "", "nowhere.mp4: No such file"),
        ("config.yaml", "", "config.yaml: not a video"),
        ("wall.mp4", "", "wall.mp4: no face"),
        ("wall.mp4", "galery: x", 'unknown key "galery". Did you mean "gallery"?'),
        ("wall.mp4", "models: empty", "`streamrec models`"),
        ("wall.mp4", "embedder: {path: wall.mp4}", "`streamrec calibrate FOLDER`"),
    ],
)
def test_a_fault_is_one_message_and_stores_nothing(
    gallery, footage, tmp_path, source, config, message
):
    film(tmp_path / "wall.mp4", [room()] * 3)
    (tmp_path / "config.yaml").write_text(f"{config}\ngallery: people.db\n")
    before = gallery.read_bytes()
    line = refusal("enroll", "-c", "config.yaml", "Grace", footage.woman, source, cwd=tmp_path)
    assert message in line
    assert gallery.read_bytes() == before
