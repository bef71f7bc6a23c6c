"""One operator or one graph, with its inputs."""

import ctypes
import functools
import json
import math
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from . import native, table
from .arrays import Array, Json, buffer_length, buffer_of, to_host, view_of
from .errors import Error, Mismatch
from .files import PathLike, ValuesReader, ValuesWriter, plain, write_document
from .verdict import Limits, Verdict, read_verdict

CASES_FORMAT = "dmlref-cases/1"
RESULTS_FORMAT = "dmlref-results/1"


def by_slot(fields: Mapping[str, Any], lists: set[str]) -> dict[str, Any]:
    """A field that holds several tensors gives the slots "InputTensors[0]", "InputTensors[1]" and so on."""
    slots: dict[str, Any] = {}
    for field, value in fields.items():
        slots |= {f"{field}[{index}]": item for index, item in enumerate(value)} if field in lists else {field: value}
    return {slot: value for slot, value in slots.items() if value is not None}


def list_fields(desc: Json) -> set[str]:
    return {field for field in desc if field.endswith("Tensors")}


def tensors_of(desc: Json) -> dict[str, Json]:
    return by_slot({field: desc[field] for field in desc if field.endswith(("Tensor", "Tensors"))}, list_fields(desc))


def without_leading_ones(shape: Any) -> list[int]:
    return [*shape][next((axis for axis, size in enumerate(shape) if size != 1), len(shape)) :]


def profile_text(profile: PathLike) -> str:
    """No preset or allowance has a point or a slash, so no file can hide one."""
    if isinstance(profile, str) and not (set(profile) & set("./") and os.path.isfile(profile)):
        return profile
    try:
        return Path(profile).read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise Error(f"{profile} is not UTF-8, but perhaps UTF-16: save it as UTF-8") from None


