"""Products, convolutions, pooling and resizing."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dmlref import functions as f
from dmlref.arrays import Array
from dmlref.graph import Output, Value

from .node import MICROSOFT, Node, Result, counted_from_start, refuse, require_defined, translates


@translates("MatMul")
def matmul(node: Node) -> Value:
    return f.matmul(node[0], node[1])


@translates("Gemm")
@translates("FusedMatMul", domain=MICROSOFT)
def gemm(node: Node) -> Value:
    refuse(node.get("transBatchA") or node.get("transBatchB"), "FusedMatMul with a transposed batch")
    a, b = (node[index].transpose() if node.get(f"trans{name}") else node[index] for index, name in enumerate("AB"))
    return f.matmul(a, b, node.optional(2), node.get("alpha", 1), node.get("beta", 1))


class Window(NamedTuple):
    """For each spatial axis."""

    strides: Array
    dilations: Array
    extents: Array
    start: Array
    end: Array

    def fields(self) -> dict[str, Array]:
        return {
            "Strides": self.strides,
            "Dilations": self.dilations,
            "StartPadding": self.start,
            "EndPadding": self.end,
        }


def halves(total: Array, larger_last: bool) -> tuple[Array, Array]:
    return (total // 2, total - total // 2) if larger_last else (total - total // 2, total // 2)


def window_of(node: Node, kernel: Sequence[int]) -> Window:
    count, sizes, auto = len(kernel), np.array(node.shape()[2:]), node.get("auto_pad", "NOTSET")
    strides, dilations = (np.array(node.get(name) or [1] * count) for name in ("strides", "dilations"))
    extents = (np.array(kernel) - 1) * dilations + 1
    pads = np.array((auto == "NOTSET" and node.get("pads")) or [0] * 2 * count)
    if not auto.startswith("SAME"):
        return Window(strides, dilations, extents, pads[:count], pads[count:])
    total = np.maximum((-(-sizes // strides) - 1) * strides + extents - sizes, 0)
    return Window(strides, dilations, extents, *halves(total, auto == "SAME_UPPER"))


def convolve(node: Node, window: Window, **options: Any) -> Value:
    geometry = {name: getattr(window, name).tolist() for name in ("strides", "dilations", "start", "end")}
    return f.convolution(node[0], node[1], node.optional(2), groups=node.get("group", 1), **geometry, **options)


@translates("Conv")
def convolution(node: Node) -> Value:
    return convolve(node, window_of(node, node.shape(1)[2:]))


@translates("ConvTranspose")
def transposed_convolution(node: Node) -> Value:
    (batch, _, *sizes), (_, channels, *kernel) = node.shape(), node.shape(1)
    window, auto = window_of(node, kernel), node.get("auto_pad", "NOTSET")
    whole = (np.array(sizes) - 1) * window.strides + window.extents + node.get("output_padding", 0)
    wanted = node.get("output_shape", (window.strides * sizes).tolist() if auto.startswith("SAME") else None)
    if wanted is None:
        wanted = (whole - window.start - window.end).tolist()
    else:
        wanted = wanted[-len(sizes) :]
        start, end = halves(np.maximum(whole - wanted, 0), auto == "SAME_UPPER")
        window = window._replace(start=start, end=end)
    return convolve(node, window, transposed=True, output_shape=[batch, channels * node.get("group", 1), *wanted])


def pool(node: Node, operator: str, x: Value, window: Window, counts: Array, **fields: Any) -> list[Value]:
    """DirectML pools over two axes or three, so a single one gets another."""
    geometry = window.fields() | {"WindowSize": np.array(node.need("kernel_shape"))}
    shape = [*x.shape[:2], *counts.tolist()]
    if x.rank == 3:
        geometry = {name: np.append(values, int("Padding" not in name)) for name, values in geometry.items()}
        x = x.unsqueeze(3)
    sizes = shape + [1] * (x.rank - len(shape))
    indices = {"OutputIndicesTensor": Output(sizes)} if node.wants(1) else {}
    outputs = node.graph.add(
        operator, {"InputTensor": x, "OutputTensor": Output(sizes), **indices, **geometry, **fields}
    )
    return [y.reshape(shape) for y in outputs[1].values()]


def pooling_window(node: Node) -> tuple[Window, Array]:
    """Also the number of windows along each axis."""
    window, sizes = window_of(node, node.need("kernel_shape")), np.array(node.shape()[2:])
    room: Array = sizes + window.start + window.end - window.extents
    if not node.get("ceil_mode") or node.get("auto_pad", "NOTSET") != "NOTSET":
        return window, room // window.strides + 1
    counts = (room + window.strides - 1) // window.strides + 1
    return window, counts - ((counts - 1) * window.strides >= sizes + window.start)


def overhangs(node: Node, window: Window, counts: Array) -> bool:
    """Whether a last window reaches beyond the padding."""
    return bool(((counts - 1) * window.strides + window.extents > node.shape()[2:] + window.start + window.end).any())


@translates("AveragePool")
def average_pool(node: Node) -> list[Value]:
    x, (window, counts), counts_padding = node[0], pooling_window(node), bool(node.get("count_include_pad"))
    if counts_padding and overhangs(node, window, counts):
        # ONNX counts the padding, but unlike DirectML not what a last window covers beyond it.
        x, counts_padding = f.pad(x, window.start.tolist(), window.end.tolist()), False
        window = window._replace(start=0 * window.start, end=0 * window.end)
    return pool(node, "AVERAGE_POOLING1", x, window, counts, IncludePadding=counts_padding)


@translates("LpPool")
def lp_pool(node: Node) -> list[Value]:
    window, counts = pooling_window(node)
    require_defined(not overhangs(node, window, counts), "a norm past the padding, where its text and reference differ")
    return pool(node, "LP_POOLING1", node[0], window, counts, P=int(node.get("p", 2)))


@translates("MaxPool")
def max_pool(node: Node) -> list[Value]:
    y, *indices = pool(node, "MAX_POOLING2", node[0], *pooling_window(node))
    indices = [f.cast(x, "INT64") for x in indices]
    if indices and node.get("storage_order"):
        batch, channels, *sizes = node.shape()
        positions = np.arange(node[0].size).reshape(batch * channels, *sizes[::-1])
        by_column = positions.transpose(0, *range(len(sizes), 0, -1)).ravel()
        indices = [f.take(node.graph.input(by_column), indices[0], 0)]
    return [y, *indices]


@translates("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")
def global_pool(node: Node) -> Value:
    kind = node.proto.op_type.removeprefix("Global").removesuffix("Pool").upper()
    refuse(node.get("p", 2) not in (1, 2), "a global norm other than L1 or L2")
    return f.reduce(f"L{node.get('p', 2):.0f}" if kind == "LP" else kind, node[0], range(2, node[0].rank), True)


@translates("MaxUnpool")
def max_unpool(node: Node) -> Value:
    window, (batch, channels, *sizes) = window_of(node, node.need("kernel_shape")), node.shape()
    usual = [batch, channels, *((np.array(sizes) - 1) * window.strides + window.extents - window.start - window.end)]
    require_defined(node.numbers(2, default=usual) == usual, "what the indices count in an output of another shape")
    values, indices = (node[index].reshape([1, 1, 1, -1]) for index in (0, 1))
    output = Output([1, 1, 1, math.prod(usual)])
    y: Value = node.graph.op(
        "MAX_UNPOOLING", InputTensor=values, IndicesTensor=f.cast(indices, "UINT32"), OutputTensor=output
    )
    return y.reshape(usual)


def resized_axes(node: Node) -> tuple[list[int], list[float]]:
    """The output's sizes, and the scale of each axis."""
    shape, is_old = node.shape(), node.opset < 11 or node.proto.op_type == "Upsample"
    axes = [counted_from_start(axis, len(shape)) for axis in node.get("axes", range(len(shape)))]
    sizes, scales, policy = list(shape), [1.0] * len(shape), node.get("keep_aspect_ratio_policy", "stretch")
    if not node.has(3):
        for axis, scale in zip(axes, node.numbers(1 if is_old else 2, "scales"), strict=True):
            sizes[axis], scales[axis] = math.floor(np.float32(shape[axis] * scale)), scale
        return sizes, scales
    ratios = [size / shape[axis] for axis, size in zip(axes, node.numbers(3), strict=True)]
    for axis, ratio in zip(axes, ratios, strict=True):
        scales[axis] = {"not_larger": min(ratios), "not_smaller": max(ratios)}.get(policy, ratio)
        sizes[axis] = math.floor(shape[axis] * scales[axis] + 0.5)
    return sizes, scales


