"""The nodes of a graph case, for backends that take one operator at a time."""

import graphlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from .arrays import Array, Json, view_of
from .case import Case, by_slot, list_fields, tensors_of
from .errors import Unsupported
from .files import ValuesReader


class Node(NamedTuple):
    name: str
    operator: str
    desc: Json
    # By input slot, the name of where its edge starts.
    edges: dict[str, str]

    def names_of(self, output: str) -> tuple[str, str]:
        """By which edges may refer to it. They use the short one only where it is the node's one output."""
        return self.name, f"{self.name}.{output}"


def nodes_in_order(case: Case) -> Iterator[Node]:
    """The operators, each after those that feed it."""
    written = {node["name"]: node for node in case.graph["nodes"]}
    edges = {name: by_slot(node.get("inputs", {}), list_fields(node.get("desc", {}))) for name, node in written.items()}

    def maker(source: str) -> str:
        return source if source in written or source in case.inputs else source.rpartition(".")[0]

    for name in graphlib.TopologicalSorter({name: map(maker, edges[name].values()) for name in written}).static_order():
        if "desc" in written.get(name, {}):
            yield Node(name, written[name]["type"].removeprefix("DML_OPERATOR_"), written[name]["desc"], edges[name])


def constants_of(case: Case) -> dict[str, tuple[str, Array]]:
    """The type and the buffer of each constant node."""
    constants = {node["name"]: node["constant"] for node in case.graph["nodes"] if "constant" in node}
    return {name: (x["DataType"], ValuesReader()(x["values"], x["DataType"])) for name, x in constants.items()}


def node_by_node(function: Callable[[Case], object]) -> Callable[[Case], object]:
    """A backend that also runs graphs, by handing each node to `function` as a case of one operator."""

    def run(case: Case) -> object:
        if not case.graph:
            return function(case)
        outputs = case.graph["outputs"]
        made = constants_of(case) | {name: (case.tensor(name)["DataType"], x) for name, x in case.inputs.items()}
        # What a cache holds beforehand is an input with the name of its output.
        caches = {source: case.inputs[name] for name, source in outputs.items() if name in case.inputs}
        for node in nodes_in_order(case):
            tensors = tensors_of(node.desc)
            if any(made[source][0] != tensors[slot]["DataType"] for slot, source in node.edges.items()):
                raise Unsupported("an edge changes its type")
            inputs = {slot: made[source][1] for slot, source in node.edges.items()}
            inputs |= {slot: caches[name] for slot in tensors if (name := node.names_of(slot)[1]) in caches}
            if node.name in caches:
                raise Unsupported("a cache lies behind a cast")
            single = Case({"name": f"{case.name}: {node.name}", "type": node.operator, "desc": node.desc}, inputs)
            for slot, buffer in single.output_buffers(function(single)).items():
                made |= dict.fromkeys(node.names_of(slot), (tensors[slot]["DataType"], buffer))
        return {name: view_of(made[source][1], case.tensor(name)) for name, source in outputs.items()}

    return run
