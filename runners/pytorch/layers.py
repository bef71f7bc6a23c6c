"""Reductions, normalizations, pooling and resampling."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from call import Call, Operator, Outputs
from elementwise import activate, widened
from torch import Tensor

from dmlref import Unsupported


def pad(x: Tensor, start: list[int], sizes: list[int], fill: float = 0) -> Tensor:
    """Pads or crops the last axes: `start` elements go in front, and the result has these sizes."""
    for axis, (before, size) in enumerate(zip(start, sizes, strict=True), -len(sizes)):
        amounts = [0, 0] * (-1 - axis) + [max(before, 0), max(size - before - x.shape[axis], 0)]
        x = F.pad(x, amounts, value=fill) if any(amounts) else x
        x = x.narrow(axis, max(-before, 0), size)
    return x


def spanned(call: Call, window: list[int], counts: list[int]) -> list[int]:
    """The sizes of the padded image that so many windows cover."""
    axes = zip(counts, call["Strides"], window, call.get("Dilations", [1] * len(window)), strict=True)
    return [(count - 1) * stride + (size - 1) * dilation + 1 for count, stride, size, dilation in axes]


def grouped(x: Tensor, axes: list[int]) -> Tensor:
    """With those axes merged into the last."""
    return x.movedim(sorted(axes), list(range(-len(axes), 0))).flatten(-len(axes))


def over_groups(function: Callable[[Tensor], Tensor], x: Tensor, axes: list[int]) -> Tensor:
    """Applies a function that works along the last axis to groups that span several."""
    y = function(grouped(x, axes)).unflatten(-1, [x.shape[axis] for axis in sorted(axes)])
    return y.movedim(list(range(-len(axes), 0)), sorted(axes))


REDUCTIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "ARGMAX": lambda x: x.argmax(-1),
    "ARGMIN": lambda x: x.argmin(-1),
    "AVERAGE": lambda x: x.mean(-1),
    "L1": lambda x: x.abs().sum(-1),
    "L2": lambda x: torch.linalg.vector_norm(x, dim=-1),
    "LOG_SUM": lambda x: x.float().sum(-1).log(),
    "LOG_SUM_EXP": lambda x: x.float().logsumexp(-1),
    "MAX": lambda x: x.amax(-1),
    "MIN": lambda x: x.amin(-1),
    "MULTIPLY": lambda x: x.prod(-1),
    "SUM": lambda x: x.sum(-1),
    "SUM_SQUARE": lambda x: widened(x).square().sum(-1),
}


def extreme_position(call: Call, function: str) -> Tensor:
    x = grouped(call.input(), call["Axes"])
    if call["AxisDirection"] == "INCREASING":
        return REDUCTIONS[function](x)
    return x.shape[-1] - 1 - REDUCTIONS[function](x.flip(-1))


def scan(call: Call, function: Callable[[Tensor, int], Tensor], is_exclusive: bool, identity: int) -> Tensor:
    x, is_reversed = call.input().movedim(call["Axis"], -1), call["AxisDirection"] == "DECREASING"
    y = function(x.flip(-1) if is_reversed else x, -1)
    y = pad(y, [int(is_exclusive)], [y.shape[-1]], identity)
    return (y.flip(-1) if is_reversed else y).movedim(-1, call["Axis"])


def groupwise(function: Callable[[Tensor], Tensor]) -> Operator:
    return lambda call: over_groups(function, call.input(), call.get("Axes", [len(call.sizes("InputTensor")) - 1]))


def hardmax(x: Tensor) -> Tensor:
    return F.one_hot(x.argmax(-1), x.shape[-1])


def scaled_and_activated(call: Call, normalized: Tensor) -> Tensor:
    y = normalized.float()
    for field, combine in (("ScaleTensor", torch.mul), ("BiasTensor", torch.add), ("FusedAddTensor", torch.add)):
        if field in call.desc:
            y = combine(y, call.input(field))
    return activate(y, call.get("FusedActivation"))


def mean_variance_normalization(call: Call) -> Tensor:
    centres, scales = call.get("UseMean", True), call.get("UseVariance", call.get("NormalizeVariance"))

    def normalize(x: Tensor) -> Tensor:
        if scales:
            return (F.layer_norm if centres else F.rms_norm)(x, x.shape[-1:], eps=call["Epsilon"])
        return x - x.float().mean(-1, keepdim=True) if centres else x

    axes = call.get("Axes") or ([1, 2, 3] if call["CrossChannel"] else [2, 3])
    return scaled_and_activated(call, over_groups(normalize, call.input(), axes))


def batch_normalization(call: Call) -> Tensor:
    # The parameters may vary along any axes, so every element is a channel of its own.
    x = call.input()
    fields = ("MeanTensor", "VarianceTensor", "ScaleTensor", "BiasTensor")
    mean, variance, scale, bias = (call.input(field).expand_as(x).contiguous().flatten() for field in fields)
    y = F.batch_norm(x.reshape(1, -1), mean, variance, scale, bias, eps=call["Epsilon"])
    return activate(y, call.get("FusedActivation"))


def batch_normalization_training(call: Call) -> Outputs:
    x = call.input().float()
    axes = [axis for axis, size in enumerate(call.sizes("ScaleTensor")) if size == 1]
    variance, mean = torch.var_mean(x, axes, correction=0, keepdim=True) if axes else (torch.zeros_like(x), x)
    y = scaled_and_activated(call, (x - mean) * (variance + call["Epsilon"]).rsqrt())
    return {"OutputTensor": y, "OutputMeanTensor": mean, "OutputVarianceTensor": variance}


def local_response_normalization(call: Call, x: Tensor) -> Tensor:
    size, sums = call["LocalSize"], x.float().square()
    for axis in [1] if call["CrossChannel"] else [2, 3]:
        padded = F.pad(sums.movedim(axis, -1), [(size - 1) // 2, size // 2])
        sums = padded.unfold(-1, size, 1).sum(-1).movedim(-1, axis)
    return x / (call["Bias"] + call["Alpha"] / size * sums).pow(call["Beta"])


def lp_normalization(call: Call) -> Tensor:
    x = call.input().float()
    return x / (torch.linalg.vector_norm(x, call["P"], call["Axis"], keepdim=True) + call["Epsilon"])


def padded_image(call: Call, x: Tensor, fill: float) -> Tensor:
    counts = call.sizes("OutputTensor" if "OutputTensor" in call.desc else "InputGradientTensor")[2:]
    return pad(x, call["StartPadding"], spanned(call, call["WindowSize"], counts), fill)


def taps(call: Call, x: Tensor, fill: float = 0) -> Tensor:
    """The pooled tensor's axes, and then one along each window."""
    x, rank = padded_image(call, x, fill), call["DimensionCount"]
    for axis, dilation in enumerate(call.get("Dilations", [1] * rank)):
        x = x.unfold(axis + 2, (call["WindowSize"][axis] - 1) * dilation + 1, call["Strides"][axis])[..., ::dilation]
    return x.flatten(-rank)


