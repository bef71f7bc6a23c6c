"""Turns a case into an ONNX model, so that any ONNX backend can be tested with dmlref's suites.

A model computes what the case's operators do by ONNX's own rules. A case for which ONNX has no such form is skipped.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import onnx

from dmlref.arrays import Array, Json, buffer_length, strides_of, view_of
from dmlref.case import Case, by_slot, list_fields, tensors_of
from dmlref.errors import Unsupported
from dmlref.nodes import Node, constants_of, nodes_in_order

from ..backends import Backend
from . import elementwise, layers, movement, quantized, reduction, sequences  # noqa: F401
from .writer import TRANSLATIONS, Operation, Value, Writer, numpy_type


class Exported(NamedTuple):
    model: onnx.ModelProto
    feeds: dict[str, Array]
    # The model's output for each of the case's.
    outputs: dict[str, Value]


def case_to_model(case: Case) -> Exported:
    writer = Writer()
    outputs = add_graph(writer, case) if case.graph else add_single(writer, case)
    model, values = writer.model(list(outputs.values()))
    return Exported(model, writer.feeds, dict(zip(outputs, values, strict=True)))


def run_case(case: Case, backend: Backend) -> dict[str, Array]:
    model, feeds, outputs = case_to_model(case)
    made = backend(model, feeds)
    results = {}
    for slot, value in outputs.items():
        array, tensor = np.asarray(made[value.name]), case.tensor(slot)
        if (array.dtype, array.shape) != (value.dtype, value.shape):
            raise RuntimeError(f"{slot} is {array.dtype} {array.shape}: ONNX infers {value.dtype} {value.shape}")
        results[slot] = array.reshape(tensor["Sizes"]).astype(numpy_type(tensor))
    return results


def compacted(array: Array, tensor: Json) -> Array:
    return array[tuple(slice(None if stride else 1) for stride in strides_of(tensor))]


def given(writer: Writer, buffer: Array, tensor: Json, compact: bool, is_constant: bool) -> Value:
    array = view_of(buffer, tensor)
    array = (compacted(array, tensor) if compact else array).astype(numpy_type(tensor))
    return writer.constant(array) if is_constant else writer.feed(array)


def is_weight(writer: Writer, tensor: Json) -> bool:
    """An input that DirectML owns becomes an initializer, but one input stays a feed, or all would be folded away."""
    return "OWNED_BY_DML" in str(tensor.get("Flags")) and bool(writer.feeds)


def add_operator(writer: Writer, name: str, desc: Json, read: Callable[[str, bool], Value]) -> dict[str, Value]:
    """Its outputs by slot, with as many elements as their descs. An index or a truth keeps ONNX's type."""
    if name not in TRANSLATIONS:
        raise Unsupported("ONNX has no such operator")
    made = TRANSLATIONS[name](writer, Operation(desc, read))
    fields: Json = {"OutputTensor": made} if isinstance(made, Value) else made
    tensors, outputs = tensors_of(desc), {}
    for slot, value in by_slot(fields, list_fields(desc)).items():
        if slot in tensors:
            sizes, dtype = tensors[slot]["Sizes"], numpy_type(tensors[slot])
            value = value if math.prod(value.shape) == math.prod(sizes) else writer.expand(value, sizes)
            outputs[slot] = value if value.dtype in (np.bool_, np.int64) else writer.cast(value, dtype)
    return outputs


def add_single(writer: Writer, case: Case) -> dict[str, Value]:
    def read(slot: str, compact: bool) -> Value:
        return given(writer, case.inputs[slot], case.tensor(slot), compact, is_weight(writer, case.tensor(slot)))

    return add_operator(writer, case.operator, case.desc, read)


def add_graph(writer: Writer, case: Case) -> dict[str, Value]:
    constants = constants_of(case)
    # The tensor desc and the value of each node's outputs, by the names that edges use.
    made: dict[str, tuple[Json, Value]] = {}

    def read(reader: Node, slot: str, compact: bool) -> Value:
        source, tensor = reader.edges[slot], tensors_of(reader.desc)[slot]
        if source in made:
            return reinterpreted(writer, *made[source], tensor, compact)
        dtype, buffer = constants.get(source) or (case.tensor(source)["DataType"], case.inputs[source])
        if dtype != tensor["DataType"]:
            raise Unsupported("an edge changes its type")
        return given(writer, buffer, tensor, compact, source in constants or is_weight(writer, tensor))

    for node in nodes_in_order(case):
        for slot, value in add_operator(writer, node.operator, node.desc, functools.partial(read, node)).items():
            made |= dict.fromkeys(node.names_of(slot), (tensors_of(node.desc)[slot], value))
    return {name: made[source][1] for name, source in case.graph["outputs"].items()}


def reinterpreted(writer: Writer, source: Json, value: Value, target: Json, compact: bool) -> Value:
    """An edge passes a buffer, which its reader may view with other sizes and strides."""
    if source["DataType"] != target["DataType"]:
        raise Unsupported("an edge changes its type")
    value, sizes, strides = writer.cast(value, numpy_type(source)), target["Sizes"], strides_of(target)
    count = math.prod(source["Sizes"])
    # For each element of the view, which element of the value it is.
    numbers = np.full(max(buffer_length(source), buffer_length(target)), -1)
    view_of(numbers, source)[...] = np.arange(count).reshape(source["Sizes"])
    chosen = compacted(view_of(numbers, target), target)
    if chosen.min() < 0:
        raise Unsupported("a node reads the gaps between another's strides")
    order = sorted(range(len(sizes)), key=lambda axis: -strides[axis] if chosen.shape[axis] > 1 else 0)
    if np.array_equal(chosen.ravel(), np.arange(count)):
        value = writer.reshape(value, chosen.shape)
    elif np.array_equal(chosen.transpose(order).ravel(), np.arange(count)):
        value = writer.transpose(writer.reshape(value, chosen.transpose(order).shape), np.argsort(order).tolist())
    else:
        value = writer.op("Gather", writer.reshape(value, [count]), np.ascontiguousarray(chosen))
    return value if compact else writer.expand(value, sizes)
