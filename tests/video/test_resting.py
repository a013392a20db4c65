"""Among settled people the main stream sleeps, and the events are those of one that stays awake."""

import time
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import cv2
import numpy as np
import pytest

from harness.daemon import Daemon
from harness.rtsp import Server
from harness.simulation import START_S, Broadcast, Watched, watch
from harness.studio import carl, estimated, images_of, man, matched, person, pipeline, woman
from harness.video import film
from streamrec.adapters import samples
from streamrec.client import local
from streamrec.config import Camera, Config
from streamrec.daemon.intake import SILENCE_S
from streamrec.pipeline import StageFactory
from streamrec.protocol.messages import Settled
from streamrec.protocol.topics import preview
from streamrec.stages.recogniser import Frame
from streamrec.video.pictures import StillPicture

FPS, SECONDS = 10, 21
CHANGE_S = 14.4  # between two key frames, and long after the host has settled
KEYED = {"preset": "ultrafast", "tune": "zerolatency", "x264-params": "keyint=20:scenecut=0"}


@dataclass
class Run:
    watched: Watched
    reports: list

    @property
    def events(self):
        return [report for report in self.reports if report.type not in ("scene", "score")]

    @property
    def story(self):
        """For each visit, in the order in which they began."""
        visits = {}
        for event in self.events:
            told = (getattr(event, key, None) for key in ("name", "verdict", "direction"))
            visits.setdefault(event.visit_key, []).append((event.type, *told))
        return [*visits.values()]

    def analysed(self, start, end):
        return sum(start <= time - START_S < end for time in self.watched.frames)

    def heard(self, name):
        """When capture sent the frame that gave this name."""
        named = next(e for e in self.events if e.type == "identified" and e.name == name)
        return self.watched.sent[[crops.time for crops in self.watched.crops].index(named.time)]


def play(
    files,
    people,
    lags=(0, 0),
    answers_s=SECONDS,
    stages=None,
    enrols=None,
    end_s=SECONDS,
    **settings,
):
    """The matcher answers for `answers_s`. It hears of the person `enrols` at `CHANGE_S`."""
    stages, reports, waiting = stages or pipeline(), [], [enrols] if enrols else []
    estimator, matcher = stages.estimator(), stages.matcher("run", people)

    def answer(crops):
        if waiting and crops.time - START_S > CHANGE_S:
            matcher.handle(waiting.pop())
        reports.extend(r for models in estimator.handle(crops) for r in matcher.handle(models))
        return matcher.settled("door") if crops.time - START_S < answers_s else None

    streams = map(Broadcast, files, lags)
    return Run(watch(stages, *streams, end_s - 0.2, answer=answer, **settings), reports)


def filmed(folder, images, shrink=2):
    size = images[0].shape[1] // shrink, images[0].shape[0] // shrink
    small = [cv2.resize(image, size, interpolation=cv2.INTER_AREA) for image in images]
    streams = {"main": images, "sub": small}
    return [film(folder / f"{n}.mp4", each, rate=FPS, **KEYED) for n, each in streams.items()]


def to_and_fro(images, number):
    return images[abs((number + len(images) - 1) % (2 * len(images) - 2) - len(images) + 1)]


@cache
def grace():
    return person(2, "Grace", samples.woman())


def put(image, head, x, y, side=110):
    image[y : y + side, x : x + side] = cv2.resize(head[10:130, 30:150], (side, side))


def stays(image, host):
    put(image, host, 300, 60)


def leaves(image, host):
    pass


def is_joined(image, host):
    stays(image, host)
    put(image, woman(), 40, 150)


def is_joined_within_his_area(image, host):
    stays(image, host)
    put(image, woman(), 305, 190, side=90)


def is_replaced(image, host):
    put(image, woman(), 300, 60)


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    """The two streams of a room in which Carl talks, until the change."""
    wall = cv2.resize(np.random.default_rng(0).integers(60, 200, (9, 16, 3), "u1"), (640, 360))

    @cache
    def room(change, before=stays, lasts_s=SECONDS):
        images = [wall.copy() for _ in range(SECONDS * FPS)]
        for number, image in enumerate(images):
            draw = change if 0 <= number / FPS - CHANGE_S < lasts_s else before
            draw(image, to_and_fro(man()[:40], number))
        return filmed(tmp_path_factory.mktemp("room"), images)

    return room


def test_someone_who_is_named_stays_present_while_only_key_frames_are_decoded(room):
    run = play(room(stays), [carl()])
    assert [event.type for event in run.events] == ["entered", "appeared", "identified", "judged"]
    assert 1 <= run.analysed(10, SECONDS) <= 6
    assert run.watched.decoded < 10 * FPS
    scenes = [r for r in run.reports if r.type == "scene" and r.time > START_S + 1]
    assert {(s.faces[0].name, s.visitors[0].name) for s in scenes} == {("Carl", "Carl")}
    assert scenes[-1].time > START_S + SECONDS - 5
    assert max(after - before for before, after in pairwise(run.watched.sent)) < SILENCE_S / 2


def test_what_capture_sent_replays_to_the_same_events(room):
    people = [carl(), grace()]
    run = play(room(is_joined), people)
    assert (
        matched(estimated(run.watched.crops), people, pipeline().recogniser.method) == run.reports
    )


@pytest.mark.parametrize(
    ("change", "lags"),
    [
        (leaves, (0, 1.5)),
        (is_joined, (1.5, 0)),
        (is_joined_within_his_area, (0, 1.5)),
        (is_replaced, (0, 0)),
        (is_replaced, (1.5, 0)),
    ],
)
def test_a_change_gives_the_events_of_a_stream_that_never_slept(room, change, lags):
    run, awake = (play(room(change), [carl(), grace()], lags, s) for s in (SECONDS, 0))
    assert run.analysed(9.5, 11.5) <= 1 < awake.analysed(9.5, 11.5)
    assert run.story == awake.story
    assert [e.time for e in run.events] == pytest.approx([e.time for e in awake.events], abs=0.6)


