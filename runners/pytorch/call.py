"""One case as PyTorch tensors, and its outputs as the values of a result."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

Json = dict[str, Any]
# The desc's one output, or its outputs by field. Outputs that the desc leaves out are ignored.
Outputs: TypeAlias = Tensor | dict[str, Tensor | list[Tensor]]


class Unsupported(Exception):
    """The case is skipped, with this reason."""


def numpy_type(tensor: Json) -> np.dtype:
    return np.dtype(tensor["DataType"].lower().replace("int4", "int8"))


def strides_of(tensor: Json) -> list[int]:
    sizes = tensor["Sizes"]
    return tensor.get("Strides") or [math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]


def encode_buffer(tensor: Json, values: Tensor) -> list[float | str]:
    sizes, strides = tensor["Sizes"], strides_of(tensor)
    buffer = np.zeros(np.dot(np.subtract(sizes, 1), strides) + 1, numpy_type(tensor))
    view = np.lib.stride_tricks.as_strided(buffer, sizes, np.multiply(strides, buffer.itemsize))
    if buffer.dtype == np.float16:
        values = values.half()
    view[...] = values.detach().reshape(sizes).cpu().numpy()
    return [value if math.isfinite(value) else str(value) for value in buffer.tolist()]


class Call:
    """`call["Alpha"]` is a field of the desc, and `call.input("ATensor")` a tensor on the device.

    It reads cases as dmlref writes them: enum values without their prefix, and inputs as lists or .npy files.
    """

    def __init__(self, case: Json, device: torch.device, folder: Path) -> None:
        self.desc: Json = case["desc"]
        self.device = device
        self._inputs: Json = case["inputs"]
        self._folder = folder

    def __getitem__(self, field: str) -> Any:
        return self.desc[field]

    def get(self, field: str, default: Any = None) -> Any:
        """For a field that is optional, or that only some versions of an operator have."""
        return self.desc.get(field, default)

    def sizes(self, field: str) -> list[int]:
        return self.desc[field]["Sizes"]

    def input(self, field: str = "InputTensor") -> Tensor:
        return self._load(self.desc[field], self._inputs[field])

    def optional(self, field: str) -> Tensor | None:
        return self.input(field) if field in self._inputs else None

    def inputs(self, field: str) -> list[Tensor]:
        return [self._load(*pair) for pair in zip(self.desc[field], self._inputs[field], strict=True)]

    def encode(self, outputs: Outputs) -> Json:
        if isinstance(outputs, Tensor):
            outputs = {"OutputTensor" if "OutputTensor" in self.desc else "OutputGradientTensor": outputs}
        return {
            field: list(map(encode_buffer, self[field], values))
            if isinstance(values, list)
            else encode_buffer(self[field], values)
            for field, values in outputs.items()
            if field in self.desc
        }

    def _load(self, tensor: Json, values: Any) -> Tensor:
        """With the case's own strides, so that PyTorch's strided kernels are tested too."""
        if isinstance(values, dict):
            buffer = np.load(self._folder / values["sourcePath"]).ravel()
        else:
            buffer = np.array([0 if value is None else value for value in values], object).astype(numpy_type(tensor))
        # PyTorch has few kernels for unsigned integers of more than 8 bits.
        is_widened = buffer.dtype.kind == "u" and buffer.itemsize > 1
        flat = torch.from_numpy(buffer.astype(np.int64) if is_widened else buffer).to(self.device)
        view = flat.as_strided(tensor["Sizes"], strides_of(tensor))
        if is_widened and bool((view < 0).any()):
            raise Unsupported("UINT64 values of 2^63 or more")
        return view


Operator = Callable[[Call], Outputs]
