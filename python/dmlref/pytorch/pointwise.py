"""Arithmetic, functions, comparisons, casts and activations.

An operator that DirectML has runs in the result's type. A formula runs in float32 and is rounded once, as in PyTorch.
"""

import math
from collections.abc import Callable
from typing import Any

from .. import functions as f
from ..arrays import is_float
from ..errors import Unsupported
from ..functions import Operand
from ..graph import Value
from .rules import (
    RULES,
    Result,
    add,
    decomposed_by_pytorch,
    divide,
    is_nonzero,
    multiply,
    reciprocal_root,
    rule,
    subtract,
)

decomposed_by_pytorch(
    """
    addcdiv addcmul binary_cross_entropy binary_cross_entropy_with_logits celu deg2rad elu_backward frac
    gelu_backward glu glu_backward hardshrink hardsigmoid hardsigmoid_backward hardswish hardswish_backward
    hardtanh_backward
    binary_cross_entropy_backward heaviside
    huber_loss huber_loss_backward isneginf isposinf leaky_relu_backward lerp log_sigmoid_backward log_sigmoid_forward
    logaddexp logit logit_backward mish mish_backward mse_loss mse_loss_backward nan_to_num rad2deg sgn
    sigmoid_backward silu_backward smooth_l1_loss smooth_l1_loss_backward softplus_backward softshrink tanh_backward
    threshold threshold_backward xlogy _prelu_kernel_backward
    """
)


def function(name: str, **fields: Any) -> Callable[..., Value]:
    return lambda out, x: f.elementwise(name, out.operand(x), **fields)


def rounding(name: str, **fields: Any) -> Callable[..., Value]:
    return lambda out, x: f.elementwise(name, x, **fields) if is_float(x.dtype) else x


def formula(steps: Callable[..., Value]) -> Callable[..., Value]:
    return lambda out, *operands: steps(*map(out.widened, operands))


def modulus(name: str) -> Callable[..., Value]:
    """Unlike other arithmetic, PyTorch's kernels round a number to the tensor's type first."""
    return lambda out, a, b: f.elementwise(name, out.operand(a), out.operand(b))


def binary(name: str, on_bool: str | None = None) -> Callable[..., Value]:
    def translate(out: Result, a: Operand, b: Operand) -> Value:
        if out.is_bool:
            return f.elementwise(on_bool or name, out.operand(a), out.operand(b))
        is_same = all(isinstance(x, Value) and x.dtype == out.dtype for x in (a, b))
        return f.elementwise(name, *(x if is_same else out.widened(x) for x in (a, b)))

    return translate


def comparison(name: str, negated: bool = False) -> Callable[..., Value]:
    def translate(out: Result, a: Operand, b: Operand) -> Value:
        dtype = out.promoted()
        holds = f.elementwise(f"LOGICAL_{name}", out.operand(a, dtype), out.operand(b, dtype))
        return f.elementwise("LOGICAL_NOT", holds) if negated else holds

    return translate


def logical(name: str) -> Callable[..., Value]:
    return lambda out, a, b: f.elementwise(f"LOGICAL_{name}", is_nonzero(a), is_nonzero(b))


def activation(name: str, x: Value, **fields: Any) -> Value:
    return f.elementwise(f"ACTIVATION_{name}", x, **fields)


SAME_NAME = "acos acosh asin asinh atan atanh cos cosh erf exp log sin sinh sqrt tan tanh"

RULES.update({name: function(name.upper()) for name in SAME_NAME.split()})
RULES.update(
    reciprocal=function("RECIP"),
    sigmoid=function("ACTIVATION_SIGMOID"),
    silu=function("ACTIVATION_SWISH"),
    sign=function("SIGN"),
    ceil=rounding("CEIL"),
    floor=rounding("FLOOR"),
    trunc=rounding("ROUND", RoundingMode="TOWARD_ZERO"),
    rsqrt=formula(reciprocal_root),
    erfc=formula(lambda x: subtract(1, f.elementwise("ERF", x))),
    exp2=formula(lambda x: f.elementwise("POW", 2, x)),
    # Near -1 the formula is better than libraries are. A division leaves them a few ULP.
    expm1=formula(lambda x: divide(subtract(f.elementwise("EXP", x), 1), 1)),
    log1p=formula(lambda x: f.elementwise("LOG", add(x, 1))),
    log2=formula(lambda x: divide(f.elementwise("LOG", x), math.log(2))),
    log10=formula(lambda x: divide(f.elementwise("LOG", x), math.log(10))),
    hypot=formula(lambda a, b: f.elementwise("SQRT", add(multiply(a, a), multiply(b, b)))),
    atan2=binary("ATAN_YX"),
    maximum=binary("MAX"),
    minimum=binary("MIN"),
    fmod=modulus("MODULUS_TRUNCATE"),
    remainder=modulus("MODULUS_FLOOR"),
    bitwise_and=binary("BIT_AND"),
    bitwise_or=binary("BIT_OR"),
    bitwise_xor=binary("BIT_XOR"),
    eq=comparison("EQUALS"),
    ne=comparison("EQUALS", negated=True),
    lt=comparison("LESS_THAN"),
    le=comparison("LESS_THAN_OR_EQUAL"),
    gt=comparison("GREATER_THAN"),
    ge=comparison("GREATER_THAN_OR_EQUAL"),
    logical_and=logical("AND"),
    logical_or=logical("OR"),
    logical_xor=logical("XOR"),
)
RULES["round.default"] = rounding("ROUND")


