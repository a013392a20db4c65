"""A container of streamrec, driven as its user would."""

import json
import subprocess
from contextlib import suppress
from pathlib import Path

from harness.daemon import until

START_TIMEOUT_S = 120  # as the image's health check allows


def podman(*arguments, check=True):
    done = subprocess.run(["podman", *map(str, arguments)], capture_output=True, text=True)
    assert not (check and done.returncode), done.stdout + done.stderr
    return done


class Container:
    def __init__(self, name):
        self.name = name

    @property
    def log(self):
        done = podman("logs", self.name)
        return done.stdout + done.stderr

    @property
    def state(self):
        return json.loads(podman("inspect", "--format={{json .State}}", self.name).stdout)

    def streamrec(self, *arguments):
        return podman("exec", self.name, "streamrec", *arguments).stdout

    def is_healthy(self):
        return podman("healthcheck", "run", self.name, check=False).returncode == 0

    def ready(self):
        for words in "the page is on", "ready: events on":
            until(lambda words=words: words in self.log, words, START_TIMEOUT_S)
        until(self.is_healthy, "the health check")
        return self

    def processes(self):
        """Each one's user id and command line, as the host's `ps` shows them."""
        found = []
        for pid in podman("top", self.name, "hpid").stdout.split()[1:]:
            folder = Path("/proc", pid)
            with suppress(FileNotFoundError, ProcessLookupError):  # it has just ended
                uid = (folder / "status").read_text().partition("Uid:")[2].split()[0]
                found.append((int(uid), (folder / "cmdline").read_text().replace("\0", " ")))
        return found

    def stop(self):
        """Its exit code, which is 137 if it had to be killed."""
        podman("stop", "--time=30", self.name)  # as compose.yaml and config.yaml allow
        return self.state["ExitCode"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        print(podman("logs", self.name, check=False).stderr)  # shown if the test has failed
        podman("rm", "--force", "--ignore", "--time=0", "--volumes", self.name)