def sampling(transform: str, old: int, new: int, scale: float) -> tuple[float, float, float]:
    """Scale and offsets in DirectML's terms: output o reads at (o - output offset) / scale - input offset."""
    if transform == "asymmetric":
        return scale, 0, 0
    if transform == "align_corners":
        require_defined(math.isclose(old * scale, new, rel_tol=1e-6), "the corners of a size that is rounded")
        return ((new - 1) / (old - 1) if min(old, new) > 1 else 1), 0, 0
    if transform == "pytorch_half_pixel" and new == 1:
        return 1, 0, 0
    if transform == "tf_half_pixel_for_nn":
        return scale, 0, -0.5
    refuse("half_pixel" not in transform, f"resizing with {transform}")
    shift = old / 2 * (1 - new / (old * scale)) if transform == "half_pixel_symmetric" else 0
    return scale, 0.5 - shift, -0.5


# DirectML rounds down or up; the nearest element is half a step from that.
NEAREST = {
    "round_prefer_floor": ("INCREASING", 0.5),
    "round_prefer_ceil": ("DECREASING", -0.5),
    "floor": ("DECREASING", 0),
    "ceil": ("INCREASING", 0),
}


@translates("Resize", "Upsample")
def resize(node: Node) -> Value:
    x, (sizes, scales), mode = node[0], resized_axes(node), node.get("mode", "nearest")
    refuse(mode == "cubic", "cubic resizing")
    refuse(mode != "nearest" and node.get("antialias") and min(scales) < 1, "ONNX's antialiasing")
    refuse(mode != "nearest" and "INT" in x.dtype, "the interpolation of integers")
    is_old = node.opset < 11 or node.proto.op_type == "Upsample"
    require_defined(not is_old or mode != "nearest" or min(scales) >= 1, "shrinking before opset 11")
    transform = node.get("coordinate_transformation_mode", "asymmetric" if is_old else "half_pixel")
    direction, shift = NEAREST[node.get("nearest_mode", "floor" if is_old else "round_prefer_floor")]
    merged = max(x.rank - 3, 1)  # DirectML has four axes
    refuse(merged > 1 and any(scale != 1 for scale in scales[:merged]), "resizing along more than four axes")
    x, merged_sizes = x.reshape([-1, *x.shape[merged:]]), [math.prod(sizes[:merged]), *sizes[merged:]]
    axes = [sampling(transform, *axis) for axis in zip(x.shape, merged_sizes, scales[merged - 1 :], strict=True)]
    y: Value = node.graph.op(
        "RESAMPLE2",
        InputTensor=x,
        OutputTensor=Output(merged_sizes),
        InterpolationMode="NEAREST_NEIGHBOR" if mode == "nearest" else "LINEAR",
        RoundingDirection=direction,
        Scales=[axis[0] for axis in axes],
        InputPixelOffsets=[axis[1] + (shift if mode == "nearest" else 0) for axis in axes],
        OutputPixelOffsets=[axis[2] for axis in axes],
    )
    return y.reshape(sizes)


