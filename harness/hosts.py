"""Several hosts on one machine, as network namespaces."""

import ctypes
import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest


def ip(on, *arguments):
    subprocess.run([*on, "ip", *arguments], check=True)


@contextmanager
def host(name):
    """What to put before a command to run it on a new host, which has only loopback."""
    name = f"streamrec-{os.getpid()}-{name}"
    if not shutil.which("ip") or subprocess.run(["ip", "netns", "add", name]).returncode:
        pytest.skip("needs iproute2, and the right to make network namespaces")
    try:
        prefix = ["ip", "netns", "exec", name]
        ip(prefix, "link", "set", "lo", "up")
        yield prefix
    finally:
        ip([], "netns", "delete", name)


@contextmanager
def entered(on):
    """This thread, and what it starts meanwhile, is on that host."""
    setns = ctypes.CDLL(None).setns  # os.setns came with Python 3.12
    with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{on[-1]}") as there:  # noqa: PTH123
        assert setns(there.fileno(), 0) == 0
        try:
            yield
        finally:
            assert setns(home.fileno(), 0) == 0


def cable(one, other, addresses):
    """Join two hosts. The interface is called `wire` on both."""
    ip(one, "link", "add", "wire", "type", "veth", "peer", "wire", "netns", other[-1])
    for on, address in zip((one, other), addresses, strict=True):
        ip(on, "address", "add", f"{address}/24", "dev", "wire")
        ip(on, "link", "set", "wire", "up")
