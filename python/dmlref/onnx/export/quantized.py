"""Quantization, and operators on quantized tensors."""

import math
from typing import Any

import numpy as np

from .layers import average, vector, window, with_output_sizes
from .writer import Operation, Outputs, Value, Writer, require, translates


def linear(w: Writer, op_type: str, x: Value, scale: Value, zero: Value) -> Value:
    """QuantizeLinear or DequantizeLinear, with parameters of x's rank that each cover a block of it."""
    if scale.shape != zero.shape:
        shape = np.broadcast_shapes(scale.shape, zero.shape)
        scale, zero = w.expand(scale, shape), w.expand(zero, shape)
    varying = [axis for axis, size in enumerate(scale.shape) if size > 1]
    if not varying:
        return w.op(op_type, x, w.reshape(scale, []), w.reshape(zero, []))
    axis = varying[0]
    if len(varying) == 1 and scale.shape[axis] == x.shape[axis]:
        return w.op(op_type, x, vector(w, scale), vector(w, zero), axis=axis)
    blocked = [axis for axis in varying if scale.shape[axis] != x.shape[axis]] or varying[-1:]
    require(len(blocked) == 1, "blocks along several axes")
    shape = tuple(scale.shape[axis] if axis in blocked else size for axis, size in enumerate(x.shape))
    block = x.shape[blocked[0]] // shape[blocked[0]]
    return w.op(op_type, x, w.expand(scale, shape), w.expand(zero, shape), axis=blocked[0], block_size=block)


def parameters(w: Writer, op: Operation, prefix: str, dtype: np.dtype[Any]) -> tuple[Value, Value]:
    scale = op.compact(f"{prefix}ScaleTensor")
    return scale, op.optional(f"{prefix}ZeroPointTensor", True) or w.constant(np.zeros(scale.shape, dtype))


def block_parameters(w: Writer, op: Operation, dtype: np.dtype[Any]) -> tuple[Value, Value]:
    scale, *zero = op.inputs("QuantizationTensors")
    middle = {"uint4": 8, "uint8": 128}.get(dtype.name, 0)
    return scale, zero[0] if zero else w.constant(np.full(scale.shape, middle, dtype))


@translates("ELEMENT_WISE_QUANTIZE_LINEAR")
def quantize_linear(w: Writer, op: Operation) -> Value:
    return linear(w, "QuantizeLinear", op.input(), *parameters(w, op, "", op.dtype()))


@translates("ELEMENT_WISE_DEQUANTIZE_LINEAR")
def dequantize_linear(w: Writer, op: Operation) -> Value:
    x = op.input()
    require(x.dtype != np.int32 or not op.get("ZeroPointTensor"), "zero point for int32")
    return linear(w, "DequantizeLinear", x, *parameters(w, op, "", x.dtype))


@translates("QUANTIZE")
def quantize(w: Writer, op: Operation) -> Value:
    return linear(w, "QuantizeLinear", op.input(), *block_parameters(w, op, op.dtype()))


@translates("DEQUANTIZE")
def dequantize(w: Writer, op: Operation) -> Value:
    return linear(w, "DequantizeLinear", op.input(), *block_parameters(w, op, op.dtype("InputTensor")))


@translates("DYNAMIC_QUANTIZE_LINEAR")
def dynamic_quantize(w: Writer, op: Operation) -> Outputs:
    require(op.dtype() == np.uint8, "dynamic quantization to int8")
    outputs = w.ops("DynamicQuantizeLinear", 3, op.input())
    return dict(zip(("OutputTensor", "OutputScaleTensor", "OutputZeroPointTensor"), outputs, strict=True))


def flat(w: Writer, parameter: Value | None) -> Value | None:
    """A scalar, or a vector with an element to a row, column or channel."""
    return parameter and (w.reshape(parameter, []) if math.prod(parameter.shape) == 1 else vector(w, parameter))