@pytest.mark.parametrize("change", [is_joined, is_joined_within_his_area])
def test_a_brief_visitor_is_named_about_as_soon_as_in_an_empty_room(room, change):
    def alone(image, host):
        place = image[60:170, 300:410].copy()
        change(image, host)
        image[60:170, 300:410] = place

    joined, empty = (
        play(files, [carl(), grace()])
        for files in (room(change, lasts_s=1), room(alone, leaves, lasts_s=1))
    )
    assert joined.heard("Grace") <= empty.heard("Grace") + 0.5


def test_it_wakes_when_the_matcher_stops_answering(room):
    run = play(room(stays), [carl()], answers_s=11)
    assert run.analysed(10, 12) <= 2 and run.analysed(16, 20) >= 35
    assert [event.type for event in run.events] == ["entered", "appeared", "identified", "judged"]


def test_a_face_is_watched_again_before_its_stillness_makes_it_a_picture(monkeypatch):
    """Key frames alone may miss all the moves of someone who sits and talks."""
    monkeypatch.setattr("streamrec.stages.liveness.STILL_PER_MOVE_S", 8.0)
    stages, random = StageFactory(Config(bodies=False, precision="f32")), np.random.default_rng(0)
    stages.recogniser.live_score = None
    capture, settled = stages.capture("door", Camera(source="-")), []
    for number in range(7 * FPS):
        image = np.full((240, 320, 3), 100, "u1")
        put(image, woman(), 100 + (number < 2), 60)
        image += random.integers(3, size=(240, 320, 1), dtype="u1") * (image < 250)
        for crops in capture.handle(Frame(number / FPS, StillPicture(image))):
            capture.scheduler.settling.answer = Settled("door", crops.time, faces=(0,))
            settled += [crops.time] * capture.scheduler.settling.is_settled
    assert settled[-1] == pytest.approx(4, abs=1)


def test_a_stranger_settles_later_and_is_named_once_enrolled(room):
    run = play(room(stays), [grace()], enrols=carl())
    assert run.analysed(7, 10) >= 25 and run.analysed(13, 15) <= 1
    verdicts = [e.name for e in run.events if e.type in ("unknown", "identified", "left")]
    assert verdicts == [None, "Carl"]


@pytest.mark.slow
def test_a_daemon_rests_with_the_person_present_and_wakes_for_a_preview(room, tmp_path, gallery):
    def until_scene(daemon, rests):
        """Two scenes in a row are a whole second apart only while it rests."""
        times = []
        while len(times) < 4 or any((b - a > 0.75) != rests for a, b in pairwise(times[-4:])):
            times.append(daemon.events.expect("scene").time)
            assert len(times) < 400

    with Server(tmp_path) as server:
        zero = time.monotonic()
        for name, file in zip(("source", "substream"), room(stays), strict=True):
            server.publish(name, file, zero=zero)
        cameras = {"door": {name: server.url(name) for name in ("source", "substream")}}
        keys = {"cameras": cameras, "gallery": gallery, "liveness": False, "bodies": False}
        with Daemon(tmp_path, types=["scene", "identified", "left"], **keys) as daemon:
            daemon.events.expect("identified", name="Carl")
            until_scene(daemon, rests=True)
            assert [visitor.name for visitor in daemon.status().visitors] == ["Carl"]
            with local.Tap(daemon.config, [preview("door")]):
                until_scene(daemon, rests=False)
            assert (len(daemon.events.all("identified")), daemon.events.all("left")) == (1, [])


@cache
def default_stages():
    return StageFactory(Config())


def hooded(image):
    return cv2.ellipse(image.copy(), (310, 140), (60, 75), 0, 0, 360, (30, 30, 40), cv2.FILLED)


def walks_out(image, seconds):
    shift = np.float32([[1, 0, -250 * max(seconds - CHANGE_S, 0)], [0, 1, 0]])
    return cv2.warpAffine(image, shift, (640, 480), borderMode=cv2.BORDER_REPLICATE)


@pytest.mark.usefixtures("body_models", "minifasnet")
@pytest.mark.parametrize("shows_face", [True, False])
def test_a_real_person_is_followed_in_the_sub_stream_until_she_walks_out(
    data, tmp_path, shows_face
):
    clips = data / "clips/signers/signer3"
    # The rest of the room has a screen that shows her, and someone who moves at its edge.
    takes = [image[:, 150:470] for image in images_of(clips / "book.mkv")[:24:3]]
    images, end_s = [], SECONDS + 2  # a sleeping stream tells of her exit that much later
    for number in range(end_s * FPS):
        image = np.pad(to_and_fro(takes, number), ((0, 0), (150, 170), (0, 0)), "edge")
        image = image if shows_face or number < FPS else hooded(image)
        images.append(walks_out(image, number / FPS))
    files, people = filmed(tmp_path, images), [person(1, "Sue", clips / "walk.mkv")]
    doorway = {"line": [[0.25, 0.5], [0.25, 1]], "inside": [0.9, 0.9]}
    run, awake = (
        play(
            files, people, answers_s=seconds, stages=default_stages(), end_s=end_s, doorway=doorway
        )
        for seconds in (end_s, 0)
    )
    assert run.analysed(9, 11.5) <= 2 < awake.analysed(9, 11.5)
    assert run.story == awake.story
    assert run.story[0][-1] == ("exited", "Sue", "identified", "out")
