"""Reads an ONNX model that may be damaged, and its tensors, wherever they lie."""

import graphlib
import heapq
import math
import os
from collections.abc import Iterator
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper

from dmlref.errors import Error

from .nodes.translator import function_key, functions_of, subgraphs

# With every call of a function replaced by its body.
MOST_NODES = 1_000_000
DEEPEST_CALLS = 32
TYPED_FIELDS = ("float_data", "int32_data", "int64_data", "double_data", "uint64_data", "string_data")


def read_model(path: Path) -> onnx.ModelProto:
    """Without its external data."""
    if not path.is_file():
        raise Error("it is no regular file" if path.exists() else "there is no such file")
    if path.stat().st_size >= 2**31:
        raise Error("it has 2 GiB or more, which protobuf cannot hold: such a model needs external data")
    try:
        return onnx.ModelProto.FromString(path.read_bytes())
    except OSError as error:
        raise Error(str(error.strerror)) from error
    except DecodeError as error:
        raise Error("it is not an ONNX model, or it is damaged or cut short") from error


def byte_size(element_type: int, shape: list[int]) -> int:
    name = TensorProto.DataType.Name(element_type)
    bits = 4 if name.endswith(("INT4", "4E2M1")) else 2 if name.endswith("INT2") else 0
    return -(-math.prod(shape) * (bits or 8 * helper.tensor_dtype_to_np_dtype(element_type).itemsize) // 8)


def stored_size(tensor: TensorProto) -> int:
    if tensor.data_type not in helper.get_all_tensor_dtypes() or min(tensor.dims, default=0) < 0:
        raise Error(f"the tensor {tensor.name!r} has the type {tensor.data_type} and the sizes {list(tensor.dims)}")
    return byte_size(tensor.data_type, list(tensor.dims))


def is_external(tensor: TensorProto) -> bool:
    return bool(tensor.data_location == TensorProto.EXTERNAL)


def locate(tensor: TensorProto, model: Path | None) -> tuple[Path, int]:
    """The file and offset of external data. A model cannot name a file outside its own folder."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location, size = entries.get("location", ""), stored_size(tensor)
    what = f"the tensor {tensor.name!r} has its data in {location!r}"
    if model is None:
        raise Error(f"{what}: give the model's path, or load it with its external data")
    if not isinstance(location, str) or "\0" in location:
        raise Error(f"{what}, which is no file name")
    file = Path(os.path.realpath(model.parent / location))
    # Download caches link a model and its data to one folder elsewhere.
    if not any(file.is_relative_to(folder) for folder in (model.parent.resolve(), model.resolve().parent)):
        raise Error(f"{what}, outside the model's folder")
    if not os.path.isfile(file):
        raise Error(f"{what}, but {file} is not a file")
    offset, length = entries.get("offset", "0"), entries.get("length", str(size))
    if not (offset.isascii() and offset.isdigit() and len(offset) < 20) or length != str(size):
        raise Error(f"{what} at the offset {offset!r} with the length {length!r}: its sizes need {size} bytes")
    if int(offset) + size > file.stat().st_size:
        raise Error(f"{what} up to byte {int(offset) + size}, but that file has only {file.stat().st_size}")
    return file, int(offset)


def check_tensor(tensor: TensorProto, model: Path | None) -> None:
    size = stored_size(tensor)
    if is_external(tensor):
        locate(tensor, model)
    elif tensor.HasField("raw_data"):
        if (found := len(tensor.raw_data)) != size:
            raise Error(f"the tensor {tensor.name!r} has {found} bytes: its sizes {list(tensor.dims)} need {size}")
    elif (found := sum(len(getattr(tensor, field)) for field in TYPED_FIELDS)) < min(math.prod(tensor.dims), size):
        raise Error(f"the tensor {tensor.name!r} has {found} values, too few for its sizes {list(tensor.dims)}")


def load_data(tensor: TensorProto, model: Path | None) -> None:
    """Brings external data into the tensor."""
    if is_external(tensor):
        file, offset = locate(tensor, model)
        with file.open("rb") as stream:
            stream.seek(offset)
            tensor.raw_data = stream.read(stored_size(tensor))
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")


def tensors_in(node: onnx.NodeProto) -> Iterator[TensorProto]:
    for attribute in node.attribute:
        yield from [attribute.t] if attribute.HasField("t") else attribute.tensors
        for sparse in [attribute.sparse_tensor] if attribute.HasField("sparse_tensor") else attribute.sparse_tensors:
            yield from (sparse.values, sparse.indices)
    for graph in subgraphs(node):
        yield from graph.initializer
        for sparse in graph.sparse_initializer:
            yield from (sparse.values, sparse.indices)
        for inner in graph.node:
            yield from tensors_in(inner)


def reads(node: onnx.NodeProto) -> list[str]:
    """Its inputs, and what its subgraphs take from outside."""
    names = list(node.input)
    for graph in subgraphs(node):
        own = {item.name for item in (*graph.input, *graph.initializer)} | {x for n in graph.node for x in n.output}
        inner = [*(name for n in graph.node for name in reads(n)), *(output.name for output in graph.output)]
        names += [name for name in inner if name not in own]
    return [name for name in dict.fromkeys(names) if name]


def execution_order(graph: onnx.GraphProto) -> list[int]:
    """The file's own order, wherever it is valid."""
    given = {item.name for item in (*graph.input, *graph.initializer)}
    makers: dict[str, int] = {}
    for index, node in enumerate(graph.node):
        for name in node.output:
            if name and (name in given or makers.setdefault(name, index) != index):
                raise Error(f"the node {node.name!r} makes {name!r}, which already exists")
    sorter: graphlib.TopologicalSorter[int] = graphlib.TopologicalSorter()
    for index, node in enumerate(graph.node):
        if missing := [name for name in reads(node) if name not in given and name not in makers]:
            raise Error(f"the node {node.name!r} reads {missing[0]!r}, which nothing makes")
        sorter.add(index, *(makers[name] for name in reads(node) if name in makers))
    if missing := [output.name for output in graph.output if output.name not in given and output.name not in makers]:
        raise Error(f"nothing makes the output {missing[0]!r}")
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        raise Error(f"the node {graph.node[error.args[1][0]].name!r} depends on its own output") from None
    order: list[int] = []
    ready: list[int] = []
    while sorter.is_active():
        for index in sorter.get_ready():
            heapq.heappush(ready, index)
        order.append(heapq.heappop(ready))
        sorter.done(order[-1])
    return order


def check_calls(model: onnx.ModelProto) -> None:
    """A few functions that call each other can stand for more nodes than any memory holds."""
    functions = functions_of(model)
    counts: dict[tuple[str, str, str], int] = {}

    def count(node: onnx.NodeProto, depth: int) -> int:
        key = function_key(node)
        if depth > DEEPEST_CALLS:
            raise Error(f"calls of {node.op_type!r} recur, or nest more than {DEEPEST_CALLS} deep")
        if key in functions and key not in counts:
            counts[key] = sum(count(inner, depth + 1) for inner in functions[key].node)
        return counts.get(key, 1) + sum(count(inner, depth + 1) for graph in subgraphs(node) for inner in graph.node)

    if (total := sum(count(node, 0) for node in model.graph.node)) > MOST_NODES:
        raise Error(f"with its functions written out it has {total} nodes: the limit is {MOST_NODES}")


def check_names(model: onnx.ModelProto) -> None:
    """Protobuf hands back as bytes a string that is not UTF-8."""
    graph = model.graph
    names = [item.name for item in (*graph.input, *graph.output, *graph.initializer, *graph.value_info)]
    names += [dim.dim_param for item in graph.input for dim in item.type.tensor_type.shape.dim]
    names += [opset.domain for opset in model.opset_import]
    for node in graph.node:
        names += [node.name, node.op_type, node.domain, *node.input, *node.output, *(a.name for a in node.attribute)]
    if damaged := [name for name in names if isinstance(name, bytes)]:
        raise Error(f"the name {damaged[0]!r} is not UTF-8")


def check_structure(model: onnx.ModelProto, path: Path | None) -> None:
    if not model.graph.node or not model.graph.output or not model.opset_import:
        raise Error("it is not an ONNX model with nodes, outputs and an opset")
    if model.graph.sparse_initializer:
        raise Error(f"the initializer {model.graph.sparse_initializer[0].values.name!r} is sparse: make it dense")
    check_names(model)
    check_calls(model)
    nodes = [*model.graph.node, *(node for function in model.functions for node in function.node)]
    for tensor in (*model.graph.initializer, *(tensor for node in nodes for tensor in tensors_in(node))):
        check_tensor(tensor, path)