class Case:
    """`definition` is the case's object as dmlref writes it, less "inputs" and "expected".

    Those are buffers by slot: flat arrays in memory order, to which the tensors' strides apply. An expected element
    that is not to be compared is masked.
    """

    def __init__(
        self, definition: Json, inputs: Mapping[str, Array], expected: Mapping[str, Array] | None = None
    ) -> None:
        self.definition = definition
        self.inputs = dict(inputs)
        self.expected = dict(expected or {})

    @classmethod
    def from_json(cls, written: Json, reader: ValuesReader) -> "Case":
        """Of a case as dmlref itself writes it. This needs no native library; `read_suite` takes every form."""
        case = cls({key: value for key, value in written.items() if key not in ("inputs", "expected")}, {})
        for slot, values in by_slot(written.get("inputs", {}), list_fields(case.desc)).items():
            case.inputs[slot] = reader(values, case.tensor(slot)["DataType"])
        return case

    def __repr__(self) -> str:
        return f"<Case {self.name}>"

    @property
    def name(self) -> str:
        return str(self.definition["name"])

    @property
    def operator(self) -> str:
        """ "GEMM", or "GRAPH"."""
        return str(self.definition.get("type", "GRAPH")).removeprefix("DML_OPERATOR_")

    @property
    def desc(self) -> Json:
        """Empty for a graph."""
        return self.definition.get("desc", {})

    @property
    def graph(self) -> Json:
        """Empty for an operator."""
        return self.definition.get("graph", {})

    @property
    def is_invalid(self) -> bool:
        """Whether the desc is to be refused. A runner learns that only from its lack of inputs."""
        has_no_inputs = self.operator.startswith(("FILL_VALUE", "DIAGONAL_MATRIX")) or self.graph.get("inputs") == []
        return "error" in self.definition or not (self.inputs or has_no_inputs)

    def __getitem__(self, field: str) -> Any:
        return self.desc[field]

    def get(self, field: str, default: Any = None) -> Any:
        """For a field that is optional, or that only some versions of an operator have."""
        return self.desc.get(field, default)

    def tensor(self, slot: str) -> Json:
        """The tensor desc of an input or output."""
        if slot not in self._tensors:
            raise Error(f"{self.name} has no tensor {slot}: it has {', '.join(self._tensors)}")
        return self._tensors[slot]

    def input(self, slot: str = "InputTensor") -> Array:
        """With the sizes and strides of its desc."""
        return view_of(self.inputs[slot], self.tensor(slot))

    def optional(self, slot: str) -> Array | None:
        return self.input(slot) if slot in self.inputs else None

    def compute(self) -> dict[str, Array]:
        """The reference's outputs: each operator is computed in float64, and rounded once."""
        tensors = self._present_outputs()
        storage = {slot: native.empty_storage(x["DataType"], buffer_length(x)) for slot, x in tensors.items()}
        native.call("dmlrefCompute", self._request(), self._bound(storage))
        return {
            slot: view_of(native.decoded(storage[slot], x["DataType"], buffer_length(x)), x)
            for slot, x in tensors.items()
        }

    def limits(self, profile: PathLike = "default") -> dict[str, Limits]:
        found = {slot: Limits(*np.empty([2, *x["Sizes"]])) for slot, x in self._present_outputs().items()}
        exact, limit = (self._bound({slot: pair[part] for slot, pair in found.items()}) for part in (0, 1))
        native.call("dmlrefLimits", self._request(profile), exact, limit)
        return found

    def judge(self, outputs: object, profile: PathLike = "default", rounded: Collection[str] = ()) -> Verdict:
        """`outputs` is an array, or arrays by name. `profile` is what --profile takes, or the Path of such a file.

        `rounded` names inputs of a graph that the backend itself computed, and may have read before it rounded them.
        """
        buffers = self.output_buffers(outputs)
        if missing := [slot for slot in self._present_outputs() if slot not in buffers]:
            raise Mismatch(f"the result has no {', '.join(missing)}")
        request = self._request(profile)
        request.outputs = self._bound(self._encoded(buffers))
        request.roundedInputs = bytes(slot in rounded for slot in self._binding_order("inputs"))
        with native.verdict_of("dmlrefJudge", request) as verdict:
            return read_verdict(verdict)

    def save(self, path: PathLike, outputs: object = None) -> None:
        """Writes a case file. `outputs` go to NAME.results.json beside it, for `dmlref compare`."""
        path = Path(path)
        write_document(path, {"format": CASES_FORMAT, "cases": [self.to_json(ValuesWriter.beside(path))]})
        if outputs is not None:
            result = {
                "name": self.name,
                "outputs": self.values_json(self.output_buffers(outputs), ValuesWriter.beside(path)),
            }
            write_document(
                path.with_suffix(".results.json"), {"format": RESULTS_FORMAT, "backend": "Python", "results": [result]}
            )

    def to_json(self, writer: ValuesWriter) -> Json:
        values = {"inputs": self.inputs, "expected": self.expected}
        return plain(self.definition) | {
            key: self.values_json(buffers, writer) for key, buffers in values.items() if buffers
        }

    def values_json(self, buffers: Mapping[str, Array], writer: ValuesWriter) -> Json:
        """Buffers by slot, as a file has them: by field."""
        lists = list_fields(self.desc)
        fields: Json = {}
        for slot, buffer in buffers.items():
            field, _, position = slot.partition("[")
            if field in lists:
                fields.setdefault(field, [None] * len(self.desc[field]))[int(position[:-1])] = writer(buffer)
            else:
                fields[slot] = writer(buffer)
        return fields

    def output_buffers(self, outputs: object) -> dict[str, Array]:
        """As buffers by slot. An output has the sizes of its desc, give or take leading 1s, or is flat."""
        if not isinstance(outputs, Mapping):
            outputs = {self._only_output(): outputs}
        buffers = {}
        for slot, array in by_slot(outputs, list_fields(self.desc)).items():
            values, tensor = to_host(array)[0], self.tensor(slot)
            is_flat = values.shape == (math.prod(tensor["Sizes"]),)
            if not is_flat and without_leading_ones(values.shape) != without_leading_ones(tensor["Sizes"]):
                raise Mismatch(f"{slot} has the sizes {list(values.shape)}: they must be {tensor['Sizes']}")
            buffers[slot] = buffer_of(values, tensor)
        return buffers

    def _only_output(self) -> str:
        slots = (
            list(self.graph["outputs"]) if self.graph else [slot for slot in self._tensors if slot not in self.inputs]
        )
        if len(slots) != 1 and "OutputTensor" not in slots:
            raise Mismatch(f"the result is one array: it must be a dict of {', '.join(slots)}")
        return slots[0] if len(slots) == 1 else "OutputTensor"

    @functools.cached_property
    def _tensors(self) -> dict[str, Json]:
        if not self.graph:
            return tensors_of(self.desc)
        # An input has the tensor desc of its first consumer, and an output that of its source.
        by_source: dict[str, Json] = {}
        consumed: dict[str, Json] = {}
        for node in self.graph["nodes"]:
            tensors = tensors_of(node.get("desc", {}))
            edges = by_slot(node.get("inputs", {}), list_fields(node.get("desc", {})))
            for slot, source in edges.items():
                if slot in tensors:
                    consumed.setdefault(source, tensors.pop(slot))
            by_source |= {f"{node['name']}.{slot}": tensor for slot, tensor in tensors.items()}
            if len(tensors) == 1:
                (by_source[node["name"]],) = tensors.values()
        inputs = {name: consumed[name] for name in self.graph.get("inputs", []) if name in consumed}
        return inputs | {
            name: by_source[source] for name, source in self.graph["outputs"].items() if source in by_source
        }

    def _binding_order(self, direction: str) -> list[str]:
        """Of "inputs" or "outputs". The absent ones have a place too."""
        if self.graph:
            return self.graph.get("inputs", []) if direction == "inputs" else sorted(self.graph["outputs"])
        fields = {field: self.get(field, []) for field in table.entry_of(self.operator)[direction]}
        return list(by_slot(fields, {field for field in fields if field.endswith("Tensors")}))

    def _present_outputs(self) -> dict[str, Json]:
        return {slot: self._tensors[slot] for slot in self._binding_order("outputs") if slot in self._tensors}

    def _encoded(self, buffers: Mapping[str, Array]) -> dict[str, Array]:
        return {slot: native.encoded(buffer, self.tensor(slot)["DataType"]) for slot, buffer in buffers.items()}

    def _bound(self, storage: Mapping[str, Array], direction: str = "outputs") -> Any:
        return native.buffers([storage.get(slot) for slot in self._binding_order(direction)])

    def _request(self, profile: PathLike = "default") -> native.Request:
        storage = self._encoded(self.inputs)
        inputs, initial = self._bound(storage, "inputs"), self._bound(storage)
        request = native.Request(ctypes.sizeof(native.Request), inputCount=len(inputs), outputCount=len(initial))
        # Assigning a ctypes array keeps it alive, and with it the NumPy arrays.
        request.inputs, request.initialOutputs = inputs, initial
        if self.graph:
            request.graphJson = json.dumps(plain(self.graph)).encode()
        else:
            request.descJson = json.dumps(plain({"type": self.operator, "desc": self.desc})).encode()
        if "ALLOW_HALF_PRECISION_COMPUTATION" in str(self.definition.get("executionFlags")).upper():
            request.profile = native.PROFILE_HALF
        request.arithmetic = profile_text(profile).encode()
        return request
