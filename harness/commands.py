"""Runs the `streamrec` command as a user would."""

import json
import logging
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, chdir, contextmanager
from unittest.mock import patch

from streamrec.cli import main

COMMAND = [sys.executable, "-m", "streamrec"]


def streamrec(*arguments, check=True, env=None, **options):
    result = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=180,
        env=os.environ | {key: str(value) for key, value in (env or {}).items()},
        **options,
    )
    assert not check or result.returncode == 0, result.stderr
    return result


def in_process(*arguments, check=True, cwd="."):
    """The same without a new interpreter's second of imports. Not for a command that forks."""
    argv, status = ["streamrec", *map(str, arguments)], 0
    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE):
            stack.callback(signal.signal, number, signal.getsignal(number))
        stack.enter_context(patch.object(logging.root, "handlers", []))
        stack.enter_context(patch.object(sys, "argv", argv))
        stack.enter_context(chdir(cwd))
        outputs = [stack.enter_context(_caught(*s)) for s in (("stdout", 1), ("stderr", 2))]
        try:
            main()
        except SystemExit as ending:
            status = ending.code
        if isinstance(status, str):  # as the interpreter has it
            print(status, file=sys.stderr)
            status = 1
        result = subprocess.CompletedProcess(argv, status, *(read() for read in outputs))
    assert not check or result.returncode == 0, result.stderr
    return result


@contextmanager
def _caught(name, descriptor):
    """Gives a function that reads all that Python or a C library has written to the stream."""

    def read():
        file.seek(0)
        return file.read()

    with tempfile.TemporaryFile("a+", 1, "utf-8") as file, patch.object(sys, name, file):
        original = os.dup(descriptor)
        os.dup2(file.fileno(), descriptor)
        try:
            yield read
        finally:
            os.dup2(original, descriptor)
            os.close(original)


def refusal(*arguments, via=in_process, **options):
    """The one line with which the command fails."""
    result = via(*arguments, check=False, **options)
    assert result.returncode != 0
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    return line


def replay(gallery, source, *options):
    output = in_process("replay", "--gallery", gallery, source, *options).stdout
    return [json.loads(line) for line in output.splitlines()]


def names(events):
    return [event["name"] for event in events if event["type"] == "identified"]
