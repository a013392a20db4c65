"""No damage, full disk, signal or race loses a person, or keeps one who was forgotten."""

import itertools
import os
import re
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing
from dataclasses import replace
from functools import cache

import pytest

from harness import studio
from harness.commands import COMMAND, in_process, refusal
from streamrec.adapters import samples
from streamrec.adapters.database import Database
from streamrec.config import Config
from streamrec.enrolment.apply import KnownFaces, apply
from streamrec.enrolment.choosing import Source
from streamrec.enrolment.faces import FoundFace
from streamrec.enrolment.importing import import_
from streamrec.enrolment.plan import plan_for
from streamrec.errors import StreamrecError
from streamrec.gallery import Gallery, transfer, watcher
from streamrec.gallery.fit import Fitter
from streamrec.gallery.watcher import GalleryWatcher, everyone_in, load_people
from streamrec.people import forget
from streamrec.protocol.history import RANDOM_IDS, Roster
from streamrec.recognisers import Recogniser


@cache
def man():
    clip = studio.clip_of(samples.man())
    return replace(clip, views=clip.views[:4])


@cache
def woman():
    return studio.clip_of(samples.woman())


def write(path, **people):
    """With the ids that format 1 would give."""
    with Gallery(path, create=True) as store:
        for name, clips in people.items():
            store.add(name, clips, store.find(name) or len(store.roster().log) + 1)
    return path


@pytest.fixture
def gallery(tmp_path):
    return write(tmp_path / "people.db", Carl=[man()], Grace=[woman()])


@pytest.fixture
def backup(gallery):
    transfer.export(gallery, path := gallery.with_name("backup.db"))
    return path


def views(path):
    with Gallery(path) as store:
        assert store.is_sound()
        return {
            name: sum(len(clip.views) for clip in store.clips(person))
            for person, (name, _) in store.revisions().items()
        }


def execute(path, statement, *values):
    with closing(sqlite3.connect(path)) as sql, sql:
        return sql.execute(statement, values).fetchall()


def cache_models(config):
    with Gallery(config.gallery) as store:
        everyone_in(store, Fitter(Recogniser(config)))


