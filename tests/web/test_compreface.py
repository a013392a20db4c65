"""CompreFace's API on a real daemon, through CompreFace's own SDK. Each test starts with Carl."""

import io
import shutil
from types import SimpleNamespace
from urllib.parse import quote
from uuid import UUID

import pytest
from PIL import Image

from harness.commands import in_process
from harness.daemon import looped, until
from harness.studio import man
from streamrec.web import link
from streamrec.web.compreface import result
from tests.web.site import form, serving

compreface = pytest.importorskip(
    "compreface", reason="needs CompreFace's SDK: pip install --no-deps compreface-sdk"
)

API = "/api/v1/recognition"


def png(*pictures):
    """Side by side."""
    size = sum(p.width for p in pictures), max(p.height for p in pictures)
    whole, file, left = Image.new("RGB", size), io.BytesIO(), 0
    for picture in pictures:
        whole.paste(picture, (left, 0))
        left += picture.width
    whole.save(file, "png")
    return file.getvalue()


@pytest.fixture(scope="module")
def photos(footage, tmp_path_factory):
    """Paths, since the SDK takes bytes for a path first."""
    carl, later = (Image.fromarray(man()[n][..., ::-1]) for n in (10, 30))
    grace, folder = Image.open(footage.woman).resize((256, 300)), tmp_path_factory.mktemp("photos")
    files = {
        "carl": png(carl),
        "later": png(later),
        "grace": png(grace),
        "both": png(carl, grace),
        "wall": png(Image.new("RGB", (200, 200), "grey")),
        "text": b"no picture",
    }
    for name, data in files.items():
        (folder / f"{name}.png").write_bytes(data)
    return SimpleNamespace(**{name: str(folder / f"{name}.png") for name in files})


@pytest.fixture(scope="module")
def running(tmp_path_factory, enrolled, footage):
    with serving(tmp_path_factory.mktemp("web"), enrolled, footage, {}, history="1d") as site:
        yield site


@pytest.fixture
def site(running, enrolled, tmp_path):
    backup = shutil.copy(enrolled, tmp_path)
    in_process("restore", "--gallery", running.daemon.config.gallery, "--force", backup)
    return running


def client(site, key=None):
    server = compreface.CompreFace("http://127.0.0.1", str(site.port))
    service = server.init_face_recognition(site.token if key is None else key)
    return SimpleNamespace(
        recognize=service.recognize,
        faces=service.get_face_collection(),
        subjects=service.get_subjects(),
    )


@pytest.fixture
def sdk(site):
    return client(site)


def names(answer):
    return [[each["subject"] for each in face["subjects"]] for face in answer["result"]]


def test_a_stranger_has_no_subject_until_she_is_added_and_none_once_she_is_deleted(sdk, photos):
    assert names(sdk.recognize(photos.both)) == [[], ["Carl"]]  # the larger face comes first
    added = sdk.faces.add(photos.grace, "Grace Hopper")
    assert added == {"image_id": str(UUID(added["image_id"])), "subject": "Grace Hopper"}
    assert names(sdk.recognize(photos.both)) == [["Grace Hopper"], ["Carl"]]
    assert names(sdk.recognize(photos.both, {"limit": 1})) == [["Grace Hopper"]]
    assert sdk.subjects.list() == {"subjects": ["Carl", "Grace Hopper"]}
    assert sdk.faces.list()["faces"][1:] == [added]

    assert sdk.faces.delete(added["image_id"]) == added
    assert sdk.faces.delete(added["image_id"])["code"] == 44
    assert sdk.subjects.list() == {"subjects": ["Carl"]}
    assert names(sdk.recognize(photos.both)) == [[], ["Carl"]]


def test_double_takes_request_gets_our_own_box_and_confidence(site, photos):
    upload = form({"latest.jpg": png(Image.open(photos.carl))})
    (ours,) = site.ask("POST", "/api/recognise", **upload).json["faces"]
    upload["headers"] |= {"Authorization": None, "x-api-key": site.token}
    path = f"{API}/recognize?face_plugins=undefined&det_prob_threshold=0.8"
    (face,) = site.ask("POST", path, **upload).json["result"]
    x, y, width, height = ours["box"]
    assert 0.75 <= face["box"].pop("probability") < 1
    assert face["box"] == {"x_min": x, "y_min": y, "x_max": x + width, "y_max": y + height}
    assert face["subjects"] == [
        {"subject": "Carl", "similarity": pytest.approx(ours["confidence"], abs=1e-5)}
    ]


@pytest.mark.parametrize(("confidence", "similarity"), [(None, 0.6), (0.3, 0.6), (0.93, 0.93)])
def test_every_name_reaches_double_takes_limit(confidence, similarity):
    face = {"name": "Ada", "box": [0, 0, 9, 9], "score": 0.9, "confidence": confidence}
    assert result(face)["subjects"] == [{"subject": "Ada", "similarity": similarity}]


