"""Reductions, scans, softmax and normalizations."""

import math
from collections.abc import Sequence

import numpy as np

from dmlref import functions as f
from dmlref.graph import Output, Value

from .elementwise import add, multiply
from .node import MICROSOFT, Node, Result, Translation, counted_from_start, refuse, require_defined, translates

# DirectML's function, and the result for no elements.
REDUCTIONS = {
    "ReduceL1": ("L1", 0),
    "ReduceL2": ("L2", 0),
    "ReduceLogSum": ("LOG_SUM", -math.inf),
    "ReduceLogSumExp": ("LOG_SUM_EXP", -math.inf),
    "ReduceMax": ("MAX", -math.inf),
    "ReduceMean": ("AVERAGE", None),
    "ReduceMin": ("MIN", math.inf),
    "ReduceProd": ("MULTIPLY", 1),
    "ReduceSum": ("SUM", 0),
    "ReduceSumSquare": ("SUM_SQUARE", 0),
}
SOFTMAXES = {"Softmax": "SOFTMAX1", "LogSoftmax": "LOG_SOFTMAX1", "Hardmax": "HARDMAX1"}


@translates(*REDUCTIONS)
def reduce(node: Node) -> Result:
    (function, neutral), shape, keeps = REDUCTIONS[node.proto.op_type], node.shape(), bool(node.get("keepdims", 1))
    given = node.numbers(1, "axes") or ([] if node.get("noop_with_empty_axes") else range(len(shape)))
    axes = sorted({counted_from_start(axis, len(shape)) for axis in given})
    if 0 in shape:
        dtype = node.tensor(0).dtype
        require_defined(neutral is not None and (dtype.kind == "f" or math.isfinite(neutral)), "reducing nothing")
        sizes = [1 if axis in axes else size for axis, size in enumerate(shape) if keeps or axis not in axes]
        return np.full(sizes, neutral, dtype)
    if not axes:  # the function still applies to each element
        return f.reduce(function, node[0].reshape([-1, 1]), [1]).reshape(shape)
    return f.reduce(function, node[0], axes, keeps)


@translates("ArgMax", "ArgMin")
def position(node: Node) -> Value:
    axes, direction = [node.axis(0)], "DECREASING" if node.get("select_last_index") else "INCREASING"
    fields = {"InputTensor": node[0], "OutputTensor": Output(dtype="INT64"), "Axes": axes, "AxisDirection": direction}
    y: Value = node.graph.op(node.proto.op_type.upper(), **fields)
    return y if node.get("keepdims", 1) else y.squeeze(axes)


def scan(operator: str, exclusive: str) -> Translation:
    return lambda node: node.graph.op(
        operator,
        InputTensor=node[0],
        Axis=node.number(1),
        AxisDirection="DECREASING" if node.get("reverse") else "INCREASING",
        **{exclusive: bool(node.get("exclusive"))},
    )


translates("CumSum")(scan("CUMULATIVE_SUMMATION", "HasExclusiveSum"))
translates("CumProd")(scan("CUMULATIVE_PRODUCT", "HasExclusiveProduct"))


def axes_from(node: Node, default: int) -> list[int]:
    return list(range(node.axis(default), len(node.shape())))


@translates(*SOFTMAXES)
def softmax(node: Node) -> Result:
    axes = [node.axis(-1)] if node.opset >= 13 else axes_from(node, 1)
    return node.graph.op(f"ACTIVATION_{SOFTMAXES[node.proto.op_type]}", InputTensor=node[0], Axes=axes)


def normalize(
    x: Value, axes: Sequence[int], scale: Value, bias: Value | None, epsilon: float, use_mean: bool = True
) -> Value:
    if x.dtype == scale.dtype == "FLOAT32":
        return f.normalize(x, axes, scale, bias, epsilon, use_mean)
    # ONNX rounds to a narrow type before the scale, and before the bias.
    y = multiply(f.cast(f.normalize(x, axes, None, None, epsilon, use_mean), scale.dtype), scale)
    return add(y, bias) if bias else y


def statistics(x: Value, axes: Sequence[int], use_mean: bool = True) -> tuple[Value, Value]:
    """The mean, and the mean square about it or about 0."""
    x = f.cast(x, "FLOAT32")
    mean = f.reduce("AVERAGE", x, axes, keepdims=True)
    centred = f.elementwise("SUBTRACT", x, mean) if use_mean else x
    return mean, f.reduce("AVERAGE", multiply(centred, centred), axes, keepdims=True)


def inverse_deviation(variance: Value, epsilon: float) -> Value:
    return f.elementwise("RECIP", f.elementwise("SQRT", add(variance, epsilon)))


