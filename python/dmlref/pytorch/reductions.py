"""Reductions, scans, softmax and sorting."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from .. import functions as f
from ..arrays import is_float
from ..errors import Unsupported
from ..graph import Output, Value
from .rules import RULES, Result, add, decomposed_by_pytorch, divide, is_nonzero, multiply, rule, subtract

Axes: TypeAlias = int | Sequence[int] | None

decomposed_by_pytorch(
    """
    _log_softmax_backward_data _softmax_backward_data _safe_softmax aminmax count_nonzero nansum nll_loss_backward
    nll_loss_forward nll_loss2d_backward nll_loss2d_forward trace
    """
)


def axes_of(x: Value, dim: Axes) -> list[int]:
    """None and no axes both mean all."""
    given = [dim] if isinstance(dim, int) else dim
    return [x.axis(axis) for axis in given] if given else list(range(max(x.rank, 1)))


def summable(out: Result, x: Value) -> Value:
    """DirectML sums only integers of 32 bits and more. The low bits are the same."""
    x = out.operand(x)
    return x if is_float(x.dtype) else f.cast(x, "INT64")


def reduction(name: str, prepare: Callable[[Result, Value], Value] = Result.operand) -> Callable[..., Value]:
    # The tracer gives the result its shape, with or without the reduced axes.
    def translate(out: Result, x: Value, dim: Axes = None, keepdim: bool = False) -> Value:
        y = f.reduce(name, prepare(out, x), axes_of(x, dim), True)
        return is_nonzero(y) if out.is_bool else y

    return translate


def truth(name: str) -> Callable[..., Value]:
    def translate(out: Result, x: Value, dim: Axes = None, keepdim: bool = False) -> Value:
        return is_nonzero(x) if dim == [] else f.reduce(name, is_nonzero(x), axes_of(x, dim), True)

    return translate


def position(name: str) -> Callable[..., Value]:
    def translate(out: Result, x: Value, dim: Axes = None, keepdim: bool = False) -> Value:
        return x.graph.op(f"ARG{name}", InputTensor=x, Axes=axes_of(x, dim))

    return translate


def extreme_and_position(name: str) -> Callable[..., tuple[Value, Value]]:
    return lambda out, x, dim, keepdim=False: (reduction(name)(out, x, dim), position(name)(out, x, dim))


def scan(operator: str) -> Callable[..., Value]:
    return lambda out, x, dim: x.graph.op(operator, InputTensor=summable(out, x), Axis=dim)


RULES.update(
    {
        "sum": reduction("SUM", summable),
        "prod": reduction("MULTIPLY", summable),
        "mean": reduction("AVERAGE"),
        "amax": reduction("MAX"),
        "amin": reduction("MIN"),
        "max.default": reduction("MAX"),
        "min.default": reduction("MIN"),
        "max.dim": extreme_and_position("MAX"),
        "min.dim": extreme_and_position("MIN"),
        "argmax": position("MAX"),
        "argmin": position("MIN"),
        "any": truth("MAX"),
        "all": truth("MIN"),
        "cumsum": scan("CUMULATIVE_SUMMATION"),
        "cumprod": scan("CUMULATIVE_PRODUCT"),
        "_softmax": lambda out, x, dim, half_to_float: f.softmax(out.operand(x), [dim]),
        "_log_softmax": lambda out, x, dim, half_to_float: f.softmax(out.operand(x), [dim], log=True),
    }
)


@rule("logsumexp")
def log_sum_exp(out: Result, x: Value, dim: Axes, keepdim: bool = False) -> Value:
    x, axes = out.operand(x), axes_of(x, dim)
    if x.dtype == "FLOAT32":
        return f.reduce("LOG_SUM_EXP", x, axes, True)
    # PyTorch has no kernel for it, and rounds each step.
    shift = f.reduce("MAX", x, axes, True)
    shift = f.where(f.elementwise("IS_INFINITY", shift), 0, shift)
    total = f.reduce("SUM", f.elementwise("EXP", subtract(x, shift)), axes, True)
    return add(f.elementwise("LOG", total), shift)


def moments(x: Value, axes: Sequence[int], correction: float = 0) -> tuple[Value, Value]:
    """The variance and the mean, in float32."""
    x = f.cast(x, "FLOAT32")
    mean = f.reduce("AVERAGE", x, axes, True)
    count = math.prod(x.with_rank(1).shape[axis] for axis in axes)
    return divide(f.reduce("SUM_SQUARE", subtract(x, mean), axes, True), max(count - correction, 0)), mean


def spread(is_root: bool, with_mean: bool) -> Callable[..., Any]:
    def translate(
        out: Result, x: Value, dim: Axes = None, *, correction: float | None = None, keepdim: bool = False
    ) -> Any:
        variance, mean = moments(x, axes_of(x, dim), 1 if correction is None else correction)
        result = f.elementwise("SQRT", variance) if is_root else variance
        return (result, mean) if with_mean else result

    return translate


RULES.update(
    {f"{name}.correction": spread("std" in name, "mean" in name) for name in ("var", "std", "var_mean", "std_mean")}
)


@rule("linalg_vector_norm")
def norm(out: Result, x: Value, order: float = 2, dim: Axes = None, keepdim: bool = False) -> Value:
    axes = axes_of(x, dim)
    if order in (1, 2):
        return f.reduce(f"L{order:g}", out.operand(x), axes, True)
    if order == 0:
        return f.reduce("SUM", f.cast(is_nonzero(x), "FLOAT32"), axes, True)
    magnitudes = f.elementwise("ABS", out.widened(x))
    if math.isinf(order):
        return f.reduce("MAX" if order > 0 else "MIN", magnitudes, axes, True)
    total = f.reduce("SUM", f.elementwise("CONSTANT_POW", magnitudes, Exponent=order), axes, True)
    return f.elementwise("CONSTANT_POW", total, Exponent=1 / order)


@rule("norm.Scalar", "norm.ScalarOpt_dim")
def norm_by_its_old_name(
    out: Result, x: Value, order: float | None = 2, dim: Axes = None, keepdim: bool = False
) -> Value:
    return norm(out, x, 2 if order is None else order, dim)


@rule("dot", "vdot")
def dot(out: Result, a: Value, b: Value) -> Value:
    return f.matmul(a, b) if is_float(a.dtype) else f.reduce("SUM", summable(out, multiply(a, b)), [0])


def first_in_order(x: Value, count: int, dim: int, descending: bool, is_stable: bool) -> tuple[Value, Value]:
    x = x.with_rank(1)
    # One more shows a tie at the cut.
    found = min(count + 1, x.shape[dim])
    fields = {"Axis": dim, "K": found, "AxisDirection": "DECREASING" if descending else "INCREASING"}
    values, positions = x.graph.op("TOP_K1", InputTensor=x, OutputIndexTensor=Output(dtype="UINT64"), **fields)
    if found > 1 and not is_stable:
        # PyTorch leaves the order of equal values open. To the oracle, so does an integer division by 0.
        pairs = f.elementwise("LOGICAL_EQUALS", *(f.slice_axis(values, dim, start, found - 1) for start in (0, 1)))
        one = [int(axis == x.axis(dim)) for axis in range(x.rank)]
        is_tied = f.elementwise("LOGICAL_OR", f.pad(pairs, one, []), f.pad(pairs, [], one))
        positions = add(positions, divide(0, f.cast(f.elementwise("LOGICAL_NOT", is_tied), "UINT64")))
    return f.slice_axis(values, dim, 0, count), f.slice_axis(positions, dim, 0, count)


@rule("topk")
def top_k(out: Result, x: Value, count: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    if not sorted:
        raise Unsupported("sorted=False leaves the order open")
    return first_in_order(x, count, dim, largest, is_stable=False)


@rule("sort")
def sort(out: Result, x: Value, dim: int = -1, descending: bool = False, *, stable: bool | None = None) -> Any:
    return first_in_order(x, x.with_rank(1).shape[dim], dim, descending, bool(stable))
