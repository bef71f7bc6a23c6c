"""Reductions, scans, softmax and normalizations."""

import math

import numpy as np

from .elementwise import along_axes, fused, with_axes_last
from .writer import TRANSLATIONS, Operation, Outputs, Translation, Value, Writer, require, translates

REDUCTIONS = {
    "AVERAGE": "ReduceMean",
    "L1": "ReduceL1",
    "L2": "ReduceL2",
    "LOG_SUM": "ReduceLogSum",
    "LOG_SUM_EXP": "ReduceLogSumExp",
    "MAX": "ReduceMax",
    "MIN": "ReduceMin",
    "MULTIPLY": "ReduceProd",
    "SUM": "ReduceSum",
    "SUM_SQUARE": "ReduceSumSquare",
}


@translates("REDUCE")
def reduce(w: Writer, op: Operation) -> Outputs:
    if op["Function"] in REDUCTIONS:
        return w.op(REDUCTIONS[op["Function"]], op.input(), list(op["Axes"]))
    return position("ArgMax" if op["Function"] == "ARGMAX" else "ArgMin")(w, op)


def position(op_type: str) -> Translation:
    def translate(w: Writer, op: Operation) -> Value:
        axes, last = op["Axes"], int(op.get("AxisDirection") == "DECREASING")
        if len(axes) == 1:
            return w.op(op_type, op.input(), axis=axes[0], select_last_index=last)
        return w.op(op_type, with_axes_last(w, op.input(), axes)[0], axis=-1, select_last_index=last)

    return translate


def groupwise(op_type: str) -> Translation:
    return lambda w, op: along_axes(w, op_type, op.input(), op.get("Axes", [len(op.sizes()) - 1]))


def scan(op_type: str, exclusive: str) -> Translation:
    return lambda w, op: w.op(
        op_type,
        op.input(),
        np.array(op["Axis"], np.int64),
        exclusive=int(bool(op[exclusive])),
        reverse=int(op["AxisDirection"] == "DECREASING"),
    )


TRANSLATIONS.update(
    ARGMAX=position("ArgMax"),
    ARGMIN=position("ArgMin"),
    CUMULATIVE_SUMMATION=scan("CumSum", "HasExclusiveSum"),
    CUMULATIVE_PRODUCT=scan("CumProd", "HasExclusiveProduct"),
)
for _name, _op_type in {"SOFTMAX": "Softmax", "LOG_SOFTMAX": "LogSoftmax", "HARDMAX": "Hardmax"}.items():
    TRANSLATIONS[f"ACTIVATION_{_name}"] = TRANSLATIONS[f"ACTIVATION_{_name}1"] = groupwise(_op_type)


@translates("TOP_K", "TOP_K1")
def top_k(w: Writer, op: Operation) -> Outputs:
    largest = int(op.get("AxisDirection", "DECREASING") == "DECREASING")
    values, indices = w.ops("TopK", 2, op.input(), [op["K"]], axis=op["Axis"], largest=largest)
    return {"OutputValueTensor": values, "OutputIndexTensor": indices}


@translates("MEAN_VARIANCE_NORMALIZATION", "MEAN_VARIANCE_NORMALIZATION1", "MEAN_VARIANCE_NORMALIZATION2")
def normalization(w: Writer, op: Operation) -> Value:
    x, scale, bias = op.input(), op.optional("ScaleTensor", True), op.optional("BiasTensor", True)
    axes = sorted(op.get("Axes", [1, 2, 3] if op.get("CrossChannel") else [2, 3]))
    use_mean, use_variance = op.get("UseMean", True), op.get("UseVariance", op.get("NormalizeVariance"))
    op_type, epsilon = "LayerNormalization" if use_mean else "RMSNormalization", op.number("Epsilon")
    group = x.shape[axes[0] :]
    is_trailing = len(axes) == len(group)
    fits = all(math.prod(p.shape[: axes[0]]) == 1 for p in (scale, bias) if p) and (use_mean or not bias)
    if use_variance and is_trailing and fits:
        gain, shift = (p and w.expand(w.reshape(p, p.shape[axes[0] :]), group) for p in (scale, bias))
        y = w.op(op_type, x, gain or np.ones(group, x.dtype), shift, axis=axes[0], epsilon=epsilon)
        return fused(w, op, y)
    y = w.wide(x)
    if use_variance:
        y = along_axes(w, op_type, y, axes, np.ones(math.prod(x.shape[a] for a in axes), y.dtype), epsilon=epsilon)
    elif use_mean:
        y = w.op("Sub", y, w.op("ReduceMean", y, axes))
    y = w.op("Mul", y, w.wide(scale)) if scale else y
    return fused(w, op, w.op("Add", y, w.wide(bias)) if bias else y)


@translates("BATCH_NORMALIZATION")
def batch_normalization(w: Writer, op: Operation) -> Value:
    x = op.input()
    parameters = [op.compact(f"{name}Tensor") for name in ("Scale", "Bias", "Mean", "Variance")]
    # ONNX has one channel axis, so all the axes from the first to the last that has parameters become it.
    varying = [axis for axis in range(len(x.shape)) if any(p.shape[axis] > 1 for p in parameters)] or [0]
    first, last = varying[0], varying[-1] + 1
    channels = [size if first <= axis < last else 1 for axis, size in enumerate(x.shape)]
    if (first, last) != (1, 2):
        x = w.reshape(x, [math.prod(x.shape[:first]), math.prod(channels), math.prod(x.shape[last:])])
    vectors = [w.reshape(w.expand(p, channels), [math.prod(channels)]) for p in parameters]
    return fused(w, op, w.op("BatchNormalization", x, *vectors, epsilon=op.number("Epsilon")))


@translates("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(w: Writer, op: Operation) -> Value:
    require(op["CrossChannel"], "response normalization within a channel")
    numbers = {name.lower(): op.number(name) for name in ("Alpha", "Beta", "Bias")}
    return w.op("LRN", op.input(), size=op["LocalSize"], **numbers)


@translates("LP_NORMALIZATION")
def lp_normalization(w: Writer, op: Operation) -> Value:
    x = op.input()
    if op.number("Epsilon") == 0:
        return w.op("LpNormalization", x, axis=op["Axis"], p=op["P"])
    x = w.wide(x)
    return w.op("Div", x, w.op("Add", w.op(f"ReduceL{op['P']}", x, [op["Axis"]]), op.number("Epsilon")))