def flat_parameters(w: Writer, op: Operation, prefix: str, per_tensor: bool = False) -> list[Value | None]:
    scale, zero = (flat(w, parameter) for parameter in parameters(w, op, prefix, op.dtype(f"{prefix}Tensor")))
    assert scale and zero
    shape = np.broadcast_shapes(scale.shape, zero.shape)
    require(not (per_tensor and shape), "scale to a row here")
    return [w.expand(scale, shape), w.expand(zero, shape)]


def integer_product(w: Writer, op: Operation) -> Value:
    a_zero, b_zero = (flat(w, op.optional(f"{side}ZeroPointTensor", True)) for side in "AB")
    require(not (a_zero and a_zero.shape) or len(op.sizes()) == 2, "vector of zero points for the rows of a batch")
    return w.op("MatMulInteger", op.input("ATensor"), op.input("BTensor"), a_zero, b_zero)


translates("MATRIX_MULTIPLY_INTEGER")(integer_product)


@translates("MATRIX_MULTIPLY_INTEGER_TO_FLOAT")
def integer_product_to_float(w: Writer, op: Operation) -> Value:
    rows, columns = (w.wide(op.compact(f"{side}ScaleTensor")) for side in "AB")
    scale = w.op("Mul", w.reshape(rows, [math.prod(rows.shape), 1]), vector(w, columns))
    y, bias = w.op("Mul", w.cast(integer_product(w, op), np.float32), scale), op.optional("BiasTensor", True)
    return w.op("Add", y, w.wide(bias)) if bias else y


@translates("QUANTIZED_LINEAR_MATRIX_MULTIPLY")
def quantized_product(w: Writer, op: Operation) -> Value:
    a = [op.input("ATensor"), *flat_parameters(w, op, "A", per_tensor=True)]
    b = [op.input("BTensor"), *flat_parameters(w, op, "B")]
    return w.op("QLinearMatMul", *a, *b, *flat_parameters(w, op, "Output", per_tensor=True))


@translates("CONVOLUTION_INTEGER")
def integer_convolution(w: Writer, op: Operation) -> Value:
    zeros = [flat(w, op.optional(f"{side}ZeroPointTensor", True)) for side in ("Input", "Filter")]
    y = w.op("ConvInteger", op.input(), op.input("FilterTensor"), *zeros, group=op["GroupCount"], **window(op))
    return with_output_sizes(op, y)


@translates("QUANTIZED_LINEAR_CONVOLUTION")
def quantized_convolution(w: Writer, op: Operation) -> Value:
    x = [op.input(), *flat_parameters(w, op, "Input")]
    weights = [op.input("FilterTensor"), *flat_parameters(w, op, "Filter")]
    rest = [*flat_parameters(w, op, "Output"), vector(w, op.optional("BiasTensor"))]
    return with_output_sizes(op, w.op("QLinearConv", *x, *weights, *rest, group=op["GroupCount"], **window(op)))


def dequantized(w: Writer, op: Operation, prefix: str) -> Value:
    x = op.input(f"{prefix}Tensor")
    return linear(w, "DequantizeLinear", x, *aligned_parameters(w, op, prefix))


def aligned_parameters(w: Writer, op: Operation, prefix: str) -> list[Value]:
    rank = len(op.sizes())
    pair = parameters(w, op, prefix, op.dtype(f"{prefix}Tensor"))
    return [w.reshape(p, ([1, math.prod(p.shape)] + [1] * rank)[:rank]) for p in pair]


# These two take the form that backends fuse: dequantize, compute, quantize.
@translates("ELEMENT_WISE_QUANTIZED_LINEAR_ADD")
def quantized_add(w: Writer, op: Operation) -> Value:
    total = w.op("Add", dequantized(w, op, "A"), dequantized(w, op, "B"))
    return linear(w, "QuantizeLinear", total, *aligned_parameters(w, op, "Output"))


@translates("QUANTIZED_LINEAR_AVERAGE_POOLING")
def quantized_average_pooling(w: Writer, op: Operation) -> Value:
    mean = average(w, op, dequantized(w, op, "Input"))
    return linear(w, "QuantizeLinear", mean, *aligned_parameters(w, op, "Output"))
