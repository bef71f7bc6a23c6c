"""Element-wise operators and activations."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .writer import TRANSLATIONS, Operation, Translation, Value, Writer, is_float, require, translates

SAME_FUNCTION = {
    name.upper(): name
    for name in "Identity Abs Acos Asin Atan Ceil Cos Exp Floor Log Sin Sqrt Tan Sign Erf Sinh Cosh Tanh Asinh Acosh "
    "Atanh".split()
} | {"RECIP": "Reciprocal", "NEGATE": "Neg", "IS_NAN": "IsNaN", "BIT_NOT": "BitwiseNot"}

SAME_BINARY: dict[str, tuple[str, dict[str, Any]]] = {
    "ADD": ("Add", {}),
    "ADD1": ("Add", {}),
    "SUBTRACT": ("Sub", {}),
    "MULTIPLY": ("Mul", {}),
    "DIVIDE": ("Div", {}),
    "MAX": ("Max", {}),
    "MIN": ("Min", {}),
    "MEAN": ("Mean", {}),
    "LOGICAL_EQUALS": ("Equal", {}),
    "LOGICAL_GREATER_THAN": ("Greater", {}),
    "LOGICAL_LESS_THAN": ("Less", {}),
    "LOGICAL_GREATER_THAN_OR_EQUAL": ("GreaterOrEqual", {}),
    "LOGICAL_LESS_THAN_OR_EQUAL": ("LessOrEqual", {}),
    "BIT_AND": ("BitwiseAnd", {}),
    "BIT_OR": ("BitwiseOr", {}),
    "BIT_XOR": ("BitwiseXor", {}),
    "BIT_SHIFT_LEFT": ("BitShift", {"direction": "LEFT"}),
    "BIT_SHIFT_RIGHT": ("BitShift", {"direction": "RIGHT"}),
    "MODULUS_TRUNCATE": ("Mod", {"fmod": 1}),
}

# ONNX's operator, and the fields that are its attributes of the same name.
SAME_ACTIVATION = {
    "ACTIVATION_ELU": ("Elu", "Alpha"),
    "ACTIVATION_CELU": ("Celu", "Alpha"),
    "ACTIVATION_GELU": ("Gelu",),
    "ACTIVATION_HARD_SIGMOID": ("HardSigmoid", "Alpha", "Beta"),
    "ACTIVATION_IDENTITY": ("Identity",),
    "ACTIVATION_LEAKY_RELU": ("LeakyRelu", "Alpha"),
    "ACTIVATION_RELU": ("Relu",),
    "ACTIVATION_SCALED_ELU": ("Selu", "Alpha", "Gamma"),
    "ACTIVATION_SIGMOID": ("Sigmoid",),
    "ACTIVATION_SOFTSIGN": ("Softsign",),
    "ACTIVATION_TANH": ("Tanh",),
    "ACTIVATION_THRESHOLDED_RELU": ("ThresholdedRelu", "Alpha"),
}


def scaled_input(w: Writer, op: Operation) -> Value:
    x, scale_bias = op.input(), op.get("ScaleBias")
    if not scale_bias:
        return x
    require(is_float(x.dtype), "scale and bias of integers")
    return w.op("Add", w.op("Mul", w.wide(x), float(scale_bias["Scale"])), float(scale_bias["Bias"]))


def operands(op: Operation) -> tuple[Value, Value]:
    return op.compact("ATensor"), op.compact("BTensor")


def scalar(value: Any, dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
    """A FLOAT or a DML_SCALAR_UNION as DirectML converts it to a tensor's type."""
    if isinstance(value, dict):
        require("Bytes" in value, "form for this scalar")
        return np.frombuffer(bytes(value["Bytes"]).ljust(8, b"\0"), dtype, 1).reshape(())
    if is_float(dtype):
        with np.errstate(over="ignore"):
            return np.array(float(value)).astype(dtype)
    limits = np.iinfo(dtype)
    number = float(value) if isinstance(value, str) and not value.lstrip("-").isdigit() else int(value)
    return np.array(0 if number != number else min(max(number, limits.min), limits.max), dtype)


def same_function(op_type: str) -> Translation:
    return lambda w, op: w.op(op_type, scaled_input(w, op))


