"""Who is home, from made-up visits and a made-up clock."""

import random

import pytest

from streamrec.config import Config
from streamrec.errors import StreamrecError
from streamrec.home.inference import RECENT, UNWATCHED_S
from streamrec.home.state import HomeState
from streamrec.protocol.codec import decode, encode
from streamrec.protocol.events import Entered, Exited, Identified, Judged, Scene, Visitor
from streamrec.protocol.history import Change, Roster
from streamrec.protocol.home import Command, Correction, Saved, SetHome

IDS = {"Ada": 1, "Grace": 2}
ROSTER = Roster(((1, "Ada"), (2, "Grace")), (Change(1, "enrolled", 1), Change(2, "enrolled", 2)))
LINE = {"line": [[0, 0.8], [1, 0.8]], "inside": [0.5, 0.95]}
CAMERAS = {
    "door": {"doorway": LINE},
    "hall": {"indoors": True},
    "lobby": {"doorway": LINE, "indoors": True},
    "gate": {"doorway": "in"},
    "yard": {},
}
BOX, START = (0, 0, 9, 9), 1e9  # the tests' times count from there


class House:
    def __init__(self, cameras=CAMERAS, saved=None, **keys):
        self.state, self.now, self.cameras = HomeState(saved or Saved()), 0, cameras
        sources = {name: {"source": "0", **camera} for name, camera in cameras.items()}
        self.state.configure(Config(cameras=sources, **keys))
        self.state.follow(ROSTER)

    def restarted(self):
        return House(self.cameras, decode(encode(self.state.saved()), Saved))

    def at(self, time, down=()):
        self.now = time
        self.state.inference.advance(START + time, {*self.cameras} - {*down})
        return self

    def watch(self, until, down=()):
        for time in [*range(self.now, until, 10), until]:
            self.at(time, down)
        return self

    def hear(self, event):
        self.now = max(self.now, round(event.time - START))
        self.state.inference.hear(event, START + self.now)

    def say(self, kind, key, camera, who, time, **more):
        verdict, name = ("identified", who) if who in IDS else (who, None)
        visitor = Visitor(camera, key, BOX, verdict, name, IDS.get(who))
        if kind is Scene:
            self.hear(Scene(time=START + time, camera=camera, faces=(), visitors=(visitor,)))
        else:
            self.hear(visitor.event(kind, START + time, **more))

    def visit(self, camera, verdicts, start, end, direction=None, **more):
        """It is told of 3 s after it was last seen. Returns its key."""
        key, verdicts = f"{camera} {start} {verdicts}", verdicts.split()
        self.say(Entered, key, camera, "faceless", start)
        for who in verdicts:
            self.say(Judged, key, camera, who, start)
        ending = {"direction": direction, "last_seen": START + end, **more}
        self.say(Exited, key, camera, verdicts[-1], end + 3, **ending)
        return key

    def set(self, time, **places):
        self.now = time
        for name, home in places.items():
            self.state.obey(Command(whereabouts=SetHome(IDS[name], name, home)), START + time)
        return self

    def correct(self, key, name):
        self.state.obey(Command(correction=Correction((key,), IDS.get(name))), START + self.now)

    @property
    def who(self):
        found = {each.name: each.home for each in self.state.household().people}
        return found.get("Ada"), found.get("Grace")

    def since(self, name):
        return next(p.since - START for p in self.state.household().people if p.name == name)


@pytest.fixture
def house():
    """Ada is at home, and Grace is away."""
    return House().at(0).set(0, Ada=True, Grace=False)


