"""Writes include/DirectML.h from the operator table and DirectML.h.in; with --check, fails if it is stale."""

import itertools
import re
import sys
from pathlib import Path
from string import Template

from table import ROOT, Entry, is_pointer, level_number, load_enums, load_operators, write_if_changed

POINTEES = {"input": "DML_TENSOR_DESC", "output": "DML_TENSOR_DESC", "activation": "DML_OPERATOR_DESC"}


def gated(pieces: list[tuple[str, str]], separator: str = "\n", outer: str = "1_0") -> str:
    """Joins (level, text) pieces, each run of one level under its DML_TARGET_VERSION condition."""
    runs = []
    for level, run in itertools.groupby(pieces, key=lambda piece: piece[0]):
        text = separator.join(text for _, text in run)
        runs.append(text if level == outer else f"#if DML_TARGET_VERSION >= {level_number(level)}\n{text}\n#endif")
    return separator.join(runs)


def enum_text(name: str, enum: Entry) -> str:
    members = [
        (enum.get("later", {}).get(value, enum["header"]), f"    {name}_{value} = {number},")
        for number, value in enumerate(enum["values"])
    ]
    return f"enum {name} {{\n{gated(members, outer=enum['header'])}\n}};"


def operator_type_text(operator: Entry) -> str:
    names = [operator["name"], *([operator["alias"]] if "alias" in operator else [])]
    return "\n".join(f"    DML_OPERATOR_{name} = {operator['id']}," for name in names)


def field_text(field: Entry) -> str:
    c_type = POINTEES.get(field["type"], field["type"])
    declaration = f"const {c_type}* {field['name']};" if is_pointer(field) else f"{c_type} {field['name']};"
    if "count" in field:
        return f"    {declaration} // {field['count']} elements"
    return f"    {declaration} // may be null" if field.get("optional") else f"    {declaration}"


def struct_text(operator: Entry) -> str:
    tag = f"DML_{operator.get('alias', operator['name'])}_OPERATOR_DESC"
    fields = "\n".join(field_text(field) for field in operator["fields"])
    struct = f"struct {tag} {{\n{fields}\n}};"
    if "alias" not in operator:
        return struct
    alias = f"using DML_{operator['name']}_OPERATOR_DESC = {tag};"
    return f"{struct}\n{gated([(operator['alias_header'], alias)])}"


def with_uuid_declaration(interface: re.Match[str]) -> str:
    """Adds what __uuidof needs on compilers that have no __declspec(uuid)."""
    first, second, third, *rest = interface["iid"].split("-")
    parts = [first, second, third, *re.findall("..", "".join(rest))]
    return f"{interface[0]}\nDMLREF_UUID({interface['name']}, {', '.join('0x' + part for part in parts)})"


def header_text() -> str:
    operators = load_operators()
    text = Template(Path(__file__).with_name("DirectML.h.in").read_text(encoding="utf-8")).substitute(
        enums=gated([(enum["header"], enum_text(name, enum)) for name, enum in load_enums().items()], "\n\n"),
        operator_types=gated([(operator["header"], operator_type_text(operator)) for operator in operators]),
        descs=gated([(op.get("desc_header", op["header"]), struct_text(op)) for op in operators], "\n\n"),
    )
    interface = r'interface DML_DECLARE_INTERFACE\("(?P<iid>.*?)"\) (?P<name>\w+).*?\};'
    return re.sub(interface, with_uuid_declaration, text, flags=re.DOTALL)


if __name__ == "__main__":
    header = ROOT / "include/DirectML.h"
    if sys.argv[1:] != ["--check"]:
        write_if_changed(header, header_text())
    elif header.read_text(encoding="utf-8") != header_text():
        sys.exit("include/DirectML.h is stale: run python3 scripts/codegen/header.py")
