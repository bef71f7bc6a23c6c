"""Workloads of the operators that work on each element alone."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from catalog import Input, Workload, nhwc, workload
from torch.nn import functional as f

ROWS = Input([2048, 768])
INTEGERS = ROWS.but(type="INT32")
BYTES = ROWS.but(type="UINT8")
FLAGS = BYTES.but(below=2, twin_type=torch.bool)
IMAGE = Input([8, 64, 56, 56])
PIXELS = nhwc(IMAGE.sizes)

SAME_NAME = "ABS ACOS ASIN ASINH ATAN ATANH CEIL COS COSH ERF EXP FLOOR LOG SIGN SIN SINH SQRT TAN TANH"
UNARY: dict[str, tuple[Callable[..., Any], dict[str, Any]]] = {
    **{f"ELEMENT_WISE_{name}": (getattr(torch, name.lower()), {}) for name in SAME_NAME.split()},
    "ELEMENT_WISE_IDENTITY": (torch.clone, {}),
    "ELEMENT_WISE_ACOSH": (lambda x: (x + 1).acosh_(), {"ScaleBias": {"Scale": 1, "Bias": 1}}),
    "ELEMENT_WISE_RECIP": (torch.reciprocal, {}),
    "ELEMENT_WISE_NEGATE": (torch.neg, {}),
    "ELEMENT_WISE_ROUND": (torch.round, {"RoundingMode": "HALVES_TO_NEAREST_EVEN"}),
    "ELEMENT_WISE_CLIP1": (lambda x: x.clamp(0, 0.5), {"MinMaxDataType": "FLOAT32", "Min": 0, "Max": 0.5}),
    "ELEMENT_WISE_THRESHOLD": (lambda x: x.clamp(min=0.5), {"Min": 0.5}),
    "ACTIVATION_IDENTITY": (torch.clone, {}),
    "ACTIVATION_CELU": (f.celu, {"Alpha": 1}),
    "ACTIVATION_ELU": (f.elu, {"Alpha": 1}),
    "ACTIVATION_GELU": (f.gelu, {}),
    "ACTIVATION_HARD_SIGMOID": (f.hardsigmoid, {"Alpha": 1 / 6, "Beta": 0.5}),
    "ACTIVATION_HARD_SWISH": (f.hardswish, {"Alpha": 1 / 6, "Beta": 0.5}),
    "ACTIVATION_LEAKY_RELU": (f.leaky_relu, {"Alpha": 0.01}),
    "ACTIVATION_LINEAR": (lambda x: torch.add(torch.tensor(1.0), x, alpha=2), {"Alpha": 2, "Beta": 1}),
    "ACTIVATION_PARAMETRIC_SOFTPLUS": (lambda x: f.softplus(x, 2), {"Alpha": 0.5, "Beta": 2}),
    "ACTIVATION_RELU": (f.relu, {}),
    "ACTIVATION_SCALED_ELU": (f.selu, {"Alpha": 1.6733, "Gamma": 1.0507}),
    "ACTIVATION_SCALED_TANH": (lambda x: (x * 0.5).tanh_().mul_(2), {"Alpha": 2, "Beta": 0.5}),
    "ACTIVATION_SHRINK": (f.softshrink, {"Bias": 0.5, "Threshold": 0.5}),
    "ACTIVATION_SIGMOID": (torch.sigmoid, {}),
    "ACTIVATION_SOFTPLUS": (f.softplus, {"Steepness": 1}),
    "ACTIVATION_SOFTSIGN": (f.softsign, {}),
    "ACTIVATION_SWISH": (f.silu, {"SigmoidInputScale": 1}),
    "ACTIVATION_THRESHOLDED_RELU": (lambda x: f.threshold(x, 0.5, 0), {"Alpha": 0.5}),
}
ARITHMETIC = {
    "ADD": torch.add,
    "SUBTRACT": torch.sub,
    "MULTIPLY": torch.mul,
    "DIVIDE": torch.div,
    "MAX": torch.maximum,
    "MIN": torch.minimum,
    "MEAN": lambda a, b: torch.lerp(a, b, 0.5),
    "DIFFERENCE_SQUARE": lambda a, b: f.mse_loss(a, b, reduction="none"),
    "MODULUS_TRUNCATE": torch.fmod,
    "MODULUS_FLOOR": torch.remainder,
    "ATAN_YX": torch.atan2,
}
COMPARISONS = {
    "EQUALS": torch.eq,
    "GREATER_THAN": torch.gt,
    "GREATER_THAN_OR_EQUAL": torch.ge,
    "LESS_THAN": torch.lt,
    "LESS_THAN_OR_EQUAL": torch.le,
}


def unary() -> Iterator[Workload]:
    for operator, (twin, fields) in UNARY.items():
        x = ROWS.but(signed=operator.startswith("ACTIVATION"))
        yield workload(operator, "", twin, Input=x, Output=x.output(), **fields)
    yield workload("ACTIVATION_TANH", "as an activation", torch.tanh, Input=ROWS, Output=ROWS.output())
    for operator in ("ELEMENT_WISE_EXP", "ACTIVATION_GELU", "ACTIVATION_RELU", "ACTIVATION_SWISH"):
        twin, fields = UNARY[operator]
        yield workload(operator, "NHWC", twin, Input=PIXELS, Output=PIXELS.output(), **fields)
    yield workload("ELEMENT_WISE_ABS", "int32", torch.abs, Input=INTEGERS, Output=INTEGERS.output())
    for exponent in (2, 3, 1.7):
        power = {"Input": ROWS, "Output": ROWS.output(), "Exponent": exponent}
        yield workload("ELEMENT_WISE_CONSTANT_POW", str(exponent), lambda x, y=exponent: x**y, **power)
    flags = ROWS.output(type="UINT8")
    yield workload("ELEMENT_WISE_IS_NAN", "", torch.isnan, Input=ROWS, Output=flags)
    yield workload("ELEMENT_WISE_IS_INFINITY", "", torch.isinf, Input=ROWS, Output=flags, InfinityMode="EITHER")
    yield workload("ELEMENT_WISE_LOGICAL_NOT", "", torch.logical_not, Input=FLAGS, Output=flags)
    yield workload("ELEMENT_WISE_BIT_NOT", "int32", torch.bitwise_not, Input=INTEGERS, Output=INTEGERS.output())
    counts = torch.tensor([number.bit_count() for number in range(256)], dtype=torch.int32)
    look_up = lambda x: counts.index_select(0, x.flatten())  # noqa: E731
    yield workload("ELEMENT_WISE_BIT_COUNT", "int32", look_up, Input=INTEGERS, Output=ROWS.output(type="UINT32"))
    photo = Input([8, 3, 224, 224])
    scaled = {"Input": photo, "Output": photo.output(), "Scale": 2, "Bias": [1, 2, 3]}
    yield workload("VALUE_SCALE_2D", "", lambda x: torch.add(torch.ones(3, 1, 1), x, alpha=2), **scaled)


def casts() -> Iterator[Workload]:
    pairs = "FLOAT32>FLOAT16 FLOAT16>FLOAT32 FLOAT32>INT32 INT32>FLOAT32 FLOAT32>UINT8 UINT8>FLOAT32 INT64>INT32"
    for pair in [*pairs.split(), "INT64>FLOAT32", "INT8>FLOAT16"]:
        source, target = pair.split(">")
        x = ROWS.but(type=source, twin_type=getattr(torch, source.lower()))
        twin = partial(torch.Tensor.to, dtype=getattr(torch, target.lower()))
        yield workload("CAST", pair.lower().replace(">", " to "), twin, Input=x, Output=x.output(type=target))


def binary() -> Iterator[Workload]:
    def pair(name: str, variant: str, twin: Callable[..., Any], a: Input, b: Input, type: str = "") -> Workload:
        return workload(f"ELEMENT_WISE_{name}", variant, twin, A=a, B=b, Output=a.output(type=type))

    for name, twin in ARITHMETIC.items():
        yield pair(name, "", twin, ROWS, ROWS)
    tiny = Input([524288, 3])
    for variant, a, b in (
        ("uint8", BYTES, BYTES),
        ("int32", INTEGERS, INTEGERS),
        ("int64", ROWS.but(type="INT64"), ROWS.but(type="INT64")),
        ("a column", ROWS, ROWS.but(strides=[1, 0])),
        ("rows of 3", tiny, tiny.but(strides=[0, 1])),
        ("per channel", IMAGE, IMAGE.but(strides=[0, 1, 0, 0])),
        ("per channel, NHWC", PIXELS, IMAGE.but(strides=[0, 1, 0, 0])),
        ("per channel, 7x7", Input([16, 2048, 7, 7]), Input([16, 2048, 7, 7], strides=[0, 1, 0, 0])),
    ):
        yield pair("MULTIPLY", variant, torch.mul, a, b)
    for variant, x in (("uint8", BYTES), ("int32", INTEGERS)):
        yield pair("MAX", variant, torch.maximum, x, x)
        limits = {"MinMaxDataType": x.type, "Min": 3, "Max": 50}
        yield workload("ELEMENT_WISE_CLIP1", variant, lambda x: x.clamp(3, 50), Input=x, Output=x.output(), **limits)
    yield pair("DIVIDE", "int32", lambda a, b: a.div(b, rounding_mode="trunc"), INTEGERS, INTEGERS)
    for name, twin in COMPARISONS.items():
        yield pair(f"LOGICAL_{name}", "", twin, ROWS, ROWS, "UINT8")
    yield pair("LOGICAL_EQUALS", "int32", torch.eq, INTEGERS, INTEGERS, "UINT8")
    words = ROWS.but(type="UINT32", below=16)
    for name in ("AND", "OR", "XOR"):
        yield pair(f"LOGICAL_{name}", "", getattr(torch, f"logical_{name.lower()}"), FLAGS, FLAGS)
        yield pair(f"BIT_{name}", "int32", getattr(torch, f"bitwise_{name.lower()}"), INTEGERS, INTEGERS)
    yield pair("BIT_SHIFT_LEFT", "uint32", torch.bitwise_left_shift, words, words)
    yield pair("BIT_SHIFT_RIGHT", "uint32", torch.bitwise_right_shift, words, words)

    y = ROWS.output()
    relu = {"Type": "ACTIVATION_RELU"}
    yield workload(
        "ELEMENT_WISE_ADD1", "", lambda a, b: (a + b).relu_(), A=ROWS, B=ROWS, Output=y, FusedActivation=relu
    )
    yield workload("ELEMENT_WISE_POW", "", torch.pow, Input=ROWS, Exponent=ROWS, Output=y)
    two = ROWS.but(strides=[0, 0], values=(2,))
    yield workload("ELEMENT_WISE_POW", "by a broadcast 2", lambda x, _: x**2, Input=ROWS, Exponent=two, Output=y)
    yield workload("ELEMENT_WISE_IF", "", torch.where, Condition=FLAGS, A=ROWS, B=ROWS, Output=y)
    slopes = {"Input": IMAGE, "Slope": IMAGE.but(strides=[0, 1, 0, 0]), "Output": IMAGE.output()}
    yield workload("ACTIVATION_PARAMETERIZED_RELU", "", lambda x, slope: f.prelu(x, slope[0, :, 0, 0]), **slopes)


def training() -> Iterator[Workload]:
    aten = torch.ops.aten
    gradients = {"Input": ROWS, "InputGradient": ROWS, "OutputGradient": ROWS.output()}
    yield workload("ACTIVATION_RELU_GRAD", "", lambda x, dy: aten.threshold_backward(dy, x, 0), **gradients)
    limits = {"MinMaxDataType": "FLOAT32", "Min": 0, "Max": 0.5}
    yield workload(
        "ELEMENT_WISE_CLIP_GRAD1", "", lambda x, dy: aten.hardtanh_backward(dy, x, 0, 0.5), **gradients, **limits
    )

    def adam(parameters: torch.Tensor, *others: torch.Tensor) -> Callable[[], Any]:
        parameters.grad = others[2]
        return torch.optim.Adam([parameters], fused=True).step

    states = ("Parameters", "FirstMoment", "SecondMoment")
    yield workload(
        "ADAM_OPTIMIZER",
        "",
        adam,
        **{f"Input{name}": ROWS for name in states},
        Gradient=ROWS,
        TrainingStep=Input([1, 1], "UINT32"),
        **{f"Output{name}": ROWS.output() for name in states},
        **{"LearningRate": 1e-3, "Beta1": 0.9, "Beta2": 0.999, "Epsilon": 1e-8},
    )


def quantization() -> Iterator[Workload]:
    def quantize(x: torch.Tensor, scale: torch.Tensor, zero: torch.Tensor) -> torch.Tensor:
        return (x / scale).round_().add_(zero).clamp_(0, 255).to(torch.uint8)

    def dequantize(x: torch.Tensor, scale: torch.Tensor, zero: torch.Tensor) -> torch.Tensor:
        return x.float().sub_(zero).mul_(scale)

    def in_blocks(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda x, scale, zero: function(x.view(2048, 24, 32), scale[..., None], zero[..., None])

    for variant, strides in (("", [0, 0]), ("per row", [1, 0])):
        zero = BYTES.but(strides=strides, twin_type=torch.float32)
        parameters = {"Scale": ROWS.but(strides=strides), "ZeroPoint": zero}
        yield workload(
            "ELEMENT_WISE_QUANTIZE_LINEAR", variant, quantize, Input=ROWS, **parameters, Output=BYTES.output()
        )
        yield workload(
            "ELEMENT_WISE_DEQUANTIZE_LINEAR", variant, dequantize, Input=BYTES, **parameters, Output=ROWS.output()
        )
    for name in ("INT8", "UINT4"):
        q = ROWS.but(type=name)
        zero = Input([2048, 24], name, twin_type=torch.float32)
        blocks = {"QuantizationType": "SCALE_ZERO_POINT", "Quantization": [Input([2048, 24]), zero]}
        variant = f"{name.lower()} in blocks of 32"
        yield workload("QUANTIZE", variant, in_blocks(quantize), Input=ROWS, **blocks, Output=q.output())
        yield workload("DEQUANTIZE", variant, in_blocks(dequantize), Input=q, **blocks, Output=ROWS.output())
    scale, zero = Input([1, 1]), Input([1, 1], "UINT8", twin_type=torch.float32)
    yield workload(
        "DYNAMIC_QUANTIZE_LINEAR",
        "",
        lambda x: torch.quantize_per_tensor_dynamic(x, torch.quint8, False),
        **{"Input": ROWS, "Output": BYTES.output(), "OutputScale": scale.output(), "OutputZeroPoint": zero.output()},
    )
    yield workload(
        "ELEMENT_WISE_QUANTIZED_LINEAR_ADD",
        "",
        lambda a, sa, za, b, sb, zb, s, z: quantize(dequantize(a, sa, za).add_(dequantize(b, sb, zb)), s, z),
        **{"A": BYTES, "AScale": scale, "AZeroPoint": zero, "B": BYTES, "BScale": scale, "BZeroPoint": zero},
        **{"OutputScale": scale, "OutputZeroPoint": zero, "Output": BYTES.output()},
    )


def workloads() -> list[Workload]:
    return [*unary(), *casts(), *binary(), *training(), *quantization()]