def same_binary(op_type: str, attributes: dict[str, Any]) -> Translation:
    return lambda w, op: fused(w, op, w.op(op_type, *operands(op), **attributes))


def logical(op_type: str, *fields: str) -> Translation:
    return lambda w, op: w.op(op_type, *(w.cast(op.compact(field), np.bool_) for field in fields))


TRANSLATIONS.update({f"ELEMENT_WISE_{name}": same_function(op_type) for name, op_type in SAME_FUNCTION.items()})
TRANSLATIONS.update({f"ELEMENT_WISE_{name}": same_binary(*node) for name, node in SAME_BINARY.items()})
TRANSLATIONS.update(
    {f"ELEMENT_WISE_LOGICAL_{t.upper()}": logical(t, "ATensor", "BTensor") for t in ("And", "Or", "Xor")}
)
TRANSLATIONS["ELEMENT_WISE_LOGICAL_NOT"] = logical("Not", "InputTensor")


@translates("CAST")
def cast(w: Writer, op: Operation) -> Value:
    return w.cast(op.input(), op.dtype())


@translates("ELEMENT_WISE_CLIP", "ELEMENT_WISE_CLIP1", "ELEMENT_WISE_THRESHOLD")
def clip_input(w: Writer, op: Operation) -> Value:
    return clip(w, scaled_input(w, op), op.desc, op.dtype())


def clip(w: Writer, x: Value, fields: dict[str, Any], dtype: np.dtype[Any]) -> Value:
    low = scalar(fields["Min"], dtype).astype(x.dtype)
    if "Max" not in fields:
        return w.op("Max", x, low)
    # Where the bounds cross, DirectML's Min wins and ONNX's max.
    return w.op("Clip", x, low, np.asarray(np.maximum(low, scalar(fields["Max"], dtype).astype(x.dtype))))


@translates("ELEMENT_WISE_POW")
def power(w: Writer, op: Operation) -> Value:
    x, exponent = scaled_input(w, op), op.compact("ExponentTensor")
    require(is_float(x.dtype) or not is_float(exponent.dtype), "rule for rounding an integer's fractional power")
    return w.op("Pow", x, exponent)


@translates("ELEMENT_WISE_CONSTANT_POW")
def constant_power(w: Writer, op: Operation) -> Value:
    return w.op("Pow", scaled_input(w, op), np.array(op.number("Exponent"), np.float32))


@translates("ELEMENT_WISE_MODULUS_FLOOR")
def modulus_floor(w: Writer, op: Operation) -> Value:
    require(not is_float(op.dtype()), "floored modulus of floats")
    return w.op("Mod", *operands(op))


@translates("ELEMENT_WISE_DIFFERENCE_SQUARE")
def difference_square(w: Writer, op: Operation) -> Value:
    difference = w.op("Sub", *map(w.wide, operands(op)))
    return w.op("Mul", difference, difference)


@translates("ELEMENT_WISE_ROUND")
def round_to_even(w: Writer, op: Operation) -> Value:
    require(op["RoundingMode"] == "HALVES_TO_NEAREST_EVEN", "such rounding mode")
    return w.op("Round", op.input())


@translates("ELEMENT_WISE_IS_INFINITY")
def is_infinity(w: Writer, op: Operation) -> Value:
    mode = op["InfinityMode"]
    return w.op("IsInf", op.input(), detect_negative=int(mode != "POSITIVE"), detect_positive=int(mode != "NEGATIVE"))


@translates("ELEMENT_WISE_IF")
def select(w: Writer, op: Operation) -> Value:
    return w.op("Where", w.cast(op.compact("ConditionTensor"), np.bool_), *operands(op))


@translates("ACTIVATION_PARAMETERIZED_RELU")
def parameterized_relu(w: Writer, op: Operation) -> Value:
    return w.op("PRelu", op.input(), op.compact("SlopeTensor"))


@translates("VALUE_SCALE_2D")
def value_scale(w: Writer, op: Operation) -> Value:
    bias = np.array([float(value) for value in op["Bias"]], np.float32).reshape(-1, 1, 1)
    return w.op("Add", w.op("Mul", w.wide(op.input()), op.number("Scale")), bias)


def _between_scales(w: Writer, op_type: str, x: Value, inner: float, outer: float) -> Value:
    if inner == outer == 1:
        return w.op(op_type, x)
    return w.op("Mul", w.op(op_type, w.op("Mul", w.wide(x), inner)), outer)