@pytest.mark.parametrize(
    ("camera", "verdicts", "direction", "who"),
    [
        ("door", "Ada", "out", (False, False)),
        ("door", "Grace", "in", (True, True)),
        ("door", "Grace", None, (True, False)),
        ("door", "faceless", "out", (None, False)),
        ("door", "Ada spoof", "out", (None, False)),
        ("door", "unsure", "in", (True, None)),
        ("door", "unknown", "out", (None, False)),
        ("door", "unknown", "in", (True, False)),
        ("door", "unknown Grace", "in", (True, True)),
        ("door", "Grace unknown", "in", (True, False)),
        ("door", "Grace unsure", "in", (True, None)),
        ("door", "Ada unsure", "out", (None, False)),
        ("door", "Ada unsure Ada", "out", (False, False)),
        ("gate", "Grace unsure", "in", (True, True)),
        ("hall", "Grace", None, (True, True)),
        ("hall", "Grace unsure", None, (True, True)),
        ("hall", "Grace unknown", None, (True, False)),
        ("hall", "Grace spoof", None, (True, False)),
        ("hall", "faceless", None, (True, False)),
        ("lobby", "Ada", "out", (False, False)),
        ("lobby", "Ada unsure", "out", (None, False)),
        ("yard", "Grace", None, (True, False)),
        ("elsewhere", "Ada", "out", (False, False)),
    ],
)
def test_what_one_visit_says(house, camera, verdicts, direction, who):
    house.visit(camera, verdicts, 10, 20, direction)
    assert house.who == who


def test_anyone_is_home_unless_all_are_away_or_some_are_not_known():
    house, found = House(), []
    for places in {}, {"Ada": False}, {"Grace": False}, {"Ada": True}:
        found.append(house.set(1, **places).state.household().anyone_home)
    assert found == [None, None, False, True]
    assert HomeState(Saved()).household().anyone_home is None


def test_someone_in_the_hall_is_home_at_once_and_stays_so_while_a_guest_leaves(house):
    house.say(Entered, "a", "hall", "faceless", 10)
    house.say(Judged, "a", "hall", "Grace", 11)
    assert house.who == (True, True)
    house.say(Scene, "a", "hall", "Grace", 22)
    house.visit("door", "faceless", 12, 20, "out")
    assert house.who == (None, True) and (house.since("Ada"), house.since("Grace")) == (20, 10)


def test_an_unnamed_leaver_is_not_taken_for_the_guest_who_came(house):
    house.visit("door", "unknown", 10, 20, "in")
    house.visit("door", "faceless", 50, 60, "out")
    assert house.who == (None, False)


@pytest.mark.parametrize(("hall_until", "home"), [(15, False), (22, False), (30, True)])
@pytest.mark.parametrize("order", [1, -1])
def test_cameras_go_by_the_times_seen_and_not_by_the_order_told(house, order, hall_until, home):
    for visit in [("hall", "Ada", 10, hall_until), ("door", "Ada", 14, 20, "out")][::order]:
        house.visit(*visit)
    assert house.who == (home, False)


def test_two_who_cross_keep_their_names_only_if_they_go_the_same_way(house):
    house.set(1, Ada=False)
    house.visit("door", "Ada unsure", 10, 20, "in")
    house.visit("door", "Grace unsure", 11, 21, "in")
    assert house.who == (True, True)
    house.visit("door", "Ada unsure", 30, 40, "out")
    house.visit("door", "Grace unsure", 31, 41)
    assert house.who == (None, None)


def test_a_duplicate_counts_for_nothing(house):
    house.visit("lobby", "Grace unsure", 10, 20, duplicate_of="another")
    assert house.who == (True, False)


def test_a_face_that_proves_to_be_another_visits_takes_its_name_back(house):
    def verdict(key, name):
        about = {"camera": "hall", "track": "face", "box": BOX, "visit_key": key, "name": name}
        figures = {"distance": 0, "threshold": 1, "angles": (), "distances": {}, "runner_up": None}
        house.say(Entered, key, "hall", "unsure", 10)
        house.hear(Identified(time=START + 10, previous=None, **about, **figures))
        house.say(Judged, key, "hall", name, 10)

    verdict("a", "Grace")
    verdict("b", "Ada")
    house.say(Judged, "a", "hall", "unsure", 10)
    assert house.who == (True, False)


def test_a_setting_outranks_what_was_seen_before_it_but_not_after(house):
    house.set(21, Ada=True, Grace=False)
    house.visit("door", "Ada", 10, 20, "out")
    house.visit("hall", "Grace", 10, 20)
    assert house.who == (True, False)
    house.visit("door", "Ada", 10, 22, "out")
    assert house.who == (False, False)


