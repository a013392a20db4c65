import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest

from harness.commands import in_process, refusal, streamrec
from harness.models import SHARED
from harness.studio import reports_of, story
from streamrec.config import Config
from streamrec.errors import StreamrecError
from streamrec.gallery import Clip, Gallery, Person, StoredView
from streamrec.gallery.watcher import GalleryWatcher, load_people

RELEASED = sorted((Path(__file__).parents[1] / "galleries").glob("format-*.sqlite"))


def clip(seed, views=3, negative=False):
    random = np.random.default_rng(seed)
    pngs = [
        cv2.imencode(".png", random.integers(256, size=(55, 55, 3), dtype=np.uint8))[1]
        for _ in range(views)
    ]
    stored = [StoredView(n, 1.0, [[1.0, 2.0]] * 5, png.tobytes()) for n, png in enumerate(pngs)]
    return Clip(tuple(stored), negative, "neural", 0.0)


@pytest.fixture
def store(tmp_path):
    with Gallery(tmp_path / "new" / "people.db", create=True) as gallery:
        yield gallery


@pytest.mark.parametrize(
    "name", ["Zoë O'Neil", "../a/b.c", "李 明", "'; DROP TABLE people", "-n %s"]
)
def test_a_name_is_stored_as_typed(store, name):
    store.add(name, [clip(1), clip(2), clip(3, negative=True)])
    assert store.people() == [Person(name, clips=2, views=6, negatives=1)]


def test_an_accent_is_the_same_however_it_was_typed(store):
    assert store.add("Zoe\u0308", [clip(1)]) == store.add(" Zo\u00eb ", [clip(2)])


@pytest.mark.parametrize("name", ["", " ", "a\nb", "x" * 201, "\udcff"], ids=ascii)
def test_what_is_no_name_is_refused(store, name):
    with pytest.raises(StreamrecError, match="name"):
        store.add(name, [clip(1)])


def test_the_same_clip_is_stored_once(store):
    store.add("Ada", [clip(1), clip(1)])
    store.add("Ada", [clip(1)])
    assert store.people() == [Person("Ada", 1, 3, 0)]


def test_a_rename_never_merges_two_people(store):
    for seed, name in enumerate(["Ada", "Bea"]):
        store.add(name, [clip(seed)])
    with pytest.raises(StreamrecError, match="enrolled already"):
        store.rename("Ada", "Bea")
    with pytest.raises(StreamrecError, match='Did you mean "Ada"'):
        store.rename("Adda", "Cy")


def test_a_change_by_id_never_reaches_whoever_has_the_name_now(store):
    ada, bea = store.add("Ada", [clip(1)]), store.add("Bea", [clip(2)])
    removed = store.remove_view(ada, store.clips(ada)[0].views[0].id)
    store.forget(ada)
    store.rename(bea, "Ada")
    for change, *rest in (store.forget,), (store.rename, "Cy"), (store.put_back, removed):
        with pytest.raises(StreamrecError, match="not enrolled any more"):
            change(ada, *rest)
    assert store.people() == [Person("Ada", 1, 3, 0)]


def test_a_person_s_last_view_cannot_be_removed(store):
    first, last = store.clips(store.add("Ada", [clip(1, views=2)]))[0].views
    store.remove_view("Ada", first.id)
    with pytest.raises(StreamrecError, match="last view"):
        store.remove_view("Ada", last.id)


def test_forgetting_leaves_no_trace_in_any_file(store, tmp_path):
    for seed in range(40):
        store.add("Ada Lovelace" if seed % 4 == 0 else f"person {seed}", [clip(seed)])
    person = store.person("Ada Lovelace")
    store.rename("Ada Lovelace", "Countess")
    store.keep_fit(person, store.revisions()[person][1], "signature", b"her fitted model")
    traces = [b"Lovelace", b"Countess", b"her fitted model"]
    traces += [view.png[64:128] for c in store.clips(person) for view in c.views]
    with Gallery(tmp_path / "new" / "people.db") as reader:
        store.forget("Countess")
        store.file.scrub()
        assert len(reader.people()) == 30
        everything = b"".join(path.read_bytes() for path in (tmp_path / "new").iterdir())
    assert clip(1).views[0].png[64:128] in everything
    assert not [trace for trace in traces if trace in everything]


def test_a_new_gallery_is_closed_to_other_users(store, tmp_path):
    assert not any(path.stat().st_mode & 0o077 for path in tmp_path.glob("new/**/*"))
    assert not (tmp_path / "new").stat().st_mode & 0o077