def flip_a_bit(path, table="views", column="png", row=1):
    ((blob,),) = execute(path, f"SELECT {column} FROM {table} WHERE rowid = ?", row)
    (damaged := bytearray(blob))[len(blob) // 2] ^= 16
    execute(path, f"UPDATE {table} SET {column} = ? WHERE rowid = ?", damaged, row)


def told(update):
    return [(entry.person, entry.name) for entry in update.changes]


def begin_anew(path):
    path.unlink()
    write(path, Carl=[replace(man(), added=1.0)])


SPOILERS = {
    "deleted": lambda path: path.unlink(),
    "cut to nothing": lambda path: os.truncate(path, 0),
    "cut short": lambda path: os.truncate(path, 40_960),
    "overwritten": lambda path: path.write_text("no gallery " * 100),
    "emptied": lambda path: execute(path, "DELETE FROM people"),
    "a flipped bit": flip_a_bit,
    "lost and begun anew": begin_anew,
}


@pytest.mark.parametrize("fault", SPOILERS)
def test_a_spoilt_gallery_never_replaces_its_backup_and_is_restored_from_it(gallery, backup, fault):
    before = backup.read_bytes()
    SPOILERS[fault](gallery)
    refusal("export", "-g", gallery, backup, "--force")
    assert backup.read_bytes() == before
    in_process("restore", "-g", gallery, backup, "--force")
    assert views(gallery) == {"Carl": 4, "Grace": 1}
    assert sorted(gallery.parent.iterdir()) == [backup, gallery]


def test_a_damaged_backup_replaces_good_views_only_by_force(gallery, backup):
    flip_a_bit(backup)
    assert '1 view of "Carl" is damaged' in refusal("restore", "-g", gallery, backup)
    os.truncate(backup, 40_960)
    assert "older backup" in refusal("restore", "-g", gallery, backup, "--force")
    assert views(gallery) == {"Carl": 4, "Grace": 1}


def test_only_adding_someone_makes_a_gallery(tmp_path):
    (empty := tmp_path / "empty.db").touch()
    for path in empty, tmp_path / "new" / "people.db":
        for command in ["people"], ["forget", "Ada"], ["export", tmp_path / "backup.db"]:
            assert "gallery" in refusal(*command, "-g", path)
        assert GalleryWatcher(Config(gallery=path)).poll() == watcher.GalleryUpdate(roster=Roster())
    assert (list(tmp_path.iterdir()), empty.read_bytes()) == ([empty], b"")


def test_a_restore_removes_people_only_by_force_and_a_watcher_follows_it(gallery, backup):
    with Gallery(gallery) as store:
        store.rename("Grace", "Hopper")
        store.add("Carl", [woman()])
    cache_models(config := Config(gallery=gallery))
    (following := GalleryWatcher(config)).poll()
    assert "would remove Hopper" in refusal("restore", "-g", gallery, backup)
    assert views(gallery) == {"Carl": 5, "Hopper": 1}
    in_process("restore", "-g", gallery, backup, "--force")
    assert views(gallery) == {"Carl": 4, "Grace": 1}
    changes = [*told(following.poll()), *told(following.poll())]
    *kept, (grace, name) = sorted(changes)
    assert (kept, name, grace in RANDOM_IDS) == ([(1, "Carl"), (2, "")], "Grace", True)
    assert b"Hopper" not in gallery.read_bytes()


def test_a_restore_knows_people_by_their_ids_and_never_gives_a_forgotten_one_again(tmp_path):
    with Gallery(path := tmp_path / "people.db", create=True) as store:
        ids = {name: store.add(name, [woman()]) for name in ("Ada", "Bo", "Cy")}
        transfer.export(path, backup := tmp_path / "backup.db")
        for old, new in ("Ada", "X"), ("Bo", "Ada"), ("X", "Bo"):
            store.rename(old, new)
        store.forget("Cy")
        assert transfer.restore(path, backup).notes == []
        assert [store.person(name) == ids[name] for name in ids] == [True, True, False]


def test_forget_names_the_exports_that_it_cannot_reach(gallery, backup):
    for name, people in ("moved.db", ["Carl"]), ("grace.db", ["Grace"]), ("cleaned.db", ["Carl"]):
        transfer.export(gallery, gallery.with_name(name), people)
    gallery.with_name("moved.db").unlink()
    in_process("forget", "-g", gallery.with_name("cleaned.db"), "Carl")
    first, second = in_process("forget", "-g", gallery, "Carl").stderr.splitlines()
    assert first.endswith(f"streamrec forget --gallery {backup} Carl")
    assert "moved.db, which cannot be read now" in second


def test_no_face_goes_through_the_temporary_folder(gallery, tmp_path):
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    with Gallery(gallery) as store:  # too large for SQLite to rebuild in its cache
        store.keep_fit(2, store.revision(2), "", os.urandom(8 * 2**20))
    trace = "strace", "-f", "-e", "trace=open,openat", "-o", (log := tmp_path / "trace")
    subprocess.run([*trace, *COMMAND, "forget", "-g", gallery, "Carl"], check=True)
    drafts = re.findall(r'"(.*)(?:/etilqs_|",.*O_TMPFILE)', log.read_text())  # by SQLite's version
    assert set(drafts) == {str(gallery.parent)}


@pytest.mark.parametrize("fault", [None, "deleted", "overwritten"])
def test_the_journal_of_a_killed_write_does_not_spoil_a_restore(gallery, tmp_path, fault):
    other = write(tmp_path / "other.db", Ada=[woman()])
    (crashed := tmp_path / "crashed").mkdir()
    with closing(sqlite3.connect(gallery)) as sql:
        sql.execute("PRAGMA cache_size = 1")
        sql.execute("UPDATE views SET png = zeroblob(100000)")
        for file in "people.db", "people.db-journal":  # as kill -9 would leave them
            shutil.copy(tmp_path / file, crashed)
    if fault:
        SPOILERS[fault](crashed / "people.db")
    transfer.restore(crashed / "people.db", other, force=True)
    assert views(crashed / "people.db") == {"Ada": 1}
    assert list(crashed.iterdir()) == [crashed / "people.db"]


def test_a_signal_during_an_export_leaves_nothing_behind(gallery, monkeypatch):
    gallery.with_name("backup.db.partial").write_text("left by kill -9")
    monkeypatch.setattr(Gallery, "add", lambda *_: signal.raise_signal(signal.SIGTERM))
    result = in_process("export", "-g", gallery, gallery.with_name("backup.db"), check=False)
    assert result.returncode == 128 + signal.SIGTERM
    assert list(gallery.parent.iterdir()) == [gallery]


@pytest.mark.parametrize(
    "damage",
    [
        "png = substr(png, 1, 900)",
        "png = 'text'",
        "landmarks = '[[1, 2'",
        "landmarks = replace(landmarks, '.', '0')",
        "landmarks = CAST(x'ff' AS TEXT)",
        "quality = 1e300",
        "time = 'soon'",
    ],
)
def test_a_damaged_view_costs_only_itself_and_an_import_repairs_it(gallery, backup, damage):
    execute(gallery, f"UPDATE views SET {damage} WHERE id = 1")
    assert [person.name for person in load_people(Config(gallery=gallery))] == ["Carl", "Grace"]
    done = import_(Config(gallery=(new := gallery.with_name("new.db"))), gallery)
    assert (views(new), done.notes) == ({"Carl": 3, "Grace": 1}, ['1 view of "Carl" is damaged'])
    import_(Config(gallery=gallery), backup)
    assert execute(gallery, "SELECT count(*) FROM views") == [(5,)]
    assert views(gallery) == {"Carl": 4, "Grace": 1}


def test_a_look_alike_is_not_named_when_the_person_s_own_views_are_damaged(tmp_path):
    path = write(tmp_path / "people.db", Grace=[woman(), replace(man(), negative=True)])
    flip_a_bit(path)
    update = GalleryWatcher(Config(gallery=path)).poll()
    assert (update.changes, update.loading) == ((), 0)
    assert 'every view of "Grace" is damaged' in update.problem


def test_a_damaged_fit_is_rebuilt(config):
    cache_models(config)
    before = execute(config.gallery, "SELECT models FROM fits ORDER BY person")
    flip_a_bit(config.gallery, "fits", "models")
    execute(config.gallery, "UPDATE fits SET models = 7 WHERE person = 2")
    cache_models(config)
    assert execute(config.gallery, "SELECT models FROM fits ORDER BY person") == before


def test_views_of_quality_0_can_be_fitted(config):
    execute(config.gallery, "UPDATE views SET quality = 0")
    assert [len(person.models) for person in load_people(config)] == [1, 1]


@pytest.mark.parametrize("fault", ["deleted", "cut to nothing"])
def test_a_watcher_says_that_the_gallery_is_gone_until_it_is_back(config, backup, fault):
    cache_models(config)
    (following := GalleryWatcher(config)).poll()
    SPOILERS[fault](config.gallery)
    assert sorted(told(following.poll())) == [(1, ""), (2, "")]
    assert "the gallery is gone" in following.poll().problem
    transfer.restore(config.gallery, backup)
    assert following.poll().problem == ""


def test_a_long_refit_comes_person_by_person_and_holds_up_nothing(config):
    cache_models(config)
    write(config.gallery, Ann=[woman()], Bea=[woman()], Cy=[woman()], Di=[woman()])
    following = GalleryWatcher(config, clock=itertools.count().__next__)  # a second at each look
    first = following.poll()
    assert (told(first), first.loading) == ([(1, "Carl"), (2, "Grace"), (6, "Di")], 3)
    with Gallery(config.gallery) as store:
        store.forget("Carl")
        store.forget("Ann")
        store.rename("Grace", "Hopper")
    second = following.poll()
    assert (told(second), second.loading) == ([(1, ""), (2, "Hopper"), (5, "Cy")], 1)
    last = following.poll()
    assert (told(last), last.loading) == ([(4, "Bea")], 0)


def test_a_failed_refit_holds_up_nothing_and_is_tried_again(config, monkeypatch):
    cache_models(config)
    now = 0
    (following := GalleryWatcher(config, clock=lambda: now)).poll()
    with monkeypatch.context() as broken, Gallery(config.gallery) as store:
        broken.setattr(Recogniser, "observer", None)
        store.add("Ann", [woman()], 3)
        assert '"Ann" cannot be fitted' in following.poll().problem
        store.forget("Carl")
        assert told(following.poll()) == [(1, "")]
    now = watcher.RETRY_S
    assert (told(update := following.poll()), update.problem) == ([(3, "Ann")], "")


@pytest.mark.parametrize("finisher", ["a retry", "the daemon"])
def test_a_forgetting_with_no_room_to_rebuild_is_finished_later(config, monkeypatch, finisher):
    def no_room(_):
        raise StreamrecError("database or disk is full")

    with monkeypatch.context() as full:
        full.setattr(Database, "scrub", no_room)
        result = in_process("forget", "-g", config.gallery, "Carl")
    assert (result.stdout, "Free some space" in result.stderr) == ("Forgot Carl.\n", True)
    size = config.gallery.stat().st_size
    if finisher == "a retry":
        in_process("forget", "-g", config.gallery, "Carl")
    else:
        GalleryWatcher(config, itertools.count(step=watcher.SCRUB_RETRY_S).__next__).poll()
    assert config.gallery.stat().st_size < size
    assert "nobody called" in refusal("forget", "-g", config.gallery, "Carl")


def test_a_forgotten_face_goes_from_the_look_alikes_too(tmp_path):
    own, other_day = (replace(man(), views=man().views[n::2]) for n in (0, 1))
    path = write(
        tmp_path / "people.db",
        Carl=[own],
        Grace=[woman(), replace(other_day, negative=True)],
        Twin=[own, replace(woman(), negative=True)],
    )
    in_process("forget", "-g", path, "Twin", "--keep-look-alikes")
    assert views(path) == {"Carl": 2, "Grace": 3}
    write(path, Ann=[other_day, replace(woman(), negative=True)])
    assert "look-alike of Grace" in in_process("forget", "-g", path, "Carl").stdout
    assert views(path) == {"Grace": 1, "Ann": 3}


def test_a_look_alike_that_only_resembles_the_forgotten_face_is_kept_with_a_note(tmp_path):
    own, other_day = (replace(man(), views=man().views[n::2]) for n in (0, 1))
    path = write(tmp_path / "p.db", Carl=[own], Grace=[woman(), replace(other_day, negative=True)])
    example, carl = (studio.fitter().fit([clip]).models[0] for clip in (other_day, own))
    distance = studio.fitter().method.metric.compare(example, carl).distance
    done = forget(Config(gallery=path, matching={"threshold": distance / 1.05}), "Carl")
    assert (views(path), done.look_alike_of) == ({"Grace": 3}, ())
    assert 'a look-alike of "Grace" resembles this face' in done.notes[0]


@pytest.mark.parametrize("second", ["enrolment", "import"])
def test_two_writers_at_once_cannot_give_a_face_two_names(tmp_path, monkeypatch, second):
    config, close = Config(gallery=tmp_path / "people.db"), Gallery.close
    other = write(tmp_path / "other.db", Karl=[man()])

    def enrol(name):
        fitter, source = Fitter(Recogniser(config)), Source("a clip", [FoundFace(man())])
        with Gallery(config.gallery, missing_ok=True) as gallery:
            plan = plan_for(fitter, gallery, name, [source], force=False)
        apply(KnownFaces(fitter), plan, force=False)

    def enrol_in_between(gallery):
        """After the other writer has checked the faces, and before it stores them."""
        close(gallery)
        monkeypatch.setattr(Gallery, "close", close)
        enrol("Carl")

    monkeypatch.setattr(Gallery, "close", enrol_in_between)
    with pytest.raises(StreamrecError, match='already enrolled as "Carl"'):
        if second == "enrolment":
            enrol("Karl")
        else:
            import_(config, other)
    assert views(config.gallery) == {"Carl": 4}
