"""Operators that move, index or make elements."""

import math

import numpy as np
from onnx import numpy_helper

from .elementwise import scalar, with_axes_last
from .writer import Operation, Outputs, Value, Writer, is_float, require, translates

PADDING_MODES = {"CONSTANT": "constant", "EDGE": "edge", "REFLECTION": "reflect", "WRAP": "wrap"}


def indices(w: Writer, op: Operation, count: int | None = None) -> Value:
    """IndicesTensor in a type that ONNX takes. With `count`, as INT64 and with only that many last dimensions."""
    value = op.input("IndicesTensor")
    if count is None:
        return value if value.dtype == np.int32 else w.cast(value, np.int64)
    return last_dimensions(w, w.cast(value, np.int64), count)


def last_dimensions(w: Writer, x: Value, count: int) -> Value:
    return w.reshape(x, x.shape[len(x.shape) - count :])


@translates("GATHER")
def gather(w: Writer, op: Operation) -> Value:
    return w.op("Gather", op.input(), last_dimensions(w, indices(w, op), op["IndexDimensions"]), axis=op["Axis"])


@translates("GATHER_ELEMENTS")
def gather_elements(w: Writer, op: Operation) -> Value:
    return w.op("GatherElements", op.input(), indices(w, op), axis=op["Axis"])


@translates("SCATTER_ELEMENTS")
def scatter_elements(w: Writer, op: Operation) -> Value:
    return w.op("ScatterElements", op.input(), indices(w, op), op.input("UpdatesTensor"), axis=op["Axis"])


@translates("GATHER_ND", "GATHER_ND1")
def gather_nd(w: Writer, op: Operation) -> Value:
    x, tuples = last_dimensions(w, op.input(), op["InputDimensionCount"]), indices(w, op, op["IndicesDimensionCount"])
    return w.op("GatherND", x, tuples, batch_dims=op.get("BatchDimensionCount", 0))


@translates("SCATTER_ND")
def scatter_nd(w: Writer, op: Operation) -> Value:
    x, tuples = last_dimensions(w, op.input(), op["InputDimensionCount"]), indices(w, op, op["IndicesDimensionCount"])
    updates = w.reshape(op.input("UpdatesTensor"), tuples.shape[:-1] + x.shape[tuples.shape[-1] :])
    return w.op("ScatterND", x, tuples, updates)


@translates("ONE_HOT")
def one_hot(w: Writer, op: Operation) -> Value:
    axis, sizes, hot, values = op["Axis"], op.sizes(), op.input("IndicesTensor"), op.input("ValuesTensor")
    require(hot.dtype != np.uint64 or (w.array(hot) < 2**63).all(), "indices of 2^63 or more")
    values = w.reshape(values, [math.prod(values.shape)])
    values = values if values.shape == (2,) else w.op("Slice", values, [0], [2])
    hot = w.reshape(w.cast(hot, np.int64), sizes[:axis] + sizes[axis + 1 :] or [1])
    return w.op("OneHot", hot, np.array(sizes[axis], np.int64), values, axis=axis)


@translates("SLICE")
def slice_by_counts(w: Writer, op: Operation) -> Value:
    require(0 not in op["Strides"], "slice with a step of 0")
    ends = [
        start + (n - 1) * step + 1 for start, n, step in zip(op["Offsets"], op["Sizes"], op["Strides"], strict=True)
    ]
    return w.op("Slice", op.input(), list(op["Offsets"]), ends, list(range(len(ends))), list(op["Strides"]))


@translates("SLICE1")
def slice_by_window(w: Writer, op: Operation) -> Value:
    starts, ends, steps = [], [], list(op["InputWindowStrides"])
    for offset, size, step, n in zip(op["InputWindowOffsets"], op["InputWindowSizes"], steps, op.sizes(), strict=True):
        starts.append(offset if step > 0 else offset + size - 1)
        end = starts[-1] + (n - 1) * step + (1 if step > 0 else -1)
        ends.append(end if end >= 0 else -(2**31))  # -1 would count from the end
    return w.op("Slice", op.input(), starts, ends, list(range(len(steps))), steps)


@translates("SPLIT")
def split(w: Writer, op: Operation) -> Outputs:
    lengths = [tensor["Sizes"][op["Axis"]] for tensor in op["OutputTensors"]]
    return {"OutputTensors": w.ops("Split", len(lengths), op.input(), lengths, axis=op["Axis"])}


