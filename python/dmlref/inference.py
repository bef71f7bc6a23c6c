"""What a desc need not say: the usual values of fields, and the sizes and types of outputs.

Nothing here validates. The library does that, so a wrong guess is refused and never judged.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .arrays import Json, Shape

# A desc whose inputs are objects with `shape` and `dtype`.
Fields = dict[str, Any]

DEFAULTS: Fields = {
    "Antialiased": False,
    "AxisDirection": "INCREASING",
    "BatchDimensionCount": 0,
    "ClipThreshold": 0,
    "CoupleInputForget": False,
    "Direction": "FORWARD",
    "GroupCount": 1,
    "HasExclusiveProduct": False,
    "HasExclusiveSum": False,
    "IncludePadding": False,
    "InfinityMode": "EITHER",
    "MaskFilterValue": -math.inf,
    "MaskType": "NONE",
    "Mode": "CROSS_CORRELATION",
    "NormalizeVariance": True,
    "PaddingMode": "CONSTANT",
    "PaddingValue": 0,
    "RoundingDirection": "DECREASING",
    "RoundingMode": "HALVES_TO_NEAREST_EVEN",
    "SigmoidInputScale": 1,
    "Spatial": True,
    "Steepness": 1,
    "TransA": "NONE",
    "TransB": "NONE",
    "Type": "PHILOX_4X32_10",
    "UseClipThreshold": False,
    "UseMean": True,
    "UseVariance": True,
}
DEFAULTS_BY_OPERATOR: dict[str, Fields] = {"GEMM": {"Alpha": 1, "Beta": 1}, "TOP_K1": {"AxisDirection": "DECREASING"}}
DEFAULTS_PER_AXIS = {
    "Dilations": 1,
    "EndPadding": 0,
    "InputPixelOffsets": 0.5,
    "InputWindowStrides": 1,
    "OutputPadding": 0,
    "OutputPixelOffsets": -0.5,
    "StartPadding": 0,
    "Strides": 1,
}
# The tensor whose rank a field is, unless it is given.
RANKS = {
    "IndexDimensions": "IndicesTensor",
    "IndicesDimensionCount": "IndicesTensor",
    "InputDimensionCount": "InputTensor",
}


def fill_defaults(entry: Json, desc: Fields, rank: int) -> None:
    """`rank` is that of the first input."""
    names = [field["name"] for field in entry["fields"]]
    is_spatial = any(name in names for name in ("WindowSize", "WindowSizes", "FilterTensor"))
    axes = len(desc["WindowSizes"]) if "WindowSizes" in desc else rank - 2 if is_spatial else rank
    defaults = DEFAULTS | DEFAULTS_BY_OPERATOR.get(entry["name"], {})
    for name in names:
        if name in desc:
            continue
        if name in defaults:
            desc[name] = defaults[name]
        elif name in DEFAULTS_PER_AXIS:
            desc[name] = [DEFAULTS_PER_AXIS[name]] * axes
        elif name in RANKS:
            desc[name] = len(desc[RANKS[name]].shape)
        elif name == "QuantizationType":
            desc[name] = "SCALE" if len(desc["QuantizationTensors"]) == 1 else "SCALE_ZERO_POINT"


def replaced(shape: Sequence[int], axes: Sequence[int], size: int) -> Shape:
    return tuple(size if axis in axes else old for axis, old in enumerate(shape))


def window_counts(desc: Fields, sizes: Sequence[int], window: Sequence[int]) -> Shape:
    dilations = desc.get("Dilations", [1] * len(window))
    axes = zip(sizes, window, desc["Strides"], dilations, desc["StartPadding"], desc["EndPadding"], strict=True)
    return tuple((size + start + end - (taps - 1) * gap - 1) // step + 1 for size, taps, step, gap, start, end in axes)


def product(desc: Fields) -> Shape:
    a, b = desc["ATensor"].shape, desc["BTensor"].shape
    rows, columns = (
        a[-1 if desc.get("TransA") == "TRANSPOSE" else -2],
        b[-2 if desc.get("TransB") == "TRANSPOSE" else -1],
    )
    return (*np.broadcast_shapes(a[:-2], b[:-2]), rows, columns)


def convolution(desc: Fields) -> Shape:
    x, weights = desc["InputTensor"].shape, desc["FilterTensor"].shape
    if desc.get("Direction") == "BACKWARD":
        geometry = (desc[name] for name in ("Strides", "Dilations", "StartPadding", "EndPadding"))
        axes = zip(x[2:], weights[2:], *geometry, strict=True)
        sizes = tuple(
            (size - 1) * step + (taps - 1) * gap + 1 - start - end for size, taps, step, gap, start, end in axes
        )
        channels = weights[1] * desc["GroupCount"]
    else:
        sizes, channels = window_counts(desc, x[2:], weights[2:]), weights[0]
    return (x[0], channels, *map(sum, zip(sizes, desc.get("OutputPadding", [0] * len(sizes)), strict=True)))


def pooling(desc: Fields) -> Shape:
    x = desc["InputTensor"].shape
    return (*x[:2], *window_counts(desc, x[2:], desc["WindowSize"]))


def unfold(desc: Fields) -> Shape:
    x, window = desc["InputTensor"].shape, desc["WindowSizes"]
    return (x[0], x[1] * math.prod(window), math.prod(window_counts(desc, x[2:], window)))


def regions(desc: Fields) -> Shape:
    size = desc["PooledSize"]
    return (desc["ROITensor"].shape[-2], desc["InputTensor"].shape[1], size["Height"], size["Width"])


def upsample(desc: Fields) -> Shape:
    *others, height, width = desc["InputTensor"].shape
    return (*others, height * desc["ScaleSize"]["Height"], width * desc["ScaleSize"]["Width"])


def depth_to_space(desc: Fields) -> Shape:
    (batch, channels, height, width), block = desc["InputTensor"].shape, desc["BlockSize"]
    return (batch, channels // block**2, height * block, width * block)


def space_to_depth(desc: Fields) -> Shape:
    (batch, channels, height, width), block = desc["InputTensor"].shape, desc["BlockSize"]
    return (batch, channels * block**2, height // block, width // block)


def join(desc: Fields) -> Shape:
    parts = desc["InputTensors"]
    return replaced(parts[0].shape, [desc["Axis"]], sum(part.shape[desc["Axis"]] for part in parts))


def without_spare_ones(desc: Fields, shape: Shape) -> Shape:
    """A gather's output has the rank of its inputs, where it can."""
    while len(shape) > max(len(desc["InputTensor"].shape), len(desc["IndicesTensor"].shape)) and shape[0] == 1:
        shape = shape[1:]
    return shape


