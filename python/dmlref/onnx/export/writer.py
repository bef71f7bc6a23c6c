"""Writes an ONNX model node by node, knowing each value's type and shape."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from dmlref.errors import Unsupported

from .. import dtypes

DEFAULT_OPSET = 21
FLOAT32 = np.dtype(np.float32)


@dataclass(frozen=True)
class Value:
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


# A number takes the type of the node's first value. A list is INT64, as ONNX's shapes and axes are.
Operand: TypeAlias = Value | NDArray[Any] | list[int] | float | None


def onnx_type(dtype: np.dtype[Any]) -> int:
    return helper.np_dtype_to_tensor_dtype(dtype)


def value_info(value: Value) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(value.name, onnx_type(value.dtype), value.shape)


class Writer:
    def __init__(self) -> None:
        self.feeds: dict[str, NDArray[Any]] = {}
        self._opset = DEFAULT_OPSET
        self._inputs: list[Value] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[str, onnx.TensorProto] = {}

    def feed(self, array: NDArray[Any]) -> Value:
        value = Value(f"input{len(self._inputs)}", array.dtype, array.shape)
        self._inputs.append(value)
        self.feeds[value.name] = array.copy(order="C")
        return value

    def constant(self, array: NDArray[Any]) -> Value:
        value = Value(f"constant{len(self._constants)}", array.dtype, array.shape)
        self._constants[value.name] = numpy_helper.from_array(array, value.name)
        return value

    def array(self, value: Value) -> NDArray[Any]:
        """The contents of a feed or a constant."""
        if value.name in self.feeds:
            return self.feeds[value.name]
        if value.name in self._constants:
            return numpy_helper.to_array(self._constants[value.name])
        raise Unsupported("ONNX needs as a constant what this graph computes")

    def op(self, op_type: str, *operands: Operand, **attributes: Any) -> Value:
        return self.ops(op_type, 1, *operands, **attributes)[0]

    def ops(
        self, op_type: str, count: int, *operands: Operand, shape: Sequence[int] | None = None, **attributes: Any
    ) -> list[Value]:
        """A node with `count` outputs. `shape` is theirs, where ONNX cannot infer it."""
        self._opset = max(self._opset, _first_opset(op_type))
        dtype = next((operand.dtype for operand in operands if isinstance(operand, Value)), None)
        inputs = [self._operand(operand, dtype) for operand in operands]
        while inputs and inputs[-1] is None:
            inputs.pop()
        name = f"{op_type}{len(self._nodes)}"
        outputs = [f"{name}_{index}" for index in range(count)]
        node = helper.make_node(op_type, [value.name if value else "" for value in inputs], outputs, name, **attributes)
        known = {value.name: value_info(value).type for value in inputs if value}
        small = {key: self._constants[key] for key in known if key in self._constants and _is_small(known[key])}
        try:
            schema = onnx.defs.get_schema(op_type, self._opset)
            inferred = onnx.shape_inference.infer_node_outputs(schema, node, known, small)
        except onnx.checker.ValidationError as error:
            names = ", ".join(dict.fromkeys(str(value.dtype) for value in inputs if value))
            raise Unsupported(f"ONNX's {op_type} does not take {names}") from error
        self._nodes.append(node)
        tensors = [inferred[output].tensor_type for output in outputs]
        return [
            Value(
                output,
                helper.tensor_dtype_to_np_dtype(tensor.elem_type),
                tuple((dim.dim_value for dim in tensor.shape.dim) if shape is None else shape),
            )
            for output, tensor in zip(outputs, tensors, strict=True)
        ]

    def cast(self, value: Value, dtype: np.dtype[Any] | type) -> Value:
        return value if value.dtype == dtype else self.op("Cast", value, to=onnx_type(np.dtype(dtype)))

    def wide(self, value: Value) -> Value:
        """For a formula of several nodes, each of which would round to a narrow type."""
        return self.cast(value, FLOAT32) if is_float(value.dtype) and value.dtype.itemsize < 4 else value

    def reshape(self, value: Value, shape: Sequence[int]) -> Value:
        return value if value.shape == tuple(shape) else self.op("Reshape", value, list(shape))

    def expand(self, value: Value, shape: Sequence[int]) -> Value:
        return value if value.shape == tuple(shape) else self.op("Expand", value, list(shape))

    def transpose(self, value: Value, order: Sequence[int]) -> Value:
        return value if list(order) == sorted(order) else self.op("Transpose", value, perm=list(order))

    def model(self, outputs: Sequence[Value]) -> tuple[onnx.ModelProto, list[Value]]:
        """The model, and its outputs: a node of its own makes each."""
        distinct: list[Value] = []
        for value in outputs:
            is_made = value.name not in self.feeds and value.name not in self._constants and value not in distinct
            distinct.append(value if is_made else self.op("Identity", value))
        used = {name for node in self._nodes for name in node.input}
        self.feeds = {name: array for name, array in self.feeds.items() if name in used}
        graph = helper.make_graph(
            self._nodes,
            "case",
            [value_info(value) for value in self._inputs if value.name in used],
            [value_info(value) for value in distinct],
            [tensor for name, tensor in self._constants.items() if name in used],
        )
        return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", self._opset)]), distinct

    def _operand(self, operand: Operand, dtype: np.dtype[Any] | None) -> Value | None:
        if operand is None or isinstance(operand, Value):
            return operand
        if isinstance(operand, np.ndarray):
            return self.constant(operand)
        return self.constant(np.array(operand, np.int64 if isinstance(operand, list) else dtype))


def is_float(dtype: np.dtype[Any]) -> bool:
    return "float" in dtype.name


def _is_small(type_proto: onnx.TypeProto) -> bool:
    return len(type_proto.tensor_type.shape.dim) <= 1


def _first_opset(op_type: str) -> int:
    for opset in range(DEFAULT_OPSET, onnx.defs.onnx_opset_version() + 1):
        if onnx.defs.has(op_type, opset):
            return opset
    raise Unsupported(f"this version of ONNX has no {op_type}")


class Operation:
    """One DirectML operator on its way into a model: `op["Alpha"]` is a field of its desc."""

    def __init__(self, desc: dict[str, Any], read: Callable[[str, bool], Value]) -> None:
        self.desc = desc
        self._read = read

    def __getitem__(self, field: str) -> Any:
        return self.desc[field]

    def get(self, field: str, default: Any = None) -> Any:
        return default if self.desc.get(field) is None else self.desc[field]

    def number(self, field: str) -> float:
        """A FLOAT field, which JSON may hold as "inf"."""
        return float(self.desc[field])

    def sizes(self, field: str = "OutputTensor") -> list[int]:
        return list(self.desc[field]["Sizes"])

    def dtype(self, field: str = "OutputTensor") -> np.dtype[Any]:
        return numpy_type(self.desc[field])

    def input(self, field: str = "InputTensor") -> Value:
        return self._read(field, False)

    def compact(self, field: str) -> Value:
        """With size 1 where the stride is 0, for nodes that broadcast."""
        return self._read(field, True)

    def optional(self, field: str, compact: bool = False) -> Value | None:
        return self._read(field, compact) if self.get(field) else None

    def inputs(self, field: str) -> list[Value]:
        return [self._read(f"{field}[{index}]", False) for index in range(len(self.desc[field]))]


def numpy_type(tensor: dict[str, Any]) -> np.dtype[Any]:
    return dtypes.numpy_type(tensor["DataType"])


# A translation returns the desc's OutputTensor, or its outputs by field. Their elements are in row-major order, or
# broadcast to the output's sizes; the caller reshapes and casts them.
Outputs: TypeAlias = Value | dict[str, Value | list[Value]]
Translation: TypeAlias = Callable[[Writer, Operation], Outputs]
TRANSLATIONS: dict[str, Translation] = {}


def translates(*operators: str) -> Callable[[Translation], Translation]:
    def register(translation: Translation) -> Translation:
        TRANSLATIONS.update(dict.fromkeys(operators, translation))
        return translation

    return register


def require(condition: object, lack: str) -> None:
    if not condition:
        raise Unsupported(f"ONNX has no {lack}")
