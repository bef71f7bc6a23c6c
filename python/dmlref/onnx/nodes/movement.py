"""Constants, shapes, and operators that move elements."""

import math

import numpy as np
from onnx import helper

from dmlref import functions as f
from dmlref.arrays import Array, is_float
from dmlref.errors import Error
from dmlref.graph import Output, Value

from ..dtypes import directml_type
from .node import Node, Result, counted_from_start, refuse, require_defined, translates

PADDING_MODES = {"constant": "CONSTANT", "edge": "EDGE", "reflect": "REFLECTION", "wrap": "WRAP"}
CONSTANT_TYPES = {"value_float": np.float32, "value_floats": np.float32, "value_int": np.int64, "value_ints": np.int64}


@translates("Constant")
def constant(node: Node) -> Array:
    name = node.proto.attribute[0].name
    refuse(name != "value" and name not in CONSTANT_TYPES, f"a constant with a {name}")
    return np.asarray(node.get(name), CONSTANT_TYPES.get(name))


@translates("Identity")
def identity(node: Node) -> Result:
    return node.tensor(0)


@translates("Shape")
def shape(node: Node) -> Array:
    return np.array(node.shape()[node.get("start", 0) : node.get("end")], np.int64)


@translates("Size")
def size(node: Node) -> Array:
    return np.array(math.prod(node.shape()), np.int64)


@translates("ConstantOfShape")
def constant_of_shape(node: Node) -> Array:
    return np.broadcast_to(node.get("value", np.zeros(1, np.float32)).reshape(()), node.numbers(0, default=[]))


@translates("EyeLike")
def eye(node: Node) -> Array:
    dtype = helper.tensor_dtype_to_np_dtype(node.get("dtype")) if node.get("dtype") else node.tensor(0).dtype
    rows, columns = node.shape()
    return np.eye(rows, columns, node.get("k", 0), dtype)