def last(shape: Shape, count: int) -> Shape:
    return shape[len(shape) - count :]


def gather(desc: Fields) -> Shape:
    x, axis = desc["InputTensor"].shape, desc["Axis"]
    return without_spare_ones(
        desc, (*x[:axis], *last(desc["IndicesTensor"].shape, desc["IndexDimensions"]), *x[axis + 1 :])
    )


def gather_tuples(desc: Fields) -> Shape:
    x = last(desc["InputTensor"].shape, desc["InputDimensionCount"])
    *tuples, length = last(desc["IndicesTensor"].shape, desc["IndicesDimensionCount"])
    return (*tuples, *x[desc.get("BatchDimensionCount", 0) + length :])


def recurrent(desc: Fields, output: str) -> Shape:
    (_, steps, batch, _), (_, directions, _, hidden) = desc["InputTensor"].shape, desc["RecurrenceTensor"].shape
    return (steps if output == "OutputSequenceTensor" else 1, directions, batch, hidden)


def attention(desc: Fields, output: str) -> Shape:
    key_heads = desc.get("HeadCount") or desc["KeyValueHeadCount"]
    heads = desc.get("QueryHeadCount", key_heads)

    def sizes(part: str) -> tuple[int, int, int]:
        """The batch, the positions and the size of a head."""
        for name, value in desc.items():
            if name.startswith("Stacked") and part in name:
                return value.shape[0], value.shape[1], value.shape[-1]
        if f"{part}Tensor" not in desc:
            return desc[f"Past{part}Tensor"].shape[-4], 0, desc[f"Past{part}Tensor"].shape[-1]
        batch, positions, width = desc[f"{part}Tensor"].shape[-3:]
        return batch, positions, width // (heads if part == "Query" else key_heads)

    if output == "OutputTensor":
        return (*sizes("Query")[:2], heads * sizes("Value")[2])
    batch, positions, size = sizes("Key" if "Key" in output else "Value")
    return (batch, key_heads, positions + (desc["PastKeyTensor"].shape[-2] if "PastKeyTensor" in desc else 0), size)


