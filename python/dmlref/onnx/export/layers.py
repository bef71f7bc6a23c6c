"""Products, convolutions, pooling and resampling."""

import math
from typing import Any

import numpy as np

from .elementwise import fused
from .writer import Operation, Outputs, Value, Writer, is_float, require, translates


@translates("GEMM")
def gemm(w: Writer, op: Operation) -> Value:
    flipped = [op[field] == "TRANSPOSE" for field in ("TransA", "TransB")]
    c, alpha, beta, sizes = op.optional("CTensor", True), op.number("Alpha"), op.number("Beta"), op.sizes()
    a, b = op.input("ATensor"), op.input("BTensor")
    if a.dtype != b.dtype or a.dtype != op.dtype():
        a, b, c = w.wide(a), w.wide(b), c and w.wide(c)
    is_plain = alpha == 1 and c is None
    if math.prod(sizes[:-2]) == 1 and (any(flipped) or not is_plain):
        matrices = [x and w.reshape(x, x.shape[-2:]) for x in (a, b, c)]
        y = w.op("Gemm", *matrices, alpha=alpha, beta=beta, transA=int(flipped[0]), transB=int(flipped[1]))
        return fused(w, op, w.reshape(y, sizes) if op.get("FusedActivation") else y)
    if not is_plain:
        a, b = w.wide(a), w.wide(b)
    swapped = [*range(len(sizes) - 2), len(sizes) - 1, len(sizes) - 2]
    y = w.op("MatMul", *(w.transpose(x, swapped) if flip else x for x, flip in zip((a, b), flipped, strict=True)))
    y = y if alpha == 1 else w.op("Mul", y, alpha)
    return fused(w, op, w.op("Add", y, w.op("Mul", w.wide(c), beta)) if c else y)


def window(op: Operation) -> dict[str, Any]:
    attributes = {"strides": op["Strides"], "pads": [*op["StartPadding"], *op["EndPadding"]]}
    return attributes | ({"dilations": op["Dilations"]} if max(op.get("Dilations", [1])) > 1 else {})


def vector(w: Writer, x: Value | None) -> Value | None:
    return x and w.reshape(x, [math.prod(x.shape)])


def with_output_sizes(op: Operation, y: Value) -> Value:
    require(list(y.shape) == op.sizes(), "windows that give this output size")
    return y


@translates("CONVOLUTION")
def convolution(w: Writer, op: Operation) -> Value:
    require(not any(op["OutputPadding"]), "padding of a convolution's output with zeros")
    x, weights, bias = op.input(), op.input("FilterTensor"), vector(w, op.optional("BiasTensor"))
    require(x.dtype == weights.dtype == op.dtype(), "convolution of mixed types")
    count = len(op["Strides"])
    if op["Mode"] == "CONVOLUTION":
        weights = w.op("Slice", weights, [-1] * count, [-(2**31)] * count, list(range(2, count + 2)), [-1] * count)
    attributes = window(op) | {"group": op["GroupCount"]}
    if op["Direction"] == "FORWARD":
        return fused(w, op, with_output_sizes(op, w.op("Conv", x, weights, bias, **attributes)))
    size, kernel, strides = np.array(x.shape[2:]), np.array(weights.shape[2:]), np.array(op["Strides"])
    usual = (size - 1) * strides + (kernel - 1) * op["Dilations"] + 1 - op["StartPadding"] - op["EndPadding"]
    extra = op.sizes()[2:] - usual
    require(((extra >= 0) & (extra < strides)).all(), "windows that give this output size")
    return fused(w, op, w.op("ConvTranspose", x, weights, bias, output_padding=extra.tolist(), **attributes))


