"""Element-wise operators and activations.

Where PyTorch has one kernel for an operator, that runs in the tensors' own type. A formula of several runs in float32.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from call import Call, Operator, torch_type
from torch import Tensor

from dmlref import Unsupported
from dmlref.arrays import Json


def widened(x: Tensor) -> Tensor:
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x


def shrink(x: Tensor, desc: Json) -> Tensor:
    wide = widened(x) if x.is_floating_point() else x.double()
    return torch.where(wide.abs() > desc["Threshold"], wide - wide.sign() * desc["Bias"], 0).to(x.dtype)


ACTIVATIONS: dict[str, Callable[[Tensor, Json], Tensor]] = {
    "CELU": lambda x, desc: F.celu(x, desc["Alpha"]),
    "ELU": lambda x, desc: F.elu(x, desc["Alpha"]),
    "GELU": lambda x, desc: F.gelu(x),
    "HARD_SIGMOID": lambda x, desc: (desc["Alpha"] * x.float() + desc["Beta"]).clamp(0, 1),
    "HARD_SWISH": lambda x, desc: x * (desc["Alpha"] * x.float() + desc["Beta"]).clamp(0, 1),
    "IDENTITY": lambda x, desc: x.clone(),
    "LEAKY_RELU": lambda x, desc: F.leaky_relu(x, desc["Alpha"]),
    "LINEAR": lambda x, desc: desc["Alpha"] * x.float() + desc["Beta"],
    "LOG_SOFTMAX": lambda x, desc: x.log_softmax(-1),
    "PARAMETRIC_SOFTPLUS": lambda x, desc: desc["Alpha"] * F.softplus(desc["Beta"] * x.float()),
    "RELU": lambda x, desc: F.relu(x),
    "SCALED_ELU": lambda x, desc: torch.ops.aten.elu(x, desc["Alpha"], desc["Gamma"]),
    "SCALED_TANH": lambda x, desc: desc["Alpha"] * torch.tanh(desc["Beta"] * x.float()),
    "SHRINK": shrink,
    "SIGMOID": lambda x, desc: x.sigmoid(),
    "SOFTMAX": lambda x, desc: x.softmax(-1),
    "SOFTPLUS": lambda x, desc: F.softplus(x, desc["Steepness"]),
    "SOFTSIGN": lambda x, desc: F.softsign(x.float()),
    "SWISH": lambda x, desc: x * torch.sigmoid(desc["SigmoidInputScale"] * x.float()),
    "TANH": lambda x, desc: x.tanh(),
    "THRESHOLDED_RELU": lambda x, desc: F.threshold(x, desc["Alpha"], 0),
}


def activate(x: Tensor, activation: Json | None) -> Tensor:
    """Applies a nested activation, if there is one."""
    if activation is None:
        return x
    name = activation["Type"].removeprefix("ACTIVATION_")
    if name == "ELEMENT_WISE_CLIP":
        return x.clamp(max=activation["Max"]).clamp(min=activation["Min"])
    if name == "SOFTMAX1" and activation["Axes"] == [x.dim() - 1]:
        name = "SOFTMAX"
    if name not in ACTIVATIONS:
        raise Unsupported(f"the nested activation {name}")
    return ACTIVATIONS[name](x, activation).to(x.dtype)


def operand(call: Call) -> Tensor:
    """The input, after its ScaleBias."""
    x, scale_bias = call.input(), call.get("ScaleBias")
    return x if scale_bias is None else widened(x) * scale_bias["Scale"] + scale_bias["Bias"]


def bound(call: Call, field: str, x: Tensor) -> Tensor:
    """Min or Max, which is first converted to the tensor's type."""
    value = float(call[field]) if x.is_floating_point() else int(call[field])
    if value >= 2**63 and not x.is_floating_point():
        raise Unsupported("UINT64 values of 2^63 or more")
    return torch.tensor(value, dtype=call.input().dtype).to(x)


def clip(call: Call) -> Tensor:
    x = operand(call)
    return (x.minimum(bound(call, "Max", x)) if "Max" in call.desc else x).maximum(bound(call, "Min", x))


def clip_gradient(call: Call) -> Tensor:
    x = call.input()
    return call.input("InputGradientTensor").masked_fill((x <= bound(call, "Min", x)) | (x >= bound(call, "Max", x)), 0)


def round_to_whole(call: Call) -> Tensor:
    x = call.input()
    if call["RoundingMode"] == "TOWARD_INFINITY":
        return torch.where(x.frac().abs() == 0.5, x.trunc() + x.sign(), x.round())
    return x.trunc() if call["RoundingMode"] == "TOWARD_ZERO" else x.round()


def is_infinity(call: Call) -> Tensor:
    tests = {"EITHER": torch.isinf, "POSITIVE": torch.isposinf, "NEGATIVE": torch.isneginf}
    return tests[call["InfinityMode"]](call.input())


