"""The error that users see, and what an installation may lack: an extra, OpenCV or a processor."""

from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

_MODULES = {
    "metrics": "prometheus_client",
    "mqtt": "paho",
    "notify": "apprise",
    "plot": "matplotlib",
    "ray": "ray",
    "web": "aiohttp",
}

# All of OpenCV's packages write the same folder, so the one installed last wins.
RESTORE_OPENCV = (
    "Another OpenCV package, such as opencv-python, has replaced or removed the one that streamrec "
    "needs. Give streamrec an environment of its own, or run: "
    "pip install --force-reinstall --no-deps opencv-contrib-python-headless"
)
CPUINFO = Path("/proc/cpuinfo")


Code = Literal[
    "unreachable", "login", "certificate", "unsupported", "no_video", "no_key_frame", "file_ended",
    "stage", "other",
]  # fmt: skip


@dataclass(frozen=True, slots=True)
class Fault:
    """Why a camera is down. Code goes by `code`, and never by the words."""

    code: Code
    subject: str  # such as an address, with no password
    problem: str
    remedy: str = ""

    @property
    def finding(self) -> str:
        return f"{self.subject}: {self.problem}" if self.subject else self.problem

    def __str__(self) -> str:
        return f"{self.finding}. {self.remedy}" if self.remedy else self.finding


class StreamrecError(Exception):
    """What the user can mend, as a `Fault` or a text: what is wrong, where, and what to do."""

    @property
    def fault(self) -> Fault:
        return self.args[0] if isinstance(self.args[0], Fault) else Fault("other", "", str(self))


def explained(error: Exception) -> str:
    """An `OSError` is worded as ours are: the file, if there is one, and then the problem."""
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    return f"{error.filename}: {error.strerror}" if error.filename else error.strerror


def require_extra(extra: str) -> None:
    if not find_spec(module := _MODULES[extra]):
        raise StreamrecError(f"{module} is missing. Install streamrec with its [{extra}] extra.")


def require_opencv(name: str) -> None:
    """For a class that not every OpenCV package has."""
    if not hasattr(import_module("cv2"), name):
        raise StreamrecError(f"cv2.{name} is missing. {RESTORE_OPENCV}")


def require_processor() -> None:
    """On an x86 processor without SSE4.2, importing NumPy ends in "Illegal instruction"."""
    with CPUINFO.open() as lines:
        x86_flags = next((line.split() for line in lines if line.startswith("flags")), None)
    if x86_flags and "sse4_2" not in x86_flags:
        raise StreamrecError(
            "this processor lacks SSE4.2, which NumPy and OpenVINO need. "
            'In a virtual machine, set the processor type to "host".'
        )
