"""Products, convolutions and normalizations."""

from collections.abc import Sequence
from typing import Any

import torch

from .. import functions as f
from ..arrays import is_float
from ..errors import Unsupported
from ..graph import Value
from .reductions import moments
from .rules import Result, add, decomposed_by_pytorch, decomposition, multiply, reciprocal_root, rule
from .tracer import REPLACEMENTS, Traced

decomposed_by_pytorch("native_batch_norm_backward native_group_norm_backward native_layer_norm_backward")


def product(out: Result, a: Value, b: Value, c: Value | None = None, alpha: float = 1, beta: float = 1) -> Value:
    if a.dtype == b.dtype == "INT8" and out.dtype == "INT32":
        return a.graph.op("MATRIX_MULTIPLY_INTEGER", ATensor=a, BTensor=b)
    if not is_float(a.dtype):
        raise Unsupported("a product of integers")
    # With beta = 0, PyTorch does not read c at all.
    return f.matmul(a, b, c if beta != 0 else None, alpha, beta, out.dtype)


@rule("mm", "bmm", "mv", "_int_mm")
def multiply_matrices(out: Result, a: Value, b: Value, out_dtype: object = None) -> Value:
    return product(out, a, b)


@rule("addmm", "baddbmm", "addmv")
def add_product(
    out: Result, c: Value, a: Value, b: Value, out_dtype: object = None, *, beta: float = 1, alpha: float = 1
) -> Value:
    return product(out, a, b, c, alpha, beta)


@decomposition("addbmm")
def add_products(
    c: torch.Tensor, a: torch.Tensor, b: torch.Tensor, *, beta: float = 1, alpha: float = 1
) -> torch.Tensor:
    for left, right in zip(a, b, strict=True):
        c, beta = torch.addmm(c, left, right, beta=beta, alpha=alpha), 1
    return c


@rule("_scaled_mm")
def scaled_product(
    out: Result,
    a: Value,
    b: Value,
    scale_a: Value,
    scale_b: Value,
    bias: Value | None = None,
    scale_result: Value | None = None,
    out_dtype: object = None,
    use_fast_accum: bool = False,
) -> Value:
    """A short accumulator is for the profile to allow."""
    is_plain = scale_a.size == 1 or scale_a.shape == (a.shape[0], 1)
    if not is_plain or scale_b.size not in (1, b.shape[1]) or scale_result is not None:
        raise Unsupported("scales by block, or of the result")
    y = multiply(multiply(f.matmul(a, b, dtype="FLOAT32"), scale_a), scale_b)
    return y if bias is None else add(y, f.cast(bias, "FLOAT32"))


def per_axis(values: Sequence[int], count: int) -> list[int]:
    return list(values) * (count if len(values) == 1 else 1)


def geometry(x: Value, stride: Sequence[int], padding: Sequence[int], dilation: Sequence[int]) -> dict[str, Any]:
    given = {"strides": stride, "dilations": dilation, "start": padding, "end": padding}
    return {name: per_axis(values, x.rank - 2) for name, values in given.items()}


@rule("convolution")
def convolution(
    out: Result,
    x: Value,
    weights: Value,
    bias: Value | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
) -> Value:
    options: dict[str, Any] = geometry(x, stride, padding, dilation) | {"groups": groups, "transposed": transposed}
    if bias is None or x.dtype == "FLOAT32":
        return f.convolution(x, weights, bias, output_shape=out.shape, **options)
    # With cuDNN, PyTorch rounds the sum before it adds the bias.
    return add(f.convolution(x, weights, output_shape=out.shape, **options), bias.reshape([-1] + [1] * (x.rank - 2)))