def test_saying_it_again_keeps_the_time(house):
    house.visit("hall", "Ada", 10, 20)
    assert house.set(30, Ada=True).since("Ada") == 0


@pytest.mark.parametrize(("down", "who"), [("door", (None, None)), ("gate", (True, None))])
def test_a_doorway_that_is_long_unwatched_leaves_nobody_sure(house, down, who):
    house.watch(1000).watch(1200, [down]).watch(2000, ["hall", "yard"])
    assert house.who == (True, False)
    assert house.watch(2400, [down]).who == who and house.since("Grace") == 2000
    assert house.watch(3000).who == who


def test_a_restart_keeps_the_state_unless_the_daemon_was_long_away(house):
    house.watch(1000)
    assert house.restarted().at(1000 + UNWATCHED_S).who == (True, False)
    late = house.restarted().at(1001 + UNWATCHED_S, down=CAMERAS)
    assert late.who == (None, None)
    assert late.set(2000, Ada=True).restarted().at(9000).who == (True, None)


@pytest.mark.parametrize("cameras", [{}, {"door": {"doorway": LINE, "bodies": False}}])
def test_with_no_doorway_a_sighting_lapses_but_a_setting_stands(cameras):
    house = House(cameras | {"hall": {"indoors": True}})
    house.say(Judged, "a", "hall", "Ada", 10)
    house.say(Scene, "a", "hall", "Ada", 13)
    house.set(12, Ada=True)
    house.say(Exited, "a", "hall", "Ada", 20)
    house.visit("hall", "Grace", 10, 20)
    assert house.watch(300).who == (True, True)
    assert house.watch(9000).who == (True, None)


def test_a_corrected_visit_counts_as_if_it_had_been_right(house):
    key = house.visit("door", "Ada", 10, 20, "out")
    house.correct(key, None)
    assert house.who == (True, False) and house.since("Ada") == 0
    key = house.visit("door", "faceless", 30, 40, "in")
    house.correct(key, "Grace")
    assert house.who == (True, True)
    house = house.restarted()
    house.correct(key, None)
    assert house.who == (True, None)


@pytest.mark.parametrize("restart", [False, True])
def test_it_follows_a_rename_a_merge_and_a_forget(house, restart):
    house.visit("door", "Grace", 10, 20, "in")
    house.set(5, Ada=False)
    state = (house.restarted() if restart else house).state
    state.follow(Roster())  # the gallery is gone for a moment
    state.follow(Roster(((1, "Lovelace"),), (*ROSTER.log, Change(3, "merged", 2, 1))))
    assert [(p.name, p.home) for p in state.household().people] == [("Lovelace", True)]
    state.follow(Roster((), (*ROSTER.log, Change(3, "merged", 2, 1), Change(4, "forgotten", 1))))
    assert state.saved() == Saved(watched=state.saved().watched)


def test_a_clock_that_is_set_back_does_not_freeze_it(house):
    house.watch(200).set(200, Ada=True).at(-5000).set(-4999, Ada=False)
    assert house.who == (False, False)


def test_folding_old_visits_changes_nothing(monkeypatch):
    def story():
        house, chance, told = House(), random.Random(1), []
        for time in range(0, 30 * RECENT, 10):
            who = chance.choice(["Ada", "Grace", "faceless", "unknown", "Ada unsure"])
            camera, direction = chance.choice([("door", "in"), ("door", "out"), ("hall", None)])
            house.visit(camera, who, time, time + chance.randrange(25), direction)
            told.append(house.state.household())
        return told, len(house.state.inference._visits)

    folded, kept = story()
    monkeypatch.setattr("streamrec.home.inference.RECENT", 10**6)
    assert kept <= 2 * RECENT and (folded, 3 * RECENT) == story()


def test_a_command_is_obeyed_whole_or_not_at_all(house):
    with pytest.raises(StreamrecError, match='no camera "attic"'):
        house.state.obey(Command(armed=False, paused={"door": True, "attic": True}), START)
    household = house.state.household()
    assert household.armed and not household.paused
    house.state.configure(Config(cameras={"door": "0"}), captures=False)
    with pytest.raises(StreamrecError, match="captured by another"):
        house.state.obey(Command(paused={"door": True}), START)
