"""Learning from visits, as docs/learning.md gives it."""

import itertools
import json
import shutil
import threading
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import streamrec
from harness import studio
from harness.commands import in_process, refusal, replay
from harness.daemon import Daemon, looped, until
from streamrec import people
from streamrec.client.local import Tap
from streamrec.config import Config
from streamrec.errors import StreamrecError
from streamrec.gallery import Gallery
from streamrec.gallery.learner import Learner
from streamrec.gallery.watcher import fitted
from streamrec.history import Filter, History, ask
from streamrec.protocol.events import Exited, Identified, Unknown
from streamrec.protocol.history import Media
from streamrec.protocol.topics import TOPICS
from streamrec.stages.estimator import Sample
from streamrec.stages.learning import LEARNING, Lesson, Lessons, most_dispensable
from streamrec.stages.media import pack
from streamrec.stages.recogniser import Observation
from streamrec.stages.views import Sighting

BOX = 0, 0, 60, 60
DAY_S = 86400.0


@cache
def views(who):
    images = studio.man()[::15] if who == "man" else [studio.woman()] * 4
    frames = studio.crops_of([studio.room((image, 40, 100)) for image in images])
    seen = [Sighting(f.time, face.view) for f in frames for face in f.faces if face.view]
    return tuple(map(pack, seen))


@cache
def fitter():
    return studio.fitter()


def teach(path, visit="v1", shown=None, name="Carl", camera="door", now=0.0):
    with Gallery(path) as store:
        lesson = Lesson(store.person(name), visit, camera, BOX, shown or views("man"))
        return Learner(fitter().recogniser).learn(store, fitter(), lesson, now)


def learnt(path, name="Carl"):
    with Gallery(path) as store:
        return [clip.origin.visit_key for clip in store.learnt(store.person(name))]


def energy(path, **options):
    with Gallery(path) as store:
        return fitted(store, fitter(), store.person("Carl"), **options)[0].energy


def verdict(kind=Identified, **changes):
    fields = (
        {"name": "Carl", "person": 1, "checked": True} if kind is Identified else {"name": None}
    )
    about = {"time": 0, "camera": "door", "track": "t", "box": BOX, "visit_key": "v"}
    match = {"distance": 0.5, "threshold": 1, "angles": (), "distances": {}, "runner_up": None}
    return kind(**about | match | fields | changes, previous=None)


@pytest.mark.parametrize(
    ("verdicts", "end", "count"),
    [
        ([verdict()], {}, 1),
        ([verdict(Unknown), verdict(), verdict(name="Charles")], {}, 1),
        ([verdict(checked=False)], {}, 0),
        ([verdict(track="another")], {}, 0),
        ([verdict(person=2), verdict()], {}, 0),
        ([verdict(), verdict(Unknown), verdict()], {}, 0),
        ([verdict()], {"person": 2}, 0),
        ([verdict()], {"duplicate_of": "w"}, 0),
    ],
)
def test_only_a_live_face_that_kept_its_name_is_a_lesson(verdicts, end, count):
    about = {"time": 1, "camera": "door", "visit_key": "v", "box": BOX, "person": 1}
    exited = Exited(**about | end, verdict="identified")
    assert len([*Lessons().of([Media("v", views("man"), track="t"), *verdicts, exited])]) == count


def test_a_sure_visit_changes_the_model_but_not_the_one_that_judges(gallery):
    before = energy(gallery)
    assert teach(gallery)
    (carl,) = json.loads(in_process("people", "--json", "--gallery", gallery).stdout)
    assert carl["clips"] == 1 and 1 <= carl["learnt"] <= LEARNING.views
    assert energy(gallery)[0] > 1.01 * before[0]
    assert energy(gallery, enrolled_only=True) == pytest.approx(before, rel=1e-2)
    assert f"Erased {carl['learnt']} learnt" in in_process("unlearn", "--gallery", gallery).stdout
    assert energy(gallery) == pytest.approx(before, rel=1e-2)


def test_learnt_views_have_no_say_in_what_is_learnt(gallery, footage):
    assert teach(gallery)
    with Gallery(gallery) as store:
        (clip,) = store.learnt(carl := store.person("Carl"))
        hers = replace(clip, views=studio.clip_of(footage.woman).views)
        store.set_learnt(carl, [replace(hers, origin=replace(clip.origin, visit_key="wrong"))])
    assert not teach(gallery, "v2", views("woman"))


def test_a_view_of_someone_else_in_a_sure_visit_is_left_out(gallery):
    hers = replace(views("woman")[0], time=99, quality=1)
    assert teach(gallery, shown=(*views("man"), hers))
    with Gallery(gallery) as store:
        (clip,) = store.learnt(store.person("Carl"))
    assert max(view.time for view in clip.views) < 90


