"""NumPy-like functions of a graph's values: any rank, negative axes, broadcasting. The front ends share them."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from .arrays import Shape, is_float, span_of
from .errors import Unsupported
from .graph import Graph, Output, Value, common_shape

# A Python number takes the type of the values beside it.
Operand: TypeAlias = Value | float


def cast(x: Value, dtype: str) -> Value:
    return x if x.dtype == dtype else x.graph.op("CAST", InputTensor=x, OutputTensor=Output(dtype=dtype))


def full(graph: Graph, shape: Sequence[int], value: float, dtype: str) -> Value:
    return graph.scalar(value, dtype).broadcast_to(shape)


def as_values(operands: Sequence[Operand]) -> list[Value]:
    like = next(x for x in operands if isinstance(x, Value))
    return [x if isinstance(x, Value) else like.graph.scalar(x, like.dtype) for x in operands]


def elementwise(name: str, *operands: Operand, **fields: Any) -> Value:
    """`name` comes without ELEMENT_WISE_, or is that of an activation: "ADD", "ACTIVATION_RELU"."""
    values = as_values(operands)
    names = (
        ["InputTensor"]
        if len(values) == 1
        else ["InputTensor", "ExponentTensor"]
        if name == "POW"
        else ["ATensor", "BTensor"]
    )
    operator = name if name.startswith("ACTIVATION_") else f"ELEMENT_WISE_{name}"
    return values[0].graph.op(operator, **dict(zip(names, values, strict=True)), **fields)


def scaled(x: Value, scale: float = 1, bias: float = -0.0) -> Value:
    """One step. Whatever x's type, a kernel may hold the two numbers in float32 or wider. Adding -0 changes nothing."""
    return elementwise("ACTIVATION_LINEAR", x, Alpha=float(scale), Beta=float(bias))


def where(condition: Value, a: Operand, b: Operand) -> Value:
    a, b = as_values([a, b])
    return condition.graph.op("ELEMENT_WISE_IF", ConditionTensor=condition, ATensor=a, BTensor=b)


def slice_axes(x: Value, starts: Sequence[int], counts: Sequence[int], steps: Sequence[int]) -> Value:
    """Along each axis, `count` positions from `start` on. A step may be negative."""
    if tuple(counts) == x.shape and all(step == 1 for step in steps):
        return x
    spans = [(count - 1) * abs(step) + 1 for count, step in zip(counts, steps, strict=True)]
    offsets = [start if step > 0 else start - span + 1 for start, span, step in zip(starts, spans, steps, strict=True)]
    window = {"InputWindowOffsets": offsets, "InputWindowSizes": spans, "InputWindowStrides": list(steps)}
    return x.graph.op("SLICE1", InputTensor=x, OutputTensor=Output(counts), **window)


def slice_axis(x: Value, axis: int, start: int, count: int, step: int = 1) -> Value:
    starts, counts, steps = [0] * x.rank, list(x.shape), [1] * x.rank
    starts[axis], counts[axis], steps[axis] = start, count, step
    return slice_axes(x, starts, counts, steps)


