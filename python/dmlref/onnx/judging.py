"""Asks the oracle about what a backend computed for some nodes of a model."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import onnx

from dmlref.arrays import Array
from dmlref.errors import Error, Unsupported
from dmlref.graph import Graph
from dmlref.verdict import Verdict

from .model import Model
from .nodes import Tensor, Translator
from .nodes.pieces import pieces
from .nodes.translator import function_key

PASS, FAIL, INCONCLUSIVE, UNJUDGED = "pass", "fail", "inconclusive", "unjudged"
SEVERITY = (PASS, INCONCLUSIVE, UNJUDGED, FAIL)
# Of the inputs and intermediates of several nodes that are judged as one graph.
MOST_ELEMENTS = 2**26


class Finding(NamedTuple):
    status: str
    message: str = ""
    verdict: Verdict | None = None


def worst(findings: Sequence[Finding]) -> Finding:
    return max(
        findings, key=lambda x: (SEVERITY.index(x.status), 0 if x.verdict is None else x.verdict.error_over_bound)
    )


def is_narrow(array: Array) -> bool:
    return array.size > 0 and array.dtype.name in ("float16", "bfloat16")


class Judge:
    def __init__(self, model: Model, profile: str) -> None:
        self._model, self._profile = model, profile
        graph = Graph()
        graph.case({"y": graph.scalar(0, "FLOAT32")}).judge({"y": np.zeros(1, np.float32)}, profile)  # is it valid?

    def node(
        self, node: onnx.NodeProto, inputs: Mapping[str, Array], outputs: Mapping[str, Array], exposed: Collection[str]
    ) -> Finding:
        """`exposed` are the values that the same run computed. It may have read them before it rounded them."""
        findings, unrounded = [], [name for name, array in inputs.items() if name in exposed and is_narrow(array)]
        try:
            cut = list(pieces(node, inputs))
        except ValueError as error:
            return Finding(UNJUDGED, f"its inputs do not agree: {error}")
        width = cut[-1].columns.stop if cut[-1].columns else None
        if width and any(array.shape[-1:] != (width,) for array in outputs.values()):
            return Finding(FAIL, f"the output's last size is not {width}")
        for piece in cut:
            part = {name: array[..., piece.columns] if piece.columns else array for name, array in outputs.items()}
            finding = self.graph([piece.node], piece.inputs, part)
            if finding.status == FAIL and unrounded:
                second = self.graph([piece.node], piece.inputs, part, unrounded)
                finding = second if second.status in (PASS, INCONCLUSIVE) else finding
            if finding.status != PASS and len(cut) > 1 and piece.columns:
                where = f"in the columns from {piece.columns.start} to {piece.columns.stop - 1}"
                finding = finding._replace(message=f"{where}: {finding.message}")
            findings.append(finding)
            if finding.status == FAIL:
                break
        return worst(findings)

    def graph(
        self,
        nodes: Sequence[onnx.NodeProto],
        inputs: Mapping[str, Array],
        outputs: Mapping[str, Array],
        unrounded: Collection[str] = (),
    ) -> Finding:
        try:
            translator, scope = Translator(self._model.functions), scope_of(inputs)
            graph = translator.graph
            rounded = [scope[name].in_graph(graph).source for name in unrounded]
            for node in nodes:
                with graph.named(node.name or node.op_type):
                    translator.add(node, scope, self._model.opsets)
            for name, array in outputs.items():
                if (array.dtype, array.shape) != (scope[name].dtype, scope[name].shape):
                    return Finding(FAIL, f"{name} is {describe(array)}: it must be {describe(scope[name])}")
            values = {name: scope[name].in_graph(graph) for name, array in outputs.items() if array.size}
            if not values:
                return Finding(PASS)
            is_single = len(nodes) == 1 and function_key(nodes[0]) not in self._model.functions
            if not is_single and element_count(graph) > MOST_ELEMENTS:
                raise Unsupported(f"they have more than {MOST_ELEMENTS} elements in all")
            results = {name: where_defined(outputs[name], scope[name]) for name in values}
            verdict = graph.case(values).judge(results, self._profile, rounded)
        except Error as error:
            return Finding(UNJUDGED, str(error))
        return Finding(verdict.status, "" if verdict.passed else verdict.message, verdict)

    def compute(self, node: onnx.NodeProto, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """By the reference."""
        scope = scope_of(inputs)
        Translator(self._model.functions).add(node, scope, self._model.opsets)
        return {name: scope[name].array() for name in node.output if name}


def scope_of(inputs: Mapping[str, Array]) -> dict[str, Tensor]:
    return {name: Tensor.of(array) for name, array in inputs.items()}


def where_defined(array: Array, tensor: Tensor) -> Array:
    return array if tensor.defined is None else np.where(tensor.defined, array, np.zeros((), array.dtype))


def describe(tensor: Tensor | Array) -> str:
    return f"{tensor.dtype} {list(tensor.shape)}"


def element_count(graph: Graph) -> int:
    made = (node.desc["OutputTensor"]["Sizes"] for node in graph.nodes.values() if "OutputTensor" in node.desc)
    return sum(data.size for data in graph.data.values()) + sum(map(math.prod, made))
