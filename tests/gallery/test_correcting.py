"""One name holds one face: enrolling many people, correcting a name, and merging."""

import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

from harness.commands import in_process, refusal
from harness.history import Rig, made_up_face, media_of
from harness.studio import clip_of, man, named, reports_of, room, woman
from streamrec import Pipeline
from streamrec.config import Config
from streamrec.gallery import Gallery
from streamrec.gallery.fit import load_view
from streamrec.gallery.watcher import load_people
from streamrec.stages.media import pack
from streamrec.stages.views import Sighting


@pytest.fixture
def photos(tmp_path):
    """Three of the man, and two of the woman."""
    pictures = {"Carl": man()[::40], "Grace": [woman(), woman()[:, ::-1]]}
    for name, images in pictures.items():
        (tmp_path / "faces" / name).mkdir(parents=True)
        for number, image in enumerate(images):
            cv2.imwrite(tmp_path / "faces" / name / f"{number}.png", image)
    return tmp_path / "faces"


def counts(gallery):
    with Gallery(gallery) as store:
        return {person.name: (person.clips, person.negatives) for person in store.people()}


def names_for(gallery, source):
    return named(reports_of(source, load_people(Config(gallery=gallery))))


def test_a_folder_of_people_is_never_one_person(photos, tmp_path):
    gallery = tmp_path / "new.db"
    for command in (
        ("enroll", "X", photos),
        ("enroll", "X", photos / "Carl", photos / "Grace"),
        ("enroll", photos),
        ("import", photos),
    ):
        assert "enroll --people" in refusal(*command, "-g", gallery)
    assert not gallery.exists()


def test_two_signers_are_not_joined_but_one_signer_s_clips_are(data, tmp_path):
    signers, enroll = data / "clips/signers", ("enroll", "-g", tmp_path / "new.db", "X")
    first, second = signers / "signer1/no.mkv", signers / "signer2/milk.mkv"
    assert "do not all show the same face" in refusal(*enroll, first, second)
    in_process(*enroll, data / "walks/p01/P1E_S1_C1.mp4", data / "walks/p01/P2E_S1_C2.mp4")
    assert counts(tmp_path / "new.db") == {"X": (2, 0)}


