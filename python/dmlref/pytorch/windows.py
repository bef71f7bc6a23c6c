"""Pooling, interpolation and patches."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from .. import functions as f
from ..arrays import Array, Shape
from ..errors import Unsupported
from ..graph import Output, Value
from .layers import per_axis
from .memory import spread
from .rules import RULES, Result, add, divide, multiply, rule, subtract

Sizes = Sequence[int]


def planes(shape: Shape, rank: int) -> list[int]:
    """As DirectML's [1, planes, spatial...]."""
    return [1, math.prod(shape[:-rank]), *shape[-rank:]]


def as_planes(x: Value, rank: int) -> Value:
    return x.reshape(planes(x.shape, rank))


def window_fields(rank: int, window: Sizes, stride: Sizes, padding: Sizes) -> dict[str, Any]:
    given = {"WindowSize": window, "Strides": stride or window, "StartPadding": padding, "EndPadding": padding}
    return {name: per_axis(values, rank) for name, values in given.items()}


def average_weights(
    fields: dict[str, Any], sizes: Sizes, counts: Sizes, include_padding: bool, divisor: int | None
) -> Array | None:
    """What DirectML's averages must be multiplied by. PyTorch never counts taps beyond the end of the padding."""
    if not include_padding and divisor is None:
        return None
    axes = zip(sizes, counts, fields["WindowSize"], fields["Strides"], fields["StartPadding"], strict=True)
    taps = [np.minimum(window, size + 2 * pad - np.arange(count) * step) for size, count, window, step, pad in axes]
    weights = np.asarray(math.prod(fields["WindowSize"]) / (divisor or math.prod(np.ix_(*taps))))
    return None if (weights == 1).all() else weights


def average_pool(
    rank: int,
    out: Result,
    x: Value,
    window: Sizes,
    stride: Sizes = (),
    padding: Sizes = (0,),
    ceil_mode: bool = False,
    include_padding: bool = True,
    divisor: int | None = None,
) -> Value:
    fields = window_fields(rank, window, stride, padding)
    weights = average_weights(fields, x.shape[-rank:], out.shape[-rank:], include_padding, divisor)
    y = x.graph.op(
        "AVERAGE_POOLING",
        InputTensor=as_planes(x if weights is None else out.widened(x), rank),
        OutputTensor=Output(planes(out.shape, rank)),
        IncludePadding=include_padding or divisor is not None,
        **fields,
    )
    return y if weights is None else multiply(y, x.graph.input(weights, "weights", y.dtype))


def average_pool_backward(
    rank: int,
    out: Result,
    gradient: Value,
    x: Value,
    window: Sizes,
    stride: Sizes,
    padding: Sizes,
    ceil_mode: bool,
    include_padding: bool,
    divisor: int | None,
) -> Value:
    fields = window_fields(rank, window, stride, padding)
    weights = average_weights(fields, x.shape[-rank:], gradient.shape[-rank:], include_padding, divisor)
    if weights is not None:
        gradient = multiply(out.widened(gradient), x.graph.input(weights, "weights", out.wide))
    return x.graph.op(
        "AVERAGE_POOLING_GRAD",
        InputGradientTensor=as_planes(gradient, rank),
        OutputGradientTensor=Output(planes(x.shape, rank)),
        IncludePadding=include_padding or divisor is not None,
        **fields,
    )


def max_pool(
    rank: int,
    out: Result,
    x: Value,
    window: Sizes,
    stride: Sizes = (),
    padding: Sizes = (0,),
    dilation: Sizes = (1,),
    ceil_mode: bool = False,
) -> tuple[Value, Value]:
    maxima, positions = x.graph.op(
        "MAX_POOLING2",
        InputTensor=as_planes(x, rank),
        OutputTensor=Output(planes(out.shape, rank)),
        OutputIndicesTensor=Output(planes(out.shape, rank), "UINT64"),
        Dilations=per_axis(dilation, rank),
        **window_fields(rank, window, stride, padding),
    )
    # DirectML counts through the whole tensor, and PyTorch through one plane.
    return maxima, f.elementwise("MODULUS_TRUNCATE", positions, math.prod(x.shape[-rank:]))


def max_pool_backward(
    rank: int,
    out: Result,
    gradient: Value,
    x: Value,
    window: Sizes,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    ceil_mode: bool,
    positions: Value,
) -> Value:
    tensors = {"InputTensor": as_planes(x, rank), "InputGradientTensor": as_planes(gradient, rank)}
    fields = window_fields(rank, window, stride, padding)
    return x.graph.op("MAX_POOLING_GRAD", Dilations=per_axis(dilation, rank), **tensors, **fields)


