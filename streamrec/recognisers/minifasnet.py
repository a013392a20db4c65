"""Minivision's MiniFASNetV2, which scores how much a face looks like a person and not a picture.

Its makers publish only PyTorch weights. They are read here without PyTorch, and the layers, whose
widths follow from the weights, are built for OpenVINO.
"""

import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrec.adapters.networks import Convention, Network, ov
from streamrec.stages.geometry import Rect
from streamrec.stages.recogniser import Picture

Weights = dict[str, NDArray[Any]]

SIDE_PX, CROP_FACES = 80, 2.7  # of the crops that it was trained on
RESIDUAL_BLOCKS = {3: 4, 4: 6, 5: 2}  # in each stage, after the block that halves the picture
LIVE = 1  # of the three classes


class MiniFasNet:
    def __init__(self, path: Path, precision: str) -> None:
        self._network = Network(path, Convention(), precision, read=_build)

    def __call__(self, picture: Picture, face: Rect, within: Rect) -> float:
        """It takes the face's box, grown about its centre, then shrunk and shifted to fit."""
        left, top, across, down = within.within(picture.size)
        scale = min(CROP_FACES, across / face.width, down / face.height)
        width, height = round(face.width * scale), round(face.height * scale)
        x = min(max(round(face.centre.real - width / 2), left), left + across - width)
        y = min(max(round(face.centre.imag - height / 2), top), top + down - height)
        image = picture.cut((x, y, width, height), (SIDE_PX, SIDE_PX))
        return float(self._network(image)["classes"][0, LIVE])


def _build(path: Path) -> ov.Model:
    weights, ops = _read_weights(path), ov.opset13

    def normalised(kernel: str, norm: str) -> tuple[NDArray[Any], NDArray[Any]]:
        """A kernel and a bias that take in the batch normalisation after them."""
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        bias = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
        return (weights[f"{kernel}.weight"].T * gain).T.copy(), bias

    def layer(x: ov.Node, name: str, stride: int = 1) -> ov.Node:
        kernel, bias = normalised(f"{name}.conv", f"{name}.bn")
        padding = [int(kernel.shape[-1] == 3)] * 2
        geometry = [stride, stride], padding, padding, [1, 1]
        if name.endswith("_dw"):  # depthwise
            x = ops.group_convolution(x, kernel[:, None], *geometry)
        else:
            x = ops.convolution(x, kernel, *geometry)
        x = ops.add(x, bias.reshape(1, -1, 1, 1))
        slopes = weights.get(f"{name}.prelu.weight")
        return x if slopes is None else ops.prelu(x, slopes)

    def block(x: ov.Node, name: str, stride: int = 1) -> ov.Node:
        return layer(layer(layer(x, f"{name}.conv"), f"{name}.conv_dw", stride), f"{name}.project")

    pixels = ops.parameter([1, 3, SIDE_PX, SIDE_PX], np.float32)
    x = layer(layer(pixels, "conv1", 2), "conv2_dw")
    for stage, blocks in RESIDUAL_BLOCKS.items():
        x = block(x, f"conv_{stage - 1}{stage}", 2)
        for number in range(blocks):
            x = ops.add(x, block(x, f"conv_{stage}.model.{number}"))
    x = ops.reshape(layer(layer(x, "conv_6_sep"), "conv_6_dw"), [1, -1], False)
    kernel, bias = normalised("linear", "bn")
    x = ops.add(ops.matmul(x, kernel, False, True), bias)
    classes = ops.softmax(ops.matmul(x, weights["prob.weight"], False, True), 1)
    classes.output(0).set_names({"classes"})
    return ov.Model([classes], [pixels])


def _read_weights(path: Path) -> Weights:
    """PyTorch's older format: three pickles of header, one of tensors, one that gives the order
    of their storages, and then each storage as a count and raw numbers."""
    with path.open("rb") as file:
        *_, tensors, order = (_Unpickler(file).load() for _ in range(5))
        dtypes, stored = dict(storage for storage, _ in tensors.values()), {}
        for key in order:
            stored[key] = np.fromfile(file, dtypes[key], int.from_bytes(file.read(8), "little"))
    return {
        name.removeprefix("module."): stored[key].reshape(shape)
        for name, ((key, _), shape) in tensors.items()
    }


class _Unpickler(pickle.Unpickler):
    """Imports nothing, so the file can run no code. A tensor becomes ((key, dtype), shape)."""

    def find_class(self, module: str, name: str) -> Any:
        return {
            "OrderedDict": OrderedDict,
            "FloatStorage": "<f4",
            "LongStorage": "<i8",
            "_rebuild_tensor_v2": lambda storage, offset, shape, *_: (storage, shape),
        }[name]

    def persistent_load(self, pid: Any) -> tuple[str, str]:
        _, dtype, key, *_ = pid
        return key, dtype