@rule("convolution_backward")
def convolution_backward(
    out: Result,
    gradient: Value,
    x: Value,
    weights: Value,
    bias_sizes: object,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
    output_mask: list[bool],
) -> tuple[Value, Value, Value]:
    options: dict[str, Any] = geometry(x, stride, padding, dilation) | {"groups": groups}
    by_input = f.convolution(gradient, weights, transposed=not transposed, output_shape=x.shape, **options)
    # The weights' gradient convolves the image with the other's gradient, with batch and channels exchanged.
    image, kernel = (gradient, x) if transposed else (x, gradient)
    batch, channels, *sizes = image.shape
    image = image.reshape([batch, groups, -1, *sizes]).transpose(0, 2).reshape([channels // groups, -1, *sizes])
    options |= {"strides": options["dilations"], "dilations": options["strides"]}
    by_weights = f.convolution(image, kernel.transpose(0, 1), output_shape=weights.transpose(0, 1).shape, **options)
    return by_input, by_weights.transpose(0, 1), f.reduce("SUM", gradient, [0, *range(2, x.rank)])


def in_one_type(x: Value, *parameters: Value | None) -> list[Any]:
    """Float32, if the parameters are wider than x."""
    dtype = x.dtype if all(value is None or value.dtype == x.dtype for value in parameters) else "FLOAT32"
    return [value and f.cast(value, dtype) for value in (x, *parameters)]


def normalized(
    x: Value, axes: list[int], weight: Value | None, bias: Value | None, epsilon: float
) -> tuple[Value, Value, Value]:
    """With the mean and the reciprocal deviation for the backward pass, which the CPU's kernels round to x's type."""
    x, weight, bias = in_one_type(x, weight, bias)
    variance, mean = moments(x, axes)
    factor = reciprocal_root(add(variance, epsilon))
    return f.normalize(x, axes, weight, bias, epsilon), f.cast(mean, x.dtype), f.cast(factor, x.dtype)


@rule("native_layer_norm")
def layer_norm(
    out: Result, x: Value, shape: list[int], weight: Value | None, bias: Value | None, epsilon: float
) -> Any:
    return normalized(x, list(range(x.rank - len(shape), x.rank)), weight, bias, epsilon)


@rule("native_group_norm")
def group_norm(
    out: Result,
    x: Value,
    weight: Value | None,
    bias: Value | None,
    batch: int,
    channels: int,
    positions: int,
    groups: int,
    epsilon: float,
) -> Any:
    weight, bias = (value and value.reshape([groups, -1, 1]) for value in (weight, bias))
    return normalized(x.reshape([batch, groups, -1, positions]), [2, 3], weight, bias, epsilon)


@rule("native_batch_norm")
def batch_norm(
    out: Result,
    x: Value,
    weight: Value | None,
    bias: Value | None,
    running_mean: Value | None,
    running_variance: Value | None,
    training: bool,
    momentum: float,
    epsilon: float,
) -> Any:
    def by_channel(value: Value | None) -> Any:
        return value and value.reshape([-1] + [1] * (x.rank - 2))

    if not training:
        x, weight, bias, mean, variance = in_one_type(
            x, *map(by_channel, (weight, bias, running_mean, running_variance))
        )
        scales = {"ScaleTensor": weight or out.scalar(1, x.dtype), "BiasTensor": bias or out.scalar(0, x.dtype)}
        y = x.graph.op(
            "BATCH_NORMALIZATION", InputTensor=x, MeanTensor=mean, VarianceTensor=variance, Epsilon=epsilon, **scales
        )
        return y, mean, reciprocal_root(add(f.cast(variance, "FLOAT32"), epsilon))
    axes = [0, *range(2, x.rank)]
    variance, mean = moments(x, axes, correction=1)
    for argument, old, new in ((3, running_mean, mean), (4, running_variance, variance)):
        if old is not None:
            out.update(
                argument, add(multiply(f.cast(old, "FLOAT32"), 1 - momentum), multiply(new.reshape([-1]), momentum))
            )
    return normalized(x, axes, by_channel(weight), by_channel(bias), epsilon)


class RmsNorm(torch.autograd.Function):
    """One operator in place of PyTorch's steps, through which the gradient still goes."""

    @staticmethod
    def forward(context: Any, steps: Traced, inputs: tuple[Traced, Traced | None], rank: int, epsilon: float) -> Traced:
        tracer = steps.tracer
        with tracer.paused(), tracer.graph.named("rms_norm"):
            x, scale = in_one_type(
                tracer.value_of(inputs[0]), None if inputs[1] is None else tracer.value_of(inputs[1])
            )
            y = f.normalize(x, range(x.rank - rank, x.rank), scale, None, epsilon, use_mean=False)
            return tracer.new_tensor(y, steps.meta)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> Any:  # type: ignore[override]
        return gradient, None, None, None


def rms_norm(
    input: Traced, normalized_shape: Sequence[int], weight: Traced | None = None, eps: float | None = None
) -> torch.Tensor:
    steps = torch.rms_norm(input, normalized_shape, weight, eps)
    epsilon = torch.finfo(torch.promote_types(input.dtype, torch.float32)).eps if eps is None else eps
    return RmsNorm.apply(steps, (input, weight), len(normalized_shape), epsilon) if steps.numel() > 0 else steps


REPLACEMENTS.update({torch.rms_norm: rms_norm, torch.nn.functional.rms_norm: rms_norm})
