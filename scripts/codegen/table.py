"""Reads the operator table under data/ (data/operators/README.md describes its keys)."""

import json
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
Entry = dict[str, Any]


def load_enums() -> dict[str, Entry]:
    return json.loads((ROOT / "data/enums.json").read_text(encoding="utf-8"))


def load_operators() -> list[Entry]:
    """Every operator in the order of DML_OPERATOR_TYPE, with its "name" and "family" added."""
    operators = [
        {"name": name, "family": path.stem, **entry}
        for path in sorted((ROOT / "data/operators").glob("*.json"))
        for name, entry in json.loads(path.read_text(encoding="utf-8")).items()
    ]
    operators.sort(key=lambda operator: operator["id"])
    if [operator["id"] for operator in operators] != list(range(1, len(operators) + 1)):
        raise ValueError("data/operators: the ids must run from 1 without gaps or repeats")
    return operators


def level_number(level: str) -> str:
    """The number of a feature level: "2_1" is 0x2100."""
    major, minor = level.split("_")
    return f"0x{major}{minor}00"


def camel_case(name: str) -> str:
    return "".join(word.capitalize() for word in name.removeprefix("DML_").split("_"))


def is_tensor(field: Entry) -> bool:
    return field["type"] in ("input", "output")


def is_pointer(field: Entry) -> bool:
    return is_tensor(field) or "count" in field or field["type"] in ("activation", "DML_SCALE_BIAS")


def c_layout(fields: list[Entry]) -> tuple[list[int], int]:
    """The offsets of a desc struct's fields and its size, on a 64-bit platform."""
    offsets, end = [], 0
    for field in fields:
        alignment = 8 if is_pointer(field) or field["type"] == "DML_SCALAR_UNION" else 4
        offsets.append(end + -end % alignment)
        end = offsets[-1] + (8 if field["type"] == "DML_SIZE_2D" else alignment)
    return offsets, end + -end % 8


def write_if_changed(path: Path, text: str) -> None:
    """Keeps the time stamp of an unchanged file, so that nothing is rebuilt for it."""
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
