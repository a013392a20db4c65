"""What a newcomer does on the page after `streamrec setup`, and a camera for them to find.

`python -m harness.first_run ADDRESS CLIP FOLDER` runs that camera: see `network_camera`.
"""

import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from playwright.sync_api import expect

from harness import onvif
from harness.browser import open_tab
from harness.daemon import until
from harness.rtsp import Server

PASSWORD = "p@ss #1/100%"
WAIT_MS = 90_000


def first_run(page, link, webhook_url, name="Carl", address=None, at_step=lambda step: None):
    """From the link to a named visit and a test notification, which the caller must look for.

    The camera is found by a search, unless its `address` is given. It has the login of
    `network_camera`, and shows one person. `at_step` is called with the name of each step.
    """

    def press(label, within=page):
        within.get_by_role("button", name=label, exact=True).click()

    page.set_default_timeout(WAIT_MS)
    dialog = page.locator("#setting")
    page.goto(link)
    expect(page.get_by_text("Welcome")).to_be_visible(timeout=WAIT_MS)
    at_step("welcome")
    press("Add a camera")
    if address:
        press("Type an address")
        dialog.get_by_label("Address").fill(address)
    else:
        dialog.locator(".choices button").wait_for()
        at_step("found")
        dialog.locator(".choices button").click()
    dialog.get_by_label("User").fill(onvif.USER)
    dialog.get_by_label("Password").fill(PASSWORD)
    at_step("login")
    press("Connect")
    dialog.get_by_role("img", name="What the camera sees").wait_for()
    dialog.get_by_label("Camera’s name").fill("door")
    at_step("picture")
    press("Save", dialog)
    dialog.get_by_label("Keep a history of visits").select_option("For 7 days")
    dialog.get_by_label("Learn from visits").check()
    at_step("history")
    press("Save", dialog)
    dialog.wait_for(state="hidden")
    page.get_by_text("Now stand in front of the camera").wait_for()
    page.locator("#present .visit .add").wait_for()
    at_step("standing")
    page.locator(".box:enabled").dispatch_event("click")  # it never keeps still
    page.locator("#enrol").get_by_label("Name").fill(name)
    press("Save", page.locator("#enrol"))
    press("Done")
    page.locator(".box", has_text=name).wait_for()
    page.locator(".visit .who", has_text=name).first.wait_for()
    at_step("named")
    press("Get notifications")
    dialog.get_by_label("Service URL").fill(webhook_url)
    press("Send a test")
    dialog.get_by_text("took a test notification").wait_for()
    at_step("tested")
    press("Save", dialog)
    dialog.wait_for(state="hidden")
    open_tab(page, "Settings")
    page.get_by_role("button", name="Rule 1").wait_for()
    at_step("settings")


def give_address(page, url):
    """Of the page, for the links in notifications."""
    open_tab(page, "Settings")
    page.get_by_role("button", name="Links in notifications").click()
    page.get_by_label("This page’s address").fill(url)
    page.locator("#setting").get_by_role("button", name="Save").click()
    page.locator("#setting").wait_for(state="hidden", timeout=WAIT_MS)
    page.get_by_role("button", name=url).wait_for()


@contextmanager
def network_camera(on, address, clip, folder):
    """An ONVIF camera with a login, on the host `on` of harness.hosts. It plays the clip."""
    onvif.command(address, 80)  # which skips the test if there is no such camera to be had
    command = [*on, sys.executable, "-m", "harness.first_run", address, clip, folder]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=Path(__file__).parents[1], **pipes) as process:
        assert process.stdout.readline()
        yield  # it ends when its input is closed


if __name__ == "__main__":
    address, clip, folder = sys.argv[1:]
    with Server(Path(folder), PASSWORD, host=address) as rtsp:
        rtsp.publish("video_main", clip)
        until(lambda: "is publishing" in rtsp.log.read_text(), "the stream")
        settings = {"rtsp_port": rtsp.port, "sub_stream_name": "video_main"}
        serve = partial(onvif.announce, address, 80, PASSWORD, **settings)
        threading.Thread(target=serve, daemon=True).start()
        sys.stdin.read()