def per_axis(function: Callable[..., int], *names: str) -> Callable[[Fields], Shape]:
    """A function of the input's size and of these arrays."""
    return lambda desc: tuple(map(function, desc["InputTensor"].shape, *(desc[name] for name in names)))


# By a field that only these operators have, or by name without the version's digit.
SHAPES: dict[str, Callable[[Fields], Shape]] = {
    "Axes": lambda desc: replaced(desc["InputTensor"].shape, desc["Axes"], 1),
    "BTensor": product,
    "FilterTensor": convolution,
    "K": lambda desc: replaced(desc["InputTensor"].shape, [desc["Axis"]], desc["K"]),
    "InputWindowSizes": per_axis(
        lambda _, size, step: 1 + (size - 1) // abs(step), "InputWindowSizes", "InputWindowStrides"
    ),
    "PooledSize": regions,
    "WindowSize": pooling,
    "DEPTH_TO_SPACE": depth_to_space,
    "GATHER": gather,
    "GATHER_ND": gather_tuples,
    "JOIN": join,
    "PADDING": per_axis(lambda size, start, end: size + start + end, "StartPadding", "EndPadding"),
    "RESAMPLE": per_axis(lambda size, scale: math.floor(size * scale), "Scales"),
    "SLICE": lambda desc: tuple(desc["Sizes"]),
    "SPACE_TO_DEPTH": space_to_depth,
    "TILE": per_axis(lambda size, count: size * count, "Repeats"),
    "UNFOLD": unfold,
    "UPSAMPLE_2D": upsample,
}


def peers(groups: list[list[str]], desc: Fields, output: str) -> list[Any]:
    """The inputs that the table ties to an output."""
    tied = [desc[name] for group in groups if output in group for name in group if name in desc]
    return [value[0] if isinstance(value, list) else value for value in tied]


def infer_shape(entry: Json, desc: Fields, output: str) -> Shape | None:
    """None where the other fields leave it open."""
    name = entry["name"]
    if name != "GEMM" and (same := peers(entry["sameSizes"], desc, output)):
        return np.broadcast_shapes(*(value.shape for value in same))
    if entry["family"] == "attention":
        return attention(desc, output)
    if entry["family"] == "recurrent":
        return recurrent(desc, output)
    if name == "DYNAMIC_QUANTIZE_LINEAR":
        return (1,) * len(desc["InputTensor"].shape)
    if name == "NONZERO_COORDINATES":
        shape = desc["InputTensor"].shape
        return (1,) if output == "OutputCountTensor" else (math.prod(shape), len(shape))
    if "InputTensor" not in desc and "InputGradientTensor" in desc:
        return None
    rule = next((SHAPES[key] for key in (*desc, name.rstrip("123")) if key in SHAPES), None)
    return rule(desc) if rule else None


def infer_type(entry: Json, desc: Fields, output: Json) -> str | None:
    """None where it is the caller's choice, as in CAST."""
    if entry["name"] == "REDUCE":
        return "INT64" if desc["Function"].startswith("ARG") else desc["InputTensor"].dtype
    if same := peers(entry["sameType"], desc, output["name"]):
        return same[0].dtype
    if "ValueDataType" in desc:
        return desc["ValueDataType"]
    types = output["types"]
    is_free = len(types) > 4 or "INT8" in types or "FLOAT32" in types and len(types) > 1
    return None if is_free else next(name for name in ("INT64", "UINT8", "UINT32", *types) if name in types)
