"""Element-wise operators, activations and casts."""

import functools
import math
from typing import Any

import ml_dtypes
import numpy as np
from onnx import TensorProto, helper

from dmlref import functions as f
from dmlref.arrays import is_float
from dmlref.graph import Value

from ..dtypes import directml_type
from .node import MICROSOFT, Node, Result, Translation, refuse, translates

FUNCTIONS = {
    name: name.upper()
    for name in "Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor Log Round Sign Sin Sinh Sqrt Tan "
    "Tanh".split()
} | {"Neg": "NEGATE", "Reciprocal": "RECIP", "Not": "LOGICAL_NOT", "BitwiseNot": "BIT_NOT", "IsNaN": "IS_NAN"}

OPERATIONS = {
    "Add": "ADD",
    "Sub": "SUBTRACT",
    "Mul": "MULTIPLY",
    "Div": "DIVIDE",
    "Max": "MAX",
    "Min": "MIN",
    "And": "LOGICAL_AND",
    "Or": "LOGICAL_OR",
    "Xor": "LOGICAL_XOR",
    "Equal": "LOGICAL_EQUALS",
    "Greater": "LOGICAL_GREATER_THAN",
    "GreaterOrEqual": "LOGICAL_GREATER_THAN_OR_EQUAL",
    "Less": "LOGICAL_LESS_THAN",
    "LessOrEqual": "LOGICAL_LESS_THAN_OR_EQUAL",
    "BitwiseAnd": "BIT_AND",
    "BitwiseOr": "BIT_OR",
    "BitwiseXor": "BIT_XOR",
}

# DirectML's activation, and for each of its fields ONNX's attribute and default.
ACTIVATIONS: dict[str, tuple[str, dict[str, tuple[str, float]]]] = {
    "Celu": ("CELU", {"Alpha": ("alpha", 1)}),
    "Elu": ("ELU", {"Alpha": ("alpha", 1)}),
    "HardSigmoid": ("HARD_SIGMOID", {"Alpha": ("alpha", 0.2), "Beta": ("beta", 0.5)}),
    "HardSwish": ("HARD_SWISH", {"Alpha": ("", 1 / 6), "Beta": ("", 0.5)}),
    "LeakyRelu": ("LEAKY_RELU", {"Alpha": ("alpha", 0.01)}),
    "Relu": ("RELU", {}),
    "Selu": ("SCALED_ELU", {"Alpha": ("alpha", 1.67326319217681884765625), "Gamma": ("gamma", 1.0507010221481323)}),
    "Shrink": ("SHRINK", {"Bias": ("bias", 0), "Threshold": ("lambd", 0.5)}),
    "Sigmoid": ("SIGMOID", {}),
    "Softplus": ("SOFTPLUS", {"Steepness": ("", 1)}),
    "Softsign": ("SOFTSIGN", {}),
    "Swish": ("SWISH", {"SigmoidInputScale": ("alpha", 1)}),
    "ThresholdedRelu": ("THRESHOLDED_RELU", {"Alpha": ("alpha", 1)}),
}


def add(a: f.Operand, b: f.Operand) -> Value:
    return f.elementwise("ADD", a, b)


def multiply(a: f.Operand, b: f.Operand) -> Value:
    return f.elementwise("MULTIPLY", a, b)


def function(name: str) -> Translation:
    return lambda node: f.elementwise(name, node[0])


def operation(name: str) -> Translation:
    def translate(node: Node) -> Value:
        refuse(node.opset < 7 and node.get("axis") is not None, "broadcasting from an axis, as before opset 7")
        return functools.reduce(lambda a, b: f.elementwise(name, a, b), node.all())

    return translate


def activation(name: str, fields: dict[str, tuple[str, float]]) -> Translation:
    def translate(node: Node) -> Value:
        if name == "RELU" and not is_float(node[0].dtype):
            return f.elementwise("MAX", node[0], 0)
        return f.elementwise(f"ACTIVATION_{name}", node[0], **{key: node.get(*a) for key, a in fields.items()})

    return translate


for _op_type, _name in FUNCTIONS.items():
    translates(_op_type)(function(_name))
for _op_type, _name in OPERATIONS.items():
    translates(_op_type)(operation(_name))
for _op_type, _activation in ACTIVATIONS.items():
    translates(_op_type)(activation(*_activation))


@translates("Abs")
def absolute(node: Node) -> Value:
    return node[0] if node[0].dtype.startswith("U") else f.elementwise("ABS", node[0])


@translates("Sum", "Mean")
def sum_of_inputs(node: Node) -> Value:
    """A reduction, because the inputs may be added in any order."""
    shape = np.broadcast_shapes(*(x.shape for x in node.all()))
    stacked = f.concat([x.broadcast_to(shape).reshape([1, -1]) for x in node.all()], 0)
    return f.reduce("SUM" if node.proto.op_type == "Sum" else "AVERAGE", stacked, [0]).reshape(shape)


