"""Fixtures that every part of the suite uses."""

import os
import shutil
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from streamrec.adapters.processes import ONE_THREAD

os.environ.update(ONE_THREAD)

import pytest

from harness.commands import in_process
from harness.models import SHARED, find_models
from harness.video import as_a_camera_would
from streamrec.adapters import networks, samples
from streamrec.adapters.model_files import BODY_MODELS, MINIFASNET, NAMING_MODELS
from streamrec.config import Config


def pytest_configure(config):
    # Once, before pytest-xdist starts its workers, which inherit the environment.
    os.environ["STREAMREC_MODELS"] = str(find_models())
    # Or each of some hundred subprocesses would compile the package again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # A deprecation must fail a test in the commands and workers that it starts, too.
    os.environ["PYTHONWARNINGS"] = ",".join(config.getini("filterwarnings"))


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no worker is left alone with one at the end."""
    longest = (
        "test_fleet",
        "test_cameras",
        "test_accuracy",
        "test_page",
        "test_live_page",
        "test_supervision",
    )
    items.sort(key=lambda item: item.path.stem not in longest)


def pytest_sessionfinish(session):
    """In CI every server and data set is there, so a skipped test is a failure."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("STREAMREC_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """Keeps the tests away from the user's own config and gallery."""
    os.environ.pop("STREAMREC_CONFIG", None)
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR"):
        os.environ[name] = str(tmp_path_factory.mktemp("xdg"))


@pytest.fixture(scope="session", autouse=True)
def _networks_compiled_once():
    """That takes a second, and hundreds of tests would do it. Each still gets its own request."""
    models = Path(os.environ["STREAMREC_MODELS"])
    anew, once = networks.compile_network, cache(networks.compile_network)

    def compile_network(path, *settings):
        return (once if path.parent == models else anew)(path, *settings)

    with patch.object(networks, "compile_network", compile_network):
        yield


@pytest.fixture(scope="module", autouse=True)
def _needs_models(request):
    """All but these folders load the networks somewhere, if only in a command that they start."""
    if request.path.parent.name not in ("dynamics", "protocol"):
        request.getfixturevalue("models")


@pytest.fixture(scope="session")
def models():
    folder = Path(os.environ["STREAMREC_MODELS"])
    _skip_without(NAMING_MODELS, folder)
    return folder


@pytest.fixture(scope="session")
def minifasnet(models):
    _skip_without([MINIFASNET], models)


@pytest.fixture(scope="session")
def body_models(models):
    _skip_without(BODY_MODELS, models)


def _skip_without(files, folder):
    for model in files:
        if not model.is_in(folder):
            pytest.skip(f"needs {model.file}, which could not be downloaded, in {folder}")


@pytest.fixture(scope="session")
def footage():
    """`man` is a video of 176×144 pixels; `woman` is a photo."""
    return SimpleNamespace(man=samples.man(), woman=samples.woman())


@pytest.fixture(scope="session")
def clip(footage, tmp_path_factory):
    """Two seconds of the man."""
    return as_a_camera_would(footage.man, tmp_path_factory.mktemp("clip") / "carl.mkv")


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("STREAMREC_DATA", SHARED / "data")).absolute()
    if not folder.is_dir():
        pytest.skip("needs the public data sets in the folder that STREAMREC_DATA names")
    return folder


@pytest.fixture(scope="session")
def enrolled(tmp_path_factory, footage, models):
    """A gallery, not to be changed, in which the man is called Carl."""
    path = tmp_path_factory.mktemp("enrolled") / "people.db"
    in_process("enroll", "--gallery", path, "Carl", footage.man)
    return path


@pytest.fixture
def gallery(enrolled, tmp_path):
    """A copy of that gallery for the test to change."""
    return Path(shutil.copy(enrolled, tmp_path / "people.db"))


@pytest.fixture
def config(gallery):
    return Config(gallery=gallery)
