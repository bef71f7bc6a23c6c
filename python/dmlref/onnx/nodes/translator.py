"""Translates ONNX nodes in order, with the values of their inputs at hand, so every shape is known."""

import math
from collections import ChainMap
from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx import helper, numpy_helper

from dmlref.errors import Error, Unsupported
from dmlref.graph import Graph, Value

from ..dtypes import directml_type, numpy_type
from .node import TRANSLATIONS, Node, Partly, Result, Tensor

Scope: TypeAlias = MutableMapping[str, Tensor]
Functions: TypeAlias = Mapping[tuple[str, str, str], onnx.FunctionProto]
# Shapes, axes and the like, which ONNX's inference reads.
MOST_PARAMETERS = 64


def domain_of(item: onnx.NodeProto | onnx.OperatorSetIdProto | onnx.FunctionProto) -> str:
    return "" if item.domain == "ai.onnx" else item.domain


def opsets_of(owner: onnx.ModelProto | onnx.FunctionProto) -> dict[str, int]:
    return {domain_of(opset): opset.version for opset in owner.opset_import}


def function_key(node: onnx.NodeProto) -> tuple[str, str, str]:
    return domain_of(node), node.op_type, node.overload


def functions_of(model: onnx.ModelProto) -> Functions:
    return {(domain_of(function), function.name, function.overload): function for function in model.functions}


def subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [graph for a in node.attribute for graph in ([a.g] if a.HasField("g") else a.graphs)]


@dataclass
class Body:
    """The nodes that a call or an If runs. They see their scope's names, but for `inputs`: the node's own, in order."""

    nodes: list[onnx.NodeProto]
    inputs: Sequence[str]
    outputs: Sequence[str]
    opsets: dict[str, int]
    initializers: Sequence[onnx.TensorProto] = ()


def called(function: onnx.FunctionProto, call: onnx.NodeProto, opsets: dict[str, int], defaults: Iterable[Any]) -> Body:
    """A function's nodes with the call's attributes put in, and without the inputs that it leaves out."""
    given = {attribute.name: attribute for attribute in (*defaults, *call.attribute)}
    absent = {name for index, name in enumerate(function.input) if not (call.input[index : index + 1] or [""])[0]}

    def bind(node: onnx.NodeProto) -> None:
        node.input[:] = ["" if name in absent else name for name in node.input]
        for attribute in list(node.attribute):
            name, reference = attribute.name, attribute.ref_attr_name
            if reference in given:
                attribute.CopyFrom(given[reference])
                attribute.name = name
            elif reference:
                node.attribute.remove(attribute)
        for graph in subgraphs(node):
            for inner in graph.node:
                bind(inner)

    copy = onnx.FunctionProto(node=function.node)
    for node in copy.node:
        bind(node)
    return Body(list(copy.node), function.input, function.output, opsets | opsets_of(function))


class Translator:
    def __init__(self, functions: Functions) -> None:
        self.graph = Graph()
        self._functions = functions

    def body_of(self, node: onnx.NodeProto, scope: Scope, opsets: dict[str, int]) -> Body | None:
        """Of a call of one of the model's functions, or the branch that an If takes."""
        if function := self._functions.get(function_key(node)):
            return called(function, node, opsets, function.attribute_proto)
        if function_key(node) != ("", "If", ""):
            return None
        choice = Node(node, [scope[name] for name in node.input], self.graph, 0)
        branch = choice.need("then_branch" if choice.number(0) else "else_branch")
        return Body(list(branch.node), [], [output.name for output in branch.output], opsets, branch.initializer)

    def add(self, node: onnx.NodeProto, scope: Scope, opsets: dict[str, int]) -> None:
        """Adds the node to the graph, and its outputs to the scope."""
        try:
            body = self.body_of(node, scope, opsets)
            outputs = self._run(body, node, scope) if body else self._translate(node, scope, opsets)
        except (ValueError, LookupError, TypeError, ArithmeticError, AttributeError) as error:
            raise Error(f"{node.op_type} is not valid with these inputs and attributes: {error}") from error
        for index, name in enumerate(node.output):
            output = outputs[index] if index < len(outputs) else None
            if output and math.prod(output.shape) >= 2**32:
                raise Unsupported(f"an output has the sizes {list(output.shape)}: DirectML counts elements in 32 bits")
            if output:
                scope[name] = output
            elif name:
                raise Unsupported(f"dmlref cannot express output {index} of {node.op_type}")

    def _run(self, body: Body, node: onnx.NodeProto, outer: Scope) -> Sequence[Tensor | None]:
        own = {formal: outer[actual] for formal, actual in zip(body.inputs, node.input, strict=False) if actual}
        own |= {tensor.name: Tensor.of(numpy_helper.to_array(tensor)) for tensor in body.initializers}
        scope = ChainMap(own, outer)
        for inner in body.nodes:
            self.add(inner, scope, body.opsets)
        return [scope.get(name) for name in body.outputs]

    def _translate(self, proto: onnx.NodeProto, scope: Scope, opsets: dict[str, int]) -> Sequence[Tensor | None]:
        domain = domain_of(proto)
        if missing := [name for name in proto.input if name and name not in scope]:
            raise Error(f"nothing makes the input {missing[0]!r} of {proto.op_type}")
        node = Node(proto, [scope[name] if name else None for name in proto.input], self.graph, opsets.get(domain, 1))
        has_schema = onnx.defs.has(proto.op_type, node.opset, domain)
        schema = onnx.defs.get_schema(proto.op_type, node.opset, domain) if has_schema else None
        translation = TRANSLATIONS.get((domain, proto.op_type))
        inferred = infer(schema, node) if schema and translation else {}
        if empty := empty_outputs(proto, inferred):
            return empty
        results = translation(node) if translation else None
        if results is not None:
            listed = [results] if isinstance(results, Value | np.ndarray | Tensor | Partly) else results
            pairs = zip(listed, proto.output, strict=False)
            return [None if result is None else as_tensor(result, inferred.get(name)) for result, name in pairs]
        if schema and (function := definition(schema, node)):
            defaults = [a.default_value for a in schema.attributes.values() if a.default_value.name]
            return self._run(called(function, proto, opsets, defaults), proto, scope)
        raise Unsupported(f"dmlref has no {domain + '.' if domain else ''}{proto.op_type}")


