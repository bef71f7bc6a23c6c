"""The same workloads in the other types that their operators take, and in NHWC."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from math import ceil
from pathlib import Path
from typing import Any

import torch
from catalog import TORCH_INTEGERS, Input, Workload, nhwc

TABLE = {
    name: facts
    for path in (Path(__file__).resolve().parents[2] / "data/operators").glob("*.json")
    for name, facts in json.loads(path.read_text(encoding="utf-8")).items()
}
# One type of each width.
WIDTHS = [(f"INT{bits}", f"UINT{bits}") for bits in (8, 16, 32, 64)]
# Their second axis has channels.
ON_IMAGES = ("POOLING", "ROI_", "NORMALIZATION", "RESAMPLE", "UPSAMPLE", "CONVOLUTION", "VALUE_SCALE")


def changed(workload: Workload, variant: str, change: Callable[[str, Input], Input], **fields: Any) -> Workload:
    def of(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [of(name, item) for item in value]
        return change(name, value) if isinstance(value, Input) else value

    every = {name: of(name, value) for name, value in workload.fields.items()}
    return replace(workload, name=f"{workload.name}, {variant}", fields=every | fields)


def types_of(workload: Workload, field: str) -> list[str]:
    facts = TABLE[workload.operator]
    if "by_function" in facts:
        return facts["by_function"][workload.fields["Function"]][field].split()
    return next(entry["types"].split() for entry in facts["fields"] if entry["name"] == field)


def data_field(workload: Workload) -> tuple[str, Input]:
    """The first float tensor, or else the first."""
    firsts = [(name, value[0] if isinstance(value, list) else value) for name, value in workload.fields.items()]
    tensors = [(name, value) for name, value in firsts if isinstance(value, Input)]
    return next((entry for entry in tensors if entry[1].type == "FLOAT32"), tensors[0])


def retyped(workload: Workload, type: str) -> Workload:
    """Its twin stays as it is, but is never narrower."""
    old = data_field(workload)[1].type
    bits = int(type.removeprefix("U").removeprefix("INT").removeprefix("FLOAT"))

    def change(field: str, tensor: Input) -> Input:
        if tensor.type != old or type not in types_of(workload, field):
            return tensor
        twin_type: Any = tensor.twin_type or TORCH_INTEGERS.get(old, torch.float32)
        if 8 * twin_type.itemsize < bits:
            twin_type = torch.float64 if twin_type.is_floating_point else TORCH_INTEGERS[type]
        return tensor.but(type=type, twin_type=twin_type)

    scalars: dict[str, Any] = {name: type for name, value in workload.fields.items() if value == old}
    if scalars and "INT" in type:
        scalars |= {name: ceil(value) for name, value in workload.fields.items() if isinstance(value, float)}
    return changed(workload, type.lower(), change, **scalars)


def in_nhwc(workload: Workload) -> Workload:
    def change(field: str, tensor: Input) -> Input:
        is_image = len(tensor.sizes) == 4 and field != "FilterTensor"
        return tensor.but(strides=nhwc(tensor.sizes).strides) if is_image else tensor

    return changed(workload, "NHWC", change)


def with_variants(workloads: list[Workload]) -> Iterator[Workload]:
    """Each float32 workload comes in float16 too. An operator's first also comes in its integers, and in NHWC."""

    def kind(workload: Workload) -> tuple[str, str]:
        return workload.operator, workload.fields.get("Function", "")

    written = {(*kind(workload), data_field(workload)[1].type) for workload in workloads}
    has_nhwc = {kind(workload) for workload in workloads if "NHWC" in workload.name}
    seen = set()
    for workload in workloads:
        yield workload
        field, data = data_field(workload)
        types = types_of(workload, field)
        if workload.operator != "CAST" and data.type == "FLOAT32" and "FLOAT16" in types:
            yield retyped(workload, "FLOAT16")
        if kind(workload) in seen or workload.operator == "CAST":
            continue
        seen.add(kind(workload))
        for pair in WIDTHS if "QUANTIZE" not in workload.operator else []:
            if not any((*kind(workload), type) in written for type in pair):
                yield from [retyped(workload, type) for type in pair if type in types][:1]
        is_image = len(data.sizes) == 4 and any(word in workload.operator for word in ON_IMAGES)
        if is_image and kind(workload) not in has_nhwc:
            yield in_nhwc(workload)
