"""One case as PyTorch tensors."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from dmlref import Case, Unsupported
from dmlref.arrays import Array, Json, carrier_of, is_float, strides_of, to_host

# The desc's one output, or its outputs by field. Outputs that the desc leaves out are ignored.
Outputs: TypeAlias = Tensor | dict[str, Tensor | list[Tensor]]


def torch_type(tensor: Json) -> torch.dtype:
    return getattr(torch, tensor["DataType"].lower().replace("int4", "int8"))


def as_result(tensor: Json, values: Tensor) -> Array:
    """A float is rounded on the device, and an integer wraps around."""
    values = values.to(torch_type(tensor)) if is_float(tensor["DataType"]) else values
    return to_host(values)[0].astype(carrier_of(tensor["DataType"]), copy=False).reshape(tensor["Sizes"])


class Call(Case):
    """A case whose inputs are tensors on a device."""

    def __init__(self, case: Case, device: torch.device, fast_accumulation: bool) -> None:
        super().__init__(case.definition, case.inputs)
        self.device = device
        self.fast_accumulation = fast_accumulation

    def sizes(self, field: str) -> list[int]:
        return self[field]["Sizes"]

    def input(self, slot: str = "InputTensor") -> Any:
        """With the case's own strides, so that PyTorch's strided kernels are tested too.

        PyTorch has few kernels for float8, and for unsigned integers of more than 8 bits, so those are widened.
        """
        tensor, buffer = self.tensor(slot), self.inputs[slot]
        is_widened = buffer.dtype.kind == "u" and buffer.itemsize > 1
        flat = torch.from_numpy(buffer.astype(np.int64) if is_widened else buffer).to(self.device)
        flat = flat.bfloat16() if tensor["DataType"] == "BFLOAT16" else flat
        view = flat.as_strided(tensor["Sizes"], strides_of(tensor))
        if is_widened and bool((view < 0).any()):
            raise Unsupported("UINT64 values of 2^63 or more")
        return view

    def optional(self, slot: str) -> Any:
        return super().optional(slot)

    def results(self, outputs: Outputs) -> dict[str, Array | list[Array]]:
        if isinstance(outputs, Tensor):
            outputs = {"OutputTensor" if "OutputTensor" in self.desc else "OutputGradientTensor": outputs}
        return {
            field: list(map(as_result, self[field], values))
            if isinstance(values, list)
            else as_result(self[field], values)
            for field, values in outputs.items()
            if field in self.desc
        }


Operator = Callable[[Call], Outputs]
