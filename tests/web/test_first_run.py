"""From an empty folder to a name, on the page alone. Multicast stays in networks made here."""

import os
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

import pytest

from harness.browser import launched, new_page
from harness.commands import COMMAND, refusal
from harness.daemon import until
from harness.first_run import PASSWORD, first_run, network_camera
from harness.hosts import cable, entered, host
from harness.rtsp import free_port
from harness.video import as_a_camera_would
from harness.webhook import SECRET, Webhook
from streamrec.config import load

OURS, CAMERA = "192.0.2.1", "192.0.2.10"


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def set_up(folder, port, *options):
    """Gives a function that reads all that the command has printed."""
    homes = dict.fromkeys(("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR"), str(folder))
    command, log = [*COMMAND, "setup", *map(str, options)], folder / "log"
    with log.open("w") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        with subprocess.Popen(command, env=os.environ | homes, **streams) as process:
            try:
                until(lambda: listens(port) or process.poll() is not None, "the page")
                yield log.read_text
            finally:
                process.terminate()
                print(log.read_text())
    assert process.returncode == 0


@pytest.mark.slow
@pytest.mark.browser
def test_from_an_empty_folder_to_a_name_and_a_notification_on_a_phone(
    tmp_path, tmp_path_factory, footage, minifasnet, body_models
):
    cameras = tmp_path_factory.mktemp("camera")
    clip = as_a_camera_would(footage.man, cameras / "carl.mkv")
    with ExitStack() as stack:
        ours, theirs = (stack.enter_context(host(name)) for name in ("home", "door"))
        cable(ours, theirs, (OURS, CAMERA))
        stack.enter_context(network_camera(theirs, CAMERA, clip, cameras))
        stack.enter_context(entered(ours))
        webhook = stack.enter_context(Webhook())
        page = new_page(stack.enter_context(launched()), 390, 800)
        faults, started = [], time.monotonic()
        page.on("pageerror", lambda error: faults.append(error))

        def at_step(step):
            print(f"{time.monotonic() - started:5.1f} s: {step}")
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

        printed = stack.enter_context(set_up(tmp_path, 8750))
        (url,) = (word for word in printed().split() if "#token=" in word)
        first_run(page, url, webhook.url(), at_step=at_step)
        assert not faults
        assert PASSWORD not in printed() and SECRET not in printed()
    test = webhook.taken[0]
    assert test.title == "A test from streamrec"
    assert len(set(test.picture.convert("L").tobytes())) > 100  # the camera's, and not a grey one
    config = load(tmp_path / "streamrec/streamrec.yaml")
    assert (config.learn, config.history.keep, [*config.cameras]) == (True, 7 * 86400, ["door"])
    assert config.notify[0].urls == (webhook.url(),)


def test_a_later_start_changes_nothing_and_keeps_the_link_out_of_the_log(
    tmp_path, minifasnet, body_models
):
    file, port = tmp_path / "new/my.yaml", free_port()
    with set_up(tmp_path, port, "--config", file, "--port", port) as printed:
        assert f"Open http://127.0.0.1:{port}/#token=" in printed()
    assert file.stat().st_mode & 0o777 == 0o600
    written = file.read_bytes()
    with set_up(tmp_path, port, "--config", file, "--port", 9, "--host", "::1") as printed:
        assert listens(port) and "token=" not in printed()
    assert file.read_bytes() == written


def test_a_host_that_is_no_address_writes_nothing(tmp_path):
    assert "--host: expected an IP" in refusal("setup", "-c", tmp_path / "a.yaml", "--host", "nas")
    assert not [*tmp_path.iterdir()]