def adaptive_windows(size: int, count: int) -> list[range]:
    return [range(index * size // count, -(-(index + 1) * size // count)) for index in range(count)]


def adaptive_average_pool(rank: int, out: Result, x: Value, counts: Sizes) -> Value:
    sizes, counts = x.shape[-rank:], out.shape[-rank:]
    if all(size % count == 0 for size, count in zip(sizes, counts, strict=True)):
        return average_pool(rank, out, x, [size // count for size, count in zip(sizes, counts, strict=True)])
    # Each axis becomes two: the windows, and their taps. A short window is filled up with a 0 from past the end.
    y, lengths = f.pad(out.widened(x).reshape([-1, *sizes]), [], [1] * rank), []
    for axis, (size, count) in enumerate(zip(sizes, counts, strict=True)):
        windows = adaptive_windows(size, count)
        lengths.append([len(taps) for taps in windows])
        table = [[*taps, *[size] * (max(lengths[-1]) - len(taps))] for taps in windows]
        y = f.take(y, x.graph.input(np.array(table), "taps"), 1 + 2 * axis)
    divisors = x.graph.input(np.asarray(math.prod(np.ix_(*lengths))), "lengths", y.dtype)
    return divide(f.reduce("SUM", y, range(2, y.rank, 2)), divisors)


def equal_windows(sizes: Sizes, counts: Sizes) -> list[int]:
    if any(size % count != 0 for size, count in zip(sizes, counts, strict=True)):
        raise Unsupported("windows of unequal sizes")
    return [size // count for size, count in zip(sizes, counts, strict=True)]


def adaptive_max_pool(rank: int, out: Result, x: Value, counts: Sizes) -> tuple[Value, Value]:
    return max_pool(rank, out, x, equal_windows(x.shape[-rank:], out.shape[-rank:]))


def adaptive_max_pool_backward(rank: int, out: Result, gradient: Value, x: Value, positions: Value) -> Value:
    window = equal_windows(x.shape[-rank:], gradient.shape[-rank:])
    return max_pool_backward(rank, out, gradient, x, window, window, [0], [1], False, positions)


def adaptive_average_pool_backward(rank: int, out: Result, gradient: Value, x: Value) -> Value:
    y, sources, targets = out.widened(gradient), [], []
    for axis in range(x.rank - rank, x.rank):
        windows = adaptive_windows(x.shape[axis], gradient.shape[axis])
        lengths = np.array([len(taps) for taps in windows])
        y = divide(y, x.graph.input(lengths.reshape([-1] + [1] * (x.rank - 1 - axis)), "taps", y.dtype))
        sources.append(np.repeat(np.arange(len(windows)), lengths))
        targets.append(np.concatenate(windows))
    return spread(y, sources, targets, x.shape[-rank:])


def nearest_sources(size: int, count: int, scale: float | None, is_centred: bool) -> Array:
    """PyTorch finds them in float32."""
    step = np.float32(1 / scale) if scale else np.float32(size) / np.float32(count)
    positions = np.arange(count, dtype=np.float32) + np.float32(0.5 if is_centred else 0)
    return np.minimum(positions * step, size - 1).astype(np.int64)


def with_defaults(scales: Sequence[float | None], rank: int) -> list[float | None]:
    return [*scales, *[None] * (rank - len(scales))]


def nearest(is_centred: bool, out: Result, x: Value, sizes: Sizes, *scales: float | None) -> Value:
    for axis, scale in enumerate(with_defaults(scales, len(sizes)), 2):
        x = f.take(
            x, x.graph.input(nearest_sources(x.shape[axis], out.shape[axis], scale, is_centred), "sources"), axis
        )
    return x


def nearest_backward(
    is_centred: bool, out: Result, gradient: Value, sizes: Sizes, shape: Sizes, *scales: float | None
) -> Value:
    axes = zip(shape[2:], sizes, with_defaults(scales, len(sizes)), strict=True)
    targets = [nearest_sources(size, count, scale, is_centred) for size, count, scale in axes]
    return spread(out.widened(gradient), [np.arange(count) for count in sizes], targets, shape[2:])


def linear_scales(sizes: Sizes, counts: Sizes, align_corners: bool, scales: Sequence[float | None]) -> list[float]:
    axes = zip(sizes, counts, with_defaults(scales, len(sizes)), strict=True)
    if align_corners:
        return [1, *((count - 1) / (size - 1) if min(size, count) > 1 else 1 for size, count, _ in axes)]
    if any(size == count and scale not in (None, 1) for size, count, scale in zip(sizes, counts, scales, strict=False)):
        raise Unsupported("a scale that leaves the size as it is, on which PyTorch's kernels disagree")
    return [1, *(scale or count / size for size, count, scale in axes)]


@rule("upsample_linear1d.default", "upsample_bilinear2d.default", "upsample_trilinear3d.default")
def linear(out: Result, x: Value, sizes: Sizes, align_corners: bool, *scales: float | None) -> Value:
    offset = 0 if align_corners else 0.5
    return x.graph.op(
        "RESAMPLE2",
        InputTensor=x.reshape([-1, *x.shape[2:]]),
        OutputTensor=Output([x.shape[0] * x.shape[1], *sizes]),
        InterpolationMode="LINEAR",
        Scales=linear_scales(x.shape[2:], sizes, align_corners, scales),
        InputPixelOffsets=[0, *[offset] * len(sizes)],
        OutputPixelOffsets=[0, *[-offset] * len(sizes)],
    )


@rule("upsample_linear1d_backward", "upsample_bilinear2d_backward", "upsample_trilinear3d_backward")
def linear_backward(
    out: Result, gradient: Value, sizes: Sizes, shape: Sizes, align_corners: bool, *scales: float | None
) -> Value:
    offset = 0 if align_corners else 0.5
    return gradient.graph.op(
        "RESAMPLE_GRAD1",
        InputGradientTensor=gradient.reshape([-1, *sizes]),
        OutputGradientTensor=Output([shape[0] * shape[1], *shape[2:]]),
        InterpolationMode="LINEAR",
        Scales=linear_scales(shape[2:], sizes, align_corners, scales),
        InputPixelOffsets=[0, *[-offset] * len(sizes)],
        OutputPixelOffsets=[0, *[offset] * len(sizes)],
    )


def cubic_weights(t: Value) -> list[Value]:
    """Of the four taps around a position that lies t past the second: Keys' kernel with a = -0.75."""

    def polynomial(x: Value, *coefficients: float) -> Value:
        y = add(multiply(x, coefficients[0]), coefficients[1])
        return add(multiply(add(multiply(y, x), coefficients[2]), x), coefficients[3])

    near, far = (1.25, -2.25, 0, 1), (-0.75, 3.75, -6, 3)
    return [
        polynomial(add(t, 1), *far),
        polynomial(t, *near),
        polynomial(subtract(1, t), *near),
        polynomial(subtract(2, t), *far),
    ]


@rule("upsample_bicubic2d.default")
def cubic(out: Result, x: Value, sizes: Sizes, align_corners: bool, *scales: float | None) -> Value:
    """DirectML has no such operator."""
    y, offset = out.widened(x), 0 if align_corners else 0.5
    for axis, scale in reversed(list(enumerate(linear_scales(x.shape[2:], sizes, align_corners, scales)[1:], 2))):
        centres = (np.arange(out.shape[axis]) + offset).reshape([-1] + [1] * (3 - axis))
        step = 0 if align_corners and x.shape[axis] == 1 else 1 / scale
        floors = np.floor(centres * step - offset)
        positions = subtract(multiply(x.graph.input(centres, "centres", y.dtype), step), offset)
        weights = cubic_weights(subtract(positions, x.graph.input(floors, "floors", y.dtype)))
        taps = [np.clip(floors.reshape(-1) + tap, 0, x.shape[axis] - 1).astype(np.int64) for tap in (-1, 0, 1, 2)]
        terms = [
            multiply(f.take(y, x.graph.input(tap, "taps"), axis), weight)
            for tap, weight in zip(taps, weights, strict=True)
        ]
        y = f.reduce("SUM", f.concat([term.unsqueeze(0) for term in terms], 0), [0])
    return y


def patch_fields(window: Sizes, dilation: Sizes, padding: Sizes, stride: Sizes) -> dict[str, Any]:
    return {
        "WindowSizes": window,
        "Dilations": dilation,
        "StartPadding": padding,
        "EndPadding": padding,
        "Strides": stride,
    }


@rule("im2col")
def unfold(out: Result, x: Value, *fields: Sizes) -> Value:
    return x.graph.op("UNFOLD", InputTensor=x.with_rank(4), **patch_fields(*fields))


@rule("col2im")
def fold(out: Result, x: Value, sizes: Sizes, *fields: Sizes) -> Value:
    shape = (1, *out.shape)[-4:]
    return x.graph.op("FOLD", InputTensor=x.with_rank(3), OutputTensor=Output(shape), **patch_fields(*fields))


POOLS: dict[str, Callable[..., Any]] = {
    "avg_pool{}d": average_pool,
    "avg_pool{}d_backward": average_pool_backward,
    "max_pool{}d_with_indices": max_pool,
    "max_pool{}d_with_indices_backward": max_pool_backward,
    "adaptive_max_pool{}d": adaptive_max_pool,
    "adaptive_max_pool{}d_backward": adaptive_max_pool_backward,
    "_adaptive_avg_pool{}d": adaptive_average_pool,
    "_adaptive_avg_pool{}d_backward": adaptive_average_pool_backward,
}
RULES.update({name.format(rank): partial(translate, rank) for name, translate in POOLS.items() for rank in (2, 3)})
for name, is_centred in (("upsample_nearest{}d", False), ("_upsample_nearest_exact{}d", True)):
    RULES.update({f"{name.format(rank)}.default": partial(nearest, is_centred) for rank in (1, 2, 3)})
    RULES.update({f"{name.format(rank)}_backward": partial(nearest_backward, is_centred) for rank in (1, 2, 3)})
