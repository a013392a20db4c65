"""Supervision with made-up processes and a fake clock."""

import errno
import logging

import pytest

from streamrec.adapters.endpoints import Endpoints
from streamrec.config import Config
from streamrec.daemon.roles import chosen_stages
from streamrec.daemon.supervision import Effects, Supervision
from streamrec.errors import StreamrecError
from streamrec.protocol.events import Appeared, CameraChanged
from streamrec.protocol.monitoring import Health, Reload
from streamrec.publishing.ledger import Ledger

KEYS = {
    "cameras": {"door": "door.mp4", "yard": "yard.mp4"},
    "estimators": 2,
    "web": 8001,
    "metrics": 8002,
    "mqtt": "127.0.0.1:8003",
}
NEW_GALLERY = {"gallery": "other.db"}


class FakeProcess:
    pid = 1

    def __init__(self, job):
        self.job, self.ended = job, None

    def ending(self):
        return self.ended

    def stop(self):
        self.ended = self.ended or "Killed"

    kill = stop


class World:
    """Each tick, a live process says what `says` has for its label: by default, that it runs."""

    def __init__(self, roles=(), says=None):
        self.now, self.processes, self.events, self.says = 0.0, {}, [], says or {}
        self.launches, self.cannot_fork = [], False
        config, self.ledger = Config(**KEYS), Ledger("run")
        effects = Effects(self._launch, self.events.extend, lambda: None, lambda: self.now)
        stages = chosen_stages(config, roles)
        self.supervision = Supervision(stages, Endpoints(config), self.ledger, effects)
        self.supervision.start(config, self.now)
        self.run(0.5)

    def _launch(self, launch):
        if self.cannot_fork:
            raise OSError(errno.ENOMEM, "Cannot allocate memory")
        self.launches.append((launch.job.label, self.now))
        self.processes[launch.job.label] = FakeProcess(launch.job)
        return self.processes[launch.job.label]

    def slot(self, label):
        return next(slot for slot in self.supervision.pool.slots if slot.job.label == label)

    def tell(self, label, message):
        self.supervision.handle(self.slot(label), message, self.now)

    def run(self, seconds):
        for _ in range(round(2 * seconds)):
            for label, process in self.processes.items():
                health = self.says.get(label, Health(state="running"))
                if health and not process.ended:
                    self.tell(label, health)
                    process.ended = "exit status 1" if health.state == "restarting" else None
            self.now += 0.5
            self.supervision.tick(self.now)

    def reload(self, **changes):
        self.supervision.reload(lambda: Config(**KEYS | changes), self.now)

    def launched(self, label):
        return [at for launched, at in self.launches if launched == label]

    @property
    def cameras(self):
        return self.supervision.cameras(self.ledger.heartbeat(self.now).cameras)


def refusal(error):
    return Health(state="restarting", error=error)


def errors(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno == logging.ERROR]


@pytest.fixture
def world(caplog):
    """Both cameras are up, with someone in view of each."""
    caplog.set_level(logging.INFO)
    world = World()
    for camera in KEYS["cameras"]:
        world.tell("matcher", CameraChanged(time=0, camera=camera, up=True, reason=""))
        world.tell("matcher", Appeared(time=0, camera=camera, track=camera, box=(0, 0, 9, 9)))
    world.events.clear()
    return world


def test_a_worker_that_keeps_failing_is_restarted_ever_more_slowly_until_it_is_steady(world):
    slot, waits = world.slot("web"), []
    for ran in [1] * 9 + [11]:
        slot.reported(Health(state="running"), now=0)
        slot.lost("ended", now=ran)
        waits.append(slot.restart_at - ran)
        assert not slot.is_due(slot.restart_at - 0.1)
        slot.launched(slot.restart_at)
    assert waits == [0, 0, 1, 2, 4, 8, 15, 30, 30, 0]


@pytest.mark.parametrize(
    ("label", "after"),
    [
        ("capture door", 5),
        ("estimator 1", 5),
        ("matcher", 5),
        ("web", 5),
        ("metrics", 5),
        ("mqtt", 12),
    ],
)
def test_a_frozen_worker_is_killed_and_replaced(world, label, after):
    frozen, world.says[label] = world.processes[label], None
    world.run(after)
    assert frozen.ended == "Killed"
    assert world.launches[-1] == (label, after)
    status = world.slot(label).status
    assert (status.state, status.restarts) == ("starting", 1)
    assert status.error == "froze, and is being replaced"


def test_a_silent_start_gets_longer_each_time_and_one_that_reports_has_no_limit():
    world = World(says={"web": None, "matcher": Health(state="starting")})
    world.run(200)
    assert world.launched("web") == [0, 30, 90, 181]
    assert world.launched("matcher") == [0]
    assert not world.supervision.is_ready
    assert world.supervision.pool.is_responsive(world.now)


@pytest.mark.parametrize(
    ("silent", "fed"),
    [
        (["matcher"], False),
        (["estimator 2"], False),
        (["capture door", "capture yard"], False),
        (["capture door", "web"], True),
    ],
)
def test_systemds_watchdog_is_fed_only_while_some_camera_can_be_watched(world, silent, fed):
    world.says = dict.fromkeys(silent)
    world.run(2)
    assert world.supervision.pool.is_responsive(world.now) == fed


def test_a_refusal_is_logged_once_and_every_crash_is(world, caplog):
    world.says = {"mqtt": refusal("paho is missing"), "metrics": refusal("the port is taken")}
    world.run(300)
    assert sorted(errors(caplog)) == ["metrics: the port is taken", "mqtt: paho is missing"]
    assert world.slot("mqtt").status.restarts > 10
    assert not world.events
    caplog.clear()
    for _ in range(2):
        world.processes["web"].ended = "Aborted"
        world.run(0.5)
    assert errors(caplog) == ["web: ended (Aborted), and is being replaced"] * 2


