from contextlib import contextmanager

import pytest

from harness.daemon import Daemon, looped
from harness.rtsp import Server


@contextmanager
def _at_the_door(folder, gallery, clip):
    with Daemon(folder, gallery=gallery, cameras={"door": looped(clip)}) as daemon:
        daemon.events.expect("identified", name="Carl")
        yield daemon
        print(daemon.log)  # pytest shows it if the test failed


@pytest.fixture
def daemon(tmp_path, gallery, clip):
    """It has just named Carl at the door, where he stays."""
    with _at_the_door(tmp_path, gallery, clip) as daemon:
        yield daemon


@pytest.fixture(scope="module")
def shared(tmp_path_factory, enrolled, clip):
    """The same, for the tests of a module that leave Carl's track and the workers as they were."""
    with _at_the_door(tmp_path_factory.mktemp("shared"), enrolled, clip) as daemon:
        yield daemon


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path) as server:
        yield server