def as_strided(x: Value, shape: Shape, strides: Shape, offset: int) -> Value:
    """A view of x's elements in row-major order. It copies no more than it must to get rid of the offset."""
    x, span = x.packed(), span_of(shape, strides)
    if span == x.size:
        return x.viewed(shape, strides)
    # Most views are a box within some reshaping of the buffer.
    axes = sorted(
        (axis for axis, size in enumerate(shape) if size > 1 and strides[axis] > 0), key=lambda a: -strides[a]
    )
    steps = [x.size, *(strides[axis] for axis in axes), 1]
    levels = list(zip(steps, steps[1:], strict=False))
    sizes = [outer // inner for outer, inner in levels]
    starts = [offset % outer // inner for outer, inner in levels]
    counts = [*(shape[axis] for axis in axes), 1]
    fits = all(start + count <= size for start, count, size in zip(starts, counts, sizes, strict=True))
    if not fits or math.prod(sizes) != x.size or len(sizes) > 8:
        return slice_axis(x.reshape([-1]), 0, offset, span).viewed(shape, strides)
    box = slice_axes(x.reshape(sizes), starts, counts, [1] * len(sizes))
    return box.viewed(shape, [box.strides[axes.index(axis)] if axis in axes else 0 for axis in range(len(shape))])


def concat(parts: Sequence[Value], axis: int) -> Value:
    return parts[0] if len(parts) == 1 else parts[0].graph.op("JOIN", InputTensors=parts, Axis=axis)


def pad(x: Value, start: Sequence[int], end: Sequence[int], mode: str = "CONSTANT", value: float = 0) -> Value:
    """The amounts are for the last axes. A negative one crops, after the others have been added."""
    start, end = ([0] * (x.rank - len(amounts)) + list(amounts) for amounts in (start, end))
    sizes = [before + size + after for before, size, after in zip(start, x.shape, end, strict=True)]
    if max(start + end, default=0) > 0:
        added = {"StartPadding": [max(n, 0) for n in start], "EndPadding": [max(n, 0) for n in end]}
        value = float(value) if is_float(x.dtype) else int(value)
        x = x.graph.op("PADDING1", InputTensor=x, PaddingMode=mode, PaddingValue=value, **added)
    return slice_axes(x, [max(-n, 0) for n in start], sizes, [1] * x.rank)


def take(x: Value, indices: Value, axis: int) -> Value:
    """As numpy.take. Negative indices count from the end."""
    axis = x.axis(axis)
    taken = x.graph.op("GATHER", InputTensor=x, IndicesTensor=indices.reshape([-1]), Axis=axis)
    return taken.reshape((*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))


def reduce(function: str, x: Value, axes: Sequence[int], keepdims: bool = False) -> Value:
    """`function` is a DML_REDUCE_FUNCTION."""
    y = x.graph.op("REDUCE", Function=function, InputTensor=x, Axes=list(axes))
    return y if keepdims else y.squeeze(axes)


def softmax(x: Value, axes: Sequence[int], log: bool = False) -> Value:
    return x.graph.op("ACTIVATION_LOG_SOFTMAX1" if log else "ACTIVATION_SOFTMAX1", InputTensor=x, Axes=list(axes))


def matmul(
    a: Value, b: Value, c: Value | None = None, alpha: float = 1, beta: float = 1, dtype: str | None = None
) -> Value:
    """alpha * numpy.matmul(a, b) + beta * c, as one GEMM. `dtype` is the output's, by default a's."""
    rows, columns = a.shape[-2:-1], b.shape[-1:] if b.rank > 1 else ()
    a, b = a.with_rank(2), b if b.rank > 1 else b.unsqueeze(1)
    batch = common_shape([x.viewed(x.shape[:-2], x.strides[:-2]) for x in (a, b)])
    shape = (*batch, *rows, *columns)
    if b.rank == 2:
        a = a.reshape([-1, a.shape[-1]])
    elif len(batch) > 2:
        a, b = (x.broadcast_to(batch + x.shape[-2:]).reshape([-1, *x.shape[-2:]]) for x in (a, b))
    sizes = (*(batch if b.rank > 2 and len(batch) <= 2 else a.shape[:-2]), a.shape[-2], b.shape[-1])
    fields: dict[str, Any] = {"CTensor": c and c.broadcast_to(shape).reshape(sizes), "Alpha": alpha, "Beta": beta}
    for name, x in (("A", a), ("B", b)):
        is_transposed = not x.is_packed and x.transpose().is_packed
        fields[f"{name}Tensor"] = x.transpose() if is_transposed else x
        fields[f"Trans{name}"] = "TRANSPOSE" if is_transposed else "NONE"
    return a.graph.op("GEMM", OutputTensor=Output(dtype=dtype or a.dtype), **fields).reshape(shape)


def convolution(
    x: Value,
    weights: Value,
    bias: Value | None = None,
    *,
    strides: Sequence[int] | None = None,
    dilations: Sequence[int] | None = None,
    start: Sequence[int] | None = None,
    end: Sequence[int] | None = None,
    groups: int = 1,
    transposed: bool = False,
    output_shape: Sequence[int] | None = None,
) -> Value:
    """A cross-correlation with a bias of one axis. An `output_shape` adds or drops positions at the ends."""
    return x.graph.op(
        "CONVOLUTION",
        InputTensor=x,
        FilterTensor=weights,
        BiasTensor=bias and bias.reshape([1, -1] + [1] * (x.rank - 2)),
        OutputTensor=Output(output_shape, x.dtype),
        Direction="BACKWARD" if transposed else "FORWARD",
        Strides=strides,
        Dilations=dilations,
        StartPadding=start,
        EndPadding=end,
        GroupCount=groups,
    )


def normalize(
    x: Value,
    axes: Sequence[int],
    scale: Value | None = None,
    bias: Value | None = None,
    epsilon: float = 1e-5,
    use_mean: bool = True,
) -> Value:
    """Layer normalization, or without the mean RMS normalization. Scale and bias are broadcast."""
    fields = {"ScaleTensor": scale, "BiasTensor": bias, "Axes": list(axes), "UseMean": use_mean, "Epsilon": epsilon}
    return x.graph.op("MEAN_VARIANCE_NORMALIZATION2", InputTensor=x, **fields)


def attention(
    q: Value, k: Value, v: Value, scale: float, bias: Value | None = None, keep: Value | None = None
) -> Value:
    """softmax(scale * q k' + bias) v over the keys that `keep` marks, on [batch, head, position, size].

    Keys and values may have fewer heads. A query that keeps no key has no defined result.
    """
    batch, heads, queries, _ = q.shape
    if heads % k.shape[1] != 0 or k.shape[1] != v.shape[1]:
        raise Unsupported(f"attention with {heads} query heads, {k.shape[1]} key heads and {v.shape[1]} value heads")
    scores = (batch, heads, queries, k.shape[2])
    q, k_rows, v_rows = (x.transpose(1, 2).reshape([batch, x.shape[2], -1]) for x in (q, k, v))
    y = q.graph.op(
        "MULTIHEAD_ATTENTION1",
        QueryTensor=q,
        KeyTensor=k_rows,
        ValueTensor=v_rows,
        RelativePositionBiasTensor=bias and bias.broadcast_to(scores),
        MaskTensor=keep and cast(keep, "INT32").broadcast_to(scores),
        MaskType="BOOLEAN" if keep else "NONE",
        Scale=scale,
        QueryHeadCount=heads,
        KeyValueHeadCount=k.shape[1],
    )
    return y.reshape([batch, queries, heads, -1]).transpose(1, 2)
