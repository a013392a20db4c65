"""People go by their ids, so a name that two have had mixes up nothing."""

import time
from dataclasses import replace

import pytest

from harness import studio
from harness.commands import in_process, refusal
from harness.history import Rig, who
from streamrec import people
from streamrec.gallery import Gallery
from streamrec.history import Filter
from streamrec.protocol.codec import decode
from streamrec.protocol.events import Stored


@pytest.fixture
def home(tmp_path, enrolled):
    """A rig that follows a real gallery, in which Ada and Bob have each come once."""
    with Rig(tmp_path) as rig, Gallery(enrolled) as source:

        def run(*arguments):
            done = in_process(*arguments, "--gallery", rig.config.gallery)
            with Gallery(rig.config.gallery) as gallery:
                rig.people = {name: person for person, name in gallery.roster().members}
                rig.tell(gallery.roster())
            return done

        def enrol(name, file=rig.config.gallery):
            clips = [replace(c, added=time.time()) for c in source.clips(source.person("Carl"))]
            with Gallery(file, create=True) as gallery:
                gallery.add(name, clips)
            run("people")

        rig.run, rig.add = run, enrol
        for name in "Ada", "Bob":
            enrol(name)
            rig.visit(name)
        yield rig


def test_a_namesake_gets_neither_the_id_nor_the_visits_nor_the_erasure(home, tmp_path):
    before = home.people
    home.add("Ada", other := tmp_path / "other.db")
    assert "would remove Ada, Bob" in refusal("restore", other, "-g", home.config.gallery)
    home.run("restore", other, "--force")
    assert home.people["Ada"] != before["Ada"]
    home.visit("Ada")
    sheet = home.writer.history.attendance(Filter(name=("Ada",), until=home.now))
    assert {row.person for row in sheet} == {home.people["Ada"], before["Ada"]}
    assert "an earlier Ada" in home.run("forget", "Ada").stderr
    assert {v.name: v.person for v in home.visits()} == before
    home.run("forget", "Ada")
    assert who(home) == ["Bob"]


def test_forgetting_leaves_the_events_of_others_who_had_the_name(home):
    home.run("rename", "Ada", "Ann")
    home.add("Ada")
    home.visit("Ada")
    people.name_visits(home.config, [3], "Bob")
    home.run("forget", "Ada")
    assert who(home) == ["Ann", "Bob", "Bob"]
    events = [decode(data, Stored) for data in home.writer.backlog(0, home.now).events]
    ends = [(event.visit, event.name) for event in events if event.type == "left"]
    assert ends == [(1, "Ada"), (2, "Bob"), (3, None)]


def test_a_restore_that_undoes_a_merge_gives_the_visits_back(home, tmp_path):
    home.run("export", tmp_path / "backup.db")
    home.run("merge", "Bob", "Ada", "--force")
    assert who(home) == ["Ada", "Ada"]
    home.run("restore", tmp_path / "backup.db")
    assert {visit.name: visit.person for visit in home.visits()} == home.people


def test_a_locked_history_lets_nobody_be_forgotten_whose_face_it_would_keep(home, monkeypatch):
    monkeypatch.setattr("streamrec.history.access.LOCK_TIMEOUT_S", 0.01)
    home.run("forget", "Bob")  # who has the same face
    home.visit(face=studio.carl().models[0].observation[:, 0])
    with home.writer.file.transaction(write=True):
        assert "locked" in refusal("forget", "Ada", "-g", home.config.gallery)
    home.run("forget", "Ada")
    assert home.visits() == []
