"""Removes from the image's environment what streamrec never loads, and tries what is left.

The versions are not pinned. If a later one needs something on this list, the build fails here.
"""

import re
import shutil
import sysconfig
from pathlib import Path

PACKAGES = Path(sysconfig.get_path("purelib"))

OPENVINO_DEVICES = "auto", "auto_batch", "hetero", "intel_gpu", "intel_npu"
OPENVINO_FORMATS = "gguf", "jax", "paddle", "pytorch", "tensorflow"
SCIPY_PARTS = "fft", "fftpack", "integrate", "interpolate", "io", "ndimage", "optimize", "signal"
UNUSED = (
    "**/tests",
    "**/*.pyi",
    "lxml/includes",
    "openvino/include",
    "openvino/libs/cache.json",  # of the GPU
    "openvino/tools",
    "openvino_telemetry*",
    *(f"openvino/libs/libopenvino_{device}_plugin.so" for device in OPENVINO_DEVICES),
    *(f"openvino/libs/libopenvino_{name}_*frontend.so*" for name in OPENVINO_FORMATS),
    *(f"openvino/frontend/{name}" for name in OPENVINO_FORMATS),
    *(f"scipy/{part}" for part in (*SCIPY_PARTS, "stats")),
    "zstandard/_cffi*",  # for PyPy
)


def trim():
    for pattern in UNUSED:
        for path in list(PACKAGES.glob(pattern)):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def try_scipy():
    """Some of its imports are inside functions, where nothing else would come upon them."""
    for file in PACKAGES.glob("streamrec/**/*.py"):
        for statement in re.findall(r"(?m)^ *((?:from|import) scipy.*)", file.read_text()):
            exec(statement, {})


def try_recognisers():
    from streamrec.config import Config
    from streamrec.recognisers import Recogniser

    Recogniser(Config(recogniser="classic")).load()
    neural = Recogniser(Config())
    neural.load()
    assert neural.live_score and neural.body_finder


trim()
try_scipy()
try_recognisers()
