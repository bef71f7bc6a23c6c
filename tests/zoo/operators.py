"""The operators of a young backend. Each takes a case and `kernels`, which may be faulty."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dmlref import Unsupported


def require(condition, what):
    if not condition:
        raise Unsupported(f"only {what}")


def floats(case, slot="InputTensor"):
    return case.input(slot).astype(np.float32)


def shaped(case, values, slot="OutputTensor"):
    return values.reshape(case.tensor(slot)["Sizes"])


def lines(case, x):
    """As [outer, length, inner]."""
    axes = case.get("Axes") or [case.get("Axis", x.ndim - 1)]
    require(axes == list(range(axes[0], axes[-1] + 1)), "neighbouring axes")
    return x.reshape(math.prod(x.shape[: axes[0]]), -1, math.prod(x.shape[axes[-1] + 1 :]))


def gemm(case, kernels):
    a, b = (floats(case, f"{name}Tensor") for name in "AB")
    a, b = (x.swapaxes(-1, -2) if case[flag] == "TRANSPOSE" else x for x, flag in ((a, "TransA"), (b, "TransB")))
    y = case["Alpha"] * shaped(case, kernels.matmul(a.reshape(-1, *a.shape[-2:]), b.reshape(-1, *b.shape[-2:])))
    return y + case["Beta"] * floats(case, "CTensor") if case.get("CTensor") else y


def windows_of(case, x, sizes, padding):
    """[batch, channels, height, width, rows, columns]"""
    require(x.ndim == 4, "two spatial dimensions")
    pads = [(0, 0), (0, 0), *zip(case["StartPadding"], case["EndPadding"], strict=True)]
    (down, across), (row_step, column_step) = case["Strides"], case.get("Dilations", [1, 1])
    extents = [(sizes[0] - 1) * row_step + 1, (sizes[1] - 1) * column_step + 1]
    view = sliding_window_view(np.pad(x, pads, constant_values=padding), extents, (2, 3))
    windows = view[:, :, ::down, ::across, ::row_step, ::column_step]
    require(list(windows.shape[2:4]) == case.tensor("OutputTensor")["Sizes"][2:], "whole windows")
    return windows


def convolution(case, kernels):
    require(case["Direction"] == "FORWARD" and case["Mode"] == "CROSS_CORRELATION", "forward cross-correlation")
    filters, groups = floats(case, "FilterTensor"), case["GroupCount"]
    windows = windows_of(case, floats(case), filters.shape[2:], 0)
    windows = windows.reshape(len(windows), groups, -1, *windows.shape[2:])
    y = shaped(case, kernels.correlate(windows, filters.reshape(groups, -1, *filters.shape[1:])))
    return y + floats(case, "BiasTensor") if case.get("BiasTensor") else y


def attention(case, kernels):
    names = ["QueryTensor", "KeyTensor", "ValueTensor"]
    require({field for field in case.desc if field.endswith("Tensor")} == {*names, "OutputTensor"}, "plain attention")
    heads = case["HeadCount"]

    def by_head(name):
        batch, length, hidden = case.input(name).shape[-3:]
        x = floats(case, name).reshape(batch, length, heads, -1)
        return x.transpose(0, 2, 1, 3).reshape(-1, length, hidden // heads)

    queries, keys, values = map(by_head, names)
    y = kernels.attend(kernels.score(queries, keys) * np.float32(case["Scale"]), values)
    return shaped(case, y.reshape(-1, heads, *y.shape[1:]).transpose(0, 2, 1, 3))


def softmax(case, kernels):
    return shaped(case, kernels.softmax(lines(case, floats(case))))


def normalization(case, kernels):
    require(case["NormalizeVariance"], "both statistics")
    x = lines(case, floats(case))
    mean, variance = kernels.moments(x)
    y = shaped(case, (x - mean) / np.sqrt(variance + np.float32(case["Epsilon"])))
    y = y * floats(case, "ScaleTensor") if case.get("ScaleTensor") else y
    return y + floats(case, "BiasTensor") if case.get("BiasTensor") else y


def reduce(case, kernels):
    names = {"SUM": "total", "AVERAGE": "mean", "MAX": "maximum"}
    require(case["Function"] in names, ", ".join(names))
    return shaped(case, getattr(kernels, names[case["Function"]])(lines(case, floats(case))))


def argmax(case, kernels):
    require(case["AxisDirection"] == "INCREASING", "the first of equals")
    return shaped(case, kernels.argmax(lines(case, floats(case))))


def scan(case, kernels):
    require(case["AxisDirection"] == "INCREASING" and not case["HasExclusiveSum"], "inclusive forward scans")
    return shaped(case, kernels.scan(lines(case, floats(case))))


def top_k(case, kernels):
    x = lines(case, floats(case))
    indices = kernels.top_k(x if case["AxisDirection"] == "DECREASING" else -x, case["K"])
    outputs = {"OutputValueTensor": np.take_along_axis(x, indices, 1), "OutputIndexTensor": indices}
    return {slot: shaped(case, values, slot) for slot, values in outputs.items()}


def planes_of(case, x, padding):
    windows = windows_of(case, x, case["WindowSize"], padding)
    return windows.reshape(-1, *windows.shape[2:])


def max_pooling(case, kernels):
    return shaped(case, kernels.pool_maximum(planes_of(case, floats(case), -np.inf)))


def average_pooling(case, kernels):
    x = floats(case)
    counts = planes_of(case, np.ones_like(x[:1, :1]), int(case["IncludePadding"])).sum((3, 4))
    return shaped(case, kernels.pool_total(planes_of(case, x, 0)) / counts)


def resample(case, kernels):
    require(case["InterpolationMode"] == "LINEAR", "linear interpolation")
    x = floats(case)
    for axis, size in enumerate(case.tensor("OutputTensor")["Sizes"]):
        coordinates = (np.arange(size) + 0.5) / np.float32(case["Scales"][axis]) - 0.5
        y = kernels.interpolate(x.reshape(math.prod(x.shape[:axis]), x.shape[axis], -1), coordinates)
        x = y.reshape(*x.shape[:axis], size, *x.shape[axis + 1 :])
    return x


def gather(case, kernels):
    x = lines(case, case.input())
    return shaped(case, kernels.gather(x, case.input("IndicesTensor").ravel().astype(int) % x.shape[1]))


def add(case, kernels):
    return kernels.elementwise(np.add, floats(case, "ATensor"), floats(case, "BTensor"))


def relu(case, kernels):
    return kernels.elementwise(lambda x: np.maximum(x, 0), floats(case))


OPERATORS = {
    "GEMM": gemm,
    "CONVOLUTION": convolution,
    "MULTIHEAD_ATTENTION": attention,
    "ACTIVATION_SOFTMAX1": softmax,
    "MEAN_VARIANCE_NORMALIZATION1": normalization,
    "REDUCE": reduce,
    "ARGMAX": argmax,
    "CUMULATIVE_SUMMATION": scan,
    "TOP_K1": top_k,
    "MAX_POOLING": max_pooling,
    "AVERAGE_POOLING": average_pooling,
    "RESAMPLE": resample,
    "GATHER": gather,
    "ELEMENT_WISE_ADD": add,
    "ACTIVATION_RELU": relu,
}


def run(case, kernels):
    require(case.operator in OPERATORS, "a few operators")
    require(not case.get("FusedActivation"), "unfused operators")
    for field, tensor in case.desc.items():
        if field.endswith("Tensor"):
            is_index = "Ind" in field or (case.operator, field) == ("ARGMAX", "OutputTensor")
            require(is_index or tensor["DataType"] in ("FLOAT32", "FLOAT16"), "FLOAT32 and FLOAT16")
            require("Strides" not in tensor, "packed tensors")
    with np.errstate(all="ignore"):
        return OPERATORS[case.operator](case, kernels)
