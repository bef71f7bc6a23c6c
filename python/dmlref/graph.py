"""Builds graphs of DirectML's operators. It knows broadcasting, layouts and descs; front ends feed it."""

import contextlib
import dataclasses
import difflib
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from . import inference, table
from .arrays import Array, Json, Shape, Typed, packed_strides, to_host, type_named
from .case import Case
from .errors import Error, Unsupported

MAX_RANK = 8


@dataclasses.dataclass(frozen=True)
class Output:
    """Asks for an optional output, or says what is not to be inferred."""

    shape: Sequence[int] | None = None
    dtype: object = None


@dataclasses.dataclass(frozen=True, eq=False)
class Value:
    """A view of an input or of a node's output. It always spans its whole buffer, as DirectML has no offsets."""

    graph: "Graph"
    # The name of the input or the node, and the start of an edge as a case file writes it.
    producer: str
    source: str
    dtype: str
    shape: Shape
    strides: Shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_packed(self) -> bool:
        axes = zip(self.shape, self.strides, packed_strides(self.shape), strict=True)
        return all(size == 1 or stride == packed for size, stride, packed in axes)

    def axis(self, axis: int) -> int:
        """Counted from the start. A scalar is taken to have one axis."""
        if not -max(self.rank, 1) <= axis < max(self.rank, 1):
            raise Error(f"the axis is {axis}: the tensor has only {self.rank}")
        return axis % max(self.rank, 1)

    def viewed(self, shape: Sequence[int], strides: Sequence[int]) -> "Value":
        return dataclasses.replace(self, shape=tuple(map(int, shape)), strides=tuple(strides))

    def copy(self) -> "Value":
        return self.graph.op("ELEMENT_WISE_IDENTITY", InputTensor=self)

    def packed(self) -> "Value":
        return self if self.is_packed else self.copy()

    def permute(self, order: Sequence[int]) -> "Value":
        return self.viewed([self.shape[axis] for axis in order], [self.strides[axis] for axis in order])

    def transpose(self, first: int = -2, second: int = -1) -> "Value":
        order = list(range(self.rank))
        order[first], order[second] = order[second], order[first]
        return self.permute(order)

    def unsqueeze(self, axis: int) -> "Value":
        axis %= self.rank + 1
        return self.reshape((*self.shape[:axis], 1, *self.shape[axis:]))

    def squeeze(self, axes: Sequence[int]) -> "Value":
        dropped = {self.axis(axis) for axis in axes}
        return self.reshape([size for axis, size in enumerate(self.shape) if axis not in dropped])

    def with_rank(self, rank: int) -> "Value":
        """With leading axes of size 1, if it has fewer."""
        added = max(rank - self.rank, 0)
        return self.viewed((1,) * added + self.shape, (0,) * added + self.strides)

    def broadcast_to(self, shape: Sequence[int]) -> "Value":
        x = self.with_rank(len(shape))
        if x.rank != len(shape) or any(old not in (1, new) for old, new in zip(x.shape, shape, strict=True)):
            raise Error(f"the sizes {list(self.shape)} cannot be broadcast to {list(shape)}")
        require_elements(shape)
        return x.viewed(shape, [stride if size > 1 else 0 for size, stride in zip(x.shape, x.strides, strict=True)])

    def reshape(self, shape: Sequence[int]) -> "Value":
        """One size may be -1. It adds a copy only where no strides can do."""
        shape = [self.size // -math.prod(shape) if size == -1 else size for size in shape]
        if math.prod(shape) != self.size:
            raise Error(f"the sizes {list(self.shape)} cannot be reshaped to {list(shape)}")
        strides = reshaped_strides(self, shape)
        return self.copy().reshape(shape) if strides is None else self.viewed(shape, strides)

    def desc(self) -> Json:
        """Its DML_BUFFER_TENSOR_DESC."""
        if self.rank > MAX_RANK:
            raise Unsupported(f"a tensor has {self.rank} dimensions: DirectML allows {MAX_RANK}")
        tensor = {"DataType": self.dtype, "Sizes": list(self.shape)}
        return tensor if self.is_packed else tensor | {"Strides": list(self.strides)}


def reshaped_strides(x: Value, shape: Sequence[int]) -> list[int] | None:
    """Each new axis takes its elements from a run of evenly spaced ones, innermost first."""
    runs: list[list[int]] = []
    for size, stride in zip(x.shape, x.strides, strict=True):
        if runs and runs[-1][1] == size * stride:
            runs[-1] = [runs[-1][0] * size, stride]
        elif size > 1:
            runs.append([size, stride])
    strides = []
    for size in reversed(shape):
        count, stride = runs.pop() if size > 1 else (1, 0)
        if count % size != 0:
            return None
        if count > size:
            runs.append([count // size, stride * size])
        strides.append(stride)
    return strides[::-1]


def require_elements(shape: Sequence[int]) -> None:
    if min(shape, default=1) < 1:
        raise Unsupported(f"a tensor has the sizes {list(shape)}: DirectML has no empty tensors")


@dataclasses.dataclass
class Node:
    operator: str
    desc: Json
    inputs: dict[str, Value | list[Value]]

    def operands(self) -> list[Value]:
        return [value for given in self.inputs.values() for value in listed(given)]


def listed(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given]


def mapped(function: Any, given: Any) -> Any:
    """For a field that holds one tensor, or a list of them."""
    return list(map(function, given)) if isinstance(given, list) else function(given)


class Graph:
    """Nodes in the order in which they were added, and the data of the inputs."""

    def __init__(self) -> None:
        self.data: dict[str, Array] = {}
        self.nodes: dict[str, Node] = {}
        self._prefix = ""

    @contextlib.contextmanager
    def named(self, prefix: str) -> Iterator[None]:
        """The names of the nodes that are added meanwhile start with `prefix`."""
        outer, self._prefix = self._prefix, prefix.replace(".", "_") + "/"
        try:
            yield
        finally:
            self._prefix = outer

    def input(self, array: object, name: str | None = None, dtype: object = None) -> Value:
        values, found = to_host(array if dtype is None else Typed(array, type_named(dtype)))
        require_elements(values.shape)
        name = self._unused(name or "constant")
        self.data[name] = np.ascontiguousarray(values).reshape(-1)
        return Value(self, name, name, found, values.shape, packed_strides(values.shape))

    def scalar(self, value: float, dtype: str) -> Value:
        return self.input(np.array(value), dtype=dtype)

    def op(self, operator: str, /, **fields: Any) -> Any:
        """Adds an operator by DirectML's names. Returns its output, or a tuple of them in the order of the fields.

        Tensors are broadcast, and get leading axes of size 1, as the operator needs. Axis and Axes count in the first
        input as it is given, and may be negative.
        """
        outputs = list(self.add(operator, fields)[1].values())
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def add(self, operator: str, fields: Mapping[str, Any]) -> tuple[Node, dict[str, Any]]:
        """Like `op`, with the node, and its outputs by field."""
        entry = table.entry_of(operator)
        name = self._unused(self._prefix + entry["name"].lower().removeprefix("element_wise_"))
        desc = self._read_fields(entry, fields)
        asked = {field: desc.pop(field) for field in entry["outputs"] if field in desc}
        first = next((listed(desc[field])[0] for field in entry["inputs"] if field in desc), None)
        required = [field["name"] for field in entry["fields"] if not field["optional"]]
        if missing := [field for field in entry["inputs"] if field in required and field not in desc]:
            raise Error(f"{entry['name']} needs the field {missing[0]}")
        try:
            if first is not None:
                desc |= {field: mapped(first.axis, desc[field]) for field in ("Axis", "Axes") if field in desc}
            inference.fill_defaults(entry, desc, first.rank if first else 0)
            outputs = self._make_outputs(entry, name, desc, asked)
        except KeyError as key:
            raise Error(f"{entry['name']} needs the field {key.args[0]}") from None
        except (ValueError, IndexError, ZeroDivisionError) as reason:
            given = ", ".join(f"{field} {describe(value)}" for field, value in desc.items())
            raise Error(f"{entry['name']} has no output for {given}") from reason
        self.nodes[name] = make_node(entry, desc, outputs, first)
        return self.nodes[name], outputs

    def case(self, outputs: Mapping[str, Value], name: str = "graph") -> Case:
        """The nodes and inputs that these outputs depend on. Each output is packed, in its value's shape."""
        sources: dict[str, Value] = {}
        for key, value in outputs.items():
            is_taken = any(value.source == other.source for other in sources.values())
            sources[key] = value if self._is_as_produced(value) and not is_taken else value.copy()
        needed = {value.producer for value in sources.values()}
        for node_name, node in reversed(self.nodes.items()):
            if node_name in needed:
                needed.update(value.producer for value in node.operands())
        nodes = [
            {
                "name": node_name,
                "type": f"DML_OPERATOR_{node.operator}",
                "desc": node.desc,
                "inputs": {field: mapped(lambda value: value.source, given) for field, given in node.inputs.items()},
            }
            for node_name, node in self.nodes.items()
            if node_name in needed
        ]
        inputs = {key: data for key, data in self.data.items() if key in needed}
        graph = {"inputs": list(inputs), "nodes": nodes, "outputs": {key: x.source for key, x in sources.items()}}
        return Case({"name": name, "graph": graph}, inputs)

    def _is_as_produced(self, value: Value) -> bool:
        if value.producer not in self.nodes or not value.is_packed:
            return False
        field, _, position = value.source.rpartition(".")[2].rstrip("]").partition("[")
        sizes = listed(self.nodes[value.producer].desc[field])[int(position or 0)]["Sizes"]
        return sizes == list(value.with_rank(1).shape)

    def _unused(self, name: str) -> str:
        while name in self.data or name in self.nodes:
            name = f"{name}_{len(self.data) + len(self.nodes)}"
        return name

    def _read_fields(self, entry: Json, fields: Mapping[str, Any]) -> inference.Fields:
        """Arrays become inputs, and enum values get their plain names."""
        known = {field["name"]: field for field in entry["fields"]}
        desc: inference.Fields = {}
        for name, given in fields.items():
            if name not in known:
                hint = "".join(f"; did you mean {close}?" for close in difflib.get_close_matches(name, known, 1))
                raise Error(f"{entry['name']} has no field {name}{hint}")
            field = known[name]
            if given is None:
                continue
            if name in entry["inputs"]:
                values = [
                    x if isinstance(x, Value) else self.input(x, name) for x in (given if "count" in field else [given])
                ]
                desc[name] = values if "count" in field else values[0]
            elif name in entry["outputs"]:
                desc[name] = list(given) if "count" in field else given
            elif "values" in field and isinstance(given, int):
                desc[name] = dict(enumerate(field["values"])).get(given, given)
            elif "values" in field:
                desc[name] = given.upper().removeprefix(field["type"] + "_")
            else:
                is_numeric = isinstance(given, np.generic | np.ndarray | tuple | range)
                desc[name] = np.asarray(given).tolist() if is_numeric else given
        return desc

    def _make_outputs(self, entry: Json, node: str, desc: inference.Fields, asked: Mapping[str, Any]) -> dict[str, Any]:
        fields = [field for field in entry["fields"] if field["name"] in entry["outputs"]]
        wanted = [field for field in fields if field["name"] in asked or not field["optional"]] or fields[:1]

        def make(field: Json, slot: str, output: Output) -> Value:
            if not isinstance(output, Output):
                raise Error(f"{entry['name']}: {slot} is a {type(output).__name__}: it must be a dmlref.Output")
            shape = inference.infer_shape(entry, desc, field["name"]) if output.shape is None else output.shape
            dtype = inference.infer_type(entry, desc, field) if output.dtype is None else type_named(output.dtype)
            if shape is None or dtype is None:
                open_part = "shape" if shape is None else "dtype"
                raise Error(f"{entry['name']} leaves its output open: give {slot}=Output({open_part}=...)")
            shape = tuple(map(int, shape))
            require_elements(shape)
            return Value(self, node, f"{node}.{slot}", dtype, shape, packed_strides(shape))

        outputs: dict[str, Any] = {}
        for field in wanted:
            name = field["name"]
            if "count" in field:
                outputs[name] = [make(field, f"{name}[{index}]", output) for index, output in enumerate(asked[name])]
            else:
                outputs[name] = make(field, name, asked.get(name, Output()))
        return outputs


def describe(given: Any) -> object:
    return mapped(lambda value: list(value.shape) if isinstance(value, Value) else value, given)


def make_node(entry: Json, desc: inference.Fields, outputs: Mapping[str, Any], first: Value | None) -> Node:
    """Gives the tensors the sizes and ranks that the operator's rules ask for."""
    tensors = {name: desc[name] for name in entry["inputs"] if name in desc} | dict(outputs)
    for group in entry["sameSizes"]:
        present = [name for name in group if name in tensors and not isinstance(tensors[name], list)]
        for name in present:
            if name not in outputs:
                tensors[name] = tensors[name].broadcast_to(common_shape([tensors[peer] for peer in present]))
    if entry["name"] == "GEMM":
        for name in ("ATensor", "BTensor"):
            tensors[name] = tensors[name].broadcast_to(outputs["OutputTensor"].shape[:-2] + tensors[name].shape[-2:])

    ranks = {field["name"]: field["ranks"][0] for field in entry["fields"] if field["name"] in tensors}
    for group in entry["sameRank"] + entry["sameSizes"]:
        present = [name for name in group if name in tensors]
        rank = max((max(ranks[name], x.rank) for name in present for x in listed(tensors[name])), default=0)
        ranks |= dict.fromkeys(present, rank)
    for name, rank in ranks.items():
        tensors[name] = mapped(lambda value, rank=rank: value.with_rank(rank), tensors[name])

    inputs = {name: value for name, value in tensors.items() if name not in outputs}
    result = desc | {name: mapped(Value.desc, value) for name, value in tensors.items()}
    if first is not None and first.rank > 0:
        added = listed(next(iter(inputs.values())))[0].rank - first.rank
        result |= {name: mapped(lambda axis: axis + added, desc[name]) for name in ("Axis", "Axes") if name in desc}
    for field in entry["fields"]:
        if field["name"].endswith("DataType"):
            result.setdefault(field["name"], next(iter(outputs.values())).dtype)
        elif "count" in field and field["name"] in result:
            result.setdefault(field["count"], len(result[field["name"]]))
    return Node(entry["name"], result, inputs)


def common_shape(values: Sequence[Value]) -> Shape:
    try:
        return np.broadcast_shapes(*(value.shape for value in values))
    except ValueError:
        raise Error(f"the sizes {[list(value.shape) for value in values]} cannot be broadcast together") from None
