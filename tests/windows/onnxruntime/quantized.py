"""Quantized operators: ONNX Runtime's own, and ONNX's with the parameters that its node tests leave out."""

from functools import partial
from typing import Any

import numpy as np
from builder import MICROSOFT, Builder, Network


def random_bytes(b: Builder, dtype: str, *shape: int) -> str:
    return b.input(lambda: b.integers(dtype, *shape))


def parameters(b: Builder, dtype: str, scale: float, *shape: int) -> list[str]:
    """A scale near the one given, and a zero point near the middle of the type."""
    middle = 128 if dtype == "uint8" else 0
    scales = b.constant(b.random.uniform(scale, 2 * scale, shape), b.dtype)
    return [scales, b.constant(b.integers(dtype, *shape, within=(middle - 9, middle + 9)))]


def matmul_nbits(b: Builder, bits: int, blocks: int, zero_points: bool) -> list[str]:
    columns, block = 12, 32
    inputs = [b.normal_input(2, 3, blocks * block)]
    inputs += [b.constant(b.integers(np.uint8, columns, blocks, block * bits // 8)), b.weight(columns, blocks)]
    inputs += [b.constant(b.integers(np.uint8, columns, (blocks * bits + 7) // 8))] if zero_points else []
    attributes = {"K": blocks * block, "N": columns, "bits": bits, "block_size": block, "domain": MICROSOFT}
    return [b.node("MatMulNBits", *inputs, **attributes)]


def matmul_integer_to_float(b: Builder, dtype: str, per_column: bool) -> list[str]:
    a_scale, a_zero = parameters(b, dtype, 0.01, 1)
    b_scale, b_zero = parameters(b, dtype, 0.01, 6 if per_column else 1)
    inputs = [random_bytes(b, dtype, 2, 4, 16), b.constant(b.integers(dtype, 16, 6)), a_scale, b_scale, a_zero, b_zero]
    return [b.node("MatMulIntegerToFloat", *inputs, b.weight(6, scale=1), domain=MICROSOFT)]


def dynamic_quantize_matmul(b: Builder, dtype: str) -> list[str]:
    inputs = [
        b.normal_input(4, 16),
        b.constant(b.integers(dtype, 16, 6, within=(0, 63))),
        *parameters(b, dtype, 0.01, 6),
    ]
    return [b.node("DynamicQuantizeMatMul", *inputs, b.weight(6, scale=1), domain=MICROSOFT)]


def matmul_integer(b: Builder, dtype: str) -> list[str]:
    zeros = [parameters(b, dtype, 1)[1], parameters(b, dtype, 1, 6)[1]]
    return [b.node("MatMulInteger", random_bytes(b, dtype, 2, 4, 16), random_bytes(b, dtype, 16, 6), *zeros)]


def qlinear_matmul(b: Builder, dtype: str) -> list[str]:
    left = [random_bytes(b, dtype, 2, 4, 16), *parameters(b, dtype, 0.01)]
    right = [random_bytes(b, dtype, 16, 6), *parameters(b, dtype, 0.01, 6)]
    return [b.node("QLinearMatMul", *left, *right, *parameters(b, dtype, 0.05))]


def qlinear_convolution(b: Builder, dtype: str) -> list[str]:
    image = [random_bytes(b, dtype, 1, 4, 7, 6), *parameters(b, dtype, 0.01)]
    filters = [b.constant(b.integers(dtype, 6, 2, 3, 2)), parameters(b, dtype, 0.01, 6)[0]]
    filters.append(b.constant(np.full(6, 0 if dtype == "int8" else 120, dtype)))
    bias = b.constant(b.integers(np.int32, 6, within=(-9000, 9000)))
    window = {"group": 2, "pads": [1, 0, 2, 1], "strides": [2, 1], "dilations": [1, 2]}
    return [b.node("QLinearConv", *image, *filters, *parameters(b, dtype, 0.05), bias, **window)]


def qlinear_add(b: Builder, dtype: str) -> list[str]:
    left, right = ([random_bytes(b, dtype, *shape), *parameters(b, dtype, 0.1)] for shape in [(3, 4, 5), (4, 1)])
    return [b.node("QLinearAdd", *left, *right, *parameters(b, dtype, 0.1), domain=MICROSOFT)]


def qlinear_concat(b: Builder, dtype: str) -> list[str]:
    parts = [name for size in [2, 3] for name in [random_bytes(b, dtype, 4, size), *parameters(b, dtype, 0.1)]]
    return [b.node("QLinearConcat", *parameters(b, dtype, 0.1), *parts, axis=1, domain=MICROSOFT)]


def qlinear_unary(b: Builder, dtype: str, operator: str, **attributes: Any) -> list[str]:
    inputs = [random_bytes(b, dtype, 2, 3, 6, 5), *parameters(b, dtype, 0.02), *parameters(b, dtype, 0.01)]
    return [b.node(operator, *inputs, domain=MICROSOFT, **attributes)]


def quantize_per_axis(b: Builder, dtype: str) -> list[str]:
    b.opset = 19  # from 21 on, the DirectML provider ignores the axis
    scale_and_zero = parameters(b, dtype, 0.01, 4)
    quantized = b.node("QuantizeLinear", b.normal_input(3, 4, 5), *scale_and_zero, axis=1)
    return [quantized, b.node("DequantizeLinear", random_bytes(b, dtype, 3, 5, 4), *scale_and_zero, axis=-1)]


POOL = {"operator": "QLinearAveragePool", "kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 1, 1]}
BY_TYPE: dict[str, Any] = {
    "matmul_integer_to_float": partial(matmul_integer_to_float, per_column=False),
    "matmul_integer_to_float_per_column": partial(matmul_integer_to_float, per_column=True),
    "dynamic_quantize_matmul": dynamic_quantize_matmul,
    "matmul_integer": matmul_integer,
    "qlinear_matmul": qlinear_matmul,
    "qlinear_convolution": qlinear_convolution,
    "qlinear_add": qlinear_add,
    "qlinear_concat": qlinear_concat,
    "qlinear_sigmoid": partial(qlinear_unary, operator="QLinearSigmoid"),
    "qlinear_average_pool": partial(qlinear_unary, **POOL),
    "qlinear_average_pool_with_padding": partial(qlinear_unary, **POOL, count_include_pad=1),
    "qlinear_average_pool_channels_last": partial(qlinear_unary, **POOL, channels_last=1),
    "qlinear_global_average_pool": partial(qlinear_unary, operator="QLinearGlobalAveragePool"),
    "quantize_per_axis": quantize_per_axis,
}
FLOAT32_NETWORKS: dict[str, Network] = {
    f"{name}_{dtype}": partial(network, dtype=dtype) for name, network in BY_TYPE.items() for dtype in ["uint8", "int8"]
}
NETWORKS: dict[str, Network] = {
    "matmul_4bits": partial(matmul_nbits, bits=4, blocks=2, zero_points=True),
    "matmul_4bits_odd_blocks": partial(matmul_nbits, bits=4, blocks=3, zero_points=True),
    "matmul_4bits_symmetric": partial(matmul_nbits, bits=4, blocks=2, zero_points=False),
    "matmul_8bits": partial(matmul_nbits, bits=8, blocks=2, zero_points=True),
    "matmul_8bits_symmetric": partial(matmul_nbits, bits=8, blocks=2, zero_points=False),
}
