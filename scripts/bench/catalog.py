"""How a workload is written down: an operator's desc, and beside it the same work as a PyTorch function."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

TORCH_INTEGERS = {
    "INT64": torch.int64,
    "UINT64": torch.int64,
    "INT32": torch.int32,
    "UINT32": torch.int32,
    "INT16": torch.int16,
    "UINT16": torch.int16,
    "INT8": torch.int8,
    "UINT8": torch.uint8,
    "INT4": torch.int8,
    "UINT4": torch.uint8,
}


@dataclass(frozen=True)
class Input:
    """Its values are those of `dmlref bench`: floats from 1/16 to 1, and integers from 1 to 100."""

    sizes: list[int]
    type: str = "FLOAT32"
    strides: list[int] | None = None
    owned: bool = False
    # In their place: floats from -2 to 2, integers from 0 up to a limit, or these very values.
    signed: bool = False
    below: int | None = None
    values: tuple[float, ...] | None = None
    # What the twin gets, if not float32 for a float and the same type for an integer.
    twin_type: torch.dtype | None = None

    def desc(self) -> dict[str, Any]:
        strides = {"Strides": self.strides} if self.strides else {}
        return {
            "DataType": self.type,
            "Sizes": self.sizes,
            **strides,
            **({"Flags": "OWNED_BY_DML"} if self.owned else {}),
        }

    def buffer(self) -> np.ndarray:
        if self.values:
            return np.array(self.values)
        count = 1 + sum((size - 1) * stride for size, stride in zip(self.sizes, self.all_strides(), strict=True))
        random = np.random.default_rng(count)
        if self.type.startswith("FLOAT"):
            unit = random.random(count, np.float32)
            return 4 * unit - 2 if self.signed else (1 + 15 * unit) / 16
        return random.integers(*((0, self.below) if self.below else (1, 101)), count, np.int32)

    def all_strides(self) -> list[int]:
        return self.strides or list(torch.empty(self.sizes, device="meta").stride())

    def for_twin(self) -> torch.Tensor:
        dtype = self.twin_type or TORCH_INTEGERS.get(self.type, torch.float32)
        return torch.from_numpy(self.buffer()).to(dtype).as_strided(self.sizes, self.all_strides())

    def output(self, sizes: list[int] | None = None, type: str | None = None) -> "Output":
        """In the same layout, where that is NHWC."""
        sizes = sizes or self.sizes
        is_nhwc = len(self.sizes) == 4 and self.strides == nhwc(self.sizes).strides
        return Output(sizes, type or self.type, nhwc(sizes).strides if is_nhwc else None)

    def but(self, **changes: Any) -> "Input":
        return replace(self, **changes)


class Output(Input):
    pass


def nhwc(sizes: list[int], type: str = "FLOAT32") -> Input:
    _, channels, height, width = sizes
    return Input(sizes, type, [height * width * channels, 1, width * channels, channels])


@dataclass
class Workload:
    """`twin` takes the inputs in the order of `fields`. It does the work, or returns a function that does."""

    name: str
    operator: str
    twin: Callable[..., Any]
    fields: dict[str, Any] = field(default_factory=dict)

    def inputs(self) -> list[Input]:
        values = [item for value in self.fields.values() for item in (value if isinstance(value, list) else [value])]
        return [value for value in values if type(value) is Input]

    def case(self, folder: Path) -> dict[str, Any]:
        """Values that are not `dmlref bench`'s own go into files in `folder`."""

        def written(value: Any) -> Any:
            if isinstance(value, list):
                return [written(item) for item in value]
            return value.desc() if isinstance(value, Input) else value

        inputs = {}
        for name, value in self.fields.items():
            if type(value) is Input and (value.signed or value.below or value.values):
                path = folder / f"{len(list(folder.iterdir()))}.npy"
                np.save(path, value.buffer())
                inputs[name] = {"sourcePath": path.name}
        desc = {name: written(value) for name, value in self.fields.items()}
        return {"name": self.name, "type": self.operator, "desc": desc, "inputs": inputs}

    def twin_call(self) -> Callable[[], Any]:
        tensors = [value.for_twin() for value in self.inputs()]
        prepared = self.twin(*tensors)
        return prepared if callable(prepared) else lambda: self.twin(*tensors)


def workload(operator: str, variant: str, twin: Callable[..., Any], /, **fields: Any) -> Workload:
    """A field that holds tensors is named without its "Tensor" or "Tensors"."""

    def full_name(name: str, value: Any) -> str:
        if isinstance(value, list) and isinstance(value[0], Input):
            return f"{name}Tensors"
        return f"{name}Tensor" if isinstance(value, Input) else name

    name = operator.removeprefix("ELEMENT_WISE_").removeprefix("ACTIVATION_" if "IDENTITY" not in operator else "")
    named = {full_name(key, value): value for key, value in fields.items()}
    return Workload(f"{name} {variant}".strip(), operator, twin, named)