@translates("Range")
def sequence(node: Node) -> Result:
    start, limit, delta = (node.number(index) for index in range(3))
    dtype = node.tensor(0).dtype
    count = max(math.ceil((limit - start) / delta) if is_float(node[0].dtype) else -((start - limit) // delta), 0)
    if count <= 1:
        return np.full(count, start, dtype)
    if is_float(node[0].dtype):
        # ONNX's text multiplies the step and its function adds it. The bound of a running sum covers both.
        steps = f.concat([node[0].reshape([1]), node[2].reshape([1]).broadcast_to([count - 1])], 0)
        return node.graph.op("CUMULATIVE_SUMMATION", InputTensor=steps, Axis=0)
    output = Output([count], directml_type(dtype))
    return node.graph.op("FILL_VALUE_SEQUENCE", OutputTensor=output, ValueStart=start, ValueDelta=delta)


def reshaped(node: Node, sizes: list[int]) -> Result:
    tensor = node.tensor(0)
    is_plain = tensor.value is None and tensor.contents is not None
    return node.array(0).reshape(sizes) if is_plain else node[0].reshape(sizes)


@translates("Reshape")
def reshape(node: Node) -> Result:
    sizes, keeps = node.numbers(1, "shape", []), not node.get("allowzero")
    return reshaped(node, [node.shape()[axis] if keeps and size == 0 else size for axis, size in enumerate(sizes)])


@translates("Flatten")
def flatten(node: Node) -> Result:
    axis = node.get("axis", 1)
    return reshaped(node, [math.prod(node.shape()[:axis]), math.prod(node.shape()[axis:])])


@translates("Squeeze")
def squeeze(node: Node) -> Result:
    sizes = node.shape()
    axes = node.numbers(1, "axes") or [axis for axis, size in enumerate(sizes) if size == 1]
    dropped = {counted_from_start(axis, len(sizes)) for axis in axes}
    return reshaped(node, [size for axis, size in enumerate(sizes) if axis not in dropped])


@translates("Unsqueeze")
def unsqueeze(node: Node) -> Result:
    sizes, axes = list(node.shape()), node.numbers(1, "axes", [])
    for axis in sorted(counted_from_start(axis, len(sizes) + len(axes)) for axis in axes):
        sizes.insert(axis, 1)
    return reshaped(node, sizes)


@translates("Transpose")
def transpose(node: Node) -> Value:
    return node[0].permute(node.get("perm") or range(node[0].rank)[::-1])


@translates("Expand")
def expand(node: Node) -> Value:
    return node[0].broadcast_to(np.broadcast_shapes(node.shape(), tuple(node.numbers(1, default=[]))))


@translates("Tile")
def tile(node: Node) -> Result:
    return node.graph.op("TILE", InputTensor=node[0], Repeats=node.numbers(1)) if node.shape() else node[0]


@translates("Concat")
def concat(node: Node) -> Value:
    return f.concat([node[index] for index in range(len(node.inputs)) if node.has(index)], node.axis(1))


def window(node: Node, starts: list[int], counts: list[int], steps: list[int]) -> Result:
    return np.empty(counts, node.tensor(0).dtype) if 0 in counts else f.slice_axes(node[0], starts, counts, steps)


@translates("Split")
def split(node: Node) -> list[Result]:
    axis, sizes, parts = node.axis(0), list(node.shape()), len(node.proto.output)
    usual = -(-sizes[axis] // parts)
    lengths = node.numbers(1, "split") or [max(min(usual, sizes[axis] - usual * part), 0) for part in range(parts)]
    if sum(lengths) != sizes[axis]:
        raise Error(f"the lengths {lengths} do not add up to {sizes[axis]}")
    starts, pieces = [0] * len(sizes), []
    for length in lengths:
        sizes[axis] = length
        pieces.append(window(node, starts, sizes, [1] * len(sizes)))
        starts[axis] += length
    return pieces


@translates("Slice")
def slice_of(node: Node) -> Result:
    sizes, firsts, ends = node.shape(), node.numbers(1, "starts", []), node.numbers(2, "ends", [])
    axes, strides = node.numbers(3, "axes", range(len(firsts))), node.numbers(4, default=[1] * len(firsts))
    starts, counts, steps = [0] * len(sizes), list(sizes), [1] * len(sizes)
    for axis, start, end, step in zip(axes, firsts, ends, strides, strict=True):
        start, end = (position + sizes[axis] if position < 0 else position for position in (start, end))
        last = sizes[axis] if step > 0 else sizes[axis] - 1
        taken = range(max(min(start, last), 0), max(min(end, last), 0 if step > 0 else -1), step)
        starts[axis], counts[axis], steps[axis] = taken.start, len(taken), step if len(taken) > 1 else 1
    return window(node, starts, counts, steps)


@translates("Pad")
def pad(node: Node) -> Value:
    x, amounts, mode = node[0], node.numbers(1, "pads"), PADDING_MODES.get(node.get("mode", "constant"))
    refuse(mode is None or amounts is None, "this kind of padding")
    axes, start, end = node.numbers(3, default=range(x.rank)), [0] * x.rank, [0] * x.rank
    for axis, before, after in zip(axes, amounts[: len(axes)], amounts[len(axes) :], strict=True):
        start[axis], end[axis] = before, after
    is_mixed = any(min(pair) < 0 < max(pair) for pair in zip(start, end, strict=True))
    require_defined(mode == "CONSTANT" or not is_mixed, "repeating an axis that is also cropped")
    return f.pad(x, start, end, str(mode), node.number(2, "value", 0))


@translates("DepthToSpace", "SpaceToDepth")
def depth_and_space(node: Node) -> Result:
    operator = "DEPTH_TO_SPACE1" if node.proto.op_type == "DepthToSpace" else "SPACE_TO_DEPTH1"
    order = "COLUMN_ROW_DEPTH" if node.get("mode") == "CRD" else "DEPTH_COLUMN_ROW"
    return node.graph.op(operator, InputTensor=node[0], BlockSize=node.need("blocksize"), Order=order)


@translates("Trilu")
def triangle(node: Node) -> Value:
    rows, columns = node.shape()[-2:]
    diagonal, k = np.arange(columns) - np.arange(rows)[:, None], node.number(1, default=0)
    return f.where(node.graph.input(diagonal >= k if node.get("upper", 1) else diagonal <= k), node[0], 0)


@translates("ReverseSequence")
def reverse_sequence(node: Node) -> Result:
    x, time, batch = node[0], node.axis(0, "time_axis"), node.axis(1, "batch_axis")
    require_defined(((node.array(1) >= 0) & (node.array(1) <= x.shape[time])).all(), "a length beyond the sequence")
    lengths = f.cast(node[1], "UINT32").reshape([-1 if axis == batch else 1 for axis in range(x.rank)])
    lengths = lengths.broadcast_to([1 if axis == time else size for axis, size in enumerate(x.shape)])
    return node.graph.op("REVERSE_SUBSEQUENCES", InputTensor=x, SequenceLengthsTensor=lengths, Axis=time)


@translates("Col2Im")
def fold(node: Node) -> Result:
    image, block = node.numbers(1), node.numbers(2)
    pads = node.get("pads", [0] * 2 * len(image))
    return node.graph.op(
        "FOLD",
        InputTensor=node[0],
        OutputTensor=Output([node.shape()[0], node.shape()[1] // math.prod(block), *image]),
        WindowSizes=block,
        Strides=node.get("strides"),
        Dilations=node.get("dilations"),
        StartPadding=pads[: len(image)],
        EndPadding=pads[len(image) :],
    )
