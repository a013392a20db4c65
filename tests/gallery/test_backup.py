"""`export` and `import`."""

import resource
import shutil
import stat
from dataclasses import replace

import pytest

from harness.commands import in_process, names, refusal, replay, streamrec
from streamrec.config import Config
from streamrec.enrolment.importing import import_
from streamrec.errors import StreamrecError
from streamrec.gallery import Gallery
from streamrec.gallery.transfer import export

NO_MODELS = {"STREAMREC_MODELS": "no-such-folder"}


@pytest.fixture(scope="module")
def both(tmp_path_factory, enrolled, footage):
    """Carl, then Grace."""
    path = shutil.copy(enrolled, tmp_path_factory.mktemp("both") / "people.db")
    in_process("enroll", "--gallery", path, "Grace", footage.woman)
    return path


def views(path):
    with Gallery(path) as gallery:
        return {
            name: [
                (clip.negative, clip.finder, clip.added, replace(view, id=0))
                for clip in gallery.clips(person)
                for view in clip.views
            ]
            for person, (name, _) in gallery.revisions().items()
        }


def a_disk_of(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_people_survive_export_and_import_with_no_models(tmp_path, both, footage):
    backup, new = tmp_path / "backup.db", tmp_path / "new" / "people.db"
    streamrec("export", "-g", both, backup, env=NO_MODELS, umask=0)
    streamrec("import", "-g", new, backup, env=NO_MODELS, umask=0)
    again = streamrec("import", "-g", new, backup, env=NO_MODELS).stdout
    assert again == "Had Carl already.\nHad Grace already.\n"
    assert views(backup) == views(new) == views(both)
    assert {stat.S_IMODE(path.stat().st_mode) for path in (backup, new)} == {0o600}
    assert names(replay(new, footage.man)) == ["Carl"]


def test_an_export_of_one_person_holds_nothing_of_the_others(tmp_path, both):
    assert export(both, tmp_path / "grace.db", ["Grace"]).people[0].name == "Grace"
    assert list(views(tmp_path / "grace.db")) == ["Grace"]
    assert b"Carl" not in (tmp_path / "grace.db").read_bytes()


def test_an_export_during_an_enrolment_has_what_was_committed(tmp_path, gallery):
    with Gallery(gallery) as busy, busy.transaction():
        busy.add("Half", busy.clips(busy.person("Carl"))[:1])
        export(gallery, tmp_path / "backup.db")
    assert list(views(tmp_path / "backup.db")) == ["Carl"]


def test_a_failed_export_keeps_the_last_backup(tmp_path, gallery, both):
    before = gallery.read_bytes()
    assert "--force" in refusal("export", "-g", both, gallery)
    assert "gallery itself" in refusal("export", "-g", gallery, gallery, "--force")
    assert 'Did you mean "Carl"?' in refusal("export", "-g", both, gallery, "Karl", "--force")
    full = refusal(
        "export", "-g", both, gallery, "--force", via=streamrec, preexec_fn=a_disk_of(60_000)
    )
    assert full.startswith(f"streamrec: {gallery}: ")
    assert gallery.read_bytes() == before
    assert list(tmp_path.iterdir()) == [gallery]


def test_an_import_adds_only_the_named_and_the_new(config, both):
    (arrival,) = import_(config, both, ["Carl"]).people
    assert (arrival.known, arrival.views, list(views(config.gallery))) == (True, 0, ["Carl"])
    import_(config, both)
    assert views(config.gallery) == views(both)


def test_other_views_of_a_known_person_are_merged(tmp_path, enrolled):
    with Gallery(enrolled) as source:
        (clip,) = source.clips(source.person("Carl"))
    for file, half in (("home.db", clip.views[::2]), ("work.db", clip.views[1::2])):
        with Gallery(tmp_path / file, create=True) as part:
            part.add("Carl", [replace(clip, views=half)])
    import_(Config(gallery=tmp_path / "home.db"), tmp_path / "work.db")
    assert len(views(tmp_path / "home.db")["Carl"]) == len(clip.views)


def test_a_face_known_under_another_name_stops_the_whole_import(config, both):
    with Gallery(config.gallery) as people:
        people.rename("Carl", "Karl")
    with pytest.raises(StreamrecError, match='"Carl" is already enrolled as "Karl"'):
        import_(config, both, ["Grace", "Carl"])
    import_(config, both, ["Carl"], rename="Karl")
    assert views(config.gallery) == {"Karl": views(both)["Carl"]}
    import_(config, both, force=True)
    assert set(views(config.gallery)) == {"Karl", "Carl", "Grace"}


def test_two_people_of_one_name_are_not_blended(config, both):
    with Gallery(config.gallery) as people:
        people.rename("Carl", "Grace")
    with pytest.raises(StreamrecError, match="looks like another face"):
        import_(config, both, ["Grace"])
    import_(config, both, ["Grace"], rename="Grace H.")
    assert list(views(config.gallery).values()) == list(views(both).values())


def test_an_import_that_fills_the_disk_leaves_nobody_half_imported(tmp_path, both):
    Gallery(target := tmp_path / "people.db", create=True).close()
    export(both, tmp_path / "grace.db", ["Grace"])
    grace = (tmp_path / "grace.db").stat().st_size
    refusal(
        "import",
        "-g",
        target,
        both,
        "Grace",
        "Carl",
        via=streamrec,
        preexec_fn=a_disk_of(grace + 8192),
    )
    assert views(target) == {}


@pytest.mark.parametrize("content", [b"", b"not a database, but long enough to tell" * 9])
def test_a_file_that_is_no_gallery_is_refused_and_left_alone(tmp_path, content):
    (file := tmp_path / "junk.db").write_bytes(content)
    with pytest.raises(StreamrecError, match="not a streamrec gallery"):
        import_(Config(gallery=tmp_path / "new.db"), file)
    assert (list(tmp_path.iterdir()), file.read_bytes()) == ([file], content)
