"""Turns SFace's 1×1 convolutions, which take four fifths of its time, into int8.

Each is fed by a batch normalisation and a PReLU, whose weights say how every channel is spread. So
no sample of faces is needed to find the ranges. Each channel gets a range of its own, and its step
moves into the convolution's weights.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrec.adapters.networks import ov, read_onnx

RANGE_DEVIATIONS = 10  # to each side of a channel's mean; from 8 to 14 do about as well
TOP_LEVEL = 255
MAX_WEIGHT = 63  # without VNNI, two products are added in 16 bits, which larger ones would overflow
MAX_STORED_WEIGHT = 127  # of the last layer, whose time goes to reading its weights

ops = ov.opset13


def read_quantised(path: Path) -> ov.Model:
    from openvino import passes  # only once OpenVINO has been imported as above

    model, folding = read_onnx(path), passes.Manager()
    folding.register_pass(passes.ConstantFolding())
    folding.run_passes(model)
    for layer in model.get_ordered_ops():
        kind = layer.get_type_name()
        if kind == "Convolution" and _weights(layer).shape[2:] == (1, 1):
            layer.output(0).replace(_quantised(layer).output(0))
        elif kind == "MatMul":
            stored, _ = _as_int8(_weights(layer), MAX_STORED_WEIGHT)
            layer.input(1).replace_source_output(stored.output(0))
    return model


def _quantised(convolution: ov.Node) -> ov.Node:
    prelu = _source(convolution)
    norm = _source(prelu)
    gain, mean, _, variance = (_weights(norm, place) for place in range(1, 5))
    deviation = abs(gain) * np.sqrt(variance / (variance + norm.get_attributes()["epsilon"]))

    def activations(deviations: NDArray[Any]) -> NDArray[Any]:
        values = mean + deviation * deviations[:, None]
        return np.asarray(np.where(values < 0, values * _weights(prelu).ravel(), values))

    spread = activations(np.linspace(-RANGE_DEVIATIONS, RANGE_DEVIATIONS, 201))
    low, high = spread.min(axis=0), spread.max(axis=0) + 1e-6
    step = (high - low) / TOP_LEVEL
    exact = _weights(convolution)[:, :, 0, 0]
    kernel, rounded = _as_int8((exact * step)[:, :, None, None], MAX_WEIGHT)
    # The bias makes up for `low`, and for what the rounding does to a usual input.
    usual = activations(np.random.default_rng(0).standard_normal(500)).mean(axis=0)
    bias = exact @ usual - rounded[:, :, 0, 0] @ ((usual - low) / step)
    levels = ops.fake_quantize(prelu, *map(_by_channel, (low, high, 0, TOP_LEVEL)), TOP_LEVEL + 1)
    product = ops.convolution(levels, kernel, [1, 1], [0, 0], [0, 0], [1, 1])
    return ops.add(product, _by_channel(bias))


def _as_int8(weights: NDArray[Any], most: int) -> tuple[ov.Node, NDArray[Any]]:
    """With a step for each output. Also gives what the weights come to."""
    steps = np.asarray(abs(weights).max(axis=1, keepdims=True) / most + 1e-20, np.float32)
    whole = np.round(weights / steps).astype(np.int8)
    return ops.multiply(ops.convert(ops.constant(whole), "f32"), steps), whole * steps


def _by_channel(values: NDArray[Any] | int) -> NDArray[np.float32]:
    return np.asarray(values, np.float32).reshape(1, -1, 1, 1)


def _source(layer: ov.Node, place: int = 0) -> ov.Node:
    return layer.input_value(place).get_node()


def _weights(layer: ov.Node, place: int = 1) -> NDArray[Any]:
    return np.asarray(_source(layer, place).get_data())
