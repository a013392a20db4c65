"""Which jobs a config calls for, and which of them a reload leaves running."""

from collections import Counter

import pytest

from streamrec.adapters.endpoints import Endpoints
from streamrec.config import Config
from streamrec.daemon.roles import ROLES, chosen_stages, plan, share_out

KEYS = {"cameras": {"door": "door.mp4"}, "web": 8001, "metrics": 8002, "mqtt": "127.0.0.1:8003"}


def jobs_of(config, running=()):
    return plan(config, chosen_stages(config, ()), Endpoints(config), running)


def started_by(before, after):
    running = jobs_of(before)
    return {job.label for job in jobs_of(after, running) if job not in running}


@pytest.mark.parametrize(
    ("change", "started"),
    [
        ({"matching": {"threshold": 0.9}}, {"estimator 1", "matcher", "history", "web"}),
        ({"cameras": {"door": "door.mp4", "yard": "yard.mp4"}}, {"capture yard"}),
        ({"gallery": "other.db"}, {"matcher", "history", "web", "mqtt", "metrics"}),
        ({"metrics": 9000}, {"metrics"}),
    ],
)
def test_a_reload_starts_only_the_workers_that_it_concerns(change, started):
    assert started_by(Config(**KEYS), Config(**KEYS | change)) == started


def test_a_setting_that_no_role_has_heard_of_reaches_every_worker():
    class Later(Config):
        novelty: int = 0

    started = started_by(Later(**KEYS), Later(**KEYS, novelty=1))
    assert started == {job.label for job in jobs_of(Later(**KEYS))}


def test_roles_ignore_only_keys_that_exist():
    assert {key for role in ROLES.values() for key in role.ignores} <= set(Config.model_fields)


def test_a_worker_is_given_no_section_but_its_own():
    jobs = jobs_of(Config(**KEYS | {"cameras": {"door": "door.mp4", "yard": "yard.mp4"}}))
    assert [job.label for job in jobs if job.config.mqtt] == ["mqtt"]
    given = {job.label: [*job.config.cameras] for job in jobs if job.config.cameras}
    assert given == {"capture door": ["door"], "capture yard": ["yard"]}


@pytest.mark.parametrize("estimators", [2, 3, 4])
def test_cameras_are_shared_out_evenly(estimators):
    loads = Counter(share_out(["door", "desk", "yard", "hall"], estimators, {}).values())
    assert len(loads) == estimators
    assert max(loads.values()) - min(loads.values()) <= 1


def test_hosts_with_one_camera_each_use_every_estimator():
    loads = Counter(share_out([f"camera {n}"], 4, {})[f"camera {n}"] for n in range(1000))
    assert all(200 < loads[estimator] < 300 for estimator in range(4))


def test_no_camera_changes_its_estimator_when_others_come_and_go():
    before, after = (
        Config(estimators=2, cameras=dict.fromkeys(names, "a.mp4"))
        for names in (["door", "desk", "yard", "hall"], ["gate", "hall", "yard", "desk"])
    )
    assert started_by(before, after) == {"capture gate"}
    outlets = [job.outlet for job in jobs_of(after, jobs_of(before)) if job.role.name == "capture"]
    assert sorted(Counter(outlets).values()) == [2, 2]