@pytest.mark.parametrize(("name", "negative"), [("Carl", True), ("His twin", False)])
def test_nothing_is_learnt_near_a_look_alike(gallery, name, negative):
    with Gallery(gallery) as store:
        (clip,) = store.clips(store.person("Carl"))
        store.add(name, [replace(clip, views=clip.views[:4], negative=negative)])
    assert not teach(gallery)


def test_visits_are_few_and_renewed_once_a_day_for_each_camera(gallery):
    assert all(teach(gallery, f"v{n}", now=n) for n in range(LEARNING.visits))
    assert not teach(gallery, "soon", now=100)
    assert teach(gallery, "elsewhere", camera="gate", now=100)
    assert teach(gallery, "tomorrow", now=2 * DAY_S)
    assert len(learnt(gallery)) == LEARNING.visits
    assert learnt(gallery)[-2:] == ["elsewhere", "tomorrow"]


def test_the_visit_that_makes_room_is_stale_or_like_a_newer_one():
    faces = [[1.0, 0, 0], [0, 1.0, 0], [0, 0.8, 0.6]]
    visits = [[Sample(0, Observation(np.array(face)), 1)] for face in faces]
    assert most_dispensable(visits, [9 * DAY_S, DAY_S, 0]) == 1
    assert most_dispensable(visits, [999 * DAY_S, DAY_S, 0]) == 0


def test_a_visit_that_was_disowned_before_it_ended_teaches_nothing(gallery):
    with Gallery(gallery) as store:
        store.disown(["v1"])
    assert not teach(gallery, "v1")
    assert teach(gallery, "v2")


def test_a_new_look_alike_or_a_removed_view_undoes_the_learning(gallery, footage):
    assert teach(gallery)
    in_process("enroll", "--gallery", gallery, "--not", "Carl", footage.woman)
    assert learnt(gallery) == []
    assert teach(gallery)
    with Gallery(gallery) as store:
        store.remove_view("Carl", store.clips(store.person("Carl"))[0].views[0].id)
    assert learnt(gallery) == []


def test_learnt_views_stay_learnt_through_backups_and_merges(gallery, tmp_path, footage):
    def run(*arguments, at=gallery):
        in_process(*arguments, "--gallery", at)

    backup, other = tmp_path / "backup.db", tmp_path / "other.db"
    assert teach(gallery, "v1")
    run("export", backup)
    assert teach(gallery, "v2")
    run("restore", backup)
    assert learnt(gallery) == ["v1"]
    run("import", backup, at=other)
    run("enroll", "Grace", footage.woman, at=other)
    run("merge", "--force", "Carl", "Grace", at=other)
    assert learnt(other, "Grace") == ["v1"]
    with Gallery(other) as store:
        png = store.learnt(store.person("Grace"))[0].views[0].png[100:200]
    assert png in other.read_bytes()
    run("forget", "Grace", at=other)
    assert png not in other.read_bytes()


@pytest.mark.parametrize("way", ["import", "merge into", "merge from"])
def test_views_that_were_learnt_without_a_look_alike_never_join_it(gallery, tmp_path, way):
    assert teach(gallery)
    in_process("export", backup := tmp_path / "backup.db", "--gallery", gallery)
    with Gallery(gallery) as store:
        (own,), (twin,) = store.clips(carl := store.person("Carl")), store.learnt(carl)
        twin = replace(twin, negative=True, origin=None)
        if way == "import":
            store.remove_view(carl, own.views[0].id)  # so that the backup has news
            store.add("Carl", [twin])
        else:
            store.add("Charles", [own, twin])
            store.merge(*("Carl", "Charles") if way == "merge from" else ("Charles", "Carl"))
    if way == "import":
        assert "Added 1 view" in in_process("import", backup, "--gallery", gallery).stdout
    assert learnt(gallery, "Charles" if way == "merge from" else "Carl") == []


def test_a_lesson_under_way_does_not_bring_back_what_is_erased(gallery, monkeypatch):
    def erase(*_):
        with Gallery(gallery) as store:
            return store.unlearn() > 0

    assert teach(gallery, "v1")
    monkeypatch.setattr("streamrec.stages.learning.is_due", erase)
    assert not teach(gallery, "v2")
    assert learnt(gallery) == []


def feed(pipeline, shown=np.copy):
    frames = enumerate(studio.man()[:60:3])
    events = [e for n, image in frames for e in pipeline.feed(shown(image), n / 10)]
    return events + pipeline.flush()