@rule("abs")
def absolute(out: Result, x: Value) -> Value:
    return x if x.dtype.startswith("U") else f.elementwise("ABS", x)


@rule("neg")
def negate(out: Result, x: Value) -> Value:
    return subtract(0, x) if x.dtype.startswith("U") else f.elementwise("NEGATE", x)


@rule("add")
def plus(out: Result, a: Operand, b: Operand, alpha: float = 1) -> Value:
    if isinstance(a, Value) and not isinstance(b, Value) and is_float(out.dtype):
        return f.scaled(out.operand(a), bias=b * alpha)
    if alpha == 1 or out.is_bool:
        return binary("ADD", on_bool="MAX")(out, a, b if alpha else 0)
    return add(out.widened(a), multiply(out.widened(b), out.widened(alpha)))


@rule("sub")
def minus(out: Result, a: Operand, b: Operand, alpha: float = 1) -> Value:
    return binary("SUBTRACT")(out, a, b) if alpha == 1 and isinstance(b, Value) else plus(out, a, b, -alpha)


@rule("rsub")
def subtracted_from(out: Result, a: Operand, b: Operand, alpha: float = 1) -> Value:
    return minus(out, b, a, alpha)


@rule("mul")
def times(out: Result, a: Operand, b: Operand) -> Value:
    if isinstance(a, Value) and not isinstance(b, Value) and is_float(out.dtype):
        return f.scaled(out.operand(a), b)
    return binary("MULTIPLY", on_bool="MIN")(out, a, b)


@rule("div")
def quotient(out: Result, a: Operand, b: Operand, rounding_mode: str | None = None) -> Value:
    if rounding_mode is None:
        return binary("DIVIDE")(out, a, b)
    a, b = out.widened(a), out.widened(b)
    if is_float(out.dtype):
        ratio = out.operand(divide(a, b))
        return RULES[rounding_mode](out, ratio)
    if rounding_mode == "trunc":
        return divide(a, b)
    is_rounded_up = is_nonzero(subtract(f.elementwise("MODULUS_FLOOR", a, b), f.elementwise("MODULUS_TRUNCATE", a, b)))
    return subtract(divide(a, b), out.operand(is_rounded_up))


@rule("floor_divide")
def floor_divide(out: Result, a: Operand, b: Operand) -> Value:
    return quotient(out, a, b, "floor")


@rule("pow")
def power(out: Result, base: Operand, exponent: Operand) -> Value:
    if isinstance(exponent, Value):
        return f.elementwise("POW", out.widened(base), out.widened(exponent))
    x = out.operand(base)
    if exponent in (0, 1):
        return x if exponent else out.scalar(1)
    if exponent == 2:
        return multiply(x, x)
    if exponent == 3:
        return multiply(multiply(x, x), x)
    if exponent == -2:
        return f.elementwise("RECIP", multiply(x, x))
    if abs(exponent) == 0.5:
        return RULES["sqrt" if exponent > 0 else "rsqrt"](out, x)
    if not is_float(out.dtype):
        return f.elementwise("POW", x, exponent)
    return f.elementwise("CONSTANT_POW", x, Exponent=float(exponent))


def ignoring_nan(name: str) -> Callable[..., Value]:
    """DirectML leaves open what a NaN does to a maximum, so none may reach it."""

    def translate(out: Result, a: Value, b: Value) -> Value:
        a, b = out.operand(a), out.operand(b)
        if is_float(out.dtype):
            a, b = (f.where(f.elementwise("IS_NAN", x), other, x) for x, other in ((a, b), (b, a)))
        return f.elementwise(name, a, b)

    return translate


RULES.update(fmax=ignoring_nan("MAX"), fmin=ignoring_nan("MIN"))


@rule("clamp")
def clamp(out: Result, x: Value, min: Operand | None = None, max: Operand | None = None) -> Value:
    x = out.operand(x)
    x = x if min is None else f.elementwise("MAX", x, out.operand(min))
    return x if max is None else f.elementwise("MIN", x, out.operand(max))


