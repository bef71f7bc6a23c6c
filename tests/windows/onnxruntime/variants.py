"""ONNX's operators with the attributes that its node tests leave out, on random values."""

from functools import partial
from typing import Any

import numpy as np
from builder import Builder, Network

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def recurrent(b: Builder, operator: str, direction: str, ragged: bool = False, **attributes: Any) -> list[str]:
    length, batch, width, hidden = 5, 3, 4, 6
    directions, rows = 2 if direction == "bidirectional" else 1, GATES[operator] * hidden
    inputs = [b.normal_input(length, batch, width)]
    inputs += [b.weight(directions, *shape, scale=0.5) for shape in [(rows, width), (rows, hidden), (2 * rows,)]]
    inputs += [b.input(lambda: np.array([3, 5, 1], np.int32)) if ragged else ""]
    inputs += [b.normal_input(directions, batch, hidden)]
    if operator == "LSTM":
        inputs += [b.normal_input(directions, batch, hidden), b.weight(directions, 3 * hidden, scale=0.5)]
    count = 3 if operator == "LSTM" else 2
    return b.node_with_outputs(count, operator, *inputs, hidden_size=hidden, direction=direction, **attributes)


def unary(b: Builder, operator: str, shape: list[int], outputs: int = 1, **attributes: Any) -> list[str]:
    return b.node_with_outputs(outputs, operator, b.normal_input(*shape), **attributes)


def convolution(b: Builder, operator: str, rank: int, **attributes: Any) -> list[str]:
    channels = (6, 2) if operator == "Conv" else (4, 3)
    inputs = [b.normal_input(2, 4, *[7, 6, 5][:rank]), b.weight(*channels, *[3, 2, 2][:rank]), b.weight(6)]
    window = {"strides": [2, 1, 3][:rank], "dilations": [1, 2, 1][:rank], "pads": [1, 0, 1][:rank] + [2, 1, 0][:rank]}
    return [b.node("LeakyRelu", b.node(operator, *inputs, group=2, **window, **attributes))]


def resize(b: Builder, **attributes: Any) -> list[str]:
    """One axis grows and one shrinks, by factors that leave no choice of pixel to rounding."""
    return [b.node("Resize", b.normal_input(1, 2, 9, 15), "", "", b.constant([1, 2, 20, 4]), **attributes)]


def pad(b: Builder, mode: str) -> list[str]:
    return [b.node("Pad", b.normal_input(2, 4, 5), b.constant([0, 3, 1, 1, 2, 4]), mode=mode)]


def roi_align(b: Builder, **attributes: Any) -> list[str]:
    regions = b.constant([[1, 2.5, 13, 9], [-3, -2, 7.25, 30], [6, 6, 8.5, 8.75]], b.dtype)
    inputs = [b.normal_input(2, 3, 8, 9), regions, b.constant([1, 0, 1])]
    return [b.node("RoiAlign", *inputs, output_height=3, output_width=2, spatial_scale=0.5, **attributes)]


def max_roi_pool(b: Builder) -> list[str]:
    regions = b.constant([[1, 2, 2, 12, 10], [0, 0, 4, 16, 14], [1, 6, 6, 6, 8]], b.dtype)
    return [b.node("MaxRoiPool", b.normal_input(2, 3, 8, 9), regions, pooled_shape=[3, 3], spatial_scale=0.5)]


IMAGE = [2, 5, 7, 6]
WINDOW = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 1, 1, 1]}
NETWORKS: dict[str, Network] = {
    **{
        f"{operator.lower()}_{direction}{'_ragged' * ragged}": partial(
            recurrent, operator=operator, direction=direction, ragged=ragged
        )
        for operator in GATES
        for direction, ragged in [("forward", True), ("reverse", False), ("bidirectional", True)]
    },
    "gru_linear_before_reset": partial(recurrent, operator="GRU", direction="forward", linear_before_reset=1),
    "lstm_clip": partial(recurrent, operator="LSTM", direction="forward", clip=0.5),
    "lstm_input_forget": partial(recurrent, operator="LSTM", direction="forward", input_forget=1),
    "lstm_activations": partial(
        recurrent,
        operator="LSTM",
        direction="bidirectional",
        activations=["Sigmoid", "Softsign", "Relu", "Sigmoid", "Tanh", "Softsign"],
    ),
    **{f"convolution_{rank}d": partial(convolution, operator="Conv", rank=rank) for rank in [1, 2, 3]},
    **{
        f"transposed_convolution_{rank}d": partial(
            convolution, operator="ConvTranspose", rank=rank, output_padding=[1, 0, 2][:rank]
        )
        for rank in [2, 3]
    },
    "max_pool_indices": partial(unary, operator="MaxPool", shape=IMAGE, outputs=2, dilations=[1, 2], **WINDOW),
    "average_pool": partial(unary, operator="AveragePool", shape=IMAGE, dilations=[1, 2], **WINDOW),
    "average_pool_with_padding": partial(unary, operator="AveragePool", shape=IMAGE, count_include_pad=1, **WINDOW),
    "lp_pool": partial(unary, operator="LpPool", shape=IMAGE, p=3, **WINDOW),
    "global_lp_pool": partial(unary, operator="GlobalLpPool", shape=IMAGE, p=1),
    "local_response_normalization": partial(unary, operator="LRN", shape=IMAGE, size=3, alpha=0.7, bias=1.5),
    "l1_normalization": partial(unary, operator="LpNormalization", shape=IMAGE, p=1, axis=2),
    "mean_variance_normalization": partial(unary, operator="MeanVarianceNormalization", shape=IMAGE, axes=[1, 3]),
    **{
        f"resize_{mode}_{coordinates}": partial(resize, mode=mode, coordinate_transformation_mode=coordinates)
        for mode in ["linear", "nearest"]
        for coordinates in ["half_pixel", "asymmetric", "align_corners"]
    },
    **{
        f"resize_nearest_{rounding}": partial(resize, nearest_mode=rounding)
        for rounding in ["floor", "ceil", "round_prefer_ceil"]
    },
    **{f"pad_{mode}": partial(pad, mode=mode) for mode in ["edge", "reflect", "wrap"]},
    **{
        f"roi_align_{coordinates}_{samples}_samples": partial(
            roi_align, coordinate_transformation_mode=coordinates, sampling_ratio=samples
        )
        for coordinates in ["half_pixel", "output_half_pixel"]
        for samples in [0, 2]
    },
    "max_roi_pool": max_roi_pool,
}