def pooling_window(op: Operation) -> dict[str, Any]:
    size, kernel = np.array(op.sizes("InputTensor")[2:]), np.array(op["WindowSize"])
    extent = (kernel - 1) * op.get("Dilations", 1) + 1
    room = size + op["StartPadding"] + op["EndPadding"] - extent
    require((room >= 0).all(), "window larger than the padded input")
    attributes = window(op) | {"kernel_shape": op["WindowSize"]}
    if (room // op["Strides"] + 1).tolist() == op.sizes()[2:]:
        return attributes
    # A window past the end padding: DirectML counts all of its taps, and ONNX only those up to the padding's end.
    require(not op.get("IncludePadding"), "average that counts taps past the padding")
    last_start = (np.array(op.sizes()[2:]) - 1) * op["Strides"] - op["StartPadding"]
    require((last_start < size).all(), "window that starts past the input")
    return attributes | {"ceil_mode": 1}


@translates("AVERAGE_POOLING", "AVERAGE_POOLING1")
def average_pooling(w: Writer, op: Operation) -> Value:
    return average(w, op, op.input())


def average(w: Writer, op: Operation, x: Value) -> Value:
    y = w.op("AveragePool", x, count_include_pad=int(bool(op["IncludePadding"])), **pooling_window(op))
    return with_output_sizes(op, y)


@translates("LP_POOLING", "LP_POOLING1")
def lp_pooling(w: Writer, op: Operation) -> Value:
    attributes = pooling_window(op)
    require("ceil_mode" not in attributes, "one rule for a norm past the padding: its text and reference differ")
    return with_output_sizes(op, w.op("LpPool", op.input(), p=op["P"], **attributes))


@translates("MAX_POOLING", "MAX_POOLING1", "MAX_POOLING2")
def max_pooling(w: Writer, op: Operation) -> Outputs:
    outputs = w.ops("MaxPool", 2 if op.get("OutputIndicesTensor") else 1, op.input(), **pooling_window(op))
    return {"OutputTensor": with_output_sizes(op, outputs[0]), "OutputIndicesTensor": outputs[-1]}


@translates("UPSAMPLE_2D")
def upsample(w: Writer, op: Operation) -> Value:
    x = op.input()
    scales = [1] * (len(x.shape) - 2) + [op["ScaleSize"]["Height"], op["ScaleSize"]["Width"]]
    mode = "linear" if op["InterpolationMode"] == "LINEAR" else "nearest"
    return w.op("Resize", x, None, np.array(scales, np.float32), mode=mode)


@translates("RESAMPLE", "RESAMPLE1", "RESAMPLE2", "RESAMPLE3")
def resample(w: Writer, op: Operation) -> Value:
    x, scales = op.input(), np.array([float(scale) for scale in op["Scales"]], np.float32)
    is_linear = op["InterpolationMode"] == "LINEAR"
    require(not (is_linear and op.get("Antialiased")), "antialiasing with DirectML's filter")
    require(is_float(x.dtype) or not is_linear, "rule for rounding interpolated integers")
    before, after = op.get("InputPixelOffsets", [0.5] * len(scales)), op.get("OutputPixelOffsets", [-0.5] * len(scales))
    # An axis of scale 1 whose offsets cancel is the same in every mode.
    pairs = {(i, o) for i, o, scale in zip(before, after, scales, strict=True) if scale != 1 or i + o != 0}
    transform = "half_pixel" if pairs <= {(0.5, -0.5)} else "asymmetric"
    require(transform == "half_pixel" or pairs == {(0, 0)}, "Resize with such pixel offsets")
    rounding = {None: "round_prefer_ceil", "DECREASING": "floor", "INCREASING": "ceil"}[op.get("RoundingDirection")]
    mode = {"mode": "linear"} if is_linear else {"mode": "nearest", "nearest_mode": rounding}
    sizes = np.floor(np.array(x.shape) * scales.astype(np.float64))
    is_plain = (sizes == np.floor(np.array(x.shape, np.float32) * scales)).all()  # however the product is rounded
    require(is_plain and (sizes >= op.sizes()).all(), "Resize to a size beyond what its scale gives")
    y = w.op("Resize", x, None, scales, coordinate_transformation_mode=transform, **mode)
    return y if list(y.shape) == op.sizes() else w.op("Slice", y, [0] * len(scales), op.sizes())


@translates("ROI_POOLING")
def roi_pooling(w: Writer, op: Operation) -> Value:
    regions = w.reshape(op.input("ROITensor"), op.sizes("ROITensor")[-2:])
    return w.op("MaxRoiPool", op.input(), regions, pooled_shape=op.sizes()[2:], spatial_scale=op.number("SpatialScale"))


@translates("ROI_ALIGN", "ROI_ALIGN1")
def roi_align(w: Writer, op: Operation) -> Value:
    fewest, most, (count, _, height, width) = op["MinimumSamplesPerOutput"], op["MaximumSamplesPerOutput"], op.sizes()
    offsets = (op.get("InputPixelOffset", 0.5), op.get("OutputPixelOffset", -0.5))
    require(
        (op["ReductionFunction"], op["InterpolationMode"], offsets) == ("AVERAGE", "LINEAR", (0.5, -0.5))
        and (op["SpatialScaleX"], op["OutOfBoundsInputValue"]) == (op["SpatialScaleY"], 0)
        and not op.get("AlignRegionsToCorners")
        and fewest == most,
        "RoiAlign with such sampling",
    )
    return w.op(
        "RoiAlign",
        op.input(),
        w.reshape(op.input("ROITensor"), [count, 4]),
        w.reshape(w.cast(op.input("BatchIndicesTensor"), np.int64), [count]),
        output_height=height,
        output_width=width,
        sampling_ratio=most,
        spatial_scale=op.number("SpatialScaleX"),
    )
