"""One ONNX node on its way into a graph of DirectML's operators."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import onnx
from onnx import helper, numpy_helper

from dmlref.arrays import Array, Shape
from dmlref.errors import Error, Unsupported
from dmlref.graph import Graph, Value

from ..dtypes import directml_type

MICROSOFT = "com.microsoft"


@dataclass
class Tensor:
    """What an ONNX name stands for: known contents, a value of the graph, or both."""

    dtype: np.dtype[Any]
    shape: Shape
    contents: Array | None = None
    value: Value | None = None
    # Where ONNX defines only some elements, which. The others are 0.
    defined: Array | None = None

    @staticmethod
    def of(array: Array) -> "Tensor":
        return Tensor(array.dtype, array.shape, array)

    def in_graph(self, graph: Graph, name: str | None = None) -> Value:
        if self.value is None:
            self.value = graph.input(self.contents, name and name.replace(".", "_"), directml_type(self.dtype))
        return self.value

    def array(self) -> Array:
        """Computed by the reference, if it is not known."""
        if self.contents is None:
            assert self.value
            computed = self.value.graph.case({"value": self.value}).compute()["value"]
            self.contents = computed.astype(self.dtype).reshape(self.shape)
        return self.contents


class Partly(NamedTuple):
    """An output of which only the marked elements are defined."""

    value: Value
    defined: Array


class Node:
    """`node[0]` is an input in the graph, and `node.get("axis", 1)` an attribute."""

    def __init__(self, proto: onnx.NodeProto, inputs: Sequence[Tensor | None], graph: Graph, opset: int) -> None:
        self.proto, self.graph, self.opset = proto, graph, opset
        self.inputs = list(inputs)
        self._attributes = {attribute.name: attribute for attribute in proto.attribute}

    def get(self, name: str, default: Any = None) -> Any:
        if name not in self._attributes:
            return default
        value = helper.get_attribute_value(self._attributes[name])
        if isinstance(value, onnx.TensorProto):
            return numpy_helper.to_array(value)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def need(self, name: str) -> Any:
        if name not in self._attributes:
            raise Error(f"the attribute {name} is missing")
        return self.get(name)

    def has(self, index: int) -> bool:
        """Whether an optional input is there, and not empty."""
        return index < len(self.inputs) and self.inputs[index] is not None and 0 not in self.shape(index)

    def wants(self, output: int) -> bool:
        return output < len(self.proto.output) and self.proto.output[output] != ""

    def tensor(self, index: int) -> Tensor:
        tensor = self.inputs[index] if index < len(self.inputs) else None
        if tensor is None:
            raise Error(f"input {index} is missing")
        return tensor

    def shape(self, index: int = 0) -> Shape:
        return self.tensor(index).shape

    def __getitem__(self, index: int) -> Value:
        return self.tensor(index).in_graph(self.graph, self.proto.input[index])

    def optional(self, index: int) -> Value | None:
        return self[index] if self.has(index) else None

    def widened(self, index: int) -> Value:
        """With 4-bit integers in 8 bits, which more operators take."""
        name = self.tensor(index).dtype.name
        return self.graph.input(self.array(index).astype(name[:-1] + "8")) if name.endswith("int4") else self[index]

    def all(self) -> list[Value]:
        return [self[index] for index in range(len(self.inputs))]

    def array(self, index: int) -> Array:
        """The contents of an input that DirectML takes as a field of its desc."""
        return self.tensor(index).array()

    def numbers(self, index: int, attribute: str = "", default: Any = None) -> Any:
        """A list that is an input in later opsets, and an attribute in earlier ones."""
        return self.array(index).ravel().tolist() if self.has(index) else self.get(attribute, default)

    def number(self, index: int, attribute: str = "", default: Any = None) -> Any:
        return self.numbers(index)[0] if self.has(index) else self.get(attribute, default)

    def axis(self, default: int, name: str = "axis") -> int:
        return counted_from_start(self.get(name, default), len(self.shape()))


def counted_from_start(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise Error(f"the axis is {axis}: the tensor has only {rank}")
    return axis % rank


Result: TypeAlias = Value | Array | Tensor | Partly
# None leaves a node to the function by which ONNX defines it.
Translation: TypeAlias = Callable[[Node], Result | Sequence[Result | None] | None]
TRANSLATIONS: dict[tuple[str, str], Translation] = {}


def translates(*op_types: str, domain: str = "") -> Callable[[Translation], Translation]:
    def register(translation: Translation) -> Translation:
        TRANSLATIONS.update({(domain, op_type): translation for op_type in op_types})
        return translation

    return register


def refuse(condition: object, what: str) -> None:
    if condition:
        raise Unsupported(f"dmlref cannot express {what}")


def require_defined(condition: object, what: str) -> None:
    if not condition:
        raise Unsupported(f"ONNX defines no result for {what}")