def test_a_picture_without_a_face_has_the_code_that_double_take_expects(sdk, photos):
    assert sdk.recognize(photos.wall)["code"] == 28
    assert sdk.recognize(photos.text)["code"] == 0


def test_an_added_face_passes_the_checks_of_any_enrolment(site, sdk, photos):
    before = sdk.faces.list()
    assert 'already enrolled as "Carl"' in sdk.faces.add(photos.carl, "Bo")["message"]
    assert sdk.faces.add(photos.both, "Bo")["code"] == 31
    assert "no face" in sdk.faces.add(photos.wall, "Bo")["message"]
    assert "subject" in site.ask("POST", f"{API}/faces", **form({"a.png": b""})).json["message"]
    assert "one picture" in site.ask("POST", f"{API}/faces?subject=Bo", {}).json["message"]
    forced = form({"grace.png": png(Image.open(photos.grace))}, force=True)
    refused = site.ask("POST", f"{API}/faces?subject=Carl&force=true", **forced)
    assert refused.status == 400
    assert 'unlike the one that is enrolled as "Carl"' in refused.json["message"]
    assert sdk.faces.list() == before


def test_images_are_stored_once_listed_in_pages_and_deleted_singly(site, sdk, photos):
    (video,) = sdk.faces.list()["faces"]
    added = sdk.faces.add(photos.later, "carl")
    assert added["subject"] == "Carl"
    assert sdk.faces.add(photos.later, "Carl") == added
    assert site.get(f"{API}/faces?subject=carl&size=1&page=1") == {
        "faces": [added],
        "page_number": 1,
        "page_size": 1,
        "total_pages": 2,
        "total_elements": 2,
    }
    assert site.get(f"{API}/faces?subject=Bo")["faces"] == []
    assert site.ask("GET", f"{API}/faces?size=0").status == 400
    assert sdk.faces.delete(video["image_id"]) == video
    assert sdk.faces.list()["faces"] == [added]


def test_a_subject_is_renamed_and_deleted(site, sdk, photos):
    name = "Zoë {a/b}"
    assert "needs a face" in sdk.subjects.add("Grace")["message"]
    sdk.faces.add(photos.grace, "Grace")
    assert sdk.subjects.update("Grace", "carl")["code"] == 43
    assert sdk.subjects.update("grace", name) == {"updated": True}
    assert site.get(f"{API}/faces?subject={quote(name)}")["total_elements"] == 1
    assert sdk.subjects.delete(name) == {"subject": name}
    assert sdk.subjects.delete(name)["code"] == 42
    assert sdk.subjects.delete_all() == {"deleted": 1}
    assert site.get(f"{API}/subjects/") == {"subjects": []}


def test_a_blank_or_unknown_subject_deletes_nobody(site, sdk):
    assert "a name must have" in sdk.faces.delete_all("")["message"]
    assert sdk.faces.delete_all("Bo") == {"deleted": 0}
    assert site.ask("DELETE", f"{API}/faces?subjet=Bo").status == 400
    assert site.ask("DELETE", f"{API}/subjects?subject=Bo").status == 400
    assert list(site.people()) == ["Carl"]
    assert site.ask("DELETE", f"{API}/faces").json == {"deleted": 1}
    assert not site.people()


def test_the_key_has_the_rights_of_its_token(site, photos):
    for key in "", site.token[:-1]:
        assert "x-api-key" in client(site, key).recognize(photos.carl)["message"]
        assert "x-api-key" in client(site, key).subjects.list()["message"]
    reader = client(site, link(site.daemon.config, read_only=True).partition("=")[2])
    assert names(reader.recognize(photos.carl)) == [["Carl"]]
    for refused in (
        reader.faces.add(photos.grace, "Grace"),
        reader.faces.delete_all("Carl"),
        reader.subjects.update("Carl", "Bo"),
        reader.subjects.delete_all(),
    ):
        assert refused["message"] == "this token is read-only"
    assert reader.subjects.list() == {"subjects": ["Carl"]}


@pytest.mark.parametrize("retrained", [True, False])
def test_retraining_keeps_a_persons_visits_and_deleting_the_subject_erases_them(
    site, sdk, photos, footage, retrained
):
    camera = f"door-{retrained}"

    def visits():
        return site.get(f"/api/visits?camera={camera}&name=Carl")

    site.daemon.reload(cameras={camera: looped(footage.man)})
    until(visits, "Carl's visit")
    site.daemon.reload(cameras={})
    until(lambda: all(visit["end"] for visit in visits()), "its end")
    if retrained:
        assert sdk.faces.delete_all("carl") == {"deleted": 1}
        assert not site.people()
        assert sdk.faces.add(photos.carl, "Carl")["subject"] == "Carl"
        assert visits()
        assert "an earlier Carl" in sdk.subjects.delete("carl")["notes"][-1]
        in_process("forget", "--gallery", site.daemon.config.gallery, "Carl")
    else:
        assert sdk.subjects.delete("carl")["subject"] == "Carl"
    assert not visits()