@pytest.mark.parametrize(
    ("settings", "count"), [({"learn": True}, 1), ({}, 0), ({"learn": True, "liveness": False}, 0)]
)
def test_feed_learns_if_asked_to_and_if_faces_are_checked(gallery, minifasnet, settings, count):
    with streamrec.Pipeline(config=Config(gallery=gallery, bodies=False, **settings)) as pipeline:
        assert studio.named(feed(pipeline)) == {"Carl"}
    assert len(learnt(gallery)) == count


def test_nothing_is_learnt_of_a_checked_face_once_night_falls(gallery, minifasnet):
    numbers = itertools.count()

    def shown(image):
        return image if next(numbers) < 7 else image[..., [1, 1, 1]]

    with streamrec.Pipeline(config=Config(gallery=gallery, bodies=False, learn=True)) as pipeline:
        feed(pipeline, shown)
    with Gallery(gallery) as store:
        (clip,) = store.learnt(store.person("Carl"))
    assert max(view.time for view in clip.views) < 0.7


def test_nothing_is_learnt_from_a_video_on_a_fixed_screen(gallery, minifasnet):
    with streamrec.Pipeline(config=Config(gallery=gallery, bodies=False, learn=True)) as pipeline:
        events = feed(pipeline, lambda image: studio.room((image, 40, 100)))
    assert [event.checked for event in events if event.type == "identified"] == [False]
    assert learnt(gallery) == []


def test_events_do_not_wait_for_learning(gallery, minifasnet, monkeypatch):
    go_on, waited = threading.Event(), []
    monkeypatch.setattr(Learner, "learn", lambda *_: waited.append(go_on.wait(30)))
    with streamrec.Pipeline(config=Config(gallery=gallery, bodies=False, learn=True)) as pipeline:
        assert [studio.named(feed(pipeline)) for _ in range(2)] == [{"Carl"}] * 2
        go_on.set()
    assert waited == [True, True]


@pytest.mark.parametrize("state", ["as enrolled", "with no cached model", "of format 1"])
def test_replay_writes_no_gallery(gallery, minifasnet, clip, tmp_path, state):
    if state == "with no cached model":
        with Gallery(gallery) as store:
            store.file.rows("DELETE FROM fits")
    if state == "of format 1":
        shutil.copy(Path(__file__).parents[1] / "galleries/format-1.sqlite", gallery)
    before = gallery.read_bytes()
    (config := tmp_path / "streamrec.yaml").write_text("learn: true")
    assert any(event.get("checked") for event in replay(gallery, clip, "--config", config))
    assert gallery.read_bytes() == before


def test_learning_needs_the_recogniser_that_it_was_measured_on():
    with pytest.raises(StreamrecError, match="only with SFace"):
        streamrec.Pipeline(config=Config(learn=True, recogniser="classic"))


def test_a_daemon_learns_unless_recorded_and_a_user_takes_it_back(
    gallery, minifasnet, tmp_path, clip, footage
):
    def end_visit():
        key = daemon.events.expect("identified", checked=True).visit_key
        daemon.reload(cameras={"door": looped(clip) | {"min_face": next(sizes)}})
        daemon.events.expect("exited", visit_key=key)
        return key

    def number(key):
        return ask(daemon.config, History.listed, Filter(track=(key,)))[0].id

    keys = {"gallery": gallery, "learn": True, "bodies": False, "history": "7d"}
    sizes, types = iter(range(20, 30)), ("identified", "exited")
    with Daemon(tmp_path, types=types, cameras={"door": looped(clip)}, **keys) as daemon:
        with Tap(daemon.ready().config, [TOPICS["crops"]]) as recorder:
            assert recorder.receive(40)
            end_visit()
        taught = [end_visit(), end_visit()]
        until(lambda: taught[1] in learnt(gallery), "the lessons")
        assert learnt(gallery) == taught
        people.erase_visit(daemon.config, number(taught[0]))
        assert learnt(gallery) == taught[1:]
        people.name_visits(daemon.config, [number(taught[1])], None)
        assert learnt(gallery) == []


def test_evaluate_plays_its_probes_in_order(tmp_path, footage, clip):
    (enrolled := tmp_path / "gallery.txt").write_text(f"{footage.man}\tCarl")
    (probes := tmp_path / "probes.txt").write_text(f"{clip}\tCarl\n{footage.woman}\tGrace")
    command = "evaluate", "--learn", "--gallery-list", enrolled, "--probe-list", probes
    found = json.loads(in_process(*command, "--json").stdout)
    assert (found["learnt"], found["learnt_wrongly"]) == (1, 0)
    assert found["learning"]["named"]["count"] == found["learning"]["strangers_named"]["total"] == 1
    assert "--plots" in refusal(*command, "--plots", tmp_path)