def test_a_machine_that_cannot_fork_for_now_does_not_end_the_daemon(world):
    world.cannot_fork, world.processes["matcher"].ended = True, "Killed"
    world.run(3)
    assert "Cannot allocate memory" in world.slot("matcher").status.error
    world.cannot_fork = False
    world.run(5)
    assert world.slot("matcher").state == "running"


@pytest.mark.parametrize("role", ["capture", "estimator", "matcher"])
def test_the_cameras_of_a_lost_stage_go_down_at_once_and_no_others(world, role):
    door = world.slot("capture door").job
    estimator = next(p for p in world.processes.values() if p.job.inlet == door.outlet)
    lost = estimator if role == "estimator" else world.processes[door.label]
    (world.processes["matcher"] if role == "matcher" else lost).ended = "Killed"
    world.run(0.5)
    hit = ["door", "yard"] if role == "matcher" else ["door"]
    expected = [(kind, camera) for kind in ("left", "camera") for camera in hit]
    assert [(event.type, event.camera) for event in world.events] == expected
    assert world.events[-1].reason.startswith(role)
    world.run(60)  # that its successor runs does not yet show that frames get through
    assert world.cameras == {"door": False, "yard": role != "matcher"}


def test_a_host_of_captures_calls_a_camera_down_while_the_next_stage_takes_nothing():
    world = World(roles=["capture"])
    world.tell("capture door", Health(state="running", camera_up=True))
    assert world.cameras == {"door": True, "yard": False}
    world.tell("capture door", Health(state="waiting", camera_up=True))
    assert world.cameras == {"door": False, "yard": False}


def test_a_stage_that_cannot_start_at_all_ends_the_daemon():
    with pytest.raises(StreamrecError, match="not a gallery"):
        World(says={"matcher": refusal("not a gallery")})


def test_the_old_workers_carry_on_until_a_long_refit_is_over(world, caplog):
    world.says["preflight"] = Health(state="starting")
    world.reload(**NEW_GALLERY)
    world.run(600)
    assert (world.events, world.launched("matcher")) == ([], [0])
    assert "reloaded" not in caplog.messages
    del world.says["preflight"]
    world.run(1)
    assert world.processes["matcher"].job.config.gallery.name == "other.db"
    assert world.processes["preflight"].ended
    assert [event.type for event in world.events] == ["left", "left", "camera", "camera"]
    assert caplog.messages.count("reloaded") == 1


@pytest.mark.parametrize("how", ["refusal", "crash", "silence", "bug", "second thoughts"])
def test_a_reload_that_fails_its_trial_disturbs_nothing(world, caplog, how):
    before = [slot.job for slot in world.supervision.pool.slots]
    world.says["preflight"] = refusal("not a gallery") if how == "refusal" else None
    world.reload(**NEW_GALLERY)
    if how == "crash":
        world.processes["preflight"].ended = "Segmentation fault"
    elif how == "bug":
        world.supervision.reload(lambda: {}["rtsp://me:secret@camera"], world.now)
    elif how == "second thoughts":
        world.reload()
    world.run(60)
    assert [slot.job for slot in world.supervision.pool.slots] == before
    assert [label for label, at in world.launches if at] == ["preflight"]
    assert world.processes["preflight"].ended
    assert not world.events
    assert caplog.text.count("the old config stays") == (how != "second thoughts")
    outcome = world.supervision.last_reload
    assert outcome.state == ("taken" if how == "second thoughts" else "refused")
    assert "secret" not in caplog.text + outcome.cause


def test_a_reload_whose_stage_cannot_start_is_undone_and_the_old_stage_is_retried(world, caplog):
    world.reload(**NEW_GALLERY)
    world.run(0.5)
    world.says["matcher"] = refusal("the disk is away")
    world.run(20)
    assert "reloaded" not in caplog.messages
    assert caplog.text.count("the old config stays: the disk is away") == 1
    assert world.supervision.last_reload == Reload(1, "refused", "the disk is away")
    assert world.cameras == {"door": False, "yard": False}
    del world.says["matcher"]
    world.run(30)
    assert world.slot("matcher").state == "running"
    assert world.slot("matcher").job.config.gallery == Config().gallery


def test_a_reload_to_a_port_that_is_taken_is_undone(world, caplog):
    world.says["web"] = refusal("the port is taken")
    world.reload(web=8009)
    world.run(0.5)
    assert "the old config stays: the port is taken" in caplog.text
    assert "reloaded" not in caplog.messages
    assert world.slot("web").job.config.web == Config(**KEYS).web
    world.reload(metrics=8009)  # a worker that was failing already is no fault of this reload
    world.run(1)
    assert "reloaded" in caplog.messages


def test_a_reload_is_taken_only_once_its_workers_have_started(world):
    world.says["web"] = Health(state="starting")
    world.reload(web=8009)
    world.run(5)
    assert world.supervision.last_reload == Reload(1, "pending")
    del world.says["web"]
    world.run(1)
    assert world.supervision.last_reload == Reload(1, "taken")


@pytest.mark.parametrize(
    ("later", "state"), [({"estimators": 3}, "refused"), (NEW_GALLERY, "pending")]
)
def test_an_earlier_reload_that_ends_well_does_not_speak_for_a_later_one(world, later, state):
    world.says["preflight"] = Health(state="starting")
    world.reload(web=8009)
    world.reload(web=8009, **later)
    world.run(5)
    assert (world.supervision.last_reload.number, world.supervision.last_reload.state) == (2, state)