def type_of(tensor: Tensor) -> onnx.TypeProto:
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(tensor.dtype), tensor.shape)


def infer(schema: onnx.defs.OpSchema, node: Node) -> Mapping[str, onnx.TypeProto]:
    """What ONNX itself says of the outputs. It also checks the node."""
    inputs = {name: tensor for name, tensor in zip(node.proto.input, node.inputs, strict=True) if tensor}
    parameters = {
        name: numpy_helper.from_array(tensor.contents)
        for name, tensor in inputs.items()
        if tensor.contents is not None and math.prod(tensor.shape) <= MOST_PARAMETERS
    }
    types = {name: type_of(tensor) for name, tensor in inputs.items()}
    try:
        return onnx.shape_inference.infer_node_outputs(schema, node.proto, types, parameters)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise Error(f"ONNX refuses this {node.proto.op_type}: {str(error).splitlines()[0]}") from error


def empty_outputs(proto: onnx.NodeProto, inferred: Mapping[str, onnx.TypeProto]) -> list[Tensor] | None:
    """DirectML has no empty tensors, and they need no computing."""
    outputs = []
    for name in proto.output:
        tensor = inferred[name].tensor_type if name in inferred else onnx.TypeProto.Tensor()
        shape = [dim.dim_value if dim.HasField("dim_value") else -1 for dim in tensor.shape.dim]
        if min(shape, default=1) != 0:
            return None
        outputs.append(Tensor.of(np.empty(shape, helper.tensor_dtype_to_np_dtype(tensor.elem_type))))
    return outputs


def as_tensor(result: Result, inferred: onnx.TypeProto | None) -> Tensor:
    if isinstance(result, Tensor):
        return result
    if isinstance(result, np.ndarray):
        return Tensor.of(result)
    value, defined = result if isinstance(result, Partly) else (result, None)
    is_boolean = inferred is not None and inferred.tensor_type.elem_type == onnx.TensorProto.BOOL
    dtype = np.dtype(np.bool_) if is_boolean else numpy_type(value.dtype)
    assert directml_type(dtype) == value.dtype
    return Tensor(dtype, value.shape, value=value, defined=defined)


def definition(schema: Any, node: Node) -> onnx.FunctionProto | None:
    """The function by which ONNX defines an operator, for the opset in force."""
    for versions, is_contextual in (
        (schema.context_dependent_function_opset_versions, True),
        (schema.function_opset_versions, False),
    ):
        if not versions:
            continue
        version = max((version for version in versions if version <= node.opset), default=min(versions))
        if is_contextual:
            types = [(type_of(tensor) if tensor else onnx.TypeProto()).SerializeToString() for tensor in node.inputs]
            data = schema.get_context_dependent_function_with_opset_version(
                version, node.proto.SerializeToString(), types
            )
        else:
            data = schema.get_function_with_opset_version(version)
        function = onnx.FunctionProto.FromString(data)
        return function if function.node else None
    return None
