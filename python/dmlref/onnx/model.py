"""A model whose weights are read on demand, and the smaller models that are cut out of it."""

import copy
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx import helper, numpy_helper

from dmlref.arrays import Array
from dmlref.errors import Error

from . import loading
from .nodes.translator import MOST_PARAMETERS, domain_of, function_key, functions_of, opsets_of

Source: TypeAlias = str | os.PathLike[str] | onnx.ModelProto
# Nodes are known by their place in Model.nodes.
Group: TypeAlias = Sequence[int]

MOST_TENSOR_MIB = 2048


class Model:
    def __init__(self, source: Source) -> None:
        self.path = None if isinstance(source, onnx.ModelProto) else Path(source)
        self.label = str(self.path or "the model")
        try:
            self.proto = source if isinstance(source, onnx.ModelProto) else loading.read_model(Path(source))
            loading.check_structure(self.proto, self.path)
            order = loading.execution_order(self.proto.graph)
        except Error as error:
            raise Error(f"{self.label}: {error}") from error
        graph = self.proto.graph
        self.opsets = opsets_of(self.proto)
        self.functions = functions_of(self.around([]))
        self.nodes = [graph.node[index] for index in order]
        self.names = [node.name or f"{node.op_type}#{index}" for node, index in zip(self.nodes, order, strict=True)]
        self.reads = [loading.reads(node) for node in self.nodes]
        self.weights = {tensor.name: tensor for tensor in graph.initializer}
        self.inputs = {item.name: item for item in graph.input}
        self.outputs = {item.name: item for item in graph.output}
        self._declared = {item.name: item for item in graph.value_info}
        self.readers: dict[str, list[int]] = defaultdict(list)
        self.constants = set(self.weights)
        for index, names in enumerate(self.reads):
            for name in names:
                self.readers[name].append(index)
            if self.constants.issuperset(names):
                self.constants.update(self.nodes[index].output)
        self.types: dict[str, onnx.TypeProto] = {}

    def weight(self, name: str) -> Array:
        tensor = self.weights[name]
        try:
            if loading.is_external(tensor):
                tensor = copy.deepcopy(tensor)
                loading.load_data(tensor, self.path)
            return numpy_helper.to_array(tensor)
        except (ValueError, OSError) as error:
            raise Error(f"{self.label}: the tensor {name!r} cannot be read: {error}") from error

    def node(self, index: int) -> onnx.NodeProto:
        """A copy, with the data of the tensors in it."""
        node = copy.deepcopy(self.nodes[index])
        for tensor in loading.tensors_in(node):
            loading.load_data(tensor, self.path)
        return node

    def made_by(self, group: Group) -> list[str]:
        return [name for index in group for name in self.nodes[index].output if name]

    def needed_by(self, group: Group) -> list[str]:
        made = set(self.made_by(group))
        return list(dict.fromkeys(name for index in group for name in self.reads[index] if name not in made))

    def results_of(self, group: Group) -> list[str]:
        """What the model or another node takes from these nodes."""
        inside = set(group)
        return [name for name in self.made_by(group) if name in self.outputs or not inside >= set(self.readers[name])]

    def is_tensor(self, name: str) -> bool:
        return name not in self.types or self.types[name].WhichOneof("value") in ("tensor_type", None)

    def size_of(self, name: str) -> int:
        """In bytes, as far as it is known before a run."""
        if name in self.weights:
            return loading.stored_size(self.weights[name])
        tensor = self.types[name].tensor_type if name in self.types else None
        if tensor is None or tensor.elem_type not in helper.get_all_tensor_dtypes():
            return 0
        return loading.byte_size(tensor.elem_type, [max(dim.dim_value, 1) for dim in tensor.shape.dim])

    def infer_types(self, feeds: Mapping[str, Any], most_mib: int = MOST_TENSOR_MIB) -> None:
        """Fills `types` by ONNX's inference, which needs no large weight, and refuses a tensor that is too large."""
        skeleton = self.around([])
        graph = skeleton.graph
        graph.node.extend(map(self.node, range(len(self.nodes))))
        graph.input.extend(self._described(name, feed) for name, feed in feeds.items())
        for name, tensor in self.weights.items():
            if name not in feeds and math.prod(tensor.dims) <= MOST_PARAMETERS:
                graph.initializer.append(numpy_helper.from_array(self.weight(name), name))
            elif name not in feeds:
                graph.input.append(helper.make_tensor_value_info(name, tensor.data_type, tensor.dims))
        skeleton.ir_version = max(skeleton.ir_version, 4)
        try:
            inferred = onnx.shape_inference.infer_shapes(skeleton, data_prop=False).graph.value_info
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError) as error:
            raise Error(f"{self.label}: ONNX refuses it: {str(error).splitlines()[0]}") from error
        # A copy each, so that the skeleton's memory is freed.
        self.types = {item.name: onnx.TypeProto.FromString(item.type.SerializeToString()) for item in inferred}
        for label, node in zip(self.names, self.nodes, strict=True):
            if (size := max(map(self.size_of, node.output), default=0) / 2**20) > most_mib:
                raise Error(
                    f"{self.label}: the node {label!r} makes a tensor of {size:.0f} MiB: the limit is {most_mib}"
                )

    def around(self, nodes: Iterable[onnx.NodeProto]) -> onnx.ModelProto:
        """A model of these nodes, with this one's versions and functions."""
        own = self.proto
        model = onnx.ModelProto(ir_version=own.ir_version, opset_import=own.opset_import, functions=own.functions)
        model.metadata_props.extend(own.metadata_props)
        model.graph.name = own.graph.name or "part"
        model.graph.node.extend(nodes)
        for tensor in (t for function in model.functions for n in function.node for t in loading.tensors_in(n)):
            loading.load_data(tensor, self.path)
        return model

    def cut(
        self, group: Group, values: Mapping[str, Any], outputs: Sequence[str]
    ) -> tuple[onnx.ModelProto, dict[str, Any]]:
        """A model of these nodes alone, and its feeds. What was constant stays so, as a backend may rely on that."""
        model = self.around(map(self.node, group))
        graph, feeds = model.graph, {}
        for name in self.needed_by(group):
            if name not in values:
                graph.initializer.add().CopyFrom(self.weights[name])
                loading.load_data(graph.initializer[-1], self.path)
                graph.input.extend([self.inputs[name]] if name in self.inputs else [])
            elif name in self.constants and name not in self.inputs and model.ir_version >= 4:
                graph.initializer.add().CopyFrom(numpy_helper.from_array(values[name], name))
            else:
                feeds[name] = values[name]
                graph.input.append(self.inputs[name] if name in self.inputs else self._described(name, values[name]))
        graph.output.extend(self._output(name, values.get(name)) for name in outputs)
        inner = (self._declared.keys() & self.made_by(group)).difference(outputs)
        graph.value_info.extend(self._declared[name] for name in sorted(inner))
        return model, feeds

    def require_valid(self, index: int, values: Mapping[str, Any]) -> None:
        """A backend is right to refuse a node that ONNX's checker refuses. `values` has its inputs and outputs."""
        node = self.nodes[index]
        if domain_of(node) == "" and onnx.defs.has(node.op_type) or function_key(node) in self.functions:
            try:
                onnx.checker.check_model(self.cut([index], values, self.made_by([index]))[0], full_check=True)
            except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, ValueError) as error:
                reason = str(error).splitlines()[0]
                raise Error(f"{self.label}: the node {self.names[index]!r} is not valid: {reason}") from error

    def _described(self, name: str, value: Any) -> onnx.ValueInfoProto:
        if not isinstance(value, np.ndarray):
            return self.inputs[name]
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)

    def _output(self, name: str, known: Array | None) -> onnx.ValueInfoProto:
        """With a type and a rank where they are known. The sizes are the backend's to say."""
        if name in self.outputs and self.outputs[name].HasField("type"):
            return self.outputs[name]
        if known is not None:
            return helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(known.dtype), [None] * known.ndim
            )
        tensor = self.types[name].tensor_type if name in self.types else None
        if tensor is None or not tensor.elem_type:
            return onnx.ValueInfoProto(name=name)
        shape = [None] * len(tensor.shape.dim) if tensor.HasField("shape") else None
        return helper.make_tensor_value_info(name, tensor.elem_type, shape)
