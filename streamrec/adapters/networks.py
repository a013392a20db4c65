"""Networks on OpenVINO, one thread each."""

import os
import platform
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import ClassVar
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from streamrec.errors import StreamrecError
from streamrec.protocol.messages import Image

# Importing OpenVINO's converter reports to an analytics service, unless the variable is set. We
# convert nothing, so it need not load at all. The program that we are part of gets both back.
_OPT_OUT, _CONVERTER = "OPENVINO_TELEMETRY_OPTOUT", "openvino.tools.ovc"
_was_set = _OPT_OUT in os.environ
os.environ.setdefault(_OPT_OUT, "1")
sys.modules.setdefault(_CONVERTER, None)  # type: ignore[arg-type]

import openvino as ov  # noqa: E402

if not _was_set:
    del os.environ[_OPT_OUT]
if sys.modules[_CONVERTER] is None:
    del sys.modules[_CONVERTER]

__all__ = ["ANY_SIZE", "Convention", "Network", "ov"]  # so that OpenVINO is only imported as above

ANY_SIZE = (-1, -1)


@dataclass(frozen=True, slots=True)
class Convention:
    """A network is fed (pixel − mean) / scale."""

    channels: str = "bgr"
    mean: float = 0.0
    scale: float = 1.0


def read_onnx(path: Path) -> ov.Model:
    reader = ov.frontend.FrontEndManager().load_by_framework("onnx")
    return reader.convert(reader.load(str(path)))


class Network:
    """Takes one BGR image. `size` is its height and width, if not those in the file."""

    _all: ClassVar[WeakSet["Network"]] = WeakSet()

    def __init__(
        self,
        path: Path,
        convention: Convention,
        precision: str,
        size: tuple[int, int] | None = None,
        read: Callable[[Path], ov.Model] = read_onnx,
    ) -> None:
        compiled, self._outputs = compile_network(path, convention, precision, size, read)
        self._request = compiled.create_infer_request()
        self.side: int = compiled.input().partial_shape[1].get_min_length()
        self._all.add(self)

    @classmethod
    def free_buffers(cls) -> None:
        """Of every network in this process, none of which may be running. They grow back."""
        for network in cls._all:
            network._request.get_compiled_model().release_memory()

    def __call__(self, image: Image) -> dict[str, NDArray[np.float32]]:
        """The outputs by name. They are overwritten by the next call."""
        self._request.set_input_tensor(ov.Tensor(image[None], shared_memory=True))
        arrays = self._request.infer(share_outputs=True).to_tuple()
        return dict(zip(self._outputs, arrays, strict=True))


def compile_network(
    path: Path,
    convention: Convention,
    precision: str,
    size: tuple[int, int] | None,
    read: Callable[[Path], ov.Model],
) -> tuple[ov.CompiledModel, list[str]]:
    """With the names of its outputs, which compiling may change."""
    options = {"INFERENCE_NUM_THREADS": 1, "NUM_STREAMS": 1, "ENABLE_CPU_PINNING": False}
    hint = {} if precision == "auto" else {"INFERENCE_PRECISION_HINT": precision}
    try:
        model = _taking_pixels(read(path), convention, size)
    except Exception as error:  # OpenVINO's errors have no closer base
        raise StreamrecError(
            f"{path}: not an ONNX network that can be run ({_cause(error)})"
        ) from None
    try:
        compiled = _core().compile_model(model, "CPU", options | hint)
    except RuntimeError as error:
        raise StreamrecError(
            f"OpenVINO cannot compile {path.name} for this processor ({_cause(error)}). "
            "It supports ARM64, and x86 with AVX2. In a virtual machine, set the processor "
            'type to "host". Or use "recogniser: classic", which needs no OpenVINO.'
        ) from None
    return compiled, [output.any_name for output in model.outputs]


def gains_from_int8() -> bool:
    """Beside bfloat16 it gains little, and on ARM it has not been measured."""
    try:
        usual = _core().get_property("CPU", "INFERENCE_PRECISION_HINT")
    except RuntimeError:  # a processor that it does not support, which compiling will explain
        return False
    return bool(usual == ov.Type.f32) and platform.machine() == "x86_64"


@cache
def _core() -> ov.Core:
    return ov.Core()


def _cause(error: Exception) -> str:
    return str(error).strip().rpartition("\n")[2]


def _taking_pixels(
    model: ov.Model, convention: Convention, size: tuple[int, int] | None
) -> ov.Model:
    # Some files, SFace's among them, list their weights as further inputs.
    model = ov.Model(model.get_results(), model.get_parameters()[:1])
    shape = model.input().partial_shape
    channels_last = shape[3] == ov.Dimension(3)
    stored = shape[1 if channels_last else 2]
    height, width = size or (stored.get_length() if stored.is_static else 112,) * 2
    model.reshape([1, height, width, 3] if channels_last else [1, 3, height, width])
    steps = ov.preprocess.PrePostProcessor(model)
    steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    steps.input().model().set_layout(ov.Layout("NHWC" if channels_last else "NCHW"))
    pixels = steps.input().preprocess().convert_element_type(ov.Type.f32)
    if convention.channels == "rgb":
        pixels.reverse_channels()
    pixels.mean(convention.mean).scale(convention.scale)
    return steps.build()