@pytest.mark.parametrize(
    ("statement", "message"),
    [("PRAGMA user_version = 3", "newer streamrec"), ("PRAGMA application_id = 0", "not a stream")],
)
def test_a_newer_or_foreign_database_is_refused_untouched(gallery, statement, message):
    with closing(sqlite3.connect(gallery)) as database:
        database.execute(statement)
    before = gallery.read_bytes()
    with pytest.raises(StreamrecError, match=message):
        Gallery(gallery, create=True)
    assert gallery.read_bytes() == before


def test_kill_9_in_the_middle_of_a_write_loses_nothing_stored(gallery):
    script = f"""
import os, pathlib
from streamrec.gallery import Gallery
from tests.gallery.test_store import clip
store = Gallery(pathlib.Path({str(gallery)!r}))
with store.transaction():
    store.add("Bea", [clip(1, views=500)])
    os.kill(os.getpid(), 9)
"""
    before = gallery.read_bytes()
    killed = subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[2])
    assert killed.returncode == -signal.SIGKILL
    assert gallery.read_bytes() != before
    Gallery(gallery).close()
    assert gallery.read_bytes() == before


def test_a_full_disk_is_one_message_and_loses_nothing_stored(gallery, footage):
    before = gallery.read_bytes()
    line = refusal(
        *("enroll", "--gallery", gallery, "Grace", footage.woman),
        via=streamrec,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (len(before),) * 2),
    )
    assert "disk" in line
    assert gallery.read_bytes() == before


def test_the_watcher_reports_only_what_has_changed(gallery, enrolled):
    watcher = GalleryWatcher(Config(gallery=gallery))
    (carl,) = watcher.poll().changes
    assert watcher.poll().changes == ()
    with Gallery(gallery) as store:
        store.add("Twin", store.clips(carl.person))
        assert [entry.name for entry in watcher.poll().changes] == ["Twin"]
        store.forget("Carl")
    assert [(entry.person, entry.models) for entry in watcher.poll().changes] == [(carl.person, ())]
    Path(shutil.copy(enrolled, gallery.with_suffix(".old"))).replace(gallery)
    assert [entry.name for entry in watcher.poll().changes] == ["", "Carl"]


def test_the_galleries_that_releases_wrote_open_whole(tmp_path):
    if not (files := sorted(SHARED.glob("released/*/people.db"))):
        pytest.skip("needs the files that released versions stored")
    for file in files:
        copy = Path(shutil.copyfile(file, tmp_path / f"{file.parent.name}.db"))
        with closing(sqlite3.connect(copy)) as sql:
            stored = sorted(png for (png,) in sql.execute("SELECT png FROM views"))
        with Gallery(copy) as store:
            clips = [clip for person in store.revisions() for clip in store.clips(person)]
        assert sorted(view.png for clip in clips for view in clip.views) == stored
        people = load_people(Config(gallery=copy))
        assert {p.name: len(p.models) for p in people} == {"Ada": 2, "Zoë Ñúñez": 1}


def test_a_backup_of_an_earlier_format_is_read_and_left_as_it_is(tmp_path):
    backup = Path(shutil.copy(RELEASED[0], tmp_path / "backup.db"))
    with closing(sqlite3.connect(backup)) as sql:
        sql.executescript(
            """CREATE TABLE merges (person INTEGER PRIMARY KEY, heir INTEGER NOT NULL);
            INSERT INTO merges VALUES (7, 1); CREATE TABLE needs_scrub (unused)"""
        )
    before = backup.read_bytes()
    in_process("restore", "-g", tmp_path / "people.db", backup)
    assert backup.read_bytes() == before
    with Gallery(backup) as migrated, Gallery(tmp_path / "people.db") as restored:
        assert migrated.roster().members == restored.roster().members == ((1, "Grace Hopper"),)
        assert [(c.change, c.heir) for c in migrated.roster().log] == [
            ("enrolled", None),
            ("merged", 1),
        ]
        assert migrated.file.state("scrub")


def test_every_released_format_opens_whole(tmp_path, footage):
    assert RELEASED
    for file in RELEASED:
        copy = Path(shutil.copy(file, tmp_path))
        with Gallery(copy) as store:
            assert store.people() == [Person("Grace Hopper", clips=1, views=1, negatives=0)]
        people = load_people(Config(gallery=copy))
        assert "identified 1 Grace Hopper" in story(reports_of(footage.woman, people))