def test_each_sub_folder_becomes_a_person_once(photos, tmp_path):
    for name in "Nobody", "Twin", "grace", "train":
        (photos / name).mkdir()
    cv2.imwrite(photos / "Nobody/wall.png", room())
    for name in "Twin", "train":
        cv2.imwrite(photos / name / "0.png", man()[20])
    cv2.imwrite(photos / "grace/0.png", woman() // 2 + 60)
    gallery = tmp_path / "new.db"
    result = in_process("enroll", "-g", gallery, "--people", photos)
    carl, _, nobody, twin, grace_again, summary = result.stdout.splitlines()
    assert (carl, grace_again) == ("Carl: fair, with 3 views", "Grace: fair, with 3 views")
    assert "no face was found" in nobody and 'already enrolled as "Carl"' in twin
    assert "3 enrolled" in summary and "2 not enrolled" in summary and "train" in result.stderr
    again = Pipeline(gallery=gallery).enroll_people(photos)
    assert [outcome.added for outcome in again] == [0] * 5
    assert counts(gallery) == {"Carl": (3, 0), "Grace": (3, 0)}


def test_a_group_photo_gives_the_matching_face_or_a_question(gallery, photos, tmp_path):
    large = cv2.resize(man()[0], None, fx=2, fy=2)
    cv2.imwrite(group := tmp_path / "group.png", room((large, 0, 0), (woman()[:, 5:], 420, 100)))
    enroll = "enroll", "-g", gallery
    assert "which of its 2 faces" in refusal(*enroll, "Grace", group)
    assert "took face 2 of 2" in in_process(*enroll, "Grace", group, photos / "Grace/1.png").stdout
    assert "took face 1 of 2" in in_process(*enroll, "Carl", group).stdout
    assert "group.png was stored already" in in_process(*enroll, "Carl", group).stdout
    assert counts(gallery) == {"Carl": (2, 0), "Grace": (2, 0)}


def test_a_name_in_another_case_is_the_same_person(gallery, photos):
    enroll = "enroll", "-g", gallery
    assert 'enrolled as "Carl"' in refusal(*enroll, "carl", photos / "Grace/0.png")
    assert "Enrolled Carl" in in_process(*enroll, "CARL\u200b", photos / "Carl/1.png").stdout
    assert "no visible character" in refusal(*enroll, "\u200b", photos / "Grace/0.png")
    assert counts(gallery) == {"Carl": (2, 0)}


def test_an_entry_of_the_wrong_face_passes_to_the_right_name(gallery, photos):
    enroll = "enroll", "-g", gallery, "Dan", photos / "Carl/1.png"
    assert '--instead-of "Carl"' in refusal(*enroll)
    assert "Carl is gone" in in_process(*enroll, "--instead-of", "Carl").stdout
    assert counts(gallery) == {"Dan": (2, 0)}
    assert names_for(gallery, photos / "Carl/2.png") == {"Dan"}


@pytest.mark.parametrize(
    ("correction", "her_names"),
    [(("Grace", "--instead-of", "Carl"), {"Grace"}), (("Carl", "--not", "--remove-views"), set())],
)
def test_only_the_views_of_the_wrong_face_leave_an_entry(gallery, photos, correction, her_names):
    in_process("enroll", "-g", gallery, "Carl", photos / "Grace/0.png", "--force")
    in_process("enroll", "-g", gallery, *correction, photos / "Grace/1.png")
    assert counts(gallery)["Carl"] == (1, 1)
    assert names_for(gallery, photos / "Grace/0.png") == her_names
    assert names_for(gallery, photos / "Carl/2.png") == {"Carl"}


def test_a_look_alike_that_may_not_hold_is_not_promised_to(gallery, photos):
    disown = "enroll", "-g", gallery, "--not", "Carl"
    assert "may still be named" in in_process(*disown, photos / "Carl/1.png", "--force").stdout
    assert "does not get that name" in in_process(*disown, photos / "Grace/0.png").stdout


def test_a_look_alike_is_enrolled_only_by_force_and_is_then_named(gallery, photos):
    enroll = "enroll", "-g", gallery, "Carl", photos / "Carl/1.png"
    in_process(*enroll, "--not", "--force")
    in_process("enroll", "-g", gallery, "--not", "Carl", photos / "Grace/0.png")
    assert "stored as a look-alike" in refusal(*enroll)
    assert counts(gallery) == {"Carl": (1, 2)}
    in_process(*enroll, "--force")
    assert counts(gallery) == {"Carl": (2, 1)}
    assert names_for(gallery, photos / "Carl/1.png") == {"Carl"}


def test_two_entries_are_merged_if_they_show_one_face(gallery, photos):
    twice = in_process("enroll", "-g", gallery, "Karl", photos / "Carl/1.png", "--force")
    assert "streamrec merge" in twice.stdout
    in_process("enroll", "-g", gallery, "Grace", photos / "Grace")
    assert "seem to be two people" in refusal("merge", "-g", gallery, "Grace", "Carl")
    assert "streamrec merge" in refusal("rename", "-g", gallery, "Karl", "carl")
    in_process("merge", "-g", gallery, "Karl", "Carl")
    assert counts(gallery) == {"Carl": (2, 0), "Grace": (2, 0)}


def test_past_visits_are_enrolled_named_and_corrected(enrolled, photos, tmp_path):
    def visit(photo, name=None, face=None):
        track, (view,) = rig.appear(), clip_of(photos / photo).views
        views = (pack(Sighting(rig.now, load_view(view))),)
        rig.tell(replace(media_of(track, face), views=views))
        rig.judge(track, name)
        rig.wait(2)
        rig.leave(track, name)

    def run(*arguments):
        said = in_process(*arguments, "-g", gallery).stdout
        return said, [visit.name for visit in rig.visits()]

    gallery = shutil.copy(enrolled, tmp_path / "people.db")
    with Rig(tmp_path) as rig:
        rig.enrol(Carl=1)
        face = made_up_face(np.random.default_rng(0))
        visit("Grace/0.png", face=face)
        visit("Grace/1.png", face=face)
        visit("Carl/1.png", "Carl")
        visit("Grace/0.png", "Carl")
        assert run("enroll", "Carl", "--not", "--visit", 4)[1] == [None, None, "Carl", None]
        said, names = run("enroll", "Grace", "--stranger", 1)
        assert "Named 2 past visits" in said and names == ["Grace", "Grace", "Carl", None]
        assert run("enroll", "grace", "--visit", 4)[1] == ["Grace", "Grace", "Carl", "Grace"]
        assert run("enroll", "Dan", "--visit", 3, "--instead-of", "Carl")[1][2] == "Dan"
        assert run("merge", "Dan", "Grace", "--force")[1] == ["Grace"] * 4
    assert "no visit 9" in refusal("enroll", "-g", gallery, "Bo", "--visit", 9)