@translates("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization")
def layer_normalization(node: Node) -> list[Result]:
    refuse(node.get("stash_type", 1) != 1, "statistics in a type other than float32")
    axes, epsilon, use_mean = axes_from(node, -1), node.get("epsilon", 1e-5), node.proto.op_type.startswith("Layer")
    y = normalize(node[0], axes, node[1], node.optional(2), epsilon, use_mean)
    mean, variance = statistics(node[0], axes, use_mean)
    return [y, *([mean] if use_mean else []), inverse_deviation(variance, epsilon)]


translates("SimplifiedLayerNormalization", domain=MICROSOFT)(layer_normalization)


@translates("SkipLayerNormalization", "SkipSimplifiedLayerNormalization", domain=MICROSOFT)
def skip_normalization(node: Node) -> list[Result | None]:
    use_mean = "Simplified" not in node.proto.op_type
    shift, bias = (node.optional(3), node.optional(4)) if use_mean else (None, node.optional(3))
    if bias:  # the three may be added in any order
        terms = [x.broadcast_to(node.shape()).unsqueeze(0) for x in (node[0], node[1], bias)]
        total = f.reduce("SUM", f.concat(terms, 0), [0])
    else:
        total = add(node[0], node[1])
    return [normalize(total, [-1], node[2], shift, node.get("epsilon", 1e-12), use_mean), None, None, total]


def per_channel(parameter: Value, rank: int) -> Value:
    return parameter.reshape([1, -1] + [1] * (rank - 2) if rank > 1 else [1])


@translates("InstanceNormalization")
def instance_normalization(node: Node) -> Value:
    x = node[0]
    scale, bias = (per_channel(node[index], x.rank) for index in (1, 2))
    return normalize(x, range(2, x.rank), scale, bias, node.get("epsilon", 1e-5))


@translates("GroupNormalization")
def group_normalization(node: Node) -> Value:
    (batch, channels, *_), groups = node.shape(), node.need("num_groups")
    x = node[0].reshape([batch, groups, channels // groups, -1])
    scale, bias = (node[index].reshape([1, groups, -1, 1]) for index in (1, 2))
    return normalize(x, [2, 3], scale, bias, node.get("epsilon", 1e-5)).reshape(node.shape())


@translates("BatchNormalization")
def batch_normalization(node: Node) -> list[Result]:
    refuse(node.get("spatial", 1) != 1, "statistics by position, as before opset 9")
    x, epsilon, momentum = node[0], node.get("epsilon", 1e-5), node.get("momentum", 0.9)
    if node.get("training_mode"):
        axes = [0, *range(2, x.rank)]
        y = normalize(x, axes, per_channel(node[1], x.rank), per_channel(node[2], x.rank), epsilon)
        pairs = zip((node[3], node[4]), statistics(x, axes), strict=True)
        return [y, *(running(old, new.reshape([-1]), momentum) for old, new in pairs)]
    dtype = x.dtype if all(given.dtype == x.dtype for given in node.all()) else "FLOAT32"
    names = ("ScaleTensor", "BiasTensor", "MeanTensor", "VarianceTensor")
    fields = {name: per_channel(f.cast(node[index + 1], dtype), x.rank) for index, name in enumerate(names)}
    y = node.graph.op("BATCH_NORMALIZATION", InputTensor=f.cast(x, dtype), Epsilon=epsilon, **fields)
    return [f.cast(y, x.dtype)]


def running(old: Value, new: Value, momentum: float) -> Value:
    return add(f.scaled(old, momentum), f.scaled(f.cast(new, old.dtype), 1 - momentum))


@translates("LpNormalization")
def lp_normalization(node: Node) -> Value:
    x, axis = node[0], node.axis(-1)
    y = node.graph.op("LP_NORMALIZATION", InputTensor=x, Axis=axis, Epsilon=0, P=node.get("p", 2))
    is_zero = f.elementwise("LOGICAL_EQUALS", f.reduce("MAX", f.elementwise("ABS", x), [axis], keepdims=True), 0)
    return f.where(is_zero, 0, y)


@translates("LRN")
def local_response_normalization(node: Node) -> Value:
    numbers = {"Alpha": node.get("alpha", 1e-4), "Beta": node.get("beta", 0.75), "Bias": node.get("bias", 1)}
    x = node[0].reshape([*node.shape()[:2], 1, -1])
    y: Value = node.graph.op(
        "LOCAL_RESPONSE_NORMALIZATION", InputTensor=x, CrossChannel=True, LocalSize=node.need("size"), **numbers
    )
    return y.reshape(node.shape())
