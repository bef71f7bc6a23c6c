"""Writes the part of the operator table that only `dmlref spec` needs to the C++ file named on the command line."""

import json
import re
import sys
from pathlib import Path
from typing import Any

from table import ROOT, Entry, camel_case, is_tensor, load_enums, load_operators, write_if_changed

PREFERRED_TYPES = ["FLOAT32", "UINT8", "INT32", "UINT32"]


def shape_of(values: Any) -> list[int]:
    return [len(values), *shape_of(values[0])] if isinstance(values, list) else []


def flattened(values: Any) -> list[Any]:
    return [value for part in values for value in flattened(part)] if isinstance(values, list) else [values]


class Example:
    """Expands the short form under an entry's "example" key, which data/operators/README.md describes, to a case."""

    def __init__(self, operator: Entry, enums: dict[str, Entry]) -> None:
        self.operator, self.enums, self.given = operator, enums, operator["example"]
        self.fields = {field["name"]: field for field in operator["fields"]}
        if unknown := set(self.given) - {*self.fields, "types"}:
            raise ValueError(f"data/operators: the example of {operator['name']} has no such field as {min(unknown)}")

    def partners(self, name: str, rule: str) -> list[str]:
        return [name, *(other for group in self.operator[rule] if name in group for other in group)]

    def type_of(self, name: str) -> str:
        partners, chosen = self.partners(name, "same_type"), self.given.get("types", {})
        candidates = [chosen[partner] for partner in partners if partner in chosen] + PREFERRED_TYPES
        return next(type for type in candidates if type in self.fields[name]["types"].split())

    def shapes_of(self, name: str) -> list[list[int]]:
        """One shape for each tensor of a field; none for an absent one."""
        field = self.fields[name]
        if name in self.given:
            tensors = self.given[name] if "count" in field else [self.given[name]]
            return [shape_of(tensor) if field["type"] == "input" else tensor for tensor in tensors]
        if field.get("optional"):
            return []
        if field["type"] == "input":
            raise ValueError(f"data/operators: the example of {self.operator['name']} lacks {name}")
        return self.shapes_of(next(key for key in self.given if key in self.fields and is_tensor(self.fields[key])))

    def tensors_of(self, name: str) -> list[Entry]:
        ranks = [
            max(len(shape), self.fields[partner]["ranks"][0])
            for partner in self.partners(name, "same_rank")
            for shape in self.shapes_of(partner)
        ]
        return [
            {"DataType": self.type_of(name), "Sizes": [1] * (max(ranks) - len(shape)) + shape}
            for shape in self.shapes_of(name)
        ]

    def value_of(self, name: str) -> Any:
        field = self.fields[name]
        if is_tensor(field):
            tensors = self.tensors_of(name)
            return tensors if "count" in field else tensors[0] if tensors else None
        if name in self.given or field.get("optional"):
            return self.given.get(name)
        if counted := [other for other in self.fields if self.fields[other].get("count") == name]:
            return len(self.given[counted[0]])
        if field["type"] == "DML_TENSOR_DATA_TYPE":
            return self.type_of(next(other for other in self.fields if self.fields[other]["type"] == "output"))
        if field["type"] in self.enums:
            return self.enums[field["type"]]["values"][0]
        return False if field["type"] == "BOOL" else 0

    def case(self) -> Entry:
        inputs = {
            name: [flattened(tensor) for tensor in self.given[name]]
            if "count" in field
            else flattened(self.given[name])
            for name, field in self.fields.items()
            if field["type"] == "input" and name in self.given
        }
        return {
            "name": f"{self.operator['name']}/example",
            "type": f"DML_OPERATOR_{self.operator['name']}",
            "desc": {name: value for name in self.fields if (value := self.value_of(name)) is not None},
            "inputs": inputs,
        }


def equivalent_row(row: Entry, operators: dict[str, Entry]) -> str:
    """A row of data/equivalents.json, which may set only fields that its operator has."""
    operator = operators[row["operator"]]
    keys = ["PyTorch", "WebNN", "ONNX", "fields", "differences"]
    named = re.findall(r"\b([A-Z][a-z]\w*) = |\b(\w+Tensor)\b", row.get("fields", ""))
    unknown = {"".join(groups) for groups in named} - {field["name"] for field in operator["fields"]}
    unknown |= set(row) - {"operator", *keys}
    unknown |= set(row.get("ONNX", "").split()) - set(operator.get("onnx", []))
    if unknown:
        raise ValueError(f"data/equivalents.json: {row['operator']} has no {min(unknown)}")
    texts = ", ".join(json.dumps(row.get(key, "")) for key in keys)
    return f"    {{OperatorType::{camel_case(row['operator'])}, {texts}}},"


def source() -> str:
    enums, operators = load_enums(), {operator["name"]: operator for operator in load_operators()}
    equivalents = json.loads((ROOT / "data/equivalents.json").read_text(encoding="utf-8"))
    rows = [
        f'    {{"{" ".join(operator.get("onnx", []))}", R"({json.dumps(Example(operator, enums).case())})"}},'
        for operator in operators.values()
    ]
    return "\n".join(
        [
            "// Generated by scripts/codegen/spec.py from data/.",
            '#include "spec/notes.h"',
            "namespace dmlref::conformance {",
            "constexpr OperatorNotes table[] = {",
            *rows,
            "};",
            "constexpr Equivalent equivalents[] = {",
            *(equivalent_row(row, operators) for row in equivalents),
            "};",
            "std::span<const Equivalent> allEquivalents() { return equivalents; }",
            "const OperatorNotes& notesOf(const OperatorSchema& schema) {",
            "    return table[static_cast<std::size_t>(schema.type) - 1];",
            "}",
            "}\n",
        ]
    )


if __name__ == "__main__":
    write_if_changed(Path(sys.argv[1]), source())