def average_pooling(call: Call, x: Tensor) -> Tensor:
    counts = taps(call, torch.ones_like(x, dtype=torch.float32), call["IncludePadding"]).sum(-1)
    is_plain = max(call.get("Dilations", [1])) == 1 and bool((counts == taps(call, x).shape[-1]).all())
    if is_plain:
        return getattr(F, f"avg_pool{x.dim() - 2}d")(padded_image(call, x, 0), call["WindowSize"], call["Strides"])
    return taps(call, x.float()).sum(-1) / counts


def window_maxima(call: Call, x: Tensor) -> Tensor:
    if not x.is_floating_point():
        raise Unsupported("max pooling of integers")
    pool = getattr(F, f"max_pool{x.dim() - 2}d")
    return pool(padded_image(call, x, -torch.inf), call["WindowSize"], call["Strides"], 0, call.get("Dilations", 1))


def max_pooling(call: Call) -> Outputs:
    x = call.input()
    maxima = window_maxima(call, x)
    positions = taps(call, torch.arange(x.numel(), device=x.device).view(x.shape), x.numel())
    winners = positions.masked_fill(taps(call, x) != maxima[..., None], x.numel()).amin(-1)
    return {"OutputTensor": maxima, "OutputIndicesTensor": winners}


def upsample(call: Call) -> Tensor:
    mode = "bilinear" if call["InterpolationMode"] == "LINEAR" else "nearest"
    return F.interpolate(call.input().flatten(1, -3), call.sizes("OutputTensor")[-2:], mode=mode)