@translates("Pow")
def power(node: Node) -> Value:
    x, exponent = node.all()
    if is_float(x.dtype) and exponent.dtype in ("INT64", "UINT64"):
        exponent = f.cast(exponent, "FLOAT32")
    refuse(not is_float(x.dtype) and is_float(exponent.dtype), "an integer's power with an exponent of a float type")
    return f.elementwise("POW", x, exponent)


@translates("Mod")
def modulus(node: Node) -> Value:
    return f.elementwise("MODULUS_TRUNCATE" if node.get("fmod") else "MODULUS_FLOOR", *node.all())


@translates("BitShift")
def shift(node: Node) -> Value:
    return f.elementwise(f"BIT_SHIFT_{node.need('direction')}", *node.all())


@translates("IsInf")
def is_infinity(node: Node) -> Result:
    signs = (bool(node.get("detect_negative", 1)), bool(node.get("detect_positive", 1)))
    mode = {(True, True): "EITHER", (True, False): "NEGATIVE", (False, True): "POSITIVE"}.get(signs)
    return f.elementwise("IS_INFINITY", node[0], InfinityMode=mode) if mode else np.zeros(node.shape(), np.bool_)


@translates("Where")
def where(node: Node) -> Value:
    return f.where(node[0], node[1], node[2])


@translates("Clip")
def clip(node: Node) -> Value:
    """ONNX's upper bound wins over its lower one, unlike DirectML's."""
    x = node[0]
    if node.opset < 11:
        largest = float(np.finfo(np.float32).max)
        low, high = node.get("min", -largest), node.get("max", largest)
        return f.elementwise("CLIP", x, Min=min(low, high), Max=high)
    x = f.elementwise("MAX", x, node[1].reshape([])) if node.has(1) else x
    return f.elementwise("MIN", x, node[2].reshape([])) if node.has(2) else x


@translates("PRelu")
def parameterized_relu(node: Node) -> Value:
    refuse(node.opset < 7, "PRelu before opset 7")
    y: Value = node.graph.op("ACTIVATION_PARAMETERIZED_RELU", InputTensor=node[0], SlopeTensor=node[1])
    return y


def tanh_gelu(x: Value) -> Value:
    inner = multiply(x, f.scaled(multiply(x, x), 0.044715 * math.sqrt(2 / math.pi), math.sqrt(2 / math.pi)))
    return multiply(x, f.scaled(f.elementwise("TANH", inner), 0.5, 0.5))


@translates("Gelu")
def gelu(node: Node) -> Value:
    return tanh_gelu(node[0]) if node.get("approximate") == "tanh" else f.elementwise("ACTIVATION_GELU", node[0])


@translates("Gelu", "BiasGelu", "FastGelu", domain=MICROSOFT)
def gelu_with_bias(node: Node) -> Value:
    x = add(node[0], node[1]) if node.has(1) else node[0]
    return tanh_gelu(x) if node.proto.op_type == "FastGelu" else f.elementwise("ACTIVATION_GELU", x)


translates("QuickGelu", domain=MICROSOFT)(activation("SWISH", {"SigmoidInputScale": ("alpha", 1.702)}))


@translates("Cast", "CastLike")
def cast(node: Node) -> Value:
    x, to = node.widened(0), node.get("to")
    if to is None:
        target = node.tensor(1).dtype
    else:
        target = helper.tensor_dtype_to_np_dtype(TensorProto.DataType.Value(to) if isinstance(to, str) else to)
    if target == np.bool_:
        refuse(x.dtype == "FLOAT64", "a comparison of float64")
        return f.elementwise("LOGICAL_NOT", f.elementwise("LOGICAL_EQUALS", x, 0))
    dtype = directml_type(target)
    refuse("INT4" in dtype, "a cast to 4-bit integers")
    return f.cast(saturated(x, target) if node.get("saturate", 1) else x, dtype)


def saturated(x: Value, target: np.dtype[Any]) -> Value:
    """ONNX's conversions to float8 stop at the largest number."""
    if not target.name.startswith("float8"):
        return x
    largest = float(ml_dtypes.finfo(target).max)
    x = f.cast(x, "FLOAT32")
    return f.where(f.elementwise("IS_NAN", x), x, f.elementwise("CLIP", x, Min=-largest, Max=largest))


@translates("Dropout")
def dropout(node: Node) -> list[Result]:
    refuse(node.number(2) and node.number(1, default=0.5) != 0, "random numbers")
    return [node.tensor(0), np.ones(node.shape(), np.bool_)] if node.opset >= 12 else [node.tensor(0)]