RULES.update(
    clamp_min=lambda out, x, low: clamp(out, x, low),
    clamp_max=lambda out, x, high: clamp(out, x, None, high),
    hardtanh=lambda out, x, low=-1, high=1: clamp(out, x, low, high),
)


@rule("where")
def where(out: Result, condition: Value, a: Operand, b: Operand) -> Value:
    return f.where(condition, out.operand(a), out.operand(b))


@rule("masked_fill")
def masked_fill(out: Result, x: Value, mask: Value, value: Operand) -> Value:
    return f.where(mask, convert(out, value), x)


@rule("_to_copy", "prims.convert_element_type")
def convert(out: Result, x: Operand, dtype: object = None) -> Value:
    if out.is_bool:
        return is_nonzero(x) if isinstance(x, Value) else out.scalar(bool(x))
    return out.operand(x)


@rule("copy")
def copy(out: Result, target: Value, source: Operand, non_blocking: bool = False) -> Value:
    return convert(out, source).broadcast_to(out.shape)


@rule("logical_not")
def logical_not(out: Result, x: Value) -> Value:
    return f.elementwise("LOGICAL_EQUALS", x, 0)


@rule("bitwise_not")
def bitwise_not(out: Result, x: Value) -> Value:
    return f.elementwise("LOGICAL_NOT" if out.is_bool else "BIT_NOT", x)


@rule("bitwise_left_shift", "__lshift__")
def shift_left(out: Result, a: Operand, b: Operand) -> Value:
    unsigned = "U" + out.dtype.removeprefix("U")
    return f.elementwise("BIT_SHIFT_LEFT", out.operand(a, unsigned), out.operand(b, unsigned))


@rule("bitwise_right_shift", "__rshift__")
def shift_right(out: Result, a: Operand, b: Operand) -> Value:
    """DirectML shifts unsigned values only. A negative one is shifted as its complement."""
    a, unsigned = out.operand(a), "U" + out.dtype.removeprefix("U")
    sign = f.cast(subtract(0, out.operand(f.elementwise("LOGICAL_LESS_THAN", a, 0))), unsigned)
    magnitude = f.elementwise("BIT_XOR", f.cast(a, unsigned), sign)
    return f.elementwise("BIT_XOR", f.elementwise("BIT_SHIFT_RIGHT", magnitude, out.operand(b, unsigned)), sign)


@rule("isnan")
def is_nan(out: Result, x: Value) -> Value:
    return f.elementwise("IS_NAN", x) if is_float(x.dtype) else out.scalar(False)


@rule("isinf")
def is_infinite(out: Result, x: Value) -> Value:
    return f.elementwise("IS_INFINITY", x) if is_float(x.dtype) else out.scalar(False)


@rule("relu")
def relu(out: Result, x: Value) -> Value:
    return activation("RELU", x) if is_float(x.dtype) else f.elementwise("MAX", x, 0)


@rule("leaky_relu")
def leaky_relu(out: Result, x: Value, slope: float = 0.01) -> Value:
    return activation("LEAKY_RELU", x, Alpha=slope)


@rule("hardshrink_backward", "softshrink_backward")
def shrink_backward(out: Result, gradient: Value, x: Value, width: float) -> Value:
    return f.where(f.elementwise("LOGICAL_LESS_THAN_OR_EQUAL", f.elementwise("ABS", x), width), 0, gradient)


@rule("_prelu_kernel")
def prelu(out: Result, x: Value, slope: Value) -> Value:
    return x.graph.op("ACTIVATION_PARAMETERIZED_RELU", InputTensor=x, SlopeTensor=slope)


@rule("elu")
def elu(out: Result, x: Value, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Value:
    if input_scale != 1:
        raise Unsupported("an input scale")
    return activation("SCALED_ELU", x, Alpha=alpha, Gamma=scale)


@rule("softplus")
def softplus(out: Result, x: Value, beta: float = 1, threshold: float = 20) -> Value:
    y = activation("PARAMETRIC_SOFTPLUS", x, Alpha=1 / beta, Beta=beta)
    if threshold >= 20:  # There the two branches are closer than float32 can tell.
        return y
    return f.where(f.elementwise("LOGICAL_GREATER_THAN", f.scaled(out.widened(x), beta), threshold), x, y)


@rule("gelu")
def gelu(out: Result, x: Value, approximate: str = "none") -> Value:
    if approximate == "none":
        return activation("GELU", x)
    x = out.widened(x)
    inner = f.scaled(add(x, f.scaled(multiply(multiply(x, x), x), 0.044715)), math.sqrt(2 / math.pi))
    return multiply(f.scaled(x, 0.5), add(f.elementwise("TANH", inner), 1))