def _hard_swish(w: Writer, x: Value, f: dict[str, float]) -> Value:
    if (np.float32(f["Alpha"]), f["Beta"]) == (np.float32(1 / 6), 0.5):
        return w.op("HardSwish", x)
    x = w.wide(x)
    return w.op("Mul", x, w.op("HardSigmoid", x, alpha=f["Alpha"], beta=f["Beta"]))


def _swish(w: Writer, x: Value, f: dict[str, float]) -> Value:
    x = w.wide(x)
    return w.op("Mul", x, w.op("Sigmoid", w.op("Mul", x, f["SigmoidInputScale"])))


def _shrink(w: Writer, x: Value, f: dict[str, float]) -> Value:
    require(is_float(x.dtype), "rule for shrinking integers by a float")
    return w.op("Shrink", x, bias=f["Bias"], lambd=f["Threshold"])


FORMULAS: dict[str, Callable[[Writer, Value, dict[str, float]], Value]] = {
    "ACTIVATION_LINEAR": lambda w, x, f: w.op("Add", w.op("Mul", w.wide(x), f["Alpha"]), f["Beta"]),
    "ACTIVATION_SCALED_TANH": lambda w, x, f: _between_scales(w, "Tanh", x, f["Beta"], f["Alpha"]),
    "ACTIVATION_PARAMETRIC_SOFTPLUS": lambda w, x, f: _between_scales(w, "Softplus", x, f["Beta"], f["Alpha"]),
    "ACTIVATION_SOFTPLUS": lambda w, x, f: _between_scales(w, "Softplus", x, f["Steepness"], 1 / f["Steepness"]),
    "ACTIVATION_HARD_SWISH": _hard_swish,
    "ACTIVATION_SWISH": _swish,
    "ACTIVATION_SHRINK": _shrink,
}


def activate(w: Writer, name: str, x: Value, fields: dict[str, Any]) -> Value:
    if name in SAME_ACTIVATION:
        op_type, *attributes = SAME_ACTIVATION[name]
        return w.op(op_type, x, **{field.lower(): float(fields[field]) for field in attributes})
    if name in FORMULAS:
        numbers = {key: float(value) for key, value in fields.items() if key != "Type" and "Tensor" not in key}
        return FORMULAS[name](w, x, numbers)
    if name == "ELEMENT_WISE_CLIP":
        require(not fields.get("ScaleBias"), "fused scale and bias")
        return clip(w, x, fields, x.dtype)
    return along_axes(w, "Softmax", x, fields.get("Axes", [len(x.shape) - 1]))


def activation(name: str) -> Translation:
    return lambda w, op: activate(w, name, op.input(), op.desc)


TRANSLATIONS.update({name: activation(name) for name in (*SAME_ACTIVATION, *FORMULAS)})


def operator_name(fields: dict[str, Any]) -> str:
    return str(fields["Type"]).removeprefix("DML_OPERATOR_")


def fused(w: Writer, op: Operation, x: Value) -> Value:
    """The desc's FusedActivation as a node of its own, which the backend may fuse again."""
    fields = op.get("FusedActivation")
    return activate(w, operator_name(fields), x, fields) if fields else x


def with_axes_last(w: Writer, x: Value, axes: list[int]) -> tuple[Value, list[int]]:
    """`x` with the axes moved to its end and merged into one, and the order that this gave its axes."""
    kept = [axis for axis in range(len(x.shape)) if axis not in axes]
    order = kept + sorted(axes)
    group = int(np.prod([x.shape[axis] for axis in axes]))
    return w.reshape(w.transpose(x, order), [*(x.shape[axis] for axis in kept), group]), order


def along_axes(w: Writer, op_type: str, x: Value, axes: list[int], *operands: Any, **attributes: Any) -> Value:
    """A node that has one `axis` and keeps the shape, over several axes."""
    if len(axes) == 1 and not operands:
        return w.op(op_type, x, axis=axes[0], **attributes)
    lines, order = with_axes_last(w, x, axes)
    y = w.reshape(w.op(op_type, lines, *operands, axis=-1, **attributes), [x.shape[axis] for axis in order])
    return w.transpose(y, [order.index(axis) for axis in range(len(order))])
