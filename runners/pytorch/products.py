"""Matrix products and convolutions, whose tensors may differ in type."""

from typing import Any

import torch
import torch.nn.functional as F
from call import Call, Operator, torch_type
from elementwise import activate
from layers import pad, spanned
from torch import Tensor

from dmlref import Unsupported


def in_one_type(call: Call, *fields: str) -> list[Any]:
    """As they are if the output has their type too, and else in float32."""
    tensors = [call.optional(field) for field in fields]
    is_mixed = len({call[field]["DataType"] for field in (*fields, "OutputTensor") if field in call.desc}) > 1
    return [x.float() if is_mixed and x is not None else x for x in tensors]


def matrices(x: Tensor, transform: str = "NONE") -> Tensor:
    return (x.mT if transform == "TRANSPOSE" else x)[None, None].flatten(0, -3)


def float8_product(call: Call, a: Tensor, b: Tensor, dtype: torch.dtype) -> Tensor:
    """On the GPU's float8 matrix units, which want sizes that are multiples of 16, and b by columns."""
    types = torch_type(call["ATensor"]), torch_type(call["BTensor"])
    if types == (torch.float8_e5m2, torch.float8_e5m2):
        raise Unsupported("CUDA has no product of two FLOAT8_E5M2 matrices")
    rows, columns = a.shape[0], b.shape[1]
    a, b = (F.pad(x, [0, -x.shape[1] % 16, 0, -x.shape[0] % 16]).contiguous() for x in (a, b.T))
    one = torch.ones((), device=call.device)
    y = torch._scaled_mm(
        a.to(types[0]), b.to(types[1]).T, one, one, out_dtype=dtype, use_fast_accum=call.fast_accumulation
    )
    return y[:rows, :columns]


def mixed_product(call: Call, a: Tensor, b: Tensor) -> Tensor:
    """Narrow operands reach the matrix units as they are."""
    if a.is_cuda and all(call[field]["DataType"].startswith("FLOAT8") for field in ("ATensor", "BTensor")):
        dtype = torch_type(call["OutputTensor"])
        is_last_step = call["Alpha"] == 1 and not call.get("CTensor") and not call.get("FusedActivation")
        dtype = dtype if is_last_step and dtype.itemsize == 2 else torch.float32
        return torch.stack([float8_product(call, *pair, dtype) for pair in zip(a, b, strict=True)])
    if a.is_cuda and a.dtype == b.dtype != torch.float32:
        return torch.bmm(a, b, out_dtype=torch.float32)
    return a.float() @ b.float()


def gemm(call: Call) -> Tensor:
    a, b = matrices(call.input("ATensor"), call["TransA"]), matrices(call.input("BTensor"), call["TransB"])
    c = call.optional("CTensor")
    types = {torch_type(call[field]) for field in ("ATensor", "BTensor", "CTensor", "OutputTensor") if call.get(field)}
    if types == {a.dtype}:
        c, beta = (a.new_zeros(()), 0) if c is None else (matrices(c), call["Beta"])
        y = torch.baddbmm(c, a, b, beta=beta, alpha=call["Alpha"])
    else:
        y = mixed_product(call, a, b) * call["Alpha"]
        y = y if c is None else y + matrices(c).float() * call["Beta"]
    return activate(y.reshape(call.sizes("OutputTensor")), call.get("FusedActivation"))


def convolution(call: Call) -> Tensor:
    x, weights, bias = in_one_type(call, "InputTensor", "FilterTensor", "BiasTensor")
    rank, output_sizes = call["DimensionCount"], call.sizes("OutputTensor")[2:]
    if call["Mode"] == "CONVOLUTION":
        weights = weights.flip(list(range(2, weights.dim())))
    sizes = [size - zeros for size, zeros in zip(output_sizes, call["OutputPadding"], strict=True)]
    geometry = {"stride": call["Strides"], "dilation": call["Dilations"], "groups": call["GroupCount"]}
    if call["Direction"] == "FORWARD":
        x = pad(x, call["StartPadding"], spanned(call, list(weights.shape[2:]), sizes))
        y = getattr(F, f"conv{rank}d")(x, weights, **geometry)
    else:
        y = getattr(F, f"conv_transpose{rank}d")(x, weights, **geometry)
        y = pad(y, [-amount for amount in call["StartPadding"]], sizes)
    y = pad(y, [0] * rank, output_sizes)
    return activate(y if bias is None else y + bias, call.get("FusedActivation"))


OPERATORS: dict[str, Operator] = {"CONVOLUTION": convolution, "GEMM": gemm}
