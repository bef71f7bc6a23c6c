"""Quantization, and operators on quantized tensors."""

import numpy as np
from onnx import helper

from dmlref import functions as f
from dmlref.arrays import Array, is_float
from dmlref.errors import Error
from dmlref.graph import Output, Value

from ..dtypes import directml_type
from .elementwise import add, multiply, saturated
from .indexing import checked
from .layers import window_of
from .node import MICROSOFT, Node, Result, refuse, translates


def spread(node: Node, parameter: Value) -> Value:
    """A scale or zero point for each element of the input: one for all, one for each index of an axis, or blocks."""
    shape, block = node.shape(), node.get("block_size", 0)
    if parameter.size == 1:
        return parameter.reshape([])
    if not block:
        return parameter.reshape([-1] + [1] * (len(shape) - 1 - node.axis(1)))
    return f.take(parameter, node.graph.input(np.arange(shape[node.axis(1)]) // block), node.axis(1))


@translates("QuantizeLinear")
@translates("QuantizeLinear", domain=MICROSOFT)
def quantize(node: Node) -> Result:
    given = node.get("output_dtype")
    target = node.tensor(2).dtype if node.has(2) else helper.tensor_dtype_to_np_dtype(given) if given else np.uint8
    dtype, x, scale = directml_type(np.dtype(target)), node[0], spread(node, node[1])
    zero = spread(node, node.widened(2)) if node.has(2) else None
    if dtype in ("INT8", "UINT8") and x.dtype == scale.dtype == "FLOAT32":
        fields = {"ScaleTensor": scale, "ZeroPointTensor": zero, "OutputTensor": Output(dtype=dtype)}
        return node.graph.op("ELEMENT_WISE_QUANTIZE_LINEAR", InputTensor=x, **fields)
    # The quotient has the scale's type.
    quotient = f.cast(f.elementwise("DIVIDE", f.cast(x, scale.dtype), scale), "FLOAT32")
    if is_float(dtype):
        y = add(quotient, f.cast(zero, "FLOAT32")) if zero else quotient
        return f.cast(saturated(y, np.dtype(target)) if node.get("saturate", 1) else y, dtype)
    y = f.elementwise("ROUND", quotient)
    y = add(y, f.cast(zero, "FLOAT32")) if zero else y
    if "INT4" in dtype:
        parameters = [
            node.graph.input(np.full([1] * max(y.rank, 1), n), dtype=t) for n, t in ((1, y.dtype), (0, dtype))
        ]
        return node.graph.op(
            "QUANTIZE", InputTensor=y, QuantizationTensors=parameters, OutputTensor=Output(dtype=dtype)
        )
    limits = np.iinfo(target)
    return f.cast(f.elementwise("CLIP", y, Min=int(limits.min), Max=int(limits.max)), dtype)


def dequantized(x: Value, scale: Value, zero: Value | None) -> Value:
    y: Value = x.graph.op("ELEMENT_WISE_DEQUANTIZE_LINEAR", InputTensor=x, ScaleTensor=scale, ZeroPointTensor=zero)
    return y


@translates("DequantizeLinear")
@translates("DequantizeLinear", domain=MICROSOFT)
def dequantize(node: Node) -> Value:
    x, scale = node.widened(0), spread(node, node[1])
    zero, given = spread(node, node.widened(2)) if node.has(2) else None, node.get("output_dtype")
    dtype = directml_type(helper.tensor_dtype_to_np_dtype(given)) if given else scale.dtype
    if not is_float(x.dtype):
        return f.cast(dequantized(x, scale, zero), dtype)
    x = f.elementwise("SUBTRACT", f.cast(x, "FLOAT32"), f.cast(zero, "FLOAT32") if zero else 0)
    return f.cast(multiply(x, f.cast(scale, "FLOAT32")), dtype)


@translates("DynamicQuantizeLinear")
def dynamic_quantize(node: Node) -> list[Value]:
    types = {"OutputTensor": Output(dtype="UINT8"), "OutputZeroPointTensor": Output(dtype="UINT8")}
    y, scale, zero = node.graph.op("DYNAMIC_QUANTIZE_LINEAR", InputTensor=node[0], **types)
    return [y, scale.reshape([]), zero.reshape([])]


def integer_product(node: Node, operator: str, a: Value, b: Value, dtype: str, **parameters: Value | None) -> Value:
    """A parameter of A or the output has one element or one for each row, and one of B one for each column."""
    refuse(min(a.rank, b.rank) < 2, "an integer product with a vector")
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    shape = [*batch, a.shape[-2], b.shape[-1]]
    a, b = (x.broadcast_to(batch + x.shape[-2:]).reshape([1, -1, *x.shape[-2:]]) for x in (a, b))
    fields = {
        f"{name}Tensor": parameter.reshape([1, 1, 1, -1] if name.startswith("B") else [1, 1, -1, 1])
        for name, parameter in parameters.items()
        if parameter
    }
    y: Value = node.graph.op(operator, ATensor=a, BTensor=b, OutputTensor=Output(dtype=dtype), **fields)
    return y.reshape(shape)


@translates("MatMulInteger")
def matmul_integer(node: Node) -> Value:
    zeros = {"AZeroPoint": node.optional(2), "BZeroPoint": node.optional(3)}
    return integer_product(node, "MATRIX_MULTIPLY_INTEGER", node[0], node[1], "INT32", **zeros)


def quantization(node: Node, *sides: str) -> dict[str, Value]:
    """The scales and zero points of QLinearMatMul and QLinearConv."""
    parameters: dict[str, Value] = {}
    for side, index in zip(sides, (1, 4, 6), strict=True):
        parameters |= {f"{side}Scale": f.cast(node[index], "FLOAT32"), f"{side}ZeroPoint": node[index + 1]}
    return parameters


@translates("QLinearMatMul")
def quantized_matmul(node: Node) -> Value:
    parameters = quantization(node, "A", "B", "Output")
    return integer_product(node, "QUANTIZED_LINEAR_MATRIX_MULTIPLY", node[0], node[3], node[7].dtype, **parameters)


def integer_convolution(node: Node, operator: str, weights: Value, dtype: str, **parameters: Value | None) -> Result:
    fields = {f"{name}Tensor": p and p.reshape([1, -1] + [1] * (weights.rank - 2)) for name, p in parameters.items()}
    tensors = {"InputTensor": node[0], "FilterTensor": weights, "OutputTensor": Output(dtype=dtype)}
    geometry = window_of(node, weights.shape[2:]).fields()
    return node.graph.op(operator, GroupCount=node.get("group", 1), **tensors, **geometry, **fields)


@translates("ConvInteger")
def conv_integer(node: Node) -> Result:
    zeros = {"InputZeroPoint": node.optional(2), "FilterZeroPoint": node.optional(3)}
    return integer_convolution(node, "CONVOLUTION_INTEGER", node[1], "INT32", **zeros)


@translates("QLinearConv")
def quantized_convolution(node: Node) -> Result:
    parameters = quantization(node, "Input", "Filter", "Output") | {"Bias": node.optional(8)}
    return integer_convolution(node, "QUANTIZED_LINEAR_CONVOLUTION", node[3], node[7].dtype, **parameters)


def unpacked(packed: Array, bits: int) -> Array:
    """The numbers in the bytes along the last axis, low bits first."""
    refuse(bits not in (2, 4, 8) or packed.dtype != np.uint8, f"{bits}-bit numbers packed into {packed.dtype}")
    numbers = (packed[..., None] >> np.arange(0, 8, bits, dtype=np.uint8)) & np.uint8(2**bits - 1)
    return numbers.reshape(*packed.shape[:-1], -1)


def as_accurate_as(a: Value, level: int) -> Value:
    """MatMulNBits's accuracy_level lets a kernel narrow its input. A graph's intermediates may be rounded or not."""
    if level in (2, 3):
        return f.cast(f.cast(a, "FLOAT16" if level == 2 else "BFLOAT16"), a.dtype)
    if level != 4:
        return a
    # Steps of int8 over a row's range, in whatever blocks: float16 has steps of 1 from 1024 to 2048.
    x = f.cast(a, "FLOAT32")
    largest = f.elementwise("MAX", f.reduce("MAX", f.elementwise("ABS", x), [-1], keepdims=True), 1e-30)
    step = f.elementwise("DIVIDE", largest, 127)
    steps = f.cast(f.cast(add(f.elementwise("DIVIDE", x, step), 1152), "FLOAT16"), "FLOAT32")
    return f.cast(multiply(add(steps, -1152), step), a.dtype)


@translates("MatMulNBits", domain=MICROSOFT)
def matmul_n_bits(node: Node) -> Value:
    refuse(node.has(4), "MatMulNBits with g_idx")
    depth, columns, bits, block = node.need("K"), node.need("N"), node.get("bits", 4), node.need("block_size")
    blocks, graph = -(-depth // block), node.graph
    weights = graph.input(unpacked(node.array(1).reshape(columns, blocks, -1), bits))
    scales = node[2].reshape([columns, blocks, 1])
    if weights.shape[2] != block:
        raise Error(f"B has {weights.shape[2]} numbers to a block: block_size is {block}")
    if node.has(3) and is_float(node[3].dtype):
        weights = multiply(
            f.elementwise("SUBTRACT", f.cast(weights, scales.dtype), node[3].reshape(scales.shape)), scales
        )
    else:
        zeros = unpacked(node.array(3).reshape(columns, -1), bits)[:, :blocks, None] if node.has(3) else 2 ** (bits - 1)
        weights = dequantized(weights, scales, graph.input(zeros, dtype="UINT8"))
    weights = f.slice_axis(weights.reshape([columns, -1]), 1, 0, depth)
    return f.matmul(as_accurate_as(node[0], node.get("accuracy_level", 0)), weights.transpose(), node.optional(5))


@translates("GatherBlockQuantized", domain=MICROSOFT)
def gather_quantized(node: Node) -> Value:
    """An embedding table. Only the rows that are asked for are unpacked."""
    table, bits, block = node.array(0), node.get("bits", 4), node.get("block_size", 128)
    is_usual = (node.axis(0, "gather_axis"), node.axis(1, "quantize_axis"), table.ndim) == (0, 1, 2)
    refuse(not is_usual, "GatherBlockQuantized of anything but the rows of a matrix")
    rows = checked(node.array(1), len(table)).ravel()

    def numbers(array: Array) -> Array:
        return (unpacked(array[rows], bits) if array.dtype == np.uint8 else array[rows]).astype(np.int16)

    values = numbers(table)
    blocks = np.arange(values.shape[1]) // block
    zeros = numbers(node.array(3))[:, blocks] if node.has(3) else 2 ** (bits - 1) if table.dtype == np.uint8 else 0
    scales = node.graph.input(node.array(2)[rows][:, blocks])
    y = dequantized(node.graph.input(values), scales, node.graph.input(zeros, dtype="INT16"))
    return y.reshape([*node.shape(1), -1])