def power(call: Call) -> Tensor:
    base, exponent = operand(call), call.input("ExponentTensor")
    return base.pow(exponent if base.is_floating_point() else exponent.long())


def parameterized_relu(call: Call) -> Tensor:
    x = call.input()
    return torch.where(x < 0, x * call.input("SlopeTensor"), x)


def cast(call: Call) -> Tensor:
    return call.input().to(torch_type(call["OutputTensor"]))


def quantize(call: Call) -> Tensor:
    zero_point = call.optional("ZeroPointTensor")
    limits = torch.iinfo(getattr(torch, call["OutputTensor"]["DataType"].lower()))
    steps = (call.input().float() / call.input("ScaleTensor")).round()
    return (steps if zero_point is None else steps + zero_point).clamp(limits.min, limits.max).long()


def dequantize(call: Call) -> Tensor:
    steps, zero_point = call.input().long(), call.optional("ZeroPointTensor")
    return (steps if zero_point is None else steps - zero_point).float() * call.input("ScaleTensor")


def unary(function: Callable[[Tensor], Tensor]) -> Operator:
    return lambda call: function(operand(call))


def binary(function: Callable[[Tensor, Tensor], Tensor]) -> Operator:
    return lambda call: activate(function(call.input("ATensor"), call.input("BTensor")), call.get("FusedActivation"))


def dividing(function: Callable[[Tensor, Tensor], Tensor]) -> Operator:
    """PyTorch raises an error, or traps, where DirectML leaves an integer quotient undefined."""

    def guarded(a: Tensor, b: Tensor) -> Tensor:
        if not a.is_floating_point():
            b = b.masked_fill((b == 0) | ((b == -1) & (a == torch.iinfo(a.dtype).min) & a.dtype.is_signed), 1)
        return function(a, b)

    return binary(guarded)


def activation(name: str) -> Operator:
    return lambda call: ACTIVATIONS[name](call.input(), call.desc)


SAME_NAME = "abs acos acosh asin asinh atan atanh ceil cos cosh erf exp floor log sign sin sinh sqrt tan tanh"

ELEMENT_WISE: dict[str, Operator] = {name.upper(): unary(getattr(torch, name)) for name in SAME_NAME.split()} | {
    "ADD": binary(torch.add),
    "ADD1": binary(torch.add),
    "ATAN_YX": binary(torch.atan2),
    "BIT_SHIFT_LEFT": binary(torch.bitwise_left_shift),
    "BIT_SHIFT_RIGHT": binary(torch.bitwise_right_shift),
    "CLIP": clip,
    "CLIP1": clip,
    "CLIP_GRAD": clip_gradient,
    "CLIP_GRAD1": clip_gradient,
    "CONSTANT_POW": lambda call: operand(call).pow(call["Exponent"]),
    "DEQUANTIZE_LINEAR": dequantize,
    "DIFFERENCE_SQUARE": binary(lambda a, b: (widened(a) - b).square()),
    "DIVIDE": dividing(lambda a, b: a.div(b, rounding_mode=None if a.is_floating_point() else "trunc")),
    "IDENTITY": unary(torch.clone),
    "IF": lambda call: torch.where(call.input("ConditionTensor") != 0, call.input("ATensor"), call.input("BTensor")),
    "IS_INFINITY": is_infinity,
    "IS_NAN": unary(torch.isnan),
    "LOGICAL_AND": binary(torch.logical_and),
    "LOGICAL_EQUALS": binary(torch.eq),
    "LOGICAL_GREATER_THAN": binary(torch.gt),
    "LOGICAL_GREATER_THAN_OR_EQUAL": binary(torch.ge),
    "LOGICAL_LESS_THAN": binary(torch.lt),
    "LOGICAL_LESS_THAN_OR_EQUAL": binary(torch.le),
    "LOGICAL_NOT": unary(torch.logical_not),
    "LOGICAL_OR": binary(torch.logical_or),
    "LOGICAL_XOR": binary(torch.logical_xor),
    "MAX": binary(torch.fmax),
    "MIN": binary(torch.fmin),
    "MODULUS_FLOOR": dividing(torch.remainder),
    "MODULUS_TRUNCATE": dividing(torch.fmod),
    "MULTIPLY": binary(torch.mul),
    "NEGATE": unary(torch.neg),
    "POW": power,
    "QUANTIZE_LINEAR": quantize,
    "RECIP": unary(torch.reciprocal),
    "ROUND": round_to_whole,
    "SUBTRACT": binary(torch.sub),
    "THRESHOLD": clip,
}

OPERATORS: dict[str, Operator] = {
    **{f"ELEMENT_WISE_{name}": operator for name, operator in ELEMENT_WISE.items()},
    **{f"ACTIVATION_{name}": activation(name) for name in ACTIVATIONS},
    "ACTIVATION_PARAMETERIZED_RELU": parameterized_relu,
    "ACTIVATION_RELU_GRAD": lambda call: torch.where(call.input() > 0, call.input("InputGradientTensor"), 0),
    "CAST": cast,
}