@translates("JOIN")
def join(w: Writer, op: Operation) -> Value:
    return w.op("Concat", *op.inputs("InputTensors"), axis=op["Axis"])


@translates("PADDING", "PADDING1")
def padding(w: Writer, op: Operation) -> Value:
    mode = op["PaddingMode"]
    require(mode in PADDING_MODES, "symmetric padding")
    value = scalar(op["PaddingValue"], op.dtype()) if mode == "CONSTANT" else None
    return w.op("Pad", op.input(), [*op["StartPadding"], *op["EndPadding"]], value, mode=PADDING_MODES[mode])


@translates("SPACE_TO_DEPTH", "SPACE_TO_DEPTH1")
def space_to_depth(w: Writer, op: Operation) -> Value:
    require(op.get("Order") != "COLUMN_ROW_DEPTH", "SpaceToDepth in the order CRD")
    return w.op("SpaceToDepth", op.input(), blocksize=op["BlockSize"])


@translates("DEPTH_TO_SPACE", "DEPTH_TO_SPACE1")
def depth_to_space(w: Writer, op: Operation) -> Value:
    mode = "CRD" if op.get("Order") == "COLUMN_ROW_DEPTH" else "DCR"
    return w.op("DepthToSpace", op.input(), blocksize=op["BlockSize"], mode=mode)


@translates("TILE")
def tile(w: Writer, op: Operation) -> Value:
    return w.op("Tile", op.input(), list(op["Repeats"]))


@translates("REVERSE_SUBSEQUENCES")
def reverse_subsequences(w: Writer, op: Operation) -> Value:
    x = op.input()
    lines, order = with_axes_last(w, x, [op["Axis"]])
    length = lines.shape[-1]
    # DirectML cuts a length to the line's; ONNX leaves a longer one open.
    lengths = np.clip(w.array(op.input("SequenceLengthsTensor")).ravel(), 1, length).astype(np.int64)
    y = w.op("ReverseSequence", w.reshape(lines, [lengths.size, length]), w.feed(lengths), batch_axis=0, time_axis=1)
    return w.transpose(w.reshape(y, lines.shape), [order.index(axis) for axis in range(len(order))])


@translates("FOLD")
def fold(w: Writer, op: Operation) -> Value:
    count = len(op["WindowSizes"])
    require(count >= 2, "Col2Im of one dimension")
    pads = [*op["StartPadding"], *op["EndPadding"]]
    columns, image = last_dimensions(w, op.input(), 3), op.sizes()[-count:]
    return w.op(
        "Col2Im", columns, image, list(op["WindowSizes"]), dilations=op["Dilations"], pads=pads, strides=op["Strides"]
    )


@translates("FILL_VALUE_CONSTANT")
def fill_constant(w: Writer, op: Operation) -> Value:
    value = numpy_helper.from_array(scalar(op["Value"], op.dtype()).reshape(1))
    return w.op("ConstantOfShape", w.feed(np.array(op.sizes(), np.int64)), value=value, shape=op.sizes())


@translates("FILL_VALUE_SEQUENCE")
def fill_sequence(w: Writer, op: Operation) -> Value:
    # ONNX's Range ends at a limit and adds step by step, so only whole numbers come out the same.
    dtype, count = op.dtype(), math.prod(op.sizes())
    start, delta = (scalar(op[field], dtype).item() for field in ("ValueStart", "ValueDelta"))
    limit, most = start + count * delta, 2**24 if is_float(dtype) else np.iinfo(dtype).max
    is_whole = start % 1 == 0 and delta % 1 == 0 and delta != 0
    require(is_whole and max(abs(start), abs(limit)) <= most, "Range of a given length, but for whole numbers that fit")
    return w.op("Range", *(w.feed(np.array(number).astype(dtype)) for number in (start, limit, delta)), shape=[count])


@translates("DIAGONAL_MATRIX1")
def triangle(w: Writer, op: Operation) -> Value:
    begin, end, (rows, columns) = op["DiagonalFillBegin"], op["DiagonalFillEnd"], op.sizes()[-2:]
    is_trilu = op.get("InputTensor") and scalar(op["Value"], op.dtype()) == 0 and begin <= end
    require(is_trilu and (begin <= -rows or end >= columns), "band of diagonals other than Trilu's")
    upper = begin <= -rows
    return w.op("Trilu", op.input(), np.array(end if upper else begin - 1, np.int64), upper=int(upper))