@translates("RoiAlign")
def roi_align(node: Node) -> Result:
    refuse(node.get("mode") == "max", "RoiAlign's maximum, which ONNX takes over weighted corners")
    scale, samples, regions = node.get("spatial_scale", 1.0), node.get("sampling_ratio", 0), node.array(1)
    is_shifted = node.opset >= 16 and node.get("coordinate_transformation_mode") != "output_half_pixel"
    lengths = (regions[:, 2:] - regions[:, :2]) * scale
    refuse(not (lengths > 0 if is_shifted else lengths >= 1).all(), "a region that ONNX widens or leaves empty")
    return node.graph.op(
        "ROI_ALIGN1",
        InputTensor=node[0],
        ROITensor=node[1],
        BatchIndicesTensor=f.cast(node[2], "UINT32"),
        OutputTensor=Output([len(regions), node.shape()[1], node.get("output_height", 1), node.get("output_width", 1)]),
        ReductionFunction="AVERAGE",
        InterpolationMode="LINEAR",
        SpatialScaleX=scale,
        SpatialScaleY=scale,
        InputPixelOffset=0.5 if is_shifted else 0,
        OutputPixelOffset=-0.5,
        OutOfBoundsInputValue=0,
        MinimumSamplesPerOutput=samples or 1,
        MaximumSamplesPerOutput=samples or 2**32 - 1,
        AlignRegionsToCorners=False,
    )


@translates("MaxRoiPool")
def roi_pool(node: Node) -> Result:
    size = dict(zip(("Height", "Width"), node.need("pooled_shape"), strict=True))
    scale = node.get("spatial_scale", 1.0)
    return node.graph.op("ROI_POOLING", InputTensor=node[0], ROITensor=node[1], SpatialScale=scale, PooledSize=size)