def resample(call: Call) -> Tensor:
    x, sizes = call.input(), call.sizes("OutputTensor")
    is_centred = set(call.get("InputPixelOffsets", [0.5])) | {-offset for offset in call.get("OutputPixelOffsets", [])}
    is_linear = call["InterpolationMode"] == "LINEAR" and not call.get("Antialiased")
    if is_centred != {0.5} or not is_linear or not x.is_floating_point() or set(call["Scales"][:-2]) - {1}:
        raise Unsupported("any resampling but bilinear, of floats, with half-pixel centres")
    images = x[None, None, None].flatten(1, -3)
    height, width = [1, *sizes][-2:]
    scales = [1, *call["Scales"]][-2:]
    if any(
        new == old and scale != 1 for new, old, scale in zip((height, width), images.shape[-2:], scales, strict=True)
    ):
        raise Unsupported("a scale that leaves the size as it is, which PyTorch ignores")
    return torch.ops.aten.upsample_bilinear2d(images, [height, width], False, *scales)


def gradient(forward: Callable[[Call, Tensor], Tensor]) -> Operator:
    """The forward operator's gradient, by autograd."""

    def backward(call: Call) -> Tensor:
        incoming, x = call.input("InputGradientTensor"), call.optional("InputTensor")
        x = (incoming.new_zeros(call.sizes("OutputGradientTensor")) if x is None else x.contiguous()).requires_grad_()
        y = forward(call, x)
        return torch.autograd.grad(y, x, incoming.to(y.dtype))[0]

    return backward


OPERATORS: dict[str, Operator] = {
    "ACTIVATION_HARDMAX": groupwise(hardmax),
    "ACTIVATION_HARDMAX1": groupwise(hardmax),
    "ACTIVATION_LOG_SOFTMAX1": groupwise(lambda x: x.log_softmax(-1)),
    "ACTIVATION_SOFTMAX1": groupwise(lambda x: x.softmax(-1)),
    "ARGMAX": lambda call: extreme_position(call, "ARGMAX"),
    "ARGMIN": lambda call: extreme_position(call, "ARGMIN"),
    "AVERAGE_POOLING": lambda call: average_pooling(call, call.input()),
    "AVERAGE_POOLING1": lambda call: average_pooling(call, call.input()),
    "AVERAGE_POOLING_GRAD": gradient(average_pooling),
    "BATCH_NORMALIZATION": batch_normalization,
    "BATCH_NORMALIZATION_TRAINING": batch_normalization_training,
    "CUMULATIVE_PRODUCT": lambda call: scan(call, torch.cumprod, call["HasExclusiveProduct"], 1),
    "CUMULATIVE_SUMMATION": lambda call: scan(call, torch.cumsum, call["HasExclusiveSum"], 0),
    "LOCAL_RESPONSE_NORMALIZATION": lambda call: local_response_normalization(call, call.input()),
    "LOCAL_RESPONSE_NORMALIZATION_GRAD": gradient(lambda call, x: local_response_normalization(call, x.float())),
    "LP_NORMALIZATION": lp_normalization,
    "LP_POOLING": lambda call: torch.linalg.vector_norm(taps(call, call.input()), call["P"], -1),
    "LP_POOLING1": lambda call: torch.linalg.vector_norm(taps(call, call.input()), call["P"], -1),
    "MAX_POOLING": max_pooling,
    "MAX_POOLING1": max_pooling,
    "MAX_POOLING2": max_pooling,
    "MAX_POOLING_GRAD": gradient(window_maxima),
    "MEAN_VARIANCE_NORMALIZATION": mean_variance_normalization,
    "MEAN_VARIANCE_NORMALIZATION1": mean_variance_normalization,
    "MEAN_VARIANCE_NORMALIZATION2": mean_variance_normalization,
    "REDUCE": lambda call: REDUCTIONS[call["Function"]](grouped(call.input(), call["Axes"])),
    "RESAMPLE": resample,
    "RESAMPLE1": resample,
    "RESAMPLE2": resample,
    "RESAMPLE3": resample,
    "UPSAMPLE_2D": upsample,
}
