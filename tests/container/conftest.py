"""Containers of the images that .ci/container has built. They share this process's network."""

import socket
import subprocess
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from harness.browser import launched, new_page
from harness.daemon import TIMEOUT_S
from harness.first_run import network_camera
from harness.hosts import cable, host, ip
from harness.podman import Container
from harness.webhook import Webhook
from streamrec.adapters import hassio

expect.set_options(timeout=1000 * TIMEOUT_S)


@pytest.fixture(scope="session", autouse=True)
def _own_network():
    """Home Assistant's addresses are fixed, so nothing may lead from here to any real network."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run these with .ci/container"
    ip([], "link", "set", "lo", "up")
    for address in hassio.SUPERVISOR, hassio.HOST:
        ip([], "address", "add", address, "dev", "lo")


@pytest.fixture
def run():
    """Starts a container with the arguments of `podman run`."""

    def start(*arguments):
        command = "podman", "run", "--detach", "--pull=never", "--network=host"
        name = subprocess.check_output([*command, *arguments], text=True).strip()
        return stack.enter_context(Container(name))

    with ExitStack() as stack:
        yield start


@pytest.fixture(scope="session")
def onvif_camera(tmp_path_factory, clip):
    """On a network that the containers share, for them to find. It shows the man."""
    with host("door") as door:
        cable([], door, ("192.0.2.1", "192.0.2.10"))
        with network_camera(door, "192.0.2.10", clip, tmp_path_factory.mktemp("camera")):
            yield


@pytest.fixture
def webhook():
    with Webhook() as webhook:
        yield webhook


@pytest.fixture
def page():
    with launched() as browser:
        page, faults = new_page(browser), []
        page.set_default_timeout(1000 * TIMEOUT_S)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        yield page
    assert not faults
