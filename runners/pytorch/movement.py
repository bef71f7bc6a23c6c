"""Operators that copy, select or sort elements."""

import math

import torch
import torch.nn.functional as F
from call import Call, Operator, Outputs
from torch import Tensor

from dmlref import Unsupported
from dmlref.arrays import is_float


def slice_by_counts(call: Call) -> Tensor:
    axes = zip(call["Offsets"], call["Sizes"], call["Strides"], strict=True)
    return call.input()[tuple(slice(start, start + count * step, step) for start, count, step in axes)]


def slice_by_window(call: Call) -> Tensor:
    x = call.input()
    for axis, step in enumerate(call["InputWindowStrides"]):
        x = x.narrow(axis, call["InputWindowOffsets"][axis], call["InputWindowSizes"][axis])
        x = (x.flip(axis) if step < 0 else x).unfold(axis, 1, abs(step))[..., 0]
        x = x.narrow(axis, 0, call.sizes("OutputTensor")[axis])
    return x


def join(call: Call) -> Tensor:
    return torch.cat([call.input(f"InputTensors[{index}]") for index in range(len(call["InputTensors"]))], call["Axis"])


def split(call: Call) -> Outputs:
    lengths = [piece["Sizes"][call["Axis"]] for piece in call["OutputTensors"]]
    return {"OutputTensors": list(call.input().split(lengths, call["Axis"]))}


def depth_to_space(call: Call) -> Tensor:
    x, block = call.input(), call["BlockSize"]
    if call.get("Order") != "COLUMN_ROW_DEPTH":
        x = x.unflatten(1, (block * block, -1)).transpose(1, 2).flatten(1, 2)
    return F.pixel_shuffle(x, block)


def space_to_depth(call: Call) -> Tensor:
    x = F.pixel_unshuffle(call.input(), call["BlockSize"])
    if call.get("Order") == "COLUMN_ROW_DEPTH":
        return x
    return x.unflatten(1, (-1, call["BlockSize"] ** 2)).transpose(1, 2)


def indices(call: Call) -> Tensor:
    """Counted from the start, and in range: after a bad index, CUDA would fail every later case too."""
    return call.input("IndicesTensor").long() % call.sizes("InputTensor")[call["Axis"]]


def top_k(call: Call) -> Outputs:
    # torch.topk leaves the order of equal values open.
    axis, descending = call["Axis"], call.get("AxisDirection") != "INCREASING"
    values, positions = call.input().sort(dim=axis, descending=descending, stable=True)
    return {
        "OutputValueTensor": values.narrow(axis, 0, call["K"]),
        "OutputIndexTensor": positions.narrow(axis, 0, call["K"]),
    }


def sequence(call: Call) -> Tensor:
    tensor = call["OutputTensor"]
    if tensor["DataType"] == "UINT64":
        raise Unsupported("UINT64 sequences")
    number = float if is_float(tensor["DataType"]) else int
    positions = torch.arange(math.prod(tensor["Sizes"]), device=call.device)
    return positions * number(call["ValueDelta"]) + number(call["ValueStart"])


OPERATORS: dict[str, Operator] = {
    "DEPTH_TO_SPACE": depth_to_space,
    "DEPTH_TO_SPACE1": depth_to_space,
    "FILL_VALUE_SEQUENCE": sequence,
    "GATHER": lambda call: call.input().index_select(call["Axis"], indices(call).flatten()),
    "GATHER_ELEMENTS": lambda call: call.input().gather(call["Axis"], indices(call)),
    "JOIN": join,
    "SCATTER_ELEMENTS": lambda call: call.input().scatter(call["Axis"], indices(call), call.input("UpdatesTensor")),
    "SLICE": slice_by_counts,
    "SLICE1": slice_by_window,
    "SPACE_TO_DEPTH": space_to_depth,
    "SPACE_TO_DEPTH1": space_to_depth,
    "SPLIT": split,
    "TILE": lambda call: call.input().repeat(call["Repeats"]),
    "TOP_K": top_k,
    "TOP_K1": top_k,
}
